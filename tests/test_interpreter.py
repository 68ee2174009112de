"""What differs between the releases of Python that we support."""

import inspect
import runpy
import sys
from pathlib import Path

import pytest

import shadowlane as sl

LAZY = "" if sys.version_info >= (3, 14) else "from __future__ import annotations\n"

SERVICE = """
from dataclasses import dataclass
from typing import TYPE_CHECKING
import shadowlane as sl

if TYPE_CHECKING:
    from absent import Reply, User

@dataclass
class Ticket:
    order: str

tools = sl.Tools()

@tools.read
def lookup(order: str) -> Reply:
    return "sent"

def new(ticket: Ticket, user: User | None, tools: sl.Toolbox) -> list[Reply]:
    return [ticket.order, user, tools.call("lookup", {"order": ticket.order})]

shadow = make_shadow(new, tools=tools)

class Agent:
    @shadow.wrap
    def answer(self: Agent, ticket: Ticket, user: User | None, *, tools: sl.Toolbox) -> list[Reply]:
        return [tools.call("lookup", {"order": ticket.order})]
"""


def test_hints_may_name_what_is_defined_later_or_only_for_type_checkers(make_shadow, store):
    Path("service.py").write_text(LAZY + SERVICE)
    service = runpy.run_path("service.py", {"make_shadow": make_shadow})
    with service["shadow"]:
        assert service["Agent"]().answer(service["Ticket"]("A1"), "ann") == ["sent"]
    [record] = store.records
    assert record.candidates[0].output == ["A1", "ann", "sent"]
    answer = service["Agent"].answer
    assert list(inspect.signature(answer).parameters) == ["self", "ticket", "user"]
    assert list(answer.__annotations__) == ["self", "ticket", "user", "return"]


def test_a_tools_parameter_needs_a_hint_that_exists_at_run_time():
    Path("service.py").write_text(f"{LAZY}def refund(order: Order): ...")
    with pytest.raises(TypeError, match="the type hint of 'order' cannot be resolved"):
        sl.Tools().read(runpy.run_path("service.py")["refund"])


def test_a_process_of_the_fork_server_stores_its_records_as_it_ends(script):
    """It is the default on Linux from Python 3.14."""
    script("""
        import multiprocessing
        import shadowlane as sl

        options = {"sample_rate": 1, "store": "shadowlane.db", "drain_timeout": 30}
        shadow = sl.Shadow("test", candidate=lambda question: "new", allow_unverified=True, **options)

        @shadow.wrap
        def answer(question):
            return "old"

        if __name__ == "__main__":
            answer("parent")
            process = multiprocessing.get_context("forkserver").Process(target=answer, args=["child"])
            process.start()
            process.join()
            assert process.exitcode == 0
    """)
    ledger = sl.compare("shadowlane.db").ledger
    assert (ledger.seen, ledger.processed) == (2, 2)
