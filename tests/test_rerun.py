import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

import shadowlane as sl
import shadowlane.rerun
from shadowlane.errors import ShadowlaneError
from shadowlane.running.backends.base import MAX_STUCK_THREADS
from shadowlane.running.versions import source_version
from shadowlane.store.sql import SqlStore

rerun = partial(shadowlane.rerun.rerun, allow_unverified=True)  # tests/sandbox has the default.


def record(id, **given):
    return sl.Record(experiment="e", id=str(id), input=given, primary=sl.Run(name="primary"), candidates=[])


@pytest.fixture
def sql(sql):
    sql.save(record(n, n=n) for n in range(20))
    return sql


def runs(sql):
    return [run for each in sql.records("e") for run in each.candidates]


def plain(n):
    return f"{n}!"


async def awaited(n):
    await asyncio.sleep(0)
    return f"{n}!"


def stream(n):
    yield from (str(n), "!")


async def async_stream(n):
    yield str(n)
    yield "!"


async def blocking(n):
    time.sleep(0.06 if n < 5 else 0)
    return f"{n}!"


@pytest.mark.parametrize("function", [plain, awaited, stream, async_stream, blocking])
def test_every_kind_of_function_is_run_on_every_record(sql, function):
    assert rerun(sql, "e", sl.Candidate(function, name="new")).stored == 20
    assert [(run.output, run.effects.evidence) for run in runs(sql)] == [(f"{n}!", "none") for n in range(20)]
    [comparison] = sl.compare(os.environ["SHADOWLANE_STORE"]).comparisons
    assert (comparison.candidate, comparison.pairs) == ("new", 20)


def test_values_are_rebuilt_and_a_wrapped_function_is_not_shadowed_again(sql, make_shadow):
    @dataclass
    class Order:
        total: int

    shadow = make_shadow()
    inner = shadow.wrap(lambda total: total * 2)

    def candidate(order: Order, seed):
        return inner(order.total)

    sql.save([record(1, order={"total": 4}).replace(experiment="orders")])
    rerun(sql, "orders", sl.Candidate(candidate))
    [stored] = sql.records("orders")
    assert (stored.candidates[0].output, shadow.counts().seen) == (8, 0)
    assert stored.candidates[0].seed is not None


def test_a_trial_is_run_once_for_each_name_and_version(sql):
    calls = []
    for options, new in (({}, 20), ({}, 0), ({"trials": 3}, 40), ({"version": "2"}, 20)):
        calls.clear()
        assert rerun(sql, "e", sl.Candidate(lambda n: calls.append(n), **options)).stored == len(calls) == new
    own = source_version(plain, plain)
    assert [(run.version, run.trial) for run in runs(sql)[:4]] == [(own, 0), (own, 1), (own, 2), ("2", 0)]


def test_after_an_edit_the_same_command_runs_again(sql, cli, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for word, said in (("old", "20 added"), ("old", "outside the candidate's own module"), ("new", "20 added")):
        Path("idea.py").write_text(f"def answer(n): return {word!r}")
        sys.modules.pop("idea", None)
        assert said in cli("rerun", "--candidate", "idea:answer", "--name", "idea", "--allow-unverified").stderr
    assert [run.output for run in runs(sql)] == ["old", "new"] * 20


def test_what_another_process_adds_meanwhile_is_kept(sql, location):
    def candidate(n):
        if n == 0:
            with SqlStore(location) as other:
                rerun(other, "e", sl.Candidate(plain, name="other"))
                rerun(other, "e", sl.Candidate(plain))
                other.save_scores("judge", {1: [{}, {"a": 1.0}]})

    rerun(sql, "e", sl.Candidate(candidate), concurrency=1)
    assert [(run.name, run.scores) for run in runs(sql)[:2]] == [("other", {"a": 1.0}), ("shadow", {})]
    assert len(runs(sql)) == 40


def test_a_failure_is_a_result_and_costs_no_other_run(sql):
    def candidate(n):
        nested = []
        for _ in range(150 if n == 1 else 0):
            nested = [nested]
        return sys.exit(1) if n == 0 else nested

    counts = rerun(sql, "e", sl.Candidate(candidate))
    assert (counts.stored, counts.failures) == (20, {"SystemExit": 1, "SnapshotError": 1})


def test_a_run_that_the_runner_refuses_is_left_for_next_time(sql):
    release = threading.Event()
    counts = rerun(sql, "e", sl.Candidate(lambda n: release.wait(), timeout=0.01), concurrency=1)
    assert "threads stuck" in counts.not_run.most_common(1)[0][0]
    release.set()
    assert [run.error.type for run in runs(sql)] == ["TimeoutError"] * MAX_STUCK_THREADS
    assert counts.not_run.total() == rerun(sql, "e", sl.Candidate(plain)).stored == 20 - MAX_STUCK_THREADS


def test_a_run_that_gets_a_429_is_left_for_next_time(sql):
    class RefusedError(Exception):
        status_code = 429

    def limited(n):
        if n % 2:
            raise RefusedError

    counts = rerun(sql, "e", sl.Candidate(limited))
    assert (counts.stored, counts.failures, counts.not_run) == (10, {}, {"The run was lost as rate_limited.": 10})
    assert rerun(sql, "e", sl.Candidate(plain)).stored == 10


@pytest.mark.parametrize(
    ("candidate", "cause"),
    [
        (sl.Candidate(plain), "record 'last'.*no parameter 'extra'"),
        (sl.Candidate(lambda n, question: 1), "requires 'question'"),
        (sl.Candidate(plain, name="primary"), "name of the primary"),
        (sl.Candidate("no_such_module:f"), "Cannot import"),
        (sl.Candidate("math:pi"), "not a callable"),
    ],
)
def test_a_mistake_in_the_command_is_refused_before_any_run(sql, candidate, cause):
    sql.save([record("last", n=1, extra=2)])
    with pytest.raises(ShadowlaneError, match=cause):
        rerun(sql, "e", candidate)
    assert runs(sql) == []


IDEA = """
import os, signal, threading

def answer(n):
    if n == 12 and "HANG" in os.environ:
        if os.environ["HANG"] == "thread":  # Any thread may get a signal, and Python then wakes no other.
            threading.Event().wait(0.5)  # Until the main thread has nothing left to do.
            signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        print("hanging", flush=True)
        threading.Event().wait()
    with open("calls", "a") as calls:
        print(n, file=calls)
    return n
"""


@pytest.mark.parametrize("receiver", ["process", "thread"])
def test_after_ctrl_c_the_same_command_goes_on_where_it_stopped(sql, cli, receiver):
    Path("idea.py").write_text(IDEA)
    arguments = ["rerun", "--candidate", "idea:answer", "--name", "idea", "--allow-unverified", "--concurrency", "1"]
    # -P keeps the working folder off the path, as it is for the installed command.
    command = ["env", f"HANG={receiver}", sys.executable, "-P", "-m", "shadowlane", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as first:
        assert first.stdout.readline() == "hanging\n"
        if receiver == "process":
            first.send_signal(signal.SIGINT)
        assert "Interrupted" in first.communicate()[1]
    assert (first.returncode, len(runs(sql))) == (130, 12)
    done = cli(*arguments)
    assert (done.stdout, "8 added" in done.stderr) == ("", True)
    assert [run.output for run in runs(sql)] == [int(n) for n in Path("calls").read_text().split()] == list(range(20))


def test_a_key_that_a_server_quotes_to_a_candidate_is_not_stored(sql):
    def refused(n):
        raise RuntimeError("Error code: 401 - Wrong key: sk-zebra-0123456789")

    rerun(sql, "e", sl.Candidate(refused))
    assert {run.error.message for run in runs(sql)} == {"Error code: 401"}
