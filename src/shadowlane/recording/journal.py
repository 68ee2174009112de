"""The tool calls of one run."""

from itertools import count

from shadowlane.plain import as_json_data, as_text
from shadowlane.record import Stop, ToolStep

MOST_BLOCKED = 100


class Journal:
    """One run's tool calls, and the effects that it was kept from having."""

    def __init__(self) -> None:
        self.turns = count()
        self.entries: dict[object, ToolStep] = {}  # In the order in which the calls began.
        self.stopped: Stop | None = None
        self.unsupported = False  # A result could not be recorded, so no candidate could be given it.
        self.context: object = None  # The request's, kept only for a `shadow` implementation that asks for it.
        self.blocked: list[str] = []

    def block(self, attempt: str) -> None:
        if len(self.blocked) < MOST_BLOCKED:
            self.blocked.append(as_text(attempt[:300]))

    def steps(self) -> list[ToolStep]:
        return list(self.entries.copy().values())

    def stored_steps(self) -> list[ToolStep]:
        return [step.replace(result=as_json_data(step.result)) for step in self.steps()]
