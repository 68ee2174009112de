import pytest

from shadowlane.llm.wire import anthropic, chat
from shadowlane.llm.wire.message import Call, Message, Result
from shadowlane.llm.wire.reasoning import Asked

READERS = pytest.mark.parametrize("read", [chat.read_message, anthropic.read_message])


@READERS
@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("<thinking>a\nb</thinking>\n\nDone.", "Done."),
        ("<THINKING>a</THINKING><think>b</think>One <think>c</think>.", "One <think>c</think>."),
        ("<thinking>cut sho", ""),
        ("prefilled\n</thinking>\n\nDone.", "Done."),
        ("  x < y, <b>thinking</b>\n", "  x < y, <b>thinking</b>\n"),
    ],
)
def test_thinking_sections_are_dropped_and_other_text_is_untouched(read, text, said):
    assert read({"role": "assistant", "content": text}, "", Asked("Hi")).text == said
    parts = [{"type": "text", "text": text[:4]}, {"type": "text", "text": text[4:]}]
    assert read({"role": "assistant", "content": parts}, "", Asked("Hi")).text == said
    assert read({"role": "user", "content": text}).text == text


@READERS
def test_the_models_name_tells_whether_a_closer_in_a_line_ends_reasoning(read):
    message = {"role": "assistant", "content": "prefilled</thinking> Done."}
    assert (read(message, "GLM-4.7").text, read(message).text) == ("Done.", message["content"])


@READERS
def test_reasoning_blocks_and_fields_are_dropped(read):
    blocks = [
        {"type": "thinking", "thinking": "secret", "signature": "s"},
        {"type": "redacted_thinking", "data": "secret"},
        {"type": "reasoning", "text": "secret"},
        {"type": "text", "text": "Done."},
    ]
    message = {"role": "assistant", "content": blocks, "reasoning_content": "secret", "reasoning": "secret"}
    assert read(message) == Message("assistant", "Done.", [], [])


@pytest.mark.parametrize("given", ["", " ", "{}", {}, None])
def test_blank_arguments_equal_an_empty_object(given):
    step = Call("1", "close", given).step(0)
    assert (step.args, step.invalid) == ({}, False)


@pytest.mark.parametrize(("given", "kept"), [('{"amount": 5', '{"amount": 5'), ("null", "null"), ([1], "[1]")])
def test_arguments_that_are_not_one_object_are_invalid_and_kept(given, kept):
    step = Call("1", "refund", given).step(0)
    assert (step.args, step.invalid) == (kept, True)


def test_legacy_and_custom_calls_are_calls_and_a_refusal_is_text():
    legacy = {"role": "assistant", "function_call": {"name": "refund", "arguments": "{}"}}
    assert chat.read_message(legacy).calls == [Call(None, "refund", "{}")]
    assert chat.read_message({"role": "function", "content": "ok"}).results == [Result(None, "ok", False)]
    custom = {"role": "assistant", "tool_calls": [{"id": "1", "custom": {"name": "sql", "input": "DROP"}}]}
    assert chat.read_message(custom).calls == [Call("1", "sql", {"input": "DROP"})]
    assert chat.read_message({"role": "assistant", "content": None, "refusal": "No."}).text == "No."


def test_hosted_tools_are_calls_with_their_results():
    failure = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    blocks = [
        {"type": "mcp_tool_use", "id": "1", "name": "send", "input": {"to": "a"}},
        {"type": "mcp_tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "sent"}]},
        {"type": "server_tool_use", "id": "2", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "2", "content": failure},
    ]
    message = anthropic.read_message({"role": "assistant", "content": blocks})
    assert message.calls == [Call("1", "send", {"to": "a"}), Call("2", "web_search", {})]
    assert message.results == [Result("1", "sent", False), Result("2", failure, True)]


@pytest.mark.parametrize(
    ("read", "message", "cause"),
    [
        (chat.read_message, {"content": [{"type": "tool_use", "name": "refund", "input": {}}]}, "format anthropic"),
        (chat.read_message, {"tool_calls": [{"name": "refund", "args": {}}]}, 'without "function"'),
        (anthropic.read_message, {"tool_calls": [{"function": {"name": "refund"}}]}, "format openai"),
        (anthropic.read_message, {"content": [{"type": "tool-call", "toolName": "refund"}]}, "'tool-call'"),
    ],
)
def test_a_call_in_another_format_is_refused_and_never_passed_over(read, message, cause):
    with pytest.raises(ValueError, match=cause):
        read({"role": "assistant"} | message)
