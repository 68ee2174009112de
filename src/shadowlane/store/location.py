"""Tells the path of a SQLite file from a PostgreSQL URL, without loading the SQL library."""

import os
import re
from pathlib import Path

from shadowlane.errors import ShadowlaneError


def sqlite_path(location: str | os.PathLike[str]) -> Path | None:
    """None for a PostgreSQL URL. A refusal never quotes the location, which may hold a password."""
    text = os.fspath(location)
    if re.match(r"\s*postgres(ql)?(\+\w+)?://", text, re.IGNORECASE):
        return None
    if not text.strip() or re.search(r"://|^postgres(ql)?:|\bpassword=", text):
        raise ShadowlaneError("store must be the path of a SQLite file, such as shadowlane.db, or a postgresql:// URL.")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for an unknown user)
