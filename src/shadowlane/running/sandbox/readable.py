"""What a confined child may read."""

import os
import site
import sys
import sysconfig
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from importlib import machinery, metadata, util
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec

from shadowlane.running.sandbox.protocol import Settings

_MOST_FOLDERS = 5000
_MODULES = (*machinery.SOURCE_SUFFIXES, *machinery.EXTENSION_SUFFIXES)

# Not /usr or /etc as a whole: applications live in /usr/src, and secrets in /etc.
_SYSTEM = """
/bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/local/lib /usr/share/ca-certificates /usr/share/locale
/usr/share/zoneinfo /dev/random /dev/urandom /dev/zero /proc/self /proc/cpuinfo /proc/meminfo /proc/stat
/sys/devices/system/cpu /etc/hosts /etc/host.conf /etc/gai.conf /etc/nsswitch.conf /etc/services /etc/protocols
/etc/ld.so.cache /etc/localtime /etc/mime.types /etc/os-release /etc/debian_version /etc/passwd /etc/group
/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/ca-trust
"""


def readable(settings: Settings) -> tuple[list[str], list[str]]:
    """The files and folders that may be read whole, and the folders that may only be listed."""
    installed = [Path(each).resolve() for each in _installed() if Path(each).exists()]
    roots = [Path(each).resolve() for each in (*sys.path, *_editable())]
    with suppress(ImportError, ValueError):
        spec = util.find_spec(settings.package)  # A top-level name is found without running anything.
        roots += [Path(each).resolve() for each in (spec and spec.submodule_search_locations) or ()]
    own = [root for root in dict.fromkeys(roots) if not any(root.is_relative_to(each) for each in installed)]
    whole = list({file for root in own for file in _source_files(root, settings.package)})
    listed = list(map(Path, settings.read))
    env_files = {file.resolve() for folder in listed for file in _env_files(folder)}
    hidden = {*map(Path, settings.hidden), *env_files.difference(listed)}

    # Landlock has no exceptions within a folder. So one that holds a hidden file is granted entry by entry.
    around, listed_only = {parent for path in hidden for parent in path.parents}, []
    for path in (paths := [*installed, *listed]):
        if path in around:
            listed_only.append(str(path))
            with suppress(OSError):
                paths += [entry for entry in path.iterdir() if not entry.is_symlink()]
        elif hidden.isdisjoint((path, *path.parents)):
            whole.append(str(path))
    return whole, listed_only


def is_env_file(name: str) -> bool:
    """Whether a file of this name usually holds an application's secrets."""
    return name.startswith(".env") or name.endswith(".env")


def _env_files(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name) for name in names if is_env_file(name))


def _installed() -> Iterator[str | Path]:
    yield from _SYSTEM.split()
    yield from site.getsitepackages()
    yield from (each for each in sys.path if Path(each).name in ("site-packages", "dist-packages"))
    yield from (sysconfig.get_path(name) for name in ("stdlib", "platstdlib"))
    yield from (sys.executable, Path(sys.prefix, "pyvenv.cfg"), Path(sys.base_prefix, "lib"))
    yield from (Path(sys.base_prefix, "lib64"), Path(sys.base_prefix, "ssl", "cert.pem"))
    yield Path(__file__).parents[2]


def _editable() -> Iterator[str]:
    """Projects that are installed in place, where an import hook rather than the path leads to them."""
    for distribution in metadata.distributions():
        with suppress(ValueError, KeyError, msgspec.DecodeError):
            origin = msgspec.json.decode(distribution.read_text("direct_url.json") or "{}")
            project = Path(unquote(urlsplit(origin["url"]).path))
            if origin["dir_info"]["editable"] and not any(Path(each).is_relative_to(project) for each in sys.path):
                yield str(project)


def _source_files(root: Path, package: str) -> Iterator[str]:
    """The modules under a folder of the import path, nearest first."""
    if root.is_file():
        yield str(root)
    # A service that runs from / or a home folder has much under it that is not its source.
    crowded = root in (Path("/"), Path.home())
    folders = deque([root])
    for _ in range(_MOST_FOLDERS):
        if not folders:
            return
        with suppress(OSError), os.scandir(folder := folders.popleft()) as entries:
            for entry in entries:
                if entry.name.endswith(_MODULES) and entry.name.isprintable() and entry.is_file():
                    yield entry.path
                elif entry.name.isidentifier() and entry.name not in ("__pycache__", "node_modules") and entry.is_dir():
                    path = Path(entry.path)
                    is_package = entry.name == package or os.access(path / "__init__.py", os.R_OK)
                    if is_package or not ((crowded and folder == root) or os.access(path / "pyvenv.cfg", os.R_OK)):
                        folders.append(path)
