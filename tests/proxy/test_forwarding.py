import asyncio
import gzip
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import aiohttp
import httpx2
import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from shadowlane.llm.wire.paths import api_at
from shadowlane.proxy.forward import Forwarder
from tests.llm import provider as wire
from tests.promises import eventually

CHAT = "/v1/chat/completions"
REQUEST = {"model": "old", "messages": [{"role": "user", "content": "Hi"}]}
STREAMED = REQUEST | {"stream": True}


def named(headers):
    """The letter case of a header's name means nothing."""
    return [(name.lower(), value) for name, value in headers if name != "Date"]


def raw(port, method, target, headers=(), body=None):
    """With no header of the client library's own but Host."""
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    connection.putrequest(method, target, skip_accept_encoding=True)
    for name, value in [*headers, *([("Content-Length", len(body))] if body else [])]:
        connection.putheader(name, value)
    connection.endheaders(body)
    response = connection.getresponse()
    return response.status, named(response.getheaders()), response.read()


@pytest.mark.parametrize("rate", [0, 1])
def test_both_directions_are_what_they_would_be_without_the_proxy(start_proxy, provider, rate):
    proxy, direct = start_proxy(provider.url, rate=rate), int(provider.url.rpartition(":")[2])
    odd = b'{ "temperature" :1.50,"model":"old",\n"messages":[{"role":"user","content":"\\u00e9"}] }'
    packed = gzip.compress(json.dumps(wire.chat("old", "Packed", [])[0]).encode())
    cookies = [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("X-Request-Id", "r")]
    asked = [("Authorization", "Bearer k"), ("X-Twice", "1"), ("x-twice", "2"), ("Content-Type", "application/json")]
    cases = [
        (("POST", CHAT, asked, odd), (200, packed, [("Content-Encoding", "gzip"), *cookies])),
        (
            ("POST", CHAT, [("Content-Encoding", "gzip")], gzip.compress(odd)),
            (429, b"\xff not json", [("Retry-After", "7")]),
        ),
        (("POST", CHAT, [], b"{ not json"), (400, b"{}")),
        (("PUT", "/v1/a%2Fb//../c?q=%20+&q=2", [], bytes(range(256)) * 4096), (201, bytes(range(256)) * 4096)),
        (("GET", "/health"), (302, b"", [("Location", "/elsewhere")])),
        (("HEAD", "/v1/models"), (200, b"12345")),
    ]
    for request, reply in cases:
        provider.intercept = lambda to, seen, reply=reply: seen.json.get("model") != "new" and to.whole(*reply)
        assert raw(proxy.port, *request) == raw(direct, *request)
        through, straight = [each for each in provider.seen if each.json.get("model") != "new"][-2:]
        assert (through.method, through.path, through.body) == (straight.method, straight.path, straight.body)
        assert named(through.headers.items()) == named(straight.headers.items())
    ledger, records = proxy.stop()
    assert (ledger.seen, ledger.excluded) == (6, {"unreadable_request": 1, "unsupported_route": 3} if rate else {})
    outcomes = {each["primary"]["output"] or each["primary"]["error"]["type"] for each in records}
    assert outcomes == ({"Packed", "HTTP429"} if rate else set())


@pytest.mark.parametrize(
    ("suffix", "asked", "arrived"),
    [
        ("", CHAT, CHAT),
        ("/", CHAT, CHAT),
        ("/v1", CHAT, CHAT),
        ("/v1/", "/chat/completions", CHAT),
        ("/v1", "/v1/messages", "/v1/messages"),
        ("/v1/account/openai", CHAT, "/v1/account/openai/chat/completions"),
        ("/v1/account/anthropic", "/v1/messages", "/v1/account/anthropic/v1/messages"),
    ],
)
def test_the_upstream_may_be_given_with_or_without_its_version(suffix, asked, arrived):
    async def addressed():
        forwarder = Forwarder(httpx2.URL(f"http://upstream.test{suffix}"), sampler=None)
        await forwarder.close()
        return forwarder._url(request := make_mocked_request("POST", asked)), api_at(request.path)

    api = "anthropic" if "messages" in asked else "chat"
    assert asyncio.run(addressed()) == (f"http://upstream.test{arrived}", api)


def test_the_primary_and_the_candidate_both_go_to_the_upstreams_path_and_query(start_proxy, provider):
    proxy = start_proxy(f"{provider.url}/v1beta/openai?k=1")
    proxy.http.post(f"{CHAT}?x=2", json=REQUEST).raise_for_status()
    assert proxy.stop()[0].processed == 1
    assert [each.path for each in provider.seen] == ["/v1beta/openai/chat/completions?x=2&k=1"] * 2


@pytest.mark.quick
def test_a_stream_is_forwarded_as_it_arrives_and_split_characters_are_mended(start_proxy, provider):
    whole, arrived = b"".join(wire.chat("old", "你好, Grüße", [])[1]), threading.Semaphore(0)
    cut = whole.index("你".encode()) + 1

    def pieces():
        for piece in (whole[:3], whole[3:cut], whole[cut : cut + 1], whole[cut + 1 :]):
            yield piece
            assert arrived.acquire(timeout=30)

    provider.intercept = lambda to, seen: seen.json.get("stream") and to.stream(pieces())
    proxy, received = start_proxy(provider.url), b""
    with proxy.http.stream("POST", CHAT, json=STREAMED) as response:
        for chunk in response.iter_raw():
            received += chunk
            arrived.release()
    assert (received, proxy.stop()[1][0]["primary"]["output"]) == (whole, "你好, Grüße")


def test_a_stream_that_breaks_breaks_for_the_client_and_is_a_failed_primary(start_proxy, provider):
    half = wire.chat("old", "Hello", [])[1][:1]
    provider.intercept = lambda to, seen: seen.json.get("stream") and to.stream(half, end=False)
    proxy, received = start_proxy(provider.url), []
    for _ in range(10):
        with proxy.http.stream("POST", CHAT, json=STREAMED) as response, pytest.raises(httpx2.RemoteProtocolError):
            received.extend(response.iter_raw())
    assert b"".join(received) == half[0] * 10
    outcomes = [(each["primary"]["output"], bool(each["primary"]["error"])) for each in proxy.stop()[1]]
    assert outcomes == [(None, True)] * 10


@pytest.mark.parametrize("begun", [False, True])
def test_a_client_that_hangs_up_cancels_the_upstream_call(start_proxy, provider, begun):
    arrived, closed = threading.Event(), threading.Event()

    def wait_for_the_end(to, _):
        if begun:
            to.stream(wire.chat("old", "Hello", [])[1][:1], end=False)
        arrived.set()
        if to.rfile.read(1) == b"":
            closed.set()
        return True

    provider.intercept = wait_for_the_end
    proxy = start_proxy(provider.url)
    connection = HTTPConnection("127.0.0.1", proxy.port)
    connection.request("POST", CHAT, json.dumps(STREAMED))
    assert arrived.wait(30)
    if begun:
        connection.getresponse().close()
    connection.close()
    assert closed.wait(30)
    assert (proxy.stop()[0].excluded, len(provider.seen)) == ({"cancelled": 1}, 1)


def test_an_upstream_that_is_down_is_a_502_and_a_failed_primary(start_proxy, provider):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        proxy = start_proxy(f"http://127.0.0.1:{bound.getsockname()[1]}", "--candidate-url", provider.url)
        assert proxy.http.post(CHAT, json=REQUEST).status_code == 502
        [record] = proxy.stop()[1]
    assert (record["primary"]["error"]["type"], record["candidates"][0]["error"]) == ("ClientConnectorError", None)


def test_over_the_size_limit_a_request_is_served_and_excluded(start_proxy, provider):
    proxy, large = start_proxy(provider.url), json.dumps(REQUEST | {"user": " " * 9 * 2**20}).encode()
    provider.intercept = lambda to, _: to.whole(200, b"{}")
    proxy.http.post(CHAT, content=large).raise_for_status()
    proxy.http.post(CHAT, content=iter([large[:99], large[99:]])).raise_for_status()
    proxy.http.post(CHAT, content=gzip.compress(large), headers={"content-encoding": "gzip"}).raise_for_status()
    assert [each.body == large for each in provider.seen] == [True, True, False]
    assert proxy.stop()[0].excluded == {"too_large": 3}


def test_a_stalled_candidate_on_the_same_host_holds_up_nothing_and_every_drop_is_counted(
    start_proxy, provider, stalled
):
    provider.intercept = lambda _, seen: seen.json["model"] == "new" and not stalled()
    proxy = start_proxy(provider.url, "--capacity", 50, "--drain-timeout", 0.2)
    assert {proxy.http.post(CHAT, json=REQUEST).status_code for _ in range(600)} == {200}
    assert 'shadowlane_pending{experiment="proxy"} 50.0' in proxy.http.get("/shadowlane/metrics").text
    eventually(lambda: len(provider.asked("new")) == 4)  # The second process runs at low priority.
    ledger, _ = proxy.stop()
    assert (ledger.losses, ledger.unclean_stops) == ({"queue_full": 550}, 0)
    assert (ledger.processed, ledger.lost_runs) == (50, {"drain_timeout": 50})
    assert len(provider.asked("new")) == 4


def test_sigterm_lets_the_requests_in_flight_finish_and_shadows_them(start_proxy, provider, stalled):
    provider.intercept = lambda _, seen: seen.json["model"] == "old" and not stalled()
    proxy = start_proxy(provider.url)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(proxy.http.post, CHAT, json=STREAMED)
        assert stalled.started.wait(30)
        proxy.process.terminate()
        with pytest.raises(ConnectionError):  # noqa: PT012
            while True:
                socket.create_connection(("127.0.0.1", proxy.port)).close()
        stalled.release.set()
        assert reply.result().text.endswith("[DONE]\n\n")
    assert proxy.process.wait(30) == 0
    assert proxy.stop()[0].processed == 1


def test_a_websocket_passes_through(start_proxy):
    async def echo(request):
        await (socket := web.WebSocketResponse(protocols=["realtime"])).prepare(request)
        await socket.send_str(f"{request.headers['authorization']} {await socket.receive_str()}")
        await socket.close(code=4001)
        return socket

    async def talk():
        await (runner := web.ServerRunner(web.Server(echo))).setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        proxy = start_proxy(f"http://127.0.0.1:{runner.addresses[0][1]}")
        async with aiohttp.ClientSession(headers={"authorization": "key"}) as session:
            socket = await session.ws_connect(f"{proxy.url}/v1/realtime", protocols=["realtime"])
            await socket.send_str("hello")
            heard = socket.protocol, await socket.receive_str(), (await socket.receive()).data
        await runner.cleanup()
        return heard, proxy.stop()[0].excluded

    assert asyncio.run(talk()) == (("realtime", "key hello", 4001), {"unsupported_route": 1})


def test_a_refused_websocket_keeps_its_status_and_headers(start_proxy, provider):
    provider.intercept = lambda to, _: to.whole(429, b'{"error": "quota"}', [("Retry-After", "7")])
    asked = [("Connection", "Upgrade"), ("Upgrade", "websocket"), ("Anthropic-Version", "1")]
    status, headers, body = raw(start_proxy(f"{provider.url}/v1/gateway").port, "GET", "/v1/live", asked)
    assert (status, dict(headers)["retry-after"], body) == (429, "7", b"")
    assert provider.seen[0].path == "/v1/gateway/v1/live"


def test_a_refusal_half_way_through_an_upload_reaches_the_client_and_no_part_is_sent_twice(start_proxy):
    refusal = b"HTTP/1.1 413 Too Large\r\nContent-Length: 4\r\n\r\nLess"
    with socket.create_server(("127.0.0.1", 0)) as upstream:
        proxy, got = start_proxy(f"http://127.0.0.1:{upstream.getsockname()[1]}", rate=0), []
        upstream.settimeout(30)
        for reply in (b"", refusal):
            connection = HTTPConnection("127.0.0.1", proxy.port, timeout=30)
            connection.request("PUT", "/v1/file", b"x" * 9000, {"Content-Length": 2**20})
            with upstream.accept()[0] as accepted:
                assert accepted.recv(3) == b"PUT"
                accepted.sendall(reply)
            got.append(((response := connection.getresponse()).status, response.read()))
    assert (got[0][0], got[1]) == (502, (413, b"Less"))
