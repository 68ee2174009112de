"""Closes every SQLite file before a fork.

SQLite tracks its file locks in process memory. A child that inherits an open connection believes that it holds locks
which it does not, and the parent may then delete the write-ahead log under it.
"""

import os
import threading
import weakref
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shadowlane.store.database import Database

_WAIT_SECONDS = 5.0

spoilt: set[Path] = set()  # The files that were stuck in use when this process was forked.
_lock = threading.Lock()
_databases: "weakref.WeakSet[Database]" = weakref.WeakSet()
_held: "list[Database]" = []


def close_before_forks(database: "Database") -> None:
    with _lock:
        _databases.add(database)


def _before() -> None:
    _lock.acquire()
    for database in _databases:
        if database.path and database._lock.acquire(timeout=_WAIT_SECONDS):
            _held.append(database)
            database._disconnect()


def _after() -> None:
    while _held:
        _held.pop()._lock.release()
    _lock.release()


def _after_in_child() -> None:
    spoilt.update(each.path for each in _databases if each.path and each not in _held)
    _after()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_after_in_child)
