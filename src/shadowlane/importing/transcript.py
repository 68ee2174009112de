"""One conversation, as the input, the tool steps and the answer of a run."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from shadowlane.importing.history import history_of, is_media
from shadowlane.llm.wire.endings import field
from shadowlane.llm.wire.message import Message, Result
from shadowlane.llm.wire.reasoning import Asked
from shadowlane.llm.wire.replies import is_final
from shadowlane.llm.wire.validity import invalidity
from shadowlane.record import Error, ToolStep

Reader = Callable[[Any, str, Asked], Message]  # From a message, its model's name and its conversation.


class Transcript(NamedTuple):
    input: dict[str, Any]  # The `question` that the last reply answers and, if anything came before it, the `history`.
    steps: list[ToolStep]  # Of the whole conversation.
    output: str | None
    failure: Error | None  # Why it does not end in an answer.
    has_media: bool  # The user sent an image, a sound or a file, which the input lacks.


def read_transcript(
    messages: list[Any], read: Reader, ending: str | None, limit: int | None, schema: str | None = None, model: str = ""
) -> Transcript:
    """`ending` is that of the last reply, if its message has none. The rest are the request's."""
    said: list[Message] = []
    failure: Error | None = Error("NoReply", "The log has no assistant message.")
    last, turn, conversation = None, 0, Asked(messages)
    discarded: set[int] = set()  # The turns of replies that failed.
    steps: list[ToolStep] = []
    waiting: dict[str | int | None, list[int]] = {}  # By a call's id: the positions of steps without a result.
    for number, data in enumerate(messages, start=1):
        try:
            said.append(message := read(data, model, conversation))
            if message.role == "assistant":
                last = message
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
    asked = _question_at(said)
    earlier = sum(bool(each.calls) for each in said[: asked or 0])
    made = [step.replace(in_history=step.turn < earlier) for step in steps if step.source or step.turn not in discarded]
    replies = [each.text for each in said[asked or 0 :] if each.role == "assistant" and each.text.strip()]
    history = history_of(said[: asked or 0], made)
    media = [each["role"] == "user" and _has_media(each) for each in messages[: 0 if asked is None else asked + 1]]
    question = None if asked is None or (media[-1] and not said[asked].text.strip()) else said[asked].text
    given = {"question": question} | ({"history": history} if history else {})
    return Transcript(given, made, replies[-1] if replies else None, failure, any(media))


def _has_media(message: dict[str, Any]) -> bool:
    parts = content if isinstance(content := message.get("content"), list) else [content]
    return bool(message.get("images")) or any(is_media(field(part, "type")) for part in parts)  # Ollama has "images".


def _question_at(said: list[Message]) -> int | None:
    """The position of the user's last message before the last reply. Nothing answers one that comes after it."""
    reply = max((at for at, each in enumerate(said) if each.role == "assistant"), default=len(said))
    asked = [at for at, each in enumerate(said) if each.role == "user" and (each.text.strip() or not each.results)]
    return max((at for at in asked if at < reply), default=asked[0] if asked else None)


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
