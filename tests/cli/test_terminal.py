"""What only a process of its own can show: pipes, signals, stuck threads and the terminal's encoding."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.store.sql import SqlStore


@pytest.fixture(autouse=True)
def stored(clean_surroundings, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    run = sl.Run(name="größe", output="30 Tage", contexts=["30 Tage"])
    record = sl.Record(experiment="é", id="1", input={}, primary=run, candidates=[run.replace(name="日本")])
    with SqlStore("shadowlane.db", create=True) as sql:
        sql.save([record])


def start(*args, **options):
    return subprocess.Popen([sys.executable, "-m", "shadowlane", *args], stderr=subprocess.PIPE, text=True, **options)


def ending(process):
    _, said = process.communicate(timeout=60)
    return process.returncode, said


@pytest.mark.parametrize("line", ["export", "report --format markdown"])
def test_a_closed_pipe_ends_a_command_quietly(line):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        assert ending(start(*line.split(), stdout=pipe)) == (1, "")


def test_a_full_disk_is_one_line():
    with Path("/dev/full").open("w") as full:
        assert ending(start("export", stdout=full)) == (2, "Cannot go on: [Errno 28] No space left on device.\n")


def test_a_closed_input_is_an_empty_one():
    assert ending(start("import", "-", preexec_fn=lambda: os.close(0))) == (2, "The input holds no record.\n")


def test_ctrl_c_ends_an_import_quietly_and_makes_no_store():
    os.mkfifo("records.jsonl")
    process = start("import", "records.jsonl", "--store", "new.db")
    with Path("records.jsonl").open("w"):  # It returns once the command is reading.
        process.send_signal(signal.SIGINT)
    assert ending(process) == (130, "")
    assert not Path("new.db").exists()


def test_an_ascii_terminal_gets_names_spelt_out(cli):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert r"\u65e5\u672c against gr\xf6\xdfe" in cli("report", env=ascii_only).stdout


def test_rerun_exits_3_when_work_remains_as_score_does(cli):
    Path("stuck.py").write_text("import time\ndef answer(): time.sleep(60)")
    options = ("--trials", 100, "--timeout", 0.001, "--concurrency", 1)
    done = cli(
        "rerun", "--candidate", "stuck:answer", "--name", "new", "--allow-unverified", *options, status=3, process=True
    )
    assert "to go on" in done.stderr
