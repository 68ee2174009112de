"""How a process ends: the hooks that run then, and how long it may take."""

import atexit
import concurrent.futures.thread  # noqa: F401 (its exit hook must be registered before ours, so as to run after it)
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from shadowlane.capture.settings import DefaultSeconds

# A worker process of these is replaced only once it has ended, and its requests or tasks wait meanwhile.
_SERVERS = ("gunicorn.workers.base", "uvicorn.server", "hypercorn.run", "granian.server", "uwsgi")
_TASK_QUEUES = ("billiard.pool", "rq.worker")
_FORKED_WITHOUT_EXEC = 0x40
_LEAST_SECONDS_A_JOB = 0.001

_forked = _terminated = _recycled = False


class Patience(NamedTuple):
    """The seconds that closing may spend on each of its steps."""

    candidates: float
    storing: float = 5.0  # The captures that are then unfinished, without their runs.
    last_write: float = 1.0
    # How much of `storing` a worker spends before it gives the rest to a detached process. None if it may start none.
    before_handover: float | None = None

    def hands_over(self, jobs: int, spent: float) -> bool:
        """As soon as it is plain that so many jobs will not be stored in time."""
        return self.before_handover is not None and spent + jobs * _LEAST_SECONDS_A_JOB > self.before_handover


def patience(drain_timeout: float, *, exits: bool = True) -> Patience:
    """Without `exits`, the user has called `close`. Within a task, that asks for the candidate's runs."""
    process = sys.modules.get("multiprocessing.process")
    if isinstance(drain_timeout, DefaultSeconds) and (_is_forked() or (process and process.parent_process())):
        in_pool = process and "PoolWorker" in process.current_process().name
        if in_pool or any(name in sys.modules for name in _TASK_QUEUES):
            return Patience(0.1 if exits else drain_timeout, before_handover=0.35 if _recycled else 5.0)
        if any(name in sys.modules for name in _SERVERS):
            # What stops a worker may soon stop its whole container, so that one stores what it can by itself.
            return Patience(0.1, before_handover=5.0) if _was_told_to_stop() else Patience(0.1, 0.35, 0.2, 0.2)
    return Patience(drain_timeout) if drain_timeout else Patience(0.0, 0.0)


def at_exit(early: Callable[[], None], last: Callable[[], None]) -> None:
    """Have `last` called however this process ends in good order, and `early` while thread pools still work."""
    atexit.register(last)  # Registered late so as to run early, while the clients that candidates use are still open.
    with suppress(AttributeError, RuntimeError):  # Only this private hook comes before the thread pools' own.
        threading._register_atexit(early)  # type: ignore[attr-defined]
    if util := sys.modules.get("multiprocessing.util"):  # Its children skip atexit.
        util.Finalize(None, last, exitpriority=100)
    if _is_forked():  # So do the children of Celery, of RQ and of most code that forks: they end with os._exit.
        real_exit = os._exit

        def exit_after_closing(status: int) -> NoReturn:
            global _recycled
            try:
                _recycled = status == getattr(sys.modules.get("billiard.pool"), "EX_RECYCLE", None)
                last()
            finally:
                real_exit(status)

        os._exit = exit_after_closing
    if "uvicorn.server" in sys.modules:  # After its own shutdown it raises SIGTERM again, which would skip all hooks.
        real_raise = signal.raise_signal

        def raise_after_closing(signalnum: int, /) -> None:
            global _terminated
            if signalnum == signal.SIGTERM and signal.getsignal(signalnum) == signal.SIG_DFL:
                _terminated = True
                last()
            real_raise(signalnum)

        signal.raise_signal = raise_after_closing


def _was_told_to_stop() -> bool:
    """False if this worker may be ending for its number of requests. A gunicorn worker handles SIGTERM itself."""
    worker = getattr(signal.getsignal(signal.SIGTERM), "__self__", None)
    return _terminated or getattr(worker, "nr", 0) < getattr(worker, "max_requests", 0)


def _is_forked() -> bool:
    """The fork may have come before this module was imported, or from C. Linux knows of those too."""
    with suppress(OSError, ValueError, IndexError):
        return bool(int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC)
    return _forked


def _note_fork() -> None:
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
