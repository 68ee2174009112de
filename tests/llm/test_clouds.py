"""The SDKs' clients for the clouds and for gateways, against loopback servers."""

import asyncio
import json
import random

import msgspec
import openai
import pytest
from openai.providers import vertex

import shadowlane as sl
from shadowlane.llm.http_call import HttpCall
from shadowlane.record import Error
from tests.llm.clients import KEY, ask, ask_async, client_for, create
from tests.llm.clouds import as_cloud, cloud_client, frame, frames
from tests.llm.provider import anthropic as claude

HI = [{"role": "user", "content": "Hi"}]
ARN = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc"
SIGNATURE = "AWS4-HMAC-SHA256 Credential=AKIDMADEUP/20260101/eu-west-1/bedrock/aws4_request, Signature=0f1e2d3c4b5a"


@pytest.fixture
def cloud(provider):
    return as_cloud(provider)


@pytest.fixture
def other(make_provider, monkeypatch):
    monkeypatch.setenv("NEW_KEY", "sk-candidate")
    return as_cloud(make_provider())


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("name", ["Bedrock", "Vertex", "BedrockMantle", "AWS", "GoogleCloud", "Foundry"])
def test_each_clouds_client_is_recorded_and_mirrored_there(make_shadow, store, cloud, name, is_async):
    client = sl.instrument(cloud_client(name, cloud.url, is_async=is_async))

    async def answer():
        async with client:
            return await ask_async(client, "anthropic", "Hi")

    with make_shadow(sl.Model("new")) as shadow:
        asyncio.run(shadow.wrap(answer)()) if is_async else shadow.wrap(lambda: ask(client, "anthropic", "Hi"))()
    [record] = store.records
    [call] = record.primary.model_calls
    assert (call.api, call.request, call.removed) == (
        "anthropic",
        {"model": "old", "messages": HI, "max_tokens": 50},
        [],
    )
    assert (call.text, call.usage.input_tokens, record.candidates[0].output) == (
        "Grüße from old",
        100,
        "Grüße from new",
    )
    first, second = cloud.seen
    assert second.path == first.path.replace("old", "new")
    assert second.json == first.json | ({"model": "new"} if "model" in first.json else {})
    for header in ("authorization", "x-api-key", "api-key", "anthropic-workspace-id"):
        assert second.headers[header] == first.headers[header]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("name", ["Bedrock", "Vertex"])
def test_a_clouds_stream_is_recorded(make_shadow, store, cloud, name, is_async):
    cloud.script = lambda request: (f"From {request['model']}", [("find", {"id": 1})])
    client = sl.instrument(cloud_client(name, cloud.url, is_async=is_async))
    request = {"model": "old", "messages": HI, "max_tokens": 50, "stream": True}

    def read():  # As bytes, since the SDK's own reader of Bedrock's frames needs botocore.
        with client.messages.with_streaming_response.create(**request) as response:
            return len(response.read())

    async def read_async():
        async with client, client.messages.with_streaming_response.create(**request) as response:
            return len(await response.read())

    with make_shadow(sl.Model("new")) as shadow:
        asyncio.run(shadow.wrap(read_async)()) if is_async else shadow.wrap(read)()
    [call], [run] = store.records[0].primary.model_calls, store.records[0].candidates
    assert (call.text, call.usage.output_tokens, call.proposals[0].args) == ("From old", 7, {"id": 1})
    assert (run.model_calls[0].text, "stream" in cloud.seen[1].path.lower()) == ("From new", False)


def streamed(data):
    call = HttpCall("anthropic", "http://127.0.0.1/model/m/invoke-with-response-stream", (), b'{"messages": []}')
    call.answered(200, "application/vnd.amazon.eventstream")
    call.receive(data)
    return call


def test_a_cut_or_damaged_stream_of_bedrocks_is_never_an_answer():
    rng, whole = random.Random(0), b"".join(frames(claude("m", "Grüße", [("find", {})])[1]))
    assert (streamed(whole).reply.text, streamed(whole).finished) == ("Grüße", True)
    assert ("output", 7) in streamed(whole).counts()
    for at in rng.sample(range(len(whole)), 150):
        for data in (whole[:at], whole[:at] + bytes([whole[at] ^ rng.randint(1, 255)]) + whole[at + 1 :]):
            assert (streamed(data).reply.error.type, streamed(data).finished) == ("BrokenStream", False)


def test_an_exception_in_bedrocks_stream_is_the_calls_error():
    start = frames(claude("m", "Hi", [])[1])[0]
    for last in (
        frame(b'{"message": "Slow down."}', message_type="exception", exception_type="throttlingException"),
        frame(b"", message_type="error", error_code="Internal", error_message="Slow down."),
    ):
        assert streamed(start + last).reply.error == Error("ProviderError", "Slow down.")


@pytest.mark.parametrize("name", ["Bedrock", "Vertex"])
def test_a_clouds_call_is_mirrored_to_any_other_address(make_shadow, store, cloud, other, name):
    client = sl.instrument(cloud_client(name, cloud.url))
    bases = {"plain": "", "chat": "/v1/chat/completions", "bedrock": "/model/x/invoke"}
    bases["vertex"] = "/v1/projects/p/locations/l"
    models = [sl.Model(each, base_url=other.url + path, api_key_env="NEW_KEY") for each, path in bases.items()]
    with make_shadow([sl.Candidate(each, name=each.name) for each in models], concurrency=1) as shadow:
        shadow.wrap(lambda: client.beta.messages.create(model="old", messages=HI, max_tokens=5, betas=["a", "b"]).id)()
    assert [run.output for run in store.records[0].candidates] == [f"Grüße from {each}" for each in bases]
    plain, chat, bedrock, on_vertex = other.seen
    version = cloud.seen[0].json["anthropic_version"]
    assert (plain.path, plain.json.keys()) == ("/v1/messages", {"model", "messages", "max_tokens"})
    assert (plain.headers["anthropic-version"], plain.headers["anthropic-beta"]) == (version, "a,b")
    assert not [each for each in chat.headers if each.startswith("anthropic")]
    assert (bedrock.json["anthropic_beta"], bedrock.headers["anthropic-beta"]) == (["a", "b"], None)
    assert (on_vertex.json["anthropic_version"], on_vertex.headers["anthropic-beta"]) == (version, "a,b")
    assert {each.headers["authorization"] for each in other.seen} == {"Bearer sk-candidate"}


def test_a_control_asks_the_same_profile_the_same_thing(make_shadow, store, cloud):
    client = sl.instrument(cloud_client("Bedrock", cloud.url, default_headers={"anthropic-beta": "a"}))
    with make_shadow(sl.Candidate(sl.Model("same-model"), name="control", control=True)) as shadow:
        shadow.wrap(lambda: ask(client, "anthropic", "Hi", model=ARN))()
    first, second = cloud.seen
    assert (second.path, second.json) == (first.path, first.json)
    assert store.records[0].primary.model_calls[0].request["model"] == ARN


def test_a_clouds_call_is_priced_and_counting_tokens_is_not(make_shadow, store, cloud):
    names = {"Bedrock": "claude-haiku-4-5", "Vertex": "claude-haiku-4-5@20251001"}
    for name, model in names.items():
        client = sl.instrument(cloud_client(name, cloud.url))

        def answer(client=client, model=model):
            client.messages.with_raw_response.count_tokens(model=model, messages=HI)
            return ask(client, "anthropic", "Hi", model=model)

        with make_shadow() as shadow:
            shadow.wrap(answer)()
    assert [(each.primary.usage.input_tokens, each.primary.cost_usd > 0) for each in store.records] == [(100, True)] * 2


@pytest.mark.parametrize("kind", ["bedrock", "vertex"])
def test_the_openai_sdks_cloud_clients_are_recorded_and_mirrored(make_shadow, store, provider, kind):
    base = f"{provider.url}/v1/projects/p/locations/l/publishers/openai/v1"
    if kind == "bedrock":
        client = openai.BedrockOpenAI(base_url=f"{provider.url}/openai/v1", api_key=KEY, aws_region="eu-west-1")
    else:
        client = openai.OpenAI(provider=vertex(base_url=base, token_provider=lambda: KEY))
    with make_shadow(sl.Model("new")) as shadow:
        shadow.wrap(lambda: ask(sl.instrument(client), "responses", "Hi", stream=True))()
    assert store.records[0].candidates[0].output == "Grüße from new"
    assert len({(each.path, each.headers["authorization"]) for each in provider.seen}) == 1


def test_a_signature_is_never_sent_again(make_shadow, store, provider, other):
    signed = {"Authorization": SIGNATURE, "X-Amz-Security-Token": "made-up-token", "X-Amz-Date": "20260101T000000Z"}
    client = sl.instrument(client_for("anthropic", provider.url, default_headers=signed))
    models = [
        sl.Model("nowhere"),
        sl.Model("there", base_url=provider.url),
        sl.Model("elsewhere", base_url=other.url, api_key_env="NEW_KEY"),
    ]
    for model in models:
        with make_shadow(model) as shadow:
            shadow.wrap(lambda: ask(client, "anthropic", "Hi"))()
        assert ("no_address" in repr(shadow.counts())) == (model.name == "nowhere")
    asked = provider.asked("there") + other.seen
    assert (len(asked), provider.asked("nowhere")) == (2, [])
    assert not [each for each in asked if "AWS4" in str(each.headers) or "amz" in str(each.headers).lower()]


def test_an_azure_deployment_is_a_candidates_address(make_shadow, store, provider, other):
    client = sl.instrument(client_for("anthropic", provider.url))
    model = sl.Model("gpt-4o", base_url=f"{other.url}/openai/deployments/eu?api-version=2026", api_key_env="NEW_KEY")
    with make_shadow(model) as shadow:
        shadow.wrap(lambda: ask(client, "anthropic", "Hi"))()
    [seen] = other.seen
    assert seen.path == "/openai/deployments/eu/chat/completions?api-version=2026"
    assert (seen.headers["api-key"], seen.headers["authorization"]) == ("sk-candidate", None)
    assert store.records[0].candidates[0].output == "Grüße from gpt-4o"


def test_a_gateway_gets_its_headers_again_and_none_is_stored(make_shadow, store, provider, other, caplog):
    kept = {"Helicone-Auth": "Bearer gateway-secret", "Helicone-Omit-Request": "true"}
    kept["x-portkey-config"] = json.dumps({"targets": [{"api_key": "inner-secret"}]})
    client = sl.instrument(client_for("chat", provider.url, default_headers=kept | {"Helicone-User-Id": "ann"}))
    refusal = json.dumps({"error": {"message": "Too long for gateway-secret and inner-secret."}}).encode()
    provider.intercept = lambda to, seen: seen.json["messages"] != HI and to.whole(400, refusal)

    def answer(question):
        try:
            return create(client, "chat", question).model
        except openai.BadRequestError as error:
            return str(error)

    models = [sl.Model("same"), sl.Model("away", base_url=other.url)]
    with caplog.at_level("DEBUG", "shadowlane"), make_shadow([sl.Candidate(m, name=m.name) for m in models]) as shadow:
        list(map(shadow.wrap(answer), ("Hi", "Long")))
    same, away = provider.asked("same")[0].headers, other.seen[0].headers
    assert ([same[name] for name in kept], same["Helicone-User-Id"]) == (list(kept.values()), None)
    assert not any(away[name] for name in kept)
    stored = msgspec.json.encode(store.records).decode()
    assert "Too long for [key] and [key]" in stored
    assert "-secret" not in stored + caplog.text


def test_a_providers_key_does_not_follow_the_candidate_to_another_provider(make_shadow, provider):
    client = openai.OpenAI(
        base_url=f"{provider.url}/compat", api_key=KEY, default_headers={"cf-aig-authorization": "g"}
    )
    models = [sl.Model("openai/new"), sl.Model("mistral/new"), sl.Model("path", base_url=f"{provider.url}/anthropic")]
    with make_shadow([sl.Candidate(each, name=f"c{n}") for n, each in enumerate(models)]) as shadow:
        shadow.wrap(lambda: ask(sl.instrument(client), "chat", "Hi", model="openai/old"))()
    asked = [provider.asked(each.name)[0].headers for each in models]
    assert [each["authorization"] for each in asked] == [f"Bearer {KEY}", None, None]
    assert [each["cf-aig-authorization"] for each in asked] == ["g"] * 3
