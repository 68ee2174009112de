"""Two runs side by side, as plain data for a page. A blind view holds nothing that only a candidate's run would."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from shadowlane.actions.arguments import identity
from shadowlane.diffing.alignment import Aligned, changed_paths
from shadowlane.diffing.diff import REASONS, Diff, counterpart, diff
from shadowlane.diffing.fields import ABSENT
from shadowlane.diffing.outputs import same
from shadowlane.llm.compared import compared_outputs
from shadowlane.record import Effects, Record, Run, ToolStep
from shadowlane.scoring.lexical import verdicts
from shadowlane.scoring.sample import Sample, answer_of, question_text
from shadowlane.store.explanations import Explained
from shadowlane.web.answers import Answers, brief, compared
from shadowlane.web.badges import badge
from shadowlane.web.texts import Shown, as_shown, literal, marked

MOST_CALLS = 200

_MOST_TITLE_CHARS = 160


class Argument(NamedTuple):
    name: str
    value: Shown


class Call(NamedTuple):
    step: ToolStep
    arguments: list[Argument]
    result: str | None


class CallRow(NamedTuple):
    match: str  # "same", "cosmetic", "changed", "alone", or "later" for one that the candidate never got to.
    calls: list[Call | None]
    paths: list[str]


class Context(NamedTuple):
    text: str
    ranks: list[int | None]


class Failure(NamedTuple):
    """Why a run has no answer."""

    why: str
    stopped: bool  # Playback ended it, which is no fault of its own.
    returned: str  # What a failed run returned all the same, such as a reply that was cut off.


class SideBySide(NamedTuple):
    """All that a page shows of two runs. Every list of two is the left side, then the right."""

    found: Diff
    badge: str
    question: str
    reasons: list[str]
    inputs: dict[str, str]
    answers: Answers | None  # None if a blind view must leave them out.
    failures: list[Failure | None]
    contexts: list[Context] | None
    rows: list[CallRow]
    more_calls: int
    ruled: bool  # Whether the calls' classes and rulings may be shown.
    explained: Sequence[Explained] = ()  # What judges said. It names the sides, and would sway a reviewer.

    @property
    def title(self) -> str:
        """The question in one line. A long one loses its middle, since it often ends in what it asks."""
        line, half = " ".join(self.question.split()) if self.inputs else "", _MOST_TITLE_CHARS // 2
        if len(line) <= _MOST_TITLE_CHARS:
            return line or "A request without a question"
        return f"{line[:half].rsplit(' ', 1)[0]} … {line[-half:].split(' ', 1)[-1]}"


def sides(
    record: Record,
    primary: Run,
    candidate: Run,
    ignore: Sequence[str] = (),
    *,
    blind: bool = False,
    swapped: bool = False,
) -> SideBySide:
    found = diff(primary, candidate)
    runs = [candidate, primary] if swapped else [primary, candidate]
    # Only a candidate is ever stopped, and only the primary's calls are all answered.
    cut_short = any(run.stopped or run.error for run in runs)
    pair = compared_outputs(primary, candidate)
    given = zip(runs, pair[::-1] if swapped else pair, strict=True)
    outputs = [ABSENT if run.stopped or run.error else output for run, output in given]
    claims = [[] if blind else _unsupported(record, run) for run in runs]
    hide_results = blind and (cut_short or (candidate.effects or Effects()).evidence == "no_code")
    rows = [_row(each, swapped, hide_results) for each in sorted(found.calls, key=_order)]
    if not blind:
        rows += [CallRow("later", [_call(step, None, step), None], []) for step in _later(found, primary, candidate)]
    known = [run.contexts is not None for run in runs]
    return SideBySide(
        found,
        badge(found.risk_class, runs, other_answer=not cut_short and not same(*pair, ignore)),
        as_question(record),
        [text for reason, (_, text) in REASONS.items() if reason in found.reasons],
        {name: as_shown(value) for name, value in _inputs(record.input).items()},
        None if blind and cut_short else compared(outputs, ignore, claims),
        [None if blind else _failure(run) for run in runs],
        _contexts(runs) if (all(known) and not cut_short if blind else any(known)) else None,
        rows[:MOST_CALLS],
        max(0, len(rows) - MOST_CALLS),
        not blind or len({_rulers(step) for call in found.calls for step in call[1:] if step}) < 2,
    )


def as_question(record: Record) -> str:
    return question_text(record.input) or as_shown(record.input)


def _inputs(given: dict[str, Any]) -> dict[str, Any]:
    """A chat's messages read better one by one."""
    messages = given.get("messages")
    if not (isinstance(messages, list) and all(isinstance(each, dict) and "role" in each for each in messages)):
        return given
    chat = {
        f"{n}. {each['role']}": each["content"] if each.keys() == {"role", "content"} else each
        for n, each in enumerate(messages, 1)
    }
    return chat | {name: value for name, value in given.items() if name != "messages"}


def _failure(run: Run) -> Failure | None:
    if run.error:
        why = as_shown(f"{run.error.type}: {run.error.message}".removesuffix(": "))
        return Failure(why, False, "" if run.output is None else as_shown(run.output))
    return Failure(brief(run), True, "") if run.stopped else None


def _unsupported(record: Record, run: Run) -> list[str]:
    if run.contexts is None or not (answer := answer_of(run)):
        return []
    sample = Sample(question=question_text(record.input), answer=as_shown(answer), contexts=run.contexts)
    return [verdict.claim.text for verdict in verdicts(sample) if not verdict.supported]


def _contexts(runs: list[Run]) -> list[Context]:
    ranks: dict[str, list[int | None]] = {}
    for side, run in enumerate(runs):
        for rank, text in enumerate(run.contexts or (), 1):
            both = ranks.setdefault(text, [None, None])
            both[side] = both[side] or rank
    ordered = sorted(ranks, key=lambda text: (min(filter(None, ranks[text])), text))
    return [Context(as_shown(text), ranks[text]) for text in ordered]


def _rulers(step: ToolStep) -> tuple[bool, str | None]:
    """A call from a log has no toolbox and often no policy, which would tell it from the other side's."""
    return step.schema_version is None, step.policy.version if step.policy else None


def _order(aligned: Aligned) -> list[tuple[int, bool, str, bytes]]:
    """The same whichever side is the candidate."""
    return sorted((step.turn, aligned[0] != "same", step.action, identity(step.args)) for step in aligned[1:] if step)


def _row(aligned: Aligned, swapped: bool, hide_results: bool) -> CallRow:
    match, before, after = aligned
    answered = [before if match == "same" else None] * 2 if hide_results else [before, after]
    calls = [
        _call(before, after, answered[0]) if before else None,
        _call(after, before, answered[1]) if after else None,
    ]
    paths = (
        sorted(changed_paths(before.args, after.args, {*before.unordered, *after.unordered}))
        if before and after
        else []
    )
    return CallRow(match if before and after else "alone", calls[::-1] if swapped else calls, paths)


def _call(step: ToolStep, other: ToolStep | None, answered: ToolStep | None) -> Call:
    own, others = _named(step), _named(other or step)
    unordered = {*step.unordered, *(other or step).unordered}
    arguments = []
    for name, value in sorted(own.items()):
        changed = name not in others or bool(changed_paths({name: value}, {name: others[name]}, unordered))
        arguments.append(Argument(name, _argument(value, others.get(name), changed)))
    if answered and answered.error:
        return Call(step, arguments, f"{answered.error.type}: {answered.error.message}")
    known = answered is not None and (answered.source is not None or answered.result is not None)
    return Call(step, arguments, as_shown(answered.result) if answered and known else None)


def _argument(value: Any, other: Any, changed: bool) -> Shown:
    """There may be hundreds, so two texts are compared only at their start and their end."""
    if isinstance(value, str) and (isinstance(other, str) or not changed):
        return marked([value, other if changed else value], most_words=0)[0]
    return literal(value, changed=changed)


def _named(step: ToolStep) -> dict[str, Any]:
    return step.args if isinstance(step.args, dict) else {"(not a mapping)": step.args}


def _later(found: Diff, primary: Run, candidate: Run) -> list[ToolStep]:
    shown = Counter(before.turn for _, before, _ in found.calls if before)
    primary_steps = counterpart(primary, candidate)
    turns = Counter(step.turn for step in primary_steps) - shown
    matched = [(before.turn, before.action, before.args) for _, before, _ in found.calls if before]
    return [step for step in primary_steps if turns[step.turn] and (step.turn, step.action, step.args) not in matched]
