"""In the child: notice what SQLite and libpq are refused. They are written in C, so only their errors tell.

An error is looked at when it is made, because the candidate may catch it.
"""

import re
import sqlite3
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

Report = Callable[[str], None]

_LIBPQ_DRIVERS = ("psycopg.errors", "psycopg2._psycopg")
_SERVER = re.compile(r'connection to server at "([^"]+)"[^,]*, port (\d+) failed')
_NEVER_LISTED = re.compile(r'(?:connection to server on socket|could not translate host name) "([^"]+)"')
_READ_ONLY = re.compile(r"cannot execute .+ in a read-only transaction")


def watch_sqlite(outside: Callable[[Any], str | None], report: Report) -> None:
    """A database that may be read is opened read-only, and a write then fails within SQLite."""
    original, running = sqlite3.connect, threading.local()

    def connect(*args: Any, **kwargs: Any) -> Any:
        connection = original(*args, **kwargs)
        with suppress(Exception):
            file = connection.execute("PRAGMA database_list").fetchone()[2]
            if path := file and outside(file):  # The error does not name its file.
                connection.set_trace_callback(lambda _: setattr(running, "path", path))
        return connection

    def set_attribute(error: Exception, name: str, value: object) -> None:
        Exception.__setattr__(error, name, value)
        # The message is the same for a read that lacks its write-ahead log, but the code is not.
        if (name, value) == ("sqlite_errorcode", sqlite3.SQLITE_READONLY) and hasattr(running, "path"):
            report(f"write:{running.path}")

    sqlite3.connect = sqlite3.dbapi2.connect = connect
    sqlite3.OperationalError.__setattr__ = set_attribute  # type: ignore[method-assign, assignment]


def watch_libpq(unlisted: Callable[[str, int], str | None], report: Report) -> None:
    """`unlisted` gives the attempt for a host and a port, or None if the candidate may connect there."""
    waiting = set(_LIBPQ_DRIVERS)

    def attempt(message: str) -> str | None:
        if found := _SERVER.search(message):
            return unlisted(found[1].lower(), int(found[2]))
        if found := _NEVER_LISTED.search(message):
            return f"connect:{found[1]}"
        return "write:postgresql" if _READ_ONLY.match(message) else None

    def watch(kind: Any) -> None:
        original = kind.__init__

        def create(error: Exception, *args: Any, **kwargs: Any) -> None:
            original(error, *args, **kwargs)
            if args and (found := attempt(str(args[0]))):
                report(found)

        kind.__init__ = create

    def hook(event: str, _: object) -> None:
        """A driver imports more of its modules after the one that has its errors."""
        if event == "import":
            for name in tuple(waiting):
                if kind := getattr(sys.modules.get(name), "DatabaseError", None):
                    waiting.discard(name)
                    watch(kind)

    sys.addaudithook(hook)
