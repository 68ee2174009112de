"""What a long `report`, `forget` and `purge` do to a service that is writing to the same store.

For a trial at another size: python -m benchmarks erasing --records 10000
"""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from statistics import median

from tests.postgres import programs, running_server
from tests.stress.live import IN_FLIGHT, commands_beside_a_service


def run(arguments):
    return subprocess.run([sys.executable, "-m", "shadowlane", *arguments], capture_output=True, text=True)


def measure(title, location, size):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        location = location or f"{folder}/bench.db"
        os.environ.update(SHADOWLANE_STORE=location, XDG_STATE_HOME=folder)
        seconds, requests, ledger = commands_beside_a_service(location, size, run, quiet_seconds=10)
    print(
        f"{title}, with {size:,} records\n{'beside':10}{'took s':>8}{'requests':>10}{'median ms':>11}{'slowest ms':>12}"
    )
    for beside in ("nothing", *seconds):
        took, each = f"{seconds[beside]:.1f}" if beside in seconds else "", requests[beside]
        print(f"{beside:10}{took:>8}{len(each):10,}{median(each) * 1000:11.1f}{max(each) * 1000:12.1f}")
    print(
        f"{ledger.seen:,} requests answered. Losses, of which {IN_FLIGHT} forgotten are meant: {ledger.losses}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--records", type=int, default=100_000, help="A multiple of 100.")
    size = parser.parse_args().records
    measure("SQLite", None, size)
    if not programs():
        print("PostgreSQL is skipped, since its server programs are not installed.")
        return
    with running_server() as server:
        measure("PostgreSQL", server.new_database(), size)
