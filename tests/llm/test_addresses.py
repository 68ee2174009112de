import json
import random

import httpx2
import pytest

from shadowlane.llm import addresses
from shadowlane.llm.addresses import checked_url
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.wire.paths import CloudPath, api_at, cloud_path
from shadowlane.llm.wire.requests import RefusedError
from tests.llm.clients import APIS

# Nothing is sent in these tests: an address is only ever text.
AZURE, BEDROCK = "r.openai.azure.com", "bedrock-runtime.eu-west-1.amazonaws.com"
VERTEX = "us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5"
GEMINI, GATEWAY = "generativelanguage.googleapis.com", "gateway.test"
DEPLOYMENT = f"{AZURE}/openai/deployments/d"


def at(text):
    return checked_url("base_url", f"https://{text}")


def call(url, headers=None, model="old"):
    body = json.dumps({"model": model, "messages": [], "input": "Hi"}).encode()
    return HttpCall(api_at(at(url).path), f"https://{url}", (headers or {}).items(), body)


@pytest.mark.parametrize(
    ("base", "shown", "for_anthropic"),
    [
        ("api.anthropic.com", "anthropic", "anthropic"),
        ("api.anthropic.com/v1/chat/completions", "chat", "chat"),
        ("api.anthropic.com.example.test", None, "anthropic"),
        ("eu.api.openai.com/v1", None, "chat"),
        (f"{GEMINI}/v1beta/openai/", "chat", "chat"),
        ("api.deepseek.com", "chat", "chat"),
        ("api.deepseek.com/anthropic", "anthropic", "anthropic"),
        ("openrouter.ai/api/v1", None, "anthropic"),
        (AZURE, None, "chat"),
        (f"{DEPLOYMENT}?api-version=1", "chat", "chat"),
        ("r.services.ai.azure.com/anthropic/", "anthropic", "anthropic"),
        (BEDROCK, "anthropic", "anthropic"),
        (f"{BEDROCK}/openai/v1", None, "chat"),
        (VERTEX, "anthropic", "anthropic"),
        (f"{VERTEX}/endpoints/openapi", "chat", "chat"),
        (f"{GATEWAY}/v1", None, "anthropic"),
        (f"{GATEWAY}/v1/a/g/openai", None, "chat"),
        (f"{GATEWAY}/v1/a/g/anthropic/v1", "anthropic", "anthropic"),
        (f"{GATEWAY}/responses", "responses", "responses"),
    ],
)
def test_an_address_shows_its_api(base, shown, for_anthropic):
    assert addresses.api_shown(at(base)) == shown
    assert addresses.candidate_api("anthropic", at(base)) == for_anthropic
    assert addresses.candidate_api("responses", at(base)) == (shown or "responses")


URLS = [
    (GATEWAY, "chat", f"{GATEWAY}/v1/chat/completions"),
    (f"{GATEWAY}/v1/?token=t", "anthropic", f"{GATEWAY}/v1/messages?token=t"),
    (f"{GATEWAY}/chat/completions", "chat", f"{GATEWAY}/chat/completions"),
    (f"{GATEWAY}/v1/messages?beta=true", "responses", f"{GATEWAY}/v1/responses"),
    (f"{GATEWAY}/v1/a%2Fb/anthropic", "anthropic", f"{GATEWAY}/v1/a%2Fb/anthropic/v1/messages"),
    ("api.anthropic.com", "chat", "api.anthropic.com/v1/chat/completions"),
    ("openrouter.ai", "chat", "openrouter.ai/api/v1/chat/completions"),
    ("api.deepseek.com/chat/completions", "anthropic", "api.deepseek.com/anthropic/v1/messages"),
    (GEMINI, "chat", f"{GEMINI}/v1beta/openai/chat/completions"),
    (f"{GEMINI}/v1beta/openai", "chat", f"{GEMINI}/v1beta/openai/chat/completions"),
    (AZURE, "chat", f"{AZURE}/openai/v1/chat/completions"),
    (AZURE, "anthropic", f"{AZURE}/anthropic/v1/messages"),
    (f"{AZURE}/openai/v1?api-version=preview", "responses", f"{AZURE}/openai/v1/responses?api-version=preview"),
    (f"{AZURE}?api-version=2026", "chat", f"{AZURE}/openai/deployments/m/chat/completions?api-version=2026"),
    (f"{AZURE}?api-version=2026", "responses", f"{AZURE}/openai/responses?api-version=2026"),
    (f"{DEPLOYMENT}?api-version=2026", "chat", f"{DEPLOYMENT}/chat/completions?api-version=2026"),
    (f"{DEPLOYMENT}/chat/completions", "chat", f"{DEPLOYMENT}/chat/completions"),
    (DEPLOYMENT, "chat", f"{DEPLOYMENT}/chat/completions?api-version=2025-04-01-preview"),
    (f"{DEPLOYMENT}/chat/completions?api-version=2024", "responses", f"{AZURE}/openai/v1/responses"),
    (BEDROCK, "anthropic", f"{BEDROCK}/model/m/invoke"),
    (f"{VERTEX}/publishers/openai/v1", "chat", f"{VERTEX}/publishers/openai/v1/chat/completions"),
    (BEDROCK, "chat", f"{BEDROCK}/openai/v1/chat/completions"),
    (f"{BEDROCK}/openai/v1/responses", "anthropic", f"{BEDROCK}/model/m/invoke"),
    (f"{GATEWAY}/aws/model/old/invoke-with-response-stream", "anthropic", f"{GATEWAY}/aws/model/m/invoke"),
    (f"{BEDROCK}/model/old/invoke", "responses", f"{BEDROCK}/openai/v1/responses"),
    (VERTEX, "anthropic", f"{VERTEX}/publishers/anthropic/models/m:rawPredict"),
    (f"{VERTEX}/publishers/anthropic/models/a:rawPredict", "chat", f"{VERTEX}/endpoints/openapi/chat/completions"),
    (f"{VERTEX}/publishers/openai/v1/responses", "anthropic", f"{VERTEX}/publishers/anthropic/models/m:rawPredict"),
]


@pytest.mark.parametrize(("base", "api", "expected"), URLS)
def test_any_form_of_an_address_gives_the_apis_url(base, api, expected):
    assert addresses.api_url(at(base), api, "m") == f"https://{expected}"


@pytest.mark.parametrize("api", APIS)
def test_a_url_shows_its_own_api_and_keeps_its_origin(api):
    for base, *_ in URLS:
        url = addresses.api_url(at(base), api, "m")
        assert (addresses.api_shown(url), addresses.origin(url)) == (api, addresses.origin(at(base)))
        assert addresses.api_url(url, api, "m") == url


def test_any_name_of_a_model_survives_a_clouds_path():
    rng = random.Random(0)
    parts = ["arn:aws:bedrock:", "/", "a.b", "@1", "%2F", "?", "#", ";", " ", "é", "/model/", ":rawPredict", "\\1"]
    for _ in range(200):
        model = "".join(rng.choices(parts, k=rng.randint(1, 5)))
        for base in (BEDROCK, VERTEX):
            made = HttpCall("anthropic", str(addresses.api_url(at(base), "anthropic", model)), (), b"")
            assert made.cloud.model == model


def test_counting_tokens_is_no_model_call():
    paths = ["/model/m/count-tokens", "/v1/messages/count_tokens", "/v1/responses/input_tokens", "/model/m/converse"]
    paths += ["/publishers/anthropic/models/count-tokens:rawPredict", "/publishers/google/models/m:rawPredict"]
    assert not any(map(api_at, [*paths, "/chain/invoke", "/model//invoke"]))
    assert cloud_path("/model/a%2Fb/invoke") == cloud_path("/model/a/b/invoke") == CloudPath("bedrock", "", "a/b")


@pytest.mark.parametrize(
    ("base", "api", "key", "names"),
    [
        ("api.anthropic.com", "anthropic", "k", "anthropic-version x-api-key"),
        ("api.anthropic.com", "anthropic", "", "anthropic-version"),
        ("api.anthropic.com", "chat", "k", "authorization"),
        (GATEWAY, "anthropic", "k", "anthropic-version authorization x-api-key"),
        (GATEWAY, "chat", "", ""),
        ("api.groq.com/openai/v1", "chat", "k", "authorization"),
        (AZURE, "responses", "k", "api-key"),
        (AZURE, "responses", "eyJhbGc.eyJzdWI.c2ln", "authorization"),
        (f"{GATEWAY}/openai/deployments/d", "chat", "k", "api-key"),
        (BEDROCK, "anthropic", "k", "authorization"),
    ],
)
def test_a_key_goes_in_the_header_that_its_server_reads(base, api, key, names):
    headers = addresses.own_key_headers(addresses.api_url(at(base), api, "m"), api, key)
    assert sorted(headers) == names.split()
    assert headers.get("authorization", f"Bearer {key}") == f"Bearer {key}"


OWN = """Helicone-Auth Helicone-Omit-Request x-portkey-api-key x-portkey-config x-portkey-debug cf-aig-authorization
    cf-aig-collect-log cf-aig-skip-cache x-litellm-api-key x-litellm-tags x-litellm-enable-message-redaction
    Ocp-Apim-Subscription-Key CF-Access-Client-Id CF-Access-Client-Secret apikey X-Acme-Token X-Data-Retention
    x-litellm-disable-callbacks x-disable-tracing x-no-store x-disable-prompt-cache X-Do-Not-Track X-User-Privacy"""
ROUTES = """Helicone-Target-URL Helicone-OpenAI-Api-Base x-portkey-provider x-portkey-virtual-key X-Acme-Region
    x-portkey-aws-secret-access-key x-portkey-aws-session-token X-Amzn-Bedrock-GuardrailIdentifier X-Provider-Key"""
PROVIDERS = "Authorization x-goog-api-key x-goog-user-project OpenAI-Project"
NEVER = """Idempotency-Key X-Idempotency-Key traceparent baggage X-Request-Id X-Amzn-Trace-Id Cookie X-Session-Token
    Helicone-Request-Id Helicone-Session-Id Helicone-User-Id Helicone-Cache-Enabled Helicone-Property-Plan
    Helicone-RateLimit-Policy Helicone-Model-Override x-portkey-trace-id x-portkey-cache-force-refresh cf-aig-cache-key
    cf-aig-event-id x-litellm-customer-id x-litellm-end-user-id anthropic-user-profile-id Cache-Control
    Proxy-Authorization X-Amz-Security-Token X-Amz-Date X-Forwarded-Access-Token x-amzn-oidc-data X-Azure-Ref Host
    x-shadowlane-region x-stainless-retry-count Content-Length anthropic-dangerous-direct-browser-access"""


@pytest.mark.parametrize(
    ("base", "own_key", "kept"),
    [
        (f"{GATEWAY}/a/openai/v1", False, f"{OWN} {ROUTES} {PROVIDERS}"),
        (f"{GATEWAY}/a/openai", True, f"{OWN} {ROUTES}"),
        (f"{GATEWAY}/a/groq", False, OWN),
        (f"{GATEWAY}/a/groq", True, OWN),
        (f"{GATEWAY}:8443/a/openai/v1", False, ""),
        ("other.test/a/openai/v1", True, ""),
    ],
)
def test_each_header_goes_no_further_than_its_owner(base, own_key, kept, monkeypatch):
    monkeypatch.setenv("KEY", "own")
    given = dict.fromkeys(f"{OWN} {ROUTES} {PROVIDERS} {NEVER}".split(), "primarys")
    primary = call(f"{GATEWAY}/a/openai/v1/chat/completions", given)
    url = addresses.candidate_url(primary, at(base), "new", "chat")
    headers = addresses.candidate_headers(primary, url, "KEY" if own_key else None, "chat")
    assert {name for name, value in headers.items() if value == "primarys"} == set(kept.lower().split())
    assert (headers.get("authorization") == "Bearer own") == own_key
    assert addresses.at_primarys_server(primary, url) == (ROUTES in kept)


@pytest.mark.parametrize(
    ("host", "key", "more", "api", "model", "sent"),
    [
        (GATEWAY, "sk-proj-1", {}, "responses", "o3", True),
        (GATEWAY, "sk-proj-1", {}, "chat", "an-alias", True),
        (GATEWAY, "sk-proj-1", {}, "anthropic", "an-alias", False),
        (GATEWAY, "sk-proj-1", {}, "chat", "claude-haiku-4-5", False),
        (GATEWAY, "the-gateways", {}, "anthropic", "anthropic/claude", True),
        (GATEWAY, "any", {"cf-aig-authorization": "Bearer g"}, "chat", "mistral/large", False),
        (GATEWAY, "any", {"Helicone-Auth": "g", "Helicone-Target-URL": "there"}, "chat", "mistral/large", True),
        ("openrouter.ai/api", "any", {"X-Acme-Token": "g"}, "anthropic", "anthropic/claude", True),
    ],
)
def test_a_providers_key_is_kept_from_a_gateway_that_could_give_it_to_another(host, key, more, api, model, sent):
    primary = call(f"{host}/v1/chat/completions", {"Authorization": f"Bearer {key}", **more}, "gpt-4o")
    headers = addresses.candidate_headers(primary, addresses.candidate_url(primary, None, model, api), None, api, model)
    assert ("authorization" in headers) == sent
    assert headers.keys() >= set(map(str.lower, more))


def test_a_gateways_headers_name_the_candidates_model_and_no_end_user():
    given = {"x-portkey-azure-deployment-id": "old", "x-portkey-metadata": '{"_user": "ann", "region": "eu"}'}
    primary = call(f"{GATEWAY}/v1/chat/completions", given | {"cf-aig-metadata": "ann"})
    headers = addresses.candidate_headers(primary, httpx2.URL(primary.url), None, "chat", "new")
    assert headers == {"x-portkey-azure-deployment-id": "new", "x-portkey-metadata": '{"region": "eu"}'}


def test_one_key_serves_all_of_a_known_hosts_paths():
    primary = call(f"{DEPLOYMENT}/chat/completions?api-version=1", {"api-key": "k"})
    url = addresses.candidate_url(primary, None, "claude", "anthropic")
    assert url == f"https://{AZURE}/anthropic/v1/messages"
    assert addresses.candidate_headers(primary, url, None, "anthropic")["api-key"] == "k"


def test_a_primary_with_no_address_has_no_server():
    primary = HttpCall("chat", "", (), b"{}")
    assert not addresses.at_primarys_server(primary, at(GATEWAY))
    with pytest.raises(RefusedError, match="no_address"):
        addresses.candidate_url(primary, None, "new", "chat")


@pytest.mark.parametrize(
    ("name", "off", "on"),
    [("cache-control", "private, no-store", "no-cache"), ("x-tracing", "Off", "on"), ("x-callbacks", "none", "slack")],
)
def test_a_header_is_sent_if_its_value_forbids_keeping_the_request(name, off, on):
    for value, sent in ((off, {name: off}), (on, {})):
        primary = call(f"{GATEWAY}/v1/chat/completions", {name: value})
        assert addresses.candidate_headers(primary, httpx2.URL(primary.url), None) == sent


ORDINARY = """Accept Accept-Encoding Accept-Language Connection Content-Type User-Agent Origin Referer HTTP-Referer
    X-Title Sec-Fetch-Mode Via Forwarded X-Forwarded-For X-Real-IP X-Original-URI CF-Ray CF-Connecting-IP CDN-Loop
    X-B3-SpanId tracestate sentry-trace x-datadog-sampling-priority newrelic OpenAI-Beta x-app
    originator session_id version x-ms-client-request-id x-ms-useragent x-goog-api-client
    x-stainless-helper-method x-shadowlane-privacy"""


def test_only_a_header_that_a_gateway_of_the_users_may_act_on_is_named():
    def unknown(host, names, to=None):
        primary = call(f"{host}/v1/chat/completions", dict.fromkeys(names.split(), "a"))
        return addresses.unknown_headers(primary, at(to or host), {})

    assert unknown(GATEWAY, f"{ORDINARY} {OWN} {ROUTES} {PROVIDERS} {NEVER}") == ({}, [])
    assert unknown(GATEWAY, "X-Tenant", to="other.test") == ({}, [])
    assert unknown("api.openai.com", "X-Tenant") == ({}, ["x-tenant"])
    assert unknown(GATEWAY, "X-Tenant", to=f"{GATEWAY}/anthropic") == ({}, ["x-tenant"])
