"""What a model judge has been paid for, and the withdrawal of a judge's scores."""

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from shadowlane.store.schema import judgements, records, scores
from shadowlane.store.sql import SqlStore


def find_judgement(sql: SqlStore, digest: str) -> bytes | None:
    """The reply to this request, whichever record it was made for."""
    query = sa.select(judgements.c.reply).where(judgements.c.digest == digest).limit(1)
    reply: bytes | None = sql.database.read(lambda connection: connection.scalar(query))
    return reply


def keep_judgement(sql: SqlStore, key: int, digest: str, reply: bytes) -> None:
    """Each record that uses a reply keeps a copy, so that erasing one record takes nothing from another."""
    row = insert(judgements).values(key=key, digest=digest, reply=reply).on_conflict_do_nothing()
    sql.database.write(lambda connection: connection.execute(row))


def drop_cards(sql: SqlStore, experiment: str, judge: str) -> None:
    keys = sa.select(records.c.key).where(records.c.experiment == experiment)
    delete = sa.delete(scores).where(scores.c.judge == judge, scores.c.key.in_(keys))
    sql.database.write(lambda connection: connection.execute(delete))
