"""The limit on open files, and how the proxy shares it between its clients and mirroring."""

import errno
import sys
from contextlib import suppress

import psutil

NONE_LEFT = (errno.EMFILE, errno.ENFILE)
ADVICE = "Raise the hard limit on open files (`ulimit -Hn`, or LimitNOFILE for systemd), or run more proxies."

_ENOUGH = 2**20
_SPARE = 40  # For the store, the second process, name lookups, and connections that are opening or closing.
_MIRRORING_SHARE = 1 / 8
_PER_WORKER = 2  # Its connections for a candidate and a control, in the second process.
_PER_CLIENT = 2  # Its own connection, and one to the upstream.


def raise_limit() -> int:
    """Raise the soft limit as far as the system allows, and return it."""
    if sys.platform == "win32":
        return _ENOUGH
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = min(hard, _ENOUGH)
    while wanted > soft:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return wanted
        wanted //= 2  # macOS allows less than its hard limit says.
    return soft


def most_workers(limit: int) -> int:
    return max(1, int(limit * _MIRRORING_SHARE) // _PER_WORKER)


def most_clients(limit: int) -> int:
    """How many clients can be served at once."""
    in_use = 0 if sys.platform == "win32" else psutil.Process().num_fds()
    return max(1, (limit - in_use - _SPARE) // _PER_CLIENT)
