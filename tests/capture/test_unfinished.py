"""Captures that are stored without a candidate's run, a `redact` that hangs, and the queue's memory."""

import json
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import shadowlane as sl
from shadowlane.capture import sampler
from shadowlane.capture.queue import MAX_QUEUE_BYTES
from shadowlane.recording import snapshot
from shadowlane.running import timed_redact
from tests.llm.clients import ask, client_for
from tests.promises import echo, eventually

IDEA = """
import threading
released = threading.Event()
def answer(question):
    released.wait()
    return "new"
"""


@pytest.mark.parametrize("live", [True, False], ids=["at the deadline", "candidate=None"])
def test_a_capture_without_its_run_is_stored_redacted_and_rerun_completes_it(make_shadow, cli, monkeypatch, live):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "k" * 32)
    monkeypatch.syspath_prepend(Path.cwd())
    Path("idea.py").write_text(IDEA), Path("redacting.toml").write_text("[redact]")
    candidate = sl.Candidate("idea:answer") if live else None
    with make_shadow(candidate, store="shadowlane.db", drain_timeout=0.05, redact=sl.Redactor()) as shadow:
        list(map(shadow.wrap(echo), [f"I am user{n}@example.com" for n in range(20)]))
    report = sl.compare("shadowlane.db")
    assert (report.ledger.processed, report.ledger.lost_runs) == (20, {"drain_timeout": 20} if live else {})
    assert (report.comparisons, "@example.com" in cli("export").stdout) == ([], False)

    __import__("idea").released.set()
    cli("rerun", "--candidate", "idea:answer", "--name", "shadow", "--allow-unverified", "--config", "redacting.toml")
    report = sl.compare("shadowlane.db")
    assert [(each.pairs, each.unpaired) for each in report.comparisons] == [(20, 0)]
    assert "no_pairs" not in [each.code for each in report.warnings]


def test_rerun_completes_the_captures_of_a_model_candidate(make_shadow, provider, stalled, cli, monkeypatch):
    provider.intercept = lambda _, seen: seen.json["model"] == "new" and not stalled()
    client = sl.instrument(client_for("chat", provider.url))
    with make_shadow(sl.Model("new"), store="shadowlane.db", drain_timeout=0.05) as shadow:
        list(map(shadow.wrap(lambda question: ask(client, "chat", question)), "abc"))
    stalled.release.set()
    with make_shadow(None, store="shadowlane.db") as shadow:
        shadow.wrap(echo)("It asks no model.")
    monkeypatch.setenv("NEW_KEY", "its-own-key")
    options = "--name", "shadow", "--candidate-model", "new", "--candidate-key-env", "NEW_KEY"
    assert "--candidate-url" in cli("rerun", *options, status=2).stderr

    def refuse(handler, seen):
        handler.send_error(401)
        return True

    provider.intercept = refuse
    assert "HTTP 401" in cli("rerun", *options, "--candidate-url", provider.url, status=3).stderr
    provider.intercept = lambda *_: False
    assert "1 hold no model request" in cli("rerun", *options, "--candidate-url", provider.url).stderr
    report = sl.compare("shadowlane.db")
    assert [(each.candidate_version, each.pairs, each.failures.candidate) for each in report.comparisons] == [
        ("new", 3, 0)
    ]
    assert provider.seen[-1].headers["authorization"] == "Bearer its-own-key"


def test_the_runs_that_had_ended_are_kept_and_the_others_are_unpaired_for_the_gate(make_shadow, stalled):
    slow = sl.Candidate(lambda question: question if question < 30 else stalled(question), name="slow")
    with make_shadow([echo, slow], store="shadowlane.db", drain_timeout=0.05) as shadow:
        answer = shadow.wrap(echo)
        list(map(answer, range(30)))
        shadow.flush()
        answer(30)
        stalled.started.wait()
    found = {each.candidate: (each.pairs, each.unpaired) for each in sl.compare("shadowlane.db").comparisons}
    assert found == {"shadow": (31, 0), "slow": (30, 1)}


def test_a_redact_that_hangs_is_timed_out_counted_and_shown(make_shadow, stalled, monkeypatch, cli):
    monkeypatch.setattr(timed_redact, "REDACT_SECONDS", 0.5)
    monkeypatch.setattr(timed_redact, "MAX_STUCK_THREADS", 8)

    def redact(record):
        return stalled(record) if record.input["question"] == "hang" else record

    shadow = make_shadow(echo, store="shadowlane.db", redact=redact)
    answer = shadow.wrap(echo)
    list(map(answer, ["hang"] * 4 + ["fine"]))
    shadow.flush()
    assert (shadow.counts().processed, shadow.counts().losses) == (1, {"redact_error": 4})
    assert {each.error_type for each in shadow.failures()} == {"RedactTimeoutError"}
    assert "redact= has not returned within 0.5 s" in " ".join(cli("status").stdout.split())

    list(map(answer, ["hang"] * 4))
    shadow.flush()
    answer("fine")
    assert shadow.counts().excluded == {"redact_error": 1}
    stalled.release.set()
    eventually(lambda: answer("fine") and shadow.flush() and shadow.counts().processed > 1)


@pytest.mark.parametrize("where", ["input", "output", "tool"])
def test_the_queue_is_bounded_by_real_memory(make_shadow, stalled, monkeypatch, where):
    monkeypatch.setattr("shadowlane.capture.queue.MAX_QUEUE_BYTES", limit := MAX_QUEUE_BYTES // 32)
    table, tools = json.dumps([{"id": n, "n": 1} for n in range(300)]), sl.Tools()
    tools.read(lambda: json.loads(table), name="rows")

    def primary(rows, tools):
        tools.call("rows", {}) if where == "tool" else None
        return json.loads(table) if where == "output" else None

    shadow = make_shadow(lambda rows, tools: stalled(), tools=tools, drain_timeout=0, concurrency=1)
    answer = shadow.wrap(primary)
    answer(None)
    stalled.started.wait()
    tracemalloc.start()
    try:
        for _ in range(100):
            answer(json.loads(table) if where == "input" else None)
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert limit / 4 < held < limit * 1.5
    assert shadow.counts().losses["queue_full"] > 50


def test_tables_that_take_turns_with_prose_are_not_taken_for_prose(make_shadow, stalled):
    shadow = make_shadow(lambda question: stalled(), drain_timeout=0)
    answer, table = shadow.wrap(lambda question: 0), [{"id": 1}] * 1500
    for _ in range(500):
        answer("prose " * 300), answer(table)
    tables = sum(job.arguments[0][0] == table for job in shadow._lifetime.queue.pending.copy())
    assert tables * 1500 * sys.getsizeof(table[0]) < MAX_QUEUE_BYTES


def test_data_that_alone_would_fill_the_queue_is_too_large(make_shadow, monkeypatch):
    monkeypatch.setattr(sampler, "MAX_QUEUE_BYTES", 2**20)
    (shadow := make_shadow(echo)).wrap(echo)([{}] * 300_000)
    assert shadow.counts().excluded == {"too_large": 1}


@pytest.mark.parametrize(
    ("shape", "kind"), [((450, 450, 3), "u1"), ((400_000,), "f4"), ((10**9, 0), "f8"), ((900_000, 1), "?")]
)
def test_an_array_that_is_plainly_too_large_is_refused_from_its_size(shape, kind):
    class Unread(np.ndarray):
        def tolist(self):
            sys.exit("It was copied.")

    with pytest.raises(snapshot.TooLargeError):
        snapshot.snapshot([np.zeros(shape, kind).view(Unread)])


@pytest.mark.parametrize(
    ("make", "option"),
    [(lambda: sl.Shadow("test", candidate=None), "sample_rate"), (sl.Tools, "policy"), (sl.Sandbox, "hosts")],
)
def test_assigning_an_option_raises(make, option):
    with pytest.raises(AttributeError, match=option):
        setattr(make(), option, 1)
