"""An integration tells a model of a refused call, and raises any other error. Both sides must tell them apart alike."""

import pytest

import shadowlane as sl
from shadowlane.actions.descriptor import Call
from shadowlane.actions.toolbox import answers_of, at_once
from tests.sandbox.conftest import sandboxed  # noqa: F401

CALLS = [
    (name, args)
    for name in ("lookup", "refund")
    for args in ({"amount": 1}, {"amount": "much"}, {"amount": 900}, {"amount": 13})
]
SOURCE = f"""
    from shadowlane.actions.descriptor import Call
    from shadowlane.actions.toolbox import answers_of, at_once

    def run(tools):
        return [each.refusal for each in at_once(answers_of(tools, [Call(*call) for call in {CALLS}], can_wait=False))]
"""


def agent(tools):
    return [each.refusal for each in at_once(answers_of(tools, [Call(*call) for call in CALLS], can_wait=False))]


def tool_named(name):
    def tool(amount: int) -> int:
        if amount == 13:
            raise sl.Denied(f"{name} was not run: the tool itself says so.")
        return amount

    return tool


@pytest.mark.parametrize("where", ["process", pytest.param("sandbox", marks=pytest.mark.sandbox)])
def test_both_sides_know_which_calls_the_toolbox_refused(where, request, make_shadow, store):
    policy = sl.Policy("v1", lambda proposal, facts: sl.Decision("deny" if proposal.args["amount"] > 100 else "allow"))
    tools = sl.Tools(policy=policy)
    tools.read(tool_named("lookup"), name="lookup")
    tools.write(tool_named("refund"), name="refund")
    candidate = agent if where == "process" else request.getfixturevalue("sandboxed")(SOURCE)
    with make_shadow(candidate, tools=tools, allow_unverified=where == "process") as shadow:
        shadow.wrap(agent)()
    assert [run.output for run in store.records[0].runs] == [[None, "invalid", "denied", None] * 2] * 2
