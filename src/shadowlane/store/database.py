"""Transactions on one SQLite file, safe across threads, processes and `fork`."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa

from shadowlane.errors import ShadowlaneError
from shadowlane.store import schema

T = TypeVar("T")

LOCK_WAIT_SECONDS = 5.0
_BUSY_SECONDS = 0.005  # The wait is made of short tries, because a fork has to sit out the one in progress.
_FORK_WAIT_SECONDS = 5.0


class Database:
    """Opens on first use, and again after an error or a fork. A `path` of None is a database in memory."""

    def __init__(self, path: Path | None, *, create: bool) -> None:
        self.name = str(path)
        self._path = path and path.absolute()
        self._create = create
        self._lock = threading.Lock()
        self._connection: sa.Connection | None = None
        self._engine = sa.create_engine("sqlite://", creator=self._connect, poolclass=sa.NullPool, hide_parameters=True)
        with _forks.lock:
            _forks.databases.add(self)

    def read(self, work: Callable[[sa.Connection], T]) -> T:
        return self._transact("BEGIN", work)

    def write(self, work: Callable[[sa.Connection], T]) -> T:
        """All of `work` or none of it. It is called again if another process held the lock."""

        def checked(connection: sa.Connection) -> T:
            schema.known_version(connection, self.name)  # In a rolling deploy, a newer process may have upgraded it.
            return work(connection)

        return self._transact("BEGIN IMMEDIATE", checked)

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _transact(self, begin: str, work: Callable[[sa.Connection], T]) -> T:
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            if self._path in _forks.spoilt:
                raise ShadowlaneError(f"This process was forked while {self.name} was stuck in use. Restart it.")
            with self._lock:
                try:
                    return _within(self._connection or self._open(), begin, work)
                except (sa.exc.DBAPIError, OSError) as error:
                    cause = getattr(error, "orig", error)
                    busy = getattr(cause, "sqlite_errorname", "").startswith("SQLITE_BUSY")
                    if not busy or time.monotonic() > deadline:
                        self._disconnect()
                        raise ShadowlaneError(f"Cannot use the store at {self.name}: {cause}.") from error
            time.sleep(0.005)

    def _connect(self) -> sqlite3.Connection:
        uri = f"{self._path.as_uri()}?mode=rw" if self._path else ":memory:"
        return sqlite3.connect(uri, uri=True, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)

    def _open(self) -> sa.Connection:
        missing = ShadowlaneError(f"No store at {self.name}. Pass --store, or set SHADOWLANE_STORE.")
        if self._path and not self._path.exists():
            if not self._create:
                raise missing
            # SQLite gives the write-ahead log the mode of this file.
            with suppress(FileExistsError):
                self._path.touch(mode=0o600, exist_ok=False)
        connection = self._engine.connect()
        try:
            version = _within(connection, "BEGIN", lambda c: schema.stored_version(c, self.name))
            if version == 0 and not self._create:
                raise missing
            if version == 0 and self._path:
                self._path.chmod(0o600)
            for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON"):
                connection.exec_driver_sql(f"PRAGMA {pragma}").close()
            connection.commit()
            if version < schema.current_version():
                _within(connection, "BEGIN IMMEDIATE", lambda c: schema.migrate(c, self.name))
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()


def _within(connection: sa.Connection, begin: str, work: Callable[[sa.Connection], T]) -> T:
    with connection.begin():
        connection.exec_driver_sql(begin)
        return work(connection)


class _Forks:
    """Closes every file before a fork.

    SQLite tracks its file locks in process memory. A child that inherits an open connection believes that it holds
    locks which it does not, and the parent may then delete the write-ahead log under it.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.databases: weakref.WeakSet[Database] = weakref.WeakSet()
        self.spoilt: set[Path] = set()
        self._held: list[Database] = []

    def before(self) -> None:
        self.lock.acquire()
        for database in self.databases:
            if database._path and database._lock.acquire(timeout=_FORK_WAIT_SECONDS):
                self._held.append(database)
                database._disconnect()

    def after(self) -> None:
        while self._held:
            self._held.pop()._lock.release()
        self.lock.release()

    def after_in_child(self) -> None:
        self.spoilt |= {each._path for each in self.databases if each._path and each not in self._held}
        self.after()


_forks = _Forks()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_forks.before, after_in_parent=_forks.after, after_in_child=_forks.after_in_child)
