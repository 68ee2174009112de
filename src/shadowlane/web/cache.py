"""Each experiment that a page has asked for, kept in memory and brought up to date for every page."""

import threading
import time
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeVar, cast

import msgspec

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.experiment import ExperimentData, ExperimentReader
from shadowlane.analysis.window import Window
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError
from shadowlane.gate.answer import required_fields
from shadowlane.store.sql import SqlStore
from shadowlane.threads import start_daemon
from shadowlane.web.filters import FilterColumns

T = TypeVar("T")

_LOOK_SECONDS = 0.5
_MOST_KEPT = 8


def follow(sql: SqlStore) -> None:
    """Serve whichever file is at the store's path. An idle server looks too, or the old log would stay in the way."""

    def look() -> None:
        while True:
            time.sleep(_LOOK_SECONDS)
            sql.database.close_if_replaced()

    sql.database.follows_path = True
    start_daemon("store-watcher", look)


class _Kept(NamedTuple):
    values: dict[Hashable, object]  # The one that was used last comes last.
    lock: threading.RLock


class CachedExperiment:
    """An experiment as it is now, with the filter columns of each comparison."""

    def __init__(
        self,
        sql: SqlStore,
        experiment: str,
        config: Config,
        data: ExperimentData,
        earlier: "CachedExperiment | None" = None,
    ) -> None:
        """What was made of the `earlier` reading is used again, as far as the data behind it is the same."""
        self.sql, self.experiment, self.config, self.data = sql, experiment, config, data
        self.time = datetime.now(UTC)
        known = {id(each.pairs): each for each in (earlier.comparisons if earlier else ())}
        self.comparisons: list[FilterColumns] = [
            known.get(id(each.pairs)) or FilterColumns(each) for each in data.comparisons
        ]
        self._kept: _Kept = earlier._kept if earlier and earlier.data is data else _Kept({}, threading.RLock())

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, which is called again only once the experiment has changed."""
        values, lock = self._kept
        with lock:
            values[key] = found = values.pop(key) if key in values else make()
            if len(values) > _MOST_KEPT:
                del values[next(iter(values))]
            return cast(T, found)

    def comparison(self, primary: str | None, candidate: str | None) -> FilterColumns:
        """By default, the first comparison that is not a control's."""
        for each in sorted(self.comparisons, key=lambda each: each.pairs.control):
            if primary in (None, each.names["primary"]) and candidate in (None, each.names["candidate"]):
                return each
        raise ShadowlaneError("No pairs of that primary and candidate are stored.")

    def present(self, columns: FilterColumns) -> ComparisonData:
        """Filter columns outlive a change of labels or ledgers, so their own data may be older than this."""
        return self.data.comparisons[self.comparisons.index(columns)]

    def link(self, columns: FilterColumns) -> dict[str, str]:
        """The comparison, as a URL names it."""
        return {"experiment": self.experiment} | columns.names

    def sliced(self, by: list[str]) -> ExperimentData:
        return self.data._replace(comparisons=[replace(each, by=by) for each in self.data.comparisons])


class ExperimentCache:
    """A reader for each experiment that a page has asked for."""

    def __init__(self, sql: SqlStore, config: Config, judge: str | None) -> None:
        self._sql, self._config, self._judge = sql, config, judge
        self._lock = threading.Lock()
        self._readers: dict[_View, _Reader] = {}

    def of(self, experiment: str, tags: Sequence[str] = (), window: Window | None = None) -> CachedExperiment:
        """With these tags too, if they are among those that a reader leaves out unless it is asked for them."""
        found = self._read(_View(experiment, (), window))
        extra = tuple(tag for tag in found.data.other_tags if tag in tags)
        return self._read(_View(experiment, extra, window)) if extra else found

    def keep_only(self, experiments: Collection[str]) -> None:
        with self._lock:
            self._readers = {view: each for view, each in self._readers.items() if view.experiment in experiments}

    def _read(self, view: "_View") -> CachedExperiment:
        sql, config, (experiment, tags, window) = self._sql, self._config, view
        with self._lock:
            if (reader := self._readers.get(view)) is None:
                if tags or window:  # There is no end to these, so only the last of each kind is kept.
                    self._readers = {other: each for other, each in self._readers.items() if other.kind != view.kind}
                options: dict[str, Any] = {"judge": self._judge, "fields": required_fields(config), "window": window}
                reader = self._readers[view] = _Reader(ExperimentReader(sql, experiment, config, by=tags, **options))
        with reader.lock:
            try:
                data = reader.experiment.read()
            except msgspec.DecodeError as error:
                raise ShadowlaneError(f"Something that is stored for {experiment!r} is damaged: {error}.") from None
            reader.last = CachedExperiment(sql, experiment, config, data, reader.last)
            return reader.last


class _View(NamedTuple):
    experiment: str
    tags: tuple[str, ...]
    window: Window | None

    @property
    def kind(self) -> tuple[bool, bool]:
        return bool(self.tags), self.window is not None


class _Reader:
    def __init__(self, experiment: ExperimentReader) -> None:
        self.experiment, self.lock = experiment, threading.Lock()
        self.last: CachedExperiment | None = None
