import asyncio
import hashlib
import os
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

import shadowlane as sl
from shadowlane.remote import serve
from shadowlane.store import erasure
from shadowlane.store.process import Ran
from shadowlane.store.sql import SqlStore
from tests.postgres import query
from tests.promises import assert_adds_up, eventually, on_disk
from tests.running import odd

PLAIN = """
    def candidate(question):
        return os.getpid()

    shadow = remote(sl.Candidate(candidate, version=os.environ.get("VERSION", "1")), {})

    @shadow.wrap
    def answer(question):
        sl.tag(subject=question)
        return question
"""


def test_the_service_only_captures_and_a_worker_runs_the_candidate(app, start_worker, settled, location):
    shadow, answer = app(PLAIN.format(""))
    assert [answer(n) for n in "abc"] == list("abc")
    shadow.close()
    ledger = sl.compare(location).ledger
    assert (ledger.pending, ledger.processed) == (3, 0)
    worker = start_worker()
    ledger, records = settled()
    assert ledger.processed == 3
    assert sorted((each.subject, each.primary.output, each.candidates[0].output) for each in records) == [
        (n, n, worker.pid) for n in "abc"
    ]
    assert not any(run.saw_redacted for each in records for run in each.runs)
    worker.terminate()
    assert worker.wait(30) == 0
    assert not query(location, "SELECT 1 FROM procrastinate_jobs UNION SELECT 1 FROM shadowlane_jobs")


@pytest.mark.usefixtures("enforceable")
@pytest.mark.parametrize(("options", "evidence"), [([], "enforced"), (["--allow-unverified"], "none")])
def test_a_worker_runs_a_plain_function_in_a_sandbox_unless_it_is_told_not_to(
    app, start_worker, settled, options, evidence
):
    shadow, answer = app(PLAIN.format("allow_unverified=False"))
    answer("a")
    shadow.close()
    worker = start_worker("app:shadow", *options)
    [run] = settled(100)[1][0].candidates
    assert (run.error, run.effects.evidence, run.output == worker.pid) == (None, evidence, evidence == "none")


@pytest.mark.usefixtures("enforceable")
def test_the_service_imports_no_candidate_and_a_worker_can_sandbox_it(app, start_worker, settled):
    shadow, answer = app("""
        shadow = remote(sl.Candidate("trying:run", sandbox=sl.Sandbox()))
        answer = shadow.wrap(lambda question: question)
    """)
    answer("q")
    shadow.flush()
    seen = "os.environ.get('SHADOWLANE_STORE', question), len(os.sched_getaffinity(0))"
    Path("trying.py").write_text(f"import os\ndef run(question): return {seen}")
    start_worker()
    [run] = settled()[1][0].candidates
    assert (run.output, run.effects.evidence) == (["q", len(os.sched_getaffinity(0))], "enforced")


@pytest.mark.usefixtures("enforceable")
def test_a_worker_that_cannot_start_its_sandbox_leaves_the_job_to_others(app, start_worker, location):
    shadow, answer = app("""
        shadow = remote(sl.Candidate("missing:run", sandbox=sl.Sandbox()), drain_timeout=0.5)
        answer = shadow.wrap(lambda question: question)
    """)
    answer("q")
    shadow.flush()
    assert (worker := start_worker()).wait(60) == 2
    assert "missing" in worker.log()
    assert sl.compare(location).ledger.pending == 1
    assert query(location, "SELECT status::text FROM procrastinate_jobs") == [("todo",)]


def test_the_backlog_is_bounded_and_its_drops_are_counted(app, location):
    services = [app(PLAIN.format("remote_capacity=5")) for _ in range(2)]
    for shadow, answer in services:
        list(map(answer, "abcd"))
        shadow.flush()
    assert services[1][0].counts().losses == {"backlog_full": 3}
    assert_adds_up(ledger := sl.compare(location).ledger)
    assert (ledger.pending, ledger.dropped) == (5, 3)
    assert query(location, "SELECT count(*) FROM procrastinate_jobs") == [(5,)]


def test_a_worker_leaves_the_jobs_of_another_version_alone(app, start_worker, settled, location, monkeypatch):
    for version in "12":
        monkeypatch.setenv("VERSION", version)
        shadow, answer = app(PLAIN.format(""))
        answer(version)
        shadow.flush()
    new = start_worker()
    eventually(lambda: sl.compare(location).ledger.processed)
    assert "Left alone: 1 " in new.log()
    assert sl.compare(location).ledger.pending == 1
    old = start_worker(env=os.environ | {"VERSION": "1"})
    runs = {each.subject: each.candidates[0] for each in settled()[1]}
    assert {name: (run.version, run.output) for name, run in runs.items()} == {"1": ("1", old.pid), "2": ("2", new.pid)}


def test_forget_and_expiry_take_queued_jobs_too(app, location, cli, monkeypatch):
    shadow, answer = app(PLAIN.format(""))
    list(map(answer, ["zebra", "bob"]))
    shadow.close()
    assert "Queued jobs: 1." in cli("forget", "--subject", "zebra").stderr
    assert b"zebra" not in on_disk(location)
    query(location, f"UPDATE shadowlane_jobs SET time = time - {erasure.DAY + 1}")
    with SqlStore(location) as sql:
        assert list(erasure.purge(sql, "test", None)) == [{"jobs": 1}]
    assert_adds_up(ledger := sl.compare(location).ledger)
    assert (ledger.losses, ledger.pending) == ({"expired": 1, "forgotten": 1}, 0)
    assert not query(location, "SELECT 1 FROM procrastinate_jobs")


STALLED = """
    def candidate(question):
        with open("started", "a") as file:
            file.write(question)
        while not Path("release").exists():
            time.sleep(0.01)
        return os.getpid()

    shadow = remote(candidate, drain_timeout=0.5)
    answer = shadow.wrap(lambda question: sl.tag(subject=question))
"""


@pytest.fixture
def busy_worker(app, start_worker):
    shadow, answer = app(STALLED)
    answer("zebra")
    shadow.flush()
    worker = start_worker()
    eventually(Path("started").exists)
    return worker


def test_a_job_that_is_running_does_not_bring_a_person_back(busy_worker, cli, settled, location):
    cli("forget", "--subject", "zebra")
    Path("release").touch()
    eventually(lambda: not query(location, "SELECT 1 FROM procrastinate_jobs"))
    ledger, records = settled()
    assert (ledger.losses, records) == ({"forgotten": 1}, [])


def test_a_worker_that_is_stopped_hands_its_unfinished_job_back(busy_worker, start_worker, settled):
    for stops in range(1, 4):  # However often, since it is not the job's fault.
        worker = busy_worker if stops == 1 else start_worker()
        eventually(lambda stops=stops: Path("started").read_text() == "zebra" * stops)
        worker.terminate()
        assert worker.wait(30) == 0
    Path("release").touch()
    second = start_worker()
    assert [each.candidates[0].output for each in settled()[1]] == [second.pid]


def test_jobs_are_fetched_together_and_those_never_begun_go_back_unblamed(app, location):
    shadow, answer = app(PLAIN.format(""))
    list(map(answer, "abcdef"))
    shadow.flush()

    def states():
        return query(location, "SELECT status::text, priority FROM procrastinate_jobs ORDER BY id")

    async def begin_two_and_stop():
        async with serve._new_app(shadow._settings.sink.sql.database, room=lambda: 3).open_async() as queue:
            worker = await queue.job_manager.register_worker()
            assert [(await queue.job_manager.fetch_job(None, worker)).id for _ in range(2)] == [1, 2]
            assert states() == [("doing", 0)] * 4 + [("todo", 0)] * 2
            await queue.job_manager.unregister_worker(worker)

    asyncio.run(begin_two_and_stop())
    assert states() == [("doing", 0)] * 2 + [("todo", 0)] * 4


def test_a_worker_stops_while_the_database_hangs(busy_worker, postgres):
    with ExitStack() as resume:
        server = psutil.Process(postgres.process.pid)
        for process in (server, *server.children()):
            with suppress(psutil.NoSuchProcess):
                process.suspend()
                resume.callback(process.resume)
        busy_worker.terminate()
        assert busy_worker.wait(60) == 0
    assert "does not answer" in busy_worker.log()


def test_a_job_that_two_workers_finish_is_stored_once(busy_worker, start_worker, settled, location):
    query(location, "UPDATE procrastinate_jobs SET worker_id = NULL")  # As if its worker had been silent.
    workers = [busy_worker, start_worker()]
    eventually(lambda: query(location, "SELECT 1 FROM procrastinate_jobs WHERE attempts = 1 AND status = 'doing'"))
    Path("release").touch()
    settled()
    for worker in workers:
        worker.terminate()
        assert worker.wait(30) == 0
    ledger, records = settled()
    assert ledger.processed == len(records) == 1


def test_a_job_that_kills_every_worker_is_given_up_after_three_and_alone(app, start_worker, settled, location):
    shadow, answer = app("""
        shadow = remote(lambda question: time.sleep(0.3) if question else os.kill(os.getpid(), signal.SIGKILL))
        answer = shadow.wrap(lambda question: question)
    """)
    list(map(answer, ["a", "b", "", "c", "d"]))
    shadow.flush()
    for _ in range(3):
        assert start_worker().wait(30) == -9
        query(location, "UPDATE procrastinate_workers SET last_heartbeat = now() - interval '1 minute'")
    survivor = start_worker()
    ledger, _ = settled()
    assert (ledger.losses, ledger.processed, survivor.poll()) == ({"worker_died": 1}, 4, None)


def test_a_worker_that_lacks_a_new_key_leaves(app, start_worker, cli, monkeypatch, location):
    monkeypatch.setenv("SHADOWLANE_KEY", "old" * 8)
    app(PLAIN.format("drain_timeout=0.5"), load=False)
    worker = start_worker()
    monkeypatch.setenv("SHADOWLANE_KEY", f"{'new' * 8},{'old' * 8}")
    cli("rekey")
    app(PLAIN.format(""))[1]("q")
    assert worker.wait(30) == 2
    assert query(location, "SELECT status::text, priority FROM procrastinate_jobs") == [("todo", 0)]


def test_a_worker_that_redacts_otherwise_takes_no_job(app, start_worker):
    shadow, answer = app(PLAIN.format("redact=sl.Redactor(key='k', patterns={'staff': 'E[0-9]+'})"))
    answer("q")
    shadow.flush()
    app(PLAIN.format("redact=sl.Redactor(key='k')"), load=False)
    worker = start_worker()
    assert eventually(lambda: "Left alone: 1 " in worker.log())


def test_pause_and_the_budget_hold_on_workers(app, start_worker, settled, cli):
    shadow, answer = app("""
        def candidate(question):
            sl.record_usage(model="m", input_tokens=1, output_tokens=1, cost_usd=1)

        shadow = remote(candidate, daily_budget_usd=2, concurrency=1)
        answer = shadow.wrap(lambda question: question)
    """)
    answer("queued before the pause")
    shadow.flush()
    cli("pause")
    worker = start_worker()
    assert settled()[0].losses == {"paused": 1}
    worker.terminate(), worker.wait()
    cli("resume")
    shadow.flush()
    list(map(answer, "abcde"))
    shadow.flush()
    start_worker()
    ledger, _ = settled()
    assert (ledger.processed, ledger.losses["over_budget"]) == (2, 3)
    eventually(lambda: answer("later") and "budget_excluded" in shadow.counts().excluded)


def test_a_damaged_job_costs_only_itself(app, start_worker, settled, location, monkeypatch):
    monkeypatch.setenv("SHADOWLANE_KEY", "k" * 32)
    shadow, answer = app(PLAIN.format(""))
    list(map(answer, "ab"))
    shadow.flush()
    query(location, "UPDATE shadowlane_jobs SET payload = payload || 'x' WHERE key = 1")
    start_worker()
    ledger, _ = settled()
    assert (ledger.processed, ledger.losses) == (1, {"store_error": 1})


def test_jobs_from_before_redaction_are_not_run_and_forget_searches_waiting_jobs(
    app, start_worker, settled, make_shadow, location, cli
):
    shadow, answer = app(PLAIN.format(""))
    answer("a"), answer(" ")
    with make_shadow(store=location, remote=True) as untagged:
        untagged.wrap(lambda question: 1)("I am u-17")
    assert "Not erased: 1 " in cli("forget", "--subject", "u-17", status=2).stderr
    assert "Queued jobs: 1." in cli("forget", "--subject", "u-17", "--untagged").stderr
    shadow.close()
    with make_shadow(store=location, redact=lambda record: record) as redacting:
        redacting.wrap(lambda: 1)()
    worker = start_worker()
    ledger, records = settled()
    assert (ledger.losses, len(records)) == ({"forgotten": 1, "unredacted": 2}, 1)
    assert "does not redact" in worker.log()


def test_what_cannot_work_remotely_is_refused_at_start_up(make_shadow, location, app, cli):
    tools = sl.Tools()
    tools.read(shadow=lambda db: 0, context="db", name="look")(lambda db: 0)
    for options, message in [
        ({"store": "s.db"}, "must be a postgresql://"),
        ({"store": sl.MemoryStore()}, "must be a postgresql://"),
        ({"redact": sl.Redactor()}, "needs a key"),
        ({"tools": tools}, "never leaves the service"),
    ]:
        with pytest.raises(ValueError, match=message):
            make_shadow(**{"store": location, "remote": True, **options})
    with pytest.raises(TypeError, match="no parameter 'question'"):
        make_shadow(lambda other: 0, store=location, remote=True).wrap(lambda question: 0)
    app("shadow = remote(print, remote=False)", load=False)
    for arguments, message in [
        (["app:shadow"], "Give it remote=True"),
        (["app:remote"], "must name a shadowlane.Shadow"),
        (["nowhere:shadow"], "Cannot import"),
        (["app:shadow", "--control"], "describes its own candidates"),
        ([], "Name a Shadow"),
        ([location], "A URL does not name"),
    ]:
        assert message in cli("worker", *arguments, status=2).stderr


def test_no_odd_value_costs_a_job(app, start_worker, settled):
    shadow, _ = app(f"""
        import sys
        sys.path.append({str(Path(__file__).parents[2])!r})
        from tests.running import odd
        shadow = remote(odd.agent, tools=odd.tools, redact=sl.Redactor(key="k"))
    """)
    asked = odd.ask_all(shadow)
    start_worker()
    ledger, records = settled()
    assert (ledger.processed, ledger.losses) == (asked, {})
    changed_by_json = None, hex(10**5000)  # The candidate gets what the job holds.
    odd.assert_both_sides_agree([each for each in records if each.input["value"] not in changed_by_json])


def test_a_backlog_that_the_statistics_do_not_know_of_is_not_read_whole_for_each_job(
    app, start_worker, settled, location
):
    shadow, answer = app(PLAIN.format(""))
    list(map(answer, "abcdefghij"))
    shadow.flush()
    more = "SELECT queue_name, task_name FROM procrastinate_jobs, generate_series(1, 1000)"
    query(location, f"INSERT INTO procrastinate_jobs (queue_name, task_name) {more}")
    worker = start_worker()
    assert settled()[0].processed == 10
    worker.terminate(), worker.wait()
    counts = "SELECT seq_tup_read + idx_tup_fetch, n_tup_upd FROM pg_stat_user_tables WHERE relid = {!r}::regclass"
    [(read, taken)] = eventually(lambda: query(location, counts.format("procrastinate_jobs") + " AND n_tup_upd >= 10"))
    assert read < 10_000 + 1000 * taken


def test_a_worker_counts_lost_runs_logs_failures_and_gives_runs_its_own_hash(app, start_worker, settled, location):
    shadow, answer = app("""
        class Refused(Exception):
            status_code = 429

        def limited(n):
            raise Refused

        def failing(n):
            raise Refused if n == 0 else KeyError(n)

        shadow = remote([sl.Candidate(limited, version="1"), sl.Candidate(failing, name="failing")])
        answer = shadow.wrap(lambda n: n)
    """)
    list(map(answer, range(7)))
    shadow.close()
    with Path("app.py").open("a") as source:
        source.write("RELEASE = 2")
    worker = start_worker()
    ledger, records = settled()
    assert (ledger.processed, ledger.losses, ledger.lost_runs) == (6, {"rate_limited": 1}, {"rate_limited": 6})
    own = hashlib.sha256(Path("app.py").read_bytes()).hexdigest()[:8]
    assert {(run.name, run.version) for record in records for run in record.candidates} == {("failing", own)}
    assert worker.log().count("most often with KeyError") == 1
    with SqlStore(location) as sql:
        assert sql.status("test").processes[0].candidates == [Ran("shadow", "1"), Ran("failing", any_version=True)]
