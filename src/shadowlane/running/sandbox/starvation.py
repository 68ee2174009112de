"""Telling a run that timed out for want of a processor from one that hung."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Load(NamedTuple):
    """What a child and its descendants are doing at one moment."""

    runnable: bool  # Some thread is on a processor, or is waiting for one.
    seconds: float  # The processor time that they have had so far.


class ProcessorTime:
    """The seconds that the slow runs of one candidate have had, in all its children together."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._lock = threading.Lock()

    def add(self, seconds: float) -> None:
        with self._lock:
            self.seconds += seconds


class StarvationWatch:
    """The looks taken at one run while it lasts.

    A run that sleeps does not want a processor, and one that spins gets it. Children that spin also keep each other
    waiting, so what counts is the time that all the candidate's children got.
    """

    def __init__(self, load: Callable[[], Load], shared: ProcessorTime) -> None:
        self._load, self._shared, self._at_start = load, shared, shared.seconds
        self._looks: list[Load] = []

    def look(self) -> None:
        load = self._load()
        if self._looks:
            self._shared.add(max(0.0, load.seconds - self._looks[-1].seconds))
        self._looks.append(load)

    def starved(self, timeout: float) -> bool:
        """Whether it wanted a processor at most looks, and the candidate had one for under a quarter of the time."""
        wanted = sum(each.runnable for each in self._looks) > len(self._looks) / 2
        return wanted and self._shared.seconds - self._at_start < timeout / 4


def runnable(pid: int) -> bool:
    """Only Linux tells. Its count of the time on the run queue would miss a wait that has not ended yet."""
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                if (thread / "stat").read_bytes().rpartition(b") ")[2].startswith(b"R"):
                    return True
    return False
