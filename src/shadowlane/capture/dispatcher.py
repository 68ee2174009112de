"""The worker threads, which take each job from the queue to the store writer."""

import threading
from collections.abc import Callable

from shadowlane.capture.budget import Budget
from shadowlane.capture.controls import Controls
from shadowlane.capture.inputs import Inputs
from shadowlane.capture.queue import CaptureQueue, Job
from shadowlane.capture.record_builder import BuildsRecords, LostError
from shadowlane.capture.settings import Settings
from shadowlane.capture.store_writer import StoreWriter
from shadowlane.errors import ShadowlaneError
from shadowlane.ledger import is_exclusion
from shadowlane.recording.log import OnceLog
from shadowlane.running.slowness import RULE
from shadowlane.running.timed_redact import TimedRedact
from shadowlane.threads import start_daemon

BuilderFactory = Callable[[Settings, Inputs, Budget], BuildsRecords]


class Dispatcher:
    """The threads of one experiment in one process. All start at once, since an exiting process may refuse a thread."""

    def __init__(
        self, settings: Settings, inputs: Inputs, queue: CaptureQueue, log: OnceLog, new_builder: BuilderFactory
    ) -> None:
        self._sink, self._inputs, self._queue, self._log = settings.sink, inputs, queue, log
        self._controls = Controls(settings, on_resume=self._reset)
        self._builder = new_builder(settings, inputs, self._controls.budget)
        self.writer = StoreWriter(settings, queue, log, self._controls, self._check_health, self._builder.close)
        self._watching = threading.Lock()
        self._tags = TimedRedact(settings.spec.redact, 1)
        if redact := self._tags.redact:
            queue.uncovered.redact_with(settings.spec.experiment, redact)
        for _ in range(settings.concurrency if settings.sample_rate else 0):
            start_daemon("worker", self._serve)
        self.writer.thread.start()

    def end_runs(self) -> None:
        self._builder.end_runs()

    def stop(self) -> None:
        self._builder.stop()
        self._tags.stop()
        self._queue.uncovered.stop()
        self.writer.stop()

    def _reset(self) -> None:
        self._builder.reset()
        self._inputs.breaker.reset()

    def _check_health(self) -> str | None:
        """Tell the queue whether to exclude new requests. Return a message on what this process has paused itself."""
        spent, unredacted = self._controls.budget.spent(), self._controls.unredacted
        reasons = {
            "unredacted": [unredacted] if unredacted else [],
            "budget_excluded": [spent] if spent else [],
            **self._builder.halt_reasons(),
        }
        own_pause = next((reason for reason, notes in reasons.items() if notes), None)
        self._queue.refusal = "paused" if self._controls.paused else own_pause
        notes = [note for each in reasons.values() for note in each]
        if self._inputs.breaker.tripped:
            notes.append(f"Shadowing is paused: a hook held up the request {RULE}. Keep I/O out of the hooks.")
        for note in notes:
            self._log.once(note)
        return " ".join(notes) or None

    def _serve(self) -> None:
        self.writer.asked_store.wait()
        while job := self._queue.take(self._watching):
            try:
                self._work(job)
            except LostError as lost:
                self._check_health()
                if lost.advice and job in self._queue.pending:
                    self._log.once(lost.advice)
                self._lose(job, lost.reason, lost.error_type)
            except Exception as error:
                self._log.bug(error)
                self._queue.lose(job, "internal_error", type(error).__name__)
            del job  # Or it would stay in memory until the next one.

    def _lose(self, job: Job, reason: str, error_type: str = "") -> None:
        if is_exclusion(reason):
            self._queue.uncovered.count(job.recorder)
        self._queue.lose(job, reason, error_type)

    def _work(self, job: Job) -> None:
        if self._controls.paused is None:
            advice = "No candidate runs until the store can be read, because the experiment may be paused."
            raise LostError("store_error", advice, ShadowlaneError.__name__)
        if refusal := self._queue.refusal:
            self._lose(job, "over_budget" if refusal == "budget_excluded" else refusal)
        if job in self._queue.pending:
            built = self._builder.build(job)
            if built.needs_health_check or self._controls.budget.spent():
                self._check_health()
            job.lost_runs = built.lost_runs
            if built.advice and job in self._queue.pending:
                self._log.once(built.advice)
            self._queue.grow(job, self._sink.size(built.item))
            self.writer.put(job, built.item)
