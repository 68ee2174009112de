"""The candidate, which would refund only half."""

import shadowlane as sl


async def agent(order_id: str, *, tools: sl.Toolbox) -> str:
    order = (await tools.acall("get_order", {"order_id": order_id}))["structuredContent"]
    return (await tools.acall("refund", {"order_id": order_id, "amount": order["total"] / 2}))["content"][0]["text"]
