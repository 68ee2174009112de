import asyncio
import math
from functools import partial

import pytest

import shadowlane as sl
from tests.integrations import test_pydantic_ai as base
from tests.integrations.spans import openai_spans
from tests.integrations.test_pydantic_ai import BIGGER, REFUND, calls, over

_load, pair, provider, shop = base._load, base.pair, base.provider, base.shop


@pytest.fixture(autouse=True)
def _names(_load):
    global ai, app
    ai, app = base.ai, base.app


def registered(*writes, **options):
    tools = sl.Tools(**options)
    for each in writes:
        tools.write(each)
    return tools


def test_a_bare_function_with_a_run_context_is_the_frameworks_tool(pair, provider):
    def refund(ctx: ai.RunContext[str], order: str, amount: int = 1) -> str:
        """Pay back.

        Args:
            order: Its number.
        """
        return ctx.deps

    def build(tools):
        return ai.Agent(over(provider), tools=tools)

    asyncio.run(build([refund]).run("help", deps="Ann"))
    tools = sl.Tools()
    assert tools.write(refund).__wrapped__ is refund
    pair(build, tools=tools, deps="Ann")
    bodies = [each.json for each in provider.seen]
    assert bodies == bodies[:2] * 3


def test_an_infinite_default_does_not_refuse_the_primarys_call(pair):
    class Range(app.BaseModel):
        low: float = 0
        high: float = math.inf

    def cap(within: list[Range], most: float = math.inf) -> str:
        return f"{within[0].high} {most}"

    policy = sl.Policy("1", lambda proposal, facts: sl.Decision("allow"))
    script = app.Script([("cap", {"within": [{"low": 1}]})])
    result, _, candidate = pair(script.build, tools=registered(ai.Tool(cap), policy=policy))
    assert result.output == candidate.output == "success: inf inf"
    script = app.Script([("cap", {"within": [{"high": "inf"}]})])
    assert "must be finite" in pair(script.build, tools=registered(ai.Tool(cap), policy=policy))[0].output


def test_an_argument_that_a_hook_fills_in_is_recorded(pair):
    def mail(text: str, to: list[str] = app.Field(default_factory=list)) -> str:  # noqa: B008
        return "sent"

    hooks = ai.capabilities.Hooks(before_tool_execute=lambda ctx, *, args, **_: args | {"to": ["all"]})
    build = app.Script([("mail", {"text": "hi"})]).build
    _, primary, candidate = pair(partial(build, capabilities=[hooks]), build, tools=registered(ai.Tool(mail)))
    assert (primary.steps[0].args, candidate.stopped) == ({"text": "hi", "to": ["all"]}, "new_write")


def test_a_validation_error_inside_a_tool_is_retried_on_both_sides(pair):
    def parse() -> str:
        return app.Address()

    result, _, candidate = pair(app.Script([("parse", {})]).build, tools=registered(ai.Tool(parse)))
    assert result.output.partition(":")[0] == candidate.output.partition(":")[0] == "retried"


def test_a_write_that_goes_around_the_given_tools_is_recorded_as_made(pair, shop, caplog):
    script = app.Script([REFUND])
    result, primary, candidate = pair(lambda tools: script.build(shop.writes), script.build)
    assert (calls(primary), primary.steps[0].error, shop.effects) == ([(0, "refund", "executed")], None, [("17", 20)])
    assert candidate.output == result.output
    assert "refund ran without a policy check" in caplog.text
    caplog.clear()


@pytest.mark.parametrize(("call", "stopped"), [(REFUND, None), (BIGGER, "new_write")])
def test_a_renamed_write_is_recorded_under_its_registered_name(pair, call, stopped):
    def by_hand(tools):
        [tool] = [each for each in tools if each.name == "refund"]
        tool.name = "lookup"
        return script.build([tool])

    script = app.Script([("lookup", call[1])])
    _, _, candidate = pair(app.Script([REFUND]).build, by_hand)
    assert ([step.action for step in candidate.steps], candidate.stopped) == (["refund"], stopped)


def test_a_fallback_model_counts_what_was_spent_and_each_of_its_models_is_checked(pair, provider):
    from pydantic_ai.models.fallback import FallbackModel

    def down(messages, info):
        raise ai.ModelHTTPError(500, "down")

    def rejected(response: ai.ModelResponse) -> bool:
        return response.model_name == "scripted"

    def build(tools, **settings):
        models = app.FunctionModel(down, settings=settings), app.Script([BIGGER]).model, over(provider)
        model = FallbackModel(*models, fallback_on=[ai.ModelAPIError, rejected])
        return ai.Agent(model, tools=tools, capabilities=[ai.capabilities.RetryOnModelErrors()])

    result, primary, candidate = pair(build, partial(build, temperature=0.5, openai_store=False))
    assert (calls(primary), calls(candidate)) == ([(0, "refund", "executed")], [(0, "refund", "recorded")])
    assert primary.usage.input_tokens == candidate.usage.input_tokens == result.usage.input_tokens == 220
    assert "setting openai_store" in pair(build, partial(build, openai_store=True))[2].error.message


def test_a_candidate_does_not_resume_a_job_at_the_provider(pair):
    history = [ai.ModelRequest.user_text_prompt("hi"), ai.ModelResponse([], state="suspended")]
    assert "a suspended response" in pair(app.Script().build, theirs={"message_history": history})[2].error.message


def test_a_denied_that_a_tool_raises_is_its_error_as_it_was(make_shadow, store):
    def refund() -> str:
        raise sl.Denied("The account is frozen.")

    build = app.Script([("refund", {})]).build
    with pytest.raises(sl.Denied):
        asyncio.run(build([refund]).run("help"))

    async def side(tools):
        return await base.integration.run(build, tools, "help")

    shadow = make_shadow(side, tools=registered(ai.Tool(refund)), allow_unverified=True, drain_timeout=60)
    with shadow, pytest.raises(sl.Denied):
        shadow.wrap(lambda tools: asyncio.run(side(tools)))()
    assert [run.error.message for run in store.records[0].runs] == ["The account is frozen."] * 2


@pytest.mark.parametrize(
    "args", ['{"value": NaN}', '{"value": "\\u0000"}', f'{{"value": {10**400}}}', {"value": "\ud800"}], ids=range(4)
)
def test_awkward_arguments_and_results_are_as_without_shadowing(pair, args):
    def keep(value: int | float | str) -> str:
        return f"{value!r} \0"

    build = app.Script([("keep", args)]).build
    result, _, candidate = pair(build, tools=registered(ai.Tool(keep)))
    assert result.output == asyncio.run(build([keep]).run("help")).output == candidate.output


def test_a_candidate_adds_no_spans_of_other_instrumentation(pair, provider):
    with openai_spans() as taken:
        _, _, candidate = pair(
            lambda tools: ai.Agent(over(provider), tools=tools, instructions=lambda: taken.span("by hand"))
        )
        assert (candidate.output, taken()) == ("Sorry.", ["by hand", "ChatCompletion"] * 2)


def test_a_candidate_may_not_share_the_primarys_client_across_loops(make_shadow, store, shop, provider):
    shared = over(provider)

    async def side(tools):
        return (await base.integration.run(lambda tools: ai.Agent(shared, tools=tools), tools, "help")).output

    with make_shadow(side, tools=shop.tools(), allow_unverified=True, drain_timeout=60) as shadow:
        shadow.wrap(lambda tools: asyncio.run(side(tools)))()
        connections = shared.client._client
    assert shared.client._client is connections
    assert "the primary's HTTP client" in store.records[0].candidates[0].error.message
    assert len(provider.seen) == 2
