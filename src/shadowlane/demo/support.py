"""Support tickets, answered by an agent that pays refunds and sends emails."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from shadowlane import Candidate, Record, Shadow
from shadowlane.demo import agents
from shadowlane.demo.shop import ORDERS, Shop

EXPERIMENT = "demo-agent"

_WORDINGS = [
    "Order {} arrived broken.",
    "Where is order {}?",
    "Hello. I got the wrong size in order {}. Please refund it.",
    "Has order {} left yet? I need it by Friday.",
    "The lid in order {} is cracked.",
    "I have just opened order {}. The lamp is broken.",
    "Any news of order {}?",
    "The vase in order {} is broken. It is cracked right through.",
]
TICKETS = [wording.format(order) for order, wording in zip(ORDERS, cycle(_WORDINGS))]


class Audit(NamedTuple):
    """One of the shop's tables, against the primary's recorded calls."""

    table: str
    rows: int
    by_primary: int
    same: bool


def serve(shop: Shop, store: Path, *, allow_unverified: bool) -> None:
    """Answer every ticket with the primary, and shadow each one."""
    candidates = [
        Candidate(f"{agents.__name__}:by_sentence", name="by-sentence"),
        Candidate(f"{agents.__name__}:current", name="control", control=True),
    ]
    with Shadow(
        EXPERIMENT,
        candidate=candidates,
        sample_rate=1.0,
        store=store,
        tools=shop.tools(),
        allow_unverified=allow_unverified,
        concurrency=1,
        drain_timeout=60.0,
    ) as shadow:
        answer: Callable[..., str] = shadow.wrap(agents.current)
        for ticket in TICKETS:
            answer(ticket)


def audit(shop: Shop, records: Sequence[Record]) -> list[Audit]:
    steps = [step for record in records for step in record.primary.steps]
    executed = [step for step in steps if step.source == "executed"]
    causes = {
        "refunds": [step for step in executed if step.action == "refund"],
        "approval_requests": [step for step in steps if step.approved is not None],
        "outbox": [step for step in executed if step.action == "send_email"],
    }
    audits = []
    for table, calls in causes.items():
        rows = Counter(frozenset(row.items()) for row in shop.query(f"SELECT * FROM {table}"))
        expected = Counter(frozenset(call.args.items()) for call in calls)
        audits.append(Audit(table, rows.total(), len(calls), rows == expected))
    return audits


def refunded_twice(shop: Shop) -> int:
    return len(shop.query("SELECT order_id FROM refunds GROUP BY order_id HAVING count(*) > 1"))
