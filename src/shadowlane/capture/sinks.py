"""The two kinds of place that finished records go to: our SQL store, or an object of the user's."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import msgspec

from shadowlane import checks, green
from shadowlane.capture.share import Find
from shadowlane.errors import ShadowlaneError
from shadowlane.llm.http_call import HttpCall
from shadowlane.record import Record
from shadowlane.running.spec import RecordSpec
from shadowlane.store import KEY_VARIABLE
from shadowlane.store.location import sqlite_path
from shadowlane.store.memory import MemoryStore
from shadowlane.store.process import Process

if TYPE_CHECKING:
    from shadowlane.running.pipeline import Finished
    from shadowlane.store.rows import Row

Item: TypeAlias = "Row | Record"  # What a SqlSink or a UserSink saves.
Prepare = Callable[["Finished", Iterable[HttpCall]], Item]
State = Callable[[Mapping[int, str]], Process]  # Of the items that the store refuses, by position, with the reason.

REMOTE_CAPACITY = 10_000
_NEEDS_POSTGRESQL = "Remote jobs wait in PostgreSQL, so the store must be a postgresql:// URL."


class Saves(Protocol):
    def save(self, records: list[Record], /) -> object: ...


def as_record(finished: "Finished", http_calls: Iterable[HttpCall]) -> "Row":
    from shadowlane.store.rows import to_row  # A service with a sink of its own never loads the SQL library.

    return to_row(finished.record)


class SqlSink:
    """A SQLite or PostgreSQL store, with the calls that one experiment's process makes on it."""

    batch, gather_seconds = 500, 0.01

    def __init__(
        self,
        location: str | os.PathLike[str],
        spec: RecordSpec,
        retention_days: float | None,
        remote_capacity: int,
        *,
        may_load_later: bool = False,
    ) -> None:
        """Raises ValueError. If it may, and no check needs the SQL library, it leaves `load` to its owner."""
        self._location, self._spec, self._remote_capacity = location, spec, remote_capacity
        self.retention_days, self.is_loaded = retention_days, False
        self._has_key = bool(os.environ.get(KEY_VARIABLE))
        try:
            if may_load_later and (path := sqlite_path(location)) and not (self._has_key or spec.remote):
                self._location = path.absolute()  # The working folder may change meanwhile.
            else:
                self.load()
        except ShadowlaneError as error:
            raise ValueError(str(error)) from None

    def load(self) -> None:
        """Import the SQL library, and prepare the calls. The store itself is opened by the first of those."""
        if self.is_loaded:
            return
        from shadowlane.capture import remote_job
        from shadowlane.capture.retention import Retention
        from shadowlane.store import commit, encryption, jobs, ledgers, paused_candidates, rates, redaction, spend
        from shadowlane.store.sql import SqlStore

        spec = self._spec
        self.sql = sql = SqlStore(self._location, create=True, encrypt=self._has_key)
        sql.database.for_service = sql.database.follows_path = True
        self.path, self.queue = sql.database.path, None
        # With these, another process opens the same store.
        self.location = os.fspath(self.path or self._location)
        self.variables = {KEY_VARIABLE: " ".join(encryption.given_keys() if self._has_key else ())}
        if spec.remote:
            if self.path:
                raise ValueError(_NEEDS_POSTGRESQL)
            candidates = [each.candidate for each in spec.backends]
            name = remote_job.queue_name(spec.experiment, candidates, spec.redact, mapped=spec.output is not None)
            self.queue = jobs.Queue(name, self._remote_capacity)
        self.prepare: Prepare = remote_job.as_job if spec.remote else as_record
        redacts = spec.redact is not None
        self.commit: Callable[[Sequence[Any], State], None]
        self.commit = partial(commit.commit, sql, queue=self.queue, redacted=redacts)
        self._watch = partial(redaction.Watch, sql, spec.experiment, redacts=redacts)
        self.paused_versions = partial(paused_candidates.paused_candidates, sql, spec.experiment)
        self.took_effect = partial(commit.took_effect, sql)
        self.sync_spend = partial(spend.sync_spend, sql)
        self.read_rate = partial(rates.read_rate, sql)
        self._new_retention = partial(Retention, sql, spec.experiment, self.retention_days)
        self.set_up()
        self._find = lambda connection, process: ledgers.find_process(connection, spec.experiment, process)
        self.ledger_folder = sql.database.ledger_folder
        self.paused, self.close = sql.paused, sql.database.close
        self.is_loaded = True

    def set_up(self) -> None:
        """Begin what is done once in each store."""
        self._retention, self.unredacted = self._new_retention(), self._watch().refusal

    def size(self, item: Any) -> int:
        return len(item.body)

    def on_open(self, look: Callable[[Find], None]) -> None:
        """`look` is called whenever the store is opened, before anything else is done in it."""
        self.sql.database.on_open = lambda connection: look(partial(self._find, connection))

    def tidy(self) -> None:
        self.sql.take_in_ledgers()
        self._retention.step()


class UserSink:
    """An object of the user's with `save(records)`. It has no pause flag or rate, and processes share nothing."""

    # We cannot know how much of a batch was kept when `save` raises. With one record a call, the count is exact.
    batch, gather_seconds = 1, 0.0
    path = retention_days = ledger_folder = None

    def __init__(self, store: Saves) -> None:
        checks.plain_function(
            "store must be a path or an object with save(records). Its save", getattr(store, "save", None)
        )
        self._store = store

    def load(self) -> None:
        """It needs no library."""

    def prepare(self, finished: "Finished", http_calls: Iterable[HttpCall]) -> Record:
        return finished.record

    def size(self, item: Any) -> int:
        return len(msgspec.json.encode(item))

    def commit(self, items: Sequence[Any], process: State) -> None:
        if items:
            green.on_request_hub(partial(self._store.save, list(items)))
        if isinstance(self._store, MemoryStore):
            state = process({})
            self._store._processes[state.id] = state

    def paused(self, experiment: str) -> bool:
        return False

    def paused_versions(self) -> list[tuple[str, str | None]]:
        return []

    def read_rate(self, experiment: str) -> None:
        return None

    def unredacted(self) -> str | None:
        return None

    def sync_spend(self, experiment: str, process: str, day: str, usd: float | None) -> float:
        return 0.0

    def took_effect(self, state: Process) -> bool:
        return False

    def tidy(self) -> None:
        """It keeps what it likes."""

    def close(self) -> None:
        """The user's object is the user's to close."""


Sink = SqlSink | UserSink


def sink_for(
    store: str | os.PathLike[str] | Saves,
    spec: RecordSpec,
    retention_days: float | None,
    remote_capacity: int = REMOTE_CAPACITY,
    *,
    may_load_later: bool = False,
) -> Sink:
    if isinstance(store, str | os.PathLike):
        return SqlSink(store, spec, retention_days, remote_capacity, may_load_later=may_load_later)
    if spec.remote:
        raise ValueError(_NEEDS_POSTGRESQL)
    if retention_days is not None:
        raise ValueError("retention_days needs a SQLite or PostgreSQL store. Nothing can be erased from your own sink.")
    return UserSink(store)
