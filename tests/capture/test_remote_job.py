"""What a job for a worker keeps of the primary's model calls."""

import httpx2
import pytest

import shadowlane as sl
from shadowlane.capture.remote_job import as_job, stored_calls, unpack
from shadowlane.llm import addresses
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.wire.requests import RefusedError
from shadowlane.recording.recorder import running
from shadowlane.running.pipeline import Finished
from tests.llm.clients import KEY, ask, client_for
from tests.llm.clouds import as_cloud, cloud_client


@pytest.fixture
def as_stored(make_shadow, store):
    """The call that a client makes, the job's bytes, and the call as a worker has it."""

    def stored(client, api):
        calls = []

        def answer():
            ask(sl.instrument(client), api, "Hi")
            calls.extend(running().attached(HttpCall))

        with make_shadow(sl.Model("new", base_url=str(client.base_url))) as shadow:
            shadow.wrap(answer)()
        payload = as_job(Finished(store.records[0], False, False, []), calls).body
        job = unpack(payload)
        return calls[0], payload, stored_calls(job.record, job.addresses).http_calls[0]

    return stored


def test_a_job_holds_no_gateways_header_and_says_so(as_stored, provider):
    client = client_for("chat", provider.url, default_headers={"Helicone-Auth": "gateway-secret"})
    _, payload, call = as_stored(client, "chat")
    assert not [each for each in (KEY, "gateway-secret") if each.encode() in payload]
    assert call.lacks_headers
    with pytest.raises(RefusedError, match="cannot_repeat"):
        addresses.candidate_headers(call, httpx2.URL(f"{provider.url}/groq/chat/completions"), None)
    assert addresses.candidate_headers(call, httpx2.URL("http://127.0.0.1/v1/chat/completions"), None) == {}


def test_a_job_keeps_the_tool_calls_and_the_envelope_of_a_clouds_call(as_stored, provider):
    as_cloud(provider).script = lambda _: ("", [("find", {"id": 1})])
    client = cloud_client("Bedrock", provider.url, default_headers={"anthropic-beta": "a", "X-Request-Id": "1"})
    live, payload, call = as_stored(client, "anthropic")
    assert [each.step(0) for each in call.reply.calls] == [each.step(0) for each in live.reply.calls] != []
    url = addresses.candidate_url(call, None, None)
    assert addresses.for_server(url, call.request.request, call) == provider.seen[0].json
    assert b"lacks_headers" not in payload  # So a worker of an earlier release can read it.


def test_a_job_says_that_its_call_was_signed(as_stored, provider):
    client = client_for("chat", provider.url, default_headers={"Authorization": "AWS4-HMAC-SHA256 Signature=abc"})
    _, payload, call = as_stored(client, "chat")
    assert b"AWS4" not in payload
    with pytest.raises(RefusedError, match="no_address"):
        addresses.candidate_url(call, None, "new")


def test_a_job_names_an_unknown_header_and_cannot_pass_it_on(as_stored, provider):
    _, payload, call = as_stored(client_for("chat", provider.url, default_headers={"X-Tenant": "acme"}), "chat")
    url = httpx2.URL(call.url)
    assert (b"acme" in payload, addresses.unknown_headers(call, url, {})) == (False, ({}, ["x-tenant"]))
    with pytest.raises(RefusedError, match="cannot_repeat"):
        addresses.unknown_headers(call, url, {"x-tenant": ...})
