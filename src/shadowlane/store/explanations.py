"""A judge's own words on a run. They are an annotation, so encryption and erasure cover them."""

from collections.abc import Mapping
from typing import NamedTuple

import sqlalchemy as sa

from shadowlane.record import Record
from shadowlane.store.annotations import Explanations, find, put
from shadowlane.store.scores import PAIRWISE, join_scores
from shadowlane.store.sql import SqlStore, Stored


class Explained(NamedTuple):
    """A score, and what its judge said."""

    metric: str
    judge: str
    position: int
    score: float
    sentences: list[str]

    @property
    def pairwise(self) -> bool:
        return self.judge.startswith(PAIRWISE)


def keep_explanations(
    sql: SqlStore, experiment: str, key: int, judge: str, by_position: Mapping[int, list[str]]
) -> None:
    """The sentences must be masked and redacted already."""

    def write(connection: sa.Connection) -> None:
        others = {at: each.by_judge for (_, at), each in find(connection, Explanations, [key]).items()}
        new = [((key, at), Explanations(others.get(at, {}) | {judge: said})) for at, said in by_position.items()]
        put(connection, experiment, new)

    if by_position:
        sql.database.write(write)


def explained(sql: SqlStore, stored: Stored[Record], position: int) -> list[Explained]:
    """Of the scores that are shown for the primary and the run at `position`, those that have an explanation."""
    found = sql.database.read(lambda connection: find(connection, Explanations, [stored.key]))
    runs = join_scores(stored.value, stored.scores_by_judge).runs
    return sorted(
        Explained(metric, judge, at, runs[at].scores[metric], said.by_judge[judge])
        for at in (0, position)
        if (said := found.get((stored.key, at)))
        for metric, judge in runs[at].judges.items()
        if judge in said.by_judge
    )
