"""Taking records out of a store: by their age, or by their subject."""

import math
import time
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import zip_longest

import sqlalchemy as sa

from shadowlane.store import tag_counts
from shadowlane.store.changes import note
from shadowlane.store.dialects import hold, upsert
from shadowlane.store.jobs import withdraw
from shadowlane.store.ledgers import count_erased, ensure_experiments, stored_processes
from shadowlane.store.mentions import Ids, Mentions
from shadowlane.store.rows import subject_digest
from shadowlane.store.schema import experiments, forgotten, jobs, records
from shadowlane.store.sql import PAGE, SqlStore, pages
from shadowlane.store.summary import decode_summary

DAY = 86_400.0
JOB_DAYS = 1.0  # Or the jobs of a version that no worker runs any more would wait for good.
_FORGOTTEN_DAYS = 7.0  # Far longer than a request can be in flight.
_IN_FLIGHT_SECONDS = DAY  # A tag is counted when its request ends, which may be well after the erasure.

Erased = Counter[str]  # "records", "jobs" and "tags", which are values in the ledgers' counts by tag.


def retention(sql: SqlStore, experiment: str) -> float | None:
    query = sa.select(experiments.c.retention_days).where(experiments.c.name == experiment)
    days: float | None = sql.database.scalar(query)
    return days


def set_retention(sql: SqlStore, experiment: str, days: float | None) -> None:
    def write(connection: sa.Connection) -> None:
        ensure_experiments(connection, [experiment])
        connection.execute(sa.update(experiments).where(experiments.c.name == experiment).values(retention_days=days))

    if retention(sql, experiment) != days:
        sql.database.write(write)


def purge(sql: SqlStore, experiment: str, days: float | None) -> Iterator[Erased]:
    """Erase what is older than `days`, a page in each transaction, so that no writer waits for long."""
    now = time.time()
    oldest = now - (days or math.inf) * DAY
    old = (records.c.experiment == experiment) & (records.c.time < oldest)
    stale = (jobs.c.experiment == experiment) & (jobs.c.time < now - min(days or JOB_DAYS, JOB_DAYS) * DAY)
    yield from _erase(sql, old, stale, "expired")

    def expired(value: str, counted: float) -> bool:
        return counted <= oldest

    if days and sql.database.read(lambda connection: tag_counts.found(connection, experiment, expired)):
        yield Erased(tags=sql.database.write(lambda each: tag_counts.erase(each, experiment, expired, oldest)))
    _lift_bars(sql, now - _FORGOTTEN_DAYS * DAY)


def _lift_bars(sql: SqlStore, before: float) -> None:
    """That on a tag's value stays for as long as a process may have the value in memory."""
    if _any(sql, forgotten.c.time < before):
        processes = sql.database.read(lambda connection: stored_processes(connection, None))
        starts = [each.started for each in processes if each.state == "running" and each.updated > before]
        needed = forgotten.c.subject.startswith(tag_counts.PREFIX) & (forgotten.c.time >= min([before, *starts]))
        if _any(sql, lapsed := (forgotten.c.time < before) & ~needed):
            sql.database.write(lambda connection: connection.execute(sa.delete(forgotten).where(lapsed)))


def forget(sql: SqlStore, subjects: Collection[str], experiment: str | None, ids: Ids | None = None) -> Erased:
    """Erase the records and jobs of subjects, given as they are stored. An `experiment` of None is every one.

    `ids` are the forms in which a tag may name them.
    """

    def bar(connection: sa.Connection) -> list[str | None]:
        hold(connection, "ledger")  # Every later commit sees this, and every earlier one has ended.
        digests = list({subject_digest(connection, subject) for subject in subjects})
        rows = [{"subject": digest, "time": time.time()} for digest in digests]
        connection.execute(upsert(connection, forgotten.c.time), rows)
        return digests

    digests = sql.database.write(bar)
    of_records, of_jobs = (table.c.subject.in_(digests) & _within(table, experiment) for table in (records, jobs))
    # The tags go first, since only the records can say which are the person's.
    names = sql.experiments() if experiment is None else [experiment]
    tags = sum(_forget_tags(sql, name, ids or Ids(subjects), of_records) for name in names)
    return sum(_erase(sql, of_records, of_jobs, "forgotten"), Erased(tags=tags))


def forget_untagged(sql: SqlStore, found: Mentions) -> Erased:
    erased = Erased()
    for of_records, of_jobs in zip_longest(pages(found.records), pages(found.jobs), fillvalue=list[int]()):
        erased += sum(_erase(sql, records.c.key.in_(of_records), jobs.c.key.in_(of_jobs), "forgotten"), Erased())
    return erased


def _forget_tags(sql: SqlStore, experiment: str, ids: Ids, theirs: sa.ColumnElement[bool]) -> int:
    """Erase the values that hold an id, and those that only this person's records have, such as an address."""
    outlines = sql.database.rows(
        sa.select(records.c.key, records.c.outline).where(theirs, _within(records, experiment))
    )
    keys = {key for key, _ in outlines}
    own = {value for _, each in outlines for value in decode_summary(each).tags.values()}
    for key, summary, _ in sql.summaries(experiment) if own else ():
        if key not in keys:
            own.difference_update(summary.tags.values())

    def names_them(value: str, counted: float) -> bool:
        return value in own or ids.are_in(value)

    until = time.time() + _IN_FLIGHT_SECONDS
    return sql.database.write(lambda each: tag_counts.erase(each, experiment, names_them, until, own | ids.forms))


def unsearchable(sql: SqlStore, key_ids: Collection[str], experiment: str | None) -> int:
    """How many records and jobs there are whose subject is a pseudonym under none of these keys."""
    queries = [
        sa.select(sa.func.count()).where(
            _within(table, experiment), *(~table.c.subject.startswith(f"{each}:") for each in ("", *key_ids))
        )
        for table in (records, jobs)
    ]
    return sql.database.read(lambda connection: sum(connection.execute(query).scalar_one() for query in queries))


def _within(table: sa.Table, experiment: str | None) -> sa.ColumnElement[bool]:
    return table.c.experiment.is_not(None) if experiment is None else table.c.experiment == experiment


def _any(sql: SqlStore, condition: sa.ColumnElement[bool]) -> bool:
    """It only reads, so that a process with nothing to erase takes no write lock."""
    return bool(sql.database.scalar(sa.select(sa.exists().where(condition))))


def _erase(
    sql: SqlStore, of_records: sa.ColumnElement[bool], of_jobs: sa.ColumnElement[bool], reason: str
) -> Iterator[Erased]:
    def delete(connection: sa.Connection) -> int:
        page = sa.select(records.c.key).where(of_records).limit(PAGE)
        statement = sa.delete(records).where(records.c.key.in_(page)).returning(records.c.experiment, records.c.key)
        note(connection, "records", deleted := connection.execute(statement).all())
        gone = Counter(experiment for experiment, _ in deleted)
        for experiment, count in gone.items():
            count_erased(connection, experiment, reason, count)
        return gone.total()

    while _any(sql, of_jobs):  # First, since a job may turn into a record meanwhile.
        yield Erased(jobs=sql.database.write(lambda connection: withdraw(connection, of_jobs, reason, PAGE)))
    while _any(sql, of_records):
        yield Erased(records=sql.database.write(delete))
