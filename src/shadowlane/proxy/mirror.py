"""The proxy's side of the ledger: which requests are sampled, and how one becomes a job."""

import re
from collections.abc import Iterator, Mapping

import httpx2

from shadowlane.capture.queue import Job
from shadowlane.capture.sampler import NOT_SAMPLED, Sampler
from shadowlane.llm.connections import USER_AGENT
from shadowlane.llm.http_call import MAX_WIRE_BYTES, HttpCall
from shadowlane.llm.wire.paths import api_at
from shadowlane.proxy.open_files import ADVICE
from shadowlane.record import Api
from shadowlane.recording.log import OnceLog

TAG_PREFIX = "x-shadowlane-"

_SLICE = 256  # Of compressed bytes, so that the size is checked long before a bomb has unfolded.
_log = OnceLog()


class ConversationHeader:
    """The proxy's key function, which reads one of a request's headers."""

    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
            raise ValueError("--conversation-header must be a header's name alone, such as x-session-id.")
        self.name = name.lower()

    def __call__(self, headers: Mapping[str, str]) -> str | None:
        return headers.get(self.name)


class Capture:
    """Watches one sampled request go by. Nothing here raises, and nothing is parsed before the client has its reply."""

    def __init__(self, sampler: Sampler, job: Job, api: Api | None, url: str, headers: Mapping[str, str]) -> None:
        self._sampler, self._job, self._headers = sampler, job, headers
        self._http_call = HttpCall(api or "chat", url, headers.items(), b"")
        self._sent: list[bytes] = []
        self._received: list[bytes] = []
        self._size = 0
        self._encoding = ""

    @classmethod
    def if_sampled(
        cls, sampler: Sampler, method: str, path: str, url: str, headers: Mapping[str, str]
    ) -> "Capture | None":
        if not sampler.should_sample():
            return None
        job = sampler.begin((), {}, key_arguments=(headers,))
        if job.excluded is NOT_SAMPLED:
            sampler.finish(job, None, None)
            return None
        api = api_at(path) if method == "POST" else None
        if api is None:
            job.excluded = "unsupported_route"
        elif headers.get("x-stainless-retry-count", "0") != "0":
            job.excluded = "retry"
        elif headers.get("user-agent") == USER_AGENT:  # A judge or a candidate that has the application's base URL.
            job.excluded = "own_call"
        return cls(sampler, job, api, url, headers)

    def give_way(self) -> None:
        """Leave this request unmirrored, because open files are running short."""
        if not self._job.excluded:
            self._job.excluded = "open_files"
            _log.once(f"Open files are running short, so sampled requests are excluded as open_files. {ADVICE}")

    def sent(self, chunk: bytes) -> None:
        self._keep(self._sent, chunk)

    def answered(self, status: int, headers: Mapping[str, str]) -> None:
        self._http_call.answered(status, headers.get("content-type", ""))
        self._encoding = headers.get("content-encoding", "")

    def received(self, chunk: bytes) -> None:
        self._http_call.receive(b"")  # For its clock. The bytes may still be compressed.
        self._keep(self._received, chunk)

    def broke(self, error: BaseException) -> None:
        self._http_call.fail(error)

    def end(self, *, cancelled: bool) -> None:
        job = self._job
        try:
            job.recorder.tags.append(_tags(self._headers, self._sampler.key_function))
            job.excluded = job.excluded or self._unfit(cancelled)
        except Exception as error:
            _log.bug(error)
            job.excluded = "internal_error"
        self._sampler.finish(job, None, None)

    def _unfit(self, cancelled: bool) -> str | None:
        http_call = self._http_call
        self._job.seconds = http_call.seconds or 0.0
        try:
            http_call.body = _decoded(self._sent, self._headers.get("content-encoding", ""))
            http_call.receive(_decoded(self._received, self._encoding), timed=False)
        except OverflowError:
            return "too_large"
        except httpx2.DecodingError:
            return "unreadable_request" if not http_call.body else None if http_call.broke else "unreadable_reply"
        finally:
            self._job.recorder.attached(HttpCall).append(http_call)
        if http_call.cloud and b'"anthropic_version"' not in http_call.body and not cancelled:
            return "unsupported_route"  # Bedrock has that path for every maker's models.
        # An SDK hangs up as soon as it has seen a stream's last event, which may be an error.
        early = cancelled and not http_call.broke and http_call.status in (None, 200) and not http_call.finished
        return "cancelled" if early else None

    def _keep(self, chunks: list[bytes], chunk: bytes) -> None:
        self._size += len(chunk)
        if self._size > MAX_WIRE_BYTES:
            self._job.excluded = self._job.excluded or "too_large"
        if self._job.excluded:
            chunks.clear()
        else:
            chunks.append(chunk)


def _tags(headers: Mapping[str, str], key_function: object) -> dict[str, str]:
    """A conversation's key is no tag, since reports show those. The subject and the request id are not shown."""
    key = key_function.name if isinstance(key_function, ConversationHeader) else None
    hidden = None if key in (f"{TAG_PREFIX}subject", f"{TAG_PREFIX}request-id") else key
    return {
        name.lower().removeprefix(TAG_PREFIX).replace("-", "_"): value
        for name, value in headers.items()
        if name.lower().startswith(TAG_PREFIX) and value and name.lower() != hidden
    }


def _decoded(chunks: list[bytes], encoding: str) -> bytes:
    data = b"".join(chunks)
    if not encoding:
        return data

    def slices() -> Iterator[bytes]:
        return (data[start : start + _SLICE] for start in range(0, len(data), _SLICE))

    plain = bytearray()
    for part in httpx2.Response(200, headers={"content-encoding": encoding}, content=slices()).iter_bytes():
        plain += part
        if len(plain) > MAX_WIRE_BYTES:
            raise OverflowError
    return bytes(plain)
