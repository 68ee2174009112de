import json
import os
import signal
import sys
import textwrap

import pytest

import shadowlane as sl
from shadowlane.store.sql import SqlStore
from tests.promises import assert_adds_up

SERVICE = """
import multiprocessing, os, signal, sys, threading, time
import shadowlane as sl

STORE = os.environ["SHADOWLANE_STORE"]

def serve(candidate, **options):
    options = {"sample_rate": 1, "store": STORE, "drain_timeout": 30, **options}
    shadow = sl.Shadow("test", candidate=candidate, allow_unverified=True, **options)
    return shadow, shadow.wrap(lambda question: question)

def forever(*args, **kwargs):
    threading.Event().wait()
"""


@pytest.fixture
def service(script, location):
    return lambda source, **options: script(SERVICE + textwrap.dedent(source), **options)


def stored():
    with SqlStore(os.environ["SHADOWLANE_STORE"]) as sql:
        questions = sorted(record.input["question"] for record in sql.records("test"))
    assert_adds_up(ledger := sl.compare(os.environ["SHADOWLANE_STORE"]).ledger)
    return questions, ledger


def test_a_normal_exit_drains(service):
    service("""
        shadow, answer = serve(lambda question: time.sleep(0.05))
        for n in range(10):
            answer(n)
    """)
    questions, ledger = stored()
    assert (questions, ledger.processed, ledger.unclean_stops) == (list(range(10)), 10, 0)


def test_the_process_exits_with_a_hung_candidate_and_later_requests_are_stored_as_dropped(service):
    done = service("""
        shadow, answer = serve(forever, drain_timeout=0.5)
        answer(1)
        shadow.close()
        answer(2)
    """)
    questions, ledger = stored()
    assert (questions, ledger.losses, ledger.lost_runs) == ([1], {"closed": 1}, {"drain_timeout": 1})
    assert done.stderr.count("`shadowlane rerun` completes them") == 1


def test_the_process_exits_while_redact_hangs_on_a_tag_and_says_what_is_left_out(service):
    done = service("""
        options = {"redact": forever, "eligible": lambda lang: "privacy_excluded", "drain_timeout": 0.5}
        shadow = sl.Shadow("test", candidate=forever, allow_unverified=True, sample_rate=1, store=STORE, **options)
        answer = shadow.wrap(lambda lang: sl.tag(lang=lang))
        answer("secret")
        shadow.close()
        answer("later")
    """)
    assert stored()[1].excluded == {"privacy_excluded": 2}
    assert sl.compare(os.environ["SHADOWLANE_STORE"]).uncovered == []
    assert done.stderr.count("Closed with 1 tags unredacted") == 1
    assert "secret" not in done.stderr


def test_the_process_exits_with_a_hung_store(service):
    done = service("""
        shadow, answer = serve(lambda question: 0, store=type("Hung", (), {"save": forever})(), drain_timeout=0.1)
        answer(1)
    """)
    assert "1 captures unfinished" in done.stderr


def test_a_killed_process_is_an_unclean_stop_with_its_pending_work_abandoned(service, cli):
    source = """
        shadow, answer = serve(forever)
        for n in range(5):
            answer(n)
        def published():
            try:
                return sl.compare(STORE).ledger.pending == 5
            except sl.ShadowlaneError:
                return False
        while not published():
            time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    service(source, status=-signal.SIGKILL)
    ledger = stored()[1]
    assert (ledger.seen, ledger.pending, ledger.abandoned, ledger.unclean_stops) == (5, 0, 5, 1)
    assert "unclean" in cli("status").stdout


@pytest.mark.processes
@pytest.mark.parametrize("how", ["fork", "multiprocessing"])
def test_a_job_queued_before_a_fork_is_stored_once(service, how):
    service(f"""
        parent, go = os.getpid(), threading.Event()
        shadow, answer = serve(lambda question: os.getpid() != parent or go.wait())
        answer("parent")

        def child(name):
            for n in range(3):
                answer(f"{{name}}{{n}}")

        for name in "ab":
            if {how!r} == "multiprocessing":
                multiprocessing.get_context("fork").Process(target=child, args=[name]).start()
            elif os.fork() == 0:
                sys.exit(child(name))
        assert os.wait()[1] == os.wait()[1] == 0
        go.set()
    """)
    questions, ledger = stored()
    assert questions == ["a0", "a1", "a2", "b0", "b1", "b2", "parent"]
    assert (ledger.seen, ledger.processed, ledger.unclean_stops) == (7, 7, 0)


@pytest.mark.parametrize("location", ["postgresql"], indirect=True)
def test_a_child_forked_during_the_first_queries_stores_its_records(service):
    service("""
        import sqlalchemy as sa
        parent, entered, forked = os.getpid(), threading.Event(), threading.Event()

        @sa.event.listens_for(sa.Pool, "connect")
        def under_the_engines_lock(*_):
            if os.getpid() == parent:
                entered.set()
                forked.wait()

        shadow, answer = serve(lambda question: 0)
        answer("parent")
        entered.wait()
        if os.fork() == 0:
            answer("child")
            sys.exit()
        os.wait()
        forked.set()
    """)
    questions, ledger = stored()
    assert (questions, ledger.seen, ledger.unclean_stops) == (["child", "parent"], 2, 0)


def test_a_child_keeps_its_records_when_the_parent_closes_the_store_first(service):
    service("""
        shadow, answer = serve(lambda question: 0)
        answer("parent")
        shadow.flush()
        child_wrote, parent_closed = os.pipe(), os.pipe()
        if os.fork() == 0:
            answer("early")
            shadow.flush()
            os.write(child_wrote[1], b".")
            os.read(parent_closed[0], 1)
            answer("late")
            shadow.flush()
            os._exit(0)
        os.read(child_wrote[0], 1)
        shadow.close()
        os.write(parent_closed[1], b".")
        os.wait()
    """)
    assert stored()[0] == ["early", "late", "parent"]


@pytest.mark.processes
def test_forked_children_sample_independently(service):
    done = service("""
        shadow, answer = serve(lambda question: 0, sample_rate=0.5, store=sl.MemoryStore())
        for _ in range(2):
            if os.fork() == 0:
                print([answer(0) or shadow.counts().enqueued for _ in range(64)])
                sys.exit()
            os.wait()
    """)
    assert len(set(done.stdout.splitlines())) == 2


def test_the_counters_are_opentelemetry_counters(service):
    done = service("""
        from opentelemetry import metrics
        from opentelemetry.sdk.metrics import MeterProvider
        from opentelemetry.sdk.metrics.export import InMemoryMetricReader

        shadow, answer = serve(lambda question: 0, eligible=lambda question: question)
        metrics.set_meter_provider(MeterProvider(metric_readers=[reader := InMemoryMetricReader()]))
        for question in (None, None, "private"):
            answer(question)
        shadow.close()
        answer(None)
        print(reader.get_metrics_data().to_json())
    """)
    found = json.loads(done.stdout)["resource_metrics"][0]["scope_metrics"][0]["metrics"]
    points = {each["name"].removeprefix("shadowlane."): each["data"]["data_points"][0] for each in found}
    counted = {"seen": 4, "excluded": 1, "enqueued": 3, "processed": 2, "dropped": 1}
    zero = dict.fromkeys(["not_sampled", "pending", "failed", "abandoned"], 0)
    assert {name: point["value"] for name, point in points.items()} == counted | zero
    assert points["excluded"]["attributes"] == {"experiment": "test", "reason": "private"}


@pytest.mark.parametrize("candidate", ["pooled", "threaded"])
def test_the_drain_at_exit_never_blames_a_candidate_that_uses_threads(service, candidate):
    service(f"""
        import asyncio
        from concurrent.futures import ThreadPoolExecutor

        def pooled(question):
            time.sleep(0.05)
            with ThreadPoolExecutor() as pool:
                return pool.submit(str, question).result()

        async def threaded(question):
            await asyncio.sleep(0.05)
            return await asyncio.to_thread(str, question)

        shadow, answer = serve({candidate})
        for n in range(5):
            answer(n)
    """)
    report = sl.compare(os.environ["SHADOWLANE_STORE"])
    assert sum(each.failures.candidate for each in report.comparisons) == 0
    # Python 3.12.0 to 3.12.2 start no thread at all once the main one has ended.
    early_312 = (3, 12) <= sys.version_info < (3, 12, 3)
    assert (report.ledger.lost_runs.get("cut_short") if early_312 else report.ledger.processed) == 5


def test_a_thread_pool_that_the_exiting_interpreter_refuses_is_a_loss_and_any_other_error_is_a_failure(script):
    script("""
        import asyncio, atexit
        from concurrent.futures import ThreadPoolExecutor
        import shadowlane as sl

        def candidate(question):
            if question == "own error":
                asyncio.get_event_loop()  # In a thread, the standard library answers with a RuntimeError.
            try:
                try:
                    question == "pool" and ThreadPoolExecutor().submit(str)
                except RuntimeError as error:
                    raise LookupError from error
            except LookupError as error:
                raise ValueError from error

        shadow = sl.Shadow("test", candidate=candidate, sample_rate=1, drain_timeout=30, allow_unverified=True)
        answer = shadow.wrap(lambda question: "old")
        answer("first")
        atexit.register(lambda: [answer("pool"), answer("own error")])  # By then, thread pools take no work.
    """)
    report = sl.compare("shadowlane.db")
    assert (report.ledger.lost_runs, report.ledger.processed) == ({"cut_short": 1}, 3)
    assert report.comparisons[0].failures.candidate == 1
