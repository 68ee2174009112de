import socket
import subprocess
import sys
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
import sqlalchemy as sa

import shadowlane as sl
from shadowlane.store import schema
from shadowlane.store.sql import SqlStore
from tests.postgres import PASSWORD, query
from tests.promises import echo, eventually
from tests.store.test_database import WRITER, saved_ids


@pytest.fixture
def location(postgres_url):
    return postgres_url


@pytest.mark.processes
def test_processes_that_create_and_write_one_database_at_once_lose_nothing(postgres, request):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    writers = {name: subprocess.Popen([sys.executable, "-c", WRITER, name], **pipes) for name in "abcd"}
    for writer in writers.values():
        request.addfinalizer(writer.communicate)
        assert writer.stdout.readline() == "ready\n"
    for url in (postgres.new_database() for _ in range(4)):
        for writer in writers.values():
            print(url, file=writer.stdin)
        assert [writer.stdout.readline() for writer in writers.values()] == ["saved\n"] * 4
        assert sorted(saved_ids(url, "e")) == [f"{name}-{n}" for name in [*writers, "shared"] for n in range(10)]


def test_ctrl_c_is_not_lost_in_the_drivers_error_and_a_later_error_is_not_taken_for_it(store):
    def fail(connection):
        connection.exec_driver_sql("SELECT 1 / 0")

    def after_ctrl_c(work, *arguments):
        try:
            raise KeyboardInterrupt
        finally:
            work(*arguments)

    with SqlStore(store) as sql:
        with pytest.raises(KeyboardInterrupt):
            sql.database.write(lambda connection: after_ctrl_c(fail, connection))
        with pytest.raises(sl.ShadowlaneError, match="division by zero"):
            after_ctrl_c(sql.database.write, fail)
        assert sql.experiments()


def test_an_upgrade_runs_once_though_many_start_at_once(store, monkeypatch):
    query(store, "CREATE TABLE added (n int)")
    upgrades = [*schema.UPGRADES, lambda c: c.exec_driver_sql("INSERT INTO added SELECT 1 FROM pg_sleep(.2)")]
    monkeypatch.setattr(schema, "UPGRADES", upgrades)
    found = []
    threads = [threading.Thread(target=lambda: found.append(saved_ids(store))) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert (found, query(store, "SELECT n FROM added")) == ([["1"]] * 4, [(1,)])
    monkeypatch.undo()
    with pytest.raises(sl.ShadowlaneError, match=f"has format {schema.current_version() + 1}"):
        saved_ids(store)


def test_it_shares_a_database_and_reading_creates_nothing(location, record, cli):
    query(location, "CREATE TABLE public.procrastinate_jobs (theirs int)")
    assert "No store at postgresql://tester@127.0.0.1" in cli("status", "--store", location, status=2).stderr
    assert not query(location, "SELECT 1 FROM pg_namespace WHERE nspname = 'shadowlane'")
    with SqlStore(location.replace("postgresql:", "postgresql+psycopg:"), create=True) as sql:
        sql.save([record()])
    assert saved_ids(location.replace("postgresql:", "postgres:")) == ["1"]
    assert query(location, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("procrastinate_jobs",)]


def test_a_role_needs_no_more_than_its_own_schema(location, record):
    query(location, "CREATE ROLE narrow LOGIN PASSWORD 'p@ss'; CREATE SCHEMA shadowlane AUTHORIZATION narrow")
    with SqlStore(location.replace(f"tester:{PASSWORD}", "narrow:p%40ss"), create=True) as sql:
        sql.save([record()])
    assert saved_ids(location) == ["1"]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://tester:zebra@{}/postgres",
        "postgresql://tester@{}/postgres?password=zebra",
        "postgresql://tester:a@zebra@{}/postgres",
        "postgresql://tester:zebra/b@{}/postgres",
        "postgresql://tester:zebra%zz@{}/postgres",
        "postgresql://tester:zebra@{}/postgres?nonsense=1",
        "postgresql://tester:zebra/postgres",
        "postgresql:/tester:zebra@{}/postgres",
        "mysql://tester:zebra@{}/postgres",
        "host={} password=zebra",
    ],
)
def test_no_message_shows_a_password(postgres, cli, url, tmp_path):
    done = cli("status", "--store", url.format(f"127.0.0.1:{postgres.port}"), status=2)
    assert "postgresql://" in done.stderr
    assert "zebra" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_url_in_the_wrong_place_is_not_shown(store, cli):
    assert PASSWORD not in cli("status", store, "--store", store, status=2).stderr


def test_a_connection_that_the_server_ended_costs_no_capture(make_shadow, location):
    answer = (shadow := make_shadow(store=location)).wrap(echo)
    for _ in range(3):
        answer("q")
        shadow.flush()
        others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        assert query(location, f"SELECT pg_terminate_backend(pid) FROM {others}")
    assert shadow.counts().processed == 3


@pytest.fixture
def relay(location):
    """Passes connections on, and cuts the first that commits a record: `after` the server has the commit, or before."""
    listener, port = socket.create_server(("127.0.0.1", 0)), urlsplit(location).port

    def pump(source, sink):
        armed = False
        with source, sink, suppress(OSError):
            while data := source.recv(65536):
                armed = armed or (b"the marker" in data and not start.cut)
                if armed and b"COMMIT" in data:
                    start.cut = True
                    source.shutdown(socket.SHUT_RDWR)
                    sink.sendall(data if start.after else b"")
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            while True:
                client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=pump, args=[end.dup() for end in ends], daemon=True).start()
                client.close(), server.close()

    def start(after):
        start.after, start.cut = after, False
        threading.Thread(target=accept, daemon=True).start()
        return location.replace(str(port), str(listener.getsockname()[1])) + "?sslmode=disable"

    with listener:
        yield start


@pytest.mark.parametrize("committed", [True, False])
def test_a_commit_whose_answer_is_lost_is_counted_as_what_it_was(make_shadow, location, relay, committed):
    with make_shadow(store=relay(after=committed)) as shadow:
        shadow.wrap(echo)("the marker")
        eventually(lambda: not shadow.counts().pending)
    counts = shadow.counts()
    assert relay.cut
    assert (counts.processed, counts.failed, len(saved_ids(location, "test"))) == (committed, not committed, committed)
    assert sl.compare(location).ledger == counts


def test_a_late_page_of_a_scan_reads_no_earlier_rows(postgres_url):
    def read_by(plan):
        return max([plan["Actual Rows"] * plan["Actual Loops"], *map(read_by, plan.get("Plans", ()))])

    run, pages = sl.Run(name="primary", scores={"a": 1}), []
    with SqlStore(postgres_url, create=True) as sql:
        sql.save(sl.Record(experiment="e", id=str(n), input={}, primary=run, candidates=[]) for n in range(3001))
        sql.database.write(lambda connection: connection.exec_driver_sql("ANALYZE"))
        engine = sql.database.read(lambda connection: connection.engine)
        sa.event.listen(engine, "before_cursor_execute", lambda _, __, text, values, *___: pages.append((text, values)))
        assert len(list(sql.bodies("e"))) == 3001
        for text, values in [page for page in pages if page[1].get("after") == 2800]:
            explain = "SET LOCAL enable_seqscan = off", f"EXPLAIN (ANALYZE, FORMAT JSON) {text}"
            with engine.connect() as connection:
                connection.exec_driver_sql(explain[0])
                assert 200 <= read_by(connection.exec_driver_sql(explain[1], values).scalar()[0]["Plan"]) <= 202
            pages.clear()
    assert not pages
