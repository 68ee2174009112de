"""A trace's tool steps. One call may show as a model's proposal, as a tool's span, and in the next model's input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from shadowlane.importing.traces.activity import Activity
from shadowlane.importing.traces.content import without_credentials
from shadowlane.llm.wire.embedded import without_reasoning
from shadowlane.llm.wire.message import Call, Result
from shadowlane.record import Error, ToolStep

_OUTPUT_TOOL = "final_result"  # How a Pydantic AI model gives a structured answer. Nothing runs.


@dataclass
class _TracedCall:
    """One tool call, with its own span and with the result that a model was given, where the trace has them."""

    call: Call
    turn: int
    span: Activity | None = None
    given_back: Result | None = None
    discarded: bool = False  # The reply that proposed it failed, so it is a step only if it was made all the same.

    def step(self, has_arguments: bool, replies: dict[str, str]) -> ToolStep:
        call, span = self.call, self.span
        if call.arguments is None and span:
            call = call._replace(arguments=span.calls[0].arguments)
        step = call.step(self.turn)
        if call.arguments is None and not (has_arguments and self.proposed):
            step = step.replace(args=None, invalid=True)
        results = [*(span.results if span else ()), *([self.given_back] if self.given_back else ())]
        content = next((each.content for each in results if each.content is not None), None)
        content = without_reasoning(content, replies)
        error = span.error if span else None
        if isinstance(content, str) and (error or any(each.failed for each in results)):
            content = without_credentials(content)
        if not error and any(each.failed for each in results):
            error = Error("ToolError", without_credentials(str(content or ""))).shortened()
        elif error and not error.message and isinstance(content, str):
            error = Error(error.type, content).shortened()
        # With no source, playback stops here rather than hand out a result that the trace does not have.
        return step.replace(source="executed" if error or content is not None else None, result=content, error=error)

    @property
    def proposed(self) -> bool:
        return self.span is None or self.call is not self.span.calls[0]


def tool_steps(spans: Sequence[Activity], *, has_arguments: bool, answered: bool) -> list[ToolStep]:
    """`spans` are in the order of their starts."""
    seen: list[_TracedCall] = []
    turn, busy_until = -1, 0
    for span in spans:
        if span.kind == "model":
            for result in span.results:
                _match_result(seen, result)
            if span.calls:
                turn, busy_until = turn + 1, 0
                seen += [_TracedCall(call, turn, discarded=bool(span.failure)) for call in span.calls]
            for result in span.hosted:
                _match_result(seen, result)
        elif span.kind == "tool" and (proposal := _proposal(seen, span.calls[0])):
            proposal.span = span
        elif span.kind == "tool":
            # The application's own call. Those that overlap are one turn.
            turn += span.start >= busy_until
            busy_until = max(busy_until, span.end)
            seen.append(_TracedCall(span.calls[0], turn, span))
    replies = {text: text for span in spans if (text := (span.text or "").strip())}
    made = [each for each in seen if each.span or not (answered and each.call.name == _OUTPUT_TOOL)]
    return [each.step(has_arguments, replies) for each in made if each.span or each.given_back or not each.discarded]


def lacks_calls(spans: Sequence[Activity]) -> bool:
    """Whether an agent reports a call, or a model is given the result of one, that no other span shows."""
    calls = [call for span in spans if span.kind != "agent" for call in span.calls]
    given = [{result.id for result in span.results} for span in spans if span.kind == "model"]
    # What the first model is given is from before this trace.
    unknown = set().union(*given).difference(*given[:1], (call.id for call in calls), [None])
    return bool(unknown or {call.name for span in spans for call in span.calls} - {call.name for call in calls})


def may_be_one(one: Call, other: Call) -> bool:
    """A framework adds defaults and converts types, so only a plain value that differs tells two calls apart."""
    if one.name != other.name or (one.id is not None and one.id == other.id):
        return one.name == other.name
    a, b = one.step(0).args, other.step(0).args
    if not (isinstance(a, dict) and isinstance(b, dict)):
        return True
    pairs = [(_plain(a[key]), _plain(b[key])) for key in a.keys() & b.keys()]
    return all(x == y for x, y in pairs if x is not None and y is not None)


def _plain(value: Any) -> float | str | None:
    if not isinstance(value, str | int | float):
        return None
    try:
        return float(value)
    except (ValueError, OverflowError):
        return str(value)


def _latest(waiting: list[_TracedCall]) -> _TracedCall | None:
    """Ids are reused, or missing: the latest turn is meant, whose calls are answered in order."""
    return next((each for each in waiting if each.turn == waiting[-1].turn), None)


def _match_result(seen: list[_TracedCall], result: Result) -> None:
    waiting = [each for each in seen if result.id in (each.call.id, None) and each.proposed and not each.given_back]
    if found := _latest(waiting):
        found.given_back = result


def _proposal(seen: list[_TracedCall], call: Call) -> _TracedCall | None:
    waiting = [
        each
        for each in seen
        if not (each.span or each.given_back)
        and (each.call.id == call.id or None in (each.call.id, call.id))
        and may_be_one(each.call, call)
    ]
    args = call.step(0).args
    # LangChain writes the value alone for a tool of one parameter.
    equal = [
        each
        for each in waiting
        if (given := each.call.step(0).args) == args or (isinstance(given, dict) and list(given.values()) == [args])
    ]
    return _latest(equal or waiting)
