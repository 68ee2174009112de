"""A framework's reported usage is counted and priced as the wire's is, where no instrumented client saw it."""

import json

import pytest

from shadowlane.llm.prices import cost_of
from shadowlane.recording.recorder import Billing, Spent
from tests.integrations import test_endings
from tests.llm import provider as wire

app, parts, ran, agent_run = test_endings.app, test_endings.parts, test_endings.ran, test_endings.agent_run

FLEX = Billing(modes=(("service_tier", "flex"),))


def cost(*counts, billing=FLEX, model="gpt-5.4"):
    return pytest.approx(cost_of(Spent(model, *counts, billing=billing), {}).usd)


@pytest.fixture
def routed(provider):
    """Another model answers, in the flex tier, with reasoning that shows only in the total."""
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 2000}
    usage["prompt_tokens_details"] = {"cached_tokens": 400}
    more = {"id": "a", "usage": usage, "service_tier": "flex"}
    body = wire.chat("gpt-5.4", "Hi", [], "stop")[0] | more
    chunk = body | {"choices": [{"index": 0, "delta": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}]}
    provider.intercept = lambda to, seen: (
        to.stream(wire.sse(chunk, "[DONE]")) if seen.json.get("stream") else to.whole(200, json.dumps(body).encode())
    )


@pytest.mark.usefixtures("routed")
@pytest.mark.parametrize("streamed", [False, True])
def test_langchain(app, ran, streamed):
    app.instrument()
    model = app.chat("auto")
    run = ran(lambda q: "".join(each.text for each in (model.stream(q) if streamed else [model.invoke(q)])))
    assert (run.usage.output_tokens, run.cost_usd, run.model_calls) == (1000, cost(1000, 1000, None, 400), [])


def test_langchain_keeps_the_life_of_a_cache_write(app, ran):
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    app.instrument()
    usage = {"input_tokens": 1000, "output_tokens": 1, "total_tokens": 1001}
    usage["input_token_details"] = {"cache_creation": 0, "ephemeral_1h_input_tokens": 900}
    reply = AIMessage("Hi", usage_metadata=usage, response_metadata={"model_name": "claude-opus-5"})
    run = ran(lambda q: GenericFakeChatModel(messages=iter([reply])).invoke(q).text)
    long = Billing((("cache_write_1h_tokens", 900),))
    assert run.cost_usd == cost(1000, 1, None, 0, 900, billing=long, model="claude-opus-5")


@pytest.mark.usefixtures("routed")
@pytest.mark.parametrize("streamed", [False, True])
def test_llama_index(parts, provider, ran, streamed):
    llm = parts.hosted(provider)
    run = ran(lambda q: [*llm.stream_complete(q)][-1].text if streamed else llm.complete(q).text)
    assert (run.usage.output_tokens, run.cost_usd, run.model_calls) == (1000, cost(1000, 1000, None, 400), [])


@pytest.mark.parametrize("said", [{"service_tier": "flex"}, {"cost": 0.5}, {"service_tier": "scale"}])
def test_pydantic_ai(agent_run, said):
    from pydantic_ai import Agent, ModelResponse, RequestUsage, TextPart
    from pydantic_ai.models.function import FunctionModel

    from shadowlane.integrations import pydantic_ai

    usage = RequestUsage(input_tokens=1000, output_tokens=100)
    model = FunctionModel(
        lambda *_: ModelResponse([TextPart("A")], usage=usage, provider_details=said), model_name="gpt-5.4"
    )
    expected = cost(1000, 100) if said.get("service_tier") == "flex" else said.get("cost")
    assert agent_run(pydantic_ai, lambda _: Agent(model)).cost_usd == expected


@pytest.mark.usefixtures("routed")
@pytest.mark.parametrize("on_the_wire", [False, True])
def test_openai_agents_count_hidden_reasoning_once(agent_run, provider, on_the_wire):
    from tests.integrations.agents_sdk import Agent, agents, model, openai_agents

    kind = agents.OpenAIChatCompletionsModel
    kind = kind if on_the_wire else type("Own", (kind,), {})
    run = agent_run(openai_agents, lambda _: Agent("a", model=model(provider.url, "m", kind)))
    assert (run.usage.input_tokens, run.usage.output_tokens, len(run.model_calls)) == (1000, 1000, on_the_wire)
