"""The few findings that a report lists."""

from functools import partial
from typing import NamedTuple

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.findings.harms import COVERAGE, Harm, as_delta, harm, searched, sides
from shadowlane.analysis.findings.proof import is_finding
from shadowlane.analysis.findings.screen import Target
from shadowlane.analysis.findings.search import Search, Suspect
from shadowlane.analysis.measures import Measure
from shadowlane.analysis.results import Finding
from shadowlane.stats.anytime import Sample

MOST_FINDINGS = 5


class Proven(NamedTuple):
    """A slice that passed the proof on one measure."""

    measure: Measure
    harm: Harm
    suspect: Suspect


def findings(data: ComparisonData) -> list[Finding]:
    """The most harmful first. Of several on much the same pairs, the first is listed and names the others' measures."""
    if data.pairs.control:
        return []
    search, listed = Search(data), list[tuple[Proven, list[str]]]()
    for each in sorted(_proven(search), key=partial(_weight, search), reverse=True):
        alike = next((also for other, also in listed if _alike(each.suspect, other.suspect)), None)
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
    suspects = search.proven(targets, [partial(is_finding, search, each) for each in harms.values()])
    return [
        Proven(measure, harms[measure], suspect)
        for measure, own in zip(harms, suspects, strict=True)
        for suspect in own
    ]


def _weight(search: Search, each: Proven) -> float:
    """The sum of the harm, as a share of its range. A slow, dear or unscored answer may be right, so counts less."""
    total = search.means(each.harm.values, each.suspect.members).sum() / each.harm.bounds[1]
    mild = each.harm.unit == "relative" or (each.harm.unit == "share" and each.measure.name.endswith(COVERAGE))
    return float(total / (4 if mild else 1))


def _alike(one: Suspect, other: Suspect) -> bool:
    return bool(2 * np.count_nonzero(one.members & other.members) > np.count_nonzero(one.members | other.members))


def _finding(search: Search, proven: Proven, also: list[str]) -> Finding:
    (measure, found, suspect), data = proven, search.data
    measured, delta = suspect.members & ~np.isnan(found.values), as_delta(measure)
    own, (primary, candidate) = search.means(found.values, measured), sides(data, measure)
    unknown = np.isnan(primary + candidate)
    primary, candidate = (search.column(np.where(unknown, np.nan, each)) for each in (primary, candidate))
    # Only one end of the interval can make a false finding, so that end has all of the slice's alpha.
    low, high = sorted(map(delta, Sample(own, found.bounds, 2 * suspect.alpha).interval()))
    judged = data.pairs.metrics.get(measure.judged_by or "")
    return Finding(
        measure=measure.name,
        where=search.where(suspect),
        pairs=suspect.size,
        n=int(np.count_nonzero(measured)),
        primary=float(search.means(primary, measured).mean()),
        candidate=float(search.means(candidate, measured).mean()),
        unit=found.unit,
        delta=delta(float(own.mean())),
        anytime_interval=(low, high),
        delta_elsewhere=delta(float(search.means(found.values, ~suspect.members).mean())),
        proxy=bool(judged and judged.proxy),
        also=also,
        examples=search.examples(suspect, found.values),
    )
