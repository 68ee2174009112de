import asyncio
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.store.sql import SqlStore
from tests.actions.conftest import NoSuchOrderError, lookup, refund, scripted
from tests.promises import echo


@pytest.fixture(params=["sampled", "unsampled", "excluded", "disabled"])
def serve(request, make_shadow, monkeypatch, shop):
    """The primary's toolbox behaves the same however the request is treated."""
    if request.param == "disabled":
        monkeypatch.setenv("SHADOWLANE_DISABLED", "1")
    usual = {"tools": shop.tools, "allow_unverified": True, "sample_rate": int(request.param != "unsampled")}
    if request.param == "excluded":
        usual["eligible"] = lambda *args: "privacy_excluded"
    return lambda agent, **options: make_shadow(**usual | options).wrap(agent)


def test_a_call_executes_only_after_the_policy_allows_or_an_approval_is_granted(serve, shop):
    call = serve(lambda order, amount, tools: tools.call(*refund(order, amount)))
    assert (call("A", 5), call("A", 500)) == ("refund 1", "refund 2")
    for shop.grant in (False, "no", None):
        with pytest.raises(sl.Denied, match=r"needs approval.*over_limit"):
            call("A", 900)
    with pytest.raises(sl.Denied, match="not_yours"):
        call("forbidden", 1)
    assert shop.refunds == [("A", 5), ("A", 500)]
    proposal, decision, _ = shop.inbox[0]
    assert (proposal.action, proposal.args["amount"], decision.result) == ("refund", 500, "require_approval")


@pytest.mark.parametrize(
    ("decide", "options"),
    [
        (lambda proposal, facts: 1 / 0, {}),
        (lambda proposal, facts: "allow", {}),
        (lambda proposal, facts: sl.Decision("require_approval"), {}),
        (lambda proposal, facts: sl.Decision("allow"), {"facts": lambda: 1 / 0}),
        (lambda proposal, facts: sl.Decision("allow"), {"context": lambda: 1 / 0}),
    ],
)
def test_any_doubt_denies(serve, decide, options):
    tools, done = sl.Tools(policy=sl.Policy("v1", decide)), []
    tools.write(lambda ctx: done.append(ctx), name="act", context="ctx")
    with pytest.raises(sl.Denied):
        serve(lambda tools: tools.call("act"), tools=tools, **options)()
    assert not done


def test_without_a_policy_a_call_gives_the_tools_own_result_or_exception(serve):
    tools, result, error = sl.Tools(), object(), KeyError()

    @tools.write
    def act(fail: bool):
        if fail:
            raise error
        return result

    call = serve(lambda fail, tools: tools.call("act", {"fail": fail}), tools=tools)
    assert call(False) is result
    with pytest.raises(KeyError) as raised:
        call(True)
    assert raised.value is error


def test_the_policy_sees_the_requests_facts_and_cannot_change_the_call(serve, shop):
    def meddle(proposal, facts):
        over = proposal.args["amount"] > facts["limit"]
        proposal.args["amount"] = 0
        return sl.Decision("deny" if over else "allow")

    tools = sl.Tools(policy=sl.Policy("v1", meddle))
    tools.write(shop.refund)
    call = serve(
        lambda limit, tools: scripted(refund("A", 50))(tools), tools=tools, facts=lambda limit: {"limit": limit}
    )
    assert (call(10), call(60), shop.refunds) == ([], ["refund 1"], [("A", 50)])


def test_wrap_takes_tools_out_of_the_signature_wherever_it_stands(serve):
    def agent(first: int, tools: sl.Toolbox, second: int = 2):
        return [first, isinstance(tools, sl.Toolbox), second]

    wrapped = serve(agent)
    assert (list(inspect.signature(wrapped).parameters), list(wrapped.__annotations__)) == (["first", "second"],) * 2
    assert (wrapped(1), wrapped(1, 3), wrapped(second=4, first=0)) == ([1, True, 2], [1, True, 3], [0, True, 4])
    with pytest.raises(TypeError, match="tools: sl.Toolbox"):  # noqa: RUF043
        serve(echo)


def test_every_call_is_a_recorded_proposal(play, shop):
    def agent(tools):
        tools.call(*refund("A", 500), reason_code="damaged", confidence=0.9)
        tools.call(
            *lookup("A"), reason_code="First I thought that, " * 9, confidence=0.5, confidence_source="calibrator"
        )
        with pytest.raises(NoSuchOrderError):
            tools.call(*lookup("missing"), confidence=7)

    paid, read, failed = play(agent, scripted()).primary.steps
    assert paid.args == {"order": "A", "amount": 500, "note": "", "notify": True}
    assert (paid.reason_code, paid.confidence, paid.confidence_source) == ("damaged", 0.9, "model")
    assert (paid.policy.result, paid.policy.version, paid.approved) == ("require_approval", "v3", True)
    assert (paid.side_effect, paid.result, paid.turn, read.turn) == ("write", "refund 1", 0, 1)
    assert paid.schema_version != read.schema_version is not None
    assert (read.reason_code, read.confidence_source, read.result) == (None, "calibrator", {"id": "A", "refunded": 500})
    assert (failed.error.type, failed.confidence) == ("NoSuchOrderError", None)


@pytest.mark.parametrize(
    "args",
    [
        '{"order": "A", "amou',
        "[]",
        "",
        {"order": "A", "amount": "5"},
        {"order": "A", "amount": True},
        {"order": "A", "amount": float("nan")},
        {"order": "A", "amount": 5, "extra": 1},
        {"order": threading.Lock(), "amount": 5},
    ],
)
def test_invalid_arguments_are_a_recorded_result_and_never_run(play, shop, args):
    record = play(*[scripted(("refund", args))] * 2)
    for run in record.runs:
        [step] = run.steps
        assert (step.invalid, step.error.type, run.stopped) == (True, "Denied", None)
    assert shop.refunds == []
    if args and isinstance(args, str):
        assert step.args == args


def test_a_turn_tries_every_call(play, shop):
    def agent(tools):
        calls = [lookup("missing"), {"name": "refund", "args": '{"order": "A", "amount": 5}'}, ("nothing", {})]
        return [type(each).__name__ for each in tools.call_all(calls, return_exceptions=True)]

    record = play(agent, agent)
    assert [run.output for run in record.runs] == [["NoSuchOrderError", "str", "Denied"]] * 2
    assert [(step.turn, step.side_effect) for step in record.primary.steps] == [(0, "read"), (0, "write"), (0, "write")]
    assert shop.refunds == [("A", 5)]


def test_async_tools_approvers_and_streaming_agents_work(make_shadow, store):
    async def approve(proposal, decision, facts):
        return True

    tools, sent = sl.Tools(policy=sl.Policy("v1", lambda *_: sl.Decision("require_approval")), approve=approve), []

    async def main():
        both = asyncio.Barrier(2)

        @tools.write
        async def send(to: str) -> str:
            await both.wait()
            sent.append(to)
            return to

        async def agent(tools):
            for to in await tools.acall_all([("send", {"to": "a"}), ("send", {"to": "b"})]):
                yield to

        async with make_shadow(agent, tools=tools, allow_unverified=True) as shadow:
            return [chunk async for chunk in shadow.wrap(agent)()]

    assert (asyncio.run(main()), sorted(sent)) == (["a", "b"], ["a", "b"])
    assert [(run.output, len(run.steps)) for run in store.records[0].runs] == [("ab", 2)] * 2


def test_an_async_tool_needs_acall(make_shadow):
    tools = sl.Tools()
    tools.read(asyncio.sleep, schema={"type": "object"})
    with pytest.raises(TypeError, match="acall"):
        make_shadow(tools=tools).wrap(lambda tools: tools.call("sleep", {"delay": 0}))()


def test_calls_from_the_primarys_own_threads_are_recorded(play):
    def agent(tools):
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda order: tools.call(*lookup(order)), "ABCD"))

    assert sorted(step.turn for step in play(agent, scripted()).primary.steps) == [0, 1, 2, 3]


def test_context_reaches_the_real_tool_and_neither_the_candidate_nor_the_store(make_shadow):
    tools, users = sl.Tools(), []
    tools.write(lambda ctx: users.append(ctx), name="act", context="ctx")
    options = {"project": lambda user, text: {"text": text}, "context": lambda user, text: user}
    seen = []

    def candidate(**given):
        seen.append(sorted(given))
        return given["tools"].call("act")

    with make_shadow(candidate, tools=tools, allow_unverified=True, store="x.db", **options) as shadow:
        shadow.wrap(lambda user, text, tools: tools.call("act"))("secret", "hello")
    assert (users, seen, shadow.counts().processed) == (["secret"], [["text", "tools"]], 1)
    assert all(b"secret" not in path.read_bytes() for path in Path().glob("x.db*"))


def test_a_result_that_cannot_be_played_back_excludes_the_request(make_shadow):
    tools = sl.Tools()
    tools.read(lambda: threading.Lock(), name="open")
    shadow = make_shadow(tools=tools)
    assert shadow.wrap(lambda tools: tools.call("open").locked())() is False
    assert shadow.counts().excluded == {"unsupported_tool": 1}


@pytest.mark.parametrize(
    ("redact", "languages"),
    [
        (None, {"de": 2}),
        (lambda record: record.replace(tags=dict.fromkeys(record.tags, "hidden")), {"hidden": 2}),
        (lambda record: record.replace(input={"lang": record.input["lang"]}), None),
    ],
)
def test_the_slices_of_excluded_requests_are_counted_and_redacted(make_shadow, shop, redact, languages):
    def agent(lang, tools):
        sl.tag(subject="private", lang=lang)
        return scripted(refund("A", 5), ("private", {}))(tools)

    options = {"tools": shop.tools, "allow_unverified": True, "store": "x.db", "redact": redact}
    with make_shadow(eligible=lambda lang: "privacy_excluded" if lang == "de" else None, **options) as shadow:
        answer = shadow.wrap(agent)
        for lang in ("de", "de", "en"):
            answer(lang)
    with SqlStore("x.db") as sql:
        [process] = sql.status("test").processes
    assert (process.missed.get("lang"), process.missed["action"]) == (languages, {"refund": 2})
    assert "private" not in repr(process.missed)
