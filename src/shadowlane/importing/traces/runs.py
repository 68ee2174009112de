"""One trace, as the question and the run of a record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec

from shadowlane.importing.traces.conventions import Activity, Kind
from shadowlane.importing.traces.steps import lacks_calls, may_be_one, tool_steps
from shadowlane.record import Error, Run, Usage


class Traced(NamedTuple):
    asked: list[str]  # The user's messages. The last is the question.
    subject: str | None
    start: int
    run: Run
    has_content: bool  # Enough to tell what was asked, and what was done.
    has_root: bool
    has_model: bool


@dataclass(eq=False)
class _Node:
    """A span in the tree of its trace."""

    span: Activity
    above: "_Node | None" = None

    def within(self) -> Iterator["_Node"]:
        node = self
        while node.above:
            yield (node := node.above)

    def inside(self, *kinds: Kind) -> bool:
        return any(node.span.kind in kinds for node in self.within())


def read_trace(spans: Sequence[Activity], name: str) -> Traced | None:
    """Returns None if no span is an agent's, a model's, a tool's or a retrieval's. Raises ValueError."""
    if all(span.kind == "other" for span in spans):
        return None
    nodes = _tree(spans)
    tops = [node.span for node in nodes if node.above is None]
    has_root = len(tops) == 1 and (tops[0].parent is None or tops[0].remote)
    root = tops[0] if has_root or (len(tops) == 1 and tops[0].kind in ("agent", "other")) else None
    nodes = _without_repeats([node for node in nodes if node.span.kind != "other"])
    # What happens inside a tool is that tool's business: a sub-agent neither is asked by the user nor answers them.
    own = [node for node in nodes if not node.inside("tool")]
    agents = [node.span for node in own if node.span.kind == "agent" and not node.inside("agent")]
    replies = [node.span for node in own if node.span.kind == "model"]
    calls = [node.span for node in nodes if node.span.kind == "model"]

    asked = _asked(agents, replies, [node.span for node in own if node.span.kind == "retrieval"])
    ends = list(_last_spans(own))
    raised = next((span.error for span in (*ends[:1], root, *ends[1:], *replies[-1:]) if span and span.error), None)
    error: Error | None = raised or (replies[-1].failure if replies else None)
    output = next((span.text for span in (*ends[:1], *reversed(replies)) if span.text), None)
    steps = tool_steps([node.span for node in nodes], has_arguments=bool(asked), answered=bool(agents and output))
    counted = [span for span in _counted(nodes) if span.usage or not span.error]
    usage = Usage(*(_total([getattr(span.usage, key, None) for span in counted]) for key in Usage.__struct_fields__))
    run = Run(
        name=name,
        output=None if raised else output,
        error=error,
        contexts=_contexts(nodes),
        latency_ms=round((root.end - root.start) / 1e6, 3) if root and 0 < root.start <= root.end else None,
        models=list(dict.fromkeys(span.model for span in calls if span.model)),
        usage=None if usage == Usage() else usage,
        cost_usd=_total([span.cost for span in counted]),
        steps=steps,
    )
    silent = [span for span in replies if not (span.replied or span.error or span.failure)]
    # One empty reply among others is the model's own doing.
    hidden = (silent and not any(span.replied for span in replies)) or not (replies or output or error or steps)
    broken_off = bool(replies and replies[-1].calls and not (has_root or root or error or (agents and output)))
    gaps = broken_off or any(node.span.partial for node in nodes) or lacks_calls([node.span for node in nodes])
    in_words = bool(asked) and not any(span.media for span in agents[:1] + replies[:1])
    has_content = in_words and not (hidden or gaps) and all(step.args is not None for step in steps)
    subject = next((span.subject for span in sorted(spans, key=_order) if span.subject), None)
    return Traced(asked, subject, min(span.start for span in spans), run, has_content, has_root, bool(calls))


def _last_spans(nodes: list[_Node]) -> Iterator[Activity]:
    """The outermost agent or model span that ended last, then the one that ended last inside it, and so on."""
    last_inside: dict[_Node | None, _Node] = {}
    for node in nodes:
        if node.span.kind in ("agent", "model"):
            agent = next((each for each in node.within() if each.span.kind == "agent"), None)
            last_inside[agent] = max(last_inside.get(agent, node), node, key=lambda each: each.span.end)
    last = last_inside.get(None)
    while last:
        yield last.span
        last = last_inside.get(last)


def _counted(nodes: list[_Node]) -> list[Activity]:
    """An agent's span repeats the total of the calls in it, so it stands in only for calls that have none."""
    calls = [node for node in nodes if node.span.kind == "model"]
    agents = [node for node in nodes if node.span.kind == "agent"]
    measured = {above for node in calls if node.span.usage for above in node.within()}
    starts = [node.span.start for node in calls if node.span.usage]  # Another library's spans may lie beside it.
    totals = {
        node
        for node in agents
        if node.span.usage and node not in measured and not any(node.span.start <= at < node.span.end for at in starts)
    }
    if not starts:
        holding = {above for node in totals for above in node.within()}
        totals |= {node for node in agents if not node.inside("agent") and node not in holding}
    parts = [node for node in nodes if node in totals or node.span.kind == "model"]
    return [node.span for node in parts if totals.isdisjoint(node.within())]


def _order(span: Activity) -> tuple[int, int, str]:
    return span.start, -span.end, span.id


def _tree(spans: Sequence[Activity]) -> list[_Node]:
    nodes = {span.id: _Node(span) for span in sorted(spans, key=_order)}
    for node in nodes.values():
        above = nodes.get(node.span.parent or "")
        if above and (above is node or node in above.within()):
            raise ValueError(f"the span {node.span.id} is its own ancestor")
        node.above = above
    return list(nodes.values())


def _without_repeats(nodes: list[_Node]) -> list[_Node]:
    """The nodes, with one for each call. A framework and the SDK under it may both trace the same call."""
    inner: dict[_Node, list[_Node]] = {}
    for position, node in enumerate(nodes):
        if node.span.kind == "model":
            above = takewhile(lambda each: each.span.kind != "tool", node.within())
            outer = next((each for each in above if each.span.kind == "model"), None)
            earlier = (each for each in nodes[:position] if each not in inner)
            outer = outer or next((each for each in earlier if _same_model_call(each.span, node.span)), None)
        else:
            nearest = next((each for each in node.within() if each.span.kind != "other"), None)
            outer = nearest if nearest and _same_tool(nearest.span, node.span) else None
        if outer:
            inner.setdefault(outer, []).append(node)
    gone: set[_Node] = set()
    for outer, within in reversed(inner.items()):
        if len(within) == 1 and within[0].span.kind == outer.span.kind:
            known = msgspec.structs.asdict(outer.span)
            lacking = [key for key, value in known.items() if not value and key not in ("error", "parent", "remote")]
            if outer.span.partial and not within[0].span.partial and within[0].span.replied:
                lacking += ["text", "calls"]
            filled = {key: getattr(within[0].span, key) for key in lacking}
            outer.span = outer.span.replace(**filled | {"partial": outer.span.partial and within[0].span.partial})
            gone.update(within)
        elif outer.span.kind == "model" and (not outer.span.replied or any(each.span.replied for each in within)):
            outer.span = outer.span.replace(kind="agent")
        else:
            gone.update(within)
    return [node for node in nodes if node not in gone]


def _same_model_call(outer: Activity, inner: Activity) -> bool:
    """LangChain's spans are never current, so the SDK's span of the same call lies beside them, not under them."""
    if outer.kind != "model" or outer.end < inner.end or outer.scope == inner.scope:
        return False
    counts = [(span.usage.input_tokens, span.usage.output_tokens) for span in (outer, inner) if span.usage]
    said = [(span.text, [(call.id, call.name, call.step(0).args) for call in span.calls]) for span in (outer, inner)]
    return (len(counts) == 2 and counts[0] == counts[1]) or (outer.replied and said[0] == said[1])


def _same_tool(outer: Activity, inner: Activity) -> bool:
    return outer.kind == inner.kind == "tool" and may_be_one(outer.calls[0], inner.calls[0])


def _asked(agents: list[Activity], replies: list[Activity], retrievals: list[Activity]) -> list[str]:
    """The prompt is the last resort, since it may hold the passages and the instructions as well."""
    first = replies[0] if replies else None
    if agents and agents[0].asked and (first is None or agents[0].start <= first.start):
        return agents[0].asked
    prompt = first.asked if first else []
    if retrievals and (query := retrievals[0].asked):
        if first is None:
            return query
        if retrievals[0].start <= first.start and prompt and query[0] in prompt[-1]:
            return [*prompt[:-1], *query]
    return prompt


def _contexts(nodes: list[_Node]) -> list[str] | None:
    found: list[list[str] | None] = []
    ranked = 0
    for node in nodes:
        if node.span.kind in ("retrieval", "rerank") and not (node.inside("retrieval", "rerank") or node.span.error):
            if node.span.kind == "rerank":
                del found[ranked:]
                ranked += 1
            found.append(node.span.documents)
    return [text for texts in found for text in texts or ()] if found and None not in found else None


def _total(amounts: list[Any]) -> Any:
    """The sum, or None if an amount is unknown, since a part of the total would pass for the whole."""
    return sum(amounts) if amounts and None not in amounts else None
