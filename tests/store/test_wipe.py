import sqlite3
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

from shadowlane.store import sqlite
from shadowlane.store.sql import SqlStore


def test_a_long_rewrite_does_not_use_up_the_wait_for_a_reader(monkeypatch):
    real, ahead, tries = sqlite._without_transaction, [0], []

    def slowly(statement, connection):
        result = real(statement, connection)
        if statement == "VACUUM":
            ahead[0] += 3600
        elif "checkpoint" in statement:
            tries.append(result)
            reader.rollback()
        return result

    with SqlStore("store.db", create=True) as sql, closing(sqlite3.connect("store.db")) as reader:
        sql.set_paused("test", True)
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM shadowlane_experiments").fetchall()
        monkeypatch.setattr(sqlite, "_without_transaction", slowly)
        monkeypatch.setattr(sqlite, "time", SimpleNamespace(monotonic=lambda: ahead[0], sleep=time.sleep))
        sql.database.wipe()
        assert (tries, Path("store.db-wal").stat().st_size) == ([1, 0], 0)
