import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadowlane.llm.wire import streams
from shadowlane.llm.wire.replies import Tokens, read_reply
from tests.llm import provider
from tests.llm.clients import APIS
from tests.llm.provider import sse

CALLS = [("refund", {"order": "é", "amount": 5}), ("reset", {})]


def streamed(api, *events):
    return read_reply(api, 200, b"".join(sse(*events)), streamed=True)


def calls_from(*deltas):
    chunks = [{"choices": [{"delta": {"tool_calls": [delta]}}]} for delta in deltas]
    return [(call.name, call.arguments) for call in streamed("chat", *chunks, "[DONE]").calls]


def delta(call_id, name, arguments, index=0):
    return {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_stream_and_a_whole_reply_say_the_same(api, line_end):
    body, events = getattr(provider, api)("m", "Grüße\u2028你好", CALLS)
    stream = b"".join([b": a comment\n\n", *events]).replace(b"\n", line_end)
    for reply in (
        read_reply(api, 200, json.dumps(body).encode(), streamed=False),
        read_reply(api, 200, stream, streamed=True),
    ):
        assert (reply.model, reply.text, reply.tokens, reply.error) == (
            "m",
            "Grüße\u2028你好",
            Tokens(100, 7, 90),
            None,
        )
        assert [(call.name, call.step(0).args) for call in reply.calls] == CALLS


@pytest.mark.parametrize(
    "deltas",
    [
        [delta("x", "a", '{"n":'), delta(None, None, "1}"), delta("y", "a", '{"n":2}')],
        [delta("x", "a", '{"n":'), delta("y", "a", '{"n":'), delta("x", None, "1}"), delta("y", None, "2}")],
        [delta("x", "a", '{"n":'), delta("x", "a", '{"n":', 1), delta(None, None, "1}"), delta("", "", "2}", 1)],
        [delta("", "a", '{"n":1}'), delta("", "a", '{"n":2}')],
        [delta("x", "a", '{"n":'), delta("x", "a", "1}"), delta("x", "a", ""), delta("y", "a", '{"n":2}')],
    ],
)
def test_two_streamed_calls_stay_two_however_a_server_numbers_them(deltas):
    assert calls_from(*deltas) == [("a", '{"n":1}'), ("a", '{"n":2}')]


def test_anthropics_usage_is_cumulative_and_its_input_includes_the_cache():
    usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 1}
    start, stop = {"type": "message_start", "message": {"usage": usage}}, {"type": "message_stop"}
    for last in (usage | {"output_tokens": 7}, {"output_tokens": 7, "input_tokens": None}):
        assert streamed("anthropic", start, {"type": "message_delta", "usage": last}, stop).tokens == Tokens(100, 7, 90)


def test_a_stream_without_usage_has_none_and_half_a_surrogate_pair_is_joined():
    halves = [b'data: {"choices":[{"delta":{"content":"\\%s"}}]}\n\n' % half for half in (b"ud83d", b"ude00")]
    reply = read_reply("chat", 200, b"".join(halves) + b"data: [DONE]", streamed=True)
    assert (reply.text, reply.tokens) == ("😀", Tokens())


def test_two_calls_without_ids_stay_two_when_a_surrogate_pair_is_split():
    deltas = [delta("", "a", '{"n":"\ud83d'), delta("", "", '\ude00"}'), delta("", "a", '{"n":2}')]
    events = [json.dumps({"choices": [{"delta": {"tool_calls": [each]}}]}) for each in deltas]
    stream = "".join(f"data: {each}\n\n" for each in [*events, "[DONE]"]).encode()
    assert [call.arguments for call in read_reply("chat", 200, stream, streamed=True).calls] == [
        '{"n":"😀"}',
        '{"n":2}',
    ]


@pytest.mark.parametrize("api", APIS)
def test_a_stream_that_is_cut_anywhere_is_never_taken_for_a_shorter_answer(api):
    stream = b"".join(getattr(provider, api)("m", "Grüße", CALLS)[1])
    replies = [read_reply(api, 200, stream[:cut], streamed=True) for cut in range(len(stream) + 1)]
    assert {reply.error.type for reply in replies if reply.error} == {"BrokenStream"}
    assert {reply for reply in replies if not reply.error} == {replies[-1]}
    assert [streams.has_ended(stream[:cut]) for cut in range(len(stream) + 1)] == [not each.error for each in replies]


@pytest.mark.parametrize("api", APIS)
def test_an_error_inside_a_stream_fails_the_call(api):
    error = streamed(api, {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}).error
    assert (error.type, error.message) == ("ProviderError", "Busy")


KEYS = st.sampled_from(
    [
        "type",
        "choices",
        "delta",
        "message",
        "content",
        "tool_calls",
        "function",
        "name",
        "index",
        "usage",
        "output",
        "response",
        "error",
        "text",
    ]
)
WORDS = st.sampled_from(["message", "message_start", "message_stop", "response.completed", "text", "\ud800", ""])
JUNK = st.recursive(
    st.none() | st.integers() | st.floats() | WORDS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner)
)


@given(st.sampled_from(APIS), st.lists(JUNK, max_size=3), st.sampled_from([200, 500]))
def test_any_reply_is_read_without_raising(api, events, status):
    texts = [json.dumps(each).encode() for each in events]
    stream = b"".join(b"data: %s\n\n" % text for text in texts)
    assert streams.delta_bytes(stream) <= len(stream)
    for reply in (
        read_reply(api, status, stream, streamed=True),
        read_reply(api, status, b"".join(texts), streamed=False),
    ):
        assert reply.error or (status == 200 and isinstance(reply.text, str))


def test_calls_under_a_misspelt_key_are_not_passed_over():
    body = {"choices": [{"message": {"content": "Done", "toolCalls": [{"name": "refund"}]}}]}
    assert read_reply("chat", 200, json.dumps(body).encode(), streamed=False).error.type == "UnreadableReply"


def test_streamed_content_may_be_a_list_of_parts():
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    pieces = ([thought], [{"type": "text", "text": "an"}], "swer")
    reply = streamed("chat", *({"choices": [{"delta": {"content": each}}]} for each in pieces), "[DONE]")
    assert (reply.text, reply.error) == ("answer", None)


def test_a_long_stream_is_not_parsed_over_and_over(monkeypatch):
    deltas = [delta("x", "a", '{"t":"'), *[delta("x", "a", "b")] * 500, delta("x", "a", '"}')]
    parsed, loads = [], streams.LENIENT.decode
    monkeypatch.setattr(streams, "parse_arguments", parsed.append)
    assert (calls_from(*deltas), parsed) == ([("a", json.dumps({"t": "b" * 500}, separators=(",", ":")))], [])
    monkeypatch.setattr(streams.LENIENT, "decode", lambda text: parsed.append(text) or loads(text))
    assert streams.has_ended(b"".join(sse(*deltas, "[DONE]")))
    assert 0 < len(parsed) < 5
