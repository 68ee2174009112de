"""One comparison, split by the values of tags and traits."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.judge_checks import JudgeChecks
from shadowlane.analysis.measure_results import disagreements, metrics, rates
from shadowlane.analysis.pairs import NO_CODE, SEVERAL, Mask, Pairs
from shadowlane.analysis.results import Slice
from shadowlane.analysis.tool_call_summary import decisions
from shadowlane.errors import ShadowlaneError

MAX_SLICES = 100


def slices(whole: ComparisonData) -> list[Slice]:
    """The 5% chance of a false verdict is shared between all the slices (Bonferroni)."""
    masks = [(tag, value, rows) for tag in whole.by for value, rows in _masks(whole.pairs, tag)]
    found, checks = [], JudgeChecks(whole)
    for tag, value, rows in masks:
        part = whole.slice(rows, whole.alpha / len(masks))
        found.append(
            Slice(
                tag=tag,
                value=value,
                pairs=len(part.pairs.first_trials),
                metrics=metrics(part, checks),
                rates=rates(part),
                disagreements=disagreements(part),
                decisions=decisions(part.pairs),
            )
        )
    return found


def _masks(pairs: Pairs, tag: str) -> Iterator[tuple[str | None, Mask]]:
    labels = pairs.tags[tag]
    values: defaultdict[str, list[str]] = defaultdict(list)
    for label in labels.counts():
        for value in label.split(SEVERAL) if tag == "action" else [label]:
            values[value].append(label)
    if len(values) > MAX_SLICES:
        raise ShadowlaneError(f"The tag {tag!r} has {len(values):,} values, and --by takes up to {MAX_SLICES}.")
    for value in sorted(values, key=_natural):
        yield value, labels.among(*values[value])
    if np.any(untagged := labels.codes == NO_CODE):
        yield None, untagged


def _natural(value: str) -> str:
    """3-5 sorts before 11+."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), value)
