"""One model call as it went over the wire. On the request path it only gathers bytes."""

import json
import re
from collections.abc import Callable, Hashable, Iterable
from time import perf_counter
from typing import Any, Generic, TypeVar

from shadowlane.llm.headers import of_kind, secrets_in, sorted_out
from shadowlane.llm.wire.clouds import EVENT_STREAM, as_server_sent, unwrapped
from shadowlane.llm.wire.paths import CloudPath, cloud_path
from shadowlane.llm.wire.replies import Reply, read_reply
from shadowlane.llm.wire.requests import RefusedError, Screened, screened, unscreened
from shadowlane.llm.wire.streams import delta_bytes, has_ended
from shadowlane.llm.wire.validity import schema_of
from shadowlane.record import Api, Error

T = TypeVar("T")

MAX_WIRE_BYTES = 8 * 2**20  # For all the model calls of one request. A stream takes about 250 bytes a token.

_SHORTEST_KEY = 6
_COUNT = re.compile(rb'"(?:prompt|input|(completion|output))_tokens":\s*(\d{1,15})')


class _Cached(Generic[T]):
    """A `cached_property` without Python 3.11's one lock for all instances, which would make a request wait."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, call: "HttpCall", owner: object) -> T:
        value = vars(call)[self._compute.__name__] = self._compute(call)
        return value


class HttpCall:
    """A request to a model's server, and as much of the reply as has arrived. Both are parsed only on demand.

    A body of over `room` bytes is not kept, and makes the call `too_large`.
    """

    def __init__(
        self, api: Api, url: str, headers: Iterable[tuple[str, str]], body: bytes, room: int = MAX_WIRE_BYTES
    ) -> None:
        self.api, self.url = api, url
        self.headers, self._signature = sorted_out(headers)
        self.signed = bool(self._signature) or "X-Amz-Signature=" in url  # By AWS's rules, for this one request.
        self.lacks_headers = False  # It was stored without a gateway's headers, so its own server cannot be asked.
        self.too_large = len(body) > room
        self.body = b"" if self.too_large else body
        self.status: int | None = None
        self.retry_after: float | None = None  # Set only for our own calls, as is the next.
        self.should_retry: bool | None = None
        self.broke: Error | None = None  # Why the reply stopped arriving.
        self.read_to_end = False  # Set only for an application's calls, since it may leave a stream half read.
        self.accounted = False
        self._claims: dict[None, object] = {}
        self._streamed, self._framed, self.received = False, False, bytearray()
        self.started = self._ended = perf_counter()

    @property
    def size(self) -> int:
        return len(self.body) + len(self.received)

    @property
    def envelope(self) -> Hashable:
        """All that says where the call went and on whose account. It is the same for most calls of one client."""
        headers = tuple(self.headers.items()), tuple(self._plain[1].items())
        return self.api, self.url, self.model, self.signed, self.lacks_headers, headers

    @property
    def cloud(self) -> CloudPath | None:
        return cloud_path(self.url.partition("?")[0])

    @property
    def plain_body(self) -> bytes:
        """The request as the API's own server would take it, which one for Bedrock or Vertex is not."""
        return self._plain[0]

    @property
    def format_headers(self) -> dict[str, str]:
        """Anthropic's version and betas, whether they were sent as headers or in a cloud's body."""
        return of_kind(self.headers, "format") | self._plain[1]

    @property
    def _plain(self) -> tuple[bytes, dict[str, str]]:
        if not ((cloud := self.cloud) and (given := unscreened(self.body))):
            return self.body, {}
        request, headers = unwrapped(cloud, given)
        return json.dumps(request).encode(), headers

    @property
    def _plain_reply(self) -> bytes:
        return as_server_sent(bytes(self.received)) if self._framed else bytes(self.received)

    @property
    def model(self) -> str:
        """The model that was asked for, or "" if the request cannot be screened."""
        return "" if isinstance(self.request, str) else str(self.request.request.get("model") or "")

    @property
    def seconds(self) -> float | None:
        return None if self.status is None else self._ended - self.started

    @property
    def finished(self) -> bool:
        """Whether the server had said all that it would. It costs far less than `reply`."""
        if self._streamed:
            return has_ended(self._plain_reply)
        try:
            json.loads(self.received)
        except (ValueError, RecursionError):
            return False
        return True

    @property
    def written(self) -> int:
        """No fewer bytes than the model wrote in its reply, reasoning included."""
        return delta_bytes(self._plain_reply) if self._streamed else len(self.received)

    @property
    def foreign(self) -> bool:
        """The server took the request and did not answer as a model does, so to send it again could repeat a write."""
        if self.status == 200:
            return self.reply.error is not None and self.reply.error.type == "UnreadableReply"
        return 200 < (self.status or 0) < 300

    @property
    def failure(self) -> Error | None:
        """What fails a run that ends on this call, whatever the run's code returned.

        These say nothing about the model: a reply that we cannot read, and one that was left unread.
        """
        if self.reply.error is None:
            return self.reply.failure
        if self.status is None:
            return self.reply.error
        if self.too_large or self.foreign:
            return None
        return self.reply.error if self.read_to_end or self.broke or self.finished else None

    def names(self, model: str) -> bool:
        """Whether the request may be for this model. An Azure deployment goes by a name of its own."""
        if cloud := self.cloud:
            return model in cloud.model
        return json.dumps(model).encode() in self.body or self.too_large or "/deployments/" in self.url

    def counts(self) -> set[tuple[str, int]]:
        """The token counts in the reply so far, by "input" and "output". Unlike `reply`, it may be asked early."""
        found = _COUNT.findall(self._plain_reply)
        return {("output" if is_output else "input", int(count)) for is_output, count in found}

    def claim(self) -> bool:
        """Returns True to the first caller alone, whatever the thread."""
        return self._claims.setdefault(None, mine := object()) is mine

    def answered(self, status: int, content_type: str) -> None:
        self.status, self._framed = status, status == 200 and EVENT_STREAM in content_type.lower()
        self._streamed = self._framed or "event-stream" in content_type.lower()
        self._ended = perf_counter()

    def receive(self, chunk: bytes, *, timed: bool = True) -> None:
        if timed:
            self._ended = perf_counter()
        if len(self.received) + len(chunk) > MAX_WIRE_BYTES:
            self.too_large, self.broke = (
                True,
                Error("TooLargeError", f"The reply is over the limit of {MAX_WIRE_BYTES // 2**20} MiB."),
            )
        else:
            self.received += chunk

    def fail(self, error: BaseException) -> None:
        """An HTTP library's message can quote a header or a URL, so only its kind is kept."""
        self.broke = Error(type(error).__name__, "The connection failed before the reply was whole.")

    @_Cached
    def request(self) -> Screened | str:
        """The screened request, or the reason why it can be neither stored nor mirrored."""
        try:
            return "too_large" if self.too_large else screened(self.api, self.plain_body)
        except RefusedError as refusal:
            return refusal.reason

    @property
    def schema(self) -> str | None:
        """The JSON schema that the request wants its reply to meet."""
        return schema_of(self._fields)

    @property
    def _fields(self) -> dict[str, Any]:
        return unscreened(self.body) if isinstance(self.request, str) else self.request.request

    @_Cached
    def reply(self) -> Reply:
        if self.status is None:
            reply = Reply(error=Error("ConnectionError", "The server gave no reply."))
        else:
            reply = read_reply(self.api, self.status, self._plain_reply, streamed=self._streamed, request=self._fields)
        if reply.error is None:
            return reply.held_to(self.schema)
        return reply._replace(error=self.masked(self.broke or reply.error).shortened())

    def masked(self, error: Error) -> Error:
        """The error without the secrets that it may quote from the server's reply to this call."""
        # Servers quote the key that they refuse, whole or in part, and the request that they cannot read.
        request = self.request
        if self.status in (401, 403) or (
            self.status
            and not self.broke
            and (isinstance(request, str) or request.removed or b'"api_key"' in self.body)
        ):
            return Error(error.type)
        query = [pair.partition("=")[2] for pair in self.url.partition("?")[2].split("&")]
        return Error(error.type, without_keys(error.message, [*self.keys, *query]))

    @property
    def keys(self) -> list[str]:
        return [*secrets_in(self.headers), *self._signature]


def without_keys(text: str, keys: Iterable[str], shortest: int = _SHORTEST_KEY) -> str:
    """The text with its keys masked. One under `shortest` characters is left, as it may be an ordinary word."""
    for key in keys:
        if len(key) >= shortest:
            text = text.replace(key, "[key]")
            # A message that was shortened can end inside the key.
            if cut := next((n for n in range(len(key), _SHORTEST_KEY - 1, -1) if text.endswith(key[:n])), 0):
                text = f"{text[:-cut]}[key]"
    return text
