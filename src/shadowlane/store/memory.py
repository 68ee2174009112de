"""A store for tests."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from shadowlane.record import Record
from shadowlane.store.process import Process

if TYPE_CHECKING:
    from shadowlane.store.sql import SqlStore


class MemoryStore:
    """Keeps records in the list `records`. `compare` accepts it in place of a path."""

    def __init__(self) -> None:
        self.records: list[Record] = []
        self._processes: dict[str, Process] = {}

    def save(self, records: Iterable[Record]) -> None:
        self.records.extend(records)

    def _as_sql(self) -> "SqlStore":
        from shadowlane.store.ledgers import upsert_process
        from shadowlane.store.sql import SqlStore

        copy = SqlStore(None, create=True)
        copy.save(list(self.records))
        for process in list(self._processes.values()):
            copy.database.write(partial(upsert_process, process=process))
        return copy
