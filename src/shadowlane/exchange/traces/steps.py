"""A trace's tool steps. One call may show as a model's proposal, as a tool's span, and in the next model's input."""

from collections.abc import Sequence
from dataclasses import dataclass

from shadowlane.exchange.traces.conventions import Activity
from shadowlane.formats.message import Call, Result
from shadowlane.record import Error, ToolStep

_OUTPUT_TOOL = "final_result"  # How a Pydantic AI model gives a structured answer. Nothing runs.


@dataclass
class _Sighting:
    call: Call
    turn: int
    span: Activity | None = None
    echo: Result | None = None

    def step(self, has_arguments: bool) -> ToolStep:
        call, span = self.call, self.span
        if call.arguments is None and span:
            call = call._replace(arguments=span.calls[0].arguments)
        step = call.step(self.turn)
        if call.arguments is None and not (has_arguments and self.proposed):
            step = step.replace(args=None, invalid=True)
        results = [*(span.results if span else ()), *([self.echo] if self.echo else ())]
        content = next((each.content for each in results if each.content is not None), None)
        error = span.error if span else None
        if not error and any(each.failed for each in results):
            error = Error("ToolError", str(content or "")).shortened()
        # With no source, playback stops here rather than hand out a result that the trace does not have.
        return step.replace(source="executed" if error or content is not None else None, result=content, error=error)

    @property
    def proposed(self) -> bool:
        return self.span is None or self.call is not self.span.calls[0]


def tool_steps(spans: Sequence[Activity], *, has_arguments: bool, answered: bool) -> list[ToolStep]:
    """`spans` are in the order of their starts."""
    seen: list[_Sighting] = []
    turn, busy_until = -1, 0
    for span in spans:
        if span.kind == "model":
            for result in span.results:
                _echo(seen, result)
            if span.calls:
                turn, busy_until = turn + 1, 0
                seen += [_Sighting(call, turn) for call in span.calls]
            for result in span.hosted:
                _echo(seen, result)
        elif span.kind == "tool" and (proposal := _proposal(seen, span.calls[0])):
            proposal.span = span
        elif span.kind == "tool":
            # The application's own call. Those that overlap are one turn.
            turn += span.start >= busy_until
            busy_until = max(busy_until, span.end)
            seen.append(_Sighting(span.calls[0], turn, span))
    return [each.step(has_arguments) for each in seen if each.span or not (answered and each.call.name == _OUTPUT_TOOL)]


def _latest(waiting: list[_Sighting]) -> _Sighting | None:
    """Ids are reused, or missing: the latest turn is meant, whose calls are answered in order."""
    return next((each for each in waiting if each.turn == waiting[-1].turn), None)


def _echo(seen: list[_Sighting], result: Result) -> None:
    if found := _latest([each for each in seen if each.call.id == result.id and each.proposed and not each.echo]):
        found.echo = result


def _proposal(seen: list[_Sighting], call: Call) -> _Sighting | None:
    waiting = [
        each
        for each in seen
        if each.call.name == call.name
        and not (each.span or each.echo)
        and (each.call.id == call.id or None in (each.call.id, call.id))
    ]
    args = call.step(0).args
    # LangChain writes the value alone for a tool of one parameter.
    equal = [
        each
        for each in waiting
        if (given := each.call.step(0).args) == args or (isinstance(given, dict) and list(given.values()) == [args])
    ]
    return _latest(equal or waiting)
