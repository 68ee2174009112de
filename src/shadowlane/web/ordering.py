"""A list's records in their order, and the place in it at which a page starts."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shadowlane.errors import ShadowlaneError
from shadowlane.stats.clusters import Ints
from shadowlane.store.annotations import Preference
from shadowlane.web.body_scan import LAST_BIT, SORTED_BYTES, BodyScan
from shadowlane.web.cache import CachedExperiment
from shadowlane.web.filters import FilterColumns, Ranking
from shadowlane.web.list_query import ListQuery
from shadowlane.web.parameters import whole
from shadowlane.web.selection import Selection

TEXT_COLUMNS = ("request", "primary", "candidate")
COLUMNS = (*TEXT_COLUMNS, "difference", "label", "time")

_WORST_FIRST: list[Preference] = ["primary_better", "both_wrong", "both_fine", "candidate_better"]


def usual_order(columns: FilterColumns, sort: str | None) -> str:
    """The one that puts the worst or the newest first, and texts from A to Z."""
    if amount := columns.measures.get(sort or ""):
        return "asc" if amount.measure.higher_is_better else "desc"
    return "asc" if sort in (*TEXT_COLUMNS, "label") else "desc"


class OrderedList:
    """Unknown values come last in either order, and of two equal ones the later stored comes first.

    A page starts after a value and a key, not at a number, so records that come or go make it neither repeat nor skip.
    """

    def __init__(
        self, cached: CachedExperiment, columns: FilterColumns, wanted: ListQuery, seconds: float | None = None
    ) -> None:
        """`seconds` is how long it may read texts for."""
        self.cached, self.columns, self.wanted = cached, columns, wanted
        self.selection, self._scan = Selection(cached, columns, wanted), BodyScan(cached, columns, seconds)
        self.sort = wanted.sort or wanted.measure
        self.order = wanted.order or usual_order(columns, self.sort)
        self._matches: Ints | None = None
        # `records` is right as far as it goes, unless `provisional`. Texts were `read` of so many of the `candidates`.
        ranking, chosen = self._ranking(), self.selection.chosen
        self._values: NDArray[Any] = ranking.values
        self.records = ranking.records if chosen.all() else ranking.records[chosen[ranking.records]]
        self.candidates = self.read = len(self.records)
        by_text = self.sort in TEXT_COLUMNS
        if wanted.text:
            self._search(wanted.text)
        self.total, self.counted = len(self.records), self.read == self.candidates
        if by_text:
            self._sort_by_text()
        self.complete = self.read == self.candidates
        self.provisional = by_text and not self.complete

    def trials(self, records: Ints) -> Ints:
        """The row of the trial that each record's entry shows."""
        pairs, leading = self.columns.pairs, []
        if len(pairs.keys) > len(self.columns.keys):
            if self._matches is not None:
                leading.append(
                    np.repeat(self._matches, self.columns.trial_counts) >> pairs.positions.clip(max=LAST_BIT) & 1
                )
            if amount := self.columns.measures.get(self.sort or ""):
                leading.append(amount.by_run() * (1 if self.order == "desc" else -1))
        return self.selection.trials(records, *leading)

    def cursor(self, place: int) -> dict[str, Any]:
        """What a URL needs for the page that starts at this place, counted from 0."""
        if place <= 0:
            return {}
        value = self._values[at := self.records[place - 1]]
        beyond = value.hex() if isinstance(value, bytes) else repr(float(value))
        return {"before": int(self.columns.keys[at]), "beyond": beyond if self.sort else None}

    def start(self, fields: Mapping[str, str]) -> int:
        """The place at which the page with this cursor starts."""
        if (key := whole(fields, "before")) is None:
            return 0
        if not self.sort:
            return self._up_to(-key if self.order == "desc" else key, key)
        if (beyond := fields.get("beyond")) is None:
            return self.up_to(int(self.columns.keys.searchsorted(key).clip(max=len(self.columns.keys) - 1)))
        try:
            return self._up_to(bytes.fromhex(beyond).rstrip(b"\0") if self.sort in TEXT_COLUMNS else float(beyond), key)
        except ValueError:
            raise ShadowlaneError("`beyond` names no place in this list. Leave it out, with `before`.") from None

    def up_to(self, record: int) -> int:
        """How many of the list come before this record or are it, whether or not it is in the list."""
        unlisted = self.sort in TEXT_COLUMNS and record not in self.records
        values = self._openings(np.array([record]))[0] if unlisted else self._values
        return self._up_to(values[record], int(self.columns.keys[record]))

    def _up_to(self, value: Any, key: int) -> int:
        keys = self.columns.keys
        return bisect_right(self.records, (value, -key), key=lambda at: (self._values[at], -keys[at]))

    def _ranking(self) -> Ranking:
        columns, name = self.columns, None if self.sort in TEXT_COLUMNS else self.sort
        if name and not self.selection.has("column", name, lambda each: [*COLUMNS, *each.measures]):
            return Ranking.of(np.full(len(columns.keys), np.nan), self.order)
        if name != "label":
            return columns.ranking(name, "desc" if self.sort in TEXT_COLUMNS else self.order)
        ranks = np.full(len(columns.keys), np.nan)
        for at, label in self.selection.now.review.labels.items():
            ranks[at] = _WORST_FIRST.index(label.preference)
        return Ranking.of(ranks, self.order)

    def _search(self, text: str) -> None:
        """In the list's order and up to the first unread record, so that no match turns up on an earlier page."""
        self._matches, read = self._scan.matches(text, self.records)
        self.read = int(np.append(read[self.records], False).argmin())
        self.records = self.records[: self.read]
        self.records = self.records[self._matches[self.records] != 0]

    def _sort_by_text(self) -> None:
        values, read = self._openings(self.records)
        unread = int(np.count_nonzero(~read[self.records]))
        self.records, self.read = self.records[read[self.records]], self.read - unread
        self._values, self.records = values, self.records[np.argsort(values[self.records], kind="stable")]

    def _openings(self, records: Ints) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        own = self.sort == "candidate"
        positions = self.columns.pairs.positions[self.trials(records)] if own else np.zeros_like(records)
        values, read = self._scan.openings(self.sort or "", records, positions.astype(np.int64))
        return values if self.order == "asc" else (~values.view(np.uint8)).view(f"S{SORTED_BYTES}"), read


def listed_position(cached: CachedExperiment, columns: FilterColumns, wanted: ListQuery, key: int) -> int | None:
    """Among a record's runs, the trial that its row in this list is about. None if the comparison lacks the record."""
    rows = range(*columns.pairs.keys.searchsorted([key, key + 1]))
    if len(rows) > 1:
        [row] = OrderedList(cached, columns, wanted).trials(columns.keys.searchsorted([key]))
        return int(columns.pairs.positions[row])
    return int(columns.pairs.positions[rows[0]]) if rows else None
