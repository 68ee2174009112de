import asyncio
import json
import resource
from collections import Counter
from contextlib import asynccontextmanager
from http.client import HTTPConnection
from types import SimpleNamespace

import aiohttp
import psutil
import pytest
from aiohttp import web

from tests.llm import provider as wire
from tests.promises import eventually
from tests.proxy.test_forwarding import CHAT, REQUEST, STREAMED

EVENTS = wire.chat("old", "Hello", [])[1]
HARD = resource.getrlimit(resource.RLIMIT_NOFILE)[1]


def limited(soft, hard):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))}


@pytest.fixture(autouse=True)
def files_for_the_clients_and_the_upstream():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(HARD, 8192), HARD))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


@asynccontextmanager
async def held_streams():
    """An upstream whose streams stop after their first event until `release`, and a client that never hangs up."""
    made = SimpleNamespace(release=asyncio.Event(), begun=asyncio.Semaphore(0))

    async def answer(request):
        await request.read()
        await (response := web.StreamResponse(headers={"content-type": "text/event-stream"})).prepare(request)
        await response.write(EVENTS[0])
        await made.release.wait()
        await response.write_eof(b"".join(EVENTS[1:]))
        return response

    async def ask(proxy):
        async with session.post(proxy.url + CHAT, json=STREAMED) as response:
            first = await response.content.readany()
            made.begun.release()
            return response.status, first + await response.content.read()

    await (runner := web.ServerRunner(web.Server(answer))).setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
    made.url, made.ask = f"http://127.0.0.1:{runner.addresses[0][1]}", ask
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=3600)) as session:
        yield made
    await runner.cleanup()


@pytest.mark.skipif(HARD < 8192, reason="needs a hard limit of 8,192 open files")
def test_2000_streams_are_open_at_once_under_the_usual_soft_limit(start_proxy, provider):
    async def stream():
        async with held_streams() as upstream:
            proxy = start_proxy(upstream.url, "--candidate-url", provider.url, rate=0.02, **limited(1024, HARD))
            replies = asyncio.gather(*(upstream.ask(proxy) for _ in range(2000)))
            for _ in range(2000):
                await upstream.begun.acquire()
            upstream.release.set()
            return proxy, Counter(await replies)

    proxy, replies = asyncio.run(stream())
    ledger, _ = proxy.stop()
    assert replies == {(200, b"".join(EVENTS)): 2000}
    assert (ledger.seen, ledger.processed + ledger.not_sampled) == (2000, 2000)
    assert "open files" not in proxy.log.lower()


def test_under_a_low_hard_limit_mirroring_gives_way_and_every_client_is_served(start_proxy, provider):
    async def stream():
        async with held_streams() as upstream:
            proxy = start_proxy(upstream.url, "--candidate-url", provider.url, "--concurrency", 99, **limited(128, 128))
            replies, log = asyncio.gather(*(upstream.ask(proxy) for _ in range(300))), ""
            while "any others wait" not in log or "excluded as open_files" not in log:
                log += await asyncio.to_thread(proxy.process.stderr.readline)
            upstream.release.set()
            return proxy, log, Counter(await replies)

    proxy, log, replies = asyncio.run(stream())
    assert replies == {(200, b"".join(EVENTS)): 300}
    assert "With 128 open files, --concurrency is lowered to 8." in log
    ledger, _ = proxy.stop()
    assert (ledger.excluded, ledger.losses) == ({"open_files": 300 - ledger.processed}, {})


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_NOFILE"), reason="needs to change another process's limit")
def test_with_no_file_left_a_request_gets_a_503_and_a_newcomer_waits(start_proxy, provider):
    reply = json.dumps(wire.chat("old", "Hello", [])[0]).encode()
    provider.intercept = lambda to, _: to.whole(200, reply, [("Connection", "close")])
    proxy = start_proxy(provider.url)
    proxy.http.post(CHAT, json=REQUEST).raise_for_status()
    eventually(lambda: 'processed_total{experiment="proxy"} 1.0' in proxy.http.get("/shadowlane/metrics").text)
    process = psutil.Process(proxy.process.pid)
    before = process.rlimit(psutil.RLIMIT_NOFILE)
    process.rlimit(psutil.RLIMIT_NOFILE, (3, before[1]))
    (newcomer := HTTPConnection("127.0.0.1", proxy.port, timeout=30)).request("GET", "/shadowlane/health")
    refused = proxy.http.post(CHAT, json=REQUEST)
    process.rlimit(psutil.RLIMIT_NOFILE, before)
    assert (refused.status_code, newcomer.getresponse().status) == (503, 200)
    proxy.http.post(CHAT, json=REQUEST).raise_for_status()
    ledger, _ = proxy.stop()
    assert (ledger.excluded, ledger.enqueued) == ({"open_files": 1}, 2)
    assert "answers 503" in proxy.log
    assert "could not accept a client, and tries again" in proxy.log
