"""How many of an experiment's jobs the workers have dealt with."""

import sqlalchemy as sa

from shadowlane.store.schema import job_ends
from shadowlane.store.sql import SqlStore

_WITHOUT_A_WORKER = ("expired", "forgotten")


def ended_by_workers(sql: SqlStore, experiment: str) -> int:
    """A count that rises whenever a worker ends a job, with a record or with a loss."""
    counted = job_ends.c.experiment == experiment, job_ends.c.how.not_in(_WITHOUT_A_WORKER)
    return int(sql.database.scalar(sa.select(sa.func.sum(job_ends.c.jobs)).where(*counted)) or 0)
