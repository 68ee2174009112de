"""The order of run, scrub and redact, from each of the three ways into the pipeline."""

import queue

import pytest

import shadowlane as sl
from shadowlane.remote.worker import Worker
from shadowlane.rerun import rerun
from shadowlane.store import schema
from shadowlane.store.sql import SqlStore


def refused(question):
    raise RuntimeError("Error code: 401 - Wrong key: sk-zebra-0123456789")


def by_capture(make_shadow, request, redact):
    with make_shadow(refused, store="test.db", redact=redact) as shadow:
        shadow.wrap(lambda question: "old")("q")
    return "test.db"


def by_rerun(make_shadow, request, redact):
    record = sl.Record(experiment="test", id="1", input={"question": "q"}, primary=sl.Run(name="old"), candidates=[])
    with SqlStore("test.db", create=True) as sql:
        sql.save([sl.Redactor(key="k" * 32)(record)])
        rerun(sql, "test", sl.Candidate(refused), redact=redact, allow_unverified=True)
    return "test.db"


def by_worker(make_shadow, request, redact):
    url = request.getfixturevalue("postgres_url")
    with make_shadow(refused, store=url, redact=redact, remote=True) as shadow:
        shadow.wrap(lambda question: "old")("q")
    settings, reasons_to_quit = shadow._settings, queue.SimpleQueue()
    spec, sql = settings.spec._replace(backends=[each.local() for each in settings.spec.backends]), settings.sink.sql
    worker = Worker(sql, settings._replace(spec=spec), reasons_to_quit.put)
    key = sql.database.read(
        lambda connection: connection.scalar(schema.jobs.select().with_only_columns(schema.jobs.c.key))
    )
    worker.take(key, deaths=0).result(30)
    worker.close()
    sql.database.close()
    assert reasons_to_quit.empty()
    return url


@pytest.mark.parametrize("way_in", [by_capture, by_rerun, pytest.param(by_worker, marks=pytest.mark.postgres)])
def test_redact_sees_the_scrubbed_run_and_the_store_sees_only_the_redacted_one(make_shadow, request, way_in):
    seen = []

    def redact(record):
        seen.extend(run.error.message for run in record.candidates)
        return record.replace(
            candidates=[run.replace(error=run.error.replace(message="[gone]")) for run in record.candidates]
        )

    with SqlStore(way_in(make_shadow, request, redact)) as sql:
        [record] = sql.records("test")
    assert seen == ["Error code: 401"]
    assert [run.error.message for run in record.candidates] == ["[gone]"]
