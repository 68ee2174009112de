"""Erasing tag values from the ledgers' counts by tag, which can name a person as a record can."""

from collections.abc import Callable, Iterable

import sqlalchemy as sa

from shadowlane.store.dialects import hold, upsert
from shadowlane.store.encryption import encryption_of
from shadowlane.store.ledgers import stored_processes, upsert_process
from shadowlane.store.process import Missed, MissedAt, Process
from shadowlane.store.schema import forgotten
from shadowlane.store.sql import pages

PREFIX = "tag:"  # Of a value's digest in the table `forgotten`.

Erases = Callable[[str, float], bool]  # Of a tag's value, and the time when it was last counted.


def found(connection: sa.Connection, experiment: str, erases: Erases) -> bool:
    return any(_values(process, erases) for process in stored_processes(connection, experiment))


def erase(connection: sa.Connection, experiment: str, erases: Erases, until: float, more: Iterable[str] = ()) -> int:
    """Erase values from the stored ledgers, and say how many.

    A running process still has them in memory, and may have `more`. So they are barred, unless counted after `until`.
    """
    hold(connection, "ledger")
    erased: set[str] = set()
    barred = set(more)
    for process in stored_processes(connection, experiment):
        if values := _values(process, erases):
            upsert_process(connection, _without(process, erases))
            erased |= values
            barred |= values if process.state == "running" else set()
    barred -= _bars(connection, experiment, barred, since=until).keys()
    if digests := [_digest(connection, experiment, value) for value in barred]:
        connection.execute(upsert(connection, forgotten.c.time), [{"subject": each, "time": until} for each in digests])
    return len(erased)


def without_erased(connection: sa.Connection, process: Process) -> Process:
    """A running process's state, without what has been erased since it started."""
    if not (process.missed and connection.scalar(sa.select(sa.exists().where(forgotten.c.time >= process.started)))):
        return process
    values = {value for counts in process.missed.values() for value in counts}
    bars = _bars(connection, process.experiment, values, since=process.started)
    return _without(process, lambda value, at: at <= bars.get(value, -1))


def _bars(connection: sa.Connection, experiment: str, values: set[str], since: float) -> dict[str, float]:
    """Until when each of these values is barred, if that is `since` or later."""
    named = {_digest(connection, experiment, value): value for value in values}
    query = sa.select(forgotten.c.subject, forgotten.c.time).where(forgotten.c.time >= since)
    queries = [query.where(forgotten.c.subject.in_(page)) for page in pages(named)]
    return {named[digest]: until for each in queries for digest, until in connection.execute(each)}


def _digest(connection: sa.Connection, experiment: str, value: str) -> str:
    return PREFIX + encryption_of(connection.dialect).digest(f"tag\0{experiment}\0{value}")


def _values(process: Process, erases: Erases) -> set[str]:
    return {
        value
        for name, values in process.missed.items()
        for value in values
        if erases(value, _last_counted(process, name, value))
    }


def _without(process: Process, erases: Erases) -> Process:
    missed: Missed = {}
    times: MissedAt = {}
    for name, values in process.missed.items():
        for value, count in values.items():
            if not erases(value, at := _last_counted(process, name, value)):
                missed.setdefault(name, {})[value] = count
                times.setdefault(name, {})[value] = at
    return process.replace(missed=missed, missed_at=times)


def _last_counted(process: Process, name: str, value: str) -> float:
    return process.missed_at.get(name, {}).get(value, process.updated)
