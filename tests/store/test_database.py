import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa

import shadowlane as sl
from shadowlane import ShadowlaneError
from shadowlane.store import schema
from shadowlane.store.sql import SqlStore

WRITER = """
import sys
from shadowlane import Record, Run
from shadowlane.store.sql import SqlStore

print("ready", flush=True)
for path in map(str.strip, sys.stdin):
    with SqlStore(path, create=True) as sql:
        for n in range(10):
            ids = [f"{sys.argv[1]}-{n}", f"shared-{n}"]
            sql.save(Record(experiment="e", id=id, input={}, primary=Run(name="p"), candidates=[]) for id in ids)
    print("saved", flush=True)
"""


@pytest.fixture
def location(tmp_path):
    return tmp_path / "shadowlane.db"


def query(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def files(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mode) for path in folder.iterdir()}


def saved_ids(path, experiment="support"):
    with SqlStore(path) as sql:
        return [record.id for record in sql.records(experiment)]


def test_a_new_store_is_in_wal_mode_and_states_its_format(store):
    assert query(store, "PRAGMA journal_mode") == [("wal",)]
    assert query(store, "SELECT version FROM shadowlane_format") == [(schema.current_version(),)]


@pytest.mark.parametrize("made_beforehand", [False, True])
def test_only_the_owner_can_read_the_store_and_its_log(tmp_path, record, request, made_beforehand):
    umask = os.umask(0)
    request.addfinalizer(lambda: os.umask(umask))
    if made_beforehand:
        (tmp_path / "s.db").touch()
    with SqlStore("s.db", create=True) as sql:
        sql.save([record()])
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert modes == {"s.db": 0o600, "s.db-wal": 0o600, "s.db-shm": 0o600}


@pytest.mark.parametrize("name", ["with space.db", "what?mode=ro#1.db", "100%41.db", "记录.db"])
def test_the_store_has_exactly_the_name_given(tmp_path, record, name):
    with SqlStore(name, create=True) as sql:
        sql.save([record()])
    assert list(files(tmp_path)) == [name]
    assert saved_ids(name) == ["1"]


@pytest.mark.processes
def test_processes_that_create_and_write_one_file_at_once_lose_nothing(tmp_path, request):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    writers = {name: subprocess.Popen([sys.executable, "-c", WRITER, name], **pipes) for name in "abcd"}
    for writer in writers.values():
        request.addfinalizer(writer.communicate)
        assert writer.stdout.readline() == "ready\n"
    for path in (tmp_path / f"race-{n}.db" for n in range(8)):
        for writer in writers.values():
            print(path, file=writer.stdin)
        assert [writer.stdout.readline() for writer in writers.values()] == ["saved\n"] * 4
        assert sorted(saved_ids(path, "e")) == [f"{name}-{n}" for name in [*writers, "shared"] for n in range(10)]
        assert query(path, "SELECT count(*) FROM shadowlane_format") == [(1,)]
        assert query(path, "PRAGMA integrity_check") == [("ok",)]


def test_a_reader_is_not_held_up_by_a_writer_and_sees_none_of_its_work(store):
    with closing(sqlite3.connect(store, isolation_level=None)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        writer.execute("DELETE FROM shadowlane_records")
        assert saved_ids(store) == ["1"]


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_a_newer_format_is_refused_untouched(store, record, journal):
    query(store, "UPDATE shadowlane_format SET version = 99")
    query(store, f"PRAGMA journal_mode = {journal}")
    before = files(store.parent)
    with pytest.raises(ShadowlaneError, match=r"format 99.*Upgrade shadowlane"), SqlStore(store, create=True) as sql:
        sql.save([record("2")])
    assert files(store.parent) == before


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: query(path, "CREATE TABLE orders (id)"), "not a shadowlane store"),
        (lambda path: path.write_text("question,answer\n" * 100), "not a database"),
        (lambda path: path.write_text("{}\n"), "not a database"),
    ],
    ids=["another database", "text", "short text"],
)
def test_a_foreign_file_is_refused_untouched(tmp_path, record, make, message):
    make(tmp_path / "theirs")
    before = files(tmp_path)
    with pytest.raises(ShadowlaneError, match=f"theirs.*{message}"), SqlStore("theirs", create=True) as sql:
        sql.save([record()])
    assert files(tmp_path) == before


def test_each_upgrade_step_runs_once_in_order_and_keeps_the_records(store, monkeypatch):
    steps = [
        lambda connection: connection.exec_driver_sql("CREATE TABLE added (n)"),
        lambda connection: connection.exec_driver_sql("INSERT INTO added VALUES (1)"),
    ]
    monkeypatch.setattr(schema, "UPGRADES", [*schema.UPGRADES, *steps])
    assert saved_ids(store) == saved_ids(store) == ["1"]
    assert query(store, "SELECT n FROM added") == [(1,)]
    assert query(store, "SELECT version FROM shadowlane_format") == [(schema.current_version(),)]


def test_a_new_store_needs_no_upgrade_step(record, monkeypatch):
    ran = []
    monkeypatch.setattr(schema, "UPGRADES", [*schema.UPGRADES, ran.append])
    with SqlStore("new.db", create=True) as sql:
        sql.save([record()])
    assert (saved_ids("new.db"), ran) == (["1"], [])


def test_a_failed_upgrade_is_rolled_back_whole(store, monkeypatch):
    def succeeds(connection):
        connection.exec_driver_sql("ALTER TABLE shadowlane_records ADD COLUMN added")

    def fails(connection):
        connection.exec_driver_sql("DELETE FROM shadowlane_bodies")
        connection.exec_driver_sql("DROP TABLE missing")

    before = files(store.parent)
    with monkeypatch.context() as patch:
        patch.setattr(schema, "UPGRADES", [*schema.UPGRADES, succeeds, fails])
        with pytest.raises(ShadowlaneError, match="no such table: missing"):
            saved_ids(store)
    assert files(store.parent) == before
    assert saved_ids(store) == ["1"]


def test_an_open_store_stops_writing_once_a_newer_process_has_upgraded_it(store, record):
    with SqlStore(store) as old:
        old.experiments()
        with closing(sqlite3.connect(store)) as newer, newer:
            newer.execute("UPDATE shadowlane_format SET version = 99")
        with pytest.raises(ShadowlaneError, match="format 99"):
            old.save([record(id="2")])


def test_a_score_that_is_not_a_number_is_refused_before_it_can_spoil_a_report(store, record):
    bad = record(id="2")
    with SqlStore(store) as sql, pytest.raises(ShadowlaneError, match="finite"):
        sql.save([bad.replace(primary=bad.primary.replace(scores={"x": float("nan")}))])


def test_ctrl_c_inside_a_statement_frees_the_store_and_keeps_its_settings():
    def interrupt(cursor, statement, parameters, context):
        if "RETURNING" in statement:
            cursor.execute(statement, parameters)
            raise KeyboardInterrupt

    records = [sl.Record(experiment="e", id=key, input={}, primary=sl.Run(name="p"), candidates=[]) for key in "abc"]
    with SqlStore("shadowlane.db", create=True) as sql:
        engine = sql.database.read(lambda connection: connection.engine)
        sa.event.listen(engine, "do_execute", interrupt)
        with pytest.raises(KeyboardInterrupt) as held:  # Its traceback keeps the cursor, as a handler's does.
            sql.save(records)
        sa.event.remove(engine, "do_execute", interrupt)
        sql.save(records[:1])
        assert held.traceback
        assert [record.id for record in sql.records("e")] == ["a"]
        assert sql.database.read(lambda connection: connection.exec_driver_sql("PRAGMA foreign_keys").scalar()) == 1
