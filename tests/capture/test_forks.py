"""A fork at the worst moment: while one of our threads holds a lock that the child will need."""

import socket
import threading

import pytest

import shadowlane as sl
from shadowlane import forks
from shadowlane.llm import http_call
from shadowlane.store.sql import SqlStore

# `hold` stretches a step in which a library holds a lock, and `fork_in` forks as soon as that step has begun.
STRETCHED = """
import os, sys, threading, time
import shadowlane as sl

lock, entered = threading.Lock(), threading.Event()

def hold():
    if not entered.is_set():
        with lock:
            entered.set()
            time.sleep(0.1)

def stretch_call(owner, name):
    real = getattr(owner, name)
    setattr(owner, name, lambda *args, **kwargs: hold() or real(*args, **kwargs))

def stretch_import(module):
    sys.addaudithook(lambda event, args: event == "import" and args[0] == module and hold())

def fork_in(primary=lambda question: question, **options):
    options = {"candidate": lambda question: 0, "store": sl.MemoryStore(), **options}
    shadow = sl.Shadow("test", sample_rate=1, drain_timeout=30, allow_unverified=True, **options)
    answer = shadow.wrap(primary)
    answer("parent")
    entered.wait()
    if os.fork() == 0:
        if not lock.locked():
            answer("child")
            shadow.close()
        print(shadow.counts().processed, flush=True)
        os._exit(0)
    os.wait()
    shadow.close()
    print(shadow.counts().processed)
"""


def test_a_fork_waits_for_a_connection_to_postgresql(script, postgres_url):
    source = f"import psycopg; stretch_call(psycopg, 'connect'); fork_in(store={postgres_url!r})"
    assert script(STRETCHED + source).stdout.split() == ["1", "1"]


@pytest.mark.parametrize("module", ["genai_prices.types", "genai_prices.data"])
def test_a_fork_waits_for_the_list_prices(script, module):
    primary = "lambda question: sl.record_usage(model='gpt-4o', input_tokens=1, output_tokens=1)"
    assert script(f"{STRETCHED}stretch_import({module!r}); fork_in({primary})").stdout.split() == ["1", "1"]


@pytest.mark.parametrize("country", ["GB", "JE"])  # The first is needed to parse it, and the second to check it.
def test_a_fork_waits_for_the_phone_rules_of_a_country(script, country):
    source = f"""
stretch_import("phonenumbers.data.region_{country}")
fork_in(lambda question: "+44 1534 456789", redact=sl.Redactor(key="k" * 40))
"""
    assert script(STRETCHED + source).stdout.split() == ["1", "1"]


def test_a_fork_waits_for_a_model_candidates_certificates(script, provider):
    source = f"""
import httpx2, openai
client = sl.instrument(openai.OpenAI(base_url="{provider.url}/v1", api_key="key"))
def ask(question):
    return client.chat.completions.create(model="old", messages=[{{"role": "user", "content": question}}]).id
stretch_call(httpx2, "HTTPTransport")
fork_in(ask, candidate=sl.Model("new"))
"""
    assert script(STRETCHED + source).stdout.split() == ["1", "1"]
    assert len(provider.asked("new")) == 2


def test_a_server_that_never_answers_does_not_stop_a_fork(script):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/db?connect_timeout=600"
        source = f"""
import psycopg
stretch_call(psycopg, "connect")
sl.Shadow("test", candidate=lambda: 0, store={url!r}).wrap(lambda: 0)()
entered.wait()
if os.fork():
    print(os.wait()[1], flush=True)
os._exit(0)
"""
        assert script(STRETCHED + source).stdout == "0\n"


def test_a_fork_hardly_waits_for_a_server_that_is_known_to_be_slow(monkeypatch):
    waits, hold_off = [], forks.hold_off
    monkeypatch.setattr(forks, "hold_off", lambda seconds: waits.append(seconds) or hold_off(seconds))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        sql = SqlStore(f"postgresql://127.0.0.1:{silent.getsockname()[1]}/db?connect_timeout=2")
        with pytest.raises(sl.ShadowlaneError, match="timeout"):
            sql.experiments()
    with pytest.raises(sl.ShadowlaneError, match="refused"):
        sql.experiments()
    assert waits == [1.0, 0.02]


def test_other_threads_log_and_use_thread_pools_while_a_fork_waits(script):
    done = script("""
        from shadowlane import forks
        import logging, os, threading, time
        from concurrent.futures import ThreadPoolExecutor

        def busy():
            with forks.hold_off(20):
                entered.set()
                while forks._forking.acquire(blocking=False):
                    forks._forking.release()
                    time.sleep(0.01)
                done.append(ThreadPoolExecutor().submit(logging.getLogger, "other").result().name)

        entered, done = threading.Event(), []
        threading.Thread(target=busy).start()
        entered.wait()
        if os.fork() == 0:
            print(done, flush=True)
            os._exit(0)
        os.wait()
    """)
    assert done.stdout == "['other']\n"


def test_reading_one_model_call_never_waits_for_the_reading_of_another(monkeypatch, stalled):
    slow, quick = (http_call.HttpCall("chat", "", [], body) for body in (b"slow", b"quick"))
    monkeypatch.setattr(http_call, "screened", lambda api, body: stalled() if body == b"slow" else "read")
    threading.Thread(target=lambda: slow.request).start()
    stalled.started.wait()
    found = []
    (reader := threading.Thread(target=lambda: found.append(quick.request))).start()
    reader.join(10)
    assert found == ["read"]


@pytest.mark.processes
def test_a_forked_child_closes_no_descriptor_that_it_has_inherited_and_used_again(script, provider):
    script(f"""
        import gc, os, openai
        import shadowlane as sl

        def ask():
            with sl.instrument(openai.OpenAI(base_url="{provider.url}/v1", api_key="key")) as client:
                client.chat.completions.create(model="old", messages=[{{"role": "user", "content": "Hi"}}])

        shadow = sl.Shadow("test", candidate=sl.Model("new"), sample_rate=1, store=sl.MemoryStore())
        answer = shadow.wrap(ask)
        answer()
        assert shadow.flush(30) and shadow.counts().processed == 1
        gc.collect()
        if not (child := os.fork()):
            os.closerange(3, 64)  # As a daemon does.
            own = [os.open(os.devnull, os.O_RDONLY) for _ in range(30)]
            answer()
            gc.collect()
            os._exit(not all(os.path.samestat(os.fstat(each), os.stat(os.devnull)) for each in own))
        assert os.waitpid(child, 0)[1] == 0
    """)
