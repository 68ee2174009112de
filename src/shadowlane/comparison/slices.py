"""One comparison, split by the values of tags."""

from collections.abc import Iterator

import numpy as np

from shadowlane.comparison.evidence import Evidence
from shadowlane.comparison.metrics import disagreement, metric_result, rate
from shadowlane.comparison.pairs import NO_LABEL, Mask, Pairs
from shadowlane.comparison.report import Slice
from shadowlane.errors import ShadowlaneError

MAX_SLICES = 100


def slices(whole: Evidence) -> list[Slice]:
    """The 5% chance of a false verdict is shared between all the slices (Bonferroni)."""
    masks = [(tag, value, rows) for tag in whole.pairs.tags for value, rows in _masks(whole.pairs, tag)]
    found = []
    for tag, value, rows in masks:
        part = whole.slice(rows, whole.alpha / len(masks))
        found.append(
            Slice(
                tag=tag,
                value=value,
                pairs=len(part.pairs.first_trials),
                metrics={name: metric_result(part, name, whole.doubts) for name in part.metrics},
                rates={name: rate(figure, part.alpha) for name, figure in part.rates.items()},
                disagreements={name: disagreement(part, name) for name in part.pairs.disagreements},
            )
        )
    return found


def _masks(pairs: Pairs, tag: str) -> Iterator[tuple[str | None, Mask]]:
    labels = pairs.tags[tag]
    values = labels.counts()
    if len(values) > MAX_SLICES:
        raise ShadowlaneError(f"The tag {tag!r} has {len(values):,} values, and --by takes up to {MAX_SLICES}.")
    for value in values:
        yield value, labels.among(value)
    if np.any(untagged := labels.codes == NO_LABEL):
        yield None, untagged
