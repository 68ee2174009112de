"""The one thread that talks to the store: it saves records, publishes the ledger and looks for a pause."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from shadowlane.capture.budget import Budget
from shadowlane.capture.queue import CaptureQueue, Job
from shadowlane.capture.sinks import Sink
from shadowlane.errors import InDoubtError, ShadowlaneError
from shadowlane.record import new_id
from shadowlane.recording.log import OnceLog
from shadowlane.store.process import HEARTBEAT_SECONDS, Missed, Process, this_machine

_TICK_SECONDS = 0.5


class _Write(NamedTuple):
    state: Process | None  # None until the store has asked for it.
    saving: Sequence[Job]
    refused: Mapping[Job, str]


class StoreWriter:
    def __init__(
        self,
        experiment: str,
        sink: Sink,
        backlog: CaptureQueue,
        messages: OnceLog,
        *,
        budget: Budget,
        halted: Callable[[], str | None],
        on_pause: Callable[[bool], None],
        on_stop: Callable[[], None],
    ) -> None:
        self._experiment, self._sink, self._backlog, self._log = experiment, sink, backlog, messages
        self._halted, self._on_pause, self._on_stop = halted, on_pause, on_stop
        self._budget = budget
        self._missed: Missed = {}
        self._id, self._machine = new_id(), this_machine()
        self._ready: deque[tuple[Job, Any]] = deque()
        self._requests: deque[threading.Event] = deque()
        self._wake = threading.Event()
        self._published: Process | None = None
        self._in_doubt: _Write | None = None
        self._closing = False
        self.informed = threading.Event()  # Set once the store has been asked whether the experiment is paused.
        self.thread = threading.Thread(target=self._serve, name="shadowlane-keeper", daemon=True)

    def put(self, job: Job, item: Any) -> None:
        self._ready.append((job, item))
        if not self._wake.is_set():
            self._wake.set()

    def request_ledger(self) -> threading.Event:
        """The event is set when the ledger as of now, or later, has been offered to the store."""
        self._requests.append(done := threading.Event())
        self._wake.set()
        return done

    def stop(self) -> None:
        self._closing = True
        self._wake.set()

    def publish(self) -> None:
        """Store the ledger if it has changed, or if a reader could start to doubt that this process lives."""
        self._missed = self._backlog.missed.stored()
        last, now = self._published, self._process((), {}, self._halted())
        if last is None or last.replace(updated=now.updated) != now or now.updated - last.updated > self._heartbeat():
            self._commit([])
        if self._closing:
            self._sink.close()

    @property
    def closed_cleanly(self) -> bool:
        return not self.thread.is_alive() and self._published is not None and self._published.state == "closed"

    def _heartbeat(self) -> float:
        return float("inf") if self._closing else HEARTBEAT_SECONDS

    def _serve(self) -> None:
        next_tick = 0.0
        while not self._closing:
            self._wake.clear()
            answered = [self._requests.popleft() for _ in range(len(self._requests))]
            try:
                if answered or time.monotonic() >= next_tick:
                    self._share_spend()
                    with suppress(ShadowlaneError):  # The last known state holds, and `publish` reports the cause.
                        self._on_pause(self._sink.paused(self._experiment))
                    self.informed.set()
                    self.publish()
                    with suppress(ShadowlaneError):
                        self._sink.tidy()
                    next_tick = time.monotonic() + _TICK_SECONDS
                self._save_ready()
            except Exception as error:
                self._log.bug(error)
                next_tick = time.monotonic() + _TICK_SECONDS
            for request in answered:
                request.set()
            if not (self._ready or self._closing):
                self._wake.wait(next_tick - time.monotonic())
            if 0 < len(self._ready) < self._sink.batch:  # A transaction costs as much as ten records do.
                time.sleep(self._sink.gather_seconds)
        self._ready.clear()
        self.informed.set()
        self._share_spend()
        self.publish()
        self._on_stop()

    def _share_spend(self) -> None:
        with suppress(ShadowlaneError):
            self._budget.share(partial(self._sink.sync_spend, self._experiment, self._id))

    def _save_ready(self) -> None:
        taken = [self._ready.popleft() for _ in range(min(len(self._ready), self._sink.batch))]
        if batch := [(job, item) for job, item in taken if job in self._backlog.pending]:
            self._commit(batch)

    def _commit(self, batch: Sequence[tuple[Job, Any]]) -> None:
        jobs = [job for job, _ in batch]
        write = _Write(None, jobs, {})

        def process(refused: Mapping[int, str]) -> Process:
            nonlocal write
            saving = [job for at, job in enumerate(jobs) if at not in refused]
            reasons = {jobs[at]: reason for at, reason in refused.items()}
            write = _Write(state := self._process(saving, reasons, halted), saving, reasons)
            return state

        try:
            halted = self._halted()  # It may log, and a user's log handler must not run inside a transaction.
            self._resolve_doubt()
            self._sink.commit([item for _, item in batch], process)
        except InDoubtError:  # These stay pending until the store can say what became of them.
            self._in_doubt, self._published = write, None
        except BaseException as error:
            cause = str(error) if isinstance(error, ShadowlaneError) else f"Its save raised {type(error).__name__}."
            self._log.once(f"Captures fail for as long as the store does. {cause}", logging.ERROR)
            self._fail(jobs, type(error).__name__)
        else:
            self._count(write)

    def _resolve_doubt(self) -> None:
        if write := self._in_doubt:
            if write.state and self._sink.took_effect(write.state):
                self._count(write)
            else:
                self._fail([*write.saving, *write.refused], InDoubtError.__name__)
            self._in_doubt = None

    def _count(self, write: _Write) -> None:
        self._backlog.saved(write.saving)
        for job, reason in write.refused.items():
            self._backlog.lose(job, reason)
        self._published = write.state

    def _fail(self, jobs: Sequence[Job], error_type: str) -> None:
        for job in jobs:
            self._backlog.lose(job, "store_error", error_type)

    def _process(self, saving: Sequence[Job], refused: Mapping[Job, str], halted: str | None) -> Process:
        return Process(
            experiment=self._experiment,
            id=self._id,
            machine=self._machine,
            pid=os.getpid(),
            updated=time.time(),
            state="closed" if self._closing else "running",
            halted=halted,
            missed=self._missed,
            ledger=self._backlog.ledger(saving=saving, refused=refused),
        )
