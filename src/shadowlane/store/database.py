"""Transactions on one database, safe across threads, processes and `fork`."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from shadowlane.errors import BusyError, ShadowlaneError
from shadowlane.store import changes, schema
from shadowlane.store.dialects import hold
from shadowlane.store.encryption import CLEAR, KEY_VARIABLE, Encryption, given_keys

T = TypeVar("T")
Work = Callable[[sa.Connection], T]

LOCK_WAIT_SECONDS = 5.0


class Database(ABC):
    """One connection to a store. It opens on first use, and again after an error or a fork."""

    path: Path | None = None
    _outdated = False
    ledger_folder: Path | None = None  # Where ledgers wait that it would not take.
    for_service = False
    # Whether it goes on when another file takes the path. A command's keys would name other records there.
    follows_path = False
    closings = 0  # How often the connection has closed. What was read before that may have come from another store.
    on_open: Work[None] | None = None  # Looks at the store before any other work does.

    def __init__(self, name: str, dialect: str, *, create: bool, encrypt: bool = True, **options: Any) -> None:
        self.name = name  # It holds no password.
        self.encryption = Encryption(name, given_keys() if encrypt else ())
        self._create = create
        self._lock = threading.Lock()
        self._connection: sa.Connection | None = None
        self._create_engine = partial(sa.create_engine, f"{dialect}://", **options)
        self._engine: sa.Engine | None = self._new_engine()

    def read(self, work: Work[T]) -> T:
        return self._transact(lambda connection: self._in_transaction(connection, work, write=False))

    def write(self, work: Work[T], *, alone: bool = False, wait: bool = True) -> T:
        """Do all of `work` or none of it. It may be called again.

        With `alone`, no other write is under way. Without `wait`, a store that is locked gets only one try.
        """

        def upgraded(connection: sa.Connection) -> T:
            self._upgrade(connection)
            return self._in_transaction(connection, partial(self._checked, work, alone=alone), write=True)

        return self._transact(upgraded, wait=wait)

    def try_write(self, work: Work[None]) -> None:
        """Do `work` unless the store is busy or read-only. It is for work whose loss does no harm.

        Unlike `write`, this leaves the store's format as it is, so that an earlier release's service goes on.
        """

        def attempt(connection: sa.Connection) -> None:
            try:
                self._in_transaction(connection, partial(self._checked, work), write=True)
            except sa.exc.DBAPIError as error:
                if error.connection_invalidated:  # After any other error it stays open, as a reader relies on it.
                    raise

        with suppress(ShadowlaneError):
            self._transact(attempt, wait=False)

    def rows(self, query: sa.Executable) -> Sequence[Any]:
        return self.read(lambda connection: connection.execute(query).all())

    def scalar(self, query: sa.Executable) -> Any:
        return self.read(lambda connection: connection.scalar(query))

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def close_if_replaced(self) -> None:
        with self._lock:
            self._close_if_replaced()

    def in_bulk(self) -> AbstractContextManager[None]:
        """Use the settings that suit one very large write to a file."""
        return nullcontext()

    def wipe(self) -> None:  # noqa: B027
        """Take what was deleted off the disk. PostgreSQL's files, log and backups are beyond a client's reach."""

    def empty_log(self) -> bool:
        """Do the quick part of `wipe`. Returns False if it has to be tried again."""
        return True

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    def _in_transaction(self, connection: sa.Connection, work: Work[T], *, write: bool) -> T: ...

    @abstractmethod
    def _is_busy(self, cause: BaseException) -> bool: ...

    def _is_gone(self, cause: BaseException) -> bool:
        """A server that restarts is waited for, once. One that is known to be down is not."""
        return False

    def _configure(self, connection: sa.Connection, *, new: bool) -> None:  # noqa: B027
        """Apply settings, once the database is known to be a store or empty."""

    def _close_if_replaced(self) -> None:  # noqa: B027
        """Close a connection that no longer leads to the store. A server ends such a connection itself."""

    def _new_engine(self) -> sa.Engine:
        engine = self._create_engine(creator=self._connect, poolclass=sa.NullPool, hide_parameters=True)
        vars(engine.dialect)["encryption"] = self.encryption
        return engine

    def _migrate(self, connection: sa.Connection) -> None:
        schema.migrate(connection, self.name)

    def _failure(self, cause: BaseException) -> str:
        return f"Cannot use the store at {self.name}: {cause}."

    def _missing(self) -> ShadowlaneError:
        return ShadowlaneError(f"No store at {self.name}. Pass --store, or set SHADOWLANE_STORE.")

    def _checked(self, work: Work[T], connection: sa.Connection, *, alone: bool = False) -> T:
        hold(connection, "format", shared=not alone)
        # In a rolling deploy, a newer process may have upgraded the store, or changed its key.
        self.encryption.admit(schema.header(connection, self.name))
        changes.begin(connection)
        result = work(connection)
        changes.renew(connection)
        return result

    def _transact(self, work: Work[T], *, wait: bool = True) -> T:
        deadline, was_open = time.monotonic() + (LOCK_WAIT_SECONDS if wait else 0), self._connection is not None
        pause = 0.005
        while True:
            with self._lock:
                try:
                    self._close_if_replaced()
                    return work(self._connection or self._open())
                except (sa.exc.DBAPIError, OSError) as error:
                    cause = getattr(error, "orig", error)
                    busy = self._is_busy(cause)
                    give_up = not (busy or (was_open and self._is_gone(cause))) or time.monotonic() > deadline
                    if give_up or getattr(error, "connection_invalidated", False):
                        self._disconnect()
                        pause = 0.1
                    if give_up:
                        raise (BusyError if busy else ShadowlaneError)(self._failure(cause)) from None
            time.sleep(pause)

    def _open(self) -> sa.Connection:
        self._engine = self._engine or self._new_engine()
        connection = self._engine.connect()
        try:
            version = self._in_transaction(connection, self._stored_version, write=False)
            if version == 0 and not self._create:
                raise self._missing()
            self._configure(connection, new=version == 0)
            self._outdated = version < schema.current_version() or self._starts_encrypting()
            # A reader may have no right to write, and must not lock out the services of the store's own release.
            if self._create or not schema.readable_as_it_is(version):
                self._upgrade(connection)
            if self.on_open:
                self._in_transaction(connection, self.on_open, write=False)
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _upgrade(self, connection: sa.Connection) -> None:
        if self._outdated:
            self._in_transaction(connection, self._bring_up_to_date, write=True)
            self._outdated = False

    def _stored_version(self, connection: sa.Connection) -> int:
        if not schema.is_store(connection, self.name):
            return 0
        self.encryption.admit(header := schema.header(connection, self.name))
        return header.version

    def _starts_encrypting(self) -> bool:
        """Only a service starts to encrypt a store. A command with another store's key must not lock services out."""
        if not (self._create and self.encryption.in_use[0] == CLEAR != self.encryption.newest):
            return False
        if not self.for_service:
            advice = "Run `shadowlane rekey` to encrypt it, or unset the key."
            raise ShadowlaneError(f"{KEY_VARIABLE} is set, but the store at {self.name} is not encrypted. {advice}")
        return True

    def _bring_up_to_date(self, connection: sa.Connection) -> None:
        hold(connection, "format")
        if self._stored_version(connection) < schema.current_version():
            self._migrate(connection)
        self._stored_version(connection)
        if self._starts_encrypting():
            schema.use_keys(connection, self.name, [self.encryption.newest, CLEAR])
            message = "%s is set, so %s is encrypted from now on. For what it already holds, run: shadowlane rekey"
            logging.getLogger("shadowlane").warning(message, KEY_VARIABLE, self.name)

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            self.closings += 1
            connection.close()
