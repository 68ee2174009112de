import asyncio
import difflib
import importlib
import runpy
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

import shadowlane as sl
from tests.sandbox.conftest import sandboxed  # noqa: F401

EXAMPLE = Path(__file__).parents[2] / "examples" / "mcp"
NAMES = ["lookup", "refund", "peek", "label", "broken"]
LOOKUP, REFUND = ("lookup", {"order": "17"}), ("refund", {"order": "17", "amount": 40, "note": "torn"})
EVERY_KIND = [LOOKUP, REFUND, ("label", {}), ("broken", {"how": "result"}), ("broken", {"how": "protocol"})]


@pytest.fixture
def server():
    return importlib.import_module("tests.integrations.mcp_server")


@pytest.fixture
def shop(server):
    return server.Shop()


@pytest.fixture
def connect(shop):
    from mcp import Client

    from shadowlane.integrations.mcp import connected

    @asynccontextmanager
    async def connect(tools, to=shop.server, **options):
        async with Client(to) as client, connected(tools, client, **options):
            yield client

    return connect


def run(coroutine):
    """The client's task groups wrap whatever is raised inside its block."""
    try:
        return asyncio.run(coroutine)
    except ExceptionGroup as group:
        error = group
    while isinstance(error, ExceptionGroup):
        [error] = error.exceptions
    raise error


def scripted(*calls):
    async def agent(tools):
        results = [(await tools.acall_all([call], return_exceptions=True))[0] for call in calls]
        told = [f"{type(each).__name__}: {each}" if isinstance(each, Exception) else each for each in results]
        return {"schemas": tools.schemas("anthropic"), "results": told}

    return agent


@pytest.fixture
def play(make_shadow, store, connect, shop):
    """The agent is wrapped before there is a loop or a session, as at import."""

    def play(primary, candidate, http=False, **options):
        tools = sl.Tools()
        unverified = not isinstance(candidate, sl.Candidate)
        shadow = make_shadow(candidate, tools=tools, allow_unverified=unverified, drain_timeout=150)
        agent = shadow.wrap(primary)

        async def serve(to):
            async with connect(tools, to, **options):
                await agent()
            await asyncio.to_thread(shadow.close)

        async def serve_over_http():
            async with shop.over_http() as url:
                await serve(url)

        run(serve_over_http() if http else serve(shop.server))
        return store.records[-1].primary, store.records[-1].candidates[0]

    return play


def test_the_primary_calls_the_server_and_the_candidate_gets_the_same_answers(play, shop, server):
    primary, candidate = play(scripted(*EVERY_KIND), scripted(*EVERY_KIND), http=True, read=["lookup"])
    assert shop.calls == EVERY_KIND
    assert primary.output["schemas"] == [
        {"name": each.name, "description": each.description, "input_schema": each.input_schema} for each in shop.tools
    ]
    order, refund, label, failed, refused = primary.output["results"]
    assert order["structuredContent"] == {"total": 40, "coupon": None}
    assert (refund["content"], refund["isError"]) == ([{"type": "text", "text": "refund 2"}], False)
    assert label["content"] == [server.PIXEL, server.FILE]
    assert failed["isError"] is True
    assert refused == "MCPError: No such warehouse."
    assert candidate.output == primary.output
    assert [step.source for step in candidate.steps] == ["recorded"] * 5


def test_a_candidate_in_a_sandbox_gets_descriptors_and_needs_no_mcp(play, shop, sandboxed):  # noqa: F811
    source = f"""
        async def run(tools):
            results = [(await tools.acall_all([call], return_exceptions=True))[0] for call in {EVERY_KIND}]
            assert "mcp" not in sys.modules
            told = [f"{{type(each).__name__}}: {{each}}" if isinstance(each, Exception) else each for each in results]
            return {{"schemas": tools.schemas("anthropic"), "results": told}}
    """
    primary, candidate = play(scripted(*EVERY_KIND), sandboxed(source, timeout=120), read=["lookup"])
    assert (candidate.error, candidate.output) == (None, primary.output)
    assert shop.calls == EVERY_KIND


def test_a_read_only_hint_suggests_a_read_and_grants_none(play, shop, caplog):
    peek = ("peek", {"self": "x"})
    primary, candidate = play(scripted(peek), scripted(peek, peek))
    assert shop.calls == [peek]
    assert (primary.steps[0].side_effect, candidate.stopped) == ("write", "new_write")
    assert "read=['lookup', 'peek']" in caplog.text


def test_a_named_read_that_the_server_calls_a_write_is_warned_of(play, caplog):
    play(scripted(), scripted(), read=["refund"])
    assert "read= has ['refund']" in caplog.text
    assert "read=[" not in caplog.text


def test_a_new_read_goes_to_its_shadow_and_never_to_the_server(play, shop):
    _, candidate = play(scripted(), scripted(LOOKUP), read=["lookup"])
    assert candidate.stopped == "unrecorded_read"
    _, candidate = play(scripted(), scripted(LOOKUP), read=["lookup"], shadow={"lookup": lambda order: {"id": order}})
    assert candidate.output["results"] == [{"id": "17"}]
    assert shop.calls == []


def test_a_cosmetic_argument_makes_no_new_write_and_another_one_does(play, shop):
    options = {"high_risk": ["refund"], "cosmetic": {"refund": ["note"]}}
    _, candidate = play(scripted(REFUND), scripted(("refund", REFUND[1] | {"note": "ripped"})), **options)
    assert (candidate.stopped, candidate.steps[0].source) == (None, "recorded")
    _, candidate = play(scripted(REFUND), scripted(("refund", REFUND[1] | {"amount": 400})), **options)
    assert (candidate.stopped, candidate.steps[0].risk) == ("new_write", "high")
    assert shop.calls == [REFUND, REFUND]


def test_an_unordered_list_in_another_order_makes_no_new_write(play, shop, server):
    shop.tools.append(server.tool("ship", orders="array"))
    first, second = (("ship", {"orders": each}) for each in (["17", "18"], ["18", "17"]))
    _, candidate = play(scripted(first), scripted(second), unordered={"ship": ["orders"]})
    assert (candidate.stopped, candidate.steps[0].source, shop.calls) == (None, "recorded", [first])


def test_invalid_arguments_and_omitted_tools_do_not_reach_the_server(play, shop):
    primary, _ = play(scripted(("refund", {"amount": "40"}), ("label", {})), scripted(), omit=["label"])
    assert [each.partition(":")[0] for each in primary.output["results"]] == ["Denied", "Denied"]
    assert shop.calls == []


@pytest.fixture
def offered(make_shadow):
    def names(tools):
        return [each["name"] for each in tools.schemas("anthropic")]

    return lambda tools: make_shadow(tools=tools, allow_unverified=True, sample_rate=0).wrap(names)()


async def enter(connection):
    async with connection:
        pass


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"read": ["lokup"]}, "read names 'lokup'.*Did you mean 'lookup'"),
        ({"high_risk": ["zzz"]}, "It has: lookup, refund, peek, label, broken"),
        ({"omit": ["lable"]}, "Did you mean 'label'"),
        ({"cosmetic": {"refnd": ["note"]}}, "Did you mean 'refund'"),
        ({"cosmetic": {"refund": ["nte"]}}, "cosmetic names 'nte'"),
        ({"cosmetic": ["note"]}, "must be a mapping"),
        ({"unordered": {"refnd": ["note"]}}, "Did you mean 'refund'"),
        ({"unordered": {"refund": ["note"]}}, "unordered names 'note', which is not a list"),
        ({"unordered": ["note"]}, "must be a mapping"),
        ({"read": ["refund"], "unordered": {"refund": []}}, "unordered is for writes"),
        ({"read": "lookup"}, "must be a list"),
        ({"read": ["refund"], "high_risk": ["refund"]}, "high_risk is for writes"),
        ({"shadow": {"peek": print}}, "shadow is for reads"),
    ],
)
def test_a_mistaken_option_is_named_and_registers_nothing(connect, offered, options, message):
    tools = sl.Tools()
    with pytest.raises((TypeError, ValueError), match=message):
        run(enter(connect(tools, **options)))
    assert offered(tools) == []


def test_a_list_without_an_end_is_refused(connect, shop):
    shop.endless = True
    with pytest.raises(sl.ShadowlaneError, match="repeats a page"):
        run(enter(connect(sl.Tools())))


def test_a_schema_that_cannot_be_used_names_the_way_out(connect, shop):
    shop.tools[3].input_schema["properties"] = {"size": {"$ref": "#/$defs/absent"}}
    with pytest.raises(TypeError, match=r"omit=\['label'\]"):
        run(enter(connect(sl.Tools())))
    run(enter(connect(sl.Tools(), omit=["label"])))


def test_writes_that_come_after_the_shadow_still_need_isolation(connect, make_shadow):
    unenforced = sl.Candidate(lambda **_: None, sandbox=sl.Sandbox(enforce=False))
    make_shadow(unenforced, tools=(tools := sl.Tools()), allow_unverified=False)
    with pytest.raises(ValueError, match="only an enforced sandbox"):
        run(enter(connect(tools, read=["lookup", "peek"])))


def test_calls_fail_between_connections_and_a_new_one_brings_its_own_list(connect, make_shadow, shop, server, offered):
    from shadowlane.integrations.mcp import connected

    tools, later = sl.Tools(), server.Shop()
    later.tools = [later.tools[0], server.tool("track")]
    agent = make_shadow(tools=tools, allow_unverified=True, sample_rate=0).wrap(scripted(LOOKUP))

    async def main():
        from mcp import Client

        before = await agent()
        await enter(connect(tools))
        between = await agent()
        async with Client(later.server) as client, connected(tools, client.session):
            await agent()
        return before["results"] + between["results"]

    assert run(main()) == [
        "Denied: There is no tool named lookup.",
        "ConnectionError: lookup was not run: its MCP server is not connected.",
    ]
    assert (shop.calls, later.calls, offered(tools)) == ([], [LOOKUP], ["lookup", "track"])


def test_two_open_servers_need_a_prefix(connect, make_shadow, shop, server, offered):
    tools, other = sl.Tools(), server.Shop()
    agent = make_shadow(tools=tools, allow_unverified=True, sample_rate=0).wrap(scripted(("eu_lookup", LOOKUP[1])))

    async def main(**options):
        async with connect(tools), connect(tools, other.server, read=["lookup"], **options):
            await agent()

    with pytest.raises(ValueError, match="pass prefix="):
        run(main())
    run(main(prefix="eu_"))
    assert (shop.calls, other.calls) == ([], [LOOKUP])
    assert offered(tools) == NAMES + [f"eu_{name}" for name in NAMES]


def test_a_candidate_cannot_connect(play):
    from shadowlane.integrations.mcp import connected

    async def candidate(tools):
        await enter(connected(sl.Tools(), None))

    _, candidate = play(scripted(), candidate)
    assert (candidate.error.type, candidate.effects.blocked) == ("Denied", ["tool:mcp.connected"])


def test_without_the_package_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    monkeypatch.delitem(sys.modules, "shadowlane.integrations.mcp", raising=False)
    with pytest.raises(sl.ShadowlaneError, match=r"\[mcp\]"):
        importlib.import_module("shadowlane.integrations.mcp")


@pytest.mark.usefixtures("enforceable")
def test_the_example_shadows_in_a_sandbox_with_ten_changed_lines(monkeypatch, capfd, store):
    before, after = ((EXAMPLE / name).read_text().splitlines() for name in ("before.py", "after.py"))
    assert len([line for line in difflib.ndiff(before, after) if line[0] == "+" and line[1:].strip()]) <= 10
    monkeypatch.syspath_prepend(EXAMPLE)
    real = sl.Shadow
    monkeypatch.setattr(sl, "Shadow", lambda *args, **more: real(*args, **more, store=store, drain_timeout=150))
    runpy.run_path(EXAMPLE / "before.py", run_name="__main__")
    runpy.run_path(EXAMPLE / "after.py", run_name="__main__")["shadow"].close()
    assert capfd.readouterr().out == "Refunded 40 in refund number 1.\n" * 2
    [candidate] = store.records[0].candidates
    assert (candidate.stopped, candidate.steps[1].args["amount"], candidate.steps[1].risk) == ("new_write", 20, "high")
