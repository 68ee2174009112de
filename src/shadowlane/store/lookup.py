"""One record, by its id."""

import sqlalchemy as sa

from shadowlane.record import Record
from shadowlane.store.rows import decode_record, decode_scores
from shadowlane.store.schema import bodies, records, scores
from shadowlane.store.sql import SqlStore, Stored


def record_named(sql: SqlStore, experiment: str, record_id: str) -> Stored[Record] | None:
    query = sa.select(bodies).join_from(records, bodies)
    query = query.where(records.c.experiment == experiment, records.c.id == record_id)

    def read(connection: sa.Connection) -> Stored[Record] | None:
        if (row := connection.execute(query).one_or_none()) is None:
            return None
        scores_by_judge = connection.execute(sa.select(scores.c.judge, scores.c.card).where(scores.c.key == row.key))
        return Stored(
            row.key,
            decode_record(row.body),
            {judge: decode_scores(judge_scores) for judge, judge_scores in scores_by_judge},
        )

    return sql.database.read(read)
