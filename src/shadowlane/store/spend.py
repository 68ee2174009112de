"""What each process's candidates have spent on each day."""

import sqlalchemy as sa

from shadowlane.store.dialects import upsert
from shadowlane.store.schema import spend
from shadowlane.store.sql import SqlStore


def sync_spend(sql: SqlStore, experiment: str, process: str, day: str, usd: float | None) -> float:
    """Store this process's total for the day, unless it is None, and return that of all the others."""

    def write(connection: sa.Connection) -> None:
        row = {"experiment": experiment, "day": day, "process": process, "usd": usd}
        connection.execute(upsert(connection, spend.c.usd), row)

    if usd is not None:
        sql.database.write(write)
    others = spend.c.experiment == experiment, spend.c.day == day, spend.c.process != process
    query = sa.select(sa.func.sum(spend.c.usd)).where(*others)
    return float(sql.database.scalar(query) or 0)
