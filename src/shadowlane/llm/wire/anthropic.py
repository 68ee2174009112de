"""A message of Anthropic's Messages."""

from typing import Any

import msgspec

from shadowlane.llm.wire.endings import ending_of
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

_ROLES = ("system", "user", "assistant")
_ADVICE = "Is the format openai?"


class _Block(msgspec.Struct):
    type: str = ""
    text: str | None = None
    id: str | int | None = None
    name: str | None = None
    input: Any = None
    tool_use_id: str | int | None = None
    content: Any = None
    is_error: bool | None = None

    def __post_init__(self) -> None:
        if not (self.type or self.name or self.text is not None):
            raise ValueError('a block has no "type"')
        self.type = self.type or ("tool_use" if self.name else "text")

    def call(self) -> Call:
        if self.name is None:
            raise ValueError(f'it has a {self.type} block without a "name"')
        return Call(self.id, self.name, self.input)

    def result(self) -> Result:
        hosted_error = isinstance(self.content, dict) and str(self.content.get("type")).endswith("_tool_result_error")
        return Result(self.tool_use_id, result_content(self.content), self.is_error or hosted_error)


class _Message(msgspec.Struct):
    role: str
    content: str | list[_Block] | None = None
    tool_calls: Any = None
    function_call: Any = None


def read_message(data: Any, model: str = "", asked: Asked | None = None) -> Message:
    """Raises ValueError, or the ValidationError of msgspec, for anything but such a message."""
    message = msgspec.convert(data, _Message)
    if message.tool_calls or message.function_call:
        raise ValueError(f"it has tool calls outside its content, which this format does not have. {_ADVICE}")
    if message.role not in _ROLES:
        raise ValueError(f"its role must be one of {', '.join(_ROLES)}, got {message.role!r}. {_ADVICE}")
    blocks = message.content if isinstance(message.content, list) else [_Block("text", message.content)]
    texts: list[tuple[str, bool]] = []
    calls, results = [], []
    # What the model said before a hosted tool's result was on the way to its answer.
    answer_from = max((at for at, block in enumerate(blocks) if block.type.endswith("_tool_result")), default=0)
    for at, block in enumerate(blocks):
        if block.type == "text":
            texts.append((block.text or "", at < answer_from))
        elif block.type.endswith("tool_use"):  # Hosted and MCP tools act too.
            calls.append(block.call())
        elif block.type.endswith("tool_result"):
            results.append(block.result())
        else:
            refuse_if_call(block.type, "Write a call as a tool_use block")
    said = without_commentary(texts)
    text = spoken(message.role, said, model, asked)
    return Message(message.role, text, calls, results, ending_of(data), glued=as_given(said, text))
