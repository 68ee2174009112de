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
from pathlib import Path

import psutil

import shadowlane as sl

SERVICE = """
import time
import shadowlane as sl

answer = sl.Shadow("bench", candidate=lambda path: time.sleep(3), sample_rate=1).wrap(lambda path: b"ok")

def app(environ, start_response):
    start_response("200 OK", [("content-length", "2")])
    return [answer(environ["PATH_INFO"])]
"""


def slowest_request(kind, *, disabled):
    """Of 120 requests to one worker, which is replaced after every 30."""
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        Path(folder, "service.py").write_text(SERVICE)
        command = [sys.executable, "-m", "gunicorn", "service:app", "--preload", "--max-requests=30", "-k", kind]
        command += [f"--bind=fd://{listener.fileno()}", "--no-control-socket"]
        env, times = os.environ | {"SHADOWLANE_DISABLED": str(int(disabled))}, []
        options = {"cwd": folder, "env": env, "pass_fds": [listener.fileno()], "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, **options) as server:
            for _ in range(120):
                started = time.monotonic()
                with closing(http.client.HTTPConnection(*listener.getsockname())) as connection:
                    connection.request("GET", "/")
                    connection.getresponse().read()
                times.append(time.monotonic() - started)
                time.sleep(0.05)
            server.terminate()
        return max(times[1:]), None if disabled else sl.compare(Path(folder, "shadowlane.db")).ledger.processed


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
    for kind in ("sync", "gevent"):
        (shadowed, stored), (alone, _) = (slowest_request(kind, disabled=each) for each in (False, True))
        print(f"recycled {kind} worker: slowest request {shadowed:.2f} s, {alone:.2f} s unshadowed; {stored} stored")
    for rows in (500, 15_000, 100_000):
        code = f"from benchmarks.host import queue_growth; print(round(queue_growth({rows})))"
        grown = subprocess.check_output([sys.executable, "-c", code], text=True, stderr=subprocess.DEVNULL).strip()
        print(f"inputs of {rows:,} rows and a hung candidate: the service grows by {grown} MB")
