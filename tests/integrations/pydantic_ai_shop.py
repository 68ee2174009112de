"""An application in Pydantic AI, with a scripted model. The tests load it on use."""

import asyncio
import threading
from dataclasses import dataclass, field

from pydantic import BaseModel, Field
from pydantic_ai import (
    Agent,
    ModelResponse,
    ModelRetry,
    RequestUsage,
    RunContext,
    TextPart,
    Tool,
    ToolCallPart,
    ToolReturn,
)
from pydantic_ai.models.function import FunctionModel

import shadowlane as sl


class Address(BaseModel):
    street: str
    zip_code: int = Field(alias="zip")


@dataclass
class Shop:
    effects: list = field(default_factory=list)
    both: threading.Barrier = field(default_factory=lambda: threading.Barrier(2, timeout=20))

    def __post_init__(self):
        def lookup(ctx: RunContext, order: str, verbose: bool = False) -> str:
            """Look up an order.

            Args:
                order: Its number.
            """
            if order == "typo":
                raise ModelRetry("No such order.")
            if order == "crash":
                raise KeyError(order)
            if order.startswith("parallel"):
                self.both.wait()
            sl.record_contexts([f"order {order}"])
            return f"{order} of {ctx.deps}"

        def refund(order: str, amount: int) -> ToolReturn:
            self.effects.append((order, amount))
            return ToolReturn("paid", content="a receipt")

        def move(address: Address) -> str:
            self.effects.append(address)
            return "moved"

        def close(order: str) -> str:
            self.effects.append(("closed", order))
            return "closed"

        async def slow() -> str:
            await asyncio.Event().wait()

        self.reads = [Tool(lookup, strict=False, max_retries=2), Tool(slow, timeout=0.01)]
        self.writes = [Tool(refund, strict=True), Tool(move, sequential=True), Tool(close, requires_approval=True)]

    def tools(self, **options):
        tools = sl.Tools(**options)
        for each in self.reads:
            tools.read(each)
        for each in self.writes:
            tools.write(each, risk="high")
        return tools


class Script:
    """A model that makes these turns of calls, and then says all that it was told."""

    def __init__(self, *turns):
        self.turns, self.calls = turns, 0
        self.model = FunctionModel(self.reply, model_name="scripted")

    async def reply(self, messages, info):
        self.calls += 1
        turn = sum(isinstance(each, ModelResponse) for each in messages)
        if turn < len(self.turns):
            parts = [ToolCallPart(name, args, f"c{turn}.{n}") for n, (name, args) in enumerate(self.turns[turn])]
        else:
            told = [part for each in messages[1:] if each.kind == "request" for part in each.parts]
            parts = [
                TextPart("; ".join(f"{getattr(part, 'outcome', 'user')}: {part.content}" for part in told) or "hello")
            ]
        return ModelResponse(parts, usage=RequestUsage(input_tokens=10, output_tokens=2))

    def build(self, tools, **options):
        return Agent(self.model, tools=tools, **options)
