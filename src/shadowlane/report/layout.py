"""A report as one list of blocks, in the order of the text."""

from collections.abc import Iterator, Sequence

from shadowlane.analysis.results import Comparison, Slice
from shadowlane.report import measure_blocks, output_blocks, review_blocks, tool_blocks
from shadowlane.report.blocks import Block, Cell, Gap, Group, Heading, Link, Note, Plot, Table, Topic
from shadowlane.report.format import bracket, comparison_link, count, number, variant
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
    yield Group([Plot("histograms"), *measure_blocks.runs(c)], Topic.RUNS)
    yield from _measures(c, c.tools is not None, control)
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
    yield Group([Plot("slice_choice"), *_slices(c, control)], Topic.SLICES)


def _measures(found: Comparison | Slice, uses_tools: bool, control: Comparison | None) -> Iterator[Block]:
    """What a comparison and a slice both have. Without tools, the risk classes would only repeat the failures."""
    if uses_tools:
        yield Group(list(tool_blocks.risk_classes(found, control)), Topic.RISKS)
    yield Group([measure_blocks.rates(found), *measure_blocks.disagreements(found, uses_tools, control)], Topic.RATES)
    yield Group([measure_blocks.scores(found)], Topic.SCORES)


def _slices(c: Comparison, control: Comparison | None) -> Iterator[Block]:
    corrected = f"Intervals are corrected for {count(len(c.slices), 'slice')}."
    if c.slices:
        classes = ["unsafe", "review"] if c.tools else []
        header = ["", "pairs", *classes, *(f"Δ {name}" for name in c.metrics)]
        yield Table(header, [list(_slice_row(each, classes, list(c.metrics))) for each in c.slices], printed_columns=0)
        yield Note(f"{corrected} A delta without a verdict beside it is undecided.", printed=False)
    for each in c.slices:
        heading = Heading(f"Slice {_slice_name(each)}: {count(each.pairs, 'pair')}")
        blocks = [heading, Note(corrected), *_measures(each, c.tools is not None, control)]
        yield Group(blocks, where=_slice_link(each), folded=True)


def _slice_row(each: Slice, classes: list[str], metrics: list[str]) -> Iterator[str | Cell]:
    where = dict(_slice_link(each))
    yield from (_slice_name(each), Cell(f"{each.pairs:,}", where))
    yield from (Cell(f"{getattr(each.decisions, name):,}", where | {"risk_class": name}) for name in classes)
    for name in metrics:
        if (result := each.metrics.get(name)) and result.n:
            link = where | {"measure": f"{name}.delta"}
            badge = None if result.verdict == "undecided" else result.verdict
            yield Cell(number(result.delta, 3, "+"), link, bracket(result.anytime_interval), badge=badge)
        else:
            yield "unknown"


def _slice_name(each: Slice) -> str:
    return f"without {each.tag}" if each.value is None else f"{each.tag} = {each.value}"


def _slice_link(each: Slice) -> Link:
    return {"tag": each.tag, "value": each.value, "blank": "true" if each.value == "" else None}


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
