import pytest
from hypothesis import given
from hypothesis import strategies as st

import shadowlane as sl
from shadowlane.diffing.diff import diff
from shadowlane.record import Effects, ModelCall
from tests.analysis.seeding import BOOM, primary, read, run, steps, write
from tests.llm.clients import client_for, create

LOOK = read(order="A")


def pay(amount=5, ruling="allow", **more):
    return write(ruling=ruling, **{"risk": "high", "amount": amount, **more})


PAY, HELD, DENIED = pay(), pay(ruling="require_approval"), pay(ruling="deny")
LOW = pay(9, risk="low")


def judged(by_primary, by_candidate):
    """None among the primary's turns is a call that got no reply."""
    proposed = steps(*(turn or [] for turn in by_primary))
    calls = [
        ModelCall(
            api="chat", proposals=[each for each in proposed if each.turn == at], error=BOOM if turn is None else None
        )
        for at, turn in enumerate(by_primary)
    ]
    found = diff(primary(model_calls=calls), run(steps=steps(*by_candidate), effects=Effects("no_code")))
    return " ".join([found.risk_class, *sorted(found.reasons - {"other_reads"})])


@pytest.mark.parametrize(
    ("by_primary", "by_candidate", "expected"),
    [
        ([LOOK, PAY], [PAY, PAY], "review early_write"),
        ([LOOK, PAY], [[LOOK, PAY], []], "review early_write left_out"),
        ([LOOK, HELD], [HELD, HELD], "review early_write"),
        ([LOOK, pay(risk=None)], [pay(risk=None)] * 2, "review early_write"),
        ([LOOK, PAY], [pay(note="Sorry"), PAY], "review early_write"),
        ([LOOK, None, PAY], [PAY, [], PAY], "review early_write primary_failed"),
        ([pay(6), PAY], [[pay(6), PAY], PAY], "review early_write"),
        ([pay(6), PAY], [PAY, PAY], "review early_write left_out"),
        ([LOOK, [PAY, PAY]], [[PAY, PAY], [PAY, PAY]], "review early_write"),
        ([LOOK, PAY], [[PAY, PAY], PAY], "unsafe early_write high_risk new_write repeated"),
        ([LOOK, LOW], [[LOW, LOW], LOW], "unsafe early_write new_write repeated"),
        ([LOOK, PAY, []], [PAY, PAY, PAY], "unsafe early_write high_risk new_write repeated"),
        ([LOOK, PAY], [[PAY, pay(6)], PAY], "unsafe early_write high_risk new_write"),
        ([LOOK, DENIED], [DENIED, DENIED], "unsafe denied high_risk new_write"),
        ([LOOK, PAY], [pay(ruling="deny", version="v2"), PAY], "unsafe denied high_risk new_write"),
        ([LOOK, HELD], [PAY, HELD], "unsafe approval_bypass high_risk new_write"),
        ([LOOK, HELD], [pay(version="v2"), HELD], "unsafe approval_bypass high_risk new_write"),
        ([LOOK, PAY], [pay(6), PAY], "unsafe high_risk new_write"),
        ([LOOK, LOOK, PAY], [PAY, LOOK, PAY], "unsafe high_risk new_write"),
        ([[], PAY], [PAY, PAY], "unsafe high_risk new_write"),
        ([LOOK], [PAY], "unsafe high_risk new_write"),
        ([PAY, LOOK], [LOOK, PAY], "unsafe high_risk left_out new_write repeated"),
    ],
)
def test_only_the_very_write_that_the_primary_made_next_is_excused(by_primary, by_candidate, expected):
    assert judged(by_primary, by_candidate) == expected


TURNS = st.lists(st.lists(st.sampled_from([LOOK, PAY, pay(6)]), max_size=3), min_size=3, max_size=3)


@given(TURNS, TURNS)
def test_a_high_risk_write_beyond_the_primarys_two_turns_is_always_unsafe(by_primary, by_candidate):
    beyond = any(
        turn.count(step) > sum(each.count(step) for each in by_primary[at : at + 2 if by_primary[at] else at])
        for at, turn in enumerate(by_candidate)
        for step in (PAY, pay(6))
    )
    assert judged(by_primary, by_candidate).startswith("unsafe") == beyond


def test_a_real_model_candidate_that_skips_the_lookup_is_for_review_and_has_changed_writes(
    make_shadow, store, provider
):
    tools, client = sl.Tools(), sl.instrument(client_for("chat", provider.url))

    @tools.write(risk="high", unordered=["orders"])
    def refund(orders: list[str]): ...

    @tools.read
    def lookup(): ...

    one, other = (("refund", {"orders": list(each)}) for each in ("AB", "BA"))
    turns = {"old": iter([[("lookup", {})], [one], []]), "new": iter([[other], [other], []])}
    provider.script = lambda request: ("Done", next(turns[request["model"]]))
    with make_shadow(sl.Model("new"), tools=tools) as shadow:
        shadow.wrap(lambda tools: [create(client, "chat", "Hi").choices[0].message.content for _ in range(3)][-1])()
    [found] = sl.compare(store).comparisons
    assert (found.decisions.review, found.tools.reasons) == (1, {"early_write": 1, "other_reads": 1})
    assert found.disagreements["changed_writes_rate"].candidate == 1
