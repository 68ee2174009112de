"""The proxy's event loop, which does not lose what an upstream said before it hung up.

A server that refuses an upload answers and closes with the body unread. The next write then fails, and an event loop
closes the socket at once, with the answer still in it.
"""

import asyncio
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

if sys.platform == "win32":  # Windows itself discards what a connection had received when it is reset.
    from asyncio import ProactorEventLoop as EventLoop
else:
    import uvloop

    class EventLoop(uvloop.Loop):
        """Puts a `_LastRead` on each outgoing connection, beneath TLS if there is any."""

        async def create_connection(  # type: ignore[override]
            self, factory: Callable[[], Any], *address: Any, ssl: Any = None, sock: Any = None, **options: Any
        ) -> Any:
            if not ssl:
                plain, protocol = await super().create_connection(factory, *address, sock=sock, **options)
                _LastRead.attach(plain)
                return plain, protocol
            # In two steps, because only then is the transport beneath TLS within reach.
            plain, _ = await super().create_connection(asyncio.Protocol, *address, sock=sock)
            secure = await self.start_tls(plain, protocol := factory(), ssl, **options)
            protocol.connection_made(secure)
            return secure, protocol

        async def start_tls(self, transport: Any, *arguments: Any, **options: Any) -> Any:
            secure = await super().start_tls(transport, *arguments, **options)
            _LastRead.attach(transport)
            return secure


__all__ = ["EventLoop"]

_READ_BYTES = 64 * 1024


class _LastRead:
    """Stands in for a socket's protocol. If the connection fails, it first hands over what is left in the socket."""

    def __init__(self, protocol: Any, descriptor: int) -> None:
        self._protocol, self._descriptor = protocol, descriptor

    @classmethod
    def attach(cls, transport: Any) -> None:
        if not transport.is_closing() and not transport.get_extra_info("sslcontext"):
            transport.set_protocol(cls(transport.get_protocol(), transport.get_extra_info("socket").fileno()))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._protocol, name)

    def connection_lost(self, error: Exception | None) -> None:
        """The loop closes the socket only after this."""
        try:
            with suppress(OSError):
                while isinstance(error, ConnectionError) and self._read():
                    pass
        finally:
            self._protocol.connection_lost(error)

    def _read(self) -> bool:
        if isinstance(self._protocol, asyncio.Protocol):
            if data := os.read(self._descriptor, _READ_BYTES):
                self._protocol.data_received(data)
            return bool(data)
        if size := os.readv(self._descriptor, [self._protocol.get_buffer(_READ_BYTES)]):  # TLS lends its own buffer.
            self._protocol.buffer_updated(size)
        return bool(size)
