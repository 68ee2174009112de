"""What every experiment in this process does at a fork and at exit."""

import atexit
import concurrent.futures.thread  # noqa: F401 (its exit hook must be registered before ours, so as to run after it)
import os
import sys
import threading
import weakref
from contextlib import suppress
from typing import Protocol

from shadowlane.capture import telemetry


class Lane(Protocol):
    def reset(self) -> None: ...
    def drain_early(self) -> None: ...
    def exit(self) -> None: ...


_lanes: weakref.WeakSet[Lane] = weakref.WeakSet()
_started: list[Lane] = []

track = _lanes.add


def close_at_exit(lane: Lane) -> None:
    if not _started:
        # Registered late so as to run early, while the clients that candidates use are still open.
        atexit.register(_exit)
        # Thread pools refuse work by the time `atexit` runs, and only this private hook comes before that.
        with suppress(AttributeError, RuntimeError):
            threading._register_atexit(_drain_early)  # type: ignore[attr-defined]
        if util := sys.modules.get("multiprocessing.util"):  # Its children skip atexit.
            util.Finalize(None, _exit, exitpriority=100)
    _started.append(lane)


def _drain_early() -> None:
    for lane in list(_started):
        lane.drain_early()


def _exit() -> None:
    while _started:
        _started.pop().exit()


def _after_fork() -> None:
    _started.clear()
    telemetry.forget()
    for lane in _lanes:
        lane.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
