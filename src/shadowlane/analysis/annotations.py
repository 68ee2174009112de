"""An experiment's annotations, in the form in which a comparison looks them up."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from shadowlane.analysis.pairs import Fetch
from shadowlane.diffing.diff import dangers, diff
from shadowlane.stats.clusters import Ints
from shadowlane.store.annotations import Clearance, Label, Outcomes, Place, scan
from shadowlane.store.sql import SqlStore


class Annotations(NamedTuple):
    """What people have added to an experiment's records: labels, clearances and outcomes."""

    labels: Mapping[Place, Label] = {}
    cleared: Collection[Place] = ()  # The runs whose clearance covers all that makes them unsafe.
    outcomes: Mapping[str, tuple[Ints, Ints]] = {}  # By name: the records' keys in order, and 1 or 0 for each.


def read_annotations(sql: SqlStore, experiment: str, fetch: Fetch) -> Annotations:
    cells: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
    for (key, _), outcomes in scan(sql, experiment, Outcomes):
        for name, happened in outcomes.happened.items():
            cells[name].fromlist([key, happened])
    columns = {name: (np.asarray(cells[name])[::2], np.asarray(cells[name])[1::2]) for name in sorted(cells)}
    return Annotations(dict(scan(sql, experiment, Label)), read_cleared(sql, experiment, fetch), columns)


def read_cleared(sql: SqlStore, experiment: str, fetch: Fetch) -> set[Place]:
    clearances = dict(scan(sql, experiment, Clearance))
    return {
        (key, position)
        for key, _, runs in fetch(sorted({key for key, _ in clearances}))
        for position, run in enumerate(runs)
        if (found := clearances.get((key, position))) and dangers(diff(runs[0], run)) <= set(found.reasons)
    }
