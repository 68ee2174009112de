"""The one thread that talks to the store: it saves records, publishes the ledger and reads the controls."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from shadowlane.capture.controls import Controls
from shadowlane.capture.queue import CaptureQueue, Job
from shadowlane.capture.rate_follower import RateFollower
from shadowlane.capture.settings import Settings
from shadowlane.capture.sinks import Item
from shadowlane.errors import BusyError, InDoubtError, ShadowlaneError
from shadowlane.ledger import lost, total
from shadowlane.recording.log import OnceLog
from shadowlane.store.ledger_files import LedgerFile
from shadowlane.store.process import (
    HEARTBEAT_SECONDS,
    REFRESH_SECONDS,
    Missed,
    MissedAt,
    Process,
    Ran,
    missed_at,
    this_machine,
)


class _Write(NamedTuple):
    """One transaction: the ledger that it stores, the jobs that it saves, and those that the store refused."""

    state: Process | None  # None until the store has asked for it.
    saving: Sequence[Job]
    refused: Mapping[Job, str]


class StoreWriter:
    """Holds finished records until its thread has saved them, each batch with the ledger that counts it."""

    def __init__(
        self,
        settings: Settings,
        queue: CaptureQueue,
        log: OnceLog,
        controls: Controls,
        rate: RateFollower,
        check_health: Callable[[], str | None],
        on_stop: Callable[[], None],
    ) -> None:
        self._spec, self._sink, self._queue, self._log = settings.spec, settings.sink, queue, log
        self._controls, self._check_health, self._on_stop = controls, check_health, on_stop
        self._rate, self._code_rate = rate, settings.sample_rate
        self._missed: Missed = {}
        self._missed_at: MissedAt = {}
        self._machine = this_machine()
        self._ready: deque[tuple[Job, Item]] = deque()
        self._requests: deque[threading.Event] = deque()
        self._wake = threading.Event()
        self._published: Process | None = None
        self._in_doubt: _Write | None = None
        self._file = LedgerFile(folder) if (folder := settings.sink.ledger_folder) else None
        self._last_halt: str | None = None
        self._closing = False
        self._saving: Sequence[Job] = ()
        self._successor: tuple[int, int] | None = None
        self.asked_store = threading.Event()  # Set once the store has been asked whether the experiment is paused.
        self.thread = threading.Thread(target=self._serve, name="shadowlane-store-writer", daemon=True)

    def put(self, job: Job, item: Item) -> None:
        self._ready.append((job, item))
        if not self._wake.is_set():
            self._wake.set()

    def request_ledger(self, done: threading.Event) -> threading.Event:
        """The event is set when the ledger as of now, or later, has been offered to the store."""
        self._requests.append(done)
        self._wake.set()
        return done

    def stop(self) -> None:
        self._closing = True
        self._wake.set()

    def in_doubt(self) -> set[Job]:
        """The jobs of a write that has begun, and is not counted yet."""
        saving, doubted = self._saving, self._in_doubt
        return {*saving, *(doubted.saving if doubted else ())}

    def state(self) -> Process:
        return self._process((), {}, None)

    def pass_to(self, pid: int, jobs: int) -> None:
        """From now on the stored state is that process's, in which so many of the abandoned jobs are pending."""
        self._successor = pid, jobs

    def publish(self) -> None:
        """Store the ledger if it has changed, or if a reader could start to doubt that this process lives."""
        missed = self._queue.uncovered.stored()
        self._missed, self._missed_at = missed, missed_at(missed, self._missed, self._missed_at)
        last, now = self._published, self._process((), {}, self._check_health())
        if last is None or last.replace(updated=now.updated) != now or now.updated - last.updated > self._heartbeat():
            self._commit([])
        if self._closing:
            self._sink.close()

    def leave_ledger(self) -> None:
        """Put the ledger in a file, from any thread, in case this process ends before the store takes it."""
        try:
            if self._file:
                self._file.write(self.state())
        except OSError as error:
            cause = f"{self._sink.ledger_folder} cannot be written ({error.strerror})"
            self._log.once(f"If this process ends while the store fails, its losses go uncounted: {cause}.")

    @property
    def stored_as_closed(self) -> bool:
        last = self._published
        return last is not None and (last.state == "closed" or last.pid != os.getpid())

    @property
    def closed_cleanly(self) -> bool:
        return self.stored_as_closed and not self.thread.is_alive()

    def _heartbeat(self) -> float:
        return float("inf") if self._closing else HEARTBEAT_SECONDS

    def _serve(self) -> None:
        next_refresh = 0.0
        while not self._closing:
            self._wake.clear()
            answered = [self._requests.popleft() for _ in range(len(self._requests))]
            try:
                if answered or time.monotonic() >= next_refresh:
                    self._read_controls()
                    self.publish()
                    with suppress(ShadowlaneError):
                        self._sink.tidy()
                    next_refresh = time.monotonic() + REFRESH_SECONDS
                self._save_ready()
            except Exception as error:
                self._log.bug(error)
                next_refresh = time.monotonic() + REFRESH_SECONDS
            for request in answered:
                request.set()
            if not (self._ready or self._closing):
                self._wake.wait(next_refresh - time.monotonic())
            if 0 < len(self._ready) < self._sink.batch:  # A transaction costs as much as ten records do.
                time.sleep(self._sink.gather_seconds)
        self._ready.clear()
        self.asked_store.set()
        with suppress(ShadowlaneError):
            self._controls.sync_spend()
        self.publish()
        self._on_stop()

    def _read_controls(self) -> None:
        try:
            self._controls.refresh()
        except ShadowlaneError as error:  # `publish` reports the cause.
            if isinstance(error, BusyError) and self._controls.paused is None:
                return  # The jobs stay in the queue until the store can say whether their candidates may run.
        self._rate.refresh(store_answers=self._controls.answered)
        self._check_health()
        self.asked_store.set()

    def _save_ready(self) -> None:
        taken = [self._ready.popleft() for _ in range(min(len(self._ready), self._sink.batch))]
        self._saving = [job for job, _ in taken]  # First, or `in_doubt` could miss a job that is then abandoned.
        if batch := [(job, item) for job, item in taken if job in self._queue.pending]:
            self._commit(batch)
        self._saving = ()

    def _commit(self, batch: Sequence[tuple[Job, Item]]) -> None:
        jobs = [job for job, _ in batch]
        write = _Write(None, jobs, {})

        def process(refused: Mapping[int, str]) -> Process:
            nonlocal write
            saving = [job for at, job in enumerate(jobs) if at not in refused]
            reasons = {jobs[at]: reason for at, reason in refused.items()}
            write = _Write(state := self._process(saving, reasons, halted), saving, reasons)
            return state

        try:
            halted = self._check_health()  # It may log, and a user's log handler must not run inside a transaction.
            self._resolve_doubt()
            self._sink.commit([item for _, item in batch], process)
        except InDoubtError:  # These stay pending until the store can say what became of them.
            self._in_doubt, self._published = write, None
            self.leave_ledger()
        except BusyError as error:  # These stay pending, within the queue's bounds. Each try looks for erasures anew.
            self._ready.extendleft(reversed(batch))
            self._log.once(f"Captures wait in the queue for as long as the store is locked. {error}")
            self.leave_ledger()
        except BaseException as error:
            cause = str(error) if isinstance(error, ShadowlaneError) else f"Its save() raised {type(error).__name__}."
            self._log.once(f"Captures fail for as long as the store does. {cause}", logging.ERROR)
            self._fail(jobs, type(error).__name__)
            self.leave_ledger()
        else:
            if self._file:
                self._file.discard()
            self._count(write)

    def _resolve_doubt(self) -> None:
        if write := self._in_doubt:
            if write.state and self._sink.took_effect(write.state):
                self._count(write)
            else:
                self._fail([*write.saving, *write.refused], InDoubtError.__name__)
            self._in_doubt = None

    def _count(self, write: _Write) -> None:
        self._queue.saved(write.saving)
        for job, reason in write.refused.items():
            self._queue.lose(job, reason)
        self._published = self._controls.share.last = write.state

    def _fail(self, jobs: Sequence[Job], error_type: str) -> None:
        for job in jobs:
            self._queue.lose(job, "store_error", error_type)

    def _process(self, saving: Sequence[Job], refused: Mapping[Job, str], halted: str | None) -> Process:
        spec, self._last_halt = self._spec, halted or self._last_halt
        whole = Process(
            experiment=spec.experiment,
            id=self._controls.process_id,
            machine=self._machine,
            pid=os.getpid(),
            updated=time.time(),
            state="closed" if self._closing else "running",
            halted=halted,
            last_halt=self._last_halt,
            remote=spec.remote,
            sample_rate=self._rate.rate,
            code_sample_rate=self._code_rate,
            missed=self._missed,
            missed_at=self._missed_at,
            ledger=self._queue.ledger(saving=saving, refused=refused),
            primary=Ran(spec.primary_name, spec.primary_version, any_version=spec.proxied),
            candidates=[
                Ran(backend.candidate.name, version, any_version=version is None, control=backend.candidate.control)
                for backend in spec.backends
                for version in backend.versions
            ],
        )
        if self._successor:
            pid, jobs = self._successor
            jobs = min(jobs, whole.ledger.losses.get("drain_timeout", 0))
            whole = whole.replace(
                pid=pid, state="running", ledger=total([whole.ledger, lost({"drain_timeout": -jobs})])
            )
        return self._controls.share.of(whole)
