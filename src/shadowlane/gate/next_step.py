"""The one thing to do next about a candidate, from its figures and from what the gate said of them."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, get_args

from shadowlane.analysis.findings.harms import COVERAGE
from shadowlane.analysis.results import Comparison, Finding, MetricResult
from shadowlane.analysis.tool_calls import IN_THE_CALLS
from shadowlane.gate.gate import Checked
from shadowlane.gate.units import name_of
from shadowlane.report.format import count
from shadowlane.report.warnings import mostly_failing

# Of all the steps that fit, the first in this order is the next.
Kind = Literal[
    "fix_requirement", "reject", "mend", "clear", "look", "score", "label", "unblock", "wait", "require", "promote"
]


class Step(NamedTuple):
    kind: Kind
    text: str
    command: Sequence[str] = ()  # The words after `shadowlane`, without those that name the experiment and the store.


FIX_REQUIREMENT = Step("fix_requirement", "Correct the requirement under [gate] in the config file, and run", ["gate"])
NO_PAIRS = Step("wait", "Wait for pairs. This says what became of every request:", ["status"])
WIDEN = Step("wait", "Wait for pairs, or widen the window.")
_LABEL = Step("label", "Label the disagreements in blind review.", ["ui"])


def next_step(judged: Sequence[tuple[Comparison, Checked | None]]) -> Step:
    """For one candidate's comparisons. It has several if the primary had several versions."""
    steps = [step for c, checked in judged for step in _steps(c, checked)]
    return min(steps, key=lambda step: get_args(Kind).index(step.kind))


def _steps(c: Comparison, checked: Checked | None) -> Iterator[Step]:
    if mostly_failing(c):
        yield Step("mend", "Fix the candidate's failures, and run the new version.")
    if uncleared := c.decisions.unsafe - c.cleared:
        pairs = count(uncleared, "unsafe pair")
        yield Step("clear", f"Read the {pairs}. Clear any that is harmless, or fix the candidate.", ["ui"])
    if open_findings := [each for each in c.findings if not _is_accepted(each, checked)]:
        which = (
            "the first finding" if (first := open_findings[0]) is c.findings[0] else f"the finding on {first.measure}"
        )
        yield Step("look", f"Read the pairs of {which}, and decide whether that loss is acceptable.", ["ui"])
    elif checked and checked.held_by_slices:
        yield Step("look", "Read the pairs of the slice that the gate names, and fix or accept it.", ["ui"])
    yield from _with_gate(c, checked) if checked else _without_gate(c)


def _is_accepted(finding: Finding, checked: Checked | None) -> bool:
    """The user has accepted the slices that break a requirement on its measure."""
    if checked is None or checked.held_by_slices:
        return False
    measure = finding.measure.removesuffix(COVERAGE)
    return any(each.broken_in and f"{name_of(each.requirement)}.".startswith(f"{measure}.") for each in checked.checks)


def _with_gate(c: Comparison, checked: Checked) -> Iterator[Step]:
    failed = [each for each in checked.checks if each.result == "fail"]
    undecided = [each for each in checked.checks if each.result == "undecided"]
    if checked.result == "pass":
        if worse := [name for name in _proven_worse(c) if f"{name}.delta" in checked.not_required]:
            text = f"No requirement covers the loss on {', '.join(worse)}. Add one under [gate] before you promote it."
            yield Step("require", text)
        text = "Start a small rollout. To record why, write a '# reason' after each requirement, and run:"
        command = ["gate", "--candidate", c.candidate, "--decision", "decision.json"]
        yield Step("promote", text, command)
    elif any(name_of(each.requirement) != "unsafe_rate.uncleared" for each in failed) or (
        failed and c.cleared == c.decisions.unsafe
    ):
        yield Step("reject", "Reject this version. A new version is judged on its own pairs.")
    elif undecided and all(each.pairs_needed and not each.proxy for each in undecided):
        yield _wait(max(each.pairs_needed or 0 for each in undecided))
    else:
        yield Step("unblock", "See why the gate is undecided, and what would decide it:", ["gate"])
    for check in undecided:
        name, contradicted = name_of(check.requirement), check.label_check and check.label_check.contradiction
        if contradicted or (name.startswith("preference_rate") and _can_label(c)):
            yield _LABEL
        # The gate knows which judge and options a metric needs.
        yield from (Step("score", f"Score for {name}. {note}") for note in check.notes if "`shadowlane score" in note)


def _without_gate(c: Comparison) -> Iterator[Step]:
    scored = {name: each for name, each in c.metrics.items() if each.n}
    checks = [each.label_check for each in scored.values() if each.verdict != "undecided" or each.withheld]
    if worse := list(_proven_worse(c)):
        yield Step("mend", f"Reject this version or fix it, unless its loss on {', '.join(worse)} is acceptable.")
    if not (scored or c.tools or c.labels):
        yield Step("score", "Score both sides:", ["score"])
    if scored and all(each.proxy for each in scored.values()) and not c.labels:
        yield Step("score", "A rough judge gives no verdict, so score with a model:", ["score", "--judge", "MODEL"])
    if _can_label(c) and (not (scored or c.labels) or any(each and each.result != "agrees" for each in checks)):
        yield _LABEL
    if all(each.verdict == "undecided" for each in scored.values()):
        for each in filter(_can_score_more, scored.values()):
            yield Step(
                "score", "Score more pairs:", ["score", *["--pairwise"] * bool(each.pairwise), "--judge", "MODEL"]
            )
    needed = [each.pairs_needed for each in scored.values() if each.pairs_needed and not each.proxy]
    if needed and all(each.verdict == "undecided" for each in scored.values()):
        yield _wait(min(needed))
    example = "failure_rate.delta <= 1%"
    yield Step(
        "require", "List what must hold under [gate] in the config file. To try one:", ["gate", "--require", example]
    )


def _can_score_more(result: MetricResult) -> bool:
    """A model judge has not seen every pair. Where it gave a reason for a missing score, it has."""
    refused = sum(sum(side.values()) for side in result.unscored.both)
    unseen = result.not_drawn or result.missing.get("unscored", 0) > refused
    return bool(unseen and result.label_check and not (result.proxy or result.withheld))


def _proven_worse(c: Comparison) -> Iterator[str]:
    yield from (name for name, each in c.metrics.items() if each.verdict == "worse")
    yield from (name for name, each in c.rates.items() if each.anytime_interval and each.anytime_interval[0] > 0)


def _can_label(c: Comparison) -> bool:
    if c.labels:
        return any(group.labelled < group.pairs for group in c.labels.groups.values())
    other_calls = c.tools is not None and not IN_THE_CALLS.isdisjoint(c.tools.reasons)
    return bool(other_calls or c.disagreements["changed_output_rate"].candidate)


def _wait(pairs: int) -> Step:
    return Step("wait", f"Wait for about {count(pairs, 'more pair')}.")
