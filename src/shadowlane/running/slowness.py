"""Telling code that keeps holding up the primary from code that did so once."""

from collections import deque
from time import monotonic

SLOW_SECONDS = 0.05
FIRST_PAUSE_SECONDS = 60.0
_SLOW_RUNS, _OF_LAST = 3, 10

RULE = f"for over {SLOW_SECONDS * 1000:.0f} ms in {_SLOW_RUNS} of its last {_OF_LAST} runs"


class SlownessBreaker:
    """Remembers which of the recent runs were slow, and pauses code that is slow too often.

    A load spike looks like slow code, so a pause ends by itself. Each lasts twice as long as the one before, until all
    the recent runs are quick.
    """

    def __init__(self) -> None:
        self._recent: deque[bool] = deque(maxlen=_OF_LAST)
        self._until, self._pause = 0.0, FIRST_PAUSE_SECONDS

    @property
    def tripped(self) -> bool:
        return monotonic() < self._until

    def note(self, slow: bool) -> None:
        self._recent.append(slow)
        if slow and self._recent.count(True) >= _SLOW_RUNS and not self.tripped:
            self._until = monotonic() + self._pause
            self._pause *= 2
        elif self._pause > FIRST_PAUSE_SECONDS and True not in self._recent and not self.tripped:
            self._pause = FIRST_PAUSE_SECONDS

    def reset(self) -> None:
        self._recent.clear()
        self._until, self._pause = 0.0, FIRST_PAUSE_SECONDS
