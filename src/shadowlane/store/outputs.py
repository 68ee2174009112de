"""Reading the outputs of records, without decoding the rest of their bodies."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa

from shadowlane.llm.compared import RunOutline, compared_outputs
from shadowlane.store.schema import bodies
from shadowlane.store.sql import SqlStore, pages


class _Record(msgspec.Struct, gc=False):
    primary: RunOutline
    candidates: list[RunOutline]


_decode = msgspec.json.Decoder(_Record).decode
_AT = sa.select(bodies).where(bodies.c.key.in_(sa.bindparam("keys", expanding=True))).order_by(bodies.c.key)


def outputs_at(sql: SqlStore, keys: Sequence[int]) -> Iterator[tuple[int, list[tuple[Any, Any]]]]:
    """For those of these records that are still there, the key and the `compared_outputs` for each candidate's run."""
    for page in pages(keys):
        for key, body in sql.database.rows(_AT.params(keys=page)):
            record = _decode(body)
            yield key, [compared_outputs(record.primary, run) for run in record.candidates]
