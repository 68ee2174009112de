"""The life of an experiment in one process: starting, flushing, closing, forking and exiting."""

import asyncio
import math
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from importlib import import_module
from itertools import zip_longest
from time import monotonic
from typing import TYPE_CHECKING

from shadowlane import green
from shadowlane.capture import exiting, loading, telemetry
from shadowlane.capture.queue import Job
from shadowlane.capture.sampler import Sampler
from shadowlane.capture.settings import Settings
from shadowlane.capture.sinks import SqlSink
from shadowlane.recording.log import OnceLog
from shadowlane.threads import start_daemon

if TYPE_CHECKING:  # `Lifetime.load` imports these, and most of the pipeline with them.
    from shadowlane.capture.dispatcher import Dispatcher
    from shadowlane.capture.handover import Handover
    from shadowlane.capture.store_writer import StoreWriter

_POLL_SECONDS = 0.002
_LOADING_SECONDS = 30.0
_STALL_SECONDS = 2.0
_PACKING_SECONDS = 0.5


class Lifetime:
    """Owns an experiment's sampler, and the threads that the first request in each process starts."""

    def __init__(self, settings: Settings, dispatcher: "type[Dispatcher] | None" = None) -> None:
        self._settings, self._new_dispatcher = settings, dispatcher
        self._log = OnceLog(f"{settings.spec.experiment}: ")
        self._deadline: float | None = None  # Of the drain, once closing has begun.
        self.sampler = Sampler(settings, self._log, self.start)
        self.reset()
        _all.add(self)

    def reset(self) -> None:
        """Begin with no threads and an empty queue. In a forked child, the queued jobs are the parent's."""
        self.queue = self.sampler.reset()
        self.queue.accepting = self._deadline is None
        self._dispatcher: Dispatcher | None = None
        self._hub: green.OwnHub | None = None
        self._drained_early = 0.0  # Seconds.
        self._stopped_at: float | None = None
        self._lock = threading.RLock()

    @property
    def dispatcher(self) -> "Dispatcher | None":
        return self._dispatcher

    def load(self) -> None:
        """Import what the threads will need, in the background if that is slow."""
        slowest = "store.sql" if isinstance(self._settings.sink, SqlSink) else "capture.handover"
        (loading.then if f"shadowlane.{slowest}" in sys.modules else loading.begin)(self._load)

    def _load(self) -> None:
        try:
            import_module("shadowlane.capture.handover")
            self._settings.sink.load()
            telemetry.register()
        except Exception as error:
            self._could_not_start(error)

    def start(self) -> None:
        # Whoever loses the race goes on at once. Its job waits in the queue.
        if not self._lock.acquire(blocking=False):
            return
        try:
            if not self.sampler.started:
                self.sampler.started = True
                telemetry.watch(self._settings.spec.experiment, self.queue)
                if cause := green.refusal():
                    self.queue.refusal = "green_threads"
                    self._log.once(f"Shadowing is off, and nothing is stored: {cause}")
                elif self._deadline is None:
                    _close_at_exit(self)
                    loading.then(self._start_threads)
        except Exception as error:
            self._could_not_start(error)
        finally:
            self._lock.release()

    def _start_threads(self) -> None:
        try:
            if green.is_on():
                self._hub = green.OwnHub(self._dispatch)
            else:
                self._dispatch()
        except Exception as error:
            self._could_not_start(error)

    def _could_not_start(self, error: Exception) -> None:
        self._log.once(f"Shadowing could not start, so sampled requests are dropped: {error!r}")
        self.queue.accepting = False

    def flush(self, timeout: float | None) -> bool:
        queue, deadline = self.queue, monotonic() + (math.inf if timeout is None else timeout)
        _sleep(self._until_under_way(deadline, deadline - monotonic()))
        if self._needs_this_loop(earlier := queue.pending.copy()):
            self._log.once("flush() would block the loop that candidates need. Use asyncio.to_thread(flush).")
            return False
        _sleep(_until(lambda: earlier.isdisjoint(queue.pending), deadline))
        _sleep(_until(lambda: not queue.uncovered.unredacted(), deadline))
        if self._dispatcher:
            writer = self._dispatcher.writer
            self._tell(partial(writer.request_ledger, published := threading.Event()))
            _sleep(_until(lambda: published.is_set() or not writer.thread.is_alive(), deadline))
        return earlier.isdisjoint(queue.pending)

    def close(self) -> None:
        if self._needs_this_loop(self.queue.pending.copy()):
            self._log.once("close() blocks the event loop that async candidates need, so use aclose() there.")
        with closing(self._closing()) as waits:
            _sleep(waits)

    async def aclose(self) -> None:
        with closing(self._closing()) as waits:
            for seconds in waits:
                await asyncio.sleep(seconds)

    def drain_early(self, started: float) -> None:
        """The first part of the drain at exit, while thread pools still work. Other threads may yet be serving."""
        if self._deadline is None:
            self.flush(started + exiting.patience(self._settings.drain_timeout).candidates - monotonic())
            self._drained_early = monotonic() - started

    def last_steps(self) -> Iterator[float]:
        yield from self._closing(exits=True)
        if self._hub:
            self._hub.halt()
        if self._dispatcher and self._dispatcher.writer.closed_cleanly:
            self._dispatcher.writer.publish()  # Requests that came after `close`.

    def _dispatch(self) -> None:
        from shadowlane.capture.dispatcher import Dispatcher

        self._dispatcher = (self._new_dispatcher or Dispatcher)(self._settings, self.sampler, self._log)

    def _until_under_way(self, loading_deadline: float, store_seconds: float) -> Iterator[float]:
        """Wait until the threads have started, and the store has said whether a first request is sampled after all."""
        yield from _until(lambda: loading.is_done() or not self.sampler.started, loading_deadline)
        if self._dispatcher and self.sampler.kept_first:
            yield from _until(self._dispatcher.writer.asked_store.is_set, monotonic() + store_seconds)

    def _tell(self, function: Callable[[], object]) -> None:
        """Call a method of the dispatcher's where that runs."""
        self._hub.soon(function) if self._hub else function()

    def _needs_this_loop(self, jobs: set[Job]) -> bool:
        loop, any_async = asyncio._get_running_loop(), any(each.is_async for each in self._settings.spec.backends)
        return loop is not None and any_async and any(job.loop is loop for job in jobs)

    def _closing(self, *, exits: bool = False) -> Generator[float, None, None]:
        """Yields the seconds to sleep whenever it has to wait, so that it serves both `close` and `aclose`."""
        patience = exiting.patience(self._settings.drain_timeout, exits=exits)
        try:
            yield from self._until_under_way(monotonic() + _LOADING_SECONDS, patience.last_write)
        finally:
            with self._lock:
                self.queue.accepting = False
                if self._deadline is None:
                    self._deadline = monotonic() + max(0.0, patience.candidates - self._drained_early)
        keep, leaving = False, None
        if self._dispatcher and patience.before_handover is not None:
            from shadowlane.capture import handover

            keep = handover.is_possible(self._settings)
            if keep and exits:  # Not at `close`, after which the process may go on for long.
                leaving = handover.Handover(self._settings, self.queue, self._dispatcher, self._log)
        try:
            yield from _until(lambda: not (self.queue.pending or self.queue.uncovered.unredacted()), self._deadline)
            if self._dispatcher and self.queue.pending and patience.storing:
                self._tell(self._dispatcher.end_runs)
                for seconds in _while_it_shrinks(self.queue.pending, self._deadline + patience.storing):
                    left = len(self.queue.pending)
                    if leaving and patience.hands_over(left, monotonic() - self._deadline) and leaving.claim():
                        break
                    yield seconds
            if leaving:
                yield from self._hand_over(leaving)
        finally:
            stopped_at = self._stop(keep=keep)
        if self._dispatcher:
            yield from _last_write(self._dispatcher.writer, stopped_at, patience.last_write)

    def _hand_over(self, leaving: "Handover") -> Iterator[float]:
        for job in self.queue.pending.copy():
            self.sampler.take_back(job)
        self.queue.abandon_all(keep=True)
        if self.queue.abandoned and leaving.claim():
            deadline = monotonic() + _PACKING_SECONDS
            # Packing calls the user's policy, which may hang.
            self._tell(partial(_in_background, "packing", partial(leaving.pack, deadline)))
            yield from _until(lambda: leaving.is_packed, deadline)
            leaving.start()
        self._log_abandoned(len(self.queue.abandoned))

    def _log_abandoned(self, jobs: int) -> None:
        if jobs:
            self._log.once(f"Closed with {jobs} captures unfinished, which count as abandoned.")

    def _stop(self, *, keep: bool) -> float:
        """Give up whatever is unfinished, once. Return when that was."""
        with self._lock:
            if self._stopped_at is None:
                self._stopped_at = monotonic()
                abandoned = self.queue.abandon_all(keep=keep)
                self._log_abandoned(0 if keep else abandoned)
                if tags := self.queue.uncovered.unredacted():
                    self._log.once(f"Closed with {tags} tags unredacted, so `uncovered` in the report may lack them.")
                if self._dispatcher:
                    self._tell(self._dispatcher.stop)
            return self._stopped_at


def _last_write(writer: "StoreWriter", stopped_at: float, seconds: float) -> Iterator[float]:
    """Wait for the store. If it has not taken the ledger in half of the time, use the rest to leave that in a file."""
    half = seconds / 2
    yield from _until(lambda: not writer.thread.is_alive(), stopped_at + half)
    # In a thread, since the disk may be just what hangs.
    if not writer.stored_as_closed and (leaving := _in_background("ledger", writer.leave_ledger)):
        yield from _until(lambda: not leaving.is_alive(), monotonic() + half)
    yield from _until(lambda: not writer.thread.is_alive(), stopped_at + seconds)


def _in_background(name: str, work: Callable[[], None]) -> threading.Thread | None:
    try:
        return start_daemon(name, work)
    except RuntimeError:  # A process that is exiting may not be able to start a thread.
        work()
        return None


def _while_it_shrinks(pending: set[Job], deadline: float) -> Iterator[float]:
    """A store or a `redact` that hangs is not waited for to the end."""
    left, changed = len(pending), monotonic()
    while pending and monotonic() < min(deadline, changed + _STALL_SECONDS):
        yield _POLL_SECONDS
        if len(pending) != left:
            left, changed = len(pending), monotonic()


def _until(condition: Callable[[], bool], deadline: float) -> Iterator[float]:
    while not condition() and monotonic() < deadline:
        yield _POLL_SECONDS


def _sleep(waits: Iterator[float]) -> None:
    for seconds in waits:
        time.sleep(seconds)


_all: weakref.WeakSet[Lifetime] = weakref.WeakSet()
_started: list[Lifetime] = []


def _close_at_exit(lifetime: Lifetime) -> None:
    if not _started:
        exiting.at_exit(_drain_early, _exit)
    _started.append(lifetime)


def _drain_early() -> None:
    loading.wait(_LOADING_SECONDS)
    started = monotonic()
    for lifetime in list(_started):
        lifetime.drain_early(started)


def _exit() -> None:
    """The experiments close side by side, so that their times do not add up."""
    closings = [_started.pop().last_steps() for _ in range(len(_started))]
    _sleep(_POLL_SECONDS for _ in zip_longest(*closings))


def _after_fork() -> None:
    _started.clear()
    telemetry.forget()
    for lifetime in _all:
        lifetime.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
