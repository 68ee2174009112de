"""What `watch` says of a real queue of jobs."""

from shadowlane.store.job_ends import ended_by_workers
from shadowlane.store.sql import SqlStore
from tests.remote.test_worker import PLAIN
from tests.scoring.judged import configure
from tests.watch.watching import printed


def test_watch_tells_once_of_jobs_that_no_worker_ends(app, start_worker, settled, location, cli):
    def events():
        return [(each["event"], each["jobs"]) for each in printed(cli("watch", "--once", "--store", location))]

    shadow, answer = app(PLAIN.format(""))
    list(map(answer, "abc"))
    shadow.close()
    configure("[watch]\nquiet_minutes = 1e-9")
    cli("forget", "--subject", "a", "--store", location)
    assert [events() for _ in range(3)] == [[], [("workers_stopped", 2)], []]
    start_worker()
    settled()
    with SqlStore(location) as sql:
        assert ended_by_workers(sql, sql.experiment(None)) == 2
