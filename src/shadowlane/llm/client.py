"""The HTTP client of model candidates, the relay and judges: connections, retries and pauses."""

import math
import random
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar

import httpx2
import msgspec

from shadowlane.llm.connections import Connections, Response, Session
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.wire.errors import is_temporary
from shadowlane.llm.wire.streams import Json
from shadowlane.record import Api

T = TypeVar("T")

FIRST_WAIT_SECONDS = 0.5  # Before a call is tried again. It doubles with each try.
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1.0, 60.0  # Of all calls, after a 429. It doubles with each in a row.
SDK_ATTEMPTS = 3
_LONGEST_WAIT_SECONDS = 120.0  # A call is not tried again if its server asks for more.
_LONGEST_RETRY_AFTER = 3600.0


class CallError(Exception):
    """A call that gave no usable reply. It has no `status` if the connection failed or the server is down.

    It is `temporary` if the caller says so, or if its status does. A 501 is not: the server lacks what was asked for.
    """

    def __init__(
        self, cause: str, status: int | None = None, retry_after: float | None = None, temporary: bool = False
    ) -> None:
        super().__init__(cause)
        self.status, self.retry_after = status, retry_after
        self.temporary = temporary or status is None or (is_temporary(status) and status != 501)


class ModelClient:
    """The connections of one candidate or judge, and the pause that all its threads share, as they share a quota.

    Args:
        session: Connect with a `Session`. That is not for a candidate, whose URL may hold the primary's key.
        pause_on_429: Begin a pause whenever the server answers 429.
    """

    new_connections: type[Connections] = Connections  # The proxy's second process has faster ones.

    def __init__(self, *, session: bool = False, pause_on_429: bool = False) -> None:
        self._connections = Session() if session else self.new_connections()
        self._pause_on_429, self.keeps_time = pause_on_429, self._connections.keeps_time
        self._stopped = threading.Event()
        self.not_before, self._next_pause = 0.0, FIRST_PAUSE_SECONDS

    def send(self, http_call: HttpCall, timeout: httpx2.Timeout, deadline: float = math.inf) -> None:
        """Make the call once, and gather its reply until `deadline`, by `perf_counter`. Raises `httpx2.HTTPError`."""
        try:
            response = self._connections.fetch(http_call.url, http_call.headers, http_call.body, timeout)
            with closing(response):
                self._answered(http_call, response)
                for chunk in response.iter_bytes():
                    http_call.receive(chunk)
                    if http_call.too_large or time.perf_counter() > deadline:
                        break
        except httpx2.HTTPError as error:
            http_call.fail(error)
            raise

    def open(self, http_call: HttpCall, timeout: httpx2.Timeout, body: bytes) -> httpx2.Response:
        """Send `body` for the call, and return the response unread. Raises `httpx2.HTTPError`."""
        response = self._connections.post(http_call.url, http_call.headers, body, timeout)
        self._answered(http_call, response)
        return response

    def retried(self, call: Callable[[], T], attempts: int, deadline: float = math.inf) -> T:
        """What `call` returns. It is tried again after a temporary `CallError`, and once after an unreadable 200.

        The waits are those of the providers' SDKs. None is begun that would last until `deadline`, by `perf_counter`.
        """
        for attempt in range(attempts - 1):
            try:
                return call()
            except CallError as failure:
                if not failure.temporary and (failure.status != 200 or attempt > 0):
                    raise
                asked = failure.retry_after if failure.temporary else None
                wait = asked or FIRST_WAIT_SECONDS * 2**attempt * random.uniform(0.75, 1)
                if wait > _LONGEST_WAIT_SECONDS or time.perf_counter() + wait >= deadline:
                    raise
                self._stopped.wait(wait)
        return call()

    @property
    def paused(self) -> bool:
        return time.monotonic() < self.not_before

    def pause(self, seconds: float) -> None:
        self.not_before = max(self.not_before, time.monotonic() + seconds)

    def resume(self) -> None:
        self.not_before, self._next_pause = 0.0, FIRST_PAUSE_SECONDS

    def wait(self) -> bool:
        """Block until the pause is over. Returns False if the client has been stopped."""
        while self.paused and not self._stopped.wait(self.not_before - time.monotonic()):
            pass
        return not self._stopped.is_set()

    def stop(self) -> None:
        """End every wait. Calls in flight go on, since they are paid for, but for those that keep time."""
        self._stopped.set()
        self._connections.stop()

    def close(self) -> None:
        self._connections.close()

    def _answered(self, http_call: HttpCall, response: Response) -> None:
        headers = response.headers
        http_call.answered(response.status_code, headers.get("content-type", ""))
        http_call.retry_after = _wait_asked_for(headers)
        http_call.should_retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
        if self._pause_on_429:
            self._back_off(http_call)

    def _back_off(self, http_call: HttpCall) -> None:
        if http_call.status == 429:
            if not self.paused:  # The calls in flight all fail together, and that is one refusal.
                self.pause(self._next_pause)
                self._next_pause = min(2 * self._next_pause, LONGEST_PAUSE_SECONDS)
            self.pause(min(http_call.retry_after or 0, _LONGEST_RETRY_AFTER))
        elif http_call.status == 200 and not self.paused:
            self._next_pause = FIRST_PAUSE_SECONDS


def new_call(api: Api, url: httpx2.URL | str, headers: dict[str, str], request: Json) -> HttpCall:
    """A call that is ready for `ModelClient.send`."""
    body = msgspec.json.encode(request)
    return HttpCall(api, str(url), headers.items(), body, room=len(body))


def sdk_would_retry(http_call: HttpCall) -> bool:
    """Whether the providers' SDKs try again after such a call, which was not streamed."""
    status, broken = http_call.status, http_call.broke is not None and not http_call.too_large
    if status is None:
        return True
    if status < 400:
        return status == 200 and broken and http_call.should_retry is not False
    if http_call.should_retry is not None:
        return http_call.should_retry
    return is_temporary(status)


def _wait_asked_for(headers: Mapping[str, str]) -> float | None:
    if "retry-after-ms" in headers:
        with suppress(ValueError):
            return max(0.0, float(headers["retry-after-ms"]) / 1000)
    return retry_after(headers["retry-after"]) if "retry-after" in headers else None


def retry_after(header: str) -> float | None:
    """How many seconds a server asks us to wait, from a number or an HTTP date."""
    with suppress(ValueError, OverflowError):
        return max(0.0, mktime_tz(date) - time.time() if (date := parsedate_tz(header)) else float(header))
    return None
