import json
import os
from datetime import UTC, datetime

import pytest

from shadowlane import Record, Run
from shadowlane.record import Effects, Error, Usage
from shadowlane.store.sql import SqlStore

READERS = ["export", "pause", "resume", "status", "score", "report", "purge", "rekey"]

RECORD = {
    "format": 1,
    "kind": "record",
    "experiment": "support",
    "id": "01J",
    "time": "2026-12-25T10:00:00Z",
    "fingerprint": "9f2c",
    "subject": None,
    "request_id": None,
    "tags": {"cohort": "beta"},
    "facts": {},
    "input": {"question": "How long do refunds take?"},
    "reference": None,
}
PRIMARY = {
    "name": "primary",
    "version": None,
    "output": "30 days.",
    "error": None,
    "contexts": ["Refunds take 30 days."],
    "latency_ms": 812.0,
    "usage": {"input_tokens": 900, "output_tokens": 7, "cached_input_tokens": None},
    "cost_usd": None,
    "steps": [],
    "scores": {"faithfulness": 1.0},
    "judges": {"faithfulness": "lexical/1"},
}
CANDIDATE = {
    "name": "shadow",
    "trial": 0,
    "seed": None,
    "output": None,
    "stopped": None,
    "error": {"type": "TimeoutError", "message": "Too slow."},
    "effects": {
        "evidence": "enforced",
        "external_writes": 0,
        "approvals": 0,
        "publishes": 0,
        "blocked": [],
        "lacked": [],
    },
}


def test_an_exported_line_has_the_published_keys(cli, sql):
    primary = Run(**PRIMARY | {"usage": Usage(900, 7)})
    candidate = Run(name="shadow", error=Error("TimeoutError", "Too slow."), effects=Effects("enforced", 0, 0, 0))
    fields = RECORD | {"time": datetime(2026, 12, 25, 10, tzinfo=UTC)}
    sql.save([Record(**fields, primary=primary, candidates=[candidate])])
    line = json.loads(cli("export").stdout)
    assert line.items() >= RECORD.items()
    assert line["primary"].items() >= PRIMARY.items()
    assert line["candidates"][0].items() >= CANDIDATE.items()


def test_export_is_one_utf8_line_a_record_whatever_the_terminal(cli, store, record):
    text = '三十天\r\n"[bold]\x1b[31m\x00'
    with SqlStore(store) as sql:
        sql.save([record("0", output=text)])
    done = cli("export", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert [json.loads(line)["primary"]["output"] for line in done.stdout.splitlines()] == ["30 days.", text]
    assert done.stderr == ""


def test_pause_and_resume_change_only_the_named_experiment(cli, store, record):
    with SqlStore(store) as sql:
        sql.save([record(experiment="search")])
        assert "search, support" in cli("pause", status=2).stderr
        assert "'suport'" in cli("pause", "suport", status=2).stderr
        cli("pause", "support")
        assert {name: sql.paused(name) for name in sql.experiments()} == {"search": False, "support": True}
        sql.save([record("2")])
        assert sql.paused("support")
        cli("resume", "support")
        assert not sql.paused("support")


def test_the_flag_outranks_the_variable_which_outranks_the_default(cli, store, record, monkeypatch):
    for name in ("flag", "variable"):
        with SqlStore(name, create=True) as sql:
            sql.save([record(name)])
    monkeypatch.setenv("SHADOWLANE_STORE", "variable")
    assert json.loads(cli("export").stdout)["id"] == "variable"
    assert json.loads(cli("export", "--store", "flag").stdout)["id"] == "flag"


@pytest.mark.parametrize("command", READERS)
def test_no_command_creates_a_store_that_it_was_asked_to_read(cli, tmp_path, command):
    assert "No store at typo.db. Pass --store" in cli(command, "--store", "typo.db", status=2).stderr
    assert not list(tmp_path.iterdir())


def test_an_empty_file_is_not_made_into_a_store_by_reading_it(cli, tmp_path):
    (tmp_path / "shadowlane.db").touch()
    assert "No store at" in cli("export", status=2).stderr
    assert [path.stat().st_size for path in tmp_path.iterdir()] == [0]
