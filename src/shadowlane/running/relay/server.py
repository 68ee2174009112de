"""In the service: answer a child's HTTP requests, by refusing them or by sending them on with the real key."""

import re
import socket
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

import httpx2
import msgspec

from shadowlane.llm.client import ModelClient
from shadowlane.llm.http_call import MAX_WIRE_BYTES, HttpCall, without_keys
from shadowlane.llm.wire.relayed import Relayed, is_usage_alone
from shadowlane.recording.log import OnceLog
from shadowlane.running.relay.meter import Meter
from shadowlane.running.relay.routing import RelayError, route
from shadowlane.threads import start_daemon

MOST_CONNECTIONS = 256  # Of one child. Each takes a thread and a descriptor in the service.

_MOST_HEADERS, _LONGEST_HEADER = 100, 2**16
_RETURNED = ("content-type", "retry-after", "retry-after-ms", "x-should-retry", "x-request-id", "request-id")
_AFTER_EVENT = re.compile(rb"(?<=\n\n)|(?<=\r\n\r\n)")


class Relay:
    """One candidate's connections to the providers."""

    def __init__(self, timeout: float, log: OnceLog) -> None:
        self.client, self.timeout, self.log = ModelClient(pause_on_429=True), httpx2.Timeout(timeout), log
        self.refused_fields: dict[str, set[str]] = {}  # By URL: what its server does not let us add to a request.

    def serve(self, channel: socket.socket | None, meter: Meter) -> "ChildRelay":
        """Answer the connections that one child hands over."""
        return ChildRelay(self, channel, meter)


class ChildRelay:
    """The relay's side of one child. A call counts against whatever `meter` is when it begins."""

    def __init__(self, relay: Relay, channel: socket.socket | None, meter: Meter) -> None:
        self.relay, self.meter = relay, meter
        self._free = threading.Semaphore(MOST_CONNECTIONS)
        if channel:
            start_daemon("relay", self._accept, channel.dup())

    def _accept(self, channel: socket.socket) -> None:
        channel.setblocking(True)
        with channel, suppress(OSError):
            while (received := socket.recv_fds(channel, 1, 1))[0]:
                for descriptor in received[1]:
                    connection = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, descriptor)
                    connection.set_inheritable(False)
                    self._start(connection)

    def _start(self, connection: socket.socket) -> None:
        if not self._free.acquire(blocking=False):
            connection.close()
            return
        try:
            start_daemon("relay", self._serve, connection)
        except RuntimeError:  # A process that is exiting may not be able to start a thread.
            self.meter.lost = "cut_short"
            self._free.release()
            connection.close()

    def _serve(self, connection: socket.socket) -> None:
        try:
            with connection, suppress(OSError):
                connection.setblocking(True)
                _Handler(connection, ("", 0), self)  # type: ignore[arg-type]
        except Exception as error:
            self.meter.lost = "internal_error"
            self.relay.log.bug(error)
        finally:
            self._free.release()


class _Handler(BaseHTTPRequestHandler):
    """The requests of one connection."""

    protocol_version = "HTTP/1.1"
    rbufsize = wbufsize = 2**16  # Most replies then leave in one piece, and wake the child once.
    server: Any  # The `ChildRelay`.
    raw_requestline: bytes

    def log_message(self, *_: Any) -> None:
        pass

    def parse_request(self) -> bool:
        """The standard library reads headers with its mail parser, which takes a sixth of the relay's time."""
        words = self.raw_requestline.decode("latin-1").split()
        self._headers: dict[str, str] = {}
        for _line in range(_MOST_HEADERS if len(words) == 3 else 0):
            name, _, value = self.rfile.readline(_LONGEST_HEADER).decode("latin-1").partition(":")
            if name in ("\r\n", "\n"):
                self.command, self.path, self.request_version = words
                self.requestline, self.close_connection = "", self._headers.get("connection", "").lower() == "close"
                return True
            self._headers[name.lower()] = value.strip()
        self.close_connection = True
        return False

    def _answer(self) -> None:
        meter: Meter = self.server.meter
        headers = self._headers
        try:
            call, request = route(self.command, self.path, headers, self._body())
            if refusal := meter.begin(call, retried=headers.get("x-stainless-retry-count", "0") != "0"):
                raise RelayError(refusal)
        except RelayError as error:
            if error.attempt:
                meter.journal.block(error.attempt)
            self._refuse(400, f"shadowlane's relay refused this request. {error}")
            return
        try:
            self._forward(call, request)
        finally:
            meter.end(call)  # Before the reply's last bytes leave, so that the next call meets the new total.

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = _answer

    def _body(self) -> bytes:
        length = self._headers.get("content-length", "0")
        if "transfer-encoding" in self._headers or not re.fullmatch("[0-9]{1,12}", length):
            self.close_connection = True
            return b""
        body = self.rfile.read(min(int(length), MAX_WIRE_BYTES + 1))
        for left in range(int(length) - len(body), 0, -(2**20)):  # A client reads no reply before it has sent all.
            if not self.rfile.read(min(left, 2**20)):
                break
        return body

    def _forward(self, call: HttpCall, request: Relayed, left_out: Collection[str] = ()) -> None:
        relay: Relay = self.server.relay
        left_out = {*left_out, *relay.refused_fields.get(call.url, ())}
        added = {name: value for name, value in request.additions.items() if name not in left_out}
        body, began = msgspec.json.encode(request.request | added), False
        try:
            with closing(relay.client.open(call, relay.timeout, body)) as response:
                headers = [(name, response.headers[name]) for name in _RETURNED if name in response.headers]
                if response.status_code == 200 and left_out:
                    relay.refused_fields[call.url] = left_out
                if response.status_code == 200 and "event-stream" in response.headers.get("content-type", ""):
                    began = True
                    chunks = _received(call, response)
                    self._stream(headers, _without_usage(chunks) if "stream_options" in added else chunks)
                    return
                reply = b"".join(_received(call, response))
        except httpx2.HTTPError as error:
            call.fail(error)
            self.close_connection = True  # The SDK then sees what it would have seen without a relay.
            if not began:
                self._refuse(502, f"shadowlane's relay got no reply from the provider: {type(error).__name__}.")
            return
        status = response.status_code
        if status in (400, 422) and (fields := [name for name in added if re.search(rf"\b{name}\b".encode(), reply)]):
            call.received.clear()
            self._forward(call, request, {*left_out, *fields})
        elif status in (401, 403) or 300 <= status < 400:  # Servers quote a key that they refuse, whole or in part.
            self._refuse(max(status, 400), f"The provider answered {status}. Check the service's key and base URL.")
        else:
            masked = reply if status == 200 else without_keys(reply.decode(errors="replace"), call.keys).encode()
            self._whole(status, headers, masked)

    def _refuse(self, status: int, message: str) -> None:
        error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
        self._whole(status, [("content-type", "application/json")], msgspec.json.encode(error))

    def _whole(self, status: int, headers: list[tuple[str, str]], body: bytes) -> None:
        self._start(status, [*headers, ("content-length", str(len(body)))])
        self.wfile.write(body)

    def _stream(self, headers: list[tuple[str, str]], chunks: Iterable[bytes]) -> None:
        self._start(200, [*headers, ("transfer-encoding", "chunked")])
        for chunk in filter(None, chunks):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.wfile.flush()
        self.wfile.write(b"0\r\n\r\n")

    def _start(self, status: int, headers: list[tuple[str, str]]) -> None:
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value.encode("ascii", "replace").decode())
        self.end_headers()


def _received(call: HttpCall, response: httpx2.Response) -> Iterator[bytes]:
    """We ask for no compression, and without it the library's decoding steps only cost time."""
    chunks: Any = response.iter_bytes() if "content-encoding" in response.headers else response.stream
    for chunk in chunks:
        call.receive(chunk)
        yield chunk
    call.read_to_end = True


def _without_usage(chunks: Iterable[bytes]) -> Iterator[bytes]:
    unfinished = b""
    for chunk in chunks:
        *events, unfinished = _AFTER_EVENT.split(unfinished + chunk)
        yield b"".join(each for each in events if not is_usage_alone(each))
    yield unfinished
