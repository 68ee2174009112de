"""One call of a candidate's function, in whichever process it is. Whatever it does, the result is an `Outcome`."""

import asyncio
import inspect
import threading
import traceback
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from operator import attrgetter
from time import perf_counter
from typing import Any

import msgspec

from shadowlane.actions.playback import Catalogue
from shadowlane.actions.toolbox import Stopped, Toolbox
from shadowlane.record import Error
from shadowlane.recording.recorder import Recorder, current
from shadowlane.recording.snapshot import Chunks, snapshot
from shadowlane.running.function import CandidateFunction

_FINISHED = frozenset({str, dict, list, tuple})  # The usual results, which need no slow test against abstract classes.
_REFUSE_AT_EXIT = {  # By module and function.
    ("concurrent.futures.thread", "submit"),
    ("concurrent.futures.process", "submit"),
    ("threading", "start"),
    ("threading", "_register_atexit"),
    ("subprocess", "_execute_child"),
}


class CutShortError(Exception):
    """The experiment, the event loop or the interpreter ended during a run. That is no fault of the candidate's."""


def _no_toolbox(catalogue: Catalogue) -> Toolbox:
    raise Stopped("A candidate has tools only during a run.")


class CandidateRecorder(Recorder, eq=False):
    """The recorder of a candidate's run. A wrapped agent that the candidate calls gets its `toolbox` from here."""

    in_candidate: bool = True
    toolbox: Callable[[Catalogue], Toolbox] = _no_toolbox
    on_error: Callable[[BaseException], None] | None = None  # Is shown what the candidate raised.
    charged: float = 0.0  # What of its cost the budget has been charged while it ran.


class Outcome(msgspec.Struct, frozen=True):
    """How one call of a candidate ended."""

    output: Any = None
    error: Error | None = None
    seconds: float | None = None
    unfinished: Any = None  # An awaitable or an async stream, which needs a loop.
    lost: str | None = None  # The ledger's reason, if it ended through no fault of the candidate's. It is then no run.
    http_status: int | None = None  # Of the refusal that it failed with.
    version: str | None = None  # Of the code that ran, where that can differ from run to run.
    streamed: bool = False  # The output is its list of chunks.


def call(candidate: CandidateFunction, given: dict[str, Any], more: dict[str, Any], recorder: Recorder) -> Outcome:
    started = perf_counter()
    try:
        arguments = candidate.arguments(given)
        arguments |= more
        started = perf_counter()
        result = candidate.function(**arguments)
        if type(result) not in _FINISHED:
            if inspect.isawaitable(result) or isinstance(result, AsyncIterator):
                return Outcome(seconds=perf_counter() - started, unfinished=result)
            if isinstance(result, Iterator):
                return Outcome(_drained(result, recorder), seconds=perf_counter() - started, streamed=True)
        seconds = perf_counter() - started
        return Outcome(snapshot(result)[0], seconds=seconds)
    except BaseException as error:
        return _failed(error, started)


def _drained(stream: Iterator[Any], recorder: Recorder) -> list[Any]:
    chunks = Chunks()
    for chunk in stream:
        if not recorder.open:
            break
        chunks.add(chunk)
    return chunks.parts


async def finish(result: Any, spent: float) -> Outcome:
    started = perf_counter() - spent
    task = asyncio.current_task()
    try:
        if inspect.isawaitable(result):
            result = await result
        if isinstance(result, AsyncIterator):
            chunks = Chunks()
            async for chunk in result:
                chunks.add(chunk)
            return Outcome(chunks.parts, seconds=perf_counter() - started, streamed=True)
        seconds = perf_counter() - started
        return Outcome(snapshot(result)[0], seconds=seconds)
    except BaseException as error:
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise
        return _failed(error, started)


def with_causes(error: BaseException, most: int = 10) -> list[BaseException]:
    """The error, then the one that it was raised from, and so on."""
    found = [error]
    while len(found) < most and (cause := found[-1].__cause__ or found[-1].__context__) is not None:
        found.append(cause)
    return found


def _failed(error: BaseException, started: float) -> Outcome:
    seconds, lost = perf_counter() - started, "cut_short" if _refused_at_exit(error) else None
    if isinstance(recorder := current.get(), CandidateRecorder) and recorder.on_error:
        recorder.on_error(error)
    return Outcome(error=Error.of(error), seconds=seconds, lost=lost, http_status=_http_status(error))


def _http_status(error: BaseException) -> int | None:
    """Where the SDKs and the HTTP libraries keep it, on the error or on the one that it was raised from."""
    for each in with_causes(error, most=2):
        for path in ("status_code", "response.status_code", "status"):
            with suppress(Exception):
                if isinstance(status := attrgetter(path)(each), int) and 400 <= status < 600:
                    return int(status)
    return None


def _refused_at_exit(error: BaseException) -> bool:
    """Whether the error, or one behind it, is how an exiting interpreter refuses a new thread, process or future."""
    if not getattr(threading, "_SHUTTING_DOWN", False):  # Nothing public is set this early.
        return False
    for each in with_causes(error):
        if isinstance(each, RuntimeError) and (frames := list(traceback.walk_tb(each.__traceback__))):
            frame = frames[-1][0]
            if (frame.f_globals.get("__name__"), frame.f_code.co_name) in _REFUSE_AT_EXIT:
                return True
    return False
