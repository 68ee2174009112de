"""In the child: a connection to the relay's address becomes a pair of sockets, of which the service gets one."""

import os
import socket
from typing import Any

from shadowlane.running.relay.environment import ADDRESS


def divert(service: socket.socket) -> None:
    """Change Python's sockets, through which every HTTP library of the SDKs connects."""

    def hand_over(own: socket.socket) -> None:
        near, far = socket.socketpair()
        with near, far:
            socket.send_fds(service, [b"."], [far.fileno()])
            os.dup2(near.fileno(), own.fileno(), inheritable=False)
        own.settimeout(own.gettimeout())  # The new descriptor has a blocking mode of its own.

    def diverted(original: Any, success: int | None) -> Any:
        def connect(own: socket.socket, address: Any) -> Any:
            if address != ADDRESS:
                return original(own, address)
            hand_over(own)
            return success

        return connect

    def is_diverted(own: socket.socket) -> bool:
        """It was made as a TCP socket, and is now a Unix socket, which has neither TCP options nor such an address."""
        return own.family == socket.AF_INET and not isinstance(own_name(own), tuple)

    kind: Any = socket.socket
    own_name, peer_name, set_option = kind.getsockname, kind.getpeername, kind.setsockopt
    kind.connect, kind.connect_ex = diverted(kind.connect, None), diverted(kind.connect_ex, 0)
    kind.getsockname = lambda own: ADDRESS if is_diverted(own) else own_name(own)
    kind.getpeername = lambda own: ADDRESS if is_diverted(own) else peer_name(own)
    kind.setsockopt = lambda own, level, *option: (
        None if level == socket.IPPROTO_TCP and is_diverted(own) else set_option(own, level, *option)
    )
