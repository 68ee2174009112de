"""What every backend has in common."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from time import perf_counter

from shadowlane.record import Effects, Error
from shadowlane.running.attempt import Attempt, Resources
from shadowlane.running.calling import Outcome
from shadowlane.running.candidate import Candidate
from shadowlane.running.function import Parameters, PrimarySignature
from shadowlane.running.pauses import Pause
from shadowlane.threads import StuckError, count_stuck

MAX_STUCK_THREADS = 16  # For each candidate. Python cannot kill a thread.


class Backend(ABC):
    """Runs one candidate in one kind of place.

    The constructor and `fit` check the candidate while the application starts up. `start` makes everything that belongs
    to one process, and each process calls it on a copy of its own. The original can be sent to another process.
    """

    effects = Effects()
    is_async = takes_seed = False
    last_refusal = ""  # What its model's server said to the last run that was lost as `wrong_set_up`.

    def __init__(self, candidate: Candidate) -> None:
        self.candidate, self.signature = candidate, PrimarySignature()
        # Each version that it has had in this process, or None if it cannot know. Its copies share the list.
        self.versions = [candidate.version]

    @property
    def version(self) -> str | None:
        return self.versions[-1]

    def may_take(self, parameter: str) -> bool:
        """False if the candidate is known to have no such parameter."""
        return True

    def fit(self, signature: PrimarySignature) -> None:
        """Raise TypeError if the candidate is known not to take the primary's arguments."""
        self.signature = signature

    def start(self, resources: Resources) -> None:
        self._resources = resources
        self._stuck: set[threading.Thread] = set()
        self._stopped = threading.Event()
        self.reset()

    def parameters(self) -> Parameters:
        """After `start`. It may have to load the candidate, and raises UnavailableError if it cannot."""
        return Parameters()

    @abstractmethod
    def run(self, attempt: Attempt) -> Outcome:
        """Block until the candidate has finished, or until its timeout."""

    def has_worked_before(self) -> None:  # noqa: B027
        """After `start`, take the set-up for right, because the store holds a good run of this candidate."""

    def reset(self) -> None:  # noqa: B027
        """End any pause that the backend has taken by itself."""

    def pause(self) -> Pause | None:
        """Why the candidate is not to be run at present. Any backend pauses if too many calls have never returned."""
        if count_stuck(self._stuck) < MAX_STUCK_THREADS:
            return None
        return Pause(
            "stuck_threads",
            f"The candidate {self.candidate.name!r} has {MAX_STUCK_THREADS} threads stuck past its timeout, and is "
            "paused until some return. Give its clients a timeout of their own.",
        )

    def stop(self) -> None:
        """Tell the runs in progress to end, without waiting for them."""
        self._stopped.set()

    def close(self) -> None:  # noqa: B027
        """After `stop`, release processes and connections. It may wait."""

    def _within_timeout(self, call: Callable[[], Outcome], look: Callable[[], None] | None = None) -> Outcome | None:
        """The call's outcome, or None if it took longer than the candidate's timeout."""
        started, timeout = perf_counter(), self.candidate.timeout
        try:
            outcome = self._resources.threads.call(call, timeout, look)
        except StuckError as error:
            self._stuck.add(error.thread)
            return None
        return None if outcome.unfinished is None and perf_counter() - started > timeout else outcome

    def _late(self, started: float) -> Outcome:
        error = Error("TimeoutError", f"The candidate did not finish within {self.candidate.timeout:g} s.")
        return Outcome(error=error, seconds=perf_counter() - started)
