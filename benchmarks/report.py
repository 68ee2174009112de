"""The report's time against SciPy's bootstrap, and its growth from 100,000 to 1,000,000 records."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import stats

from shadowlane.analysis.input_traits import store_traits
from shadowlane.record import Effects, Record, Run, Usage, new_id
from shadowlane.store.sql import SqlStore

METRICS = ("faithfulness", "answer_relevance", "context_precision", "context_recall")
JUDGES = dict.fromkeys(METRICS, "model/1")
CONTEXTS = ["Refunds are paid to the original method within thirty days. " * 20] * 3


def record(number, scores):
    runs = [
        Run(
            name=name,
            output="Within thirty days.",
            contexts=CONTEXTS,
            latency_ms=1000 * own[0],
            usage=Usage(900, 7),
            cost_usd=0.002,
            effects=effects,
            scores=dict(zip(METRICS, own, strict=True)),
            judges=JUDGES,
        )
        for name, effects, own in zip(("primary", "shadow"), (None, Effects()), scores, strict=True)
    ]
    given = {"input": {"question": "How long do refunds take?"}, "subject": f"user {number // 2}"}
    return Record(experiment="bench", id=new_id(), primary=runs[0], candidates=runs[1:], **given)


def fill(path, scores, start, stop):
    with SqlStore(path, create=True) as sql:
        for first in range(start, stop, 2000):
            sql.save(record(n, each) for n, each in enumerate(scores[first : first + 2000].tolist(), first))
        store_traits(sql, sql.experiment(None))  # As `score` would have.


def report(path, records):
    """Seconds and peak MB of the whole command, start-up included."""
    peak = "import atexit, sys; atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read())); "
    command = [sys.executable, "-c", peak + "from shadowlane.cli import main; main()", "report", "--format", "json"]
    started = time.perf_counter()
    done = subprocess.run(command, env=os.environ | {"SHADOWLANE_STORE": str(path)}, capture_output=True, check=True)
    seconds = time.perf_counter() - started
    assert json.loads(done.stdout)["comparisons"][0]["metrics"]["context_recall"]["n"] == records
    return seconds, int(done.stderr.split(b"VmHWM:")[1].split()[0]) / 1024


def main():
    scores = np.random.default_rng(0).random((1_000_000, 2, len(METRICS)))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "bench.db")
        fill(path, scores, 0, 100_000)
        small, _ = sorted(report(path, 100_000) for _ in range(3))[1]
        started = time.perf_counter()
        for deltas in (scores[:100_000, 1] - scores[:100_000, 0]).T.copy():
            stats.bootstrap((deltas,), np.mean, n_resamples=2000, batch=50, method="percentile")
        scipy = time.perf_counter() - started
        print(f"100,000 records: {small:.2f} s, {small / scipy:.2f}x SciPy's {scipy:.1f} s (target: at most 0.33)")
        fill(path, scores, 100_000, 1_000_000)
        large, megabytes = report(path, 1_000_000)
        print(
            f"1,000,000 records: {large:.1f} s, {large / small:.1f}x (target: 12), {megabytes:.0f} MB (target: 1,000)"
        )
