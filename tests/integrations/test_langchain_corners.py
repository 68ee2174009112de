import asyncio
import importlib
from functools import partial

import pytest

import shadowlane as sl
from shadowlane.record import Usage
from tests.integrations import test_langchain
from tests.integrations.test_langchain import ASK, LOOK, OTHER, OVERPAY, PAY, calls

app, play = test_langchain.app, test_langchain.play
both_ways = pytest.mark.parametrize("is_async", [False, True])


@pytest.fixture
def corners(app):
    return importlib.import_module("tests.integrations.langchain_corners")


@pytest.mark.parametrize(
    "act",
    [
        lambda graph, state, config: graph.invoke(state, config),
        lambda graph, state, config: asyncio.run(graph.ainvoke(state, config)),
        lambda graph, state, config: graph.update_state(config, state, "only"),
    ],
)
def test_a_hidden_checkpointer_is_refused_before_anything_is_saved(app, corners, play, act):
    saver = app.InMemorySaver()
    build = corners.hiding(act, checkpointer=saver)
    run = play(app.agent, build).candidate
    assert not list(saver.list(None))
    assert "checkpointer (InMemorySaver)" in run.error.message
    play(build, app.agent)
    assert list(saver.list(None))


@both_ways
def test_a_validator_still_mends_the_arguments_of_a_tool_with_injected_ones(app, corners, play, is_async):
    app.plans = {name: [[("pay", {"amount": "$40"})]] for name in ("plain", "old", "new")}
    plain = app.agent([corners.pay], "plain").invoke(ASK)["messages"][-1].text
    tools = sl.Tools()
    tools.write(corners.pay)
    pair = play(app.agent, tools=tools, is_async=is_async)
    assert pair.said == pair.candidate.output == plain == "Told | Paid"
    assert (pair.primary.steps[0].args, app.effects) == ({"amount": 40}, [40, 40])


@both_ways
def test_what_build_sets_on_a_tool_holds(app, corners, play, is_async):
    app.plans = dict.fromkeys(["plain", "old", "new"], ([("fragile", {})],))
    plain = corners.forgiving([corners.fragile()], "plain").invoke(ASK)["messages"][-1].text
    tools = sl.Tools()
    tools.read(corners.fragile())
    pair = play(corners.forgiving, tools=tools, is_async=is_async)
    assert pair.said == pair.candidate.output == plain == "Told | Broken"


@both_ways
def test_calls_with_one_id_are_all_recorded(app, corners, play, is_async):
    app.plans = {"old": [[LOOK, PAY]], "new": [[OVERPAY, OTHER, PAY]]}
    pair = play(corners.one_id, is_async=is_async)
    assert calls(pair.primary) == [(0, "lookup", "executed"), (0, "refund", "executed")]
    assert sorted((step.turn, step.args["amount"]) for step in pair.candidate.steps) == [(0, 9), (0, 40), (0, 400)]


def test_another_models_call_before_a_pause_does_not_hide_the_proposal(app, corners, play):
    app.plans = {"old": [[PAY]], "new": [[OVERPAY]]}
    pair = play(corners.explaining)
    assert [step.args["amount"] for run in (pair.primary, pair.candidate) for step in run.steps] == [40, 400]
    assert (pair.candidate.stopped, app.effects) == ("new_write", [])


@both_ways
def test_a_model_made_in_a_node_does_not_fill_the_global_cache(app, corners, play, is_async):
    def uncached(tools, model):
        return app.create_agent(app.chat(model, cache=False), tools)

    with corners.global_cache() as cached:
        refused = play(uncached, corners.late_model, is_async=is_async).candidate
        assert not cached
        assert "cache=False" in refused.error.message
        assert play(uncached, is_async=is_async).candidate.output == "Told"


def test_a_candidate_does_not_draw_on_productions_rate_limiter(app, play):
    limiter = importlib.import_module("langchain_core.rate_limiters").InMemoryRateLimiter(requests_per_second=1000)
    run = play(app.agent, lambda tools, model: app.create_agent(app.chat(model, rate_limiter=limiter), tools)).candidate
    assert "rate limiter (InMemoryRateLimiter)" in run.error.message


@both_ways
def test_a_candidate_adds_no_opentelemetry_spans(app, play, is_async):
    from openinference.instrumentation.langchain import LangChainInstrumentor
    from opentelemetry.sdk.trace import TracerProvider, export
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    app.plans = dict.fromkeys(["old", "new"], ([LOOK],))
    tracing, exporter, instrumentor = TracerProvider(), InMemorySpanExporter(), LangChainInstrumentor()
    tracing.add_span_processor(export.SimpleSpanProcessor(exporter))
    instrumentor.instrument(tracer_provider=tracing)
    try:
        app.agent([app.lookup, app.refund], "old").invoke(ASK)
        plain = [span.name for span in exporter.get_finished_spans()]
        exporter.clear()
        assert play(app.agent, is_async=is_async).candidate.error is None
    finally:
        instrumentor.uninstrument()
    assert [span.name for span in exporter.get_finished_spans()] == plain
    assert "lookup" in plain


def test_a_cancelled_model_call_makes_the_usage_unknown(app, corners, make_shadow, store):
    app.instrument()
    with make_shadow() as shadow:
        shadow.wrap(partial(asyncio.run, corners.one_answered_and_one_cancelled()))()
    assert store.records[0].primary.usage == Usage(None, None, None)


@pytest.mark.parametrize("responses", [False, True])
def test_an_instrumented_azure_deployment_is_counted_once(app, provider, make_shadow, store, responses):
    app.instrument()
    where = {
        "base_url": f"{provider.url}/v1",
        "validate_base_url": False,
        "api_version": "preview",
        "use_responses_api": responses,
    }
    model = importlib.import_module("langchain_openai").AzureChatOpenAI(model="gpt-4o", azure_deployment="eu", **where)
    provider.script = lambda request: ("Hi", [])
    sl.instrument(model.root_client)
    with make_shadow() as shadow:
        shadow.wrap(lambda: model.invoke("Hi").text)()
    assert store.records[0].primary.usage.input_tokens == 100


@both_ways
def test_a_candidate_that_is_only_a_chain_runs_with_no_tools(app, make_shadow, store, is_async):
    def answer(tools):
        ask = lambda _: app.rag("m"), tools, "Paris"
        return asyncio.run(app.run(*ask)) if is_async else app.run_sync(*ask)

    with make_shadow(answer, tools=sl.Tools()) as shadow:
        shadow.wrap(answer)()
    run = store.records[0].candidates[0]
    assert (run.output, run.contexts, run.usage) == ("Told", ["Paris"], Usage(100, 7, 90))


def test_a_denied_that_a_tool_raises_is_its_error_as_it_was(app, play, store):
    @app.tool
    def refund() -> str:
        """Pay."""
        raise sl.Denied("The account is frozen.")

    app.plans, tools = dict.fromkeys(["old", "new"], ([("refund", {})],)), sl.Tools()
    tools.write(refund)
    with pytest.raises(sl.Denied):
        app.agent([refund], "old").invoke(ASK)
    with pytest.raises(sl.Denied):
        play(app.agent, tools=tools)
    assert [run.error.message for run in store.records[0].runs] == ["The account is frozen."] * 2


def test_awkward_arguments_and_results_are_as_without_shadowing(app, play):
    @app.tool
    def keep(value: int | float | str) -> str:
        """Keep."""
        return f"{value!r} \0"

    values = [float("nan"), float("-inf"), "\0", 10**400]
    app.plans, tools = dict.fromkeys(["old", "new"], ([("keep", {"value": each}) for each in values],)), sl.Tools()
    tools.write(keep)
    pair = play(app.agent, tools=tools)
    assert pair.said == pair.candidate.output == app.agent([keep], "old").invoke(ASK)["messages"][-1].text


def test_a_stored_prompt_is_refused_because_it_can_hold_hosted_tools(app, play, provider):
    run = play(
        app.agent, lambda tools, model: app.create_agent(app.chat(model, extra_body={"prompt": {"id": "p"}}), tools)
    ).candidate
    assert ("prompt=" in run.error.message, provider.asked("new")) == (True, [])
