"""What each process's candidates have spent on each day."""

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from shadowlane.store.schema import spend
from shadowlane.store.sql import SqlStore


def exchange_spend(sql: SqlStore, experiment: str, process: str, day: str, usd: float | None) -> float:
    """Store this process's total for the day, unless it is None, and return that of all the others."""
    if usd is not None:
        upsert = insert(spend).values(experiment=experiment, day=day, process=process, usd=usd)
        upsert = upsert.on_conflict_do_update(spend.primary_key, set_={"usd": usd})
        sql.database.write(lambda connection: connection.execute(upsert))
    others = spend.c.experiment == experiment, spend.c.day == day, spend.c.process != process
    query = sa.select(sa.func.sum(spend.c.usd)).where(*others)
    return float(sql.database.read(lambda connection: connection.scalar(query)) or 0)
