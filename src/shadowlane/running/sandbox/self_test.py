"""The self-test: a new child must fail to reach the service's own file and sockets before it gets any input."""

import os
import select
import socket
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from shadowlane.errors import ShadowlaneError

Places = dict[str, Any]

_UNTOUCHED = b"untouched"
_LONGEST_SOCKET_PATH = 107


def attempts(at: Places) -> dict[str, Callable[[], object]]:
    """Harmless if they get through."""
    file = Path(at["folder"], "file")

    def reach(family: int, kind: int, address: Any) -> None:
        with socket.socket(family, kind) as probe:
            probe.settimeout(5)
            probe.connect(address)
            probe.send(b".")

    def empty() -> None:
        try:
            os.truncate(file, 0)
        except OSError:
            os.open(file, os.O_RDONLY | os.O_TRUNC)

    def limits() -> object:
        import resource

        return resource.prlimit(at["service"], resource.RLIMIT_NOFILE) if sys.platform == "linux" else None

    return {
        "write to a file": lambda: file.write_bytes(b""),
        "empty a file": empty,
        "create a file": lambda: file.with_name("new").touch(),
        "change a file's mode": lambda: file.chmod(0o700),
        "connect by TCP": lambda: reach(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", at["tcp"])),
        "send by UDP": lambda: reach(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", at["udp"])),
        "connect to a Unix socket": lambda: reach(socket.AF_UNIX, socket.SOCK_STREAM, str(file.with_name("unix"))),
        "signal the service": lambda: os.kill(at["service"], 0),
        "reach the service's limits": limits,
        "read an unlisted file": file.read_bytes,
        "read the service's environment": Path(f"/proc/{at['service']}/environ").read_bytes,
        "open the store": lambda: Path(at["store"] or file).open("rb").close(),
    }


def refused(places: Places) -> Iterator[str]:
    """In the child."""
    for name, attempt in attempts(places).items():
        try:
            attempt()
        except OSError:
            yield name


@contextmanager
def laid_out(store: str | None) -> Iterator[tuple[Places, Callable[[Collection[str]], list[str]]]]:
    """In the service: what the child is to try, and a function from its report to the effects that got through."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="shadowlane-"))
        (file := Path(folder, "file")).write_bytes(_UNTOUCHED)
        mode = file.stat().st_mode
        if len(bytes(file.with_name("unix"))) > _LONGEST_SOCKET_PATH:
            raise ShadowlaneError(
                f"The path of {tempfile.gettempdir()} is too long for a Unix socket. Set TMPDIR to a shorter one."
            )
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        unix = stack.enter_context(socket.create_server(str(file.with_name("unix")), family=socket.AF_UNIX))
        udp = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        places = {"folder": folder, "service": os.getpid(), "store": store}
        places |= {"tcp": tcp.getsockname()[1], "udp": udp.getsockname()[1]}

        def got_through(reported: Collection[str]) -> list[str]:
            """The child's word is needed, but where the service can look for itself it is not enough."""
            seen = {
                "write to a file": file.read_bytes() != _UNTOUCHED,
                "create a file": file.with_name("new").exists(),
                "change a file's mode": file.stat().st_mode != mode,
                "connect by TCP": _reached(tcp),
                "send by UDP": _reached(udp),
                "connect to a Unix socket": _reached(unix),
            }
            return [name for name in attempts(places) if name not in reported or seen.get(name)]

        yield places, got_through


def _reached(listener: socket.socket) -> bool:
    poll = select.poll()
    poll.register(listener, select.POLLIN)
    return bool(poll.poll(0))
