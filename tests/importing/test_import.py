import io
import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shadowlane as sl
from shadowlane.errors import ShadowlaneError
from shadowlane.importing import jsonl, staging
from shadowlane.importing.lines import export_lines
from shadowlane.importing.native import read_native
from shadowlane.importing.staging import import_lines
from shadowlane.ledger import Ledger, total
from shadowlane.record import fingerprint
from shadowlane.store.commit import commit
from shadowlane.store.process import Process
from shadowlane.store.sql import SqlStore

PRIMARY = {"name": "primary", "output": "30 days."}
SHADOW = {"name": "shadow", "output": "A month."}


def line(id="1", **more):
    least = {"experiment": "support", "id": id, "input": {"question": "When?"}}
    return json.dumps(least | {"primary": PRIMARY, "candidates": [SHADOW]} | more)


def load(sql, *lines):
    return import_lines(sql, read_native(io.BytesIO("\n".join(lines).encode())))


def exported(sql):
    return [msgspec.json.encode(each).decode() for each in export_lines(sql, "support", everything=True)]


def process(seen, **more):
    ledger = Ledger(seen=seen, enqueued=seen, processed=seen - 1, pending=1)
    fields = {"machine": "far away", "pid": 4242, "updated": time.time(), "state": "running", "ledger": ledger}
    return Process(experiment="support", id="p", **fields | more)


def ledger(sql):
    return total(each.ledger for each in sql.status("support").processes)


@pytest.fixture
def other():
    with SqlStore(None, create=True) as sql:
        yield sql


def test_export_all_then_import_gives_the_same_report(cli, sql, location, make_shadow):
    def candidate(n):
        sl.record_contexts([f"It takes {n} days."])
        return "I don't know." if n % 7 == 0 else f"It takes {n + 1 // (n % 5)} days."

    with make_shadow(candidate, "support", store=location, eligible=lambda n: None if n else "zero") as shadow:

        @shadow.wrap
        def answer(n):
            sl.tag(subject=n % 40)
            sl.record_contexts([f"It takes {n} days."])
            return f"It takes {n} days."

        for n in range(80):
            answer(n)
    cli("score")
    sql.save_scores("big/1", {key: [{"faithfulness": 0.5}, {"faithfulness": "unreadable"}] for key in range(1, 30)})
    everything = cli("export", "--all").stdout
    assert {json.loads(each)["kind"] for each in everything.splitlines()} == {"record", "scores", "ledger"}
    assert {json.loads(each)["kind"] for each in cli("export").stdout.splitlines()} == {"record"}
    assert "79 added, 0 already there." in cli("import", "-", "--store", "copy.db", input=everything).stderr
    assert "0 added, 79 already there." in cli("import", "-", "--store", "copy.db", input=everything).stderr
    report = cli("report", "--format", "json").stdout
    assert json.loads(report)["ledger"]["excluded"] == {"zero": 1}
    assert cli("report", "--format", "json", "--store", "copy.db").stdout == report


ENTRIES = st.dictionaries(st.sampled_from("ab"), st.floats(0, 1) | st.just("abstained"))


@given(
    st.dictionaries(st.sampled_from(["", "lexical/1", "local/1", "big"]), st.lists(ENTRIES, max_size=2)), st.randoms()
)
def test_every_card_survives_in_any_order_of_lines(scores_by_judge, random):
    def results(sql):
        [(_, _, scores_by_judge)] = sql.bodies("support")
        return {(judge, at): entry for judge, card in scores_by_judge.items() for at, entry in enumerate(card) if entry}

    with SqlStore(None, create=True) as source, SqlStore(None, create=True) as copy:
        load(source, line())
        for judge, card in scores_by_judge.items():
            source.save_scores(judge, {1: card})
        random.shuffle(lines := exported(source))
        load(copy, *lines)
        assert results(copy) == results(source)
        assert load(source, *lines).present == 1


def test_a_running_process_is_counted_once_and_never_turns_unclean(sql, other, monkeypatch):
    commit(sql, [], lambda _: process(3))
    older = exported(sql)
    commit(sql, [], lambda _: process(5))
    newer = exported(sql)
    assert not any(secret in newer[0] for secret in ("far away", "pid"))
    for lines, seen in ((older, 3), (newer, 5), (older, 5), (newer + older, 5)):
        load(other, *lines)
        assert ledger(other).seen == seen
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert ledger(other) == process(5).ledger
    load(other, *exported(sql))
    load(other, *newer)
    assert (ledger(other).unclean_stops, ledger(other).abandoned) == (1, 1)


def test_an_import_never_overwrites_a_live_process(sql, other):
    commit(sql, [], lambda _: process(5))
    live = process(3)
    commit(other, [], lambda _: live)
    load(other, *exported(sql))
    assert other.status("support").processes == [live]


def test_a_closed_pipe_ends_the_export_quietly(sql):
    load(sql, *(line(n) for n in range(500)))
    command = [sys.executable, "-m", "shadowlane", "export"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as export:
        assert json.loads(export.stdout.readline())["id"] == "0"
        export.stdout.close()
        assert export.stderr.read() == b""


def test_the_least_record_is_completed_and_leaves_the_ledger_alone(sql):
    primary = {"name": "primary", "version": 2, "output": None, "scores": {"a": None, "b": True}}
    failed = {"name": "shadow", "error": {"type": "Oops"}, "latency_ms": float("nan"), "usage": {"input_tokens": 9.0}}
    more = {"subject": 5.0, "tags": {"n": 1, "gone": None}, "facts": None, "time": "2026-12-25T10:00:00"}
    load(sql, "\ufeff" + line(7, primary=primary, candidates=[failed], input={"q": "\ud800"}, **more) + "\r", " ", "")
    [record] = sql.records("support")
    assert (record.id, record.subject, record.tags) == ("7", "5", {"n": "1"})
    assert record.time.isoformat() == "2026-12-25T10:00:00+00:00"
    assert record.fingerprint == fingerprint({"q": "\\ud800"})
    assert record.primary == sl.Run(name="primary", version="2", scores={"b": 1.0})
    assert (record.candidates[0].effects.evidence, record.candidates[0].latency_ms) == ("imported", None)
    assert record.candidates[0].usage.input_tokens == 9
    assert ledger(sql) == Ledger()


LEDGER = {"kind": "ledger", "experiment": "support", "id": "p", "time": "2026-12-25T10:00:00Z", "state": "closed"}
SCORES = {"kind": "scores", "experiment": "support", "runs": [{"name": "who", "judge": "j", "results": {}}]}
BAD = {
    "unknown field `sujbect\\x1b`": line("2", **{"sujbect\x1b": "x"}),
    "missing required field `experiment`": '{"id": "2"}',
    'needs an "output"': line("2", candidates=[{"name": "shadow", "error": None}]),
    "two runs are named 'shadow'": line("2", candidates=[SHADOW, SHADOW]),
    "two runs are named 'primary'": line("2", candidates=[PRIMARY]),
    "name must be printable text that is not blank": line("2", candidates=[SHADOW | {"name": " "}]),
    "id must not be blank": line(""),
    "Number the trials from 0": line("2", primary=PRIMARY | {"trial": 10**400}),
    "outside the years": line("2", time="0001-01-01T00:00:00+01:00"),
    "starts with '```json'": "```json",
    "Upgrade shadowlane": line("2", format=2, novelty=1),
    "kind must be one of": line("2", kind=["x"]),
    "line 1 has the id '1' too, with a different input": line(input={}),
    "JSON array": f"[{line('2')}]",
    "pretty-printed": json.dumps(json.loads(line("2")), indent=2),
    "not valid JSON": line("2") + ",",
    "nested more than 100": '{"input":' * 100_000,
    "does not add up": json.dumps(LEDGER | {"ledger": {"seen": 1}}),
    "not in the file": json.dumps(SCORES | {"id": "2"}),
    "does not have": json.dumps(SCORES | {"id": "1"}),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_line_is_named_and_leaves_no_store(sql, tmp_path, cause):
    with pytest.raises(ShadowlaneError, match=r"^line 3: ") as refusal:
        load(sql, line(), "", BAD[cause])
    assert cause in str(refusal.value)
    assert not list(tmp_path.iterdir())


def test_a_line_over_the_limit_is_refused_without_reading_on(sql, monkeypatch):
    monkeypatch.setattr(jsonl, "MAX_LINE_BYTES", 1000)
    stream = io.BytesIO(b"x" * 10**6)
    with pytest.raises(ShadowlaneError, match="line 1: it is over the limit"):
        import_lines(sql, read_native(stream))
    assert stream.tell() <= 1001 + io.DEFAULT_BUFFER_SIZE


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"candidates": [SHADOW | {"output": "Never."}]}, "output in the run 'shadow'"),
        ({"reference": "Other."}, "reference"),
        ({"primary": PRIMARY | {"scores": {"a": 0}}}, "score for 'a'"),
    ],
)
def test_a_line_that_contradicts_the_store_undoes_the_whole_import(sql, change, named):
    load(sql, line(reference="Soon.", primary=PRIMARY | {"scores": {"a": 1}}))
    before = exported(sql)
    with pytest.raises(ShadowlaneError, match=f"line 601: .* different {named}"):
        load(sql, *(line(f"new {n}") for n in range(600)), line(**change))
    assert exported(sql) == before


def journal_mode(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA journal_mode").fetchone()[0]


@pytest.mark.parametrize("shared", [False, True])
def test_a_large_import_does_without_the_log_only_in_an_empty_store_that_is_not_in_use(monkeypatch, shared):
    def load_and_look(*arguments, **options):
        try:
            return real(*arguments, **options)
        finally:
            modes.append(journal_mode("big.db"))

    modes, real = [], staging.load
    monkeypatch.setattr(staging, "BULK_RECORDS", 1)
    monkeypatch.setattr(staging, "load", load_and_look)
    with SqlStore("big.db", create=True) as service, SqlStore("big.db", create=True) as ours:
        if shared:
            assert service.experiments() == []
        assert load(ours, line("1"), line("2")).added == 2
        with pytest.raises(ShadowlaneError, match="already holds"):
            load(ours, line("3"), line("2", input={"question": "Why?"}))
        assert (modes, journal_mode("big.db")) == (["wal" if shared else "delete", "wal"], "wal")
        assert [each.id for each in service.records("support")] == ["1", "2"]


def test_a_large_import_that_is_killed_leaves_an_empty_store_that_works(cli, script):
    Path("many.jsonl").write_text("\n".join(line(str(n)) for n in range(1000)))
    source = """
        import os, sys
        from shadowlane.cli import main
        from shadowlane.importing import staging
        from shadowlane.store import sqlite
        staging.BULK_RECORDS, sqlite.IMPORT_CACHE = 1, "cache_size = 1"
        staging._Stage._annotations = lambda self: os._exit(0)
        sys.argv[1:] = ["import", "many.jsonl", "--store", "big.db"]
        main()
    """
    script(source)
    assert Path("big.db-journal").exists()
    cli("import", "-", "--store", "big.db", input=line("kept"))
    assert [json.loads(each)["id"] for each in cli("export", "--store", "big.db").stdout.splitlines()] == ["kept"]
    assert journal_mode("big.db") == "wal"


def test_a_later_copy_adds_its_runs_and_scores_and_an_earlier_one_takes_nothing_away(sql):
    load(sql, line(candidates=[SHADOW, {"name": "ours", "output": 1, "scores": {"a": 0.1}}]))
    later = line(reference="Soon.", candidates=[SHADOW, {"name": "theirs", "output": 2, "scores": {"a": 0.2}}])
    assert load(sql, later).extended == 1
    assert load(sql, line(), line()).present == 2
    [record] = sql.records("support")
    assert [(run.name, run.scores) for run in record.candidates[1:]] == [("ours", {"a": 0.1}), ("theirs", {"a": 0.2})]
    [(_, summary, _)] = sql.summaries("support")
    assert (record.reference, len(summary.runs)) == ("Soon.", 4)


def test_the_command_renames_and_names_what_it_cannot_read(cli):
    Path("utf16.jsonl").write_text(line(), encoding="utf-16")
    assert "utf16.jsonl, line 1: it is not UTF-8" in cli("import", "utf16.jsonl", status=2).stderr
    assert "Cannot read gone.jsonl" in cli("import", "gone.jsonl", status=2).stderr
    assert "holds no record" in cli("import", "-", input="\n", status=2).stderr
    assert not Path("shadowlane.db").exists()
    cli("import", "-", "--experiment", "renamed", input=line())
    assert json.loads(cli("export").stdout)["experiment"] == "renamed"
