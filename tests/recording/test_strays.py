"""In the service's own process, a model call that belongs to no known run makes the cost unknown."""

import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import shadowlane as sl
from tests.llm.clients import ask, client_for


@pytest.fixture(params=["instrument", "record_usage"])
def call(request, provider):
    """One model call with 100 input tokens."""
    if request.param == "record_usage":
        return lambda: sl.record_usage(model="gpt-4o", input_tokens=100, output_tokens=7)
    client = sl.instrument(client_for("chat", provider.url))
    return lambda: ask(client, "chat", "Hi", model="gpt-4o")


def with_a_pool(call, *, in_context):
    def ten_calls(question):
        call()
        with ThreadPoolExecutor(3) as pool:
            for _ in range(9):
                pool.submit(*([contextvars.copy_context().run] if in_context else []), call)

    return ten_calls


def run_once(make_shadow, store, primary, candidate):
    shadow = make_shadow(candidate)
    shadow.wrap(primary)("q")
    shadow.flush()
    return store.records[0].runs


@pytest.mark.parametrize("side", [0, 1], ids=["primary", "candidate"])
def test_ten_calls_are_never_reported_as_one(make_shadow, store, call, side):
    functions = [lambda question: call()] * 2
    functions[side] = with_a_pool(call, in_context=False)
    runs = run_once(make_shadow, store, *functions)
    assert (runs[side].usage, runs[side].cost_usd) == (None, None)
    assert runs[1 - side].usage.input_tokens == 100


def test_calls_that_are_given_the_context_all_count(make_shadow, store, call):
    one, ten = run_once(make_shadow, store, lambda question: call(), with_a_pool(call, in_context=True))
    assert (ten.usage.input_tokens, ten.cost_usd) == (1000, pytest.approx(10 * one.cost_usd))


def test_a_budget_that_cannot_be_kept_pauses_the_process(make_shadow, call, caplog):
    shadow = make_shadow(with_a_pool(call, in_context=False), daily_budget_usd=100)
    answer = shadow.wrap(lambda question: 0)
    for _ in range(2):
        answer("q")
        shadow.flush()
    assert (shadow.counts().processed, sum(shadow.counts().excluded.values())) == (1, 1)
    assert "budget" in caplog.text


def test_a_call_for_another_request_leaves_the_cost_known(make_shadow, store, call):
    def application(environ, start_response):
        call()

    def candidate(question):
        call()
        (thread := threading.Thread(target=application, args=({}, None))).start()
        thread.join()

    assert run_once(make_shadow, store, lambda question: 0, candidate)[1].usage.input_tokens == 100
