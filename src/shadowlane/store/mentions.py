"""Finding a person's id in records that do not have that person as their subject."""

import re
from base64 import b64decode
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from shadowlane.privacy.escapes import Unescaped
from shadowlane.privacy.pseudonyms import Pseudonyms, holds_pseudonym, is_keyed, split_fingerprint
from shadowlane.record import Record, Run, fingerprint
from shadowlane.store.rows import decode_record
from shadowlane.store.schema import bodies, jobs, records
from shadowlane.store.sql import SqlStore

_PAGE = 200


class _Job(msgspec.Struct):
    record: Record


class Ids:
    """A person's ids, in the forms that a store may have. Each matches as a whole word, in any case, escaped or not."""

    def __init__(self, forms: Collection[str], restored: Callable[[str], str] = str) -> None:
        """`restored` gives a text with the ids in the place of their pseudonyms."""
        self._restored = restored
        self.forms = {form.strip() for form in forms}
        self._lower = {each.lower() for form in self.forms for each in (form, form.replace(" ", "+"))}
        either = "|".join(map(re.escape, self._lower))
        self._pattern = re.compile(f"(?<![0-9a-z])(?:{either})(?![0-9a-z])")

    def are_in(self, data: Any) -> bool:
        if isinstance(data, dict):
            return any(map(self.are_in, [*data, *data.values()]))
        if isinstance(data, list):
            return any(map(self.are_in, data))
        readings = _readings(str(data)) if type(data) in (str, int) else ()
        return any(self._in_text(each) for text in readings for each in {text, self._restored(text)})

    def _in_text(self, text: str) -> bool:
        text = text.lower()
        return any(map(text.__contains__, self._lower)) and self._pattern.search(text) is not None


def _readings(text: str) -> Iterator[str]:
    yield text
    if "\\" in text or "%" in text or "&" in text or not text.isascii():
        yield Unescaped(text).text
    elif text and len(text) % 4 == 0 and " " not in text:  # As a record holds bytes.
        with suppress(ValueError):
            yield from _readings(b64decode(text, validate=True).decode())


class Mentions(NamedTuple):
    """What holds an id: the keys of the records and jobs that have no subject, and how many have another."""

    records: list[int]
    jobs: list[int]
    of_others: int
    unsearched: int  # Those without a subject in which a pseudonym under another key may stand for the id.


class _KeyCheck:
    """Counts the redacted records without a subject whose pseudonyms were not made with the key, or may not be."""

    def __init__(self, keys: Pseudonyms | None) -> None:
        self._keys, self._under_others, self._unnamed = keys, 0, 0
        self._confirmed: set[bool] = set()

    def add(self, record: Record, *, may_hide_id: bool) -> None:
        of_input, key_id = split_fingerprint(record.fingerprint or "")
        if key_id or not self._keys:
            self._under_others += may_hide_id and not (self._keys and key_id == self._keys.key_id)
            return
        # A record from release 0.1 does not name its key. If redaction left its input as it was, its fingerprint
        # can be made again, and that shows which key the experiment had then.
        self._unnamed += may_hide_id
        if not holds_pseudonym(record.input):
            self._confirmed.add(of_input == self._keys.fingerprint(fingerprint(record.input)))

    def count(self) -> int:
        return self._under_others + (0 if self._confirmed == {True} else self._unnamed)


def mentions(sql: SqlStore, ids: Ids, experiment: str, keys: Pseudonyms | None) -> Mentions:
    """`keys` are those under which `ids` hold the person's pseudonyms."""
    untagged: dict[sa.Table, list[int]] = {jobs: [], records: []}
    of_others, check = 0, _KeyCheck(keys)
    for table, found in untagged.items():  # Jobs first, since one may turn into a record meanwhile.
        for key, encoded in _scan(sql, table, experiment):
            record = decode_record(encoded) if table is records else msgspec.json.decode(encoded, type=_Job).record
            holds_id = ids.are_in(texts := _texts(record))
            if (record.subject or "").strip():
                of_others += holds_id
                continue
            if holds_id:
                found.append(key)
            if is_keyed(record.fingerprint):
                check.add(record, may_hide_id=not holds_id and holds_pseudonym(texts))
    return Mentions(untagged[records], untagged[jobs], of_others, check.count())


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
