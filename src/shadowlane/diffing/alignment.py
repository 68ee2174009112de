"""Which of the candidate's calls answers to which of the primary's."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from operator import attrgetter
from typing import Any, Literal

from msgspec.json import encode

from shadowlane.actions.arguments import identity
from shadowlane.diffing.paths import Every, Path, written
from shadowlane.record import ToolStep

Match = Literal["same", "cosmetic", "changed", "new", "left_out"]
Aligned = tuple[Match, ToolStep | None, ToolStep | None]  # With the primary's call, then the candidate's.

_MOST_RIVALS = 20  # Keeps the time linear for an agent that loops.
_CALL = attrgetter("action", "args")


def align(primary: Sequence[ToolStep], candidate: Sequence[ToolStep]) -> list[Aligned]:
    """Equal calls pair up first, as multisets. Those left over pair up by tool, with the closest arguments."""
    if _all_same(primary, candidate):  # As most pairs are. The steps below would find the same, but more slowly.
        return [("same", before, after) for before, after in zip(primary, candidate, strict=True)]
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
    return [written(path) or "(all)" for path in differing_paths(before, after, _identical, (), unordered)]


def _all_same(primary: Sequence[ToolStep], candidate: Sequence[ToolStep]) -> bool:
    """Whether the two made the same calls in the same order."""
    had, has = list(map(_CALL, primary)), list(map(_CALL, candidate))
    # Python's own == takes True for 1, and the texts do not.
    return had == has and encode(had) == encode(has) and all(map(_alike, primary, candidate))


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


def differing_paths(
    before: Any, after: Any, alike: Callable[[Any, Any], bool], path: Path = (), unordered: Collection[str] = ()
) -> Iterator[Path]:
    """Of arguments or of outputs. `alike` compares two values that are not both objects or both lists."""
    if isinstance(before, list) and isinstance(after, list):
        before, after = dict(enumerate(before)), dict(enumerate(after))
    if isinstance(before, dict) and isinstance(after, dict):
        for step in before | after:
            inner = (*path, step)
            if step not in before or step not in after:
                yield inner
            elif step in unordered and isinstance(before[step], list) and isinstance(after[step], list):
                yield from sorted(set(_item_paths(before[step], after[step], (*inner, Every.ITEM))), key=written)
            else:
                yield from differing_paths(before[step], after[step], alike, inner)
    elif not alike(before, after):
        yield path


def _identical(before: Any, after: Any) -> bool:
    return (type(before) is type(after) and before == after) or identity(before) == identity(after)


def _item_paths(before: list[Any], after: list[Any], path: Path) -> Iterator[Path]:
    """Equal items cancel out, and each of the others is set against the closest that is left."""
    items = {identity(item): item for item in (*before, *after)}
    had, has = Counter(map(identity, before)), Counter(map(identity, after))
    # Sorted, so that the paths do not tell a blind reviewer which side is the primary.
    keys, rivals = sorted([sorted((had - has).elements()), sorted((has - had).elements())])
    if len(keys) != len(rivals):
        yield path
    for key in keys[: len(rivals)]:
        found = [list(differing_paths(items[key], items[rival], _identical, path)) for rival in rivals[:_MOST_RIVALS]]
        yield from (closest := min(found, key=len))
        del rivals[found.index(closest)]
