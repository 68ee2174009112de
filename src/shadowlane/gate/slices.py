"""The slices that break a requirement which holds overall, and in which the candidate is worse than the primary."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.estimates import SHARE, difference
from shadowlane.analysis.findings.harms import COVERAGE, Harm, harm, searched, sides
from shadowlane.analysis.findings.proof import evidence, is_finding
from shadowlane.analysis.findings.screen import Target
from shadowlane.analysis.findings.search import Search, Suspect
from shadowlane.analysis.measures import Measure
from shadowlane.analysis.results import SINCE
from shadowlane.analysis.unknowns import extremes
from shadowlane.gate.bounded import Bounded, FindBounds, Query
from shadowlane.gate.bounds import listed_name, percentile_share
from shadowlane.gate.units import figures_of
from shadowlane.record import Frozen
from shadowlane.report.finding_blocks import described
from shadowlane.report.format import count
from shadowlane.stats.anytime import Bounds
from shadowlane.stats.bootstrap import Floats

# A slice must break the requirement, and be worse than the primary. One of the two is proven at the level that allows
# for the search. Few slices get that far, so this level will do for the other.
_MILDER_ALPHA = 0.005


class BrokenSlice(Frozen, frozen=True, kw_only=True):
    """The value and the interval are of what the requirement was tested as."""

    where: dict[str, str | None]  # As in a finding.
    pairs: int
    value: float | None
    anytime_interval: tuple[float, float]
    corrected: bool  # The interval allows for the search. If not, it is a 99% one.
    unscored: int = 0  # If not 0, the requirement cannot be checked here: so many pairs have only the primary's score.
    examples: list[str]


def broken_slices(
    data: ComparisonData, queries: Sequence[Query], known: Mapping[str, FindBounds]
) -> dict[str, list[BrokenSlice]]:
    """By the requirement's text. Each is searched for by itself, whichever findings a report would list."""
    if data.pairs.control or not queries:
        return {}
    search, alphas = Search(data), searched(data)
    tests = [
        _Test(search, query, measure, alpha, known[listed_name(query.requirement.name)])
        for query in queries
        for measure, alpha in alphas.items()
        if _limits_harm(query, measure)
    ]
    by_name = {measure.name: alpha for measure, alpha in alphas.items()}
    gaps = [_Gap(search, each, by_name[each.measure.name + COVERAGE]) for each in tests if each.measure.kind == "score"]
    every: list[_Test | _Gap] = [*tests, *gaps]
    found = search.proven([each.target for each in every], [each.proves for each in every])
    broken: dict[str, list[BrokenSlice]] = {}
    for test, suspects in zip(every, found, strict=True):
        for suspect in suspects:
            broken.setdefault(test.query.requirement.text, []).append(test.described(suspect))
    for each in tests:
        if (text := each.query.requirement.text) not in broken and (newest := each.broken_in_newest()):
            broken[text] = [newest]
    return broken


def about_slice(found: BrokenSlice, requirement: str, tested_as: str | None) -> str:
    where, pairs = described(found.where), count(found.pairs, "pair")
    examples = f" Examples: {', '.join(found.examples)}." if found.examples else ""
    if found.unscored:
        return (
            f"{requirement} cannot be checked {where}: in {found.unscored:,} of {pairs}, only the primary has the "
            f"score.{examples}"
        )
    tested = f", tested as {tested_as}" if tested_as else ""
    ignored = "the number of slices searched"
    if list(found.where) == [SINCE]:  # See `broken_in_newest`.
        ignored = "repeated looks, so more pairs may clear it"
    caveat = "" if found.corrected else f" This 99% interval does not allow for {ignored}."
    figures = figures_of(requirement, found.value, found.anytime_interval)
    return f"{requirement} does not hold {where}: {figures} in {pairs}{tested}.{caveat}{examples}"


def _limits_harm(query: Query, measure: Measure) -> bool:
    endings = ("", ".delta", ".candidate", ".excess", ".uncleared", ".p95")
    named = listed_name(query.requirement.name) in [measure.name + ending for ending in endings]
    return named and query.requirement.at_least == measure.higher_is_better


class _Test:
    """One requirement, as something to search for."""

    def __init__(self, search: Search, query: Query, measure: Measure, alpha: float, find: FindBounds) -> None:
        self._search, self.query, self.measure, self._find = search, query, measure, find
        self._worse, values, bounds, limit = self._columns()
        self._harmed = Target(self._worse.values, self._worse.bounds, 0, alpha)
        self.target = Target(values, bounds, limit, alpha, also=self._harmed)

    def proves(self, suspect: Suspect, target: Target) -> bool:
        """The slice breaks the requirement, and the candidate is worse there than the primary."""
        search, worse, milder = self._search, self._worse, -math.log(max(suspect.alpha, _MILDER_ALPHA))
        if (breaks := self._evidence(suspect)) < milder:
            return False
        if not len(new := search.means(target.values, suspect.members)) or new.mean() <= target.floor:
            return False
        if corrected := breaks >= suspect.evidence_needed:
            if evidence(search.means(worse.least, suspect.members), worse.bounds, 0) < milder:
                return False
        elif not is_finding(search, worse, suspect, self._harmed):
            return False
        bounded = self.bounded(suspect, corrected)
        return (bounded.restated or self.query.requirement).settled_by(_interval(bounded)) is False

    def described(self, suspect: Suspect) -> BrokenSlice:
        bounded = self.bounded(suspect, corrected := self._evidence(suspect) >= suspect.evidence_needed)
        return BrokenSlice(
            where=self._search.where(suspect),
            pairs=suspect.size,
            value=(bounded.seen or bounded.lowest).mean,
            anytime_interval=_interval(bounded),
            corrected=corrected,
            examples=self._search.examples(suspect, self.target.values),
        )

    def broken_in_newest(self) -> BrokenSlice | None:
        """The newest records, if they break the requirement at the milder level. They show what would be promoted.

        A gambler who starts at the newest record and goes back in time passes through every window that ends now.
        So one look needs no correction for the choice of the start, though each further look has its own chance.
        """
        suspect = self._search.newest(self.target, _MILDER_ALPHA)
        if suspect is None or not self.proves(suspect, self.target):
            return None
        return self.described(suspect).replace(corrected=False)

    def _evidence(self, suspect: Suspect) -> float:
        return evidence(self._search.means(self.target.values, suspect.members), self.target.bounds, self.target.floor)

    def bounded(self, suspect: Suspect, corrected: bool) -> Bounded:
        """The last word is that of the code which checks the requirement overall, with the same judge."""
        data, metric = self.query.data, self.measure.judged_by
        own = data.slice(self._search.runs(suspect.members), 2 * (suspect.alpha if corrected else _MILDER_ALPHA))
        if metric:
            own = replace(own, pairs=replace(own.pairs, preferred_judge=data.pairs.metrics[metric].judges[0]))
        return self._find(self.query._replace(data=own))

    def _columns(self) -> tuple[Harm, Floats, Bounds, float]:
        """How much worse each record is. Then the values whose mean is limited, turned so that higher is worse."""
        (data, requirement, limited), measure, search = self.query, self.measure, self._search
        ending, limit, pairs = requirement.name.removeprefix(measure.name), requirement.threshold, data.pairs
        if measure.kind == "time":
            over, limit = percentile_share(requirement)
            by_primary = np.where(pairs.primary.failed, np.inf, measure.values(pairs, "primary"))
            by_run = over(extremes(measure, pairs, limited).lowest)
            values, bounds = search.column(by_run), SHARE
            more = search.column(np.where(np.isnan(by_primary), np.nan, by_run - over(by_primary)))
            worse = Harm(more, more, difference(SHARE), "share")
        else:
            worse, sign = harm(search, measure, limited), -1 if measure.higher_is_better else 1
            low, high = data.config.metrics[measure.name].range if measure.kind == "spend" else measure.range
            pairs = data.review.after_clearing() if ending == ".uncleared" else pairs
            found = extremes(measure._replace(range=(low, high)), pairs, limited, "candidate")
            by_run = found.highest if measure.higher_is_better else found.lowest
            bounds = (-high, -low) if measure.higher_is_better else (low, high)
            if ending in (".delta", ".excess"):
                by_run, bounds = by_run - sides(data, measure)[0], difference(bounds)
            values, limit = search.column(sign * by_run), sign * limit
        return worse, values, bounds, limit


class _Gap:
    """The slices in which the candidate lacks a required score, so that gains elsewhere would cover any loss there."""

    def __init__(self, search: Search, test: _Test, alpha: float) -> None:
        self._search, self._test, self.query = search, test, test.query
        pairs, measure = test.query.data.pairs, test.measure
        missing = extremes(measure, pairs, test.query.limited).missing
        primary, candidate = (np.isnan(each) for each in sides(test.query.data, measure))
        values = search.column((candidate.astype(float) - primary) * (0 if missing is None else missing))
        self._worse = Harm(values, values, difference(SHARE), "share")
        self.target = Target(values, self._worse.bounds, 0, alpha)

    def proves(self, suspect: Suspect, target: Target) -> bool:
        """The gap is proven, and is wide enough to decide the requirement."""
        if not is_finding(self._search, self._worse, suspect, target):
            return False
        bounded = self._test.bounded(suspect, corrected=True)
        low, high = bounded.lowest.mean, bounded.highest.mean
        return low is not None and high is not None and not self.query.requirement.settled_by((low, high))

    def described(self, suspect: Suspect) -> BrokenSlice:
        return BrokenSlice(
            where=self._search.where(suspect),
            pairs=suspect.size,
            value=None,
            anytime_interval=_interval(self._test.bounded(suspect, corrected=True)),
            corrected=True,
            unscored=int(np.count_nonzero(suspect.members & (self.target.values > 0))),
            examples=self._search.examples(suspect, self.target.values),
        )


def _interval(bounded: Bounded) -> tuple[float, float]:
    lowest, highest = (each.interval or each.bounds for each in (bounded.lowest, bounded.highest))
    return lowest[0], highest[1]
