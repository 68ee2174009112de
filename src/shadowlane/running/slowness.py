"""Telling code that keeps holding up the primary from code that did so once."""

from collections import deque
from time import monotonic

SLOW_SECONDS = 0.05
FIRST_BAN_SECONDS = 60.0
_STRIKES, _OF_LAST = 3, 10

RULE = f"for over {SLOW_SECONDS * 1000:.0f} ms in {_STRIKES} of its last {_OF_LAST} runs"


class SlownessBreaker:
    """A load spike looks like slow code, so a ban ends by itself.

    Each lasts twice as long as the one before, until all the recent runs are quick.
    """

    def __init__(self) -> None:
        self._recent: deque[bool] = deque(maxlen=_OF_LAST)
        self._until, self._ban = 0.0, FIRST_BAN_SECONDS

    @property
    def out(self) -> bool:
        return monotonic() < self._until

    def note(self, slow: bool) -> None:
        self._recent.append(slow)
        if slow and self._recent.count(True) >= _STRIKES and not self.out:
            self._until = monotonic() + self._ban
            self._ban *= 2
        elif self._ban > FIRST_BAN_SECONDS and True not in self._recent and not self.out:
            self._ban = FIRST_BAN_SECONDS

    def clear(self) -> None:
        self._recent.clear()
        self._until, self._ban = 0.0, FIRST_BAN_SECONDS
