"""Storing summaries that a reader has added to. Nothing is lost if that fails, so it gives way to all other work."""

from collections.abc import Mapping
from contextlib import suppress

import msgspec
import sqlalchemy as sa

from shadowlane.errors import ShadowlaneError
from shadowlane.store import schema
from shadowlane.store.dialects import hold
from shadowlane.store.schema import records
from shadowlane.store.sql import SqlStore
from shadowlane.store.summary import RecordSummary

_decode = msgspec.json.Decoder(RecordSummary).decode
_UPDATE = sa.update(records).where(records.c.key == sa.bindparam("at"))


def renew_summaries(sql: SqlStore, old: Mapping[int, RecordSummary], new: Mapping[int, RecordSummary]) -> None:
    """Store each `new` summary whose record still has the `old` one, unless the store is busy or read-only.

    Unlike `Database.write`, this leaves the store's format as it is, so that an earlier release's service goes on.
    That release ignores the fields that it does not know.
    """
    database, encoded = sql.database, {key: msgspec.json.encode(summary) for key, summary in new.items()}
    query = sa.select(records.c.key, records.c.outline).where(records.c.key.in_(list(new)))

    def write(connection: sa.Connection) -> None:
        hold(connection, "format", shared=True)
        database.encryption.admit(schema.header(connection, database.name))
        stored = connection.execute(query.with_for_update(key_share=True, skip_locked=True))
        if rows := [{"at": key, "outline": encoded[key]} for key, outline in stored if _decode(outline) == old[key]]:
            connection.execute(_UPDATE, rows)

    def attempt(connection: sa.Connection) -> None:
        try:
            database._in_transaction(connection, write, write=True)
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated:  # After any other error the connection stays, as a reader relies on it.
                raise

    with suppress(ShadowlaneError):
        database._transact(attempt, wait=False)
