"""A wrapper for each kind of function. It is of the same kind, because frameworks dispatch on that."""

import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager, nullcontext
from contextvars import Token
from time import perf_counter
from typing import Any

from shadowlane.capture.queue import Job
from shadowlane.capture.sampler import Sampler
from shadowlane.checks import is_kind
from shadowlane.recording.recorder import Recorder, current
from shadowlane.recording.snapshot import Chunks, joined

Function = Callable[..., Any]


def wrapper_for(function: Function, call: Function, sampler: Sampler) -> Function:
    """A wrapper of `function`'s kind, which reaches it through `call`."""
    if is_kind(function, inspect.isasyncgenfunction):
        return _async_stream(call, sampler)
    if is_kind(function, inspect.isgeneratorfunction):
        return _stream(call, sampler)
    if is_kind(function, inspect.iscoroutinefunction):
        return _async(call, sampler)
    return _sync(call, sampler)


def _sync(function: Function, sampler: Sampler) -> Function:
    should_sample, begin, finish = sampler.should_sample, sampler.begin, sampler.finish

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not should_sample():
            return function(*args, **kwargs) if sampler.saw_result else sampler.looked_at(function(*args, **kwargs))
        job = begin(args, kwargs)
        token, started = current.set(job.recorder), perf_counter()
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            job.seconds = perf_counter() - started
            finish(job, None, error)
            raise
        finally:
            current.reset(token)
        job.seconds = perf_counter() - started
        finish(job, result, None)
        return result

    return wrapper


def _async(function: Function, sampler: Sampler) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not sampler.should_sample():
            result = await function(*args, **kwargs)
            return result if sampler.saw_result else sampler.looked_at(result)
        job = sampler.begin(args, kwargs)
        try:
            with _Running(job):
                result = await function(*args, **kwargs)
        except BaseException as error:
            sampler.finish(job, None, error)
            raise
        sampler.finish(job, result, None)
        return result

    return wrapper


class _Running:
    """While the primary's own code runs, its recorder is current and its clock goes."""

    __slots__ = ("_job", "_started", "_token")

    def __init__(self, job: Job) -> None:
        self._job = job

    def __enter__(self) -> None:
        self._token: Token[Recorder | None] = current.set(self._job.recorder)
        self._started = perf_counter()

    def __exit__(self, *exception: object) -> None:
        self._job.seconds += perf_counter() - self._started
        try:  # noqa: SIM105 (`suppress` costs more than the rest of this method)
            current.reset(self._token)
        except ValueError:  # The garbage collector is closing a coroutine from another context.
            pass


class _Tap:
    """Watches one stream go by. Entered around the whole stream, it ends the job however the stream ends."""

    def __init__(self, sampler: Sampler, job: Job | None) -> None:
        self._sampler, self._job, self._chunks = sampler, job, Chunks()
        self.running: AbstractContextManager[None] = _Running(job) if job else nullcontext()

    def __enter__(self) -> "_Tap":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if job := self._job:
            job.streamed, chunks = True, [] if job.excluded else self._chunks.parts
            self._sampler.finish(job, chunks if self._sampler.keeps_chunks else joined(chunks), error)

    def saw(self, chunk: Any) -> None:
        if self._job and not self._job.excluded:
            try:
                self._chunks.add(chunk)
            except Exception as error:
                self.exclude(self._sampler.reason_for(error))

    def got(self, sent: Any) -> None:
        if sent is not None:
            self.exclude("interactive_stream")

    def interrupted(self, error: BaseException) -> None:
        self.exclude("stream_dropped" if isinstance(error, GeneratorExit) else "cancelled")

    def exclude(self, reason: str) -> None:
        if self._job and not self._job.excluded:
            self._job.excluded = reason


def _stream(function: Function, sampler: Sampler) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        if not sampler.should_sample():
            return (yield from function(*args, **kwargs))
        with _Tap(sampler, sampler.begin(args, kwargs)) as tap:
            with tap.running:
                stream = function(*args, **kwargs)
            step, value = stream.send, None
            while True:
                try:
                    with tap.running:
                        chunk = step(value)
                except StopIteration as stop:
                    return stop.value
                tap.saw(chunk)
                try:
                    step, value = stream.send, (yield chunk)
                    tap.got(value)
                except BaseException as error:
                    tap.interrupted(error)
                    step, value = stream.throw, error

    return wrapper


def _async_stream(function: Function, sampler: Sampler) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with _Tap(sampler, sampler.begin(args, kwargs) if sampler.should_sample() else None) as tap:
            with tap.running:
                stream = function(*args, **kwargs)
            step = _first_step(stream)
            while True:
                try:
                    with tap.running:
                        chunk = await step
                except StopAsyncIteration:
                    return
                tap.saw(chunk)
                try:
                    sent = yield chunk
                except BaseException as error:
                    tap.interrupted(error)
                    step = stream.athrow(error)
                else:
                    tap.got(sent)
                    step = stream.asend(sent)

    return wrapper


def _first_step(stream: AsyncGenerator[Any, Any]) -> Any:
    """Hides the inner stream from the loop, which at shutdown would close it and the wrapper at the same time."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return stream.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
