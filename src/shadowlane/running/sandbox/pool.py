"""One candidate's child processes."""

import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from shadowlane.running.attempt import Resources, UnavailableError
from shadowlane.running.candidate import Candidate
from shadowlane.running.sandbox.child_handle import Child, UnprovenError
from shadowlane.running.sandbox_options import Sandbox
from shadowlane.running.threads import StuckError

START_SECONDS = 120.0
RETRY_SECONDS = 5.0  # After a child could not start.
_FIRST_WAIT, _LONGEST_WAIT = 0.05, 30.0


class ChildPool:
    """Starts children as they are needed, and keeps them for later runs. It never falls back to weaker isolation."""

    def __init__(
        self, candidate: Candidate, sandbox: Sandbox, resources: Resources, load: Callable[[Child], None]
    ) -> None:
        """`load` imports the candidate into a child that has passed the self-test."""
        self._candidate, self._sandbox, self._resources, self._load = candidate, sandbox, resources, load
        self._idle: list[Child] = []
        self._all: set[Child] = set()
        self._stopped = threading.Event()
        self.reset()

    def reset(self) -> None:
        self._wait, self._next_start, self._problem, self._unproven = _FIRST_WAIT, 0.0, "", ""

    def unavailable(self) -> str | None:
        """A child that would not start is tried again later. A failed self-test stands until someone resumes."""
        return self._unproven or (self._problem if monotonic() < self._next_start else "") or None

    def take(self) -> Child:
        """A child that is ready. The time that this takes is not the run's."""
        while child := self._next_idle():
            with suppress(StuckError):  # A name lookup can hang.
                if child.alive() and not (child.lookup_due() and self._timed(child.hosts_moved)):
                    return child
            self._discard(child)
        if not self.unavailable():
            self._stopped.wait(self._next_start - monotonic())
        if self.unavailable() or self._stopped.is_set():
            raise UnavailableError
        started: list[Child] = []
        try:
            self._timed(lambda: self._start(started))
        except Exception as error:
            if not self._stopped.is_set():
                self._pause(error)
            for child in started:
                self._discard(child)
            raise UnavailableError from None
        self._problem = ""
        return started[0]

    def give_back(self, child: Child, *, timed_out: bool) -> None:
        if timed_out or child.ended:
            self._discard(child)
            if not timed_out:
                self._back_off(_FIRST_WAIT)
        else:
            self._wait = _FIRST_WAIT
            self._idle.append(child)
            if self._stopped.is_set():
                self.close()

    def stop(self) -> None:
        self._stopped.set()
        for child in self._all.copy():
            child.kill()

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._discard(self._idle.pop())

    def _timed(self, call: Callable[[], object]) -> object:
        return self._resources.threads.call(call, START_SECONDS)

    def _next_idle(self) -> Child | None:
        with suppress(IndexError):
            return None if self._unproven else self._idle.pop()
        return None

    def _start(self, started: list[Child]) -> None:
        resources = self._resources
        child = Child(str(self._candidate.target), self._sandbox, resources.store, all_cores=resources.all_cores)
        started.append(child)
        self._all.add(child)
        if self._stopped.is_set():
            child.kill()
        if self._sandbox.enforce:
            child.prove()
        self._load(child)

    def _pause(self, error: Exception) -> None:
        cause = f"Its process was not ready within {START_SECONDS:g} s." if isinstance(error, StuckError) else error
        self._back_off(RETRY_SECONDS)
        self._problem = f"The candidate {self._candidate.name!r} is paused, because it cannot run. {cause}"
        if isinstance(error, UnprovenError):
            self._unproven = f"{self._problem} `shadowlane doctor` says what this machine can enforce."

    def _discard(self, child: Child) -> None:
        self._all.discard(child)
        child.close()

    def _back_off(self, least: float) -> None:
        wait = max(self._wait, least)
        self._wait, self._next_start = min(2 * wait, _LONGEST_WAIT), monotonic() + wait
