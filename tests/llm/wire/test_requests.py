import json

import pytest

from shadowlane.llm.wire.mirrored import Changes, Original, mirrored
from shadowlane.llm.wire.paths import api_at
from shadowlane.llm.wire.requests import RefusedError, Screened, screened

USER = {"role": "user", "content": "Hi"}


def screen(api, **fields):
    return screened(
        api, json.dumps({"model": "old", "input" if api == "responses" else "messages": [USER]} | fields).encode()
    )


def saying(*parts):
    return [{"role": "user", "content": list(parts)}]


@pytest.mark.parametrize(
    ("api", "fields", "reason"),
    [
        *(("responses", {name: "x"}, "provider_state") for name in ("conversation", "previous_response_id", "prompt")),
        ("responses", {"background": True}, "provider_state"),
        ("responses", {"prompt_cache_options": {"prewarm": True}}, "provider_state"),
        ("responses", {"context_management": [{"type": "compaction"}]}, "provider_state"),
        ("anthropic", {"context_management": {"edits": [{"type": "compact_20260112"}]}}, "provider_state"),
        ("anthropic", {"messages": saying({"type": "compaction", "content": "So far"})}, "provider_state"),
        ("responses", {"input": [{"id": "msg_1"}]}, "provider_state"),
        ("responses", {"input": [{"type": "item_reference", "id": "msg_1"}]}, "provider_state"),
        ("responses", {"input": [{"type": "mcp_approval_response", "approve": True}]}, "provider_state"),
        ("responses", {"input": saying({"type": "input_file", "file_id": "f"})}, "provider_state"),
        ("responses", {"input": saying({"type": "input_image", "image_url": "https://a.test/?s=1"})}, "remote_content"),
        *(
            ("responses", {"tools": [{"type": kind}]}, "unsupported_tool")
            for kind in ("mcp", "code_interpreter", "file_search", "web_search_preview", "namespace", "yet_unknown")
        ),
        ("responses", {"input": [{"type": "additional_tools", "tools": []}]}, "unsupported_tool"),
        *(
            ("responses", {"input": [{"type": kind}]}, "unsupported_item")
            for kind in ("tool_search_output", "configuration_update", "mcp_call")
        ),
        ("chat", {"web_search_options": {}}, "unsupported_tool"),
        ("chat", {"tools": [{"type": "custom", "custom": {}}]}, "unsupported_tool"),
        ("chat", {"messages": [{"role": "assistant", "audio": {"id": "a"}}]}, "provider_state"),
        ("chat", {"messages": saying({"type": "file", "file": {"file_id": "f"}})}, "provider_state"),
        ("chat", {"messages": saying({"type": "image_url", "image_url": {"url": "http://a.test"}})}, "remote_content"),
        ("anthropic", {"mcp_servers": [{"authorization_token": "t"}]}, "unsupported_tool"),
        ("anthropic", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "unsupported_tool"),
        *(("anthropic", {name: "x"}, "provider_state") for name in ("container", "thread")),
        ("anthropic", {"messages": saying({"type": "tool_addition"})}, "unsupported_item"),
        ("anthropic", {"system": [{"type": "tool_addition"}]}, "unsupported_item"),
        (
            "anthropic",
            {"messages": saying({"type": "tool_result", "content": [{"type": "tool_reference"}]})},
            "unsupported_item",
        ),
        ("anthropic", {"messages": saying({"type": "document", "source": {"file_id": "f"}})}, "provider_state"),
        ("chat", {"messages": "Hi"}, "unreadable_request"),
        ("chat", {"stop": json.loads("[" * 95 + "]" * 95)}, "unreadable_request"),
    ],
)
def test_what_runs_at_the_provider_or_touches_its_state_is_refused(api, fields, reason):
    with pytest.raises(RefusedError) as refusal:
        screen(api, **fields)
    assert refusal.value.reason == reason


def test_only_listed_fields_go_on_and_a_missing_one_is_marked():
    tool = {"type": "function", "name": "f", "parameters": {"properties": {"url": {}, "headers": {}}}}
    given = {"store": True, "stream": True, "billing_policy": "user", "api_key": "sk-1", "conversation": None}
    request, removed = screen("responses", tools=[tool | {"authorization": "sk-2"}], novel=1, temperature=0, **given)
    assert request == {"model": "old", "input": [USER], "tools": [tool], "temperature": 0}
    assert removed == ["authorization", "novel"]


@pytest.mark.parametrize(
    ("api", "history", "kept"),
    [
        ("chat", {"role": "assistant", "content": "<think>hm</think>Yes", "reasoning_content": "hm"}, "Yes"),
        ("responses", {"type": "reasoning", "id": "rs_1", "encrypted_content": "hm"}, None),
        ("anthropic", {"role": "assistant", "content": [{"type": "redacted_thinking", "data": "hm"}]}, None),
        (
            "anthropic",
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "Yes"}]},
            [{"type": "text", "text": "Yes"}],
        ),
    ],
)
def test_reasoning_is_removed_and_marked(api, history, kept):
    key = "input" if api == "responses" else "messages"
    request, removed = screen(api, **{key: [USER, history]})
    assert (request[key][1:], removed) == ([{"role": "assistant", "content": kept}] if kept else [], ["reasoning"])


def test_a_tools_result_is_kept_even_when_it_is_empty_or_looks_like_reasoning():
    history = [{"role": "tool", "tool_call_id": "c", "content": text} for text in ("", "<think>a page</think>")]
    assert screen("chat", messages=history) == ({"model": "old", "messages": history}, [])


@pytest.mark.parametrize(
    ("api", "given", "changed"),
    [
        ("chat", {"messages": [USER]}, {"messages": [{"role": "system", "content": "New"}, USER]}),
        (
            "chat",
            {"messages": [{"role": "developer", "content": "Old"}, {"role": "system", "content": "Passages"}]},
            {"messages": [{"role": "developer", "content": "New"}, {"role": "system", "content": "Passages"}]},
        ),
        ("responses", {"input": "Hi", "instructions": "Old"}, {"instructions": "New"}),
        (
            "responses",
            {"input": [{"role": "system", "content": "Old"}]},
            {"input": [{"role": "system", "content": "New"}]},
        ),
        ("anthropic", {"messages": [USER], "system": "Old"}, {"system": "New"}),
    ],
)
def test_instructions_replace_the_system_prompt_and_nothing_is_stored_at_the_provider(api, given, changed):
    unstored = {} if api == "anthropic" else {"store": False}
    asked = mirrored(Original(api, Screened(given, []), b""), api, "other", Changes("new", "New"))
    assert asked.request == given | changed | unstored | {"model": "new"}


def test_a_threads_messages_are_not_a_model_call():
    paths = ["/v1/threads/t/messages", "/v1/messages/count_tokens", "/v1/responses/r/cancel", "/x/v1/messages"]
    assert list(map(api_at, paths)) == [None, None, None, "anthropic"]


@pytest.mark.parametrize("value", [False, 0, "", []])
def test_an_unknown_field_is_marked_whatever_its_value(value):
    history = [{"role": "assistant", "content": "Yes", "reasoning_content": "", "audio": None}]
    assert screen("chat", novel=value, background=False, messages=history).removed == ["novel"]


def test_cache_options_go_on_without_the_id_of_a_stored_response():
    options = {"ttl": "12h", "prewarm": False, "comparison_response_id": "resp_1"}
    request, removed = screen("responses", prompt_cache_options=options)
    assert (request["prompt_cache_options"], removed) == ({"ttl": "12h"}, [])
