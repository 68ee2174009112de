"""Unusual tools and arguments, each run with the SDK alone and then with shadowlane."""

import asyncio
import copy
import functools
import json
from typing import Annotated

import pytest

import shadowlane as sl
from tests.integrations.spans import openai_spans
from tests.integrations.test_openai_agents import ANOTHER, OTHER, REFUND, steps, world  # noqa: F401

# ruff: noqa: F811


def both(world, refund, *texts, **options):
    """What the tool did, which must be the same both times, as must all that the model is sent."""
    reply = world.provider.intercept

    class Verbatim:
        def __init__(self, handler):
            self.handler = handler

        def whole(self, status, body):
            body = json.loads(body)
            for item in body["output"]:
                if item["type"] == "function_call":
                    item["arguments"] = texts[json.loads(item["arguments"])["at"]]
            return self.handler.whole(status, json.dumps(body).encode())

    world.provider.intercept = lambda handler, seen: reply(Verbatim(handler), seen)
    world.turns = {name: [[("refund", {"at": at})] for at in range(len(texts))] for name in ("plain", "old", "new")}
    world.plain(world.shop.lookup, refund)
    before, world.paid[:] = world.paid[:], []
    world.register(refund)
    runs = world.play(**options)
    assert world.paid == before
    assert world.sent("old") == world.sent("plain")
    return before, runs


def test_a_parameter_with_an_alias_is_taken(world):
    from pydantic import Field

    @world.sdk.function_tool
    def refund(from_: Annotated[int, Field(alias="from")]) -> str:
        world.paid.append(from_)
        return "refunded"

    paid, (primary, candidate) = both(world, refund, '{"from": "5"}')
    assert (paid, primary.steps[0].args, candidate.output) == ([5], {"from": 5}, "done by new")


def hand_made(world):
    async def pay(context: world.sdk.RunContextWrapper, text):
        world.paid.append((text, type(context)))
        return "refunded"

    return world.sdk.FunctionTool("refund", "", {"type": "object", "properties": {"amount": {"type": "number"}}}, pay)


def test_a_hand_made_tool_is_not_held_to_its_schema(world):
    paid, (primary, candidate) = both(world, hand_made(world), '{"amount": "5"}', '{"extra": 1}')
    assert len(paid) == 2
    assert not any(step.invalid for step in primary.steps + candidate.steps)


@pytest.mark.parametrize("rate", [0, 1])
def test_arguments_that_cannot_be_recorded_still_run_and_exclude_the_request(world, rate):
    paid, runs = both(world, hand_made(world), "{'a': 1}", sample_rate=rate)
    assert (len(paid), runs) == (1, None)


@pytest.mark.parametrize("made_by_hand", [False, True])
def test_awkward_numbers_and_text_run_and_are_played_back(world, made_by_hand):
    @world.sdk.function_tool
    def refund(amount: float | int, note: str = "") -> str:
        world.paid.append(ascii((amount, note)))
        return "refunded"

    texts = '{"amount": "inf"}', '{"amount": NaN}', '{"amount": 1e999}', f'{{"amount": {10**400}}}'
    paid, (_, candidate) = both(
        world, hand_made(world) if made_by_hand else refund, *texts, r'{"amount": 1, "note": "\u0000"}'
    )
    assert len(paid) == 5
    assert steps(candidate) == [(turn, "refund", "recorded") for turn in range(5)]


def test_arguments_that_a_policy_cannot_read_do_not_get_past_it(world):
    world.register(world.shop.refund, policy=sl.Policy("v1", lambda proposal, facts: sl.Decision("allow")))
    world.turns = {"old": [[("refund", {"order": "17", "amount": "NaN"})]]}
    primary, _ = world.play()
    assert (world.paid, primary.steps[0].invalid) == ([], True)


def test_an_error_function_gets_the_sdk_s_own_error(world, monkeypatch):
    from pydantic import AfterValidator

    monkeypatch.setattr("agents._debug.DONT_LOG_TOOL_DATA", False)

    @world.sdk.function_tool(failure_error_function=lambda context, error: repr(error))
    def refund(order: Annotated[str, AfterValidator(lambda order: {}[order])]) -> str:
        return "refunded"

    _, (primary, _) = both(world, refund, '{"order": 1}', "{", '{"order": "17"}')
    assert [step.invalid for step in primary.steps] == [True] * 3


def test_a_refusal_raised_inside_a_tool_does_not_run_it_again(world):
    @world.sdk.function_tool
    def refund() -> str:
        world.paid.append(1)
        raise sl.Denied("other was not run. Its arguments are invalid: no.")

    assert both(world, refund, "{}")[0] == [1]


def audited(tool, log):
    tool = copy.copy(tool)
    inner = tool.on_invoke_tool

    @functools.wraps(inner)
    async def invoke(context, text):
        log.append("audited")
        return await inner(context, text)

    tool.on_invoke_tool = invoke
    return tool


def test_a_decorated_invoker_goes_through_the_toolbox(world):
    paid, (primary, _) = both(world, audited(world.shop.refund, world.paid), '{"order": "17"}')
    assert (len(paid), steps(primary)) == (2, [(0, "refund", "executed")])


def test_a_candidate_is_refused_a_decorated_sub_agent(world):
    world.turns = {"new": [[("ask", {"input": "Help"})]]}
    ask = audited(world.agent("inner").as_tool("ask", ""), world.paid)
    _, candidate = world.play(candidate=world.side(lambda _: world.agent("new", [ask])))
    assert world.paid == []
    assert "the tool 'ask'" in candidate.error.message


def test_a_write_that_goes_round_the_primary_s_toolbox_excludes_the_request(world, caplog):
    world.turns = {"old": [[("ask", {"input": "Refund it"})]], "billing": [[REFUND]]}
    billing = world.agent("billing", [world.shop.refund])
    runs = world.play(world.side(lambda tools: world.agent("old", [*tools, billing.as_tool("ask", "")])))
    assert (len(world.paid), runs) == (1, None)
    assert "'billing'" in caplog.text


def test_a_write_through_a_tool_kept_from_an_earlier_request_excludes_the_request(world):
    world.turns, kept = {"old": [[REFUND]]}, {}
    for _ in range(2):
        world.play(world.side(lambda tools: world.agent("old", kept.setdefault("tools", tools))))
    assert (len(world.paid), len(world.store.records)) == (2, 1)


def test_a_candidate_s_sub_agent_with_its_own_config_leaves_no_trace(world):
    seen = []

    class Processor(world.sdk.TracingProcessor):
        on_trace_start = on_trace_end = on_span_start = on_span_end = staticmethod(seen.append)
        shutdown = force_flush = staticmethod(lambda: None)

    def build(tools):
        return world.agent("new", [world.agent("inner", tools).as_tool("ask", "", run_config=world.sdk.RunConfig())])

    async def primary(tools):
        return "done"

    world.turns = {"new": [[("ask", {"input": "Help"})]], "inner": [[OTHER]]}
    world.sdk.set_trace_processors([Processor()])
    try:
        _, candidate = world.play(primary, world.side(build))
    finally:
        world.sdk.set_trace_processors([])
    assert (candidate.stopped, seen) == ("new_write", [])


def test_a_write_beside_an_unknown_tool_is_recorded(world):
    world.turns = {"new": [[OTHER, ("invented", {}), ANOTHER]]}
    _, candidate = world.play()
    assert [step.action for step in candidate.steps] == ["refund", "invented", "refund"]


def test_an_approved_run_can_be_resumed_through_run(world):
    guarded = copy.copy(world.shop.refund)
    guarded.needs_approval = True
    world.register(guarded)
    world.turns = {"old": [[REFUND]]}

    def build(tools):
        return world.agent("old", tools)

    async def primary(tools):
        state = (result := await world.integration.run(build, tools, "Help")).to_state()
        state.approve(*result.interruptions)
        return (await world.integration.run(build, tools, state)).final_output

    run, _ = world.play(primary)
    assert (run.output, steps(run), len(world.paid)) == ("done by old", [(0, "refund", "executed")], 1)


def test_a_model_subclass_may_not_share_the_client_across_loops(world):
    shared = world.shop.model(world.provider.url, "old", type("Custom", (world.sdk.OpenAIResponsesModel,), {}))
    primary = world.side(lambda tools: world.agent("old", tools, model=shared))
    _, candidate = world.play(primary, lambda tools: asyncio.run(asyncio.wait_for(primary(tools), 3)))
    assert "the primary's HTTP client" in candidate.error.message


def test_a_candidate_adds_no_opentelemetry_spans(world):
    def side(name):
        def instructions(context, agent):
            taken.span("by hand")
            return "Help."

        return world.side(lambda tools: world.agent(name, tools, instructions=instructions))

    with openai_spans() as taken:
        _, candidate = world.play(side("old"), side("new"))
        assert (candidate.output, taken()) == ("done by new", ["by hand", "Response"])


def test_a_model_that_goes_by_another_name_over_an_instrumented_client_is_counted_once(world):
    inner = world.shop.model(world.provider.url, "old")
    sl.instrument(inner._client)

    class Routed(world.sdk.Model):
        model, get_response, stream_response = "fast", inner.get_response, inner.stream_response

    primary, _ = world.play(world.side(lambda tools: world.agent("old", tools, model=Routed())))
    assert (primary.usage.input_tokens, primary.models) == (100, ["old"])
