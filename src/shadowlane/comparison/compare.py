"""The report on one experiment in a store."""

import os

from shadowlane.comparison.columns import read_pairs
from shadowlane.comparison.report import Report
from shadowlane.comparison.summary import summarize
from shadowlane.config import Config, load_config
from shadowlane.errors import ShadowlaneError
from shadowlane.ledger import total
from shadowlane.store.memory import MemoryStore
from shadowlane.store.sql import SqlStore


def compare(store: str | os.PathLike[str] | MemoryStore, experiment: str | None = None) -> Report:
    """What `shadowlane report` prints, as a typed object. `experiment` is optional when the store holds one."""
    if not isinstance(store, str | os.PathLike | MemoryStore):
        raise ShadowlaneError(f"compare cannot read a {type(store).__name__}. Pass a store's path, or a MemoryStore.")
    with store._as_sql() if isinstance(store, MemoryStore) else SqlStore(store) as sql:
        return build_report(sql, sql.experiment(experiment), load_config(None))


def build_report(sql: SqlStore, experiment: str, config: Config) -> Report:
    status = sql.status(experiment)
    # Records that arrive during the scan are left out, because this ledger does not count them yet.
    outlines = sql.outlines(experiment, until=status.last_key)
    return Report(
        experiment=experiment,
        ledger=total(process.ledger for process in status.processes),
        comparisons=[summarize(pairs, config) for pairs in read_pairs(outlines)],
    )
