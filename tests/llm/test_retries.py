import math

import httpx2
import openai
import pytest

import shadowlane as sl
from shadowlane.llm import client as model_client
from shadowlane.running.failures import FEWEST_FAILURES
from tests.llm.clients import ask, client_for

SOON = [("retry-after-ms", "1")]


def refusal(status, *headers):
    return lambda to: to.whole(status, b'{"error": {"message": "No zebra."}}', headers or SOON)


def as_usual(to):
    """After it, the set-up is known to be right."""
    return False


def hang_up(to):
    to.close_connection = True
    return True


def half_a_body(to):
    to.start(200, [("Content-Length", 100)])
    return hang_up(to)


@pytest.fixture
def serve(make_shadow, provider, monkeypatch):
    """The model "new" gives these replies first, and then its usual one."""
    monkeypatch.setattr(model_client, "FIRST_WAIT_SECONDS", 0.001)
    client = sl.instrument(client_for("chat", provider.url))

    def serve(replies, candidate=None, requests=1, **options):
        left = list(replies)
        provider.intercept = lambda to, seen: seen.json["model"] == "new" and left and left.pop(0)(to)
        with make_shadow(candidate or sl.Model("new"), **options) as shadow:
            answer = shadow.wrap(lambda: ask(client, "chat", "zebra"))
            for _ in range(requests):
                answer()
                shadow.flush()
        return shadow.counts()

    return serve


@pytest.mark.parametrize(
    ("reply", "tries"),
    [
        *((refusal(status), 3) for status in (408, 409, 500, 501, 503, 529)),
        (refusal(400), 1),
        (refusal(400, ("x-should-retry", "true"), *SOON), 3),
        (refusal(503, ("x-should-retry", "false")), 1),
        (refusal(503, ("Retry-After", "121")), 1),
        (refusal(503, ("Retry-After", "121"), *SOON), 3),
    ],
)
def test_a_candidate_tries_as_often_as_the_sdk_does(serve, store, provider, reply, tries):
    serve([as_usual, *[reply] * 10], sl.Candidate(sl.Model("new"), timeout=600), requests=2)
    with pytest.raises(openai.APIStatusError) as error:
        ask(client_for("chat", provider.url), "chat", "Hi", model="new")
    by_the_sdk = ["x-stainless-retry-count" in each.headers for each in provider.asked("new")[1:]]
    assert (by_the_sdk.count(False), by_the_sdk.count(True)) == (tries, tries)
    assert store.records[1].candidates[0].error.type == f"HTTP{error.value.status_code}"


@pytest.mark.parametrize("reply", [refusal(503), hang_up, half_a_body])
def test_a_retried_call_is_one_call_whose_waits_count_in_the_runs_latency(serve, store, reply):
    serve([refusal(503, ("retry-after-ms", "50")), reply], prices={"new": {"input": 10_000, "output": 0}})
    [run] = store.records[0].candidates
    [call] = run.model_calls
    assert (run.output, run.error, run.cost_usd, run.usage.input_tokens) == ("Grüße from new", None, 1, 100)
    assert run.latency_ms >= call.latency_ms + 50


def test_no_retry_waits_past_the_timeout(serve, store, provider):
    serve([refusal(503, ("Retry-After", "100"))], sl.Candidate(sl.Model("new"), timeout=99))
    assert (store.records[0].candidates[0].error.type, len(provider.asked("new"))) == ("HTTP503", 1)


def test_a_429_costs_its_own_candidate_the_runs_and_no_other(serve, store, provider):
    candidates = [sl.Candidate(sl.Model("new"), trials=2), sl.Candidate(sl.Model("other"), name="other")]
    counts = serve([refusal(429, ("Retry-After", "600"))], candidates, requests=3)
    assert (counts.processed, counts.lost_runs, counts.losses, counts.excluded) == (3, {"rate_limited": 6}, {}, {})
    assert [[run.name for run in record.candidates] for record in store.records] == [["other"]] * 3
    assert (len(provider.asked("new")), sl.compare(store).ledger) == (1, counts)


@pytest.mark.parametrize("library", ["sdk", "httpx", "wrapped", "caught"])
def test_a_429_that_code_raises_or_catches_is_a_loss_too(serve, store, provider, caplog, library):
    sdk = client_for("chat", provider.url, max_retries=0)
    sdk = sl.instrument(sdk) if library == "caught" else sdk

    def candidate():
        if library == "httpx":
            httpx2.post(provider.url, json={"model": "new"}).raise_for_status()
        try:
            ask(sdk, "chat", "Hi", model="new")
        except openai.RateLimitError as error:
            if library == "caught":
                return
            raise (error if library == "sdk" else RuntimeError()) from (None if library == "sdk" else error)

    assert (serve([refusal(429)], candidate).losses, store.records) == ({"rate_limited": 1}, [])
    assert "429" in caplog.text


@pytest.mark.parametrize(("code", "named"), [(False, "HTTP404"), (True, "NotFoundError (HTTP 404)")])
def test_one_line_names_the_commonest_error_of_a_candidate_that_mostly_fails(serve, provider, caplog, code, named):
    sdk = client_for("chat", provider.url)
    replies = [as_usual, refusal(400), *[refusal(404)] * 9]
    serve(replies, code and (lambda: ask(sdk, "chat", "zebra", model="new")), requests=10)
    [message] = caplog.messages
    assert (
        f"'shadow' failed in {FEWEST_FAILURES} of its last {FEWEST_FAILURES + 1} runs, most often with {named}."
        in message
    )
    assert "zebra" not in message


def test_a_candidate_that_fails_now_and_then_is_not_logged(make_shadow, caplog):
    with make_shadow(lambda n: math.log(n % 3), concurrency=1) as shadow:
        list(map(shadow.wrap(lambda n: n), range(60)))
    assert (shadow.counts().processed, caplog.messages) == (60, [])
