import asyncio
import copy
import difflib
import importlib
import json
import runpy
import shutil
import sys
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import shadowlane as sl
from shadowlane.actions.live import Live
from shadowlane.record import Usage
from tests.llm.provider import chat, responses, sse

EXAMPLE = Path(__file__).parents[2] / "examples" / "openai_agents"
LOOKUP, REFUND = ("lookup", {"order": "17", "detail": 1}), ("refund", {"order": "17", "amount": 40})
OTHER, ANOTHER = ("refund", {"order": "18"}), ("refund", {"order": "19"})


class World:
    """Models named "old" serve the primary and "new" the candidate. Each has a script of turns."""

    def __init__(self, provider, make_shadow, store):
        self.shop = importlib.import_module("tests.integrations.agents_sdk")
        self.sdk, self.integration, self.paid = self.shop.agents, self.shop.openai_agents, self.shop.paid
        self.provider, self.make_shadow, self.store, self.turns = provider, make_shadow, store, {}
        self.paid.clear()
        self.register(self.shop.refund)
        self._ids, provider.intercept = count(), self._reply

    def register(self, refund, **options):
        self.tools = sl.Tools(**options)
        self.tools.read(self.shop.lookup)
        self.tools.write(refund, risk="high")

    def _reply(self, handler, seen):
        name, history = seen.json["model"], seen.json["input"]
        done, calls = sum(item.get("type") == "function_call" for item in history), []
        for turn in self.turns.get(name, ()):
            if done == 0:
                calls = turn
                break
            done -= len(turn)
        body, _ = responses(name, "" if calls else f"done by {name}", calls)
        body |= {"id": f"resp_{next(self._ids)}", "status": "completed"}
        body["output"] = body["output"][2:] if calls else [body["output"][1] | {"id": "msg", "status": "completed"}]
        body["usage"] |= {"total_tokens": 107, "output_tokens_details": {"reasoning_tokens": 0}}
        body["usage"]["input_tokens_details"]["cache_write_tokens"] = 0
        for at, item in enumerate(body["output"] if calls else ()):
            item["call_id"] = f"call_{len(history)}_{at}"
        if seen.json.get("stream"):
            return handler.stream(sse({"type": "response.completed", "response": body, "sequence_number": 0}))
        return handler.whole(200, json.dumps(body).encode())

    def agent(self, name, tools=(), **options):
        return self.sdk.Agent(name, **{"model": self.shop.model(self.provider.url, name), **options}, tools=list(tools))

    def side(self, build, **options):
        async def answer(tools):
            self.results.append(result := await self.integration.run(build, tools, "Help", **options))
            return result.final_output

        return answer

    def play(self, primary=None, candidate=None, **options):
        self.results = []
        primary = primary or self.side(lambda tools: self.agent("old", tools))
        candidate = candidate or self.side(lambda tools: self.agent("new", tools))
        shadow = self.make_shadow(candidate, tools=self.tools, allow_unverified=True, **options)

        async def serve():
            try:
                return await shadow.wrap(primary)()
            finally:
                await asyncio.to_thread(shadow.close)

        self.output = asyncio.run(serve())
        return (self.store.records[-1].primary, *self.store.records[-1].candidates) if self.store.records else None

    def plain(self, *tools, **options):
        return asyncio.run(self.sdk.Runner.run(self.agent("plain", tools), "Help", **options))

    def sent(self, name):
        return [{**each.json, "model": None, "prompt_cache_key": None} for each in self.provider.asked(name)]


@pytest.fixture
def world(provider, make_shadow, store):
    return World(provider, make_shadow, store)


def steps(run):
    return [(step.turn, step.action, step.source) for step in run.steps]


@pytest.mark.parametrize("rate", [0, 1])
def test_every_request_is_the_same_without_shadowlane_and_on_both_sides(world, rate):
    mistakes = [("lookup", {"order": "missing"}), ("lookup", {"order": []}), ("lookup", {"order": "1", "detail": "2"})]
    world.turns = dict.fromkeys(["plain", "old", "new"], ([LOOKUP], mistakes, [REFUND]))
    world.plain(world.shop.lookup, world.shop.refund, context="Ours")
    runs = world.play(world.side(lambda tools: world.agent("old", tools), context="Ours"), sample_rate=rate)
    assert [tool["strict"] for tool in world.sent("plain")[0]["tools"]] == [True, False]
    assert world.sent("old") == world.sent("plain")
    assert world.sent("new") == world.sent("plain") * rate
    assert world.paid == [("17", 40, "Ours")] * 2
    if rate:
        for run in runs:
            assert sorted(step.error.type for step in run.steps if step.error) == ["Denied", "LookupError"]


@pytest.mark.parametrize("instrumented", [False, True])
@pytest.mark.parametrize("custom", [False, True])
def test_model_calls_tool_calls_and_retrievals_are_recorded_once(world, instrumented, custom):
    world.turns = dict.fromkeys(["old", "new"], ([LOOKUP, REFUND], [OTHER]))
    kind = type("Custom", (world.sdk.OpenAIResponsesModel,), {}) if custom else world.sdk.OpenAIResponsesModel
    model = world.shop.model(world.provider.url, "old", kind)
    if instrumented:
        sl.instrument(model._client)
    primary, candidate = world.play(world.side(lambda tools: world.agent("old", tools, model=model)))
    assert steps(primary) == [(0, "lookup", "executed"), (0, "refund", "executed"), (1, "refund", "executed")]
    assert steps(candidate) == [(0, "lookup", "recorded"), (0, "refund", "recorded"), (1, "refund", "recorded")]
    assert primary.usage == candidate.usage == Usage(300, 21, 270)
    assert (primary.contexts, primary.models, candidate.output) == (["about 17"], ["old"], "done by new")
    assert len(primary.model_calls) == (3 if instrumented or not custom else 0)


def test_the_candidate_stops_after_the_whole_turn_even_if_it_retries(world):
    world.turns = {"old": [[LOOKUP]], "new": [[LOOKUP], [OTHER, LOOKUP, ANOTHER]]}

    async def retrying(tools):
        for _ in range(3):
            with pytest.raises(sl.Stopped):
                await world.integration.run(lambda tools: world.agent("new", tools), tools, "Help")

    _, candidate = world.play(candidate=retrying)
    assert steps(candidate)[1:] == [(1, "refund", None), (1, "lookup", "recorded"), (1, "refund", None)]
    assert (candidate.stopped, len(world.sent("new")), world.paid) == ("new_write", 2, [])


@pytest.mark.parametrize("through", ["handoff", "tool"])
def test_handoffs_and_sub_agents_use_the_same_toolbox(world, through):
    def side(name):
        def build(tools):
            inner = world.agent(f"{name}_inner", tools)
            if through == "tool":
                return world.agent(name, [inner.as_tool("ask", "Ask billing.")])
            return world.agent(name, handoffs=[world.sdk.handoff(inner, tool_name_override="ask")])

        return world.side(build)

    ask = [("ask", {"input": "Refund it"} if through == "tool" else {})]
    seen = [ask] if through == "handoff" else []
    world.turns = {"old": [ask], "new": [ask], "old_inner": [*seen, [REFUND]], "new_inner": [*seen, [OTHER, ANOTHER]]}
    primary, candidate = world.play(side("old"), side("new"))
    assert steps(primary) == [(0, "refund", "executed")]
    assert primary.usage.input_tokens == world.results[0].context_wrapper.usage.input_tokens
    assert (steps(candidate), candidate.stopped) == ([(0, "refund", None)] * 2, "new_write")
    assert (len(world.sent("new")), len(world.sent("new_inner")), len(world.paid)) == (1, 1, 1)


def test_a_call_that_waits_for_approval_is_a_proposal_and_runs_once_approved(world):
    guarded = copy.copy(world.shop.refund)
    guarded.needs_approval = True
    world.register(guarded)
    world.turns = dict.fromkeys(["old", "new"], ([REFUND],))
    primary, candidate = world.play()
    assert steps(primary) == steps(candidate) == [(0, "refund", None)]
    assert world.paid == []
    state = (result := world.results[0]).to_state()
    state.approve(*result.interruptions)
    result.last_agent.model = world.shop.model(world.provider.url, "old")
    assert asyncio.run(world.sdk.Runner.run(result.last_agent, state)).final_output == "done by old"
    assert len(world.paid) == 1


def test_the_primary_keeps_its_parallelism_timeouts_and_error_messages(world):
    both = asyncio.Barrier(2)

    @world.sdk.function_tool(timeout=0.5, failure_error_function=lambda context, error: f"Sorry: {error}")
    async def refund(order: str) -> str:
        await both.wait()
        raise ValueError(order)

    world.register(refund)
    world.turns = {"old": [[OTHER, ANOTHER], [OTHER]]}
    world.play()
    *told, late = [item["output"] for item in world.sent("old")[-1]["input"] if "output" in item]
    assert told == ["Sorry: 18", "Sorry: 19"]
    assert "timed out" in late


def test_a_tool_that_raises_fails_both_sides_as_it_did(world):
    async def fail(context, arguments):
        raise ValueError(context.tool_call_id)

    world.register(world.sdk.FunctionTool("refund", "", {"type": "object"}, fail, strict_json_schema=False))
    world.turns = dict.fromkeys(["old", "new"], ([REFUND],))
    with pytest.raises(world.sdk.UserError) as raised:
        world.play()
    assert str(raised.value.__cause__) == "call_1_0"
    assert world.store.records[0].candidates[0].error.type == "UserError"


def test_the_policy_holds_for_sdk_tools_and_plain_functions_work(world):
    deny = sl.Policy("v1", lambda proposal, facts: sl.Decision("deny" if proposal.action == "refund" else "allow"))
    world.register(world.shop.refund, policy=deny)
    world.tools.read(lambda: "noon", name="clock")
    world.turns = dict.fromkeys(["old", "new"], ([REFUND, ("clock", {})],))
    world.play()
    denied, time = [item["output"] for item in world.sent("old")[-1]["input"] if "output" in item]
    assert ("refund was not run" in denied, time, world.paid) == (True, "noon", [])
    assert world.sent("new") == world.sent("old")


def test_an_sdk_tool_can_be_called_through_the_toolbox_itself(world):
    async def direct(tools):
        return await tools.acall(*REFUND)

    world.play(direct)
    assert (world.output, world.paid) == ("refunded", [("17", 40, None)])


def test_a_fault_in_our_hooks_does_not_fail_the_primary(world, monkeypatch, caplog):
    monkeypatch.setattr(world.integration.hooks.Observer, "_turn", lambda *_: 1 / 0)
    world.turns = dict.fromkeys(["old", "new"], ([REFUND],))
    primary, candidate = world.play()
    assert (world.output, steps(primary)) == ("done by old", [(0, "refund", "executed")])
    assert candidate.error.type == "ZeroDivisionError"
    assert "bug in shadowlane" in caplog.text
    caplog.clear()


def test_production_s_session_traces_hooks_and_usage_are_the_same_with_shadowing(world):
    from agents.tracing.processors import ConsoleSpanExporter

    events = []

    class Processor(world.sdk.tracing.processors.BatchTraceProcessor):
        def on_trace_start(self, trace):
            events.append(trace.name)

        def on_span_end(self, span):
            events.append(span.span_data.type)

    class Hooks(world.sdk.RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            events.append(result)

        async def on_llm_end(self, context, agent, response):
            events.append("asked")

    world.turns = dict.fromkeys(["plain", "old", "new"], ([LOOKUP], [REFUND]))
    sessions = [world.sdk.SQLiteSession("user") for _ in range(2)]
    world.sdk.set_trace_processors([Processor(ConsoleSpanExporter())])
    try:
        plain = world.plain(world.shop.lookup, world.shop.refund, session=sessions[0], hooks=Hooks())
        without, events[:] = events[:], []
        _, candidate = world.play(world.side(lambda t: world.agent("old", t), session=sessions[1], hooks=Hooks()))
    finally:
        world.sdk.set_trace_processors([])
    assert candidate.output == "done by new"
    assert events == without
    assert {"function", "asked", "refunded"} <= {each for each in events if isinstance(each, str)}
    assert world.results[0].context_wrapper.usage == plain.context_wrapper.usage
    before, after = (json.dumps(asyncio.run(session.get_items())) for session in sessions)
    assert after == before.replace("plain", "old")
    for session in sessions:
        session.close()


def test_whatever_could_act_is_refused_by_name_before_any_model_call(world):
    sdk, real = world.sdk, world.shop.refund
    inner, session = (lambda *tools: sdk.Agent("inner", tools=list(tools))), sdk.SQLiteSession("user")
    settings = sdk.ModelSettings(extra_body={"tools": []})
    agents = [
        ("'refund' in the agent 'new'", {"tools": [real]}),
        ("WebSearchTool", {"tools": [sdk.WebSearchTool()]}),
        ("mcp_servers", {"mcp_servers": [object()]}),
        ("prompt=", {"prompt": {"id": "p"}}),
        ("hooks=", {"hooks": sdk.AgentHooks()}),
        ("tool_use_behavior", {"tool_use_behavior": print}),
        ("extra_body['tools']", {"model_settings": settings}),
        ("'refund' in the agent 'inner'", {"handoffs": [inner(real)]}),
        ("'refund' in the agent 'inner'", {"handoffs": [sdk.handoff(inner(real))]}),
        ("'refund' in the agent 'inner'", {"tools": [inner(real).as_tool("ask", "")]}),
        ("on_handoff", {"handoffs": [sdk.handoff(inner(), on_handoff=lambda context: None)]}),
        ("the handoff 'away'", {"handoffs": [sdk.Handoff("away", "", {}, print, "inner")]}),
        ("the class Special", {"handoffs": [type("Special", (sdk.Agent,), {})("inner")]}),
        ("session= on the tool 'ask'", {"tools": [inner().as_tool("ask", "", session=session)]}),
        ("hooks= on the tool 'ask'", {"tools": [inner().as_tool("ask", "", hooks=sdk.RunHooks())]}),
        ("extra_body", {"tools": [inner().as_tool("ask", "", run_config=sdk.RunConfig(model_settings=settings))]}),
    ]
    runs = [
        ("session=", {"session": session}),
        ("conversation_id=", {"conversation_id": "c"}),
        ("previous_response_id=", {"previous_response_id": "r"}),
        ("hooks=", {"hooks": sdk.RunHooks()}),
        ("RunContextWrapper", {"context": sdk.RunContextWrapper(None)}),
        ("extra_body", {"run_config": {"model_settings": settings}}),
        ("mcp_approval_response", {"input": [{"type": "mcp_approval_response"}]}),
    ]
    cases = [(word, each, {}) for word, each in agents] + [(word, {}, each) for word, each in runs]
    model = world.shop.model(world.provider.url, "new")

    async def candidate(tools):
        for word, fields, options in cases:
            agent = sdk.Agent("new", model=model, **fields)
            with pytest.raises(sl.ShadowlaneError, match="A candidate cannot have") as refused:
                await world.integration.run(lambda _, agent=agent: agent, tools, **{"input": "Help", **options})
            assert word in str(refused.value)
        return "all refused"

    _, run = world.play(candidate=candidate)
    session.close()
    assert (run.error, run.output, world.sent("new")) == (None, "all refused", [])


def test_a_real_tool_that_is_added_during_the_run_is_refused(world):
    def instructions(context, agent):
        agent.tools.append(world.shop.refund)
        return "Help."

    world.turns = {"new": [[REFUND]]}
    _, candidate = world.play(candidate=world.side(lambda _: world.agent("new", instructions=instructions)))
    assert ("not from the toolbox" in candidate.error.message, world.paid) == (True, [])


def test_run_sync_works_unless_the_candidate_shares_the_client_across_loops(world):
    world.turns = dict.fromkeys(["old", "new"], ([REFUND],))
    shared = world.shop.model(world.provider.url, "old")

    def side(name, **options):
        def answer(tools):
            asyncio.set_event_loop(loop := asyncio.new_event_loop())
            loops.append(loop)
            return world.integration.run_sync(
                lambda tools: world.agent(name, tools, **options), tools, "Help"
            ).final_output

        return answer

    loops = []
    candidates = [sl.Candidate(side("new"), name="own"), sl.Candidate(side("new", model=shared), name="shared")]
    with world.make_shadow(candidates, tools=world.tools, allow_unverified=True) as shadow:
        assert shadow.wrap(side("old", model=shared))() == "done by old"
    asyncio.set_event_loop(None)
    for loop in loops:
        loop.close()
    own, sharing = world.store.records[0].candidates
    assert (own.output, len(world.paid)) == ("done by new", 1)
    assert "the primary's HTTP client" in sharing.error.message


def test_both_sides_can_stream(world):
    def side(name):
        async def answer(tools):
            result = world.integration.run_streamed(lambda tools: world.agent(name, tools), tools, "Help")
            async for _ in result.stream_events():
                pass
            return result.final_output

        return answer

    world.turns = {"old": [[LOOKUP, REFUND]], "new": [[OTHER, ANOTHER]]}
    primary, candidate = world.play(side("old"), side("new"))
    assert (primary.output, primary.usage) == ("done by old", Usage(200, 14, 180))
    assert [step.turn for step in primary.steps] == [0, 0]
    assert (steps(candidate), candidate.stopped, len(world.sent("new"))) == ([(0, "refund", None)] * 2, "new_write", 1)


def test_a_model_candidate_is_asked_each_turn(world):
    world.turns = {"old": [[LOOKUP], [REFUND]], "new": [[LOOKUP], [OTHER]]}
    _, candidate = world.play(candidate=sl.Model("new"))
    assert [step.args["order"] for step in candidate.steps] == ["17", "18"]
    assert (world.sent("new")[0]["tools"], len(world.paid)) == (world.sent("old")[0]["tools"], 1)


@pytest.mark.usefixtures("enforceable")
def test_a_candidate_in_a_sandbox_sends_the_same_requests_and_stops(world, tmp_path, monkeypatch):
    shutil.copy(world.shop.__file__, tmp_path / "next_shop.py")
    monkeypatch.syspath_prepend(tmp_path)
    world.turns = {"old": [[LOOKUP], [REFUND]], "new": [[LOOKUP], [OTHER, ANOTHER]]}
    url = world.provider.url
    sandbox = sl.Sandbox(hosts=[url.removeprefix("http://")])
    candidate = sl.Candidate("next_shop:candidate", sandbox=sandbox, timeout=120)

    async def primary(url, tools):
        return (await world.integration.run(world.shop.builder(url, "old"), tools, "Help")).final_output

    with world.make_shadow(candidate, tools=world.tools, concurrency=1, drain_timeout=140) as shadow:
        asyncio.run(shadow.wrap(primary)(url))
    [run] = world.store.records[0].candidates
    assert (run.error, run.stopped, run.effects.blocked, run.usage) == (None, "new_write", [], Usage(200, 14, 180))
    assert steps(run) == [(0, "lookup", "recorded"), (1, "refund", None), (1, "refund", None)]
    assert [each["tools"] for each in world.sent("new")] == [world.sent("old")[0]["tools"]] * 2


def test_any_arguments_get_the_answer_that_the_sdk_gives(world):
    from agents.tool_context import ToolContext

    async def same(tools, text):
        ours, _ = world.integration.RunTools(tools, Live.of(tools)).sdk_tools
        context = ToolContext(None, tool_name="lookup", tool_call_id="c", tool_arguments=text)
        assert await ours.on_invoke_tool(context, text) == await world.shop.lookup.on_invoke_tool(context, text)

    wrapped = world.make_shadow(lambda **_: None, tools=world.tools, allow_unverified=True, sample_rate=0).wrap(same)
    values = st.sampled_from(["17", "missing", "2", "", 2, 2.0, 2.5, True, None, []])
    arguments = st.fixed_dictionaries({}, optional=dict.fromkeys(["order", "detail", "extra"], values))

    @given(arguments.map(json.dumps) | st.sampled_from(["", "{", "[]", "null"]))
    def check(text):
        asyncio.run(wrapped(text=text))

    check()


def test_chat_completions_and_namespaces_keep_their_schemas(world):
    world.register(*world.sdk.tool_namespace(name="billing", description="Money.", tools=[world.shop.refund]))
    world.play()
    assert world.sent("new") == world.sent("old")
    assert world.sent("old")[0]["tools"][1]["type"] == "namespace"

    def side(name):
        model = world.shop.model(world.provider.url, name, world.sdk.OpenAIChatCompletionsModel)
        return world.side(lambda tools: world.agent(name, tools, model=model))

    def reply(handler, seen):
        body, _ = chat(seen.json["model"], "", [OTHER, ANOTHER] if seen.json["model"] == "new_chat" else [])
        body["usage"]["total_tokens"] = 107
        return handler.whole(200, json.dumps(body).encode())

    world.register(world.shop.refund)
    world.provider.intercept = reply
    primary, candidate = world.play(side("old_chat"), side("new_chat"))
    assert world.sent("new_chat") == world.sent("old_chat")
    assert (primary.usage, steps(candidate)) == (Usage(100, 7, 90), [(0, "refund", None)] * 2)


def test_file_search_results_are_contexts(world):
    def reply(handler, seen):
        body, _ = responses("old", "Found", [])
        search = {"type": "file_search_call", "id": "fs", "queries": [], "status": "completed"}
        body |= {"id": "r", "usage": None}
        body["output"][0] = search | {"results": [{"text": "A passage."}]}
        return handler.whole(200, json.dumps(body).encode())

    world.provider.intercept = reply
    primary, _ = world.play(world.side(lambda _: world.agent("old", [world.sdk.FileSearchTool(["vs"])])))
    assert (primary.contexts, primary.usage.input_tokens) == (["A passage."], None)


def test_bad_input_is_named(world, monkeypatch):
    with pytest.raises(TypeError, match="got a WebSearchTool"):
        world.tools.read(world.sdk.WebSearchTool())
    with pytest.raises(TypeError, match="Toolbox that `wrap` supplies, got a Tools"):
        world.integration.run_sync(print, world.tools, "Help")
    with pytest.raises(TypeError, match="must return an Agent, got a list"):
        world.play(world.side(list), sample_rate=0)
    monkeypatch.setitem(sys.modules, "agents", None)
    with pytest.raises(sl.ShadowlaneError, match=r"\[openai-agents\]"):
        runpy.run_path(world.integration.__file__)


def test_the_example_adds_shadowing_in_ten_lines(world, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{world.provider.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    monkeypatch.setattr(sys, "argv", ["example", "Order 17 arrived broken."])
    world.turns = {"gpt-4o": [[REFUND]], "gpt-4o-mini": [[("refund", {"order": "17", "amount": 400})]]}
    for name in ("before.py", "after.py"):
        monkeypatch.setattr("agents.models.openai_provider._http_client", None)  # It is bound to one event loop.
        made = runpy.run_path(str(EXAMPLE / name), run_name="__main__")
        assert capsys.readouterr().out == "Paid 40 for order 17.\ndone by gpt-4o\n"
    made["shadow"].close()
    assert len(world.sent("gpt-4o-mini")) == 2
    before, after = ((EXAMPLE / name).read_text().splitlines() for name in ("before.py", "after.py"))
    assert len([line for line in difflib.ndiff(before, after) if line[0] == "+" and line[1:].strip()]) <= 10


@pytest.mark.parametrize("offered_by", ["tools", "mcp_servers"])
def test_an_unregistered_tool_of_the_primarys_is_recorded_as_a_write(world, store, offered_by):
    world.tools, world.turns = sl.Tools(), {"old": [[LOOKUP], [REFUND]], "new": [[LOOKUP]]}
    world.tools.read(world.shop.lookup)

    def build(tools):
        if offered_by == "tools":
            return world.agent("old", [*tools, world.shop.refund])
        return world.agent("old", tools, mcp_servers=[world.shop.payments_server()])

    primary, _ = world.play(world.side(build))
    assert world.paid == [("17", 40, None)]
    assert [(step.action, step.args, step.side_effect) for step in primary.steps] == [
        (*LOOKUP, "read"),
        (*REFUND, "write"),
    ]
    assert sl.compare(store).comparisons[0].tools.reasons == {"left_out": 1}


def test_a_hosted_tool_that_can_act_is_recorded_and_a_search_is_not(world):
    def reply(handler, seen):
        body, _ = responses(seen.json["model"], "done", [])
        search = {"type": "web_search_call", "id": "ws", "status": "completed", "action": {"type": "search"}}
        paid = {"type": "mcp_call", "id": "m", "server_label": "shop", "name": "pay", "arguments": '{"order": "17"}'}
        body["output"] = [search, paid] * (seen.json["model"] == "old") + [body["output"][1] | {"id": "msg"}]
        return handler.whole(200, json.dumps(body | {"id": "resp", "usage": None}).encode())

    world.provider.intercept = reply
    primary, _ = world.play()
    assert [(step.action, step.args, step.side_effect) for step in primary.steps] == [("pay", {"order": "17"}, "write")]
