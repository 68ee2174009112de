"""In the child: what lets an ordinary module load. Its `.env` is absent, and its log goes to the scratch folder."""

import builtins
import errno
import hashlib
import io
import logging
import os
import re
import stat
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from shadowlane.running.sandbox.readable import is_env_file

_LOG_FOLDERS = ("log", "logs")


def hide_env_files(listed: Collection[str], scratch: str) -> None:
    """The kernel refuses them. A library takes that for an error, where it would have skipped a missing file."""
    real_stat, real_access = os.stat, os.access

    def is_hidden(path: Any) -> bool:
        with suppress(OSError, TypeError, ValueError):
            if is_env_file(os.fsdecode(path).rpartition("/")[2]) and not stat.S_ISDIR(real_stat(path).st_mode):
                full = os.path.join(os.getcwd(), os.fsdecode(path))  # noqa: PTH109, PTH118
                own = full.startswith((scratch, *(each for each in sys.path if each.endswith("-packages"))))
                return not own and not any(os.path.samestat(real_stat(path), real_stat(each)) for each in listed)
        return False

    def check(path: Any) -> None:
        if is_hidden(path):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and args[2] & os.O_ACCMODE == os.O_RDONLY:
            check(args[0])

    def checked_stat(path: Any, **options: Any) -> os.stat_result:
        check(path)
        return real_stat(path, **options)

    def checked_access(path: Any, *args: Any, **options: Any) -> bool:
        return not is_hidden(path) and real_access(path, *args, **options)

    _replace("stat", checked_stat)
    _replace("access", checked_access)
    sys.addaudithook(hook)


def divert_log_handlers(scratch: str) -> None:
    """Every file handler of `logging` builds on this one, and takes the names of rotated files from it."""
    original = logging.FileHandler.__init__

    def create(handler: logging.FileHandler, filename: Any, *args: Any, **options: Any) -> None:
        original(handler, _in_scratch(filename, scratch), *args, **options)

    logging.FileHandler.__init__ = create  # type: ignore[method-assign, assignment]


@contextmanager
def log_files_diverted(scratch: str) -> Iterator[None]:
    """For an import: also the logs that it opens by other means, which are known by their names, and their folders.

    Each such log stays diverted afterwards, with the files that its rotation makes.
    """
    real_open, real_mkdir, importing = io.open, os.mkdir, True
    logs: set[tuple[Path, str]] = set()

    def family(path: Path) -> tuple[Path, str]:
        """Rotated files differ in their numbers and endings."""
        return path.parent, re.split(r"[.\d]", path.name)[0]

    def diverted(file: Any) -> Any:
        if logs and isinstance(file, str | os.PathLike):
            path = Path(os.fsdecode(file)).absolute()
            if _is_log(path) and family(path) in logs:
                return _in_scratch(path, scratch)
        return file

    def diverted_open(file: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
        writes = importing and not isinstance(file, int) and set(mode) & set("awx")
        if writes and _is_log(path := Path(os.fsdecode(file)).absolute()):
            logs.add(family(path))
        return real_open(diverted(file), mode, *args, **options)

    def skipped_mkdir(path: Any, *args: Any, **options: Any) -> None:
        full = Path(os.fsdecode(path)).absolute()
        for_logs = importing and not set(full.parts[-2:]).isdisjoint(_LOG_FOLDERS)
        for_logs = for_logs or any(folder.is_relative_to(full) and not full.is_dir() for folder, _ in logs)
        if full.is_relative_to(scratch) or not for_logs:
            real_mkdir(path, *args, **options)

    def on_diverted(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
        return function(*map(diverted, args), **options)

    builtins.open = io.open = staticmethod(diverted_open)
    _replace("mkdir", skipped_mkdir)
    try:
        yield
    finally:
        importing = False
        if logs:
            for name in ("stat", "rename", "replace", "remove", "unlink", "setxattr"):
                _replace(name, partial(on_diverted, getattr(os, name)))
        else:
            builtins.open = io.open = real_open
            os.mkdir = real_mkdir


def _is_log(path: Path) -> bool:
    return ".log" in path.suffixes or path.parent.name in _LOG_FOLDERS


def _replace(name: str, replacement: Callable[..., Any]) -> None:
    """Put it in the place of a function of `os`. Like a built-in, it must not become a method of a class."""
    original, function = getattr(os, name), staticmethod(replacement)
    for features in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        if original in features:
            features.add(function)
    setattr(os, name, function)


def _in_scratch(file: Any, scratch: str) -> Path:
    path = Path(os.fsdecode(file)).absolute()
    if path.is_relative_to(scratch) or path.is_relative_to("/dev"):
        return path
    return Path(scratch, f"{hashlib.sha256(bytes(path)).hexdigest()[:8]}-{path.name}")
