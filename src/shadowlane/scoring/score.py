"""Score what a store holds."""

import logging
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from shadowlane.record import Record, Run
from shadowlane.scoring.judge import Judge, Scorer
from shadowlane.scoring.lexical import LEXICAL
from shadowlane.scoring.sample import sample_of
from shadowlane.store.cards import Card
from shadowlane.store.sql import SqlStore

BATCH = 200

logger = logging.getLogger("shadowlane")


@dataclass
class Counts:
    """Each run counts once for each of the judge's metrics."""

    scored: int = 0
    unscored: Counter[str] = field(default_factory=Counter)  # By reason.
    already_judged: int = 0


def score_store(
    sql: SqlStore,
    experiment: str,
    *,
    judge: Judge = LEXICAL,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Counts:
    """Judge every run that this judge has not seen. `progress` is told the records done, and how many there are."""
    status = sql.status(experiment)
    counts = Counts()
    unsaved: dict[int, Card] = {}
    try:
        # Live traffic may arrive faster than it is scored, so the end is fixed at the start.
        for done, (key, record, cards) in enumerate(sql.bodies(experiment, until=status.last_key), start=1):
            stored = cards.get(judge.name, [])
            if (card := _completed(stored, record, judge, counts)) != stored:
                unsaved[key] = card
            if len(unsaved) >= BATCH:
                sql.save_cards(judge.name, unsaved)
                unsaved = {}
            progress(done, status.records)
    finally:
        if unsaved:
            sql.save_cards(judge.name, unsaved)
    return counts


def _completed(stored: Card, record: Record, judge: Judge, counts: Counts) -> Card:
    card = [dict(stored[position]) if position < len(stored) else {} for position in range(len(record.runs))]
    for run, entry in zip(record.runs, card, strict=True):
        for metric, scorer in judge.scorers.items():
            if metric in entry:
                counts.already_judged += 1
                continue
            entry[metric] = result = _judged(scorer, record, run)
            if isinstance(result, str):
                counts.unscored[result] += 1
            else:
                counts.scored += 1
    return card


def _judged(scorer: Scorer, record: Record, run: Run) -> float | str:
    try:
        sample = sample_of(record, run)
        result = sample if isinstance(sample, str) else scorer(sample)
        if isinstance(result, str):
            return result
        return float(result) if math.isfinite(result) else "not_finite"
    except Exception as error:
        # Only the type, because the message may quote a user's text.
        logger.warning("Scoring run %r of record %r raised %s.", run.name, record.id, type(error).__name__)
        return "judge_error"
