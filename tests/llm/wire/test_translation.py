from base64 import b64encode
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadowlane.llm.wire import allowed
from shadowlane.llm.wire.translation import UntranslatableError, translated
from tests.llm.clients import APIS
from tests.llm.wire.damage import CHANGES, changed
from tests.llm.wire.validity import assert_valid, checked, said

DIRECTIONS = list(permutations(APIS, 2))
PNG, PDF = b64encode(b"\x89PNG\r\n\x1a\n").decode(), b64encode(b"%PDF-1.7").decode()
PNG_URL, PDF_URL = f"data:image/png;base64,{PNG}", f"data:application/pdf;base64,{PDF}"
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
DOCUMENT = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": PDF}}
SCHEMA = {
    "type": "object",
    "properties": {"why": {"type": "string"}, "answer": {"type": "array", "items": {"type": "integer"}}},
    "required": ["why", "answer"],
    "additionalProperties": False,
}
FUNCTION = {"name": "find", "description": "Finds it.", "parameters": SCHEMA, "strict": True}
FORMAT = {"name": "response", "schema": SCHEMA, "strict": True}


def text(words):
    return {"type": "text", "text": words}


def message(role, content, **more):
    return {"role": role, "content": content, **more}


def calling(*ids, name="find", arguments="{}", content=None):
    calls = [{"id": each, "type": "function", "function": {"name": name, "arguments": arguments}} for each in ids]
    return message("assistant", content, tool_calls=calls)


def answering(call_id, content="ok"):
    return message("tool", content, tool_call_id=call_id)


def using(call_id):
    return {"type": "tool_use", "id": call_id, "name": "find", "input": {"why": "é"}}


def result(call_id, content, **more):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **more}


def tools(*names):
    return [{"type": "function", "function": {"name": name}} for name in names]


HI = message("user", "Hi")
# One question, as each API puts it.
ALIKE = {
    "chat": {
        "messages": [
            message("system", "Be brief."),
            message(
                "user",
                [
                    text("Look."),
                    {"type": "image_url", "image_url": {"url": PNG_URL}},
                    {"type": "file", "file": {"filename": "a.pdf", "file_data": PDF_URL}},
                ],
            ),
            calling("a", "b", arguments='{"why":"é"}', content="One moment."),
            answering("a", "first"),
            answering("b", "second"),
            message("user", "And?"),
        ],
        "tools": [{"type": "function", "function": FUNCTION}],
        "tool_choice": {"type": "function", "function": {"name": "find"}},
        "parallel_tool_calls": False,
        "response_format": {"type": "json_schema", "json_schema": FORMAT},
        "max_tokens": 500,
        "reasoning_effort": "high",
        "model": "old",
    },
    "responses": {
        "input": [
            message("system", "Be brief.", type="message"),
            message(
                "user",
                [
                    {"type": "input_text", "text": "Look."},
                    {"type": "input_image", "image_url": PNG_URL, "detail": "auto"},
                    {"type": "input_file", "filename": "a.pdf", "file_data": PDF_URL},
                ],
                type="message",
            ),
            message("assistant", "One moment.", type="message"),
            {"type": "function_call", "call_id": "a", "name": "find", "arguments": '{"why":"é"}'},
            {"type": "function_call", "call_id": "b", "name": "find", "arguments": '{"why":"é"}'},
            {"type": "function_call_output", "call_id": "a", "output": "first"},
            {"type": "function_call_output", "call_id": "b", "output": "second"},
            message("user", "And?", type="message"),
        ],
        "tools": [{"type": "function", **FUNCTION}],
        "tool_choice": {"type": "function", "name": "find"},
        "parallel_tool_calls": False,
        "text": {"format": {"type": "json_schema", **FORMAT}},
        "max_output_tokens": 500,
        "reasoning": {"effort": "high"},
        "model": "old",
    },
    "anthropic": {
        "system": "Be brief.",
        "messages": [
            message("user", [text("Look."), IMAGE, DOCUMENT | {"title": "a.pdf"}]),
            message("assistant", [text("One moment."), using("a"), using("b")]),
            message("user", [result("a", "first"), result("b", "second"), text("And?")]),
        ],
        "tools": [{"name": "find", "description": "Finds it.", "input_schema": SCHEMA, "strict": True}],
        "tool_choice": {"type": "tool", "name": "find", "disable_parallel_tool_use": True},
        "output_config": {"effort": "high", "format": {"type": "json_schema", "schema": SCHEMA}},
        "thinking": {"type": "adaptive"},
        "max_tokens": 500,
        "model": "old",
    },
}


def request_of(api, *messages, **fields):
    return {"input" if api == "responses" else "messages": list(messages or [HI])} | fields


def ask(source, target, *messages, **fields):
    return checked(request_of(source, *messages, **fields), source, target)


@pytest.mark.parametrize(("source", "target"), DIRECTIONS)
def test_what_every_api_can_say_is_translated_exactly(source, target):
    assert checked(ALIKE[source], source, target) == (ALIKE[target], [], {})


@pytest.mark.parametrize("api", APIS)
def test_a_request_for_its_own_api_is_not_touched(api):
    request = {"anything": 1}
    assert translated(request, api, api) == (request, [], {})
    assert translated(request, api, api).request is request


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("fault", [{"colour": "red"}, {"role": "robot"}, {"content": 5}, {"content": [{"type": "x"}]}])
def test_the_check_against_the_sdks_types_sees_into_a_message(api, fault):
    key = "input" if api == "responses" else "messages"
    with pytest.raises(AssertionError):
        assert_valid(api, ALIKE[api] | {key: [*ALIKE[api][key][:-1], ALIKE[api][key][-1] | fault]})


@pytest.mark.parametrize(("source", "target"), DIRECTIONS)
def test_no_field_is_dropped_in_silence(source, target):
    plain = ask(source, target)
    for name in (allowed.FIELDS[source] | {"new_field"}) - {"parallel_tool_calls"}:  # Without tools it means nothing.
        for value in (7, 0.5, "high", ["x"], {"x": 7}):
            try:
                found = translated(request_of(source) | {name: value}, source, target)
            except UntranslatableError:
                continue
            assert found.request != plain.request or found.removed, (name, value)


@pytest.mark.parametrize(
    ("source", "fields", "target", "expected", "removed"),
    [
        ("chat", {}, "anthropic", {"max_tokens": 16_384}, []),
        ("chat", {"reasoning_effort": "low"}, "anthropic", {"max_tokens": 32_000}, []),
        ("chat", {"max_completion_tokens": 1, "max_tokens": 9}, "anthropic", {"max_tokens": 1}, []),
        ("chat", {"max_tokens": 16.0}, "responses", {"max_output_tokens": 16}, []),
        ("chat", {"stop": "END"}, "anthropic", {"stop_sequences": ["END"]}, []),
        ("chat", {"stop": ["\n", "END"]}, "anthropic", {"stop_sequences": ["END"]}, ["stop"]),
        ("chat", {"stop": "END"}, "responses", {"stop": None}, ["stop"]),
        ("anthropic", {"stop_sequences": list("abcde")}, "chat", {"stop": list("abcd")}, ["stop"]),
        ("chat", {"temperature": 0, "top_p": 1}, "anthropic", {"temperature": 0, "top_p": None}, []),
        ("chat", {"temperature": 1, "top_p": 0.5}, "anthropic", {"temperature": None, "top_p": 0.5}, []),
        ("chat", {"temperature": 0.2, "top_p": 0.5}, "anthropic", {"temperature": 0.2}, ["top_p"]),
        ("chat", {"temperature": 1.5, "top_k": 5}, "anthropic", {"temperature": 1, "top_k": 5}, ["temperature"]),
        ("chat", {"temperature": 0, "reasoning_effort": "low"}, "anthropic", {"temperature": None}, ["temperature"]),
        ("anthropic", {"temperature": 0, "top_k": 5}, "responses", {"temperature": 0}, ["top_k"]),
        ("chat", {"reasoning_effort": "none"}, "anthropic", {"thinking": {"type": "disabled"}}, []),
        (
            "chat",
            {"reasoning_effort": "minimal"},
            "anthropic",
            {"output_config": {"effort": "low"}},
            ["reasoning_effort"],
        ),
        ("responses", {"reasoning": {"effort": "max"}}, "chat", {"reasoning_effort": "xhigh"}, ["reasoning_effort"]),
        ("responses", {"reasoning": {"summary": "auto"}}, "chat", {"reasoning_effort": None}, ["reasoning.summary"]),
        ("anthropic", {"thinking": {"type": "disabled"}}, "chat", {"reasoning_effort": "none"}, []),
        ("anthropic", {"thinking": {"type": "adaptive"}}, "chat", {"reasoning_effort": "medium"}, ["thinking"]),
        ("chat", {"verbosity": "low"}, "responses", {"text": {"verbosity": "low"}}, []),
        ("chat", {"verbosity": "low"}, "anthropic", {}, ["verbosity"]),
        ("chat", {"prompt_cache_retention": "in_memory"}, "responses", {"prompt_cache_retention": "in_memory"}, []),
        ("chat", {"prompt_cache_key": "k", "seed": 0, "n": 2}, "anthropic", {}, ["n", "prompt_cache_key", "seed"]),
        ("chat", {"n": 1, "presence_penalty": 0.0, "modalities": ["text"]}, "responses", {}, []),
        ("chat", {"tools": [{"function": FUNCTION, "cache_control": {}}]}, "responses", {}, ["cache_control"]),
        ("responses", {"truncation": "disabled"}, "chat", {}, []),
        ("responses", {"truncation": "auto"}, "chat", {}, ["truncation"]),
        ("chat", {"tool_choice": "auto", "parallel_tool_calls": False, "tools": []}, "responses", {"tools": None}, []),
        ("chat", {"tools": tools("a"), "tool_choice": "required"}, "anthropic", {"tool_choice": {"type": "any"}}, []),
        (
            "chat",
            {"tools": tools("a"), "tool_choice": "none", "parallel_tool_calls": False},
            "anthropic",
            {"tool_choice": {"type": "none"}},
            [],
        ),
        (
            "chat",
            {"tools": [{"function": {"name": "a"}}]},
            "responses",
            {
                "tools": [
                    {
                        "type": "function",
                        "name": "a",
                        "parameters": {"type": "object", "properties": {}},
                        "strict": False,
                    }
                ]
            },
            [],
        ),
        ("responses", {"tools": [{"name": "a", "parameters": {"type": "object"}}]}, "chat", {}, ["tools.strict"]),
        (
            "responses",
            {"text": {"format": {"type": "json_object"}}},
            "chat",
            {"response_format": {"type": "json_object"}},
            [],
        ),
        ("chat", {"response_format": {"type": "text"}}, "responses", {"text": None}, []),
    ],
)
def test_settings_are_kept_or_named(source, fields, target, expected, removed):
    found = ask(source, target, **fields)
    assert ({name: found.request.get(name) for name in expected}, found.removed) == (expected, removed)


@pytest.mark.parametrize(("budget", "effort"), [(1024, "low"), (10_000, "medium"), (32_000, "high")])
def test_a_thinking_budget_becomes_an_effort(budget, effort):
    found = ask("anthropic", "responses", thinking={"type": "enabled", "budget_tokens": budget})
    assert (found.request["reasoning"], found.removed) == ({"effort": effort}, ["thinking.budget_tokens"])


SECRET = "a user's secret"
AUDIO = {"type": "input_audio", "input_audio": {"data": SECRET, "format": "wav"}}
SHEET = {"type": "input_file", "filename": SECRET, "file_data": "data:application/vnd.ms-excel;base64,AAAA"}


@pytest.mark.parametrize(
    ("source", "messages", "fields", "target", "what"),
    [
        ("anthropic", [HI, message("assistant", SECRET)], {}, "chat", "a final assistant message"),
        ("responses", [HI, message("assistant", SECRET)], {}, "anthropic", "a final assistant message"),
        ("chat", [HI, message("assistant", SECRET), message("user", " ")], {}, "anthropic", "an empty message"),
        ("chat", [HI, message("assistant", SECRET, prefix=True)], {}, "responses", "a final assistant message"),
        ("chat", [message("system", SECRET), message("user", "")], {}, "anthropic", "an empty message"),
        ("chat", [HI, calling(SECRET)], {}, "responses", "a tool call without its result"),
        ("chat", [HI, answering(SECRET)], {}, "responses", "a tool result without its call"),
        ("chat", [HI, calling("a", arguments=SECRET), answering("a")], {}, "anthropic", "are not a JSON object"),
        ("chat", [message("user", [AUDIO])], {}, "responses", "audio"),
        ("chat", [message(SECRET, "Hi")], {}, "responses", "an unknown role"),
        ("responses", [message("user", [SHEET])], {}, "chat", "neither a PDF nor text"),
        ("anthropic", [HI], {"system": [IMAGE]}, "chat", "not from the user or a tool"),
        ("chat", [HI], {"modalities": ["text", "audio"]}, "anthropic", "an answer that is not text"),
        ("chat", [HI], {"logit_bias": {"9642": 100}}, "anthropic", "logit_bias"),
        ("chat", [HI], {"max_tokens": 1}, "responses", "a limit of fewer than 16 tokens"),
        ("anthropic", [HI], {"max_tokens": 0}, "chat", "a request for no tokens"),
        ("chat", [HI], {"tools": tools(SECRET, SECRET)}, "anthropic", "two tools with one name"),
        ("chat", [HI], {"tool_choice": "required"}, "anthropic", "a tool that is not offered"),
        ("chat", [HI], {"functions": [{"name": "a", "parameters": {"anyOf": []}}]}, "anthropic", "not one object"),
        ("chat", [HI], {"functions": [{"name": "a", "parameters": {"properties": {SECRET: {}}}}]}, "anthropic", "name"),
        ("chat", [HI], {"temperature": SECRET}, "anthropic", "a malformed request"),
    ],
)
def test_a_request_whose_meaning_cannot_be_kept_is_refused_with_the_reason(source, messages, fields, target, what):
    with pytest.raises(UntranslatableError, match=what) as raised:
        ask(source, target, *messages, **fields)
    assert SECRET not in raised.value.what


def test_a_final_assistant_message_is_kept_where_it_means_the_same():
    last = message("assistant", "Hello")
    assert ask("responses", "chat", HI, last) == ({"messages": [HI, last]}, [], {})
    assert ask("anthropic", "chat", HI, message("assistant", "")).request == {"messages": [HI]}


def test_system_prompts_keep_their_place():
    history = message("developer", "Two."), HI, message("assistant", "Hello"), message("developer", "Now in French.")
    found = ask("responses", "anthropic", *history, instructions="One.")
    assert (found.request["system"], found.removed) == ([text("One."), text("Two.")], ["system.role"])
    assert found.request["messages"][2:] == [message("user", "<system>\nNow in French.\n</system>")]
    found = ask("responses", "chat", *history, instructions="One.")
    assert found.request["messages"][::3] == [message("system", "One.\n\nTwo."), message("system", "Now in French.")]
    assert ask("chat", "responses", *history).request["input"] == [each | {"type": "message"} for each in history]


def test_a_system_prompt_alone_is_asked_as_a_message():
    found = ask("chat", "anthropic", message("system", "Write a poem."))
    assert (found.request["messages"], found.removed) == ([message("user", "Write a poem.")], ["system.role"])


def test_anthropic_gets_no_empty_text():
    history = (
        message("system", ""),
        message("user", [text(" "), text("Hi")]),
        calling("a", content="\n"),
        answering("a", ""),
    )
    found = ask("chat", "anthropic", *history)
    assert (found.request["messages"][0], found.removed) == (HI, ["empty_text"])
    assert found.request["messages"][2] == message("user", [{"type": "tool_result", "tool_use_id": "a"}])


def test_text_that_citations_split_is_one_sentence_again_and_a_refusal_is_text():
    found = ask("anthropic", "chat", HI, message("assistant", [text("It is "), text("blue"), text(".")]), HI)
    assert found.request["messages"][1] == message("assistant", "It is blue.")
    found = ask("chat", "anthropic", HI, {"role": "assistant", "refusal": "No."}, HI)
    assert found.request["messages"][1] == message("assistant", "No.")


def test_several_speakers_can_still_be_told_apart():
    history = (
        message("user", "Tea", name="ann"),
        message("assistant", "Yes", name="bot"),
        message("user", "No", name="bo"),
    )
    found = ask("chat", "responses", *history)
    assert [words for _, words in said("responses", found.request)] == ["ann:", "Tea", "Yes", "bo:", "No"]
    assert found.removed == ["message.name"]
    assert ask("chat", "anthropic", history[0]).request["messages"] == [message("user", "Tea")]


@pytest.mark.parametrize("target", ["responses", "anthropic"])
def test_results_follow_their_calls_in_order_whatever_came_between(target):
    found = ask(
        "chat", target, HI, calling("a", "b"), answering("b", "2"), message("user", "Hurry"), answering("a", "1")
    )
    assert [each[-1] for each in said(target, found.request)] == ["Hi", {}, {}, "1", "2", "Hurry"]
    assert found.removed == ["message.order", "tool_result.order"]


def test_calls_one_after_another_do_not_become_parallel():
    history = HI, calling("a"), answering("a"), calling("b"), answering("b")
    assert checked(ask("chat", "responses", *history).request, "responses", "chat").request["messages"] == list(history)


@pytest.mark.parametrize("target", ["responses", "anthropic"])
def test_ids_become_valid_and_unique_and_each_result_stays_with_its_call(target):
    ids = ["call_1", "functions.find:0", "", "same", "same", "x" * 200, "call_3"]
    found = ask("chat", target, HI, calling(*ids), *(answering(each, str(at)) for at, each in enumerate(ids)))
    assert [each[2] for each in said(target, found.request) if each[0] == "result"] == list("0123456")
    assert found.removed == ["tool_call.id"]


def test_legacy_functions_become_tools():
    history = HI, {"role": "assistant", "function_call": {"name": "find"}}, message("function", "ok", name="find")
    found = ask("chat", "anthropic", *history, functions=[FUNCTION], function_call={"name": "find"})
    assert said("anthropic", found.request)[1:] == [("call", "find", {}), ("result", ("call", "find", {}), "ok")]
    assert [found.request[name] == ALIKE["anthropic"][name] for name in ("tools", "tool_choice")] == [True, True]
    assert found.removed == []


@pytest.mark.parametrize(
    ("content", "expected"), [("No such order", "Error: No such order"), ("ERROR 5", "ERROR 5"), ([], "Error")]
)
def test_a_failed_result_says_so_in_its_text(content, expected):
    history = HI, message("assistant", [using("a")]), message("user", [result("a", content, is_error=True)])
    for target in ("chat", "responses"):
        found = ask("anthropic", target, *history)
        assert (said(target, found.request)[-1][2], found.removed) == (expected, ["tool_result.is_error"])


def test_an_image_in_a_result_follows_all_the_results_in_chat_and_stays_in_responses():
    results = message("user", [result("a", [text("A chart"), IMAGE]), result("b", "ok")])
    history = HI, message("assistant", [using("a"), using("b")]), results
    found = ask("anthropic", "chat", *history)
    *_, first, _, attached = found.request["messages"]
    assert (first["content"].startswith("A chart\n"), found.removed) == (True, ["tool_result.media"])
    assert attached["content"] == [
        text("The rest of the result of find (a):"),
        ALIKE["chat"]["messages"][1]["content"][1],
    ]
    found = ask("anthropic", "responses", *history)
    assert (checked(found.request, "responses", "anthropic").request["messages"], found.removed) == (list(history), [])


def test_an_image_is_labelled_by_its_bytes_and_its_detail_is_kept_or_named():
    asked = message(
        "user", [{"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{PNG}", "detail": "low"}}]
    )
    found = ask("chat", "anthropic", asked)
    assert (found.request["messages"][0]["content"], found.removed) == ([IMAGE], ["content.detail"])
    assert ask("chat", "responses", asked).request["input"][0]["content"][0]["detail"] == "low"


def test_documents_of_text_keep_their_words_and_titles():
    cached = {"cache_control": {"type": "ephemeral"}}
    parts = [
        {"type": "document", "title": "T", "source": {"type": "text", "media_type": "text/plain", "data": "one"}},
        {"type": "search_result", "source": "S", "title": "U", "content": [text("two")], **cached},
    ]
    found = ask("anthropic", "chat", message("user", parts))
    assert found.request["messages"][0]["content"] == [
        text("<document>\n<title>T</title>\none\n</document>"),
        text("<search_result>\n<source>S</source>\n<title>U</title>\ntwo\n</search_result>"),
    ]
    assert found.removed == ["cache_control", "document", "search_result"]
    table = {"type": "input_file", "file_data": "data:text/csv;base64," + b64encode("é,1".encode()).decode()}
    assert said("chat", ask("responses", "chat", message("user", [table])).request) == [
        ("user", "<document>\né,1\n</document>")
    ]


@pytest.mark.parametrize("target", ["responses", "anthropic"])
def test_only_allowed_tools_are_offered(target):
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": tools("b")}}
    found = ask("chat", target, tools=tools("a", "b"), tool_choice=choice)
    assert ([tool["name"] for tool in found.request["tools"]], found.removed) == (["b"], ["tool_choice.allowed_tools"])
    assert found.request["tool_choice"] in ("required", {"type": "any"})


@settings(derandomize=True)
@given(
    st.lists(
        st.text("a._é", max_size=3).map(lambda end: end if "_" in end else "n" * 63 + end), min_size=1, unique=True
    )
)
def test_tool_names_are_valid_and_map_back(names):
    history = HI, calling("a", name=names[-1]), answering("a")
    found = ask("chat", "responses", *history, tools=tools(*names), tool_choice=tools(names[0])[0])
    named = [*found.request["tools"], found.request["tool_choice"], found.request["input"][1]]
    assert [found.tool_names.get(each["name"], each["name"]) for each in named] == [*names, names[0], names[-1]]
    assert found.removed == ["tools.name"] * bool(found.tool_names)
    assert set(found.tool_names.values()) == {name for name in names if len(name) > 64 or set(name) & set(".é")}


@pytest.mark.parametrize(("source", "target"), DIRECTIONS)
@settings(derandomize=True, max_examples=200, deadline=None)
@given(CHANGES)
def test_a_damaged_request_is_refused_or_else_becomes_a_valid_one(source, target, changes):
    extras = {"temperature": 0.5, "stop_sequences" if source == "anthropic" else "stop": ["END"]}
    try:
        checked(changed(ALIKE[source] | extras, changes), source, target)
    except UntranslatableError as error:
        what = error.what
        assert len(what) < 70
