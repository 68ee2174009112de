"""One experiment in this process: the steps on the request path, and starting, draining, forking and exiting."""

import threading
from asyncio import _get_running_loop
from collections.abc import Callable, Generator
from random import Random
from time import monotonic, sleep, time
from typing import Any

from shadowlane.capture import lifetime, telemetry
from shadowlane.capture.budget import price_check
from shadowlane.capture.dispatcher import BuilderFactory, Dispatcher
from shadowlane.capture.inputs import Args, ExcludedError, Inputs, Kwargs
from shadowlane.capture.queue import CaptureQueue, Job
from shadowlane.capture.settings import Settings
from shadowlane.llm.http_call import MAX_WIRE_BYTES, HttpCall
from shadowlane.record import Error
from shadowlane.recording.log import OnceLog
from shadowlane.recording.recorder import Recorder, current
from shadowlane.recording.snapshot import MAX_BYTES, SnapshotError, TooLargeError, snapshot

POLL_SECONDS = 0.002
_LAST_WRITE_SECONDS = 1.0

# Yields for as long as it has to wait, so that one piece of code serves `close` and `aclose`.
Waiting = Generator[None, None, None]

_current = current.get


class Sampler:
    intake: Inputs  # Set by `wrap`, before any request.

    def __init__(self, settings: Settings, hire: BuilderFactory | None = None) -> None:
        self._settings, self._hire = settings, hire
        self._rate = settings.sample_rate
        self._asks = bool(settings.recipe.models)
        self._check_price = price_check(settings)
        self._log = OnceLog(f"{settings.recipe.experiment}: ")
        self._deadline: float | None = None
        self.reset()
        lifetime.track(self)

    def reset(self) -> None:
        """Also in a forked child: the threads are gone there, and the queued jobs are the parent's."""
        self.backlog = CaptureQueue(self._settings.capacity)
        self.backlog.accepting = self._deadline is None
        self._not_sampled = self.backlog.not_sampled
        self._random = Random().random  # Not the module's, whose sequence the primary may rely on.
        self._crew: Dispatcher | None = None
        self._drain_timeout = self._settings.drain_timeout
        self._cold = True
        self._stopped = False
        self._lock = threading.RLock()

    def disable(self) -> None:
        """An agent still needs its wrapper for the toolbox, but nothing is started or counted."""
        self.draw = lambda: False  # type: ignore[method-assign]

    def draw(self) -> bool:
        """Whether to capture this request. It runs on every call, so it takes no lock."""
        run = _current()
        if run is not None and run.in_candidate:
            return False
        if self._cold:
            self.start()
        rate = self._rate
        if rate and (rate == 1.0 or self._random() < rate):
            return True
        next(self._not_sampled)
        return False

    def begin(self, args: Args, kwargs: Kwargs) -> Job:
        """Before the primary runs. An excluded request is a job too, and is counted when it ends."""
        if self._crew and (reason := self._crew.refusal):
            return Job(0.0, ((), {}, None), 0, Recorder(_current(), open=False), reason)
        try:
            taken, size = self.intake.take(args, kwargs)
            return Job(time(), taken, size, Recorder(_current()))
        except Exception as error:
            return Job(0.0, ((), {}, None), 0, Recorder(_current()), self.reason_for(error))

    def finish(self, job: Job, result: Any, error: BaseException | None) -> None:
        """After the primary has ended."""
        recorder = job.recorder
        recorder.close()
        recorder.outer = None
        if job.excluded is None:
            try:
                if recorder.size > MAX_BYTES:
                    raise TooLargeError
                if recorder.journal and recorder.journal.unsupported:
                    raise ExcludedError("unsupported_tool")
                if error is None:
                    job.output, size = snapshot(result)
                    job.size += size
                elif isinstance(error, Exception):
                    job.error = Error.of(error)
                else:
                    raise ExcludedError("cancelled")
                job.size += recorder.size
                if self._asks or recorder.http_calls:
                    job.size += self._wire_size(recorder.http_calls)
                job.loop = _get_running_loop()
                if self.backlog.offer(job):
                    return
            except Exception as fault:
                job.excluded = self.reason_for(fault)
        if job.excluded:
            self.backlog.exclude(job.excluded)
        try:
            if recorder.tags or recorder.journal:
                self.backlog.missed.count(recorder)
        except Exception as fault:
            self._log.bug(fault)

    def _wire_size(self, http_calls: list[HttpCall]) -> int:
        """Raises if there is a model candidate, and these calls cannot be put to it."""
        size = sum(each.size for each in http_calls)
        if self._asks:
            if not http_calls:
                advice = "Requests are excluded because they made no model call. Pass the SDK's client to instrument()."
                raise ExcludedError("no_model_call", advice)
            if size > MAX_WIRE_BYTES:
                raise ExcludedError("too_large")
            for http_call in http_calls:
                if isinstance(http_call.request, str):
                    raise ExcludedError(http_call.request)
                self._check_price(http_call)
        return size

    def reason_for(self, error: Exception) -> str:
        if isinstance(error, SnapshotError):
            advice = f"Requests are excluded because what the primary produced cannot be snapshotted: {error}."
            error = ExcludedError(error.reason, f"{advice} Wrap a function that returns or yields plain data.")
        if not isinstance(error, ExcludedError):
            self._log.bug(error)
            return "internal_error"
        if error.advice:
            self._log.once(error.advice)
        return error.reason

    def start(self) -> None:
        # Whoever loses the race goes on at once. Its job waits in the queue.
        if not self._lock.acquire(blocking=False):
            return
        try:
            if self._cold:
                self._cold = False
                telemetry.watch(self._settings.recipe.experiment, self.backlog)
                if self._deadline is None:
                    lifetime.close_at_exit(self)
                    self._crew = Dispatcher(self._settings, self.intake, self.backlog, self._log, self._hire)
        except Exception as error:
            self._log.once(f"Shadowing could not start, so sampled requests are dropped: {error!r}")
            self.backlog.accepting = False
        finally:
            self._lock.release()

    def flushing(self, timeout: float | None) -> Generator[None, None, bool]:
        deadline = monotonic() + (float("inf") if timeout is None else timeout)
        earlier = self.backlog.pending.copy()
        loop = _get_running_loop()
        if (
            loop
            and any(each.is_async for each in self._settings.recipe.targets)
            and any(job.loop is loop for job in earlier)
        ):
            self._log.once("flush() would block the loop that candidates need. Use asyncio.to_thread(flush).")
            return False
        yield from _until(lambda: earlier.isdisjoint(self.backlog.pending), deadline)
        yield from _until(lambda: not self.backlog.missed.unredacted(), deadline)
        if crew := self._crew:
            published = crew.keeper.request_ledger()
            yield from _until(lambda: published.is_set() or not crew.keeper.thread.is_alive(), deadline)
        return earlier.isdisjoint(self.backlog.pending)

    def closing(self) -> Waiting:
        with self._lock:
            self.backlog.accepting = False
            if self._deadline is None:
                self._deadline = monotonic() + self._drain_timeout
        try:
            yield from _until(lambda: not (self.backlog.pending or self.backlog.missed.unredacted()), self._deadline)
        finally:
            self._stop()
        if crew := self._crew:
            yield from _until(lambda: not crew.keeper.thread.is_alive(), self._stopped_at + _LAST_WRITE_SECONDS)

    def _stop(self) -> None:
        with self._lock:
            if self._stopped:
                return
            self._stopped, self._stopped_at = True, monotonic()
            if abandoned := self.backlog.abandon_all():
                hint = " Async candidates cannot run during close(): use aclose()." if _get_running_loop() else ""
                self._log.once(f"Closed with {abandoned} captures unfinished, which count as abandoned.{hint}")
            if tags := self.backlog.missed.unredacted():
                self._log.once(f"Closed with {tags} tags unredacted, so `uncovered` in the report may lack them.")
            if self._crew:
                self._crew.stop()

    def drain_early(self) -> None:
        """The first part of the drain at exit, while thread pools still work. Other threads may yet be serving."""
        if self._deadline is None:
            started = monotonic()
            wait(self.flushing(self._drain_timeout))
            self._drain_timeout -= monotonic() - started

    def exit(self) -> None:
        wait(self.closing())
        if self._crew and self._crew.keeper.closed_cleanly:
            self._crew.keeper.publish()  # Requests that came after `close`.


def wait(waiting: Generator[None, None, Any]) -> Any:
    try:
        while True:
            next(waiting)
            sleep(POLL_SECONDS)
    except StopIteration as done:
        return done.value
    finally:
        waiting.close()


def _until(condition: Callable[[], bool], deadline: float) -> Waiting:
    while not condition() and monotonic() < deadline:
        yield
