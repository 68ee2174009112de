"""Inside real servers and task queues: gunicorn, gevent, eventlet and Celery."""

import socket
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest

import shadowlane as sl
from shadowlane.capture import exiting
from shadowlane.store.sql import SqlStore
from tests.promises import assert_adds_up, eventually

pytestmark = pytest.mark.processes

WSGI = """
def app(environ, start_response):
    body = answer(environ["PATH_INFO"]).encode()
    start_response("200 OK", [("content-length", str(len(body)))])
    return [body]
"""


@contextmanager
def running(*command, **options):
    with Path("log").open("w") as log:
        process = subprocess.Popen([sys.executable, "-m", *command], stdout=log, stderr=log, **options)
    try:
        yield
    finally:
        process.terminate()
        process.wait(90)
    said = Path("log").read_text()
    assert not any(word in said for word in ("Traceback", "SIGSEGV", "SIGABRT", "is paused")), said


@contextmanager
def gunicorn(source, *options, app="app"):
    Path("service.py").write_text(textwrap.dedent(source) + WSGI)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, bind = f"http://127.0.0.1:{listener.getsockname()[1]}", f"--bind=fd://{listener.fileno()}"
        with running("gunicorn", f"service:{app}", bind, "--no-control-socket", *options, pass_fds=[listener.fileno()]):
            yield lambda path: httpx2.get(f"{url}/{path}", trust_env=False, timeout=60).text


def stored():
    assert_adds_up(ledger := sl.compare("shadowlane.db").ledger)
    with SqlStore("shadowlane.db") as sql:
        return ledger, list(sql.records("test"))


def test_a_recycled_worker_stores_its_captures_and_does_not_wait_for_the_candidate():
    source = """
        import threading, shadowlane as sl
        from shadowlane.capture import exiting
        def candidate(path): threading.Event().wait()
        shadow = sl.Shadow("test", candidate=candidate, sample_rate=1, allow_unverified=True)
        answer = shadow.wrap(lambda path: str(exiting.patience(exiting.DefaultSeconds(5)).candidates))
    """
    with gunicorn(source, "--preload", "--max-requests=5") as get:
        assert {get(n) for n in range(12)} == {"0.1"}
    ledger, records = stored()
    assert (ledger.seen, ledger.unclean_stops, ledger.processed + ledger.abandoned) == (12, 0, 12)
    assert [record.candidates for record in records] == [[]] * ledger.processed != []
    assert exiting.patience(exiting.DefaultSeconds(5)).candidates == 5


def test_a_uvicorn_worker_that_gets_sigterm_stores_its_captures():
    source = """
        import threading, shadowlane as sl
        def candidate(path): threading.Event().wait()
        answer = sl.Shadow("test", candidate=candidate, sample_rate=1, allow_unverified=True).wrap(lambda path: path)

        async def asgi(scope, receive, send):
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body", "body": answer(scope["path"]).encode()})
    """
    with gunicorn(source, "-k", "uvicorn_worker.UvicornWorker", app="asgi") as get:
        assert [get(n) for n in range(5)] == [f"/{n}" for n in range(5)]
    ledger, records = stored()
    assert (ledger.seen, len(records), ledger.unclean_stops) == (5, 5, 0)


@pytest.mark.parametrize("tasks_per_child", [1, 100])
def test_celerys_ledger_is_exact(tasks_per_child, script):
    source = """
        import celery, threading, shadowlane as sl
        app = celery.Celery(broker="filesystem://")
        folders = dict(data_folder_in="queue", data_folder_out="queue", control_folder="control")
        app.conf.update(broker_transport_options=folders | {"polling_interval": 0.05}, worker_prefetch_multiplier=99)
        shadow = sl.Shadow("test", candidate=lambda n: threading.Event().wait(), sample_rate=1, allow_unverified=True)
        answer = shadow.wrap(lambda n: n)

        @app.task
        def work(n): open(f"queue/done{answer(n)}", "w")
    """
    Path("queue").mkdir(), Path("tasks.py").write_text(textwrap.dedent(source))
    script("import tasks\nfor n in range(6): tasks.work.delay(n)")
    options = f"-c 2 --max-tasks-per-child {tasks_per_child} --without-mingle --without-gossip".split()
    with running("celery", "-A", "tasks", "worker", *options):
        eventually(lambda: len([*Path("queue").glob("done*")]) == 6, 90)
    eventually(lambda: not sl.compare("shadowlane.db").ledger.pending, 90)  # A slow child hands its capture over.
    ledger, records = stored()
    assert (ledger.seen, ledger.processed, ledger.unclean_stops) == (6, 6, 0)
    assert sorted(record.primary.output for record in records) == list(range(6))


GREEN_SERVICE = """
import asyncio, time, openai, shadowlane as sl

def candidate(path):
    end = time.monotonic() + 0.05
    while time.monotonic() < end:
        pass
    return openai.OpenAI().responses.create(model="new", input=path).output_text

shadow = sl.Shadow("test", candidate=candidate, sample_rate=1, drain_timeout=80, concurrency=2)

@shadow.wrap
def answer(path):
    time.sleep(0.01)
    return asyncio.run(asyncio.sleep(0, path)) if path == "/loop" else path
"""


@pytest.mark.usefixtures("enforceable")
@pytest.mark.parametrize(
    ("options", "first_line"),
    [([], ""), (["--preload"], ""), (["--preload"], "from gevent import monkey; monkey.patch_all()")],
    ids=["patched before the import", "patched after it", "patched by the module"],
)
def test_the_default_candidate_works_under_gunicorns_gevent_worker(provider, monkeypatch, options, first_line):
    for name, value in {"OPENAI_BASE_URL": f"{provider.url}/v1", "OPENAI_API_KEY": "k", "NO_PROXY": "*"}.items():
        monkeypatch.setenv(name, value)
    paths = [*map(str, range(11)), "loop"]
    source = first_line + GREEN_SERVICE
    with gunicorn(source, "-k", "gevent", "--graceful-timeout=90", *options) as get, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(get, paths)) == [f"/{path}" for path in paths]
    ledger, records = stored()
    assert (ledger.seen, ledger.processed, ledger.unclean_stops, len(provider.seen)) == (12, 12, 0, 12)
    runs = [run for record in records for run in record.candidates]
    found = {(run.output, run.effects.evidence, *run.effects.blocked) for run in runs}
    assert found == {("Grüße from new", "enforced")}


@pytest.mark.usefixtures("enforceable")
def test_under_gevent_a_forked_child_leaves_the_parents_queue_alone(script):
    script("""
        from gevent import monkey; monkey.patch_all()
        import multiprocessing, time, shadowlane as sl
        with sl.Shadow("test", candidate=lambda n: time.sleep(0.1) or n, sample_rate=1, drain_timeout=50) as shadow:
            answer = shadow.wrap(lambda n: n)
            answer(0), shadow.flush(), [answer(n) for n in range(1, 12)]
            (child := multiprocessing.get_context("fork").Process(target=time.sleep, args=(1,))).start()
            child.join()
    """)
    ledger, records = stored()
    assert (ledger.seen, sorted(record.candidates[0].output for record in records)) == (12, list(range(12)))


def test_under_gevent_our_work_has_a_thread_of_its_own_and_the_applications_clients_stay_in_theirs(script):
    printed = script("""
        from gevent import monkey; monkey.patch_all()
        import shadowlane as sl
        thread, threads = monkey.get_original("_thread", "get_ident"), {}

        class Sink:
            def save(self, records): threads["save"] = thread()

        def redact(record):
            threads["redact"] = thread()
            return record

        with sl.Shadow("test", candidate=None, sample_rate=1, store=Sink(), redact=redact) as shadow:
            shadow.wrap(lambda question: question)("q")
            assert shadow.flush(30)
        print(threads["save"] == thread(), threads["redact"] == thread(), shadow.counts().processed)
    """).stdout
    assert printed.split() == ["True", "False", "1"]


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        ("from gevent import monkey; monkey.patch_all()", "Leave out allow_unverified=True"),
        ("from gevent import monkey; monkey.patch_all(thread=False)", "patched sockets and not threads"),
        ("import eventlet; eventlet.monkey_patch()", "eventlet has patched this process"),
    ],
    ids=["in process", "half patched", "eventlet"],
)
def test_what_cannot_be_kept_apart_from_the_requests_is_refused_with_the_cause(script, patch, cause):
    done = script(f"""
        {patch}
        import asyncio, shadowlane as sl
        async def candidate(question): print("It ran.")
        with sl.Shadow("test", candidate=candidate, sample_rate=1, allow_unverified=True) as shadow:
            answer = shadow.wrap(lambda question: asyncio.run(asyncio.sleep(0, question)))
            assert [answer(n) for n in range(5)] == list(range(5))
        print((counts := shadow.counts()).excluded.get("green_threads", 0) + counts.losses.get("green_threads", 0))
    """)
    assert (done.stdout, cause in done.stderr) == ("5\n", True)
