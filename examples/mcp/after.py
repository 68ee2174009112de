"""An agent that refunds an order through an MCP server. A rule stands in for the model, so it needs no key."""

import asyncio
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

import shadowlane as sl
from shadowlane.integrations.mcp import connected

SERVER = StdioServerParameters(command=sys.executable, args=[str(Path(__file__).with_name("server.py"))])
tools = sl.Tools()
shadow = sl.Shadow("shop", candidate=sl.Candidate("half:agent"), sample_rate=1, tools=tools)


@shadow.wrap
async def agent(order_id: str, *, tools: sl.Toolbox) -> str:
    order = (await tools.acall("get_order", {"order_id": order_id}))["structuredContent"]
    return (await tools.acall("refund", {"order_id": order_id, "amount": order["total"]}))["content"][0]["text"]


async def main() -> None:
    async with Client(SERVER) as client, connected(tools, client, read=["get_order"], high_risk=["refund"]):
        print(await agent("17"))


if __name__ == "__main__":
    asyncio.run(main())
