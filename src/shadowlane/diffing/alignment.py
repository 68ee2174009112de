"""Which of the candidate's calls answers to which of the primary's."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal

from shadowlane.actions.arguments import identity
from shadowlane.record import ToolStep

Match = Literal["same", "cosmetic", "changed", "new", "left_out"]
Aligned = tuple[Match, ToolStep | None, ToolStep | None]  # With the primary's call, then the candidate's.

_MOST_RIVALS = 20  # Keeps the time linear for an agent that loops.


def align(primary: Sequence[ToolStep], candidate: Sequence[ToolStep]) -> list[Aligned]:
    """Equal calls pair up first, as multisets. Those left over pair up by tool, with the closest arguments."""
    aligned: list[Aligned] = []
    waiting: dict[str, list[ToolStep]] = {}
    for step in primary:
        waiting.setdefault(step.action, []).append(step)
    rest = _twins(waiting, candidate, aligned, "same", exact=True)
    if any(step.unordered for step in rest):
        rest = _twins(waiting, rest, aligned, "same")
    if any(step.cosmetic for step in rest):
        rest = _twins(waiting, rest, aligned, "cosmetic")
    for step in rest:
        if not (rivals := waiting.get(step.action)):
            aligned.append(("new", None, step))
            continue
        at = 0
        if len(rivals) > 1 and step.side_effect == "write":
            distances = [len(changed_paths(rival.args, step.args, step.unordered)) for rival in rivals[:_MOST_RIVALS]]
            at = distances.index(min(distances))
        rival = rivals.pop(at)
        # Playback knew the tool's defaults, which a call from a log or an older schema leaves out.
        replayed = step.source == "recorded" and rival.schema_version != step.schema_version
        aligned.append((_replayed(rival, step) if replayed else "changed", rival, step))
    aligned += [("left_out", step, None) for steps in waiting.values() for step in steps]
    return aligned


def changed_paths(before: Any, after: Any, unordered: Collection[str] = ()) -> list[str]:
    """Such as `items[2].amount`, or `items[].amount` if `unordered` names `items`."""
    return [path.removeprefix(".") for path in _paths(before, after, "", unordered)]


def _twins(
    waiting: dict[str, list[ToolStep]],
    steps: Sequence[ToolStep],
    aligned: list[Aligned],
    match: Match,
    *,
    exact: bool = False,
) -> list[ToolStep]:
    """Moves each step that has an equal in `waiting` to `aligned`, and returns the others."""
    rest: list[ToolStep] = []
    keys: dict[str, list[bytes]] = {}
    for step in steps:
        if rivals := waiting.get(step.action):
            ignoring = step.cosmetic if match == "cosmetic" else ()
            unordered = () if exact else step.unordered
            if (known := keys.get(step.action)) is None:
                known = keys[step.action] = [identity(rival.args, ignoring, unordered) for rival in rivals]
            if (key := identity(step.args, ignoring, unordered)) in known and _alike(
                rivals[at := known.index(key)], step
            ):
                del known[at]
                aligned.append((match, rivals.pop(at), step))
                continue
        rest.append(step)
    return rest


def _alike(before: ToolStep, after: ToolStep) -> bool:
    """Whether two calls whose stored arguments are equal were the same proposal."""
    if before.invalid != after.invalid:
        return False
    if not before.policy or not after.policy or before.policy.version != after.policy.version:
        return True
    # Playback saw the arguments before `redact` did, and would have answered the same write.
    unanswered = after.side_effect == "write" and not (after.source or after.error)
    if unanswered and before.source == "executed" and after.schema_version == before.schema_version is not None:
        return False
    return before.policy.result == after.policy.result  # The policy may tell them apart by a note or a confidence.


def _replayed(given: ToolStep, filled: ToolStep) -> Match:
    if not (isinstance(given.args, dict) and isinstance(filled.args, dict)):
        return "changed"
    changed = {
        name
        for name, value in given.args.items()
        if identity({name: value}, (), filled.unordered)
        != identity({name: filled.args.get(name)}, (), filled.unordered)
    }
    return "same" if not changed else "cosmetic" if changed.issubset(filled.cosmetic) else "changed"


def _paths(before: Any, after: Any, path: str, unordered: Collection[str] = ()) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        for name in before | after:
            inner = f"{path}.{name}"
            if name not in before or name not in after:
                yield inner
            elif name in unordered and isinstance(before[name], list) and isinstance(after[name], list):
                yield from sorted(set(_item_paths(before[name], after[name], f"{inner}[]")))
            else:
                yield from _paths(before[name], after[name], inner)
    elif isinstance(before, list) and isinstance(after, list):
        for at, (one, other) in enumerate(zip(before, after, strict=False)):
            yield from _paths(one, other, f"{path}[{at}]")
        yield from (f"{path}[{at}]" for at in range(*sorted((len(before), len(after)))))
    elif (type(before) is not type(after) or before != after) and identity(before) != identity(after):
        yield path or "(all)"


def _item_paths(before: list[Any], after: list[Any], path: str) -> Iterator[str]:
    """Equal items cancel out, and each of the others is set against the closest that is left."""
    items = {identity(item): item for item in (*before, *after)}
    had, has = Counter(map(identity, before)), Counter(map(identity, after))
    # Sorted, so that the paths do not tell a blind reviewer which side is the primary.
    keys, rivals = sorted([sorted((had - has).elements()), sorted((has - had).elements())])
    if len(keys) != len(rivals):
        yield path
    for key in keys[: len(rivals)]:
        found = [list(_paths(items[key], items[rival], path)) for rival in rivals[:_MOST_RIVALS]]
        yield from (closest := min(found, key=len))
        del rivals[found.index(closest)]
