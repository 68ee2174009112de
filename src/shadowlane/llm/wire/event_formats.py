"""Whether a text or a list is a stream of events. Applications invent their own formats, so these are guesses."""

import base64
import json
import re
from contextlib import suppress
from typing import Any

from shadowlane.llm.wire.streams import Json

_OPENING = re.compile(r'[\s\ufeff\x1e]*+(?:(?:data|event|id|retry)?:|\{|[0-9a-z]:["\[{])')
_FIELD = re.compile(r"(?:data|event|id|retry)?:")
_NUMBERED = re.compile(r'(?:[0-9a-z]:["\[{].*\n){2,}')  # The data stream of Vercel's AI SDK.
_NEXT_OBJECT = re.compile(r"[\s\x1e]*+(?=\{|\Z)")
_TWO_OBJECTS = re.compile(r"\}[\s\x1e]*+\{")
_SSE_KEYS = {"data", "raw_data", "event", "id", "retry", "comment"}
_EVENT_TYPE = re.compile(r"(?:.*[._-])?(?:token|delta|chunk|done)")
_TOKEN_KEYS = {"delta", "token", "chunk"}
_PIECE_KEYS = ("answer", "response", "output", "content", "text", "message", "data")


def may_be_stream(text: str) -> bool:
    """A quick test of the text's start, which rules out most answers."""
    return _OPENING.match(text) is not None


def is_stream(text: str) -> bool:
    """Whether the text is server-sent events, several JSON objects, or numbered lines."""
    return may_be_stream(text) and (is_sse(text) or len(objects_in(text)) > 1 or bool(_NUMBERED.fullmatch(text)))


def is_sse(text: str) -> bool:
    """Many servers do not escape a token's line break, so some lines of server-sent events may be no field."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    lines = [line for line in text.split("\n") if line.strip()]
    if not (lines and _FIELD.match(lines[0])):
        return False
    others, data = sum(not _FIELD.match(line) for line in lines), sum(line.startswith("data:") for line in lines)
    if others:
        return data > 1 and "\n\n" in text and (text.endswith("\n\n") or 2 * others < len(lines))
    return data > 1 or (data == 1 and text.endswith("\n\n"))


def objects_in(text: str) -> list[Json]:
    """The JSON objects that make up the whole text, on lines or not, if there may be several."""
    if not _TWO_OBJECTS.search(text):
        return []
    found, at, decode = list[Json](), 0, json.JSONDecoder().raw_decode
    with suppress(ValueError, RecursionError):
        while gap := _NEXT_OBJECT.match(text, at):
            if gap.end() == len(text):
                return found
            value, at = decode(text, gap.end())
            found.append(value)
    return []


def decoded(chunks: Any) -> str | None:
    """The text of chunks that were bytes, and so are stored as base64."""
    with suppress(ValueError, TypeError):
        return b"".join(base64.b64decode(chunk, validate=True) for chunk in chunks).decode()
    return None


def are_sse_objects(events: list[Json]) -> bool:
    """Whether they are what a library would send as server-sent events."""
    return all("data" in each and each.keys() <= _SSE_KEYS for each in events)


def are_events(items: list[Any]) -> bool:
    """For a record that does not say whether a list was streamed: an imported one, or one of an earlier release."""
    if all(isinstance(item, str) for item in items):
        return is_sse("".join(items))
    events = [item for item in items if isinstance(item, dict)]
    roles = {str(each["role"]) for each in events if each.get("role")}
    if not events or len(roles) > 1:  # With several roles it is a conversation.
        return False
    if are_sse_objects(events) or any(map(_calls_itself_an_event, events)):
        return True
    tokens = max(sum(map(_has_keys_of_a_token, events)), sum(map(_pieces_of_text, events)))
    return len(items) > 1 and 2 * tokens >= len(items)


def _calls_itself_an_event(item: Json) -> bool:
    return bool(_EVENT_TYPE.fullmatch(str(item.get("type")))) or item.get("object") == "chat.completion.chunk"


def _has_keys_of_a_token(item: Json) -> bool:
    keys = item.keys() - {"type", "id", "index", "done"}
    return {"event", "data"} <= keys or (len(keys) == 1 and keys <= _TOKEN_KEYS)


def _pieces_of_text(item: Json) -> int:
    """A token carries the space beside it, and a whole text does not."""
    return sum(text != text.strip(" ") for key in _PIECE_KEYS if isinstance(text := item.get(key), str))
