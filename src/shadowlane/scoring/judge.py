"""What every judge has in common: its shape, and the definitions of the metrics."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from shadowlane.scoring.claims import abstains
from shadowlane.scoring.sample import Sample

Scorer = Callable[[Sample], float | str]  # A score, or the reason why there is none.
Verdicts = Callable[[Sample], Sequence[bool]]

REFERENCE_METRICS = ("context_precision", "context_recall")
METRICS = ("faithfulness", "answer_relevance", *REFERENCE_METRICS)
# The reasons for no score that lie in the run itself. Any other is a failure of the run or of the judge.
NOT_APPLICABLE = (
    *("abstained", "no_answer", "no_claims", "no_contexts", "no_question", "no_reference", "no_statements"),
    *("dropped", "unknown"),
)
# The reasons that a server with a longer context would not give. They are counted, and the next `score` asks again.
ASKED_AGAIN = ("rejected", "prompt_cut")
TRIED_AGAIN = ("scorer_error", "not_a_number")  # Of a user's scorer, which has probably been mended since.


class Postponed(Exception):
    """A scorer cannot judge this run now. Nothing is stored, so the next `score` tries again."""


class Unscored(Exception):
    """A model judge has no usable reply to this request. The `reason` is stored in place of the score."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


class Judge(NamedTuple):
    name: str  # With its version. Stored scores are never recomputed, so other rules need another name.
    scorers: Mapping[str, Scorer]  # By metric.


def faithfulness(sample: Sample, verdicts: Verdicts) -> float | str:
    """Supported claims / claims. `verdicts` is asked only when there is an answer, and something to hold it against."""
    if abstains(sample.answer):
        return "abstained"
    if sample.contexts is None:
        return "no_contexts"
    if _blank(*sample.contexts):
        return 0.0
    supported = verdicts(sample)
    return fmean(supported) if supported else "no_claims"


def answer_relevance(sample: Sample, cosines: Callable[[Sample], Sequence[float]]) -> float | str:
    """Mean cosine between the question and those that the answer would fit. An evasive answer fits none: 0."""
    if _blank(sample.question):
        return "no_question"
    if abstains(sample.answer):
        return 0.0
    found = cosines(sample)
    # A cosine can be negative, or pass 1 by rounding, and a verdict needs scores within their range.
    return min(max(fmean(found), 0.0), 1.0) if found else 0.0


def context_precision(sample: Sample, relevant: Verdicts) -> float | str:
    """Mean of precision@k over the ranks that hold a relevant context. `relevant` gives one verdict per context."""
    if (settled := _without_judging(sample)) is not None:
        return settled
    ranks = [rank for rank, hit in enumerate(relevant(sample), start=1) if hit]
    return fmean(found / rank for found, rank in enumerate(ranks, start=1)) if ranks else 0.0


def context_recall(sample: Sample, verdicts: Verdicts) -> float | str:
    """Statements of the reference that the contexts support / statements. `verdicts` gives one per statement."""
    if (settled := _without_judging(sample)) is not None:
        return settled
    supported = verdicts(sample)
    return fmean(supported) if supported else "no_statements"


def has_reference(reference: str | None) -> bool:
    return not _blank(reference)


def _without_judging(sample: Sample) -> float | str | None:
    if not has_reference(sample.reference):
        return "no_reference"
    if sample.contexts is None:
        return "no_contexts"
    return 0.0 if _blank(*sample.contexts) else None


def _blank(*texts: str | None) -> bool:
    return not any(text and text.strip() for text in texts)
