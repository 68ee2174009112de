"""A report as one list of blocks, in the order of the text."""

from collections.abc import Iterator, Sequence

from shadowlane.analysis.results import Comparison
from shadowlane.report import cause_blocks, measure_blocks, output_blocks, review_blocks, slice_blocks, tool_blocks
from shadowlane.report.blocks import Block, Detail, Gap, Group, Heading, Note, Plot, Topic
from shadowlane.report.format import against, comparison_link, count, listed, percent
from shadowlane.report.ledger_blocks import ledger_blocks, window_blocks
from shadowlane.report.schema import Report
from shadowlane.report.warnings import about_comparison, about_ledger, as_notes
from shadowlane.stats.bootstrap import MIN_CLUSTERS


def report_blocks(report: Report) -> list[Block]:
    """What follows the answer, which `gate/answer.py` makes."""
    found = report.comparisons
    blocks = opening_blocks(report)
    for c in found:
        if c not in leading(found):
            opening: list[Block] = [_heading(c), *as_notes(about_comparison(c, report))]
            group = Group([*opening, *_comparison(c, report)], where=comparison_link(c), folded=True)
            blocks.append(Detail([group], [*opening, _in_a_line(c)]))
        else:
            blocks.append(Group([_heading(c), *_comparison(c, report)], where=comparison_link(c)))
    return [*blocks, Gap(), *_legend(found)] if found else blocks


def opening_blocks(report: Report) -> list[Block]:
    """The warnings and the ledger. A warning about a control or an older version stays under its own heading."""
    others = [c for c in report.comparisons if c not in leading(report.comparisons)]
    later = [*about_ledger(report.ledger), *(each for c in others for each in about_comparison(c, report))]
    ledger = [_with_brief_ledger(each, report) for each in ledger_blocks(report.experiment, report.ledger)]
    warnings = as_notes(each for each in report.warnings if each not in later)
    return [*window_blocks(report.window), *warnings, Group(ledger, Topic.FUNNEL)]


def leading(comparisons: Sequence[Comparison]) -> Sequence[Comparison]:
    """Those that HTML leads with: each candidate's newest version. A control leads only if there is nothing else."""
    return [each for each in comparisons if each.newest and not each.control] or comparisons


def _control_of(c: Comparison, comparisons: Sequence[Comparison]) -> Comparison | None:
    same_primary = (
        each for each in comparisons if (each.primary, each.primary_version) == (c.primary, c.primary_version)
    )
    return next((each for each in same_primary if (each.candidate, each.candidate_version) == c.control_used), None)


def _with_brief_ledger(block: Block, report: Report) -> Block:
    """The ledger's table as one sentence, which has every count that is not 0."""
    ledger = report.ledger
    if not (isinstance(block, Plot) and ledger.seen):
        return block
    parts = [f"{count(ledger.seen, 'request')} seen"]
    parts += [f"{ledger.not_sampled:,} not sampled"] * bool(ledger.not_sampled)
    parts += [f"{ledger.processed:,} processed"] + [f"{ledger.pending:,} pending"] * bool(ledger.pending)
    parts += [f"{sum(ledger.excluded.values()):,} excluded ({listed(ledger.excluded)})"] * bool(ledger.excluded)
    lost = ledger.dropped + ledger.failed + ledger.abandoned
    parts += [f"{lost:,} lost{f' ({listed(ledger.losses)})' if ledger.losses else ''}"]
    if runs := sum(ledger.lost_runs.values()):
        parts.append(f"and {count(runs, 'run')} lost from processed records ({listed(ledger.lost_runs)})")
    return Detail([block], [block.text[0], Note(f"{', '.join(parts)}.", "plain")])


def _in_a_line(c: Comparison) -> Note:
    changed = percent(c.disagreements["changed_output_rate"].candidate)
    parts = [f"Outputs that differ: {changed}", f"failed runs: {c.failures.candidate:,}"]
    parts += [f"unsafe pairs: {c.decisions.unsafe:,}"] * bool(c.tools)
    parts += [f"{name}: {each.verdict}" for name, each in c.metrics.items() if each.verdict != "undecided"]
    parts += [f"findings: {len(c.findings):,}"] * bool(c.findings)
    return Note(f"{'; '.join(parts)}.", "plain")


def _heading(c: Comparison) -> Heading:
    role = ", the control," if c.control else "" if c.newest else ", an older version,"
    return Heading(f"{against(c, role)}: {count(c.pairs, 'pair')}")


def _comparison(c: Comparison, report: Report) -> Iterator[Block]:
    control = _control_of(c, report.comparisons)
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
    results = [result for each in comparisons for result in each.metrics.values()]
    legend = (
        "Delta is candidate minus primary. An anytime interval is a 95% interval that stays valid however often you "
        "look, and verdicts follow it."
    )
    yield Detail([Note(legend)], [Note(f"{legend} --all shows the rest.")])
    if not results and not any(each.tools for each in comparisons):
        yield Note("No scores yet. Run `shadowlane score` to add them.", "plain")
    elif any(result.interval is None for result in results):
        yield Detail([Note(f"A bootstrap interval needs pairs from {MIN_CLUSTERS} subjects.")])
