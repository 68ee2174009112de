from datetime import UTC

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import shadowlane as sl
from shadowlane import MemoryStore, Record, Run, ShadowlaneError
from shadowlane.record import Effects, Error, Usage, new_id
from shadowlane.store.bulk import load
from shadowlane.store.rows import to_row
from shadowlane.store.sql import SqlStore

text = st.text(max_size=8)
count = st.none() | st.integers(0, 2**40)
amount = st.none() | st.floats(0, 1e9)
plain = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
    max_leaves=5,
)


@st.composite
def runs(draw):
    scores = draw(st.dictionaries(st.sampled_from(["faithfulness", "own"]), st.floats(0, 1)))
    judges = {metric: judge for metric in scores if (judge := draw(st.sampled_from([None, "lexical/1", "model/1"])))}
    run = st.builds(
        Run,
        name=text,
        output=plain,
        error=st.none() | st.builds(Error, text, text),
        contexts=st.none() | st.lists(text, max_size=2),
        latency_ms=amount,
        usage=st.none() | st.builds(Usage, count, count),
        cost_usd=amount,
        effects=st.none() | st.just(Effects()),
    )
    return draw(run).replace(scores=scores, judges=judges)


records = st.builds(
    Record,
    experiment=st.just(""),
    id=text,
    time=st.none() | st.datetimes(timezones=st.just(UTC)),
    subject=st.none() | text,
    tags=st.dictionaries(text, text, max_size=2),
    input=st.dictionaries(text, plain, max_size=2),
    reference=st.none() | text,
    primary=runs(),
    candidates=st.lists(runs(), max_size=3),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(record=records)
def test_any_record_comes_back_equal_from_the_store_and_from_its_exported_line(sql, record):
    sql.save([record := record.replace(experiment=new_id())])
    [stored] = sql.records(record.experiment)
    assert stored == record
    assert msgspec.json.decode(msgspec.json.encode(stored), type=Record) == record


def test_saving_an_id_again_adds_and_changes_nothing(store, record):
    with SqlStore(store) as sql:
        sql.save([record(), record(output="changed"), record("2"), record("2", output="changed")])
        assert list(sql.records("support")) == [record(), record("2")]
        assert sql.status("support").records == 2


def test_experiments_are_kept_apart_even_when_their_ids_are_equal(store, record):
    other = record(experiment="search", output="other")
    with SqlStore(store) as sql:
        sql.save([other])
        assert list(sql.records("support")) == [record()]
        assert list(sql.records("search")) == [other]


def test_records_come_back_in_the_order_saved_across_pages(record, location):
    batch = [record(str(n)) for n in range(450, 0, -1)]
    batch = [each.replace(primary=each.primary.replace(scores={"own": int(each.id) / 450})) for each in batch]
    with SqlStore(location, create=True) as sql:
        sql.save(batch)
        assert list(sql.records("support")) == batch


def test_a_record_that_could_not_be_read_back_is_not_stored(store, record):
    nested = []
    for _ in range(200):
        nested = [nested]
    with SqlStore(store) as sql:
        with pytest.raises(ShadowlaneError, match="nested"):
            sql.save([record("2", output=nested)])
        assert list(sql.records("support")) == [record()]


def test_a_memory_store_keeps_records_in_order_and_writes_no_file(record, tmp_path):
    memory = MemoryStore()
    memory.save([record("b")])
    memory.save(iter([record("a")]))
    assert memory.records == [record("b"), record("a")]
    assert not list(tmp_path.iterdir())


def test_the_work_of_an_import_does_not_grow_with_the_store():
    def rows(numbers):
        run = sl.Run(name="primary")
        return [to_row(sl.Record(experiment="e", id=str(n), input={}, primary=run, candidates=[])) for n in numbers]

    def steps(stored):
        with SqlStore(None, create=True) as sql:
            load(sql, lambda: rows(range(stored)), [])
            ticks, driver = [], sql.database.read(lambda connection: connection.connection.driver_connection)
            driver.set_progress_handler(lambda: ticks.append(1), 100)
            assert load(sql, lambda: rows(range(-50, 50)), []).added == 50
            return len(ticks)

    assert steps(5000) < 1.2 * steps(50)
