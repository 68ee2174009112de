"""What the gate says besides its result: which gaps stand in the way, and what a pass has not covered."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.measure_results import paired_values
from shadowlane.analysis.measures import of_kind
from shadowlane.analysis.results import Gap
from shadowlane.gate.requirements import Requirement
from shadowlane.report.format import count, listed
from shadowlane.stats.clusters import mean

_ANYTHING = "could have had any value"


def about_pairs(gaps: Mapping[Gap, int], metric: str | None) -> Iterator[str]:
    """One sentence on each gap in the pairs of one requirement, and one on how to close it."""
    causes: dict[Gap, tuple[str, str]] = {
        "failed": ("in which a side failed", "Fix the failures, or give failure_rate an upper limit."),
        "stopped": (
            "in which a run stopped early",
            "To accept that, give the rate of each one's risk class an upper limit: incomplete_rate, review_rate or "
            "unsafe_rate.",
        ),
        "abstained": ("in which the candidate abstained", "To accept that, give abstention_rate an upper limit."),
        "unscored": (
            "without a score on both sides",
            f"Run `shadowlane score` with the same judge if it has not seen them, or give {metric}.coverage a lower "
            "limit.",
        ),
        "unmeasured": ("that did not measure it", "Record it in every run."),
    }
    for gap, (cause, remedy) in causes.items():
        if gap in gaps:
            yield f"{count(gaps[gap], 'pair')} {cause} {_ANYTHING}. {remedy}"


def about_requests(data: ComparisonData, gaps: Collection[Gap]) -> Iterator[str]:
    """The same for the requests without a pair, which are missing from every requirement alike."""
    excluded, lost, pending = data.missing
    if "excluded" in gaps:
        yield (
            f"{count(sum(excluded.values()), 'excluded request')} {_ANYTHING} ({listed(excluded)}). "
            "Remove the cause and run a new version, or give coverage a lower limit."
        )
    if "lost" in gaps:
        yield (
            f"{count(sum(lost.values()), 'lost request')} {_ANYTHING} ({listed(lost)}). "
            "Remove the cause and run a new version, or give loss_rate an upper limit."
        )
    if "pending" in gaps:
        yield f"{count(pending, 'pending request')} could have any value. Wait for their runs, or start a worker."
    if "unpaired" in gaps:
        yield (
            f"{count(data.pairs.unpaired, 'record')} had no run of this candidate, which may have crashed there. "
            "Run `shadowlane rerun`, or give unpaired_rate an upper limit."
        )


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
