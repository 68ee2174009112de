import asyncio
import contextlib
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

import shadowlane as sl
from shadowlane.capture import queue
from shadowlane.store.sql import SqlStore
from tests.promises import assert_adds_up, echo, eventually


def questions(store):
    return sorted(record.input["question"] for record in store.records)


def test_a_full_queue_drops_the_newcomer_and_counts_it(make_shadow, store, stalled):
    with make_shadow(stalled, capacity=3) as shadow:
        answer = shadow.wrap(echo)
        assert [answer(n) for n in range(10)] == list(range(10))
        assert (shadow.counts().pending, shadow.counts().losses) == (3, {"queue_full": 7})
        assert not shadow.flush(0.01)
        stalled.release.set()
    assert questions(store) == [0, 1, 2]


def test_the_queue_is_bounded_in_bytes_and_gets_them_back(make_shadow, stalled):
    shadow = make_shadow(stalled, store=SimpleNamespace(save=lambda records: None))
    answer = shadow.wrap(lambda question: None)
    for _ in range(100):
        answer("x" * 2**20)
    assert shadow.counts().pending == queue.MAX_QUEUE_BYTES // 2**20 - 1
    stalled.release.set()
    shadow.flush()
    answer("x" * 2**20)
    assert shadow.counts().dropped == 37


def test_records_that_wait_for_the_store_count_against_the_bound_in_bytes(make_shadow, monkeypatch):
    monkeypatch.setattr(queue, "MAX_QUEUE_BYTES", 100_000)
    saving, release, asked = threading.Event(), threading.Event(), []

    def candidate(question):
        asked.append(question)
        return "x" * 120_000 if question == "large" else ""

    def save(records):
        saving.set()
        release.wait(30)

    shadow = make_shadow(candidate, store=SimpleNamespace(save=save), concurrency=1)
    answer = shadow.wrap(echo)
    answer("first")
    assert saving.wait(30)
    answer("large")
    eventually(lambda: shadow._lifetime._dispatcher.writer._ready)
    answer("over")
    assert shadow.counts().losses == {"queue_full": 1}
    release.set()
    shadow.flush()
    answer("after")
    shadow.flush()
    assert asked[-1] == "after"


def test_a_closed_queue_drops_the_newcomer_and_the_primary_still_serves(make_shadow):
    with make_shadow() as shadow:
        answer = shadow.wrap(echo)
        answer("before")
    assert answer("after") == "after"
    assert (shadow.counts().processed, shadow.counts().losses) == (1, {"closed": 1})


def test_the_ledger_adds_up_at_every_read_under_threads(make_shadow):
    saved = []

    def save(records):
        if records[0].input["question"] % 5 == 0:
            raise OSError
        saved.extend(records)

    options = {"sample_rate": 0.5, "capacity": 20, "eligible": lambda question: None if question % 7 else "seventh"}
    shadow = make_shadow(store=SimpleNamespace(save=save), **options)
    answer, interval = shadow.wrap(echo), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            clients = [pool.submit(lambda: [answer(n) for n in range(3000)]) for _ in range(6)]
            seen = 0
            while not all(client.done() for client in clients):
                assert_adds_up(counts := shadow.counts())
                assert seen <= counts.seen
                assert counts.pending <= 20
                seen = counts.seen
    finally:
        sys.setswitchinterval(interval)
    shadow.close()
    assert (shadow.counts().seen, shadow.counts().processed, shadow.counts().pending) == (18_000, len(saved), 0)


@pytest.mark.parametrize(
    ("hung", "drain_timeout"), [("candidate", 0), ("store", 0), ("store", 0.05), ("redact", 0), ("redact", 0.05)]
)
def test_close_abandons_what_it_cannot_store_and_logs_that_once(
    make_shadow, stalled, caplog, monkeypatch, hung, drain_timeout
):
    monkeypatch.setattr("shadowlane.capture.lifetime._STALL_SECONDS", 0.1)
    before = set(threading.enumerate())
    shadow = make_shadow(
        drain_timeout=drain_timeout, **{hung: SimpleNamespace(save=stalled) if hung == "store" else stalled}
    )
    answer = shadow.wrap(echo)
    for n in range(10):
        answer(n)
    stalled.started.wait()
    with ThreadPoolExecutor() as pool:
        pool.submit(shadow.close)
        shadow.close()
    shadow.close()
    closed = shadow.counts()
    assert (closed.abandoned, closed.pending, closed.processed) == (10, 0, 0)

    stalled.release.set()
    eventually(lambda: set(threading.enumerate()) <= before)
    assert shadow.counts() == closed
    assert caplog.messages == ["test: Closed with 10 captures unfinished, which count as abandoned."]


def test_after_a_late_save_the_stored_ledger_matches_the_store(make_shadow, stalled):
    class Slow(sl.MemoryStore):
        def save(self, records):
            super().save(stalled(records))

    with make_shadow(store=(store := Slow()), drain_timeout=0) as shadow:
        answer = shadow.wrap(echo)
        answer(1)
        answer(2)
        stalled.started.wait()
    stalled.release.set()
    eventually(lambda: sl.compare(store).ledger.processed == 1)
    assert (len(store.records), sl.compare(store).ledger.abandoned, shadow.counts().abandoned) == (1, 1, 2)


def test_a_cancelled_close_still_settles_the_ledger(make_shadow, stalled):
    shadow = make_shadow(stalled, drain_timeout=600)
    shadow.wrap(echo)("q")

    async def main():
        closing = asyncio.create_task(shadow.aclose())
        await asyncio.sleep(0)
        closing.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await closing
        assert closing.cancelled()

    asyncio.run(main())
    assert (shadow.counts().abandoned, shadow.counts().pending) == (1, 0)


def spoil(record, fault):
    return fault(record) if record.input["question"] == "secret" else record


@pytest.mark.parametrize(
    "fault",
    [
        lambda record: {}[record.input["question"]],
        lambda record: sys.exit(record.input["question"]),
        lambda record: None,
        lambda record: record.replace(input="secret"),
    ],
)
def test_a_faulty_redact_costs_exactly_that_capture(make_shadow, store, caplog, fault):
    with make_shadow(redact=lambda record: spoil(record, fault)) as shadow:
        answer = shadow.wrap(echo)
        for question in ("a", "secret", "b"):
            answer(question)
    assert (questions(store), shadow.counts().failed) == (["a", "b"], 1)
    assert [failure.reason for failure in shadow.failures()] == ["redact_error"]
    assert "secret" not in repr(shadow.failures()) + caplog.text


def test_a_store_that_raises_costs_exactly_that_capture_and_the_list_is_bounded(make_shadow, store, caplog):
    def save(records):
        store.save([spoil(record, lambda record: {}["secret"]) for record in records])

    with make_shadow(store=SimpleNamespace(save=save)) as shadow:
        answer = shadow.wrap(echo)
        for question in ["a", "secret"] * 150:
            answer(question)
    assert (questions(store), shadow.counts().failed, len(shadow.failures())) == (["a"] * 150, 150, 100)
    assert shadow.failures()[0].error_type == "KeyError"
    assert "secret" not in repr(shadow.failures()) + caplog.text


def test_losses_reach_the_store_while_redact_hangs_on_their_tags(make_shadow, stalled):
    def stored():
        with SqlStore("test.db") as sql:
            [process] = sql.status("test").processes
        return process.ledger.dropped, process.missed

    shadow = make_shadow(store="test.db", redact=stalled, capacity=1)
    answer = shadow.wrap(lambda lang: sl.tag(lang=lang))
    answer("en")
    assert stalled.started.wait(30)
    for dropped, lang in enumerate(["de", "fr"], 1):
        answer(lang)
        assert shadow._lifetime._dispatcher.writer.request_ledger(threading.Event()).wait(30)
        assert stored() == (dropped, {})
    stalled.release.set()
    eventually(lambda: stored() == (2, {"lang": {"de": 1, "fr": 1}}))


def test_the_tags_of_dropped_requests_are_stored_although_every_worker_waits_for_a_candidate(make_shadow, stalled):
    shadow = make_shadow(stalled, store="test.db", redact=lambda record: record, capacity=1, concurrency=1)
    answer = shadow.wrap(lambda lang: sl.tag(lang=lang))
    answer("en")
    assert stalled.started.wait(30)
    answer("de")
    assert shadow._lifetime._dispatcher.writer.request_ledger(threading.Event()).wait(30)
    with SqlStore("test.db") as sql:
        eventually(lambda: sql.status("test").processes[0].missed == {"lang": {"de": 1}})


@pytest.mark.parametrize("end", ["flush", "close"])
def test_flush_and_close_wait_for_a_slow_redact_of_the_missed_tags(make_shadow, end):
    options = {"redact": lambda record: time.sleep(0.4) or record, "eligible": lambda lang: "privacy_excluded"}
    shadow = make_shadow(store="test.db", **options)
    answer = shadow.wrap(lambda lang: sl.tag(lang=lang))
    for lang in ["de", "fr", "it", "de"]:
        answer(lang)
    getattr(shadow, end)()
    eventually(lambda: end == "flush" or shadow._lifetime._dispatcher.writer.closed_cleanly)
    with SqlStore("test.db") as sql:
        assert sql.status("test").processes[0].missed == {"lang": {"de": 2, "fr": 1, "it": 1}}


def test_nothing_unredacted_reaches_the_file_not_even_as_a_hash(make_shadow):
    def redact(record):
        return record.replace(input={"question": "[gone]"}, primary=record.primary.replace(output="[gone]"))

    with make_shadow(store="private.db", redact=redact) as shadow:
        answer = shadow.wrap(echo)
        answer("secret one")
        answer("secret two")
    assert all(b"secret" not in path.read_bytes() for path in Path().glob("private.db*"))
    with SqlStore("private.db") as sql:
        first, second = sql.records("test")
    assert first.fingerprint == second.fingerprint is not None


def test_a_store_that_cannot_be_opened_never_fails_the_primary(make_shadow, caplog):
    with make_shadow(store="no/such/folder.db") as shadow:
        assert shadow.wrap(echo)("q") == "q"
    assert shadow.counts().failed == 1
    assert "no/such/folder.db" in caplog.text


def test_unsampled_requests_reach_the_stored_ledger(make_shadow):
    shadow = make_shadow(store="quiet.db", sample_rate=0)
    shadow.wrap(echo)("q")
    shadow.flush()
    assert sl.compare("quiet.db").ledger == shadow.counts()


def test_pause_and_resume_reach_a_running_process(make_shadow, cli):
    shadow = make_shadow(store="shadowlane.db")
    answer = shadow.wrap(echo)
    answer("q")
    shadow.flush()
    cli("pause")
    eventually(lambda: answer("q") and shadow.counts().excluded.get("paused"))

    ran = []
    with make_shadow(lambda question: ran.append(question), store="shadowlane.db") as newcomer:
        newcomer.wrap(echo)("q")
    assert (ran, newcomer.counts().seen) == ([], 1)

    processed = shadow.counts().processed
    cli("resume")
    eventually(lambda: answer("q") and shadow.counts().processed > processed)
