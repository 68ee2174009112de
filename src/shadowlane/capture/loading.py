"""Slow imports in a thread, so that a service does not wait for them when it starts.

The thread ends when its work is done. A fork and the interpreter's exit both wait for that.
"""

import math
import os
import sys
import threading
import time
from _thread import RLock, get_ident
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

# Their fork hooks must be in place before the thread imports the modules that rely on them, and must run after ours.
from shadowlane import forks  # noqa: F401
from shadowlane.recording.log import OnceLog
from shadowlane.store import sqlite_forks  # noqa: F401

# These patch what the thread uses, or fork without Python's hooks. With one of them, nothing goes to the background.
_HOSTS = ("gevent", "eventlet", "uwsgi")
# Two threads that import one package can each find it half built, and the application's import would then fail.
# These are the packages that the thread loads and whose modules import each other.
_ONE_AT_A_TIME = {"shadowlane", "sqlalchemy", "opentelemetry", "sqlite3", "importlib", "zipfile", "html", *_HOSTS}
_POLL_SECONDS = 0.002
_IMPORT_WAIT_SECONDS = 5.0  # The thread that waits may hold a lock which ours needs.

_bootstrap: Any = import_module("importlib._bootstrap")
_lock = RLock()
_work: deque[Callable[[], None]] = deque()
_thread: threading.Thread | None = None
_replaced: dict[object, object] = {}  # importlib's function, by our wrapper of it.


def begin(work: Callable[[], None]) -> None:
    """Do `work` in the background, or now if that is not safe in this process."""
    global _thread
    with _lock:
        if not _work and _is_safe():
            _hold_up_forks()
            _thread = threading.Thread(target=_serve, name="shadowlane-loading", daemon=False)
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


def wait(timeout: float = math.inf) -> None:
    """It polls, because before Python 3.13 a Ctrl-C during `join` marks the thread as ended while it runs."""
    if _work and (thread := _thread) and thread.ident != get_ident():
        deadline = time.monotonic() + timeout
        while thread.is_alive() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)


def _is_safe() -> bool:
    starts_threads_at_exit = not (3, 12) <= sys.version_info < (3, 12, 3)
    if not (starts_threads_at_exit and hasattr(_bootstrap, "_find_and_load") and hasattr(_bootstrap, "_module_locks")):
        return False
    # An import that is under way in one of those packages would wait for the thread, and the thread for it.
    return sys.modules.keys().isdisjoint(_HOSTS) and not any(map(_takes_turns, _bootstrap._module_locks.copy()))


def _takes_turns(module: str) -> bool:
    return module.partition(".")[0] in _ONE_AT_A_TIME


def _serve() -> None:
    with _lock:  # `begin` adds the first piece of work only once this thread has started.
        more = bool(_work)
    while more:
        try:
            _work[0]()
        except BaseException as error:  # The rest must still be done, or nothing would ever start.
            OnceLog().bug(error)
        with _lock:
            _work.popleft()
            if not (more := bool(_work)):
                _let_imports_go()


def _hold_up_imports() -> None:
    """Make other threads wait before they import from a package that ours may be in.

    An import hook could not wait, since it is called with the module's lock held. This function comes before that.
    """
    find_and_load: Callable[..., Any] = _bootstrap._find_and_load
    waited: set[int] = set()  # A thread whose wait ran out must not wait again for each module of the package.

    def in_turn(name: str, *arguments: Any, **options: Any) -> Any:
        if _work and name not in sys.modules and _takes_turns(name) and get_ident() not in waited:
            wait(_IMPORT_WAIT_SECONDS)
            waited.add(get_ident())
        return find_and_load(name, *arguments, **options)

    # Warnings and tracebacks pass over importlib's frames. Otherwise they would name this file as the importer.
    in_turn.__code__ = in_turn.__code__.replace(co_filename="<frozen importlib._bootstrap>")
    _replaced[in_turn] = find_and_load
    _bootstrap._find_and_load = in_turn


def _let_imports_go() -> None:
    """If another library has wrapped the function since, its wrapper stays, and ours no longer waits."""
    _bootstrap._find_and_load = _replaced.pop(_bootstrap._find_and_load, _bootstrap._find_and_load)


@cache
def _hold_up_forks() -> None:
    """Registered as late as this, the hook runs before those that take locks which the thread needs."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=wait, after_in_child=_after_fork)


def _after_fork() -> None:
    global _lock
    _lock = RLock()  # Another thread may have held it.
    _work.clear()
    _let_imports_go()
