"""One candidate's child processes."""

from __future__ import annotations

import math
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING

from shadowlane.running.attempt import UnavailableError
from shadowlane.running.sandbox.errors import UnprovenError
from shadowlane.threads import CallThreads, StuckError, start_daemon

if TYPE_CHECKING:
    from shadowlane.running.sandbox.child_handle import Child

START_SECONDS = 120.0
RETRY_SECONDS = 5.0  # After a child could not start.
# How long a child may be idle. The last one stays longer, since a new child's first run is slower than the others.
SPARE_IDLE_SECONDS, LAST_IDLE_SECONDS = 30.0, 300.0
_FIRST_WAIT, _LONGEST_WAIT = 0.05, 30.0


class ChildPool:
    """Starts children as they are needed, and ends those that are not. It never falls back to weaker isolation.

    One thread starts them, one at a time. A run takes whichever child is free first, so a quick candidate needs few.
    """

    def __init__(self, name: str, new_child: Callable[[], Child], prepare: Callable[[Child], None]) -> None:
        """`prepare` has a new child pass the self-test and load the candidate."""
        self._name, self._new_child, self._prepare = name, new_child, prepare
        self._idle: deque[tuple[float, Child]] = deque()  # With the time since when, the longest idle first.
        self._all: set[Child] = set()
        self._changed, self._waiting = threading.Condition(), 0
        self._stopped = False
        self._threads = CallThreads(1)
        self.reset()
        start_daemon("sandbox", self._manage)

    def reset(self) -> None:
        self._wait, self._next_start = _FIRST_WAIT, 0.0
        self._cause, self._unproven = "", False  # Why the last child did not start, and whether it was the self-test.

    def unavailable(self) -> str | None:
        """A child that would not start is tried again later. A failed self-test stands until someone resumes."""
        if self._unproven or (self._cause and monotonic() < self._next_start):
            return f"The candidate {self._name!r} is paused, because it cannot run. {self._cause}"
        return None

    def take(self) -> Child:
        """A child that is ready. The time that this takes is not the run's."""
        while True:
            child = self._next_idle()
            with suppress(StuckError):  # A name lookup can hang.
                if child.alive() and not (child.lookup_due() and self._threads.call(child.hosts_moved, START_SECONDS)):
                    return child
            self._discard(child)

    def give_back(self, child: Child, *, timed_out: bool) -> None:
        if timed_out or child.ended:
            if not timed_out:
                self._back_off(_FIRST_WAIT)
            self._discard(child)
        else:
            self._wait = _FIRST_WAIT
            self._offer(child)

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
        self._threads.stop()
        for child in self._all.copy():
            child.kill()

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._discard(self._idle.pop()[1])

    def _next_idle(self) -> Child:
        with self._changed:
            self._waiting += 1
            try:
                if not self._idle:
                    self._changed.notify_all()
                self._changed.wait_for(lambda: self._idle or self._stopped or self.unavailable())
                if self._stopped or self._unproven or not self._idle:
                    raise UnavailableError(self._cause)
                return self._idle.pop()[1]
            finally:
                self._waiting -= 1

    def _offer(self, child: Child) -> None:
        with self._changed:
            self._idle.append((monotonic(), child))
            if self._waiting:
                self._changed.notify_all()
        if self._stopped:
            self.close()

    def _manage(self) -> None:
        while not self._stopped:
            with self._changed:
                wanted = self._waiting > len(self._idle) and not self._unproven
                due = self._next_start if wanted else self._next_end()
                if self._stopped or due > monotonic():
                    self._changed.wait(0 if self._stopped else min(due - monotonic(), SPARE_IDLE_SECONDS))
                    continue
                unused = None if wanted else self._idle.popleft()[1]
            if unused:
                self._discard(unused)
            else:
                self._start()

    def _next_end(self) -> float:
        """When the child that has been idle for longest is to end."""
        limit = SPARE_IDLE_SECONDS if len(self._all) > 1 else LAST_IDLE_SECONDS
        return self._idle[0][0] + limit if self._idle else math.inf

    def _start(self) -> None:
        started: list[Child] = []

        def start() -> None:
            started.append(child := self._new_child())
            self._all.add(child)
            if self._stopped:
                child.kill()
            self._prepare(child)

        try:
            self._threads.call(start, START_SECONDS)
        except BaseException as error:  # If this thread ended, every run would wait for ever.
            for child in started:
                self._discard(child)
            if not self._stopped:
                self._pause(error)
        else:
            self._cause = ""
            self._offer(started[0])

    def _pause(self, error: BaseException) -> None:
        cause = f"Its process was not ready within {START_SECONDS:g} s." if isinstance(error, StuckError) else error
        with self._changed:
            self._back_off(RETRY_SECONDS)
            self._cause, self._unproven = str(cause) or type(error).__name__, isinstance(error, UnprovenError)
            self._changed.notify_all()

    def _discard(self, child: Child) -> None:
        self._all.discard(child)
        child.close()

    def _back_off(self, least: float) -> None:
        wait = max(self._wait, least)
        self._wait, self._next_start = min(2 * wait, _LONGEST_WAIT), monotonic() + wait
