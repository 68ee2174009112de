"""Stores of format 2 open whole. Never mend a failure here by writing the files again."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import shadowlane as sl
from tests.release import shop
from tests.release.test_files import lines, part_of

FILES = Path(__file__).with_name("format-2")


@pytest.mark.parametrize("name", ["plain", "redacted"])
def test_it_is_read_whole_and_a_service_goes_on_in_it(cli, monkeypatch, name):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", shop.KEYS["SHADOWLANE_REDACT_KEY"])
    store = shutil.copy(FILES / f"{name}.sqlite", "shadowlane.db")
    with closing(sqlite3.connect(store)) as connection:
        assert connection.execute("SELECT version FROM shadowlane_format").fetchall() == [(2,)]
    then = lines((FILES / f"{name}.jsonl").read_text("utf-8"))
    assert part_of(lines(cli("export", "--all").stdout), then) == then
    report = sl.compare(store)
    [found] = report.comparisons
    assert (report.ledger.seen, report.ledger.processed, report.ledger.erased) == (10, 9, {"forgotten": 1})
    assert (found.pairs, found.failures.candidate, found.cleared, found.metrics["faithfulness"].n) == (8, 1, 1, 6)

    with shop.shadow("shop", store, redact=sl.Redactor() if name == "redacted" else None) as shadow:
        shadow.wrap(shop.primary)("How long?", 20)
    assert "Records erased: 1." in cli("forget", "--subject", "user-5").stderr
    report = sl.compare(store)
    assert (report.ledger.processed, report.comparisons[0].pairs) == (10, 8)


def test_the_redacted_one_takes_nothing_unredacted():
    with shop.shadow("shop", shutil.copy(FILES / "redacted.sqlite", "shadowlane.db")) as shadow:
        shadow.wrap(shop.primary)("How long?", 20)
    ledger = shadow.counts()
    assert (ledger.processed, ledger.losses | ledger.excluded) == (0, {"unredacted": 1})
