"""The geometry of the report's plots. Positions are percentages, so text keeps its size at any width."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shadowlane.analysis.estimates import SHARE, Estimate, difference
from shadowlane.analysis.measures import CHANGED_OUTPUT_RATE, UNSAFE_RATE, Measure, of_kind
from shadowlane.analysis.pairs import SIDES
from shadowlane.analysis.periods import PERIODS
from shadowlane.analysis.results import Interval, Slice
from shadowlane.report.blocks import Link
from shadowlane.report.format import bracket, count, number
from shadowlane.report.slice_blocks import SERIES
from shadowlane.stats.anytime import Bounds
from shadowlane.stats.bootstrap import Floats
from shadowlane.web.filters import FilterColumns

_LOOKS = 16
_BINS = 20
_MOST_SERIES = 4


class Scale(NamedTuple):
    """An axis, which turns a value into a position."""

    low: float
    high: float

    def __call__(self, value: float) -> float:
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0), 1), 2)


class Narrowing(NamedTuple):
    """A plot of one mean and its interval, as the pairs came in."""

    name: str
    scale: Scale
    band: str  # Points, in a box of 100 by 100.
    line: str
    pairs: int
    first: Interval
    last: Interval


class Bar(NamedTuple):
    low: float
    high: float
    pairs: int
    height: float


class Histogram(NamedTuple):
    measure: Measure
    bars: dict[str, list[Bar]]  # By side.
    ticks: list[float]
    logarithmic: bool


class Point(NamedTuple):
    """One period of a series."""

    x: float
    ys: list[float | None]  # One for each line, from the top.
    interval: Interval | None
    title: str
    link: Link


class Series(NamedTuple):
    """A plot of a delta, or of an amount on both sides, against time."""

    name: str
    scale: Scale
    ticks: list[str]  # From the top.
    width: float  # Of one period.
    points: list[Point]
    segments: list[tuple[int, float, float, float, float]]  # The line's number, and both ends. None crosses a gap.


def around_zero(values: Iterable[float]) -> Scale:
    reach = max(map(abs, values), default=0) or 1
    unit = 10 ** np.floor(np.log10(reach))
    reach = next(float(step * unit) for step in (1, 2, 2.5, 5, 10) if step * unit >= reach * (1 - 1e-9))
    return Scale(-reach, reach)


def narrowings(columns: FilterColumns) -> Iterator[Narrowing]:
    """The anytime interval as a report would have shown it after each part of the pairs, in the order of storing."""
    pairs, series = columns.pairs, dict[str, tuple[Floats, Bounds]]()
    for name, measure in columns.data.scores.items():
        if (figure := columns.data.figure(measure)).in_bounds:
            series[f"{name}.delta"] = figure.candidate - figure.primary, difference(figure.bounds)
    rate = UNSAFE_RATE if pairs.tool_counts.runs else CHANGED_OUTPUT_RATE
    series[rate.name] = rate.values(pairs, "candidate"), rate.range
    total = len(columns.keys)
    for name, (values, bounds) in list(series.items())[:_MOST_SERIES]:
        looks = []
        for cut in np.unique(np.ceil(total * np.linspace(0, 1, _LOOKS + 1)[1:] ** 1.5).astype(int)):
            so_far = np.where(pairs.keys <= columns.keys[cut - 1], values, np.nan)
            estimate = Estimate(pairs.clustered(so_far), bounds, columns.data.alpha)
            if estimate.interval and estimate.mean is not None:
                looks.append((round(100 * cut / total, 2), estimate.mean, *estimate.interval))
        if len(looks) > 1:
            x, means, lows, highs = zip(*looks, strict=True)
            scale = around_zero([*lows[len(x) // 4 :], *highs[len(x) // 4 :]])
            scale = scale._replace(low=0) if bounds == SHARE else scale
            band = _points([*x, *x[::-1]], [*highs, *lows[::-1]], scale)
            yield Narrowing(name, scale, band, _points(x, means, scale), total, looks[0][2:], looks[-1][2:])


def series(slices: Sequence[Slice]) -> Iterator[Series]:
    """Of the slices of one period, in the order of time. A period without pairs takes its room, and stays empty."""
    timed = [(each, each.start.timestamp()) for each in slices if each.start]
    periods, seconds = [each for each, _ in timed], PERIODS[slices[0].tag]
    places = [round((start - timed[0][1]) / seconds) for _, start in timed]
    width = 100 / (places[-1] + 1)

    def point(at: int, scale: Scale, values: Iterable[float | None], text: str, ends: Interval | None = None) -> Point:
        each = periods[at]
        return Point(
            round((places[at] + 0.5) * width, 3),
            [None if value is None else round(100 - scale(value), 2) for value in values],
            ends and (round(100 - scale(ends[0]), 2), round(100 - scale(ends[1]), 2)),
            f"{each.value}, {count(each.pairs, 'pair')}: {text}",
            {"tag": each.tag, "value": each.value},
        )

    def segments(points: list[Point]) -> list[tuple[int, float, float, float, float]]:
        return [
            (line, left.x, y1, right.x, y2)
            for at, (left, right) in enumerate(pairwise(points))
            for line, (y1, y2) in enumerate(zip(left.ys, right.ys, strict=True))
            if places[at] + 1 == places[at + 1] and y1 is not None and y2 is not None
        ]

    for name in dict.fromkeys(name for each in periods for name in each.metrics):
        results = [each.metrics.get(name) for each in periods]
        deltas = [each.delta if each else None for each in results]
        intervals = [each.anytime_interval if each else None for each in results]
        # The quietest periods' intervals are cut off at the edge, or they would flatten every delta.
        usual = float(np.median([max(map(abs, each)) for each in intervals if each] or [0]))
        scale = around_zero([usual, *filter(None, deltas)])
        points = [
            point(at, scale, [delta], f"{number(delta, 3, '+')} {bracket(ends)}", ends)
            for at, (delta, ends) in enumerate(zip(deltas, intervals, strict=True))
        ]
        ticks = [f"{scale.high:+g}", "0", f"{scale.low:+g}"]
        yield Series(f"{name}.delta", scale, ticks, width, points, segments(points))
    for amount in SERIES:
        values = list(map(amount.values, periods))
        if known := [value for both in values for value in both if value is not None]:
            scale = around_zero(known)._replace(low=0)
            points = [point(at, scale, both, " / ".join(map(amount.text, both))) for at, both in enumerate(values)]
            yield Series(amount.title, scale, [amount.text(scale.high), "0"], width, points, segments(points))


def histograms(columns: FilterColumns) -> list[Histogram]:
    return [found for measure in of_kind("time", "spend") if (found := _histogram(columns, measure))]


def _histogram(columns: FilterColumns, measure: Measure) -> Histogram | None:
    """Both sides in the same bins."""
    sides = [column[~np.isnan(column)] for column in (columns.measure(f"{measure.name}.{side}") for side in SIDES)]
    if not len(both := np.concatenate(sides)):
        return None
    low, high = float(both.min()), float(both.max())
    logarithmic = low > 0 and high > 20 * low
    if low == high:
        low, high = 0, 2 * high or 1
    edges = (np.geomspace if logarithmic else np.linspace)(low, high, _BINS + 1).tolist()
    counts = [np.histogram(column, edges)[0].tolist() for column in sides]
    tallest = max(map(max, counts))
    # A bin's upper edge belongs to the next one, and a filter's range includes both of its ends.
    ranges = [(start, end if end == high else float(np.nextafter(end, 0))) for start, end in pairwise(edges)]
    bars: dict[str, list[Bar]] = {
        side: [Bar(*ends, n, max(4, round(100 * n / tallest, 1))) for ends, n in zip(ranges, column, strict=True)]
        for side, column in zip(SIDES, counts, strict=True)
    }
    return Histogram(measure, bars, [low, edges[_BINS // 2], high], logarithmic)


def _points(x: Iterable[float], y: Iterable[float], scale: Scale) -> str:
    return " ".join(f"{across},{100 - scale(value):.2f}" for across, value in zip(x, y, strict=True))
