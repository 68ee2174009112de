"""What is added to a run after it is stored: a label, a clearance, judges' explanations, or the primary's outcomes."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import sqlalchemy as sa

from shadowlane.record import Frozen
from shadowlane.store.changes import note, note_keys
from shadowlane.store.chunks import Span
from shadowlane.store.dialects import upsert
from shadowlane.store.schema import annotations
from shadowlane.store.sql import SqlStore, surviving

Preference = Literal["primary_better", "candidate_better", "both_fine", "both_wrong"]
Group = Literal["unsafe", "other"]  # Of the disagreements. The review queue offers each in a random order.
Place = tuple[int, int]  # A record's key, and a position in `Record.runs`.

_PAGE = 5000
_WITHIN = (
    sa.select(annotations.c.key, annotations.c.position, annotations.c.body)
    .where(annotations.c.experiment == sa.bindparam("experiment"), annotations.c.kind == sa.bindparam("kind"))
    .where(annotations.c.key.between(sa.bindparam("first"), sa.bindparam("last")))
    .order_by(annotations.c.key, annotations.c.position)
)


class Reviewer(Frozen, frozen=True):
    """A browser in which somebody reviews, and the name that they gave, if any."""

    id: str  # A digest of the browser's cookie.
    name: str | None = None


class Label(Frozen, frozen=True, kw_only=True):
    """A blind judgement of a candidate's run against the primary's."""

    preference: Preference
    group: Group
    # That the queue would have offered this pair by then. In time it rises, for all of the group alike.
    chance: Annotated[float, msgspec.Meta(gt=0, le=1)]
    time: datetime
    note: str | None = None
    reference: str | None = None
    replaced_reference: str | None = None  # What undoing the label puts back.
    reviewer: Reviewer | None = None


class Offer(Frozen, frozen=True, kw_only=True):
    """The review queue showed this run. That is kept after a label too, so that the order of the draws is known."""

    drawn: datetime  # When it was first shown to anybody.
    holder: str  # The id of the reviewer who last had it.
    held: datetime  # When they last had it.
    # Of a label that was undone, until the run has another.
    note: str | None = None
    reference: str | None = None


class Clearance(Frozen, frozen=True, kw_only=True):
    """A reviewer found an unsafe run acceptable. It lapses if the run becomes unsafe for any other reason."""

    reasons: list[str]
    note: str
    time: datetime
    reviewer: Reviewer | None = None


class Outcomes(Frozen, frozen=True):
    """What followed the primary's run. One that is not named is unknown."""

    happened: dict[str, bool]


class Explanations(Frozen, frozen=True):
    """Why each judge gave the run its score.

    A pairwise judge's first sentence calls the primary A. If it chose otherwise with the candidate as A, that follows.
    """

    by_judge: dict[str, Annotated[list[str], msgspec.Meta(min_length=1, max_length=2)]]


A = TypeVar("A", Label, Offer, Clearance, Outcomes, Explanations)
Annotation = Label | Clearance | Outcomes | Explanations  # Those that an export has.

_KINDS: dict[type[Annotation | Offer], str] = {
    Label: "label",
    Offer: "offer",
    Clearance: "clearance",
    Outcomes: "outcomes",
    Explanations: "explanations",
}


def scan(sql: SqlStore, experiment: str, kind: type[A]) -> Iterator[tuple[Place, A]]:
    """An experiment's annotations of one kind, in the order of the records."""
    place, decode = (annotations.c.key, annotations.c.position), msgspec.json.Decoder(kind).decode
    query = sa.select(*place, annotations.c.body).order_by(*place).limit(_PAGE)
    query = query.where(annotations.c.experiment == experiment, annotations.c.kind == _KINDS[kind])
    after = (0, 0)
    while rows := sql.database.rows(query.where(sa.tuple_(*place) > after)):
        for key, position, body in rows:
            yield (after := (key, position)), decode(body)


def within(connection: sa.Connection, kind: type[A], span: Span) -> dict[Place, A]:
    """The annotations of one kind on a chunk of records, in their order."""
    rows = connection.execute(_WITHIN, span._asdict() | {"kind": _KINDS[kind]})
    return {(key, at): msgspec.json.decode(body, type=kind) for key, at, body in rows}


def find(connection: sa.Connection, kind: type[A], keys: Sequence[int]) -> dict[Place, A]:
    """The annotations of one kind on up to a page of records."""
    query = sa.select(annotations.c.key, annotations.c.position, annotations.c.body).where(_of(kind, keys))
    return {(key, at): msgspec.json.decode(body, type=kind) for key, at, body in connection.execute(query)}


def put(connection: sa.Connection, experiment: str, new: Sequence[tuple[Place, Annotation | Offer]]) -> None:
    """Store annotations, each in place of any earlier one of its kind. One whose record was erased is left out."""
    there = set(surviving(connection, [key for (key, _), _ in new]))
    rows: list[dict[str, Any]] = [
        {"key": key, "position": position, "kind": _KINDS[type(each)]}
        | {"experiment": experiment, "body": msgspec.json.encode(each)}
        for (key, position), each in new
        if key in there
    ]
    if rows:
        connection.execute(upsert(connection, annotations.c.body), rows)
        note(connection, "annotations", ((experiment, row["key"]) for row in rows))


def remove(connection: sa.Connection, kind: type[A], place: Place) -> None:
    connection.execute(sa.delete(annotations).where(_of(kind, place[:1]), annotations.c.position == place[1]))
    note_keys(connection, "annotations", place[:1])


def _of(kind: type[Annotation | Offer], keys: Sequence[int]) -> sa.ColumnElement[bool]:
    return annotations.c.key.in_(keys) & (annotations.c.kind == _KINDS[kind])
