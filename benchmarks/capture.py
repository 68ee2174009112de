"""What shadowing costs the request path, and how fast records reach the store."""

import copy
import functools
import json
import logging
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import psutil

import shadowlane as sl

SENTENCE = "Refunds are paid to the original method within thirty days. "
NOWHERE = SimpleNamespace(save=lambda records: None)
# The request path is the same with a sandbox, which has a benchmark of its own.
in_process = functools.partial(sl.Shadow, "bench", allow_unverified=True)


def payload(turns):
    """About 8 KB, in this many turns."""
    size = 7800 // turns - 30
    history = [{"role": "user", "content": (f"{n} " + SENTENCE * 40)[:size]} for n in range(turns)]
    return {"question": SENTENCE * 3, "history": history, "k": 3}


def answer(request):
    return "Within thirty days."


def pass_through(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def mean_ns(function, request, calls=100_000):
    started = time.perf_counter_ns()
    for _ in range(calls):
        function(request)
    return (time.perf_counter_ns() - started) / calls


def each_ns(function, request, calls, pause=0.0):
    times = []
    for _ in range(calls):
        started = time.perf_counter_ns()
        function(request)
        times.append(time.perf_counter_ns() - started)
        if pause:
            time.sleep(pause)
    return times


def imports():
    def seconds(source):
        timed = f"import time; start = time.perf_counter(); {source}; print(time.perf_counter() - start)"
        return median(float(subprocess.check_output([sys.executable, "-c", timed])) for _ in range(7))

    print(f"import shadowlane: {seconds('import shadowlane') * 1000:.1f} ms (target: under 100)")
    built = seconds("import shadowlane; shadowlane.Shadow('x', candidate=lambda: 0)")
    print(f"  and building the first Shadow, with a SQLite store: {built * 1000:.0f} ms (target: at most 150)")
    loaded = seconds("import shadowlane; shadowlane.Shadow('x', candidate=lambda: 0); import shadowlane.store.sql")
    print(f"  until the SQL library has loaded in the background: {loaded * 1000:.0f} ms")


def unsampled():
    request, plain = payload(4), pass_through(answer)
    for rate in (0, 1e-12):
        with in_process(candidate=answer, sample_rate=rate, store=NOWHERE) as shadow:
            wrapped = shadow.wrap(answer)
            ratio = median(mean_ns(wrapped, request) / mean_ns(plain, request) for _ in range(15))
        print(f"unsampled call at rate {rate:g}: {ratio:.2f}x a pass-through decorator (target: at most 3)")


def sampled(turns, pause=0.0):
    request, added, copies = payload(turns), [], []
    calls = 100 if pause else 500
    with in_process(candidate=answer, sample_rate=1, store=NOWHERE) as shadow:
        wrapped = shadow.wrap(answer)
        for _ in range(21):
            bare = median(each_ns(answer, request, calls, pause))
            copies.append(median(each_ns(copy.deepcopy, request, calls, pause)) - bare)
            added.append(median(each_ns(wrapped, request, calls, pause)) - bare)
            shadow.flush()
    assert shadow.counts().processed == 21 * calls, "a dropped capture would be cheaper than a real one"
    ratio = median(ours / theirs for ours, theirs in zip(added, copies, strict=True))
    pace = f"{pause * 1000:g} ms apart" if pause else "back to back"
    print(
        f"sampled call, {turns} turns, {pace}: adds {median(added) / 1000:.1f} us, "
        f"{ratio:.2f}x a deepcopy of {median(copies) / 1000:.1f} us (target: at most 0.6)"
    )


def raw_rate(path, request, records):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; CREATE TABLE t (id INTEGER PRIMARY KEY, body)"
        )
        body, started = json.dumps(request), time.perf_counter()
        for _ in range(records // 500):
            with db:
                db.executemany("INSERT INTO t (body) VALUES (?)", [(body,)] * 500)
        return records / (time.perf_counter() - started)


def our_rate(path, request, records):
    with in_process(candidate=answer, sample_rate=1, store=path, capacity=2500) as shadow:
        wrapped, started = shadow.wrap(answer), time.perf_counter()
        for _ in range(records // 2500):
            for _ in range(2500):
                wrapped(request)
            shadow.flush()
        seconds = time.perf_counter() - started
    assert shadow.counts().processed == records
    return records / seconds


def stored():
    rates = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            rates.append([rate(Path(folder, rate.__name__), payload(4), 20_000) for rate in (our_rate, raw_rate)])
    ours, raw = sorted(rates, key=lambda pair: pair[0] / pair[1])[1]
    print(f"stored: {ours:,.0f} records/s, {ours / raw:.0%} of {raw:,.0f} raw batched inserts/s (target: at least 25%)")


def waiting(threads=16, records=320):
    with tempfile.TemporaryDirectory() as folder:
        options = {"sample_rate": 1, "store": Path(folder, "store.db"), "concurrency": threads}
        with in_process(candidate=lambda request: time.sleep(0.1), **options) as shadow:
            (wrapped := shadow.wrap(answer))(payload(4))
            shadow.flush()
            started = time.perf_counter()
            each_ns(wrapped, payload(4), records)
            shadow.flush()
            rate = records / (time.perf_counter() - started)
    print(f"stored with a candidate that waits 100 ms: {rate:.0f} records/s, {rate / (10 * threads):.0%} of the limit")


def hung(timeout):
    candidate = sl.Candidate(lambda request: threading.Event().wait(), timeout=timeout)
    with in_process(candidate=candidate, sample_rate=1, store=NOWHERE, drain_timeout=0) as shadow:
        wrapped, readings = shadow.wrap(answer), []
        for _ in range(10):
            latency = median(each_ns(wrapped, payload(4), 10_000))
            time.sleep(0.25)
            readings.append((psutil.Process().memory_info().rss / 2**20, threading.active_count(), latency / 1000))
    first, last = readings[1], readings[-1]
    print(
        f"hung candidate, timeout {timeout:g} s, at 20,000 and 100,000 requests: {first[0]:.0f} and {last[0]:.0f} MB, "
        f"{first[1]} and {last[1]} threads, {first[2]:.1f} and {last[2]:.1f} us (target: flat)"
    )


def main():
    logging.getLogger("shadowlane").setLevel(logging.ERROR)
    imports()
    unsampled()
    sampled(turns=4)
    sampled(turns=40)
    sampled(turns=4, pause=0.002)
    stored()
    waiting()
    hung(timeout=60)
    hung(timeout=0.05)
