"""A support agent on the OpenAI Agents SDK. It needs OPENAI_API_KEY."""

import asyncio
import sys

from agents import Agent, function_tool

import shadowlane as sl
from shadowlane.integrations import openai_agents


@function_tool
def lookup(order: str) -> str:
    """Find an order."""
    return f"Order {order} cost 40 and arrived broken."


@function_tool
def refund(order: str, amount: float) -> str:
    """Pay money back."""
    print(f"Paid {amount:g} for order {order}.")
    return "Refunded."


def build(tools):
    return Agent("Support", instructions="Refund broken orders.", model="gpt-4o", tools=tools)


tools = sl.Tools()
tools.read(lookup)
tools.write(refund, risk="high")
shadow = sl.Shadow("support", candidate=sl.Model("gpt-4o-mini"), sample_rate=1, tools=tools)


@shadow.wrap
async def answer(question: str, tools: sl.Toolbox) -> str:
    return (await openai_agents.run(build, tools, question)).final_output


if __name__ == "__main__":
    print(asyncio.run(answer(sys.argv[1])))
