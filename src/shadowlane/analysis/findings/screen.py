"""A quick pass over every slice, which picks the few that are worth a proof. It can lose a finding but not make one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from shadowlane.analysis.findings.attributes import Attribute
from shadowlane.analysis.findings.cells import Cells, cells_of
from shadowlane.analysis.findings.families import Family
from shadowlane.stats.anytime import Bounds
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints

_ENTRIES = 6_000_000  # About how many the screen counts over all families.
_STEPS = 12  # Values are rounded to so many levels on either side of 0.
_UNKNOWN = 2 * _STEPS + 1  # The level of NaN, which is the last.
_BETS = np.array([0.95, 0.6, 0.3, 0.1, 0.03, 0.01])  # Fewer shares of wealth than `stats.anytime` has.
_LEADS = 20  # Of each family.
_LEAST_EVIDENCE = 3  # Less is no sign of a harm.


class Condition(NamedTuple):
    attribute: Attribute
    value: Any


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
    alpha: float  # The chance of a false finding that all of its slices share.
    also: "Target | None" = None  # Slices that show no sign of this one are tried last.

    @cached_property
    def rounded(self) -> "Rounded":
        return Rounded(self)


class Sums(NamedTuple):
    """What the screen knows of each slice of a family."""

    clusters: Floats
    excess: Floats  # The sum of the values less the mean of all, in standard deviations.
    evidence: Floats  # Roughly that of `proof.evidence`.


class Rounded:
    """A target's values at a few levels, so that a slice's count of each level gives all that the screen needs."""

    def __init__(self, target: Target) -> None:
        low, width = target.bounds[0], target.bounds[1] - target.bounds[0]
        scaled = ((target.values - target.floor) / width).astype(np.float32)
        # By the root, so that the levels are finest near 0, where most values lie.
        levels = np.rint(np.copysign(np.sqrt(np.abs(scaled)), scaled) * _STEPS).clip(-_STEPS, _STEPS) + _STEPS
        self._levels = np.where(np.isnan(levels), _UNKNOWN, levels).astype(np.uint8)

        counts = np.bincount(self._levels, minlength=_UNKNOWN + 1)[:-1]
        means = np.bincount(self._levels, scaled, _UNKNOWN + 1)[:-1] / np.maximum(counts, 1)
        mean = float(means @ counts / max(1, counts.sum()))
        variance = float((means - mean) ** 2 @ counts / max(1, counts.sum()))
        self.mean = float(target.floor + mean * width)

        # No slice stands out unless it is above the mean of all, so a candidate that is worse everywhere has few leads.
        bar, bottom = max(0.0, mean), (low - target.floor) / width
        self.hopeless = variance < 1e-12 or means.max() <= bar

        # What one record of each level adds to a slice's clusters, to its excess, and to the log wealth of each bet.
        excess = (means - mean) / np.sqrt(max(variance, 1e-12))
        gains = np.log1p(np.outer(np.maximum(means - bar, bottom - bar) / max(bar - bottom, 1e-12), _BETS))
        self._adds = np.column_stack([np.ones(_UNKNOWN), excess, gains])

    def sums(self, cells: Cells) -> Sums:
        width = _UNKNOWN + 1
        places = cells.slices * width + self._levels[cells.records]
        counts = np.bincount(places, cells.weights, len(cells.sizes) * width).reshape(-1, width)
        sums = np.asarray(counts[:, :-1] @ self._adds, float)
        return Sums(sums[:, 0], sums[:, 1], sums[:, 2:].max(axis=1))


def screen(
    families: Sequence[Family], targets: Sequence[Target], records: int, clusters: Ints | None
) -> list[list[Lead]]:
    """Each target's leads, the most promising first. `clusters` is None if each record is its own."""
    found: list[list[Lead]] = [[] for _ in targets]
    live = [(target, leads) for target, leads in zip(targets, found, strict=True) if not target.rounded.hopeless]
    for family in families if live else ():
        entries = _ENTRIES / max(40, 2 * len(families)) * (3 if len(family.attributes) == 1 else 1)
        cells = cells_of(family, entries, records, clusters)
        for target, leads in live if len(cells.sizes) else ():
            leads += _leads(family, cells, target, records)
    return [sorted(leads, key=lambda each: -each.promise) for leads in found]


def _leads(family: Family, cells: Cells, target: Target, records: int) -> Iterator[Lead]:
    clusters, excess, evidence = target.rounded.sums(cells)
    needed = -np.log(target.alpha * cells.shares)
    outside = np.maximum(1 - cells.sizes / records, 1e-3)  # A large slice pulls the mean of all towards its own.
    # The bar is low, since a sample, the rounding and the averaging within a subject can each hide some evidence.
    bar = np.maximum(_LEAST_EVIDENCE, 0.4 * needed * cells.sampled)
    passed = np.flatnonzero((evidence / outside > bar) & (excess > 0))
    # Half the squared z-score is about the evidence that a proof would find.
    promise = excess[passed] ** 2 / clusters[passed] / outside[passed] / 2 - needed[passed]
    if target.also and len(passed):
        promise -= 1e9 * (target.also.rounded.sums(cells).evidence[passed] < _LEAST_EVIDENCE)
    for at in np.argsort(-promise, kind="stable")[:_LEADS]:
        met = zip(family.attributes, cells.codes, strict=True)
        conditions = tuple(Condition(each, each.values[codes[passed[at]]]) for each, codes in met)
        yield Lead(conditions, float(cells.shares[passed[at]]), family, float(promise[at]))
