"""Many records and ledgers into a store, in one transaction."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice

import sqlalchemy as sa

from shadowlane.store.dialects import hold
from shadowlane.store.ledgers import find_process, upsert_process
from shadowlane.store.merge import ConflictError, merged
from shadowlane.store.process import Process
from shadowlane.store.rows import Row, Scored
from shadowlane.store.schema import records
from shadowlane.store.sql import PAGE, SqlStore, find_rows, insert_rows, replace_rows


@dataclass
class Loaded:
    added: int = 0
    extended: int = 0  # Stored before, and now with more runs, scores or a reference.
    present: int = 0  # Stored before, with nothing to add.
    ledgers: int = 0
    experiments: set[str] = field(default_factory=set)


class StoredConflictError(Exception):
    def __init__(self, row: Row, difference: str) -> None:
        self.row, self.difference = row, difference


def load(sql: SqlStore, rows: Callable[[], Iterable[Row]], ledgers: Iterable[Process]) -> Loaded:
    """`rows` gives each id once, and starts afresh when the transaction is tried again."""
    ledgers = list(ledgers)

    def write(connection: sa.Connection) -> Loaded:
        hold(connection, "import")
        loaded, remaining = Loaded(), iter(rows())
        while page := list(islice(remaining, PAGE)):
            _load_page(connection, page, loaded)
        for process in ledgers:
            loaded.experiments.add(process.experiment)
            loaded.ledgers += _load_process(connection, process)
        return loaded

    return sql.database.write(write)


def supersedes(new: Process, old: Process) -> bool:
    """Of two states of one process. A clock can step back but a count cannot, and a death is noticed afterwards."""

    def age(process: Process) -> tuple[int, float, bool, int]:
        return process.ledger.seen, process.updated, process.state == "unclean", -process.ledger.pending

    return old.state != "running" and age(new) > age(old)


def _load_page(connection: sa.Connection, page: list[Row], loaded: Loaded) -> None:
    by_experiment: defaultdict[str, dict[str, Row]] = defaultdict(dict)
    for row in page:
        by_experiment[row.experiment][row.id] = row
    revised: dict[int, Scored] = {}
    for experiment, new in by_experiment.items():
        condition = (records.c.experiment == experiment) & records.c.id.in_(list(new))
        for key, stored in find_rows(connection, condition).items():
            row = new.pop(stored.id)
            try:
                if row == stored or (both := merged(before := stored.decoded(), row.decoded())) == before:
                    loaded.present += 1
                else:
                    revised[key] = both
            except ConflictError as conflict:
                raise StoredConflictError(row, str(conflict)) from None
        loaded.added += insert_rows(connection, list(new.values()))
    replace_rows(connection, revised)
    loaded.extended += len(revised)
    loaded.experiments.update(by_experiment)


def _load_process(connection: sa.Connection, process: Process) -> bool:
    stored = find_process(connection, process.experiment, process.id)
    if stored and (stored.remote or not supersedes(process, stored.as_of_now())):  # Workers may still add to it.
        return False
    upsert_process(connection, process)
    return True
