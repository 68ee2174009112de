"""The records of a `rerun` that are in progress, and the storing of their runs."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue

from shadowlane.errors import SIGNAL_SECONDS
from shadowlane.ledger import is_exclusion
from shadowlane.plain import MAX_DEPTH, too_deep
from shadowlane.privacy.applying import keys_of
from shadowlane.privacy.masking import masked
from shadowlane.privacy.pseudonyms import Pseudonyms
from shadowlane.record import Error, Record, Run
from shadowlane.rerun.requests import after_history
from shadowlane.rerun.spending import Spending
from shadowlane.running.pipeline import NoRunError, run_pipeline
from shadowlane.running.runner import Request, Runner, Runs
from shadowlane.store.merge import identity
from shadowlane.store.rows import Scored
from shadowlane.store.sql import PAGE, SqlStore
from shadowlane.threads import start_daemon

_MOST_REFUSALS = 8  # In a row, for a wrong set-up. Then no further record is tried.
_READ_AHEAD = 100  # Records that wait for a thread, or for the store.


@dataclass
class Counts:
    """What one `rerun` did."""

    done_before: int = 0  # Records, as are the next two. The others count runs.
    without_content: int = 0
    without_calls: int = 0  # That a model candidate could be asked.
    stored: int = 0
    excluded: Counter[str] = field(default_factory=Counter)  # By reason. To run the command again would not help.
    failures: Counter[str] = field(default_factory=Counter)  # Among those stored, by the error's type.
    not_run: Counter[str] = field(default_factory=Counter)  # By cause.
    spent_usd: float = 0.0
    some_unpriced: bool = False


class StoredInputRunner(Runner):
    """A runner whose every run can be stored, so that the next `rerun` does not repeat it."""

    def runs(self, request: Request) -> Runs:
        made, lost = super().runs(request)
        return Runs(list(map(_storable, made)), lost)


def _storable(run: Run) -> Run:
    if too_deep({"candidates": [{"output": run.output}]}):
        return run.replace(output=None, error=Error("SnapshotError", f"it is nested more than {MAX_DEPTH} levels deep"))
    return run


class Player:
    """The records in progress. Threads put them through the pipeline, and the calling thread alone stores the runs."""

    def __init__(
        self, sql: SqlStore, runner: Runner, spending: Spending, concurrency: int, progress: Callable[[int], object]
    ) -> None:
        self.counts = Counts()
        self._sql, self._runner, self._concurrency, self._progress = sql, runner, concurrency, progress
        self._waiting: SimpleQueue[tuple[int, Record, Request, list[int]] | None] = SimpleQueue()
        # An entry leaves only once it is stored, so Ctrl-C at any point loses no finished run.
        self._finished: dict[tuple[int, int], Run | str] = {}
        self._ended: SimpleQueue[None] = SimpleQueue()
        self._news = threading.Event()
        self._started = self._done = 0
        self._spending, self._closed = spending, False
        self._refusals = 0
        for _ in range(concurrency):
            start_daemon("worker", self._serve)

    def play(self, key: int, record: Record, request: Request, trials: list[int]) -> None:
        self._waiting.put((key, record, request, trials))
        self._started += 1
        self.wait(for_all_but=self._concurrency + _READ_AHEAD)

    def wait(self, *, for_all_but: int) -> None:
        while self._started - self._done > for_all_but:
            if not self._news.wait(SIGNAL_SECONDS):
                continue
            self._news.clear()
            while not self._ended.empty():
                self._ended.get()
                self._done += 1
            self._save()
            self._progress(self._done)

    def close(self) -> None:
        """Runs still in progress are given up, and are not stored."""
        self._closed = True
        self._runner.stop()
        for _ in range(self._concurrency):
            self._waiting.put(None)
        self._save()

    def _serve(self) -> None:
        while (waiting := self._waiting.get()) and not self._closed:
            key, record, request, trials = waiting
            for trial in trials:
                result = self._run(record, request, trial)
                if self._closed:
                    return
                self._finished[key, trial] = result
                self._news.set()
            self._ended.put(None)
            self._news.set()

    def _run(self, record: Record, request: Request, trial: int) -> Run | str:
        """The run, or the reason why there is none, which says nothing of this input."""
        while not self._closed and (pause := self._runner.pauses()[0]) and pause.until:
            if pause.reason != "wrong_set_up":
                time.sleep(SIGNAL_SECONDS)  # Stored inputs can wait for the end of a 429.
            elif self._refusals < _MOST_REFUSALS:
                self._runner.reset()
            else:
                break
        if self._refusals >= _MOST_REFUSALS:
            return self._runner.backends[0].last_refusal
        if spent := self._spending.spent():
            return spent
        try:
            [run] = run_pipeline(self._runner, record, request).record.candidates
        except NoRunError as error:
            return self._cause(error.reasons[0])
        except Exception as error:
            return f"The run was not stored, because {type(error).__name__} was raised outside the candidate's code."
        self._refusals = 0
        return after_history(record, run).replace(trial=trial)

    def _cause(self, reason: str) -> str:
        if reason == "wrong_set_up":
            self._refusals += 1
            return self._runner.backends[0].last_refusal
        if reason == "output_error":
            return "The --output function raised, hung or returned nothing that can be stored."
        [pause] = self._runner.pauses()
        if is_exclusion(reason):
            return reason
        return pause.message if pause else self._spending.spent() or f"The run was lost as {reason}."

    def _save(self) -> None:
        self._spending.sync()
        finished = list(self._finished.copy().items())
        for start in range(0, len(finished), PAGE):
            page = finished[start : start + PAGE]
            runs: dict[int, list[Run]] = {}
            for (key, _), result in page:
                if isinstance(result, Run):
                    runs.setdefault(key, []).append(result)
            self._sql.revise(runs, partial(_with_runs, keys=keys_of(self._runner.spec.redact)))
            for place, result in page:
                del self._finished[place]
                if isinstance(result, str):
                    (self.counts.excluded if is_exclusion(result) else self.counts.not_run)[result] += 1
                    continue
                self.counts.stored += 1
                if result.error:
                    self.counts.failures[result.error.type] += 1


def _with_runs(stored: Scored, runs: list[Run], keys: Pseudonyms | None) -> Scored:
    record = stored.record
    present = set(map(identity, record.runs))
    new = [run for run in runs if identity(run) not in present]
    # An earlier release stored credentials in clear, and a masked run would differ from those.
    return Scored(masked(record.replace(candidates=record.candidates + new), keys), stored.scores_by_judge)
