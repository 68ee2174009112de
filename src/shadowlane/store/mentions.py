"""Finding a person's id in records that do not have that person as their subject."""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from shadowlane.record import Record, Run
from shadowlane.store.rows import decode_record
from shadowlane.store.schema import bodies, jobs, records
from shadowlane.store.sql import SqlStore

_PAGE = 200


class _Job(msgspec.Struct):
    record: Record


class Ids:
    """A person's ids, in the forms that a store may have. Each matches as a whole word, in any case."""

    def __init__(self, forms: Collection[str]) -> None:
        self.forms = {form.strip() for form in forms}
        either = "|".join(re.escape(form.lower()) for form in self.forms)
        self._pattern = re.compile(f"(?<![0-9a-z])(?:{either})(?![0-9a-z])")
        self._encoded = [msgspec.json.encode(form).decode()[1:-1].lower() for form in self.forms]

    def may_be_in(self, encoded: bytes) -> bool:
        """Far quicker than decoding the JSON."""
        text = encoded.decode().lower()
        return any(form in text for form in self._encoded)

    def are_in(self, data: Any) -> bool:
        if isinstance(data, dict):
            return any(map(self.are_in, [*data, *data.values()]))
        if isinstance(data, list):
            return any(map(self.are_in, data))
        return type(data) in (str, int) and self._pattern.search(str(data).lower()) is not None


class Mentions(NamedTuple):
    """What holds an id: the keys of the records and jobs that have no subject, and how many have another."""

    records: list[int]
    jobs: list[int]
    of_others: int


def mentions(sql: SqlStore, ids: Ids, experiment: str) -> Mentions:
    untagged: dict[sa.Table, list[int]] = {jobs: [], records: []}
    of_others = 0
    for table, keys in untagged.items():  # Jobs first, since one may turn into a record meanwhile.
        for key, encoded in _scan(sql, table, experiment):
            if ids.may_be_in(encoded):
                record = decode_record(encoded) if table is records else msgspec.json.decode(encoded, type=_Job).record
                if not ids.are_in(_texts(record)):
                    continue
                if (record.subject or "").strip():
                    of_others += 1
                else:
                    keys.append(key)
    return Mentions(untagged[records], untagged[jobs], of_others)


def _scan(sql: SqlStore, table: sa.Table, experiment: str) -> Iterator[tuple[int, bytes]]:
    column = bodies.c.body if table is records else jobs.c.payload
    query = sa.select(table.c.key, column).where(table.c.experiment == experiment)
    query = (query.join_from(records, bodies) if table is records else query).order_by(table.c.key).limit(_PAGE)
    after = 0
    while rows := sql.database.rows(query.where(table.c.key > after, column.table.c.key > after)):
        yield from rows
        after = rows[-1][0]


def _texts(record: Record) -> list[Any]:
    """What came from users, tools and models. A short id would also match our own names and counts."""
    return [record.input, record.facts, record.tags, record.request_id, record.reference, *map(_of_run, record.runs)]


def _of_run(run: Run) -> list[Any]:
    steps = [*run.steps, *run._proposals]
    errors = [run.error, *(step.error for step in steps), *(call.error for call in run.model_calls)]
    return [
        run.output,
        run.contexts,
        [[step.args, step.result] for step in steps],
        [[call.request, call.text] for call in run.model_calls],
        [error.message for error in errors if error],
        run.effects.blocked if run.effects else None,
    ]
