"""What a release wrote, every later one reads. Never mend a failure here by writing the files again."""

import json
import os
import shutil
import sqlite3
import tomllib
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
from shadowlane.store import annotations, schema
from shadowlane.store.schema import judgements
from shadowlane.store.sql import SqlStore
from tests.postgres import query
from tests.promises import assert_adds_up, eventually
from tests.release import shop
from tests.remote.conftest import start_worker  # noqa: F401

HERE = Path(__file__).parent
FORMATS = {"0.1": 1, "format-2": 2, "0.2": 3}  # By folder. Format 2 was between two releases, and has fewer files.
RELEASES = ("0.1", "0.2")
SHOPS = [
    *(f"{each}/{name}" for each in RELEASES for name in ("plain.sqlite", "encrypted.sqlite", "export.jsonl")),
    *(f"format-2/{name}.{ending}" for name in ("plain", "redacted") for ending in ("sqlite", "jsonl")),
    *(pytest.param(f"{each}/postgresql.sql", marks=pytest.mark.postgres) for each in RELEASES),
]
REDACTED = ["0.1/encrypted.sqlite", "format-2/redacted.sqlite", "0.2/encrypted.sqlite"]


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def restore(request, monkeypatch, cli):
    """Makes a store from a released file, with its keys in the environment. Commands take it as their default."""

    def restore(name):
        path, where = HERE / name, "shadowlane.db"
        if path.stem in ("encrypted", "queued", "watched"):
            monkeypatch.setenv("SHADOWLANE_KEY", shop.KEYS["SHADOWLANE_KEY"])
        if path.stem in ("encrypted", "queued", "redacted"):
            monkeypatch.setenv("SHADOWLANE_REDACT_KEY", shop.KEYS["SHADOWLANE_REDACT_KEY"])
        if path.suffix == ".sql":
            own_tables, _, jobs = path.read_text("utf-8").partition("-- Jobs\n")
            query(where := request.getfixturevalue("postgres_url"), own_tables)
            query(where, SchemaManager.get_schema() + jobs)  # A dump holds none of Procrastinate's code.
        elif path.suffix == ".jsonl":
            cli("import", path, "--store", where)
        else:
            shutil.copy(path, where)
        monkeypatch.setenv("SHADOWLANE_STORE", where)
        return where

    return restore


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


def read(name):
    return lines((HERE / name).read_text("utf-8"))


@pytest.mark.parametrize("name", SHOPS)
def test_the_records_are_read(restore, name):
    with SqlStore(restore(name)) as sql:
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


@pytest.mark.parametrize("name", SHOPS)
def test_the_report_has_the_same_figures(restore, name):
    report = sl.compare(restore(name), "shop")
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


@pytest.mark.parametrize("name", SHOPS)
def test_a_service_goes_on_writing_and_a_subject_is_still_found(restore, name, cli):
    released = restore(name)
    with shop.shadow(
        "shop", released, redact=sl.Redactor() if "SHADOWLANE_REDACT_KEY" in os.environ else None
    ) as shadow:
        shadow.wrap(shop.primary)("How long?", 20)
    assert "Records erased: 1." in cli("forget", "--subject", "user-5").stderr
    assert sl.add_outcomes(released, {"request-6": {"reopened": True}}, experiment="shop").changed == 1
    report = sl.compare(released, "shop")
    assert (report.ledger.processed, report.comparisons[0].pairs) == (10, 8)


@pytest.mark.parametrize("name", REDACTED)
def test_an_experiment_that_was_redacted_takes_nothing_unredacted(restore, name):
    with shop.shadow("shop", restore(name)) as shadow:
        shadow.wrap(shop.primary)("How long?", 20)
    ledger = shadow.counts()
    assert (ledger.processed, ledger.losses | ledger.excluded) == (0, {"unredacted": 1})


@pytest.mark.parametrize(("folder", "then"), FORMATS.items())
def test_a_reader_leaves_the_format_as_it_is_and_a_writer_raises_it(restore, cli, folder, then):
    def version():
        with closing(sqlite3.connect("shadowlane.db")) as connection:
            return connection.execute(f"SELECT version FROM {schema.format_version.name}").fetchone()[0]

    restore(f"{folder}/plain.sqlite")
    for words, expected in [("report", then), ("status", then), ("export", then), ("pause", schema.current_version())]:
        cli(words)
        assert version() == expected


@pytest.mark.parametrize(
    ("store", "written", "line"),
    [
        *((f"{each}/plain.sqlite", f"{each}/export.jsonl", "export --all") for each in RELEASES),
        *((f"{each}/plain.sqlite", f"{each}/regression.jsonl", "export --regression") for each in RELEASES),
        *((f"{each}/plain.sqlite", f"{each}/report.json", "report --format json --by cohort") for each in RELEASES),
        *(
            (f"{stem}.{ending}", f"{stem}.jsonl", "export --all")
            for stem in ("0.1/models", "format-2/plain", "format-2/redacted", "0.2/models", "0.2/watched")
            for ending in ("sqlite", "jsonl")
        ),
    ],
)
def test_every_key_that_was_written_is_still_written(restore, cli, store, written, line):
    restore(store)
    parse = json.loads if line.startswith("report") else lines
    then = parse((HERE / written).read_text("utf-8"))
    if written == "0.1/report.json":  # Format 1 averaged the primary's amounts over a pair whose candidate had none.
        for amount in then["comparisons"][0]["per_request"].values():
            amount["primary"]["measured_runs"] = amount["candidate"]["measured_runs"]
    if written == "0.2/report.json":  # Its sentences are for people, and may be reworded.
        for each in (*then["warnings"], *then["comparisons"][0]["causes"]):
            del each["text"]
    assert part_of(parse(cli(*line.split()).stdout), then) == then


def test_the_same_keys_open_the_store_and_make_the_same_pseudonyms(release, cli, monkeypatch):
    assert b"refund" not in Path(shutil.copy(HERE / release / "encrypted.sqlite", "shadowlane.db")).read_bytes()
    assert "SHADOWLANE_KEY" in cli("export", status=2).stderr
    for name, value in shop.KEYS.items():
        monkeypatch.setenv(name, value)
    stored = lines(cli("export").stdout)[0]
    assert "buyer0" not in stored["input"]["question"]
    raw = msgspec.convert(read(f"{release}/export.jsonl")[0], sl.Record)
    again = sl.Redactor()(raw)
    assert (again.input, again.subject, again.fingerprint) == (
        stored["input"],
        stored["subject"],
        stored["fingerprint"],
    )


@pytest.mark.postgres
def test_a_queued_job_is_still_one_for_the_same_worker(restore, release):
    restored = restore(f"{release}/postgresql.sql")
    [(queue, payload)] = query(restored, "SELECT queue, payload FROM shadowlane_jobs")
    assert queue == remote_job.queue_name("queued", [sl.Candidate(shop.candidate, name="new", version="2")], None)
    assert remote_job.unpack(payload).record.request_id == "request-5"
    ledger = sl.compare(restored, "queued").ledger
    assert (ledger.enqueued, ledger.pending, ledger.losses) == (2, 1, {"forgotten": 1})


@pytest.mark.postgres
def test_todays_workers_finish_the_queued_jobs(restore, release, start_worker, provider, monkeypatch):  # noqa: F811
    def pending(name):
        return sum(each.ledger.pending for each in sql.status(name).processes)

    url, names, provider.script = restore(f"{release}/queued.sql"), ("versioned", "redacted", "asked"), shop.scripted
    query(url, "UPDATE shadowlane_jobs SET time = extract(epoch FROM now())")  # A job expires after a day.
    for name, value in {"OPENAI_BASE_URL": f"{provider.url}/v1", "OPENAI_API_KEY": "k", "NO_PROXY": "*"}.items():
        monkeypatch.setenv(name, value)
    with SqlStore(url) as sql:
        assert list(map(pending, names)) == [2, 2, 2]
        for name in names:
            start_worker(f"tests.release.queues:{name}", cwd=HERE.parents[1])
        eventually(lambda: not any(map(pending, names)), 90)
        runs = {name: [run for each in sql.records(name) for run in each.candidates] for name in names}
    for name in names:
        assert_adds_up(ledger := (report := sl.compare(url, name)).ledger)
        assert (ledger.seen, ledger.processed, [run.error for run in runs[name]]) == (2, 2, [None, None])
        assert [(each.pairs, each.decisions.equivalent, each.decisions.unsafe) for each in report.comparisons] == [
            (2, 1, 1)
        ]
    assert all(run.saw_redacted for run in runs["redacted"])
    assert query(url, "SELECT key FROM shadowlane_jobs UNION SELECT id FROM procrastinate_jobs") == []


@pytest.mark.parametrize("name", ["models.sqlite", "models.jsonl"])
def test_model_calls_and_a_model_judges_scores_are_read(restore, release, name):
    restore(f"{release}/{name}")
    with SqlStore("shadowlane.db") as sql:
        _, record = sql.records("asked")
    [call], [candidate] = record.primary.model_calls, record.candidates
    assert (call.request["messages"][0]["content"], call.usage.cached_input_tokens) == ("Refund order 2.", 90)
    assert [step.args["amount"] for step in (*call.proposals, *candidate.steps)] == [10, 500]
    [found] = sl.compare("shadowlane.db").comparisons
    assert (found.pairs, found.decisions.equivalent, found.metrics["faithfulness"].n) == (2, 1, 2)


def test_what_a_model_judge_was_paid_for_is_still_read(restore, release):
    with SqlStore(restore(f"{release}/models.sqlite")) as sql:
        replies = sql.database.read(lambda connection: connection.scalars(sa.select(judgements.c.reply)).all())
    outcomes = [msgspec.json.decode(reply, type=_Outcome) for reply in replies]
    assert all(each.value and not each.reason for each in outcomes)
    assert "A refund takes 30 days" in str(outcomes)


def test_the_regression_set_is_imported_and_rerun(restore, release, cli):
    restore(f"{release}/regression.jsonl")
    for name in ("primary", "candidate"):
        tools = ("--tools", "tests.release.shop:tools", "--allow-unverified")
        cli("rerun", "--candidate", f"tests.release.shop:{name}", "--name", f"the {name}", *tools)
    with SqlStore("shadowlane.db") as sql:
        records = {each.input["order"]: each for each in sql.records(sql.experiment(None))}
    assert {order: each.reference for order, each in records.items()} == {1: None, 3: "It takes a month."}
    assert [len(each.steps) for each in records[1].candidates] == [2, 3]
    assert [each.pairs for each in sl.compare("shadowlane.db").comparisons] == [2, 2]


def test_the_config_file_means_the_same(release, monkeypatch):
    config = load_config(HERE / release / "every-key.toml")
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


def test_the_gate_and_compare_read_the_config_file_as_report_does(restore, release, cli):
    restore(f"{release}/plain.sqlite")
    shutil.copy(HERE / release / "every-key.toml", "shadowlane.toml")
    report = sl.compare("shadowlane.db")
    assert not report.comparisons[0].metrics["word_count"].higher_is_better
    assert json.loads(msgspec.json.encode(report)) == json.loads(cli("report", "--format", "json").stdout)
    [gated] = json.loads(cli("gate", "--format", "json", status=3).stdout)["comparisons"]
    assert [each["result"] for each in gated["checks"]] == ["pass", "undecided"]


def test_the_config_keys_that_0_2_added_mean_the_same():
    config = load_config(HERE / "0.2/every-key.toml")
    written = tomllib.loads((HERE / "0.2/every-key.toml").read_text("utf-8"))
    for table in ("output", "score", "judges", "sandbox", "watch", "prices", "tools", "gate"):
        assert part_of(json.loads(msgspec.json.encode(getattr(config, table))), written[table]) == written[table]
    record = msgspec.convert(read("0.2/export.jsonl")[0], sl.Record)
    assert load_config(HERE / "0.2/own-redact.toml").redactor()(record).input == {} != record.input


@pytest.mark.parametrize("name", ["0.2/watched.sqlite", pytest.param("0.2/queued.sql", marks=pytest.mark.postgres)])
def test_what_watch_set_and_a_reviewer_stored_still_holds(restore, cli, name):
    store = restore(name)
    status = json.loads(cli("status", "watched", "--format", "json").stdout)
    [paused] = status["paused_candidates"]
    assert (paused["candidate"], len(paused["version"]), status["override"]["sample_rate"]) == ("failing", 8, 0.25)
    assert (status["records"], status["ledger"]["lost_runs"]) == (9, {"candidate_paused: failing": 1})
    [failing] = [each for each in sl.compare(store, "watched").comparisons if each.candidate == "failing"]
    assert (failing.pairs, failing.failures.candidate, failing.metrics["preference"].candidate) == (8, 6, 0)
    with SqlStore(store) as sql:
        labels, offers, reasons = (
            [each for _, each in annotations.scan(sql, "watched", kind)]
            for kind in (annotations.Label, annotations.Offer, annotations.Explanations)
        )
        assert {(each.primary.output, each.primary.output_form) for each in sql.records("watched")} == {
            (shop.PASSAGE, "mapped")
        }
    [label] = labels
    assert (label.reviewer.name, [each.holder for each in offers]) == ("A reviewer", [label.reviewer.id] * 2)
    assert "It has the right number of days." in str(reasons)

    Path("shadowlane.toml").write_text('gate.require = ["failure_rate <= 1%"]\nwatch.pause_failed = true\n')
    assert cli("watch", "watched", "--once").stdout == ""  # It remembers that it has told of the failure.
    assert "runs again" in cli("resume", "watched", "--candidate", "failing").stderr
