"""What is taken out of a trace's content before it is stored: reasoning, and credentials in errors."""

import re
from typing import Any

from shadowlane.importing.traces.attributes import decoded
from shadowlane.llm.wire.allowed import REASONING
from shadowlane.llm.wire.embedded import without_reasoning
from shadowlane.llm.wire.message import result_content
from shadowlane.privacy.credentials import credentials

# Reasoning in the repr of a framework's messages, which is how LangChain passes on a sub-agent's whole state.
_PRINTED_THOUGHT = re.compile(
    r"Thinking(?:Part|Block)\(|'reasoning_(?:content|details)': ['\"\[]|'type': '(?:reasoning|thinking)'"
    r"|content=['\"](?:<(?:\w+:)?(?:think|thought|reasoning)|\[THINK|◁think|<\|)"
)


def without_credentials(message: str) -> str:
    """A provider that refuses a key may quote it."""
    for secret in {message[found.start : found.end] for found in credentials(message, "")}:
        message = message.replace(secret, "<SECRET>")
    return message


def tool_result(value: Any) -> Any:
    """A sub-agent's result may hold its messages, as data or as JSON text."""
    value = result_content(value)
    if prints_thoughts(value):
        return None
    data = decoded(value)
    return value if (kept := _without_thoughts(without_reasoning(data, {}))) == data else kept


def prints_thoughts(value: Any) -> bool:
    """Whether it is a repr of messages with reasoning. That cannot be taken out, so all of it is left unknown."""
    printed = isinstance(value, str) and ("additional_kwargs=" in value or "ModelResponse(" in value)
    return printed and bool(_PRINTED_THOUGHT.search(value))


def _without_thoughts(data: Any) -> Any:
    """The data without reasoning in a framework's own form, which is no provider's."""
    if isinstance(data, list):
        return [_without_thoughts(each) for each in data if not _is_thought(each)]
    if not isinstance(data, dict):
        return data
    if isinstance(extra := data.get("additional_kwargs"), dict):
        data = data | {"additional_kwargs": {key: each for key, each in extra.items() if key not in REASONING}}
    return {key: _without_thoughts(each) for key, each in data.items()}


def _is_thought(part: Any) -> bool:
    match part:
        case {"type": "reasoning" | "thinking"} | {"part_kind": "thinking"}:
            return "content" in part or "reasoning" in part
    return False
