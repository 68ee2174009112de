"""An experiment's annotations, in the form in which a comparison looks them up."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shadowlane.analysis.pairs import Fetch
from shadowlane.diffing.diff import dangers, diff
from shadowlane.stats.clusters import Ints
from shadowlane.store.annotations import Clearance, Label, Offer, Outcomes, Place, within
from shadowlane.store.chunks import Span
from shadowlane.store.sql import SqlStore


class Annotations(NamedTuple):
    """What people have added to an experiment's records: labels, clearances and outcomes."""

    labels: Mapping[Place, Label] = {}
    cleared: Collection[Place] = ()  # The runs whose clearance covers all that makes them unsafe.
    outcomes: Mapping[str, tuple[Ints, Ints]] = {}  # By name: the records' keys in order, and 1 or 0 for each.
    offers: Mapping[Place, Offer] = {}


NO_ANNOTATIONS = Annotations()


def read_annotations(sql: SqlStore, span: Span, fetch: Fetch) -> Annotations:
    """Those of one chunk of records."""
    labels, offers, clearances, outcomes = sql.database.read(
        lambda each: (
            within(each, Label, span),
            within(each, Offer, span),
            within(each, Clearance, span),
            within(each, Outcomes, span),
        )
    )
    if not (labels or offers or clearances or outcomes):
        return NO_ANNOTATIONS
    cells: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
    for (key, _), each in outcomes.items():
        for name, happened in each.happened.items():
            cells[name].fromlist([key, happened])
    columns = {name: (np.asarray(cells[name])[::2], np.asarray(cells[name])[1::2]) for name in cells}
    return Annotations(labels, _cleared(clearances, fetch), columns, offers)


def joined_annotations(parts: Sequence[Annotations]) -> Annotations:
    outcomes = {}
    for name in sorted({name for part in parts for name in part.outcomes}):
        keys, happened = zip(*(part.outcomes[name] for part in parts if name in part.outcomes), strict=True)
        outcomes[name] = np.concatenate(keys), np.concatenate(happened)
    labels = {place: label for part in parts for place, label in part.labels.items()}
    offers = {place: offer for part in parts for place, offer in part.offers.items()}
    return Annotations(labels, {place for part in parts for place in part.cleared}, outcomes, offers)


def _cleared(clearances: Mapping[Place, Clearance], fetch: Fetch) -> set[Place]:
    return {
        (key, position)
        for key, _, runs in fetch(sorted({key for key, _ in clearances}))
        for position, run in enumerate(runs)
        if (found := clearances.get((key, position))) and dangers(diff(runs[0], run)) <= set(found.reasons)
    }
