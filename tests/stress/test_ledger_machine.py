"""Any order of requests, faults, pauses, flushes and closes, on a real Shadow and store, against a model of the manual.

For a longer run, raise `max_examples` in the last lines.
"""

import sqlite3
import tempfile
import threading
import time
from collections import Counter, deque
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import shadowlane as sl
from shadowlane.ledger import Ledger, total
from shadowlane.store import schema
from shadowlane.store.sql import SqlStore
from tests.promises import assert_adds_up, eventually

PATIENCE = 30  # Seconds. It only ends a failing test.
EXCLUDED = ["unsnapshottable", "cancelled"]
KINDS = ["plain", "primary_fails", "candidate_fails", "redact_fails", "bad_call", "not_sampled", *EXCLUDED]


class Expected:
    """What should have become of each request, once all that can move has moved. It shares no logic with the queue."""

    def __init__(self, capacity, workers):
        self.capacity, self.workers = capacity, workers
        self.paused = self.store_down = self.closed = False
        self.fates = {}  # By request: the ledger's key and the reason.
        self.waiting, self.stalled = deque(), {}

    def arrive(self, number, kind, stalls):
        if kind == "not_sampled":
            self.fates[number] = "not_sampled", None
        elif self.paused or kind in EXCLUDED:
            self.fates[number] = "excluded", "paused" if self.paused else kind
        elif self.closed or len(self.having("pending")) == self.capacity:
            self.fates[number] = "dropped", "closed" if self.closed else "queue_full"
        else:
            self.fates[number] = "pending", None
            self.waiting.append((number, kind, stalls))
            self._advance()

    def release(self, number):
        kind = self.stalled.pop(number)
        if not self.closed:
            self._finish(number, kind)
            self._advance()

    def close(self):
        self.closed = True
        self.fates |= dict.fromkeys(self.having("pending"), ("abandoned", "drain_timeout"))

    def having(self, key):
        return [number for number, fate in self.fates.items() if fate[0] == key]

    def ledger(self):
        fates = self.fates.values()
        keys = Counter(key for key, _ in fates)
        return Ledger(
            seen=len(fates),
            enqueued=sum(key not in ("not_sampled", "excluded") for key, _ in fates),
            excluded=dict(Counter(reason for key, reason in fates if key == "excluded")),
            losses=dict(Counter(reason for key, reason in fates if reason and key != "excluded")),
            **{key: times for key, times in keys.items() if key != "excluded"},
        )

    def _advance(self):
        while self.waiting and len(self.stalled) < self.workers:
            number, kind, stalls = self.waiting.popleft()
            if self.paused or kind == "bad_call":
                self.fates[number] = "dropped", "paused" if self.paused else kind
            elif stalls:
                self.stalled[number] = kind
            else:
                self._finish(number, kind)

    def _finish(self, number, kind):
        reason = "redact_error" if kind == "redact_fails" else "store_error" if self.store_down else None
        self.fates[number] = "failed" if reason else "processed", reason


class LedgerMachine(RuleBasedStateMachine):
    shadow = None

    @initialize(capacity=st.integers(1, 5), workers=st.integers(1, 3), drains=st.booleans())
    def start(self, capacity, workers, drains):
        self.folder, self.threads = tempfile.TemporaryDirectory(), set(threading.enumerate())
        self.path = Path(self.folder.name, "store.db")
        self.expected, self.drains, self.numbers = Expected(capacity, workers), drains, count()
        self.kinds, self.started, self.gates = {}, {}, {}
        self.shadow = sl.Shadow(
            "test",
            allow_unverified=True,
            candidate=sl.Candidate(self.candidate, timeout=600),
            sample_rate=0.5,
            store=self.path,
            capacity=capacity,
            concurrency=workers,
            drain_timeout=PATIENCE if drains else 0,
            redact=self.redact,
        )
        self.lifetime = self.shadow._lifetime
        self.lifetime.sampler._random = lambda: self.draw
        self.answer = self.shadow.wrap(self.primary)
        self.request("not_sampled", stalls=False)
        assert self.shadow.flush(PATIENCE)
        self.sql, self.writer = SqlStore(self.path), self.lifetime._dispatcher.writer

    def primary(self, number, extra=None):
        if isinstance(self.own, BaseException):
            raise self.own
        return self.own

    def candidate(self, number, extra=None):
        self.started[number].set()
        if number in self.gates:
            self.gates[number].wait()
        if self.kinds[number] == "candidate_fails":
            raise SystemExit
        return number

    def redact(self, record):
        if self.kinds[record.input["number"]] == "redact_fails":
            raise KeyError
        return record

    @rule(kind=st.sampled_from(KINDS), stalls=st.booleans())
    def request(self, kind, stalls):
        number = next(self.numbers)
        self.kinds[number], self.started[number] = kind, threading.Event()
        if stalls:
            self.gates[number] = threading.Event()
        self.draw = 0.9 if kind == "not_sampled" else 0.1
        self.own = {"primary_fails": ValueError(), "cancelled": KeyboardInterrupt()}.get(kind, [number])
        if kind == "bad_call":
            with pytest.raises(TypeError, match="misspelt"):
                self.answer(number, misspelt=1)
        elif isinstance(self.own, BaseException):
            with pytest.raises(type(self.own)) as raised:
                self.answer(number)
            assert raised.value is self.own
        else:
            assert self.answer(number, object() if kind == "unsnapshottable" else None) is self.own
        self.expected.arrive(number, kind, stalls)

    @rule(kinds=st.lists(st.sampled_from(KINDS[:4]), min_size=2, max_size=6))
    def burst(self, kinds):
        """Nothing is waited for between these, and since each stalls, none makes room for the next."""
        for kind in kinds:
            self.request(kind, stalls=True)

    @precondition(lambda self: self.expected.stalled)
    @rule(which=st.integers(0, 2))
    def release(self, which):
        stalled = list(self.expected.stalled)
        self.gates[number := stalled[which % len(stalled)]].set()
        self.expected.release(number)

    @precondition(lambda self: not self.expected.closed)
    @rule()
    def pause_or_resume(self):
        self.expected.paused = not self.expected.paused
        self.sql.set_paused("test", self.expected.paused)
        assert self.writer.request_ledger(threading.Event()).wait(PATIENCE)

    @rule()
    def break_or_mend_the_store(self):
        self.expected.store_down = down = not self.expected.store_down
        with closing(sqlite3.connect(self.path, timeout=PATIENCE, isolation_level=None)) as other:
            for table in (schema.records, schema.processes):
                refuse = f"CREATE TRIGGER no_{table} BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, 'down'); END"
                other.execute(refuse if down else f"DROP TRIGGER no_{table}")

    @rule(released=st.booleans())
    def flush(self, released):
        if released:
            self.release_all()
        unfinished = self.expected.having("pending")
        assert self.shadow.flush(0 if unfinished else PATIENCE) == (not unfinished)
        assert self.shadow.counts() == self.expected.ledger()

    @precondition(lambda self: len(self.kinds) > 8)  # Or most steps would be spent on a closed one.
    @rule()
    def close(self):
        if self.drains:
            self.release_all()
        self.shadow.close()
        first = not self.expected.closed
        self.expected.close()
        assert self.shadow.counts() == self.expected.ledger()
        self.writer.thread.join(PATIENCE)
        if first:
            self.closed_cleanly = not self.expected.store_down
        if first or not self.closed_cleanly:
            self.note_a_write()

    def release_all(self):
        for gate in self.gates.values():
            gate.set()
        while self.expected.stalled:
            self.expected.release(next(iter(self.expected.stalled)))

    def note_a_write(self):
        """While the store is down, a reader finds the ledger in its file."""
        self.written = self.expected.ledger()

    @invariant()
    def both_ledgers_are_the_expected_one(self):
        def agrees():
            assert_adds_up(counts := self.shadow.counts())
            return counts == self.expected.ledger()

        assert all(self.started[number].wait(PATIENCE) for number in self.expected.stalled)
        try:
            eventually(agrees, PATIENCE)
        finally:
            assert self.shadow.counts() == self.expected.ledger()
        if not self.expected.closed:
            assert self.writer.request_ledger(threading.Event()).wait(PATIENCE)
            self.note_a_write()
        status = self.sql.status("test")
        assert total(process.ledger for process in status.processes) == self.written
        assert status.records == self.written.processed == len(self.expected.having("processed"))

    @precondition(lambda self: self.expected.closed)
    @rule()
    def exit(self):
        """What the interpreter does last. It stores the count of the requests that came after `close`."""
        for seconds in self.lifetime.last_steps():
            time.sleep(seconds)
        self.note_a_write()

    def teardown(self):
        if not self.shadow:
            return
        with self.folder, self.sql:
            try:
                self.close()
            finally:
                self.release_all()
            for thread in set(threading.enumerate()) - self.threads:
                thread.join(PATIENCE)
                assert not thread.is_alive()
            self.exit()
            self.both_ledgers_are_the_expected_one()
            self.the_records_are_those_of_the_processed_requests()
            self.lifetime.last_steps = list  # The folder is gone by the time this interpreter exits.

    def the_records_are_those_of_the_processed_requests(self):
        records = sorted(self.sql.records("test"), key=lambda record: record.input["number"])
        assert [record.input["number"] for record in records] == self.expected.having("processed")
        for record in records:
            kind, [run] = self.kinds[number := record.input["number"]], record.candidates
            assert record.primary.output == (None if kind == "primary_fails" else [number])
            assert (run.output, bool(run.error)) == ((None, True) if kind == "candidate_fails" else (number, False))
        failed = [self.expected.fates[number][1] for number in self.expected.having("failed")]
        assert Counter(failure.reason for failure in self.shadow.failures()) == Counter(failed)


TestTheLedgerHoldsInAnyOrderOfEvents = LedgerMachine.TestCase
# No shrinking: each try that fails would wait out PATIENCE.
TestTheLedgerHoldsInAnyOrderOfEvents.settings = settings(
    max_examples=16, stateful_step_count=40, phases=[Phase.generate]
)
