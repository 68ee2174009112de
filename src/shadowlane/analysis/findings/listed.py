"""The few findings that a report lists."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.findings.harms import COVERAGE, Harm, as_delta, harm, searched, sides
from shadowlane.analysis.findings.screen import Target
from shadowlane.analysis.findings.search import Part, Search, evidence
from shadowlane.analysis.measures import Measure
from shadowlane.analysis.results import Finding
from shadowlane.stats.anytime import Sample

MOST_FINDINGS = 5

_CLEARLY = 0.25  # So much of a slice's harm, at least, must be harm that the other pairs do not have.


class Proven(NamedTuple):
    measure: Measure
    harm: Harm
    part: Part


def findings(data: ComparisonData) -> list[Finding]:
    """The most harmful first. Of several on much the same pairs, the first is listed and names the others' measures."""
    if data.pairs.control:
        return []
    search, listed = Search(data), list[tuple[Proven, list[str]]]()
    for each in sorted(_proven(search), key=partial(_weight, search), reverse=True):
        alike = next((also for other, also in listed if _alike(each.part, other.part)), None)
        if alike is None:
            listed.append((each, [each.measure.name]))
        elif each.measure.name not in alike:
            alike.append(each.measure.name)
    return [_finding(search, each, measures[1:]) for each, measures in listed[:MOST_FINDINGS]]


def _proven(search: Search) -> list[Proven]:
    harms, targets = {}, []
    for measure, alpha in searched(search.data).items():
        if ((found := harm(search, measure, set())).values > found.floor).any():
            harms[measure] = found
            targets.append(Target(found.values, found.bounds, found.floor, alpha))
    parts = search.proven(targets, [partial(is_finding, search, each) for each in harms.values()])
    return [Proven(measure, harms[measure], part) for measure, own in zip(harms, parts, strict=True) for part in own]


def is_finding(search: Search, found: Harm, part: Part, target: Target) -> bool:
    """It is worse than the primary, whatever its unknown values are, and clearly worse than the other pairs."""
    needed, (low, high) = -math.log(part.alpha), found.bounds
    if evidence(search.means(found.least, part.members), found.bounds, found.floor) < needed:
        return False
    own, outside = search.means(target.values, part.members), 1 - np.count_nonzero(part.members) / search.records
    if evidence(own, found.bounds, target.rounded.mean) < needed * outside / 3:  # This spares a pass over all records.
        return False
    if not len(rest := search.means(target.values, ~part.members)):
        return False
    if own.mean() - rest.mean() < max(found.slight, _CLEARLY * own.mean()):
        return False
    # If the two had one mean, the slice could not be proven above it and the rest below it.
    pooled = (own.sum() + rest.sum()) / (len(own) + len(rest))
    return evidence(own, found.bounds, pooled) + max(0, evidence(-rest, (-high, -low), -pooled)) >= needed


def _weight(search: Search, each: Proven) -> float:
    """The sum of the harm, as a share of its range. A slow, dear or unscored answer may be right, so counts less."""
    total = search.means(each.harm.values, each.part.members).sum() / each.harm.bounds[1]
    mild = each.harm.unit == "relative" or (each.harm.unit == "share" and each.measure.name.endswith(COVERAGE))
    return float(total / (4 if mild else 1))


def _alike(one: Part, other: Part) -> bool:
    return bool(2 * np.count_nonzero(one.members & other.members) > np.count_nonzero(one.members | other.members))


def _finding(search: Search, proven: Proven, also: list[str]) -> Finding:
    (measure, found, part), data = proven, search.data
    measured, delta = part.members & ~np.isnan(found.values), as_delta(measure)
    own, (primary, candidate) = search.means(found.values, measured), sides(data, measure)
    unknown = np.isnan(primary + candidate)
    primary, candidate = (search.column(np.where(unknown, np.nan, each)) for each in (primary, candidate))
    # Only one end of the interval can make a false finding, so that end has all of the slice's alpha.
    low, high = sorted(map(delta, Sample(own, found.bounds, 2 * part.alpha).interval()))
    judged = data.pairs.metrics.get(measure.judged_by or "")
    return Finding(
        measure=measure.name,
        where=search.where(part),
        pairs=int(np.count_nonzero(part.members)),
        n=int(np.count_nonzero(measured)),
        primary=float(search.means(primary, measured).mean()),
        candidate=float(search.means(candidate, measured).mean()),
        unit=found.unit,
        delta=delta(float(own.mean())),
        anytime_interval=(low, high),
        delta_elsewhere=delta(float(search.means(found.values, ~part.members).mean())),
        proxy=bool(judged and judged.proxy),
        also=also,
        examples=search.examples(part, found.values),
    )
