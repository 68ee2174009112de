import json
import sqlite3
from contextlib import closing

import pytest

import shadowlane as sl
from shadowlane.store import database
from shadowlane.store.sql import SqlStore
from tests.promises import echo


def test_a_full_disk_gives_counted_failures_and_capture_recovers(script):
    done = script("""
        import resource
        import shadowlane as sl

        shadow = sl.Shadow("test", candidate=lambda question: 0, sample_rate=1, allow_unverified=True)
        answer = shadow.wrap(len_of := lambda question: len(question))
        _, unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
        for limit in (unlimited, 1, unlimited):  # No file can grow, which is how a full disk looks to SQLite.
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, unlimited))
            assert [answer("q" * 50_000) for _ in range(5)] == [50_000] * 5
            shadow.flush()
            print([shadow.counts().processed, shadow.counts().failed])
    """)
    assert list(map(json.loads, done.stdout.splitlines())) == [[5, 0], [5, 5], [10, 5]]
    report = sl.compare("shadowlane.db")
    assert (report.ledger.losses, report.comparisons[0].pairs) == ({"store_error": 5}, 10)


def test_a_locked_file_gives_counted_failures_and_capture_recovers(make_shadow, monkeypatch, caplog):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.1)
    answer = (shadow := make_shadow(store="shadowlane.db")).wrap(echo)
    answer("before")
    shadow.flush()
    with closing(sqlite3.connect("shadowlane.db", isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert answer("during") == "during"
        shadow.flush()
    answer("after")
    shadow.flush()
    report = sl.compare("shadowlane.db")
    assert (report.ledger.losses, report.comparisons[0].pairs) == ({"store_error": 1}, 2)
    assert "database is locked" in caplog.text


@pytest.mark.parametrize("paused", [True, False])
def test_no_candidate_runs_before_the_store_has_said_whether_it_is_paused(make_shadow, monkeypatch, paused):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.1)
    with make_shadow(store="shadowlane.db") as earlier:
        earlier.wrap(echo)("before")
    with SqlStore("shadowlane.db") as sql:
        sql.set_paused("test", paused)
    asked = []
    with closing(sqlite3.connect("shadowlane.db", isolation_level=None)) as other:
        other.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        answer = (shadow := make_shadow(lambda question: asked.append(question), store="shadowlane.db")).wrap(echo)
        assert answer("during") == "during"
        shadow.flush()
    assert (asked, shadow.counts().losses) == ([], {"store_error": 1})
    shadow.flush()
    answer("after")
    shadow.flush()
    assert (asked, shadow.counts().excluded) == (([], {"paused": 1}) if paused else (["after"], {}))
