"""Finding records by the application's request id, and changing their outcomes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

import msgspec
import sqlalchemy as sa

from shadowlane.errors import ShadowlaneError
from shadowlane.store.annotations import Outcomes, find, put
from shadowlane.store.dialects import hold
from shadowlane.store.rows import request_digest
from shadowlane.store.schema import experiments, records
from shadowlane.store.sql import PAGE, SqlStore, pages

MAX_NAMES = 50  # In one experiment. Each is a column of its report.

Period = tuple[float, float]  # From the first, up to the second, in Unix seconds.


def by_request(sql: SqlStore, experiment: str, ids: Sequence[str]) -> Iterator[tuple[str, int, float]]:
    """The request id, key and time of each record that has one of these."""

    def read(page: Sequence[str], connection: sa.Connection) -> list[tuple[str, int, float]]:
        asked = {request_digest(connection, each): each for each in page}
        query = sa.select(records.c.request_id, records.c.key, records.c.time)
        query = query.where(records.c.experiment == experiment, records.c.request_id.in_(list(asked)))
        return [(asked[digest], key, time) for digest, key, time in connection.execute(query)]

    for page in pages(ids):
        yield from sql.database.read(partial(read, page))


def with_request_id(sql: SqlStore, experiment: str, until: int) -> Iterator[Sequence[tuple[int, float]]]:
    """Pages of the key and time of each record that has a request id."""
    query = sa.select(records.c.key, records.c.time).order_by(records.c.key).limit(PAGE)
    query = query.where(records.c.experiment == experiment, records.c.request_id.is_not(None), records.c.key <= until)
    after = 0
    while rows := sql.database.rows(query.where(records.c.key > after)):
        yield rows
        after = rows[-1][0]


def admit_names(connection: sa.Connection, experiment: str, names: Collection[str]) -> None:
    """Add to the experiment's names of outcomes. Until the transaction ends, no other one changes any outcome."""
    hold(connection, "outcomes")
    this_one = experiments.c.name == experiment
    known = msgspec.json.decode(connection.scalar(sa.select(experiments.c.outcomes).where(this_one)) or b"[]")
    if len(both := sorted({*known, *names})) > MAX_NAMES:
        raise ShadowlaneError(
            f"An experiment takes up to {MAX_NAMES} names of outcomes, and {experiment!r} would have {len(both):,}. "
            "A name is a kind of event, such as refund_reversed, with no id or date in it."
        )
    if both != known:
        connection.execute(sa.update(experiments).where(this_one).values(outcomes=msgspec.json.encode(both)))


def set_outcomes(
    connection: sa.Connection, experiment: str, values: Mapping[int, Mapping[str, bool]], *, replace: bool = True
) -> int:
    """Set outcomes of up to a page of records, by key. Their others stay. Says how many came out different."""
    admit_names(connection, experiment, {name for each in values.values() for name in each})
    stored = {key: each.happened for (key, _), each in find(connection, Outcomes, list(values)).items()}
    changed = []
    for key, new in values.items():
        old = stored.get(key, {})
        if (both := {**old, **new} if replace else {**new, **old}) != old:
            changed.append(((key, 0), Outcomes(dict(sorted(both.items())))))
    put(connection, experiment, changed)
    return len(changed)
