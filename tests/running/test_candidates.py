import asyncio
import contextvars
import itertools
import sys
import threading
import time

import pytest

import shadowlane as sl
from shadowlane.running import slowness
from shadowlane.running.backends.base import MAX_STUCK_THREADS
from tests.promises import echo, eventually


def spend():
    sl.record_usage(model="m", input_tokens=10, output_tokens=0, cost_usd=0.5)


async def primary(question="q"):
    return question


def serve(shadow, requests=1, then=None):
    """One request after another on an event loop, each shadowed before the next."""

    async def main():
        async with shadow:
            answer = shadow.wrap(primary)
            for _ in range(requests):
                assert await answer() == "q"
                assert await asyncio.to_thread(shadow.flush)
        return then() if then else None

    return asyncio.run(main())


@pytest.mark.parametrize("error", [ValueError, SystemExit, KeyboardInterrupt, asyncio.CancelledError, GeneratorExit])
@pytest.mark.parametrize("kind", ["sync", "async"])
def test_a_candidate_that_raises_or_exits_is_a_failed_run_with_its_spend(make_shadow, store, error, kind):
    def sync(question):
        spend()
        raise error("no")

    async def asynchronous(question):
        sync(question)

    serve(make_shadow([sync if kind == "sync" else asynchronous, sl.Candidate(echo, name="next")], concurrency=1), 2)
    for failed, following in [record.candidates for record in store.records]:
        assert (failed.error.type, failed.error.message, failed.cost_usd) == (error.__name__, "no", 0.5)
        assert following.output == "q"
    assert len(store.records) == 2


def test_a_hung_candidate_times_out_with_its_spend_and_stuck_threads_are_capped(make_shadow, store, stalled):
    def hung(question):
        spend()
        return stalled()

    shadow = make_shadow([sl.Candidate(hung, timeout=0.05), sl.Candidate(echo, name="other")], concurrency=1)
    answer, before = shadow.wrap(echo), set(threading.enumerate())
    for _ in range(60):
        answer("q")
    shadow.flush()
    errors = [[run.error.type for run in record.candidates[:-1]] for record in store.records]
    assert errors == [["TimeoutError"]] * MAX_STUCK_THREADS + [[]] * (60 - MAX_STUCK_THREADS)
    assert shadow.counts().lost_runs == {"stuck_threads": 60 - MAX_STUCK_THREADS}
    assert store.records[0].candidates[0].cost_usd == 0.5
    assert all(record.candidates[-1].output == "q" for record in store.records)
    assert len(set(threading.enumerate()) - before) == MAX_STUCK_THREADS + 3

    stalled.release.set()
    eventually(lambda: len(set(threading.enumerate()) - before) == 3)
    answer("q")
    shadow.close()
    assert store.records[-1].candidates[0].output == "late"
    eventually(lambda: set(threading.enumerate()) <= before)


@pytest.mark.parametrize("candidate", [lambda question: object(), lambda question: itertools.repeat("x" * 1000)])
def test_an_output_that_cannot_be_kept_is_a_failed_run(make_shadow, store, candidate):
    serve(make_shadow(candidate))
    assert store.records[0].candidates[0].error.type in ("SnapshotError", "TooLargeError")


def test_trials_get_their_own_stored_seeds(make_shadow, store):
    def seeded(question, seed):
        return seed

    serve(make_shadow([sl.Candidate(seeded, trials=3), sl.Candidate(echo, name="once", trials=3, trial_rate=0)]))
    *trials, once = store.records[0].candidates
    assert [run.trial for run in trials] == [0, 1, 2]
    assert [run.output for run in trials] == [run.seed for run in trials]
    assert (len({run.seed for run in trials}), once.name, once.seed) == (3, "once", None)


def test_a_candidate_can_be_an_import_string(make_shadow, store):
    serve(make_shadow(sl.Candidate("tests.promises:echo")))
    assert store.records[0].candidates[0].output == "q"


def test_an_async_candidate_runs_on_the_callers_loop_in_an_empty_context(make_shadow, store):
    checkpointer = contextvars.ContextVar("checkpointer", default=None)
    checkpointer.set("production")

    async def on_loop(question):
        return [id(asyncio.get_running_loop()), checkpointer.get()]

    shadow = make_shadow([on_loop, sl.Candidate(lambda question: checkpointer.get(), name="sync")])
    loop = serve(shadow, then=asyncio.get_running_loop)
    assert [(run.output, run.error) for run in store.records[0].candidates] == [([id(loop), None], None), (None, None)]
    assert loop.get_task_factory() is None


def test_async_candidates_of_a_sync_primary_share_one_loop(make_shadow, store):
    async def candidate(question):
        await asyncio.sleep(0)
        return id(asyncio.get_running_loop())

    with make_shadow(candidate) as shadow:
        answer = shadow.wrap(echo)
        for _ in range(20):
            answer("q")
    [loop] = {record.candidates[0].output for record in store.records}
    assert (isinstance(loop, int), len(store.records)) == (True, 20)


def test_async_candidates_are_bounded_by_concurrency(make_shadow):
    running, most = set(), []

    async def candidate(question):
        running.add(question)
        most.append(len(running))
        await asyncio.sleep(0.005)
        running.remove(question)

    async def main():
        async with make_shadow(candidate, concurrency=2) as shadow:
            answer = shadow.wrap(primary)
            await asyncio.gather(*(answer(n) for n in range(20)))

    asyncio.run(main())
    assert (len(most), max(most) <= 2) == (20, True)


def test_an_async_candidate_that_swallows_its_cancellation_cannot_hold_the_loop_open(make_shadow, store):
    async def stubborn(question):
        spend()
        while True:
            try:
                await asyncio.Event().wait()
            except asyncio.CancelledError:
                continue

    serve(make_shadow(sl.Candidate(stubborn, timeout=0.2)))
    run = store.records[0].candidates[0]
    assert (run.error.type, run.cost_usd) == ("TimeoutError", 0.5)


def test_an_exit_in_a_candidates_subtask_does_not_end_the_loop(make_shadow, store):
    async def leave():
        sys.exit(3)

    async def candidate(question):
        await asyncio.gather(leave())

    serve(make_shadow(candidate), 2)
    assert ["SystemExit(3)" in record.candidates[0].error.message for record in store.records] == [True, True]


async def blocking(question):
    time.sleep(0.06)


async def blocking_subtask(question):
    await asyncio.create_task(blocking(question))


@pytest.mark.parametrize("candidate", [blocking, blocking_subtask])
def test_a_candidate_that_keeps_blocking_the_loop_is_paused(make_shadow, caplog, candidate):
    shadow = make_shadow(candidate)
    serve(shadow, 8)
    assert (shadow.counts().processed, shadow.counts().excluded) == (3, {"blocking_candidate": 5})
    [message] = caplog.messages
    assert "asyncio.to_thread" in message


def test_the_other_candidates_go_on_when_one_is_paused(make_shadow, cli):
    serve(shadow := make_shadow([blocking, sl.Candidate(echo, name="other")], store="shadowlane.db"), 4)
    report = sl.compare("shadowlane.db")
    assert {each.candidate: each.pairs for each in report.comparisons} == {"shadow": 3, "other": 4}
    assert (report.ledger, report.ledger.lost_runs) == (shadow.counts(), {"blocking_candidate": 1})
    assert "runs lost from processed records 1 blocking_candidate 1" in " ".join(cli("status").stdout.split())


def test_jobs_that_were_waiting_when_a_candidate_paused_itself_are_lost_for_that_reason(make_shadow):
    async def main():
        async with make_shadow(blocking, concurrency=1) as shadow:
            answer = shadow.wrap(primary)
            for _ in range(8):
                await answer()
        return shadow.counts()

    counts = asyncio.run(main())
    assert (counts.processed, counts.losses) == (3, {"blocking_candidate": 5})


def test_a_loop_that_ends_under_a_candidate_is_a_loss_and_not_its_failure(make_shadow, store):
    started = asyncio.Event()

    async def candidate(question):
        started.set()
        await asyncio.Event().wait()

    shadow = make_shadow(candidate)

    async def main():
        await shadow.wrap(primary)()
        await started.wait()

    asyncio.run(main())
    shadow.flush()
    assert (shadow.counts().lost_runs, store.records[0].candidates) == ({"cut_short": 1}, [])


def test_hung_to_thread_calls_leave_the_applications_executor_free(make_shadow, store, stalled, caplog):
    async def candidate(question):
        await asyncio.to_thread(stalled)

    # `serve` needs the default executor after every request, and `asyncio.run` joins it at the end.
    loop = serve(shadow := make_shadow(sl.Candidate(candidate, timeout=0.1)), 20, then=asyncio.get_running_loop)
    assert (len(store.records), shadow.counts().excluded) == (
        MAX_STUCK_THREADS,
        {"stuck_threads": 20 - MAX_STUCK_THREADS},
    )
    assert "threads stuck" in caplog.text
    assert "run_in_executor" not in vars(loop)


def test_a_pause_for_blocking_ends_by_itself(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(slowness, "monotonic", lambda: now[0])
    counter = slowness.SlownessBreaker()
    for ban in (60, 120):
        for _ in range(3):
            counter.note(slow=True)
        now[0] += ban - 1
        assert counter.tripped
        now[0] += 1
        assert not counter.tripped


def test_flush_refuses_to_block_the_loop_that_a_candidate_needs(make_shadow, store):
    async def main():
        async with make_shadow(primary) as shadow:
            await shadow.wrap(primary)()
            return shadow.flush()

    assert asyncio.run(main()) is False
    assert store.records[0].candidates[0].output is not None


@pytest.mark.parametrize(
    ("target", "cause"),
    [(str, "cannot tell its parameters"), ("math:pi", "not a callable"), ("os.path", "MODULE:NAME")],
)
def test_a_candidate_without_a_signature_is_refused_with_the_way_out(target, cause):
    with pytest.raises(TypeError, match=f"The candidate 'shadow' .*{cause}.*Give a function"):
        sl.Shadow("test", candidate=target, store=sl.MemoryStore(), allow_unverified=True)


def test_a_control_that_is_no_bool_is_refused():
    with pytest.raises(TypeError, match="control must be True or False, got 1"):
        sl.Candidate(echo, control=1)


def test_pauses_double_only_while_the_slow_runs_go_on(monkeypatch):
    now, counted = [0.0], slowness.SlownessBreaker()
    monkeypatch.setattr(slowness, "monotonic", lambda: now[0])

    def minutes_paused(quick, slow):
        for each in [False] * quick + [True] * slow:
            counted.note(each)
        began = now[0]
        while counted.tripped:
            now[0] += 60
        return (now[0] - began) / 60

    assert [minutes_paused(*runs) for runs in [(0, 3), (0, 1), (9, 3), (10, 3)]] == [1, 2, 4, 1]
