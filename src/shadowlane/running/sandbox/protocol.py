"""What the service and a child say to each other.

The service's messages are trusted, and marshalled so that values arrive exactly. The child's are not: they are JSON,
limited in size, and checked against the types below.
"""

import json
import sys
from pathlib import Path
from typing import IO, Annotated, Any, Literal, NamedTuple, Self

import msgspec

from shadowlane.actions.arguments import as_recorded
from shadowlane.actions.descriptor import Call
from shadowlane.record import Amount, Error
from shadowlane.recording import recorder
from shadowlane.recording.snapshot import MAX_BYTES, Chunks, SnapshotError, snapshot
from shadowlane.running.calling import Outcome
from shadowlane.running.function import Parameters
from shadowlane.running.sandbox.refusals import Refusal

MAX_MESSAGE_BYTES = 8 * MAX_BYTES  # JSON's escapes can take six bytes for one.


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """On the command line of the supervisor and the child, so it holds no secret."""

    path: list[str]
    package: str  # The top-level package or module that defines the candidate.
    service: int
    scratch: str
    folder: str
    enforce: bool
    read: list[str]
    hidden: list[str]
    addresses: dict[str, list[str]]  # By listed host name.
    endpoints: list[tuple[str, int]]
    memory_mb: int
    all_cores: bool

    def command(self, module: Literal["supervisor", "child_main"]) -> list[str]:
        boot = Path(__file__).with_name("boot.py")
        return [sys.executable, "-I", "-B", "-Xutf8", str(boot), module, msgspec.json.encode(self).decode()]


class Load(NamedTuple):
    """The service's message that has a child load its candidate."""

    name: str
    target: str  # The import string or, for a callable, where it is defined.
    function: bytes | None  # A pickle of the callable.
    signature: tuple[Any, ...]  # The fields of a `PrimarySignature`.
    hints: dict[str, bytes]  # Pickles of the parameters' types, and of the types that the tools return.
    returns: dict[str, bytes]
    variables: list[str]  # The names of the service's variables.
    model_servers: list[str]  # Those among them that seem to name a model's server.
    instruments: dict[str, str]  # The service's `instrumented.functions`.


class _Message(msgspec.Struct, tag=True, frozen=True):
    pass


class Tried(_Message, frozen=True):
    refused: list[str]
    landlock: int = 0  # Its version.
    problem: str | None = None  # Why the child is not confined.


class Loaded(_Message, frozen=True):
    problem: str | None = None
    parameters: Parameters = Parameters()


class Retrieved(_Message, frozen=True):
    texts: list[str] | None


class Spent(_Message, frozen=True):
    call: recorder.Spent


class Blocked(_Message, frozen=True):
    attempt: str


class Refused(_Message, frozen=True):
    refusal: Refusal


class Turn(_Message, frozen=True):
    """Each call is a JSON text of Python's own, in which NaN and a lone surrogate reach the policy as they are."""

    texts: list[str]
    can_wait: bool

    @classmethod
    def of(cls, calls: list[Call], can_wait: bool) -> Self:
        return cls([_text([str(call.name), *map(_data, call[1:])]) for call in calls], can_wait)

    def calls(self) -> list[Call]:
        return [Call(str(name), *rest) for name, *rest in map(json.loads, self.texts)]


class Done(_Message, frozen=True):
    output: Any
    error: Error | None
    seconds: Amount
    http_status: Annotated[int, msgspec.Meta(ge=400, lt=600)] | None = None
    byte_chunks: list[int] | None = None  # For a stream, the places of the chunks that were bytes.

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        places = [at for at, each in enumerate(outcome.output) if isinstance(each, bytes)] if outcome.streamed else None
        return cls(outcome.output, outcome.error, outcome.seconds or 0.0, outcome.http_status, places)

    def outcome(self, most_seconds: float) -> Outcome:
        """With a stream's bytes as they were. Raises if the output is too large, or is not what the child says."""
        if streamed := self.byte_chunks is not None:
            chunks, places = Chunks(), set(self.byte_chunks or ())
            for at, chunk in enumerate(msgspec.convert(self.output, list[Any])):
                chunks.add(msgspec.convert(chunk, bytes) if at in places else chunk)
        output = chunks.parts if streamed else snapshot(self.output)[0]
        error, seconds = self.error and self.error.shortened(), min(self.seconds, most_seconds)
        return Outcome(output, error, seconds, http_status=self.http_status, streamed=streamed)


Message = Tried | Loaded | Retrieved | Spent | Blocked | Refused | Turn | Done


def send(stream: IO[bytes], data: bytes) -> None:
    stream.write(len(data).to_bytes(4) + data)
    stream.flush()


def receive(stream: IO[bytes], limit: int = 2**32) -> bytes:
    header = stream.read(4)
    if (size := int.from_bytes(header)) > limit:
        raise ValueError(f"a message is over the limit of {limit // 2**20} MiB")
    if len(header) < 4 or len(data := stream.read(size)) < size:
        raise EOFError
    return data


def _data(value: Any) -> Any:
    try:
        return snapshot(value)[0]
    except SnapshotError as error:
        return f"(not data: {error})"


def _text(data: Any) -> str:
    try:
        return json.dumps(data)
    except (TypeError, ValueError):  # Bytes, a key that is not text, or an integer too long to print.
        return json.dumps(as_recorded(data))
