"""A whole report beside release 04394a3 and DuckDB, on the same records, and a refresh beside a full read.

For other sizes, or to keep the stores for the next run: python -m benchmarks reading --sizes 50000 --keep FOLDER
"""

import argparse
import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import msgspec

from benchmarks.scale import records
from shadowlane.analysis.experiment import ExperimentReader
from shadowlane.config import Config
from shadowlane.ledger import Ledger
from shadowlane.record import Effects, Record, new_id
from shadowlane.store.commit import commit
from shadowlane.store.erasure import forget
from shadowlane.store.process import Process
from shadowlane.store.rows import to_row
from shadowlane.store.schema import forgotten
from shadowlane.store.sql import SqlStore

ROOT, RELEASE = Path(__file__).parents[1], "04394a3"
METRICS = ("faithfulness", "answer_relevance")
_DROP_TRAITS = "UPDATE shadowlane_records SET outline = CAST(json_set(CAST(outline AS TEXT), '$[8]', NULL) AS BLOB)"
COMMAND = "from shadowlane.cli import main; main()"
# From the child itself, since the peak that `wait4` gives starts at the parent's.
PEAK = "import atexit, sys; atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read())); "
DUCKDB = (
    "import duckdb, json; duckdb.sql('SET enable_progress_bar = false');"
    "print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()))"
)


def means_by_cohort(export):
    """For all and for each cohort, over subjects as the report has it. It finds no interval, finding or cause."""
    run = "STRUCT(latency_ms DOUBLE, cost_usd DOUBLE, scores STRUCT(faithfulness DOUBLE, answer_relevance DOUBLE))"
    columns = {
        "kind": "TEXT",
        "subject": "TEXT",
        "tags": "STRUCT(cohort TEXT)",
        "primary": run,
        "candidates": f"{run}[]",
    }
    values = [*(f"scores.{metric}" for metric in METRICS), "latency_ms", "cost_usd"]
    deltas = ", ".join(f'avg(candidates[1].{each} - "primary".{each}) AS d{at}' for at, each in enumerate(values))
    return f"""
        SELECT cohort, {", ".join(f"avg(d{at})" for at in range(len(values)))} FROM (
            SELECT tags.cohort AS cohort, {deltas}
            FROM read_json('{export}', format = 'newline_delimited', columns = {columns}) WHERE kind = 'record'
            GROUP BY GROUPING SETS ((subject), (subject, tags.cohort))
        ) GROUP BY cohort ORDER BY cohort NULLS FIRST"""


def structured(count):
    rng = random.Random(0)
    for record in records(count):
        for run in (record["primary"], *record["candidates"]):
            label = "bug" if rng.random() < 0.9 else "billing"
            run["output"] = {"label": label, "urgent": False, "order": {"items": [1, 2]}, "reply": run["output"]}
        yield record


def agents(count):
    rng = random.Random(0)
    for number, record in enumerate(records(count)):
        for run in (record["primary"], *record["candidates"]):
            refund = {"order": number, "amount": 20 if rng.random() < 0.9 else 25}
            run["steps"] = [
                {"action": "lookup", "args": {"order": number}, "side_effect": "read", "turn": 0},
                {"action": "refund", "args": refund, "side_effect": "write", "risk": "low", "turn": 1},
            ]
        yield record


class Bench:
    def __init__(self, folder):
        self.folder, self.sources = folder, {"release": folder / "release/src", "main": ROOT / "src"}
        (folder / "release").mkdir(parents=True, exist_ok=True)
        archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, capture_output=True, check=True)
        subprocess.run(["tar", "x"], cwd=folder / "release", input=archive.stdout, check=True)
        for which in self.sources:  # Both run from compiled files, as an installed package does.
            self.run(which, "--help")

    def run(self, which, *arguments, code=COMMAND, out="out"):
        """Processor seconds and peak MB of the whole command, start-up included."""
        paths = [str(self.sources[which]), *filter(None, [os.environ.get("PYTHONPATH")])]
        compiled = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(self.folder / "pyc")}
        options = {"cwd": self.folder, "env": os.environ | compiled | {"PYTHONPATH": os.pathsep.join(paths)}}
        before = os.times()
        with (self.folder / out).open("wb") as file:
            command = [sys.executable, "-c", PEAK + code, *arguments]
            done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, check=True, **options)
        after = os.times()
        seconds = after.children_user + after.children_system - before.children_user - before.children_system
        return seconds, int(done.stderr.split(b"VmHWM:")[1].split()[0]) / 1024

    def report(self, which, name, *options):
        return self.run(which, "report", "--format", "json", "--store", f"{which}-{name}.db", *options)

    def output(self):
        return json.loads((self.folder / "out").read_bytes())

    def build(self, name, made, *, scored):
        """The release makes the store. Main gets a copy, to which its first report adds the traits."""
        if (self.folder / f"main-{name}.db").exists():
            return None
        if not (self.folder / (store := f"release-{name}.db")).exists():
            with (self.folder / "in.jsonl").open("wb") as file:
                file.writelines(msgspec.json.encode(record) + b"\n" for record in made)
            self.run("release", "import", "in.jsonl", "--store", store)
            (self.folder / "in.jsonl").unlink()
            if scored:
                self.run("release", "score", "--judge", "lexical", "--store", store)
        shutil.copy(self.folder / store, self.folder / f"main-{name}.db")
        return self.report("main", name)

    def without_traits(self, name):
        """A report on the summaries that a service stores today. Those of the release must also be made again."""
        with closing(sqlite3.connect(self.folder / f"main-{name}.db")) as store, store:
            store.execute(_DROP_TRAITS)
        return self.report("main", name)

    def in_turns(self, name, rounds, *options):
        """The least time and memory of each. Their means must agree."""
        found, means = {which: [] for which in self.sources}, []
        for _ in range(rounds):
            for which, runs in found.items():
                runs.append(self.report(which, name, *options))
                [c] = self.output()["comparisons"]
                means.append([c["pairs"], c["decisions"], *(each["delta"] for each in c["metrics"].values())])
        assert all(each == means[0] for each in means), means
        return [tuple(map(min, zip(*runs, strict=True))) for runs in found.values()]


def say(what, own, other, whose="the release's"):
    (seconds, megabytes), (its_seconds, its_megabytes) = own, other
    print(
        f"  {what}: {seconds / its_seconds:.2f}x {whose} time ({seconds:.1f} s, {its_seconds:.1f} s), "
        f"{megabytes / its_megabytes:.2f}x its memory ({megabytes:.0f} MB, {its_megabytes:.0f} MB)",
        flush=True,
    )


def beside_duckdb(bench, name):
    if not find_spec("duckdb"):
        return print("  DuckDB is not installed.")
    if not (bench.folder / (export := f"export-{name}.jsonl")).exists():
        bench.run("main", "export", "--store", f"main-{name}.db", out=export)
    own = bench.report("main", name, "--by", "cohort")
    [whole] = bench.output()["comparisons"]
    peer = min(bench.run("main", means_by_cohort(export), code=DUCKDB) for _ in range(2))
    for part, row in zip([whole, *whole["slices"]], bench.output(), strict=True):
        assert all(abs(part["metrics"][metric]["delta"] - row[at]) < 1e-9 for at, metric in enumerate(METRICS, 1))
    return say("report --by cohort", own, peer, "DuckDB's")


def refreshes(path):
    """The new records are stored as a service stores them, without traits. They are erased again at the end."""

    def capture():
        rows = []
        for each in records(1000):
            record = msgspec.convert(each | {"id": new_id(), "subject": "new"}, Record)
            rows.append(to_row(record.replace(candidates=[record.candidates[0].replace(effects=Effects())])))
        state = Process(experiment="bench", id="p", machine="", pid=0, updated=0, state="closed", ledger=Ledger())
        commit(sql, rows, lambda _: state)

    def timed():
        started = time.process_time()
        return reader.read(), time.process_time() - started

    with SqlStore(path, create=True) as sql:
        try:
            capture()
            ExperimentReader(sql, "bench", Config()).read()  # It loads the language model, as a process does once.
            reader = ExperimentReader(sql, "bench", Config())
            (data, full), times = timed(), []
            for _ in range(3):
                capture()
                before, (data, seconds) = len(data.comparisons[0].pairs.keys), timed()
                assert len(data.comparisons[0].pairs.keys) == before + 1000
                times.append(seconds)
            same, idle = timed()
            assert same is data
        finally:
            forget(sql, ["new"], None)
            sql.database.write(lambda connection: connection.execute(forgotten.delete()))
    print(
        f"  refresh after 1,000 new records: {sorted(times)[1] / full:.1%} of a full read ({sorted(times)[1]:.2f} s, "
        f"{full:.1f} s), and {idle * 1000:.1f} ms with nothing changed"
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--sizes", type=int, nargs="*", default=[200_000, 1_000_000])
    parser.add_argument("--bodies", type=int, default=50_000, help="How many records of each kind that reads bodies.")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    print("Targets: 0.6x the release's time in no more memory, and at a million a refresh in 10% of a full read")
    with tempfile.TemporaryDirectory() as temporary:
        bench = Bench((options.keep or Path(temporary)).absolute())
        kinds = [(records, size) for size in options.sizes]
        for kind, size in kinds + [(each, options.bodies) for each in (structured, agents) if options.bodies]:
            print(f"{size:,} {kind.__name__}" + ("" if kind is records else " (target: 1x)"), flush=True)
            first = bench.build(name := f"{kind.__name__}-{size}", kind(size), scored=kind is records)
            release, own = bench.in_turns(name, options.rounds)
            say("report", own, release)
            if first:
                say("the first, which stores the traits", first, release)
            if kind is records:
                say("the first on today's summaries", bench.without_traits(name), release)
                beside_duckdb(bench, name)
                refreshes(bench.folder / f"main-{name}.db")
