"""What an exiting worker hands over to a detached process."""

import io
import pickle
import sys
from types import FunctionType
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from shadowlane.capture.queue import Job
from shadowlane.record import ToolStep
from shadowlane.running.spec import RecordSpec
from shadowlane.store.process import Process

if TYPE_CHECKING:
    from shadowlane.store.jobs import Queue
    from shadowlane.store.rows import Row

_PACKAGES = sys.stdlib_module_names | {"shadowlane", "msgspec", "regex"}


class Unbuilt(NamedTuple):
    """A job as plain data, with its input in its keyword arguments. Its model calls are still to be parsed."""

    job: Job
    proposals: list[list[ToolStep]] | None  # For each model call, if the application's policy decides on them.


class Capture(NamedTuple):
    """One unfinished job. It has a `row`, or is `unbuilt`, or is a `loss`."""

    row: "Row | None" = None
    unbuilt: bytes = b""  # A pickle of an `Unbuilt`.
    loss: str = ""
    lost_runs: tuple[str, ...] = ()


class Backlog(NamedTuple):
    """The captures, and all that is needed to store and count them."""

    location: str
    queue: "Queue | None"
    spec: RecordSpec  # Without its backends and tools.
    mirrors: bool  # Some candidate is a `Model`.
    state: Process  # The worker's, in which the captures are abandoned.
    captures: list[Capture]
    in_doubt: list[Capture]  # They were in a write that had not ended, and so may be stored already.


class _Pickler(pickle.Pickler):
    """Names no class or function of the application's, since loading it would run the application's modules."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            if value.__module__.partition(".")[0] not in _PACKAGES:
                raise TypeError(f"{value.__qualname__} cannot be handed over.")
        elif isinstance(value, str):  # Such as a member of an enum.
            return str, (str.__str__(value),)
        elif isinstance(value, int | float):
            return (int, (int(value),)) if isinstance(value, int) else (float, (float(value),))
        return NotImplemented


def dump(value: object, file: IO[bytes]) -> None:
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(value)


def dumps(value: object) -> bytes:
    dump(value, file := io.BytesIO())
    return file.getvalue()
