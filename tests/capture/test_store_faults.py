import json
import sqlite3
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

import shadowlane as sl
from shadowlane.capture import lifetime
from shadowlane.errors import BusyError
from shadowlane.store import commit, database, erasure
from shadowlane.store.sql import SqlStore
from tests.promises import echo, eventually


def test_a_full_disk_gives_counted_failures_and_capture_recovers(script):
    done = script("""
        import resource
        import shadowlane as sl

        shadow = sl.Shadow("test", candidate=lambda question: 0, sample_rate=1, allow_unverified=True)
        answer = shadow.wrap(len_of := lambda question: len(question))
        _, unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
        for limit in (unlimited, 1, unlimited):  # No file can grow, which is how a full disk looks to SQLite.
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, unlimited))
            assert [answer("q" * 50_000) for _ in range(5)] == [50_000] * 5
            shadow.flush()
            print([shadow.counts().processed, shadow.counts().failed])
    """)
    assert list(map(json.loads, done.stdout.splitlines())) == [[5, 0], [5, 5], [10, 5]]
    report = sl.compare("shadowlane.db")
    assert (report.ledger.losses, report.comparisons[0].pairs) == ({"store_error": 5}, 10)


@contextmanager
def locked(location):
    """Another process's long write, during which the store can still be read."""
    if "://" in location:
        with psycopg.connect(location) as other:
            other.execute("LOCK TABLE shadowlane.shadowlane_records IN EXCLUSIVE MODE")
            yield
    else:
        with closing(sqlite3.connect(location, isolation_level=None, timeout=30)) as other:
            other.execute("BEGIN EXCLUSIVE")
            yield


@pytest.fixture
def refused(monkeypatch):
    """The number of records in each commit that has failed. A commit gives up at once on a locked store."""
    sizes, real = [], commit.commit

    def noting(sql, rows, *args, **options):
        try:
            real(sql, rows, *args, **options)
        except sl.ShadowlaneError:
            sizes.append(len(rows))
            raise

    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0)
    monkeypatch.setattr(commit, "commit", noting)
    return sizes


def test_a_locked_store_costs_no_capture_while_the_queue_has_room(make_shadow, location, refused, caplog):
    answer = (shadow := make_shadow(store=location, capacity=3, concurrency=1)).wrap(echo)
    answer("a")
    shadow.flush()
    with locked(location):
        assert list(map(answer, "bcde")) == list("bcde")
        eventually(lambda: 3 in refused or shadow.counts().failed)
        assert (shadow.counts().pending, shadow.flush(0)) == (3, False)
    shadow.flush()
    ledger = sl.compare(location).ledger
    assert (ledger.processed, ledger.losses) == (4, {"queue_full": 1})
    with SqlStore(location) as sql:
        assert [each.input["question"] for each in sql.records("test")] == list("abcd")
    assert "Captures wait in the queue" in caplog.text


def test_a_capture_that_waits_for_the_lock_is_not_stored_if_its_subject_is_forgotten(make_shadow, refused, monkeypatch):
    answer = (shadow := make_shadow(store="shadowlane.db")).wrap(lambda user: sl.tag(subject=user))
    answer("first")
    shadow.flush()

    def bar_late(*args, real=erasure.hold):
        if shadow.counts().seen == 1:  # `forget` holds the write lock here.
            answer("leaver"), answer("stayer")
            eventually(lambda: 2 in refused or shadow.counts().failed)
        real(*args)

    def forgets(sql):
        with suppress(BusyError):  # The service may be writing its ledger.
            erasure.forget(sql, ["leaver"], None)
            return True

    monkeypatch.setattr(erasure, "hold", bar_late)
    with SqlStore("shadowlane.db") as sql:
        eventually(lambda: forgets(sql))
        shadow.flush()
        assert [each.subject for each in sql.records("test")] == ["first", "stayer"]
    assert shadow.counts().losses == {"forgotten": 1}


def test_closing_gives_up_on_a_store_that_stays_locked(make_shadow, refused, monkeypatch):
    monkeypatch.setattr(lifetime, "_STALL_SECONDS", 0.05)
    answer = (shadow := make_shadow(store="shadowlane.db", drain_timeout=0.05)).wrap(echo)
    answer("before")
    shadow.flush()
    with locked("shadowlane.db"):
        answer("during")
        eventually(lambda: 1 in refused)
        shadow.close()
        shadow._lifetime.dispatcher.writer.thread.join()
    ledger = sl.compare("shadowlane.db").ledger
    assert (ledger.processed, ledger.losses) == (1, {"drain_timeout": 1})


@pytest.mark.parametrize("paused", [True, False])
def test_no_candidate_runs_before_the_store_has_said_whether_it_is_paused(make_shadow, refused, paused):
    with make_shadow(store="shadowlane.db") as earlier:
        earlier.wrap(echo)("before")
    earlier._lifetime.dispatcher.writer.thread.join()
    with SqlStore("shadowlane.db") as sql:
        sql.set_paused("test", paused)
    asked = []
    with closing(sqlite3.connect("shadowlane.db", isolation_level=None)) as other:
        other.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        answer = (shadow := make_shadow(lambda question: asked.append(question), store="shadowlane.db")).wrap(echo)
        assert answer("during") == "during"
        eventually(lambda: len(refused) > 1)
        assert (asked, shadow.counts().pending) == ([], 1)
    shadow.flush()
    assert (asked, shadow.counts().losses) == (([], {"paused": 1}) if paused else (["during"], {}))


def test_no_candidate_runs_if_the_store_cannot_be_read_at_all(make_shadow):
    asked = []
    Path("shadowlane.db").write_text("This is no database. " * 100)
    with make_shadow(lambda question: asked.append(question), store="shadowlane.db") as shadow:
        assert shadow.wrap(echo)("a") == "a"
    assert (asked, shadow.counts().losses) == ([], {"store_error": 1})
