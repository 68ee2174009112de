import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import shadowlane as sl
from shadowlane.running.sandbox.starvation import Load, ProcessorTime, StarvationWatch
from tests.promises import echo, eventually

SOURCE = """
    class Refused(Exception):
        status_code = 429

    def run(question):
        if question == "sleep":
            time.sleep(600)
        while question == "spin":
            pass
        if question == "kill":
            os.kill(os.getpid(), 15)
        if question == "429":
            raise Refused
        return os.getpid()
"""


@pytest.fixture
def started(sandboxed, make_shadow, store):
    """A shadow with one child that is ready, the wrapped function, and that child."""

    def start(**options):
        shadow = make_shadow(sandboxed(SOURCE, **options), concurrency=1)
        (answer := shadow.wrap(echo))("pid")
        shadow.flush()
        return shadow, answer, psutil.Process(store.records.pop().candidates[0].output)

    return start


@pytest.mark.parametrize(
    ("runnable", "own", "siblings", "starved"),
    [
        pytest.param(10, 0.01, 0, True, id="waits"),
        pytest.param(0, 0, 0, False, id="sleeps"),
        pytest.param(3, 0.01, 0, False, id="waits, then sleeps"),
        pytest.param(10, 1, 0, False, id="spins"),
        pytest.param(10, 0.05, 19, False, id="spins, as do its siblings"),
    ],
)
def test_a_run_is_starved_if_it_wants_a_processor_that_others_have(runnable, own, siblings, starved):
    shared = ProcessorTime()
    shared.add(1000)
    loads = [Load(look < runnable, 7 + look * own) for look in range(10)]
    watches = [StarvationWatch(iter(loads).__next__, shared) for _ in range(1 + siblings)]
    for watch in watches * len(loads):
        watch.look()
    assert watches[0].starved(timeout=10) == starved


def test_a_run_that_gets_no_processor_is_a_loss(started, store, caplog):
    shadow, answer, child = started(timeout=2)
    child.cpu_affinity(core := child.cpu_affinity()[:1])
    with subprocess.Popen([sys.executable, "-c", "print(flush=True)\nwhile 1: pass"], stdout=subprocess.PIPE) as busy:
        try:
            os.sched_setaffinity(busy.pid, core)
            busy.stdout.readline()
            answer("spin")
            shadow.flush()
        finally:
            busy.kill()
    assert (shadow.counts().losses, store.records, "no processor" in caplog.text) == ({"starved": 1}, [], True)


def test_a_child_that_sleeps_or_kills_itself_has_failed_and_one_that_gets_a_429_has_not(started, store):
    shadow, answer, _ = started(timeout=2)
    list(map(answer, ("429", "kill", "sleep")))
    shadow.flush()
    assert [record.candidates[0].error.type for record in store.records] == ["ChildEndedError", "TimeoutError"]
    assert shadow.counts().losses == {"rate_limited": 1}


@pytest.mark.parametrize("enforce", [True, False])
@pytest.mark.parametrize("child_first", [True, False])
def test_a_run_that_the_services_shutdown_ends_is_a_loss(started, store, enforce, child_first):
    shadow, answer, child = started(enforce=enforce)
    family, consumed = [child.parent(), child], child.io_counters().read_chars
    answer("sleep")
    eventually(lambda: child.io_counters().read_chars > consumed)
    subprocess.run(["sh", "-c", 'kill "$@"', "kill", *(str(each.pid) for each in family[:: -1 if child_first else 1])])
    shadow.close()
    assert (shadow.counts().losses, store.records) == ({"shutdown": 1}, [])


def test_a_sandbox_that_cannot_load_costs_no_other_candidate_its_run(sandboxed, make_shadow, store):
    with make_shadow([sandboxed(""), sl.Candidate(echo, name="other")], drain_timeout=100) as shadow:
        shadow.wrap(echo)("q")
    assert [run.name for run in store.records[0].candidates] == ["other"]
    assert shadow.counts().lost_runs == {"sandbox_unavailable": 1}


def test_a_child_that_starts_after_an_edit_has_the_new_version(sandboxed, make_shadow, store):
    shadow = make_shadow(sandboxed(SOURCE), concurrency=1)
    (answer := shadow.wrap(echo))("pid")
    shadow.flush()
    Path("trying.py").write_text("def run(question): return 'new'")
    list(map(answer, ("kill", "pid")))
    shadow.flush()
    old, killed, new = (record.candidates[0].version for record in store.records)
    [process] = store._processes.values()
    assert old == killed != new
    assert [each.version for each in process.candidates] == [old, new]
