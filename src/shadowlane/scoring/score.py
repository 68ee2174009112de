"""Score what a store holds."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, SupportsFloat

from shadowlane.errors import ShadowlaneError
from shadowlane.record import Record, Run
from shadowlane.scoring.judge import ASKED_AGAIN, REFERENCE_METRICS, Judge, Postponed, Scorer, has_reference
from shadowlane.scoring.lexical import LEXICAL
from shadowlane.scoring.sample import sample_of
from shadowlane.store.scores import LONGER, SPLIT, JudgeScores, drawn
from shadowlane.store.sql import SqlStore, Stored

BATCH = 200
SAVE_SECONDS = 5.0
MOST_UNSAVED = 10_000

logger = logging.getLogger("shadowlane")

Progress = Callable[[int, int], object]  # Told the records done, and how many there are.


class Filled(NamedTuple):
    """A record, one judge's scores of it with the gaps filled in, and how many scores have to wait."""

    stored: Stored[Record]
    judge_scores: JudgeScores
    postponed: int = 0


@dataclass
class Counts:
    """What a run of `score` did. The first four fields count each run once for each metric."""

    scored: int = 0
    unscored: Counter[str] = field(default_factory=Counter)  # By reason.
    already_judged: int = 0
    postponed: int = 0
    records: int = field(default=0, compare=False)
    with_reference: int = field(default=0, compare=False)

    def add(self, filled: Filled, before: JudgeScores) -> None:
        self.records += 1
        self.with_reference += has_reference(filled.stored.value.reference)
        self.postponed += filled.postponed
        for entry, old in zip(filled.judge_scores, before, strict=True):
            for metric, result in entry.items():
                if metric.endswith((SPLIT, LONGER)) and metric.rpartition(".")[0] in entry:
                    continue
                if settled(old, metric):
                    self.already_judged += 1
                elif isinstance(result, str):
                    self.unscored[result] += 1
                else:
                    self.scored += 1


def score_store(
    sql: SqlStore, experiment: str, *, judge: Judge = LEXICAL, progress: Progress = lambda done, total: None
) -> Counts:
    """Judge every run that this judge has not seen."""
    return fill_scores(sql, experiment, judge.name, lambda records: (fill(each, judge) for each in records), progress)


class Saver:
    """Counts one judge's scores, and saves those that changed in batches.

    Until the judge is `confirmed` to exist, they wait for the run to end well, or for there to be `MOST_UNSAVED`.
    """

    def __init__(self, sql: SqlStore, judge: str, confirmed: Callable[[], bool]) -> None:
        self.counts = Counts()
        self._sql, self._judge, self._confirmed = sql, judge, confirmed
        self._unsaved: dict[int, JudgeScores] = {}
        self._due = time.monotonic() + SAVE_SECONDS

    def add(self, filled: Filled) -> None:
        self.counts.add(filled, before := scores_of(filled.stored, self._judge))
        if filled.judge_scores != before:
            self._unsaved[filled.stored.key] = filled.judge_scores
        if len(self._unsaved) >= BATCH or time.monotonic() > self._due:
            self.save(anyway=len(self._unsaved) >= MOST_UNSAVED)

    def save(self, *, anyway: bool) -> None:
        if self._unsaved and (anyway or self._confirmed()):
            self._sql.save_scores(self._judge, self._unsaved)
            self._unsaved, self._due = {}, time.monotonic() + SAVE_SECONDS


def fill_scores(
    sql: SqlStore,
    experiment: str,
    judge: str,
    filler: Callable[[Iterable[Stored[Record]]], Iterable[Filled]],
    progress: Progress,
) -> Counts:
    """Save the scores that `filler` changes."""
    status = sql.status(experiment)
    saver = Saver(sql, judge, confirmed=lambda: True)
    try:
        # Live traffic may arrive faster than it is scored, so the end is fixed at the start.
        records = sql.bodies(experiment, until=status.last_key)
        for filled in filler(records):
            saver.add(filled)
            progress(saver.counts.records, status.records)
    finally:
        saver.save(anyway=True)
    return saver.counts


def scores_of(stored: Stored[Record], judge: str) -> JudgeScores:
    """A copy of the judge's scores, with an entry for every run. What a limit left out counts as not scored yet."""
    runs = len(stored.value.runs)
    judge_scores = drawn(stored.scores_by_judge.get(judge, [])[:runs])
    return judge_scores + [{} for _ in range(len(judge_scores), runs)]


def metrics_due(record: Record, metrics: Iterable[str]) -> list[str]:
    """Not even a reason is stored for want of a reference, because the record may get one later."""
    return [each for each in metrics if has_reference(record.reference) or each not in REFERENCE_METRICS]


def fill(stored: Stored[Record], judge: Judge) -> Filled:
    record, judge_scores = stored.value, scores_of(stored, judge.name)
    metrics, postponed = metrics_due(record, judge.scorers), 0
    for run, entry in zip(record.runs, judge_scores, strict=True):
        for metric in metrics:
            if not settled(entry, metric):
                try:
                    entry[metric] = _judged(judge.scorers[metric], record, run)
                except Postponed:
                    postponed += 1
    return Filled(stored, judge_scores, postponed)


def finite(score: SupportsFloat) -> float | str:
    try:
        return number if math.isfinite(number := float(score)) else "not_finite"
    except OverflowError:  # An integer of over 308 digits.
        return "not_finite"


def settled(entry: Mapping[str, float | str], metric: str) -> bool:
    return metric in entry and entry[metric] not in ASKED_AGAIN


def _judged(scorer: Scorer, record: Record, run: Run) -> float | str:
    try:
        sample = sample_of(record, run)
        result = sample if isinstance(sample, str) else scorer(sample)
        return result if isinstance(result, str) else finite(result)
    except (Postponed, ShadowlaneError):
        raise
    except Exception as error:
        # Only the type, because the message may quote a user's text.
        logger.warning("Scoring run %r of record %r raised %s.", run.name, record.id, type(error).__name__)
        return "judge_error"
