"""A support agent. Set OPENAI_API_KEY, and run this file."""

from langchain.agents import create_agent
from langchain.tools import tool

import shadowlane as sl
from shadowlane.integrations.langchain import run_sync


@tool
def lookup(order: str) -> str:
    """Look up an order."""
    return f"Order {order} cost 40 USD."


@tool
def refund(order: str, amount: float) -> str:
    """Pay money back."""
    print(f"Refunded {amount} USD for order {order}.")
    return "Done."


def build(tools, model="openai:gpt-4o"):
    return create_agent(model, tools, system_prompt="Refund orders that arrived broken.")


tools = sl.Tools()
tools.read(lookup)
tools.write(refund, risk="high")
cheaper = sl.Candidate(lambda question, tools, **_: answer(question, tools=tools, model="openai:gpt-4o-mini"))
shadow = sl.Shadow("support", candidate=cheaper, tools=tools, sample_rate=1, drain_timeout=60)


@shadow.wrap
def answer(question, *, tools, model="openai:gpt-4o"):
    state = run_sync(lambda tools: build(tools, model), tools, {"messages": [question]})
    return state["messages"][-1].text


if __name__ == "__main__":
    print(answer("Order 17 arrived broken."))
