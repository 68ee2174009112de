import json
from datetime import UTC, datetime, timedelta

import pytest

import shadowlane as sl
from shadowlane.capture import budget
from tests.llm import provider as wire
from tests.llm.clients import ask, client_for

DOLLAR_A_CALL = {"new": {"input": 10_000, "output": 0}}


@pytest.fixture
def serve(make_shadow, provider):
    client = sl.instrument(client_for("chat", provider.url))

    def serve(requests, candidate=None, model="old", **options):
        with make_shadow(candidate or sl.Model("new"), **options) as shadow:
            answer = shadow.wrap(lambda: ask(client, "chat", "Hi", model=model))
            for _ in range(requests):
                answer()
                shadow.flush()
        return shadow.counts()

    return serve


def test_both_sides_are_priced_from_the_list_or_the_users_prices(serve, store):
    serve(1, model="gpt-4o", prices={"new": {"input": 2, "output": 4, "cached_input": 1}})
    serve(1, sl.Model("gpt-4o"), prices={"gpt-4o": {"input": 1, "output": 0}})
    costs = [run.cost_usd and round(run.cost_usd * 1e6, 6) for record in store.records for run in record.runs]
    assert costs == [10 * 2.5 + 90 * 1.25 + 7 * 10, 10 * 2 + 90 + 7 * 4, None, 100]


def test_record_usage_is_priced_unless_it_gives_a_cost(serve, store):
    def candidate():
        sl.record_usage(model="gpt-4o", input_tokens=1_000, output_tokens=0)
        sl.record_usage(model="gpt-4o", input_tokens=1_000, output_tokens=0, cost_usd=1)

    serve(1, candidate)
    assert store.records[0].candidates[0].cost_usd == pytest.approx(1.0025)


def test_a_budget_is_shared_through_the_store_and_starts_again_each_day(serve, provider, monkeypatch, cli):
    options = {"daily_budget_usd": 3, "prices": DOLLAR_A_CALL, "store": "shadowlane.db"}
    assert serve(2, **options).processed == 2
    counts = serve(4, **options)
    assert (counts.processed, counts.excluded) == (1, {"budget_excluded": 3})
    assert (serve(3, **options).processed, len(provider.asked("new"))) == (0, 3)
    assert json.loads(cli("report", "--format", "json").stdout)["comparisons"][0]["cost_usd"]["candidate"] == 3
    monkeypatch.setattr(budget, "_today", lambda: (datetime.now(UTC) + timedelta(1)).date().isoformat())
    assert serve(4, **options).processed == 3


def test_spend_counts_even_if_its_record_is_lost(serve):
    counts = serve(4, daily_budget_usd=2, prices=DOLLAR_A_CALL, redact=lambda record: None)
    assert (counts.failed, counts.excluded) == (2, {"budget_excluded": 2})


def test_queued_work_overshoots_by_no_more_than_the_workers(make_shadow, stalled):
    def candidate():
        stalled()
        sl.record_usage(model="m", input_tokens=1, output_tokens=1, cost_usd=1)

    with make_shadow(candidate, daily_budget_usd=0.5, concurrency=2) as shadow:
        answer = shadow.wrap(lambda: 0)
        for _ in range(20):
            answer()
        stalled.release.set()
    assert shadow.counts().processed in (1, 2)
    assert shadow.counts().losses == {"over_budget": 20 - shadow.counts().processed}


def test_missing_usage_is_null_in_the_record_and_not_free_in_the_budget(serve, store, provider):
    body = json.dumps(wire.chat("new", "Hi", [])[0] | {"usage": None}).encode()
    provider.intercept = lambda to, _: to.whole(200, body)
    assert serve(3, daily_budget_usd=0.5, prices=DOLLAR_A_CALL).excluded == {"budget_excluded": 2}
    assert [(run.usage.input_tokens, run.cost_usd) for run in store.records[0].runs] == [(None, None)] * 2


def test_a_budget_on_a_model_without_a_price_is_refused(serve, caplog):
    with pytest.raises(ValueError, match="no price is known for 'new'"):
        serve(1, daily_budget_usd=1)
    counts = serve(3, lambda: sl.record_usage(model="mine", input_tokens=1, output_tokens=1), daily_budget_usd=1)
    assert (counts.excluded, "has no price" in caplog.text) == ({"budget_excluded": 2}, True)


@pytest.mark.parametrize(
    "options",
    [
        {"daily_budget_usd": -1},
        {"daily_budget_usd": float("nan")},
        {"prices": {"m": {"input": 1}}},
        {"prices": {"m": 1}},
    ],
)
def test_a_bad_budget_or_price_is_refused(make_shadow, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make_shadow(**options)


@pytest.mark.parametrize("stream", [False, True])
def test_without_usage_reasoning_is_charged_by_its_bytes(serve, provider, stream):
    said = {"content": f"<think>{'x' * 2000}</think>Hi", "reasoning_content": "x" * 2000}
    whole = json.dumps({"choices": [{"message": said}]}).encode()
    events = wire.sse(*[{"id": "x" * 200, "choices": []}] * 50, {"choices": [{"delta": said}]}, "[DONE]")
    provider.intercept = lambda to, seen: (
        seen.json["model"] == "new" and (to.stream(events) if stream else to.whole(200, whole))
    )
    counts = serve(4, daily_budget_usd=7, prices={"new": {"input": 0, "output": 1000}})  # Just over 4 USD a call.
    assert (counts.processed, counts.excluded) == (2, {"budget_excluded": 2})


@pytest.mark.parametrize(
    ("turns", "trials", "usd", "calls", "losses", "lost_runs"),
    [
        (5, 1, 2, 2, {"over_budget": 1}, {}),
        (1, 5, 2, 2, {}, {"over_budget": 3}),
        (3, 1, 3.5, 4, {"over_budget": 1}, {}),
    ],
)
def test_a_model_is_asked_nothing_once_the_budget_is_spent(
    make_shadow, provider, turns, trials, usd, calls, losses, lost_runs
):
    client = sl.instrument(client_for("chat", provider.url))
    candidate = sl.Candidate(sl.Model("new"), trials=trials)
    with make_shadow(candidate, daily_budget_usd=usd, prices=DOLLAR_A_CALL) as shadow:
        answer = shadow.wrap(lambda: [ask(client, "chat", "Hi") for _ in range(turns)])
        for _ in range(3):
            answer()
            shadow.flush()
    assert (len(provider.asked("new")), shadow.counts().losses, shadow.counts().lost_runs) == (calls, losses, lost_runs)


def test_no_trial_of_a_code_candidate_begins_once_the_budget_is_spent(serve):
    candidate = sl.Candidate(lambda: sl.record_usage(model="m", input_tokens=1, output_tokens=1, cost_usd=1), trials=5)
    assert serve(1, candidate, daily_budget_usd=2).lost_runs == {"over_budget": 3}
