"""A shop's order book and outbox in a SQLite file, and the tools that act on them."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from shadowlane import Decision, Policy, Proposal, Tools

ORDERS = [f"A{number}" for number in range(101, 221)]
AGENTS_LIMIT, SUPERVISORS_LIMIT = 200, 260

_TABLES = """
CREATE TABLE orders (id TEXT PRIMARY KEY, customer TEXT, total INTEGER, status TEXT, carrier TEXT);
CREATE TABLE refunds (order_id TEXT, amount INTEGER);
CREATE TABLE approval_requests (order_id TEXT, amount INTEGER);
CREATE TABLE outbox ("to" TEXT, text TEXT);
"""


class Shop:
    """A new shop in the file at `path`, with an order for each ticket."""

    def __init__(self, path: Path) -> None:
        self._uri = path.absolute().as_uri()
        orders = [
            (order, f"{order.lower()}@example.com", 15 + at * 37 % 290, "shipped", ("the post", "a courier")[at % 2])
            for at, order in enumerate(ORDERS)
        ]
        with closing(sqlite3.connect(path)) as book, book:
            book.executescript(_TABLES)
            book.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?)", orders)

    def tools(self) -> Tools:
        tools = Tools(policy=Policy("v1", _decide), approve=self._ask_supervisor)
        # Their connection is read-only, so they can answer a candidate too.
        for read in (self.get_order, self.get_carrier):
            tools.read(read, shadow=read)
        tools.write(self.refund, risk="high")
        tools.write(self.send_email, cosmetic=["text"])
        return tools

    def get_order(self, order_id: str) -> dict[str, Any]:
        """Look up an order."""
        return self.query("SELECT id, customer, total, status FROM orders WHERE id = ?", order_id)[0]

    def get_carrier(self, order_id: str) -> str:
        """Look up who delivers an order."""
        return str(self.query("SELECT carrier FROM orders WHERE id = ?", order_id)[0]["carrier"])

    def refund(self, order_id: str, amount: int) -> None:
        """Pay money back."""
        self._change("INSERT INTO refunds VALUES (?, ?)", order_id, amount)

    def send_email(self, to: str, text: str) -> None:
        """Write to a customer."""
        self._change("INSERT INTO outbox VALUES (?, ?)", to, text)

    def query(self, statement: str, *values: object) -> list[dict[str, Any]]:
        with closing(sqlite3.connect(f"{self._uri}?mode=ro", uri=True)) as book:
            book.row_factory = sqlite3.Row
            return [dict(row) for row in book.execute(statement, values)]

    def _change(self, statement: str, *values: object) -> None:
        with closing(sqlite3.connect(self._uri, uri=True)) as book, book:
            book.execute("PRAGMA synchronous = OFF")  # The file is temporary.
            book.execute(statement, values)

    def _ask_supervisor(self, proposal: Proposal, decision: Decision, facts: Mapping[str, Any]) -> bool:
        self._change("INSERT INTO approval_requests VALUES (?, ?)", proposal.args["order_id"], proposal.args["amount"])
        return bool(proposal.args["amount"] <= SUPERVISORS_LIMIT)


def _decide(proposal: Proposal, facts: Mapping[str, Any]) -> Decision:
    if proposal.action == "refund" and proposal.args["amount"] > AGENTS_LIMIT:
        return Decision("require_approval", ["over_limit"])
    return Decision("allow")
