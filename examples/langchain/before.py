"""A support agent. Set OPENAI_API_KEY, and run this file."""

from langchain.agents import create_agent
from langchain.tools import tool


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


def answer(question):
    state = build([lookup, refund]).invoke({"messages": [question]})
    return state["messages"][-1].text


if __name__ == "__main__":
    print(answer("Order 17 arrived broken."))
