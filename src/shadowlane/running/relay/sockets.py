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

    def setsockopt(own: socket.socket, level: int, *option: Any) -> None:
        """What looks like a TCP socket may now be a Unix socket, which has no TCP options."""
        if level != socket.IPPROTO_TCP or isinstance(own.getsockname(), tuple):
            set_option(own, level, *option)

    kind: Any = socket.socket
    set_option, kind.setsockopt = kind.setsockopt, setsockopt
    kind.connect, kind.connect_ex = diverted(kind.connect, None), diverted(kind.connect_ex, 0)
