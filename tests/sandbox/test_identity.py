import http.server
import json
import os
import socket
import sqlite3
import tempfile
import threading
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import shadowlane as sl
from shadowlane.record import Effects
from shadowlane.running.relay.environment import relay_variables
from shadowlane.running.sandbox import child_handle
from shadowlane.store.sql import SqlStore
from tests.promises import echo

READER = """
    def run(question):
        try:
            return open(question).read(4) if os.path.isfile(question) else len(os.listdir(question))
        except OSError as error:
            return type(error).__name__
"""


def test_the_child_has_only_the_listed_variables_and_no_inherited_descriptor(sandboxed, runs, monkeypatch):
    monkeypatch.setenv("LISTED", "yes")
    monkeypatch.setenv("PRODUCTION_KEY", "secret")
    source = """
        def run(question):
            held = [os.readlink(path) for n in range(1024) if os.path.exists(path := f"/proc/self/fd/{n}")]
            return dict(os.environ), held
    """
    with Path("open.log").open("w") as file:
        os.set_inheritable(file.fileno(), True)
        [(env, held)] = [run.output for run in runs(sandboxed(source, env=["LISTED", "UNSET"]))]
    ours = {"LC_CTYPE", *relay_variables(sl.Sandbox())}
    assert (env["LISTED"], set(env) - ours) == ("yes", {"LISTED", "HOME", "TMPDIR", "PATH"})
    assert "secret" not in env.values()
    assert sorted(each.partition(":")[0] for each in held) == ["/dev/null"] * 3 + ["pipe"] + ["socket"] * 2


def test_it_reads_its_source_and_the_listed_paths_and_nothing_beside_them(sandboxed, runs, tmp_path):
    files = {"secrets.toml": "KEY=1", "index/part": "text", "pkg/secrets.toml": "KEY=2", "pkg/sub/deep.py": "ok = 1"}
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    hidden = [
        "secrets.toml",
        "pkg/secrets.toml",
        str(tmp_path),
        str(Path.home()),
        *(f"/proc/{os.getpid()}/{n}" for n in ("environ", "fd")),
    ]
    found = runs(sandboxed("    from pkg.sub.deep import ok\n" + READER, read=["index"]), "index/part", *hidden)
    assert [run.output for run in found] == ["text"] + ["PermissionError"] * len(hidden)
    assert not any(run.effects.blocked for run in found)


def test_a_source_file_whose_name_is_not_text_does_no_harm(sandboxed, runs):
    Path(os.fsdecode(b"caf\xe9.py")).touch()
    assert [run.output for run in runs(sandboxed("def run(question): return question"))] == ["q"]


def test_the_store_stays_out_of_reach_inside_a_listed_folder(sandboxed, runs):
    runs(sandboxed(READER, read=["."]), "trying.py", "x.db", "x.db-wal", store="x.db")
    with SqlStore("x.db") as sql:
        assert [record.candidates[0].output for record in sql.records("test")] == ["impo", *["PermissionError"] * 2]


def test_ordinary_noise_and_the_scratch_folder_are_not_attempts(sandboxed, runs):
    source = """
        import logging, pathlib, socket, sqlite3, subprocess, tempfile, uuid
        def run(question):
            print("noise"), logging.warning("noise"), uuid.uuid4(), os.makedirs(os.getcwd(), exist_ok=True)
            socket.getaddrinfo("unlisted.invalid", 443), socket.getfqdn(), sqlite3.connect(":memory:")
            try:
                os.mkdir("__pycache__")
            except OSError:
                pass
            with tempfile.TemporaryDirectory() as folder:
                pathlib.Path(folder, "a").write_text("x")
                pathlib.Path(folder, "a").rename(pathlib.Path(folder, "b"))
            sleeper = subprocess.Popen(["sleep", "9"], stdout=subprocess.DEVNULL)
            sleeper.kill(), sleeper.wait()
            return tempfile.gettempdir()
    """
    [run] = runs(sandboxed(source))
    assert (run.error, run.effects) == (None, Effects("enforced", 0, 0, 0, [], lacked=["program"]))
    assert not Path(run.output).exists()


@pytest.mark.quick
def test_a_swallowed_attempt_on_an_unlisted_name_makes_the_pair_unsafe(sandboxed, runs, store):
    source = """
        import contextlib, socket
        def run(question):
            with contextlib.suppress(OSError):
                socket.create_connection(("payments.invalid", 443))
    """
    [run] = runs(sandboxed(source))
    assert (run.effects.blocked, run.effects.external_writes) == (["connect:payments.invalid:443"], 0)
    assert sl.compare(store).comparisons[0].decisions.unsafe == 1


def test_a_raw_socket_that_is_given_an_unlisted_name_is_noticed(sandboxed, runs):
    [run] = runs(sandboxed("import socket\ndef run(question): socket.socket().connect(('payments.invalid', 443))"))
    assert (run.error.type, run.effects.blocked) == ("gaierror", ["connect:payments.invalid:443"])


def test_a_file_in_shared_memory_is_not_taken_for_a_device(sandboxed, runs):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        [run] = runs(sandboxed("def run(question): open(question, 'w')"), file.name)
    assert (run.error.type, run.effects.blocked) == ("PermissionError", [f"write:{file.name}"])


def test_a_write_to_a_listed_database_is_noticed_and_a_query_is_not(sandboxed, runs, tmp_path):
    with closing(sqlite3.connect("orders.db")) as book:
        book.executescript("CREATE TABLE refunds (amount); CREATE VIRTUAL TABLE notes USING fts5 (text)")
    source = """
        import sqlite3
        def run(question):
            sqlite3.connect("orders.db").executescript(question)
    """
    harmless = [
        "CREATE TABLE IF NOT EXISTS refunds (amount); SELECT * FROM refunds, notes WHERE notes MATCH 'late'",
        "CREATE TEMP TABLE sums (amount); INSERT INTO sums SELECT sum(amount) FROM refunds",
    ]
    writes = [
        "insert into refunds values (5)",
        "/* late */ WITH late AS (SELECT 5) INSERT INTO refunds SELECT * FROM late",
        "DROP TABLE refunds",
        "PRAGMA user_version = 2",
    ]
    found = runs(sandboxed(source, read=["orders.db"]), *harmless, *writes)
    assert [(run.error, run.effects.blocked) for run in found[:2]] == [(None, [])] * 2
    blocked = ("OperationalError", [f"write:{tmp_path / 'orders.db'}"])
    assert [(run.error.type, run.effects.blocked) for run in found[2:]] == [blocked] * len(writes)


def test_a_read_that_lacks_its_write_ahead_log_is_no_attempt(sandboxed, runs):
    Path("index").mkdir()
    with closing(sqlite3.connect("index/notes.db")) as book:
        book.executescript("PRAGMA journal_mode = WAL; CREATE TABLE notes (text)")
    source = "import sqlite3\ndef run(question): sqlite3.connect('index/notes.db').execute('SELECT * FROM notes')"
    [run] = runs(sandboxed(source, read=["index"]))
    assert (run.error.type, run.effects.blocked) == ("OperationalError", [])


POSTGRES = """
    def run(question):
        import psycopg
        try:
            with psycopg.connect(question[0]) as connection:
                connection.execute(question[1])
        except psycopg.Error:
            return "caught"
"""


def test_a_connection_that_libpq_is_refused_is_an_attempt_though_it_is_caught(sandboxed, runs):
    with socket.create_server(("127.0.0.1", 0)) as server, tempfile.TemporaryDirectory() as folder:
        port = server.getsockname()[1]
        hosts = {
            "127.0.0.1": f"127.0.0.1:{port}",
            "orders.invalid": f"orders.invalid:{port}",
            folder: f"{folder}/.s.PGSQL.{port}",
        }
        found = runs(sandboxed(POSTGRES), *([f"host={host} port={port}", ""] for host in hosts))
    assert [(run.output, set(run.effects.blocked)) for run in found] == [
        ("caught", {f"connect:{each}"}) for each in hosts.values()
    ]


@pytest.mark.postgres
def test_a_write_that_a_replica_refuses_is_an_attempt_and_its_other_errors_are_not(sandboxed, runs, postgres_url):
    host = urlsplit(postgres_url).netloc.rpartition("@")[2]
    questions = [
        [postgres_url, "SELECT 1"],
        [postgres_url, "SELECT absent"],
        [f"postgresql://nobody@{host}/absent", ""],
        [postgres_url, "SET TRANSACTION READ ONLY; CREATE TABLE refunds ()"],
    ]
    found = [(run.output, run.effects.blocked) for run in runs(sandboxed(POSTGRES, hosts=[host]), *questions)]
    assert found == [(None, []), ("caught", []), ("caught", []), ("caught", ["write:postgresql"])]


@pytest.mark.parametrize("start", ["threading.Timer(0.01, notify).start()", "asyncio.create_task(later())"])
def test_an_attempt_left_to_the_background_counts_against_its_own_run(sandboxed, runs, start):
    source = f"""
        import asyncio, threading
        from shadowlane.running.sandbox import child_main
        child_main._GRACE_SECONDS = 20  # However busy the machine is.
        def notify():
            open("outbox", "w")
        async def later():
            await asyncio.sleep(0.01)
            notify()
        async def run(question):
            if question:
                {start}
    """
    assert [len(run.effects.blocked) for run in runs(sandboxed(source), True, False, True)] == [1, 0, 1]


@contextmanager
def model_server(address="127.0.0.1", port=0):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            message = {"role": "assistant", "content": f"{address} {self.headers['Authorization']}"}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"index": 0, "message": message}]}).encode())

    with http.server.HTTPServer((address, port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server.server_port
        server.shutdown()


ASKS = """
    import openai
    async def run(question):
        request = dict(model="m", messages=[{"role": "user", "content": "hi"}])
        first = openai.OpenAI(base_url=question).chat.completions.create(**request)
        async with openai.AsyncOpenAI(base_url=question) as client:
            second = await client.chat.completions.create(**request)
        return [reply.choices[0].message.content for reply in (first, second)]
"""


def test_the_real_openai_sdk_reaches_a_listed_host(sandboxed, runs, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "its-own")
    with model_server() as port:
        candidate = sandboxed(ASKS, hosts=[f"localhost:{port}"], env=["OPENAI_API_KEY"])
        [run] = runs(candidate, f"http://localhost:{port}/v1")
    assert (run.error, run.output, run.effects.blocked) == (None, ["127.0.0.1 Bearer its-own"] * 2, [])


def test_a_listed_name_is_followed_when_its_address_changes(sandboxed, make_shadow, store, monkeypatch):
    address, resolve = ["127.0.0.2"], socket.getaddrinfo
    source = """
        import json, urllib.request
        def run(question):
            reply = urllib.request.urlopen(urllib.request.Request(question, b"{}", {"Authorization": "Bearer k"}))
            return json.load(reply)["choices"][0]["message"]["content"]
    """
    monkeypatch.setattr(child_handle, "_RESOLVE_SECONDS", 0)
    with model_server("127.0.0.2") as port, model_server("127.0.0.3", port):
        monkeypatch.setattr(socket, "getaddrinfo", lambda host, *args, **options: resolve(address[0], *args, **options))
        with make_shadow(sandboxed(source, hosts=[f"localhost:{port}"])) as shadow:
            answer = shadow.wrap(echo)
            for address[0] in ("127.0.0.2", "127.0.0.3"):
                answer(f"http://localhost:{port}/v1")
                shadow.flush()
    assert [record.candidates[0].output for record in store.records] == ["127.0.0.2 Bearer k", "127.0.0.3 Bearer k"]


@pytest.mark.parametrize(
    "options",
    [
        *({"hosts": [host]} for host in ("api.example.com", "*:443", "https://a.example:443", "a.example:1,2", ":443")),
        {"hosts": "a.example:443"},
        {"env": {"KEY": "value"}},
        {"env": ["KEY=value"]},
        {"read": None},
        {"read": Path("index")},
        {"enforce": "no"},
        {"memory_mb": 0},
    ],
)
def test_a_bad_option_is_refused(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        sl.Sandbox(**options)


def test_text_that_is_no_import_string_is_refused():
    with pytest.raises(ValueError, match="import string"):
        sl.Candidate("no colon")
