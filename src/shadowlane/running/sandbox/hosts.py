"""In the supervisor: start a child that may reach the listed hosts.

A seccomp filter cannot read an address, and Landlock knows only ports. So sandlock checks each connection, and makes it
on the child's behalf. The child still confines its files and system calls by itself.
"""

import ctypes
import os
import sys
from typing import Any

from shadowlane.errors import ShadowlaneError
from shadowlane.running.sandbox.confine import landlock_version
from shadowlane.running.sandbox.protocol import Settings

_PIDFD_GETFD = 438  # The same on every architecture.


def check_hosts() -> None:
    """Raises, with the cause, if this machine cannot limit a child to some hosts."""
    version, instead = landlock_version(), "A candidate without hosts needs none of this, and still reaches its model."
    try:
        import sandlock
    except (ImportError, OSError):
        cause = "needs Python 3.14 or older" if sys.version_info >= (3, 15) else "is not installed"
        raise ShadowlaneError(f"Sandbox(hosts=...) needs the package sandlock, which {cause}. {instead}") from None
    if version < sandlock.min_landlock_abi():
        raise ShadowlaneError(
            f"Sandbox(hosts=...) needs Landlock version {sandlock.min_landlock_abi()} (Linux 6.12), and this kernel "
            f"has version {version}. {instead}"
        )
    own = os.pidfd_open(os.getpid())
    copy = ctypes.CDLL(None).syscall(_PIDFD_GETFD, own, own, 0)
    os.close(own)
    if copy < 0:
        raise ShadowlaneError(
            "Sandbox(hosts=...) needs the system call pidfd_getfd, which Docker's default seccomp profile refuses. "
            f"Start the container with --cap-add SYS_PTRACE. {instead}"
        )
    os.close(copy)


def start_with_hosts(settings: Settings, env: dict[str, str]) -> Any:
    """The child, on this process's standard input and output. The result has a `pid`, and must be kept."""
    check_hosts()
    import sandlock

    # Names as well as addresses, so that they appear in the /etc/hosts that resolvers written in C are shown.
    hosts = [(each, port) for host, port in settings.endpoints for each in {host, *settings.addresses[host]}]
    # No `policy_fn`: once one answers "allow", `net_allow` no longer applies.
    return sandlock.Sandbox(
        fs_readable=["/"],
        fs_writable=[settings.scratch, os.devnull],
        net_allow=[f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in hosts],
        clean_env=True,
        env=env,
        cwd=settings.folder,
    ).popen(settings.command("child_main"), stderr=sandlock.StdioMode.NULL)
