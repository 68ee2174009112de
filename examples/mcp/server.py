"""A shop's MCP server, over standard input and output."""

from mcp.server import MCPServer

server = MCPServer("shop")
refunds: list[float] = []


@server.tool()
def get_order(order_id: str) -> dict[str, float]:
    """Look up an order."""
    return {"total": 40.0, "refunded": sum(refunds)}


@server.tool()
def refund(order_id: str, amount: float) -> str:
    """Pay money back."""
    refunds.append(amount)
    return f"Refunded {amount:g} in refund number {len(refunds)}."


server.run()
