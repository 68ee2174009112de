"""Daemon threads, and blocking calls with a timeout."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any, TypeVar

T = TypeVar("T")

_RETRY_SECONDS = 0.05
_LOOKS = 10


def start_daemon(name: str, target: Callable[..., object], *args: Any) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, name=f"shadowlane-{name}", daemon=True)
    thread.start()
    return thread


class StuckError(Exception):
    """A call did not return in time, and goes on in `thread`."""

    def __init__(self, thread: threading.Thread) -> None:
        self.thread = thread


def count_stuck(threads: set[threading.Thread]) -> int:
    """Take out the threads whose calls have returned since, and count the others."""
    threads.difference_update([thread for thread in threads.copy() if not thread.is_alive()])
    return len(threads)


def call_once(function: Callable[[], T], timeout: float) -> T:
    """As `CallThreads.call`, in a thread of its own. Nothing is kept between calls, so a fork needs no care."""
    thread = _CallThread()
    try:
        return thread.call(function, timeout, None)
    finally:
        thread.end()


class CallThreads:
    """Threads for calls that may never return.

    Python cannot kill a thread. So the caller waits with a timeout, and a thread that is late is replaced.
    """

    def __init__(self, size: int) -> None:
        """They start at once, because a process that is exiting may not be able to start a thread."""
        self._idle = [_CallThread() for _ in range(size)]
        self._busy: set[_CallThread] = set()
        self._stopped = False

    def call(self, function: Callable[[], T], timeout: float, look: Callable[[], None] | None = None) -> T:
        """Return what `function` returns, or raise what it raises. After `timeout` seconds or `stop`, raise StuckError.

        While it waits, this thread calls `look` after each tenth of the timeout.
        """
        try:
            thread: _CallThread | None = self._idle.pop()
        except IndexError:
            thread = self._new_thread()
        if thread is None:
            raise StuckError(threading.current_thread())
        self._busy.add(used := thread)
        try:
            if self._stopped:
                raise StuckError(threading.current_thread())
            return thread.call(function, timeout, look)
        except StuckError:
            thread.end()
            thread = self._new_thread()
            raise
        finally:
            self._busy.discard(used)
            self._idle += filter(None, [thread])
            if self._stopped:
                self.stop()

    def stop(self) -> None:
        """End the idle threads now, and each of the others when its call returns. Nobody waits for those calls."""
        self._stopped = True
        for thread in self._busy.copy():
            thread.wake_caller()
        with suppress(IndexError):
            while True:
                self._idle.pop().end()

    def _new_thread(self) -> "_CallThread | None":
        while not self._stopped:
            try:
                return _CallThread()
            except RuntimeError:  # The system has no thread to give at present.
                time.sleep(_RETRY_SECONDS)
        return None


class _CallThread:
    """A thread that makes one call at a time. Bare queues and locks wake it faster than a `Future` does."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], Any] | None] = queue.SimpleQueue()
        self._results: list[tuple[Any, BaseException | None]] = []
        self._returned = threading.Lock()
        self._returned.acquire()
        self._thread = start_daemon("call", self._serve)

    def call(self, function: Callable[[], T], timeout: float, look: Callable[[], None] | None) -> T:
        self._calls.put(function)
        deadline, wait = monotonic() + timeout, min(timeout / _LOOKS if look else timeout, threading.TIMEOUT_MAX)
        while not self._returned.acquire(timeout=wait):
            if look:
                look()
            if (wait := min(wait, deadline - monotonic())) <= 0:
                raise StuckError(self._thread)
        if not self._results:
            raise StuckError(self._thread)
        result: T
        result, error = self._results.pop()
        if error:
            raise error
        return result

    def wake_caller(self) -> None:
        with suppress(RuntimeError):  # It is awake already.
            self._returned.release()

    def end(self) -> None:
        self._calls.put(None)

    def _serve(self) -> None:
        while function := self._calls.get():
            try:
                self._results.append((function(), None))
            except BaseException as error:
                self._results.append((None, error))
            del function  # It holds a request, which must not stay in memory until the next one.
            self.wake_caller()
