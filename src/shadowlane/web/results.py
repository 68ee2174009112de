"""A comparison's result as a colour and a few words. It restates the answer, and decides nothing itself."""

from typing import Literal, NamedTuple, cast

from shadowlane.gate.answer import Answer
from shadowlane.gate.gate import Checked, Gate
from shadowlane.gate.layout import gate_blocks
from shadowlane.gate.next_step import Step
from shadowlane.report.blocks import Heading
from shadowlane.report.standing import Standing
from shadowlane.report.warnings import mostly_failing

# Only a passed gate is green.
Colour = Literal["green", "red", "amber", "blue", "grey"]

_NO_REQUIREMENTS = "no requirements are set, so no gate has decided whether to ship it."


class Result(NamedTuple):
    colour: Colour
    title: str
    meaning: str  # It follows the title, after a colon.
    standing: Standing
    checked: Checked | None
    step: Step | None


def results(answer: Answer) -> list[Result]:
    gated = answer.gate.comparisons if answer.gate else []
    by_names = {(each.primary, each.primary_version, each.candidate, each.candidate_version): each for each in gated}
    found = []
    for standing in answer.standings:
        c = standing.comparison
        checked = by_names.get((c.primary, c.primary_version, c.candidate, c.candidate_version))
        step = answer.steps.get(c.candidate) or answer.steps.get("")
        found.append(Result(*_words(answer, standing, checked, step), standing, checked, step))
    return found


def _words(answer: Answer, standing: Standing, checked: Checked | None, step: Step | None) -> tuple[Colour, str, str]:
    c = standing.comparison
    if answer.refusal:
        return "amber", "Gate not run", f"it refuses a requirement. {answer.refusal}"
    if c.control:
        return "grey", "Control only", "no candidate has a pair yet."
    if not c.newest:
        return "grey", "Older version", "the newest version has no pair yet."
    if answer.gate and checked:
        return _of_gate(answer.gate, checked, step)
    if mostly_failing(c):
        return "red", "Mostly failing", _NO_REQUIREMENTS
    if standing.better:
        mixed = standing.worse or c.findings
        return ("amber", "Better and worse", _NO_REQUIREMENTS) if mixed else ("blue", "Better", _NO_REQUIREMENTS)
    if c.decisions.unsafe and len(standing.worse) == 1:  # They prove no loss, and the headline says so.
        if c.cleared < c.decisions.unsafe:
            return "red", "Unsafe pairs", _NO_REQUIREMENTS
    elif standing.worse:
        return "red", "Worse", _NO_REQUIREMENTS
    return ("amber", "Worse in places", _NO_REQUIREMENTS) if c.findings else ("grey", "Undecided", _NO_REQUIREMENTS)


def _of_gate(gate: Gate, checked: Checked, step: Step | None) -> tuple[Colour, str, str]:
    """In the words that `shadowlane gate` would have for this comparison alone."""
    heading = cast(Heading, next(gate_blocks(gate.replace(result=checked.result, comparisons=[checked]))))
    title, _, why = heading.text.partition(": ")
    if checked.result == "fail":
        return "red", title, f"{why}. Do not ship it."
    if checked.result == "undecided":
        return "amber", title, f"{why}. Do not ship it yet."
    if step and step.kind == "promote":
        return "green", title, f"{why}."
    return "amber", f"{title}, with a caveat", f"{why}, but take the next step before you ship it."
