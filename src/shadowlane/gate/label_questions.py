"""What the labels of one comparison are to decide, and how many more that would take."""

from contextlib import suppress
from typing import NamedTuple

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.labels import DELTA, LABEL_RATES, LabelRates, strata
from shadowlane.errors import ShadowlaneError
from shadowlane.gate.requirements import Requirement, limited_by, parse_all
from shadowlane.gate.review_bounds import unknown_to_labels


class Question(NamedTuple):
    """It never says which way the labels point, since a blind reviewer reads it."""

    requirement: str | None  # None asks which side is better where the two disagree.
    decided: bool
    labels_needed: int | None = None  # If they go on as they began.
    fewest_labels: int | None = None  # Where that gives no number: if they all fall on one side.


def questions(data: ComparisonData) -> list[Question]:
    """The config file's requirements on labels, as the gate tests them, or else the report's question."""
    requirements: list[Requirement] = []
    with suppress(ShadowlaneError):  # The report tells of a requirement that cannot be read.
        requirements = parse_all(data.config.gate.require)
    rates = LabelRates(data, list(strata(data).values()))

    def question(text: str | None, rate: str, threshold: float, unknown: int) -> Question:
        interval = rates.estimate(rate, unknown).interval
        if interval and not interval[0] <= threshold <= interval[1]:
            return Question(text, decided=True)
        needed = rates.labels_needed(rate, threshold, unknown)
        return Question(text, False, needed, None if needed else rates.fewest_labels(rate, threshold, unknown))

    if not (on_labels := [each for each in requirements if each.name in LABEL_RATES]):
        return [question(None, DELTA, 0, 0)]
    early, gaps = unknown_to_labels(data, limited_by(requirements))
    return [question(each.text, each.name, each.threshold, early + sum(gaps.values())) for each in on_labels]
