"""What a candidate's run did differently, in its tool calls and in the fields of its output."""

from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import msgspec

from shadowlane.actions.arguments import identity
from shadowlane.diffing.alignment import Aligned
from shadowlane.diffing.diff import Diff, counterpart, is_model, redaction_may_explain, write_dangers
from shadowlane.diffing.fields import ABSENT, Field, inner_values
from shadowlane.diffing.outputs import equal
from shadowlane.diffing.paths import Every
from shadowlane.record import Run, ToolStep
from shadowlane.store.differences import text_change

_LONGEST_NAME, _LONGEST_VALUE = 100, 60


class Rank(IntEnum):
    """Where a change goes in a list of causes."""

    UNSAFE = 0  # It makes a pair unsafe.
    USUAL = 1
    READ = 2  # Another read, which alone would not make a pair differ.


class Change(NamedTuple):
    """One thing that happened, in terms that many runs can share."""

    kind: str
    subject: str = ""  # A tool, a field or a type of error.
    detail: tuple[str, ...] = ()  # It may be a user's text. The change is still true without it.
    rank: Rank = Rank.USUAL


def shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."


def call_changes(found: Diff, primary: Run, candidate: Run) -> list[Change]:
    changes = list(_whole_run(found, candidate))
    by_tool: dict[str, list[Aligned]] = {}
    for call in found.calls:
        if step := call[2] or call[1]:
            by_tool.setdefault(step.action, []).append(call)
    primary_steps = counterpart(primary, candidate)
    for tool, calls in by_tool.items():
        turns = [before.turn for _, before, _ in calls if before]
        if is_model(candidate):  # `calls` lacks the turns after the one in which it failed.
            turns = [step.turn for step in primary_steps if step.action == tool]
        if kinds := list(_of_tool(calls, turns, candidate)):
            rank = _rank(found, calls, primary_steps, candidate)
            changes += (Change(kind, shortened(tool), detail, rank) for kind, detail in kinds)
    return list(dict.fromkeys(changes))


def field_changes(whole: Field, before: Any, after: Any, differing: int) -> list[Change]:
    """For two outputs that differ, as data, and the bits of the fields at which they do.

    A record's summary says how two plain texts differ, but not their words.
    """
    if (before is None or isinstance(before, str)) and (after is None or isinstance(after, str)):
        old, new = short_json(before), short_json(after)
        return [Change("word", "", (old, new))] if old and new and text_change(before, after) == "word" else []
    return list(dict.fromkeys(_of_field(whole, before, after, differing)))


def _whole_run(found: Diff, candidate: Run) -> Iterator[Change]:
    if "reordered" in found.reasons:
        yield Change("reorders_writes")
    if effects := candidate.effects:
        if effects.blocked:
            yield Change("blocked", rank=Rank.UNSAFE)
        if effects.external_writes or effects.approvals or effects.publishes:
            yield Change("effect", rank=Rank.UNSAFE)


def _rank(found: Diff, calls: list[Aligned], primary_steps: list[ToolStep], candidate: Run) -> Rank:
    """For the calls of one tool."""
    steps = [step for _, before, after in calls if (step := after or before)]
    if all(step.side_effect == "read" and not (step.invalid or _is_denied(step)) for step in steps):
        return Rank.READ
    if found.risk_class != "unsafe":
        return Rank.USUAL
    new = [after for match, _, after in calls if match in ("new", "changed") and after and after.side_effect == "write"]
    dangers = write_dangers(new, primary_steps, candidate.steps, is_model(candidate))
    return Rank.UNSAFE if dangers & found.reasons else Rank.USUAL


def _is_denied(step: ToolStep) -> bool:
    return bool(step.policy and step.policy.result == "deny" and not step.policy.saw_redacted)


def _of_tool(calls: list[Aligned], turns: list[int], candidate: Run) -> Iterator[tuple[str, tuple[str, ...]]]:
    """`turns` are those in which the primary called the tool.

    A model candidate has the primary's history at each turn, so the primary's earlier calls count as its own.
    """
    stepwise = is_model(candidate)
    new, left_out = list[ToolStep](), list[ToolStep]()
    for match, before, after in calls:
        if match in ("same", "cosmetic"):
            continue
        if candidate.saw_redacted and redaction_may_explain(match, before, after):
            yield "redacted", ()
        elif after and after.invalid:
            yield "invalid_call", ()
        elif before and after:
            names = _arguments(before, after)
            yield from (("changes_argument", (name,)) for name in names)
            if not names:
                yield "other_call", ()
        elif after:
            new.append(after)
        elif before and (stepwise or not (candidate.error or candidate.stopped)):
            left_out.append(before)
        if after and _is_denied(after):
            yield "denied", ()
    early = [step for step in new if stepwise and turns and step.turn < min(turns)]
    if early:
        yield "calls_earlier", ()
    if extra := len(new) - len(early):
        yield "adds_tool" if not turns else "calls_twice" if len(turns) == extra == 1 else "calls_more", ()
        if not turns and not stepwise and len(new) == 2 and identity(new[0].args) == identity(new[1].args):
            yield "calls_twice", ()
    if left_out and not early:
        yield "calls_less" if any(after for _, _, after in calls) else "skips_tool", ()


def _arguments(before: ToolStep, after: ToolStep) -> list[str]:
    """The names of those that differ, and are not cosmetic."""
    if not (isinstance(before.args, dict) and isinstance(after.args, dict)):
        return []

    def value(step: ToolStep, name: str) -> bytes:
        return identity({name: step.args[name]} if name in step.args else {}, after.cosmetic, after.unordered)

    return [shortened(name) for name in before.args | after.args if value(before, name) != value(after, name)]


def _of_field(field: Field, before: Any, after: Any, differing: int) -> list[Change]:
    """At the deepest fields that account for the difference."""
    name = shortened(field.name)
    if before is ABSENT or after is ABSENT:
        return [Change("adds_field" if before is ABSENT else "drops_field", name)]
    if (was_empty := _is_empty(before)) != _is_empty(after):
        return [Change("filled" if was_empty else "empty", name)]
    if not (isinstance(before, (dict, list)) or isinstance(after, (dict, list))):
        if (old := short_json(before)) and (new := short_json(after)):
            return [Change("changes_value", name, () if Every.KEY in field.path else (old, new))]
        kind = text_change(before, after)
        return [Change(kind if kind and kind != "word" else "changes_value", name)]
    if type(before) is not type(after):
        return [Change("not_json" if isinstance(after, str) and not name else "changes_type", name)]
    if isinstance(before, list):
        if len(before) != len(after):
            return [Change("fewer_items" if len(after) < len(before) else "more_items", name)]
        if _items(before) == _items(after):
            return [Change("reorders_items", name)]
    deeper: list[Change] = []
    for inner, one, other in inner_values(field, before, after):
        if inner.bit & differing and not equal(one, other):  # One field stands for all the items of a list.
            deeper += _of_field(inner, one, other, differing)
    return deeper or [Change("changes_value", name)]


def _is_empty(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else not value and value in (None, [], {})


def _items(values: list[Any]) -> Counter[bytes]:
    return Counter(msgspec.json.encode(each, order="sorted") for each in values)


def short_json(value: Any) -> str | None:
    """The value as JSON, if it is a short one."""
    if isinstance(value, str) and len(value) > _LONGEST_VALUE:
        return None
    return text if len(text := msgspec.json.encode(value).decode()) <= _LONGEST_VALUE else None
