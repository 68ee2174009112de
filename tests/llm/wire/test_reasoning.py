"""A reply's text is its answer: no reasoning or commentary before it, and nothing of it missing."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadowlane.llm.wire import anthropic, chat, reasoning
from shadowlane.llm.wire.embedded import without_reasoning
from shadowlane.llm.wire.reasoning import Asked
from shadowlane.llm.wire.replies import read_reply
from shadowlane.llm.wire.requests import screened
from tests.llm import provider

TAGS = [
    *((f"<{name}>", f"</{name}>") for name in ("think", "thinking", "thought", "reasoning", "seed:think", "mm:think")),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought", "<channel|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
]
MENTIONS = [
    "Drafts start with `OPEN` and must never be logged.",
    "Drafts start with OPEN and end with CLOSE as a rule.",
    "It ends with CLOSE",
    "It ends with `CLOSE`, so split there.",
    'Split at "CLOSE" and keep the rest.',
    "Split at 'CLOSE' or at **CLOSE** (CLOSE).",
    "CLOSE closes the section.",
    "That is all. CLOSE closes it.",
    "The last line is:\nCLOSE\nThen comes the answer.",
    "For example:\n```\nOPEN\nHm.\nCLOSE\nYes\n```\nSee?",
    "For example\n```text\nHm.\nCLOSE\nYes\n```",
    "The format is\n\nOPEN\nSteps\nCLOSE\n\nAnswer",
    '{"text": "Hm.CLOSEYes"}',
    "用CLOSE来结束。",
    "CLOSE",
]
PREFILLED = "deepseek-ai/DeepSeek-V3.1"  # Its template opens the section in the prompt.
LEADING_MENTIONS = ["OPEN opens a draft.", "OPEN and CLOSE are tags.", "OPEN...CLOSE holds a draft.", "OPEN"]


def answer_in(text, model="", question="Is it fine?"):
    return reasoning.answer_in(text, model, question and Asked({"messages": [{"role": "user", "content": question}]}))


def filled(text, tags):
    return text.replace("OPEN", tags[0]).replace("CLOSE", tags[1])


def whole(api, body, request=None):
    return read_reply(api, 200, json.dumps(body).encode(), streamed=False, request=request)


def streamed(api, *events):
    return read_reply(api, 200, b"".join(provider.sse(*events)), streamed=True)


@pytest.mark.parametrize("tags", TAGS)
def test_leading_reasoning_goes_in_each_form_and_an_answer_that_names_its_tags_stays_whole(tags):
    for form in ("OPEN\nHm.\nCLOSE\n\n", " OPENHm.CLOSE", "Hm.\nCLOSE\n\n", "CLOSE"):
        assert answer_in(filled(f"{form}Yes", tags)) == answer_in(filled(f"{form}Yes", tags), PREFILLED) == "Yes"
    assert answer_in(filled('I will say "Yes".CLOSEYes', tags), PREFILLED) == "Yes"
    assert answer_in(filled("OPEN\nHm, the user", tags)) == answer_in(filled("Hm.\nCLOSE\n\n", tags)) == ""
    for mention in (filled(each, tags) for each in MENTIONS):
        assert answer_in(mention) == answer_in(mention, PREFILLED) == mention
        assert answer_in(filled("OPEN\nHm.\nCLOSE\n\n", tags) + mention) == mention


@pytest.mark.parametrize("tags", TAGS[:-1])
def test_a_tag_may_be_an_answers_first_word_or_a_word_of_the_reasoning(tags):
    for mention in (filled(each, tags) for each in LEADING_MENTIONS):
        assert answer_in(mention) == mention
    for thought in ("OPEN\nThey ask about `CLOSE` tags.\nCLOSE", "They ask about OPEN and CLOSE tags.\nCLOSE"):
        assert answer_in(filled(f"{thought}\n\nYes", tags)) == "Yes"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("analysisWe add them.assistantfinalfour", "four"),
        ("analysisWe need to add", ""),
        ("analysis of assistantfinal is hard", "analysis of assistantfinal is hard"),
        ("analysisResult is a variable", "analysisResult is a variable"),
        ("[Think](https://example.com) is a book", "[Think](https://example.com) is a book"),
        ("<|start|>assistant<|channel|>final<|message|>four<|return|>", "four"),
        ("<|channel|>analysis<|message|>Hm.<|end|><|channel|>commentary<|message|>Wait.<|end|>", "Wait."),
        ("<|channel|>commentary<|message|>Wait.<|end|><|channel|>final <|constrain|>json<|message|>{}", "{}"),
    ],
)
def test_only_the_final_channel_is_the_answer(text, answer):
    assert answer_in(text) == answer


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.sampled_from(TAGS), st.text('ab .`"\n<>/é', max_size=20), st.integers(0, 80))
def test_an_answer_is_the_same_after_any_reasoning_however_a_stream_splits_it(tags, tail, cut):
    text = filled("OPEN\nHm.\nCLOSEYes ", tags) + tail
    deltas = [{"choices": [{"delta": {"content": each}}]} for each in (text[:cut], text[cut:])]
    assert streamed("chat", *deltas, "[DONE]").text == f"Yes {tail}".strip()


def said(text, phase=None):
    return {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]}


@pytest.mark.parametrize(
    ("output", "text"),
    [
        ([said("Wait.", "commentary"), said("Yes", "final_answer")], "Yes"),
        ([said("Wait.", "commentary"), said("Ye"), said("s")], "Yes"),
        ([said("Wait."), {"type": "web_search_call"}, said("Yes")], "Yes"),
        ([said("Wait.", "commentary"), {"type": "function_call", "name": "pay", "arguments": "{}"}], "Wait."),
        ([{"role": "assistant", "content": "Yes"}], "Yes"),
    ],
)
def test_commentary_is_the_text_only_of_a_response_without_an_answer(output, text):
    items = [{"type": "response.output_item.done", "item": each} for each in output]
    assert whole("responses", {"output": output}).text == text
    assert streamed("responses", *items, {"type": "response.completed", "response": {}}).text == text


def test_what_claude_says_before_a_hosted_tool_is_commentary():
    search = [{"type": "server_tool_use", "id": "a", "name": "web_search"}, {"type": "web_search_tool_result"}]
    content = [{"type": "text", "text": "Wait."}, *search, {"type": "text", "text": "Ye"}, {"text": "s"}]
    assert anthropic.read_message({"role": "assistant", "content": content}).text == "Yes"


@pytest.mark.parametrize(
    "content",
    [
        [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": "Yes"}],
        [{"text": "Hm.", "thought": True}, {"text": "Ye"}, "s"],
        [{"type": "reasoning", "text": "Hm."}, {"type": "text", "text": {"value": "Yes"}}],
        {"type": "text", "text": "Yes"},
    ],
)
def test_content_in_parts_is_read_without_its_reasoning(content):
    message = {"role": "assistant", "content": content}
    assert chat.read_message(message).text == whole("chat", {"choices": [{"message": message}]}).text == "Yes"
    assert streamed("chat", {"choices": [{"delta": message}]}, "[DONE]").text == "Yes"
    assert "Hm." not in str(without_reasoning([message], {}))


def test_a_tool_call_needs_no_type():
    call = {"name": "pay", "arguments": '{"n":1}'}
    replies = [
        *(whole("chat", {"choices": [{"message": {"tool_calls": [each]}}]}) for each in (call, {"function": call})),
        streamed("chat", {"choices": [{"delta": {"tool_calls": [call]}}]}, "[DONE]"),
        whole("responses", {"output": [call]}),
        whole("anthropic", {"content": [{"name": "pay", "input": {"n": 1}}]}),
    ]
    assert [[(each.name, each.step(0).args) for each in reply.calls] for reply in replies] == [[("pay", {"n": 1})]] * 5


@pytest.mark.parametrize(
    "body",
    [[{"error": {"message": "Busy"}}], {"object": "error", "message": "Busy"}, {"choices": [{"error": "Busy"}]}],
)
def test_an_error_with_status_200_keeps_its_message(body):
    stream = f"data: {json.dumps(body)}\n\n".encode()
    for reply in (whole("chat", body), read_reply("chat", 200, stream + b"data: [DONE]\n\n", streamed=True)):
        assert (reply.error.type, reply.error.message) == ("ProviderError", "Busy")


@pytest.mark.parametrize("tags", TAGS)
def test_a_closer_belongs_to_an_opener_in_the_answer_and_otherwise_to_the_template(tags):
    for answer in (
        "Approve. OPEN the card is fine.CLOSE\nDone.",
        "Approve. OPEN the card is fine.\nCLOSE\n\nDone.",
        "Approve OPEN it is fine.CLOSE",
        "Approve. CLOSE Done.",
        "Like so:\n```\nHm.\nCLOSE\n\nYes\n```",
    ):
        assert answer_in(filled(answer, tags)) == answer_in(filled(answer, tags), PREFILLED) == filled(answer, tags)
    thoughts = (
        "So I will answer:",
        "回答如下\uff1a",
        "Use ```py and print.",
        "Is OPEN a tag?",
        "A draft: OPEN\nHm.CLOSE",
    )
    for thought in thoughts:
        for answer in ("Paris", "```py\nprint(1)\n```"):
            assert answer_in(filled(f"{thought}\nCLOSE\n\n{answer}", tags)) == answer


@pytest.mark.parametrize("answer", ['"Hello"', "'Hello'", "`x`", "```py\nx\n```"])
def test_reasoning_may_end_with_the_mark_that_its_answer_begins_with(answer):
    assert answer_in(f"<think>They want {answer}</think>{answer}") == answer
    assert answer_in('<think>They ask about "</think>" and so') == ""


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
@pytest.mark.parametrize("gap", ["</think>", "</think>\n", "\n</think>\n", "\n</think>\n\n"])
@pytest.mark.parametrize(
    ("question", "cut_for"),
    [
        ("Is it fine? /think", {PREFILLED, "my-model"}),
        ("Give your reasons in <thinking>…</thinking>.", {PREFILLED, "my-model"}),
        ("Reason between <think> and </think>.", {PREFILLED}),
        ("Write a verdict, the closing `think` tag, and Done.", {PREFILLED}),
        ("Write a verdict, </THINK>, and Done.", set()),
    ],
)
def test_a_bare_closer_ends_reasoning_unless_the_request_can_explain_it(api, gap, question, cut_for):
    text = f"Approve.{gap}Done."
    for model in (PREFILLED, "my-model", "gpt-5", "us.anthropic.claude-haiku-4-5", "o3"):
        answer = "Done." if model in cut_for else text
        messages = [{"role": "user", "content": question}, {"role": "assistant", "content": text}]
        request = {"model": model, "messages": messages}
        reply = whole(api, getattr(provider, api)(model, text, [])[0], request)
        assert reply.text == without_reasoning(text, {reply.glued: reply.text}) == answer
        embedded = without_reasoning(request, {}, Asked(request))
        for kept in (screened("chat", json.dumps(request).encode()).request, embedded):
            assert kept["messages"][1]["content"] == answer


@pytest.mark.parametrize("read", [chat.read_message, anthropic.read_message])
def test_without_the_request_as_in_an_import_only_a_templates_layout_ends_reasoning(read):
    texts = ["Hm.\n</think>\n\nYes", "Hm.</think>Yes"]
    assert [read({"role": "assistant", "content": each}, "my-model").text for each in texts] == ["Yes", texts[1]]


def test_a_closer_belongs_to_an_opener_that_has_attributes():
    text = 'Sure. <reasoning step="1">Approve.</reasoning>Done.'
    assert answer_in(text) == answer_in(text, PREFILLED) == text


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([" ", "\n", "\n\n", ".", "No", *(tag for tags in TAGS for tag in tags)]), max_size=6))
def test_nothing_is_cut_from_an_answer_that_has_begun(pieces):
    text = "Yes" + "".join(pieces)
    assert answer_in(text, "gpt-5") == text
    assert answer_in(text, question=text) == text
    assert answer_in(text, question=None) == text or any(f"\n{closer}\n\n" in text for _, closer in TAGS)
