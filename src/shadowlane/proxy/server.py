"""The proxy's process: listening, its own two routes, and stopping."""

import asyncio
import logging
import signal
import sys
from collections.abc import Callable

import httpx2
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from shadowlane.capture.lifetime import Lifetime
from shadowlane.capture.settings import Settings
from shadowlane.capture.shadow import disabled
from shadowlane.errors import ShadowlaneError
from shadowlane.proxy.builder_process import BuilderProcess
from shadowlane.proxy.forward import HEADER_LIMITS, Forwarder
from shadowlane.proxy.metrics import LedgerMetrics

if sys.platform == "win32":
    from asyncio import run
else:
    from uvloop import run

HEALTH, METRICS = "/shadowlane/health", "/shadowlane/metrics"  # Any other path may be the upstream's.
_BACKLOG = 2048


def serve(settings: Settings, upstream: httpx2.URL, host: str, port: int, ready: Callable[[str], None]) -> None:
    """Until SIGTERM or Ctrl-C. The requests in flight are then finished, and the queue is drained."""
    lifetime = Lifetime(settings, BuilderProcess)
    if disabled():
        lifetime.sampler.disable()
    try:
        run(_serve(lifetime, settings.spec.experiment, upstream, (host, port), ready))
    finally:
        lifetime.close()


async def _serve(
    lifetime: Lifetime, experiment: str, upstream: httpx2.URL, address: tuple[str, int], ready: Callable[[str], None]
) -> None:
    forwarder, loop = Forwarder(upstream, lifetime.sampler), asyncio.get_running_loop()

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        if request.path == HEALTH:
            return web.json_response({"status": "ok"})
        if request.path == METRICS:
            text = generate_latest(LedgerMetrics(experiment, lifetime.queue.ledger()))
            return web.Response(body=text, headers={"content-type": CONTENT_TYPE_PLAIN_0_0_4})
        return await forwarder.handle(request)

    # aiohttp would log a malformed request with the line at fault, which may be the one with the key.
    log = logging.getLogger("shadowlane.proxy")
    log.addFilter(_without_detail)
    server = web.Server(
        handle, handler_cancellation=True, auto_decompress=False, access_log=None, logger=log, **HEADER_LIMITS
    )
    runner = web.ServerRunner(server, shutdown_timeout=0.1)
    await runner.setup()
    stop = asyncio.Event()
    try:
        site = web.TCPSite(runner, *address, backlog=_BACKLOG)
        try:
            await site.start()
        except (OSError, UnicodeError) as error:
            where, cause = ":".join(map(str, address)), getattr(error, "strerror", None) or error
            raise ShadowlaneError(f"Cannot listen on {where}: {cause}. Pass another --port or --host.") from None
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        if not disabled():
            lifetime.start()
        host, port = runner.addresses[0][:2]
        ready(f"http://{f'[{host}]' if ':' in host else host}:{port}")
        await stop.wait()
        stop.clear()
        await site.stop()
        await forwarder.idle(or_until=stop)  # A second signal does not wait.
    finally:
        await runner.cleanup()
        await forwarder.close()


def _without_detail(record: logging.LogRecord) -> bool:
    if record.exc_info and record.exc_info[0]:
        record.msg, record.args, record.exc_info = f"A request failed with {record.exc_info[0].__name__}.", (), None
    return True
