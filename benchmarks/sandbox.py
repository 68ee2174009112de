"""The primary's latency beside a CPU-bound candidate, and the time and memory that the default sandbox takes."""

import http.client
import logging
import os
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from statistics import median

import numpy as np
import psutil

import shadowlane as sl
from shadowlane.running.sandbox.pool import LAST_IDLE_SECONDS, SPARE_IDLE_SECONDS
from shadowlane.running.sandbox.probe import probe

# In a process of its own, so that it shares no interpreter lock with either side.
PROVIDER = """
from http.server import ThreadingHTTPServer
from benchmarks.soak import Provider

server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
print(server.server_port, flush=True)
server.serve_forever()
"""
SERVICE = """
import time
import shadowlane as sl
from openai import OpenAI

client = OpenAI()

def ask(question):
    reply = client.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": question}])
    return reply.choices[0].message.content

def candidate(question):
    time.sleep(0.1)
    return ask(question)

answer = sl.Shadow("bench", candidate=candidate, sample_rate=1).wrap(ask)

def app(environ, start_response):
    start_response("200 OK", [])
    return [answer("q").encode()]
"""


def spin(steps):
    total = 0
    for step in range(steps):
        total += step * step
    return total


def answer(question):
    """About 3 ms: some computing around a wait, as in a request that calls a server."""
    spin(15_000)
    time.sleep(0.001)
    return spin(15_000)


def busy(question):
    return spin(2_000_000)


def instant(question):
    return question


def waiting(question):
    time.sleep(0.1)


@cache
def client():
    import openai

    return openai.OpenAI()


def timed_calls(question):
    """The median seconds of a call with 8 KB in and out."""
    times = []
    for _ in range(100):
        started = time.perf_counter()
        client().chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": question}])
        times.append(time.perf_counter() - started)
    return median(times)


def queued():
    """Seconds that this thread has waited for a core. Unlike a latency, it has no noise from the hypervisor."""
    return int(Path("/proc/thread-self/schedstat").read_text().split()[1]) / 1e9


def latencies(function, requests=300):
    """Each request's seconds in all, and in the kernel's run queue."""
    times = []
    for _ in range(requests):
        waited, started = queued(), time.perf_counter()
        function("q")
        times.append((time.perf_counter() - started, queued() - waited))
        time.sleep(0.002)
    return times


def beside(label, rounds, **options):
    """Rounds alternate with and without shadowing, and no candidate is left running during one without."""
    alone, shadowed, store = [], [], sl.MemoryStore()
    with sl.Shadow("bench", candidate=busy, sample_rate=1, store=store, capacity=8, **options) as shadow:
        wrapped = shadow.wrap(answer)
        latencies(wrapped, 100)
        for _ in range(rounds):
            shadow.flush()
            alone += latencies(answer)
            shadowed += latencies(wrapped)
    assert store.records
    assert not any(record.candidates[0].error for record in store.records)
    seconds, waits = np.moveaxis([shadowed, alone], 2, 0)
    (p50, p99), (base50, base99) = np.percentile(seconds, [50, 99], axis=1).T
    print(
        f"{label}: p50 {p50 / base50:.2f}x of {base50 * 1000:.1f} ms, p99 {p99 / base99:.2f}x of {base99 * 1000:.1f} ms"
    )
    print("  requests that waited over 1 ms for a core: {:.1%}, and {:.1%} unshadowed".format(*(waits > 1e-3).mean(1)))


def milliseconds_per_run(**options):
    options |= {"sample_rate": 1, "store": sl.MemoryStore(), "concurrency": 1}
    with sl.Shadow("bench", candidate=instant, **options) as shadow:
        wrapped, rounds = shadow.wrap(instant), []
        for _ in range(6):
            started = time.perf_counter()
            for _ in range(1000):
                wrapped("x" * 8000)
            shadow.flush()
            rounds.append(time.perf_counter() - started)
    assert shadow.counts().processed == 6000
    return median(rounds[1:])


def pairs_completed(seconds, **options):
    """From a cold start, with more requests than four runs at a time can take."""
    with sl.Shadow("bench", candidate=waiting, sample_rate=1, store=sl.MemoryStore(), **options) as shadow:
        wrapped, end = shadow.wrap(instant), time.monotonic() + seconds
        while time.monotonic() < end:
            wrapped("q")
            time.sleep(0.02)
        return shadow.counts().processed


@contextmanager
def serving(*command, **options):
    with subprocess.Popen([sys.executable, *command], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def relay():
    """The primary makes the same calls directly, and the two sides take turns."""
    store = sl.MemoryStore()
    with sl.Shadow("bench", candidate=timed_calls, sample_rate=1, store=store, concurrency=1) as shadow:
        wrapped = shadow.wrap(timed_calls)
        for _ in range(11):
            wrapped("x" * 8000)
            shadow.flush()
    direct, relayed = np.median([[run.output * 1000 for run in each.runs] for each in store.records[1:]], axis=0)
    print(f"the relay adds {relayed - direct:.2f} ms to a call of {direct:.2f} ms (target: at most 2)")


def memory():
    """Four gunicorn workers under load, and then idle. PSS shares out the pages that processes have in common."""

    def show(when):
        workers = psutil.Process(server.pid).children()
        supervisors = [each for worker in workers for each in worker.children()]
        children = [each for supervisor in supervisors for each in supervisor.children()]
        ours, theirs = (
            sum(each.memory_full_info().pss for each in group) / 2**20 for group in (supervisors + children, workers)
        )
        print(f"  {when}: {len(children)} children take {ours:.0f} MB with their supervisors; workers {theirs:.0f} MB")

    def load(seconds, pause):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            with closing(http.client.HTTPConnection(*listener.getsockname())) as connection:
                connection.request("GET", "/")
                assert connection.getresponse().read() == b"About q"
            time.sleep(pause)

    print("gunicorn with 4 workers, and a candidate that uses the OpenAI SDK and takes 100 ms:")
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        Path(folder, "service.py").write_text(SERVICE)
        command = (
            "-m",
            "gunicorn",
            "service:app",
            "--workers=4",
            f"--bind=fd://{listener.fileno()}",
            "--log-level=error",
        )
        with serving(*command, cwd=folder, pass_fds=[listener.fileno()]) as server, ThreadPoolExecutor(8) as pool:
            list(pool.map(load, [40] * 8, [0.1] * 8))
            show("after 80 requests a second")
            time.sleep(SPARE_IDLE_SECONDS + 30)
            show("after a minute without requests")
            time.sleep(LAST_IDLE_SECONDS)
            show("after six minutes")


def main():
    try:
        probe()
    except sl.ShadowlaneError as error:
        print(f"Not run: {error}")
        return
    logging.getLogger("shadowlane").setLevel(logging.ERROR)
    beside("CPU-bound candidate in a sandbox (targets: 1.10x, 1.25x)", rounds=10)
    beside("the same in a thread", rounds=1, allow_unverified=True)
    added = milliseconds_per_run() - milliseconds_per_run(allow_unverified=True)
    print(f"a warm sandbox adds {added:.2f} ms to a run with 8 KB in and out (target: at most 2)")
    sandboxed, threaded = (pairs_completed(20, allow_unverified=each, drain_timeout=0) for each in (False, True))
    print(
        f"pairs in 20 s with a candidate of 100 ms: {sandboxed / threaded:.1%} of a thread's {threaded} (target: 90%)"
    )
    with serving("-c", PROVIDER, stdout=subprocess.PIPE) as provider:
        url = f"http://127.0.0.1:{int(provider.stdout.readline())}/v1"
        os.environ.update(OPENAI_BASE_URL=url, OPENAI_API_KEY="a key for the benchmark")
        relay()
        memory()
