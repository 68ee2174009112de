"""The proxy's process: listening, its own two routes, and stopping."""

import asyncio
import gc
import logging
import signal
from collections.abc import Callable

import httpx2
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from shadowlane.capture.lifetime import Lifetime
from shadowlane.capture.settings import Settings
from shadowlane.capture.shadow import disabled
from shadowlane.errors import ShadowlaneError
from shadowlane.proxy import open_files
from shadowlane.proxy.dispatcher import ProxyDispatcher
from shadowlane.proxy.event_loop import EventLoop
from shadowlane.proxy.forward import HEADER_LIMITS, Forwarder
from shadowlane.proxy.listener import Listener
from shadowlane.proxy.metrics import ProxyMetrics
from shadowlane.proxy.run_counts import RunCounts

HEALTH, METRICS = "/shadowlane/health", "/shadowlane/metrics"  # Any other path may be the upstream's.
_log = logging.getLogger("shadowlane.proxy")


def serve(settings: Settings, upstream: httpx2.URL, host: str, port: int, ready: Callable[[str], None]) -> None:
    """Until SIGTERM or Ctrl-C. The requests in flight are then finished, and the queue is drained."""
    limit = open_files.raise_limit()
    workers = min(settings.concurrency, open_files.most_workers(limit))
    lifetime = Lifetime(settings._replace(concurrency=workers), ProxyDispatcher)

    def announce(url: str) -> None:
        ready(url)
        if workers < settings.concurrency:
            _log.warning(f"With {limit} open files, --concurrency is lowered to {workers}. {open_files.ADVICE}")

    if disabled():
        lifetime.sampler.disable()
    try:
        with asyncio.Runner(loop_factory=EventLoop) as runner:
            room = open_files.most_clients(limit)
            runner.run(_serve(lifetime, settings.spec.experiment, upstream, (host, port), room, announce))
    finally:
        lifetime.close()


async def _serve(
    lifetime: Lifetime,
    experiment: str,
    upstream: httpx2.URL,
    address: tuple[str, int],
    room: int,
    ready: Callable[[str], None],
) -> None:
    forwarder, loop = Forwarder(upstream, lifetime.sampler), asyncio.get_running_loop()

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        if request.path == HEALTH:
            return web.json_response({"status": "ok"})
        if request.path == METRICS:
            text = generate_latest(_metrics(lifetime, experiment))
            return web.Response(body=text, headers={"content-type": CONTENT_TYPE_PLAIN_0_0_4})
        return await forwarder.handle(request, crowded=server.crowded())

    # aiohttp would log a malformed request with the line at fault, which may be the one with the key.
    _log.addFilter(_without_detail)
    server = Listener(
        handle, room, handler_cancellation=True, auto_decompress=False, access_log=None, logger=_log, **HEADER_LIMITS
    )
    runner = web.ServerRunner(server, shutdown_timeout=0.1)
    await runner.setup()
    stop = asyncio.Event()
    try:
        try:
            host, port = await server.listen(*address)
        except (OSError, UnicodeError) as error:
            where, cause = ":".join(map(str, address)), getattr(error, "strerror", None) or error
            raise ShadowlaneError(f"Cannot listen on {where}: {cause}. Pass another --port or --host.") from None
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        if not disabled():
            lifetime.start()
        gc.freeze()  # The collector need not walk the modules again, while every request waits.
        ready(f"http://{f'[{host}]' if ':' in host else host}:{port}")
        await stop.wait()
        stop.clear()
        await server.stop_listening()
        await forwarder.idle(or_until=stop)  # A second signal does not wait.
    finally:
        await runner.cleanup()
        await forwarder.close()


def _metrics(lifetime: Lifetime, experiment: str) -> ProxyMetrics:
    ledger, dispatcher = lifetime.queue.counters(), lifetime.dispatcher
    if isinstance(dispatcher, ProxyDispatcher):
        return ProxyMetrics(experiment, ledger, lifetime.sampler.rate, dispatcher.run_counts)
    return ProxyMetrics(experiment, ledger, 0, RunCounts([]))  # It is disabled.


def _without_detail(record: logging.LogRecord) -> bool:
    if record.exc_info and record.exc_info[0]:
        record.msg = (
            f"A request failed with {record.exc_info[0].__name__}. The detail is left out, as it may hold a key."
        )
        record.args, record.exc_info = (), None
    return True
