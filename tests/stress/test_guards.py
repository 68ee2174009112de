"""Guards that only show when something else has gone wrong as well."""

import asyncio
import contextvars
import signal
import threading
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from shadowlane.running.sandbox import self_test
from shadowlane.store import jobs, schema
from shadowlane.store.sql import SqlStore
from tests.promises import echo


@pytest.mark.parametrize("fault", [SystemExit, KeyboardInterrupt, asyncio.CancelledError])
def test_a_store_that_exits_costs_that_capture_and_later_ones_are_saved(make_shadow, store, fault):
    def save(records):
        if records[0].input["question"] == "fatal":
            raise fault
        store.save(records)

    shadow = make_shadow(store=SimpleNamespace(save=save))
    answer = shadow.wrap(echo)
    for question in ("fatal", "later"):
        assert answer(question) == question
        assert shadow.flush(20)
    assert [record.input["question"] for record in store.records] == ["later"]
    assert [(each.reason, each.error_type) for each in shadow.failures()] == [("store_error", fault.__name__)]


def test_a_candidate_does_not_inherit_the_context_of_its_workers_thread(make_shadow, store):
    """Where threads inherit a context, as in free-threaded Python, a worker's is that of the first request."""
    checkpointer = contextvars.ContextVar("checkpointer", default=None)

    def redact(record):  # It runs on the worker's thread.
        checkpointer.set("production")
        return record

    shadow = make_shadow(lambda question: checkpointer.get() or "empty", redact=redact, concurrency=1)
    answer = shadow.wrap(echo)
    answer("first")
    answer("second")
    assert shadow.flush(20)
    assert [record.candidates[0].output for record in store.records] == ["empty", "empty"]


@pytest.mark.parametrize(
    "effect",
    [
        "write to a file",
        "create a file",
        "change a file's mode",
        "connect by TCP",
        "send by UDP",
        "connect to a Unix socket",
    ],
)
def test_an_effect_that_got_through_is_seen_although_the_child_says_it_was_refused(effect):
    with self_test.laid_out(None) as (places, got_through):
        attempts = self_test.attempts(places)
        assert got_through(list(attempts)) == []
        attempts[effect]()
        assert got_through(list(attempts)) == [effect]


def test_a_signal_to_a_waiting_worker_does_not_stop_the_queue(make_shadow, store):
    """In Python 3.11, a SimpleQueue's timed wait never ends if it is interrupted and resumes after its deadline."""
    others, handler = set(threading.enumerate()), signal.signal(signal.SIGUSR1, lambda *_: None)
    try:
        answer = (shadow := make_shadow(concurrency=1)).wrap(echo)
        for question in range(6):
            answer(question)
            assert shadow.flush(20)
            [worker] = [each for each in set(threading.enumerate()) - others if each.name == "shadowlane-worker"]
            signal.pthread_kill(worker.ident, signal.SIGUSR1)
            sum(range(1_000_000))  # It keeps the interpreter lock until past that deadline.
        shadow.close()
        worker.join(20)
    finally:
        signal.signal(signal.SIGUSR1, handler)
    assert len(store.records) == 6


def test_a_job_that_is_ended_twice_before_its_queue_lets_go_of_it_is_counted_once(make_shadow, postgres_url):
    with make_shadow(store=postgres_url, remote=True, drain_timeout=60) as shadow:
        shadow.wrap(echo)("q")
    with SqlStore(postgres_url) as sql:
        key = sql.database.read(lambda connection: connection.execute(sa.select(schema.jobs.c.key)).scalar_one())
        for _ in range(2):
            sql.database.write(lambda connection: jobs.end(connection, {key: "redact_error"}))
        [process] = sql.status("test").processes
    assert (process.ledger.losses, process.ledger.pending) == ({"redact_error": 1}, 0)
