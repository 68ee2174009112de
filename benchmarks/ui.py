"""The pages of `shadowlane ui`: while a service writes, and with 1,000,000 records against 10,000."""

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
LIVE_SIZE = 30_000
# It answers 50 requests a second. For each line that it reads it answers one more, and says how many it has stored.
SERVICE = """
import sys, threading, time
import shadowlane as sl

candidate = sl.Candidate(lambda question: "No.", name="b", version="1")
options = {"primary_name": "a", "primary_version": "1", "allow_unverified": True, "store": sys.argv[1]}
shadow = sl.Shadow("bench", candidate=candidate, sample_rate=1, **options)
answer, turn, answered = shadow.wrap(lambda question: "Yes."), threading.Lock(), [0]

def traffic():
    while True:
        with turn:
            answer("Any news?")
            answered[0] += 1
        time.sleep(0.02)

threading.Thread(target=traffic, daemon=True).start()
for word in sys.stdin:
    with turn:
        answer(f"Is {word.strip()} there?")
        answered[0] += 1
        shadow.flush(60)
        print(answered[0], flush=True)
turn.acquire()
shadow.close()
"""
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
        return Run(name=name, version="1", output=answer, steps=steps, scores={"faithfulness": random.random()})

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
    client.headers["Authorization"] = f"Bearer {link[0].partition('token=')[2]}"
    return client


def timed(client, path):
    started = time.perf_counter()
    client.get(path).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def while_a_service_writes():
    """Each round stores one request on top of a steady 50 a second, and then looks for it."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        client = serve(stack, path := Path(folder, "live.db"), LIVE_SIZE)
        first = timed(client, "/")
        unchanged = median(timed(client, "/") for _ in range(9))
        print(f"The first report on {LIVE_SIZE:,} records: {first:.0f} ms")
        print(f"  again, unchanged: {unchanged:.1f} ms, {unchanged / first:.3f}x")
        command = [sys.executable, "-c", SERVICE, path]
        service = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )
        pages = {"report": "/", "list": "/pairs", "search": "/pairs?text={}", "review": "/review"}
        for name, page in pages.items():
            times, stale = [], 0
            for n in range(9):
                print(word := f"{name}-{n}-word", file=service.stdin, flush=True)
                stored = LIVE_SIZE + int(service.stdout.readline())
                started = time.perf_counter()
                shown = client.get(page.format(word)).raise_for_status().text
                times.append(1000 * (time.perf_counter() - started))
                if name == "report":
                    stale += int(re.search(r"in ([\d,]+) pairs", shown)[1].replace(",", "")) < stored
                elif name != "review":
                    stale += f"Is {word} there?" not in shown
            checked = f", stale in {stale} of {len(times)} (target: 0)" * (name != "review")
            print(f"  {name}, while a service writes: {median(times):.0f} ms, {median(times) / first:.2f}x{checked}")


def with_many_experiments():
    with tempfile.TemporaryDirectory() as folder:
        for experiments in (20, 500):
            with ExitStack() as stack:
                with SqlStore(path := Path(folder, f"{experiments}.db"), create=True) as sql:
                    for each in range(experiments):
                        sql.save(record(n).replace(experiment=f"e{each}") for n in range(100))
                client = serve(stack, path, 0)
                first, again = timed(client, "/"), median(timed(client, "/") for _ in range(5))
                print(
                    f"The front page with {experiments} experiments of 100 records: {first:.0f} ms, then {again:.0f} ms"
                )


def main():
    random.seed(0)
    while_a_service_writes()
    with_many_experiments()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        clients = {size: serve(stack, Path(folder, f"{size}.db"), size) for size in SIZES}
        for size, client in clients.items():
            print(f"The first page with {size:,} records, which reads them all: {timed(client, '/pairs') / 1000:.1f} s")
        for name, path in PAGES.items():
            rounds = [[timed(client, path(n, size)) for size, client in clients.items()] for n in range(25)]
            small, large = map(median, zip(*rounds, strict=True))
            print(f"{name}: {small:.1f} and {large:.1f} ms, {large / small:.2f}x (target: at most 2)")
