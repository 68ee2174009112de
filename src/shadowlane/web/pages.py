"""The live pages and what their forms do, as functions from a request's fields to HTML or to the next URL."""

import math
from collections.abc import Iterator, Sequence

from shadowlane.config import Config
from shadowlane.report.compare import WORST_PAIRS
from shadowlane.store.sql import SqlStore
from shadowlane.web import front, overview
from shadowlane.web.cache import CachedExperiment, ExperimentCache
from shadowlane.web.filters import FilterColumns
from shadowlane.web.list_csv import as_csv, disposition
from shadowlane.web.list_page import list_page
from shadowlane.web.list_query import ListQuery
from shadowlane.web.ordering import OrderedList
from shadowlane.web.pair_page import Pair, find_pair, listed_trial, pair_page
from shadowlane.web.parameters import Fields, NotFoundError, whole
from shadowlane.web.review_page import Reviewing


class Pages:
    """The pages of one store. With an `experiment`, no other is served."""

    def __init__(self, sql: SqlStore, config: Config, experiment: str | None, judge: str | None) -> None:
        self._sql, self._config, self._only = sql, config, experiment
        self._cache = ExperimentCache(sql, config, judge)
        self._reviewing = Reviewing(sql, config)

    def report(self, fields: Fields, by: Sequence[str] | None) -> bytes | Iterator[bytes]:
        """With several experiments and none chosen, the front page, in pieces."""
        self._cache.keep_only(names := self._sql.experiments())
        if not (self._only or "experiment" in fields) and len(names) != 1:
            return front.page(self._sql, self._cache, names, whole(fields, "page") or 1)
        chosen = ListQuery.of({name: fields.get(name, "") for name in ("since", "until")})
        cached = self._cache.of(self._experiment(fields), by or (), chosen.window)
        return overview.page(cached, by, WORST_PAIRS, live=True, chosen_range=chosen.query)

    def pairs(self, fields: Fields) -> bytes:
        return list_page(*self._comparison(fields), fields)

    def csv(self, fields: Fields) -> Iterator[bytes]:
        return as_csv(OrderedList(*self._comparison(fields), ListQuery.of(fields), seconds=math.inf))

    def csv_disposition(self, fields: Fields) -> str:
        return disposition(self._experiment(fields))

    def pair(self, fields: Fields, note: str = "") -> bytes:
        pair = self._pair(fields)
        cached = self._cache.of(pair.record.experiment, pair.listed.tags)
        if not fields.get("trial") and (trial := listed_trial(cached, pair)) != pair.trial.number:
            pair = self._pair({**fields, "trial": str(trial)})
        return pair_page(cached, pair, card=self._reviewing.card(pair, note))

    def review(self, fields: Fields) -> bytes:
        return self._reviewing.page(*self._comparison(fields), fields)

    def take_over(self, fields: Fields) -> str:
        return self._reviewing.take_over(*self._comparison(fields))

    def save_label(self, fields: Fields) -> str:
        return self._reviewing.label(*self._comparison(fields), fields)

    def undo_label(self, fields: Fields) -> str:
        return self._reviewing.undo_label(self._pair(fields), fields)

    def clear(self, fields: Fields) -> str:
        return self._reviewing.clear(self._pair(fields), fields)

    def undo_clearance(self, fields: Fields) -> bytes:
        """The pair's page, with the note back in its form. Nothing else has that text now."""
        return self.pair(fields, self._reviewing.undo_clearance(self._pair(fields), fields))

    def _experiment(self, fields: Fields) -> str:
        if self._only and fields.get("experiment", self._only) != self._only:
            raise NotFoundError(f"This server shows only the experiment {self._only!r}.")
        return self._only or self._sql.experiment(fields.get("experiment"))

    def _comparison(self, fields: Fields) -> tuple[CachedExperiment, FilterColumns]:
        cached = self._cache.of(self._experiment(fields), ListQuery.of(fields).tags)
        return cached, cached.comparison(fields.get("primary"), fields.get("candidate"))

    def _pair(self, fields: Fields) -> Pair:
        return find_pair(self._sql, self._config, self._experiment(fields), fields)
