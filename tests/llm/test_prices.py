"""A call costs what its provider bills for it, or else its cost is unknown."""

import json
import random
from datetime import UTC, datetime
from urllib.parse import quote

import genai_prices
import msgspec
import pytest
from genai_prices.data import providers

import shadowlane as sl
from shadowlane.llm import price_list
from shadowlane.llm.cost import charge_for, spent_on
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.prices import checked_prices, cost_of
from shadowlane.llm.wire.replies import Tokens, read_reply
from shadowlane.recording.recorder import Billing, Spent
from tests.llm import provider as wire
from tests.llm.clients import ask, client_for

NOW = datetime(2026, 12, 1, 12, tzinfo=UTC)
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}
CLAUDES = {"input_tokens": 1000, "output_tokens": 100}
OWN = {"input": 1, "output": 10}  # 2,000 millionths for that usage.
BEDROCK = "https://bedrock-runtime.us-east-1.amazonaws.com/model/{}/invoke"
VERTEX = (
    "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/l/publishers/anthropic/models/{}:rawPredict"
)
AZURE = "https://shop.openai.azure.com/openai/deployments/d/chat/completions"


@pytest.fixture(autouse=True)
def fixed_day(monkeypatch):
    monkeypatch.setattr(price_list, "time", NOW.timestamp)


def call(asked, reply, api="chat", url="http://127.0.0.1/v1", **request):
    """No request is sent: the address only chooses the prices."""
    http_call = HttpCall(
        api, url.format(quote(asked, safe="")), [], json.dumps({"model": asked, "messages": [], **request}).encode()
    )
    http_call.answered(200, "application/json")
    http_call.receive(json.dumps(getattr(wire, api)(asked, "Hi", [])[0] | reply).encode())
    return spent_on(http_call)


def usd(spent, **prices):
    cost = cost_of(spent, checked_prices(prices))
    return cost and pytest.approx(cost.usd)


def listed(model, provider_id=None, context=None, **counts):
    usage = genai_prices.Usage(**(CLAUDES | counts))
    options = {"provider_id": provider_id, "price_context": context, "genai_request_timestamp": NOW}
    return float(genai_prices.calc_price(usage, model, **options).total_price)


def reasoned(count):
    return {"completion_tokens_details": {"reasoning_tokens": count}}


@pytest.mark.parametrize(
    ("said", "tokens"),
    [
        ({"usage": USAGE | reasoned(60) | {"total_tokens": 1100}}, (1000, 100)),
        ({"usage": USAGE | reasoned(60)}, (1000, 100)),
        ({"usage": USAGE | reasoned(60) | {"total_tokens": 1160}}, (1000, 160)),
        ({"usage": USAGE | reasoned(900)}, (1000, 1000)),
        ({"usage": USAGE | {"reasoning_tokens": 900, "total_tokens": 1100}}, (1000, 1000)),
        ({"usage": USAGE | {"total_tokens": 2000}}, (1000, 1000)),
        ({"usage": {"prompt_tokens": 1000, "total_tokens": 2000}}, (1000, 1000)),
        ({"usage": USAGE | {"total_tokens": 0}}, (1000, 100)),
        ({"usage": USAGE | {"prompt_cache_hit_tokens": 600, "prompt_cache_miss_tokens": 400}}, (1000, 100, 600)),
        ({"usage": USAGE | {"cache_read_input_tokens": 600, "total_tokens": 1100}}, (1000, 100, 600)),
        ({"usage": USAGE | {"cache_read_input_tokens": 600, "total_tokens": 1700}}, (1600, 100, 600)),
        ({"usage": USAGE | {"cache_read_input_tokens": 600, "total_tokens": 2000}}, (1000, 1000, 600)),
        ({"x_groq": {"usage": USAGE}}, (1000, 100)),
        ({"choices": [{"message": {}, "usage": USAGE}]}, (1000, 100)),
        ({"timings": {"prompt_n": 400, "cache_n": 600, "predicted_n": 100}}, (1000, 100, 600)),
        ({"usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 5, "thoughtsTokenCount": 2}}, (9, 7)),
        ({"usage": {"total_tokens": 1100}}, ()),
        ({"usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}}, ()),
        ({"usage": "none"}, ()),
    ],
)
def test_each_token_counts_once_wherever_a_server_reports_it(said, tokens):
    body = {"choices": [{"message": {}}]} | said
    for data, streamed in (json.dumps(body).encode(), False), (b"".join(wire.sse(body, "[DONE]")), True):
        assert read_reply("chat", 200, data, streamed=streamed).tokens == Tokens(*tokens)


def test_the_rates_give_what_genai_prices_calculates(monkeypatch):
    chance, compared = random.Random(0), 0
    for provider in providers:
        for model in chance.sample(provider.models, min(len(provider.models), 12)):
            found = price_list.Listed(provider, model)
            monkeypatch.setattr(price_list, "listed", lambda *_, found=found: found)
            context = chance.choice([{}, *(each.when for each in model.price_variants or ())])
            read = chance.choice([1000, 200_000, 200_001, 272_001, 900_000])
            details = {"output_reasoning_tokens": 30, "web_searches": 2}
            details |= chance.choice([{}, {"input_audio_tokens": 50, "cache_audio_read_tokens": 20}])
            details |= {"cache_write_1h_tokens": 70} if model.get_prices(NOW).cache_write_1h_mtok else {}
            billing = Billing(tuple(details.items()), tuple(context.items()))
            spent = Spent(f"{provider.id} {model.id}", read, 100, None, 300, 200, billing=billing)
            if cost := cost_of(spent, {}):
                counts = {
                    "input_tokens": read,
                    "output_tokens": 100,
                    "cache_read_tokens": 300,
                    "cache_write_tokens": 200,
                }
                usage = genai_prices.Usage(**counts, **details)
                true = model.calc_price(usage, provider, genai_request_timestamp=NOW, price_context=context)
                assert cost.usd == pytest.approx(float(true.total_price)), spent
                compared += 1
    assert compared > 300


@pytest.mark.parametrize(
    ("asked", "answered", "url"),
    [
        ("mine", "mine-2026-01-31", None),
        ("mine-latest", "mine-2411", None),
        ("acme/Mine-1.5:nitro", "mine-1-5-001", None),
        ("mine", "/models/weights.gguf", None),
        ("claude-sonnet-4-0", "claude-sonnet-4-20250514", None),
        ("support", "gpt-4o-2024-08-06", AZURE),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5-20250929", BEDROCK),
        ("arn:aws:bedrock:us-east-1:1:application-inference-profile/abc", "claude-opus-5", BEDROCK),
    ],
)
def test_your_own_price_covers_another_name_of_the_same_model(asked, answered, url):
    assert (
        usd(
            call(asked, {"model": answered, "usage": USAGE}, "anthropic" if url == BEDROCK else "chat", url or ""),
            **{asked: OWN},
        )
        == 0.002
    )


def test_a_request_that_cannot_be_mirrored_has_its_price_too():
    spent = call("support", {"model": "gpt-4o", "usage": USAGE}, url=AZURE, tools=[{"type": "web_search"}])
    assert usd(spent, support=OWN) == 0.002


def test_the_numbers_of_a_sandboxs_child_are_checked_as_they_are_decoded():
    iterations = [CLAUDES | {"type": "compaction"}]
    spent = call("mine", {"usage": CLAUDES | {"iterations": iterations, "speed": "fast", "cost": 1}}, "anthropic")
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(spent), type=Spent) == spent
    for billing in (Billing(stated_usd=-1), Billing(stated_usd=float("nan")), Billing((("web_searches", 1e300),))):
        with pytest.raises(msgspec.ValidationError):
            msgspec.msgpack.decode(msgspec.msgpack.encode(spent._replace(billing=billing)), type=Spent)


@pytest.mark.parametrize("asked", ["auto", "gpt-4o", "model-router"])
def test_the_model_that_a_router_chose_has_its_own_price_or_none(asked):
    def chose(model):
        return call(asked, {"model": model, "usage": USAGE}, url=AZURE if "router" in asked else "")

    assert usd(chose("gpt-4o-mini-2024-07-18"), **{asked: OWN}) == listed("gpt-4o-mini")
    assert usd(chose("other-2026-01-31"), **{asked: {"input": 0, "output": 0}, "other": OWN}) == 0.002
    assert usd(chose("other"), **{asked: OWN}) is charge_for(chose("other"), checked_prices({asked: OWN})) is None


@pytest.mark.parametrize(
    ("asked", "url", "provider_id"),
    [
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", BEDROCK, "aws"),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", BEDROCK, "aws"),
        ("eu.anthropic.claude-sonnet-4-5-20250929-v1:0", "http://127.0.0.1/model/{}/invoke", "aws"),
        ("claude-sonnet-4-5@20250929", VERTEX, "google"),
    ],
)
def test_a_clouds_name_has_that_clouds_price(asked, url, provider_id):
    for answered in ("claude-sonnet-4-5-20250929", None):
        assert usd(call(asked, {"model": answered, "usage": CLAUDES}, "anthropic", url)) == listed(asked, provider_id)


def test_a_gateways_prefix_is_ignored_and_a_known_server_has_only_its_own_prices():
    for name in ("openai/gpt-4o", "models/gemini-2.5-pro", "anthropic/claude-sonnet-4.5"):
        assert usd(Spent(name, 1000, 100)) == listed(name.partition("/")[2].replace("4.5", "4-5"))
    assert usd(Spent("gpt-4o", 1000, 100, url="https://api.groq.com/openai/v1")) is None


@pytest.mark.parametrize(
    ("stated", "cost"),
    [
        ({"cost": 0.5, "cost_details": {"upstream_inference_cost": 0.5}}, 0.5),
        ({"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.4}}, 0.5),
        ({"cost": {"total_cost": 0.5}}, 0.5),
        ({"cost_in_usd_ticks": 5_000_000_000}, 0.5),
        ({"estimated_cost": 0.5}, 0.5),
        ({"cost": 0.1, "is_byok": True}, None),
        ({"cost": -1}, None),
        ({"cost": 0}, 0),
    ],
)
def test_the_cost_that_a_reply_states_comes_first(stated, cost):
    spent = call("mine", {"usage": USAGE | stated})
    assert (usd(spent), usd(spent, mine=OWN)) == (cost, cost or 0.002)


def test_a_tier_or_mode_has_its_own_price_or_none():
    def served(tier, model="gpt-5.4", **more):
        return call(model, {"usage": USAGE, "service_tier": tier}, **more)

    flex = listed("gpt-5.4", context={"service_tier": "flex"})
    assert usd(served("flex")) == usd(served(None, service_tier="flex")).expected == flex < listed("gpt-5.4")
    assert usd(served("default", service_tier="priority")) == listed("gpt-5.4")
    assert usd(served("scale")) is usd(served("flex", "gpt-4o")) is usd(served("flex", url=AZURE)) is None
    assert usd(served("flex", "mine"), mine=OWN) is None
    assert usd(served("flex", "mine"), **{"mine:flex": OWN}) == 0.002
    fast = {"usage": CLAUDES | {"speed": "fast", "service_tier": "standard"}}
    assert usd(call("claude-opus-5", fast, "anthropic")) == 2 * listed("claude-opus-5")
    assert usd(call("claude-haiku-4-5", fast, "anthropic")) is None


def test_long_cache_writes_audio_and_searches_are_priced():
    usage = CLAUDES | {"cache_creation_input_tokens": 500, "cache_creation": {"ephemeral_1h_input_tokens": 400}}
    spent = call("claude-opus-5", {"usage": usage | {"server_tool_use": {"web_search_requests": 2}}}, "anthropic")
    counts = {"input_tokens": 1500, "cache_write_tokens": 500, "cache_write_1h_tokens": 400, "web_searches": 2}
    assert usd(spent) == listed("claude-opus-5", **counts)
    assert usd(spent, **{"claude-opus-5": OWN}) == 0.0029
    assert usd(spent, **{"claude-opus-5": OWN | {"cache_write_1h": 3}}) == 0.0033
    heard = call("gemini-2.0-flash", {"usage": USAGE | {"prompt_tokens_details": {"audio_tokens": 900}}})
    assert usd(heard) == listed("gemini-2.0-flash", input_audio_tokens=900) > listed("gemini-2.0-flash")
    searched = call("gpt-5.4", {"usage": CLAUDES, "output": [{"type": "web_search_call"}]}, "responses")
    assert usd(searched) == listed("gpt-5.4", web_searches=1)


@pytest.mark.parametrize(
    ("passes", "models"),
    [
        ([("compaction", None), ("message", None)], ["claude-opus-5"] * 2),
        ([("compaction", None)], ["claude-opus-5"] * 2),
        ([("message", None), ("advisor_message", "claude-haiku-4-5")], ["claude-opus-5", "claude-haiku-4-5"]),
        (
            [("message", "claude-opus-5"), ("fallback_message", "claude-haiku-4-5")],
            ["claude-opus-5", "claude-haiku-4-5"],
        ),
        ([("message", None)], ["claude-opus-5"]),
    ],
)
def test_each_of_anthropics_iterations_is_priced_by_its_model(passes, models):
    iterations = [CLAUDES | {"type": kind, "model": model} for kind, model in passes]
    spent = call("claude-opus-5", {"usage": CLAUDES | {"iterations": iterations}}, "anthropic")
    assert (spent.input_tokens, usd(spent)) == (1000 * len(models), sum(map(listed, models)))


@pytest.mark.parametrize("stream", [False, True])
def test_hidden_reasoning_reaches_both_sides_and_the_budget(make_shadow, store, provider, stream):
    def reply(to, seen):
        body = wire.chat(seen.json["model"], "Hi", [])[0] | {"usage": USAGE | {"total_tokens": 2000}}
        chunk = body | {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}
        return to.stream(wire.sse(chunk)) if seen.json.get("stream") else to.whole(200, json.dumps(body).encode())

    provider.intercept, client = reply, sl.instrument(client_for("chat", provider.url))
    with make_shadow(sl.Model("new"), prices={"new": OWN, "old": OWN}, daily_budget_usd=0.02) as shadow:
        answer = shadow.wrap(lambda: ask(client, "chat", "Hi", stream=stream))
        for _ in range(3):
            answer()
            shadow.flush()
    assert shadow.counts().excluded == {"budget_excluded": 1}
    assert [(run.usage.output_tokens, run.cost_usd) for run in store.records[0].runs] == [
        (1000, pytest.approx(0.011))
    ] * 2


def test_a_stated_cost_of_nothing_gives_way_to_the_list():
    assert usd(call("gpt-4o", {"usage": USAGE | {"cost": 0}})) == listed("gpt-4o")
    free = call(
        "meta-llama/llama-3.3-70b-instruct:free", {"usage": USAGE | {"cost": 0}}, url="https://openrouter.ai/api/v1"
    )
    assert usd(free) == 0


def test_a_reply_with_an_error_costs_what_it_states_or_counts():
    error = {"error": {"message": "The provider went away."}}
    assert charge_for(call("gpt-4o", error | {"usage": USAGE | {"cost": 0.3}}), {}) == 0.3
    assert charge_for(call("gpt-4o", error | {"usage": USAGE}), {}) == listed("gpt-4o")
