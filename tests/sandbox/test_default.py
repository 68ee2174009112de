"""With no option set, a candidate of any ordinary kind runs in a sandbox."""

import sqlite3
import sys
import threading
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil
import pytest

import shadowlane as sl
from shadowlane.running.sandbox import child_handle, pool, sending
from shadowlane.store.sql import SqlStore
from tests.promises import echo, eventually

pytestmark = pytest.mark.usefixtures("enforceable")


@pytest.fixture
def default(make_shadow):
    return partial(make_shadow, allow_unverified=False, drain_timeout=100)


def stored_runs():
    with SqlStore("shadowlane.db") as sql:
        return {run.name: run for record in sql.records("test") for run in record.candidates}


def test_a_candidate_repeats_no_request_and_no_row_live_or_in_a_rerun(default, provider, cli, monkeypatch, tmp_path):
    Path("refunds.py").write_text(
        "import contextlib, requests, sqlite3\n"
        "def refund(order):\n"
        f"    with contextlib.suppress(OSError): requests.post('{provider.url}/refund', json=order)\n"
        "    with sqlite3.connect('orders.db') as db: db.executescript('CREATE TABLE IF NOT EXISTS paid (n); "
        "INSERT INTO paid VALUES (1)')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    from refunds import refund

    with default(refund, store="shadowlane.db") as shadow:
        list(map(shadow.wrap(refund), range(3)))
    cli("rerun", "--candidate", "refunds:refund", "--name", "again")
    with closing(sqlite3.connect("orders.db")) as book:
        assert (len(provider.seen), book.execute("SELECT count(*) FROM paid").fetchone()) == (3, (3,))
    assert [each.decisions.unsafe for each in sl.compare("shadowlane.db").comparisons] == [3, 3]


SCRIPT = """
    from __future__ import annotations
    import dataclasses, functools, os
    import openai
    import shadowlane as sl
    import library
    from library import database, notes
    notes.append("notes")  # After the import, so a child has it only if it gets a copy.

    print("The script runs.", file=open("runs.txt", "a"))
    KEY, client = os.environ["OPENAI_API_KEY"], sl.instrument(openai.OpenAI(max_retries=0))

    @dataclasses.dataclass
    class Question:
        text: str

    class Pipeline:
        def __init__(self, prefix): self.prefix = prefix
        def answer(self, question): return self.prefix + question.text

    def hinted(question: Question): return question.text + defined_later
    async def asks(question): return client.responses.create(model="m", input=question.text).output_text

    @functools.lru_cache(4)
    def factorial(n): return n * factorial(n - 1) if n else 1

    own_client, PROMPT = openai.OpenAI(api_key="sk-its-own-key"), f"See {os.environ['OPENAI_BASE_URL']} now."

    candidates = {
        "cached": lambda question: factorial(4),
        "own key": lambda question: own_client.responses.create(model="own", input=PROMPT).output_text,
        "beside a connection": lambda question: database.execute("SELECT ?", notes).fetchone()[0],
        "function": hinted,
        "string": "__main__:hinted",
        "client": asks,
        "key": lambda question: KEY[::-1],
        "method": Pipeline("a method: ").answer,
        "partial": functools.partial(lambda question, times: question.text * times, times=2),
        "wrapped": lambda question: answer(question).upper(),
        "module": library.function,
        "module's lambda": library.anonymous,
        "module's object": library.index.search,
    }
    listed = [sl.Candidate(target, name=name) for name, target in candidates.items()]
    shadow = sl.Shadow("test", candidate=listed, sample_rate=1, drain_timeout=55)

    @shadow.wrap
    def answer(question: Question): return question.text

    defined_later = "!"
    answer(Question("hi"))
"""
LIBRARY = """
import sqlite3, threading

class Index:
    def __init__(self): self.lock = threading.Lock()
    def search(self, question):
        with self.lock: return f"found {question.text}"

index, notes, database = Index(), [], sqlite3.connect(":memory:", check_same_thread=False)
anonymous = lambda question: index.search(question)
def function(question): return index.search(question)
"""


def test_what_a_script_defines_is_sent_and_the_script_never_runs_again(script, provider, monkeypatch):
    Path("library.py").write_text(LIBRARY)
    for name, value in {
        "OPENAI_BASE_URL": f"{provider.url}/v1",
        "OPENAI_API_KEY": "sk-real-key",
        "NO_PROXY": "*",
    }.items():
        monkeypatch.setenv(name, value)
    assert script(SCRIPT).stderr == ""
    runs = stored_runs()
    assert all(
        (run.error, run.effects.evidence, run.effects.blocked) == (None, "enforced", []) for run in runs.values()
    )
    assert runs.pop("key").output[::-1].startswith("shadowlane-relay-")
    assert {name: run.output for name, run in runs.items()} == {
        **dict.fromkeys(("function", "string"), "hi!"),
        "client": "Grüße from m",
        "cached": 24,
        "own key": "Grüße from own",
        "beside a connection": "notes",
        "method": "a method: hi",
        "partial": "hihi",
        "wrapped": "HI",
        **dict.fromkeys(("module", "module's lambda", "module's object"), "found hi"),
    }
    assert Path("runs.txt").read_text() == "The script runs.\n"
    keys = {each.json["model"]: each.headers["authorization"] for each in provider.seen}
    assert keys == {"m": "Bearer sk-real-key", "own": "Bearer sk-its-own-key"}
    assert provider.seen[0].json["input"] == f"See {provider.url}/v1 now."


def test_a_function_without_a_file_is_sent_as_in_a_notebook(default, store):
    cell = {"__name__": "__main__"}
    exec("import math\nfactor = 3\ndef scaled(question): return math.floor(question * factor)", cell)
    with default(cell["scaled"]) as shadow:
        shadow.wrap(echo)(1.5)
    assert store.records[0].candidates[0].output == 4


def test_a_module_that_only_this_process_can_find_is_sent_by_value(default, store, monkeypatch, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/plugin.py").write_text("def helper(): return 'sent'\ndef run(question): return helper()")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path / "elsewhere")
        import plugin
    with default(plugin.run) as shadow:
        shadow.wrap(echo)("q")
    assert store.records[0].candidates[0].output == "sent"


def test_an_agents_wrapper_gives_the_candidate_its_own_toolbox(default, store):
    tools, paid = sl.Tools(), []
    tools.write(lambda amount: paid.append(amount) or "paid", name="refund")
    shadow = default(lambda amount, tools: agent(amount), tools=tools)

    @shadow.wrap
    def agent(amount, *, tools):
        return tools.call("refund", {"amount": amount})

    with shadow:
        agent(5)
    assert (paid, store.records[0].candidates[0].output) == ([5], "paid")


def test_a_candidate_that_cannot_be_sent_is_refused_at_once_with_both_ways_out(default, monkeypatch):
    lock, large = threading.Lock(), bytes(2**21)
    monkeypatch.setattr(sending, "MAX_BYTES", 2**20)
    for candidate, cause in ((lambda question: lock, "_thread.lock"), (lambda question: large, "limit of 1 MiB")):
        with pytest.raises(ValueError, match=rf"{cause}.*top of a module.*allow_unverified=True"):
            default(candidate)


def test_a_callable_that_does_not_fit_is_refused_when_the_primary_is_wrapped(default):
    with pytest.raises(TypeError, match="no parameter 'question'"):
        default(lambda query: query).wrap(echo)


def test_a_callable_has_the_same_version_in_a_sandbox_as_in_this_process(default, make_shadow, store):
    for make in (default, make_shadow):
        with make(echo) as shadow:
            shadow.wrap(echo)("q")
    apart, within = (record.candidates[0] for record in store.records)
    assert (apart.version, apart.effects.evidence, within.effects.evidence) == (within.version, "enforced", "none")


def test_without_enforcement_shadowing_pauses_and_nothing_runs(default, caplog, monkeypatch):
    monkeypatch.setattr(child_handle, "sys", type(sys)("sys"))
    child_handle.sys.platform = "darwin"
    with default(lambda question: Path("ran").touch(), store="shadowlane.db") as shadow:
        assert shadow.wrap(echo)("q") == "q"
    assert (shadow.counts().losses, Path("ran").exists()) == ({"sandbox_unavailable": 1}, False)
    [warning] = [each.text for each in sl.compare("shadowlane.db").warnings if each.code == "sandbox_unavailable"]
    assert caplog.messages == [f"test: {warning}"]
    assert all(part in warning for part in ("needs Linux", "Sandbox(enforce=False)", "allow_unverified=True"))


def test_children_are_added_for_runs_that_wait_and_end_when_idle(sandboxed, default, store, monkeypatch):
    monkeypatch.setattr(pool, "SPARE_IDLE_SECONDS", 0.05)
    shadow = default(
        sandboxed("def run(question):\n while not os.path.exists('go'): time.sleep(0.01)\n return os.getpid()")
    )
    answer, service = shadow.wrap(echo), psutil.Process()
    others = set(service.children())
    list(map(answer, range(3)))
    eventually(lambda: len(set(service.children()) - others) == 3, 100)
    Path("go").touch()
    shadow.flush()
    eventually(lambda: len(set(service.children()) - others) == 1)
    monkeypatch.setattr(pool, "LAST_IDLE_SECONDS", 0.05)
    eventually(lambda: set(service.children()) == others)
    answer("again")
    shadow.flush()
    assert [record.candidates[0].error for record in store.records] == [None] * 4
