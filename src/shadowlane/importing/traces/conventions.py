"""What a span says, in the OpenTelemetry GenAI or the OpenInference conventions."""

import re
from itertools import takewhile
from typing import Any

from shadowlane.importing.history import Said
from shadowlane.importing.traces.activity import Activity, Kind
from shadowlane.importing.traces.amounts import amounts, model_of
from shadowlane.importing.traces.attributes import decoded, first, indexed, listed, text_of
from shadowlane.importing.traces.content import prints_thoughts, tool_result, without_credentials
from shadowlane.importing.traces.history import conversation
from shadowlane.importing.traces.libraries import is_bookkeeping, translated, unwrapped
from shadowlane.importing.traces.messages import asked_in, call_of, has_media, messages
from shadowlane.importing.traces.otlp import Span
from shadowlane.llm.wire.endings import field, token_limit
from shadowlane.llm.wire.message import Result, spoken
from shadowlane.record import Error

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("invoke_agent", "invoke_workflow", "agent", "chain"), "agent"),
    **dict.fromkeys(("chat", "text_completion", "generate_content", "llm"), "model"),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("retrieval", "retriever"), "retrieval"),
    "reranker": "rerank",
    **dict.fromkeys(("guardrail", "evaluator"), "check"),
}
# What OpenInference and Logfire write in place of a value that they hide.
_HIDDEN = re.compile(r"__REDACTED__|\[Scrubbed due to '[^']*'\]")
_DETAILS = "gen_ai.client.inference.operation.details"
_REPLY = "gen_ai.output.messages", "llm.output_messages"
_TEXTS = {"asked", "prompt", "text", "results", "hosted", "documents"}
# A Python object that was printed, alone or in a list or a dict: StopEvent(result=…), <generator object …>, {'a': 1}.
_REPR = re.compile(r"\[?(?:[A-Z]\w*\((?:\w+=|\))|<[\w. <>]{1,200} at 0x|\{'\w+': )")


def activity(span: Span) -> Activity:
    """Read a span. Raises ValueError, or msgspec's ValidationError, for an attribute that breaks its convention."""
    merged = span.events.get(_DETAILS, {}) | span.attributes
    attrs = translated({key: value for key, value in merged.items() if not _is_hidden(value)}, span.scope)
    kind, cut = _kind(attrs, span.name), is_truncated(span)
    found: dict[str, Any] = {}
    if kind == "tool":
        found = _tool(attrs, span.name) | {"partial": span.dropped or cut}
    elif kind in ("retrieval", "rerank"):
        query = text_of(attrs.get("gen_ai.retrieval.query.text")) or _value(attrs, "input", "query")
        found = {"documents": None if span.dropped else _documents(attrs, kind), "asked": _asking(query)}
    elif kind in ("agent", "model"):
        found = _conversation(attrs, kind) | amounts(attrs) | {"media": has_media(attrs, "input")}
    if kind == "model":
        reply = [value for key, value in (merged | attrs).items() if key.startswith(_REPLY) and value is not None]
        found["partial"] = span.dropped or cut or any(map(_is_hidden, reply)) or not (any(reply) or _error(span))
        found |= {"replied_in_media": has_media(attrs, "output"), "limit": _limit(attrs)}
    if cut:  # The mark does not say which text was cut.
        found = {key: value for key, value in found.items() if key not in _TEXTS}
    subject = first(attrs, "user.id", "enduser.id", "enduser.pseudo.id", "user.hash")
    return Activity(
        **{key: getattr(span, key) for key in ("id", "parent", "remote", "scope", "start", "end")},
        kind=kind,
        error=_error(span),
        subject=None if subject in (None, "") else str(subject),
        **found,
    )


def is_truncated(span: Span) -> bool:
    """Whether its library says that it cut the content short, as `anthropic.content.truncated` does."""
    marks = (value for key, value in span.attributes.items() if key.endswith((".truncated", "_truncated")))
    return any(value and str(value).lower() not in ("false", "0") for value in marks)


def _is_hidden(value: Any) -> bool:
    return value is None or (isinstance(value, str) and bool(_HIDDEN.fullmatch(value)))


def _kind(attrs: dict[str, Any], span_name: str) -> Kind:
    named = first(attrs, "openinference.span.kind"), first(attrs, "gen_ai.operation.name")
    kinds = [_KINDS[name] for each in named if (name := str(each).lower()) in _KINDS]
    return kinds[0] if kinds and not is_bookkeeping(kinds[0], span_name, attrs) else "other"


def _error(span: Span) -> Error | None:
    if span.failure is None and not span.attributes.get("error.type"):
        return None
    raised = span.events.get("exception", {})
    kind = str(raised.get("exception.type") or span.attributes.get("error.type") or "Error")
    message = str(raised.get("exception.message") or span.failure or "")
    return Error(kind.rpartition(".")[2], without_credentials(message)).shortened()


def _limit(attrs: dict[str, Any]) -> int | None:
    parameters = decoded(attrs.get("llm.invocation_parameters"))
    return token_limit({"max_tokens": attrs.get("gen_ai.request.max_tokens")}) or token_limit(parameters)


def _ending(attrs: dict[str, Any]) -> str | None:
    """That of the first choice."""
    given = decoded(
        first(attrs, "gen_ai.response.finish_reasons", "llm.finish_reason", "anthropic.message.stop_reason")
    )
    return text_of(given[0] if isinstance(given, list) and given else given)


def _conversation(attrs: dict[str, Any], kind: Kind) -> dict[str, Any]:
    given, replies = messages(attrs, "input"), messages(attrs, "output")
    # A model's further messages are alternatives, unless they follow commentary. An agent's are its turns.
    if kind == "model" and "gen_ai.output.messages" in attrs:
        phases = [field(each, "phase") for each in listed(attrs, "gen_ai.output.messages")]
        replies = replies[: len(list(takewhile("commentary".__eq__, map(str, phases)))) + 1]
    replies = [each for each in replies if each.role == "assistant"]
    end = max((at + 1 for at, each in enumerate(given) if each.role == "user" and each.text.strip()), default=0)
    if has_media(attrs, "input") and any(each.role == "user" and not each.results for each in given[end:]):
        end = 0  # The question has no text, and an earlier message is not the one that was answered.
    asked = conversation(given[:end])
    text = next((each.text for each in reversed(replies) if each.text.strip()), None)
    calls = [call for each in replies for call in each.calls]
    if kind == "agent":
        question = _value(attrs, "input", "question", "query", "input")
        # "final_result" is Pydantic AI's, whose agent span has no other place for the answer.
        answer = text_of(attrs.get("final_result")) or _value(attrs, "output", "answer", "output", "result", "response")
        if not text and answer and not prints_thoughts(answer):
            text = spoken("assistant", [answer], model_of(attrs) or "", asked_in(attrs))
        return {"asked": asked or _asking(question), "text": text, "calls": calls}
    others = [each.text for at, each in enumerate(given) if at >= end or each.role not in ("user", "assistant")]
    since = max((at for at, each in enumerate(given) if each.role == "assistant"), default=-1)
    return {
        "asked": asked,
        "prompt": [text for text in (*_instructions(attrs), *others) if text.strip()],
        "text": text,
        "calls": calls,
        "results": [result for each in given[since + 1 :] for result in each.results],
        "hosted": [result for each in replies for result in each.results],
        "ending": _ending(attrs) or next((each.ending for each in replies), None),
        "refused": any(each.refused for each in replies),
    }


def _asking(text: str | None) -> list[Said]:
    return [Said("user", text)] if text else []


def _instructions(attrs: dict[str, Any]) -> list[str]:
    given = decoded(attrs.get("gen_ai.system_instructions"))
    parts = given if isinstance(given, list) else [given]
    return [text for part in parts if (text := text_of(part) or text_of(field(part, "content")))]


def _tool(attrs: dict[str, Any], span_name: str) -> dict[str, Any]:
    call_id = first(attrs, "gen_ai.tool.call.id", "tool.id", "tool_call.id")
    given = first(attrs, "gen_ai.tool.call.result", "tool_response", "output.value")
    result = unwrapped(Result(call_id, given, False))
    arguments = first(attrs, "gen_ai.tool.call.arguments", "tool_arguments", "input.value")
    name = first(attrs, "gen_ai.tool.name", "tool.name") or span_name.removeprefix("execute_tool").strip()
    call = call_of(result.id, name, arguments)
    return {"calls": [call], "results": [Result(call.id, tool_result(result.content), result.failed)]}


def _documents(attrs: dict[str, Any], kind: Kind) -> list[str] | None:
    """The documents' texts, or None if one lacks its text, since a claim may rest on that one."""
    if "gen_ai.retrieval.documents" in attrs:
        found = listed(attrs, "gen_ai.retrieval.documents")
        texts = [first(each, "content", "text") if isinstance(each, dict) else None for each in found]
    else:
        prefix = "retrieval.documents" if kind == "retrieval" else "reranker.output_documents"
        texts = [each.get("document.content") for each in indexed(attrs, prefix)]
        if not texts and decoded(attrs.get("output.value")) not in ([], {"documents": []}):
            return None
    return [str(text) for text in texts] if all(isinstance(text, str) for text in texts) else None


def _value(attrs: dict[str, Any], side: str, *keys: str) -> str | None:
    """OpenInference's free-form value, if it is text or has text under one of the keys. It may hold anything else."""
    value = attrs.get(f"{side}.value")
    data = decoded(value)
    if isinstance(data, dict):
        text = text_of(first(data, *keys))
    elif attrs.get(f"{side}.mime_type") == "application/json":
        text = text_of(data) if data is not value else None
    else:
        text = None if isinstance(data, list) else text_of(value)
    return None if text and _REPR.match(text) else text
