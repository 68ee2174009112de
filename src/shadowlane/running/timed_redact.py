"""A time limit for a `redact` function of the user's. A `Redactor` has its own."""

import threading
from functools import partial

from shadowlane.privacy.applying import Redact, identity_of
from shadowlane.record import Record
from shadowlane.running.backends.base import MAX_STUCK_THREADS
from shadowlane.running.pauses import HaltReasons
from shadowlane.threads import CallThreads, StuckError, count_stuck

REDACT_SECONDS = 15.0


class RedactTimeoutError(Exception):
    """Its name is what `Shadow.failures` shows."""


class TimedRedact:
    """Calls it in threads of this process, and leaves behind each call that does not return."""

    def __init__(self, redact: Redact | None, threads: int) -> None:
        self._given, self._stuck, self._stopped = redact, set[threading.Thread](), False
        is_users = redact is not None and identity_of(redact) is None
        self._threads = CallThreads(threads if is_users else 0)
        self.redact = self._call if is_users else redact

    def halt_reasons(self) -> HaltReasons:
        if self._stopped or not (stuck := count_stuck(self._stuck)):
            return {}
        note = f"redact= has not returned within {REDACT_SECONDS:g} s, and such records are not stored."
        if stuck < MAX_STUCK_THREADS:
            return {None: [f"{note} Give its clients a timeout of their own."]}
        return {"redact_error": [f"{note} Shadowing is paused while {MAX_STUCK_THREADS} of its calls hang."]}

    def stop(self) -> None:
        self._stopped = True
        self._threads.stop()

    def _call(self, record: Record) -> Record:
        assert self._given
        if count_stuck(self._stuck) < MAX_STUCK_THREADS:
            try:
                return self._threads.call(partial(self._given, record), REDACT_SECONDS)
            except StuckError as error:
                self._stuck.add(error.thread)
        raise RedactTimeoutError
