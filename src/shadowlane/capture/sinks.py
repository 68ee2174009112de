"""The two kinds of place that finished records go to: our SQL store, or an object of the user's."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import msgspec

from shadowlane import checks
from shadowlane.errors import ShadowlaneError
from shadowlane.record import Record
from shadowlane.store.memory import MemoryStore
from shadowlane.store.process import Process


class Saves(Protocol):
    def save(self, records: list[Record], /) -> object: ...


class SqlSink:
    batch = 500

    def __init__(self, location: str | os.PathLike[str]) -> None:
        # Imported at construction, which is start-up, so that no request waits for it.
        from shadowlane.store.rows import to_row
        from shadowlane.store.spend import exchange_spend
        from shadowlane.store.sql import SqlStore

        self._exchange_spend = exchange_spend
        self.prepare: Callable[[Record], Any] = to_row
        try:
            self._store = SqlStore(location, create=True)
        except ShadowlaneError as error:
            raise ValueError(str(error)) from None
        self.path: Path | None = Path(location).expanduser().absolute()

    def size(self, item: Any) -> int:
        return len(item.body)

    def commit(self, items: Sequence[Any], process: Callable[[], Process]) -> None:
        self._store.commit(items, process)

    def paused(self, experiment: str) -> bool:
        return self._store.paused(experiment)

    def exchange_spend(self, experiment: str, process: str, day: str, usd: float | None) -> float:
        return self._exchange_spend(self._store, experiment, process, day, usd)

    def close(self) -> None:
        self._store.database.close()


class UserSink:
    # We cannot know how much of a batch was kept when `save` raises. With one record a call, the count is exact.
    batch = 1
    path = None

    def __init__(self, store: Saves) -> None:
        checks.plain_function(
            "store must be a path or an object with save(records). Its save", getattr(store, "save", None)
        )
        self._store = store

    def prepare(self, record: Record) -> Record:
        return record

    def size(self, item: Any) -> int:
        return len(msgspec.json.encode(item))

    def commit(self, items: Sequence[Any], process: Callable[[], Process]) -> None:
        if items:
            self._store.save(list(items))
        if isinstance(self._store, MemoryStore):
            state = process()
            self._store._processes[state.id] = state

    def paused(self, experiment: str) -> bool:
        return False

    def exchange_spend(self, experiment: str, process: str, day: str, usd: float | None) -> float:
        """There is no way to ask it of other processes."""
        return 0.0

    def close(self) -> None:
        """The user's object is the user's to close."""


Sink = SqlSink | UserSink


def sink_for(store: str | os.PathLike[str] | Saves) -> Sink:
    return SqlSink(store) if isinstance(store, str | os.PathLike) else UserSink(store)
