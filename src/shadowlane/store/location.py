"""Finds the database that a store's path or URL names."""

import os
import re
from pathlib import Path

from shadowlane.errors import ShadowlaneError, missing_extra
from shadowlane.store.database import Database
from shadowlane.store.sqlite import Sqlite


def database_at(location: str | os.PathLike[str] | None, *, create: bool) -> Database:
    """None is a database in memory. A refusal never quotes the location, which may hold a password."""
    if location is None:
        return Sqlite(None, create=create)
    text = os.fspath(location)
    if re.match(r"\s*postgres(ql)?(\+\w+)?://", text, re.IGNORECASE):
        try:
            from shadowlane.store.postgres import Postgres
        except ImportError:
            raise missing_extra("PostgreSQL", "postgres") from None
        return Postgres(text.strip(), create=create)
    if not text.strip() or re.search(r"://|^postgres(ql)?:|\bpassword=", text):
        raise ShadowlaneError("store must be the path of a SQLite file, such as shadowlane.db, or a postgresql:// URL.")
    return Sqlite(Path(os.path.expanduser(text)), create=create)  # noqa: PTH111 (Path's raises for an unknown user)
