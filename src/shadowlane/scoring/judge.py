"""What every judge has in common: its shape, and the definitions of the metrics."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from shadowlane.scoring.claims import abstains
from shadowlane.scoring.sample import Sample

Scorer = Callable[[Sample], float | str]  # A score, or the reason why there is none.


class Judge(NamedTuple):
    name: str  # With its version. Stored scores are never recomputed, so other rules need another name.
    scorers: Mapping[str, Scorer]  # By metric.


def faithfulness(sample: Sample, verdicts: Callable[[Sample], Sequence[bool]]) -> float | str:
    """Supported claims / claims. `verdicts` is asked only when there is an answer, and something to hold it against."""
    if abstains(sample.answer):
        return "abstained"
    if sample.contexts is None:
        return "no_contexts"
    if not any(context.strip() for context in sample.contexts):
        return 0.0
    supported = verdicts(sample)
    return sum(supported) / len(supported) if supported else "no_claims"
