"""Each experiment that a page has asked for, kept in memory and brought up to date for every page."""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from shadowlane.analysis.annotations import NO_ANNOTATIONS, Annotations
from shadowlane.analysis.experiment import ExperimentData, ExperimentReader
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError
from shadowlane.gate.answer import required_fields
from shadowlane.store.sql import SqlStore
from shadowlane.threads import start_daemon
from shadowlane.web.filters import FilterColumns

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
    """An experiment as it is now, with the filter columns of each comparison."""

    def __init__(
        self,
        sql: SqlStore,
        experiment: str,
        config: Config,
        data: ExperimentData,
        earlier: Sequence[FilterColumns] = (),
    ) -> None:
        """Those of the `earlier` filter columns whose pairs have not changed are used again."""
        self.sql, self.experiment, self.config, self.data = sql, experiment, config, data
        self.time, known = datetime.now(UTC), {id(each.pairs): each for each in earlier}
        self.comparisons = [known.get(id(each.pairs)) or FilterColumns(each) for each in data.comparisons]

    def comparison(self, primary: str | None, candidate: str | None) -> FilterColumns:
        """By default, the first comparison that is not a control's."""
        for each in sorted(self.comparisons, key=lambda each: each.pairs.control):
            if primary in (None, each.names["primary"]) and candidate in (None, each.names["candidate"]):
                return each
        raise ShadowlaneError("No pairs of that primary and candidate are stored.")

    def annotations(self) -> Annotations:
        """Filter columns outlive a change of these, so theirs may be older."""
        return self.data.comparisons[0].annotations if self.data.comparisons else NO_ANNOTATIONS

    def sliced(self, by: list[str]) -> ExperimentData:
        return self.data._replace(comparisons=[replace(each, by=by) for each in self.data.comparisons])


class ExperimentCache:
    """A reader for each experiment that a page has asked for."""

    def __init__(self, sql: SqlStore, config: Config, judge: str | None) -> None:
        self._sql, self._config, self._judge = sql, config, judge
        self._lock = threading.Lock()
        self._readers: dict[tuple[str, tuple[str, ...]], _Reader] = {}

    def of(self, experiment: str, tags: Sequence[str] = ()) -> CachedExperiment:
        """With these tags too, if they are among those that a reader leaves out unless it is asked for them."""
        found = self._read(experiment, ())
        extra = tuple(tag for tag in found.data.other_tags if tag in tags)
        return self._read(experiment, extra) if extra else found

    def _read(self, experiment: str, tags: tuple[str, ...]) -> CachedExperiment:
        sql, config = self._sql, self._config
        with self._lock:
            if (reader := self._readers.get((experiment, tags))) is None:
                # Only the last reader with tags of its own is kept.
                self._readers = {key: each for key, each in self._readers.items() if not (tags and key[1])}
                fields = required_fields(config)
                reader = _Reader(ExperimentReader(sql, experiment, config, by=tags, judge=self._judge, fields=fields))
                self._readers[experiment, tags] = reader
        with reader.lock:
            found = CachedExperiment(sql, experiment, config, reader.experiment.read(), reader.columns)
            reader.columns = found.comparisons
            return found


class _Reader:
    def __init__(self, experiment: ExperimentReader) -> None:
        self.experiment, self.lock, self.columns = experiment, threading.Lock(), list[FilterColumns]()
