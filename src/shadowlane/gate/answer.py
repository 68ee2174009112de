"""What a report opens with: the gate's result, what is better and worse, the findings, and the next step."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from shadowlane.analysis.experiment import ExperimentData
from shadowlane.analysis.results import Comparison, Interval, Named
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError
from shadowlane.gate.gate import MEND_SLICES, Check, Checked, Gate, about_slices, chosen, gate
from shadowlane.gate.layout import gate_blocks
from shadowlane.gate.next_step import FIX_REQUIREMENT, NO_PAIRS, WIDEN, Step, next_step
from shadowlane.gate.requirements import field_paths, parse_all
from shadowlane.gate.units import figures_of, name_of
from shadowlane.report.blocks import Block, Gap, Group, Heading, Note
from shadowlane.report.format import against, comparison_link, count
from shadowlane.report.layout import leading
from shadowlane.report.schema import Report
from shadowlane.report.standing import Standing, standing, standing_blocks


class Answer(NamedTuple):
    gate: Gate | None  # None if the config has no requirements, or the gate refuses one.
    refusal: str | None  # The gate's reason for that.
    standings: list[Standing]  # One for each comparison of a candidate's newest version.
    steps: dict[str, Step]  # By candidate. A step that is about them all is under "".
    windowed: bool = False


def required_fields(config: Config) -> list[str]:
    """The paths that an experiment must be read with, for its answer to be the gate's."""
    with suppress(ShadowlaneError):  # The answer tells of a requirement that cannot be read.
        return field_paths(parse_all(config.gate.require))
    return []


def answer_of(report: Report, data: ExperimentData, config: Config) -> Answer:
    result, refusal = None, None
    try:
        if requirements := parse_all(config.gate.require):
            judged = chosen(data, primary=None, candidate=None)
            result = gate(report.experiment, judged, config, requirements, config.gate.accept)
    except ShadowlaneError as error:
        refusal = str(error)
    checked = {_names(each): each for each in result.comparisons} if result else {}
    missing = {(*each.pairs.primary_variant, *each.pairs.candidate_variant): each.missing for each in data.comparisons}
    shown = leading(report.comparisons)
    by_candidate: defaultdict[str, list[tuple[Comparison, Checked | None]]] = defaultdict(list)
    for c in shown:
        if c.newest and not c.control:
            by_candidate[c.candidate].append((c, checked.get(_names(c))))
    steps = {name: next_step(its) for name, its in by_candidate.items()}
    steps = (
        {"": FIX_REQUIREMENT}
        if refusal
        else steps or {"": WIDEN if data.window and data.window.records_outside else NO_PAIRS}
    )
    standings = [standing(c, complete=not any(missing[_names(c)]), cost=_cost(checked.get(_names(c)))) for c in shown]
    return Answer(result, refusal, standings, steps, data.window is not None)


def _cost(checked: Checked | None) -> Interval | None:
    checks = checked.checks if checked else []
    return next((each.anytime_interval for each in checks if name_of(each.requirement) == "cost_usd.delta"), None)


def without_text(answer: Answer) -> Answer:
    """The gate's notes and refusals can name a user's tags and fields."""
    result = answer.gate and answer.gate.replace(
        comparisons=[
            each.replace(notes=[MEND_SLICES] * each.held_by_slices, checks=[_unnamed(check) for check in each.checks])
            for each in answer.gate.comparisons
        ]
    )
    return answer._replace(gate=result, refusal=answer.refusal and "`shadowlane gate` says why.")


def _unnamed(check: Check) -> Check:
    return check.replace(notes=[], broken_in=[each.replace(where={}) for each in check.broken_in])


def answer_blocks(answer: Answer, arguments: Callable[[str], Sequence[str]] = lambda command: ()) -> Iterator[Block]:
    """`arguments` gives the words that point a command at the same experiment, store and config file."""
    if answer.refusal:
        yield from (Heading("Gate not run: it refuses a requirement"), Note(answer.refusal, "plain"))
    if answer.gate:
        yield next(gate_blocks(answer.gate))
        for each in answer.gate.comparisons:
            yield from _unmet(each, named=len(answer.gate.comparisons) > 1)
    for found in answer.standings:
        c = found.comparison
        role = ", the control" if c.control else "" if c.newest else ", an older version"
        heading = Heading(f"In {count(c.pairs, 'pair')}, {against(c)}{role}")
        yield Group([heading, *standing_blocks(found)], where=comparison_link(c))
    if not answer.standings:
        yield Heading("No pairs lie in the window." if answer.windowed else "No pairs are stored yet.")
    if len(answer.standings) > 1:
        yield Gap()
    for name, step in answer.steps.items():
        yield Note(f"Next{f' for {name}' if len(answer.steps) > 1 else ''}: {step.text}", "plain")
        if step.command:
            command, *flags = step.command
            yield Note(shlex.join(["shadowlane", command, *arguments(command), *flags]), "command")


def _unmet(checked: Checked, named: bool) -> Iterator[Note]:
    if named:
        yield Note(f"{against(checked)}: {checked.result}.", "plain")
    unmet = [each for each in checked.checks if each.result != "pass"]
    for each in unmet:
        figures = figures_of(each.requirement, each.value, each.anytime_interval) if each.n else "not measured"
        figures += f", tested as {each.tested_as}" if each.tested_as and each.n else ""
        yield Note(f"{each.requirement}: {each.result}, {figures}.", "item" if named else "plain")
    # Where every check passes, the notes say what holds the pass back.
    if not unmet and checked.result != "pass":
        notes = checked.notes
    else:
        notes = about_slices(checked.checks) + [MEND_SLICES] * checked.held_by_slices
    yield from (Note(note, "item" if named else "plain") for note in notes)


def _names(c: Named) -> tuple[str, str | None, str, str | None]:
    return c.primary, c.primary_version, c.candidate, c.candidate_version
