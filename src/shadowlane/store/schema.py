"""The tables, their format version, and the way up from older versions."""

import secrets
from collections.abc import Callable, Sequence

import sqlalchemy as sa

from shadowlane.errors import LockedOutError, ShadowlaneError
from shadowlane.store.encryption import Header, Sealed, encryption_of

ORIGIN = "origin"
FIRST_WITH_CHANGES = 3  # The format.


class _AnyText(sa.TypeDecorator[str]):
    """PostgreSQL's text cannot hold a NUL, which a user's can."""

    impl, cache_ok = sa.LargeBinary, True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> bytes | None:
        return None if value is None else value.encode()

    def process_result_value(self, value: bytes | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else value.decode()


metadata = sa.MetaData()
_Name = sa.Text().with_variant(_AnyText(), "postgresql")
_Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

format_version = sa.Table(
    "shadowlane_format",
    metadata,
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("salt", sa.LargeBinary, nullable=False),
    sa.Column("keys", sa.Text, nullable=False),
    sa.Column("pepper", sa.LargeBinary, nullable=False),
)

experiments = sa.Table(
    "shadowlane_experiments",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("paused", sa.Boolean, nullable=False, default=False),
    sa.Column("retention_days", sa.Double),
    sa.Column("outcomes", Sealed(b"outcomes")),  # Their names, so that the limit on them takes no scan.
)

processes = sa.Table(
    "shadowlane_processes",
    metadata,
    sa.Column("experiment", sa.ForeignKey(experiments.c.name), primary_key=True),
    sa.Column("id", _Name, primary_key=True),
    sa.Column("state", Sealed(b"state"), nullable=False),
)

rates = sa.Table(
    "shadowlane_rates",
    metadata,
    sa.Column("experiment", sa.Text, primary_key=True),
    sa.Column("setting", Sealed(b"rate"), nullable=False),  # A `RateSetting`.
)

# A report scans this narrow table alone. The texts are in `bodies`.
records = sa.Table(
    "shadowlane_records",
    metadata,
    sa.Column("key", _Key, primary_key=True),
    sa.Column("experiment", sa.ForeignKey(experiments.c.name), nullable=False),
    sa.Column("id", _Name, nullable=False),
    sa.Column("time", sa.Double, nullable=False),  # The record's or, if it has none, when it was stored.
    sa.Column("subject", sa.Text),  # A digest.
    sa.Column("request_id", sa.Text),  # A digest.
    sa.Column("outline", Sealed(b"outline"), nullable=False),  # A `RecordSummary`.
    sa.UniqueConstraint("experiment", "id"),
    sa.Index("shadowlane_records_in_order", "experiment", "key"),
    sa.Index("shadowlane_records_by_age", "experiment", "time"),
    sqlite_autoincrement=True,
)


def _index_where_known(name: str, *columns: sa.Column[str]) -> None:
    known = columns[-1].is_not(None)
    sa.Index(name, *columns, sqlite_where=known, postgresql_where=known)


_index_where_known("shadowlane_records_by_subject", records.c.subject)
_index_where_known("shadowlane_records_by_request", records.c.experiment, records.c.request_id)

bodies = sa.Table(
    "shadowlane_bodies",
    metadata,
    sa.Column("key", _Key, sa.ForeignKey(records.c.key, ondelete="CASCADE"), primary_key=True),
    sa.Column("body", Sealed(b"body"), nullable=False),
)

scores = sa.Table(
    "shadowlane_scores",
    metadata,
    sa.Column("key", _Key, sa.ForeignKey(records.c.key, ondelete="CASCADE"), primary_key=True),
    sa.Column("judge", _Name, primary_key=True),
    sa.Column("card", Sealed(b"card"), nullable=False),  # A `JudgeScores`.
    sqlite_with_rowid=False,
)

# A model judge's replies, by a digest of what it was asked. They quote a record's text, and so go when the record does.
judgements = sa.Table(
    "shadowlane_judgements",
    metadata,
    sa.Column("key", _Key, sa.ForeignKey(records.c.key, ondelete="CASCADE"), primary_key=True),
    sa.Column("digest", sa.Text, primary_key=True, index=True),
    sa.Column("reply", Sealed(b"reply"), nullable=False),
)

annotations = sa.Table(
    "shadowlane_annotations",
    metadata,
    sa.Column("key", _Key, sa.ForeignKey(records.c.key, ondelete="CASCADE"), primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("experiment", sa.Text, nullable=False),
    sa.Column("body", Sealed(b"annotation"), nullable=False),
    sa.Index("shadowlane_annotations_in_order", "experiment", "kind", "key", "position"),
)

spend = sa.Table(
    "shadowlane_spend",
    metadata,
    sa.Column("experiment", sa.Text, primary_key=True),
    sa.Column("day", sa.Text, primary_key=True),
    sa.Column("process", sa.Text, primary_key=True),
    sa.Column("usd", sa.Double, nullable=False),
)

jobs = sa.Table(
    "shadowlane_jobs",
    metadata,
    sa.Column("key", _Key, primary_key=True, autoincrement=False),  # Procrastinate's id.
    sa.Column("experiment", sa.Text, nullable=False),
    sa.Column("queue", sa.Text, nullable=False, index=True),
    sa.Column("process", sa.Text, nullable=False),
    sa.Column("time", sa.Double, nullable=False),
    sa.Column("subject", sa.Text),
    sa.Column("last_tried", sa.Boolean, nullable=False, default=False),
    sa.Column("payload", Sealed(b"payload"), nullable=False),
)

# How many of a process's jobs have ended in each way.
job_ends = sa.Table(
    "shadowlane_job_ends",
    metadata,
    sa.Column("experiment", sa.Text, primary_key=True),
    sa.Column("process", sa.Text, primary_key=True),
    sa.Column("how", sa.Text, primary_key=True),  # "processed", the reason for a loss, or that for a lost run.
    sa.Column("jobs", sa.BigInteger, nullable=False),
)

# No request that a subject made up to this time is stored any more, nor a tag's value that was counted up to it.
forgotten = sa.Table(
    "shadowlane_forgotten",
    metadata,
    sa.Column("subject", sa.Text, primary_key=True),
    sa.Column("time", sa.Double, nullable=False),
)

# The stamps of `changes.py`. One more row, the `ORIGIN` of no experiment, tells this store from every other.
changes = sa.Table(
    "shadowlane_changes",
    metadata,
    sa.Column("experiment", sa.Text, primary_key=True),
    sa.Column("part", sa.Text, primary_key=True),
    sa.Column("chunk", sa.BigInteger, primary_key=True),
    sa.Column("stamp", sa.BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# What `watch` remembers. It holds nothing of any request.
watch = sa.Table(
    "shadowlane_watch",
    metadata,
    sa.Column("experiment", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", Sealed(b"watch"), nullable=False),
)


def new_stamp() -> int:
    return secrets.randbits(63)


def _add_changes(connection: sa.Connection) -> None:
    changes.create(connection, checkfirst=True)
    watch.create(connection, checkfirst=True)
    rates.create(connection, checkfirst=True)
    connection.execute(sa.delete(changes))
    connection.execute(sa.insert(changes).values(experiment="", part=ORIGIN, chunk=0, stamp=new_stamp()))


# UPGRADES[n - 1] takes a store from format n to n + 1. Any change to a released table, or to the JSON in one of its
# columns, appends a step here.
UPGRADES: list[Callable[[sa.Connection], None] | None] = [
    None,  # Format 2 adds fields to ledgers and summaries. Each has a default, so no row changes.
    _add_changes,  # Format 3 also adds such fields to runs, tool steps and jobs, and judges' reasons as annotations.
]
_NOT_FOR_READERS = (None, _add_changes)  # The steps that a reader can do without.


def current_version() -> int:
    return len(UPGRADES) + 1


def readable_as_it_is(version: int) -> bool:
    return version > 0 and all(step in _NOT_FOR_READERS for step in UPGRADES[version - 1 :])


def is_store(connection: sa.Connection, name: str) -> bool:
    """Returns False for an empty database, and raises for one that holds something else."""
    tables = sa.inspect(connection).get_table_names()
    if tables and format_version.name not in tables:
        raise ShadowlaneError(f"{name} is a database, but not a shadowlane store. Give the store one of its own.")
    return bool(tables)


def header(connection: sa.Connection, name: str) -> Header:
    # With every column that it has, since a newer format may have others.
    row = connection.exec_driver_sql(f"SELECT * FROM {format_version.name}").one()
    if row.version > current_version():
        raise LockedOutError(
            f"{name} has format {row.version}, and this shadowlane reads up to {current_version()}. Upgrade shadowlane."
        )
    return Header._make(row)


def use_keys(connection: sa.Connection, name: str, key_ids: Sequence[str]) -> None:
    encryption = encryption_of(connection.dialect)
    changed = encryption.with_keys(header(connection, name), key_ids)
    connection.execute(sa.update(format_version).values(changed._asdict()))


def migrate(connection: sa.Connection, name: str) -> None:
    """Create or upgrade the tables. The caller is the only writer, so many processes may try at once."""
    if is_store(connection, name):
        for upgrade in filter(None, UPGRADES[header(connection, name).version - 1 :]):
            upgrade(connection)
        connection.execute(sa.update(format_version).values(version=current_version()))
    else:
        metadata.create_all(connection)
        _add_changes(connection)
        first = encryption_of(connection.dialect).new_header(current_version())
        connection.execute(sa.insert(format_version).values(first._asdict()))
