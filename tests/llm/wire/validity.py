"""Whether a provider would take a request: by its SDK's own types, and by the rules that types cannot hold."""

import json
import re
from collections import abc
from functools import cache
from itertools import pairwise
from types import UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

from shadowlane.llm.wire.translation import translated

# The SDK speaks only the newest version of the API. The version that candidates are asked in still has these.
ANTHROPIC_SAMPLING = {"temperature", "top_p", "top_k"}


def checked(request, source, target):
    """The translation, which must be valid and must leave the request as it was."""
    before = repr(request)
    try:
        found = translated(request, source, target)
    finally:
        assert repr(request) == before
    assert_valid(target, {"model": "any"} | found.request)
    assert found.removed == sorted(set(found.removed))
    return found


def assert_valid(api, request):
    typed = {name: value for name, value in request.items() if api != "anthropic" or name not in ANTHROPIC_SAMPLING}
    assert fits(typed, request_type(api)), request
    {"chat": _chat_rules, "responses": _responses_rules, "anthropic": _anthropic_rules}[api](request)
    assert request.get("tools") or not request.keys() & {"tools", "tool_choice", "parallel_tool_calls"}


def request_type(api):
    """The SDKs take seconds to import, which only a worker that runs such a test should pay."""
    if api == "anthropic":
        from anthropic.types.message_create_params import MessageCreateParamsNonStreaming as Params
    elif api == "chat":
        from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming as Params
    else:
        from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming as Params
    return Params


def fits(value, kind):
    """Stricter than Pydantic, which ignores unknown keys, converts values and checks an Iterable only as it is read."""
    origin, inner = _parts(kind)
    if origin in (Required, NotRequired, Annotated):
        return fits(value, inner[0])
    if origin in (Union, UnionType):
        return any(fits(value, each) for each in inner)
    if origin is Literal:
        return any(type(value) is type(each) and value == each for each in inner)
    if origin in (dict, abc.Mapping):
        return type(value) is dict and all(fits(each, inner[1]) for each in value.values())
    if origin in (list, abc.Iterable, abc.Sequence):
        return type(value) is list and all(fits(each, inner[0]) for each in value)
    if is_typeddict(kind):
        hints, required = _fields(kind)
        return (
            type(value) is dict
            and required <= value.keys() <= hints.keys()
            and all(fits(each, hints[name]) for name, each in value.items())
        )
    return kind in (object, Any) or type(value) is kind or (kind is float and type(value) is int)


_known = {}


def _parts(kind):
    if id(kind) not in _known:  # To hash a long union takes longer than to check it.
        _known[id(kind)] = kind, (get_origin(kind), get_args(kind))
    return _known[id(kind)][1]


@cache
def _fields(kind):
    hints = get_type_hints(kind, include_extras=True)
    return hints, {name for name, hint in hints.items() if get_origin(hint) is Required}


def _identifiers(names, longest):
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(f"[a-zA-Z0-9_-]{{1,{longest}}}", name) for name in names)


def _chat_rules(request):
    assert request["messages"]
    assert len(request.get("stop", ())) <= 4
    _identifiers([tool["function"]["name"] for tool in request.get("tools", ())], 64)
    _identifiers([call["id"] for message in request["messages"] for call in message.get("tool_calls", ())], 40)
    waiting = []
    for message in request["messages"]:
        if message["role"] == "tool":
            assert message["tool_call_id"] == waiting.pop(0)
        else:
            assert not waiting
            waiting = [call["id"] for call in message.get("tool_calls", ())]
            assert waiting or message["content"] is not None
    assert not waiting


def _responses_rules(request):
    assert request["input"]
    assert request.get("max_output_tokens", 16) >= 16
    _identifiers([tool["name"] for tool in request.get("tools", ())], 64)
    calls = []
    for item in request["input"]:
        if item["type"] == "function_call":
            calls.append(item["call_id"])
        elif item["type"] == "function_call_output":
            assert item["call_id"] in calls
        elif item["role"] == "assistant":
            assert isinstance(item["content"], str)  # The type allows `input_text` there, and the server does not.
    _identifiers(calls, 64)
    assert calls == [item["call_id"] for item in request["input"] if item["type"] == "function_call_output"]


def _anthropic_rules(request):
    messages = request["messages"]
    assert request["max_tokens"] > 0
    assert messages[-1]["role"] == "user"
    assert all(each.strip() for each in request.get("stop_sequences", ()))
    assert 0 <= request.get("temperature", 0) <= 1
    assert not request.keys() >= {"temperature", "top_p"}
    assert request.get("thinking", {}).get("type") != "adaptive" or not request.keys() & ANTHROPIC_SAMPLING
    _identifiers([tool["name"] for tool in request.get("tools", ())], 128)
    assert all(tool["input_schema"]["type"] == "object" for tool in request.get("tools", ()))
    _identifiers([block["id"] for message in messages for block in blocks(message["content"]) if "id" in block], 128)
    _has_no_blank(request.get("system", "none"))
    for before, message in pairwise([{"role": None, "content": []}, *messages]):
        assert message["role"] in {"user", "assistant"} - {before["role"]}
        _has_no_blank(message["content"])
        calls = [block["id"] for block in blocks(before["content"]) if block["type"] == "tool_use"]
        answers = [block.get("tool_use_id") for block in blocks(message["content"])]
        assert answers[: len(calls)] == calls
        assert not any(answers[len(calls) :])


def _has_no_blank(content):
    assert content
    for block in blocks(content):
        assert block.get("text", "none").strip()
        if "content" in block:
            _has_no_blank(block["content"])


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def said(api, request):
    """A request's texts, calls and results in order, read apart from the translation. A result names its call."""
    found, waiting = [], []

    def text(role, content):
        role = "system" if role == "developer" else role
        found.extend((role, each["text"]) for each in blocks(content) if each.get("text"))

    def call(call_id, name, arguments):
        found.append(("call", name, json.loads(arguments) if isinstance(arguments, str) else arguments))
        waiting.append((call_id, found[-1]))

    def result(call_id, content):
        _, asked = waiting.pop([each for each, _ in waiting].index(call_id))
        found.append(("result", asked, "".join(each["text"] for each in blocks(content))))

    text("system", request.get("system") or request.get("instructions"))
    for item in request["input" if api == "responses" else "messages"]:
        if item.get("type") == "function_call":
            call(item["call_id"], item["name"], item["arguments"])
        elif item.get("type") == "function_call_output":
            result(item["call_id"], item["output"])
        elif item["role"] == "tool":
            result(item["tool_call_id"], item["content"])
        else:
            for block in blocks(item.get("content")):
                if block["type"] == "tool_use":
                    call(block["id"], block["name"], block["input"])
                elif block["type"] == "tool_result":
                    result(block["tool_use_id"], block.get("content"))
                else:
                    text(item["role"], [block])
            for each in item.get("tool_calls") or ():
                call(each["id"], each["function"]["name"], each["function"]["arguments"])
    return found
