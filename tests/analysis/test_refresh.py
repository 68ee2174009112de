"""A reader that refreshes gives the report that a new one gives, and reads no more than it must."""

import random
import shutil
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import pytest

from shadowlane.analysis import chunk_reader
from shadowlane.analysis.decoding import RawSummary, RawTraits
from shadowlane.analysis.experiment import ExperimentReader, read_experiment
from shadowlane.analysis.tag_columns import MOST_TAGS, MOST_VALUES
from shadowlane.analysis.window import Window
from shadowlane.config import Config
from shadowlane.feedback.references import with_reference
from shadowlane.record import Effects, Usage
from shadowlane.report.compare import report_of
from shadowlane.store import changes, chunks, schema
from shadowlane.store.annotations import Label, put, remove
from shadowlane.store.commit import commit
from shadowlane.store.erasure import forget, purge
from shadowlane.store.judgements import drop_scores
from shadowlane.store.outcomes import set_outcomes
from shadowlane.store.rows import to_row
from shadowlane.store.scores import NOT_DRAWN
from shadowlane.store.sql import SqlStore, insert_rows, upsert_scores
from shadowlane.store.summary import InputTraits, RecordSummary
from shadowlane.web.cache import ExperimentCache
from tests.analysis.reviewing import clearance, label
from tests.analysis.seeding import BOOM, STORE, primary, process, record, run, seed, steps, write

NOW = datetime.now(UTC)


def chunks_of(patch, keys):
    for module in (changes, chunks, chunk_reader):
        patch.setattr(module, "CHUNK", keys)


@pytest.fixture
def small_chunks(monkeypatch):
    chunks_of(monkeypatch, 4)


@pytest.fixture
def chunks_read(monkeypatch, small_chunks):
    """The first key of each."""
    read, real = [], chunk_reader.summaries_in
    monkeypatch.setattr(chunk_reader, "summaries_in", lambda sql, span: read.append(span.first) or real(sql, span))
    return read


def report(data):
    return msgspec.to_builtins(report_of("support", data, 3))


def capture(sql, records):
    state = process(seen=len(records), enqueued=len(records), processed=len(records))
    commit(sql, list(map(to_row, records)), lambda _: state)


def pairs(count, score=1, **fields):
    return [record(primary(score=0), run(score=score), **fields) for _ in range(count)]


class History:
    """Each of `CHANGES` is one kind of change to a store, with random contents."""

    CHANGES = [
        "capture",
        "load",
        "score",
        "unscore",
        "label",
        "unlabel",
        "clear",
        "outcome",
        "rerun",
        "refer",
        "forget",
        "purge",
        "back_up",
        "restore",
    ]

    def __init__(self, sql, seed):
        self.sql, self.random, self.backup = sql, random.Random(seed), None

    def run(self, name, **fields):
        pick = self.random.choice
        kinds = [{}, {}, {"error": BOOM}, {"steps": steps(write(risk="high", ruling="allow", amount=pick([1, 2])))}]
        output = pick(["Yes.", "No.", {"label": pick("ab")}, {"label": "a", pick(["note", "extra"]): pick([1, 2])}])
        amounts = {"latency_ms": pick([None, 1.5, 70.1]), "usage": Usage(pick([5, 9]), 2)}
        effects = None if name == "primary" else Effects("imported")
        return run(
            name, pick([None, 0, 0.5, 1]), "exact", output=output, effects=effects, **amounts | pick(kinds) | fields
        )

    def records(self):
        pick = self.random.choice
        return [
            record(
                self.run("primary"),
                *(self.run("shadow", trial=trial) for trial in range(pick([0, 1, 1, 1, 2]))),
                experiment=pick(["support"] * 4 + ["billing"]),
                subject=pick([None, *"abcdef"]),
                tags=pick([{}, {"plan": "free"}, {"plan": "paid"}]),
                time=NOW - timedelta(days=pick([0, 0, 0, 2, 9])),
            )
            for _ in range(self.random.randint(1, 7))
        ]

    def some(self):
        """The number of runs of a few records, by key."""
        found = [(key, len(summary.runs)) for key, summary, _ in self.sql.summaries("support")]
        return dict(self.random.sample(found, min(len(found), 3)))

    def capture(self):
        capture(self.sql, self.records())

    def load(self):
        self.sql.save(self.records())

    def score(self):
        results = [0.0, 0.25, 1.0, "no_answer", NOT_DRAWN]
        cards = {key: [{"tone": self.random.choice(results)}] * runs for key, runs in self.some().items()}
        self.sql.save_scores("model/1", cards)

    def unscore(self):
        drop_scores(self.sql, "support", "model/1")

    def annotate(self, annotation):
        new = [((key, 1), annotation) for key, runs in self.some().items() if runs > 1]
        self.sql.database.write(lambda connection: put(connection, "support", new))

    def label(self):
        self.annotate(label(self.random.choice(["primary_better", "candidate_better"])))

    def unlabel(self):
        for place in list(read_experiment(self.sql, "support", Config()).comparisons[0].annotations.labels)[:2]:
            self.sql.database.write(lambda connection, place=place: remove(connection, Label, place))

    def clear(self):
        self.annotate(clearance().replace(reasons=["high_risk", "new_write", "changed_write", "left_out"]))

    def outcome(self):
        values = {key: {"reopened": self.random.random() < 0.5} for key in self.some()}
        self.sql.database.write(lambda connection: set_outcomes(connection, "support", values))

    def rerun(self):
        new = self.run("shadow", version="2").replace(scores={}, judges={})

        def add(stored, _):
            others = [each for each in stored.record.candidates if each.version is None]
            return stored._replace(record=stored.record.replace(candidates=[*others, new]))

        self.sql.revise(self.some(), add)

    def refer(self):
        self.sql.revise(dict.fromkeys(self.some(), "Thirty days."), with_reference)

    def forget(self):
        forget(self.sql, [self.random.choice("abcdef")], None)

    def purge(self):
        list(purge(self.sql, "support", self.random.choice([1, 5])))

    def back_up(self):
        tables = schema.metadata.sorted_tables
        self.backup = {table: [row._asdict() for row in self.sql.database.rows(table.select())] for table in tables}

    def restore(self):
        """In place, so that no connection closes. Captures then give the lost records' keys to others."""

        def put_back(connection):
            for table in reversed(self.backup):
                connection.execute(table.delete())
            for table, rows in self.backup.items():
                if rows:
                    connection.execute(table.insert(), rows)
            last = max(row["key"] for row in self.backup[schema.records])
            sqlite = connection.dialect.name == "sqlite"
            rewind = (
                "UPDATE sqlite_sequence SET seq = {}" if sqlite else "SELECT setval('shadowlane_records_key_seq', {})"
            )
            connection.exec_driver_sql(rewind.format(last))

        self.sql.database.write(put_back)
        for _ in range(self.random.randint(0, 3)):
            self.capture()


@pytest.mark.parametrize("seed", range(3))
def test_a_refreshed_report_equals_a_fresh_one(location, small_chunks, monkeypatch, seed):
    if seed == 1:
        monkeypatch.setenv("SHADOWLANE_KEY", "0123456789abcdef")
    options = {"window": Window(NOW - timedelta(days=3))} if seed == 2 else {"by": ["plan"] * seed}
    with SqlStore(location, create=True) as writer, SqlStore(location) as sql:
        history, reader = History(writer, seed), ExperimentReader(sql, "support", Config(), **options)
        writer.save(pairs(2, tags={"plan": "free"}, time=NOW))
        history.load()
        history.back_up()
        for change in [*history.random.sample(History.CHANGES, len(History.CHANGES)), "capture", "restore"]:
            getattr(history, change)()
            if history.random.random() < 0.3:
                history.capture()
            refreshed = reader.read()
            with monkeypatch.context() as patch:
                chunks_of(patch, 4096)  # So that this also holds the joining of chunks to account.
                assert report(refreshed) == report(read_experiment(sql, "support", Config(), **options)), change
            assert reader.read() is refreshed


def test_only_the_chunks_that_changed_are_read_again(sql, chunks_read):
    capture(sql, pairs(17))
    reader = ExperimentReader(sql, "support", Config())
    first = reader.read()
    before = report(first)
    assert (reader.read() is first, chunks_read) == (True, [0, 4, 8, 12, 16])

    chunks_read.clear()
    sql.save(pairs(1, experiment="billing"))
    assert reader.read() is first
    sql.database.write(lambda connection: put(connection, "support", [((2, 1), label("both_fine"))]))
    [labelled] = reader.read().comparisons
    assert (labelled.pairs is first.comparisons[0].pairs, list(labelled.annotations.labels)) == (True, [(2, 1)])
    assert chunks_read == []

    capture(sql, pairs(2))
    sql.save_scores("model/1", {5: [{"tone": 1.0}] * 2})
    assert (len(reader.read().comparisons[0].pairs.keys), chunks_read) == (19, [4, 16, 20])
    assert report(first) == before


def test_the_raw_forms_of_a_summary_have_its_fields_in_order():
    assert RawSummary.__struct_fields__ == RecordSummary.__struct_fields__
    assert RawTraits.__struct_fields__ == InputTraits.__struct_fields__


def test_capturing_renews_no_stamp(sql):
    capture(sql, pairs(3))
    assert [row.part for row in sql.database.rows(schema.changes.select())] == [schema.ORIGIN]


def test_an_import_that_commits_after_later_captures_is_found(postgres_url, small_chunks):
    inserted, go_on = threading.Event(), threading.Event()

    def slowly(connection):
        insert_rows(connection, list(map(to_row, pairs(2))))
        inserted.set()
        go_on.wait()

    with SqlStore(postgres_url, create=True) as sql, SqlStore(postgres_url) as importer:
        capture(sql, pairs(1))
        (thread := threading.Thread(target=importer.database.write, args=[slowly])).start()
        try:
            inserted.wait()
            capture(sql, pairs(6))
            reader = ExperimentReader(sql, "support", Config())
            assert len(reader.read().comparisons[0].pairs.keys) == 7
            sql.database.write(lambda connection: upsert_scores(connection, {1: {"model/1": [{"tone": 1.0}]}}))
            reader.read()
        finally:
            go_on.set()
            thread.join()
        assert len(reader.read().comparisons[0].pairs.keys) == 9


@pytest.mark.parametrize("how", ["moved", "restored"])
def test_a_reader_follows_another_file(how):
    with SqlStore("other.db", create=True) as other:
        capture(other, pairs(3, score=0.5))
    with SqlStore(seed(pairs(3))) as sql:
        sql.database.follows_path = True
        reader = ExperimentReader(sql, "support", Config())
        reader.read()
        if how == "moved":
            Path("other.db").replace(STORE)
        else:
            with closing(sqlite3.connect("other.db")) as source, closing(sqlite3.connect(STORE)) as target:
                source.backup(target)
        assert report(reader.read())["comparisons"][0]["metrics"]["faithfulness"]["candidate"] == 0.5


def test_an_older_format_is_refreshed_without_being_upgraded():
    shutil.copy(Path(__file__).parents[1] / "release/format-2/plain.sqlite", STORE)
    with SqlStore(STORE) as sql, closing(sqlite3.connect(STORE)) as earlier_release:
        reader = ExperimentReader(sql, sql.experiment(None), Config())
        first = reader.read()
        assert (reader.read() is first, bool(first.comparisons[0].scores)) == (True, True)
        with earlier_release:
            earlier_release.execute("DELETE FROM shadowlane_scores")
        assert not reader.read().comparisons[0].scores
        assert earlier_release.execute("SELECT version FROM shadowlane_format").fetchall() == [(2,)]
        sql.save_scores("model/1", {int(first.comparisons[0].pairs.keys[0]): [{"tone": 1.0}] * 2})
        assert list(reader.read().comparisons[0].scores) == ["tone"]


def test_a_score_for_a_run_that_the_summary_lacks_goes_to_no_other_record(sql):
    sql.save([record(primary(), run()) for _ in range(2)])
    sql.save_scores("model/1", {1: [{"tone": 0.0}, {"tone": 1.0}, {"tone": 0.5}], 2: [{}, {"tone": 1.0}]})
    assert report(read_experiment(sql, "support", Config()))["comparisons"][0]["metrics"]["tone"]["n"] == 1


def test_a_tag_with_a_value_for_each_request_is_kept_only_when_asked_for():
    records = [record(primary(), run(), tags={"trace": str(n), "plan": "ab"[n % 2]}) for n in range(MOST_VALUES + 1)]
    with SqlStore(seed(records)) as sql:
        cache = ExperimentCache(sql, Config(), None)
        usual = cache.of("support")
        assert ({"trace", "plan"} & set(usual.comparisons[0].pairs.tags), usual.data.other_tags) == (
            {"plan"},
            ["trace"],
        )
        assert cache.of("support", ["trace"]).comparisons[0].tagged("trace", "7").nonzero()[0].tolist() == [7]


def test_ids_and_facts_crowd_out_no_useful_tag(small_chunks):
    def tags(n):
        return {f"id{at}": str(n) for at in range(MOST_TAGS)} | {f"{n}.{at}": "x" for at in range(30)}

    facts = [{f"fact{n % 3}.{at}": n % 2 for at in range(12)} for n in range(12)]
    records = [record(primary(), run(), tags=tags(n) | {"plan": "ab"[n % 2]}, facts=facts[n]) for n in range(12)]
    with SqlStore(seed(records)) as sql:
        kept = read_experiment(sql, "support", Config(), by=["5.29"]).comparisons[0].pairs.tags
    assert (kept["plan"].counts(), kept["5.29"].counts()) == ({"a": 6, "b": 6}, {"x": 1})
    assert sum(name.startswith("fact") for name in kept) == MOST_TAGS
