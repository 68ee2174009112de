"""One call of a candidate's function, in whichever process it is. Whatever it does, the result is an `Outcome`."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Iterator
from time import perf_counter
from typing import Any

import msgspec

from shadowlane.record import Error
from shadowlane.recording.recorder import Recorder
from shadowlane.recording.snapshot import Chunks, snapshot
from shadowlane.running.target import Target

_FINISHED = frozenset({str, dict, list, tuple})  # The usual results, which need no slow test against abstract classes.


class Outcome(msgspec.Struct, frozen=True):
    output: Any = None
    error: Error | None = None
    seconds: float | None = None
    unfinished: Any = None  # An awaitable or an async stream, which needs a loop.


def call(target: Target, given: dict[str, Any], more: dict[str, Any], recorder: Recorder) -> Outcome:
    started = perf_counter()
    try:
        arguments = target.arguments(given)
        arguments |= more
        started = perf_counter()
        result = target.function(**arguments)
        if type(result) not in _FINISHED:
            if inspect.isawaitable(result) or isinstance(result, AsyncIterator):
                return Outcome(seconds=perf_counter() - started, unfinished=result)
            if isinstance(result, Iterator):
                result = _drained(result, recorder)
        seconds = perf_counter() - started
        return Outcome(snapshot(result)[0], seconds=seconds)
    except BaseException as error:
        return Outcome(error=Error.of(error), seconds=perf_counter() - started)


def _drained(stream: Iterator[Any], recorder: Recorder) -> Any:
    chunks = Chunks()
    for chunk in stream:
        if not recorder.open:
            break
        chunks.add(chunk)
    return chunks.value()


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
            result = chunks.value()
        seconds = perf_counter() - started
        return Outcome(snapshot(result)[0], seconds=seconds)
    except BaseException as error:
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise
        return Outcome(error=Error.of(error), seconds=perf_counter() - started)
