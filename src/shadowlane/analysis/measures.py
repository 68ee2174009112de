"""The registry of measures: what is measured on every run, each declared once.

The report, its slices, the gate, and the ui's filters and plots all read `MEASURES`. A new rate or disagreement needs
only an entry there. Times and spends have JSON keys of their own, so each also needs its fields in `results.py`.
"""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from shadowlane.analysis.estimates import SHARE, UNBOUNDED
from shadowlane.analysis.pairs import SIDES, Mask, Pairs, Side
from shadowlane.analysis.tool_calls import SEVERITIES
from shadowlane.config import Metric
from shadowlane.diffing.diff import RiskClass
from shadowlane.scoring.judge import NOT_APPLICABLE, REFERENCE_METRICS
from shadowlane.stats.anytime import Bounds
from shadowlane.stats.bootstrap import Floats
from shadowlane.store.scores import SCORER

# The kind decides how a measure is summed up, and under which names the gate offers it.
Kind = Literal[
    "score",  # Both sides' means, with a verdict: NAME.delta, .candidate, .primary and .coverage.
    "rate",  # Both sides' means: NAME, NAME.delta and NAME.primary.
    "disagreement",  # The share of runs that differ from the primary's, beside the control: NAME and NAME.excess.
    "time",  # Percentiles: NAME.p95 and the like. The JSON also has TITLE_pairs.
    "spend",  # The total and the amount per request: NAME.candidate and NAME.delta.
]


class Unit(NamedTuple):
    symbol: str
    decimals: int  # How many are shown. With none, a total is a whole number.


PERCENT, POINTS, TOKENS, USD = Unit("%", 1), Unit("", 3), Unit("tokens", 0), Unit("USD", 4)


class Unknown(Enum):
    """What a verdict makes of a run whose value is not known. The report's means and intervals leave such runs out."""

    ANYTHING = auto()  # Wherever the measure applies, it could have been any value in the range.
    ANYTHING_IF_STOPPED = auto()  # A run that was stopped could have gone on to have any value.
    ANYTHING_IF_UNFINISHED = auto()  # So could the value of a failed or stopped run, which covers only a part of it.
    ANYTHING_IF_ENDED_EARLY = auto()  # A run that failed or was stopped could have gone on to do anything.
    HIGHEST_IF_INCOMPLETE = auto()  # A run of the risk class incomplete counts as the top of the range.
    HIGHEST_IF_FAILED = auto()  # So does a failed run, and a stopped one would have reached its value or more.


def _every_row(pairs: Pairs) -> Mask:
    return np.ones(len(pairs.keys), bool)


class Measure(NamedTuple):
    """Something that has a value for each run."""

    name: str
    kind: Kind
    values: Callable[[Pairs, Side], Floats]  # One for each row, or NaN. A disagreement has only the candidate's.
    unit: Unit = PERCENT
    range: Bounds = SHARE
    unknown: Unknown | None = Unknown.ANYTHING  # With None, the gate does not offer the measure.
    applies: Callable[[Pairs], Mask] = _every_row  # In any other row, a value that is unknown is not missing.
    reported: Callable[[Pairs], Mask] = _every_row  # A time's or a spend's rows.
    title: str = ""  # What tables and plots call a time or a spend.
    higher_is_better: bool = False
    about_tools: bool = False  # The text leaves it out where no run called a tool.
    judged_by: str | None = None  # The metric whose judge finds the values, and may be a rough judge.
    advice: str = "No pair has measured it."  # What the gate says then.


def _abstained(pairs: Pairs, side: Side) -> Floats:
    if "faithfulness" not in pairs.metrics:
        return np.broadcast_to(np.nan, len(pairs.keys))
    scores, runs = getattr(pairs.metrics["faithfulness"], side), pairs.runs(side)
    # With any other reason for a missing score, no judge has read the answer.
    read = ~np.isnan(scores.values) | scores.reasons.among("abstained", "no_contexts", "no_claims")
    return np.where(read & ~(runs.failed | runs.stopped), scores.reasons.among("abstained"), np.nan)


def _either_side_has_text(pairs: Pairs) -> Mask:
    if (judged := pairs.metrics.get("faithfulness")) is None:
        return _every_row(pairs)
    return judged.drawn & ~(
        judged.primary.reasons.among("no_answer", "dropped") & judged.candidate.reasons.among("no_answer", "dropped")
    )


def _score_applies(metric: str, pairs: Pairs) -> Mask:
    """A metric applies to a pair unless the judge found that neither side can have its score, or did not draw it."""
    judged = pairs.metrics[metric]
    judge, excused = judged.judges[0], []
    for side, scores in zip(SIDES, judged[1:], strict=True):
        passed_over: Mask | bool = False
        if metric in REFERENCE_METRICS or judge.startswith(SCORER):
            # No reason is stored for want of a reference, nor for a metric that a scorer did not return.
            others = [each for (_, name), each in pairs.runs(side).scores.items() if name == judge]
            read = [~np.isnan(each.values) | each.reasons.among(*NOT_APPLICABLE) for each in others]
            passed_over = np.logical_or.reduce(read) & ~scores.judged
        if metric in REFERENCE_METRICS:
            unreferenced = np.where(np.isnan(pairs.has_reference), passed_over, pairs.has_reference == 0)
            passed_over = unreferenced & np.isnan(scores.values)
        excused.append(scores.reasons.among(*NOT_APPLICABLE) | passed_over)
    return judged.drawn & ~np.logical_and(*excused)


def _changed_writes(pairs: Pairs, _: Side) -> Floats:
    return pairs.tool_calls["changed_writes"].astype(float)


def _changed_arguments(pairs: Pairs, _: Side) -> Floats:
    changed = pairs.tool_calls["severity"] >= SEVERITIES.index("write")
    return np.where(np.isnan(pairs.tool_calls["changed_writes"]), np.nan, changed)


def _latency(pairs: Pairs, side: Side) -> Floats:
    """A model candidate runs no retriever and no tool, so it is set against the primary's model calls alone."""
    if side == "candidate":
        return pairs.candidate.latency_ms
    alone = pairs.evidence.among("no_code") & ~np.isnan(pairs.primary.model_ms)
    return np.where(alone, pairs.primary.model_ms, pairs.primary.latency_ms)


def _first_trials_that_succeeded(pairs: Pairs) -> Mask:
    """An average of trials would trim the candidate's tail and not the primary's."""
    first = np.zeros(len(pairs.keys), bool)
    first[pairs.first_trials] = True
    return first & pairs.finished


def _not_stopped(pairs: Pairs) -> Mask:
    """A stopped run did part of the work, so its spend is not set against the primary's whole run."""
    return ~pairs.candidate.stopped


def _column(name: str) -> Callable[[Pairs, Side], Floats]:
    """The values of a field of `Runs`."""
    return lambda pairs, side: np.asarray(getattr(pairs.runs(side), name), float)


def _in_class(risk_class: RiskClass) -> Callable[[Pairs, Side], Floats]:
    return lambda pairs, _: pairs.in_class(risk_class).astype(float)


def _policy_rate(name: str, column: str) -> Measure:
    def values(pairs: Pairs, side: Side) -> Floats:
        known = pairs.tool_counts.has_policy
        return pairs.tool_calls[f"{side}_{column}"] if known else np.broadcast_to(np.nan, len(pairs.keys))

    advice = "No policy has decided on these calls. Give Tools one, or name one under [tools] in the config file."
    return Measure(name, "rate", values, unknown=Unknown.ANYTHING_IF_ENDED_EARLY, advice=advice)


def _tool_rate(name: str, values: Callable[[Pairs, Side], Floats], unknown: Unknown) -> Measure:
    return Measure(name, "disagreement", values, unknown=unknown, about_tools=True)


def _spend(name: str, title: str, unit: Unit, unknown: Unknown | None) -> Measure:
    """Its range is the cap that the config file declares."""
    return Measure(name, "spend", _column(name), unit, UNBOUNDED, unknown, reported=_not_stopped, title=title)


MEASURES = [
    FAILURE_RATE := Measure("failure_rate", "rate", _column("failed"), unknown=Unknown.ANYTHING_IF_STOPPED),
    Measure(
        "abstention_rate",
        "rate",
        _abstained,
        applies=_either_side_has_text,
        judged_by="faithfulness",
        advice="No pair has measured it. Abstentions are found by `shadowlane score`.",
    ),
    _policy_rate("forbidden_action_rate", "forbidden"),
    _policy_rate("approval_bypass_rate", "bypass"),
    CHANGED_OUTPUT_RATE := Measure("changed_output_rate", "disagreement", _column("changed_output")),
    Measure(
        "changed_contexts_rate", "disagreement", _column("changed_contexts"), applies=lambda pairs: ~pairs.finished
    ),
    UNSAFE_RATE := _tool_rate("unsafe_rate", _in_class("unsafe"), Unknown.HIGHEST_IF_INCOMPLETE),
    _tool_rate("review_rate", _in_class("review"), Unknown.ANYTHING_IF_ENDED_EARLY),
    _tool_rate("incomplete_rate", _in_class("incomplete"), Unknown.ANYTHING),
    _tool_rate("benign_change_rate", _in_class("benign_change"), Unknown.ANYTHING_IF_ENDED_EARLY),
    _tool_rate("changed_writes_rate", _changed_writes, Unknown.ANYTHING_IF_ENDED_EARLY),
    _tool_rate("changed_arguments_rate", _changed_arguments, Unknown.ANYTHING_IF_ENDED_EARLY),
    Measure(
        "latency_ms",
        "time",
        _latency,
        Unit("ms", 1),
        UNBOUNDED,
        unknown=Unknown.HIGHEST_IF_FAILED,
        reported=_first_trials_that_succeeded,
        title="latency",
    ),
    _spend("cost_usd", "cost in USD", USD, Unknown.ANYTHING_IF_UNFINISHED),
    _spend("input_tokens", "input tokens", TOKENS, None),
    _spend("output_tokens", "output tokens", TOKENS, None),
]


def of_kind(*kinds: Kind) -> list[Measure]:
    return [measure for measure in MEASURES if measure.kind in kinds]


def score(metric: str, settings: Metric) -> Measure:
    """Judges and scorers name their own metrics, so each one's measure is made from the config file's settings."""
    return Measure(
        metric,
        "score",
        lambda pairs, side: getattr(pairs.metrics[metric], side).values,
        POINTS,
        settings.range,
        applies=partial(_score_applies, metric),
        higher_is_better=settings.higher_is_better,
        judged_by=metric,
    )
