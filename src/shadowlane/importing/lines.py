"""The lines of an export that are not records, and the export itself."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from typing import Any, Literal

import sqlalchemy as sa

from shadowlane.ledger import Ledger
from shadowlane.record import FORMAT, Count, Frozen, Record
from shadowlane.store.annotations import Clearance, Label, Outcomes, find
from shadowlane.store.process import Missed, Process
from shadowlane.store.scores import NO_JUDGE, JudgeScores, join_scores
from shadowlane.store.sql import SqlStore


class RunScores(Frozen, frozen=True, kw_only=True):
    name: str
    version: str | None = None
    trial: Count = 0
    judge: str
    results: dict[str, float | str]  # By metric: a score, or the reason why there is none.


class ScoresLine(Frozen, frozen=True, kw_only=True):
    """What a record's line has no room for: the scores of outranked judges, and the reasons for no score."""

    format: int = FORMAT
    kind: Literal["scores"] = "scores"
    experiment: str
    id: str
    runs: list[RunScores]


class LedgerLine(Frozen, frozen=True, kw_only=True):
    """One process's ledger."""

    format: int = FORMAT
    kind: Literal["ledger"] = "ledger"
    experiment: str
    id: str
    time: datetime  # When it last wrote. In whole seconds, so that a copy is never later than its original.
    state: Literal["running", "closed", "unclean"]
    ledger: Ledger
    missed: Missed = {}

    def process(self) -> Process:
        """The other store cannot watch a running process, and would take its silence for an unclean stop."""
        return Process(
            experiment=self.experiment,
            id=self.id,
            machine="",
            pid=0,
            updated=self.time.timestamp(),
            state="closed" if self.state == "running" else self.state,
            ledger=self.ledger,
            missed=self.missed,
        )


class LabelLine(Frozen, frozen=True, kw_only=True):
    format: int = FORMAT
    kind: Literal["label"] = "label"
    experiment: str
    id: str
    name: str
    version: str | None = None
    trial: Count = 0
    label: Label


class ClearanceLine(Frozen, frozen=True, kw_only=True):
    format: int = FORMAT
    kind: Literal["clearance"] = "clearance"
    experiment: str
    id: str
    name: str
    version: str | None = None
    trial: Count = 0
    clearance: Clearance


class OutcomesLine(Frozen, frozen=True, kw_only=True):
    """They are always the primary's, so it names no run."""

    format: int = FORMAT
    kind: Literal["outcomes"] = "outcomes"
    experiment: str
    id: str
    outcomes: dict[str, bool]


AnnotationLine = LabelLine | ClearanceLine | OutcomesLine
Line = Record | ScoresLine | LedgerLine | AnnotationLine

_PAGE = 200


def export_lines(sql: SqlStore, experiment: str, *, everything: bool) -> Iterator[Line]:
    status = sql.status(experiment)
    stored = sql.bodies(experiment, until=status.last_key)
    while page := list(islice(stored, _PAGE)):
        for _, facts, scores_by_judge in page:
            yield (record := join_scores(facts, scores_by_judge))
            if everything and (rest := list(_left_out(record, scores_by_judge))):
                yield ScoresLine(experiment=experiment, id=record.id, runs=rest)
        if everything:
            yield from sql.database.read(partial(_annotations, {key: facts for key, facts, _ in page}))
    # Last, so that an export which is cut short does not count records that it lacks.
    for each in status.processes if everything else ():
        yield LedgerLine(
            experiment=experiment,
            id=each.id,
            time=datetime.fromtimestamp(int(each.updated), UTC),
            state=each.state,
            ledger=each.ledger,
            missed=each.missed,
        )


def _annotations(page: dict[int, Record], connection: sa.Connection) -> list[AnnotationLine]:
    keys = list(page)
    labels, clearances = find(connection, Label, keys), find(connection, Clearance, keys)
    outcomes = find(connection, Outcomes, keys)
    lines: list[AnnotationLine] = []
    for key, record in page.items():
        if found := outcomes.get((key, 0)):
            lines.append(OutcomesLine(experiment=record.experiment, id=record.id, outcomes=found.happened))
        for position, run in enumerate(record.candidates, start=1):
            about: dict[str, Any] = {"experiment": record.experiment, "id": record.id}
            about |= {"name": run.name, "version": run.version, "trial": run.trial}
            if label := labels.get((key, position)):
                lines.append(LabelLine(**about, label=label))
            if clearance := clearances.get((key, position)):
                lines.append(ClearanceLine(**about, clearance=clearance))
    return lines


def _left_out(record: Record, scores_by_judge: dict[str, JudgeScores]) -> Iterator[RunScores]:
    for judge, judge_scores in scores_by_judge.items():
        for run, entry in zip(record.runs, judge_scores, strict=False):
            shown = {metric for metric in run.scores if run.judges.get(metric, NO_JUDGE) == judge}
            if results := {metric: result for metric, result in entry.items() if metric not in shown}:
                yield RunScores(name=run.name, version=run.version, trial=run.trial, judge=judge, results=results)
