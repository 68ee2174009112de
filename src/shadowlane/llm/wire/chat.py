"""A message of OpenAI's Chat Completions."""

from typing import Any

import msgspec

from shadowlane.llm.wire.endings import ending_of, field
from shadowlane.llm.wire.message import (
    Call,
    Message,
    Result,
    as_given,
    refuse_if_call,
    result_content,
    spoken,
    without_commentary,
)
from shadowlane.llm.wire.reasoning import Asked

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_TEXT_TYPES = (None, "text", "input_text", "output_text", "refusal")
MEDIA_KEYS = ("audio", "images")


class _Function(msgspec.Struct):
    name: str
    arguments: Any = None


class _Custom(msgspec.Struct):
    name: str
    input: str


class _ToolCall(msgspec.Struct):
    id: str | int | None = None
    function: _Function | None = None
    custom: _Custom | None = None
    name: str | None = None  # Some servers leave out the wrapping.
    arguments: Any = None

    def call(self) -> Call:
        if self.function:
            return Call(self.id, self.function.name, self.function.arguments)
        if self.custom:
            return Call(self.id, self.custom.name, {"input": self.custom.input})
        if self.name and self.arguments is not None:
            return Call(self.id, self.name, self.arguments)
        raise ValueError('it has a tool call without "function": {"name": ..., "arguments": ...}')


class _Part(msgspec.Struct):
    type: str | None = None
    text: Any = None
    refusal: str | None = None
    thought: Any = None  # Gemini's mark on a part that is reasoning.
    phase: Any = None


class _Message(msgspec.Struct):
    role: str
    content: Any = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None
    function_call: _Function | None = None
    tool_call_id: str | int | None = None
    # The format has no mark for a failed call. These are the ones that loggers add.
    is_error: bool | None = None
    status: Any = None
    error: Any = None


def read_message(data: Any, model: str = "", asked: Asked | None = None) -> Message:
    """Raises ValueError, or the ValidationError of msgspec, for anything but such a message."""
    if isinstance(data, dict) and "role" not in data and "type" in data:
        raise ValueError(f"it is an item of type {data['type']!r}, with no role. Convert it to Chat Completions")
    message = msgspec.convert(data, _Message)
    for key in data.keys() - _Message.__struct_fields__ if message.role == "assistant" else ():
        if data[key] and isinstance(data[key], list | dict) and "call" in key.lower():
            raise ValueError(f'it has calls under {key!r}, which this format does not have. Write them as "tool_calls"')
    if message.role not in _ROLES:
        raise ValueError(f"its role must be one of {', '.join(_ROLES)}, got {message.role!r}")
    if message.role in ("tool", "function"):
        failed = bool(message.is_error or message.error or message.status == "error")
        content = message.error if message.error and not message.content else result_content(message.content)
        return Message("tool", "", [], [Result(message.tool_call_id, content, failed)])
    calls = [each.call() for each in message.tool_calls or ()]
    if message.function_call and not calls:
        calls = [_ToolCall(function=message.function_call).call()]
    texts = [] if data.get("channel") == "analysis" else texts_of(message.content)
    text = spoken(message.role, texts, model, asked) or message.refusal or ""
    kinds = {field(part, "type") for part in message.content} if isinstance(message.content, list) else set()
    refused = bool(message.refusal) or "refusal" in kinds
    media = any(map(data.get, MEDIA_KEYS)) or "image_url" in kinds
    return Message(message.role, text, calls, [], ending_of(data), refused, media, as_given(texts, text))


def texts_of(content: Any) -> list[str]:
    if content is None or isinstance(content, str):
        return [content or ""]
    parts = content if isinstance(content, list) else [content]
    return without_commentary(list(filter(None, map(_text_of, parts))))


def _text_of(given: Any) -> tuple[str, bool] | None:
    """A part's text, if it has one, and whether that is commentary."""
    if isinstance(given, str):
        return given, False
    try:
        part = msgspec.convert(given, _Part)
        if part.type is None and part.text is None:
            raise ValueError('its content must be text or a list of parts, each with a "type" or a "text"')
        refuse_if_call(part.type or "", "Is the format anthropic?")
        if part.thought is True or part.type not in _TEXT_TYPES:
            return None
        text = part.text.get("value") if isinstance(part.text, dict) else part.text
        return msgspec.convert(text or part.refusal or "", str), part.phase == "commentary"
    except msgspec.ValidationError as error:
        raise ValueError(f"its content must be text or a list of parts ({error})") from None
