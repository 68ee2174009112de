"""The worker's process. Procrastinate hands out the jobs, and notices a worker that has died."""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import procrastinate
import psycopg
from procrastinate.exceptions import AppNotOpen, ConnectorException
from psycopg_pool import AsyncConnectionPool

from shadowlane.capture.settings import Settings
from shadowlane.capture.sinks import SqlSink
from shadowlane.errors import ShadowlaneError
from shadowlane.recording.log import OnceLog
from shadowlane.remote.worker import Worker
from shadowlane.running.backends.remote import RemoteBackend
from shadowlane.store import jobs
from shadowlane.store.postgres import SEARCH_PATH, Postgres

HEARTBEAT_SECONDS, SILENCE_SECONDS = 2.0, 10.0
_RETRY_SECONDS = 1.0
# A backlog grows faster than PostgreSQL's statistics follow, and the planner then sorts all of it for each fetch.
_BY_INDEX = "SET enable_sort = off; SET enable_seqscan = off; SET jit = off"
_OUTAGES = (ConnectorException, psycopg.Error)


def serve(settings: Settings, say: Callable[[str], None], *, allow_unverified: bool = False) -> None:
    """Until SIGTERM or Ctrl-C. Jobs that do not finish within the drain time go back to the queue."""
    for name in ("procrastinate", "psycopg"):  # They log each outage with a traceback, where we say it in a line.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    asyncio.run(_serve(settings, say, allow_unverified))


async def _serve(settings: Settings, say: Callable[[str], None], allow_unverified: bool) -> None:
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
    loop = asyncio.get_running_loop()
    loop.set_exception_handler(_all_but_outages)
    ending: asyncio.Queue[str | None] = asyncio.Queue()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(ending.put_nowait, None))

    def quit(why: str) -> None:
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(ending.put_nowait, why)

    worker = Worker(sink.sql, settings._replace(spec=settings.spec._replace(backends=backends)), quit)
    say(f"Working on {experiment!r} in {database.name}. Jobs waiting: {waiting.pop(queue, 0):,}.")
    if waiting:
        say(f"Left alone: {sum(waiting.values()):,} captured for other candidate versions, or under other redaction.")
    working = asyncio.create_task(_keep_working(database, queue, worker, settings))
    working.add_done_callback(lambda _: ending.put_nowait(None))
    try:
        why = await ending.get()
        working.cancel()
        with suppress(asyncio.CancelledError):
            await working
    finally:
        worker.close()
    if why:
        raise ShadowlaneError(why)


async def _keep_working(database: Postgres, queue: str, worker: Worker, settings: Settings) -> None:
    async def configure(connection: psycopg.AsyncConnection) -> None:
        await connection.set_autocommit(True)  # Each of its calls is one statement.
        await connection.execute(f"{SEARCH_PATH}; {_BY_INDEX}")

    async def run(context: procrastinate.JobContext) -> None:
        assert context.job.id
        await asyncio.wrap_future(worker.take(context.job.id, context.job.priority))

    log, this_task = OnceLog(), asyncio.current_task()
    while this_task and not this_task.cancelling():  # An outage during the drain takes the cancellation's place.
        connector = procrastinate.PsycopgConnector(
            pool_factory=_unchecked_pool,
            kwargs=database.parameters,
            configure=configure,
            min_size=1,
            max_size=3,
            timeout=5,
            reconnect_timeout=5,
        )
        app = procrastinate.App(connector=connector)
        app.task(name=jobs.TASK, pass_context=True, retry=True)(run)
        rescue = None
        try:
            await asyncio.to_thread(database.read, lambda connection: connection.exec_driver_sql("SELECT 1"))
            async with app.open_async():
                rescue = asyncio.create_task(_rescue(app, queue))
                await app.run_worker_async(
                    queues=[queue],
                    concurrency=2 * settings.concurrency,  # As many again are being loaded or stored.
                    delete_jobs="always",
                    install_signal_handlers=False,
                    shutdown_graceful_timeout=settings.drain_timeout,
                    fetch_job_polling_interval=_RETRY_SECONDS,
                    update_heartbeat_interval=HEARTBEAT_SECONDS,
                    stalled_worker_timeout=SILENCE_SECONDS,
                )
        except (*_OUTAGES, ShadowlaneError):
            log.once(f"The connection to {database.name} was lost. The worker goes on when it is back.")
        finally:
            if rescue:
                rescue.cancel()
        await asyncio.sleep(0 if this_task.cancelling() else _RETRY_SECONDS)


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
    # Procrastinate's listener can outlive the pool that an outage closed.
    if not isinstance(context.get("exception"), (*_OUTAGES, AppNotOpen)):
        loop.default_exception_handler(context)
