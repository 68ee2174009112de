import json
import os
import re
import shlex
import sqlite3
from contextlib import closing

import pytest

import shadowlane as sl
from shadowlane.store.sql import SqlStore

STORE = "shadowlane-demo.db"


def real_store(path):
    with SqlStore(path, create=True) as sql:
        sql.save([sl.Record(experiment="support", id="1", input={}, primary=sl.Run(name="primary"), candidates=[])])


def other_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE orders (id)")


@pytest.mark.sandbox
def test_the_demo_shadows_every_question_and_finds_the_slice_that_the_average_hides(cli):
    done = cli("demo", process=True)
    asked = int(re.search(r"Asking (\d+) made-up questions", done.stderr)[1])
    report = sl.compare(STORE, "demo-rag")
    [comparison] = report.comparisons
    assert report.ledger.seen == report.ledger.processed == comparison.pairs == asked > 200
    assert comparison.failures.both == (0, 0)
    assert comparison.cost_usd.both == (None, None)
    assert comparison.metrics["correct"].verdict == "better"
    first = comparison.findings[0]
    assert (first.measure, first.pairs) == ("correct", asked // 6)
    assert first.anytime_interval[1] < -0.25
    assert "Finding: correct is worse where" in done.stdout
    assert "The first example of that finding" in done.stderr
    assert "it calls `refund` twice" in done.stderr
    assert sum(-(-len(line) // 80) or 1 for line in (done.stdout + done.stderr).splitlines()) <= 80
    assert "no language model is involved" in done.stderr
    reports = [cli("report", name, "--store", STORE).stdout for name in ("demo-rag", "demo-agent")]
    assert done.stdout == "".join(re.match(r".*? 0 lost\.\n", each, re.DOTALL)[0] for each in reports)

    report_command, gate_command = re.findall(r"^  shadowlane (.*)", done.stderr, re.MULTILINE)
    assert cli(*shlex.split(report_command)).stdout
    assert "--accept slices" in " ".join(cli(*shlex.split(gate_command), status=3).stdout.split())


@pytest.mark.sandbox
def test_each_run_starts_afresh_and_ignores_the_users_store_and_config(cli, tmp_path):
    real_store(tmp_path / "real.db")
    before = (tmp_path / "real.db").read_bytes()
    cli("demo", process=True)
    first = sl.compare(STORE, "demo-rag")
    cli("pause", "demo-rag", "--store", STORE)
    (tmp_path / "shadowlane.toml").write_text("not = [toml")
    cli("demo", env=os.environ | {"SHADOWLANE_STORE": "real.db"})
    (tmp_path / "shadowlane.toml").unlink()
    assert sl.compare(STORE, "demo-rag").ledger == first.ledger
    assert (tmp_path / "real.db").read_bytes() == before
    assert {path.name for path in tmp_path.glob("*.db")} == {"real.db", STORE}


@pytest.mark.parametrize("make", [real_store, other_database, lambda path: path.write_text("notes")])
def test_a_file_that_is_not_a_demo_store_is_never_replaced(cli, tmp_path, make):
    make(tmp_path / STORE)
    before = (tmp_path / STORE).read_bytes()
    assert f"{STORE} is not a demo store" in cli("demo", status=2).stderr
    assert (tmp_path / STORE).read_bytes() == before


def test_a_link_to_a_store_that_is_out_of_reach_is_left_alone(cli, tmp_path):
    (tmp_path / STORE).symlink_to("unmounted/real.db")
    assert f"{STORE} is not a demo store" in cli("demo", status=2).stderr
    assert (tmp_path / STORE).is_symlink()


@pytest.mark.sandbox
def test_the_empty_file_of_an_interrupted_demo_is_replaced(cli, tmp_path):
    (tmp_path / STORE).touch()
    cli("demo", process=True)
    assert json.loads(cli("report", "demo-rag", "--store", STORE, "--format", "json").stdout)["ledger"]["processed"]


def test_the_demo_says_why_it_cannot_run_when_shadowing_is_off(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("SHADOWLANE_DISABLED", "1")
    assert "SHADOWLANE_DISABLED" in cli("demo", status=2).stderr
    assert not list(tmp_path.iterdir())
