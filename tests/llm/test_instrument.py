import asyncio
import gzip
import json
import pickle

import httpx2
import msgspec
import openai
import pytest

import shadowlane as sl
from shadowlane.record import Usage
from tests.llm import provider as wire
from tests.llm.clients import APIS, KEY, ask, ask_async, client_for, create
from tests.llm.provider import SECRET_THOUGHT


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
def test_each_sdk_call_is_recorded_and_put_to_the_model(make_shadow, store, provider, api, stream, is_async):
    client = sl.instrument(sl.instrument(client_for(api, provider.url, is_async=is_async))).with_options(timeout=30)

    async def answer(question):
        return await ask_async(client, api, question, stream=stream)

    with make_shadow(sl.Candidate(sl.Model("new"))) as shadow:
        wrapped = shadow.wrap(answer if is_async else lambda question: ask(client, api, question, stream=stream))
        assert (asyncio.run(wrapped("Hi")) if is_async else wrapped("Hi")) == "Grüße from old"
    [record] = store.records
    assert [(run.output, run.usage, run.models) for run in record.runs] == [
        (f"Grüße from {model}", Usage(100, 7, 90), [model]) for model in ("old", "new")
    ]
    [run], [primary_call, candidate_call] = record.candidates, provider.seen
    assert (run.version, run.effects.evidence, run.effects.external_writes, run.cost_usd) == ("new", "no_code", 0, None)
    changes = {"model": "new"} if api == "anthropic" else {"model": "new", "store": False}
    assert candidate_call.json == record.primary.model_calls[0].request | changes
    assert (candidate_call.path, "store" in primary_call.json, "stream_options" in primary_call.json) == (
        primary_call.path,
        False,
        False,
    )
    stored = msgspec.json.encode(record).decode()
    assert KEY not in stored
    assert SECRET_THOUGHT not in stored


def test_the_request_on_the_wire_is_the_same_with_and_without_it(make_shadow, provider):
    plain, watched = client_for("chat", provider.url), sl.instrument(client_for("chat", provider.url))
    ask(plain, "chat", "Hi")
    ask(watched, "chat", "Hi")
    make_shadow().wrap(lambda: ask(watched, "chat", "Hi"))()
    assert len({(each.body, tuple(each.headers.items())) for each in provider.seen}) == 1
    with pytest.raises(TypeError, match="openai or anthropic"):
        sl.instrument(object())


@pytest.mark.parametrize("api", APIS)
def test_an_automatic_retry_is_the_same_call(make_shadow, store, provider, api):
    provider.intercept = lambda to, _: len(provider.seen) < 3 and to.whole(500, b"{}", [("retry-after-ms", "1")])
    client = sl.instrument(client_for(api, provider.url))
    with make_shadow(sl.Model("new")) as shadow:
        shadow.wrap(lambda: ask(client, api, "Hi"))()
    [call] = store.records[0].primary.model_calls
    assert (call.error, call.usage.output_tokens, len(provider.asked("new"))) == (None, 7, 1)


def test_compressed_replies_and_stream_helpers_are_read(make_shadow, store, provider):
    client = sl.instrument(client_for("anthropic", provider.url))
    packed = gzip.compress(b"".join(wire.anthropic("old", "你好", [])[1]))
    pieces = [packed[at : at + 7] for at in range(0, len(packed), 7)]
    provider.intercept = lambda to, _: to.stream(pieces, [("Content-Encoding", "gzip")])

    def answer():
        with client.messages.stream(model="old", max_tokens=9, messages=[{"role": "user", "content": "Hi"}]) as stream:
            yield from stream.text_stream

    with make_shadow() as shadow:
        assert list(shadow.wrap(answer)()) == ["你好"]
    assert store.records[0].primary.model_calls[0].text == "你好"


def test_a_broken_stream_fails_the_primary_and_leaves_the_pair_unknown(make_shadow, store, provider):
    half = wire.chat("old", "Hello", [])[1][:1]
    provider.intercept = lambda to, seen: seen.json.get("stream") and to.stream(half, end=False)
    provider.script = lambda _: ("", [("refund", {})])
    client = sl.instrument(client_for("chat", provider.url))
    with make_shadow(sl.Model("new")) as shadow, pytest.raises(openai.APIConnectionError):
        shadow.wrap(lambda: ask(client, "chat", "Hi", stream=True))()
    [call] = store.records[0].primary.model_calls
    assert (call.text, call.error.type, call.usage) == (None, "RemoteProtocolError", Usage())
    assert sl.compare(store).comparisons[0].decisions.incomplete == 1


def test_a_request_that_cannot_be_mirrored_is_served_and_counted(make_shadow, provider, caplog):
    client = sl.instrument(client_for("responses", provider.url))
    with make_shadow(sl.Model("new")) as shadow:
        answer = shadow.wrap(lambda calls: [create(client, "responses", "Hi", **each).model for each in calls])
        answer([{}, {"conversation": "conv_1"}])
        answer([{"tools": [{"type": "mcp", "server_label": "x", "authorization": "sk-2"}]}])
        answer([{}])
        answer([])
    assert shadow.counts().excluded == {"provider_state": 1, "unsupported_tool": 1, "no_model_call": 1}
    assert (len(provider.asked("new")), "instrument()" in caplog.text) == (1, True)


def test_calls_over_the_size_limit_are_excluded(make_shadow, provider):
    client = sl.instrument(client_for("chat", provider.url))
    with make_shadow(sl.Model("new")) as shadow:
        assert len(shadow.wrap(lambda: [ask(client, "chat", "x" * 3 * 2**20) for _ in range(3)])()) == 3
    assert (shadow.counts().excluded, provider.asked("new")) == ({"too_large": 1}, [])


def test_with_project_the_messages_are_neither_stored_nor_replayed_unless_asked(make_shadow, store, provider):
    client = sl.instrument(client_for("chat", provider.url))
    provider.script = lambda _: ("Done", [("mail", {"to": "private"})])
    options = {"project": lambda question: {"length": len(question)}}
    with pytest.raises(ValueError, match="share_messages=True"):
        make_shadow(sl.Model("new"), **options)
    for more in ({}, {"candidate": sl.Model("new"), "share_messages": True}):
        with make_shadow(**options, **more) as shadow:
            shadow.wrap(lambda question: ask(client, "chat", question))("private")
    hidden, shared = store.records
    assert (b"private" in msgspec.json.encode(hidden), hidden.primary.usage.input_tokens) == (False, 100)
    assert shared.primary.model_calls[0].request["messages"][0]["content"] == "private"


@pytest.mark.sandbox
def test_a_code_candidates_client_reports_its_spend_also_from_a_sandbox(
    make_shadow, store, provider, tmp_path, monkeypatch
):
    (tmp_path / "next_app.py").write_text(
        "import openai, shadowlane as sl\n"
        f"client = sl.instrument(openai.OpenAI(base_url={json.dumps(provider.url + '/v1')}, api_key='k'))\n"
        "def answer():\n"
        "    return len(list(client.chat.completions.create(model='gpt-4o', messages=[], stream=True)))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    candidates = [
        sl.Candidate("next_app:answer", name="thread"),
        sl.Candidate("next_app:answer", sandbox=sl.Sandbox(enforce=False)),
    ]
    with make_shadow(candidates, drain_timeout=60) as shadow:
        shadow.wrap(lambda: 3)()
    cost = pytest.approx((10 * 2.5 + 90 * 1.25 + 7 * 10) / 1e6)
    assert [(run.usage, run.cost_usd) for run in store.records[0].candidates] == [(Usage(100, 7, 90), cost)] * 2


def test_a_sampled_response_can_be_used_in_every_way_that_an_unsampled_one_can(make_shadow, store, provider):
    client = sl.instrument(client_for("chat", provider.url))

    async def read():
        async with sl.instrument(client_for("chat", provider.url, is_async=True)) as other:
            chunks = (await create(other, "chat", "Hi", stream=True)).response.aiter_bytes()
            return b"".join([each async for each in chunks])

    def answer():
        chunks = create(client, "chat", "Hi", stream=True).response.iter_bytes()
        whole = create(client.with_raw_response, "chat", "Hi").http_response
        unread = create(client, "chat", "Hi", stream=True).response
        copies = [pickle.loads(pickle.dumps(each)) for each in (whole, unread)]
        assert {type(each) for each in (whole, *copies)} == {httpx2.Response}
        return [b"".join(chunks), copies[0].content, unread.read(), asyncio.run(read())]

    with make_shadow() as shadow:
        assert shadow.wrap(answer)() == answer()
    assert [call.text for call in store.records[0].primary.model_calls] == ["Grüße from old"] * 4


def test_a_post_that_is_no_model_call_is_never_sent_again(make_shadow, store, make_provider, provider):
    helpdesk, http = make_provider(), httpx2.Client()
    helpdesk.intercept = lambda to, seen: to.whole(seen.json.get("status", 200), b'{"saved": true}')
    client = sl.instrument(client_for("chat", provider.url, http_client=http))
    url = f"{helpdesk.url}/tickets/42/responses"

    def answer(status):
        body = {"input": ask(client, "chat", "Hi"), "status": status}
        if status == 500:
            http.post(url, json=body)
        else:
            client.post(url, body=body, cast_to=object)

    with make_shadow(sl.Model("new")) as shadow:
        list(map(shadow.wrap(answer), (500, 200, 201)))
    assert (len(helpdesk.seen), len(provider.asked("new")), len(store.records[0].primary.model_calls)) == (3, 1, 1)
    assert shadow.counts().losses == {"not_a_model": 2}
