"""A user's own scorer: a function, sync or async, of one `Case`."""

import asyncio
import inspect
import logging
import re
import traceback
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, SupportsFloat

from shadowlane import checks
from shadowlane.config.judges import PREFERENCE
from shadowlane.errors import ShadowlaneError
from shadowlane.record import Frozen, Record, Run, ToolStep
from shadowlane.scoring import event_loop
from shadowlane.scoring.judge import METRICS, TRIED_AGAIN
from shadowlane.scoring.sample import answer_of, calls_of, lacks_content, question_text
from shadowlane.scoring.score import Counts, Filled, Progress, fill_scores, finite, scores_of
from shadowlane.store.scores import SCORER
from shadowlane.store.sql import SqlStore, Stored

_BUILT_IN = (*METRICS, PREFERENCE, "cost_usd", "latency_ms", "failure_rate", "abstention_rate")

logger = logging.getLogger("shadowlane")


class Case(Frozen, frozen=True, kw_only=True):
    """One run. `question` and `answer` are None where the input or the output holds no such text."""

    question: str | None
    answer: str | None
    contexts: list[str] | None
    reference: str | None
    input: dict[str, Any]
    output: Any
    steps: list[ToolStep]
    tags: dict[str, str]
    primary: Run  # For the primary's own case that is the same run, so a comparison gives it the score of a tie.
    primary_answer: str | None  # None also if the primary failed.
    is_primary: bool


class CustomScorer:
    """The function that `--scorer` names, with the metrics that it last returned."""

    def __init__(self, target: str) -> None:
        event_loop.install()  # Before the import, at which a client may take hold of the current loop.
        try:
            self._function: Callable[[Case], object] = checks.imported(target)
            if not callable(self._function):
                raise TypeError(f"--scorer {target} must be a function, got {self._function!r}.")
            signature = checks.signature(self._function)
        except (TypeError, ValueError) as error:
            raise ShadowlaneError(str(error)) from error
        try:
            signature.bind(None)
        except TypeError:
            raise ShadowlaneError(f"{target} takes {signature}. A scorer takes one argument: def f(case).") from None
        self.name = SCORER + target
        self._own_metric = self._checked(re.split("[.:]", target)[-1])
        self._metrics = [self._own_metric]  # A run without a result has its reason under each.
        self._logged: set[str] = set()

    def score(self, sql: SqlStore, experiment: str, progress: Progress) -> Counts:
        return fill_scores(sql, experiment, self.name, lambda records: map(self._fill, records), progress)

    def _fill(self, stored: Stored[Record]) -> Filled:
        judge_scores = [
            {} if set(TRIED_AGAIN) & set(entry.values()) else entry for entry in scores_of(stored, self.name)
        ]
        stored = stored._replace(scores_by_judge={self.name: judge_scores})
        results = [
            entry or self._result(stored.value, run) for run, entry in zip(stored.value.runs, judge_scores, strict=True)
        ]
        for result in results:
            if isinstance(result, dict) and any(isinstance(value, float) for value in result.values()):
                self._metrics = list(result)
        return Filled(stored, [dict.fromkeys(self._metrics, r) if isinstance(r, str) else r for r in results])

    def _result(self, record: Record, run: Run) -> dict[str, float | str] | str:
        if run.error or run.stopped:
            return "failed" if run.error else "stopped"
        case = _case(record, run)
        try:
            returned = self._function(case)
            if inspect.isawaitable(returned):
                returned = event_loop.result(returned)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            self._log(error, record)
            return "scorer_error"
        if isinstance(returned, Mapping):
            return {self._checked(metric): _score(value) for metric, value in returned.items()} or "unknown"
        return score if isinstance(score := _score(returned), str) else {self._own_metric: score}

    def _checked(self, metric: object) -> str:
        if not isinstance(metric, str) or not re.fullmatch(r"[\w.-]+", metric):
            raise ShadowlaneError(f"{self.name} names a metric {metric!r}. Use letters, digits, '_', '-' and '.'.")
        if metric.lower() in _BUILT_IN:
            raise ShadowlaneError(f"{self.name} would replace the built-in {metric!r}. Call yours 'my_{metric}'.")
        return metric

    def _log(self, error: BaseException, record: Record) -> None:
        # Not the message, which may quote a user's text.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
        if cause not in self._logged:
            self._logged.add(cause)
            logger.warning("%s raised %s, first on record %r.", self.name, cause, record.id)


def _case(record: Record, run: Run) -> Case:
    """Each part is a copy of its own, so what a scorer does to one shows in no other part and in no later call."""
    primary = record.primary
    return Case(
        answer=_answer(record, run),
        question=None if run.other_conversation else question_text(record.input),
        contexts=deepcopy(run.contexts),
        reference=None if run.other_conversation else record.reference,
        input=deepcopy(record.input),
        output=deepcopy(run.output),
        steps=deepcopy(calls_of(run)),
        tags=dict(record.tags),
        primary=deepcopy(primary.replace(steps=calls_of(primary))),
        primary_answer=_answer(record, primary),
        is_primary=run is primary,
    )


def _answer(record: Record, run: Run) -> str | None:
    return None if run.error or run.stopped or lacks_content(record, run) else answer_of(run)


def _score(value: object) -> float | str:
    if value is None:
        return "unknown"
    try:
        return finite(value) if isinstance(value, SupportsFloat) else "not_a_number"
    except Exception:  # An array or a tensor has `__float__`, and refuses in a way of its own.
        return "not_a_number"
