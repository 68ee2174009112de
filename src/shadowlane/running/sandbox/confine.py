"""In the child: give up the right to write, to connect and to disturb other processes. It cannot be taken back.

Landlock limits files, and a seccomp filter limits the rest. Neither needs root, a namespace or a supervising process.
"""

import ctypes
import os
import platform
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import py_landlock as landlock
from py_landlock import AccessFs
from py_landlock.abi import get_supported_fs, get_supported_scope
from py_landlock.prctl import set_no_new_privs

from shadowlane.errors import ShadowlaneError
from shadowlane.running.sandbox.protocol import Settings
from shadowlane.running.sandbox.readable import readable

_LIST = AccessFs.READ_DIR
_READ = _LIST | AccessFs.READ_FILE | AccessFs.EXECUTE
_OF_FILES = AccessFs.READ_FILE | AccessFs.EXECUTE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE | AccessFs.IOCTL_DEV
_DEVICES = AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK
_CAPABILITIES_VERSION = 0x20080522
_READ_ANY_FILE = 0b110  # CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH, which Landlock still limits.


def landlock_version() -> int:
    """Raises, with the cause, if this machine has no Landlock."""
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
        raise ShadowlaneError("Enforcement needs Linux on x86-64 or ARM64.")
    try:
        return landlock.get_abi_version()
    except landlock.LandlockDisabledError:
        raise ShadowlaneError("Landlock is turned off in this kernel. Add it to the boot option lsm=.") from None
    except landlock.LandlockError:
        raise ShadowlaneError(
            "Enforcement needs Landlock, which came with Linux 5.13. This kernel lacks it, or a container's runtime "
            "hides it."
        ) from None


def confine(settings: Settings) -> int:
    """Confine this process and all that it starts. Returns Landlock's version, or raises with the cause."""
    version = landlock_version()
    try:
        from shadowlane.running.sandbox.system_calls import load_filters
    except (RuntimeError, OSError):
        raise ShadowlaneError("Enforcement needs the system's libseccomp. On Debian, install libseccomp2.") from None
    if len(list(Path("/proc/self/task").iterdir())) > 1:
        raise ShadowlaneError("Python starts with a thread running here, which Landlock would leave unconfined.")
    whole, listed_only = readable(settings)
    rules = [*((path, _READ) for path in whole), *((path, _LIST) for path in listed_only)]
    rules += [(settings.scratch, ~_DEVICES), (os.devnull, _OF_FILES)]
    try:
        set_no_new_privs()
        scoped = _restrict_files(landlock.ABIVersion(version), rules)
        _drop_capabilities()
        load_filters(network=bool(settings.endpoints), signals=landlock.Scope.SIGNAL in scoped)
    except (landlock.LandlockError, OSError) as error:
        raise ShadowlaneError(f"The kernel refused the sandbox's rules: {error}.") from None
    sys.path_importer_cache.clear()  # Its finders list folders, which is no longer allowed.
    return version


def _restrict_files(version: landlock.ABIVersion, rules: Iterable[tuple[str, AccessFs]]) -> landlock.Scope:
    """Returns what else this kernel's Landlock keeps within the sandbox."""
    handled, scoped = get_supported_fs(version), get_supported_scope(version)
    ruleset = landlock.create_ruleset(landlock.RulesetAttr(handled, 0, scoped))
    for path, access in rules:
        with suppress(OSError):  # It has gone since it was listed.
            descriptor = os.open(path, os.O_PATH)
            allowed = access & handled & (handled if Path(path).is_dir() else _OF_FILES)
            with suppress(landlock.LandlockError):  # A file that sandlock makes up, such as /etc/hosts, takes no rule.
                landlock.add_rule(ruleset, landlock.PathBeneathAttr(allowed, descriptor))
            os.close(descriptor)
    landlock.restrict_self(ruleset, None)
    os.close(ruleset)
    return scoped


def _drop_capabilities() -> None:
    """Root could otherwise change the firewall through any socket."""
    libc = ctypes.CDLL(None, use_errno=True)
    header, held = struct.pack("Ii", _CAPABILITIES_VERSION, 0), ctypes.create_string_buffer(24)
    libc.capget(header, held)
    kept = struct.unpack_from("I", held)[0] & _READ_ANY_FILE
    if libc.capset(header, struct.pack("6I", kept, kept, 0, 0, 0, 0)):
        raise OSError(ctypes.get_errno(), "The process could not give up its capabilities")
