"""What a model answered, and what that took."""

import codecs
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from shadowlane.llm.wire import anthropic, chat, errors, streams
from shadowlane.llm.wire.endings import ending_of, status_of
from shadowlane.llm.wire.message import Call, Message, spoken
from shadowlane.llm.wire.streams import Json
from shadowlane.plain import as_json_data, parse_json
from shadowlane.record import Api, Error

_MAX_TOKENS = 10**12
_decode = codecs.getdecoder("utf-8-sig")  # Imported now, and not by a worker as the process forks.


class Tokens(NamedTuple):
    input: int | None = None  # Those read from a cache and written to it included.
    output: int | None = None
    cached: int | None = None
    cache_written: int | None = None


class Reply(NamedTuple):
    """What came back for one request. It has at most one of `error` and `failure`, and with either it has no calls."""

    model: str | None = None
    text: str = ""
    calls: tuple[Call, ...] = ()
    tokens: Tokens = Tokens()
    error: Error | None = None  # No whole reply of a model's arrived.
    failure: Error | None = (
        None  # One arrived, with its text and tokens, and is no answer: it was cut off, for example.
    )


def read_reply(api: Api, status: int, data: bytes, *, streamed: bool, limit: int | None = None) -> Reply:
    """Whatever the bytes are, the result is a reply. `limit` is the most tokens that the request allowed."""
    assemble, message_of, tokens_of = _READERS[api]
    if status != 200:
        return Reply(error=Error(f"HTTP{status}", error_message(data)))
    try:
        if streamed:
            body = as_json_data(assemble(streams.events(data)))
        else:
            body = parse_json(_decode(data, "surrogatepass")[0])
        model, tokens = body.get("model"), tokens_of(body.get("usage") or {})
        known = Reply(model if isinstance(model, str) else None, tokens=tokens)
        if error := body.get("error"):
            broken = isinstance(error, dict) and error.get("type") == "BrokenStream"
            # The counts of a reply that did not end are those of its start.
            return Reply(known.model, error=Error("BrokenStream" if broken else "ProviderError", errors.said(error)))
        message = message_of(body)
        failure = message.failure(limit)
        return known._replace(text=message.text, calls=() if failure else tuple(message.calls), failure=failure)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, msgspec.ValidationError):
        # No detail, which could quote the reply's reasoning.
        return Reply(error=Error("UnreadableReply", "The reply is not in the format of the API that was called."))


def error_message(data: bytes) -> str:
    """The server's own message in the body of an error, or "". It may quote a key or the request, so mask it."""
    return errors.said(data.decode("utf-8-sig", "replace"))


def _chat(body: Json) -> Message:
    choice = body["choices"][0]
    return chat.read_message({"role": "assistant", **choice["message"]})._replace(ending=ending_of(choice))


def _anthropic(body: Json) -> Message:
    return anthropic.read_message({"role": "assistant", "content": body["content"]})._replace(ending=ending_of(body))


def _responses(body: Json) -> Message:
    texts, calls, refused = [], [], False
    for item in body["output"]:
        if item["type"] == "message":
            said = [part for part in item["content"] if part["type"] in ("output_text", "refusal")]
            texts += [part.get("text") or part.get("refusal") or "" for part in said]
            refused = refused or any(part["type"] == "refusal" for part in said)
        elif item["type"].endswith(("_call", "_request")):  # Hosted tools act too.
            calls.append(Call(item.get("call_id"), str(item.get("name") or item["type"]), item.get("arguments")))
    return Message("assistant", spoken("assistant", texts), calls, [], status_of(body), refused)


def chat_tokens(usage: Json, read: str = "prompt_tokens", written: str = "completion_tokens") -> Tokens:
    details = usage.get(f"{read}_details") or {}
    cache = details.get("cached_tokens"), details.get("cache_write_tokens")
    return _counted(usage.get(read), usage.get(written), *cache)


def _responses_tokens(usage: Json) -> Tokens:
    return chat_tokens(usage, "input_tokens", "output_tokens")


def _anthropic_tokens(usage: Json) -> Tokens:
    fresh, *cache = (usage.get(f"{kind}input_tokens") for kind in ("", "cache_read_", "cache_creation_"))
    total = None if fresh is None else fresh + sum(filter(None, cache))
    return _counted(total, usage.get("output_tokens"), *cache)


def _counted(*counts: Any) -> Tokens:
    tokens = Tokens(*(int(n) if type(n) in (int, float) and 0 <= n < _MAX_TOKENS else None for n in counts))
    return Tokens() if tokens.input == 0 else tokens  # No prompt is empty: a server that does not count says 0.


_READERS: dict[Api, tuple[Callable[[Any], Json], Callable[[Json], Message], Callable[[Json], Tokens]]] = {
    "chat": (streams.chat, _chat, chat_tokens),
    "responses": (streams.responses, _responses, _responses_tokens),
    "anthropic": (streams.anthropic, _anthropic, _anthropic_tokens),
}
