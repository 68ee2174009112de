"""Encrypting all that a store holds with the newest key, while it stays in use."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa

from shadowlane.errors import ShadowlaneError
from shadowlane.store import schema
from shadowlane.store.encryption import CLEAR, KEY_VARIABLE, Sealed
from shadowlane.store.sql import SqlStore

_PAGE = 200


def rekey(sql: SqlStore) -> None:
    """Until it has finished the store lists both keys, so that it can be interrupted and run again."""
    database, encryption = sql.database, sql.database.encryption

    def begin(connection: sa.Connection) -> None:
        if encryption.newest == CLEAR:
            raise ShadowlaneError(f"Set {KEY_VARIABLE} to the new key. Make one with: openssl rand -hex 32")
        schema.use_keys(connection, database.name, list(dict.fromkeys([encryption.newest, *encryption.in_use])))

    def finish(connection: sa.Connection) -> None:
        if encryption.in_use[0] != encryption.newest:
            raise ShadowlaneError("Another rekey, to another key, was started meanwhile. Let that one finish.")
        schema.use_keys(connection, database.name, [encryption.newest])

    database.write(begin, alone=True)
    for column in (each for table in schema.metadata.sorted_tables for each in table.c):
        if isinstance(column.type, Sealed):
            after: Sequence[Any] = ()
            while after := database.write(partial(_rewrite_page, column, after)):
                pass
    database.write(finish, alone=True)


def _rewrite_page(column: sa.Column[Any], after: Sequence[Any], connection: sa.Connection) -> Sequence[Any]:
    """Returns the primary key to go on from, or nothing at the end."""
    key = list(column.table.primary_key)
    query = sa.select(column, *key).order_by(*key).limit(_PAGE).with_for_update(key_share=True)
    rows = connection.execute(query.where(sa.tuple_(*key) > tuple(after)) if after else query).all()
    if not rows:
        return ()
    names = [column.name, *(f"at_{each.name}" for each in key)]
    update = sa.update(column.table).where(*(each == sa.bindparam(f"at_{each.name}") for each in key))
    connection.execute(update, [dict(zip(names, row, strict=True)) for row in rows])
    return tuple(rows[-1][1:])
