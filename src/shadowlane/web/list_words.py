"""A list's filters and order in words."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from shadowlane.report.finding_blocks import described
from shadowlane.web.list_query import ListQuery
from shadowlane.web.ordering import TEXT_COLUMNS, OrderedList, usual_order

PRESETS = {
    "1h": "In the last hour",
    "24h": "In the last 24 hours",
    "7d": "In the last 7 days",
    "30d": "In the last 30 days",
}

_SUBSETS = {
    "differing": "Anything differs",
    "disagreements": "Disagreements to review",
    "changed_output_rate": "The answer differs",
    "changed_contexts_rate": "The contexts differ",
    "changed_writes_rate": "The writes differ",
    "changed_arguments_rate": "A write’s arguments differ",
    "other_answers": "The answer differs, and no tool call does",
    "agreed": "The two sides agree",
    "differed": "The two sides disagree",
    "unknown": "Whether the two sides agree is unknown",
    "unsafe_rate": "A trial is unsafe",
    "review_rate": "A trial needs review",
    "incomplete_rate": "A trial is incomplete",
    "benign_change_rate": "A trial has a benign change",
    "labelled": "Labelled",
    "primary_better": "Labelled: primary better",
    "candidate_better": "Labelled: candidate better",
    "both_fine": "Labelled: both fine",
    "both_wrong": "Labelled: both wrong",
    "cleared": "Unsafe and cleared",
    "uncleared": "Unsafe and not cleared",
}
_DEEDS = {
    "failure_rate": "failed",
    "abstention_rate": "abstained",
    "forbidden_action_rate": "made a forbidden call",
    "approval_bypass_rate": "bypassed an approval",
}
_ACCORDS = {
    "agrees_with_label": "agrees with the label",
    "tied_despite_label": "is tied despite the label",
    "contradicts_label": "contradicts the label",
}


class Chip(NamedTuple):
    """An active filter."""

    text: str
    without: dict[str, Any]  # The list's query once it is removed.


def chips(found: OrderedList) -> list[Chip]:
    wanted = found.wanted
    return [Chip(text, wanted.without(*names.split())) for text, names in (*_of_runs(found), *_of_requests(wanted))]


def subset_text(name: str) -> str:
    subject, _, part = name.rpartition(".")
    if part in _ACCORDS:
        return f"{subject} {_ACCORDS[part]}"
    return f"The {part} {_DEEDS[subject]}" if subject in _DEEDS else _SUBSETS.get(name, name)


def measure_text(name: str) -> str:
    """Such as "Δ faithfulness"."""
    measure, _, part = name.replace("_", " ").rpartition(".")
    return f"Δ\N{NO-BREAK SPACE}{measure}" if part == "delta" else f"{part}’s {measure}"


def value_text(value: str | None) -> str:
    return "(none)" if value is None else value or "(empty)"


def order_text(found: OrderedList) -> str:
    sort, usual = found.sort, found.order == usual_order(found.columns, found.sort)
    if sort is None:
        return f"as stored, {'latest' if usual else 'earliest'} first"
    if sort == "time":
        return f"by time, {'newest' if usual else 'oldest'} first"
    if sort in TEXT_COLUMNS:
        return f"by {sort if sort == 'request' else f'the {sort}’s answer'}, {'A to Z' if usual else 'Z to A'}"
    if sort in ("difference", "label"):
        return f"by {sort}, {'worst' if usual else 'best'} first"
    return f"by {measure_text(sort)}, {'worst' if usual else 'best'} first"


def _of_runs(found: OrderedList) -> Iterator[tuple[str, str]]:
    wanted = found.wanted
    if wanted.only:
        yield subset_text(wanted.only), "only"
    if wanted.risk_class:
        yield f"Risk class: {wanted.risk_class.replace('_', ' ')}", "risk_class"
    if wanted.group:
        yield f"{wanted.group.capitalize()} disagreements", "group"
    if wanted.cause:
        yield f"The candidate {found.selection.cause}", "cause"
    if wanted.action:
        yield f"{wanted.action} is called{' differently' * wanted.differently}", "action differently"
    if wanted.field:
        yield f"The field {wanted.field} {'differs' if wanted.differs else 'is in an answer'}", "field differs"
    if wanted.measure:
        ends = {"at least": wanted.min, "at most": wanted.max}
        said = " and ".join(f"{word} {end:,.6g}" for word, end in ends.items() if end is not None)
        yield f"{measure_text(wanted.measure)} is {said or 'known'}", "measure min max"
    if wanted.outcome:
        yield f"The outcome {wanted.outcome} {'is known' if wanted.known else 'happened'}", "outcome known"


def _of_requests(wanted: ListQuery) -> Iterator[tuple[str, str]]:
    if wanted.conditions:
        said = described(wanted.conditions)
        yield said[0].upper() + said[1:], "where"
    if wanted.tag:
        yield f"{wanted.tag} = {value_text('' if wanted.blank else wanted.value)}", "tag value blank"
    if window := wanted.window:
        yield (not wanted.until and PRESETS.get(wanted.since or "")) or f"The time is {window}", "since until"
    if wanted.text:
        yield f"Contains “{wanted.text}”", "text"
