"""One comparison, split by the values of tags and traits, or by day or hour."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.judge_checks import JudgeChecks
from shadowlane.analysis.measure_results import disagreements, metrics, rates, spend, times
from shadowlane.analysis.measures import MEASURES
from shadowlane.analysis.pairs import NO_CODE, SEVERAL, Mask, Pairs
from shadowlane.analysis.periods import MAX_PERIODS, is_period, labels_of, start_of
from shadowlane.analysis.results import Slice
from shadowlane.analysis.tool_call_summary import decisions
from shadowlane.errors import ShadowlaneError
from shadowlane.stats.clusters import Ints

MAX_SLICES = 100

_LATENCY, _COST = (next(each for each in MEASURES if each.name == name) for name in ("latency_ms", "cost_usd"))


class _Part(NamedTuple):
    value: str | None
    rows: Ints | Mask
    start: datetime | None = None


def slices(whole: ComparisonData) -> list[Slice]:
    """The 5% chance of a false verdict is shared between all the slices (Bonferroni)."""
    parts = [
        (tag, part)
        for tag in whole.by
        for part in (_periods if is_period(whole.pairs, tag) else _values)(whole.pairs, tag)
    ]
    found, checks = [], JudgeChecks(whole)
    for tag, (value, rows, start) in parts:
        part = whole.slice(rows, whole.alpha / len(parts))
        found.append(
            Slice(
                tag=tag,
                value=value,
                start=start,
                pairs=len(part.pairs.first_trials),
                latency_ms=times(part.pairs, _LATENCY)[0],
                cost_per_request_usd=spend(part.pairs, _COST)[1],
                metrics=metrics(part, checks),
                rates=rates(part),
                disagreements=disagreements(part),
                decisions=decisions(part.pairs),
            )
        )
    return found


def _periods(pairs: Pairs, tag: str) -> Iterator[_Part]:
    """By the numbers of their rows, since a mask for each of so many would cost a pass over every column."""
    codes, names = labels_of(pairs, tag)
    if len(names) > MAX_PERIODS:
        raise ShadowlaneError(
            f"The pairs fall into {len(names):,} {tag}s, and --by takes up to {MAX_PERIODS:,}. Narrow them with "
            f"--since and --until{', or give --by day' if tag == 'hour' else ''}."
        )
    order = codes.argsort(kind="stable")
    untimed, *timed = np.split(order, codes[order].searchsorted(np.arange(len(names))))
    yield from (_Part(name, rows, start_of(name)) for name, rows in zip(names, timed, strict=True))
    if len(untimed):
        yield _Part(None, untimed)


def _values(pairs: Pairs, tag: str) -> Iterator[_Part]:
    labels = pairs.tags[tag]
    values: defaultdict[str, list[str]] = defaultdict(list)
    for label in labels.counts():
        for value in label.split(SEVERAL) if tag == "action" else [label]:
            values[value].append(label)
    if len(values) > MAX_SLICES:
        raise ShadowlaneError(f"The tag {tag!r} has {len(values):,} values, and --by takes up to {MAX_SLICES}.")
    for value in sorted(values, key=_natural):
        yield _Part(value, labels.among(*values[value]))
    if np.any(untagged := labels.codes == NO_CODE):
        yield _Part(None, untagged)


def _natural(value: str) -> str:
    """3-5 sorts before 11+."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), value)
