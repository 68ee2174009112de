"""A reply that arrives and is no answer fails its run, whoever asked and in whichever API."""

import json
from contextlib import suppress

import openai
import pytest

import shadowlane as sl
from shadowlane.llm.wire.endings import failure_of
from shadowlane.llm.wire.replies import read_reply
from shadowlane.record import Usage
from tests.llm.clients import APIS, ask, client_for, create
from tests.llm.provider import SECRET_THOUGHT, chat, sse
from tests.llm.test_retries import hang_up

PAY = ("refund", {"order": "A"})
CUT_OFF = {"chat": "length", "responses": "max_output_tokens", "anthropic": "max_tokens"}
LIMIT = {"chat": "max_completion_tokens", "responses": "max_output_tokens", "anthropic": "max_tokens"}
FAILURES = [
    *((api, ending, "CutOffReply") for api, ending in CUT_OFF.items()),
    ("chat", "content_filter", "FilteredReply"),
    ("chat", "error", "ProviderError"),
    ("responses", "content_filter", "FilteredReply"),
    ("anthropic", "refusal", "RefusedReply"),
    ("anthropic", "schema_enforcement_failed", "ProviderError"),
]


def kind(error):
    return error and error.type


def asking(provider, api="chat", model="old", **more):
    client = sl.instrument(client_for(api, provider.url, max_retries=0))
    return lambda question: ask(client, api, question, model=model, **more)


@pytest.fixture
def runs(make_shadow, store):
    def runs(primary, candidate, **options):
        with make_shadow(candidate, **options) as shadow:
            result = shadow.wrap(primary)("q")
        assert result == store.records[-1].primary.output
        return store.records[-1].runs

    return runs


@pytest.mark.parametrize(
    ("expected", "endings"),
    [
        (None, [None, "", "stop", "STOP", "eos", "eos_token", "stop_sequence", "tool-calls", "COMPLETE", "completed"]),
        (None, ["FinishReason.STOP", "stopstop", "pause_turn", "compaction"]),
        ("CutOffReply", ["MAX_TOKENS", "model_length", "model_context_window_exceeded", "incomplete"]),
        ("FilteredReply", ["SAFETY", "RECITATION", "guardrail_intervened", "content-filter"]),
        ("ProviderError", ["abort", "failed", "cancelled", "insufficient_system_resource", "stopped_by_a_new_rule"]),
    ],
)
def test_only_an_ending_that_is_known_to_be_normal_passes(expected, endings):
    assert [kind(failure_of(each, empty=False)) for each in endings] == [expected] * len(endings)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("api", "ending", "expected"), FAILURES)
def test_a_bad_ending_fails_both_sides_and_keeps_the_text_and_the_spend(provider, runs, api, ending, expected, stream):
    provider.script = lambda request: ("Refunds ta", [PAY], ending)
    prices = {name: {"input": 0, "output": 1e6} for name in ("old", "new")}
    candidates = [sl.Model("new"), sl.Candidate(asking(provider, api, "new", stream=stream), name="code")]
    found = runs(asking(provider, api, stream=stream), candidates, prices=prices)
    assert [(kind(run.error), run.output, run.steps) for run in found] == [(expected, "Refunds ta", [])] * 3
    assert [(run.usage, run.cost_usd) for run in found] == [(Usage(100, 7, 90), 7)] * 3
    for [call] in (found[0].model_calls, found[1].model_calls):
        assert (kind(call.error), call.text, call.proposals) == (expected, "Refunds ta", [])
    assert SECRET_THOUGHT not in repr(found)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("text", "calls", "expected"),
    [("", [], "EmptyReply"), (" \n", [], "EmptyReply"), ("<think>Hm.</think>", [], "EmptyReply"), ("", [PAY], None)],
)
def test_a_reply_is_empty_if_it_has_neither_words_nor_calls(provider, runs, api, text, calls, expected):
    provider.script = lambda request: (text, calls) if request["model"] == "new" else ("Done.", [])
    primary, candidate = runs(asking(provider, api), sl.Model("new"))
    assert (primary.error, kind(candidate.error), len(candidate.steps)) == (None, expected, len(calls))


@pytest.mark.parametrize(
    ("said", "expected"), [({"refusal": "No."}, "RefusedReply"), ({"audio": {"data": "AAAA"}}, None)]
)
def test_a_chat_reply_without_content_may_be_a_refusal_or_speech(said, expected):
    whole = json.dumps({"choices": [{"message": said, "finish_reason": "stop"}]}).encode()
    stream = b"".join(sse({"choices": [{"delta": said}]}, "[DONE]"))
    replies = read_reply("chat", 200, whole, streamed=False), read_reply("chat", 200, stream, streamed=True)
    assert [(each.error, kind(each.failure)) for each in replies] == [(None, expected)] * 2


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]}, "RefusedReply"),
        ({"output": [], "status": "cancelled"}, "ProviderError"),
        ({"output": [], "status": "queued"}, None),
    ],
)
def test_a_response_may_be_refused_or_cancelled_or_still_to_come(body, expected):
    assert kind(read_reply("responses", 200, json.dumps(body).encode(), streamed=False).failure) == expected


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("limit", "text", "expected"), [(16, "A", None), (17, "A", "CutOffReply"), (1, "", "CutOffReply")]
)
def test_a_request_for_a_few_tokens_may_reach_its_limit(provider, runs, api, limit, text, expected):
    provider.script = lambda request: (text, [], CUT_OFF[api])
    found = runs(asking(provider, api, **{LIMIT[api]: limit}), sl.Model("new"))
    assert [kind(run.error) for run in found] == [expected] * 2


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (["length", "stop"], ["length", "stop"], [None, None, None]),
        (["stop", "length"], ["stop", "stop"], ["CutOffReply", None, None]),
        (["stop", "length"], ["stop", "length"], ["CutOffReply"] * 3),
        (["stop", "stop"], ["length", "stop"], [None, "CutOffReply", None]),
    ],
)
def test_code_recovers_with_a_later_reply_and_a_model_only_where_the_primary_did(provider, runs, old, new, expected):
    endings = {"old": old, "new": new}
    provider.script = lambda request: ("Text", [], endings[request["model"]][int(request["messages"][0]["content"])])

    def twice(model):
        once = asking(provider, model=model)
        return lambda question: once("0") + once("1")

    found = runs(twice("old"), [sl.Model("new"), sl.Candidate(twice("new"), name="code")])
    assert [kind(run.error) for run in found] == expected


@pytest.mark.parametrize(("status", "again", "expected"), [(404, False, "HTTP404"), (404, True, None)])
def test_an_error_that_the_code_hides_fails_its_run_unless_it_gets_an_answer(provider, runs, status, again, expected):
    provider.intercept = lambda to, seen: seen.json["model"] == "gone" and to.whole(status, b"{}")
    first, second = asking(provider, model="gone"), asking(provider)

    def answer(question):
        with suppress(openai.APIStatusError):
            return first(question)
        return second(question) if again else "Sorry."

    assert [kind(run.error) for run in runs(answer, answer)] == [expected] * 2


@pytest.mark.parametrize(("returned", "expected"), [("0", "CutOffReply"), ("1", None)])
def test_a_run_that_returns_a_failed_reply_does_not_recover_with_a_later_one(provider, runs, returned, expected):
    replies = {"0": ("Refu", [], "length"), "1": ("It is safe.", [], "stop")}
    provider.script = lambda request: replies[request["messages"][0]["content"]]
    once = asking(provider)

    def checked(question):
        return {"answer": {each: once(each) for each in "01"}[returned]}

    assert [kind(run.error) for run in runs(checked, checked)] == [expected] * 2


@pytest.mark.parametrize(("answered", "expected"), [(False, "ConnectionError"), (True, None)])
def test_a_run_that_hides_that_no_call_got_a_reply_has_failed(provider, runs, answered, expected):
    provider.intercept = lambda to, seen: seen.json["model"] == "gone" and hang_up(to)
    working, broken = asking(provider), asking(provider, model="gone")

    def answer(question):
        found = working(question) if answered else "Sorry."
        with suppress(openai.APIConnectionError):
            broken(question)
        return found

    assert [kind(run.error) for run in runs(answer, answer)] == [expected] * 2


def test_a_stream_that_the_server_breaks_off_fails_and_one_that_the_code_leaves_does_not(provider, runs):
    provider.intercept = lambda to, _: to.stream(chat("m", "Grüße", [])[1][:1])
    client = sl.instrument(client_for("chat", provider.url))

    def first_piece(question):
        with create(client, "chat", question, stream=True) as stream:
            return next(iter(stream)).choices[0].delta.content

    whole = asking(provider, stream=True)
    assert [kind(run.error) for run in runs(whole, first_piece)] == ["BrokenStream", None]
    assert [kind(run.error) for run in runs(first_piece, whole)] == [None, "BrokenStream"]


def test_what_the_code_raises_outranks_the_reply(provider, runs):
    provider.script = lambda request: ('{"days":', [], "length")
    once = asking(provider)
    assert kind(runs(once, lambda question: json.loads(once(question)))[1].error) == "JSONDecodeError"
