"""The lines of an export that are not records, and the export itself."""

from collections.abc import Iterator
from typing import Literal

from shadowlane.ledger import Ledger
from shadowlane.record import FORMAT, Count, Frozen, Record
from shadowlane.store.cards import NO_JUDGE, Card, join_scores
from shadowlane.store.process import Missed, Process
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
    updated: float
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
            updated=self.updated,
            state="closed" if self.state == "running" else self.state,
            ledger=self.ledger,
            missed=self.missed,
        )


Line = Record | ScoresLine | LedgerLine


def export_lines(sql: SqlStore, experiment: str, *, everything: bool) -> Iterator[Line]:
    status = sql.status(experiment)
    for _, facts, cards in sql.bodies(experiment, until=status.last_key):
        yield (record := join_scores(facts, cards))
        if everything and (rest := list(_left_out(record, cards))):
            yield ScoresLine(experiment=experiment, id=record.id, runs=rest)
    # Last, so that an export which is cut short does not count records that it lacks.
    for each in status.processes if everything else ():
        yield LedgerLine(
            experiment=experiment,
            id=each.id,
            updated=each.updated,
            state=each.state,
            ledger=each.ledger,
            missed=each.missed,
        )


def _left_out(record: Record, cards: dict[str, Card]) -> Iterator[RunScores]:
    for judge, card in cards.items():
        for run, entry in zip(record.runs, card, strict=False):
            shown = {metric for metric in run.scores if run.judges.get(metric, NO_JUDGE) == judge}
            if results := {metric: result for metric, result in entry.items() if metric not in shown}:
                yield RunScores(name=run.name, version=run.version, trial=run.trial, judge=judge, results=results)
