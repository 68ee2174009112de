"""Slow imports in a thread, so that a service does not wait for them when it starts.

The thread ends when its work is done. A fork and the interpreter's exit both wait for that.
"""

import os
import sys
import threading
from _thread import RLock, get_ident
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

# Their fork hooks must be in place before the thread imports the modules that rely on them, and must run after ours.
from shadowlane import forks  # noqa: F401
from shadowlane.store import sqlite_forks  # noqa: F401

# These patch what the thread uses, or fork without Python's hooks. With one of them, nothing goes to the background.
_HOSTS = ("gevent", "eventlet", "uwsgi")
# Two threads that import one package can each find it half built, and the application's import would then fail.
_ONE_AT_A_TIME = frozenset({"shadowlane", "sqlalchemy", "opentelemetry", *_HOSTS})
_IMPORT_WAIT_SECONDS = 5.0  # The thread that waits may hold a lock which ours needs.

_bootstrap: Any = import_module("importlib._bootstrap")
_lock = RLock()
_work: deque[Callable[[], None]] = deque()
_thread: threading.Thread | None = None


def begin(work: Callable[[], None]) -> None:
    """Do `work` in the background, or now if that is not safe in this process. It must not raise."""
    global _thread
    with _lock:
        if not _work and _is_safe():
            _hold_up_forks()
            _thread = threading.Thread(target=_serve, args=(_bootstrap._find_and_load,), name="shadowlane-loading")
            with suppress(RuntimeError):  # The system has no thread to give at present.
                _thread.start()
                _work.append(work)
                _hold_up_imports()
                return
    then(work)


def then(work: Callable[[], None]) -> None:
    """Do `work` after all that is in the background, without waiting for that. If there is nothing, do it now."""
    if _work:
        with _lock:
            if _work:
                _work.append(work)
                return
    work()


def is_done() -> bool:
    return not _work


def wait(timeout: float | None = None) -> None:
    if _work and _thread and _thread.ident != get_ident():
        _thread.join(timeout)


def _is_safe() -> bool:
    starts_threads_at_exit = not (3, 12) <= sys.version_info < (3, 12, 3)
    return starts_threads_at_exit and hasattr(_bootstrap, "_find_and_load") and sys.modules.keys().isdisjoint(_HOSTS)


def _serve(find_and_load: Callable[..., Any]) -> None:
    with _lock:  # `begin` adds the first piece of work only once this thread has started.
        work = _work[0]
    while True:
        work()
        with _lock:
            _work.popleft()
            if not _work:
                _bootstrap._find_and_load = find_and_load
                return
            work = _work[0]


def _hold_up_imports() -> None:
    """Make other threads wait before they import from a package that ours may be in.

    An import hook could not wait, since it is called with the module's lock held. This function comes before that.
    """
    find_and_load: Callable[..., Any] = _bootstrap._find_and_load

    def in_turn(name: str, *arguments: Any, **options: Any) -> Any:
        if name not in sys.modules and name.partition(".")[0] in _ONE_AT_A_TIME:
            wait(_IMPORT_WAIT_SECONDS)
        return find_and_load(name, *arguments, **options)

    _bootstrap._find_and_load = in_turn


@cache
def _hold_up_forks() -> None:
    """Registered as late as this, the hook runs before those that take locks which the thread needs."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=wait, after_in_child=_after_fork)


def _after_fork() -> None:
    global _lock
    _lock = RLock()  # Another thread may have held it.
    _work.clear()
