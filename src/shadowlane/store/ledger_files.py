"""Ledgers that a store would not take. Each waits in a file, so that its process cannot vanish with its losses."""

import os
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

import msgspec

from shadowlane.ledger import Ledger, lost, our_reason, total
from shadowlane.record import new_id
from shadowlane.recording.log import OnceLog
from shadowlane.store import user_ledger_folder
from shadowlane.store.process import Process

_log = OnceLog()


class LedgerFile:
    """The file of one process. Each state gets a new name, so that whoever removes an old one never removes a newer."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path: Path | None = None
        self._lock = threading.Lock()

    def write(self, process: Process) -> None:
        """Raises OSError."""
        path = self._folder / f"{new_id()}.json"
        draft = path.with_suffix(".draft")
        with self._lock:
            try:
                with os.fdopen(self._create(draft), "wb") as file:
                    file.write(msgspec.json.encode(_counts_only(process)))
                draft.replace(path)
            except OSError:
                remove(draft)
                raise
            self._replace(path)

    def discard(self) -> None:
        """The store has taken a later state."""
        with self._lock:
            self._replace(None)

    def _replace(self, path: Path | None) -> None:
        earlier, self._path = self._path, path
        if earlier:
            remove(earlier)

    def _create(self, path: Path) -> int:
        def create() -> int:
            # A file store's own folder may be a misspelt path, or a volume that is not mounted yet.
            self._folder.mkdir(mode=0o700, parents=self._folder.parent == user_ledger_folder(), exist_ok=True)
            return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)

        with suppress(FileNotFoundError):  # Another process has just removed the empty folder.
            return create()
        return create()


def read(folder: Path | None) -> dict[Path, Process]:
    found: dict[Path, Process] = {}
    if folder is None or not os.path.isdir(folder):  # noqa: PTH112 (Path's raises if a parent may not be entered)
        return found
    try:
        paths = sorted(path for path in folder.iterdir() if path.suffix == ".json")
    except OSError as error:
        _warn(folder, error)
        return found
    for path in paths:
        try:
            found[path] = msgspec.json.decode(path.read_bytes(), type=Process)
        except (OSError, ValueError, msgspec.DecodeError) as error:
            _warn(path, error)
    return found


def remove(path: Path) -> None:
    """With its folder, if that is then empty."""
    with suppress(OSError):
        path.unlink(missing_ok=True)
        path.parent.rmdir()


def later(stored: Process | None, left: Process) -> Process:
    """The later of two states of one process. So a file counts once, however often it is taken in."""
    if stored is None:
        return left
    if _age(stored) >= _age(left):
        return stored
    # A commit that was under way when the file was written may have stored what the file gives up on.
    ledger, before = left.ledger, stored.ledger
    saved = max(0, before.processed - ledger.processed)
    abandoned = min(saved, ledger.losses.get("drain_timeout", 0))
    saved = min(saved, abandoned + ledger.pending)
    # The store knows by name some of the user's reasons, which the file has as "other".
    named = {reason: count for reason, count in before.excluded.items() if not our_reason(reason)}
    correction = Ledger(
        processed=saved,
        pending=-saved,
        excluded=named | {"other": named.get("other", 0) - sum(named.values())},
        lost_runs=dict(Counter(before.lost_runs) - Counter(ledger.lost_runs)),
    )
    ledger = total([ledger, lost({"drain_timeout": -abandoned}), correction])
    return left.replace(ledger=ledger, missed=stored.missed, missed_at=stored.missed_at)


def _age(process: Process) -> tuple[int, bool, float]:
    """A clock can step back, but a count cannot."""
    return process.ledger.seen, process.state == "closed", process.updated


def _counts_only(process: Process) -> Process:
    """The file is not encrypted. So it has no tag, no message, and no reason that the user's code has worded."""
    excluded: Counter[str] = Counter()
    for reason, count in process.ledger.excluded.items():
        excluded[reason if our_reason(reason) else "other"] += count
    return process.replace(
        missed={},
        missed_at={},
        halted=None,
        last_halt=None,
        caveats=[],
        ledger=process.ledger.replace(excluded=dict(excluded)),
    )


def _warn(path: Path, error: Exception) -> None:
    if not isinstance(error, FileNotFoundError):  # Another process has taken it in, or replaced it.
        _log.once(f"The ledger may lack some losses, because {path} cannot be read: {type(error).__name__}.")
