"""The report on one experiment in a store."""

import os
from collections.abc import Sequence

from shadowlane.comparison.columns import read_pairs
from shadowlane.comparison.evidence import Evidence
from shadowlane.comparison.report import Report
from shadowlane.comparison.summary import summarize
from shadowlane.config import Config, load_config
from shadowlane.errors import ShadowlaneError
from shadowlane.ledger import Ledger, total
from shadowlane.store.memory import MemoryStore
from shadowlane.store.sql import SqlStore


def compare(store: str | os.PathLike[str] | MemoryStore, experiment: str | None = None) -> Report:
    """What `shadowlane report` prints, as a typed object. `experiment` is optional when the store holds one."""
    if not isinstance(store, str | os.PathLike | MemoryStore):
        raise ShadowlaneError(f"compare cannot read a {type(store).__name__}. Pass a store's path, or a MemoryStore.")
    with store._as_sql() if isinstance(store, MemoryStore) else SqlStore(store) as sql:
        return build_report(sql, sql.experiment(experiment), load_config(None))


def build_report(
    sql: SqlStore, experiment: str, config: Config, *, by: Sequence[str] = (), judge: str | None = None
) -> Report:
    ledger, comparisons = gather(sql, experiment, config, by=by, judge=judge)
    return Report(experiment=experiment, ledger=ledger, comparisons=[summarize(each) for each in comparisons])


def gather(
    sql: SqlStore, experiment: str, config: Config, *, by: Sequence[str] = (), judge: str | None = None
) -> tuple[Ledger, list[Evidence]]:
    status = sql.status(experiment)
    # Records that arrive during the scan are left out, because this ledger does not count them yet.
    found = read_pairs(sql.outlines(experiment, until=status.last_key), list(dict.fromkeys(by)))
    for tag in by:
        if found and not found[0].tags[tag].names:
            known = {name for _, outline, _ in sql.outlines(experiment) for name in outline.tags}
            raise ShadowlaneError(f"No record has the tag {tag!r}. The tags are: {', '.join(sorted(known)) or 'none'}.")
    judges = {name for pairs in found for _, name in pairs.primary.scores}
    if judge is not None and judge not in judges:
        raise ShadowlaneError(f"No scores are from {judge!r}. The judges are: {', '.join(sorted(judges)) or 'none'}.")
    # Where one version of the primary has several controls, the one with the most runs serves.
    controls = {each.primary_variant: each for each in sorted(found, key=lambda each: len(each.keys)) if each.control}
    return total(process.ledger for process in status.processes), [
        Evidence(pairs, config, control=None if pairs.control else controls.get(pairs.primary_variant), judge=judge)
        for pairs in found
    ]
