"""A shop on the OpenAI Agents SDK. It is imported on use, and by a sandboxed candidate too."""

from dataclasses import dataclass

import agents
import openai
from agents import Agent, RunContextWrapper, function_tool

import shadowlane as sl
from shadowlane.integrations import openai_agents

agents.set_trace_processors([])
paid = []


@dataclass
class Order:
    id: str
    total: int


@function_tool
def lookup(order: str, detail: int = 1) -> Order:
    """Find an order.

    Args:
        order: Its number.
    """
    if order == "missing":
        raise LookupError(order)
    sl.record_contexts([f"about {order}"])
    return Order(order, 40)


@function_tool(strict_mode=False)
async def refund(context: RunContextWrapper, order: str, amount: float = 40) -> str:
    """Pay money back."""
    paid.append((order, amount, context.context))
    return "refunded"


def payments_server():
    from agents.mcp import MCPServer
    from mcp.types import CallToolResult, Tool

    class Payments(MCPServer):
        name = "payments"
        connect = cleanup = list_prompts = get_prompt = None

        async def list_tools(self, *_, **__):
            return [Tool(name="refund", inputSchema={"type": "object"})]

        async def call_tool(self, name, arguments, *_, **__):
            paid.append((arguments["order"], arguments["amount"], None))
            return CallToolResult(content=[])

    return Payments()


def model(url, name, kind=agents.OpenAIResponsesModel):
    return kind(name, openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="k", max_retries=0))


def builder(url, name):
    return lambda tools: Agent("support", model=model(url, name), tools=tools)


async def candidate(url, tools):
    return (await openai_agents.run(builder(url, "new"), tools, "Help")).final_output
