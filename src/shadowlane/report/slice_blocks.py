"""The blocks on the slices of a comparison."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from shadowlane.analysis.measures import FAILURE_RATE, USD
from shadowlane.analysis.pairs import SIDES
from shadowlane.analysis.results import Comparison, Slice
from shadowlane.report import measure_blocks, tool_blocks
from shadowlane.report.blocks import Block, Cell, Detail, Group, Heading, Link, Note, Plot, Table, Topic
from shadowlane.report.format import UNKNOWN, amount, bracket, count, number, percent

_ALL_PERIODS, _WORST_PERIODS = 32, 12  # A month of days is shown whole, with the pairs that have no time.
_SIDES = "Two figures are the primary's / the candidate's."
_UNDECIDED = "A delta without a verdict beside it is undecided."


class Amount(NamedTuple):
    """A figure that every slice has for each side."""

    title: str
    values: Callable[[Slice], tuple[float | None, float | None]]
    text: Callable[[float | None], str]
    link: Link


SERIES = (
    Amount(
        "failures",
        lambda each: (each.rates[FAILURE_RATE.name].primary, each.rates[FAILURE_RATE.name].candidate),
        percent,
        {"only": f"{FAILURE_RATE.name}.candidate"},
    ),
    LATENCY := Amount(
        "latency p95, ms",
        lambda each: (each.latency_ms.primary.p95, each.latency_ms.candidate.p95),
        partial(number, decimals=0),
        {"measure": "latency_ms.candidate"},
    ),
    COST := Amount(
        "mean cost, USD",
        lambda each: (each.cost_per_request_usd.primary.mean, each.cost_per_request_usd.candidate.mean),
        partial(amount, unit=USD),
        {"measure": "cost_usd.candidate"},
    ),
)


def measures(found: Comparison | Slice, uses_tools: bool, control: Comparison | None) -> Iterator[Block]:
    """What a comparison and a slice both have. Without tools, the risk classes would only repeat the failures."""
    if uses_tools:
        yield Group(list(tool_blocks.risk_classes(found, control)), Topic.RISKS)
    yield Group([measure_blocks.rates(found), *measure_blocks.disagreements(found, uses_tools, control)], Topic.RATES)
    yield Group([measure_blocks.scores(found)], Topic.SCORES)


def slices(c: Comparison, control: Comparison | None) -> Iterator[Block]:
    yield Plot("slice_choice")
    corrected = f"Intervals are corrected for {count(len(c.slices), 'slice')}."
    periods = dict.fromkeys(each.tag for each in c.slices if each.start)
    tagged = [each for each in c.slices if each.tag not in periods]
    if tagged:
        yield _table(tagged, c)._replace(printed_columns=0)
        yield Note(f"{_SIDES} {corrected} {_UNDECIDED}", printed=False)
    for each in tagged:
        heading = Heading(f"Slice {_slice_name(each)}: {count(each.pairs, 'pair')}")
        blocks = [heading, Note(corrected), *_amounts(each), *measures(each, c.tools is not None, control)]
        yield Group(blocks, where=_slice_link(each), folded=True)
    for tag in periods:
        yield from _series(tag, [each for each in c.slices if each.tag == tag], c)
        yield Note(f"{_SIDES} {corrected} {_UNDECIDED}")


def _series(tag: str, periods: Sequence[Slice], c: Comparison) -> Iterator[Block]:
    """One table in the order of time. Of a long one, the text has the worst rows, in that order too."""
    yield Note(f"By {tag}", "title")
    yield Plot("series", periods)
    whole = _table(periods, c, tag)
    if len(periods) <= _ALL_PERIODS:
        yield whole
        return
    worst = sorted(range(len(periods)), key=lambda at: (_harm(periods[at]), at))[-_WORST_PERIODS:]
    rest = Note(f"These are the {_WORST_PERIODS} worst. --all shows {len(periods) - _WORST_PERIODS:,} more.")
    yield Detail(
        [whole._replace(open_rows=_WORST_PERIODS)], [_table([periods[at] for at in sorted(worst)], c, tag), rest]
    )


def _harm(each: Slice) -> tuple[bool, float, float]:
    """A proven loss comes first, then lower scores with more unsafe and failed runs, and then a slower candidate."""
    losses = [(result.delta or 0) * (-1 if result.higher_is_better else 1) for result in each.metrics.values()]
    unsafe, failed = each.decisions.unsafe / each.pairs, each.rates[FAILURE_RATE.name].delta or 0
    primary, candidate = (side.p95 for side in each.latency_ms.both)
    return (
        any(result.verdict == "worse" for result in each.metrics.values()),
        # By the root of the size, or the noise of the quietest periods would fill the table.
        (max(losses, default=0) + unsafe + max(failed, 0)) * each.pairs**0.5,
        0 if primary is None or candidate is None else candidate - primary,
    )


def _table(rows: Sequence[Slice], c: Comparison, period: str | None = None) -> Table:
    intervals = not period or len(c.metrics) < 2  # Several would not fit a line of text, and HTML draws them.
    classes = ["unsafe", "review"] if c.tools else []
    amounts = [each for each in SERIES if any(value is not None for it in c.slices for value in each.values(it))]

    def row(each: Slice) -> Iterator[str | Cell]:
        where = _slice_link(each)
        yield from ((each.value or "no time") if period else _slice_name(each), Cell(f"{each.pairs:,}", where))
        yield from (Cell(f"{getattr(each.decisions, it):,}", {**where, "risk_class": it}) for it in classes)
        for metric in c.metrics:
            if (result := each.metrics.get(metric)) and result.n:
                verdict = "" if result.verdict == "undecided" else result.verdict
                # A badge is for HTML alone, and the table of periods is printed too.
                said, badge = (verdict, None) if period else ("", verdict or None)
                detail = f"{bracket(result.anytime_interval) if intervals else ''} {said}".strip()
                yield Cell(number(result.delta, 3, "+"), {**where, "measure": f"{metric}.delta"}, detail, badge=badge)
            else:
                yield UNKNOWN
        for it in amounts:
            yield Cell(" / ".join(map(it.text, it.values(each))), {**where, **it.link})

    header = [
        f"{period}, UTC" if period else "",
        "pairs",
        *classes,
        *(f"{each} delta" for each in c.metrics),
        *(each.title for each in amounts),
    ]
    return Table(header, [list(row(each)) for each in rows])


def _amounts(each: Slice) -> Iterator[Block]:
    rows = [[it.title, *map(it.text, it.values(each))] for it in (LATENCY, COST) if it.values(each) != (None, None)]
    if rows:
        yield Group([Table(("", *SIDES), rows)], Topic.RUNS)


def _slice_name(each: Slice) -> str:
    return f"without {each.tag}" if each.value is None else f"{each.tag} = {each.value}"


def _slice_link(each: Slice) -> Link:
    return {"tag": each.tag, "value": each.value, "blank": "true" if each.value == "" else None}
