"""The pages of `shadowlane ui` with 1,000,000 records, against the same pages with 10,000."""

import random
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import httpx2

from shadowlane.record import Record, Run, ToolStep
from shadowlane.store.sql import SqlStore

SIZES = (10_000, 1_000_000)
# No two requests of a kind are the same, so that nothing is answered from a cache of results.
PAGES = {
    "list": lambda n, size: f"/pairs?before={size - 100 * n}",
    "list by risk class (1% match)": lambda n, size: f"/pairs?risk_class=unsafe&before={size - 100 * n}",
    "list by action": lambda n, size: f"/pairs?action=refund&before={size - 100 * n}",
    "list by tag": lambda n, size: f"/pairs?tag=team&value=team+{n}",
    "list by delta": lambda n, size: f"/pairs?measure=faithfulness.delta&max={-0.2 - n / 100}",
    "list by text, with no match": lambda n, size: f"/pairs?text=absent+{n}",
    "pair": lambda n, size: f"/pair?id=r{random.randrange(size)}",
    "review": lambda n, size: "/review",
}


def record(n):
    def run(name, amount):
        steps = [ToolStep(action="refund", args={"amount": amount}, risk="high")] if n % 10 == 0 else []
        answer = f"Within {random.randrange(3)} days."
        return Run(name=name, output=answer, steps=steps, scores={"faithfulness": random.random()})

    given = {"input": {"question": f"How long does refund {n} take?"}, "tags": {"team": f"team {n % 30}"}}
    return Record(
        experiment="bench", id=f"r{n}", primary=run("a", 1), candidates=[run("b", 1 + (n % 100 == 0))], **given
    )


def serve(stack, path, size):
    with SqlStore(path, create=True) as sql:
        for first in range(0, size, 2000):
            sql.save(map(record, range(first, first + 2000)))
    command = [sys.executable, "-m", "shadowlane", "ui", "--port", "0", "--store", path]
    server = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
    stack.callback(server.terminate)
    link = re.search(r"(http://\S+)/\S*", server.stderr.readline())
    client = stack.enter_context(httpx2.Client(base_url=link[1], trust_env=False, timeout=600))
    client.get(link[0])
    return client


def timed(client, path):
    started = time.perf_counter()
    client.get(path).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def main():
    random.seed(0)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        clients = {size: serve(stack, Path(folder, f"{size}.db"), size) for size in SIZES}
        for size, client in clients.items():
            print(f"The first page with {size:,} records, which reads them all: {timed(client, '/pairs') / 1000:.1f} s")
        for name, path in PAGES.items():
            rounds = [[timed(client, path(n, size)) for size, client in clients.items()] for n in range(25)]
            small, large = map(median, zip(*rounds, strict=True))
            print(f"{name}: {small:.1f} and {large:.1f} ms, {large / small:.2f}x (target: at most 2)")
