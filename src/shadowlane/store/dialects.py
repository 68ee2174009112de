"""The two things that a query has to spell differently for SQLite and for PostgreSQL."""

import zlib
from functools import cache
from importlib import import_module
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import Insert

# "format": shared by every write, and held alone to change the tables or the key.
# "ledger": shared by whatever stores a captured record, and held alone to see, or to act on, one instant.
Lock = Literal["format", "ledger", "backlog", "import", "erasure", "outcomes", "review", "watch"]

_OUR_LOCKS = zlib.crc32(b"shadowlane") >> 1


def insert(connection: sa.Connection, table: sa.Table, *, returning: tuple[str, ...] = ()) -> sa.Executable:
    """An INSERT that leaves out a row which is there already."""
    return _insert(connection.dialect.name, table, returning)


def upsert(connection: sa.Connection, column: sa.Column[Any], *, add: bool = False) -> sa.Executable:
    """An INSERT that, where the row is there already, sets this column or adds to it."""
    return _upsert(connection.dialect.name, column.table, column.name, add)


def hold(connection: sa.Connection, lock: Lock, *, shared: bool = False) -> None:
    """Hold a lock until the transaction ends. SQLite needs none: it has one writer, and a reader has a snapshot."""
    if connection.dialect.name == "postgresql":
        function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        connection.exec_driver_sql(f"SELECT {function}({_OUR_LOCKS}, {zlib.crc32(lock.encode()) >> 1})")


# Building a statement costs more than running it.
@cache
def _insert(dialect: str, table: sa.Table, returning: tuple[str, ...]) -> sa.Executable:
    statement = _plain(dialect, table).on_conflict_do_nothing()
    return statement.returning(*table.c[returning]) if returning else statement


@cache
def _upsert(dialect: str, table: sa.Table, name: str, add: bool) -> Insert:
    new = (statement := _plain(dialect, table)).excluded[name]
    return statement.on_conflict_do_update(table.primary_key, set_={name: table.c[name] + new if add else new})


def _plain(dialect: str, table: sa.Table) -> Insert:
    statement: Insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    return statement
