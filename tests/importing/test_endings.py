"""A logged or traced run that does not end in an answer is a failed run."""

import json

import pytest

from tests.importing import test_logs
from tests.importing.test_logs import ASKED, DONE, REFUND, calls, line, log, result, stored
from tests.importing.test_odd_traces import MISSING, PAY, agent, record_of
from tests.importing.test_traces import FAILED, chat, run_of, span, tool

load = test_logs.load
EMPTY = DONE | {"content": ""}
CUT_OFF = {"gen_ai.response.finish_reasons": ["length"]}
FLAT = {
    "openinference.span.kind": "LLM",
    "llm.input_messages.0.message.content": "q",
    "llm.output_messages.0.message.role": "assistant",
}
FLAT_CUT_OFF = FLAT | {"llm.output_messages.0.message.content": "Done.", "llm.finish_reason": "length"}


def ended(run):
    return run.error and run.error.type, run.output


def replying(*parts, **more):
    return chat("q") | {"gen_ai.output.messages": [{"role": "assistant", "parts": list(parts), **more}]}


@pytest.mark.parametrize(
    ("format", "replies", "more", "expected"),
    [
        ("openai", [DONE | {"finish_reason": "length"}], {}, ("CutOffReply", "Done.")),
        ("openai", [DONE], {"finish_reason": "content_filter"}, ("FilteredReply", "Done.")),
        ("openai", [DONE], {"status": "incomplete"}, ("CutOffReply", "Done.")),
        ("openai", [DONE], {"status": "resolved"}, (None, "Done.")),
        ("openai", [DONE], {"finish_reason": "FinishReason.endTurn"}, (None, "Done.")),
        ("openai", [DONE], {"finish_reason": "Reached the token limit."}, ("ProviderError", "Done.")),
        ("openai", [DONE], {"finish_reason": "length", "max_tokens": 2}, (None, "Done.")),
        ("openai", [DONE], {"finish_reason": "length", "max_tokens": 2.0}, (None, "Done.")),
        ("openai", [DONE], {"finish_reason": " Length", "max_completion_tokens": "2"}, (None, "Done.")),
        ("openai", [DONE], {"finish_reason": "length", "max_tokens": -1}, ("CutOffReply", "Done.")),
        ("openai", [DONE], {"finish_reason": "length", "error": "It broke."}, ("Error", "Done.")),
        ("openai", [EMPTY | {"refusal": "No."}], {}, ("RefusedReply", "No.")),
        ("openai", [DONE, ASKED, EMPTY], {}, ("EmptyReply", None)),
        ("openai", [EMPTY, ASKED, DONE | {"finish_reason": None}], {}, (None, "Done.")),
        ("openai", [calls(("a", "refund", REFUND))], {}, (None, None)),
        ("anthropic", [DONE | {"stop_reason": "max_tokens"}], {}, ("CutOffReply", "Done.")),
        ("anthropic", [DONE | {"content": []}], {"stop_reason": "end_turn"}, ("EmptyReply", None)),
    ],
)
def test_the_last_reply_of_a_log_says_whether_it_failed(load, format, replies, more, expected):
    said = load(log("a.jsonl", line(messages=[ASKED, *replies], **more)), format=format)
    assert ended(stored()[0].primary) == expected
    assert "Keys that were not imported" not in said


def test_a_logged_call_in_a_failed_reply_is_a_step_only_if_it_was_made(load):
    cut = {"finish_reason": "length"}
    first, last = calls(("a", "made", REFUND), ("b", "unmade", "{")) | cut, calls(("c", "unmade", "{"))
    load(log("a.jsonl", line(messages=[ASKED, first, result("a", "ok"), last], **cut)))
    assert [step.action for step in stored()[0].primary.steps] == ["made"]


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([chat("q") | CUT_OFF], ("CutOffReply", "Done.")),
        ([chat("q") | CUT_OFF | {"gen_ai.request.max_tokens": 2}], (None, "Done.")),
        ([chat("q") | CUT_OFF, chat("q")], (None, "Done.")),
        ([replying(finish_reason="content_filter")], ("FilteredReply", None)),
        ([replying({"type": "refusal", "content": "No."})], ("RefusedReply", "No.")),
        ([PAY, chat("q", says="")], ("EmptyReply", None)),
        ([PAY, replying({"type": "blob", "modality": "image"})], (None, None)),
        ([FLAT], ("EmptyReply", None)),
        ([FLAT_CUT_OFF], ("CutOffReply", "Done.")),
        ([FLAT_CUT_OFF | {"llm.invocation_parameters": json.dumps({"max_tokens": 2})}], (None, "Done.")),
    ],
)
def test_the_last_reply_of_a_trace_says_whether_it_failed(replies, expected):
    run, record, _ = run_of(*replies)
    assert (ended(run), record.tags) == (expected, {})


def test_a_reply_that_the_trace_hides_is_not_empty():
    run, record, _ = run_of(FLAT | {"llm.output_messages.0.message.content": "__REDACTED__"})
    assert (run.error, record.tags) == (None, MISSING)


def test_a_traced_call_in_a_failed_reply_is_a_step_only_if_it_was_made():
    proposing = chat("q", calls=[("a", "made", {}), ("b", "unmade", {})]) | CUT_OFF
    assert [step.action for step in run_of(proposing, tool("made", {}, "ok", "a"))[0].steps] == ["made"]


@pytest.mark.parametrize(("of_agent", "of_model"), [(FAILED, {}), ({}, FAILED)])
@pytest.mark.parametrize("retried", [False, True])
def test_a_failure_under_a_root_that_says_ok_fails_the_run_unless_it_was_retried(of_agent, of_model, retried):
    root = span(1, agent(), end=99, status={"code": 1})
    first = span(2, agent(), parent=1, end=39, **of_agent), span(3, chat("q"), parent=2, **of_model)
    second = span(4, agent(), parent=1, end=59), span(5, chat("q"), parent=4)
    record = record_of(root, *first, *(second if retried else ()))
    assert ended(record.primary) == ((None, "Done.") if retried else ("Error", None))


def test_a_sub_agent_that_fails_inside_a_tool_does_not_fail_the_run():
    inside = span(3, tool("pay", {"n": 1}, "no", "a"), parent=1, end=49), span(4, chat("q"), parent=3, **FAILED)
    assert record_of(span(1, agent(), end=99), span(2, PAY, parent=1), *inside).primary.error is None
