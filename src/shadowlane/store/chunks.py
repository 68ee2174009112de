"""Reading the summaries and scores of a chunk of records, with no Python code that runs for each of them."""

from itertools import compress
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from shadowlane.store.changes import CHUNK
from shadowlane.store.encryption import CLEAR, Sealed, encryption_of
from shadowlane.store.schema import records, scores
from shadowlane.store.sql import SqlStore

Cards = dict[str, tuple[list[int], list[bytes]]]  # By judge: the keys of some records, and each one's `JudgeScores`.

_FIRST, _LAST = sa.bindparam("first", type_=sa.BigInteger), sa.bindparam("last", type_=sa.BigInteger)
_WITHIN = (records.c.experiment == sa.bindparam("experiment")) & records.c.key.between(_FIRST, _LAST)
_NEXT = sa.select(records.c.key).where(_WITHIN).order_by(records.c.key).limit(1)
_SUMMARIES = sa.select(records.c.key, records.c.outline).where(_WITHIN).order_by(records.c.key)
_IDS = sa.select(records.c.key, records.c.id).where(_WITHIN)
_SCORES = sa.select(scores).where(scores.c.key.between(_FIRST, _LAST))
_OWN_SCORES = _SCORES.join_from(records, scores).where(_WITHIN)


def _joined(column: sa.Column[bytes]) -> sa.Select[Any, Any]:
    """The keys with commas between them, and the values on a line each."""
    lines = sa.cast(sa.func.group_concat(column, "\n"), sa.LargeBinary)
    return sa.select(sa.func.group_concat(column.table.c.key), lines)


_JOINED = _joined(records.c.outline).where(_WITHIN)
_JUDGES = sa.func.min(scores.c.judge), sa.func.max(scores.c.judge)
_JOINED_SCORES = _joined(scores.c.card).add_columns(*_JUDGES).where(scores.c.key.between(_FIRST, _LAST))


class Span(NamedTuple):
    """An experiment's records from one key to another, both included."""

    experiment: str
    first: int
    last: int

    @classmethod
    def of_chunk(cls, experiment: str, number: int, until: int) -> "Span":
        return cls(experiment, number * CHUNK, min(until, (number + 1) * CHUNK - 1))


class Summaries(NamedTuple):
    """The records of a span, oldest first. Their summaries and scores are still JSON."""

    keys: list[int]
    summaries: list[bytes]
    cards: Cards
    last_id: str | None  # None if there is no record, or the last one has just been erased.


def next_key(sql: SqlStore, span: Span) -> int | None:
    key: int | None = sql.database.read(lambda connection: connection.scalar(_NEXT, span._asdict()))
    return key


def ids_in(sql: SqlStore, span: Span) -> dict[int, str]:
    """By key. A summary lacks its record's id."""
    return sql.database.read(lambda connection: _ids(connection, span))


def summaries_in(sql: SqlStore, span: Span) -> Summaries:
    def read(connection: sa.Connection) -> Summaries:
        # SQLite can join values that are not sealed into one text, which halves the time that it takes to fetch them.
        at_once = connection.dialect.name == "sqlite" and encryption_of(connection.dialect).in_use == [CLEAR]
        keys, outlines = _split(*connection.execute(_JOINED, span._asdict()).one()) if at_once else ([], [])
        if not keys or keys != sorted(keys):  # It promises no order there.
            keys, outlines = _columns(connection, _SUMMARIES, span)
            outlines = _unsealed(connection, records.c.outline, outlines)
        if not keys:
            return Summaries([], [], {}, None)
        last_id = _ids(connection, span._replace(first=keys[-1], last=keys[-1])).get(keys[-1])
        alone = len(keys) == keys[-1] - keys[0] + 1  # No other experiment has a record among them.
        cards = _cards(connection, span._replace(first=keys[0], last=keys[-1]), alone, at_once)
        return Summaries(keys, outlines, cards, last_id)

    return sql.database.read(read)


def _cards(connection: sa.Connection, span: Span, alone: bool, at_once: bool) -> Cards:
    if alone and at_once:
        *joined, first, last = connection.execute(_JOINED_SCORES, span._asdict()).one()
        if first == last:  # One judge, or none.
            return {} if first is None else {first: _split(*joined)}
    scored, judges, encoded = _columns(connection, _SCORES if alone else _OWN_SCORES, span)
    found, cards = _unsealed(connection, scores.c.card, encoded), Cards()
    for judge in set(judges):
        its = list(map(judge.__eq__, judges))
        name = judge if isinstance(judge, str) else judge.decode()  # PostgreSQL has it as bytes.
        cards[name] = list(compress(scored, its)), list(compress(found, its))
    return cards


def _split(keys: str | None, lines: bytes | None) -> tuple[list[int], list[bytes]]:
    return (msgspec.json.decode(f"[{keys}]"), lines.split(b"\n")) if lines else ([], [])


def _ids(connection: sa.Connection, span: Span) -> dict[int, str]:
    return dict(connection.execute(_IDS, span._asdict()).all())


def _columns(connection: sa.Connection, query: Any, span: Span) -> list[list[Any]]:
    """As the driver gives them, and so still sealed. SQLAlchemy's rows would cost more than the query."""
    with connection.execute(query, span._asdict()) as result:
        try:
            rows = result.cursor.fetchall()
        except connection.dialect.loaded_dbapi.Error as error:
            raise sa.exc.DBAPIError(None, None, error) from None
    return [list(map(itemgetter(at), rows)) for at in range(len(query.selected_columns))]


def _unsealed(connection: sa.Connection, column: sa.Column[bytes], values: list[bytes]) -> list[bytes]:
    assert isinstance(column.type, Sealed)
    return encryption_of(connection.dialect).unseal_all(values, column.type.purpose)
