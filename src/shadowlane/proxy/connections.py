"""The second process's connections to a candidate's server.

httpx2 takes a third of that process's time, most of it in a parser that is written in Python. Here httpcore2 still
connects and does TLS, and httpx2 still decompresses, but llhttp reads the reply. A call ends within its timeout, so its
caller needs no second thread to wait for it.
"""

import re
import socket
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from time import monotonic
from typing import NamedTuple

import httpcore2
import httptools
import httpx2

from shadowlane.llm.addresses import outbound_proxy
from shadowlane.llm.connections import IDLE_SECONDS, Connections, Response, with_own_headers
from shadowlane.threads import CallThreads, StuckError

_READ_BYTES = 64 * 1024
_MOST_HEAD_BYTES = 100 * 1024  # Of headers, trailers and anything else between two parts of a body.
_SLACK_SECONDS = 0.01  # A timeout may be so much too long, since to set a socket's is a system call.
_PLAIN_HEADERS = re.compile(r"(?:[\w-]+: [ -~]*\r\n)*", re.ASCII)
_NETWORK = (httpcore2.NetworkError, httpcore2.TimeoutException)
_Idle = deque[tuple[httpcore2.NetworkStream, float]]  # Connections, each with the time when it is too old to use.


class _Address(NamedTuple):
    secure: bool
    host: str
    port: int


class DirectConnections(Connections):
    """It leaves to httpx2 any request that goes through an outbound proxy, or that has an unusual header."""

    def __init__(self) -> None:
        super().__init__()
        self._idle: defaultdict[_Address, _Idle] = defaultdict(deque)
        self._tls = httpx2.create_ssl_context()
        self._tls.set_alpn_protocols(["http/1.1"])
        self._connecting = CallThreads(0)  # The look-up of a name has no timeout.
        self._busy: set[socket.socket] = set()
        self._stopped = False

    def keeps_time(self, url: str, headers: dict[str, str]) -> bool:
        address, netloc, _ = _split(url)
        return address is not None and _lines(with_own_headers(headers, netloc, b"")) is not None

    def fetch(self, url: str, headers: dict[str, str], body: bytes, timeout: httpx2.Timeout) -> Response:
        """The timeout for reading is that of the whole call."""
        address, netloc, target = _split(url)
        if address is None or (lines := _lines(with_own_headers(headers, netloc, body))) is None:
            return self.post(url, headers, body, timeout)
        assert timeout.read is not None
        deadline = monotonic() + timeout.read
        try:
            stream = self._reused(address) or self._connecting.call(
                partial(self._connected, address, timeout.connect), max(timeout.connect or 0, timeout.read)
            )
        except _NETWORK as error:
            raise _in_httpx2(error) from None
        except StuckError:
            raise httpx2.TimeoutException("No connection was made in time.") from None
        reply = _Reply(stream, self._idle[address], self._busy, deadline)
        try:
            if self._stopped:
                raise httpx2.WriteError("The connections are stopped.")
            reply.ask(f"POST {target} HTTP/1.1\r\n{lines}\r\n".encode() + body)
        except BaseException:
            reply.close()
            raise
        return reply

    def stop(self) -> None:
        self._stopped = True
        self._connecting.stop()
        for each in self._busy.copy():
            with suppress(OSError):
                socket.socket.shutdown(each, socket.SHUT_RDWR)  # Beneath TLS, which another thread is using.

    def close(self) -> None:
        super().close()
        self._connecting.stop()
        for idle in list(self._idle.values()):
            with suppress(IndexError):
                while True:
                    idle.pop()[0].close()

    def _reused(self, address: _Address) -> httpcore2.NetworkStream | None:
        """An idle connection that has something to read was closed by its server."""
        with suppress(IndexError):
            while True:
                stream, expires = self._idle[address].popleft()
                if monotonic() < expires and not stream.get_extra_info("is_readable"):
                    return stream
                stream.close()
        return None

    def _connected(self, address: _Address, timeout: float | None) -> httpcore2.NetworkStream:
        stream = httpcore2.SyncBackend().connect_tcp(address.host, address.port, timeout)
        return stream.start_tls(self._tls, address.host, timeout) if address.secure else stream


class _Reply:
    """One reply as it arrives. The parser calls the methods whose names begin with `on_`."""

    def __init__(self, stream: httpcore2.NetworkStream, idle: _Idle, busy: set[socket.socket], deadline: float) -> None:
        self._stream, self._idle, self._busy, self._deadline = stream, idle, busy, deadline
        self._socket: socket.socket = stream.get_extra_info("socket")
        busy.add(self._socket)
        self.status_code, self.headers = 0, dict[str, str]()
        self._parts, self._since_part = deque[bytes](), 0
        self._whole, self._reusable = False, True
        self._parser = httptools.HttpResponseParser(self)
        # As httpx2 does, it takes lines that end in "\n" alone, and a length beside chunks.
        self._parser.set_dangerous_leniencies(
            lenient_optional_cr_before_lf=True, lenient_chunked_length=True, lenient_spaces_after_chunk_size=True
        )

    def ask(self, request: bytes) -> None:
        """Send the request, and read as far as the end of the headers."""
        try:
            self._set_timeout()
            self._socket.sendall(request)
        except TimeoutError:
            raise httpx2.WriteTimeout("The request was not sent in time.") from None
        except OSError:  # A server that refuses an upload may answer and hang up before its end.
            self._reusable = False
        while not self.status_code:
            self._read()

    def iter_bytes(self) -> Iterator[bytes]:
        if encoding := self.headers.get("content-encoding"):
            return httpx2.Response(
                200, headers={b"content-encoding": encoding.encode()}, content=self._body()
            ).iter_bytes()
        return self._body()

    def close(self) -> None:
        del self._parser  # The two refer to each other.
        self._busy.discard(self._socket)
        if self._whole and self._reusable:
            self._idle.append((self._stream, monotonic() + IDLE_SECONDS))
        else:
            self._stream.close()

    def _body(self) -> Iterator[bytes]:
        while self._parts or not self._whole:
            if self._parts:
                yield self._parts.popleft()
            else:
                self._read()

    def _set_timeout(self) -> None:
        left = max(0.001, self._deadline - monotonic())
        if not left <= (self._socket.gettimeout() or 0) <= left + _SLACK_SECONDS:
            self._socket.settimeout(left + _SLACK_SECONDS / 2)

    def _read(self) -> None:
        if monotonic() > self._deadline:
            raise httpx2.ReadTimeout("The reply was not whole in time.")
        if self._since_part > _MOST_HEAD_BYTES:
            raise httpx2.RemoteProtocolError("The reply's headers are too long.")
        try:
            self._set_timeout()
            data = self._socket.recv(_READ_BYTES)
            self._since_part += len(data)
            self._parser.feed_data(data)
        except OSError as error:
            raise (httpx2.ReadTimeout if isinstance(error, TimeoutError) else httpx2.ReadError)(str(error)) from None
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._reusable = False
            if not self._whole:
                raise httpx2.RemoteProtocolError("The reply is not valid HTTP.") from None
        if not data:
            if not self.status_code or self.headers.keys() & {"content-length", "transfer-encoding"}:
                raise httpx2.RemoteProtocolError("The server hung up before its reply was whole.")
            self._whole, self._reusable = True, False  # A body without a length ends with its connection.

    def on_message_begin(self) -> None:
        if self._whole:
            raise ValueError("a second reply to one request")  # It reaches `_read` as the parser's error.
        self.headers = {}

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status_code:
            key, text = name.decode("latin-1").lower(), value.decode("latin-1").strip()
            self.headers[key] = f"{self.headers[key]}, {text}" if key in self.headers else text

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:  # The real reply follows one such as 100 or 103.
            self.status_code = status
            self._reusable &= self._parser.should_keep_alive()

    def on_body(self, part: bytes) -> None:
        self._parts.append(part)
        self._since_part = 0

    def on_message_complete(self) -> None:
        self._whole = bool(self.status_code)


def _lines(headers: dict[str, str]) -> str | None:
    """The headers as they are sent, or None if one is unusual."""
    lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
    return lines if lines.count("\n") == len(headers) and _PLAIN_HEADERS.fullmatch(lines) else None


@lru_cache(maxsize=64)
def _split(text: str) -> tuple[_Address | None, str, str]:
    """Where to connect, unless an outbound proxy is in between, then the `host` header and the path with its query."""
    url = httpx2.URL(text)
    secure = url.scheme == "https"
    address = _Address(secure, url.raw_host.decode(), url.port or (443 if secure else 80))
    return None if outbound_proxy(url.scheme, url.host) else address, url.netloc.decode(), url.raw_path.decode()


def _in_httpx2(error: Exception) -> Exception:
    """The two libraries give their errors the same names."""
    same: Exception = getattr(httpx2, type(error).__name__)(str(error))
    return same
