"""The two things that a query has to spell differently for SQLite and for PostgreSQL."""

import zlib
from functools import cache
from importlib import import_module
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import Insert

# "format": shared by every write, and held alone to change the tables or the key.
# "ledger": shared by whatever stores a captured record, and held alone to see, or to act on, one instant.
Lock = Literal["format", "ledger", "backlog", "import", "erasure", "outcomes", "review"]

_OUR_LOCKS = zlib.crc32(b"shadowlane") >> 1


def insert(connection: sa.Connection, table: sa.Table) -> Insert:
    """One that has the `on_conflict` methods."""
    return _insert(connection.dialect.name, table)


def hold(connection: sa.Connection, lock: Lock, *, shared: bool = False) -> None:
    """Until the transaction ends. SQLite needs none: it has one writer, and a reader has a snapshot."""
    if connection.dialect.name == "postgresql":
        function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        connection.exec_driver_sql(f"SELECT {function}({_OUR_LOCKS}, {zlib.crc32(lock.encode()) >> 1})")


@cache
def _insert(dialect: str, table: sa.Table) -> Insert:
    statement: Insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    return statement
