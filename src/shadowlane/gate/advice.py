"""What the gate says besides its result: which gaps stand in the way, and what a pass has not covered."""

import math
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.estimates import SHARE
from shadowlane.analysis.measure_results import paired_values
from shadowlane.analysis.measures import of_kind
from shadowlane.analysis.results import Gap
from shadowlane.gate.bounded import Bounded, FindBounds, Query
from shadowlane.gate.by_request import deciding_bounds, without_subjects
from shadowlane.gate.requirements import Requirement, parse
from shadowlane.report.format import count, listed
from shadowlane.stats.clusters import mean

_ANYTHING = "could have had any value"


def about_pairs(query: Query, bounded: Bounded, known: Mapping[str, FindBounds]) -> Iterator[str]:
    """One sentence on each gap in the pairs of one requirement, and one on how to close it."""
    gaps, coverage = dict(bounded.gaps), f"{bounded.metric}.coverage"
    if "unscored" in gaps and (abstained := _only_primary_abstained(query, bounded.scored)):
        gaps["unscored"] -= abstained
        yield (
            f"In {count(abstained, 'pair')} the primary abstained, so it has no score to compare with. Require "
            f"{bounded.scored}.candidate instead, or {_accept(coverage, query, known)}."
        )
    stopped = (
        "To accept that, limit the rate of each one's risk class (incomplete_rate, review_rate or unsafe_rate), such "
        "as with --require 'incomplete_rate <= 5%'."
    )
    score = "Run `shadowlane score` with the same judge if it has not seen them, or "
    causes: dict[Gap, tuple[str, str, str | None]] = {
        "failed": ("in which a side failed", "Fix the failures, or ", "failure_rate"),
        "stopped": ("in which a run stopped early", stopped, None),
        "abstained": ("in which the candidate abstained", "Make it answer, or ", "abstention_rate"),
        "unscored": ("without a score on both sides", score, coverage),
        "unmeasured": ("that did not measure it", "Record it in every run.", None),
    }
    for gap, (cause, remedy, limit) in causes.items():
        if gaps.get(gap, 0) > 0:
            accept = f"{_accept(limit, query, known)}." if limit else ""
            yield f"{count(gaps[gap], 'pair')} {cause} {_ANYTHING}. {remedy}{accept}"


def about_requests(query: Query, gaps: Collection[Gap], known: Mapping[str, FindBounds]) -> Iterator[str]:
    """The same for the requests without a pair, which are missing from every requirement alike."""
    excluded, lost, pending = query.data.missing
    for gap, reasons, limit in (("excluded", excluded, "coverage"), ("lost", lost, "loss_rate")):
        if gap in gaps:
            yield (
                f"{count(sum(reasons.values()), f'{gap} request')} {_ANYTHING} ({listed(reasons)}). Once the cause is "
                "gone, start a new experiment (--experiment NAME, or the Shadow's name) or a new version of the "
                f"candidate. Or {_accept(limit, query, known)}."
            )
    if "pending" in gaps:
        yield f"{count(pending, 'pending request')} could have any value. Wait for their runs, or start a worker."
    if "unpaired" in gaps:
        yield (
            f"{count(query.data.pairs.unpaired, 'record')} had no run of this candidate, which may have crashed there. "
            f"Run `shadowlane rerun`, or {_accept('unpaired_rate', query, known)}."
        )


def _accept(name: str, query: Query, known: Mapping[str, FindBounds]) -> str:
    """With the tightest limit, in whole percent, that the data now prove. It is wider than the rate itself."""
    at_least = name.endswith("coverage")
    query = Query(query.data, parse(f"{name} {'>= 0' if at_least else '<= 100'}%"), query.limited | {name})
    low, high = deciding_bounds(known[name], query, without_subjects(query.data)).interval or SHARE
    limit = f">= {math.floor(100 * low)}" if at_least else f"<= {math.ceil(100 * high)}"
    return f"accept the gap with --require {shlex.quote(f'{name} {limit}%')}"


def _only_primary_abstained(query: Query, metric: str | None) -> int:
    """Scoring such a pair again would not give it a delta."""
    if metric is None or query.requirement.name.endswith(".candidate"):
        return 0
    _, primary, candidate = query.data.pairs.metrics[metric]
    rows = primary.reasons.among("abstained") & np.isnan(primary.values) & ~np.isnan(candidate.values)
    return int((rows & query.data.pairs.finished).sum())


def not_required(data: ComparisonData, requirements: Sequence[Requirement]) -> dict[str, float]:
    """Each disagreement's rate, and each other measure's delta, that is not 0 and that no requirement names."""
    found: dict[str, float | None] = {}
    for measure in [*of_kind("disagreement", "rate", "spend"), *data.scores.values()]:
        named = any(
            f"{each.name}.".startswith(f"{measure.name}.")
            for each in requirements
            if not each.name.endswith((".coverage", ".primary"))
        )
        if named or not measure.unknown or (measure.about_tools and not data.pairs.tool_counts.runs):
            continue
        if measure.kind == "disagreement":
            found[measure.name] = mean(data.pairs.clustered(measure.values(data.pairs, "candidate")).means)
        else:
            primary, candidate = paired_values(data.pairs, measure)
            found[f"{measure.name}.delta"] = mean(data.pairs.clustered(candidate - primary).means)
    return {name: value for name, value in found.items() if value and round(value, 12)}
