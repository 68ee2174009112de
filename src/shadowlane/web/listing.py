"""The rows of a list of pairs, and a record's neighbours in it."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from shadowlane.diffing.diff import RISK_CLASSES
from shadowlane.record import Record, Run
from shadowlane.stats.clusters import Ints
from shadowlane.web.badges import badge, change
from shadowlane.web.cache import CachedExperiment
from shadowlane.web.filters import FilterColumns
from shadowlane.web.list_query import ListQuery
from shadowlane.web.ordering import OrderedList

PAGE = 50


class Mark(NamedTuple):
    """Something that holds for one trial of a pair."""

    name: str
    trial: int


class Entry(NamedTuple):
    """One pair of a list."""

    record: Record
    run: Run  # The candidate's trial that the row is about.
    trials: int
    marks: list[Mark]  # That trial's badge, the worst trial's if it is another, and any clearance.
    label: Mark | None
    amounts: list[float | None]  # The means of the trials.
    risk_class: str  # The worst trial's.
    change: str  # For a spreadsheet, in words.


class Neighbours(NamedTuple):
    """Where a record stands in a list. Each mapping is what a URL needs beside the comparison and the list's query."""

    previous: dict[str, Any] | None  # For /pair: the `id` and the `trial`.
    next: dict[str, Any] | None
    place: int | None  # From 1. None if the record is not in the list.
    total: int
    complete: bool  # Otherwise texts are still to be read, and the list has at least `total` pairs.
    back: dict[str, Any]  # For /pairs: the page that has the record.


def entries(found: OrderedList, records: Ints, measures: Sequence[str] = (), batch: int = 200) -> Iterator[Entry]:
    """Without the records that have just been erased."""
    columns, pairs, review = found.columns, found.columns.pairs, found.selection.now.review
    shown, worst = found.trials(records), found.selection.trials(records, filtered=False)
    amounts, counts = [columns.measure(name) for name in measures], columns.trial_counts

    def entry(record: Record, at: int, own: int, its_worst: int) -> Entry:
        rows = range(pairs.first_trials[at], pairs.first_trials[at] + counts[at])
        runs = {row: record.runs[pairs.positions[row]] for row in rows}
        marks: dict[str, int] = {}
        for row in (own, its_worst):
            risk_class, changed = RISK_CLASSES[int(pairs.tool_calls["risk_class"][row])], pairs.candidate.changed_output
            name = badge(risk_class, (record.primary, runs[row]), other_answer=changed[row] == 1)
            marks.setdefault(name, runs[row].trial)
        for row in (own, *rows):
            if review.cleared_runs[row]:
                marks.setdefault("cleared", runs[row].trial)
        labelled, other = review.labelled_rows.get(at), float(columns.changed_output[at])
        overall = RISK_CLASSES[columns.risk_class[at]]
        return Entry(
            record,
            runs[own],
            len(rows),
            list(map(Mark._make, marks.items())),
            None if labelled is None else Mark(review.labels[at].preference, runs[labelled].trial),
            [None if math.isnan(column[at]) else float(column[at]) for column in amounts],
            overall,
            change(overall, (record.primary, *runs.values()), other_answer=None if math.isnan(other) else other == 1),
        )

    for start in range(0, len(records), batch):
        part = slice(start, start + batch)
        keys = columns.keys[records[part]].tolist()
        bodies = dict(found.cached.sql.bodies_at(keys))
        for key, *places in zip(keys, *(each[part].tolist() for each in (records, shown, worst)), strict=True):
            if key in bodies:
                yield entry(bodies[key], *places)


def neighbours(cached: CachedExperiment, columns: FilterColumns, wanted: ListQuery, key: int) -> Neighbours:
    """A record that has left the list, such as a pair that was just cleared, keeps the neighbours that it had."""
    record = int(columns.keys.searchsorted(key).clip(max=len(columns.keys) - 1))
    found = OrderedList(cached, columns, wanted, seconds=0)
    if not found.complete and (found.provisional or found.up_to(record) == len(found.records)):
        found = OrderedList(cached, columns, wanted)
    after = found.up_to(record)
    listed = after > 0 and int(columns.keys[found.records[after - 1]]) == key
    before = after - listed

    def link(near: Ints) -> dict[str, Any] | None:
        return next(({"id": each.record.id, "trial": each.run.trial} for each in entries(found, near)), None)

    return Neighbours(
        link(found.records[:before][-1:]),
        link(found.records[after:][:1]),
        after if listed and not found.provisional else None,
        found.total,
        found.counted,
        found.cursor(min(before, len(found.records) - 1) // PAGE * PAGE),
    )
