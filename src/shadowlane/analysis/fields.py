"""The agreement of structured outputs, path by path."""

import difflib

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.measures import Measure
from shadowlane.analysis.pairs import Mask, Pairs
from shadowlane.analysis.results import Confusion, FieldAgreement


def field_measures(data: ComparisonData) -> list[Measure]:
    """One named `fields.PATH` for each path. Its value is 1 in a row where the two sides agree there."""
    return [_measure(path, data.pairs.outputs.sampled_paths) for path in data.pairs.outputs.fields]


def fields(data: ComparisonData) -> dict[str, FieldAgreement]:
    """Those that some pair of this comparison has, with the lowest agreement first."""
    pairs, found = data.pairs, {}
    for path in pairs.outputs.fields:
        if not np.isnan(agreed := pairs.field_agreement(path)).all():
            share = data.share(agreed)
            confusion = _confusion(pairs, path, share.n)
            found[path] = FieldAgreement(
                n=share.n, rate=share.mean, anytime_interval=share.interval, confusion=confusion
            )
    return dict(sorted(found.items(), key=lambda each: (each[1].rate, each[0])))


def other_answers(pairs: Pairs) -> Mask:
    """The records in which every trial made the primary's tool calls, and some trial gave another answer."""
    return pairs.any_trial(pairs.candidate.changed_output == 1) & ~pairs.any_trial(~pairs.in_class("equivalent"))


def _measure(path: str, others: list[str]) -> Measure:
    close = [] if path in others else difflib.get_close_matches(path, others, n=1)
    return Measure(
        f"fields.{path}",
        "disagreement",
        lambda pairs, _: pairs.field_agreement(path),
        applies=lambda pairs: np.isnan(pairs.candidate.changed_output),
        higher_is_better=True,
        advice="No pair in which both sides finished has this path."
        + "".join(f" Did you mean fields.{each}?" for each in close),
    )


def _confusion(pairs: Pairs, path: str, records: int) -> list[Confusion] | None:
    """Values that hardly recur are not categories, however few of them a small experiment has."""
    found = pairs.outputs.confusions[*pairs.primary_variant, *pairs.candidate_variant].get(pairs.outputs.fields[path])
    if found is None or records < 2 * len(found.values):
        return None
    cells = sorted(found.runs.items(), key=lambda each: (-each[1], each[0]))
    return [Confusion(primary=primary, candidate=candidate, runs=runs) for (primary, candidate), runs in cells]
