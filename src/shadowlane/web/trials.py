"""The state of each of a candidate's trials on one record."""

from collections.abc import Sequence
from typing import NamedTuple

from shadowlane.diffing.diff import dangers, diff
from shadowlane.diffing.outputs import same
from shadowlane.llm.compared import compared_outputs
from shadowlane.record import Run
from shadowlane.store.annotations import Clearance, Label, find
from shadowlane.store.sql import SqlStore
from shadowlane.web.badges import badge


class Trial(NamedTuple):
    """One run of the candidate, set against the primary's."""

    number: int
    position: int  # Among the record's runs.
    risk_class: str
    other_answer: bool
    badge: str
    label: Label | None
    clearance: Clearance | None  # None too if it has lapsed, or if the run is no longer unsafe.


def trials_of(
    sql: SqlStore, key: int, runs: Sequence[Run], positions: Sequence[int], ignore: Sequence[str]
) -> list[Trial]:
    """Of the runs at `positions`, by their numbers."""
    labels, clearances = sql.database.read(lambda db: (find(db, Label, [key]), find(db, Clearance, [key])))

    def trial(at: int) -> Trial:
        pair, clearance = (runs[0], runs[at]), clearances.get((key, at))
        found = diff(*pair)
        other = not any(run.error or run.stopped for run in pair) and not same(*compared_outputs(*pair), ignore)
        if clearance and not set() < dangers(found) <= set(clearance.reasons):
            clearance = None
        named = badge(found.risk_class, pair, other_answer=other)
        return Trial(runs[at].trial, at, found.risk_class, other, named, labels.get((key, at)), clearance)

    return sorted(map(trial, positions), key=lambda each: each.number)
