"""The report on one experiment in a store."""

import os
from typing import Unpack

from shadowlane.analysis.experiment import ExperimentData, ReadOptions, read_experiment
from shadowlane.analysis.summary import summarize
from shadowlane.config import Config, load_config
from shadowlane.errors import ShadowlaneError
from shadowlane.report.output_blocks import about_ignored
from shadowlane.report.schema import Report
from shadowlane.report.warnings import warnings_of
from shadowlane.store.memory import MemoryStore
from shadowlane.store.sql import SqlStore

WORST_PAIRS = 5


def compare(store: str | os.PathLike[str] | MemoryStore, experiment: str | None = None) -> Report:
    """What `shadowlane report` prints, as a typed object. `experiment` is optional when the store holds one."""
    if not isinstance(store, str | os.PathLike | MemoryStore):
        raise ShadowlaneError(f"compare cannot read a {type(store).__name__}. Pass a store's path, or a MemoryStore.")
    with store._as_sql() if isinstance(store, MemoryStore) else SqlStore(store) as sql:
        return build_report(sql, sql.experiment(experiment), load_config(None))


def build_report(sql: SqlStore, experiment: str, config: Config, **options: Unpack[ReadOptions]) -> Report:
    return report_of(experiment, read_experiment(sql, experiment, config, **options), WORST_PAIRS)


def report_of(experiment: str, data: ExperimentData, worst: int) -> Report:
    summaries = [summarize(each, worst, data.fetch, data.read_ids) for each in data.comparisons]
    report = Report(experiment=experiment, ledger=data.ledger, uncovered=data.uncovered, comparisons=summaries)
    warnings = [*warnings_of(report, data), *about_ignored(data)]
    return report.replace(window=data.window, ignored=list(data.ignored), warnings=warnings)
