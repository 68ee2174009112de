"""A user's mistake gets a message and status 2, and leaves no file behind."""

import json
import os
import shlex
import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.analysis.input_traits import store_traits
from shadowlane.cli import app
from shadowlane.store.sql import SqlStore
from tests.postgres import PASSWORD, query

# Every address is a loopback port that the test holds, so a command that accepts too much still cannot serve or call.
PROXY = "proxy --upstream http://{refusing} --port {busy}"
READERS = {
    "status": "status",
    "set": "set --sample-rate 0.5",
    "pause": "pause",
    "resume": "resume",
    "rerun": "rerun --candidate json:dumps --name new --allow-unverified",
    "score": "score",
    "report": "report",
    "ui": "ui --port {busy}",
    "outcomes": "outcomes outcomes.csv",
    "gate": "gate --require 'failure_rate <= 0.5'",
    "watch": "watch --once",
    "export": "export",
    "purge": "purge --retention-days 9999",
    "forget": "forget --subject nobody",
    "rekey": "rekey",
}
WRITERS = {"import": "import records.jsonl", "proxy": f"{PROXY} --candidate-model m"}
WORKER = "worker --candidate-model m --store postgresql://{refusing}/db"
LOGS = "import --format openai --experiment e --store new.db"
NOT_TEXT = os.fsdecode(b"caf\xe9")
HUGE = "9" * 30

RUN = sl.Run(name="primary", output="30 days.", contexts=["30 days."])
RECORD = sl.Record(
    experiment="e", id="1", input={"question": "When?"}, primary=RUN, candidates=[RUN.replace(name="shadow")]
)
FILES = {
    "empty": "",
    "notes.txt": "Not a database. " * 100,
    "outcomes.csv": "request_id,outcome\nr1,reopened\n",
    "records.jsonl": json.dumps(
        {"experiment": "e", "id": "2", "input": {}, "primary": {"name": "primary", "output": ""}, "candidates": []}
    ),
    "raises_on_import.py": "raise RuntimeError('no secret')",
    "exits_on_import.py": "raise SystemExit(0)",
    "answers.py": "def answer(question): return 'Soon.'",
    "broken_syntax.py": "def (",
}


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    with SqlStore(folder / "shadowlane.db", create=True) as sql:
        sql.save([RECORD])
        store_traits(sql, RECORD.experiment)  # Or the first command to read the record would add them.
    with closing(sqlite3.connect(folder / "theirs.db")) as theirs:
        theirs.executescript("PRAGMA journal_mode = WAL; CREATE TABLE orders (id)")
    found = {path.name: path.read_bytes() for path in folder.iterdir()}
    return found | {"cut.db": found["shadowlane.db"][:5000]}


@pytest.fixture
def refuses(run, stores, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, content in (stores | {name: text.encode() for name, text in FILES.items()}).items():
        Path(name).write_bytes(content)
    Path("folder").mkdir()
    Path("latin1.txt").write_bytes(b"caf\xe9\n")

    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    with socket.create_server(("127.0.0.1", 0)) as busy, socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        ports = {"busy": busy.getsockname()[1], "refusing": f"127.0.0.1:{refusing.getsockname()[1]}"}

        def refuses(line, message):
            before, done = files(), run(*shlex.split(line.format(**ports)))
            assert (done.returncode, done.stdout) == (2, ""), f"{line}: {done.stderr}"
            assert message in done.stderr, line
            assert PASSWORD not in done.stderr, line
            assert files() == before, line

        yield refuses


def test_the_tables_hold_every_command():
    assert {each.name for each in app.registered_commands} == {*READERS, *WRITERS, "worker", "demo", "doctor"}


@pytest.mark.parametrize(
    ("store", "message"),
    [
        ("missing.db", "No store at missing.db"),
        ("missing/store.db", "No store at"),
        ("empty", "No store at empty"),
        ("folder", "folder"),
        ("notes.txt", "not a database"),
        ("notes.txt/store.db", "notes.txt/store.db"),
        ("theirs.db", "not a shadowlane store"),
        ("cut.db", "malformed"),
        ("' '", "must be the path"),
        ("~nobody-at-all/store.db", "nobody-at-all"),
        ("x" * 5000, "too long"),
        (f"mysql://me:{PASSWORD}@{{refusing}}/db", "postgresql:// URL"),
        (f"postgresql://me:{PASSWORD}@@{{refusing}}/db", "cannot be read"),
        (f"postgresql://me:{PASSWORD}@{{refusing}}/db", "refused"),
    ],
    ids=lambda text: text[:20],
)
def test_no_command_reads_or_makes_a_store_where_there_is_none(refuses, store, message):
    for line in READERS.values():
        refuses(f"{line} --store {store}", message)
    if "No store" not in message:
        refuses(f"{WRITERS['import']} --store {store}", message)


def test_reading_an_empty_postgresql_database_makes_no_table(refuses, postgres_url):
    for line in READERS.values():
        refuses(f"{line} --store {postgres_url}", "No store at")
    assert query(postgres_url, "SELECT nspname FROM pg_namespace WHERE nspname = 'shadowlane'") == []


@pytest.mark.parametrize(
    ("name", "message"), [("other", "Name one of: e."), ("''", "Name one of: e."), (NOT_TEXT, "UTF-8")], ids=ascii
)
def test_an_unknown_experiment(refuses, name, message):
    for line in READERS.values():
        if line != "rekey":
            refuses(f"{line} {name}", message)


@pytest.mark.parametrize("file", ["missing.toml", "folder", "notes.txt", "latin1.txt"])
def test_a_config_file_that_cannot_be_read(refuses, file):
    for line in (*READERS.values(), *WRITERS.values(), WORKER):
        refuses(f"{line} --config {file}", f"Cannot read the config file {file}")


@pytest.mark.parametrize("file", ["missing.txt", "folder", "theirs.db", "notes.txt/x"])
@pytest.mark.parametrize(
    "line",
    [
        "import --store new.db",
        f"{LOGS} --primary",
        "import --format otlp --experiment e --store new.db --primary",
        "outcomes",
        "score --references",
    ],
)
def test_an_input_file_that_cannot_be_read(refuses, line, file):
    refuses(f"{line} {file}", file)


@pytest.mark.parametrize(
    "line",
    [
        "rerun --allow-unverified --name new --candidate {}",
        "rerun --name new --candidate json:dumps --tools {}",
        "score --scorer {}",
        "worker {}",
        "report --config policy.toml",
        "import records.jsonl --store new.db --config detector.toml",
    ],
)
def test_an_import_string_that_does_not_lead_to_its_object(refuses, monkeypatch, line):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "key")
    modules = ["absent:f", "raises_on_import:f", "exits_on_import:f", "broken_syntax:f"]
    for name in (*modules, "json:absent", "json:__name__", "json:a:b", "app.py:f", "./app:f", ":"):
        Path("policy.toml").write_text(f'[tools]\npolicy = "{name}"')
        Path("detector.toml").write_text(f'[redact]\ndetector = "{name}"')
        refuses(line.format(name), "function" if "detector" in line and "__name__" in name else name)


def test_a_worker_names_a_candidate_that_it_cannot_import_before_it_asks_for_jobs(refuses):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        store = f"postgresql://127.0.0.1:{refusing.getsockname()[1]}/db"
        Path("remote_service.py").write_text(
            f"import shadowlane as sl\nshadow = sl.Shadow('e', candidate='absent:f', store={store!r}, remote=True)"
        )
        refuses("worker remote_service:shadow --allow-unverified", "absent:f")


NUMBERS = {
    f"{WRITERS['proxy']} --sample-rate": ["-1", "5", "nan", "5%"],
    f"{WRITERS['proxy']} --daily-budget-usd": ["-1", "nan", "inf"],
    f"{WRITERS['proxy']} --port": ["-1", "65536", "nan"],
    f"{WRITERS['proxy']} --concurrency": ["0", "-1", HUGE],
    f"{WRITERS['proxy']} --capacity": ["0", "-1", "1.5"],
    f"{WRITERS['proxy']} --remote-capacity": ["0", "-1"],
    f"{WRITERS['proxy']} --timeout": ["0", "-1", "nan", "inf"],
    f"{WRITERS['proxy']} --drain-timeout": ["-1", "nan", "inf"],
    f"{WORKER} --concurrency": ["0", "-1", HUGE],
    f"{WORKER} --timeout": ["0", "nan"],
    f"{WORKER} --daily-budget-usd": ["-1", "nan"],
    f"{READERS['rerun']} --trials": ["0", "-1", HUGE],
    f"{READERS['rerun']} --timeout": ["0", "-1", "nan", "inf"],
    f"{READERS['rerun']} --concurrency": ["0", HUGE],
    "score --concurrency": ["0", "-1", HUGE],
    "report --worst": ["-1", "nan"],
    "ui --port": ["-1", "65536"],
    "purge --retention-days": ["0", "-1", "nan", "inf"],
}


@pytest.mark.parametrize("line", NUMBERS, ids=lambda line: f"{line.split()[0]} {line.split()[-1]}")
def test_a_number_out_of_range(refuses, line):
    for number in NUMBERS[line]:
        refuses(f"{line} {number}", line.rpartition("--")[2])


@pytest.mark.parametrize(
    "line",
    [
        f"report --worst {HUGE}",
        f"report --format html --worst {HUGE}",
        "purge --retention-days 1e308",
        "rerun --allow-unverified --candidate answers:answer --name new --timeout 1e308",
    ],
)
def test_a_huge_number_that_has_a_meaning_works(refuses, run, line):
    done = run(*line.split())
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{WRITERS['proxy']} --store new.db", "another --port"),
        (READERS["ui"], "another --port"),
        (f"{WRITERS['proxy']} --host a..b", "Cannot listen"),
        (f"{WRITERS['proxy']} --remote", "PostgreSQL"),
        (f"{WRITERS['proxy']} --experiment ''", "--experiment"),
        (f"{WRITERS['proxy']} --upstream nonsense", "--upstream"),
        (f"{WRITERS['proxy']} --candidate-url ftp://{{refusing}}", "http://"),
        (f"{WRITERS['proxy']} --candidate-key-env SHADOWLANE_UNSET", "SHADOWLANE_UNSET"),
        (PROXY, "Say what to try"),
        (f"{PROXY} --candidate-instructions missing.txt", "missing.txt"),
        (f"{PROXY} --candidate-instructions folder", "folder"),
        (f"{PROXY} --candidate-instructions latin1.txt", "UTF-8"),
        (f"{PROXY} --candidate-instructions empty", "instructions"),
        ("worker", "Name a Shadow"),
        ("worker --candidate-model m", "PostgreSQL"),
        (WORKER, "refused"),
        ("import", "Give a FILE"),
        ("import records.jsonl --store missing/store.db", "missing/store.db"),
        ("import empty --store new.db", "no record"),
        (f"{LOGS} --primary empty", "empty"),
        ("gate --require 'failure_rate <= 0.5 # why' --decision missing/decision.json", "Cannot write"),
        ("gate --require 'failure_rate <= 0.5 # why' --decision folder", "Cannot write"),
        ("gate --require failure_rate", "Cannot read the requirement"),
        ("gate --require 'failure_rate <= nan'", "Cannot read the requirement"),
        ("gate --require 'falure_rate <= 0.5'", "Did you mean failure_rate"),
        (f"{READERS['gate']} --candidate other", "There are: shadow"),
        ("report --by other", "'other'"),
        ("report --by other --format html", "'other'"),
        ("report --judge other", "'other'"),
        ("report --format pdf", "html"),
        ("score --judge m --judge-url nonsense", "http://"),
        ("outcomes outcomes.csv --complete --until 0001-01-01T00:00+10:00 --since soon", "--since"),
        ("rerun --allow-unverified --candidate answers:answer --name primary", "primary"),
        ("rerun --allow-unverified --candidate answers:answer --name ''", "name"),
        ("forget --subject ''", "blank"),
        (f"forget --subject {NOT_TEXT}", "UTF-8"),
        (f"import records.jsonl --store {NOT_TEXT}", "UTF-8"),
        ("rekey", "SHADOWLANE_KEY"),
        ("reprot", "report"),
    ],
    ids=lambda text: ascii(text[-40:]),
)
def test_other_mistakes(refuses, line, message):
    refuses(line, message)


@pytest.mark.parametrize(
    ("line", "package", "extra"),
    [
        (WRITERS["proxy"], "aiohttp", "proxy"),
        (WRITERS["proxy"], "uvloop", "proxy"),
        (READERS["ui"], "aiohttp", "ui"),
        (READERS["ui"], "jinja2", "ui"),
        ("report --format html", "jinja2", "ui"),
        ("status --store postgresql://{refusing}/db", "psycopg", "postgres"),
        (WORKER, "procrastinate", "postgres"),
        ("score --judge local", "torch", "local"),
        ("import records.jsonl --config redact.toml", "phonenumbers", "redact"),
        ("rekey", "cryptography", "encryption"),
    ],
)
def test_an_absent_extra_gives_its_install_command(refuses, monkeypatch, line, package, extra):
    Path("redact.toml").write_text("[redact]")
    monkeypatch.setenv("SHADOWLANE_KEY" if extra == "encryption" else "SHADOWLANE_REDACT_KEY", "ab" * 32)
    ours = ("shadowlane.web.", "shadowlane.proxy.", "shadowlane.remote.", "shadowlane.store.postgres", f"{package}.")
    for name in [name for name in sys.modules if name.startswith(ours)]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, package, None)
    refuses(line, f"[{extra}]")


def test_after_the_demo_a_missing_store_points_to_the_demos(run):
    hint = "--store shadowlane-demo.db"
    assert hint not in run("report").stderr
    Path("shadowlane-demo.db").touch()
    assert hint in run("report").stderr
    assert hint not in run("report", "--store", "other.db").stderr


def test_doctor_is_told_the_form_of_a_candidate_when_given_only_a_module(cli):
    assert "MODULE:NAME, as in app:answer" in cli("doctor", "app", status=2).stderr
