"""What came before the question in a logged or traced conversation, as Chat Completions messages."""

import re
from itertools import count
from typing import Any, NamedTuple

import msgspec

from shadowlane.llm.wire.message import Message
from shadowlane.privacy.fields import Selection
from shadowlane.privacy.pseudonyms import Pseudonyms
from shadowlane.record import ToolStep

History = list[dict[str, Any]]

_MEDIA = {"blob", "file", "uri", "binary", "image", "audio", "video", "document"}


class Said(NamedTuple):
    """One message of the user's or of the assistant's."""

    role: str
    text: str
    calls: tuple[tuple[str, str, str], ...] = ()  # Each call's name, arguments and result, as text.


def history_of(said: list[Message], steps: list[ToolStep]) -> History:
    """Of a log, whose calls have been read as these steps."""
    turns: dict[int, list[tuple[str, str, str]]] = {}
    for step in steps:
        turns.setdefault(step.turn, []).append((step.action, json_text(step.args), json_text(step.result)))
    found, turn = [], count()
    for message in said:
        if message.calls and (calls := turns.get(next(turn))):
            found.append(Said("assistant", message.text, tuple(calls)))
        elif message.role in ("user", "assistant") and message.text.strip():
            found.append(Said(message.role, message.text))
    return as_messages(found)


def as_messages(said: list[Said]) -> History:
    """The same for a conversation in any format and with any ids of calls. Each result follows its call."""
    history: History = []
    numbers = count(1)
    for role, text, calls in said:
        made = {f"call_{next(numbers)}": call for call in calls}
        proposed = [
            {"id": key, "type": "function", "function": {"name": name, "arguments": arguments}}
            for key, (name, arguments, _) in made.items()
        ]
        history.append({"role": role, "content": text or None} | ({"tool_calls": proposed} if made else {}))
        history += [{"role": "tool", "tool_call_id": key, "content": result} for key, (*_, result) in made.items()]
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


def is_media(part_type: object) -> bool:
    """Whether a part of a message is an image, a sound or a file, in any format. A record holds none of these."""
    return not _MEDIA.isdisjoint(re.split("[-_]", str(part_type)))


def json_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.encode(value, order="sorted").decode()
