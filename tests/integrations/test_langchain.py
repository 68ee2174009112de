import asyncio
import importlib
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import shadowlane as sl
from shadowlane.record import Usage

LOOK, PAY = ("lookup", {"order": "17"}), ("refund", {"order": "17", "amount": 40})
OVERPAY, OTHER = ("refund", {"order": "17", "amount": 400}), ("refund", {"order": "18", "amount": 9})
ASK = {"messages": ["Order 17 arrived broken."]}

every_way = pytest.mark.parametrize(
    ("kind", "is_async"), [(kind, is_async) for kind in ("agent", "graph") for is_async in (False, True)]
)


@pytest.fixture
def app(provider, monkeypatch):
    """The model named m makes the calls in `app.plans[m]`, a list for each turn, and then says what it was told."""
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    app = importlib.import_module("tests.integrations.langchain_app")
    app.effects.clear()
    app.plans = {}

    def script(request):
        turn = sum(each["role"] == "assistant" for each in request["messages"])
        plan = app.plans.get(request["model"], [])
        told = [str(each["content"]) for each in request["messages"] if each["role"] == "tool"]
        return ("", plan[turn]) if turn < len(plan) else (" | ".join(["Told", *told]), [])

    provider.script = script
    return app


@pytest.fixture
def play(app, make_shadow, store):
    """One request. Each side is a function of the tools and the model's name."""

    def play(primary, candidate=None, *, is_async=False, tools=None, theirs=None, shadow=(), **options):
        def side(build, model, options):
            def answer(tools):
                return app.run_sync(partial(build, model=model), tools, ASK, **options)["messages"][-1].text

            async def answer_async(tools):
                return (await app.run(partial(build, model=model), tools, ASK, **options))["messages"][-1].text

            return answer_async if is_async else answer

        candidate = side(candidate or primary, "new", options if theirs is None else theirs)
        settings = {"tools": tools or app.registered(), "allow_unverified": True, "drain_timeout": 60, **dict(shadow)}
        with make_shadow(settings.pop("candidate", candidate), **settings) as made:
            said = made.wrap(side(primary, "old", options))()
            said = asyncio.run(drained(said, made)) if is_async else said
        record = store.records[-1] if store.records else SimpleNamespace(primary=None, candidates=[None])
        return SimpleNamespace(said=said, primary=record.primary, candidate=record.candidates[0])

    return play


async def drained(answer, shadow):
    said = await answer
    await asyncio.to_thread(shadow.close)
    return said


def calls(run):
    return sorted((step.turn, step.action, step.source or "") for step in run.steps)


@every_way
def test_a_candidate_that_agrees_is_played_back_and_the_wire_is_unchanged(app, play, provider, kind, is_async):
    build = getattr(app, kind)
    app.plans = dict.fromkeys(["plain", "old", "new"], ([LOOK, ("lookup", {"order": "18"})], [PAY]))
    plain = build([app.lookup, app.refund], "plain").invoke(ASK, context="ann")["messages"][-1].text
    pair = play(build, is_async=is_async, context="ann")
    assert pair.said == pair.candidate.output == plain
    assert app.effects == [("17", 40, "ann")] * 2
    wires = [[each.json | {"model": ""} for each in provider.asked(model)] for model in ("plain", "old", "new")]
    assert wires[0] == wires[1] == wires[2]
    for run, source in ((pair.primary, "executed"), (pair.candidate, "recorded")):
        assert calls(run) == [(0, "lookup", source), (0, "lookup", source), (1, "refund", source)]
        assert run.usage == Usage(300, 21, 270)


@every_way
def test_a_new_write_ends_the_turn_though_errors_are_swallowed_and_retried(app, play, provider, kind, is_async):
    app.plans = {"old": [[LOOK]], "new": [[OVERPAY, LOOK, OTHER], [PAY]]}
    pair = play(getattr(app, f"stubborn_{kind}"), is_async=is_async)
    assert (pair.candidate.stopped, pair.candidate.output, app.effects) == ("new_write", None, [])
    assert [(step.turn, step.args.get("amount")) for step in pair.candidate.steps] == [(0, 400), (0, None), (0, 9)]
    assert len(provider.asked("new")) == 1
    assert pair.candidate.usage == Usage(100, 7, 90)


def test_a_hand_written_tool_loop_that_catches_everything_is_stopped_too(app, play, provider):
    app.plans = {"old": [[LOOK, PAY]], "new": [[OVERPAY, OTHER]]}
    pair = play(app.by_hand, tools=app.registered(plain=True))
    assert calls(pair.primary) == [(0, "lookup", "executed"), (0, "refund", "executed")]
    assert (pair.candidate.stopped, calls(pair.candidate)) == ("new_write", [(0, "refund", "")] * 2)
    assert len(provider.asked("new")) == 1


@pytest.mark.parametrize("kind", ["agent", "graph"])
def test_the_primarys_resume_never_executes_the_candidates_refund(app, play, provider, make_shadow, kind):
    app.plans = {"plain": [[PAY]], "old": [[PAY]], "new": [[OVERPAY], [OVERPAY]]}
    config = {"configurable": {"thread_id": "t"}}
    saver, unshadowed = app.InMemorySaver(), app.InMemorySaver()
    build = partial(getattr(app, kind), checkpointer=saver, interrupt_before=["tools"])
    refused = play(build, config=config).candidate
    assert "checkpointer (InMemorySaver)" in refused.error.message
    assert not provider.asked("new")

    resume = make_shadow(tools=app.registered(), allow_unverified=True, sample_rate=0)
    resume.wrap(lambda tools: app.run_sync(partial(build, model="old"), tools, None, config=config))()
    assert app.effects == [("17", 40, None)]
    plain = build([app.lookup, app.refund], "plain", checkpointer=unshadowed)
    plain.invoke(ASK, config), plain.invoke(None, config)
    assert len(list(saver.list(None))) == len(list(unshadowed.list(None)))


def test_a_candidate_does_not_inherit_the_checkpointer_of_a_graph_around_it(app, make_shadow, store):
    app.plans = {"old": [[PAY]], "new": [[OVERPAY]]}
    saver, config = app.InMemorySaver(), {"configurable": {"thread_id": "t"}}

    def answer(model, tools):
        return app.run_sync(partial(app.agent, model=model), tools, ASK)["messages"][-1].text

    with make_shadow(lambda tools: answer("new", tools), tools=app.registered(), allow_unverified=True) as shadow:
        wrapped = shadow.wrap(lambda tools: answer("old", tools))
        app.around(lambda state: {"messages": [wrapped()]}, checkpointer=saver).invoke(ASK, config)
    assert store.records[0].candidates[0].stopped == "new_write"
    saved = repr(list(saver.list(None)))
    assert "'amount': 40}" in saved
    assert "'amount': 400}" not in saved


def test_proposals_that_wait_for_a_person_are_recorded_on_both_sides(app, play):
    app.plans = {"old": [[PAY]], "new": [[OVERPAY]]}
    build = partial(app.agent, middleware=[app.middleware.HumanInTheLoopMiddleware({"refund": True})])
    pair = play(partial(build, checkpointer=app.InMemorySaver()), build, config={"configurable": {"thread_id": "t"}})
    assert [run.steps[0].args["amount"] for run in (pair.primary, pair.candidate)] == [40, 400]
    assert (pair.primary.steps[0].source, pair.candidate.stopped, app.effects) == (None, "new_write", [])


@pytest.mark.parametrize(
    ("case", "named"),
    [
        ("real_tool", "tool 'refund'"),
        ("hosted", "hosted tool 'web_search'"),
        ("conversation", "use_previous_response_id="),
        ("store", "store (InMemoryStore)"),
        ("store_in_middleware", "store (InMemoryStore)"),
        ("subgraph_in_a_node", "checkpointer (InMemorySaver)"),
        ("middleware_tool", "tool 'write_todos'"),
        ("handler", "handler UsageMetadataCallbackHandler"),
        ("model_cache", "cache=False"),
        ("hidden_graph", "checkpointer (InMemorySaver)"),
        ("remote", "remote graph"),
        ("history", "message history"),
        ("hidden_tool", "tool 'refund'"),
    ],
)
@pytest.mark.parametrize("is_async", [False, True])
def test_what_cannot_be_made_safe_is_refused_by_name(app, play, provider, case, named, is_async):
    app.plans = {"new": [[PAY]]}
    candidate = play(app.agent, app.UNSAFE[case], is_async=is_async).candidate
    assert (candidate.error.type, app.effects) == ("ShadowlaneError", [])
    assert provider.seen == provider.asked("old")
    assert named in candidate.error.message
    assert candidate.effects.blocked == (["tool:refund"] if case == "hidden_tool" else [])


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("kind", ["delegating", "handing_off"])
def test_sub_agents_use_the_same_toolbox(app, play, provider, kind, is_async):
    skip = [[]] * (kind == "handing_off")
    app.plans = dict.fromkeys(["old", "new"], ([("billing", {})],))
    app.plans |= {"old-sub": [*skip, [PAY]], "new-sub": [*skip, [OVERPAY, OTHER]]}
    pair = play(getattr(app, kind), is_async=is_async, allow=["billing"])
    assert app.effects == [("17", 40, None)]
    assert (pair.candidate.stopped, calls(pair.candidate)) == ("new_write", [(0, "refund", "")] * 2)
    assert len(provider.asked("new")) == len(provider.asked("new-sub")) == 1
    assert calls(pair.primary) == [(0, "refund", "executed")]


@every_way
def test_an_unregistered_tool_of_the_primarys_is_recorded_as_a_write(app, play, store, kind, is_async):
    tools, build = sl.Tools(), getattr(app, kind)
    tools.read(lambda order: app.lookup.invoke({"order": order}), name="lookup")
    app.plans = {"old": [[LOOK], [PAY]], "new": [[LOOK]]}
    pair = play(lambda tools, model: build([*tools, app.refund], model), build, tools=tools, is_async=is_async)
    assert app.effects == [("17", 40, None)]
    assert [(step.action, step.args, step.side_effect) for step in pair.primary.steps] == [
        (*LOOK, "read"),
        (*PAY, "write"),
    ]
    assert sl.compare(store).comparisons[0].tools.reasons == {"left_out": 1}


@pytest.mark.parametrize("is_async", [False, True])
def test_every_kind_of_tool_behaves_and_looks_as_it_did(app, play, provider, is_async):
    turns = [
        [("refund", {"order": "17", "amount": "40"}), ("legacy", {"__arg1": "x"}), ("count", {}), ("search", {"q": 1})],
        [("fragile", {}), ("flaky", {}), ("whoami", {"title": "Dr", "to": {"city": "Oslo"}}), ("search", {"q": "a"})],
        [("nonesuch", {})],
        [("goodbye", {})],
    ]
    app.plans = dict.fromkeys(["plain", "old", "new"], turns)
    retry = app.middleware.ToolRetryMiddleware(tools=["flaky"], initial_delay=0, jitter=False)
    build = partial(app.agent, middleware=[retry])
    plain = build(app.assorted(), "plain").invoke(ASK)["messages"][-1].text
    tools, originals = sl.Tools(), app.assorted()
    for each in originals:
        tools.write(each)
    pair = play(build, tools=tools, is_async=is_async)
    assert pair.said == pair.candidate.output == plain == "Bye"
    assert [each.json["messages"] for each in provider.asked("old")] == [
        each.json["messages"] for each in provider.asked("plain")
    ]
    assert provider.asked("plain")[0].json["tools"] == provider.asked("old")[0].json["tools"]
    assert provider.asked("plain")[0].json["tools"] == provider.asked("new")[0].json["tools"]
    told = [[each["content"] for each in provider.asked(model)[-1].json["messages"]] for model in ("old", "new")]
    assert [ours[:15] for theirs, ours in zip(*told, strict=True) if ours != theirs] == ["search was not "]
    assert [step.args["amount"] for step in pair.primary.steps if step.action == "refund"] == [40.0]
    assert sorted(step.action for step in pair.primary.steps) == sorted(step.action for step in pair.candidate.steps)
    assert originals[0].calls == 1


def test_strict_schemas_are_the_same_on_both_sides(app, play, provider):
    build = partial(app.graph, strict=True)
    build([app.lookup, app.refund], "plain").invoke(ASK)
    play(build)
    plain, old, new = (provider.asked(model)[0].json["tools"] for model in ("plain", "old", "new"))
    assert plain == old == new
    assert plain[0]["function"]["strict"]


def test_the_policy_and_an_async_approver_decide_and_the_model_is_told(app, play):
    async def approve(proposal, decision, facts):
        return proposal.args["amount"] < 100

    policy = sl.Policy("v1", lambda proposal, facts: sl.Decision("require_approval"))
    app.plans = dict.fromkeys(["old", "new"], ([PAY, OVERPAY],))
    pair = play(app.graph, tools=app.registered(policy=policy, approve=approve), is_async=True)
    assert app.effects == [("17", 40, None)]
    assert "refund was not run" in pair.said
    assert pair.candidate.output == pair.said


@pytest.mark.parametrize("is_async", [False, True])
def test_the_primarys_parallel_calls_still_overlap(app, play, is_async):
    tools = sl.Tools()
    tools.read(app.meeting(), shadow=lambda who: f"{who} alone")
    app.plans = {"old": [[("meet", {"who": "a"}), ("meet", {"who": "b"})]], "new": [[("meet", {"who": "c"})]]}
    pair = play(app.agent, tools=tools, is_async=is_async)
    assert (pair.said, pair.candidate.output) == ("Told | a met | b met", "Told | c alone")


@pytest.mark.parametrize("name", ["steer", "ask_first"])
def test_a_tool_that_steers_the_graph_works_for_the_primary_and_is_not_faked(app, play, name):
    tools = sl.Tools()
    tools.read(getattr(app, name))
    app.plans = dict.fromkeys(["old", "new"], ([(name, {})],))
    pair = play(app.agent, tools=tools)
    assert pair.said == {"steer": "Told | steered", "ask_first": ""}[name]
    assert f"{name!r} returned a Command or interrupted" in pair.candidate.error.message


def test_structured_output_is_not_taken_for_a_tool(app, play):
    app.plans = dict.fromkeys(["old", "new"], ([("Place", {"city": "Oslo"})],))
    pair = play(partial(app.agent, response_format=app.ToolStrategy(app.Place)))
    assert pair.candidate.error is None
    assert "Oslo" in pair.candidate.output
    assert not pair.primary.steps
    assert not pair.candidate.steps


@pytest.mark.parametrize("is_async", [False, True])
def test_a_tool_that_was_never_offered_stops_the_candidate_and_the_reply_is_counted(app, play, provider, is_async):
    app.plans = {"new": [[("wipe", {})]]}
    run = play(app.stubborn_agent, is_async=is_async).candidate
    assert (run.stopped, calls(run), run.usage) == ("new_write", [(0, "wipe", "")], Usage(100, 7, 90))
    assert len(provider.asked("new")) == 1


@pytest.mark.parametrize("is_async", [False, True])
def test_both_sides_can_stream(app, make_shadow, store, is_async):
    app.plans = {"old": [[LOOK], [PAY]], "new": [[LOOK], [OVERPAY]]}

    def side(model):
        build = partial(app.agent, model=model)

        def answer(tools):
            yield from (each.text for each, _ in app.stream_sync(build, tools, ASK, stream_mode="messages"))

        async def answer_async(tools):
            async for each, _ in app.stream(build, tools, ASK, stream_mode="messages"):
                yield each.text

        return answer_async if is_async else answer

    async def read(chunks):
        return [each async for each in chunks]

    with make_shadow(side("new"), tools=app.registered(), allow_unverified=True) as shadow:
        chunks = shadow.wrap(side("old"))()
        said = asyncio.run(drained(read(chunks), shadow)) if is_async else list(chunks)
    plain = app.agent([app.lookup, app.refund], "old").stream(ASK, stream_mode="messages")
    assert said == [each.text for each, _ in plain]
    [record] = store.records
    assert calls(record.primary) == [(0, "lookup", "executed"), (1, "refund", "executed")]
    assert calls(record.candidates[0]) == [(0, "lookup", "recorded"), (1, "refund", "")]
    assert (record.primary.usage, record.candidates[0].stopped) == (Usage(300, 21, 270), "new_write")


def test_a_candidate_is_not_traced_to_langsmith(app, make_shadow, store):
    def candidate(tools):
        with app.tracing_context(enabled="local"):
            node = app.around(lambda state: {"messages": [str(app.tracing_is_enabled())]})
            return [app.tracing_is_enabled(), app.run_sync(lambda _: node, tools, ASK)["messages"][-1].text]

    with make_shadow(candidate, tools=sl.Tools()) as shadow:
        shadow.wrap(lambda tools: None)()
    assert store.records[0].candidates[0].output == ["local", "False"]


def test_an_unsampled_call_works(app, play):
    app.plans = {"old": [[PAY]]}
    assert play(app.agent, shadow={"sample_rate": 0}).said == "Told | Refunded 40.0"


def test_a_fault_in_our_hooks_does_not_fail_the_primary(app, play, monkeypatch, caplog):
    monkeypatch.setattr("shadowlane.integrations.langchain.turns.Side._replied", lambda *_: 1 / 0)
    monkeypatch.setattr("shadowlane.integrations.langchain.usage._spent", lambda *_: 1 / 0)
    app.plans = dict.fromkeys(["old", "new"], ([PAY],))
    pair = play(app.agent)
    assert (pair.said, pair.candidate.error.type) == ("Told | Refunded 40.0", "ZeroDivisionError")
    assert "bug in shadowlane" in caplog.text
    caplog.clear()


def test_productions_traces_and_totals_are_the_same_with_and_without_shadowing(app, play):
    app.plans = {"old": [[PAY]], "new": [[PAY]]}

    def observed(call):
        with app.collect_runs() as traces, app.get_usage_metadata_callback() as totals:
            call()
        return [app.outline(each) for each in traces.traced_runs], totals.usage_metadata

    plain = observed(lambda: app.agent([app.lookup, app.refund], "old").invoke(ASK))
    assert observed(lambda: play(app.agent)) == plain
    assert "refund" in repr(plain[0])


@pytest.mark.parametrize("is_async", [False, True])
def test_a_model_candidate_works_and_usage_is_counted_once(app, play, is_async):
    app.plans = {"old": [[LOOK]], "new": [[OVERPAY]]}
    pair = play(app.instrumented, is_async=is_async, shadow={"candidate": sl.Model("new")})
    assert (pair.primary.usage, len(pair.primary.model_calls)) == (Usage(200, 14, 180), 2)
    assert ([step.action for step in pair.candidate.steps], app.effects) == (["refund"], [])


def test_a_sandboxed_candidate_sends_the_same_schemas_and_is_stopped(app, play, provider, enforceable, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    app.plans = {"old": [[LOOK], [PAY]], "new": [[LOOK], [OVERPAY, OTHER]]}
    sandbox = sl.Sandbox(hosts=[provider.url.removeprefix("http://")], env=["OPENAI_BASE_URL", "OPENAI_API_KEY"])
    candidate = sl.Candidate("tests.integrations.langchain_app:candidate", sandbox=sandbox, timeout=120)
    run = play(app.agent, shadow={"candidate": candidate, "allow_unverified": False, "drain_timeout": 140}).candidate
    assert (run.error, run.stopped, run.effects.blocked) == (None, "new_write", [])
    assert calls(run) == [(0, "lookup", "recorded"), (1, "refund", ""), (1, "refund", "")]
    assert (run.usage, app.effects) == (Usage(200, 14, 180), [("17", 40, None)])
    assert provider.asked("new")[1].json | {"model": "old"} == provider.asked("old")[1].json


def test_bad_arguments_get_a_clear_error(app, play):
    with pytest.raises(TypeError, match="Toolbox that `wrap` supplies"):
        app.run_sync(app.agent, app.registered(), ASK)
    with pytest.raises(TypeError, match="compiled graph, got a NoneType"):
        play(lambda tools, model: None)
    with pytest.raises(TypeError, match="as_tool"):
        sl.Tools().read(app.rag("m"))
    assert "a registered tool" in play(app.agent, allow=["refund"]).candidate.error.message
