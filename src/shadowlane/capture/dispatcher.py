"""The worker threads, which take each job from the queue to the store writer."""

import threading

from shadowlane.capture.backlog import Capture, dumps
from shadowlane.capture.controls import Controls
from shadowlane.capture.queue import Job
from shadowlane.capture.rate_follower import RateFollower
from shadowlane.capture.record_builder import BuildsRecords, Built, LostError, RecordBuilder
from shadowlane.capture.sampler import Sampler
from shadowlane.capture.settings import Settings
from shadowlane.capture.store_writer import StoreWriter
from shadowlane.errors import ShadowlaneError
from shadowlane.ledger import is_exclusion
from shadowlane.recording.log import OnceLog
from shadowlane.running.slowness import RULE
from shadowlane.running.timed_redact import TimedRedact
from shadowlane.threads import start_daemon


class Dispatcher:
    """The threads of one experiment in one process. All start at once, since an exiting process may refuse a thread.

    At a rate of 0, the worker threads start only when the store gives a higher one.
    """

    def __init__(self, settings: Settings, sampler: Sampler, log: OnceLog) -> None:
        self._sampler, queue = sampler, sampler.queue
        self._sink, self._inputs, self._queue, self._log = settings.sink, sampler.inputs, queue, log
        self._unstarted = self._thread_count(settings)
        rate = RateFollower(settings, sampler, log, self._start_workers)
        self._controls = Controls(settings, on_resume=self._reset)
        self._builder = self._new_builder(settings._replace(sample_rate=sampler.rate))
        self.writer = StoreWriter(settings, queue, log, self._controls, rate, self._check_health, self._builder.close)
        self._watching = threading.Lock()
        self._tags = TimedRedact(settings.spec.redact, 1)
        if redact := self._tags.redact:
            queue.uncovered.redact_with(settings.spec.experiment, redact)
        if sampler.rate:
            self._start_workers()
        self.writer.thread.start()

    def end_runs(self) -> None:
        self._builder.end_runs()

    @property
    def may_store(self) -> bool:
        return self._controls.paused is False and not self._queue.refusal

    def pack(self, job: Job) -> Capture:
        """A job in the form in which it is handed over. It is far quicker than building its record."""
        if job.item:
            return Capture(job.item, lost_runs=tuple(job.lost_runs))
        try:
            unbuilt, lost_runs = self._here.unbuilt(job)
            return Capture(unbuilt=dumps(unbuilt), lost_runs=tuple(lost_runs))
        except LostError as lost:
            return Capture(loss=lost.reason)
        except Exception as error:
            self._log.bug(error)
            return Capture(loss="internal_error")

    def stop(self) -> None:
        self._builder.stop()
        self._tags.stop()
        self._queue.uncovered.stop()
        self.writer.stop()

    def _start_workers(self) -> None:
        while self._unstarted:
            start_daemon("worker", self._serve)
            self._unstarted -= 1

    def _reset(self) -> None:
        self._builder.reset()
        self._inputs.breaker.reset()

    def _check_health(self) -> str | None:
        """Tell the queue whether to exclude new requests. Return a message on what this process has paused itself."""
        self._builder.paused_versions = self._controls.paused_versions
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

    def _new_builder(self, settings: Settings) -> BuildsRecords:
        self._here = RecordBuilder.of(settings, self._inputs, self._controls.budget)
        return self._here

    def _thread_count(self, settings: Settings) -> int:
        return settings.concurrency

    def _serve(self) -> None:
        self.writer.asked_store.wait()
        while job := self._queue.take(self._watching):
            if self._admits(job):
                self._finish(job, self._built(job))
            del job  # Or it would stay in memory until the next one.

    def _built(self, job: Job) -> Built | LostError:
        try:
            return self._here.build(job)
        except LostError as lost:
            return lost.with_traceback(None)
        except Exception as error:
            self._log.bug(error)
            return LostError("internal_error", error_type=type(error).__name__)

    def _lose(self, job: Job, reason: str, error_type: str = "") -> None:
        if is_exclusion(reason):
            self._queue.uncovered.count(job.recorder, job.conversation)
        self._queue.lose(job, reason, error_type)

    def _admits(self, job: Job) -> bool:
        """Whether its candidates may run. If not, it has been counted."""
        self._sampler.take_back(job)
        if job not in self._queue.pending:
            return False
        if self._controls.paused is None:
            advice = "No candidate runs until the store can be read, because the experiment may be paused."
            self._finish(job, LostError("store_error", advice, ShadowlaneError.__name__))
        elif refusal := self._queue.refusal:
            self._finish(job, LostError("over_budget" if refusal == "budget_excluded" else refusal))
        return job in self._queue.pending

    def _finish(self, job: Job, built: Built | LostError) -> None:
        """Hand its record to the store writer, or count its loss."""
        try:
            if isinstance(built, LostError) or built.needs_health_check or self._controls.budget.spent():
                self._check_health()
            if built.advice and job in self._queue.pending:
                self._log.once(built.advice)
            if isinstance(built, LostError):
                self._lose(job, built.reason, built.error_type)
            else:
                job.lost_runs, job.item = built.lost_runs, built.item
                self._queue.grow(job, self._sink.size(built.item))
                self.writer.put(job, built.item)
        except Exception as error:
            self._log.bug(error)
            self._queue.lose(job, "internal_error", type(error).__name__)
