"""A streamed reply, put together as the body that it would have been without streaming."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from shadowlane.actions.arguments import parse_arguments
from shadowlane.llm.wire.chat import MEDIA_KEYS, texts_of
from shadowlane.llm.wire.errors import unwrapped
from shadowlane.plain import LENIENT
from shadowlane.record import Api

Json = dict[str, Any]

_DONE: Json = {"done": True}
_CUT_SHORT = {"error": {"type": "BrokenStream", "message": "The stream ended before its last event."}}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "message_stop", "error")
_OF_THE_REPLY = {"model", "error", "service_tier", "usage", "x_groq", "usageMetadata", "timings"}
_LAST_EVENTS = 4  # Usage, and a part of the next event, may follow the one that ends a reply.


def texts_in(data: Any) -> Iterator[str]:
    """Every text among the values of JSON data, at any depth."""
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for each in data.values() if isinstance(data, dict) else data:
            yield from texts_in(each)


def events(stream: bytes) -> Iterator[Json]:
    """The data of server-sent events. It takes the whole stream, so it cannot matter how the network split it."""
    data: list[bytes] = []
    for line in stream.removeprefix(b"\xef\xbb\xbf").splitlines():
        if line.startswith(b"data:"):
            data.append(line[5:])
        elif not line and data:
            if text := b"\n".join(data).strip():
                yield _event(text)
            data.clear()
    with suppress(ValueError):  # A last event without its blank line may be whole, or cut anywhere.
        yield _event(b"\n".join(data).strip())


def has_ended(stream: bytes) -> bool:
    """Whether the server had finished, well or badly. Only the last events are parsed."""
    if b"\r" in stream:
        stream = stream.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    last = stream.rsplit(b"\n\n", _LAST_EVENTS)[-_LAST_EVENTS:]
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        for event in events(b"\n\n".join(last)):
            finished = any(each.get("finish_reason") and not each.get("index") for each in event.get("choices") or ())
            if finished or event is _DONE or event.get("error") or event.get("type") in _ENDINGS:
                return True
    return False


def delta_bytes(stream: bytes) -> int:
    """How much the model wrote, reasoning included, without the envelope that every event repeats."""
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        deltas = [each.get("delta") for event in events(stream) for each in event.get("choices") or [event]]
        return sum(len(text.encode(errors="replace")) for text in texts_in(deltas))
    return len(stream)


def chat(chunks: Iterable[Json]) -> Json:
    body: Json = {}
    texts: dict[str, list[str]] = {"content": [], "refusal": []}
    media: Json = {}
    of_choice: Json = {}
    calls, done, ending = _ChatCalls(), False, None
    for chunk in chunks:
        body |= {key: value for key, value in chunk.items() if value and key in _OF_THE_REPLY}
        done = done or chunk is _DONE
        for choice in chunk.get("choices") or ():
            if not choice.get("index"):
                of_choice |= {key: choice[key] for key in ("usage", "error") if choice.get(key)}
                ending, delta = choice.get("finish_reason") or ending, choice.get("delta") or {}
                media |= {key: True for key in MEDIA_KEYS if delta.get(key)}
                for key, parts in texts.items():
                    parts.extend(texts_of(delta.get(key)))
                for call in delta.get("tool_calls") or ():
                    calls.add(call.get("index"), call.get("id"), call.get("function") or call)
                if delta.get("function_call"):
                    calls.add(None, None, delta["function_call"])
    message = {"role": "assistant", "tool_calls": calls.whole(), **{key: _joined(each) for key, each in texts.items()}}
    choices = [{"message": message | media, "finish_reason": ending, **of_choice}]
    return ({} if done or ending else _CUT_SHORT) | body | {"choices": choices}


def responses(chunks: Iterable[Json]) -> Json:
    items, ending = [], _CUT_SHORT
    for event in chunks:
        match event.get("type"):
            case "response.output_item.done":
                items.append(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                response = {"status": event["type"].removeprefix("response."), **event["response"]}
                return dict(response, output=response.get("output") or items)
            case "error":
                ending = {"error": event.get("error") or event}
    return ending | {"output": items}


def anthropic(chunks: Iterable[Json]) -> Json:
    body: Json = {"usage": {}, **_CUT_SHORT}
    blocks: list[tuple[Json, list[str]]] = []
    parts: dict[int, list[str]] = {}
    for event in chunks:
        match event.get("type"):
            case "message_start" | "message_delta":
                message = event.get("message") or event
                body["model"] = message.get("model") or body.get("model")
                body["stop_reason"] = (event.get("delta") or message).get("stop_reason") or body.get("stop_reason")
                # The counts are cumulative.
                body["usage"] |= {key: n for key, n in (message.get("usage") or {}).items() if n is not None}
            case "content_block_start":
                parts[event["index"]] = []
                blocks.append((event["content_block"], parts[event["index"]]))
            case "content_block_delta":
                parts[event["index"]].append(event["delta"].get("text") or event["delta"].get("partial_json") or "")
            case "message_stop" | "error":
                body["error"] = event.get("error") or (event if event["type"] == "error" else None)
                break
    for block, pieces in blocks:
        if block.get("type") == "text":
            block["text"] = _joined([block.get("text") or "", *pieces])
        elif any(pieces):
            block["input"] = _joined(pieces)
    return body | {"content": [block for block, _ in blocks]}


ASSEMBLERS: dict[Api, Callable[[Iterable[Json]], Json]] = {"chat": chat, "responses": responses, "anthropic": anthropic}


class _ChatCalls:
    """The tool calls of a streamed Chat Completion, put together from their deltas.

    Some servers give every call the index 0, and some no id. To merge two calls would hide a write.
    """

    def __init__(self) -> None:
        self._calls: list[tuple[str | None, list[str], list[str]]] = []  # The id, and the parts of name and arguments.
        self._by_id: dict[tuple[object, str], int] = {}
        self._latest: dict[object, int] = {}

    def add(self, index: object, call_id: str | None, function: Json) -> None:
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        at = self._by_id.get((index, call_id)) if call_id else self._latest.get(index)
        opens = name and (arguments or not call_id)
        if at is None or (opens and _is_whole(self._calls[at][2])):
            at = len(self._calls)
            self._calls.append((call_id, [], []))
        self._latest[index] = self._by_id[index, call_id or ""] = at
        _, names, parts = self._calls[at]
        if name and names != [name]:  # Some repeat the name in every delta.
            names.append(name)
        if arguments:
            parts.append(arguments if isinstance(arguments, str) else json.dumps(arguments))

    def whole(self) -> list[Json]:
        return [
            {"id": call_id, "function": {"name": _joined(names), "arguments": _joined(parts)}}
            for call_id, names, parts in self._calls
        ]


def _is_whole(arguments: list[str]) -> bool:
    """The last part is looked at first, or a server that repeats the name would cost a parse for every delta."""
    may_be = bool(arguments) and arguments[-1].rstrip()[-1:] in ("}", "")
    return may_be and parse_arguments(_joined(arguments)) is not None


def _event(text: bytes) -> Json:
    return _DONE if text == b"[DONE]" else dict(unwrapped(LENIENT.decode(text.decode(errors="surrogatepass"))))


def _joined(parts: list[str]) -> str:
    """Two deltas can each escape half of a surrogate pair."""
    return "".join(parts).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
