"""A store in one SQLite file."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import cast

import sqlalchemy as sa

from shadowlane.errors import ShadowlaneError
from shadowlane.store import sqlite_files, sqlite_forks, sqlite_ledger_folder
from shadowlane.store.database import LOCK_WAIT_SECONDS, Database, T, Work
from shadowlane.store.schema import experiments
from shadowlane.store.sqlite_header import HeaderWatch, count_write

_BUSY_SECONDS = 0.005  # The wait is made of short tries, because a fork has to sit out the one in progress.
_CHECKPOINT, _CHECKPOINT_SECONDS = "PRAGMA wal_checkpoint(TRUNCATE)", 1.0
_PRAGMAS = ("journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON", "secure_delete = ON")
IMPORT_CACHE = "cache_size = -65536"  # In KiB. Ids come in any order, so their index should stay in memory.


class Sqlite(Database):
    """The database of a store in a file. A `path` of None is a database in memory."""

    def __init__(self, path: Path | None, *, create: bool, encrypt: bool = True) -> None:
        super().__init__(str(path), "sqlite", create=create, encrypt=encrypt and path is not None)
        self.path = path and path.absolute()
        self.ledger_folder = path and sqlite_ledger_folder(path)
        self._files: sqlite_files.OpenFiles | None = None
        self._replaced = False
        self._header: HeaderWatch | None = None
        self._overwritten: sqlite_files.FileId | None = None  # The file that something was copied over.
        sa.event.listen(self._engine, "handle_error", _keep_the_connection)
        sqlite_forks.close_before_forks(self)

    def wipe(self) -> None:
        """Deleting zeroes a row. Older copies stay in the log and, where it once moved, in a page's free space."""
        try:
            self._transact(partial(_without_transaction, "VACUUM"))
            deadline = time.monotonic() + LOCK_WAIT_SECONDS  # Only now, since a large file takes longer than that.
            while not self.empty_log():
                if time.monotonic() > deadline:
                    raise ShadowlaneError(f"Another process keeps {self.name} in a transaction.")
        except ShadowlaneError as error:
            raise ShadowlaneError(
                f"{error} What was replaced or erased may still be on disk: run this again."
            ) from None

    def empty_log(self) -> bool:
        return not self._transact(partial(_without_transaction, _CHECKPOINT))

    @contextmanager
    def in_bulk(self) -> Iterator[None]:
        try:
            self._transact(self._enter_bulk)
            yield
        finally:
            self.close()
            with suppress(ShadowlaneError):  # Opening brings the log back, whoever does it.
                self.read(lambda connection: None)

    def _transact(self, work: Work[T], *, wait: bool = True) -> T:
        if self.path in sqlite_forks.spoilt:
            raise ShadowlaneError(
                f"This process cannot use {self.name}, because it was forked during a transaction. Restart the process."
            )
        return super()._transact(work, wait=wait)

    def _connect(self) -> sqlite3.Connection:
        if not self.follows_path and (self._replaced or (self._files and self._files.replaced())):
            raise ShadowlaneError(f"The store at {self.name} was deleted or replaced while in use. Run this again.")
        if self.path and not sqlite_files.file_id(self.path):
            if not self._create:
                raise self._missing()
            sqlite_files.create(self.path)
        self._files = sqlite_files.OpenFiles(self.path) if self.path else None
        uri = f"{self.path.as_uri()}?mode=rw" if self.path else ":memory:"
        return sqlite3.connect(uri, uri=True, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)

    def _in_transaction(self, connection: sa.Connection, work: Work[T], *, write: bool) -> T:
        if self.path and self._overwritten and self._overwritten == sqlite_files.file_id(self.path):
            raise ShadowlaneError(
                f"The store at {self.name} was overwritten while in use, which damages it. Copy the file that you "
                "want to another name in that folder, and put it in place with mv."
            )
        self._overwritten = None
        with connection.begin():  # With the log, even an exclusive transaction lets others read.
            connection.exec_driver_sql("BEGIN EXCLUSIVE" if write else "BEGIN")
            if write:
                count_write(connection)
            return work(connection)

    def _is_busy(self, cause: BaseException) -> bool:
        return getattr(cause, "sqlite_errorname", "").startswith("SQLITE_BUSY")

    def _configure(self, connection: sa.Connection, *, new: bool) -> None:
        if new and self.path:
            self.path.chmod(0o600)
        for pragma in _PRAGMAS:
            connection.exec_driver_sql(f"PRAGMA {pragma}").close()
        connection.commit()
        self._note_sides(connection)

    def _enter_bulk(self, connection: sa.Connection) -> None:
        for pragma in (IMPORT_CACHE, "temp_store = MEMORY", "synchronous = FULL"):
            _without_transaction(f"PRAGMA {pragma}", connection)
        # Each page that is written is first looked for in all of the log. But without the log nobody can read
        # meanwhile, so a service would miss a pause or the day's spend. Only an empty store has neither.
        if not _without_transaction(f"SELECT count(*) FROM {experiments.name}", connection):
            with suppress(sa.exc.OperationalError):  # Another process has it open.
                _without_transaction("PRAGMA journal_mode = DELETE", connection)
        self._note_sides(connection)

    def _note_sides(self, connection: sa.Connection) -> None:
        if self.path and self._files:
            _without_transaction("PRAGMA schema_version", connection)  # The first read opens the log.
            self._files.note_sides()
            self._header = HeaderWatch(self.path, cast(sqlite3.Connection, connection.connection.driver_connection))

    def _close_if_replaced(self) -> None:
        if not (self._connection and self._files and self._header):
            return
        if self._files.changed():
            self._disconnect()
        elif not self._overwritten and (change := self._header.change()) and not self._files.changed():
            if change == "overwritten":  # It stays open, so that no other file gets its number.
                self._overwritten = self._files.database
            elif change == "restored" or self.follows_path:
                self._replaced = change == "restored"
                self._disconnect()

    def _disconnect(self) -> None:
        """When its file has moved, SQLite leaves the log alone. The file would then lack the latest records."""
        if self._connection and self._files and self._files.changed():
            self._replaced |= self._files.replaced()
            deadline = time.monotonic() + _CHECKPOINT_SECONDS
            with suppress(sa.exc.SQLAlchemyError):
                while _without_transaction(_CHECKPOINT, self._connection) and time.monotonic() < deadline:
                    time.sleep(_BUSY_SECONDS)
            self._files.remove_stale_sides()
        super()._disconnect()


def _keep_the_connection(context: sa.engine.ExceptionContext) -> None:
    """After Ctrl-C, SQLAlchemy would close it without a rollback, and an unfinished statement would keep its lock."""
    if not isinstance(context.original_exception, Exception):
        context.is_disconnect = False


def _without_transaction(statement: str, connection: sa.Connection) -> object:
    """Run a statement that SQLite does not allow inside a transaction."""
    with connection.begin():
        result = connection.exec_driver_sql(statement)
        return result.returns_rows and result.scalar()
