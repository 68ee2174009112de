"""What a message says, whichever provider wrote it."""

import re
from typing import Any, NamedTuple

import msgspec

from shadowlane.actions.arguments import parse_arguments
from shadowlane.llm.wire.endings import failure_of
from shadowlane.llm.wire.reasoning import Asked, answer_in
from shadowlane.record import Error, ToolStep


class Call(NamedTuple):
    id: str | int | None
    name: str
    arguments: Any  # The model's JSON text, or the data that it stood for.

    def step(self, turn: int) -> ToolStep:
        given = self.arguments
        text = given if isinstance(given, str) else "" if given is None else msgspec.json.encode(given).decode()
        args = parse_arguments(text)
        return ToolStep(turn=turn, action=self.name, args=text if args is None else args, invalid=args is None)


class Result(NamedTuple):
    id: str | int | None
    content: Any
    failed: bool


class Message(NamedTuple):
    role: str
    text: str
    calls: list[Call]
    results: list[Result]
    ending: str | None = None  # The provider's word for why a reply ended.
    refused: bool = False
    media: bool = False  # It has audio or an image, which may be all of a reply.
    glued: str | None = None  # See `Reply.glued`.
    texts: tuple[str, ...] = ()  # See `Reply.messages`.

    def failure(self, limit: int | None) -> Error | None:
        """Why this reply is no answer to a request for at most `limit` tokens."""
        empty = not (self.text.strip() or self.calls or self.media)
        return failure_of(self.ending, empty=empty, refused=self.refused, limit=limit)


def spoken(role: str, texts: list[str], model: str = "", asked: Asked | None = None) -> str:
    """Only the model reasons: the same tags in anyone else's text are content."""
    if role != "assistant":
        return "\n".join(texts)
    return answer_in("".join(texts), model, asked)  # Citations split a reply in the middle of a sentence.


def as_given(texts: list[str], answer: str) -> str | None:
    """A reply's texts as an SDK joins them, if they hold more than its answer."""
    return whole if len(whole := "".join(texts)) > len(answer) else None


def without_commentary(texts: list[tuple[str, bool]]) -> list[str]:
    """Each text comes with whether the model said it on the way to its answer. Such texts count if they are all."""
    final = [text for text, is_commentary in texts if not is_commentary]
    return final if any(map(str.strip, final)) else [text for text, _ in texts]


def result_content(content: Any) -> Any:
    """Parts that are all text are joined, so that a result does not depend on how it was wrapped."""
    match content:
        case [_, *_] if all(_is_text(part) for part in content):
            return "\n".join(part["text"] for part in content)
    return content


def refuse_if_call(kind: str, advice: str) -> None:
    """Unknown parts are passed over, but to pass over a call would hide a write."""
    if re.search("tool|function|call", kind, re.IGNORECASE):
        raise ValueError(f"it has a part of type {kind!r}, which this format does not have. {advice}")


def _is_text(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "text" and isinstance(part.get("text"), str)
