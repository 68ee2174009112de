"""An experiment as it was last read. Reading takes a pass over all of it, which a list of pairs must not wait for."""

import threading
import time
from dataclasses import replace
from datetime import UTC, datetime

from shadowlane.analysis.annotations import Annotations, read_annotations
from shadowlane.analysis.experiment import ExperimentData, read_experiment
from shadowlane.analysis.window import Window
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError
from shadowlane.store.sql import SqlStore
from shadowlane.threads import start_daemon
from shadowlane.web.filters import FilterColumns

# An experiment is read again once it is this many times as old as reading it took.
FOR_A_REPORT, FOR_A_LIST = 2, 200
_LOOK_SECONDS = 0.5


def follow(sql: SqlStore) -> None:
    """Serve whichever file is at the store's path. An idle server looks too, or the old log would stay in the way."""

    def look() -> None:
        while True:
            time.sleep(_LOOK_SECONDS)
            sql.database.close_if_replaced()

    sql.database.follows_path = True
    start_daemon("store-watcher", look)


class CachedExperiment:
    """One reading of an experiment, with the filter columns of each comparison."""

    def __init__(
        self,
        sql: SqlStore,
        experiment: str,
        config: Config,
        judge: str | None,
        by: list[str] | None = None,
        window: Window | None = None,
    ) -> None:
        started, self.time = time.monotonic(), datetime.now(UTC)
        self.sql, self.experiment, self.config = sql, experiment, config
        self._closings = sql.database.closings
        self.data = read_experiment(sql, experiment, config, by=by or (), judge=judge, window=window)
        self.comparisons = [FilterColumns(each) for each in self.data.comparisons]
        self._ended = time.monotonic()
        self._took = self._ended - started

    def is_stale(self, patience: float) -> bool:
        self.sql.database.close_if_replaced()
        return self.sql.database.closings != self._closings or time.monotonic() - self._ended > patience * self._took

    def comparison(self, primary: str | None, candidate: str | None) -> FilterColumns:
        """By default, the first comparison that is not a control's."""
        for each in sorted(self.comparisons, key=lambda each: each.pairs.control):
            if primary in (None, each.names["primary"]) and candidate in (None, each.names["candidate"]):
                return each
        raise ShadowlaneError("No pairs of that primary and candidate are stored.")

    def annotations(self) -> Annotations:
        """As they are now."""
        return read_annotations(self.sql, self.experiment, self.data.fetch)

    def sliced(self, by: list[str]) -> ExperimentData:
        """With these tags alone, and today's annotations."""
        annotations = self.annotations()
        comparisons = [replace(each, by=by, annotations=annotations) for each in self.data.comparisons]
        return self.data._replace(comparisons=comparisons)


class ExperimentCache:
    """The latest reading of each experiment that a page has asked for."""

    def __init__(self, sql: SqlStore, config: Config, judge: str | None) -> None:
        self._sql, self._config, self._judge = sql, config, judge
        self._lock = threading.Lock()
        self._latest: dict[str, CachedExperiment] = {}

    def of(self, experiment: str, patience: float) -> CachedExperiment:
        if (found := self._latest.get(experiment)) and not found.is_stale(patience):
            return found
        with self._lock:  # Only those who need a newer one wait.
            if self._latest.get(experiment) is found:
                self._latest[experiment] = CachedExperiment(self._sql, experiment, self._config, self._judge)
            return self._latest[experiment]
