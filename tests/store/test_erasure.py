import json
import random
import sqlite3
import time
from base64 import b64encode
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

import shadowlane as sl
from shadowlane.store import erasure
from shadowlane.store.judgements import keep_judgement
from shadowlane.store.sql import SqlStore
from tests.promises import assert_adds_up, eventually, on_disk


def answer(user):
    sl.tag(subject=user)
    return f"{user} asked"


def subjects(sql, experiment="test"):
    return [record.subject for record in sql.records(experiment)]


def test_forget_erases_a_person_everywhere_and_the_ledger_still_adds_up(make_shadow, sql, location, cli):
    for name in ("test", "other"):
        with make_shadow(name=name, store=location, concurrency=1) as shadow:
            list(map(shadow.wrap(answer), ["zebra", "bob", "zebra"]))
    sql.save_scores("judge", {1: [{"own": "zebra's score"}], 2: [{"own": 1.0}]})
    keep_judgement(sql, 1, "digest", b'"zebra said"')
    assert b"zebra" in on_disk(location)
    assert "Records erased: 4." in cli("forget", "--subject", "zebra").stderr
    assert b"zebra" not in on_disk(location)  # With `sql` still open, and so with a log.
    assert subjects(sql) == subjects(sql, "other") == ["bob"]
    assert_adds_up(ledger := sl.compare(location, "test").ledger)
    assert (ledger.processed, ledger.erased) == (3, {"forgotten": 2})
    assert "2 forgotten" in cli("status", "test").stdout
    exported = cli("export", "test", "--all").stdout
    for store in ("copy.db", location):
        cli("import", "-", "--store", store, input=exported)
        assert sl.compare(store, "test").ledger == ledger


def test_forget_can_be_kept_to_one_experiment(sql, record, cli):
    sql.save(record(experiment=name).replace(subject="ann") for name in "ab")
    cli("forget", "a", "--subject", "ann")
    assert (subjects(sql, "a"), subjects(sql, "b")) == ([], ["ann"])


def test_no_byte_is_left_in_a_file_whose_rows_have_been_moved_about(record, cli):
    rng = random.Random(7)
    with SqlStore("shadowlane.db", create=True) as sql:
        for n in range(900):
            user = rng.choice(["zebra", "ann", "bob"])
            sql.save([record(str(n), output=user * rng.choice([1, 20, 100, 2000])).replace(subject=user)])
        sql.revise(
            dict.fromkeys(rng.sample(range(1, 901), 400)),
            lambda old, _: old._replace(record=old.record.replace(reference="r" * rng.randrange(900))),
        )
        erasure.forget(sql, ["ann"], None)
        cli("forget", "--subject", "zebra")
        assert b"zebra" not in on_disk("shadowlane.db")
        assert set(subjects(sql, "support")) == {"bob"}


def test_forget_says_so_if_a_reader_keeps_the_bytes_in_the_log(record, cli, monkeypatch):
    monkeypatch.setattr("shadowlane.store.sqlite.LOCK_WAIT_SECONDS", 0.1)
    with SqlStore("shadowlane.db", create=True) as sql, closing(sqlite3.connect("shadowlane.db")) as reader:
        sql.save([record().replace(subject="zebra")])
        reader.execute("BEGIN").execute("SELECT * FROM shadowlane_records").fetchall()
        assert "may still be on disk" in cli("forget", "--subject", "zebra", status=2).stderr
        reader.rollback()
        cli("forget", "--subject", "zebra")
        assert b"zebra" not in on_disk("shadowlane.db")


def test_a_record_in_flight_does_not_bring_a_person_back(make_shadow, stalled, sql, location, cli):
    ask = (shadow := make_shadow(stalled, store=location)).wrap(answer)
    ask("zebra"), ask("bob")
    stalled.started.wait()
    sql.experiments()
    cli("forget", "--subject", "zebra")
    stalled.release.set()
    shadow.flush()
    assert subjects(sql) == ["bob"]
    assert shadow.counts().losses == {"forgotten": 1}
    assert sl.compare(location).ledger == shadow.counts()
    ask("zebra")  # A new request is new data.
    shadow.flush()
    assert subjects(sql) == ["bob", "zebra"]


def test_a_score_in_flight_is_dropped_with_its_record(sql, record, location):
    sql.save([record().replace(subject="ann"), record("2")])
    erasure.forget(sql, ["ann"], None)
    sql.save_scores("judge", {1: [{"own": "zebra"}], 2: [{"own": 1.0}]})
    keep_judgement(sql, 1, "digest", b'"zebra"')
    assert [each.primary.scores for each in sql.records("support")] == [{"own": 1.0}]
    assert b"zebra" not in on_disk(location)


def test_a_keyed_subject_is_found_with_its_key_and_never_passed_over_in_silence(
    make_shadow, sql, location, cli, monkeypatch
):
    with make_shadow(store=location, redact=sl.Redactor(key="the key")) as shadow:
        list(map(shadow.wrap(answer), ["ann", "bob", "cy"]))
    for key in ("", "another key"):
        monkeypatch.setenv("SHADOWLANE_REDACT_KEY", key)
        assert "Not searched: 3 records" in cli("forget", "--subject", "ann", status=2).stderr
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "the key")
    assert "Records erased: 1." in cli("forget", "--subject", "ann").stderr
    monkeypatch.delenv("SHADOWLANE_REDACT_KEY")
    cli("forget", "--subject", subjects(sql)[0])
    assert len(subjects(sql)) == 1


@pytest.fixture
def aged(sql, record):
    now = datetime.now(UTC)
    ages = [*[40] * 600, 20, 0]
    sql.save(
        record(str(n), "test", f"{days} days old").replace(time=now - timedelta(days)) for n, days in enumerate(ages)
    )
    sql.save([record("undated", "test")])
    return lambda: [record.id for record in sql.records("test")]


def test_a_running_process_enforces_retention(aged, make_shadow, location, sql):
    shadow = make_shadow(store=location, retention_days=30, sample_rate=0)
    shadow.wrap(answer)("ann")
    eventually(lambda: aged() == ["600", "601", "undated"])
    assert sl.compare(location).ledger.erased == {"expired": 600}
    eventually(lambda: b"40 days old" not in on_disk(location))
    (script := make_shadow(store=location)).wrap(answer)("ann")
    script.flush()
    assert erasure.retention(sql, "test") == 30


def test_purge_takes_the_flag_then_what_the_service_set_then_the_config_file(aged, sql, cli, location):
    assert "No retention is set" in cli("purge", status=2).stderr
    assert "more than 0" in cli("purge", "--retention-days", "0", status=2).stderr
    Path("shadowlane.toml").write_text("retention_days = 30")
    erasure.set_retention(sql, "test", 50)
    assert "keeps 50 days. Records erased: 0." in cli("purge").stderr
    erasure.set_retention(sql, "test", None)
    assert "keeps 30 days. Records erased: 600." in cli("purge").stderr
    cli("purge", "--retention-days", "10")
    assert aged() == ["601", "undated"]
    assert b"0 days old" in on_disk(location)
    assert b"20 days old" not in on_disk(location)
    assert json.loads(cli("report", "--format", "json").stdout)["ledger"]["erased"] == {"expired": 601}


def test_retention_is_refused_where_it_cannot_be_kept(make_shadow):
    with pytest.raises(ValueError, match="your own sink"):
        make_shadow(retention_days=30, store=sl.MemoryStore())
    with pytest.raises(ValueError, match="retention_days must be"):
        make_shadow(retention_days=-1, store="s.db")


def stream(user, **tags):
    sl.tag(subject=user, **tags)
    yield from "ab"


def counted_by_tag(sql):
    return {name: values for each in sql.status("test").processes for name, values in each.missed.items()}


@pytest.mark.parametrize("redacted", [False, True])
def test_forget_erases_a_person_from_the_counts_by_tag_for_good(make_shadow, sql, location, cli, monkeypatch, redacted):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "k" * 32)
    with make_shadow(store=location, redact=sl.Redactor() if redacted else None) as shadow:
        wrapped, user = shadow.wrap(stream), "zebra@example.com"
        list(wrapped(user, nickname="zebra", plan="pro")), list(wrapped("bob", plan="pro"))
        streams = [wrapped(user, nickname="zebra", plan="pro", login=f"as {user}") for _ in range(2)]
        list(map(next, streams))
        streams[0].close()
        shadow.flush()
        assert "Tag values in the ledger: 2." in cli("forget", "--subject", user).stderr
        assert b"zebra" not in on_disk(location)
        streams[1].close()
    assert counted_by_tag(sql) == {"plan": {"pro": 2}}
    assert sl.compare(location).ledger.excluded == {"stream_dropped": 2}


def test_purge_erases_the_tag_values_that_have_not_been_counted_since(make_shadow, sql, location, monkeypatch):
    def leave(plan):
        next(started := wrapped("ann", plan=plan))
        started.close()
        shadow.flush()

    with make_shadow(store=location) as shadow:
        wrapped = shadow.wrap(stream)
        leave("old"), leave("both")
        between = time.time()
        leave("both")
        with monkeypatch.context() as later:
            later.setattr(erasure, "time", SimpleNamespace(time=lambda: between + erasure.DAY))
            assert sum(each["tags"] for each in erasure.purge(sql, "test", 1)) == 1
        leave("new")
    assert counted_by_tag(sql) == {"plan": {"both": 2, "new": 1}}


def test_forget_fails_while_untagged_records_hold_the_id_and_can_erase_them(sql, record, cli):
    sql.save(
        [
            record("1").replace(input={"user": 17}),
            record("2", output="Hello,\n17!"),
            record("3", output="Order 1700 and a17"),
            record("4", output="Ask 17").replace(subject="bob"),
            record("17"),
        ]
    )
    said = cli("forget", "--subject", "17", status=2).stderr
    assert "Not erased: 2 " in said
    assert "Kept: 1 " in said
    assert "Records erased: 2." in cli("forget", "--subject", "17", "--untagged").stderr
    assert [each.id for each in sql.records(sql.experiment(None))] == ["3", "4", "17"]


@pytest.mark.parametrize(
    ("subject", "text"),
    [
        ("anna@example.com", "https://example.com/u?email=anna%40example.com"),
        ("Anna Smith", "https://example.com/u?name=Anna+Smith"),
        ("user-1742", json.dumps({"text": "Hello,\nuser-1742"})),
        ("José", json.dumps({"name": "José"})),
        ("user-9999", b64encode(b"user=user-9999").decode()),
    ],
)
def test_forget_finds_an_id_that_is_escaped(subject, text, record, cli):
    with SqlStore("shadowlane.db", create=True) as sql:
        sql.save([record(output=text)])
    assert "Not erased: 1 " in cli("forget", "--subject", subject, "--store", "shadowlane.db", status=2).stderr


def test_forget_fails_without_the_key_to_search_redacted_records(record, cli, monkeypatch):
    with SqlStore("shadowlane.db", create=True) as sql:
        sql.save(map(sl.Redactor(key="k"), [record("1", output="I am anna@example.com"), record("2", output="Hi")]))
    command = ("forget", "--subject", "anna@example.com", "--untagged", "--store", "shadowlane.db")
    assert "Not searched: 1 " in cli(*command, status=2).stderr
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "k")
    assert "Records erased: 1." in cli(*command).stderr
