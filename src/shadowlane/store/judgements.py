"""What a model judge has been paid for, and the withdrawal of a judge's scores."""

import sqlalchemy as sa

from shadowlane.store.changes import note
from shadowlane.store.dialects import insert
from shadowlane.store.schema import judgements, records, scores
from shadowlane.store.sql import SqlStore, surviving


def find_judgement(sql: SqlStore, digest: str) -> bytes | None:
    """The reply to this request, whichever record it was made for."""
    query, keyed = sa.select(judgements.c.reply).limit(1), sql.database.encryption.digest
    reply: bytes | None = sql.database.read(
        lambda connection: connection.scalar(query.where(judgements.c.digest == keyed(digest)))
    )
    return reply


def keep_judgement(sql: SqlStore, key: int, digest: str, reply: bytes) -> None:
    """Each record that uses a reply keeps a copy, so that erasing one record takes nothing from another."""

    def write(connection: sa.Connection) -> None:
        if surviving(connection, [key]):
            row = {"key": key, "digest": sql.database.encryption.digest(digest), "reply": reply}
            connection.execute(insert(connection, judgements), row)

    sql.database.write(write)


def judges_of(sql: SqlStore, experiment: str) -> list[str]:
    query = sa.select(scores.c.judge).join_from(records, scores).where(records.c.experiment == experiment)
    return [judge for [judge] in sql.database.rows(query.distinct())]


def drop_scores(sql: SqlStore, experiment: str, judge: str) -> None:
    keys = sa.select(records.c.key).where(records.c.experiment == experiment)
    delete = sa.delete(scores).where(scores.c.judge == judge, scores.c.key.in_(keys))

    def write(connection: sa.Connection) -> None:
        note(connection, "records", ((experiment, key) for key in connection.scalars(delete.returning(scores.c.key))))

    sql.database.write(write)
