"""One model call as it went over the wire. On the request path it only gathers bytes."""

from collections.abc import Iterable
from functools import cached_property
from time import perf_counter

from shadowlane.formats.replies import Reply, read_reply
from shadowlane.formats.requests import RefusedError, Screened, screened
from shadowlane.record import Api, Error

MAX_WIRE_BYTES = 8 * 2**20  # For all the model calls of one request. A stream takes about 250 bytes a token.

KEY_HEADERS = frozenset({"authorization", "x-api-key", "api-key"})
# All that a candidate's request takes from the primary's, and only if both go to the same origin.
_ACCOUNT_HEADERS = KEY_HEADERS | {"openai-organization", "openai-project", "anthropic-workspace-id", "anthropic-beta"}
_KEPT_HEADERS = _ACCOUNT_HEADERS | {"anthropic-version"}


class Exchange:
    def __init__(
        self, api: Api, url: str, headers: Iterable[tuple[str, str]], body: bytes, room: int = MAX_WIRE_BYTES
    ) -> None:
        self.api, self.url = api, url
        self.headers = {key: value for name, value in headers if (key := name.lower()) in _KEPT_HEADERS}
        self.too_large = len(body) > room
        self.body = b"" if self.too_large else body
        self.status: int | None = None
        self.broke: Error | None = None
        self.accounted = False
        self._streamed, self._received = False, bytearray()
        self._started = self._ended = perf_counter()

    @property
    def size(self) -> int:
        return len(self.body) + len(self._received)

    @property
    def seconds(self) -> float | None:
        return None if self.status is None else self._ended - self._started

    def answered(self, status: int, content_type: str) -> None:
        self.status, self._streamed = status, "event-stream" in content_type.lower()
        self._ended = perf_counter()

    def receive(self, chunk: bytes, *, timed: bool = True) -> None:
        if timed:
            self._ended = perf_counter()
        if len(self._received) + len(chunk) > MAX_WIRE_BYTES:
            self.too_large, self.broke = True, Error("TooLargeError", "The reply is over the limit.")
        else:
            self._received += chunk

    def fail(self, error: BaseException) -> None:
        """An HTTP library's message can quote a header or a URL, so only its kind is kept."""
        self.broke = Error(type(error).__name__, "The connection failed before the reply was whole.")

    @cached_property
    def request(self) -> Screened | str:
        """Or the reason why it can be neither stored nor mirrored."""
        try:
            return "too_large" if self.too_large else screened(self.api, self.body)
        except RefusedError as refusal:
            return refusal.reason

    @cached_property
    def reply(self) -> Reply:
        if self.status is None:
            reply = Reply(error=Error("ConnectionError", "The server gave no reply."))
        else:
            reply = read_reply(self.api, self.status, bytes(self._received), streamed=self._streamed)
        if reply.error is None:
            return reply
        error = self.broke or reply.error
        # Servers quote the key that they refuse, whole or in part.
        message = "" if self.status in (401, 403) else error.message
        for secret in self._secrets():
            message = message.replace(secret, "[key]")
        return reply._replace(error=Error(error.type, message).shortened())

    def _secrets(self) -> list[str]:
        given = [value.rpartition(" ")[2] for name, value in self.headers.items() if name in KEY_HEADERS]
        given += [pair.partition("=")[2] for pair in self.url.partition("?")[2].split("&")]
        return [each for each in given if len(each) > 5]
