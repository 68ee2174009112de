"""The queue between the request path and the worker threads."""

import asyncio
import itertools
import threading
import time
from _queue import SimpleQueue
from _thread import RLock  # Both are shared with requests, so they must not be gevent's.
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from time import monotonic
from typing import Any

import msgspec

from shadowlane import green
from shadowlane.capture.inputs import Arguments
from shadowlane.capture.uncovered import UncoveredCounts
from shadowlane.ledger import LOSSES, Ledger, is_exclusion, lost, our_reason
from shadowlane.record import Error, Frozen
from shadowlane.recording.recorder import Recorder

MAX_QUEUE_BYTES = 64 * 1024 * 1024
MAX_FAILURES = 100
MAX_REASONS = 50  # Beyond so many, a new reason of the user's counts as "other". One of ours never does.
_POLL_SECONDS = 0.005
_QUIET_SECONDS = 0.5


class Job(msgspec.Struct, eq=False):
    """A sampled request, from its snapshot until it is stored or lost."""

    time: float
    arguments: Arguments
    size: int
    recorder: Recorder
    excluded: str | None = None
    seconds: float = 0.0
    output: Any = None
    error: Error | None = None
    loop: asyncio.AbstractEventLoop | None = None
    lost_runs: Sequence[str] = ()  # The reason for each run that its record lacks.
    item: Any = None  # Its record in the form that the sink takes, once that is built.
    early: bool = False  # It was sampled before the store had said which rate holds.
    draw: float | None = None  # If the rate did not sample it, and a higher one in the store still may.
    streamed: bool = False  # The primary yielded chunks. For `output=`, `output` is their list.
    conversation: str | None = None  # Its key, which is the subject of a record that is given none.


class Failure(Frozen, frozen=True):
    """A capture that failed. An exception's message may quote the request, so only its type is kept."""

    time: datetime
    reason: str
    error_type: str


class CaptureQueue:
    """The unfinished jobs, bounded in number and memory, and the ledger. One lock makes it add up at every read."""

    def __init__(self, capacity: int) -> None:
        self.not_sampled = itertools.count()  # Advancing it is atomic, so the unsampled path takes no lock.
        self._waiting: deque[Job] = deque()
        self._wake: SimpleQueue[None] = SimpleQueue()
        self._asleep = self._ended = False
        self.pending: set[Job] = set()
        self.abandoned: set[Job] = set()  # Those that are kept for a hand-over, and that no late save has stored.
        self.accepting = True
        self.refusal: str | None = None  # The reason for which sampled requests are excluded at present.
        self.uncovered = UncoveredCounts()
        self._capacity = capacity
        self._bytes = 0
        self._growth: deque[tuple[Job, int]] = deque()
        self._processed = self._saved_late = self._excluded_late = self._sampled_late = 0
        self._excluded: Counter[str] = Counter()
        self._losses: Counter[str] = Counter()
        self._lost_runs: Counter[str] = Counter()
        self._lost_runs_saved_late: Counter[str] = Counter()
        self._failures: deque[Failure] = deque(maxlen=MAX_FAILURES)
        # Re-entrant, because the garbage collector can close a dropped stream, and so count it, at any point.
        self._lock = RLock()

    def exclude(self, reason: str) -> None:
        with self._lock:
            named = reason in self._excluded or len(self._excluded) < MAX_REASONS
            self._excluded[reason if named else our_reason(reason) or "other"] += 1

    def offer(self, job: Job) -> bool:
        with self._lock:
            if self._growth:
                self._add_growth()
            if not self.accepting:
                self._losses["closed"] += 1
            elif len(self.pending) >= self._capacity or self._bytes + job.size > MAX_QUEUE_BYTES:
                self._losses["queue_full"] += 1
            else:
                self._bytes += job.size
                self.pending.add(job)
                self._waiting.append(job)
                if self._asleep:
                    self._asleep = False
                    self._wake.put(None)
                return True
        return False

    def take(self, watching: threading.Lock) -> Job | None:
        """The next job, or None after `abandon_all`. Of the workers that share `watching`, one watches the queue.

        Waking a thread would cost a request more than its snapshot does. So a worker polls while there is traffic,
        and asks to be woken only after a quiet spell.
        """
        while not self._ended:
            try:
                return self._waiting.popleft()  # Without the lock, behind which busy workers would form a convoy.
            except IndexError:
                with watching:
                    self._await_job()
        return None

    def take_some(self, most: int) -> list[Job]:
        """Up to so many jobs, without waiting. It is for a single worker."""
        return [self._waiting.popleft() for _ in range(min(most, len(self._waiting)))]

    def _await_job(self) -> None:
        quiet_at = monotonic() + _QUIET_SECONDS
        while not (self._waiting or self._ended):
            with self._lock:
                asleep = self._asleep = not self._waiting and monotonic() > quiet_at
            if asleep:
                green.receive(self._wake)
            else:  # On Python 3.11, `get` with a timeout waits for ever if the time runs out at the wrong moment.
                time.sleep(_POLL_SECONDS)

    def grow(self, job: Job, size: int) -> None:
        """Count a finished record against the bound for as long as it waits for the store.

        The next `offer` or `ledger` adds it up. Workers that took the lock would form a convoy, with requests in it.
        """
        self._growth.append((job, size))

    def saved(self, jobs: Iterable[Job]) -> None:
        with self._lock:
            for job in jobs:
                if in_time := self._settle(job):
                    self._processed += 1
                else:
                    self._saved_late += 1
                    self.abandoned.discard(job)
                if job.lost_runs:
                    (self._lost_runs if in_time else self._lost_runs_saved_late).update(job.lost_runs)

    def lose(self, job: Job, reason: str, error_type: str = "") -> None:
        with self._lock:
            if not self._settle(job):
                return
            if is_exclusion(reason):
                self._excluded_late += 1
                self.exclude(reason)
            else:
                self._losses[reason] += 1
                if LOSSES[reason] == "failed":
                    self._failures.append(Failure(datetime.fromtimestamp(job.time, UTC), reason, error_type))

    def unsample(self, job: Job) -> None:
        """Count a job as not sampled after all."""
        with self._lock:
            if self._settle(job):
                self._excluded_late += 1
                next(self.not_sampled)

    def resample(self, count: Callable[[], None]) -> None:
        """Take back one request that was counted as not sampled, and let `count` count it anew in that instant."""
        with self._lock:
            self._sampled_late += 1
            count()

    def abandon_all(self, *, keep: bool = False) -> int:
        with self._lock:
            self.accepting, self._ended = False, True
            self._wake.put(None)
            jobs = list(self.pending)
            for job in jobs:
                self.lose(job, "drain_timeout")
            self.abandoned.update(jobs if keep else ())
            return len(jobs)

    def failures(self) -> list[Failure]:
        with self._lock:
            return list(self._failures)

    def ledger(self, *, saving: Collection[Job] | None = None, refused: Mapping[Job, str] = {}) -> Ledger:
        """The counts now or, given `saving`, the counts to store with those jobs' records, and without `refused`.

        What `close` gave up on stays abandoned in this process. The stored ledger describes the store, so there a
        save that finished late is processed.
        """
        with self._lock:
            self._add_growth()  # Or the last jobs before a quiet spell would stay in memory.
            excluded, losses = dict(self._excluded), Counter(self._losses)
            processed, pending = self._processed, len(self.pending)
            lost_runs = Counter(self._lost_runs)
            if saving is not None:
                lost_runs.update(self._lost_runs_saved_late)
                losses.update(reasons := [reason for job, reason in refused.items() if job in self.pending])
                pending -= len(reasons)
                in_time = len(self.pending.intersection(saving))
                processed += len(saving) + self._saved_late
                pending -= in_time
                losses["drain_timeout"] -= len(saving) - in_time + self._saved_late
            not_sampled = int(repr(self.not_sampled).removeprefix("count(").removesuffix(")")) - self._sampled_late
        lost_runs.update(reason for job in saving or () for reason in job.lost_runs)
        enqueued = processed + pending + losses.total()
        return lost(+losses).replace(
            seen=not_sampled + sum(excluded.values()) + enqueued,
            not_sampled=not_sampled,
            excluded=excluded,
            enqueued=enqueued,
            processed=processed,
            pending=pending,
            lost_runs=dict(lost_runs),
        )

    def counters(self) -> Ledger:
        """The ledger for metrics. A counter must not fall, so it keeps the requests that then moved to another one."""
        with self._lock:
            ledger = self.ledger()
            return ledger.replace(
                enqueued=ledger.enqueued + self._excluded_late, not_sampled=ledger.not_sampled + self._sampled_late
            )

    def _add_growth(self) -> None:
        while self._growth:
            job, size = self._growth.popleft()
            if job in self.pending:
                job.size += size
                self._bytes += size

    def _settle(self, job: Job) -> bool:
        """True only the first time, so that no job is counted twice."""
        if job not in self.pending:
            return False
        self.pending.remove(job)
        self._bytes -= job.size
        return True
