"""What happens to a service in gunicorn when a worker is killed, or when long commands use its store."""

import json
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from shadowlane.store.sql import PAGE, SqlStore
from tests.commands import run_in_this_process
from tests.promises import eventually
from tests.stress.live import commands_beside_a_service, gunicorn, ledger_of

pytestmark = pytest.mark.processes

STUCK, OTHERS = 60, 40
BUSY_SERVICE = f"""
    import os, threading, shadowlane as sl

    def candidate(path):
        if path == "stuck":
            threading.Event().wait()
        return path

    patient = sl.Candidate(candidate, timeout=600)
    shadow = sl.Shadow("test", candidate=patient, sample_rate=1, concurrency=1, drain_timeout=80)

    @shadow.wrap
    def answer(path):
        if path == "hang":
            os.symlink(str(os.getpid()), "victim")
            threading.Event().wait()
        return path

    def serve(path):
        if path == "hang":
            answer("first"), shadow.flush(120), [answer("stuck") for _ in range({STUCK})]
        return answer(path)
"""


def has_ended(process):
    """A zombie has: where the first process reaps no orphans, they stay."""
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def gate(cli, *requirements, status):
    words = [word for each in requirements for word in ("--require", each)]
    return json.loads(cli("gate", *words, "--format", "json", status=status).stdout)


@pytest.mark.usefixtures("enforceable")
def test_sigkill_of_a_busy_worker_costs_only_its_own_work_and_the_gate_knows(cli):
    with SqlStore("shadowlane.db", create=True) as sql, ThreadPoolExecutor(3) as pool, gunicorn(BUSY_SERVICE) as get:
        hanging = pool.submit(get, "hang")
        eventually(Path("victim").is_symlink, 130)
        victim = psutil.Process(int(Path("victim").readlink().name))
        try:
            eventually(lambda: ledger_of(sql).pending == STUCK)
            sandbox, replies = victim.children(recursive=True), pool.map(get, range(OTHERS))
            assert next(replies) == "0"
        finally:
            victim.kill()
        assert list(replies) == [str(number) for number in range(1, OTHERS)]
        assert isinstance(hanging.exception(), ConnectionError)
        assert len(sandbox) >= 2  # The supervisor and the child.
        eventually(lambda: all(map(has_ended, sandbox)), 90)

    with closing(sqlite3.connect("shadowlane.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    outputs = [json.loads(line)["candidates"][0]["output"] for line in cli("export").stdout.splitlines()]
    assert sorted(outputs) == sorted(["first", *map(str, range(OTHERS))])
    status = json.loads(cli("status", "--format", "json").stdout)
    assert (status["ledger"]["processed"], status["ledger"]["losses"]) == (OTHERS + 1, {"unclean_stop": STUCK})
    assert (status["processes"]["running"], status["processes"]["unclean"]) == (0, 1)
    assert "1 stopped uncleanly" in cli("status").stdout

    [comparison] = gate(cli, "failure_rate <= 50%", status=3)["comparisons"]
    assert comparison["checks"][0]["missing"]["lost"] >= STUCK
    assert "unclean_stop" in " ".join(comparison["notes"])
    gate(cli, "failure_rate <= 50%", "loss_rate <= 100%", status=0)  # So it was the loss that held the pass back.


def test_a_request_that_kills_its_process_before_it_is_counted_is_still_missing_evidence(script, cli):
    source = """
        import os, signal, shadowlane as sl
        shadow = sl.Shadow("test", candidate=lambda n: n, sample_rate=1, allow_unverified=True)
        answer = shadow.wrap(lambda n: n if n < 100 else os.kill(os.getpid(), signal.SIGKILL))
        list(map(answer, range(100))), shadow.flush(50), answer(100)
    """
    script(source, status=-signal.SIGKILL)
    done = cli("gate", "--require", "failure_rate <= 90%", "--accept", "unverified", "--format", "json")
    answer = json.loads(done.stdout)
    assert (answer["ledger"]["seen"], answer["ledger"]["abandoned"]) == (100, 0)  # The counts stay exact.
    assert answer["comparisons"][0]["checks"][0]["missing"].get("lost", 0) >= 1
    assert "1 unclean stop" in " ".join(answer["notes"])


def test_report_forget_and_purge_beside_a_service_fail_no_request_and_bring_nothing_back(location):
    commands_beside_a_service(location, 2 * PAGE + 100, run_in_this_process)  # `purge` takes two transactions.
