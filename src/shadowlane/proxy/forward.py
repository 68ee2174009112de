"""One request, passed to the upstream server and back, byte for byte."""

import asyncio
from collections.abc import Mapping
from time import monotonic
from typing import Any

import aiohttp
import httpx2
from aiohttp import web
from yarl import URL

from shadowlane.capture.sampler import Sampler
from shadowlane.llm.addresses import is_versioned, outbound_proxy
from shadowlane.proxy.mirror import TAG_PREFIX, Capture
from shadowlane.proxy.open_files import ADVICE, NONE_LEFT
from shadowlane.proxy.websocket import relay
from shadowlane.recording.log import OnceLog

_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"}
    | {"te", "trailer", "transfer-encoding", "upgrade", "host", "expect"}
)
_BUFFERED_BYTES = 256 * 1024  # A larger request body is passed on as it arrives.
_DESCRIPTOR_SECONDS = 2.0  # How long a request waits for one, if none is left.
_POLL_SECONDS = 0.05
_FAILURES = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
_log = OnceLog()

HEADER_LIMITS: dict[str, Any] = {"max_line_size": 64 * 1024, "max_field_size": 64 * 1024}


class Forwarder:
    """Passes each request to the upstream, over a pool of connections, and counts those in flight."""

    def __init__(self, upstream: httpx2.URL, sampler: Sampler) -> None:
        self._sampler, self._in_flight, self._stopping = sampler, 0, False
        self._base = str(upstream.copy_with(query=None)).rstrip("/")
        self._versioned = {each: is_versioned(upstream, anthropic=each) for each in (False, True)}
        self._query = upstream.query.decode()
        self._session = aiohttp.ClientSession(
            # Servers commonly drop an idle connection after 5 s, and a POST on a dropped one cannot be tried again.
            connector=_Connector(limit=0, keepalive_timeout=4),
            timeout=aiohttp.ClientTimeout(total=None),  # The client's own holds, since hanging up cancels the call.
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            proxy=outbound_proxy(upstream.scheme, upstream.host),
            **HEADER_LIMITS,
        )

    async def idle(self, *, or_until: asyncio.Event) -> None:
        """Waits for the requests in flight. Each reply from now on closes its connection."""
        self._stopping = True
        while self._in_flight and not or_until.is_set():
            await asyncio.sleep(0.01)

    async def close(self) -> None:
        await self._session.close()

    async def handle(self, request: web.BaseRequest, *, crowded: bool) -> web.StreamResponse:
        url = self._url(request)
        capture = Capture.if_sampled(self._sampler, request.method, request.path, url, request.headers)
        if capture and crowded:
            capture.give_way()
        cancelled = False
        self._in_flight += 1
        try:
            if request.headers.get("upgrade", "").lower() == "websocket":
                return await relay(self._session, URL(url, encoded=True), _end_to_end(request.headers), request)
            return await self._forward(request, url, capture)
        except (asyncio.CancelledError, _ClientGoneError):
            cancelled = True
            raise asyncio.CancelledError from None
        except aiohttp.WSServerHandshakeError as refusal:  # aiohttp has thrown its body away.
            kept = [each for each in _end_to_end(refusal.headers or {}) if not each[0].lower().startswith("content-")]
            return web.Response(status=refusal.status, headers=kept)
        except _NoDescriptorError:
            _log.once(f"The proxy answers 503 when it has no open file left to reach its upstream. {ADVICE}")
            if capture:
                capture.give_way()
            return _own_error(503, "The shadowlane proxy has no open file left to reach its upstream. Try again.")
        except _FAILURES as error:
            if capture:
                capture.broke(error)
            cause = f"The shadowlane proxy got no reply from its upstream: {type(error).__name__}."
            return _own_error(502, f"{cause} Check --upstream, and that the server runs.")
        finally:
            self._in_flight -= 1
            if self._stopping:
                request.protocol.close()
            if capture:
                capture.end(cancelled=cancelled)

    def _url(self, request: web.BaseRequest) -> str:
        target = request.rel_url.raw_path_qs if request.raw_path[:1] != "/" else request.raw_path
        anthropic = target.startswith("/v1/messages") or "anthropic-version" in request.headers
        if self._versioned[anthropic] and target.startswith("/v1/"):
            target = target[3:]
        return (
            f"{self._base}{target}{'&' if '?' in target else '?'}{self._query}" if self._query else self._base + target
        )

    async def _forward(self, request: web.BaseRequest, url: str, capture: Capture | None) -> web.StreamResponse:
        if request.headers.get("expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            request.writer.output_size = 0
        body: bytes | _Upload | None = None
        if request.body_exists:
            if (request.content_length or _BUFFERED_BYTES) < _BUFFERED_BYTES:
                body = await request.content.read()
                if capture:
                    capture.sent(body)
            else:
                body = _Upload(request.content, capture)
        headers = _end_to_end(request.headers)
        upstream = await self._session.request(
            request.method, URL(url, encoded=True), headers=headers, data=body, allow_redirects=False
        )
        try:
            if capture:
                capture.answered(upstream.status, upstream.headers)
            return await _pass_back(request, upstream, capture)
        finally:
            upstream.release()  # It closes the connection if the body is unread, which cancels the upstream's work.


class _ClientGoneError(Exception):
    pass


class _NoDescriptorError(Exception):
    pass


class _Connector(aiohttp.TCPConnector):
    """Waits a moment if no descriptor is left, since connections that are opening or closing soon give some back."""

    async def connect(self, *arguments: Any, **options: Any) -> aiohttp.connector.Connection:
        deadline = monotonic() + _DESCRIPTOR_SECONDS
        while monotonic() < deadline:
            try:
                return await super().connect(*arguments, **options)
            except OSError as error:
                if error.errno not in NONE_LEFT:
                    raise
            await asyncio.sleep(_POLL_SECONDS)
        raise _NoDescriptorError


def _own_error(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"type": "api_error", "message": message}}, status=status)


async def _pass_back(
    request: web.BaseRequest, upstream: aiohttp.ClientResponse, capture: Capture | None
) -> web.StreamResponse:
    content, headers = upstream.content, _end_to_end(upstream.headers)
    response = web.StreamResponse(status=upstream.status, reason=upstream.reason, headers=headers)
    try:
        if content.is_eof() and not content.exception():
            chunk = content.read_nowait()
            if capture:
                capture.received(chunk)
            response = web.Response(status=upstream.status, reason=upstream.reason, headers=headers, body=chunk)
        await response.prepare(request)
        while not content.at_eof() or content.exception():
            try:
                chunk = await content.readany()
            except _FAILURES as error:
                if capture:
                    capture.broke(error)
                # To end the reply in good order would pass off a part of it as the whole.
                if request.transport:
                    request.transport.close()
                raise _ClientGoneError from None
            if capture:
                capture.received(chunk)
            await response.write(chunk)
        await response.write_eof()
    except ConnectionError:
        raise _ClientGoneError from None
    return response


class _Upload(aiohttp.Payload):
    """A request's body, passed on as it arrives."""

    _consumed = True  # Or aiohttp would try a broken PUT again, with what is left of its body.

    def __init__(self, content: aiohttp.StreamReader, capture: Capture | None) -> None:
        super().__init__(content)
        self._content, self._capture = content, capture

    async def write(self, writer: Any) -> None:
        try:
            async for chunk in self._content.iter_any():
                if self._capture:
                    self._capture.sent(chunk)
                await writer.write(chunk)
            await writer.write_eof()  # If aiohttp did this and it failed, it would cut off the reply.
        except ConnectionError:
            await asyncio.sleep(0)  # The loop's last read comes first, in case the upstream answered and hung up.
            raise

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        raise TypeError("A body that is passed on cannot be read.")


def _end_to_end(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    dropped = _HOP_BY_HOP
    if (named := headers.get("connection", "").lower()) not in ("", "keep-alive", "close"):
        dropped = dropped.union(name.strip() for name in named.split(","))
    spelt: dict[str, str] = {}  # Of a header that is repeated in another letter case, aiohttp would send only the last.
    return [
        (spelt.setdefault(lower, name), value)
        for name, value in headers.items()
        if (lower := name.lower()) not in dropped and not lower.startswith(TAG_PREFIX)
    ]
