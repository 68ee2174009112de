"""Telling the log that a candidate's runs mostly fail, or that its key is refused."""

import re
import threading
from collections import Counter, deque

from shadowlane.record import Error
from shadowlane.recording.log import OnceLog
from shadowlane.running.attempt import PrimaryCalls

RECENT_RUNS, FEWEST_FAILURES = 20, 5


class FailureWatch:
    """Remembers how one candidate's recent runs ended, and names its commonest error once most of them have failed."""

    def __init__(self, candidate: str, log: OnceLog) -> None:
        self._candidate, self._log = candidate, log
        self._recent: deque[str | None] = deque(maxlen=RECENT_RUNS)  # None is a run that did not fail.
        self._unsaid = threading.Semaphore()

    def note(self, error: Error | None, http_status: int | None) -> None:
        self._recent.append(_label(error, http_status) if error else None)
        if error is None:
            return
        recent = self._recent.copy()
        errors = Counter(filter(None, recent))
        if errors.total() >= FEWEST_FAILURES and errors.total() > len(recent) / 2 and self._unsaid.acquire(False):
            self._log.once(
                f"The candidate {self._candidate!r} failed in {errors.total()} of its last {len(recent)} runs, most "
                f"often with {errors.most_common(1)[0][0]}. `shadowlane report` has the details."
            )

    def refused_key(self, last_call: Error | None, primary: PrimaryCalls | None) -> str | None:
        """The advice, if a run's last model call failed on its key, which says nothing about the candidate."""
        if not (last_call and last_call.type in ("HTTP401", "HTTP402")):
            return None
        if primary and any(f"HTTP{each.status}" == last_call.type for each in primary.http_calls[-1:]):
            return None  # Both sides have failed.
        cause = f"Its model's server answered HTTP {last_call.type[-3:]}. Check its key."
        self._log.once(f"Requests are excluded for the candidate {self._candidate!r}. {cause}")
        return cause


def _label(error: Error, http_status: int | None) -> str:
    """An error's message may quote the request. So may its type, if a sandbox's child has made that up."""
    name = error.type if re.fullmatch(r"\w{1,80}", error.type, re.ASCII) else "an error"
    return name if http_status is None or str(http_status) in name else f"{name} (HTTP {http_status})"
