"""The records that a list's filters select, and the trial of each that its row is about."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shadowlane.analysis.findings.attributes import matching
from shadowlane.analysis.periods import PERIODS
from shadowlane.diffing.diff import RISK_CLASSES
from shadowlane.errors import ShadowlaneError
from shadowlane.stats.clusters import Ints
from shadowlane.web.cache import CachedExperiment
from shadowlane.web.filters import Chosen, FilterColumns
from shadowlane.web.list_query import ListQuery


class Selection:
    """All but the text is tested here. A record is given by its index in the filter columns."""

    def __init__(self, cached: CachedExperiment, columns: FilterColumns, wanted: ListQuery) -> None:
        self._cached, self._columns = cached, columns
        self.now = cached.present(columns)
        self.lacking: list[str] = []  # What the query names that only another comparison has.
        self.cause = ""  # In words.
        self.chosen, self._about = np.ones(len(columns.keys), bool), list[NDArray[Any]]()
        for chosen in self._filters(wanted):
            self.chosen &= chosen.records
            self._about += [] if chosen.runs is None else [chosen.runs]

    def has(self, kind: str, name: str, names: Callable[[FilterColumns], Collection[str]]) -> bool:
        """A name that only another candidate has is no error, so that a filter survives a change of candidate."""
        if name in names(self._columns):
            return True
        if not any(name in names(each) for each in self._cached.comparisons):
            known = ", ".join(names(self._columns)) or "none"
            raise ShadowlaneError(f"No {kind} is named {name!r}. There are: {known}.")
        self.lacking += [] if kind in self.lacking else [kind]
        return False

    def trials(self, records: Ints, *leading: NDArray[Any], filtered: bool = True) -> Ints:
        """For each record, the row of the trial that the filters are about, then `leading`, and then the worst one."""
        pairs = self._columns.pairs
        if len(pairs.keys) == len(self._columns.keys) or not len(records):
            return records
        cleared, labelled = self.now.review.cleared_runs, np.zeros(len(pairs.keys), bool)
        labelled[list(self.now.review.labelled_rows.values())] = True
        worst = pairs.tool_calls["risk_class"], ~cleared, pairs.candidate.changed_output == 1, labelled
        ranks = [*(self._about if filtered else ()), *leading, *worst]
        return _highest(pairs.first_trials[records], self._columns.trial_counts[records], ranks)

    def _filters(self, wanted: ListQuery) -> Iterator[Chosen]:
        columns, nothing = self._columns, Chosen(np.zeros(len(self._columns.keys), bool))
        if only := wanted.only:
            if not self.has("subset", only, lambda each: [*each.subsets, *each.annotated_subsets]):
                yield nothing
            else:
                yield columns.subset(only) if only in columns.subsets else columns.annotated_subset(only, self.now)
        if wanted.risk_class:
            runs = columns.pairs.in_class(wanted.risk_class)
            yield Chosen(columns.risk_class == RISK_CLASSES.index(wanted.risk_class), runs)
        if wanted.group:
            yield Chosen(columns.groups[wanted.group], columns.subset("disagreements").runs)
        if wanted.cause:
            yield self._caused(wanted, wanted.cause) or nothing
        if wanted.action:
            yield columns.calling(wanted.action, wanted.differently)
        if wanted.field:
            known = self.has("field", wanted.field, lambda each: each.fields)
            yield columns.having(wanted.field, wanted.differs) if known else nothing
        if wanted.measure:
            yield self._in_range(wanted, wanted.measure) or nothing
        elif (wanted.min, wanted.max) != (None, None):
            raise ShadowlaneError("Choose the measure that should lie in this range.")
        if wanted.outcome:
            happened = self.now.review.outcome(wanted.outcome)
            yield Chosen(~np.isnan(happened) if wanted.known else happened == 1)
        yield from self._of_requests(wanted, nothing)

    def _of_requests(self, wanted: ListQuery, nothing: Chosen) -> Iterator[Chosen]:
        columns = self._columns
        if window := wanted.window:
            yield Chosen(columns.during(window))
        if conditions := wanted.conditions:
            try:
                yield Chosen(matching(columns.pairs, conditions)[columns.pairs.first_trials])
            except (ValueError, OverflowError) as error:
                raise ShadowlaneError(f"Cannot read the slice: {error}. Follow a finding's link.") from None
        if wanted.tag:
            known = self.has("tag", wanted.tag, lambda each: [*each.pairs.tags, *PERIODS])
            yield Chosen(columns.tagged(wanted.tag, "" if wanted.blank else wanted.value)) if known else nothing
        elif wanted.value:
            raise ShadowlaneError("Choose the tag that should have this value.")

    def _caused(self, wanted: ListQuery, name: str) -> Chosen | None:
        """Which causes are told apart depends on the pairs, so a range of time is grouped alone, as in its report."""
        columns = self._columns
        inside = columns.during(wanted.window)
        if inside.any() and not inside.all():
            rows = np.repeat(inside, columns.trial_counts)
            part = FilterColumns(columns.data.slice(rows, columns.data.alpha))
            if name in part.causes:
                self.cause, found = part.cause_text(name), part.caused(name)
                runs = np.zeros(len(rows), np.int8)
                inside[np.flatnonzero(inside)], runs[rows] = found.records, 0 if found.runs is None else found.runs
                return Chosen(inside, runs)
        known = self.has("cause", name, lambda each: each.causes)
        self.cause = next(it.cause_text(name) for it in (columns, *self._cached.comparisons) if name in it.causes)
        return columns.caused(name) if known else None

    def _in_range(self, wanted: ListQuery, name: str) -> Chosen | None:
        if not self.has("measure", name, lambda each: each.measures):
            return None
        low, high = -math.inf if wanted.min is None else wanted.min, math.inf if wanted.max is None else wanted.max
        columns = self._columns
        means = columns.measure(name)
        runs = columns.measures[name].by_run() if len(columns.pairs.keys) > len(means) else means
        return Chosen((low <= means) & (means <= high), (low <= runs) & (runs <= high))


def _highest(firsts: Ints, counts: Ints, ranks: Sequence[NDArray[Any]]) -> Ints:
    """In each stretch of rows, the one that is highest by the first of the `ranks` to tell. A tie goes to the first."""
    starts = counts.cumsum() - counts
    rows = np.arange(counts.sum()) + np.repeat(firsts - starts, counts)
    alive = np.ones(len(rows), bool)
    for rank in ranks:
        values = np.where(alive, np.fmax(rank[rows].astype(float), -np.inf), -np.inf)
        alive &= values == np.repeat(np.maximum.reduceat(values, starts), counts)
    return np.minimum.reduceat(np.where(alive, rows, rows.max()), starts)
