"""A wrong key, name, address or form is not the model's failure."""

import json
import random
import socket
from itertools import pairwise

import pytest

import shadowlane as sl
from shadowlane.llm import client as model_client
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.quoting import quotable
from shadowlane.running import set_up
from tests.llm.clients import KEY, ask, client_for
from tests.promises import assert_adds_up, eventually

QUESTION = "Where is the parcel of Ann Zebra?"


def saying(status, message, **more):
    return lambda to: to.whole(status, json.dumps({"error": {"message": message, **more}}).encode())


@pytest.fixture
def serve(make_shadow, provider, monkeypatch):
    """The model "new" gives these replies in turn, and its usual one for None."""
    monkeypatch.setattr(set_up, "FIRST_PAUSE_SECONDS", 600)
    monkeypatch.setattr(model_client, "FIRST_WAIT_SECONDS", 0.001)
    client = sl.instrument(client_for("chat", provider.url))

    def serve(replies, model=None, fields=None, **options):
        left = list(replies)
        provider.intercept = lambda to, seen: seen.json["model"] == "new" and (reply := left.pop(0)) and reply(to)
        with make_shadow(model or sl.Model("new"), concurrency=1, **options) as shadow:
            list(map(shadow.wrap(lambda _: ask(client, "chat", QUESTION, extra_body=fields)), range(len(replies))))
        assert_adds_up(shadow.counts())
        return shadow.counts()

    return serve


@pytest.mark.parametrize(
    ("reply", "calls", "said"),
    [
        (saying(401, "Incorrect API key provided."), 1, "Incorrect API key provided."),
        (saying(403, "Your region is not served."), 1, "Your region is not served."),
        (saying(404, "The model `new` does not exist."), 1, "The model `new` does not exist."),
        (saying(400, "Roles must alternate."), 3, "Roles must alternate."),
        (saying(200, "Invalid API key", code=401), 3, "Invalid API key"),
        (lambda to: to.whole(200, b'{"error":"Unexpected endpoint or method."}'), 3, "Unexpected endpoint"),
        (saying(429, "You exceeded your current quota.", code="insufficient_quota"), 1, "your current quota"),
        (lambda to: to.whole(200, b"<html>Welcome</html>"), 1, "not in the format"),
    ],
)
def test_a_wrong_set_up_pauses_the_candidate_excludes_its_requests_and_says_why(
    serve, provider, caplog, cli, reply, calls, said
):
    counts = serve([reply] * 10, store="shadowlane.db")
    assert (counts.excluded, counts.enqueued, len(provider.asked("new"))) == ({"wrong_set_up": 10}, 0, calls)
    assert said in caplog.text
    assert said in " ".join(cli("status").stdout.split())
    assert any(each.code == "wrong_set_up" and said in each.text for each in sl.compare("shadowlane.db").warnings)


def test_an_address_where_nothing_listens_is_a_wrong_set_up(serve, caplog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        counts = serve([None] * 3, sl.Model("new", base_url=f"http://127.0.0.1:{closed.getsockname()[1]}"))
    assert (counts.excluded, "cannot be reached" in caplog.text) == ({"wrong_set_up": 3}, True)


@pytest.mark.parametrize(
    ("replies", "errors", "excluded"),
    [
        ([None, *[saying(400, "Images are not supported.")] * 4], [None, *["HTTP400"] * 4], 0),
        ([saying(400, "The maximum context length is 99 tokens.")] * 4, ["HTTP400"] * 4, 0),
        ([saying(400, "Odd."), None, saying(400, "Odd.")], [None, "HTTP400"], 1),
        ([saying(200, "The provider is down.", code=502)], ["ProviderError"], 0),
        ([None, saying(200, "Odd."), saying(200, "Invalid API key")], [None, "ProviderError"], 1),
        ([None, *[saying(401, "The key was revoked.")] * 5], [None], 5),
        ([None, saying(400, "Your credit balance is too low."), None], [None, None], 1),
    ],
)
def test_a_model_is_blamed_for_its_own_refusals_alone(serve, store, replies, errors, excluded):
    assert serve(replies).excluded.get("wrong_set_up", 0) == excluded
    assert [(error := record.candidates[0].error) and error.type for record in store.records] == errors


def test_a_caller_with_a_wrong_key_pauses_nobody(make_shadow, store, provider):
    provider.intercept = lambda to, seen: saying(401, "No.")(to)
    client = sl.instrument(client_for("chat", provider.url))
    with make_shadow(sl.Model("new")) as shadow, pytest.raises(Exception, match="401"):
        shadow.wrap(lambda: ask(client, "chat", "Hi"))()
    assert (shadow.counts().excluded, store.records[0].candidates[0].error.type) == ({}, "HTTP401")


def test_it_is_tried_again_after_longer_and_longer_pauses_and_comes_back(make_shadow, store, provider, monkeypatch):
    now, tried = [0.0], []
    monkeypatch.setattr(set_up, "monotonic", lambda: now[0])

    def intercept(to, seen):
        tried.extend(now * (seen.json["model"] == "new"))
        return seen.json["model"] == "new" and len(tried) < 4 and saying(404, "Not deployed yet.")(to)

    provider.intercept, client = intercept, sl.instrument(client_for("chat", provider.url))
    with make_shadow(sl.Model("new")) as shadow:
        answer = shadow.wrap(lambda: ask(client, "chat", "Hi"))
        for now[0] in range(8):
            if now[0] in (1, 3, 7):  # The sampler hears of a pause's end within half a second.
                eventually(lambda: shadow._lifetime.queue.refusal is None)
            answer()
            shadow.flush()
    assert [later - earlier for earlier, later in pairwise(tried)] == [1, 2, 4]
    assert (shadow.counts().excluded, len(store.records)) == ({"wrong_set_up": 7}, 1)


def test_a_servers_message_keeps_its_own_words_and_loses_what_it_quotes():
    chance = random.Random(19)
    for _ in range(50):
        text = "".join(chance.choices("abcdefgh äß字\n", k=chance.choice([4, 19, 20, 60])))
        body = json.dumps({"model": "new", "messages": [{"role": "user", "content": text}]}).encode()
        call = HttpCall("chat", "http://127.0.0.1/v1?key=in-the-query", [("authorization", f"Bearer {KEY}")], body)
        quote = chance.choice([f"'{text}'", json.dumps(text), repr(text)])
        said = quotable(f"No 'user' turn. Got {quote} with {KEY[:9]}****wxyz and in-the-query.", call)
        assert said in (f"No 'user' turn. Got {mark}[...]{mark} with [...] and [...]." for mark in "'\"")


def test_a_quotation_that_the_server_has_shortened_is_hidden_too():
    body = json.dumps({"temperature": 0, "input": f"What temperature is it? {QUESTION}"}).encode()
    said = quotable("No 'temperature'. Got 'What te...Ann Zebra?'.", HttpCall("responses", "", [], body))
    assert said == "No 'temperature'. Got '[...]...[...]'."


TOO_LARGE = "max_tokens is too large: 32000. This model supports at most 16384 completion tokens."
NO_ROOM = [  # As vLLM has put it.
    "This model's maximum context length is 8192 tokens. However, you requested {total} tokens ({prompt} in the "
    "messages, {limit} in the completion).",
    "'max_tokens' or 'max_completion_tokens' is too large: {limit}. This model's maximum context length is 8192 tokens "
    "and your request has {prompt} input tokens ({limit} > 8192 - {prompt}).",
    "max_tokens={limit} cannot be greater than max_model_len=max_total_tokens=8192. Please request fewer.",
]


def test_a_limit_of_the_users_that_is_too_large_is_a_wrong_set_up(serve, provider, caplog):
    counts = serve([saying(400, TOO_LARGE)] * 5, sl.Model("new", params={"max_tokens": 32000}))
    assert (counts.excluded, len(provider.asked("new")), TOO_LARGE in caplog.text) == ({"wrong_set_up": 5}, 3, True)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"stop": ["END"]}, "Unsupported parameter: 'stop' is not supported with this model."),
        ({"stop": list("abcde")}, "Invalid 'stop': array too long. Expected an array with maximum length 4."),
        ({"logit_bias": {"1": -5}}, "property 'logit_bias' is unsupported"),
        ({"prompt_cache_retention": "in_memory"}, "prompt_cache_retention is not supported on this model"),
        *(({"max_tokens": 9000}, each.format(limit=9000, prompt=12, total=9012)) for each in NO_ROOM),
    ],
)
def test_a_refused_parameter_is_never_the_models_failure_and_stops_no_other_request(serve, store, fields, message):
    counts = serve([None, *[saying(400, message)] * 4, None], fields=fields)
    assert counts.excluded == {"wrong_set_up": 4}
    assert [record.candidates[0].error for record in store.records] == [None, None]


@pytest.mark.parametrize("message", NO_ROOM)
def test_a_limit_that_translation_made_up_is_lowered_for_each_prompt(make_shadow, store, provider, message):
    def intercept(to, seen):
        limit, prompt = seen.json.get("max_tokens", 0), len(seen.body) // 4
        said = message.format(limit=limit, prompt=prompt, total=limit + prompt)
        return limit and limit + prompt > 8192 and saying(400, said)(to)

    provider.intercept, client = intercept, sl.instrument(client_for("chat", provider.url))
    with make_shadow(sl.Model("new", api="anthropic"), concurrency=1) as shadow:
        list(map(shadow.wrap(lambda tokens: ask(client, "chat", "one " * tokens)), (7000, 1, 9000)))
    long, short, too_long = (record.candidates[0] for record in store.records)
    assert [(run.error, run.model_calls[0].removed) for run in (long, short)] == [
        (None, ["max_tokens->1024"]),
        (None, ["max_tokens->4096"]),
    ]
    assert too_long.error.type == "HTTP400"


def test_a_code_candidates_wrong_key_is_a_wrong_set_up(make_shadow, provider, caplog):
    provider.intercept = lambda to, seen: saying(401, "No.")(to)
    client = sl.instrument(client_for("chat", provider.url))
    with make_shadow(lambda: ask(client, "chat", "Hi")) as shadow:
        shadow.wrap(lambda: "Hello")()
    assert (shadow.counts().excluded, "Check its key" in caplog.text) == ({"wrong_set_up": 1}, True)
