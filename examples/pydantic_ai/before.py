"""A support agent in Pydantic AI. It needs OPENAI_API_KEY."""

from pydantic_ai import Agent, RunContext, Tool


def lookup(ctx: RunContext[str], order: str) -> str:
    """Look up one of the customer's orders."""
    return f"Order {order} of {ctx.deps} cost 20."


def refund(order: str, amount: float) -> str:
    """Pay money back."""
    print(f"Refunded {amount} on order {order}.")
    return "done"


def build(tools):
    return Agent("openai-chat:gpt-4o", instructions="Help the customer.", deps_type=str, tools=tools)


tools = [Tool(lookup), Tool(refund)]


def answer(question: str) -> str:
    return build(tools).run_sync(question, deps="customer 5").output


if __name__ == "__main__":
    print(answer("Order 17 arrived broken."))
