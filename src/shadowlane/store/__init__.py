"""Where records, scores and ledgers are kept."""

import os
from pathlib import Path

KEY_VARIABLE = "SHADOWLANE_KEY"
SQLITE_SIDE_FILES = ("-wal", "-shm", "-journal")  # What SQLite adds to a path for the other parts of its database.


def sqlite_ledger_folder(store: Path) -> Path:
    """Where ledgers wait while a SQLite store does not take them."""
    return Path(f"{os.path.realpath(store)}-ledgers")


def user_ledger_folder() -> Path:
    """The same for PostgreSQL. Each store has a folder in it."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111 (Path's can raise)
    return Path(os.path.realpath(state), "shadowlane", "ledgers")
