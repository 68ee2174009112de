"""When each experiment last had traffic."""

import sqlalchemy as sa

from shadowlane.store.schema import experiments, records
from shadowlane.store.sql import SqlStore


def last_stored(sql: SqlStore) -> dict[str, float]:
    """The time of each one's newest record, from the index alone. A record without a time has that of its storing."""
    newest = sa.select(sa.func.max(records.c.time)).where(records.c.experiment == experiments.c.name).scalar_subquery()
    return {name: time for name, time in sql.database.rows(sa.select(experiments.c.name, newest)) if time is not None}
