"""Captures that wait in PostgreSQL for a worker.

Procrastinate has the queue, and knows a job by its number alone. What the job holds is in a table of ours, where it is
encrypted and can be erased. Deleting that row is what ends a job, so it ends once however often it is run.
"""

import time
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import sqlalchemy as sa

from shadowlane.store.dialects import hold
from shadowlane.store.encryption import Encryption
from shadowlane.store.ledgers import LOST_RUN, count_ends
from shadowlane.store.rows import Row, subject_digest
from shadowlane.store.schema import jobs

if TYPE_CHECKING:
    from procrastinate.manager import JobManager

TASK = "shadowlane"

_ENDED = jobs.c.key, jobs.c.experiment, jobs.c.process
_STILL_SEALED = sa.type_coerce(jobs.c.payload, sa.LargeBinary)  # A damaged one must cost its own job alone.
_FIND = sa.select(jobs.c.key, _STILL_SEALED).where(jobs.c.key == sa.any_(sa.bindparam("keys")))
# Our row goes first, as in `withdraw`. Procrastinate's goes in the same statement, which saves each job a transaction.
_END = sa.text(
    "WITH handed_out AS (DELETE FROM procrastinate_jobs WHERE id = ANY(:keys)) "
    f"DELETE FROM {jobs.name} WHERE key = ANY(:keys) RETURNING key, experiment, process"
)


class Queue(NamedTuple):
    name: str
    capacity: int


class Processed(NamedTuple):
    """A job that gave a record."""

    row: Row
    lost_runs: Sequence[str]  # The reason for each run that the record lacks.


def room(connection: sa.Connection, queue: Queue) -> int:
    """How many more jobs the queue takes. That room stays free until the transaction ends."""
    hold(connection, "backlog")
    waiting = connection.execute(sa.select(sa.func.count()).where(jobs.c.queue == queue.name)).scalar_one()
    return max(0, queue.capacity - waiting)


def defer(connection: sa.Connection, queue: Queue, process: str, rows: Sequence[Row]) -> None:
    from procrastinate.jobs import Job

    if rows:
        job = Job(queue=queue.name, task_name=TASK, lock=None, queueing_lock=None)
        deferred = _procrastinate(connection, "batch_defer_jobs", [job] * len(rows))
        common = {"queue": queue.name, "process": process}
        connection.execute(
            sa.insert(jobs),
            [
                common
                | {"key": job.id, "experiment": row.experiment, "time": row.time or time.time(), "payload": row.body}
                | {"subject": subject_digest(connection, row.subject)}
                for job, row in zip(deferred, rows, strict=True)
            ],
        )


def payloads(connection: sa.Connection, keys: Sequence[int]) -> dict[int, bytes]:
    """The sealed payloads of those of these jobs that have not ended."""
    return dict(connection.execute(_FIND, {"keys": list(keys)}).all())


def begin_last_try(connection: sa.Connection, key: int) -> bool:
    """Mark the job's last try as begun. Returns False if it has had that already."""
    first_time = sa.update(jobs).where(jobs.c.key == key, ~jobs.c.last_tried).values(last_tried=True)
    return bool(connection.execute(first_time).rowcount)


def opened(encryption: Encryption, payload: bytes) -> bytes:
    return encryption.unseal(payload, b"payload")


def end(connection: sa.Connection, results: Mapping[int, Processed | str]) -> list[Row]:
    """Count each job's record, or its reason for a loss. Returns the records to store in this transaction.

    A job that has ended already is only taken out of Procrastinate's queue.
    """
    hold(connection, "ledger", shared=True)
    ended = [(job, results[job.key]) for job in connection.execute(_END, {"keys": list(results)})]
    count_ends(connection, [(job.experiment, job.process, name) for job, how in ended for name in _counted_as(how)])
    return [how.row for _, how in ended if isinstance(how, Processed)]


def _counted_as(how: Processed | str) -> list[str]:
    return [how] if isinstance(how, str) else ["processed", *(LOST_RUN + reason for reason in how.lost_runs)]


def withdraw(connection: sa.Connection, condition: sa.ColumnElement[bool], reason: str, limit: int) -> int:
    """End up to `limit` jobs that meet a condition on their table, and say how many."""
    some = sa.select(jobs.c.key).where(condition).limit(limit)
    ended = connection.execute(sa.delete(jobs).where(jobs.c.key.in_(some)).returning(*_ENDED)).all()
    for key, _, _ in ended:
        _procrastinate(connection, "cancel_job_by_id", key, delete_job=True)
    count_ends(connection, [(experiment, process, reason) for _, experiment, process in ended])
    return len(ended)


def waiting(connection: sa.Connection, experiment: str) -> dict[str, int]:
    """How many of the experiment's jobs wait in each queue."""
    query = sa.select(jobs.c.queue, sa.func.count()).where(jobs.c.experiment == experiment).group_by(jobs.c.queue)
    return dict(connection.execute(query).all())


def _procrastinate(connection: sa.Connection, method: str, *args: Any, **options: Any) -> Any:
    """Call a method of Procrastinate's job manager, inside our transaction."""
    from procrastinate.exceptions import ConnectorException

    try:
        return getattr(_manager(), method)(*args, **options, connection=connection.connection.driver_connection)
    except ConnectorException as error:
        connection.invalidate()
        raise sa.exc.DBAPIError(None, None, error.__cause__ or error, connection_invalidated=True) from None


@cache
def _manager() -> "JobManager":
    from procrastinate import SyncPsycopgConnector
    from procrastinate.manager import JobManager

    return JobManager(SyncPsycopgConnector())
