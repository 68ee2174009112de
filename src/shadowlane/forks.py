"""Keeps a fork out of the moments in which one of our threads holds another library's lock.

The child would inherit the lock without the thread. If it is OpenSSL's or an import's, the primary could hang on it.
"""

# These two lock themselves for a fork. Registered before ours, their hooks run after the wait, and not around it.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

_forking = threading.RLock()
_deadlines: dict["threading.Lock", float] = {}  # By a lock that is held for as long as its block runs.


@contextmanager
def hold_off(seconds: float = 5.0) -> Iterator[None]:
    """A fork waits until the block ends, or until `seconds` after it began."""
    with (running := threading.Lock()):
        try:
            with _forking:
                _deadlines[running] = monotonic() + seconds
            yield
        finally:
            _deadlines.pop(running, None)


def _before() -> None:
    _forking.acquire()
    for running, deadline in _deadlines.copy().items():
        running.acquire(timeout=max(0.0, deadline - monotonic()))


def _after_in_child() -> None:
    _deadlines.clear()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_forking.release, after_in_child=_after_in_child)
