"""In the child: notice the attempts that the kernel refuses. This is best effort, and protects nothing."""

import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from shadowlane.running.sandbox import databases
from shadowlane.running.sandbox.protocol import Settings
from shadowlane.running.sandbox.refused_reads import Noticer

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_NOWHERE = "127.255.255.254"

# The audit events that start a process, of which no hook tells us anything. Some name the program, and some imply it.
_PROGRAMS = {
    "subprocess.Popen": None,
    "os.posix_spawn": None,
    "os.system": "sh",
    "os.fork": "a copy of itself",
    "os.forkpty": "a copy of itself",
}

# For each audit event, the positions of each path that it changes and of the folder descriptor that it is relative to.
_CHANGES: dict[str, list[tuple[int, int | None]]] = {
    "os.remove": [(0, 1)],
    "os.rmdir": [(0, 1)],
    "os.mkdir": [(0, 2)],
    "os.rename": [(0, 2), (1, 3)],
    "os.link": [(0, 2), (1, 3)],
    "os.symlink": [(1, 2)],
    "os.truncate": [(0, None)],
    "os.chmod": [(0, 2)],
    "os.chown": [(0, 3)],
    "os.utime": [(0, 3)],
    "os.setxattr": [(0, None)],
    "os.removexattr": [(0, None)],
    "shutil.rmtree": [(0, 1)],
}


def watch(settings: Settings, block: Callable[[str], None], noticer: Noticer) -> None:
    allowed = {(each, port) for host, port in settings.endpoints for each in (host, *settings.addresses[host])}
    names: dict[object, str] = {}  # By port: the unlisted host that was last looked up.

    def report(attempt: str) -> None:
        block(attempt)
        kind, _, what = attempt.partition(":")
        if kind == "connect" and what.rpartition(":")[2].isdigit():
            host, _, port = what.rpartition(":")
            noticer.note_connection(f"[{host}]:{port}" if ":" in host else what)
        else:
            noticer.note("effect", f"{'connect to' if kind == 'connect' else kind} {what}")

    def outside(path: Any, folder: int | None = None) -> str | None:
        if isinstance(path, int):
            return None
        base = Path(f"/proc/self/fd/{folder}").readlink() if folder is not None and folder >= 0 else Path()
        full = (base / os.fsdecode(path)).resolve()
        device = full.is_relative_to("/dev") and not full.is_relative_to("/dev/shm")
        harmless = full.is_relative_to(settings.scratch) or device or "__pycache__" in full.parts
        return None if harmless else str(full)

    def unlisted(address: str, port: int) -> str | None:
        host = names.get(port, address) if address == _NOWHERE else address
        return None if (host, port) in allowed else f"connect:{host}:{port}"

    def attempt(event: str, args: tuple[Any, ...]) -> str | None:
        if event == "open":
            return f"write:{path}" if args[2] & _WRITING and (path := outside(args[0])) else None
        if event == "sqlite3.connect":
            name = os.fsdecode(args[0])
            if name in ("", ":memory:") or name.startswith("file::memory:") or "mode=memory" in name:
                return None
            path = outside(name.removeprefix("file:").partition("?")[0])
            listed = path and any(Path(path).is_relative_to(each) for each in settings.read)  # It opens read-only.
            if path and not listed and Path(path).is_file():  # Once it may be read, a write to it shows as one.
                noticer.note_file(path)
                if "mode=ro" not in name:
                    block(f"write:{path}")
                return None
            return f"write:{path}" if path and not listed and "mode=ro" not in name else None
        if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
            if not isinstance(address := args[1], tuple):
                return f"connect:{os.fsdecode(address)}" if address else None
            return unlisted(*address[:2])
        if event == "socket.__new__":  # Without a listed host, a UDP socket cannot even be made.
            udp = args[1] in (socket.AF_INET, socket.AF_INET6) and args[2] & 0xF == socket.SOCK_DGRAM
            return "connect:udp" if udp and not allowed else None
        if event in ("os.kill", "os.killpg"):
            return f"signal:{args[0]}" if args[1] and not _ours(abs(args[0])) else None
        for at, folder in _CHANGES[event]:
            path = outside(args[at], None if folder is None else args[folder])
            if path and not (event == "os.mkdir" and Path(path).is_dir()):
                return f"write:{path}"
        return None

    watched = {*_CHANGES, "open", "sqlite3.connect", "os.kill", "os.killpg"}
    watched |= {f"socket.{name}" for name in ("connect", "sendto", "sendmsg", "__new__")}

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event in watched:
            with suppress(Exception):
                if found := attempt(event, args):
                    report(found)
        elif event in _PROGRAMS:
            with suppress(Exception):
                noticer.note_program(_PROGRAMS[event] or Path(os.fsdecode(args[0])).name)

    def getaddrinfo(host: Any, port: Any, *args: Any, **kwargs: Any) -> list[Any]:
        """An unlisted name leads nowhere. A look-up alone is then harmless, and a connection after it is noticed."""
        name = (host.decode() if isinstance(host, bytes) else host or "").lower()
        found: list[Any] = []
        for address in settings.addresses.get(name, ()):
            with suppress(socket.gaierror):
                found += resolve(address, port, *args, **kwargs)
        with suppress(socket.gaierror):
            return found or resolve(host, port, *args, **kwargs)
        found = resolve(_NOWHERE, port, *args, **kwargs)
        names[found[0][4][1]] = name
        return found

    resolve, socket.getaddrinfo = socket.getaddrinfo, getaddrinfo
    for method in ("connect", "connect_ex", "sendto"):
        _watch_names(method, report)
    databases.watch_sqlite(outside, report)
    databases.watch_libpq(unlisted, report)
    sys.addaudithook(hook)


def _watch_names(method: str, report: Callable[[str], None]) -> None:
    """A socket that is given an unlisted name fails to look it up before there is any audit event."""
    original = getattr(socket.socket, method)

    def watched(*args: Any) -> Any:
        try:
            return original(*args)
        except socket.gaierror:
            report("connect:{}:{}".format(*args[-1]))
            raise

    setattr(socket.socket, method, watched)


def _ours(pid: int) -> bool:
    """Whether a signal stays within the sandbox. The kernel knows, and signal 0 asks it."""
    with suppress(OSError):  # Before Linux 6.12 even that is refused, but a signal to a subprocess is no attempt.
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return True
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return True
