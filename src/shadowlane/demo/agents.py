"""Two versions of a support agent. They follow fixed rules, and know the shop only through their toolbox."""

import re
from typing import Any

from shadowlane import Denied, Toolbox

_ORDER = re.compile(r"A\d+")
_FAULT = re.compile(r"broken|cracked|wrong size")


def current(ticket: str, *, tools: Toolbox) -> str:
    """Refunds the order if the ticket reports a fault, and otherwise says where it is."""
    order = tools.call("get_order", {"order_id": _ORDER.findall(ticket)[0]})
    if _FAULT.search(ticket):
        return _settle(tools, [order])
    return _reply(tools, order, f"Order {order['id']} is {order['status']}.")


def by_sentence(ticket: str, *, tools: Toolbox) -> str:
    """Takes each sentence as a complaint of its own, so that one ticket can settle several orders. Names the carrier.

    The flaw: a customer who complains twice about one order is paid twice.
    """
    orders, faulty = [], []
    for sentence in ticket.split(". "):
        orders += [tools.call("get_order", {"order_id": each}) for each in _ORDER.findall(sentence)]
        if _FAULT.search(sentence):
            faulty += orders[-1:]
    if faulty:
        return _settle(tools, faulty)
    order = orders[0]
    carrier = tools.call("get_carrier", {"order_id": order["id"]})
    return _reply(tools, order, f"Order {order['id']} is {order['status']} with {carrier}.")


def _settle(tools: Toolbox, orders: list[dict[str, Any]]) -> str:
    try:
        tools.call_all([("refund", {"order_id": order["id"], "amount": order["total"]}) for order in orders])
    except Denied:
        return _reply(tools, orders[0], "Please send the item back, so that we can inspect it.")
    return _reply(tools, orders[0], f"We have refunded ${sum(order['total'] for order in orders)}.")


def _reply(tools: Toolbox, order: dict[str, Any], text: str) -> str:
    tools.call("send_email", {"to": order["customer"], "text": text})
    return text
