"""Runs an async candidate on an event loop that may also be serving requests."""

import asyncio
import queue
import threading
import types
from collections import Counter
from collections.abc import Callable, Coroutine, Generator
from contextlib import suppress
from contextvars import Context, ContextVar
from functools import partial
from time import monotonic, perf_counter
from typing import Any

from shadowlane.running.calling import CutShortError
from shadowlane.running.executor import DaemonExecutor
from shadowlane.running.slowness import SLOW_SECONDS, SlownessBreaker
from shadowlane.threads import start_daemon

_CLEANUP_SECONDS = 1.0
_LOOK_SECONDS = 0.05

_current_run: ContextVar["LoopRun | None"] = ContextVar("shadowlane_loop_run", default=None)
_runs_on: Counter[asyncio.AbstractEventLoop] = Counter()


class LoopRun:
    """One run as a task. Each of its steps, and those of its subtasks, is timed and kept from ending the loop."""

    def __init__(self, work: Coroutine[Any, Any, Any], context: Context, breaker: SlownessBreaker) -> None:
        self._work, self._context, self._breaker = work, context, breaker
        self._task: asyncio.Task[Any] | None = None
        self._done: queue.Queue[asyncio.Task[Any]] = queue.Queue()  # A SimpleQueue's timed wait can last for ever.
        self._noted = self._given_up = self._forced = False
        self.executor = DaemonExecutor()
        context.run(_current_run.set, self)

    def wait(self, loop: asyncio.AbstractEventLoop, timeout: float, wanted: Callable[[], bool]) -> Any:
        """Start the task from another thread. Return what it returned, or None if it did not finish in time."""
        deadline = monotonic() + timeout
        with suppress(RuntimeError):  # Closed, which the wait below notices.
            loop.call_soon_threadsafe(self._start, loop, context=Context())
        while wanted() and not (loop.is_closed() and self._done.empty()) and (left := deadline - monotonic()) > 0:
            with suppress(queue.Empty):
                task = self._done.get(timeout=min(left, _LOOK_SECONDS))
                if task.cancelled():
                    raise CutShortError
                return task.result()
        self._given_up = True
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(self._cancel, loop, context=Context())
        if not loop.is_running():
            if loop.is_closed():
                _runs_on.pop(loop, None)
                if self._task is None:
                    self._work.close()
            raise CutShortError
        return None

    def _start(self, loop: asyncio.AbstractEventLoop) -> None:
        if self._given_up:
            self._work.close()
            return
        # An application's own factory stays, since libraries look at which one is set. Subtasks then go unwatched.
        if loop.get_task_factory() is None:
            loop.set_task_factory(_task_factory)
        if "run_in_executor" not in getattr(loop, "__dict__", ["run_in_executor"]):
            vars(loop)["run_in_executor"] = partial(_run_in_executor, loop)
        _runs_on[loop] += 1
        self._task = self.task(self._work, loop, context=self._context)
        self._task.add_done_callback(self._finish)

    def _finish(self, task: asyncio.Task[Any]) -> None:
        loop = task.get_loop()
        _runs_on[loop] -= 1
        if _runs_on[loop] <= 0:
            del _runs_on[loop]
            if loop.get_task_factory() is _task_factory:
                loop.set_task_factory(None)
            if getattr(loop.run_in_executor, "func", None) is _run_in_executor:
                del vars(loop)["run_in_executor"]
        self._note(slow=False)
        self._done.put(task)

    def _cancel(self, loop: asyncio.AbstractEventLoop) -> None:
        if self._task and self._task.cancel():
            loop.call_later(_CLEANUP_SECONDS, self._force_end, self._task)

    def _force_end(self, task: asyncio.Task[Any]) -> None:
        """A candidate that swallows its cancellation would keep `asyncio.run` from returning."""
        self._forced = task.cancel()

    def _note(self, slow: bool) -> None:
        if not self._noted:
            self._noted = True
            self._breaker.note(slow)

    def task(self, work: Any, loop: asyncio.AbstractEventLoop, **options: Any) -> asyncio.Task[Any]:
        async def contained() -> Any:
            try:
                return await self._steps(work)
            except (SystemExit, KeyboardInterrupt) as error:
                raise RuntimeError(f"A task of the candidate raised {error!r}.") from error

        task = asyncio.Task(contained(), loop=loop, **options)
        task.add_done_callback(lambda _: _close(work))  # A task cancelled before its first step never awaits it.
        return task

    @types.coroutine
    def _steps(self, work: Any) -> Generator[Any, Any, Any]:
        step, value = work.send, None
        while True:
            started = perf_counter()
            try:
                waiting_for = step(value)
            except StopIteration as stop:
                return stop.value
            finally:
                if perf_counter() - started > SLOW_SECONDS:
                    self._note(slow=True)
            try:
                step, value = work.send, (yield waiting_for)
            except BaseException as error:
                if isinstance(error, GeneratorExit) or (self._forced and work is self._work):
                    raise
                step, value = work.throw, error


def _close(work: Any) -> None:
    with suppress(BaseException):
        work.close()


def _task_factory(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
    context = options.get("context")
    run = _current_run.get() if context is None else context.get(_current_run)
    if run and asyncio.iscoroutine(work):
        return run.task(work, loop, **options)
    return asyncio.Task(work, loop=loop, **options)


def _run_in_executor(loop: asyncio.AbstractEventLoop, executor: Any, func: Any, *args: Any) -> Any:
    if executor is None and (run := _current_run.get()):
        return asyncio.wrap_future(run.executor.submit(partial(func, *args)), loop=loop)
    return type(loop).run_in_executor(loop, executor, func, *args)


class OwnLoop:
    """The loop for requests that came without one. They share it, since an async client cannot change loops."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None

    def get(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._loop is None:
                loop, running = asyncio.new_event_loop(), threading.Event()
                loop.call_soon(running.set)
                start_daemon("loop", self._serve, loop)
                running.wait()
                self._loop = loop
            return self._loop

    def stop(self) -> None:
        if loop := self._loop:
            loop.call_soon_threadsafe(loop.call_later, _CLEANUP_SECONDS + 4 * _LOOK_SECONDS, loop.stop)

    @staticmethod
    def _serve(loop: asyncio.AbstractEventLoop) -> None:
        loop.run_forever()
        loop.close()
