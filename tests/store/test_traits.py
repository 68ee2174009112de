"""Traits are worked out once, by a command, and are kept as carefully as the text."""

import base64
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
import sqlalchemy as sa

from shadowlane.analysis import input_traits
from shadowlane.analysis.words import packed
from shadowlane.config import Config
from shadowlane.record import Record, Run
from shadowlane.report.compare import build_report
from shadowlane.store import erasure, schema
from shadowlane.store.renewal import renew_summaries
from shadowlane.store.sql import SqlStore
from tests.promises import on_disk

OLD, NEW = "old-key-0123456789", "new-key-0123456789"
QUESTIONS = ["Where is the parcel that you sent?", "Wann bekomme ich das Geld für meine Bestellung zurück?"]
WORDS = base64.b64encode(packed(QUESTIONS[1]))
BY = ["language", "length", "turns", "account.plan"]


def records():
    return [
        Record(
            experiment="support",
            id=str(n),
            subject=f"user-{n % 2}",
            input={"question": QUESTIONS[n % 2]},
            facts={"account": {"plan": ["basic", "zebra"][n % 2]}},
            primary=Run(name="primary", output="Soon."),
            candidates=[Run(name="shadow", output="Today.")],
        )
        for n in range(4)
    ]


@pytest.fixture
def filled(sql):
    sql.save(records())
    return sql


def summaries(sql, experiment="support"):
    return {key: summary for key, summary, _ in sql.summaries(experiment)}


def languages(sql):
    return [each.traits and each.traits.values["language"] for each in summaries(sql).values()]


def slices(location):
    with SqlStore(location) as sql:
        comparison, *_ = build_report(sql, "support", Config(), by=BY).comparisons
    return [(each.tag, each.value, each.pairs) for each in comparison.slices]


SLICES = [
    *(("language", "de", 2), ("language", "en", 2)),
    *(("length", "1-39 characters", 2), ("length", "40-79 characters", 2)),
    ("turns", "1", 4),
    *(("account.plan", "basic", 2), ("account.plan", "zebra", 2)),
]
STORED = ["en", "de", "en", "de"]


def test_the_first_report_stores_the_traits_and_the_next_works_none_out(filled, location, monkeypatch):
    assert languages(filled) == [None] * 4
    assert slices(location) == SLICES
    assert languages(filled) == STORED
    monkeypatch.delattr(input_traits, "input_traits")
    assert slices(location) == SLICES


def test_an_import_stores_them_also_where_it_adds_to_a_record(sql, cli):
    def lines(batch):
        return "\n".join(msgspec.json.encode(each).decode() for each in batch)

    cli("import", "-", input=lines(records()))
    assert languages(sql) == STORED
    cli("import", "-", input=lines(records()[:1] + [each.replace(reference="Today.") for each in records()]))
    assert languages(sql) == STORED
    assert all(each.runs[0].has_reference for each in summaries(sql).values())


def test_score_and_rerun_leave_them_stored(filled, cli, location):
    cli("score")
    assert languages(filled) == STORED
    Path("again.py").write_text("def answer(question):\n    return 'Never.'\n")
    cli("rerun", "--candidate", "again:answer", "--name", "again", "--allow-unverified")
    assert languages(filled) == STORED
    assert [len(each.runs) for each in summaries(filled).values()] == [3] * 4
    assert slices(location) == SLICES


def test_a_summary_that_changed_meanwhile_stays_and_an_erased_one_stays_away(filled):
    old = summaries(filled)
    new = {
        key: msgspec.structs.replace(old[key], traits=input_traits.input_traits(record))
        for key, record in filled.bodies_at(list(old))
    }
    filled.revise({1: "Today."}, lambda stored, text: stored._replace(record=stored.record.replace(reference=text)))
    erasure.forget(filled, ["user-1"], None)
    renew_summaries(filled, old, new)
    assert languages(filled) == [None, "en"]
    assert summaries(filled)[1].runs[0].has_reference
    assert list(input_traits.completed(filled, old)) == [1, 3]
    assert summaries(filled)[1].runs[0].has_reference


def test_a_busy_store_gives_the_same_report_and_is_not_waited_for(filled, location):
    def report_while_writing(connection):
        connection.execute(sa.update(schema.records).values(time=0))
        with SqlStore(location) as reader:
            assert len(input_traits.completed(reader, summaries(reader))) == 4
            assert reader.database.closings == 0
        return slices(location)

    assert filled.database.write(report_while_writing) == SLICES
    assert languages(filled) == [None] * 4


def test_a_read_only_store_gives_the_same_report(filled, location, monkeypatch):
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda at, **more: connect(at.replace("mode=rw", "mode=ro"), **more))
    monkeypatch.setenv("PGOPTIONS", "-c default_transaction_read_only=on")
    assert slices(location) == SLICES
    assert languages(filled) == [None] * 4


def test_they_are_encrypted_also_when_a_rekey_comes_between(filled, location, cli, monkeypatch):
    slices(location)
    assert WORDS in on_disk(location)
    filled.save([records()[1].replace(id="late")])
    monkeypatch.setenv("SHADOWLANE_KEY", OLD)
    with SqlStore(location) as reader:
        before = summaries(reader)
        filled.database.close()
        cli("rekey")
        input_traits.completed(reader, {5: before[5]})
    assert WORDS not in on_disk(location)
    assert b"zebra" not in on_disk(location)
    monkeypatch.setenv("SHADOWLANE_KEY", f"{NEW},{OLD}")
    cli("rekey")
    monkeypatch.setenv("SHADOWLANE_KEY", NEW)
    with SqlStore(location) as reader:
        assert languages(reader) == [*STORED, "de"]


def test_forget_leaves_nothing_that_was_derived(filled, location, cli):
    slices(location)
    derived = [WORDS, b"zebra", b'"de"', b"40-79 characters"]
    assert all(each in on_disk(location) for each in derived)
    cli("forget", "--subject", "user-1")
    assert not any(each in on_disk(location) for each in derived)
    assert languages(filled) == ["en", "en"]


def test_no_text_leaves_them_out(filled, cli):
    assert "zebra" in cli("report", "--format", "html").stdout
    page = cli("report", "--format", "html", "--no-text").stdout
    assert not any(each in page.lower() for each in ("zebra", "account.plan", "bestellung", "40-79"))


@pytest.mark.parametrize(("folder", "version"), [("0.1", 1), ("format-2", 2)])
def test_a_released_store_gains_them_and_keeps_its_format_and_its_fields(folder, version):
    def read():
        with closing(sqlite3.connect("copy.db")) as db:
            assert db.execute("SELECT version FROM shadowlane_format").fetchall() == [(version,)]
            return [json.loads(each) for [each] in db.execute("SELECT outline FROM shadowlane_records ORDER BY key")]

    shutil.copy(Path(__file__).parents[1] / "release" / folder / "plain.sqlite", "copy.db")
    before = read()
    with SqlStore("copy.db") as sql:
        for name in sql.experiments():
            input_traits.store_traits(sql, name)
            assert all(each.traits for each in summaries(sql, name).values())
    for old, new in zip(before, read(), strict=True):
        new[4] = [flags[: len(old[4][0])] for flags in new[4]]
        assert new[: len(old)] == old


def test_a_credential_that_an_earlier_release_stored_does_not_become_a_slice(sql):
    sql.save([records()[0].replace(facts={"password": "zebra-stripes-9"})])
    old = msgspec.structs.replace(summaries(sql)[1], structured=None)
    assert input_traits.completed(sql, {1: old})[1].traits.values["password"].startswith("[secret:")


def test_a_service_derives_nothing_and_loads_no_library_for_it(script):
    source = f"""
        import sys
        import shadowlane as sl

        def answer(question):
            return "Soon."

        with sl.Shadow("support", candidate=answer, sample_rate=1, store="s.db", allow_unverified=True) as shadow:
            shadow.wrap(answer)({QUESTIONS[1]!a})
        import shadowlane.proxy.server, shadowlane.remote.worker, shadowlane.cli
        print(sorted({{"numpy", "py3langid", "shadowlane.analysis.input_traits"}} & sys.modules.keys()))
    """
    assert script(source).stdout == "[]\n"
    with SqlStore("s.db") as sql:
        assert languages(sql) == [None]


@pytest.mark.parametrize("reported_first", [False, True])
def test_such_a_credential_stays_masked_when_its_record_gains_a_reference(sql, reported_first):
    sql.save([records()[0].replace(facts={"password": "zebra-stripes-9"})])
    new = summaries(sql)
    renew_summaries(sql, new, {1: msgspec.structs.replace(new[1], structured=None)})
    if reported_first:
        input_traits.store_traits(sql, "support")
    sql.revise({1: "Today."}, lambda stored, text: stored._replace(record=stored.record.replace(reference=text)))
    assert bool(summaries(sql)[1].traits) == reported_first
    input_traits.store_traits(sql, "support")
    assert summaries(sql)[1].traits.values["password"].startswith("[secret:")
    assert summaries(sql)[1].runs[0].has_reference


def test_a_command_that_works_out_many_says_so_once_on_standard_error(filled, script):
    source = """
        from shadowlane.analysis import input_traits
        from shadowlane.cli import app

        input_traits.MANY_RECORDS, input_traits._PAGE = 2, 1
        app(["report", "--format", "json"])
    """
    first, second = script(source), script(source)
    assert first.stderr.count("Working out the language") == 1
    assert json.loads(first.stdout)["comparisons"]
    assert not second.stderr


def test_an_earlier_release_s_fact_that_repeats_a_password_is_masked_too(sql):
    sql.save([records()[0].replace(input={"password": "sunshine"}, facts={"note": "sunshine"})])
    old = msgspec.structs.replace(summaries(sql)[1], structured=None)
    assert input_traits.completed(sql, {1: old})[1].traits.values["note"].startswith("[secret:")
