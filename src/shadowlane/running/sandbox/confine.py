"""The kernel's side of the sandbox. This is the only module that knows the library."""

import ctypes
import platform
import struct
import sys
from typing import Any

from shadowlane.errors import ShadowlaneError, missing_extra
from shadowlane.running.sandbox.protocol import Settings

# Landlock does not cover file attributes, other processes' scheduling, the clock, or listening on an unbound socket.
_DENIED = """
chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat file_setattr
setxattr lsetxattr fsetxattr setxattrat removexattr lremovexattr fremovexattr removexattrat
setpriority sched_setaffinity sched_setscheduler sched_setparam sched_setattr ioprio_set
settimeofday clock_settime adjtimex clock_adjtime mq_open mq_unlink listen
"""
_X86_ONLY = {"chmod", "chown", "lchown", "utime", "utimes", "futimesat"}
_PRLIMIT_AND_IOCTL = {"x86_64": (302, 16), "aarch64": (261, 29)}


def landlock_version() -> int:
    """Raises, with the way out, if this machine cannot enforce a sandbox."""
    instead = "Sandbox(enforce=False) gives a separate process without that proof."
    if sys.platform != "linux" or platform.machine() not in _PRLIMIT_AND_IOCTL:
        raise ShadowlaneError(f"Enforcement needs Linux on x86-64 or ARM64. {instead}")
    try:
        import sandlock
    except (ImportError, OSError):
        if sys.version_info >= (3, 15):  # The extra leaves it out there.
            raise ShadowlaneError(f"Enforcement needs sandlock, which needs Python 3.14 or older. {instead}") from None
        raise missing_extra("The sandbox", "sandbox") from None
    version: int = sandlock.landlock_abi_version()
    if version < sandlock.min_landlock_abi():
        found = f"version {version}" if version > 0 else "none, or a container's seccomp profile hides it"
        raise ShadowlaneError(
            f"Enforcement needs Landlock version {sandlock.min_landlock_abi()} (Linux 6.12), and this kernel has "
            f"{found}. {instead}"
        )
    return version


def start_confined(settings: Settings, readable: list[str], env: dict[str, str]) -> Any:
    """The child, on this process's standard input and output. The result has a `pid`, and must be kept."""
    landlock_version()
    import sandlock

    # Names as well as addresses, so that they appear in the /etc/hosts that resolvers written in C are shown.
    hosts = [(each, port) for host, port in settings.endpoints for each in {host, *settings.addresses[host]}]
    # No `policy_fn`: once one answers "allow", `net_allow` no longer applies.
    return sandlock.Sandbox(
        fs_readable=readable,
        fs_writable=[settings.scratch, "/dev/null"],
        fs_denied=settings.hidden,
        net_allow=[f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in hosts],
        extra_deny_syscalls=[
            name for name in _DENIED.split() if platform.machine() == "x86_64" or name not in _X86_ONLY
        ],
        clean_env=True,
        env=env,
        cwd=settings.folder,
    ).popen(settings.command("child_main"), stderr=sandlock.StdioMode.NULL)


def seal() -> None:
    """In the child: refuse two calls by their arguments, which the library cannot, and which are needed otherwise.

    `prlimit` on the service could starve it of files or kill it, and two `ioctl`s change a readable file's flags.
    """
    prlimit, ioctl = _PRLIMIT_AND_IOCTL[platform.machine()]
    load, jump_if, answer = 0x20, 0x15, 0x06
    program = [
        (load, 0, 0, 0),  # The call's number.
        (jump_if, 0, 2, prlimit),
        (load, 0, 0, 16),  # Its first argument, where 0 means this process.
        (jump_if, 4, 5, 0),
        (jump_if, 0, 3, ioctl),
        (load, 0, 0, 24),  # Its second argument.
        (jump_if, 2, 0, 0x40086602),  # FS_IOC_SETFLAGS
        (jump_if, 1, 0, 0x401C5820),  # FS_IOC_FSSETXATTR
        (answer, 0, 0, 0x7FFF0000),  # Allow.
        (answer, 0, 0, 0x00050001),  # EPERM.
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    set_seccomp, filter_mode = 22, ctypes.c_ulong(2)
    if ctypes.CDLL(None).prctl(set_seccomp, filter_mode, struct.pack("HP", len(program), ctypes.addressof(code))):
        raise OSError("The kernel refused a seccomp filter.")
