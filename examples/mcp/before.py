"""An agent that refunds an order through an MCP server. A rule stands in for the model, so it needs no key."""

import asyncio
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

SERVER = StdioServerParameters(command=sys.executable, args=[str(Path(__file__).with_name("server.py"))])


async def agent(order_id: str, *, client: Client) -> str:
    order = (await client.call_tool("get_order", {"order_id": order_id})).structured_content
    return (await client.call_tool("refund", {"order_id": order_id, "amount": order["total"]})).content[0].text


async def main() -> None:
    async with Client(SERVER) as client:
        print(await agent("17", client=client))


if __name__ == "__main__":
    asyncio.run(main())
