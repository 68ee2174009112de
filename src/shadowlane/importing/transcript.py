"""One conversation, as the question, the tool steps and the answer of a run."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from shadowlane.llm.wire.message import Message, Result
from shadowlane.llm.wire.replies import is_final
from shadowlane.llm.wire.validity import invalidity
from shadowlane.record import Error, ToolStep

Reader = Callable[[Any], Message]


class Transcript(NamedTuple):
    question: str | None
    steps: list[ToolStep]
    output: str | None
    failure: Error | None  # Why it does not end in an answer.


def read_transcript(
    messages: list[Any], read: Reader, ending: str | None, limit: int | None, schema: str | None = None
) -> Transcript:
    """`ending` is that of the last reply, if its message has none. `limit` and `schema` are the request's."""
    question = output = None
    failure: Error | None = Error("NoReply", "The log has no assistant message.")
    last, turn = None, 0
    discarded: set[int] = set()  # The turns of replies that failed.
    steps: list[ToolStep] = []
    waiting: dict[str | int | None, list[int]] = {}  # By a call's id: the positions of steps without a result.
    for number, data in enumerate(messages, start=1):
        try:
            message = read(data)
            if message.role == "user" and question is None and not message.results:
                question = message.text
            if message.role == "assistant":
                last = message
                output = message.text if message.text.strip() else output
            elif message.calls:
                raise ValueError(f"it has tool calls, so its role must be assistant, got {message.role!r}")
            for call in message.calls:
                waiting.setdefault(call.id, []).append(len(steps))
                steps.append(call.step(turn))
            if message.calls and message.failure(limit):
                discarded.add(turn)
            turn += bool(message.calls)
            for result in message.results:
                _answer(steps, waiting.get(result.id, []), result)
        except (ValueError, msgspec.ValidationError) as error:
            raise ValueError(f"message {number}: {error}") from None
    if last:
        last = last._replace(ending=last.ending or ending)
        failure = last.failure(limit) or (invalidity(last.text, schema) if is_final(last) else None)
        if failure and last.calls:
            discarded.add(turn - 1)
    # A call with a result was made, whatever became of the reply.
    return Transcript(question, [step for step in steps if step.source or step.turn not in discarded], output, failure)


def _answer(steps: list[ToolStep], waiting: list[int], result: Result) -> None:
    if not waiting:
        raise ValueError(
            f"it is a result for the id {result.id!r}, but no earlier call with that id is waiting for one. "
            "Log the whole conversation"
        )
    # Real logs reuse ids, or have none: the result is for the latest turn, whose calls are answered in order.
    position = waiting.pop(bisect_left(waiting, steps[waiting[-1]].turn, key=lambda each: steps[each].turn))
    error = Error("ToolError", str(result.content or "")).shortened() if result.failed else None
    steps[position] = steps[position].replace(source="executed", result=result.content, error=error)
