"""Telling code that keeps holding up the primary from code that did so once."""

from collections import deque

SLOW_SECONDS = 0.05
_STRIKES, _OF_LAST = 3, 10

RULE = f"for over {SLOW_SECONDS * 1000:.0f} ms in {_STRIKES} of its last {_OF_LAST} runs"


class Strikes:
    """Once out, it stays out until `clear`."""

    def __init__(self) -> None:
        self._recent: deque[bool] = deque(maxlen=_OF_LAST)
        self.out = False

    def note(self, slow: bool) -> None:
        self._recent.append(slow)
        if slow and self._recent.count(True) >= _STRIKES:
            self.out = True

    def clear(self) -> None:
        self._recent.clear()
        self.out = False
