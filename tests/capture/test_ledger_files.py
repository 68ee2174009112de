"""A process whose writes the store refuses does not vanish with its losses."""

import os
import signal
import sqlite3
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.capture import lifetime
from shadowlane.ledger import Ledger
from shadowlane.store import database, ledger_files, user_ledger_folder
from shadowlane.store.process import Process
from shadowlane.store.sql import SqlStore
from tests.postgres import running_server
from tests.promises import assert_adds_up, echo, eventually

FOLDER = Path("shadowlane.db-ledgers")


@contextmanager
def locked():
    with closing(sqlite3.connect("shadowlane.db", isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        yield


@pytest.fixture
def serve(make_shadow, monkeypatch):
    """One process's whole life. It gives up at once on a locked store."""
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0)

    def primary(question):
        sl.tag(animal="zebra")
        return question

    def serve(*questions, **options):
        with make_shadow(**{"store": "shadowlane.db", "drain_timeout": 0} | options) as shadow:
            list(map(shadow.wrap(primary), questions))
        shadow._lifetime._dispatcher.writer.thread.join()
        return shadow.counts()

    serve("first", drain_timeout=30)
    return serve


def test_a_reader_sees_the_losses_while_the_store_is_locked_and_takes_them_in_once_afterwards(serve, cli):
    with locked():
        serve("a", "b")
        [(path, left)] = [(path, path.read_bytes()) for path in FOLDER.iterdir()]
        ledger = sl.compare("shadowlane.db").ledger
        assert (ledger.seen, ledger.processed, ledger.losses, ledger.unclean_stops) == (3, 1, {"drain_timeout": 2}, 0)
    assert "drain_timeout 2" in " ".join(cli("status").stdout.split())
    assert (FOLDER.exists(), sl.compare("shadowlane.db").ledger) == (False, ledger)
    FOLDER.mkdir()
    path.write_bytes(left)  # As if the reader had died before it could remove the file.
    assert sl.compare("shadowlane.db").ledger == ledger


def test_the_next_writer_takes_them_in(serve, make_shadow):
    with locked():
        serve("a")
    make_shadow(store="shadowlane.db").wrap(echo)("b")
    eventually(lambda: not FOLDER.exists())
    assert sl.compare("shadowlane.db").ledger.losses == {"drain_timeout": 1}


def test_an_experiment_that_the_store_has_never_heard_of_is_found(serve):
    with locked():
        serve("a", name="new")
        assert sl.compare("shadowlane.db", experiment="new").ledger.losses == {"drain_timeout": 1}


def test_the_file_is_private_and_holds_only_counts(serve):
    with locked():
        serve("zebra", "zebra!", eligible=lambda question: question if "!" in question else None)
        [path] = FOLDER.iterdir()
        assert (FOLDER.stat().st_mode & 0o777, path.stat().st_mode & 0o777) == (0o700, 0o600)
        assert b"zebra" not in path.read_bytes()
    assert sl.compare("shadowlane.db").ledger.excluded == {"other": 1}


def test_a_process_whose_store_works_again_leaves_no_file(serve, make_shadow):
    answer = (shadow := make_shadow(store="shadowlane.db")).wrap(echo)
    with locked():
        answer("a")
        eventually(FOLDER.exists)
    answer("b")
    shadow.flush()
    assert (FOLDER.exists(), sl.compare("shadowlane.db").ledger.processed) == (False, 3)


def test_a_process_that_ends_while_its_write_still_waits_is_counted(serve, script):
    with locked():
        script("""
            import shadowlane as sl
            from shadowlane.store import database
            database.LOCK_WAIT_SECONDS = 600
            shadow = sl.Shadow("test", candidate=lambda n: n, sample_rate=1, drain_timeout=0, allow_unverified=True)
            shadow.wrap(lambda n: n)(1)
        """)
    assert sl.compare("shadowlane.db").ledger.losses == {"drain_timeout": 1}


def test_a_process_that_is_killed_while_the_store_is_locked_is_an_unclean_stop(serve, script):
    source = """
        import os, signal, time
        from pathlib import Path
        import shadowlane as sl
        from shadowlane.store import database, ledger_files
        database.LOCK_WAIT_SECONDS = 0
        shadow = sl.Shadow("test", candidate=lambda n: n, sample_rate=1, allow_unverified=True)
        shadow.wrap(lambda n: n)(1)
        while not any(each.ledger.pending for each in ledger_files.read(Path("shadowlane.db-ledgers")).values()):
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    with locked():
        script(source, status=-signal.SIGKILL)
    ledger = sl.compare("shadowlane.db").ledger
    assert (ledger.losses, ledger.unclean_stops, FOLDER.exists()) == ({"unclean_stop": 1}, 1, False)


def test_close_does_not_wait_for_a_disk_that_hangs(serve, make_shadow, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(lifetime.exiting, "patience", lambda *_, **__: lifetime.exiting.Patience(0, 0, 0.02))
    monkeypatch.setattr(ledger_files.LedgerFile, "write", lambda *_: release.wait())
    with locked(), make_shadow(store="shadowlane.db", drain_timeout=0) as shadow:
        shadow.wrap(echo)("a")
    release.set()
    assert shadow.counts().seen == 1


def test_the_folder_of_a_misspelt_store_is_not_made(make_shadow):
    with make_shadow(lambda: None, store="absent/shadowlane.db") as shadow:
        shadow.wrap(lambda: None)()
    assert (shadow.counts().losses, Path("absent").exists()) == ({"store_error": 1}, False)


def test_a_damaged_file_is_named_and_costs_no_other(serve, caplog):
    with locked():
        serve("a")
    (FOLDER / "damaged.json").write_bytes(b"\xff")
    assert sl.compare("shadowlane.db").ledger.losses == {"drain_timeout": 1}
    assert "damaged.json cannot be read" in caplog.text


def test_what_only_the_store_knows_survives_a_later_file():
    counts = Ledger(seen=7, excluded={"mine": 2}, enqueued=5, processed=3, pending=2, lost_runs={"starved": 1})
    stored = Process(
        experiment="e", id="1", machine="", pid=1, updated=9, state="running", ledger=counts, missed={"a": {"b": 2}}
    )
    counts = Ledger(seen=8, excluded={"other": 3}, enqueued=5, processed=1, abandoned=4, losses={"drain_timeout": 4})
    both = ledger_files.later(stored, left := stored.replace(state="closed", updated=8, ledger=counts, missed={}))
    assert_adds_up(ledger := both.ledger)
    assert (ledger.processed, ledger.losses, ledger.excluded) == (3, {"drain_timeout": 2}, {"mine": 2, "other": 1})
    assert (both.missed, ledger.lost_runs, ledger_files.later(both, left)) == (stored.missed, {"starved": 1}, both)


@pytest.mark.postgres
def test_losses_while_postgresql_is_down_reach_it_later(serve):
    with running_server() as server:
        serve("a", store=(url := server.new_database()), drain_timeout=30)
        server.crash()
        serve("b", "c", store=url, drain_timeout=30)
        assert len(list(user_ledger_folder().rglob("*.json"))) == 1
        server.start()
        assert sl.compare(url).ledger.losses == {"store_error": 2}
        with SqlStore(url) as sql:
            assert (list(user_ledger_folder().iterdir()), len(sql.status("test").processes)) == ([], 2)


@pytest.mark.usefixtures("enforceable")
def test_a_sandbox_cannot_read_the_files_even_in_a_listed_folder(make_shadow, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    Path("reading.py").write_text("def run(path): return open(path).read()")
    candidate = sl.Candidate("reading:run", sandbox=sl.Sandbox(read=[tmp_path]))
    answer = (shadow := make_shadow(candidate, store="shadowlane.db", concurrency=1)).wrap(lambda path: 0)
    for folder in (Path("open"), FOLDER, user_ledger_folder() / "server"):  # The last two are made under a live child.
        folder.mkdir(parents=True)
        (folder / "file").write_text("read")
        answer(os.fspath(folder / "file"))
        shadow.flush()
    with SqlStore("shadowlane.db") as sql:
        runs = [record.candidates[0] for record in sql.records("test")]
    assert [run.output or run.error.type for run in runs] == ["read", "PermissionError", "PermissionError"]
