"""Stamps by which a reader tells which of an experiment's records have changed since it read them.

Keys are divided into chunks. A transaction that changes something in a chunk gives it a new random stamp. Stamps are
only compared for equality, so neither the order of commits nor a restored backup can hide a change.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import sqlalchemy as sa

from shadowlane.store import schema
from shadowlane.store.dialects import upsert
from shadowlane.store.schema import changes, new_stamp, records

CHUNK = 4096  # Keys. It is a part of the format.

Part = Literal["records", "annotations"]  # The records' scores go with them.

_NOTED = "shadowlane_changes"
_OWNERS = sa.select(records.c.experiment, records.c.key).where(records.c.key.in_(sa.bindparam("keys", expanding=True)))


class Stamps(NamedTuple):
    """A chunk that has no stamp has had nothing but captured records added to it."""

    origin: object  # Stamps can be compared only while this stays the same.
    by_chunk: dict[tuple[Part, int], int]


def note(connection: sa.Connection, part: Part, changed: Iterable[tuple[str, int]]) -> None:
    """Say that this transaction changes these records, each given as its experiment and its key."""
    connection.info.setdefault(_NOTED, set()).update((experiment, part, key // CHUNK) for experiment, key in changed)


def note_keys(connection: sa.Connection, part: Part, keys: Sequence[int]) -> None:
    """The same for up to a page of records that are still there."""
    if keys:
        note(connection, part, connection.execute(_OWNERS, {"keys": keys}))


def begin(connection: sa.Connection) -> None:
    connection.info.pop(_NOTED, None)


def renew(connection: sa.Connection) -> None:
    """The last step of a write. Stamps are locked after all else, and in one order, so they cause no deadlock."""
    if noted := sorted(connection.info.pop(_NOTED, ())):
        rows = [dict(zip(changes.c.keys(), (*each, new_stamp()), strict=True)) for each in noted]
        connection.execute(upsert(connection, changes.c.stamp), rows)


def read_stamps(connection: sa.Connection, name: str, experiment: str) -> Stamps:
    """A store of an older format has none. Its origin is then something that any other process's write changes."""
    if schema.header(connection, name).version < schema.FIRST_WITH_CHANGES:
        sqlite = connection.dialect.name == "sqlite"
        statement = "PRAGMA data_version" if sqlite else "SELECT txid_current_snapshot()::text"
        return Stamps(connection.exec_driver_sql(statement).scalar(), {})
    query = sa.select(changes.c.part, changes.c.chunk, changes.c.stamp)
    rows = connection.execute(query.where(changes.c.experiment.in_([experiment, ""])))
    found = {(part, chunk): stamp for part, chunk, stamp in rows}
    return Stamps(found.pop((schema.ORIGIN, 0), None), found)
