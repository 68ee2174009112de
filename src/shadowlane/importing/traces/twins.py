"""One span for each call. A framework and the SDK under it may both trace the same call, and those spans are twins."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import msgspec

from shadowlane.importing.traces.activity import Activity
from shadowlane.importing.traces.steps import may_be_one
from shadowlane.importing.traces.tree import Node


def without_twins(nodes: list[Node]) -> list[Node]:
    """`nodes` are in the order of their starts. The first of a call's spans takes what only the others know."""
    inner: dict[Node, list[Node]] = {}
    libraries: dict[Node, set[str]] = {}  # The spans of one call share one set.
    for position, node in enumerate(nodes):
        scope = node.span.scope
        # A library traces a call once, so its next span beside that call is a repeat.
        free = (each for each in _twins_beside(node, nodes[:position]) if scope not in libraries[each])
        outer = _twin_above(node) or next((each for each in free if each not in inner), None)
        libraries[node] = libraries.get(outer, set()) if outer else set()
        libraries[node].add(scope)
        if outer:
            inner.setdefault(outer, []).append(node)
    gone: set[Node] = set()
    for outer, within in reversed(inner.items()):
        if len(within) == 1 and within[0].span.kind == outer.span.kind:
            outer.span = _merged(outer.span, within[0].span)
            gone.update(within)
        elif outer.span.kind == "model" and (not outer.span.replied or any(each.span.replied for each in within)):
            outer.span = outer.span.replace(kind="agent")
        else:
            gone.update(within)
    return [node for node in nodes if node not in gone]


def _twin_above(node: Node) -> Node | None:
    if node.span.kind == "model":
        above = takewhile(lambda each: each.span.kind != "tool", node.within())
        return next((each for each in above if each.span.kind == "model"), None)
    nearest = next((each for each in node.within() if each.span.kind != "other"), None)
    return nearest if nearest and _same_tool(nearest.span, node.span) else None


def _twins_beside(node: Node, earlier: list[Node]) -> Iterator[Node]:
    """A framework's span is often not the current one, so the SDK's span lies beside it, and not under it."""
    span = node.span
    last_tool = next((each.span.start for each in reversed(earlier) if each.span.kind == "tool"), -1)
    for each in earlier if span.kind in ("model", "tool") else ():
        other = each.span
        if other.kind != span.kind or other.scope == span.scope:
            continue
        if span.kind == "tool":
            same = span.start < other.end and _same_tool(other, span) and not _other_ids(other, span)
        elif span.start < other.end:
            same = _same_reply(other, span) or _shares_a_call(other, span) or _holds(other, span)
        else:  # The span of a stream may end when the stream is handed over, which is before the request is sent.
            close = last_tool < other.start and _same_prompt(other, span)
            same = close and (_shares_a_call(other, span) or (_same_reply(other, span) and not _other_ids(other, span)))
        if same:
            yield each


def _same_tool(outer: Activity, inner: Activity) -> bool:
    return outer.kind == inner.kind == "tool" and may_be_one(outer.calls[0], inner.calls[0])


def _same_reply(one: Activity, other: Activity) -> bool:
    """Call ids are left out, since a library may lack them or make up its own."""
    said = [
        ((span.text or "").split(), [(call.name, call.step(0).args) for call in span.calls]) for span in (one, other)
    ]
    return one.replied and said[0] == said[1]


def _same_prompt(one: Activity, other: Activity) -> bool:
    given = [([each.text.strip() for each in span.asked], len(span.results)) for span in (one, other)]
    return one.has_prompt and given[0] == given[1]


def _shares_a_call(one: Activity, other: Activity) -> bool:
    """A library can put a stream's chunks together wrongly. Ids are reused, so the prompt must agree too."""
    calls = [{(call.id, call.name) for call in span.calls if call.id} for span in (one, other)]
    return bool(calls[0] & calls[1]) and _same_prompt(one, other)


def _other_ids(one: Activity, other: Activity) -> bool:
    return any(a.id and b.id and a.id != b.id for a, b in zip(one.calls, other.calls, strict=False))


def _holds(outer: Activity, inner: Activity) -> bool:
    """Whether one span lasts as long as the other, and has its token counts, or its prompt where a reply is lacking."""
    counts = [(span.usage.input_tokens, span.usage.output_tokens) for span in (outer, inner) if span.usage]
    alike = len(counts) == 2 and counts[0] == counts[1]
    return inner.end <= outer.end and (alike or ((outer.partial or inner.partial) and _same_prompt(outer, inner)))


def _merged(outer: Activity, inner: Activity) -> Activity:
    known = msgspec.structs.asdict(outer)
    lacking = [key for key, value in known.items() if not value and key not in ("error", "parent", "remote")]
    if outer.partial and not inner.partial and inner.replied:
        lacking += ["text", "calls"]
    elif outer.kind == "model" and not inner.partial:
        lacking += [key for key in ("calls", "results") if _detail(getattr(inner, key)) > _detail(known[key])]
    if outer.usage and inner.usage and outer.usage == inner.usage.replace(cached_input_tokens=None):
        lacking.append("usage")
    filled = {key: getattr(inner, key) for key in lacking}
    return outer.replace(**filled | {"partial": outer.partial and inner.partial})


def _detail(calls: list[Any]) -> tuple[int, int]:
    return len(calls), sum(each.id is not None for each in calls)
