"""A WebSocket, such as a realtime session's, relayed message by message. It is never mirrored."""

import asyncio

import aiohttp
from aiohttp import web
from yarl import URL

Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


async def relay(
    session: aiohttp.ClientSession, url: URL, headers: list[tuple[str, str]], request: web.BaseRequest
) -> web.StreamResponse:
    offered = [name.strip() for name in request.headers.get("sec-websocket-protocol", "").split(",") if name.strip()]
    kept = [(name, value) for name, value in headers if not name.lower().startswith("sec-websocket-")]
    async with session.ws_connect(url, headers=kept, protocols=offered, max_msg_size=0) as upstream:
        client = web.WebSocketResponse(protocols=[upstream.protocol] if upstream.protocol else (), max_msg_size=0)
        await client.prepare(request)
        await asyncio.gather(_pump(client, upstream), _pump(upstream, client))
        return client


async def _pump(source: Socket, sink: Socket) -> None:
    while (message := await source.receive()).type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
        await (sink.send_str(message.data) if isinstance(message.data, str) else sink.send_bytes(message.data))
    if message.type is aiohttp.WSMsgType.CLOSE:
        await sink.close(code=message.data or 1000, message=(message.extra or "").encode())
    else:
        await sink.close(code=aiohttp.WSCloseCode.INTERNAL_ERROR)
