"""Providers' messages, blocks and stream events, wherever they sit in an application's own data."""

from collections.abc import Collection
from typing import Any

from shadowlane.llm.wire.allowed import REASONING
from shadowlane.llm.wire.message import spoken

# An application may have a "type" of the same name, so a block is known by one of its keys too.
_BLOCKS = {
    "thinking": {"thinking"},
    "thinking_delta": {"thinking"},
    "redacted_thinking": {"data"},
    "reasoning": {"summary", "encrypted_content"},
}


def without_reasoning(value: Any, replies: Collection[str], *, models: bool = False) -> Any:
    """`replies` are the texts that the models said, by which one is known outside its message."""
    if isinstance(value, str):
        if "<" in value and (said := spoken("assistant", [value])) != value and (models or (said and said in replies)):
            return said
        return value
    if isinstance(value, list | tuple):
        return [without_reasoning(each, replies, models=models) for each in value if not _is_reasoning(each)]
    if not isinstance(value, dict):
        return value
    models = models or value.get("role") == "assistant"
    return {
        key: without_reasoning(
            each, replies, models=(models and key in ("content", "text")) or (key == "delta" and isinstance(each, dict))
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


def _is_reasoning(value: Any) -> bool:
    if not (isinstance(value, dict) and isinstance(kind := value.get("type"), str)):
        return False
    return kind.startswith("response.reasoning") or not value.keys().isdisjoint(_BLOCKS.get(kind, ()))
