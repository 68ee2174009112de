"""Accepting clients, but only as many as there are open files for.

The event loop's own server accepts until no descriptor is left, and then resets each newcomer without a word. Here a
newcomer waits in the system's queue until there is room.
"""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from shadowlane.proxy.open_files import ADVICE, NONE_LEFT
from shadowlane.recording.log import OnceLog

_BACKLOG = 65535  # The system lowers it to its own maximum.
_CROWDED_SHARE = 3 / 4
_POLL_SECONDS = 0.01


class Listener(web.Server):
    """An HTTP server that holds at most `room` connections."""

    def __init__(
        self, handle: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]], room: int, **options: Any
    ) -> None:
        loop, crowded = asyncio.get_running_loop(), self.crowded

        class Request(web.BaseRequest):
            @property
            def keep_alive(self) -> bool:
                """Idle connections must never fill the room, and closing one later could cut off its next request."""
                return not crowded() and not self._message.should_close

        def new_request(message: Any, payload: Any, protocol: Any, writer: Any, task: Any) -> Request:
            return Request(message, payload, protocol, writer, task, loop)

        super().__init__(handle, request_factory=new_request, **options)
        self._room, self._log = room, OnceLog()
        self._clients: set[web.RequestHandler] = set()
        self._accepting: list[asyncio.Task[None]] = []
        self._connecting: set[asyncio.Task[None]] = set()

    def crowded(self) -> bool:
        """Whether open files are running short."""
        return len(self._clients) > self._room * _CROWDED_SHARE

    async def listen(self, host: str, port: int) -> tuple[str, int]:
        """Listen on each of the host's addresses, and return the first."""
        bound = await asyncio.get_running_loop().create_server(self, host, port, start_serving=False)
        sockets = [each.dup() for each in bound.sockets]
        bound.close()
        for each in sockets:
            each.setblocking(False)
            each.listen(_BACKLOG)
        self._accepting = [asyncio.create_task(self._accept(each)) for each in sockets]
        host, port = sockets[0].getsockname()[:2]
        return host, port

    async def stop_listening(self) -> None:
        if len(self._clients) >= self._room:
            self._log.once("The proxy is stopping while it is full. Any client that still waits is disconnected.")
        for task in self._accepting:
            task.cancel()
        await asyncio.wait([*self._accepting, *self._connecting])

    def connection_lost(self, handler: web.RequestHandler, exc: BaseException | None = None) -> None:
        self._clients.discard(handler)
        super().connection_lost(handler, exc)

    async def _accept(self, listening: socket.socket) -> None:
        with listening:
            while True:
                while len(self._clients) >= self._room:
                    full = f"The proxy has open files for only {self._room} clients at once, so any others wait."
                    self._log.once(f"{full} {ADVICE}")
                    await asyncio.sleep(_POLL_SECONDS)
                try:
                    connection = await _next_connection(listening)
                except OSError as error:
                    advice = f" {ADVICE}" if error.errno in NONE_LEFT else ""
                    self._log.once(f"The proxy could not accept a client, and tries again: {error.strerror}.{advice}")
                    await asyncio.sleep(_POLL_SECONDS)
                else:
                    self._clients.add(client := self())
                    self._connecting.add(task := asyncio.create_task(self._connect(client, connection)))
                    task.add_done_callback(self._connecting.discard)

    async def _connect(self, client: web.RequestHandler, connection: socket.socket) -> None:
        try:
            await asyncio.get_running_loop().connect_accepted_socket(lambda: client, connection)
        except OSError as error:
            self._log.once(f"The proxy lost a client's connection as it began: {error.strerror}.")
            self._clients.discard(client)
            connection.close()


async def _next_connection(listening: socket.socket) -> socket.socket:
    try:
        return listening.accept()[0]  # A burst is taken in one turn of the loop, however busy that is.
    except BlockingIOError:
        return (await asyncio.get_running_loop().sock_accept(listening))[0]
