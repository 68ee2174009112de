"""Providers' messages, blocks and stream events, wherever they sit in an application's own data."""

from collections.abc import Mapping
from typing import Any

from shadowlane.llm.wire.allowed import REASONING
from shadowlane.llm.wire.reasoning import Asked, answer_in

# An application may have a "type" of the same name, so a block is known by one of its keys too.
_BLOCKS = {
    "thinking": {"thinking"},
    "thinking_delta": {"thinking"},
    "redacted_thinking": {"data"},
    "reasoning": {"summary", "encrypted_content"},
}
_SAID = ("content", "text", "parts")


def without_reasoning(
    value: Any, replies: Mapping[str, str], asked: Asked | None = None, *, models: bool = False, name: str = ""
) -> Any:
    """The data without reasoning.

    Args:
        replies: The texts by which a reply is known outside its message, each with the answer in it.
        asked: What the models were asked, if that is known.
        models: The value is something that a model said.
        name: The model that the data around the value names.
    """
    if isinstance(value, str):
        if value in replies:
            return replies[value]
        answer = answer_in(value, name, asked)
        return answer if models or answer in replies else value
    if isinstance(value, list | tuple):
        kept = (each for each in value if not _is_reasoning(each, models))
        return [without_reasoning(each, replies, asked, models=models, name=name) for each in kept]
    if not isinstance(value, dict):
        return value
    models = models or value.get("role") in ("assistant", "model")
    said, name = _SAID if models else (), named if isinstance(named := value.get("model"), str) else name
    return {
        key: without_reasoning(
            each, replies, asked, models=key in said or (key == "delta" and isinstance(each, dict)), name=name
        )
        for key, each in value.items()
        if not (_is_reasoning(each) or (models and key in REASONING))
    }


def holds_calls(value: Any) -> bool:
    """Whether it has a message of a model's, or a tool call, which say what that model did."""
    if isinstance(value, dict):
        own = value.get("role") == "assistant" or value.get("type") in ("tool_use", "function_call")
        return own or "tool_calls" in value or any(map(holds_calls, value.values()))
    return isinstance(value, list | tuple) and any(map(holds_calls, value))


def _is_reasoning(value: Any, models: bool = False) -> bool:
    """`models` says that it is a part of a model's message, where its type alone tells."""
    if not isinstance(value, dict):
        return False
    kind = str(value.get("type"))
    if models and (kind in REASONING or kind == "reasoning_text" or value.get("thought") is True):
        return True
    if value.get("role") == "assistant" and value.get("channel") == "analysis":
        return True
    return kind.startswith("response.reasoning") or not value.keys().isdisjoint(_BLOCKS.get(kind, ()))
