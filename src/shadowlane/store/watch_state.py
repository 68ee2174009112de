"""The small values that an experiment's watchers share, each under a name."""

from collections.abc import Callable
from typing import TypeVar

import msgspec
import sqlalchemy as sa

from shadowlane.store.dialects import hold, upsert
from shadowlane.store.schema import watch
from shadowlane.store.sql import SqlStore

T = TypeVar("T")
R = TypeVar("R")


def read_state(sql: SqlStore, experiment: str, name: str, kind: type[T]) -> T:
    """The value, or `kind()` if there is none. A store of an older format has none."""

    def read(connection: sa.Connection) -> T:
        if sql.database.for_service or sa.inspect(connection).has_table(watch.name):  # A service has upgraded it.
            return _stored(connection, experiment, name, kind)
        return kind()

    return sql.database.read(read)


def change_state(sql: SqlStore, experiment: str, name: str, kind: type[T], change: Callable[[T], R]) -> R:
    """Let `change` alter the value in place, while no other process can. It may be called again, on a new copy."""

    def write(connection: sa.Connection) -> R:
        hold(connection, "watch")
        before = msgspec.json.encode(value := _stored(connection, experiment, name, kind))
        result = change(value)
        if (after := msgspec.json.encode(value)) != before:
            row = {"experiment": experiment, "name": name, "value": after}
            connection.execute(upsert(connection, watch.c.value), row)
        return result

    return sql.database.write(write)


def _stored(connection: sa.Connection, experiment: str, name: str, kind: type[T]) -> T:
    found = connection.scalar(sa.select(watch.c.value).where(watch.c.experiment == experiment, watch.c.name == name))
    return kind() if found is None else msgspec.json.decode(found, type=kind)
