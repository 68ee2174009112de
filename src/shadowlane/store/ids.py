"""Reading the ids of a few records, without their bodies."""

from collections.abc import Iterable

import sqlalchemy as sa

from shadowlane.store.schema import records
from shadowlane.store.sql import SqlStore, pages


def ids_at(sql: SqlStore, keys: Iterable[int]) -> dict[int, str]:
    """By key, for those of these records that are still there."""
    query = sa.select(records.c.key, records.c.id)
    return {key: name for page in pages(keys) for key, name in sql.database.rows(query.where(records.c.key.in_(page)))}
