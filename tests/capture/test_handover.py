"""A worker that is replaced gives its long queue to a detached process."""

import re
import sqlite3
import sys
import textwrap
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec
import psutil
import pytest

import shadowlane as sl
from shadowlane.store.sql import SqlStore
from tests.capture.test_hosts import gunicorn, running
from tests.promises import assert_adds_up, eventually, on_disk

pytestmark = [pytest.mark.processes, pytest.mark.skipif(sys.platform != "linux", reason="It needs Linux.")]

# The first request opens the store. The second fills the queue, and is the worker's last.
SERVICE = """
import atexit, os, time, shadowlane as sl
from shadowlane.capture import handover, lifetime
lifetime._PACKING_SECONDS = 30  # So that nothing depends on the machine's speed.
lifetime._last_write = lambda writer, since, seconds, real=lifetime._last_write: real(writer, since, 1)
options = dict(candidate=lambda text: time.sleep(50), redact=sl.Redactor(key="k" * 32), capacity=600)
{before}
shadow = sl.Shadow("test", sample_rate=1, store=os.environ.get("SHADOWLANE_STORE", "shadowlane.db"), **options)
ask = shadow.wrap(lambda text: "ok")

def answer(path):
    if path == "/first":
        ask("0 is anna@example.com")
        while not shadow._lifetime._dispatcher.writer._published:
            time.sleep(0.01)
    elif path == "/last":
        [ask(f"{{n}} is anna@example.com") for n in range(1, 600)]
        {after}
    return "ok"
"""


@contextmanager
def worker(*options, before="", after=""):
    """Gives a function that fills the queue, and returns when the worker has been replaced."""

    def recycle():
        get("last")
        eventually(lambda: Path("log").read_text().count("Booting worker") == 2)
        get("idle")  # A worker that is still starting would miss a SIGTERM.

    with gunicorn(SERVICE.format(before=before, after=after), "--max-requests=2", "--preload", *options) as get:
        get("first")
        yield recycle


def ledger(location="shadowlane.db"):
    assert_adds_up(found := sl.compare(location).ledger)
    return found


def successor():
    return psutil.Process(int(re.search(r"Process (\d+) stores", Path("log").read_text())[1]))


def assert_all_stored(location="shadowlane.db", lost_runs=600):
    eventually(lambda: ledger(location).processed == 600, 90)
    found = ledger(location)
    assert (found.seen, found.unclean_stops, sum(found.lost_runs.values())) == (600, 0, lost_runs)
    with SqlStore(location) as sql:
        assert sorted(int(each.input["text"].split()[0]) for each in sql.records("test")) == list(range(600))
    assert b"anna@" not in on_disk(location)


@contextmanager
def locked_store():
    with closing(sqlite3.connect("shadowlane.db", timeout=30)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        yield


@pytest.mark.usefixtures("enforceable")
@pytest.mark.parametrize(("kind", "location"), [("sync", "postgresql"), ("gevent", "sqlite")], indirect=["location"])
def test_a_recycled_workers_full_queue_is_stored_redacted(kind, location, monkeypatch):
    monkeypatch.setenv("SHADOWLANE_KEY", "s" * 32) if kind == "sync" else None
    with worker("-k", kind, after="os.environ.pop('SHADOWLANE_KEY', None)") as recycle:
        recycle()
    assert_all_stored(location)


@pytest.mark.usefixtures("enforceable")
def test_a_recycled_celery_childs_full_queue_is_stored(script):
    tasks = """
        import celery
        app = celery.Celery(broker="filesystem://")
        folders = dict(data_folder_in="queue", data_folder_out="queue", control_folder="control")
        app.conf.update(broker_transport_options=folders | {"polling_interval": 0.05})

        @app.task
        def work(): answer("/first"), answer("/last")
    """
    Path("queue").mkdir(), Path("tasks.py").write_text(SERVICE.format(before="", after="") + textwrap.dedent(tasks))
    script("import tasks; tasks.work.delay()")
    with running("celery", "-A", "tasks", "worker", "-c1", "--max-tasks-per-child=1", "--without-mingle"):
        eventually(lambda: "unfinished captures" in Path("log").read_text(), 90)
    assert_all_stored()


@pytest.mark.usefixtures("enforceable")
def test_what_a_shutdown_hook_could_not_store_is_handed_over_at_exit():
    before = "lifetime._STALL_SECONDS = 0; vars(os).pop('memfd_create', None)"  # As some builds of Python are.
    with worker(before=before, after="shadow.close(); assert shadow.counts().abandoned") as recycle:
        recycle()
    assert_all_stored()


def test_a_write_that_the_worker_did_not_live_to_count_is_not_made_twice():
    after = "while not os.path.exists('written'): time.sleep(0.01)"
    before = """
from shadowlane.store import commit
def never_returns(sql, rows, *args, real=commit.commit, **options):
    real(sql, rows, *args, **options)
    len(rows) > 1 and open("written", "w") and time.sleep(50)
commit.commit, options["candidate"] = never_returns, None
"""
    with worker(before=before, after=after) as recycle:
        recycle()
    assert_all_stored(lost_runs=0)


def test_remote_jobs_are_handed_over_and_a_full_backlog_refuses_them(postgres_url, monkeypatch):
    monkeypatch.setenv("SHADOWLANE_STORE", postgres_url)
    before = "options.update(remote=True, remote_capacity=500, candidate='json:dumps')"
    before += "; handover.Dispatcher._serve = lambda self: None"  # The worker itself builds no job.
    with worker(before=before) as recycle:
        recycle()
    eventually(lambda: ledger(postgres_url).losses == {"backlog_full": 100}, 90)
    assert (ledger(postgres_url).pending, b"anna@" in on_disk(postgres_url)) == (500, False)


AGENT = """
import enum, json, sys, threading, httpx2, openai, shadowlane as sl
from shadowlane.capture import exiting, loading
open("imports", "a").write("once")

class Name(enum.StrEnum):
    test = "test"

call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": '{"order": 7}'}}
choice = {"finish_reason": "tool_calls", "message": {"role": "assistant", "content": "Hello", "tool_calls": [call]}}
reply = {"model": "gpt-4o-mini", "choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}
http = httpx2.Client(transport=httpx2.MockTransport(lambda request: httpx2.Response(200, json=reply)))
client = sl.instrument(openai.OpenAI(api_key="the-secret-key", base_url="http://127.0.0.1/v1", http_client=http))

def main(store, with_tools):
    tools = sl.Tools()
    tools.read(lambda order: {"mail": "anna@example.com"}, name="look")

    def primary(question, tools=None):
        sl.tag(subject="anna", plan=Name.test), sl.record_contexts(Name.test)
        tools and tools.call("look", {"order": 7})
        client.chat.completions.create(model="gpt-4o-mini", messages=[{"role": "user", "content": question}])
        return {Name.test}

    options = dict(tools=tools, context=lambda question: threading.Lock()) if with_tools else {}
    shadow = sl.Shadow(
        Name.test, candidate=lambda question, tools=None: threading.Event().wait(), allow_unverified=True, store=store,
        sample_rate=1, concurrency=1, facts=lambda question: {"n": 1}, **options,
        redact=sl.Redactor(key="k" * 32, patterns={"verb": "Write"}, drop=["facts.n"]),
    )
    answer = shadow.wrap(primary if with_tools else lambda question: primary(question))
    [answer("Write to anna@example.com") for _ in range(5)]
    loading.wait(), shadow._lifetime._dispatcher.writer.asked_store.wait()
    exiting.patience = lambda *_, **__: exiting.Patience(0.1, before_handover=0 if store == "handed.db" else None)
"""


@pytest.mark.parametrize("with_tools", [False, True])
def test_a_record_that_was_handed_over_is_what_the_worker_would_have_stored(script, with_tools):
    def records(store):
        said = script(f"import agent; agent.main({store!r}, {with_tools})").stderr
        assert ("stores" in said) == (store == "handed.db"), said
        eventually(lambda: ledger(store).processed == 5, 60)
        with SqlStore(store) as sql:
            found = [msgspec.json.encode(each.replace(id="", time=None)) for each in sql.records("test")]
        return [re.sub(rb'"latency_ms":[^,}]+', b"", each) for each in found]

    Path("agent.py").write_text(AGENT)
    handed = records("handed.db")
    assert Path("imports").read_text() == "once"
    assert handed == records("kept.db")
    assert all(part in handed[0] for part in (b"cost_usd", b"proposals", b"contexts"))


def test_captures_that_the_stored_rate_does_not_cover_are_not_handed_over(script, cli):
    cli("set", "test", "--sample-rate", 0, "--new")
    said = script("""
        import threading, shadowlane as sl
        from shadowlane.capture import dispatcher, exiting
        from shadowlane.store.sql import SqlStore

        dispatcher.Dispatcher._serve = lambda self: None  # As if each worker thread were busy.
        may_read, paused = threading.Event(), SqlStore.paused
        SqlStore.paused = lambda *arguments: may_read.wait() and paused(*arguments)
        shadow = sl.Shadow("test", candidate=None, sample_rate=1)
        list(map(shadow.wrap(lambda n: n), range(5)))
        may_read.set(), shadow._lifetime._dispatcher.writer.asked_store.wait()
        exiting.patience = lambda *_, **__: exiting.Patience(0, last_write=30, before_handover=0)
    """).stderr
    assert (said, ledger().seen, ledger().not_sampled) == ("", 5, 5)


@pytest.mark.parametrize("end", ["the store answers", "killed", "out of time"])
def test_the_detached_process_holds_nothing_of_the_servers_and_the_ledger_adds_up_however_it_ends(end):
    before = "options['candidate'] = None; atexit.register(lambda: print('Exit hook', flush=True))"
    before += "; handover.LIFE_SECONDS = 1" * (end == "out of time")
    with worker(before=before) as recycle, locked_store():
        recycle()
        if end != "out of time":
            process, held = successor(), set()
            for link in Path(f"/proc/{process.pid}/fd").iterdir():
                with suppress(FileNotFoundError):
                    held.add(str(link.readlink()))
            assert not [each for each in held if each.startswith("pipe:") or each.endswith("/log")]
            [slot] = process.net_connections("all")
            assert "shadowlane" in slot.laddr
            assert (ledger().pending >= 599, ledger().abandoned) == (True, 0)
            process.kill() if end == "killed" else None
        if end != "the store answers":
            eventually(lambda: ledger().unclean_stops == 1, 60)
    if end == "the store answers":
        assert_all_stored(lost_runs=0)
    else:
        assert (ledger().seen, ledger().losses) == (600, {"unclean_stop": 600 - ledger().processed})
    assert Path("log").read_text().count("Exit hook") <= 3  # The server and its two workers.


@pytest.mark.parametrize(
    "before",
    [
        "options['drain_timeout'] = 0",
        "options['redact'] = lambda record: record",
        "options['redact'] = sl.Redactor(key='k' * 32, detector=lambda text: [])",
        "handover.MOST_PROCESSES = 0",
    ],
    ids=["no drain", "own redact", "own detector", "too many"],
)
def test_where_no_process_may_be_started_the_rest_is_abandoned(before):
    with worker(before=f"options['candidate'] = None; {before}") as recycle, locked_store():
        recycle()
    found = ledger()
    assert (found.seen, found.losses, found.unclean_stops) == (600, {"drain_timeout": 600 - found.processed}, 0)
    assert "stores" not in Path("log").read_text()
