"""Behind the application's own PgBouncer, in transaction mode."""

from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest

from shadowlane.store import schema
from tests.postgres import query

SESSIONS = 2
STATE = (
    "SELECT name, setting FROM pg_settings WHERE source <> 'default'",  # Using PL/pgSQL adds its defaults to the list.
    "SELECT name FROM pg_prepared_statements",
    "SELECT name FROM pg_cursors",
    "SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()",
    "SELECT pg_my_temp_schema()",
    "SELECT pg_listening_channels()",
    "SELECT count(*) FROM orders",
)


def sessions(url, first="SELECT 1"):
    """The state of every session in the pool, as the application finds it. Open transactions get one each."""
    with ExitStack() as stack:
        clients = [stack.enter_context(psycopg.connect(url)) for _ in range(SESSIONS)]
        for client in clients:
            client.execute(first)
        return {
            client.execute("SELECT pg_backend_pid()").fetchone(): [set(client.execute(each)) for each in STATE]
            for client in clients
        }


@pytest.fixture
def location(postgres, postgres_url, monkeypatch):
    query(postgres_url, "CREATE TABLE public.orders (id int)")
    with postgres.pooled(postgres_url, SESSIONS) as url:
        monkeypatch.setenv("SHADOWLANE_STORE", url)
        before = sessions(url, first="PREPARE theirs AS SELECT 1")
        yield url
        assert sessions(url) == before


@pytest.mark.postgres
def test_capture_and_commands_work_and_leave_the_sessions_as_they_were(location, make_shadow, cli, monkeypatch):
    with make_shadow(lambda text: text, store=location, retention_days=1, daily_budget_usd=1) as shadow:
        answer = shadow.wrap(lambda text: text)
        for n in range(12):  # The driver would prepare a statement that it has run five times.
            answer(f"question {n}")
            shadow.flush(30)
    assert shadow.counts().processed == 12
    Path("all.jsonl").write_text(cli("export", "--all").stdout)
    monkeypatch.setattr(schema, "UPGRADES", [*schema.UPGRADES, lambda c: c.exec_driver_sql("CREATE TABLE added ()")])
    for command in ("status", "pause", "resume", "score", "report", "import all.jsonl", "purge", "forget --subject x"):
        cli(*command.split())
    monkeypatch.setenv("SHADOWLANE_KEY", "a-key-of-enough-length")
    cli("rekey")
    assert cli("export").stdout.count("\n") == 12


def test_a_worker_works_and_leaves_the_sessions_as_they_were(app, start_worker, settled):
    shadow, answer = app("shadow = remote(lambda text: text.upper()); answer = shadow.wrap(lambda text: text)")
    worker = start_worker()
    for n in range(12):
        answer(f"question {n}")
        shadow.flush(30)
    ledger, records = settled()
    assert (ledger.processed, len(records)) == (12, 12)
    worker.terminate()
    assert worker.wait(60) == 0
    assert worker.log().count("\n") == 1
