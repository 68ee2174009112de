"""An experiment as it was last read. Reading takes a pass over all of it, which a list of pairs must not wait for."""

import threading
import time
from dataclasses import replace
from datetime import UTC, datetime

from shadowlane.analysis.annotated import Annotated, read_annotated
from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError
from shadowlane.report.compare import Gathered, gather
from shadowlane.store.sql import SqlStore
from shadowlane.web.filters import Index

# A snapshot is read again once it is this many times as old as reading it took.
FOR_A_REPORT, FOR_A_LIST = 2, 200


class Snapshot:
    def __init__(
        self, sql: SqlStore, experiment: str, config: Config, judge: str | None, by: list[str] | None = None
    ) -> None:
        started, self.time = time.monotonic(), datetime.now(UTC)
        self.sql, self.experiment, self.config = sql, experiment, config
        self.gathered = gather(sql, experiment, config, by=by, judge=judge)
        self.indexes = [Index(each) for each in self.gathered.comparisons]
        self._ended = time.monotonic()
        self._took = self._ended - started

    def older_than(self, times: float) -> bool:
        return time.monotonic() - self._ended > times * self._took

    def index(self, primary: str | None, candidate: str | None) -> Index:
        """By default, the first comparison that is not a control's."""
        for each in sorted(self.indexes, key=lambda each: each.pairs.control):
            if primary in (None, each.names["primary"]) and candidate in (None, each.names["candidate"]):
                return each
        raise ShadowlaneError("No pairs of that primary and candidate are stored.")

    def annotated(self) -> Annotated:
        """As it is now."""
        return read_annotated(self.sql, self.experiment, self.gathered.fetch)

    def sliced(self, by: list[str]) -> Gathered:
        """With these tags alone, and today's annotations."""
        annotated = self.annotated()
        comparisons = [
            ComparisonData(
                replace(each.pairs, tags={tag: each.pairs.tags[tag] for tag in by}),
                self.config,
                annotated,
                control=each.control,
                judge=each.judge,
            )
            for each in self.gathered.comparisons
        ]
        return self.gathered._replace(comparisons=comparisons)


class Snapshots:
    def __init__(self, sql: SqlStore, config: Config, judge: str | None) -> None:
        self._sql, self._config, self._judge = sql, config, judge
        self._lock = threading.Lock()
        self._latest: dict[str, Snapshot] = {}

    def of(self, experiment: str, patience: float) -> Snapshot:
        if (found := self._latest.get(experiment)) and not found.older_than(patience):
            return found
        with self._lock:  # Only those who need a newer one wait.
            if self._latest.get(experiment) is found:
                self._latest[experiment] = Snapshot(self._sql, experiment, self._config, self._judge)
            return self._latest[experiment]
