"""What the host application feels: a gunicorn worker that is recycled, and a queue that fills with tables."""

import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import NamedTuple

import psutil

import shadowlane as sl

SERVICE = """
import time
import shadowlane as sl

TEXT = ("Mail anna@example.com or call +44 20 7946 0958. " + "The quick brown fox jumps over the dog. " * 24) * {kb}
shadow = sl.Shadow("bench", candidate=lambda text: time.sleep(3), sample_rate=1, redact={redact})
answer = shadow.wrap(lambda text: b"ok")

def app(environ, start_response):
    start_response("200 OK", [("content-length", "2")])
    return [answer(environ["PATH_INFO"] + TEXT)]
"""


class Load(NamedTuple):
    """Requests to one worker, which is replaced after each `lifetime` of them."""

    name: str
    requests: int
    lifetime: int
    pause: float
    kb: int = 0
    redact: str = "None"


LOADS = (Load("a short queue", 120, 30, 0.05), Load("a full queue", 2005, 1000, 0.002, 8, "sl.Redactor(key='k' * 32)"))


def final_ledger(store):
    """Once no detached process is left to store more."""
    while (ledger := sl.compare(store).ledger).pending:
        time.sleep(2)
    return ledger


def slowest_request(kind, load, *, disabled):
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        Path(folder, "service.py").write_text(SERVICE.format(**load._asdict()))
        command = [sys.executable, "-m", "gunicorn", "service:app", "--preload", "-k", kind]
        command += [f"--bind=fd://{listener.fileno()}", "--no-control-socket", f"--max-requests={load.lifetime}"]
        env, times = os.environ | {"SHADOWLANE_DISABLED": str(int(disabled))}, []
        options = {"cwd": folder, "env": env, "pass_fds": [listener.fileno()], "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, **options) as server:
            for _ in range(load.requests):
                started = time.monotonic()
                with closing(http.client.HTTPConnection(*listener.getsockname())) as connection:
                    connection.request("GET", "/")
                    connection.getresponse().read()
                times.append(time.monotonic() - started)
                time.sleep(load.pause)
            server.terminate()
        return max(times[1:]), None if disabled else final_ledger(Path(folder, "shadowlane.db"))


def queue_growth(rows):
    """The service's growth in MB while its candidate hangs. The first request has started the sandbox."""
    table, service = json.dumps([{"id": n, "n": 1} for n in range(rows)]), psutil.Process()
    options = {"sample_rate": 1, "store": sl.MemoryStore(), "drain_timeout": 0}
    with sl.Shadow("bench", candidate=lambda rows: time.sleep(50), **options) as shadow:
        answer = shadow.wrap(lambda rows: len(rows))
        answer([])
        time.sleep(3)
        before = service.memory_info().rss
        for _ in range(min(1000, 3_000_000 // rows)):
            answer(json.loads(table))
        time.sleep(3)
        return (service.memory_info().rss - before) / 2**20


def main():
    for load, kind in product(LOADS, ("sync", "gevent")):
        (shadowed, ledger), (alone, _) = (slowest_request(kind, load, disabled=each) for each in (False, True))
        slowest = f"slowest request {shadowed:.2f} s, {alone:.2f} s unshadowed"
        stored = f"{ledger.processed:,} of {load.requests:,} stored, lost: {ledger.losses or 'none'}"
        print(f"recycled {kind} worker with {load.name}: {slowest}; {stored}")
    for rows in (500, 15_000, 100_000):
        code = f"from benchmarks.host import queue_growth; print(round(queue_growth({rows})))"
        grown = subprocess.check_output([sys.executable, "-c", code], text=True, stderr=subprocess.DEVNULL).strip()
        print(f"inputs of {rows:,} rows and a hung candidate: the service grows by {grown} MB")
