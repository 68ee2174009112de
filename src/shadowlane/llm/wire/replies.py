"""What a model answered, and what that took."""

import codecs
from typing import Any, NamedTuple

import msgspec

from shadowlane.llm.wire import anthropic, chat, errors, streams
from shadowlane.llm.wire.endings import ending_of, field, is_continued, status_of, token_limit
from shadowlane.llm.wire.message import Call, Message, as_given, spoken, without_commentary
from shadowlane.llm.wire.reasoning import Asked
from shadowlane.llm.wire.streams import Json
from shadowlane.llm.wire.usage import Tokens as Tokens
from shadowlane.llm.wire.usage import read_usage
from shadowlane.llm.wire.validity import INVALID, invalidity
from shadowlane.plain import as_json_data, parse_json
from shadowlane.record import Api, Error
from shadowlane.recording.recorder import Billing

_APPLICATIONS_CALLS = ("function_call", "custom_tool_call")
_decode = codecs.getdecoder("utf-8-sig")  # Imported now, and not by a worker as the process forks.


class Reply(NamedTuple):
    """What came back for one request. It has at most one of `error` and `failure`, and with either it has no calls."""

    model: str | None = None
    text: str = ""
    calls: tuple[Call, ...] = ()
    tokens: Tokens = Tokens()
    error: Error | None = None  # No whole reply of a model's arrived.
    failure: Error | None = None  # One arrived, with its text and tokens, and is no answer, such as one cut off.
    billing: Billing = Billing()
    glued: str | None = (
        None  # The text as an SDK gives it, with any reasoning or commentary that the server left in it.
    )
    final: bool = False  # Its text is the answer: it has no tool call or media, and is not to be continued.
    messages: tuple[str, ...] = ()  # The texts that `text` joins, if a response has several.

    def held_to(self, schema: str | None) -> "Reply":
        """The reply as this schema judges it, whichever judged it before."""
        if not self.final or (self.failure.type != INVALID if self.failure else schema is None):
            return self
        failure = invalidity(self.text, schema)
        if failure and self.messages and not any(invalidity(each, schema) for each in self.messages):
            # Each is a whole answer, and the last is the model's final one.
            return self._replace(text=self.messages[-1], glued=self.glued or self.text, failure=None)
        return self._replace(failure=failure)


def is_final(message: Message) -> bool:
    return not (message.calls or message.media or is_continued(message.ending))


def read_reply(api: Api, status: int, data: bytes, *, streamed: bool, request: Json | None = None) -> Reply:
    """Whatever the bytes are, the result is a reply."""
    if status != 200:
        return Reply(error=Error(f"HTTP{status}", error_message(data)))
    try:
        if streamed:
            body = as_json_data(streams.ASSEMBLERS[api](streams.events(data)))
        else:
            body = errors.unwrapped(parse_json(_decode(data, "surrogatepass")[0]))
        model = _model(body)
        tokens, billing = read_usage(body)
        if error := body.get("error") or _error_of_choice(body):
            broken = isinstance(error, dict) and error.get("type") == "BrokenStream"
            failed = Reply(model, error=Error("BrokenStream" if broken else "ProviderError", errors.said(error)))
            # The counts of a stream that did not end are those of its start, but a cost is stated last.
            return failed if streamed and not billing.stated_usd else failed._replace(tokens=tokens, billing=billing)
        message = _READERS[api](body, model or str(field(request, "model")), Asked(request) if request else None)
        failure = message.failure(token_limit(request))
        calls = () if failure else tuple(message.calls)
        return Reply(
            model, message.text, calls, tokens, None, failure, billing, message.glued, is_final(message), message.texts
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, msgspec.ValidationError):
        # No detail, which could quote the reply's reasoning.
        return Reply(error=Error("UnreadableReply", "The reply is not in the format of the API that was called."))


def error_message(data: bytes) -> str:
    """The server's own message in the body of an error, or "". It may quote a key or the request, so mask it."""
    return errors.said(data.decode("utf-8-sig", "replace"))


def _model(body: Json) -> str | None:
    """The one that answered. A stream of Anthropic's names the one that began, which may have given way."""
    match body:
        case {"usage": {"iterations": [*_, {"type": "fallback_message", "model": str(name)}]}} | {"model": str(name)}:
            return name
    return None


def _error_of_choice(body: Json) -> Any:
    match body:
        case {"choices": [{"error": error}, *_]}:
            return error
    return None


def _chat(body: Json, model: str, asked: Asked | None) -> Message:
    choice = body["choices"][0]
    message = chat.read_message({**choice["message"], "role": "assistant"}, model, asked)
    return message._replace(ending=ending_of(choice))


def _anthropic(body: Json, model: str, asked: Asked | None) -> Message:
    return anthropic.read_message(
        {"role": "assistant", "content": body["content"], "stop_reason": ending_of(body)}, model, asked
    )


def _responses(body: Json, model: str, asked: Asked | None) -> Message:
    """A response's items as one message."""
    texts: list[tuple[str, bool]] = []
    calls, refused, marked = [], False, 0
    for item in body["output"]:
        kind = item.get("type") or ("function_call" if "name" in item else "message")
        if kind == "message":
            texts.append(("".join(chat.texts_of(item["content"])), item.get("phase") == "commentary"))
            refused = refused or any(field(part, "type") == "refusal" for part in item["content"])
        elif kind.endswith(("_call", "_request")):  # Hosted tools act too.
            calls.append(Call(item.get("call_id"), str(item.get("name") or kind), item.get("arguments")))
            marked = marked if kind in _APPLICATIONS_CALLS else len(texts)
    # What the model said before a hosted tool's call was on the way to its answer too.
    said = without_commentary([(text, is_commentary or at < marked) for at, (text, is_commentary) in enumerate(texts)])
    text, apart = spoken("assistant", said, model, asked), tuple(filter(str.strip, said))
    glued, several = as_given([each for each, _ in texts], text), apart if len(apart) > 1 else ()
    return Message("assistant", text, calls, [], status_of(body), refused, glued=glued, texts=several)


_READERS = {"chat": _chat, "responses": _responses, "anthropic": _anthropic}
