"""One candidate's pool of long-lived children. It never falls back to weaker isolation."""

from contextlib import suppress
from pathlib import Path
from time import monotonic, perf_counter

from shadowlane.actions.playback import Catalogue
from shadowlane.record import Effects
from shadowlane.running.backends.base import Attempt, Backend, UnavailableError
from shadowlane.running.calling import Outcome
from shadowlane.running.pool import Task
from shadowlane.running.sandbox import session
from shadowlane.running.sandbox.child_handle import Child, UnprovenError
from shadowlane.running.target import Apart

START_SECONDS = 120.0
RETRY_SECONDS = 5.0  # After a child could not start.
_FIRST_WAIT, _LONGEST_WAIT = 0.05, 30.0


class Children(Backend):
    def __init__(self, target: Apart, catalogue: Catalogue | None, store: Path | None, *, all_cores: bool) -> None:
        super().__init__(target.candidate)
        self._target, self._catalogue, self._store, self._all_cores = target, catalogue, store, all_cores
        self._idle: list[Child] = []
        self._all: set[Child] = set()
        self._wait, self._next_start = _FIRST_WAIT, 0.0
        self._problem: str | None = None
        self._unproven: str | None = None
        if target.sandbox.enforce:  # No input reaches a child before its canaries have failed.
            self.effects = Effects("enforced", external_writes=0, approvals=0, publishes=0)

    def forgive(self) -> None:
        self._wait, self._next_start, self._problem, self._unproven = _FIRST_WAIT, 0.0, None, None

    def unavailable(self) -> str | None:
        """A child that would not start is tried again later. A failed proof stands until someone resumes."""
        return self._unproven or (self._problem if monotonic() < self._next_start else None)

    def stop(self) -> None:
        super().stop()
        for child in self._all.copy():
            child.kill()

    def clear_up(self) -> None:
        with suppress(IndexError):
            while True:
                self._discard(self._idle.pop())

    def run(self, attempt: Attempt) -> Task[Outcome]:
        child = yield from self._take()
        started, seed = perf_counter(), attempt.seed if self.takes_seed else None
        outcome = yield from self._within_timeout(
            lambda: attempt.context.run(session.run, child, attempt, seed, self._catalogue)
        )
        result = outcome or self._late(started)
        if outcome is None or child.ended:
            self._discard(child)
            if outcome:
                self._back_off(_FIRST_WAIT)
        else:
            self._wait = _FIRST_WAIT
            self._idle.append(child)
            if self._stopped.is_set():
                self.clear_up()
        return result

    def _take(self) -> Task[Child]:
        """A child that is ready. The time that this takes is not the run's."""
        while child := self._next_idle():
            if (yield child.usable, START_SECONDS):
                return child
            self._discard(child)
        if not self.unavailable():
            self._stopped.wait(self._next_start - monotonic())
        if self.unavailable() or self._stopped.is_set():
            raise UnavailableError
        started: list[Child] = []
        ready = yield lambda: self._start(started), START_SECONDS
        if isinstance(ready, Child):
            self._problem = None
            return ready
        if not self._stopped.is_set():
            cause = ready or f"Its process was not ready within {START_SECONDS:g} s."
            self._back_off(RETRY_SECONDS)
            self._problem = f"Shadowing is paused, because the candidate {self.candidate.name!r} cannot run. {cause}"
            if isinstance(ready, UnprovenError):
                self._unproven = f"{self._problem} `shadowlane doctor` says what this machine can enforce."
        for child in started:
            self._discard(child)
        raise UnavailableError

    def _next_idle(self) -> Child | None:
        with suppress(IndexError):
            return None if self._unproven else self._idle.pop()
        return None

    def _start(self, started: list[Child]) -> Child | Exception:
        try:
            child = Child(self._target.name, self._target.sandbox, self._store, all_cores=self._all_cores)
            started.append(child)
            self._all.add(child)
            if self._stopped.is_set():
                child.kill()
            if self._target.sandbox.enforce:
                child.prove()
            self.takes_seed = session.load(child, self._target, self._catalogue)
        except Exception as error:
            return error
        return child

    def _discard(self, child: Child) -> None:
        self._all.discard(child)
        child.close()

    def _back_off(self, least: float) -> None:
        wait = max(self._wait, least)
        self._wait, self._next_start = min(2 * wait, _LONGEST_WAIT), monotonic() + wait
