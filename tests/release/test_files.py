"""What release 0.1 wrote, every later one reads. Never mend a failure here by writing the files again."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
import sqlalchemy as sa
from procrastinate.schema import SchemaManager

import shadowlane as sl
from shadowlane.capture import remote_job
from shadowlane.config import load_config
from shadowlane.scoring.replies import _Outcome
from shadowlane.store import schema
from shadowlane.store.schema import judgements
from shadowlane.store.sql import SqlStore
from tests.cli.conftest import run  # noqa: F401
from tests.postgres import query
from tests.release import shop

FILES = Path(__file__).with_name("0.1")
CONFIG = FILES / "every-key.toml"


@pytest.fixture
def command(run):  # noqa: F811
    def command(*args, status=0):
        done = run(*args)
        assert done.returncode == status, done.stderr
        return done

    return command


@pytest.fixture
def restored(postgres_url):
    query(postgres_url, (FILES / "postgresql.sql").read_text("utf-8"))
    query(postgres_url, SchemaManager.get_schema())
    return postgres_url


@pytest.fixture(params=["plain.sqlite", "encrypted.sqlite", "postgresql.sql", "export.jsonl"])
def released(request, monkeypatch, command):
    """A copy of each store. Commands take it as their default."""
    where = "copy.db"
    if request.param == "postgresql.sql":
        where = request.getfixturevalue("restored")
    elif request.param == "export.jsonl":
        command("import", FILES / request.param, "--store", where)
    else:
        shutil.copy(FILES / request.param, where)
    for name, value in {"SHADOWLANE_STORE": where, **(shop.KEYS if "encrypted" in request.param else {})}.items():
        monkeypatch.setenv(name, value)
    return where


def part_of(now, then):
    """`now` without the keys that were added since `then`. A later release may also have sharper intervals."""
    if isinstance(now, dict) and isinstance(then, dict):
        free = {key: then[key] for key in then if key in now and key.endswith(("interval", "pairs_needed"))}
        return {key: part_of(now[key], then[key]) for key in then if key in now} | free
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(part_of, now, then))
    return then if isinstance(then, float) and now == pytest.approx(then) else now


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_the_records_are_read(released):
    with SqlStore(released) as sql:
        records = {each.input["order"]: each for each in sql.records("shop")}
    assert sorted(records) == [0, 1, 2, 3, 4, 5, 6, 7]
    record, [candidate] = records[2], records[2].candidates
    assert (record.request_id, record.tags, record.facts) == ("request-2", {"cohort": "even"}, {"tier": "gold"})
    assert (candidate.name, candidate.version, candidate.output, candidate.cost_usd) == (
        "new",
        "2",
        "A refund takes 30 days.",
        0.25,
    )
    assert (candidate.scores["faithfulness"], candidate.judges["faithfulness"], candidate.scores["word_count"]) == (
        1,
        "lexical/1",
        5,
    )
    assert [(step.action, step.args, step.result, step.policy.version) for step in candidate.steps] == [
        ("total", {"order": 2}, 12, "v1"),
        ("refund", {"order": 2, "amount": 12, "note": "größe"}, "paid", "v1"),
    ]
    assert records[0].candidates[0].error.type == "TimeoutError"
    assert records[1].candidates[0].stopped == "new_write"
    assert records[3].reference == "It takes a month."


def test_the_report_has_the_same_figures(released):
    report = sl.compare(released, "shop")
    ledger, [found] = report.ledger, report.comparisons
    assert (ledger.seen, ledger.processed) == (10, 9)
    assert (ledger.excluded, ledger.erased) == ({"privacy_excluded": 1}, {"forgotten": 1})
    assert (found.pairs, found.clusters, found.failures.candidate, found.cleared) == (8, 8, 1, 1)
    assert msgspec.to_builtins(found.decisions) == {
        "equivalent": 5,
        "benign_change": 1,
        "review": 0,
        "unsafe": 1,
        "incomplete": 1,
    }
    assert (found.metrics["faithfulness"].n, found.metrics["faithfulness"].delta) == (6, pytest.approx(-1 / 6))
    assert (found.labels.groups["unsafe"].both_fine, found.labels.groups["other"].both_wrong) == (1, 1)
    outcome = found.outcomes["reopened"]
    assert [(outcome[group].n, outcome[group].happened) for group in ("agreed", "differed")] == [(1, 0), (1, 1)]


def test_a_service_goes_on_writing_and_a_subject_is_still_found(released, command):
    with shop.shadow("shop", released, redact=sl.Redactor() if "SHADOWLANE_KEY" in os.environ else None) as shadow:
        shadow.wrap(shop.primary)("How long?", 20)
    assert "Records erased: 1." in command("forget", "--subject", "user-5").stderr
    assert sl.add_outcomes(released, {"request-6": {"reopened": True}}, experiment="shop").changed == 1
    report = sl.compare(released, "shop")
    assert (report.ledger.processed, report.comparisons[0].pairs) == (10, 8)


@pytest.mark.parametrize("released", ["encrypted.sqlite"], indirect=True)
def test_an_experiment_that_the_release_redacted_takes_nothing_unredacted(released):
    with shop.shadow("shop", released) as shadow:
        shadow.wrap(shop.primary)("How long?", 20)
    ledger = shadow.counts()
    assert (ledger.processed, ledger.losses | ledger.excluded) == (0, {"unredacted": 1})


def test_a_reader_leaves_the_format_as_it_is_and_a_writer_raises_it(command):
    def version():
        with closing(sqlite3.connect("shadowlane.db")) as connection:
            return connection.execute(f"SELECT version FROM {schema.format_version.name}").fetchone()[0]

    shutil.copy(FILES / "plain.sqlite", "shadowlane.db")
    for words, expected in [("report", 1), ("status", 1), ("export", 1), ("pause", schema.current_version())]:
        command(words)
        assert version() == expected


def test_every_key_that_was_written_is_still_written(command):
    shutil.copy(FILES / "plain.sqlite", "shadowlane.db")
    for name, line, read in [
        ("report.json", "report --format json --by cohort", json.loads),
        ("export.jsonl", "export --all", lines),
        ("regression.jsonl", "export --regression", lines),
    ]:
        then = read((FILES / name).read_text("utf-8"))
        if name == "report.json":  # Format 1 averaged the primary's amounts over a pair whose candidate had none.
            for amount in then["comparisons"][0]["per_request"].values():
                amount["primary"]["measured_runs"] = amount["candidate"]["measured_runs"]
        assert part_of(read(command(*line.split()).stdout), then) == then


def test_the_same_keys_open_the_store_and_make_the_same_pseudonyms(command, monkeypatch):
    assert b"refund" not in Path(shutil.copy(FILES / "encrypted.sqlite", "shadowlane.db")).read_bytes()
    assert "SHADOWLANE_KEY" in command("export", status=2).stderr
    for name, value in shop.KEYS.items():
        monkeypatch.setenv(name, value)
    stored = lines(command("export").stdout)[0]
    assert "buyer0" not in stored["input"]["question"]
    raw = msgspec.json.decode((FILES / "export.jsonl").read_bytes().splitlines()[0], type=sl.Record)
    again = sl.Redactor()(raw)
    assert (again.input, again.subject, again.fingerprint) == (
        stored["input"],
        stored["subject"],
        stored["fingerprint"],
    )


def test_a_queued_job_is_still_one_for_the_same_worker(restored):
    [(queue, payload)] = query(restored, "SELECT queue, payload FROM shadowlane_jobs")
    assert queue == remote_job.queue_name("queued", [sl.Candidate(shop.candidate, name="new", version="2")], None)
    assert remote_job.unpack(payload).record.request_id == "request-5"
    ledger = sl.compare(restored, "queued").ledger
    assert (ledger.enqueued, ledger.pending, ledger.losses) == (2, 1, {"forgotten": 1})


@pytest.mark.parametrize("name", ["models.sqlite", "models.jsonl"])
def test_model_calls_and_a_model_judges_scores_are_read(command, name):
    if name.endswith("jsonl"):
        command("import", FILES / name)
    else:
        shutil.copy(FILES / name, "shadowlane.db")
    then = lines((FILES / "models.jsonl").read_text("utf-8"))
    assert part_of(lines(command("export", "--all").stdout), then) == then
    with SqlStore("shadowlane.db") as sql:
        _, record = sql.records("asked")
    [call], [candidate] = record.primary.model_calls, record.candidates
    assert (call.request["messages"][0]["content"], call.usage.cached_input_tokens) == ("Refund order 2.", 90)
    assert [step.args["amount"] for step in (*call.proposals, *candidate.steps)] == [10, 500]
    [found] = sl.compare("shadowlane.db").comparisons
    assert (found.pairs, found.decisions.equivalent, found.metrics["faithfulness"].n) == (2, 1, 2)


def test_what_a_model_judge_was_paid_for_is_still_read():
    with SqlStore(shutil.copy(FILES / "models.sqlite", "shadowlane.db")) as sql:
        replies = sql.database.read(lambda connection: connection.scalars(sa.select(judgements.c.reply)).all())
    outcomes = [msgspec.json.decode(reply, type=_Outcome) for reply in replies]
    assert all(each.value and not each.reason for each in outcomes)
    assert "A refund takes 30 days" in str(outcomes)


def test_the_regression_set_is_imported_and_rerun(command):
    command("import", FILES / "regression.jsonl")
    for name in ("primary", "candidate"):
        tools = ("--tools", "tests.release.shop:tools", "--allow-unverified")
        command("rerun", "--candidate", f"tests.release.shop:{name}", "--name", f"the {name}", *tools)
    with SqlStore("shadowlane.db") as sql:
        records = {each.input["order"]: each for each in sql.records(sql.experiment(None))}
    assert {order: each.reference for order, each in records.items()} == {1: None, 3: "It takes a month."}
    assert [len(each.steps) for each in records[1].candidates] == [2, 3]
    assert [each.pairs for each in sl.compare("shadowlane.db").comparisons] == [2, 2]


def test_the_config_file_means_the_same(command, monkeypatch):
    config = load_config(CONFIG)
    assert (config.retention_days, config.tools.read, config.tools.write["refund"].risk) == (36500, ["total"], "high")
    assert (config.metrics["word_count"].range, config.metrics["word_count"].higher_is_better) == ((0, 2000), False)
    assert msgspec.structs.astuple(config.prices["house-model"])[:4] == (0.5, 2, 0.05, 0.75)
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "key")
    text, primary = "Customer Zero asked EMP-123456 today", sl.Run(name="primary")
    record = sl.Record(
        experiment="e", id="1", input={"text": text}, facts={"tier": "gold"}, primary=primary, candidates=[]
    )
    redacted = msgspec.json.encode(config.redactor()(record)).decode()
    assert [word for word in ("Zero", "EMP-", "gold", "today") if word in redacted] == ["today"]


def test_the_gate_and_compare_read_the_config_file_as_report_does(command):
    shutil.copy(FILES / "plain.sqlite", "shadowlane.db")
    shutil.copy(CONFIG, "shadowlane.toml")
    report = sl.compare("shadowlane.db")
    assert not report.comparisons[0].metrics["word_count"].higher_is_better
    assert json.loads(msgspec.json.encode(report)) == json.loads(command("report", "--format", "json").stdout)
    [gated] = json.loads(command("gate", "--format", "json", status=3).stdout)["comparisons"]
    assert [each["result"] for each in gated["checks"]] == ["pass", "undecided"]
