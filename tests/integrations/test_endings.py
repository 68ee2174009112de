"""A framework says how a reply ended, even where no instrumented client saw it."""

import asyncio

import pytest

import shadowlane as sl
from tests.integrations import test_langchain, test_llama_index

app, parts, ran = test_langchain.app, test_llama_index.parts, test_llama_index.ran

replies = pytest.mark.parametrize(
    ("text", "ending", "limit", "expected"),
    [
        ("Done.", "stop", None, None),
        ("Do", "length", None, "CutOffReply"),
        ("A", "length", 1, None),
        ("", "stop", None, "EmptyReply"),
        ("[THINK]Hm.[/THINK]", "stop", None, "EmptyReply"),
    ],
)


def kind(run):
    return run.error and run.error.type


@replies
@pytest.mark.parametrize("streamed", [False, True])
def test_langchain(app, provider, ran, streamed, text, ending, limit, expected):
    app.instrument()
    provider.script, model = lambda request: (text, [], ending), app.chat("m", max_tokens=limit)
    run = ran(lambda q: "".join(each.text for each in (model.stream(q) if streamed else [model.invoke(q)])))
    assert (kind(run), run.output, run.model_calls) == (expected, text, [])


@replies
@pytest.mark.parametrize("streamed", [False, True])
def test_llama_index(parts, provider, ran, streamed, text, ending, limit, expected):
    provider.script, llm = lambda request: (text, [], ending), parts.hosted(provider)
    llm.max_tokens = limit
    run = ran(lambda q: [*llm.stream_complete(q)][-1].text if streamed else llm.complete(q).text)
    assert (kind(run), run.output, run.model_calls) == (expected, text, [])


@pytest.fixture
def agent_run(make_shadow, store):
    """The primary's run of the agent that `build` gives."""

    def agent_run(integration, build):
        async def answer(tools):
            await integration.run(build, tools, "Help")

        with make_shadow(tools=sl.Tools(), allow_unverified=True) as shadow:
            asyncio.run(shadow.wrap(answer)())
        return store.records[-1].primary

    return agent_run


@pytest.mark.parametrize(("limit", "expected"), [(100, "CutOffReply"), (1, None)])
def test_pydantic_ai(agent_run, limit, expected):
    from pydantic_ai import Agent, ModelResponse, TextPart
    from pydantic_ai.models.function import FunctionModel

    from shadowlane.integrations import pydantic_ai

    model = FunctionModel(lambda *_: ModelResponse([TextPart("A")], finish_reason="length"))
    assert kind(agent_run(pydantic_ai, lambda _: Agent(model, model_settings={"max_tokens": limit}))) == expected


@pytest.mark.parametrize(("text", "expected"), [("Done.", None), (" ", "EmptyReply")])
def test_openai_agents(agent_run, provider, text, expected):
    from tests.integrations.agents_sdk import Agent, agents, model, openai_agents

    class Own(agents.OpenAIChatCompletionsModel):
        """A model of the user's, whose client the integration does not instrument."""

    provider.script = lambda request: (text, [])
    run = agent_run(openai_agents, lambda _: Agent("a", model=model(provider.url, "m", Own)))
    assert (kind(run), run.model_calls) == (expected, [])
