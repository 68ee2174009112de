"""The worker's process. Procrastinate hands out the jobs, and notices a worker that has died."""

import asyncio
import logging
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from typing import Any, Self, cast

import procrastinate
import psycopg
from procrastinate.exceptions import AppNotOpen, ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager
from psycopg_pool import AsyncConnectionPool

from shadowlane.capture.settings import Settings
from shadowlane.capture.sinks import SqlSink
from shadowlane.errors import SIGNAL_SECONDS, ShadowlaneError
from shadowlane.recording.log import OnceLog
from shadowlane.remote.worker import STOPPED_BY_BUG, Worker
from shadowlane.running.backends.remote import RemoteBackend
from shadowlane.store import jobs
from shadowlane.store.postgres import SEARCH_PATH, Postgres
from shadowlane.threads import start_daemon

HEARTBEAT_SECONDS, SILENCE_SECONDS = 2.0, 10.0
_RETRY_SECONDS = 1.0
_POLL_SECONDS = 0.2  # How often an idle worker asks for jobs. LISTEN would need a session of its own.
_HAND_BACK_SECONDS = 3.0  # What the database gets, after the drain, to take back the unfinished jobs.
# A backlog grows faster than PostgreSQL's statistics follow, and the planner then sorts all of it for each fetch.
_BY_INDEX = "SET LOCAL enable_sort = off; SET LOCAL enable_seqscan = off; SET LOCAL jit = off"
# Procrastinate's own function, called several times in one statement. With no job left, it gives a row of nulls.
_FETCH = """
WITH fetched AS MATERIALIZED (
    SELECT procrastinate_fetch_job_v2(%(queues)s::varchar[], %(worker_id)s) AS job FROM generate_series(1, %(count)s)
) SELECT (job).* FROM fetched WHERE (job).id IS NOT NULL
"""
_MOST_FETCHED = 16  # In one statement.
_OUTAGES = (ConnectorException, psycopg.Error)


def serve(settings: Settings, say: Callable[[str], None], *, allow_unverified: bool = False) -> None:
    """Until SIGTERM or Ctrl-C. Jobs that do not finish within the drain time go back to the queue.

    Only daemon threads talk to the database from then on, so one that hangs cannot keep the process alive.
    """
    for name in ("procrastinate", "psycopg"):  # They log each outage with a traceback, where we say it in a line.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    sink, experiment = settings.sink, settings.spec.experiment
    assert isinstance(sink, SqlSink)
    assert sink.queue
    database = cast(Postgres, sink.sql.database)
    try:
        remote = [each for each in settings.spec.backends if isinstance(each, RemoteBackend)]
        backends = [each.local(allow_unverified=allow_unverified) for each in remote]
    except (TypeError, ValueError) as error:
        raise ShadowlaneError(str(error)) from None
    queue, waiting = sink.queue.name, database.read(lambda connection: jobs.waiting(connection, experiment))
    endings: list[str | None] = []  # Why the worker stops. None is a signal.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: endings.append(None))
    worker = Worker(sink.sql, settings._replace(spec=settings.spec._replace(backends=backends)), endings.append)
    say(f"Working on {experiment!r} in {database.name}. Jobs waiting: {waiting.pop(queue, 0):,}.")
    if waiting:
        say(
            f"Left alone: {sum(waiting.values()):,} captured for other candidate versions, or with another redact= or "
            "output=. Only a worker with the same settings takes those jobs."
        )
    working = _until(endings, _keep_working(database, queue, worker, settings))
    try:
        thread = start_daemon("queue", lambda: asyncio.run(working))
        while not endings:
            time.sleep(SIGNAL_SECONDS)
        thread.join(min(settings.drain_timeout + _HAND_BACK_SECONDS, threading.TIMEOUT_MAX))
        if thread.is_alive():
            say(f"{database.name} does not answer. Other workers will take over this one's unfinished jobs.")
    finally:
        worker.close()
    if why := endings[0]:
        raise ShadowlaneError(why)


async def _until(endings: list[str | None], work: Coroutine[None, None, None]) -> None:
    asyncio.get_running_loop().set_exception_handler(_all_but_outages)
    working = asyncio.create_task(work)
    while not (endings or working.done()):
        await asyncio.wait([working], timeout=SIGNAL_SECONDS)
    working.cancel()
    try:
        with suppress(asyncio.CancelledError):
            await working
    except Exception as error:
        OnceLog().bug(error)
    finally:
        endings.append(STOPPED_BY_BUG)


class _Cursor(psycopg.AsyncClientCursor[Any]):
    """Sends each statement in one message with its settings. That is one transaction, and they end with it."""

    async def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        await super().execute(f"{SEARCH_PATH}; {_BY_INDEX}; {query}", params, **options)
        while self.nextset():
            pass
        return self


class _Manager(JobManager):
    """Procrastinate's job manager, with fewer round trips for each job."""

    def __init__(self, connector: procrastinate.PsycopgConnector, room: Callable[[], int]) -> None:
        """`room` says how many more jobs the worker can hold."""
        super().__init__(connector)
        self._room, self._fetched, self._is_busy = room, deque[Job](), False

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        """While jobs keep coming, fill all the worker's room with one statement."""
        if not self._fetched:
            count = max(1, min(self._room(), _MOST_FETCHED)) if self._is_busy else 1
            rows = await self.connector.execute_query_all_async(_FETCH, queues=queues, worker_id=worker_id, count=count)
            self._fetched.extend(map(Job.from_row, rows))
            self._is_busy = len(rows) == count
        return self._fetched.popleft() if self._fetched else None

    async def unregister_worker(self, worker_id: int) -> None:
        """Give back the jobs that were fetched and never begun, or they would count as having killed a worker."""
        while self._fetched:
            await self.retry_job(self._fetched.popleft())
        await super().unregister_worker(worker_id)

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        """A job that succeeded has left the queue already, in the transaction that stored its record."""
        if status != Status.SUCCEEDED:
            await super().finish_job(job, status, delete_job)


async def _keep_working(database: Postgres, queue: str, worker: Worker, settings: Settings) -> None:
    async def run(context: procrastinate.JobContext) -> None:
        assert context.job.id
        await asyncio.wrap_future(worker.take(context.job.id, context.job.priority))

    log, this_task = OnceLog(), asyncio.current_task()
    capacity = 2 * settings.concurrency  # As many again are being loaded or stored.
    while this_task and not this_task.cancelling():  # An outage during the drain takes the cancellation's place.
        app = _new_app(database, lambda: capacity - worker.jobs_in_hand)
        app.task(name=jobs.TASK, pass_context=True, retry=True)(run)
        rescue = None
        try:
            # It blocks the loop, which has nothing else to do yet. An executor's thread would be waited for at exit.
            database.read(lambda connection: connection.exec_driver_sql("SELECT 1"))
            async with app.open_async():
                rescue = asyncio.create_task(_rescue(app, queue))
                await app.run_worker_async(
                    queues=[queue],
                    concurrency=capacity,
                    delete_jobs="always",
                    install_signal_handlers=False,
                    shutdown_graceful_timeout=settings.drain_timeout,
                    listen_notify=False,
                    fetch_job_polling_interval=_POLL_SECONDS,
                    update_heartbeat_interval=HEARTBEAT_SECONDS,
                    stalled_worker_timeout=SILENCE_SECONDS,
                )
        except (*_OUTAGES, ShadowlaneError):
            log.once(f"The connection to {database.name} was lost. The worker goes on when it is back.")
        finally:
            if rescue:
                rescue.cancel()
        await asyncio.sleep(0 if this_task.cancelling() else _RETRY_SECONDS)


def _new_app(database: Postgres, room: Callable[[], int]) -> procrastinate.App:
    connector = procrastinate.PsycopgConnector(
        pool_factory=_unchecked_pool,
        kwargs=database.parameters | {"autocommit": True, "cursor_factory": _Cursor},
        min_size=1,
        max_size=3,
        timeout=5,
        reconnect_timeout=5,
    )
    app = procrastinate.App(connector=connector)
    app.job_manager = _Manager(connector, room)
    return app


def _unchecked_pool(**options: Any) -> AsyncConnectionPool:
    """A check before every use would double the round trips. A dead connection restarts the loop above instead."""
    options["check"] = None
    return AsyncConnectionPool(**options)


async def _rescue(app: procrastinate.App, queue: str) -> None:
    """Put back the jobs of workers that have gone silent. The priority counts that, as attempts include clean stops."""
    while True:
        with suppress(*_OUTAGES):  # Also raised if another worker was quicker.
            for job in await app.job_manager.get_stalled_jobs(queue=queue, seconds_since_heartbeat=SILENCE_SECONDS):
                await app.job_manager.retry_job(job, priority=job.priority + 1)
        await asyncio.sleep(HEARTBEAT_SECONDS)


def _all_but_outages(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    # Procrastinate's tasks can outlive the pool that an outage closed.
    if not isinstance(context.get("exception"), (*_OUTAGES, AppNotOpen)):
        loop.default_exception_handler(context)
