"""The threads of one experiment in one process."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from shadowlane.actions.rules import Rules
from shadowlane.actions.tools import Tools
from shadowlane.capture.backlog import Backlog, Job
from shadowlane.capture.budget import Budget
from shadowlane.capture.intake import Intake
from shadowlane.capture.keeper import Keeper
from shadowlane.capture.sinks import Sink
from shadowlane.capture.worker import Keeping, Labels, LostError, make_record, redacted
from shadowlane.config import Price
from shadowlane.errors import ShadowlaneError
from shadowlane.record import Record
from shadowlane.recording.messages import Messages
from shadowlane.running.pool import Pool, Task
from shadowlane.running.runner import Runner
from shadowlane.running.strikes import RULE, SLOW_SECONDS
from shadowlane.running.target import AnyTarget
from shadowlane.running.venue import UnavailableError

_QUEUED_LOSSES = {"budget_excluded": "over_budget", "rate_limited": "rate_limited"}


class Settings(NamedTuple):
    labels: Labels
    targets: Sequence[AnyTarget]
    sample_rate: float
    capacity: int
    concurrency: int
    drain_timeout: float
    sink: Sink
    tools: Tools | None
    redact: Callable[[Record], Record] | None
    prices: Mapping[str, Price]
    daily_budget_usd: float | None
    model_calls: Keeping
    rules: Rules | None = None


class Crew:
    """Every thread starts at once, because a process that is exiting may not be able to start one."""

    def __init__(self, settings: Settings, intake: Intake, backlog: Backlog, messages: Messages) -> None:
        self._settings, self._intake, self._backlog, self._messages = settings, intake, backlog, messages
        self._budget = budget = Budget(math.inf if settings.daily_budget_usd is None else settings.daily_budget_usd)
        self._runner = Runner(
            settings.targets,
            settings.tools,
            settings.sink.path,
            rules=settings.rules,
            prices=settings.prices,
            charge=budget.charge,
        )
        self._paused = False
        self.refusal: str | None = None  # The reason for which sampled requests are excluded at present.
        self.keeper = Keeper(
            settings.labels.experiment,
            settings.sink,
            backlog,
            messages,
            budget=budget,
            halted=self._halted,
            missed=lambda: backlog.missed.stored(settings.labels.experiment, settings.redact),
            on_pause=self._on_pause,
            on_stop=self._runner.clear_up,
        )
        self._pool = Pool(settings.concurrency, self._next_task) if settings.sample_rate else None
        self.keeper.thread.start()

    def stop(self) -> None:
        self._runner.stop()
        if self._pool:
            self._pool.stop()
        self.keeper.stop()

    def _on_pause(self, paused: bool) -> None:
        if self._paused and not paused:
            self._runner.forgive()
            self._budget.forgive()
            self._intake.strikes.clear()
        self._paused = paused
        self._halted()

    def _halted(self) -> str | None:
        """Bring `refusal` up to date, and say what this process has paused by itself."""
        venues = self._runner.venues
        blocking = [note for venue in venues if (note := venue.blocking())]
        unavailable = [note for venue in venues if (note := venue.unavailable())]
        limited = [note for venue in venues if (note := venue.rate_limited())]
        spent = self._budget.spent()
        refusals = {
            "paused": self._paused,
            "budget_excluded": spent,
            "rate_limited": limited,
            "sandbox_unavailable": unavailable,
            "blocking_candidate": len(blocking) == len(venues),
        }
        self.refusal = next((reason for reason, applies in refusals.items() if applies), None)
        notes = [*unavailable, *blocking, *limited, *filter(None, [spent, *(venue.stuck() for venue in venues)])]
        if self._intake.strikes.out:
            notes.append(f"Shadowing is paused: a hook held up the request {RULE}. Keep I/O out of the hooks.")
        for note in notes:
            self._messages.once(note)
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
            if job in self._backlog.pending:
                self._messages.once(lost.advice)
            self._backlog.lose(job, lost.reason, lost.error_type)
        except Exception as error:
            self._messages.bug(error)
            self._backlog.lose(job, "internal_error", type(error).__name__)

    def _work(self, job: Job) -> Task[None]:
        if refusal := self.refusal:
            self._backlog.lose(job, _QUEUED_LOSSES.get(refusal, "paused"))
        if job not in self._backlog.pending:
            return
        settings = self._settings
        record = yield from make_record(job, settings.labels, settings.model_calls, self._intake, self._runner)
        slow = (
            run.error or run.latency_ms is None or run.latency_ms > SLOW_SECONDS * 1000 for run in record.candidates
        )
        if any(slow) or self._budget.spent():
            self._halted()
        if job not in self._backlog.pending:
            return
        try:
            item = settings.sink.prepare(redacted(record, settings.redact))
        except ShadowlaneError as error:
            raise LostError("store_error", f"A record cannot be stored. {error}", type(error).__name__) from None
        self._backlog.grow(job, settings.sink.size(item))
        self.keeper.put(job, item)
