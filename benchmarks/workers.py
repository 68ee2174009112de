"""How workers scale, what a job costs beside bare Procrastinate, and what one PostgreSQL takes in."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from random import Random
from statistics import median

import procrastinate
import psutil

import shadowlane as sl
from tests.postgres import programs, query, running_server

CONCURRENCY = 4  # The default.
PAYLOAD = Random(0).randbytes(4096).hex()  # 8 KB that PostgreSQL does not compress, as it cannot what is encrypted.
URL = os.environ.get("SHADOWLANE_STORE", "")


def instant(question):
    return "Soon."


def waiting(question):
    time.sleep(0.1)
    return "Soon."


def remote(candidate, url):
    return sl.Shadow(
        "bench",
        candidate=candidate,
        sample_rate=1,
        store=url,
        remote=True,
        allow_unverified=True,  # The queue is what is measured.
        concurrency=CONCURRENCY,
        remote_capacity=10**5,
    )


def __getattr__(name):
    """A worker's way in."""
    if name.endswith("_shadow"):
        return remote(globals()[name.removesuffix("_shadow")], URL)
    raise AttributeError(name)


def bare_app(url):
    app = procrastinate.App(
        connector=procrastinate.PsycopgConnector(conninfo=f"{url}?options=-csearch_path%3Dshadowlane")
    )

    @app.task(name="nothing")
    async def nothing(question):
        pass

    return app, nothing


def bare_worker():
    bare_app(URL)[0].run_worker(concurrency=2 * CONCURRENCY, delete_jobs="always")  # As many in hand as ours has.


def capture(candidate, url, jobs):
    """Jobs a second that one service hands over."""
    with remote(candidate, url) as shadow:
        answer = shadow.wrap(instant)
        answer(PAYLOAD)
        shadow.flush()
        started = time.perf_counter()
        for done in range(1, jobs):
            answer(PAYLOAD)
            if done % 900 == 0:
                shadow.flush()
        shadow.flush()
    assert shadow.counts().processed == jobs
    return jobs / (time.perf_counter() - started)


@contextmanager
def processes(count, url, *command):
    env = os.environ | {"SHADOWLANE_STORE": url}
    started = [subprocess.Popen([sys.executable, *command], env=env, stderr=subprocess.DEVNULL) for _ in range(count)]
    try:
        yield
    finally:
        for process in started:
            process.kill()
            process.wait()


def rate(url, workers, seconds=6):
    """Jobs a second, once every worker is at work and while jobs are left."""

    def left():
        return query(url, "SELECT count(*) FROM procrastinate_jobs")[0][0], time.perf_counter()

    query(url, "VACUUM ANALYZE")  # Without statistics, bare Procrastinate would sort its backlog for each job.
    while query(url, "SELECT count(*) FROM procrastinate_workers")[0][0] < workers:
        time.sleep(0.1)
    time.sleep(1)
    before, started = left()
    time.sleep(seconds)
    after, ended = left()
    assert after
    return (before - after) / (ended - started)


def server_seconds(server):
    """The processor time that PostgreSQL has taken."""
    first = psutil.Process(server.process.pid)
    try:
        return sum(sum(each.cpu_times()[:4]) for each in (first, *first.children()))
    except psutil.NoSuchProcess:  # Its time has just gone over to the first process.
        return server_seconds(server)


def database_cost(server, jobs=3000):
    """Its processor time for a job from start to end, and the bytes that it keeps."""
    url, started = server.new_database(), server_seconds(server)
    capture(instant, url, jobs)
    with processes(1, url, "-m", "shadowlane", "worker", "benchmarks.workers:instant_shadow"):
        while query(url, "SELECT 1 FROM procrastinate_jobs LIMIT 1"):
            time.sleep(1)
        seconds = server_seconds(server) - started
    [[size]] = query(
        url, "SELECT pg_total_relation_size('shadowlane_records') + pg_total_relation_size('shadowlane_bodies')"
    )
    return seconds / jobs, size / jobs


def ours(server, candidate, workers, jobs):
    taken_in = capture(candidate, url := server.new_database(), jobs)
    with processes(workers, url, "-m", "shadowlane", "worker", f"benchmarks.workers:{candidate.__name__}_shadow"):
        return rate(url, workers), taken_in


def bare(server, jobs):
    remote(instant, url := server.new_database())._settings.sink.sql.experiments()  # For Procrastinate's tables.
    app, nothing = bare_app(url)
    with app.open():
        nothing.batch_defer(*[{"question": PAYLOAD}] * jobs)
    with processes(1, url, "-c", "from benchmarks.workers import bare_worker; bare_worker()"):
        return rate(url, 1)


def main():
    if not programs():
        print("Not run: it needs PostgreSQL's server programs. On Debian: apt-get install postgresql")
        return
    with running_server() as server:
        (one, _), (four, _) = (ours(server, waiting, workers, 2500) for workers in (1, 4))
        print(f"a candidate that waits 100 ms: {one:.0f} jobs/s with 1 worker, {four:.0f} with 4")
        print(f"  {four / one:.2f}x (target: at least 3.5x)")
        rounds = [(*ours(server, instant, 1, 10_000), bare(server, 10_000)) for _ in range(3)]
        worked, taken_in, theirs = map(median, zip(*rounds, strict=True))
        print(f"no-op jobs of 8 KB, one worker: {worked:.0f}/s, and bare Procrastinate {theirs:.0f}/s")
        print(f"  {worked / theirs:.2f}x (target: at least 0.5x)")
        print(f"one service hands over {taken_in:.0f} jobs/s")
        seconds, size = database_cost(server)
        print(f"a job costs PostgreSQL {seconds * 1000:.1f} ms of processor time, and its record {size / 1000:.1f} KB")
