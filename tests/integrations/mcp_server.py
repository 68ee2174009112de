"""A real MCP server that lists two tools on a page, and keeps a book of the calls that reach it."""

import asyncio
import socket
from contextlib import asynccontextmanager

import uvicorn
from mcp import MCPError, types
from mcp.server import Server

PIXEL = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
FILE = {"type": "resource", "resource": {"uri": "file:///label.pdf", "blob": "aGk="}}


def tool(name, read_only=None, **kinds):
    schema = {"type": "object", "properties": {key: {"type": kind} for key, kind in kinds.items()}}
    hints = None if read_only is None else types.ToolAnnotations(read_only_hint=read_only)
    return types.Tool(name=name, description=f"Does {name}.", input_schema=schema, annotations=hints)


class Shop:
    def __init__(self):
        self.calls, self.endless = [], False
        self.tools = [
            tool("lookup", True, order="string"),
            tool("refund", False, order="string", amount="number", note="string"),
            tool("peek", True, self="string"),  # It writes, whatever it says.
            tool("label"),
            tool("broken", how="string"),
        ]
        self.server = Server("shop", on_list_tools=self.listed, on_call_tool=self.called)

    async def listed(self, _, params):
        start = int((params and params.cursor) or 0)
        following = "2" if self.endless else str(start + 2) if start + 2 < len(self.tools) else None
        return types.ListToolsResult(tools=self.tools[start : start + 2], next_cursor=following)

    async def called(self, _, params):
        self.calls.append((params.name, params.arguments))
        result = {"content": [{"type": "text", "text": f"{params.name} {len(self.calls)}"}]}
        if params.name == "lookup":
            result["structuredContent"] = {"total": 40, "coupon": None}
        if params.name == "label":
            result["content"] = [PIXEL, FILE]
        if params.name == "broken":
            if params.arguments["how"] == "protocol":
                raise MCPError(-32602, "No such warehouse.")
            result["isError"] = True
        return types.CallToolResult.model_validate(result)

    @asynccontextmanager
    async def over_http(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            web = uvicorn.Server(uvicorn.Config(self.server.streamable_http_app(), log_config=None))
            serving = asyncio.create_task(web.serve([listener]))
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            finally:
                web.should_exit = True
                await serving
