"""The guide to a new agent, with the default sandbox: it fails, is fixed, and then needs more traffic."""

import re
from importlib import import_module
from pathlib import Path

import pytest

from tests.docs import shop
from tests.docs.guides import ONE_CHILD, play, quotes
from tests.docs.pages import runs

BACKEND = """
refunded = []

def get_order(order_id):
    return {"id": order_id, "total": 20.0}

def refund(order_id, amount):
    refunded.append(int(order_id))
    return "Refunded."
"""
TICKETS = ("Order {} arrived broken.", "Where is order {}?", "Order {} is late.")


def model(request):
    prompt, ticket, *later = (message["content"] for message in request["messages"])
    order = {"order_id": re.search(r"\d+", ticket)[0]}
    if not later:
        return "", [("get_order", order)]
    if len(later) == 2 and ("broken" in ticket or ("late" in ticket and "happy" in prompt)):
        return "", [("refund", order | {"amount": 20.0})]
    return "Thank you for writing.", []


@pytest.mark.usefixtures("enforceable")
@runs("docs/guides/new-agent.md")
def test_an_agent_that_refunds_too_much_fails_and_pays_nothing(page, provider):
    play(provider, model)
    page.swaps |= ONE_CHILD
    assert "Sandbox: enforced" in page.sh("doctor")[-1]
    Path("backend.py").write_text(BACKEND)
    _, support, _ = (page.save("python") for _ in range(3))
    page.toml()
    service = import_module("service")
    with service.shadow:
        for order in range(60):
            assert service.handle(TICKETS[order % 3].format(order)) == "Thank you for writing."
        assert service.shadow.flush(300)
    quotes(page, page.sh("report")[0])
    quotes(page, page.sh("gate", [1])[0])

    support.write_text(support.read_text().replace("Keep the customer happy.", "Be kind. Refund only broken goods."))
    quotes(page, page.sh("rerun", [0, 3])[1])
    assert {run.effects.evidence for record in shop.stored() for run in record.candidates} == {"enforced"}
    assert import_module("backend").refunded == list(range(0, 60, 3))
