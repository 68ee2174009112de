"""The blocks on what happened in the pairs that differ."""

from collections.abc import Iterator

from shadowlane.analysis.results import Cause, Comparison
from shadowlane.report.blocks import Block, Cell, Note, Table
from shadowlane.report.format import count, percent

_OPEN_CAUSES = 6


def causes(c: Comparison) -> Iterator[Block]:
    if not c.causes:
        return
    controlled = any(each.control_rate is not None for each in c.causes)
    header = ["the candidate", "pairs", "share", *["control"] * controlled, "example"]
    yield Table(header, [list(_row(each, c.pairs, controlled)) for each in c.causes], open_rows=_OPEN_CAUSES)
    differing = Cell(f"{c.differing:,}", {"only": "differing"})
    several = " A pair can have several causes." if sum(each.pairs for each in c.causes) > c.differing else ""
    order = " Causes of unsafe pairs come first." if c.decisions.unsafe else ""
    yield Note(["The two sides differ in ", differing, f" of {count(c.pairs, 'pair')}.{several}{order}"])


def _row(cause: Cause, pairs: int, controlled: bool) -> Iterator[str | Cell]:
    yield cause.text
    yield Cell(f"{cause.pairs:,}", {"cause": f"{cause.kind}:{cause.name}"})
    yield Cell(percent(cause.pairs / pairs), bar=cause.pairs / pairs)
    if controlled:
        yield percent(cause.control_rate)
    yield "".join(cause.examples[:1])
