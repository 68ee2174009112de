import json
from itertools import pairwise

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadowlane.llm.wire import streams
from shadowlane.llm.wire.replies import read_reply
from shadowlane.llm.wire.requests import RefusedError, screened
from shadowlane.llm.wire.system_prompt import with_instructions
from shadowlane.record import ModelCall, Usage
from tests.llm import provider
from tests.llm.clients import APIS
from tests.llm.wire.damage import CHANGES, HUGE, ODD_TEXT, SPLICES, changed, dumps, spliced

CALLS = [("refund", {"order": "é", "amount": 5}), ("reset", {})]
FUNCTION = {"name": "refund", "arguments": "{}"}
THOUGHT = "<think>hm</think>Done."
REQUESTS = {
    "chat": {
        "messages": [
            {"role": "system", "content": [{"type": "text", "text": "Be brief."}]},
            {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]},
            {"role": "assistant", "content": THOUGHT, "tool_calls": [{"id": "a", "function": FUNCTION}]},
            {"role": "tool", "tool_call_id": "a", "content": "ok"},
        ],
        "tools": [{"type": "function", "function": {"name": "refund", "parameters": {}}}],
        "prompt_cache_options": {"ttl": "30m"},
    },
    "responses": {
        "instructions": "Be brief.",
        "input": [
            {"role": "developer", "content": [{"type": "input_text", "text": "Hi"}]},
            {"type": "reasoning", "summary": []},
            {"type": "function_call", "call_id": "a", **FUNCTION},
            {"type": "function_call_output", "call_id": "a", "output": "ok"},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": THOUGHT}]},
        ],
        "tools": [{"type": "function", "name": "refund"}],
    },
    "anthropic": {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [
            {"role": "user", "content": [{"type": "document", "source": {"type": "content", "content": "Text"}}]},
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "hm"}, {"type": "tool_use", "id": "a"}]},
            {"role": "user", "content": [{"type": "tool_result", "content": [{"type": "text", "text": "ok"}]}]},
        ],
        "tools": [{"name": "refund", "input_schema": {}}],
        "context_management": {"edits": [{"type": "clear_tool_uses"}]},
    },
}


def as_stream(events):
    return b"".join(b"data: %s\n\n" % (each if each == "[DONE]" else dumps(each)).encode() for each in events)


def chat_events(texts, calls):
    deltas = [{"content": each} for each in texts]
    for index, parts in enumerate(calls):
        deltas.append({"tool_calls": [{"index": index, "id": str(index), "function": {"name": "f"}}]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": each}}]} for each in parts]
    return [*({"choices": [{"delta": each}]} for each in deltas), "[DONE]"]


def anthropic_events(texts, calls):
    blocks = [({"type": "text"}, "text", texts)]
    blocks += [({"type": "tool_use", "name": "f", "input": {}}, "partial_json", parts) for parts in calls]
    for index, (block, key, parts) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": {key: each}} for each in parts)
    yield {"type": "message_stop"}


def pieces(text, cuts):
    """Cut between UTF-16 units, as a server in JavaScript may."""
    units = text.encode("utf-16-le")
    bounds = sorted([0, *(2 * cut % (len(units) + 2) for cut in cuts), len(units)])
    return [units[start:end].decode("utf-16-le", "surrogatepass") for start, end in pairwise(bounds)]


TEXT = st.text('a {}"\\\n\r\0é😀\u2028:', max_size=8)


@given(
    st.sampled_from([("chat", chat_events), ("anthropic", anthropic_events)]),
    TEXT,
    st.lists(st.dictionaries(TEXT, TEXT | st.just({}), max_size=2), max_size=3),
    st.lists(st.integers(0, 60), max_size=12),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
)
def test_a_reply_is_the_same_however_it_is_cut_into_deltas(style, text, calls, cuts, line_end):
    api, events = style
    arguments = [pieces(json.dumps(each, ensure_ascii=False), cuts) for each in calls]
    stream = as_stream(events(pieces(text, cuts), arguments)).replace(b"\n", line_end)
    reply = read_reply(api, 200, stream, streamed=True)
    assert (reply.error, reply.text, [call.step(0).args for call in reply.calls]) == (None, text, calls)
    assert streams.has_ended(stream)


@pytest.mark.parametrize("api", APIS)
@given(st.booleans(), CHANGES, SPLICES)
def test_a_damaged_reply_can_be_stored(api, streamed, changes, splices):
    body, events = getattr(provider, api)("m", "Grüße", CALLS)
    if streamed:
        data = as_stream(changed(list(streams.events(b"".join(events))), changes))
    else:
        data = "".join(map(dumps, changed([body], changes))).encode()
    data = spliced(data, splices)
    assert streams.has_ended(data) in (True, False)
    assert streams.delta_bytes(data) <= len(data)
    reply = read_reply(api, 200, data, streamed=streamed)
    steps, usage = [call.step(0) for call in reply.calls], Usage(*reply.tokens[:3])
    call = ModelCall(api=api, text=reply.text, proposals=steps, error=reply.error, usage=usage)
    assert msgspec.json.decode(msgspec.json.encode(call), type=ModelCall) == call


@pytest.mark.parametrize("api", APIS)
@given(CHANGES, SPLICES)
def test_a_damaged_request_is_refused_or_screened_for_good(api, changes, splices):
    body = spliced("".join(map(dumps, changed([REQUESTS[api]], changes))).encode(), splices)
    try:
        request = screened(api, body).request
    except RefusedError:
        assert changes or splices
        return
    assert screened(api, msgspec.json.encode(request)) == (request, [])
    assert b"Be kind." in msgspec.json.encode(with_instructions(api, request, "Be kind.")[0])


def test_odd_text_and_numbers_cost_neither_a_request_nor_its_reply():
    block = {"type": "tool_use", "name": "f", "input": {"text": ODD_TEXT, "n": float("nan"), "big": HUGE}}
    plain = {"text": "a\0b\\ud800c\\udfff", "n": None, "big": HUGE.strip("@")}
    message = {"role": "assistant", "content": [block]}
    request = screened("anthropic", dumps({"messages": [message]}).encode()).request
    assert request["messages"][0]["content"][0]["input"] == plain
    assert read_reply("anthropic", 200, dumps(message).encode(), streamed=False).calls[0].arguments == plain
    events = [{"type": "content_block_start", "index": 0, "content_block": block}, {"type": "message_stop"}]
    assert read_reply("anthropic", 200, as_stream(events), streamed=True).calls[0].arguments == plain
