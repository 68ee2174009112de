"""An output that is a stream of events and not an answer. A provider's own events are read, and others recognised."""

import base64
import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from shadowlane.llm.wire import streams
from shadowlane.llm.wire.replies import read_reply
from shadowlane.llm.wire.streams import Json
from shadowlane.plain import as_data, as_json_data
from shadowlane.record import Api, Run

_FIELD = re.compile(r"(?:data|event|id|retry)?:")
_NUMBERED = re.compile(r'(?:[0-9a-z]:["\[{].*\n){2,}')  # The data stream of Vercel's AI SDK.
_PAYLOAD = re.compile(r'(?!(?:event|id|retry)?:)(?:data: ?|[0-9a-z]:(?=["\[{]))?(.*)')
_NEXT_OBJECT = re.compile(r"[\s\x1e]*+(?=\{|\Z)")
_TWO_OBJECTS = re.compile(r"\}[\s\x1e]*+\{")
_OPENING = re.compile(r'[\s\ufeff\x1e]*+(?:(?:data|event|id|retry)?:|\{|[0-9a-z]:["\[{])')
_ANTHROPIC = ("message_start", "message_delta", "message_stop", "content_block_start", "content_block_delta")
# The last five are what the SDK's `messages.stream` adds, and repeat the deltas.
_ALSO_ANTHROPIC = ("content_block_stop", "ping", "text", "input_json", "citation", "thinking", "signature")
_TOKEN_KEYS = {"delta", "token", "chunk"}
_SSE_KEYS = {"data", "raw_data", "event", "id", "retry", "comment"}
_EVENT_TYPE = re.compile(r"(?:.*[._-])?(?:token|delta|chunk|done)")
_PIECE_KEYS = ("answer", "response", "output", "content", "text", "message", "data")
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError, msgspec.MsgspecError)


def unframed(output: Any) -> Any:
    """The reply in a provider's events: its text or, if it calls tools, its message. Other outputs stay as they are."""
    if isinstance(output, list | tuple) or (isinstance(output, str) and _OPENING.match(output)):
        with suppress(*_UNREADABLE):
            if (reply := _reply(_events(output))) is not None:
                return reply
    return output


def is_framed(run: Run) -> bool:
    """Whether its output is a stream of events in which only the application can find the answer."""
    output = unframed(run.output)
    if run.output_form == "mapped":  # The application has said that this is the answer.
        return isinstance(output, str) and _is_sse(output)
    if run.model_calls and run.model_calls[-1].text == output:  # A model may be asked to write such lines.
        return False
    if isinstance(output, list) and output:
        if run.output_form == "chunks":
            return True
        if (output := _decoded(output)) is None:
            return _are_events(run.output)
    if not (isinstance(output, str) and _OPENING.match(output)):
        return False
    return _is_sse(output) or len(_objects(output)) > 1 or _NUMBERED.fullmatch(output) is not None


def payloads(output: Any) -> list[Any]:
    """What each event of a framed output carries, with the JSON in it read."""
    if isinstance(output, list) and (text := _decoded(output)) is not None:
        output = text
    if isinstance(output, str):
        lines = (_PAYLOAD.fullmatch(line) for line in output.removeprefix("\ufeff").splitlines())
        output = _objects(output) or [each[1] for each in lines if each]
    return [_unquoted(each) for each in as_data(output)]


def _unquoted(payload: Any) -> Any:
    if isinstance(payload, str) and payload.startswith('"'):
        with suppress(ValueError):
            return as_json_data(json.loads(payload))
    return payload


def _is_sse(text: str) -> bool:
    """Many servers do not escape a token's line break, so some lines may be no field."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    lines = [line for line in text.split("\n") if line.strip()]
    if not (lines and _FIELD.match(lines[0])):
        return False
    others, data = sum(not _FIELD.match(line) for line in lines), sum(line.startswith("data:") for line in lines)
    if others:
        return data > 1 and "\n\n" in text and (text.endswith("\n\n") or 2 * others < len(lines))
    return data > 1 or (data == 1 and text.endswith("\n\n"))


def _objects(text: str) -> list[Json]:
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


def _decoded(chunks: Any) -> str | None:
    """The text of chunks that were bytes, and so are stored as base64."""
    with suppress(ValueError, TypeError):
        return b"".join(base64.b64decode(chunk, validate=True) for chunk in chunks).decode()
    return None


def _are_events(items: list[Any]) -> bool:
    """For a record that does not say whether a list was streamed: an imported one, or one of an earlier release."""
    if all(isinstance(item, str) for item in items):
        return _is_sse("".join(items))
    events = [item for item in items if isinstance(item, dict)]
    if not events or len({str(each.get("role")) for each in events if each.get("role")}) > 1:
        return False
    if all("data" in each and each.keys() <= _SSE_KEYS for each in events):
        return True
    if any(
        _EVENT_TYPE.fullmatch(str(each.get("type"))) or each.get("object") == "chat.completion.chunk" for each in events
    ):
        return True
    keys = [each.keys() - {"type", "id", "index", "done"} for each in events]
    named = sum({"event", "data"} <= each or (len(each) == 1 and each <= _TOKEN_KEYS) for each in keys)
    texts = [text for each in events for key in _PIECE_KEYS if isinstance(text := each.get(key), str)]
    pieces = sum(text != text.strip(" ") for text in texts)  # A token carries the space beside it.
    return len(items) > 1 and 2 * max(named, pieces) >= len(items)


def _events(output: Any) -> list[Json]:
    if not isinstance(output, str):
        if all(isinstance(chunk, dict) for chunk in output):
            if not all("data" in each and each.keys() <= _SSE_KEYS for each in output):
                return list(output)
            # What a library would send as server-sent events.
            data = [each["data"] or each.get("raw_data") for each in output]
            return [
                json.loads(each) if isinstance(each, str) else each for each in data if each not in (None, "[DONE]")
            ]
        output = _decoded(output) or "".join(output)
    if not _is_sse(output):
        return _objects(output)
    return [each for each in streams.events(output.encode(errors="surrogatepass")) if each != {"done": True}]


def _api_of(events: list[Json]) -> Api | None:
    """None unless the events are those of one reply, and nothing else. Reading a part would lose the rest."""
    kinds = [str(each.get("type")) for each in events]
    if all(kind.startswith("response.") for kind in kinds):
        return "responses" if max(map(kinds.count, ("response.created", "response.completed"))) <= 1 else None
    if set(kinds) <= {*_ANTHROPIC, *_ALSO_ANTHROPIC}:
        return "anthropic" if "content_block_start" in kinds and kinds.count("message_start") <= 1 else None
    choices = [choice for each in events for choice in each["choices"] or ()]
    ended = next((at for at, choice in enumerate(choices) if choice.get("finish_reason")), len(choices))
    goes_on = any(
        (choice.get("delta") or {}).get(key) for choice in choices[ended + 1 :] for key in ("content", "tool_calls")
    )
    is_one = any("delta" in choice for choice in choices) and not any(choice.get("index") for choice in choices)
    return "chat" if is_one and not goes_on else None


def _reply(events: list[Json]) -> Any:
    if not events or (api := _api_of(events)) is None:
        return None
    body = {"chat": streams.chat, "responses": streams.responses, "anthropic": streams.anthropic}[api](
        as_json_data(events)
    )
    if (body.get("error") or {}).get("type") == "BrokenStream":  # An application need not pass on the last event.
        del body["error"]
        if api == "responses" and not body["output"]:
            return "".join(each["delta"] for each in events if each["type"] == "response.output_text.delta") or None
    reply = read_reply(api, 200, msgspec.json.encode(as_json_data(body)), streamed=False)
    if reply.error or not (reply.text or reply.calls):
        return None
    calls = [{"name": step.action, "arguments": as_data(step.args)} for step in (call.step(0) for call in reply.calls)]
    return {"role": "assistant", "content": reply.text, "tool_calls": calls} if calls else reply.text
