"""Legal traces that could hide a write, invent one, or pass a part off as the whole."""

import json
from pathlib import Path

import pytest

from shadowlane.errors import ShadowlaneError
from shadowlane.record import Usage
from tests.importing.test_traces import FAILED, chat, file, imported, retrieval, run_of, span, tool

MISSING = {"trace_content": "missing"}
PAY = chat("q", calls=[("a", "pay", {"n": 1})])
KEY = "sk-abcDEF0123456789abcdef"


def agent(tokens=None):
    return {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": tokens}


def record_of(*spans):
    [record], _ = imported(file(*spans))
    return record


def given(*parts, role="user"):
    asked = chat("q")
    return asked | {"gen_ai.input.messages": [*asked["gen_ai.input.messages"], {"role": role, "parts": list(parts)}]}


def test_a_span_with_other_arguments_does_not_answer_a_proposal():
    run, *_ = run_of(PAY, tool("pay", {"n": 2}, "two"), tool("pay", {"n": "1.0", "fee": 0}, "one"), chat("q"))
    assert [(step.args, step.result) for step in run.steps] == [({"n": 1}, "one"), ({"n": 2}, "two")]


def test_a_tool_that_calls_itself_with_other_arguments_keeps_every_call():
    inner = [span(at, tool("drop", {"path": path}, "ok"), parent=1) for at, path in ((2, "a"), (3, "a/b"))]
    record = record_of(span(1, tool("drop", {"path": "a"}, "ok"), end=99), *inner)
    assert [step.args for step in record.primary.steps] == [{"path": "a"}, {"path": "a/b"}]


@pytest.mark.parametrize("tokens", [None, 7])
def test_a_call_that_two_libraries_traced_counts_once_though_their_counts_differ(tokens):
    sides = span(1, PAY, end=99), span(2, PAY | {"gen_ai.usage.input_tokens": tokens})
    scopes = [{"scope": {"name": str(at)}, "spans": [each]} for at, each in enumerate(sides)]
    Path("t.json").write_text(json.dumps({"resourceSpans": [{"scopeSpans": scopes}]}))
    [record], _ = imported("t.json")
    assert (len(record.primary.steps), record.primary.usage) == (1, Usage(10))


def test_a_call_of_no_tokens_at_all_was_not_counted():
    zeros = chat("q", tokens=0) | {"gen_ai.usage.output_tokens": 0, "operation.cost": 0}
    run, *_ = run_of(chat("q") | {"operation.cost": 1}, zeros)
    assert (run.usage, run.cost_usd) == (None, None)


@pytest.mark.parametrize(("other", "usage"), [(chat("q"), Usage(40)), (agent(), None), (agent(5), Usage(35))])
def test_an_agent_whose_calls_are_not_traced_is_one_part_of_the_total(other, usage):
    assert run_of(agent(30), other)[0].usage == usage


@pytest.mark.parametrize(
    "children",
    [
        [chat("q"), chat("q") | {"gen_ai.output.messages": None}],
        [chat("q"), given({"type": "tool_call_response", "id": "lost", "response": "paid"}, role="tool")],
        [PAY | agent() | {"output.value": "Paid."}],
        [given({"type": "uri", "modality": "image", "uri": "file:a.png"})],
        [
            {
                "openinference.span.kind": "LLM",
                "llm.input_messages.0.message.content": "q",
                "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "pay",
                "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": "__REDACTED__",
            }
        ],
    ],
    ids=["one reply", "a model's span", "an agent's calls", "an image", "hidden arguments"],
)
def test_a_trace_that_lacks_a_part_is_marked(children):
    assert run_of(*children)[1].tags == MISSING


def test_an_agents_total_does_not_repeat_a_call_that_lies_beside_it():
    assert record_of(span(1, agent(10), end=99), span(2, chat("q"))).primary.usage == Usage(10)


def test_an_empty_reply_is_not_a_missing_one():
    assert run_of(PAY, chat("q", says=""))[1].tags == {}


def test_a_trace_that_breaks_off_before_its_answer_is_marked():
    assert record_of(span(2, PAY, parent=1)).tags == MISSING


def test_dropped_attributes_leave_the_content_unknown():
    dropped = {"parent": 1, "droppedAttributesCount": 3}
    spans = span(1, end=99), span(2, retrieval({"content": "A."}), **dropped), span(3, PAY, **dropped)
    [record], said = imported(file(*spans))
    assert (record.tags, record.primary.contexts) == (MISSING, None)
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in said


def test_a_tool_may_be_named_by_its_span_alone():
    record = record_of(span(1, tool(None, {"n": 1}, "ok"), name="execute_tool pay"))
    assert record.primary.steps[0].action == "pay"


@pytest.mark.parametrize(
    "result",
    [
        "<think>Hm.</think>yes",
        json.dumps([{"type": "reasoning", "reasoning": "Hm."}, {"type": "text", "text": "yes"}]),
        json.dumps([{"role": "assistant", "parts": [{"type": "thinking", "content": "Hm."}, "yes"]}]),
        json.dumps({"messages": [{"content": "yes", "additional_kwargs": {"reasoning_content": "Hm."}}]}),
    ],
)
def test_the_reasoning_of_a_sub_agent_is_not_stored_with_its_result(result):
    record = record_of(span(1, tool("ask", {}, result), end=99), span(2, chat("q", says="yes"), parent=1))
    assert "yes" in repr(record.primary.steps[0].result)
    assert "Hm." not in repr(record)


def test_printed_messages_that_hold_reasoning_are_not_stored():
    printed = "{'messages': [AIMessage(content='yes', additional_kwargs={'reasoning_content': 'Hm.'})]}"
    run, record, _ = run_of(tool("ask", {}, printed), agent() | {"output.value": printed})
    assert (run.steps[0].source, run.output) == (None, None)
    assert "Hm." not in repr(record)


def test_a_key_that_a_failed_tool_quotes_is_not_stored():
    wrapped = {"type": "tool", "data": {"content": f"Bad key {KEY}", "tool_call_id": "a", "status": "error"}}
    spans = span(1, tool("pay", {}, json.dumps(wrapped))), span(2, tool("pay", {}, f"Bad key {KEY}"), **FAILED)
    assert KEY not in repr(record_of(*spans))


def test_a_trace_is_not_compared_with_itself():
    with pytest.raises(ShadowlaneError, match="the very same spans"):
        imported(file(span(1, PAY)), file(span(1, PAY), name="new.json"))


@pytest.mark.parametrize(("model", "answer"), [("glm-4.7", "Yes"), ("gpt-4o", "Hm.</think>Yes")])
@pytest.mark.parametrize(
    "attributes",
    [
        chat("q", says="Hm.</think>Yes"),
        {"openinference.span.kind": "LLM", "llm.output_messages.0.message.content": "Hm.</think>Yes"},
        agent() | {"input.value": "q", "output.value": "Hm.</think>Yes"},
    ],
)
def test_the_traced_model_shows_whether_a_bare_closing_tag_ends_reasoning(attributes, model, answer):
    assert record_of(span(1, attributes | {"gen_ai.request.model": model})).primary.output == answer


@pytest.mark.parametrize(("question", "answer"), [("q", "Yes"), ("Write </think>.", "Hm.</think>Yes")])
@pytest.mark.parametrize("form", range(3))
def test_the_traced_request_shows_what_an_unknown_model_means_by_a_bare_closing_tag(form, question, answer):
    flat = {"llm.input_messages.0.message.content": question, "llm.output_messages.0.message.content": "Hm.</think>Yes"}
    attributes = (
        chat(question, says="Hm.</think>Yes"),
        {"openinference.span.kind": "LLM"} | flat,
        agent() | {"input.value": question, "output.value": "Hm.</think>Yes"},
    )[form]
    assert record_of(span(1, attributes | {"gen_ai.request.model": "my-model"})).primary.output == answer
