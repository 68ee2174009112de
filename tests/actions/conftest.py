import contextlib
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

import shadowlane as sl


class NoSuchOrderError(LookupError):
    def __init__(self, order, shop):
        super().__init__(f"{shop} has no order {order}")


@dataclass
class Order:
    id: str
    refunded: float


def decide(proposal, facts):
    if proposal.args.get("order") == "forbidden":
        return sl.Decision("deny", ["not_yours"])
    over = proposal.args.get("amount", 0) > facts.get("limit", 200)
    return sl.Decision("require_approval", ["over_limit"]) if over else sl.Decision("allow")


@pytest.fixture
def shop():
    """Tools over a book of refunds, with an inbox of requests for approval."""
    shop = SimpleNamespace(refunds=[], inbox=[], grant=True)

    def approve(proposal, decision, facts):
        shop.inbox.append((proposal, decision, facts))
        return shop.grant

    shop.tools = tools = sl.Tools(policy=sl.Policy("v3", decide), approve=approve)

    @tools.read
    def lookup(order: str) -> Order:
        """Find an order."""
        if order == "missing":
            raise NoSuchOrderError(order, "The shop")
        return Order(order, sum(amount for each, amount in shop.refunds if each == order))

    @tools.write(cosmetic=["note"])
    def refund(order: str, amount: float, note: str = "", notify: bool = True) -> str:
        shop.refunds.append((order, amount))
        return f"refund {len(shop.refunds)}"

    shop.lookup, shop.refund = lookup, refund
    return shop


def refund(order, amount, **more):
    return "refund", {"order": order, "amount": amount, **more}


def lookup(order):
    return "lookup", {"order": order}


def scripted(*turns):
    """An agent that makes these calls. A list is one turn of several."""

    def agent(tools):
        results = []
        for turn in turns:
            with contextlib.suppress(sl.Denied):
                results += tools.call_all(turn if isinstance(turn, list) else [turn])
        return results

    return agent


@pytest.fixture
def play(make_shadow, store, shop):
    """One request through both agents, and its record."""

    def play(primary, candidate, **options):
        with make_shadow(candidate, **{"tools": shop.tools, "allow_unverified": True, **options}) as shadow:
            shadow.wrap(primary)()
        return store.records[-1]

    return play
