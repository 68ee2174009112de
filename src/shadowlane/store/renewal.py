"""Storing summaries that a reader has added to. Nothing is lost if that fails, so it gives way to all other work."""

from collections.abc import Mapping

import msgspec
import sqlalchemy as sa

from shadowlane.store.schema import records
from shadowlane.store.sql import SqlStore
from shadowlane.store.summary import RecordSummary, decode_summary

_UPDATE = sa.update(records).where(records.c.key == sa.bindparam("at"))


def renew_summaries(sql: SqlStore, old: Mapping[int, RecordSummary], new: Mapping[int, RecordSummary]) -> None:
    """Store each `new` summary whose record still has the `old` one, unless the store is busy or read-only.

    An earlier release ignores the fields that it does not know. No stamp is renewed, since every reader makes the same
    summary of a record that lacks it.
    """
    encoded = {key: msgspec.json.encode(summary) for key, summary in new.items()}
    query = sa.select(records.c.key, records.c.outline).where(records.c.key.in_(list(new)))

    def write(connection: sa.Connection) -> None:
        stored = connection.execute(query.with_for_update(key_share=True, skip_locked=True))
        if rows := [{"at": key, "outline": encoded[key]} for key, blob in stored if decode_summary(blob) == old[key]]:
            connection.execute(_UPDATE, rows)

    sql.database.try_write(write)
