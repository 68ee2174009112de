"""The two kinds of place that finished records go to: our SQL store, or an object of the user's."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

import msgspec

from shadowlane import checks
from shadowlane.capture.settings import REMOTE_CAPACITY, RecordSpec
from shadowlane.errors import ShadowlaneError
from shadowlane.llm.http_call import HttpCall
from shadowlane.record import Record
from shadowlane.store.memory import MemoryStore
from shadowlane.store.process import Process

Prepare = Callable[[Record, Record, Iterable[HttpCall]], Any]  # Of the raw record, the redacted one and the calls.
State = Callable[[Mapping[int, str]], Process]  # Of the items that the store refuses, by position, with the reason.

_NEEDS_POSTGRESQL = "Remote jobs wait in PostgreSQL, so the store must be a postgresql:// URL."


class Saves(Protocol):
    def save(self, records: list[Record], /) -> object: ...


class SqlSink:
    batch, gather_seconds = 500, 0.01

    def __init__(
        self, location: str | os.PathLike[str], recipe: RecordSpec, retention_days: float | None, remote_capacity: int
    ) -> None:
        # Imported at construction, which is start-up, so that no request waits for it.
        from shadowlane.capture import remote_job
        from shadowlane.capture.retention import Retention
        from shadowlane.store import commit, jobs, spend
        from shadowlane.store.sql import SqlStore

        try:
            self.sql = sql = SqlStore(location, create=True)
        except ShadowlaneError as error:
            raise ValueError(str(error)) from None
        sql.database.for_service = True
        self.path, self.retention_days, self.queue = sql.database.path, retention_days, None
        if recipe.remote:
            if self.path:
                raise ValueError(_NEEDS_POSTGRESQL)
            candidates = [each.candidate for each in recipe.targets]
            self.queue = jobs.Queue(
                remote_job.queue_name(recipe.experiment, candidates, recipe.redact), remote_capacity
            )
        self.prepare: Prepare = remote_job.as_job if recipe.remote else remote_job.as_record
        self.commit: Callable[[Sequence[Any], State], None] = partial(commit.commit, sql, queue=self.queue)
        self.took_effect = partial(commit.took_effect, sql)
        self.sync_spend = partial(spend.sync_spend, sql)
        self.tidy = Retention(sql, recipe.experiment, retention_days).step
        self.paused, self.close = sql.paused, sql.database.close

    def size(self, item: Any) -> int:
        return len(item.body)


class UserSink:
    # We cannot know how much of a batch was kept when `save` raises. With one record a call, the count is exact.
    batch, gather_seconds = 1, 0.0
    path = retention_days = None

    def __init__(self, store: Saves) -> None:
        checks.plain_function(
            "store must be a path or an object with save(records). Its save", getattr(store, "save", None)
        )
        self._store = store

    def prepare(self, raw: Record, stored: Record, http_calls: Iterable[HttpCall]) -> Record:
        return stored

    def size(self, item: Any) -> int:
        return len(msgspec.json.encode(item))

    def commit(self, items: Sequence[Any], process: State) -> None:
        if items:
            self._store.save(list(items))
        if isinstance(self._store, MemoryStore):
            state = process({})
            self._store._processes[state.id] = state

    def paused(self, experiment: str) -> bool:
        return False

    def sync_spend(self, experiment: str, process: str, day: str, usd: float | None) -> float:
        """There is no way to ask it of other processes."""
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
    recipe: RecordSpec,
    retention_days: float | None,
    remote_capacity: int = REMOTE_CAPACITY,
) -> Sink:
    if isinstance(store, str | os.PathLike):
        return SqlSink(store, recipe, retention_days, remote_capacity)
    if recipe.remote:
        raise ValueError(_NEEDS_POSTGRESQL)
    if retention_days is not None:
        raise ValueError("retention_days needs a SQLite or PostgreSQL store. Nothing can be erased from your own sink.")
    return UserSink(store)
