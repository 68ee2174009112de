"""What a capturing process writes: its records or jobs, and the ledger that counts them, in one transaction."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

import sqlalchemy as sa

from shadowlane.store import jobs, redaction
from shadowlane.store.dialects import hold
from shadowlane.store.ledgers import find_process, upsert_process
from shadowlane.store.process import Process
from shadowlane.store.rows import Row, subject_digest
from shadowlane.store.schema import forgotten
from shadowlane.store.sql import SqlStore, insert_rows
from shadowlane.store.tag_counts import without_erased


def commit(
    sql: SqlStore,
    rows: Sequence[Row],
    process: Callable[[Mapping[int, str]], Process],
    queue: jobs.Queue | None = None,
    *,
    redacted: bool = False,
) -> None:
    """Store rows and a ledger. `process` is told which rows are refused and why. With a `queue`, rows are jobs.

    `redacted` says whether the rows and the ledger's tags are.
    """

    def write(connection: sa.Connection) -> None:
        hold(connection, "ledger", shared=True)
        refused = dict.fromkeys(_forgotten(connection, rows), "forgotten")
        is_marked = cache(partial(redaction.is_marked, connection))
        if rows and not redacted and is_marked(rows[0].experiment):
            refused = dict.fromkeys(range(len(rows)), "unredacted")
        if queue and rows:
            wanted = [at for at in range(len(rows)) if at not in refused]
            refused |= dict.fromkeys(wanted[jobs.room(connection, queue) :], "backlog_full")
        kept, state = [row for at, row in enumerate(rows) if at not in refused], process(refused)
        if redacted and kept:
            redaction.mark(connection, [state.experiment])
        if state.missed and not redacted and is_marked(state.experiment):
            state = state.replace(missed={}, missed_at={})
        if queue:
            jobs.defer(connection, queue, state.id, kept)
        else:
            insert_rows(connection, kept, captured=True)
        upsert_process(connection, without_erased(connection, state))

    sql.database.write(write)


def took_effect(sql: SqlStore, state: Process) -> bool:
    """Whether the commit that was to store this state did."""

    def read(connection: sa.Connection) -> bool:
        hold(connection, "ledger")  # The server may still be at it.
        stored = find_process(connection, state.experiment, state.id)
        return stored is not None and (stored.updated, stored.ledger) == (state.updated, state.ledger)

    return sql.database.read(read)


def _forgotten(connection: sa.Connection, rows: Sequence[Row]) -> list[int]:
    if not (times := [row.time or 0 for row in rows if row.subject]):
        return []
    recent = sa.select(forgotten.c.subject, forgotten.c.time).where(forgotten.c.time >= min(times))
    until = dict(connection.execute(recent).all())
    if not until:
        return []
    return [
        at for at, row in enumerate(rows) if (row.time or 0) <= until.get(subject_digest(connection, row.subject), -1)
    ]
