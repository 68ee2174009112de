"""What came before the question in a logged conversation, as Chat Completions messages."""

from typing import Any

import msgspec

from shadowlane.llm.wire.message import Message
from shadowlane.privacy.fields import Selection
from shadowlane.privacy.pseudonyms import Pseudonyms
from shadowlane.record import ToolStep

History = list[dict[str, Any]]


def history_of(said: list[Message], steps: list[ToolStep]) -> History:
    """The same for a conversation in any format and with any ids of calls. Each result follows its call."""
    turns: dict[int, dict[str, ToolStep]] = {}
    for number, step in enumerate(steps, start=1):
        turns.setdefault(step.turn, {})[f"call_{number}"] = step
    history: History = []
    turn = 0
    for message in said:
        made = turns.get(turn, {}) if message.calls else {}
        turn += bool(message.calls)
        if made:
            calls = [
                {"id": key, "type": "function", "function": {"name": step.action, "arguments": _text(step.args)}}
                for key, step in made.items()
            ]
            history.append({"role": "assistant", "content": message.text or None, "tool_calls": calls})
            history += [
                {"role": "tool", "tool_call_id": key, "content": _text(step.result)} for key, step in made.items()
            ]
        elif message.role in ("user", "assistant") and message.text.strip():
            history.append({"role": message.role, "content": message.text})
    return history


def drop_copies(history: History, selection: Selection, keys: Pseudonyms) -> None:
    """What `[redact]` drops of questions, answers and calls, even in part, must not be stored here instead."""
    steps = selection.under("steps").items()
    places = {
        "user": selection.under("input.question"),
        "assistant": selection.under("output"),
        "tool": steps.under("result"),
    }
    for message in history:
        if message["content"] and not places[message["role"]].settled:
            message["content"] = keys.dropped(message["content"])
        for call in () if steps.under("args").settled else message.get("tool_calls", ()):
            call["function"]["arguments"] = keys.dropped(call["function"]["arguments"])


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.encode(value, order="sorted").decode()
