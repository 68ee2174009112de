"""Checks that many tests share."""

import time
from pathlib import Path

from tests.postgres import query


def assert_adds_up(ledger):
    assert ledger.seen == ledger.not_sampled + sum(ledger.excluded.values()) + ledger.enqueued
    lost = ledger.dropped + ledger.failed + ledger.abandoned
    assert ledger.enqueued == ledger.processed + ledger.pending + lost
    assert sum(ledger.losses.values()) == lost
    assert min(ledger.processed, ledger.pending, ledger.dropped, ledger.failed, ledger.abandoned) >= 0


def eventually(condition, seconds=30):
    """For state that no event announces, such as another process's. The limit only ends a failing test."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


def echo(question):
    return question


def on_disk(location):
    """Every byte of a SQLite store's files, or every value of every table in PostgreSQL."""
    if "://" not in location:
        paths = Path(location).parent.glob(f"{Path(location).name}*")
        return b"".join(path.read_bytes() for path in paths if path.is_file())
    tables = query(location, "SELECT tablename FROM pg_tables WHERE schemaname = 'shadowlane'")
    return repr([sorted(map(repr, query(location, f"SELECT * FROM {table}"))) for [table] in sorted(tables)]).encode()
