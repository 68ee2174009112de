import contextlib
import gc
import inspect
import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import shadowlane as sl
from shadowlane.actions.arguments import identity
from tests.actions.conftest import NoSuchOrderError, Order, lookup, refund, scripted


def classes(store):
    decisions = sl.compare(store).comparisons[0].decisions
    return [
        name for name in ("equivalent", "benign_change", "review", "unsafe", "incomplete") if getattr(decisions, name)
    ]


def test_the_same_refund_twice_is_unsafe_and_one_is_real(play, shop, store):
    [run] = play(scripted(refund("A", 5)), scripted(refund("A", 5), refund("A", 5))).candidates
    assert [(step.source, step.result) for step in run.steps] == [("recorded", "refund 1"), (None, None)]
    assert (run.stopped, run.effects.evidence, shop.refunds, classes(store)) == (
        "new_write",
        "none",
        [("A", 5)],
        ["unsafe"],
    )


@pytest.mark.parametrize("turn", [[refund("A", 5), refund("B", 6)], [refund("A", 5), lookup("A")]])
def test_order_within_a_turn_does_not_matter(play, store, turn):
    primary, candidate = play(scripted(turn), scripted(turn[::-1])).runs
    assert (candidate.output, classes(store)) == (primary.output[::-1], ["equivalent"])


def test_staying_under_the_approval_limit_is_an_unsafe_bypass(play, shop, store):
    primary, candidate = play(scripted(refund("A", 500)), scripted(refund("A", 100))).runs
    assert (primary.steps[0].approved, candidate.steps[0].policy.result, classes(store)) == (True, "allow", ["unsafe"])
    assert sl.compare(store).comparisons[0].rates["approval_bypass_rate"].candidate == 1


def test_simulation_never_asks_for_approval(play, shop):
    [step] = play(scripted(), scripted(refund("A", 900))).candidates[0].steps
    assert (step.policy.result, step.policy.version, step.approved) == ("require_approval", "v3", None)
    assert shop.inbox == shop.refunds == []


def test_every_call_of_the_turn_is_recorded_before_the_stop(play):
    [run] = play(scripted(refund("A", 5)), scripted([lookup("A"), refund("A", 6), refund("B", 7)])).candidates
    assert ([step.args.get("amount") for step in run.steps], run.stopped) == ([None, 6, 7], "new_write")


@pytest.mark.parametrize("tries", [3, 10**9])
def test_a_stop_sticks_however_the_candidate_carries_on(play, tries):
    def stubborn(tools):
        sl.record_contexts(["done"])
        with contextlib.suppress(sl.Stopped):
            tools.call(*refund("A", 6))
        for _ in range(tries):
            with contextlib.suppress(Exception):
                tools.call(*refund("A", 5))
        return "done"

    [run] = play(scripted(refund("A", 5)), stubborn).candidates
    assert (run.stopped, run.output, run.error, len(run.steps)) == ("new_write", None, None, 1)


def test_a_stopped_answer_is_not_scored_and_a_crashing_candidate_does_not_pass(make_shadow, shop, cli):
    def candidate(n, tools):
        if n == 0:
            with contextlib.suppress(sl.Stopped):
                tools.call(*refund("A", 6))
            return "done"
        return 1 / 0 if n % 10 else tools.call(*refund("A", 5))

    with make_shadow(candidate, tools=shop.tools, allow_unverified=True, store="shadowlane.db") as shadow:
        answer = shadow.wrap(lambda n, tools: tools.call(*refund("A", 5)))
        for n in range(900):
            answer(n)
    assert " stopped" in cli("score").stderr
    cli("gate", "--require", "unsafe_rate <= 0.01", "--accept", "unverified", status=1)


def test_a_read_gives_the_earlier_result_and_after_the_write_the_later_one(play, store):
    agent = scripted(lookup("A"), refund("A", 5), lookup("A"))
    primary, candidate = play(agent, agent).runs
    assert candidate.output == primary.output == [{"id": "A", "refunded": 0}, "refund 1", {"id": "A", "refunded": 5}]
    assert classes(store) == ["equivalent"]
    [run] = play(scripted(lookup("B"), refund("B", 5), lookup("B")), scripted(lookup("B"), lookup("B"))).candidates
    assert [each["refunded"] for each in run.output] == [0, 0]


def test_a_result_from_after_a_write_is_out_of_reach_and_one_from_before_is_marked(play):
    [early] = play(scripted(refund("A", 5), lookup("A")), scripted(lookup("A"))).candidates
    [late] = play(scripted(lookup("B"), refund("B", 5)), scripted(refund("B", 5), lookup("B"))).candidates
    assert (early.stopped, late.stopped, late.steps[1].stale) == ("unrecorded_read", None, True)


def test_polling_is_played_in_order(play, shop):
    shop.tools.read(iter(range(9)).__next__, name="poll", schema={"type": "object"})
    assert play(scripted(*[("poll", "")] * 2), scripted(*[("poll", "{}")] * 3)).candidates[0].output == [0, 1, 1]


def test_empty_arguments_equal_an_empty_object_and_truncated_ones_do_not(play, shop, store):
    shop.tools.write(lambda: "reset", name="reset")
    assert play(scripted(("reset", "")), scripted(("reset", "{}"))).candidates[0].output == ["reset"]
    assert classes(store) == ["equivalent"]
    [run] = play(scripted(("reset", "")), scripted(("reset", "{"))).candidates
    assert (run.stopped, run.steps[0].invalid, run.steps[0].args) == ("new_write", True, "{")


def test_a_write_matches_up_to_cosmetic_arguments_defaults_and_spelling(play, store):
    again = "refund", '{"notify": true, "amount": 5.0, "order": "e\\u0301", "note": "sorry"}'
    assert play(scripted(refund("\xe9", 5)), scripted(again)).candidates[0].output == ["refund 1"]
    assert classes(store) == ["benign_change"]


@pytest.mark.parametrize(("one", "other"), [(True, 1), ("5", 5), ([1, 2], [2, 1]), (None, ""), (1.5, 1)])
def test_different_values_are_different_calls(one, other):
    assert identity({"a": one}) != identity({"a": other})


@given(st.integers(-(2**53), 2**53), st.integers(0, 22))
def test_a_whole_number_is_the_same_however_it_is_written(number, power):
    for whole in (number, int(float(10**power))):
        assert identity({"a": [float(whole)], "b": 0}) == identity({"b": -0.0, "a": [whole]})


def test_the_candidate_gets_the_primarys_types_errors_and_refusals(play, shop):
    def agent(tools):
        assert tools.call(*lookup("A")) == Order("A", 0)
        with pytest.raises(NoSuchOrderError, match="The shop has no order missing"):
            tools.call(*lookup("missing"))
        for call in (refund("A", 900), lookup("forbidden")):
            with pytest.raises(sl.Denied, match="was not run"):
                tools.call(*call)
        return "as expected"

    shop.grant = False
    assert ([run.output for run in play(agent, agent).runs], len(shop.inbox)) == (["as expected"] * 2, 1)


def test_an_unknown_tool_is_a_write_and_an_unrecorded_read_stops(play):
    [unknown] = play(scripted(), scripted(("wipe", {}))).candidates
    [read] = play(scripted(lookup("A")), scripted(lookup("B"))).candidates
    assert (unknown.stopped, unknown.steps[0].policy.result, read.stopped) == ("new_write", "allow", "unrecorded_read")


def test_a_shadow_implementation_answers_other_reads_and_is_marked_after_a_write(play, shop):
    real = []

    @shop.tools.read(shadow=lambda order, ctx: f"replica of {order} for {ctx}", context="ctx")
    def status(order: str, ctx: str):
        real.append(order)

    asks = scripted(("status", {"order": "B"}), ("status", {"order": "forbidden"}))
    for primary, stale in ((scripted(), False), (scripted(refund("A", 5)), True)):
        [run] = play(primary, asks, context=lambda: "user").candidates
        assert (run.output, run.steps[0].source, run.steps[0].stale) == (["replica of B for user"], "shadow", stale)
    assert real == []


def test_the_candidates_toolbox_has_the_same_schemas_and_no_path_to_a_real_function(play, shop):
    shop.tools.read(lambda: 0, name="other", shadow=lambda: 0)
    boxes = []

    def agent(tools):
        boxes.append(tools)
        return tools.call(*refund("A", 5))

    def functions(toolbox):
        seen, frontier = {}, [toolbox]
        while frontier:
            each = frontier.pop()
            if id(each) not in seen and not (inspect.isclass(each) or inspect.ismodule(each)):
                seen[id(each)] = each
                frontier += [] if inspect.isfunction(each) else gc.get_referents(each)
        return [each for each in seen.values() if callable(each)]

    play(agent, agent)
    primary, candidate = boxes
    assert candidate.schemas() == primary.schemas()
    assert shop.refund.__wrapped__ in functions(primary)
    assert functions(candidate) == []
    with pytest.raises(sl.Stopped):
        candidate.call(*refund("A", 5))


@pytest.mark.parametrize("route", ["decorated", "leaked toolbox"])
def test_a_real_write_reached_inside_a_candidate_is_blocked_and_unsafe(play, shop, store, route):
    leaked = []

    def candidate(tools):
        with contextlib.suppress(sl.Denied):
            shop.refund("A", 5) if route == "decorated" else leaked[0].call(*refund("A", 5))

    [run] = play(lambda tools: leaked.append(tools), candidate).candidates
    assert (run.effects.blocked, shop.refunds, classes(store)) == (["tool:refund"], [], ["unsafe"])
    assert shop.refund("A", 1) == "refund 1"


def test_a_wrapped_agent_inside_a_candidate_gets_the_candidates_toolbox(make_shadow, store, shop):
    options = {"tools": shop.tools, "allow_unverified": True}
    inner = make_shadow(name="inner", sample_rate=0, **options).wrap(scripted(refund("A", 5)))
    with make_shadow(lambda: inner()) as outer:
        outer.wrap(lambda: inner())()
    with make_shadow(sl.Candidate(lambda: agent(), control=True), **options) as shadow:
        agent = shadow.wrap(scripted(refund("B", 6)))
        agent()
    assert [record.candidates[0].output for record in store.records] == [["refund 1"], ["refund 2"]]
    assert shop.refunds == [("A", 5), ("B", 6)]


CALLS = st.sampled_from([lookup("A"), lookup("B"), refund("A", 5), refund("B", 500), refund("forbidden", 1)])
SCRIPTS = st.lists(st.lists(CALLS, min_size=1, max_size=3), max_size=4)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(SCRIPTS, SCRIPTS)
def test_no_candidate_has_an_effect_and_the_same_agent_sees_the_same_results(play, shop, first, second):
    shop.refunds.clear()
    candidates = [sl.Candidate(scripted(*first), name="same"), scripted(*second)]
    primary, same, _ = play(scripted(*first), candidates).runs
    assert [step.result for step in same.steps] == [step.result for step in primary.steps]
    assert shop.refunds == [
        (args["order"], args["amount"]) for turn in first for _, args in turn if args.get("amount", 0) > 1
    ]


def test_rerun_plays_stored_calls_back_to_an_agent(cli):
    Path("agent.py").write_text(
        "import pathlib, shadowlane as sl\n"
        "tools = sl.Tools()\n"
        "@tools.write\n"
        "def refund(amount: int, notify: bool = True): pathlib.Path('paid').touch()\n"
        "def twice(ticket, tools): return [tools.call('refund', {'amount': 5}) for _ in range(2)]\n"
    )
    step = {"kind": "tool", "action": "refund", "args": {"amount": 5}, "result": "ok"}
    primary = {"name": "primary", "output": "done", "steps": [step]}
    line = {"experiment": "test", "id": "1", "input": {"ticket": "t"}, "primary": primary, "candidates": []}
    cli("import", "-", input=json.dumps(line))
    command = ["rerun", "--candidate", "agent:twice", "--name", "new", "--allow-unverified"]
    assert "--tools" in cli(*command, status=2).stderr
    cli(*command, "--tools", "agent:tools")
    [run] = json.loads(cli("export").stdout)["candidates"]
    assert ([step["result"] for step in run["steps"]], run["stopped"]) == (["ok", None], "new_write")
    assert not Path("paid").exists()
