"""The report on one experiment in a store."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shadowlane.actions.rules import Rules
from shadowlane.actions.traits import TRAITS
from shadowlane.analysis.annotated import read_annotated
from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.pairs import Fetch
from shadowlane.analysis.scan import Table
from shadowlane.analysis.summary import summarize
from shadowlane.config import Config, load_config
from shadowlane.errors import ShadowlaneError
from shadowlane.ledger import Ledger, total
from shadowlane.record import Run
from shadowlane.report.schema import Report, Uncovered
from shadowlane.store.memory import MemoryStore
from shadowlane.store.sql import SqlStore

WORST_PAIRS = 5


class Gathered(NamedTuple):
    ledger: Ledger
    comparisons: list[ComparisonData]
    uncovered: list[Uncovered]
    fetch: Fetch


def compare(store: str | os.PathLike[str] | MemoryStore, experiment: str | None = None) -> Report:
    """What `shadowlane report` prints, as a typed object. `experiment` is optional when the store holds one."""
    if not isinstance(store, str | os.PathLike | MemoryStore):
        raise ShadowlaneError(f"compare cannot read a {type(store).__name__}. Pass a store's path, or a MemoryStore.")
    with store._as_sql() if isinstance(store, MemoryStore) else SqlStore(store) as sql:
        return build_report(sql, sql.experiment(experiment), load_config(None))


def build_report(
    sql: SqlStore,
    experiment: str,
    config: Config,
    *,
    by: Sequence[str] = (),
    judge: str | None = None,
    worst: int = WORST_PAIRS,
) -> Report:
    return report_of(experiment, gather(sql, experiment, config, by=by, judge=judge), worst)


def report_of(experiment: str, gathered: Gathered, worst: int) -> Report:
    ledger, comparisons, uncovered, fetch = gathered
    summaries = [summarize(each, worst, fetch) for each in comparisons]
    return Report(experiment=experiment, ledger=ledger, uncovered=uncovered, comparisons=summaries)


def gather(
    sql: SqlStore, experiment: str, config: Config, *, by: Sequence[str] | None = (), judge: str | None = None
) -> Gathered:
    """With `by` None, the pairs have every tag."""
    status, rules = sql.status(experiment), Rules(config.tools)
    missed: Counter[tuple[str, str]] = Counter()
    for process in status.processes:
        missed.update({(tag, value): n for tag, values in process.missed.items() for value, n in values.items()})

    def fetch(keys: list[int]) -> Iterator[tuple[int, str, list[Run]]]:
        return ((key, record.id, rules.ruled(record)) for key, record in sql.bodies_at(keys))

    # Records that arrive during the scan are left out, because this ledger does not count them yet.
    table = Table(sql.summaries(experiment, until=status.last_key), fetch, by and list(dict.fromkeys(by)), missed)
    found = table.pairs()
    for tag in by or ():
        if found and not table.tags[tag].names and tag not in {*TRAITS, *(name for name, _ in missed)}:
            known = {name for _, summary, _ in sql.summaries(experiment) for name in summary.tags}
            raise ShadowlaneError(
                f"No record has the tag {tag!r}. The tags are: {', '.join(sorted(known)) or 'none'}. "
                f"--by also takes {', '.join(TRAITS)}."
            )
    judges = {name for pairs in found for _, name in pairs.primary.scores}
    if judge is not None and judge not in judges:
        raise ShadowlaneError(f"No scores are from {judge!r}. The judges are: {', '.join(sorted(judges)) or 'none'}.")
    # Where one version of the primary has several controls, the one with the most runs serves.
    controls = {each.primary_variant: each for each in sorted(found, key=lambda each: len(each.keys)) if each.control}
    annotated = read_annotated(sql, experiment, fetch)
    return Gathered(
        total(process.ledger for process in status.processes),
        [
            ComparisonData(
                each,
                config,
                annotated,
                control=None if each.control else controls.get(each.primary_variant),
                judge=judge,
            )
            for each in found
        ],
        [Uncovered(*key, missed[key]) for key in sorted(table.uncovered, key=lambda key: (-missed[key], key))],
        fetch,
    )
