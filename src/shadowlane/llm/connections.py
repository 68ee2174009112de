"""Connections to model servers."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Protocol

import httpx2

from shadowlane import forks
from shadowlane.llm.addresses import outbound_proxy

USER_AGENT = "shadowlane"  # The proxy knows our own calls by it.
IDLE_SECONDS = 4  # Servers commonly drop an idle connection after 5 s.
_LIMITS = httpx2.Limits(max_connections=None, keepalive_expiry=IDLE_SECONDS)  # The callers' threads bound them.
_parsed = lru_cache(maxsize=64)(httpx2.URL)


class Response(Protocol):
    """The part of an `httpx2.Response` that is needed to gather a reply."""

    status_code: int

    @property
    def headers(self) -> Mapping[str, str]: ...
    def iter_bytes(self) -> Iterator[bytes]: ...
    def close(self) -> None: ...


class Connections:
    """They keep no cookie, add no header of a library's and log no URL. Threads may share them."""

    def __init__(self) -> None:
        self._transports: dict[str | None, httpx2.HTTPTransport] = {}  # By outbound proxy.

    def post(self, url: str, headers: dict[str, str], body: bytes, timeout: httpx2.Timeout) -> httpx2.Response:
        """Send JSON, and return the response unread. Raises `httpx2.HTTPError`."""
        address = _parsed(url)
        if (proxy := outbound_proxy(address.scheme, address.host)) not in self._transports:
            with forks.hold_off():  # OpenSSL loads its certificates.
                self._transports.setdefault(proxy, httpx2.HTTPTransport(limits=_LIMITS, proxy=proxy))
        request = httpx2.Request(
            "POST",
            address,
            headers=with_own_headers(headers, address.netloc.decode(), body),
            stream=httpx2.ByteStream(body),  # With `content=`, the library would rebuild the headers twice.
            extensions={"timeout": timeout.as_dict()},
        )
        return self._transports[proxy].handle_request(request)

    def fetch(self, url: str, headers: dict[str, str], body: bytes, timeout: httpx2.Timeout) -> Response:
        """As `post`, for a caller that only gathers the reply."""
        return self.post(url, headers, body, timeout)

    def keeps_time(self, url: str, headers: dict[str, str]) -> bool:
        """Whether `fetch` and its reply are sure to end within the timeout, and at `stop`."""
        return False

    def stop(self) -> None:
        """Break off the calls that keep time."""

    def close(self) -> None:
        for transport in list(self._transports.values()):
            transport.close()


class Session(Connections):
    """An ordinary HTTP client, which keeps cookies, adds headers of its own and logs URLs."""

    def __init__(self) -> None:
        self._client = httpx2.Client(limits=_LIMITS)

    def post(self, url: str, headers: dict[str, str], body: bytes, timeout: httpx2.Timeout) -> httpx2.Response:
        headers = headers | {"content-type": "application/json", "user-agent": USER_AGENT}
        request = self._client.build_request("POST", url, headers=headers, content=body, timeout=timeout)
        return self._client.send(request, stream=True)

    def close(self) -> None:
        self._client.close()


def with_own_headers(headers: dict[str, str], host: str, body: bytes) -> dict[str, str]:
    own = {"content-type": "application/json", "user-agent": USER_AGENT, "content-length": str(len(body))}
    return {"host": host, **headers, **own}
