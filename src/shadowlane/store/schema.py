"""The tables, their format version, and the way up from older versions."""

from collections.abc import Callable

import sqlalchemy as sa

from shadowlane.errors import ShadowlaneError

# UPGRADES[n - 1] takes a store from format n to n + 1. Any change to a released table, or to the JSON in one of its
# columns, appends a step here.
UPGRADES: list[Callable[[sa.Connection], None]] = []

metadata = sa.MetaData()
_Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

format_version = sa.Table("shadowlane_format", metadata, sa.Column("version", sa.Integer, nullable=False))

experiments = sa.Table(
    "shadowlane_experiments",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("paused", sa.Boolean, nullable=False, default=False),
)

processes = sa.Table(
    "shadowlane_processes",
    metadata,
    sa.Column("experiment", sa.ForeignKey(experiments.c.name), primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("state", sa.LargeBinary, nullable=False),
)

# A report scans this narrow table alone. The texts are in `bodies`.
records = sa.Table(
    "shadowlane_records",
    metadata,
    sa.Column("key", _Key, primary_key=True),
    sa.Column("experiment", sa.ForeignKey(experiments.c.name), nullable=False),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("outline", sa.LargeBinary, nullable=False),
    sa.UniqueConstraint("experiment", "id"),
    sa.Index("shadowlane_records_in_order", "experiment", "key"),
    sqlite_autoincrement=True,
)

bodies = sa.Table(
    "shadowlane_bodies",
    metadata,
    sa.Column("key", _Key, sa.ForeignKey(records.c.key, ondelete="CASCADE"), primary_key=True),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

scores = sa.Table(
    "shadowlane_scores",
    metadata,
    sa.Column("key", _Key, sa.ForeignKey(records.c.key, ondelete="CASCADE"), primary_key=True),
    sa.Column("judge", sa.Text, primary_key=True),
    sa.Column("card", sa.LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

# A model judge's replies, by a digest of what it was asked. They quote a record's text, and so go when the record does.
judgements = sa.Table(
    "shadowlane_judgements",
    metadata,
    sa.Column("key", _Key, sa.ForeignKey(records.c.key, ondelete="CASCADE"), primary_key=True),
    sa.Column("digest", sa.Text, primary_key=True, index=True),
    sa.Column("reply", sa.LargeBinary, nullable=False),
)

spend = sa.Table(
    "shadowlane_spend",
    metadata,
    sa.Column("experiment", sa.Text, primary_key=True),
    sa.Column("day", sa.Text, primary_key=True),
    sa.Column("process", sa.Text, primary_key=True),
    sa.Column("usd", sa.Double, nullable=False),
)


def current_version() -> int:
    return len(UPGRADES) + 1


def stored_version(connection: sa.Connection, name: str) -> int:
    """0 for an empty database. Refuses one that is not ours to change."""
    tables = sa.inspect(connection).get_table_names()
    if not tables:
        return 0
    if format_version.name not in tables:
        raise ShadowlaneError(f"{name} is a database, but not a shadowlane store. Give the store a file of its own.")
    return known_version(connection, name)


def known_version(connection: sa.Connection, name: str) -> int:
    version: int = connection.execute(sa.select(format_version.c.version)).scalar_one()
    if version > current_version():
        raise ShadowlaneError(
            f"{name} has format {version}, and this shadowlane reads up to {current_version()}. Upgrade shadowlane."
        )
    return version


def migrate(connection: sa.Connection, name: str) -> None:
    """Create or upgrade the tables. The caller holds the write lock, so many processes may try at once."""
    version = stored_version(connection, name)
    if version == 0:
        metadata.create_all(connection)
    else:
        for upgrade in UPGRADES[version - 1 :]:
            upgrade(connection)
    connection.execute(sa.delete(format_version))
    connection.execute(sa.insert(format_version).values(version=current_version()))
