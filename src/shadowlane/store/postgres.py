"""A store in PostgreSQL. It keeps to a schema of its own, so that it can share a database.

Behind a pooler, each transaction may run in another session, which the application uses next. So nothing outlasts a
transaction: no setting, lock, prepared statement, temporary table, cursor or LISTEN.
"""

import os
import re
import sys
import threading
import weakref
from time import monotonic
from typing import Any

import psycopg
import sqlalchemy as sa
from procrastinate.schema import SchemaManager
from psycopg.conninfo import conninfo_to_dict

from shadowlane import forks
from shadowlane.errors import InDoubtError, ShadowlaneError
from shadowlane.record import fingerprint
from shadowlane.store import schema, user_ledger_folder
from shadowlane.store.database import Database, T, Work

SCHEMA = "shadowlane"
SEARCH_PATH = f"SET LOCAL search_path = {SCHEMA}"

# So that a server which is gone, or a client which is frozen, holds nobody up for long.
_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 20_000,
}
_TIMEOUTS = "SET LOCAL lock_timeout = '1s'; SET LOCAL idle_in_transaction_session_timeout = '60s'"
# Given when connecting, the name would stay on a pooler's session for every client that has none of its own.
_NAME = "SELECT set_config('application_name', 'shadowlane', true) WHERE current_setting('application_name') = ''"
_BEGIN = f"BEGIN ISOLATION LEVEL READ COMMITTED; {SEARCH_PATH}; {_TIMEOUTS}; {_NAME}"
_CONTENTION = ("40001", "40P01", "55P03")  # A serialisation failure, a deadlock, a lock's timeout.
# OpenSSL's locks are taken in the first moments of connecting. After those, a fork would only wait for the network.
_FORK_WAIT_SECONDS, _FORK_WAIT_WHILE_SLOW = 1.0, 0.02

_databases: "weakref.WeakSet[Postgres]" = weakref.WeakSet()
_inherited: list[sa.Connection | None] = []


class Postgres(Database):
    """The database of a store on a PostgreSQL server."""

    def __init__(self, url: str, *, create: bool) -> None:
        given = _parsed(url)
        self.parameters: dict[str, Any] = _DEFAULTS | given | {"client_encoding": "utf8", "prepare_threshold": None}
        self._slow = False
        self._secrets = [str(value) for key, value in given.items() if "password" in key and value]
        user, host, port, database = (given.get(key, "") for key in ("user", "host", "port", "dbname"))
        name = f"postgresql://{user and f'{user}@'}{host}{port and f':{port}'}/{database}"
        # The driver would send BEGIN in a round trip of its own. We send it with the transaction's settings.
        options: dict[str, Any] = {"isolation_level": "AUTOCOMMIT", "use_native_hstore": False}
        super().__init__(name, "postgresql+psycopg", create=create, **options)
        self.ledger_folder = user_ledger_folder() / fingerprint(_address(given))
        _databases.add(self)

    def _failure(self, cause: BaseException) -> str:
        """The message has only the first line of the cause, since the details quote rows."""
        text = " ".join(str(cause).partition("\n")[0].split()).rstrip(".")
        for secret in self._secrets:
            if secret not in self.name:  # Or the gaps would give it away.
                text = text.replace(secret, "***")
        return f"Cannot use the store at {self.name}: {text}."

    def _connect(self) -> psycopg.Connection:
        started = monotonic()
        try:
            with forks.hold_off(_FORK_WAIT_WHILE_SLOW if self._slow else _FORK_WAIT_SECONDS):
                return psycopg.connect(**self.parameters)
        finally:
            self._slow = monotonic() - started > _FORK_WAIT_SECONDS

    def _new_engine(self) -> sa.Engine:
        engine = super()._new_engine()
        sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(_BEGIN).close())
        return engine

    def _in_transaction(self, connection: sa.Connection, work: Work[T], *, write: bool) -> T:
        committing, earlier = False, sys.exception()
        try:
            with connection.begin():
                result = work(connection)
                committing = write
        except BaseException as error:
            if interrupt := _interrupt_behind(error, earlier):  # It can leave the driver halfway through a message.
                self._connection = None
                connection.invalidate()
                raise interrupt from None
            if committing and isinstance(error, sa.exc.DBAPIError) and error.connection_invalidated:
                self._disconnect()
                raise InDoubtError(self._failure(error.orig or error)) from None
            raise
        return result

    def _is_busy(self, cause: BaseException) -> bool:
        return getattr(cause, "sqlstate", None) in _CONTENTION

    def _is_gone(self, cause: BaseException) -> bool:
        state = getattr(cause, "sqlstate", None) or "08"
        return isinstance(cause, psycopg.OperationalError) and state.startswith(("08", "57P"))

    def _migrate(self, connection: sa.Connection) -> None:
        # IF NOT EXISTS would ask for the right to create one, even where an administrator already has.
        if not sa.inspect(connection).has_schema(SCHEMA):
            connection.execute(sa.schema.CreateSchema(SCHEMA))
        new = not schema.is_store(connection, self.name)
        super()._migrate(connection)
        if new:  # Procrastinate's tables are a part of our format: a release of it that changes them needs an upgrade.
            connection.exec_driver_sql(SchemaManager.get_schema().replace("%", "%%"))


def _interrupt_behind(error: BaseException | None, earlier: BaseException | None) -> KeyboardInterrupt | None:
    """The driver's clean-up after Ctrl-C can fail, and its error then takes the place of the interrupt."""
    while error is not None and error is not earlier:
        if isinstance(error, KeyboardInterrupt):
            return error
        error = error.__context__
    return None


def _parsed(url: str) -> dict[str, Any]:
    """A password that libpq misreads would come back in its messages, as a host or a port."""
    rest = url.partition("://")[2]
    refusal = ShadowlaneError(
        "The store's URL cannot be read. Write it as postgresql://user:password@host:port/database, "
        "with any @ / ? # % or space in a password percent-encoded, such as %40 for @."
    )
    if re.search(r"[@/?#]", rest.rpartition("@")[0]):
        raise refusal
    try:
        given = conninfo_to_dict(f"postgresql://{rest}")
    except (psycopg.Error, ValueError):
        raise refusal from None
    if not re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
        raise refusal
    return given


def _address(given: dict[str, Any]) -> list[str]:
    """The host, the port and the database, so that two roles that use one store find the same ledger files."""
    host, port, database, user = (
        str(given.get(key) or os.environ.get(variable, ""))
        for key, variable in (("host", "PGHOST"), ("port", "PGPORT"), ("dbname", "PGDATABASE"), ("user", "PGUSER"))
    )
    return [host, port or "5432", database or user]


def _leave_to_the_parent() -> None:
    """Closing an inherited connection, as collecting it does, would end the parent's session."""
    for database in _databases:
        _inherited.append(database._connection)
        database._connection, database._lock = None, threading.Lock()
        database._engine = None  # It has a lock of its own, which is held while it first connects.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_the_parent)
