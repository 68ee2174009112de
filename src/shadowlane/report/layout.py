"""A report as one list of blocks, in the order of the text."""

from collections.abc import Iterator, Sequence

from shadowlane.analysis.results import Comparison
from shadowlane.report import cause_blocks, measure_blocks, output_blocks, review_blocks, slice_blocks, tool_blocks
from shadowlane.report.blocks import Block, Gap, Group, Heading, Note, Plot, Topic
from shadowlane.report.format import comparison_link, count, variant
from shadowlane.report.ledger_blocks import ledger_blocks
from shadowlane.report.schema import Report
from shadowlane.report.warnings import about_comparison, about_coverage, as_notes
from shadowlane.stats.bootstrap import MIN_CLUSTERS


def report_blocks(report: Report) -> list[Block]:
    found = report.comparisons
    opening = [*ledger_blocks(report.experiment, report.ledger), *as_notes(about_coverage(report.uncovered))]
    opening += as_notes(
        each for each in report.warnings if each.code.startswith(("no_pairs", "sandbox_", "unmatched_"))
    )
    comparisons = [
        Group(list(_comparison(c, report)), where=comparison_link(c), folded=c not in leading(found)) for c in found
    ]
    return [Group(opening, Topic.FUNNEL), *comparisons, Gap(), *_legend(found)]


def leading(comparisons: Sequence[Comparison]) -> Sequence[Comparison]:
    """Those that HTML leads with: each candidate's newest version. A control leads only if there is nothing else."""
    return [each for each in comparisons if each.newest and not each.control] or comparisons


def _control_of(c: Comparison, comparisons: Sequence[Comparison]) -> Comparison | None:
    same_primary = (
        each for each in comparisons if (each.primary, each.primary_version) == (c.primary, c.primary_version)
    )
    return next((each for each in same_primary if (each.candidate, each.candidate_version) == c.control_used), None)


def _comparison(c: Comparison, report: Report) -> Iterator[Block]:
    control = _control_of(c, report.comparisons)
    candidate, primary = variant(c.candidate, c.candidate_version), variant(c.primary, c.primary_version)
    role = ", the control," if c.control else "" if c.newest else ", an older version,"
    yield Heading(f"{candidate}{role} against {primary}: {count(c.pairs, 'pair')}")
    yield from as_notes(about_comparison(c, report))
    yield Group(list(cause_blocks.causes(c)), Topic.CAUSES)
    yield Group([Plot("histograms"), *measure_blocks.runs(c)], Topic.RUNS)
    yield from slice_blocks.measures(c, c.tools is not None, control)
    yield Group(list(output_blocks.fields(c, report.ignored)), Topic.FIELDS)
    yield Group([Plot("narrowing")], Topic.NARROWING)
    if c.tools:
        yield Group(list(tool_blocks.tool_use(c.tools)), Topic.TOOLS)
    yield Group([Plot("worst_pairs", c, list(tool_blocks.worst_pairs(c.worst_pairs)))], Topic.WORST_PAIRS)
    if c.trials:
        yield Group(list(tool_blocks.trials(c.trials, c.tools is not None)), Topic.TRIALS)
    yield Group(list(review_blocks.cleared(c)), Topic.RISKS)
    if c.labels:
        yield Group(list(review_blocks.labels(c.labels)), Topic.LABELS)
    yield Group(list(review_blocks.outcomes(c)), Topic.OUTCOMES)
    yield Group(list(slice_blocks.slices(c, control)), Topic.SLICES)


def _legend(comparisons: Sequence[Comparison]) -> Iterator[Block]:
    if not comparisons:
        yield Note("No pairs are stored yet.", "plain")
        return
    results = [result for each in comparisons for result in each.metrics.values()]
    yield Note(
        "Delta is candidate minus primary. An anytime interval is a 95% interval that stays valid however often you "
        "look, and verdicts follow it."
    )
    if not results and not any(each.tools for each in comparisons):
        yield Note("No scores yet. Run `shadowlane score` to add them.", "plain")
    elif any(result.interval is None for result in results):
        yield Note(f"A bootstrap interval needs {MIN_CLUSTERS} clusters: subjects, or records without one.")
