"""Posting one event. The URL is a secret, so no message holds any part of it."""

import re
from base64 import b64encode
from contextlib import closing, suppress

import httpx2
import msgspec

from shadowlane.errors import ShadowlaneError
from shadowlane.llm.addresses import outbound_proxy
from shadowlane.llm.client import retry_after
from shadowlane.llm.connections import USER_AGENT
from shadowlane.watch.events import Event

_TIMEOUT = httpx2.Timeout(10.0)


class NotAcceptedError(ShadowlaneError):
    def __init__(self, cause: str, wait: float | None = None) -> None:
        super().__init__(f"The webhook did not accept an event ({cause}). The event is kept, and is sent again.")
        self.wait = wait or 0.0  # The seconds that the receiver asked for.


class Webhook:
    def __init__(self, url: str) -> None:
        parsed = None
        with suppress(httpx2.InvalidURL, ValueError):
            parsed = httpx2.URL(url.strip())
        if not (parsed and parsed.scheme in ("http", "https") and _is_address(parsed)):
            raise ShadowlaneError("The webhook must be a URL that begins with https:// or http://.")
        self._url, self._headers = parsed, {"content-type": "application/json", "user-agent": USER_AGENT}
        if parsed.userinfo:
            self._headers["authorization"] = (
                "Basic " + b64encode(f"{parsed.username}:{parsed.password}".encode()).decode()
            )

    def send(self, event: Event) -> None:
        """Through a bare transport, since a client would log the URL. It follows no redirect, and reads no body."""
        url, headers = self._url, self._headers | {"idempotency-key": event["id"]}
        body, extensions = msgspec.json.encode(event), {"timeout": _TIMEOUT.as_dict()}
        request = httpx2.Request("POST", url, headers=headers, content=body, extensions=extensions)
        try:
            with (
                httpx2.HTTPTransport(proxy=outbound_proxy(url.scheme, url.host)) as transport,
                closing(transport.handle_request(request)) as reply,
            ):
                status, wait = reply.status_code, retry_after(reply.headers.get("retry-after", ""))
        except (httpx2.HTTPError, OSError, ValueError) as error:
            raise NotAcceptedError(type(error).__name__) from None
        if not 200 <= status < 300:
            raise NotAcceptedError(f"HTTP {status}" + ", and no redirect is followed" * (status // 100 == 3), wait)


def _is_address(url: httpx2.URL) -> bool:
    """The parser takes almost any text for a host, and any number for a port."""
    return bool(re.fullmatch(rb"[\w.:-]+", url.raw_host)) and 0 <= (url.port or 0) < 2**16
