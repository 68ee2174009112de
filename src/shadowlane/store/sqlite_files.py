"""The files of a SQLite store, which someone may delete, move or replace while they are open.

SQLite finds a database's write-ahead log by its name alone. A log that is left behind would be applied to whichever
database takes the path next, and corrupt it.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from shadowlane.store import SQLITE_SIDE_FILES

_TURN_SECONDS = 1.0

FileId = tuple[int, int]


class OpenFiles:
    """Which files a connection has open. For as long as it does, no other file can get their numbers."""

    def __init__(self, path: Path) -> None:
        self._path, self._real = path, Path(os.path.realpath(path))
        self.database = file_id(path)
        self._sides: dict[Path, FileId] = {}

    def note_sides(self) -> None:
        self._sides = {side: found for side in _sides(self._real) if (found := file_id(side))}

    def replaced(self) -> bool:
        return _differs(self._path, self.database)

    def changed(self) -> bool:
        """Without the same log, processes no longer see what the others write."""
        return self.replaced() or self._sides_changed()

    def remove_stale_sides(self) -> None:
        """Never those of a newer connection, and none if only a link to the database has changed."""
        with suppress(OSError), _turn(self._real.parent):
            if _differs(self._real, self.database) or self._sides_changed():
                for side, ours in self._sides.items():
                    if file_id(side) == ours:
                        side.unlink()

    def _sides_changed(self) -> bool:
        return any(_differs(side, ours) for side, ours in self._sides.items())


def create(path: Path) -> None:
    """Make an empty database, without the side files that other processes may still hold of an earlier one."""
    real = Path(os.path.realpath(path))
    with _turn(real.parent), suppress(FileExistsError):
        if not file_id(real):
            for side in _sides(real):
                side.unlink(missing_ok=True)
            real.touch(mode=0o600, exist_ok=False)  # SQLite gives the side files the mode of this one.


def file_id(path: Path) -> FileId | None:
    """None if the file is absent. One that this user may not look at raises OSError."""
    try:
        found = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return found.st_dev, found.st_ino


def _differs(path: Path, ours: FileId | None) -> bool:
    try:
        return file_id(path) != ours
    except OSError:  # A process that has given up its rights can still use what it has open.
        return False


def _sides(database: Path) -> list[Path]:
    return [Path(f"{database}{suffix}") for suffix in SQLITE_SIDE_FILES if suffix != "-journal"]


@contextmanager
def _turn(folder: Path) -> Iterator[None]:
    """Processes take turns, so that none removes what another has just made. A folder that stays locked is not ours."""
    with ExitStack() as stack:
        if sys.platform != "win32":  # There, an open file cannot be deleted.
            import fcntl

            with suppress(OSError):
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                deadline = time.monotonic() + _TURN_SECONDS
                while time.monotonic() < deadline:
                    with suppress(BlockingIOError):
                        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        break
                    time.sleep(0.002)
        yield
