import asyncio
import difflib
import importlib
import runpy
import sys
import threading
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Literal
from uuid import UUID, uuid4

import pytest

import shadowlane as sl
from shadowlane.errors import ShadowlaneError

EXAMPLE = Path(__file__).parents[2] / "examples" / "pydantic_ai"
LOOKUP, REFUND = ("lookup", {"order": "17"}), ("refund", {"order": "17", "amount": 20})
BIGGER = ("refund", {"order": "17", "amount": 900})


@pytest.fixture(autouse=True)
def _load(monkeypatch):
    global ai, app, integration
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    ai, app, integration = map(
        importlib.import_module,
        ["pydantic_ai", "tests.integrations.pydantic_ai_shop", "shadowlane.integrations.pydantic_ai"],
    )


async def served(shadow, request):
    """An async candidate runs on the application's loop, which has to outlast it."""
    await request
    await shadow.aclose()


@pytest.fixture
def shop(_load):
    return app.Shop()


@pytest.fixture
def pair(make_shadow, store, shop):
    """Serves one request, and gives the primary's result and both runs. Both sides get the very same options."""

    def pair(build, other=None, *, tools=None, prompt="help", theirs=None, **options):
        async def candidate(question, tools):
            return (await integration.run(other or build, tools, prompt, **options | (theirs or {}))).output

        results = []
        with make_shadow(candidate, tools=tools or shop.tools(), allow_unverified=True, drain_timeout=60) as shadow:

            @shadow.wrap
            async def answer(question, tools):
                results.append(await integration.run(build, tools, prompt, **options))
                return results[0].output

            asyncio.run(served(shadow, answer("help")))
        return results[0], store.records[-1].primary, store.records[-1].candidates[0]

    return pair


def calls(run):
    return sorted((step.turn, step.action, step.source or "") for step in run.steps)


def over(provider):
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    return OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=f"{provider.url}/v1", api_key="k"))


@pytest.fixture
def provider(make_provider):
    """With the fields that the framework's own validation of a Chat Completion asks for."""
    import json

    from tests.llm.provider import chat

    def intercept(handler, seen):
        if "chat" in seen.path and not seen.json.get("stream"):
            body, _ = chat(seen.json["model"], *provider.script(seen.json))
            body |= {"id": "1", "object": "chat.completion", "created": 1}
            body["choices"][0] |= {"index": 0, "finish_reason": "stop"}
            body["usage"]["total_tokens"] = 107
            return handler.whole(200, json.dumps(body).encode())
        return False

    provider = make_provider()
    provider.intercept = intercept
    provider.script = lambda request: ("Sorry.", [] if "tool_call_id" in str(request["messages"]) else [REFUND])
    return provider


@pytest.mark.parametrize(
    "turns",
    [
        [[LOOKUP], [REFUND, ("move", {"street": "Main", "zip": "123"})]],
        [[("lookup", {"order": "typo"})], [("lookup", {"order": "typo"})], [LOOKUP]],
        [[("refund", {"order": "17", "amount": "20"})]],
        [[("lookup", {"order": "parallel 1"}), ("lookup", {"order": "parallel 2"})]],
        [[("slow", {})]],
        [[("nonesuch", {}), LOOKUP]],
    ],
    ids=["models", "retries", "coercion", "parallel", "timeout", "unknown"],
)
def test_the_primary_behaves_as_it_did_and_an_equal_candidate_is_told_the_same(pair, shop, turns):
    script, plain = app.Script(*turns), app.Shop()
    before = asyncio.run(script.build(plain.reads + plain.writes).run("help", deps="Ann"))
    result, primary, candidate = pair(script.build, deps="Ann")
    assert result.output == before.output == candidate.output
    assert result.usage == before.usage
    assert shop.effects == plain.effects
    assert [each[:2] for each in calls(primary)] == [each[:2] for each in calls(candidate)]
    assert [each[:2] for each in calls(primary)] == sorted(
        (n, name) for n, turn in enumerate(turns) for name, _ in turn
    )
    assert primary.usage.input_tokens == candidate.usage.input_tokens == 10 * (len(turns) + 1)


def test_an_invalid_call_is_recorded_and_retried_on_both_sides(pair, shop):
    result, primary, candidate = pair(app.Script([("refund", {"order": "17"})], [LOOKUP, REFUND]).build)
    assert result.output.partition(":")[0] == candidate.output.partition(":")[0] != "success"
    assert (
        [step.invalid for step in primary.steps] == [step.invalid for step in candidate.steps] == [True, False, False]
    )
    assert (shop.effects, primary.contexts) == ([("17", 20)], ["order 17"])


def test_unsampled_calls_work_and_a_tools_own_error_reaches_the_caller(make_shadow, shop):
    shadow = make_shadow(tools=shop.tools(), sample_rate=0, allow_unverified=True, candidate=lambda call, tools: 1)
    answer = shadow.wrap(
        lambda call, tools: asyncio.run(integration.run(app.Script([call]).build, tools, "help")).output
    )
    assert "paid" in answer(REFUND)
    with pytest.raises(KeyError, match="crash"):
        answer(("lookup", {"order": "crash"}))


def test_a_fault_in_our_hooks_does_not_fail_the_primary(pair, shop, monkeypatch, caplog):
    for name in ("side.models_in", "side._spent", "primary.calls_of"):
        monkeypatch.setattr(f"{integration.__name__}.{name}", lambda *_: 1 / 0)
    result, _, _ = pair(app.Script([REFUND]).build)
    assert "paid" in result.output
    assert shop.effects == [("17", 20)]
    caplog.clear()


def test_the_policy_decides_on_the_converted_values_and_the_model_is_told(pair, shop):
    policy = sl.Policy("1", lambda proposal, _: sl.Decision("deny" if proposal.args["amount"] > 100 else "allow"))
    script = app.Script([("refund", {"order": "17", "amount": "900"})])
    result, primary, candidate = pair(script.build, tools=shop.tools(policy=policy))
    assert (shop.effects, primary.steps[0].args["amount"]) == ([], 900)
    assert "refund was not run" in result.output
    assert candidate.output == result.output


def test_defaults_and_aliases_do_not_make_an_equal_write_look_new(pair):
    def tip(amount: Decimal = Decimal("1.50"), key: UUID = app.Field(default_factory=uuid4)) -> str:  # noqa: B008
        return "thanks"

    tools = app.Shop().tools()
    tools.write(ai.Tool(tip))
    scripts = (app.Script([("tip", {}), ("move", {"street": "A", "zip": code})]) for code in ("1", 1))
    result, primary, candidate = pair(*(each.build for each in scripts), tools=tools)
    assert [step.args for step in primary.steps] == [{"amount": "1.5"}, {"street": "A", "zip": 1}]
    assert candidate.output == result.output


def test_plain_functions_work_and_do_not_block_the_loop(pair, caplog):
    tools = sl.Tools()

    @tools.read
    def where() -> bool:
        return threading.current_thread() is threading.main_thread()

    result, _, candidate = pair(app.Script([("where", {})]).build, tools=tools)
    assert result.output == candidate.output == "success: False"
    assert "register Tool(where)" in caplog.text
    caplog.clear()


def test_an_approval_pauses_and_resumes_and_the_write_happens_once(pair, shop):
    build = partial(app.Script([LOOKUP, ("close", {"order": "17"})]).build, output_type=[str, ai.DeferredToolRequests])
    paused, _, candidate = pair(build)
    assert (shop.effects, candidate.stopped, candidate.error) == ([], None, None)
    approved = ai.DeferredToolResults(approvals={"c0.1": ai.ToolApproved(override_args={"order": "18"})})
    result, primary, candidate = pair(
        build, prompt=None, message_history=paused.all_messages(), deferred_tool_results=approved
    )
    assert shop.effects == [("closed", "18")]
    assert (calls(primary), calls(candidate)) == ([(0, "close", "executed")], [(0, "close", "recorded")])
    assert candidate.output == result.output


def test_a_candidate_stops_after_the_whole_turn_of_a_new_write(pair, shop):
    other = app.Script([LOOKUP], [("move", {"street": "A", "zip": 1}), BIGGER, ("close", {"order": "1"})], [LOOKUP])
    _, _, candidate = pair(app.Script([LOOKUP], [REFUND]).build, partial(other.build, retries=9))
    assert (candidate.stopped, other.calls, shop.effects) == ("new_write", 2, [("17", 20)])
    assert calls(candidate) == [(0, "lookup", "recorded"), (1, "close", ""), (1, "move", ""), (1, "refund", "")]
    assert candidate.usage.input_tokens == 20


def test_a_candidate_that_catches_the_stop_makes_no_further_model_call(make_shadow, shop, store):
    script = app.Script([BIGGER])

    async def candidate(question, tools):
        await asyncio.gather(integration.run(script.build, tools, question), return_exceptions=True)
        return (await integration.run(script.build, tools, question)).output

    with make_shadow(candidate, tools=shop.tools(), allow_unverified=True, drain_timeout=60) as shadow:
        shadow.wrap(lambda question, tools: "no")("help")
    assert (store.records[0].candidates[0].stopped, script.calls) == ("new_write", 1)


def team(inner, tools):
    billing = integration.delegate(inner.build(tools), name="billing", description="Handles money.")
    return app.Script([("billing", {"prompt": "refund"})]).build([billing])


@pytest.mark.parametrize(("call", "stopped", "source"), [(REFUND, None, "recorded"), (BIGGER, "new_write", "")])
def test_a_delegate_uses_the_same_toolbox(pair, shop, call, stopped, source):
    result, primary, candidate = pair(partial(team, app.Script([REFUND])), partial(team, app.Script([call])))
    assert (calls(primary), calls(candidate)) == ([(0, "refund", "executed")], [(0, "refund", source)])
    assert (candidate.stopped, shop.effects) == (stopped, [("17", 20)])
    assert primary.usage.input_tokens == result.usage.input_tokens == 40


def test_a_candidate_may_shape_its_requests_and_its_output(pair):
    script = app.Script([LOOKUP])
    only_lookup = ai.capabilities.PrepareTools(lambda ctx, tools: [each for each in tools if each.name == "lookup"])
    shaping = [only_lookup, ai.capabilities.Thinking(), ai.capabilities.ProcessHistory(lambda messages: messages)]
    output = [str, list[app.Address] | None, Literal["yes", "no"]]
    result, _, candidate = pair(partial(script.build, capabilities=shaping, output_type=output))
    assert candidate.output == result.output == "success: 17 of None"


def test_an_output_type_is_no_tool_call(pair):
    script = app.Script([LOOKUP], [("final_result", {"street": "Main", "zip": 1})])
    result, primary, candidate = pair(partial(script.build, output_type=[app.Address, str]))
    assert (result.output.street, len(primary.steps), len(candidate.steps)) == ("Main", 1, 1)
    assert candidate.output == primary.output


def test_an_unregistered_tool_of_the_primarys_is_recorded_as_a_write(pair, shop):
    script = app.Script([REFUND])
    _, primary, _ = pair(lambda tools: script.build(shop.writes), tools=sl.Tools())
    assert [(step.action, step.side_effect, step.source) for step in primary.steps] == [("refund", "write", "executed")]


def send(text: str) -> str:
    raise AssertionError("It ran.")


def listening(agent, how):
    getattr(agent, how)(send)
    return agent


REFUSED = {
    "the tool send": lambda make, tools: make([*tools, send]),
    "the tool refund": lambda make, tools: make([], toolsets=[ai.FunctionToolset(app.Shop().writes)]),
    "the tool send.": lambda make, tools: make([integration.delegate(make([send]), name="d", description="d")]),
    "the toolset DynamicToolset": lambda make, tools: make(tools, toolsets=[lambda ctx: None]),
    "the toolset ExternalToolset": lambda make, tools: make(tools, toolsets=[ai.ExternalToolset([])]),
    "the output function send": lambda make, tools: make(tools, output_type=[int, ai.ToolOutput(send)]),
    "the output function send.": lambda make, tools: make(tools, output_type=ai.TextOutput(send)),
    "the output validator send": lambda make, tools: listening(make(tools), "output_validator"),
    "an on_event listener": lambda make, tools: listening(make(tools), "on_event"),
    "the capability Hooks": lambda make, tools: make(tools, capabilities=[ai.capabilities.Hooks()]),
    "the capability WebSearch": lambda make, tools: make(tools, capabilities=[ai.capabilities.WebSearch()]),
    "the capability Instrumentation": lambda make, tools: make(tools, capabilities=[ai.capabilities.Instrumentation()]),
    "the model setting openai_conversation_id": lambda make, tools: make(
        tools, model_settings=lambda ctx: {"openai_conversation_id": "production"}
    ),
    "the model setting new_kind": lambda make, tools: make(tools, model_settings={"new_kind": 1}),
    "the model setting extra_headers": lambda make, tools: make(tools, model_settings={"extra_headers": {"a": "b"}}),
    "a WrapperModel": lambda make, tools: ai.Agent(ai.models.wrapper.WrapperModel(make(tools).model)),
    "the tool lookup with a function": lambda make, tools: (
        setattr(tools[0].function_schema, "call", send) or make(tools)
    ),
    "a ConcurrencyLimitedModel": lambda make, tools: ai.Agent(ai.ConcurrencyLimitedModel(make(tools).model, 1)),
    "an agent of the class WrapperAgent": lambda make, tools: ai.agent.WrapperAgent(make(tools)),
}


@pytest.mark.parametrize("what", REFUSED)
def test_what_cannot_be_made_safe_is_refused_by_name_before_any_model_call(pair, what):
    script = app.Script([("send", {"text": "x"})])
    _, _, candidate = pair(app.Script().build, partial(REFUSED[what], script.build))
    assert candidate.error.message.startswith(f"A candidate cannot use {what}")
    assert script.calls == 0


def test_a_workspace_and_a_prepare_function_are_refused(pair):
    assert "workspace=" in pair(app.Script().build, theirs={"workspace": "new"})[2].error.message
    tools = sl.Tools()
    tools.read(ai.Tool(send, prepare=lambda ctx, definition: definition))
    assert "send, which has prepare=" in pair(app.Script().build, tools=tools)[2].error.message
    with pytest.raises(TypeError, match="Register each"):
        tools.read(ai.FunctionToolset())


def test_productions_history_usage_and_traces_are_as_without_shadowing(pair, monkeypatch):
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    history = asyncio.run(app.Script().build([]).run("hi")).all_messages()
    kept, spans, tracing = repr(history), InMemorySpanExporter(), TracerProvider()
    tracing.add_span_processor(SimpleSpanProcessor(spans))
    monkeypatch.setattr(ai.Agent, "_instrument_default", ai.InstrumentationSettings(tracer_provider=tracing))
    build, before, after = partial(app.Script([], [REFUND]).build, name="support"), ai.RunUsage(), ai.RunUsage()
    asyncio.run(build(app.Shop().writes).run("help", message_history=history, usage=before))
    names = [span.name for span in spans.get_finished_spans()]
    spans.clear()
    _, _, candidate = pair(build, message_history=history, usage=after)
    assert "paid" in candidate.output
    assert [span.name for span in spans.get_finished_spans()] == names != []
    assert (after, repr(history)) == (before, kept)


@pytest.mark.parametrize("by_hand", [False, True])
def test_the_wire_is_the_same_on_both_sides_and_usage_is_recorded_once(pair, provider, by_hand):
    def build(tools):
        model = over(provider)
        if by_hand:
            sl.instrument(model.client)
        return ai.Agent(model, tools=tools)

    plain = app.Shop()
    asyncio.run(build(plain.reads + plain.writes).run("help"))
    _, primary, candidate = pair(build)
    bodies = [each.json for each in provider.seen]
    assert bodies == bodies[:2] * 3
    assert primary.usage.input_tokens == candidate.usage.input_tokens == 200
    assert len(primary.model_calls) == 2


def test_the_primary_streams_its_events_and_the_candidate_never_gets_the_handler(pair, provider):
    def build(tools):
        return ai.Agent(over(provider), tools=tools)

    runs = set()

    async def handler(ctx, events):
        async for _ in events:
            runs.add(ctx.run_id)

    result, primary, candidate = pair(build, event_stream_handler=handler)
    assert runs == {result.run_id}
    assert [bool(each.json.get("stream")) for each in provider.seen] == [True, True, False, False]
    assert (calls(primary), calls(candidate)) == ([(0, "refund", "executed")], [(0, "refund", "recorded")])
    assert primary.usage.input_tokens == 200


@pytest.mark.usefixtures("enforceable")
def test_in_the_sandbox_the_schemas_are_the_same_and_a_new_write_stops(make_shadow, store, shop, provider, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("next_agent.py").write_text(f"""
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from shadowlane.integrations import pydantic_ai

def build(tools):
    provider = OpenAIProvider(base_url="{provider.url}/v1", api_key="k")
    return Agent(OpenAIChatModel("gpt-4o-mini", provider=provider), tools=tools)

def answer(question, tools):
    return pydantic_ai.run_sync(build, tools, question).output
""")
    provider.script = lambda request: (
        "Sorry.",
        [REFUND] if len(request["messages"]) == 1 else [BIGGER] if "mini" in request["model"] else [],
    )
    sandbox = sl.Sandbox(hosts=[provider.url.removeprefix("http://")])
    candidate = sl.Candidate("next_agent:answer", timeout=120, sandbox=sandbox)
    with make_shadow(candidate, tools=shop.tools(), concurrency=1, drain_timeout=140) as shadow:

        @shadow.wrap
        async def answer(question, tools):
            return (await integration.run(lambda tools: ai.Agent(over(provider), tools=tools), tools, question)).output

        asyncio.run(served(shadow, answer("help")))
    run = store.records[0].candidates[0]
    assert (run.error, run.stopped, run.effects.blocked) == (None, "new_write", [])
    assert calls(run) == [(0, "refund", "recorded"), (1, "refund", "")]
    assert (run.usage.input_tokens, shop.effects) == (200, [("17", 20)])
    ours, theirs = ([each.json | {"model": ""} for each in provider.asked(name)] for name in ("gpt-4o", "gpt-4o-mini"))
    assert ours == theirs


def test_the_example_shadows_another_model_with_at_most_ten_changed_lines(provider, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    with asyncio.Runner() as runner:
        runner.get_loop()
        runpy.run_path(str(EXAMPLE / "before.py"), run_name="__main__")
        before = capsys.readouterr().out
        shadow = runpy.run_path(str(EXAMPLE / "after.py"), run_name="__main__")["shadow"]
    shadow.close()
    assert capsys.readouterr().out == before == "Refunded 20.0 on order 17.\nSorry.\n"
    assert len(provider.asked("gpt-4o-mini")) == 2
    diff = difflib.ndiff(*((EXAMPLE / name).read_text().splitlines() for name in ("before.py", "after.py")))
    assert sum(line.startswith("+ ") and bool(line[2:].strip()) for line in diff) <= 10


def test_without_the_framework_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_ai", None)
    with pytest.raises(ShadowlaneError, match=r"\[pydantic-ai\]"):
        runpy.run_path(integration.__file__)
