"""The SQL store: the queries on records and their scores."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, Generic, NamedTuple, Self, TypeVar

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from shadowlane.errors import ShadowlaneError, missing_extra
from shadowlane.record import Record
from shadowlane.store import ledger_files
from shadowlane.store.changes import note, note_keys
from shadowlane.store.database import Database
from shadowlane.store.dialects import hold, insert, upsert
from shadowlane.store.ledgers import ensure_experiments, read_processes, take_in
from shadowlane.store.location import sqlite_path
from shadowlane.store.process import MARK, Process
from shadowlane.store.rows import Row, Scored, decode_record, decode_scores, request_digest, subject_digest, to_row
from shadowlane.store.schema import bodies, experiments, records, scores
from shadowlane.store.scores import JudgeScores, join_scores
from shadowlane.store.sqlite import Sqlite
from shadowlane.store.summary import RecordSummary, decode_summary

T = TypeVar("T")

PAGE = 500  # The most values that one query names.

# The ends of a page. Each joined table is told them, or PostgreSQL would read it from its start for every page.
_AFTER, _LAST = sa.bindparam("after", type_=sa.BigInteger), sa.bindparam("last", type_=sa.BigInteger)


class Stored(NamedTuple, Generic[T]):
    """A record or its summary, with its key in the store and its scores."""

    key: int
    value: T
    scores_by_judge: dict[str, JudgeScores]


class Status(NamedTuple):
    """An experiment at one instant. Reading records `until=last_key` gives those that the ledgers count."""

    paused: bool
    processes: list[Process]
    records: int
    last_key: int
    redacted: bool


class SqlStore:
    """A store in SQLite or PostgreSQL. A `location` of None is a store in memory."""

    def __init__(self, location: str | os.PathLike[str] | None, *, create: bool = False, encrypt: bool = True) -> None:
        """Without `encrypt`, a SQLite store takes no key from the environment."""
        self.database: Database
        if location is not None and sqlite_path(location) is None:
            self.database = _postgres(os.fspath(location).strip(), create=create)
        else:
            self.database = Sqlite(None if location is None else sqlite_path(location), create=create, encrypt=encrypt)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.database.close()

    def experiments(self) -> list[str]:
        left = {process.experiment for process in self.take_in_ledgers()}
        return sorted(left.union(name for [name] in self.database.rows(sa.select(experiments.c.name))))

    def take_in_ledgers(self) -> list[Process]:
        """Move the ledger files of ended processes into the store, if it takes them now. Returns all that were there.

        A running process stores its own, and must find the store as it left it to tell whether a commit took effect.
        """
        left = ledger_files.read(self.database.ledger_folder)
        if ended := {path: process for path, process in left.items() if process.as_of_now().state != "running"}:
            with suppress(ShadowlaneError):
                self.database.write(lambda connection: take_in(connection, ended.values()), wait=False)
                for path in ended:
                    ledger_files.remove(path)
        return list(left.values())

    def experiment(self, name: str | None) -> str:
        """The named experiment, or the only one."""
        names = self.experiments()
        if name in names or (name is None and len(names) == 1):
            return name or names[0]
        if "://" in (name or ""):  # It may hold a password.
            raise ShadowlaneError("A URL is not an experiment's name. Pass it as --store.")
        if not names:
            raise ShadowlaneError(f"The store at {self.database.name} holds no experiment yet.")
        problem = "The store holds several experiments" if name is None else f"No experiment is named {name!r}"
        raise ShadowlaneError(f"{problem}. Name one of: {', '.join(names)}.")

    def paused(self, experiment: str) -> bool:
        return self.database.read(lambda connection: _paused(connection, experiment))

    def set_paused(self, experiment: str, paused: bool) -> None:
        change = sa.update(experiments).where(experiments.c.name == experiment).values(paused=paused)

        def write(connection: sa.Connection) -> None:
            ensure_experiments(connection, [experiment])  # It may be known only from a ledger file.
            connection.execute(change)

        self.database.write(write)

    def status(self, experiment: str) -> Status:
        status = self.quick_status(experiment)
        count = sa.select(sa.func.count()).where(records.c.experiment == experiment, records.c.key <= status.last_key)
        return status._replace(records=self.database.scalar(count))  # Slow, so without the lock.

    def quick_status(self, experiment: str) -> Status:
        """Without a count of the records."""
        in_experiment, left = records.c.experiment == experiment, self.take_in_ledgers()

        def read(connection: sa.Connection) -> Status:
            hold(connection, "ledger")  # Or a record with a lower key could be committed later.
            last_key = connection.scalar(sa.select(sa.func.max(records.c.key)).where(in_experiment))
            states = read_processes(connection, experiment, left)
            processes = [each for each in states if each.id != MARK]
            return Status(_paused(connection, experiment), processes, 0, last_key or 0, len(processes) < len(states))

        return self.database.read(read)

    def save(self, batch: Iterable[Record]) -> None:
        rows = [to_row(record) for record in batch]
        self.database.write(lambda connection: insert_rows(connection, rows))

    def save_scores(self, judge: str, by_key: Mapping[int, JudgeScores]) -> None:
        """Set this judge's scores for each record key, unless that record has been erased meanwhile."""

        def write(connection: sa.Connection) -> None:
            upsert_scores(connection, {key: {judge: by_key[key]} for key in surviving(connection, list(by_key))})

        self.database.write(write)

    def revise(self, changes: Mapping[int, T], apply: Callable[[Scored, T], Scored]) -> int:
        """Change up to a page of records, by key, in one transaction. Says how many came out different.

        Each is read again inside the transaction, so that what another process has added to it is kept.
        """

        def write(connection: sa.Connection) -> int:
            found = find_rows(connection, records.c.key.in_(list(changes)))
            before = {key: row.decoded() for key, row in found.items()}
            after = {key: new for key, old in before.items() if (new := apply(old, changes[key])) != old}
            replace_rows(connection, after)
            return len(after)

        return self.database.write(write) if changes else 0

    def known_ids(self, experiment: str, ids: Sequence[str]) -> set[str]:
        """Those of `ids` that a record has."""
        query = sa.select(records.c.id).where(records.c.experiment == experiment)
        queries = [query.where(records.c.id.in_(page)) for page in pages(ids)]
        return self.database.read(lambda connection: {found for each in queries for found in connection.scalars(each)})

    def summaries(self, experiment: str, *, until: int | None = None) -> Iterator[Stored[RecordSummary]]:
        return self._scan(sa.select(records.c.key, records.c.outline), decode_summary, experiment, until, page=5000)

    def bodies(self, experiment: str, *, until: int | None = None) -> Iterator[Stored[Record]]:
        """The records. Their scores come beside them, and not in their runs."""
        query = sa.select(records.c.key, bodies.c.body).join_from(records, bodies).where(bodies.c.key > _AFTER)
        return self._scan(query, decode_record, experiment, until, page=200)

    def bodies_at(self, keys: Sequence[int]) -> Iterator[tuple[int, Record]]:
        """Those of these records that are still there, without their scores."""
        for page in pages(keys):
            for key, body in self.database.rows(sa.select(bodies).where(bodies.c.key.in_(page)).order_by(bodies.c.key)):
                yield key, decode_record(body)

    def stored_at(self, keys: Iterable[int]) -> Iterator[Stored[Record]]:
        """Those of these records that are still there, in the order given."""
        for page in pages(keys, 200):
            found, scores_by_key = dict(self.bodies_at(page)), self.database.read(partial(find_scores, keys=page))
            yield from (Stored(key, found[key], scores_by_key[key]) for key in page if key in found)

    def latest(self, experiment: str, most: int) -> list[Record]:
        """The records that were stored last, without their scores."""
        keys = sa.select(records.c.key).where(records.c.experiment == experiment).order_by(records.c.key.desc())
        return [record for _, record in self.bodies_at([key for [key] in self.database.rows(keys.limit(most))])]

    def records(self, experiment: str) -> Iterator[Record]:
        return (join_scores(record, scores_by_judge) for _, record, scores_by_judge in self.bodies(experiment))

    def _scan(
        self, query: sa.Select[Any, Any], decode: Callable[[bytes], T], experiment: str, until: int | None, page: int
    ) -> Iterator[Stored[T]]:
        """Read in pages, oldest first: memory stays flat, and no transaction is open while the caller works."""
        in_experiment = (records.c.experiment == experiment) & (records.c.key > _AFTER)
        query = query.where(in_experiment, records.c.key <= (2**62 if until is None else until))
        query = query.order_by(records.c.key).limit(page)
        of_scores = sa.select(scores).join_from(records, scores).where(in_experiment, records.c.key <= _LAST)
        of_scores = of_scores.where(scores.c.key > _AFTER, scores.c.key <= _LAST)
        after = 0

        def read(connection: sa.Connection) -> tuple[Sequence[Any], Sequence[Any]]:
            rows = connection.execute(query, {"after": after}).all()
            return rows, connection.execute(of_scores, {"after": after, "last": rows[-1][0] if rows else 0}).all()

        while True:
            rows, score_rows = self.database.read(read)
            scores_by_key = _scores_by_key(score_rows)
            for after, blob in rows:
                yield Stored(after, decode(blob), scores_by_key[after])
            if len(rows) < page:
                return


def _postgres(url: str, *, create: bool) -> Database:
    try:
        from shadowlane.store.postgres import Postgres
    except ImportError:
        raise missing_extra("PostgreSQL", "postgres") from None
    return Postgres(url, create=create)


def pages(items: Iterable[T], size: int = PAGE) -> Iterator[list[T]]:
    remaining = iter(items)
    while page := list(islice(remaining, size)):
        yield page


def record_named(sql: SqlStore, experiment: str, record_id: str) -> Stored[Record] | None:
    query = sa.select(bodies).join_from(records, bodies)
    query = query.where(records.c.experiment == experiment, records.c.id == record_id)

    def read(connection: sa.Connection) -> Stored[Record] | None:
        if (row := connection.execute(query).one_or_none()) is None:
            return None
        return Stored(row.key, decode_record(row.body), find_scores(connection, [row.key])[row.key])

    return sql.database.read(read)


def insert_rows(
    connection: sa.Connection, rows: Sequence[Row], *, experiments_exist: bool = False, captured: bool = False
) -> int:
    """Add the rows whose id is new to their experiment, and say how many those were.

    `captured` rows are stored under the "ledger" lock. A reader finds them by their keys, so they need no stamp.
    """
    if not rows:
        return 0
    if not experiments_exist:
        ensure_experiments(connection, {row.experiment for row in rows})
    now = time.time()
    added = connection.execute(
        insert(connection, records, returning=("key", "experiment", "id")),
        [
            {
                "experiment": row.experiment,
                "id": row.id,
                "time": now if row.time is None else row.time,
                "subject": subject_digest(connection, row.subject),
                "request_id": request_digest(connection, row.request_id),
                "outline": row.summary,
            }
            for row in rows
        ],
    )
    by_id = {(row.experiment, row.id): row for row in reversed(rows)}
    new = {key: by_id[experiment, record_id] for key, experiment, record_id in added}
    if new:
        connection.execute(insert(connection, bodies), [{"key": key, "body": row.body} for key, row in new.items()])
    _upsert_scores(connection, {key: row.scores_by_judge for key, row in new.items()})
    if not captured:
        note(connection, "records", ((row.experiment, key) for key, row in new.items()))
    return len(new)


def find_rows(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> dict[int, Row]:
    """The records that meet a condition on their table, by key. No other transaction can change them meanwhile."""
    query = sa.select(records.c.key, records.c.experiment, records.c.id, records.c.outline, bodies.c.body)
    # By the bare key, SQLite would save the sort and walk the whole experiment instead of looking up the ids.
    query = query.join_from(records, bodies).where(condition).order_by(records.c.key + 0).with_for_update()
    found = connection.execute(query).all()
    scores_by_key, rows = find_scores(connection, [row.key for row in found]), {}
    for key, experiment, record_id, encoded, body in found:
        summary = decode_summary(encoded)
        rows[key] = Row(experiment, record_id, summary.time, summary.subject, None, encoded, body, scores_by_key[key])
    return rows


def surviving(connection: sa.Connection, keys: Sequence[int]) -> list[int]:
    """Those of these records that are still there, and stay so until the transaction ends."""
    query = sa.select(records.c.key).with_for_update(read=True, key_share=True)
    return [key for page in pages(keys) for key in connection.scalars(query.where(records.c.key.in_(page)))]


def replace_rows(connection: sa.Connection, revised: Mapping[int, Scored]) -> None:
    """For up to a page of records that `find_rows` has locked. Their inputs and facts must stay as they are."""
    if revised:
        stored = connection.execute(sa.select(records.c.key, records.c.outline).where(records.c.key.in_(list(revised))))
        rows = {key: _revised_row(decode_summary(old), revised[key].record) for key, old in stored}
        for column, field in ((records.c.outline, "summary"), (bodies.c.body, "body")):
            update = sa.update(column.table).where(column.table.c.key == sa.bindparam("at"))
            connection.execute(update, [{"at": key, column.name: getattr(row, field)} for key, row in rows.items()])
        _upsert_scores(connection, {key: each.scores_by_judge for key, each in revised.items()})
        note(connection, "records", ((row.experiment, key) for key, row in rows.items()))


def _revised_row(old: RecordSummary, record: Record) -> Row:
    """It keeps its traits, and the sign that an earlier release stored it, whose facts may hold credentials."""
    row = to_row(record)
    new = decode_summary(row.summary)
    new = replace(new, traits=old.traits, structured=None if old.structured is None else new.structured)
    return row._replace(summary=msgspec.json.encode(new))


def upsert_scores(connection: sa.Connection, scores_by_key: Mapping[int, Mapping[str, JudgeScores]]) -> None:
    _upsert_scores(connection, scores_by_key)
    for page in pages(scores_by_key):
        note_keys(connection, "records", page)


def _upsert_scores(connection: sa.Connection, scores_by_key: Mapping[int, Mapping[str, JudgeScores]]) -> None:
    rows = [
        {"key": key, "judge": judge, "card": msgspec.json.encode(judge_scores)}
        for key, scores_by_judge in scores_by_key.items()
        for judge, judge_scores in scores_by_judge.items()
    ]
    if rows:
        connection.execute(upsert(connection, scores.c.card), rows)


def find_scores(connection: sa.Connection, keys: list[int]) -> defaultdict[int, dict[str, JudgeScores]]:
    return _scores_by_key(connection.execute(sa.select(scores).where(scores.c.key.in_(keys))))


def _scores_by_key(rows: Iterable[Any]) -> defaultdict[int, dict[str, JudgeScores]]:
    found: defaultdict[int, dict[str, JudgeScores]] = defaultdict(dict)
    for key, judge, encoded in rows:
        found[key][judge] = decode_scores(encoded)
    return found


def _paused(connection: sa.Connection, experiment: str) -> bool:
    return bool(connection.scalar(sa.select(experiments.c.paused).where(experiments.c.name == experiment)))
