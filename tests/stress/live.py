"""A live service in gunicorn, and `report`, `forget` and `purge` beside it. benchmarks/erasing.py runs them at size."""

import socket
import subprocess
import sys
import textwrap
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import shadowlane as sl
from shadowlane.ledger import Ledger, total
from shadowlane.store.sql import SqlStore, pages
from tests.promises import assert_adds_up, eventually, on_disk

WSGI = """
def app(environ, start_response):
    body = serve(environ["PATH_INFO"][1:]).encode()
    start_response("200 OK", [("content-length", str(len(body)))])
    return [body]
"""
SERVICE = """
    import os, time, shadowlane as sl

    def candidate(path):
        while path == "leaver" and not os.path.exists("released"):
            time.sleep(0.01)
        return path

    store = os.environ["SHADOWLANE_STORE"]
    shadow = sl.Shadow("test", candidate=candidate, sample_rate=1, store=store, allow_unverified=True, drain_timeout=80)

    @shadow.wrap
    def serve(path):
        sl.tag(subject=path)
        return path
"""
IN_FLIGHT = 3  # Fewer than a worker's threads, so that other captures go on.


@contextmanager
def gunicorn(source):
    """Two workers, in which the source's `serve` answers each path. Yields a function that makes one request."""
    Path("service.py").write_text(textwrap.dedent(source) + WSGI)

    def get(path):
        with closing(HTTPConnection(*address, timeout=120)) as connection:
            connection.request("GET", f"/{path}")
            return connection.getresponse().read().decode()

    with socket.create_server(("127.0.0.1", 0)) as listener, Path("log").open("w") as log:
        address, socket_number = listener.getsockname(), listener.fileno()
        options = f"--bind=fd://{socket_number} -w 2 --preload --timeout=0 --graceful-timeout=90 --no-control-socket"
        command = [sys.executable, "-m", "gunicorn", "service:app", *options.split()]
        server = subprocess.Popen(command, stdout=log, stderr=log, pass_fds=[socket_number])
    try:
        yield get
    finally:
        server.terminate()
        server.wait(100)
    said = Path("log").read_text()
    assert not any(word in said for word in ("Traceback", "bug in shadowlane")), said


def ledger_of(sql):
    """The stored one. It adds up at every read."""
    time.sleep(0.05)  # Each look holds up the writers, and most callers poll.
    assert_adds_up(ledger := total(each.ledger for each in sql.status("test").processes))
    return ledger


def earlier_records(size):
    """About 1 KB each. Half are years old, one in a hundred is the leaver's, and one in five has no subject."""
    now = datetime.now(UTC)
    for number in range(size):
        subject = "leaver" if number % 100 == 0 else None if number % 5 == 0 else f"user-{number // 3}"
        question = f"{subject} has an {'outdated' if number % 2 else 'open'} question on order {number}"
        runs = [sl.Run(name=name, output=f"{question}. " * 9, latency_ms=number % 90) for name in ("primary", "old")]
        yield sl.Record(
            experiment="test",
            id=f"earlier-{number}",
            time=now.replace(year=2020) if number % 2 else now,
            subject=subject,
            tags={"plan": "paid" if number % 3 else "free"},
            input={"question": question},
            primary=runs[0],
            candidates=runs[1:],
        )


class Measured(NamedTuple):
    """By what ran beside the service: its own seconds, and those of each request meanwhile."""

    seconds: dict[str, float]
    requests: dict[str, list[float]]
    ledger: Ledger


def commands_beside_a_service(location, size, run, *, quiet_seconds=0):
    """Fails unless every request is answered, the ledger matches the store, and what was erased stays so.

    `location` must be in SHADOWLANE_STORE, and `size` a multiple of 100. `run` runs a command with the arguments
    that it is given. The service's files go into the working folder.
    """
    seconds, requests, stop = {}, defaultdict(list), threading.Event()
    beside = "start"

    def traffic(get):
        number = 0
        while not stop.wait(0.02):
            during, started = beside, time.monotonic()
            assert get(f"live-{number}") == f"live-{number}"
            requests[during].append(time.monotonic() - started)
            number += 1
        return number

    def storing_goes_on():
        before = ledger_of(sql).processed
        eventually(lambda: (client.done() and client.result()) or ledger_of(sql).processed > before, 90)

    def command(name, *options):
        nonlocal beside
        beside, started = name, time.monotonic()
        done = run([name, *options])
        beside, seconds[name] = "nothing", time.monotonic() - started
        assert done.returncode == 0, done.stderr
        storing_goes_on()
        return done.stdout + done.stderr

    with SqlStore(location, create=True) as sql:
        for page in pages(earlier_records(size)):
            sql.save(page)
        with gunicorn(SERVICE) as get, ThreadPoolExecutor(1) as pool:
            client = pool.submit(traffic, get)
            try:
                storing_goes_on()
                beside = "nothing"
                time.sleep(quiet_seconds)
                assert f"{size:,} pairs" in command("report")
                assert [get("leaver") for _ in range(IN_FLIGHT)] == ["leaver"] * IN_FLIGHT
                assert f"Records erased: {size // 100:,}." in command("forget", "--subject", "leaver")
                Path("released").touch()
                eventually(lambda: ledger_of(sql).losses.get("forgotten") == IN_FLIGHT, 90)
                assert f"Records erased: {size // 2:,}." in command("purge", "--retention-days", "30")
            finally:
                stop.set()
                Path("released").touch()
            sent = client.result()

        ledger, live = ledger_of(sql), [each.subject for each in sql.records("test") if "path" in each.input]
        assert (ledger.seen, ledger.pending, ledger.unclean_stops) == (sent + IN_FLIGHT, 0, 0)
        assert ledger.erased == {"forgotten": size // 100, "expired": size // 2}
        assert len(live) == len(set(live)) == ledger.processed
        assert sql.status("test").records == size + ledger.processed - sum(ledger.erased.values())
        assert ledger.losses.keys() <= {"forgotten", "queue_full"}  # The second, if a lock is long.
        assert not [each.id for each in sql.records("test") if each.subject == "leaver" or each.time.year == 2020]
    if "://" not in location:  # PostgreSQL keeps dead rows until it vacuums.
        assert not any(word in on_disk(location) for word in (b"leaver", b"outdated"))
    return Measured(seconds, requests, ledger)
