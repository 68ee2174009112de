"""What a store remembers of a limited `score`: the records that it left out, and those that it could not finish."""

from collections.abc import Callable, Iterable
from functools import partial

import sqlalchemy as sa

from shadowlane.record import fingerprint
from shadowlane.store.dialects import insert
from shadowlane.store.schema import judgements, records
from shadowlane.store.scores import JudgeScores
from shadowlane.store.sql import SqlStore, find_scores, pages, surviving, upsert_scores


def revise_scores(
    sql: SqlStore, judge: str, keys: Iterable[int], change: Callable[[int, JudgeScores], JudgeScores]
) -> None:
    """Change a judge's scores of these records. They are read inside the transaction, so that none is lost."""

    def write(page: list[int], connection: sa.Connection) -> None:
        found = find_scores(connection, there := surviving(connection, page))
        before = {key: found[key].get(judge, []) for key in there}
        after = {key: {judge: new} for key, old in before.items() if (new := change(key, old)) != old}
        upsert_scores(connection, after)

    for page in pages(keys):
        sql.database.write(partial(write, page))


def unfinished(sql: SqlStore, experiment: str, judge: str) -> set[int]:
    """The keys of the records that this judge began and could not finish."""
    query = sa.select(judgements.c.key).join_from(judgements, records).where(records.c.experiment == experiment)
    return sql.database.read(
        lambda connection: set(connection.scalars(query.where(judgements.c.digest == _digest(sql, judge))))
    )


def set_unfinished(sql: SqlStore, judge: str, keys: Iterable[int], *, still: bool) -> None:
    """The mark is an empty reply among the judges' cached ones, so a report sees only that the scores are missing."""

    def write(page: list[int], connection: sa.Connection) -> None:
        digest = _digest(sql, judge)
        if not still:
            connection.execute(sa.delete(judgements).where(judgements.c.digest == digest, judgements.c.key.in_(page)))
        elif rows := [{"key": key, "digest": digest, "reply": b"{}"} for key in surviving(connection, page)]:
            connection.execute(insert(connection, judgements), rows)

    for page in pages(keys):
        sql.database.write(partial(write, page))


def _digest(sql: SqlStore, judge: str) -> str:
    return sql.database.encryption.digest(fingerprint(["unfinished", judge]))
