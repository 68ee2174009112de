"""A support agent on the OpenAI Agents SDK. It needs OPENAI_API_KEY."""

import asyncio
import sys

from agents import Agent, Runner, function_tool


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


async def answer(question: str) -> str:
    return (await Runner.run(build([lookup, refund]), question)).final_output


if __name__ == "__main__":
    print(asyncio.run(answer(sys.argv[1])))
