"""The primary's latency beside a CPU-bound candidate, and what a warm sandbox adds to a run."""

import logging
import time
from pathlib import Path
from statistics import median

import numpy as np

import shadowlane as sl
from shadowlane.running.sandbox.probe import probe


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


def beside(label, sandbox, rounds):
    """Rounds alternate with and without shadowing, and no candidate is left running during one without."""
    alone, shadowed, store = [], [], sl.MemoryStore()
    candidate = sl.Candidate("benchmarks.sandbox:busy", sandbox=sandbox)
    with sl.Shadow("bench", candidate=candidate, sample_rate=1, store=store, capacity=8) as shadow:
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


def milliseconds_per_run(sandbox):
    candidate = sl.Candidate("benchmarks.sandbox:instant", sandbox=sandbox)
    with sl.Shadow("bench", candidate=candidate, sample_rate=1, store=sl.MemoryStore(), concurrency=1) as shadow:
        wrapped, rounds = shadow.wrap(instant), []
        for _ in range(6):
            started = time.perf_counter()
            for _ in range(1000):
                wrapped("x" * 8000)
            shadow.flush()
            rounds.append(time.perf_counter() - started)
    assert shadow.counts().processed == 6000
    return median(rounds[1:])


def main():
    try:
        probe()
    except sl.ShadowlaneError as error:
        print(f"Not run: {error}")
        return
    logging.getLogger("shadowlane").setLevel(logging.ERROR)
    beside("CPU-bound candidate in a sandbox (targets: 1.10x, 1.25x)", sl.Sandbox(), rounds=10)
    beside("the same in a thread", None, rounds=1)
    added = milliseconds_per_run(sl.Sandbox()) - milliseconds_per_run(None)
    print(f"a warm sandbox adds {added:.2f} ms to a run with 8 KB in and out (target: at most 2)")
