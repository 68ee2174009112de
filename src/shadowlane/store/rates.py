"""The sample rate that `shadowlane set` has stored in place of the code's."""

from datetime import datetime
from typing import Literal

import msgspec
import sqlalchemy as sa

from shadowlane.errors import LockedOutError, ShadowlaneError
from shadowlane.record import Frozen
from shadowlane.store.dialects import upsert
from shadowlane.store.ledgers import ensure_experiments
from shadowlane.store.process import Rate
from shadowlane.store.schema import rates
from shadowlane.store.sql import SqlStore


class RateSetting(Frozen, frozen=True):
    sample_rate: Rate
    set_by: str
    set_at: datetime


def read_rate(sql: SqlStore, experiment: str) -> RateSetting | Literal["damaged"] | None:
    """None if no rate is set. Raises ShadowlaneError if the store fails."""
    query = sa.select(rates.c.setting).where(rates.c.experiment == experiment)

    def read(connection: sa.Connection) -> RateSetting | Literal["damaged"] | None:
        if not sa.inspect(connection).has_table(rates.name):  # A reader leaves an older format as it is.
            return None
        try:
            row = connection.execute(query).one_or_none()
            return None if row is None else msgspec.json.decode(row.setting, type=RateSetting)
        except LockedOutError:
            raise
        except (ShadowlaneError, msgspec.DecodeError, TypeError, ValueError):  # SQLite lets a column hold any type.
            return "damaged"

    return sql.database.read(read)


def set_rate(sql: SqlStore, experiment: str, setting: RateSetting | None) -> None:
    """None returns to the code's rate."""

    def write(connection: sa.Connection) -> None:
        ensure_experiments(connection, [experiment])
        if setting is None:
            connection.execute(sa.delete(rates).where(rates.c.experiment == experiment))
        else:
            row = {"experiment": experiment, "setting": msgspec.json.encode(setting)}
            connection.execute(upsert(connection, rates.c.setting), row)

    sql.database.write(write)
