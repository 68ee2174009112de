"""A quick pass over every slice, which picks the few that are worth a proof. It can lose a finding but not make one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shadowlane.analysis.findings.attributes import FEWEST, Attribute, Word
from shadowlane.stats.anytime import Bounds
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints

_ENTRIES = 6_000_000  # About how many records the screen counts in all. A record counts once for each slice it is in.
_PROBE = 30_000  # The records that show which strata are rare.
_LEAST_OF_A_STRATUM, _OVERDRAWN = 50, 6  # For that many of each, a family may take so many times its entries.
_MOST_CELLS = 1 << 20
_STEPS = 12  # Values are rounded to so many levels on either side of 0.
_UNKNOWN = 2 * _STEPS + 1
_BETS = np.array([0.95, 0.6, 0.3, 0.1, 0.03, 0.01])
_LEADS = 20  # Of each family.


class Condition(NamedTuple):
    attribute: Attribute
    value: Any


class Family(NamedTuple):
    """All the slices of one attribute, or of one pair of them."""

    attributes: tuple[Attribute, ...]
    share: float  # Of a measure's chance of a false finding.


class Lead(NamedTuple):
    """A slice that may be harmed."""

    conditions: tuple[Condition, ...]
    share: float  # Of a measure's chance of a false finding.
    family: Family
    promise: float = 0  # The highest is tried first.


@dataclass(frozen=True)
class Target:
    """What is searched for: slices in which the mean of these values is above `floor`."""

    values: Floats  # For each record, or NaN.
    bounds: Bounds
    floor: float
    alpha: float
    also: "Target | None" = None  # Slices that show no sign of this one are tried last.

    @cached_property
    def rounded(self) -> "Rounded":
        return Rounded(self)


class Rounded:
    """A target's values at a few levels, so that one count of a slice gives all that the screen needs."""

    def __init__(self, target: Target) -> None:
        low, width = target.bounds[0], target.bounds[1] - target.bounds[0]
        scaled = ((target.values - target.floor) / width).astype(np.float32)
        levels = np.rint(np.copysign(np.sqrt(np.abs(scaled)), scaled) * _STEPS).clip(-_STEPS, _STEPS) + _STEPS
        self.levels = np.where(np.isnan(levels), _UNKNOWN, levels).astype(np.uint8)
        counts = np.bincount(self.levels, minlength=_UNKNOWN + 1)[:-1]
        means = np.bincount(self.levels, scaled, _UNKNOWN + 1)[:-1] / np.maximum(counts, 1)
        mean = float(means @ counts / max(1, counts.sum()))
        variance = float((means - mean) ** 2 @ counts / max(1, counts.sum()))
        # No slice stands out unless it is above the mean of all, so a candidate that is worse everywhere has few leads.
        bar, bottom = max(0.0, mean), (low - target.floor) / width
        self.mean = float(target.floor + mean * width)
        self.hopeless = variance < 1e-12 or means.max() <= bar
        gains = np.log1p(np.outer(np.maximum(means - bar, bottom - bar) / max(bar - bottom, 1e-12), _BETS))
        self.sums = np.column_stack([np.ones(_UNKNOWN), (means - mean) / np.sqrt(max(variance, 1e-12)), gains])


class Cells(NamedTuple):
    """The slices of one family, with an entry for each screened record in each of its slices."""

    records: Ints  # Of each entry.
    slices: Ints
    weights: Floats | None  # The entries of one cluster in one slice add up to 1.
    codes: tuple[Ints, ...]  # Of each slice, by attribute.
    shares: Floats
    sizes: Floats  # Estimated, where only a sample was screened.
    screened: Floats  # The part of each that was.

    def sums(self, rounded: Rounded) -> tuple[Floats, Floats, Floats]:
        """Each slice's clusters, its standardised excess over the mean, and the log of its best gambler's wealth."""
        width = _UNKNOWN + 1
        counts = np.bincount(self.slices * width + rounded.levels[self.records], self.weights, len(self.sizes) * width)
        sums = np.asarray(counts.reshape(-1, width)[:, :-1] @ rounded.sums, float)
        return sums[:, 0], sums[:, 1], sums[:, 2:].max(axis=1)


def families(weighed: Sequence[tuple[Attribute, float]]) -> list[Family]:
    """Single conditions have half of the chance of a false finding, and pairs of them the other half."""
    singles = [Family((each,), weight) for each, weight in weighed]
    pairs = [Family((one, other), a * b) for (one, a), (other, b) in combinations(weighed, 2)]
    pairs += [Family((each, each), weight**2 / 4) for each, weight in weighed if isinstance(each, Word)]
    pairs = [each for each in pairs if len(each.attributes[0].values) * len(each.attributes[1].values) <= _MOST_CELLS]
    halves = [(half, sum(each.share for each in half)) for half in (singles, pairs) if half]
    return [each._replace(share=each.share / total / len(halves)) for half, total in halves for each in half]


def screen(
    searched: Sequence[Family], targets: Sequence[Target], records: int, clusters: Ints | None
) -> list[list[Lead]]:
    """Each target's leads, the most promising first. `clusters` is None if each record is its own."""
    found: list[list[Lead]] = [[] for _ in targets]
    live = [(target, leads) for target, leads in zip(targets, found, strict=True) if not target.rounded.hopeless]
    for family in searched if live else ():
        entries = min(_ENTRIES / 40, _ENTRIES / 2 / len(searched)) * (3 if len(family.attributes) == 1 else 1)
        cells = _cells(family, entries, records, clusters)
        for target, leads in live if len(cells.sizes) else ():
            leads += _leads(family, cells, target, records)
    return [sorted(leads, key=lambda each: -each.promise) for leads in found]


def _leads(family: Family, cells: Cells, target: Target, records: int) -> Iterator[Lead]:
    clusters, excess, evidence = cells.sums(target.rounded)
    needed, rest = -np.log(target.alpha * cells.shares), np.maximum(1 - cells.sizes / records, 1e-3)
    # The bar is low, since a sample, the rounding and the averaging within a subject can each hide some evidence.
    passed = np.flatnonzero((evidence / rest > np.maximum(3, 0.4 * needed * cells.screened)) & (excess > 0))
    promise = excess[passed] ** 2 / clusters[passed] / rest[passed] / 2 - needed[passed]
    if target.also and len(passed):
        promise -= 1e9 * (cells.sums(target.also.rounded)[2][passed] < 3)
    for at in np.argsort(-promise, kind="stable")[:_LEADS]:
        met = zip(family.attributes, cells.codes, strict=True)
        conditions = tuple(Condition(each, each.values[codes[passed[at]]]) for each, codes in met)
        yield Lead(conditions, float(cells.shares[passed[at]]), family, float(promise[at]))


def _cells(family: Family, entries: float, records: int, clusters: Ints | None) -> Cells:
    first, *others = family.attributes
    chosen, stands_for = _sample(family.attributes, entries, records)
    places, cells = first.met_by(chosen)
    width = 1
    for other in others:
        again, codes = other.met_by(chosen[places])
        if other is first:
            again, codes = (each[cells[again] < codes] for each in (again, codes))
        width = len(other.values)
        places, cells = places[again], cells[again] * width + codes
    counts, sizes = np.bincount(cells), np.asarray(np.bincount(cells, stands_for[places]), float)
    kept = np.flatnonzero(counts >= FEWEST)
    if len(kept) < len(counts):
        numbers = np.full(len(counts), -1)
        numbers[kept] = np.arange(len(kept))
        cells = numbers[cells]
        places, cells = places[cells >= 0], cells[cells >= 0]
    (own, others_codes), sizes, weights = np.divmod(kept, width), sizes[kept], None
    if clusters is not None:
        _, same, repeats = np.unique(clusters[chosen[places]] * len(kept) + cells, False, True, True)
        weights = 1 / repeats[same]
    # A pair of conditions has a part of the first one's share, in proportion to its records.
    shares = family.share * first.shares[own] * sizes / np.bincount(own, sizes)[own]
    codes_by_attribute = (own, others_codes)[: len(family.attributes)]
    return Cells(chosen[places], cells, weights, codes_by_attribute, shares, sizes, counts[kept] / sizes)


def _sample(attributes: Sequence[Attribute], entries: float, records: int) -> tuple[Ints, Floats]:
    """About equally many records of each stratum, and so all of a rare one. With each, how many it stands for."""
    wanted = entries / np.prod([each.per_record for each in attributes])
    reach = min(len(each.strata) for each in attributes)
    if reach <= max(wanted, _PROBE):
        return np.arange(reach), np.full(reach, records / reach)
    count = int(np.prod([each.stratum_count for each in attributes]))
    if count > _MOST_CELLS:
        return np.arange(_PROBE), np.full(_PROBE, records / _PROBE)

    def strata(end: int) -> NDArray[Any]:
        joint = attributes[0].strata[:end].astype(np.min_scalar_type(count))
        return joint * attributes[1].stratum_count + attributes[1].strata[:end] if attributes[1:] else joint

    seen = np.bincount(strata(_PROBE), minlength=count)
    even = wanted / np.count_nonzero(seen)
    each_has = np.clip(_LEAST_OF_A_STRATUM, even, _OVERDRAWN * even)
    # A stratum's records are taken up to its end, which is where it should have had its number of them.
    ends = np.minimum(reach, each_has * _PROBE / np.maximum(seen, 1e-9)).astype(np.int32)
    joint = strata(int(ends.max()))
    chosen = np.flatnonzero(np.arange(len(joint), dtype=np.int32) < ends.take(joint))
    return chosen, records / ends[joint[chosen]]
