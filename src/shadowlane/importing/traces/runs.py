"""One trace, as the question and the run of a record."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from shadowlane.importing.history import Said
from shadowlane.importing.traces.activity import Activity
from shadowlane.importing.traces.contexts import contexts_of
from shadowlane.importing.traces.side_calls import from_the_opening, may_be_answer, may_be_verdict
from shadowlane.importing.traces.steps import lacks_calls, tool_steps
from shadowlane.importing.traces.tree import Node, in_order, tree
from shadowlane.importing.traces.twins import without_twins
from shadowlane.record import Error, Run, Usage

# What a ReAct agent takes off its model's last reply before it answers.
_REACT_THOUGHT = re.compile(r"\A\s*Thought:.*?\n(?:Final )?Answer:\s*", re.DOTALL)


class Traced(NamedTuple):
    asked: list[Said]  # The conversation that was answered. Its last message is the question.
    subject: str | None
    start: int
    run: Run
    has_content: bool  # Enough to tell what was asked, and what was done.
    has_root: bool
    has_model: bool
    from_prompt: bool  # Only a prompt shows the turns before the question, so they may be examples.
    unclear: bool  # Nothing shows which of its replies is the answer.


def read_trace(spans: Sequence[Activity], name: str) -> Traced | None:
    """Returns None if no span is an agent's, a model's, a tool's or a retrieval's. Raises ValueError."""
    if all(span.kind in ("check", "other") for span in spans):
        return None
    nodes = tree(spans)
    tops = [node.span for node in nodes if node.above is None]
    has_root = len(tops) == 1 and (tops[0].parent is None or tops[0].remote)
    root = tops[0] if has_root or (len(tops) == 1 and tops[0].kind in ("agent", "check", "other")) else None
    nodes = without_twins([node for node in nodes if node.span.kind not in ("check", "other")])
    # What happens inside a tool is that tool's business: a sub-agent neither is asked by the user nor answers them.
    own = [node for node in nodes if not node.inside("tool")]
    with_checks = [node.span for node in own if node.span.kind == "model"]
    # The same holds for a guardrail, unless it is around every call, as a library that validates replies has it.
    if any(node.span.kind == "model" and not node.inside("check") for node in own):
        own = [node for node in own if not node.inside("check")]
    agents = [node.span for node in own if node.span.kind == "agent" and not node.inside("agent")]
    replies = [node.span for node in own if node.span.kind == "model"]
    calls = [node.span for node in nodes if node.span.kind == "model"]

    ends = list(_last_spans(own))
    raised = next((span.error for span in (*ends[:1], root, *ends[1:], *replies[-1:]) if span and span.error), None)
    error: Error | None = raised or (replies[-1].failure if replies else None)
    # An earlier reply is no answer if the text of a later one was lost.
    writer = next((span for span in (*ends[:1], *reversed(replies)) if span.text or span.partial), None)
    output = writer.text if writer else None
    if output and agents and not ends[0].text:
        output = _REACT_THOUGHT.sub("", output)
    retrievals = [node.span for node in own if node.span.kind == "retrieval"]
    leading = from_the_opening(replies, retrievals, output)
    asked = _asked(agents, leading, retrievals, with_checks[:1])
    unclear = bool(writer and output and not error and _is_unclear(writer, own, with_checks))
    steps = tool_steps([node.span for node in nodes], has_arguments=bool(asked), answered=bool(agents and output))
    counted = [span for span in _counted(nodes) if span.usage or not span.error]
    usage = Usage(*(_total([getattr(span.usage, key, None) for span in counted]) for key in Usage.__struct_fields__))
    run = Run(
        name=name,
        output=None if raised or unclear else output,
        error=error,
        contexts=contexts_of(nodes, replies, output),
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
    in_words = bool(asked) and not any(span.media for span in agents[:1] + replies[:1] + leading[:1])
    has_content = in_words and not (hidden or gaps or unclear) and all(step.args is not None for step in steps)
    subject = next((span.subject for span in sorted(spans, key=in_order) if span.subject), None)
    start = min(span.start for span in spans)
    from_prompt = len(asked) > 1 and not any(span.asked == asked for span in agents[:1])
    return Traced(asked, subject, start, run, has_content, has_root, bool(calls), from_prompt, unclear)


def _is_unclear(writer: Activity, own: list[Node], calls: list[Activity]) -> bool:
    """Whether another call may have written the answer. Only an agent's or a chain's span can say which one did."""
    if writer.kind != "model":
        return False
    replies = [node.span for node in own if node.span.kind == "model"]
    ids = {span.id for span in replies}
    if any(may_be_answer(span, writer) for span in calls if span.id not in ids):
        return True
    lookups = [node.span for node in own if node.span.kind in ("tool", "retrieval")]
    return not any(node.span.kind == "agent" for node in own) and may_be_verdict(writer, replies, lookups)


def _last_spans(nodes: list[Node]) -> Iterator[Activity]:
    """The outermost agent or model span that ended last, then the one that ended last inside it, and so on."""
    last_inside: dict[Node | None, Node] = {}
    for node in nodes:
        if node.span.kind in ("agent", "model"):
            agent = next((each for each in node.within() if each.span.kind == "agent"), None)
            last_inside[agent] = max(last_inside.get(agent, node), node, key=lambda each: each.span.end)
    last = last_inside.get(None)
    while last:
        yield last.span
        last = last_inside.get(last)


def _counted(nodes: list[Node]) -> list[Activity]:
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


def _asked(
    agents: list[Activity], replies: list[Activity], retrievals: list[Activity], earliest: list[Activity]
) -> list[Said]:
    """The prompt is the last resort for the question, since it may hold the passages and the instructions as well.

    The `earliest` call may be a check that is not among the `replies`. It is often given the bare question.
    """
    first = replies[0] if replies else None
    prompt = first.asked if first else []
    if agents and (given := agents[0].asked) and (first is None or agents[0].start <= first.start):
        if len(given) > 1:
            return given
        # Of a conversation that a graph is given, OpenInference may record only the first message.
        if given == prompt[:1] and any(each.role == "assistant" for each in prompt):
            return prompt
        return _with_history(given[0], replies)
    if first is None:
        return retrievals[0].asked if retrievals else []
    checks = [span for span in earliest if not retrievals or span.start < retrievals[0].start]
    for span in (*checks, *retrievals[:1]):
        if span.asked and span.start <= first.start and _ends_in(prompt, span.asked[-1]):
            return [*prompt[:-1], span.asked[-1]]
    return prompt


def _with_history(question: Said, replies: list[Activity]) -> list[Said]:
    """An agent that has a memory is given the question alone, and the earlier turns show only in its prompt."""
    for span in replies:
        earlier = span.asked[:-1]
        if _ends_in(span.asked, question) and (answers := {each.text for each in earlier if each.role == "assistant"}):
            # A reply from this trace is the agent's own work, and did not come before the question.
            own = {each.text for each in replies if each.start < span.start}
            return [*earlier, question] if answers.isdisjoint(own) else [question]
    return [question]


def _ends_in(prompt: list[Said], question: Said) -> bool:
    return bool(prompt) and question.text in prompt[-1].text


def _total(amounts: list[Any]) -> Any:
    """The sum, or None if an amount is unknown, since a part of the total would pass for the whole."""
    return sum(amounts) if amounts and None not in amounts else None
