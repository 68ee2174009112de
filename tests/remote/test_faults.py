import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.postgres import query, running_server
from tests.promises import eventually

REQUESTS = 20_000

APP = f"""
    shadow = remote(lambda number: -number, remote_capacity={REQUESTS}, concurrency=16)
    answer = shadow.wrap(lambda number: number)

    if __name__ == "__main__":
        import sys
        wrong = 0
        for number in range(int(sys.argv[1]), {REQUESTS}, 3):
            wrong += answer(number) != number
            time.sleep(0.003)
            while number > {REQUESTS} * 0.9 and not Path("restarted").exists():
                time.sleep(0.05)
        shadow.flush()
        shadow.close()
        print([wrong, shadow.counts().processed])
"""


@pytest.fixture
def postgres(postgres):
    """One that this test alone may crash."""
    with running_server("-c", "fsync=off") as server:  # The server crashes, and the machine does not.
        yield server


@pytest.mark.timeout(400)
def test_killed_workers_and_a_crashed_database_lose_no_count_and_store_nothing_twice(
    app, start_worker, settled, postgres, location, request
):
    def stored():
        time.sleep(0.25)  # Each look costs the server a process.
        return query(location, "SELECT count(*) FROM shadowlane_records")[0][0]

    def kill_and_replace(at):
        before = stored()
        eventually(lambda: stored() > before + 300, 120)
        workers[at].kill()
        workers[at] = start_worker()

    app(APP, load=False)
    workers = [start_worker() for _ in range(3)]
    services = [subprocess.Popen([sys.executable, "app.py", str(n)], stdout=subprocess.PIPE) for n in range(3)]
    for service in services:
        request.addfinalizer(service.kill)
    kill_and_replace(0)
    postgres.crash()
    postgres.start()
    Path("restarted").touch()
    kill_and_replace(1)
    kill_and_replace(0)
    wrong, handed_over = map(sum, zip(*(json.loads(each.communicate()[0]) for each in services), strict=True))
    ledger, records = settled(300)
    numbers = [each.input["number"] for each in records]
    assert (wrong, ledger.seen, ledger.enqueued, ledger.unclean_stops) == (0, REQUESTS, REQUESTS, 0)
    assert len(set(numbers)) == len(numbers) == ledger.processed == handed_over - ledger.losses.get("worker_died", 0)
    assert all(each.candidates[0].output == -each.primary.output for each in records)
    assert set(ledger.losses) <= {"store_error", "queue_full", "worker_died"}
    assert ledger.processed > REQUESTS / 2
    assert max(numbers) == REQUESTS - 1
    assert [worker.poll() for worker in workers] == [None] * 3  # The third has lived through it all.
    print(ledger)
