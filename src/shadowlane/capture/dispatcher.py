"""The threads of one experiment in one process."""

import math
from collections.abc import Callable

from shadowlane.capture.budget import Budget
from shadowlane.capture.inputs import Inputs
from shadowlane.capture.queue import CaptureQueue, Job
from shadowlane.capture.record_builder import BuildsRecords, Charge, LostError, RecordBuilder
from shadowlane.capture.settings import Settings
from shadowlane.capture.store_writer import StoreWriter
from shadowlane.errors import ShadowlaneError
from shadowlane.recording.log import OnceLog
from shadowlane.running.backends.base import UnavailableError
from shadowlane.running.pool import Pool, Task
from shadowlane.running.slowness import RULE

BuilderFactory = Callable[[Settings, Charge], BuildsRecords]

_QUEUED_LOSSES = {"budget_excluded": "over_budget", "rate_limited": "rate_limited"}


class Dispatcher:
    """Every thread starts at once, because a process that is exiting may not be able to start one."""

    def __init__(
        self, settings: Settings, intake: Inputs, backlog: CaptureQueue, messages: OnceLog, hire: BuilderFactory | None
    ) -> None:
        """Without `hire`, records are made in this process."""
        self._sink, self._intake, self._backlog, self._log = settings.sink, intake, backlog, messages
        self._budget = budget = Budget(math.inf if settings.daily_budget_usd is None else settings.daily_budget_usd)
        recipe, sink = settings.recipe, settings.sink
        self._worker: BuildsRecords = (
            hire(settings, budget.charge)
            if hire
            else RecordBuilder(recipe, intake, sink.prepare, sink.path, budget.charge)
        )
        self._paused: bool | None = None  # Until the store has said.
        self.refusal: str | None = None  # The reason for which sampled requests are excluded at present.
        self.keeper = StoreWriter(
            recipe.experiment,
            sink,
            backlog,
            messages,
            budget=budget,
            halted=self._halted,
            on_pause=self._on_pause,
            on_stop=self._worker.clear_up,
        )
        if recipe.redact:
            backlog.missed.redact_with(recipe.experiment, recipe.redact)
        self._pool = Pool(settings.concurrency, self._next_task) if settings.sample_rate else None
        self.keeper.thread.start()

    def stop(self) -> None:
        self._worker.stop()
        if self._pool:
            self._pool.stop()
        self._backlog.missed.stop()
        self.keeper.stop()

    def _on_pause(self, paused: bool) -> None:
        if self._paused and not paused:
            self._worker.forgive()
            self._budget.forgive()
            self._intake.strikes.clear()
        self._paused = paused
        self._halted()

    def _halted(self) -> str | None:
        """Bring `refusal` up to date, and say what this process has paused by itself."""
        spent = self._budget.spent()
        troubles = {"budget_excluded": [spent] if spent else [], **self._worker.troubles()}
        self.refusal = "paused" if self._paused else next((why for why, notes in troubles.items() if notes), None)
        notes = [note for each in troubles.values() for note in each]
        if self._intake.strikes.out:
            notes.append(f"Shadowing is paused: a hook held up the request {RULE}. Keep I/O out of the hooks.")
        for note in notes:
            self._log.once(note)
        return " ".join(notes) or None

    def _next_task(self) -> Task[None] | None:
        if not self.keeper.informed.is_set():
            self.keeper.informed.wait()
        job = self._backlog.take()
        return None if job is None else self._settle(job)

    def _settle(self, job: Job) -> Task[None]:
        try:
            yield from self._work(job)
        except UnavailableError:
            self._halted()
            self._backlog.lose(job, "paused")
        except LostError as lost:
            self._halted()
            if job in self._backlog.pending:
                self._log.once(lost.advice)
            self._backlog.lose(job, lost.reason, lost.error_type)
        except Exception as error:
            self._log.bug(error)
            self._backlog.lose(job, "internal_error", type(error).__name__)

    def _work(self, job: Job) -> Task[None]:
        pending = self._backlog.pending
        if self._paused is None:
            advice = "No candidate runs until the store can be read, because the experiment may be paused."
            raise LostError("store_error", advice, ShadowlaneError.__name__)
        if refusal := self.refusal:
            self._backlog.lose(job, _QUEUED_LOSSES.get(refusal, "paused"))
        if job in pending and (made := (yield from self._worker.make(job, lambda: job in pending))):
            if made.worrying or self._budget.spent():
                self._halted()
            self._backlog.grow(job, self._sink.size(made.item))
            self.keeper.put(job, made.item)
