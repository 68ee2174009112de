"""Where one candidate runs."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextvars import Context
from time import perf_counter
from typing import Any, NamedTuple

import msgspec

from shadowlane.llm.http_call import HttpCall
from shadowlane.record import Effects, Error, ModelCall
from shadowlane.recording.recorder import Recorder
from shadowlane.running.calling import Outcome
from shadowlane.running.candidate import Candidate
from shadowlane.running.pool import Task

MAX_STUCK_THREADS = 16  # For each candidate. Python cannot kill a thread.


class PrimaryCalls(NamedTuple):
    """What a model candidate needs of the primary's run."""

    http_calls: Sequence[HttpCall]
    output: Any
    retrievals: Sequence[list[str] | None]
    facts: Mapping[str, Any]


class Attempt(msgspec.Struct, frozen=True):
    given: dict[str, Any]
    seed: int | None
    recorder: Recorder
    context: Context
    loop: Callable[[], asyncio.AbstractEventLoop]
    primary: PrimaryCalls | None
    model_calls: list[ModelCall]


class UnavailableError(Exception):
    """The candidate cannot be run at all. That says nothing about the input, so it is a loss and not a failed run."""


class Backend(ABC):
    effects = Effects()
    takes_seed = False
    not_before = 0.0  # When `rate_limited` ends, on the monotonic clock.

    def __init__(self, candidate: Candidate) -> None:
        self.candidate = candidate
        self._stuck: set[threading.Thread] = set()
        self._stopped = threading.Event()

    @abstractmethod
    def run(self, attempt: Attempt) -> Task[Outcome]: ...

    @abstractmethod
    def forgive(self) -> None:
        """Lift whatever it has paused by itself."""

    def blocking(self) -> str | None:
        """A message, if the candidate is paused for blocking the event loop."""
        return None

    def rate_limited(self) -> str | None:
        """A message, if the candidate's provider has asked for a pause."""
        return None

    def unavailable(self) -> str | None:
        """A message, if the whole experiment has to pause."""
        return None

    def stuck(self) -> str | None:
        if self._stuck:
            self._stuck.difference_update([thread for thread in self._stuck.copy() if not thread.is_alive()])
        if len(self._stuck) < MAX_STUCK_THREADS:
            return None
        return (
            f"The candidate {self.candidate.name!r} has {MAX_STUCK_THREADS} threads stuck past its timeout, and its "
            "runs fail as NotRun until some return. Give its clients a timeout of their own."
        )

    def stop(self) -> None:
        """It does not wait."""
        self._stopped.set()

    def clear_up(self) -> None:  # noqa: B027
        """After `stop`. It may wait."""

    def _within_timeout(self, call: Callable[[], Outcome]) -> Task[Outcome | None]:
        thread, started, timeout = threading.current_thread(), perf_counter(), self.candidate.timeout
        outcome: Outcome | None = yield call, timeout
        if outcome is None:
            self._stuck.add(thread)
        return None if outcome and outcome.unfinished is None and perf_counter() - started > timeout else outcome

    def _late(self, started: float) -> Outcome:
        error = Error("TimeoutError", f"The candidate did not finish within {self.candidate.timeout:g} s.")
        return Outcome(error=error, seconds=perf_counter() - started)
