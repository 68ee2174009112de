"""Every direction on the public agent conversations."""

import json
from itertools import permutations

import pytest

from shadowlane.llm.wire.requests import screened
from shadowlane.llm.wire.translation import translated
from tests.llm.clients import APIS
from tests.llm.wire.validity import checked, said

DIRECTIONS = list(permutations(APIS, 2))


@pytest.fixture(scope="module")
def conversations(shared_data):
    """The last request of each, which holds all the earlier ones. The data is in Chat Completions, and has no tools."""
    requests = []
    for path in sorted([*shared_data.glob("agentdojo/*.jsonl"), *shared_data.glob("tau-airline/*.jsonl")]):
        for line in path.read_text(encoding="utf-8").splitlines():
            messages = json.loads(line)["messages"]
            while messages[-1]["role"] == "assistant":
                messages.pop()
            functions = [call["function"] for message in messages for call in message.get("tool_calls") or ()]
            keys = {function["name"]: json.loads(function["arguments"]) for function in functions}
            schemas = {name: {"type": "object", "properties": {key: {} for key in keys[name]}} for name in keys}
            tools = [{"type": "function", "function": {"name": name, "parameters": schemas[name]}} for name in keys]
            request = {"model": "old", "messages": messages, "tools": tools, "max_tokens": 1000}
            requests.append(screened("chat", json.dumps(request).encode()).request)
    assert len(requests) == 394
    return requests


@pytest.mark.parametrize(("source", "target"), DIRECTIONS)
def test_each_conversation_is_valid_and_says_the_same_there_and_back(conversations, source, target):
    for conversation in conversations:
        request = translated(conversation, "chat", source).request
        there = checked(request, source, target)
        back = translated(there.request, target, source)
        assert said(target, there.request) == said(source, back.request) == said("chat", conversation)
        assert (there.removed, there.tool_names) == (["tool_call.id"] * has_an_id_twice(request), {})
        assert screened(target, json.dumps(there.request).encode()).removed == []
        # The logs have fields that say nothing, and Anthropic does not keep the spacing of arguments.
        assert source == "chat" or target == "anthropic" or back.request == request


def has_an_id_twice(request):
    ids = [call["id"] for message in request.get("messages", ()) for call in message.get("tool_calls") or ()]
    return len(set(ids)) < len(ids)


@pytest.mark.parametrize("target", ["responses", "anthropic"])
def test_a_longer_history_begins_as_the_shorter_did_so_that_a_cache_can_hit(conversations, target):
    key = "input" if target == "responses" else "messages"
    reusing = list(filter(has_an_id_twice, conversations))
    assert reusing
    for request in reusing:
        whole = translated(request, "chat", target).request[key]
        for at, message in enumerate(request["messages"]):
            if message["role"] == "assistant":
                start = translated(request | {"messages": request["messages"][:at]}, "chat", target).request[key]
                assert start == whole[: len(start)]


@pytest.mark.parametrize(("source", "target"), DIRECTIONS)
def test_another_translator_agrees_and_what_it_writes_can_be_read(conversations, source, target):
    other = pytest.importorskip("linguafranca")
    names = other.FormatName
    formats = dict(
        zip(APIS, (names.OPENAI_CHAT_COMPLETIONS, names.OPEN_RESPONSES, names.ANTHROPIC_MESSAGES), strict=True)
    )
    for conversation in conversations:
        request = translated(conversation, "chat", source).request
        theirs = other.convert_request_json(request, source_format=formats[source], target_format=formats[target]).value
        assert said(target, theirs) == said(target, translated(request, source, target).request)
        assert said(source, translated(theirs, target, source).request) == said(source, request)
