"""The blocks on the slices of a comparison."""

from collections.abc import Iterator

from shadowlane.analysis.results import Comparison, Slice
from shadowlane.report import measure_blocks, tool_blocks
from shadowlane.report.blocks import Block, Cell, Group, Heading, Link, Note, Plot, Table, Topic
from shadowlane.report.format import bracket, count, number


def measures(found: Comparison | Slice, uses_tools: bool, control: Comparison | None) -> Iterator[Block]:
    """What a comparison and a slice both have. Without tools, the risk classes would only repeat the failures."""
    if uses_tools:
        yield Group(list(tool_blocks.risk_classes(found, control)), Topic.RISKS)
    yield Group([measure_blocks.rates(found), *measure_blocks.disagreements(found, uses_tools, control)], Topic.RATES)
    yield Group([measure_blocks.scores(found)], Topic.SCORES)


def slices(c: Comparison, control: Comparison | None) -> Iterator[Block]:
    yield Plot("slice_choice")
    corrected = f"Intervals are corrected for {count(len(c.slices), 'slice')}."
    if c.slices:
        classes = ["unsafe", "review"] if c.tools else []
        header = ["", "pairs", *classes, *(f"Δ {name}" for name in c.metrics)]
        yield Table(header, [list(_slice_row(each, classes, list(c.metrics))) for each in c.slices], printed_columns=0)
        yield Note(f"{corrected} A delta without a verdict beside it is undecided.", printed=False)
    for each in c.slices:
        heading = Heading(f"Slice {_slice_name(each)}: {count(each.pairs, 'pair')}")
        blocks = [heading, Note(corrected), *measures(each, c.tools is not None, control)]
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
