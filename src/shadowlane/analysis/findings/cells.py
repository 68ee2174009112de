"""Which records lie in which slices of a family. Of a large experiment, only a sample is looked at."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shadowlane.analysis.findings.attributes import FEWEST, Attribute
from shadowlane.analysis.findings.families import MOST_SLICES, Family
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints

_PROBE = 30_000  # The first so many records show which strata are rare. With no more, nothing is sampled.
_LEAST_OF_A_STRATUM = 50
_OVERDRAWN = 6  # To have that many of each stratum, a sample may be so many times larger than was asked.


class Cells(NamedTuple):
    """The slices of one family. An entry is one sampled record in one slice, so a record can have several."""

    records: Ints  # Of each entry.
    slices: Ints  # Of each entry. It is an index into the arrays below.
    weights: Floats | None  # The entries of one cluster in one slice add up to 1. None if each weighs 1.
    codes: tuple[Ints, ...]  # For each attribute, each slice's condition.
    shares: Floats  # Of the measure's chance of a false finding.
    sizes: Floats  # In records. They are estimates if there is a sample.
    sampled: Floats  # The part of each slice that is in the sample.


def cells_of(family: Family, entries: float, records: int, clusters: Ints | None) -> Cells:
    """With about so many entries. `clusters` is None if each record is its own."""
    first, last = family.attributes[0], family.attributes[-1]
    chosen, stands_for = _sample(family.attributes, entries, records)
    places, cells = first.met_by(chosen)
    width = 1
    if len(family.attributes) == 2:  # A cell is then a place in the table of one attribute against the other.
        again, codes = last.met_by(chosen[places])
        if last is first:  # Two words make one slice in either order.
            again, codes = (each[cells[again] < codes] for each in (again, codes))
        width = len(last.values)
        places, cells = places[again], cells[again] * width + codes

    # Only the cells with enough records are slices.
    counts, sizes = np.bincount(cells), np.asarray(np.bincount(cells, stands_for[places]), float)
    kept = np.flatnonzero(counts >= FEWEST)
    if len(kept) < len(counts):
        numbers = np.full(len(counts), -1)
        numbers[kept] = np.arange(len(kept))
        cells = numbers[cells]
        places, cells = places[cells >= 0], cells[cells >= 0]
    sizes, (first_codes, last_codes) = sizes[kept], np.divmod(kept, width)

    weights = None
    if clusters is not None:
        cluster_cells = clusters[chosen[places]] * len(kept) + cells
        _, same, repeats = np.unique(cluster_cells, return_inverse=True, return_counts=True)
        weights = 1 / repeats[same]

    # A pair of conditions has a part of the first one's share, in proportion to its records.
    shares = family.share * first.shares[first_codes] * sizes / np.bincount(first_codes, sizes)[first_codes]
    codes_by_attribute = (first_codes, last_codes)[: len(family.attributes)]
    return Cells(chosen[places], cells, weights, codes_by_attribute, shares, sizes, counts[kept] / sizes)


def _sample(attributes: Sequence[Attribute], entries: float, records: int) -> tuple[Ints, Floats]:
    """About equally many records of each stratum, and so all of a rare one. With each, how many it stands for."""
    wanted = entries / np.prod([each.per_record for each in attributes])
    reach = min(len(each.strata) for each in attributes)
    if reach <= max(wanted, _PROBE):
        return np.arange(reach), np.full(reach, records / reach)
    stratum_count = int(np.prod([each.stratum_count for each in attributes]))
    if stratum_count > MOST_SLICES:
        return np.arange(_PROBE), np.full(_PROBE, records / _PROBE)

    def strata(end: int) -> NDArray[Any]:
        joint = attributes[0].strata[:end].astype(np.min_scalar_type(stratum_count))
        return joint * attributes[1].stratum_count + attributes[1].strata[:end] if attributes[1:] else joint

    seen = np.bincount(strata(_PROBE), minlength=stratum_count)
    even = wanted / np.count_nonzero(seen)
    from_each = np.clip(_LEAST_OF_A_STRATUM, even, _OVERDRAWN * even)
    # A stratum's records are taken from the start up to its end, by which it should have had its number of them.
    ends = np.minimum(reach, from_each * _PROBE / np.maximum(seen, 1e-9)).astype(np.int32)
    joint = strata(int(ends.max()))
    chosen = np.flatnonzero(np.arange(len(joint), dtype=np.int32) < ends.take(joint))
    return chosen, records / ends[joint[chosen]]
