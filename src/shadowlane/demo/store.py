"""The demo's own store, which must never take the place of a real one."""

from pathlib import Path

from shadowlane.demo import DEMO_STORE, rag, support
from shadowlane.errors import ShadowlaneError
from shadowlane.store import SQLITE_SIDE_FILES
from shadowlane.store.sql import SqlStore

PATH = Path(DEMO_STORE)
EXPERIMENTS = {rag.EXPERIMENT, support.EXPERIMENT}


def fresh_store() -> SqlStore:
    """An empty store at `PATH`, in place of the one that an earlier demo left."""
    try:
        if (PATH.is_symlink() or PATH.exists()) and not _left_by_a_demo():
            raise ShadowlaneError(
                f"{PATH} is not a demo store, so it was left alone. Move it, or run the demo in another folder."
            )
        for suffix in ("", *SQLITE_SIDE_FILES):
            Path(f"{PATH}{suffix}").unlink(missing_ok=True)
        PATH.touch(mode=0o600)
    except OSError as error:
        raise ShadowlaneError(f"Cannot write {PATH}: {error.strerror}. Run the demo in another folder.") from error
    return SqlStore(PATH, create=True)


def _left_by_a_demo() -> bool:
    try:
        with SqlStore(PATH) as sql:
            return EXPERIMENTS.issuperset(sql.experiments())
    except ShadowlaneError:
        # An interrupted demo leaves an empty file.
        return PATH.is_file() and PATH.stat().st_size == 0
