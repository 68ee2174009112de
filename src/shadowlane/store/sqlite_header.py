"""Notices that a SQLite file was given other contents in place, where its number does not change.

Every write raises a count in the header. Writes go to the log, and checkpoints copy the log to the file. So the file's
own header never goes back, and is never ahead of the one that a connection sees through the log.
"""

import secrets
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

import sqlalchemy as sa

Header = tuple[int, ...]

_FIELDS = ("user_version", "schema_version")  # The second tells a backup, whose pages are in another order.
_HIGHEST: Header = (2**31 - 1,) * len(_FIELDS)


def count_write(connection: sa.Connection) -> None:
    """The count starts at random, so that two stores differ."""
    count = connection.exec_driver_sql("PRAGMA user_version").scalar() or secrets.randbelow(2**30)
    connection.exec_driver_sql(f"PRAGMA user_version = {min(count + 1, _HIGHEST[0])}")


class HeaderWatch:
    """The headers that one connection has seen."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path, self._connection = path, connection
        self._stamp: tuple[int, int] | None = None
        self._in_file: Header | None = None
        self._through_log: Header | None = None
        self.change()

    def change(self) -> Literal["restored", "rebuilt", "overwritten"] | None:
        """SQLite's own restore leaves a sound store. Under a copy, the log no longer fits the file.

        "rebuilt" is an upgrade, a VACUUM, or a restore that later writes have hidden.
        """
        before, in_file, through_log = self._in_file, self._read_file(), _HIGHEST
        with suppress(sqlite3.Error):
            earlier, through_log = self._through_log or _header(self._connection), _header(self._connection)
            self._through_log = through_log
            if through_log[0] < earlier[0] or through_log[1] != earlier[1]:
                self._in_file = self._stamp = None
                return "restored" if through_log[0] < earlier[0] else "rebuilt"
        if before and in_file and in_file != before and not _in_order(before, in_file, through_log):
            return "overwritten"
        # A restore that is still in the log leaves the file ahead, and it will rightly go back.
        self._in_file = in_file if in_file and _in_order(in_file, through_log) else None
        return None

    def _read_file(self) -> Header | None:
        """Through SQLite, because closing the file in any other way would release this process's locks on it."""
        with suppress(OSError, sqlite3.Error):
            found = self._path.stat()
            if (stamp := (found.st_ctime_ns, found.st_size)) != self._stamp:
                with closing(sqlite3.connect(f"{self._path.as_uri()}?immutable=1&mode=ro", uri=True)) as without_log:
                    without_log.execute("PRAGMA writable_schema = ON")  # Or a file that is still growing is an error.
                    header, self._stamp = _header(without_log), stamp
                    return header
        return self._in_file


def _header(connection: sqlite3.Connection) -> Header:
    return tuple(connection.execute(f"PRAGMA {name}").fetchall()[0][0] for name in _FIELDS)


def _in_order(*headers: Header) -> bool:
    return all(list(values) == sorted(values) for values in zip(*headers, strict=True))
