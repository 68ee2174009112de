"""An output that is a stream of events and not an answer. A provider's own events are read, and others recognised."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from shadowlane.llm.wire import streams
from shadowlane.llm.wire.event_formats import (
    are_events,
    are_sse_objects,
    decoded,
    is_sse,
    is_stream,
    may_be_stream,
    objects_in,
)
from shadowlane.llm.wire.replies import read_reply
from shadowlane.llm.wire.streams import Json
from shadowlane.plain import as_data, as_json_data
from shadowlane.record import Api, Run

_PAYLOAD = re.compile(r'(?!(?:event|id|retry)?:)(?:data: ?|[0-9a-z]:(?=["\[{]))?(.*)')
_ANTHROPIC = ("message_start", "message_delta", "message_stop", "content_block_start", "content_block_delta")
# The last five are what the SDK's `messages.stream` adds, and repeat the deltas.
_ALSO_ANTHROPIC = ("content_block_stop", "ping", "text", "input_json", "citation", "thinking", "signature")
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError, msgspec.MsgspecError)


def unframed(output: Any) -> Any:
    """The reply in a provider's events: its text or, if it calls tools, its message. Other outputs stay as they are."""
    if may_be_stream(output) if isinstance(output, str) else isinstance(output, list | tuple):
        with suppress(*_UNREADABLE):
            if (reply := _reply(_events(output))) is not None:
                return reply
    return output


def is_framed(run: Run) -> bool:
    """Whether its output is a stream of events in which only the application can find the answer."""
    if isinstance(run.output, str) and not may_be_stream(run.output):
        return False
    output = unframed(run.output)
    if run.output_form == "mapped":  # The application has said that this is the answer.
        return isinstance(output, str) and is_sse(output)
    if run.model_calls and run.model_calls[-1].text == output:  # A model may be asked to write such lines.
        return False
    if isinstance(output, list) and output:
        if run.output_form == "chunks":
            return True
        if (output := decoded(output)) is None:
            return are_events(run.output)
    return isinstance(output, str) and is_stream(output)


def payloads(output: Any) -> list[Any]:
    """What each event of a framed output carries, with the JSON in it read."""
    if isinstance(output, list) and (text := decoded(output)) is not None:
        output = text
    if isinstance(output, str):
        lines = (_PAYLOAD.fullmatch(line) for line in output.removeprefix("\ufeff").splitlines())
        output = objects_in(output) or [each[1] for each in lines if each]
    return [_unquoted(each) for each in as_data(output)]


def _unquoted(payload: Any) -> Any:
    if isinstance(payload, str) and payload.startswith('"'):
        with suppress(ValueError):
            return as_json_data(json.loads(payload))
    return payload


def _events(output: Any) -> list[Json]:
    """The events in a text, in chunks of text or bytes, or in a list of objects."""
    if not isinstance(output, str) and all(isinstance(chunk, dict) for chunk in output):
        if not are_sse_objects(output):
            return list(output)
        data = [each["data"] or each.get("raw_data") for each in output]
        return [json.loads(each) if isinstance(each, str) else each for each in data if each not in (None, "[DONE]")]
    text = output if isinstance(output, str) else decoded(output) or "".join(output)
    if not is_sse(text):
        return objects_in(text)
    return [each for each in streams.events(text.encode(errors="surrogatepass")) if each != {"done": True}]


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
    body = streams.ASSEMBLERS[api](as_json_data(events))
    if (body.get("error") or {}).get("type") == "BrokenStream":  # An application need not pass on the last event.
        del body["error"]
        if api == "responses" and not body["output"]:
            return "".join(each["delta"] for each in events if each["type"] == "response.output_text.delta") or None
    reply = read_reply(api, 200, msgspec.json.encode(as_json_data(body)), streamed=False)
    if reply.error or not (reply.text or reply.calls):
        return None
    calls = [{"name": step.action, "arguments": as_data(step.args)} for step in (call.step(0) for call in reply.calls)]
    return {"role": "assistant", "content": reply.text, "tool_calls": calls} if calls else reply.text
