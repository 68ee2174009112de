"""What a span says, in the OpenTelemetry GenAI or the OpenInference conventions. Other attributes are never read."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any, Literal

import msgspec

from shadowlane.importing.native import MAX_COUNT, if_known
from shadowlane.importing.traces.otlp import Span
from shadowlane.llm.wire.allowed import REASONING
from shadowlane.llm.wire.embedded import without_reasoning
from shadowlane.llm.wire.endings import ending_of, failure_of, field, token_limit
from shadowlane.llm.wire.message import (
    Call,
    Message,
    Result,
    refuse_if_call,
    result_content,
    spoken,
    without_commentary,
)
from shadowlane.llm.wire.usage import counted
from shadowlane.plain import MAX_DEPTH, parse_json
from shadowlane.privacy.credentials import credentials
from shadowlane.record import Amount, Count, Error, Frozen, Usage

Kind = Literal["agent", "model", "tool", "retrieval", "rerank", "other"]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("invoke_agent", "invoke_workflow", "agent", "chain"), "agent"),
    **dict.fromkeys(("chat", "text_completion", "generate_content", "llm"), "model"),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("retrieval", "retriever"), "retrieval"),
    "reranker": "rerank",
}
_TOKENS = {
    "input_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    "output_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    "cached_input_tokens": ("gen_ai.usage.cache_read.input_tokens", "llm.token_count.prompt_details.cache_read"),
}
_OTHER_TOKENS = {
    "total_tokens": ("gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens"),
    "reasoning_tokens": (
        "gen_ai.usage.reasoning.output_tokens",
        "gen_ai.usage.reasoning_tokens",
        "llm.token_count.completion_details.reasoning",
    ),
    "cache_creation_input_tokens": (
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_write.input_tokens",
        "llm.token_count.prompt_details.cache_write",
    ),
}
_COST = ("llm.cost.total", "operation.cost", "gen_ai.usage.cost")
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_HIDDEN = "__REDACTED__"  # What OpenInference writes for a value that it was told to hide.
_DETAILS = "gen_ai.client.inference.operation.details"
# Reasoning in the repr of a framework's messages, which is how LangChain passes on a sub-agent's whole state.
_PRINTED_THOUGHT = re.compile(
    r"ThinkingPart\(|'reasoning_(?:content|details)': ['\"\[]|'type': '(?:reasoning|thinking)'"
    r"|content=['\"](?:<(?:\w+:)?(?:think|thought|reasoning)|\[THINK|◁think|<\|)"
)
_MAX_INNER_DEPTH = MAX_DEPTH // 2  # Of JSON text within an attribute.
_MEDIA = {"blob", "file", "uri", "binary", "image", "audio", "video", "document"}


class Activity(Frozen, frozen=True, kw_only=True, omit_defaults=True):
    """A span, with no more than a record needs of it."""

    id: str
    parent: str | None
    remote: bool
    scope: str
    start: int
    end: int
    kind: Kind
    error: Error | None = None
    subject: str | None = None
    asked: list[str] = []  # The user's messages, or a retrieval's query.
    text: str | None = None
    calls: list[Call] = []  # Those that a model proposed or an agent reports, or the one that a tool span is.
    results: list[Result] = []  # Those that a model was just given, or a tool span's own.
    hosted: list[Result] = []  # Of tools that the provider ran, which come in the reply.
    documents: list[str] | None = None
    model: str | None = None
    usage: Usage | None = None
    cost: Amount | None = None
    partial: bool = False  # Some of what a model replied, or of what a tool was given, may be missing.
    media: bool = False  # The user's last message has more than text.
    replied_in_media: bool = False
    ending: str | None = None  # The provider's word for why a model's reply ended.
    refused: bool = False
    limit: int | None = None  # The most tokens that the request allowed.

    @property
    def replied(self) -> bool:
        return self.text is not None or bool(self.calls)

    @property
    def failure(self) -> Error | None:
        """Why a model's reply is no answer. It is known to be empty only where the span has content at all."""
        empty = bool(self.asked or self.results) and not (self.replied or self.replied_in_media or self.partial)
        return failure_of(self.ending, empty=empty, refused=self.refused, limit=self.limit)


def activity(span: Span) -> Activity:
    """Read a span. Raises ValueError, or msgspec's ValidationError, for an attribute that breaks its convention."""
    merged = span.events.get(_DETAILS, {}) | span.attributes
    attrs = {key: value for key, value in merged.items() if value is not None and value != _HIDDEN}
    named = _first(attrs, "openinference.span.kind"), _first(attrs, "gen_ai.operation.name")
    kinds = [_KINDS[name] for each in named if (name := str(each).lower()) in _KINDS]
    kind: Kind = kinds[0] if kinds else "other"
    found: dict[str, Any] = {}
    if kind == "tool":
        found = _tool(attrs, span.name) | {"partial": span.dropped}
    elif kind in ("retrieval", "rerank"):
        query = _text(attrs.get("gen_ai.retrieval.query.text")) or _value(attrs, "input", "query")
        found = {"documents": None if span.dropped else _documents(attrs, kind), "asked": [query] if query else []}
    elif kind != "other":
        found = _conversation(attrs, kind) | _amounts(attrs) | {"media": _has_media(attrs, "input")}
    if kind == "model":
        reply = [value for key, value in merged.items() if key.startswith(("gen_ai.output.messages", "llm.output_m"))]
        found["partial"] = span.dropped or _HIDDEN in reply or not (any(reply) or _error(span))
        found |= {"replied_in_media": _has_media(attrs, "output"), "limit": _limit(attrs)}
    subject = _first(attrs, "user.id", "enduser.id", "enduser.pseudo.id", "user.hash")
    return Activity(
        **{key: getattr(span, key) for key in ("id", "parent", "remote", "scope", "start", "end")},
        kind=kind,
        error=_error(span),
        subject=None if subject in (None, "") else str(subject),
        **found,
    )


def _error(span: Span) -> Error | None:
    if span.failure is None and not span.attributes.get("error.type"):
        return None
    raised = span.events.get("exception", {})
    kind = str(raised.get("exception.type") or span.attributes.get("error.type") or "Error")
    message = str(raised.get("exception.message") or span.failure or "")
    return Error(kind.rpartition(".")[2], without_credentials(message)).shortened()


def without_credentials(message: str) -> str:
    """A provider that refuses a key may quote it."""
    for secret in {message[found.start : found.end] for found in credentials(message, "")}:
        message = message.replace(secret, "<SECRET>")
    return message


def _amounts(attrs: dict[str, Any]) -> dict[str, Any]:
    counts = {name: if_known(_first(attrs, *keys), MAX_COUNT) for name, keys in _TOKENS.items()}
    try:
        usage = msgspec.convert(counts, Usage, strict=False)
        cost = msgspec.convert(if_known(_first(attrs, *_COST)), Amount | None, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"a token count or its cost is no such number: {error}") from None
    model = _text(_first(attrs, "gen_ai.response.model", "llm.model_name", "gen_ai.request.model"))
    if usage.input_tokens == 0 and not usage.output_tokens:  # A library's default, when the provider told it nothing.
        usage, cost = Usage(), cost or None
    elif usage.input_tokens:
        usage = usage.replace(output_tokens=_with_reasoning(usage, attrs))
    return {"usage": None if usage == Usage() else usage, "cost": cost, "model": model}


def _with_reasoning(usage: Usage, attrs: dict[str, Any]) -> int | None:
    """The output tokens. A library copies the server's count of them, which may leave out reasoning."""
    numbers: dict[str, float] = {"input_tokens": usage.input_tokens or 0}
    if usage.output_tokens is not None:
        numbers["output_tokens"] = usage.output_tokens
    for name, keys in _OTHER_TOKENS.items():
        with suppress(msgspec.ValidationError):
            numbers[name] = msgspec.convert(if_known(_first(attrs, *keys), MAX_COUNT), Count, strict=False)
    # Some libraries leave the cache out of the input and not out of the total.
    numbers["cache_read_input_tokens"] = usage.cached_input_tokens or 0
    return counted(numbers).output


def _limit(attrs: dict[str, Any]) -> int | None:
    parameters = _decoded(attrs.get("llm.invocation_parameters"))
    return token_limit({"max_tokens": attrs.get("gen_ai.request.max_tokens")}) or token_limit(parameters)


def _ending(attrs: dict[str, Any]) -> str | None:
    """That of the first choice."""
    given = _decoded(_first(attrs, "gen_ai.response.finish_reasons", "llm.finish_reason"))
    return _text(given[0] if isinstance(given, list) and given else given)


def _has_media(attrs: dict[str, Any], side: str) -> bool:
    """Whether the user's last message, or on the side "output" the model's, has more than text."""
    author = "user" if side == "input" else "assistant"
    if (key := f"gen_ai.{side}.messages") in attrs:
        messages = [(each.get("role"), each["parts"]) for each in _list(attrs, key)]
        type_key = "type"
    else:
        flattened = _indexed(attrs, f"llm.{side}_messages")
        messages = [(each.get("message.role"), _indexed(each, "message.contents")) for each in flattened]
        type_key = "message_content.type"
    last: Any = next((parts for role, parts in reversed(messages) if _role(role, author) == author), [])
    return any(_MEDIA.intersection(re.split("[-_]", str(part.get(type_key)))) for part in last)


def _conversation(attrs: dict[str, Any], kind: Kind) -> dict[str, Any]:
    given, replies = _messages(attrs, "input"), _messages(attrs, "output")
    # A model's further messages are alternatives, unless they follow commentary. An agent's are its turns.
    if kind == "model" and "gen_ai.output.messages" in attrs:
        phases = [field(each, "phase") for each in _list(attrs, "gen_ai.output.messages")]
        replies = replies[: len(list(takewhile("commentary".__eq__, map(str, phases)))) + 1]
    replies = [each for each in replies if each.role == "assistant"]
    asked = [each.text for each in given if each.role == "user" and each.text.strip()]
    text = next((each.text for each in reversed(replies) if each.text.strip()), None)
    calls = [call for each in replies for call in each.calls]
    if kind == "agent":
        question = _value(attrs, "input", "question", "query", "input")
        # "final_result" is Pydantic AI's, whose agent span has no other place for the answer.
        answer = _text(attrs.get("final_result")) or _value(attrs, "output", "answer", "output", "result", "response")
        text = text or (spoken("assistant", [answer]) if answer and not _prints_thoughts(answer) else None)
        return {"asked": asked or ([question] if question else []), "text": text, "calls": calls}
    since = max((at for at, each in enumerate(given) if each.role == "assistant"), default=-1)
    return {
        "asked": asked,
        "text": text,
        "calls": calls,
        "results": [result for each in given[since + 1 :] for result in each.results],
        "hosted": [result for each in replies for result in each.results],
        "ending": _ending(attrs) or next((each.ending for each in replies), None),
        "refused": any(each.refused for each in replies),
    }


def _messages(attrs: dict[str, Any], side: str) -> list[Message]:
    key, default = f"gen_ai.{side}.messages", "user" if side == "input" else "assistant"
    if key in attrs:
        return [_genai_message(each, default) for each in _list(attrs, key)]
    return [_flat_message(each, default) for each in _indexed(attrs, f"llm.{side}_messages")]


class _Part(msgspec.Struct):
    type: str
    content: Any = None
    id: str | int | None = None
    name: str | None = None
    arguments: Any = None
    response: Any = None
    result: Any = None  # Pydantic AI's name for the response.
    phase: Any = None
    server_tool_call: Any = None
    server_tool_call_response: Any = None


class _Message(msgspec.Struct):
    parts: list[_Part]
    role: str | None = None


def _genai_message(data: Any, default: str) -> Message:
    try:
        message = msgspec.convert(data, _Message)
    except msgspec.ValidationError as error:
        raise ValueError(f"a message is not as the GenAI conventions have it: {error}") from None
    role, texts, calls, results = _role(message.role, default), [], [], []
    for part in message.parts:
        if part.type in ("text", "refusal"):
            texts.append((_text(part.content) or "", part.phase == "commentary"))
        elif part.type in ("tool_call", "server_tool_call"):
            calls.append(_call(part.id, part.name, part.server_tool_call or part.arguments))
        elif part.type in ("tool_call_response", "server_tool_call_response"):
            given = part.response, part.result, part.server_tool_call_response
            content = next((each for each in given if each is not None), None)
            results.append(Result(_id(part.id), _result(content), False))
        elif default == "assistant":
            refuse_if_call(part.type, "Write a call as a tool_call part")
    refused = any(part.type == "refusal" for part in message.parts)
    return Message(role, spoken(role, without_commentary(texts)), calls, results, ending_of(data), refused)


def _flat_message(attrs: dict[str, Any], default: str) -> Message:
    role = _role(attrs.get("message.role"), default)
    parts = [each for each in _indexed(attrs, "message.contents") if each.get("message_content.type", "text") == "text"]
    texts = [_text(each.get("message_content.text")) or "" for each in parts]
    texts = texts if any(texts) else [_text(attrs.get("message.content")) or ""]
    if role == "tool" or "message.tool_call_id" in attrs:
        result = Result(_id(attrs.get("message.tool_call_id")), _result("\n".join(texts)), False)
        return Message("tool", "", [], [result])
    calls = [
        _call(*(each.get(f"tool_call.{key}") for key in ("id", "function.name", "function.arguments")))
        for each in _indexed(attrs, "message.tool_calls")
    ]
    if not calls and "message.function_call_name" in attrs:
        calls = [_call(None, attrs["message.function_call_name"], attrs.get("message.function_call_arguments_json"))]
    return Message(role, spoken(role, texts), calls, [])


def _tool(attrs: dict[str, Any], span_name: str) -> dict[str, Any]:
    call_id = _first(attrs, "gen_ai.tool.call.id", "tool.id", "tool_call.id")
    result, failed = _first(attrs, "gen_ai.tool.call.result", "tool_response", "output.value"), False
    match _decoded(result):
        case {"type": "tool", "data": {"content": result, "tool_call_id": call_id} as message}:  # LangChain's wrapping.
            failed = message.get("status") == "error"
    arguments = _first(attrs, "gen_ai.tool.call.arguments", "tool_arguments", "input.value")
    name = _first(attrs, "gen_ai.tool.name", "tool.name") or span_name.removeprefix("execute_tool").strip()
    call = _call(call_id, name, arguments)
    return {"calls": [call], "results": [Result(call.id, _result(result), failed)]}


def _call(call_id: Any, name: Any, arguments: Any) -> Call:
    if not _text(name):
        raise ValueError("a tool call has no name")
    return Call(_id(call_id), name, arguments)


def _result(value: Any) -> Any:
    """A sub-agent's result may hold its messages, as data or as JSON text."""
    value = result_content(value)
    if _prints_thoughts(value):
        return None
    data = _decoded(value)
    return value if (kept := _without_thoughts(without_reasoning(data, {}))) == data else kept


def _prints_thoughts(value: Any) -> bool:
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


def _documents(attrs: dict[str, Any], kind: Kind) -> list[str] | None:
    """The documents' texts, or None if one lacks its text, since a claim may rest on that one."""
    if "gen_ai.retrieval.documents" in attrs:
        listed = _list(attrs, "gen_ai.retrieval.documents")
        texts = [_first(each, "content", "text") if isinstance(each, dict) else None for each in listed]
    else:
        prefix = "retrieval.documents" if kind == "retrieval" else "reranker.output_documents"
        texts = [each.get("document.content") for each in _indexed(attrs, prefix)]
        if not texts and _decoded(attrs.get("output.value")) not in ([], {"documents": []}):
            return None
    return [str(text) for text in texts] if all(isinstance(text, str) for text in texts) else None


def _value(attrs: dict[str, Any], side: str, *keys: str) -> str | None:
    """OpenInference's free-form value, if it is text or has text under one of the keys. It may hold anything else."""
    value = attrs.get(f"{side}.value")
    data = _decoded(value)
    if isinstance(data, dict):
        return _text(_first(data, *keys))
    if attrs.get(f"{side}.mime_type") == "application/json":
        return _text(data) if data is not value else None
    return None if isinstance(data, list) else _text(value)


def _indexed(attrs: dict[str, Any], prefix: str) -> Iterator[dict[str, Any]]:
    """The items of a list that was flattened into "prefix.N.key"."""
    items: dict[int, dict[str, Any]] = {}
    for name, value in attrs.items():
        index, _, key = name.removeprefix(f"{prefix}.").partition(".")
        if name.startswith(f"{prefix}.") and index.isdecimal():
            items.setdefault(int(index), {})[key] = value
    return (items[index] for index in sorted(items))


def _list(attrs: dict[str, Any], key: str) -> list[Any]:
    if not isinstance(listed := _decoded(attrs[key]), list):
        raise ValueError(
            f"{key} is not a whole JSON array of up to {_MAX_INNER_DEPTH} levels. "
            "If it was cut short, raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"
        )
    return [_decoded(each) for each in listed]


def _decoded(value: Any) -> Any:
    """Structure is written as JSON text wherever an SDK has no nested attributes."""
    try:
        return parse_json(value, _MAX_INNER_DEPTH) if isinstance(value, str) else value
    except ValueError:
        return value


def _first(attrs: dict[str, Any], *keys: str) -> Any:
    return next((attrs[key] for key in keys if attrs.get(key) is not None), None)


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def _id(value: Any) -> str | None:
    return None if value in (None, "") else str(value)


def _role(role: Any, default: str) -> str:
    name = str(role or default).lower()
    return _ROLES.get(name, name)
