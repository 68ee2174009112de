"""The lines of an export that are not records, and the export itself."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

import sqlalchemy as sa

from shadowlane.ledger import Ledger
from shadowlane.record import FORMAT, ApprovedRun, Count, Frozen, Record, Run, ToolStep
from shadowlane.store.annotations import Clearance, Explanations, Label, Outcomes, Preference, find
from shadowlane.store.process import Missed, Process, Ran, mark_of
from shadowlane.store.scores import NO_JUDGE, STREAMS_READ, JudgeScores, join_scores
from shadowlane.store.sql import SqlStore, pages


class _Line(Frozen, frozen=True, kw_only=True):
    """What every line starts with."""

    format: int = FORMAT
    kind: str
    experiment: str
    id: str


class RunScores(Frozen, frozen=True, kw_only=True):
    name: str
    version: str | None = None
    trial: Count = 0
    judge: str
    results: dict[str, float | str]  # By metric: a score, or the reason why there is none.


class ScoresLine(_Line, frozen=True, kw_only=True):
    """What a record's line has no room for: the scores of outranked judges, and the reasons for no score."""

    kind: Literal["scores"] = "scores"
    runs: list[RunScores]


class LedgerLine(_Line, frozen=True, kw_only=True):
    """One process's ledger."""

    kind: Literal["ledger"] = "ledger"
    time: datetime  # When it last wrote. In whole seconds, so that a copy is never later than its original.
    state: Literal["running", "closed", "unclean"]
    ledger: Ledger
    missed: Missed = {}
    primary: Ran | None = None
    candidates: list[Ran] = []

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
            primary=self.primary,
            candidates=self.candidates,
        )


class _RunLine(_Line, frozen=True, kw_only=True):
    name: str
    version: str | None = None
    trial: Count = 0


class LabelLine(_RunLine, frozen=True, kw_only=True):
    kind: Literal["label"] = "label"
    label: Label


class ClearanceLine(_RunLine, frozen=True, kw_only=True):
    kind: Literal["clearance"] = "clearance"
    clearance: Clearance


class ExplanationsLine(_RunLine, frozen=True, kw_only=True):
    """What judges said of a run, which may be the primary's."""

    kind: Literal["explanations"] = "explanations"
    is_primary: bool = False
    explanations: Explanations


class OutcomesLine(_Line, frozen=True, kw_only=True):
    """A record's outcomes. They are always the primary's, so the line names no run."""

    kind: Literal["outcomes"] = "outcomes"
    outcomes: dict[str, bool]


class Case(_Line, frozen=True, kw_only=True):
    """One labelled pair, as a case of a regression set."""

    kind: Literal["regression"] = "regression"
    time: datetime | None = None
    fingerprint: str | None = None
    subject: str | None = None
    tags: dict[str, str] = {}
    facts: dict[str, Any] = {}
    input: dict[str, Any]
    reference: str | None = None
    preference: Preference | None = None
    note: str | None = None
    approved_runs: list[Run] = []
    recorded: list[ToolStep] = []  # What playback answers from.

    def record(self) -> Record:
        """The record that the case is imported as. Its primary stands for all that was approved."""
        if not self.approved_runs and not self.reference:
            raise ValueError("a case needs an approved run or a reference")
        whole = [run for run in self.approved_runs if not run.stopped]
        shown = next(iter(whole or self.approved_runs), Run(name="", output=self.reference))
        if shown.stopped:  # What part of a run took says nothing about a whole one.
            shown = Run(name="", stopped=shown.stopped)
        approved = [ApprovedRun(run.steps, run.stopped) for run in self.approved_runs]
        primary = shown.replace(name="approved", version=None, trial=0, steps=self.recorded, approved_runs=approved)
        fields: dict[str, Any] = request_fields(self) | {"reference": self.reference}
        return Record(experiment=self.experiment, id=self.id, **fields, primary=primary, candidates=[])


AnnotationLine = LabelLine | ClearanceLine | ExplanationsLine | OutcomesLine
Line = Record | ScoresLine | LedgerLine | AnnotationLine

_PAGE = 200


def request_fields(source: Record | Case) -> dict[str, Any]:
    """The fields that describe the request, which a case and its record have alike."""
    return {name: getattr(source, name) for name in ("time", "fingerprint", "subject", "tags", "facts", "input")}


def export_lines(sql: SqlStore, experiment: str, *, everything: bool) -> Iterator[Line]:
    status = sql.status(experiment)
    for page in pages(sql.bodies(experiment, until=status.last_key), _PAGE):
        for _, unscored, scores_by_judge in page:
            record = join_scores(unscored, scores_by_judge)
            if STREAMS_READ in scores_by_judge:  # Without the mark, the importing store would withdraw these scores.
                judges = record.primary.judges | {STREAMS_READ: STREAMS_READ}
                record = record.replace(primary=record.primary.replace(judges=judges))
            yield record
            if everything and (rest := list(_left_out(record, scores_by_judge))):
                yield ScoresLine(experiment=experiment, id=record.id, runs=rest)
        if everything:
            yield from sql.database.read(partial(_annotations, {key: unscored for key, unscored, _ in page}))
    # Last, so that an export which is cut short does not count records that it lacks.
    states = [*status.processes, mark_of(experiment)] if status.redacted else status.processes
    for each in states if everything else ():
        yield LedgerLine(
            experiment=experiment,
            id=each.id,
            time=datetime.fromtimestamp(int(each.updated), UTC),
            state=each.state,
            ledger=each.ledger,
            missed=each.missed,
            primary=each.primary,
            candidates=each.candidates,
        )


def _annotations(page: dict[int, Record], connection: sa.Connection) -> list[AnnotationLine]:
    keys = list(page)
    labels, clearances = find(connection, Label, keys), find(connection, Clearance, keys)
    outcomes, explanations = find(connection, Outcomes, keys), find(connection, Explanations, keys)
    lines: list[AnnotationLine] = []
    for key, record in page.items():
        if found := outcomes.get((key, 0)):
            lines.append(OutcomesLine(experiment=record.experiment, id=record.id, outcomes=found.happened))
        for position, run in enumerate(record.runs):
            about: dict[str, Any] = {"experiment": record.experiment, "id": record.id}
            about |= {"name": run.name, "version": run.version, "trial": run.trial}
            if label := labels.get((key, position)):
                lines.append(LabelLine(**about, label=label))
            if clearance := clearances.get((key, position)):
                lines.append(ClearanceLine(**about, clearance=clearance))
            if said := explanations.get((key, position)):
                lines.append(ExplanationsLine(**about, is_primary=not position, explanations=said))
    return lines


def _left_out(record: Record, scores_by_judge: dict[str, JudgeScores]) -> Iterator[RunScores]:
    for judge, judge_scores in scores_by_judge.items():
        for run, entry in zip(record.runs, judge_scores, strict=False):
            shown = {metric for metric in run.scores if run.judges.get(metric, NO_JUDGE) == judge}
            results = {metric: result for metric, result in entry.items() if metric not in shown}
            if results:
                yield RunScores(name=run.name, version=run.version, trial=run.trial, judge=judge, results=results)
