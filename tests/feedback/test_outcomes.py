import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest
import sqlalchemy as sa

import shadowlane as sl
from shadowlane.feedback.outcome_file import attach_file, period
from shadowlane.store.annotations import Outcomes, scan
from shadowlane.store.outcomes import MAX_NAMES, by_request
from shadowlane.store.sql import SqlStore

STORE, HEADER = "shadowlane.db", "request_id,outcome,value\n"


def record(id, request_id, day=1, experiment="e"):
    given = {"request_id": request_id, "time": datetime(2026, 1, day, tzinfo=UTC), "input": {}, "candidates": []}
    return sl.Record(experiment=experiment, id=str(id), primary=sl.Run(name="primary"), **given)


def stored(sql, experiment="e"):
    ids = {key: each.id for key, each, _ in sql.bodies(experiment)}
    return {ids[key]: each.happened for (key, _), each in scan(sql, experiment, Outcomes)}


def attach(sql, text, covered=None):
    Path("results").write_text(text)
    return "\n".join(attach_file(sql, "e", Path("results"), covered=covered))


@pytest.fixture
def lite():
    with SqlStore(STORE, create=True) as sql:
        sql.save([record("a", "r1", 1), record("b", "r2", 2), record("c", "17", 3), record("untagged", None)])
        yield sql


def test_an_outcome_reaches_every_record_of_its_request_in_that_experiment(sql, location):
    sql.save([record("a", "r1"), record("b", " r1 "), record("c", "r2"), record("d", "r1", experiment="other")])
    given = {"r1": {"reversed": True}, "r2": {"reversed": None}, "unsampled": {"reversed": False}}
    result = sl.add_outcomes(location, given, experiment="e")
    assert (result.matched, result.unmatched, result.changed) == (["r1", "r2"], ["unsampled"], 2)
    assert sl.add_outcomes(location, given, experiment="e").changed == 0
    assert (stored(sql), stored(sql, "other")) == ({"a": {"reversed": True}, "b": {"reversed": True}}, {})
    attach(sql, "request_id,outcome\nr2,reopened\n", period(True, None, None))
    assert [each["reopened"] for each in stored(sql).values()] == [False, False, True]


def test_handlers_at_once_lose_none_of_each_others_outcomes(sql, location):
    sql.save([record("a", "r1")])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: sl.add_outcomes(location, {"r1": {f"n{n}": True}}), range(12)))
    assert len(stored(sql)["a"]) == 12


def test_a_captured_id_matches_as_tag_wrote_it_and_as_redaction_stored_it(make_shadow, monkeypatch):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "the key")
    ids = [7, uuid.uuid4(), "mail from zebra@corp.test"]
    with make_shadow(store=STORE, redact=sl.Redactor()) as shadow:
        list(map(shadow.wrap(lambda id: sl.tag(request_id=id)), ids))
    given = {each: {"reopened": True} for each in ids}
    assert ids[2] in sl.add_outcomes(STORE, given).unmatched
    assert sl.add_outcomes(STORE, given, redact=sl.Redactor()).unmatched == []
    Path("shadowlane.toml").write_text("[redact]\n")
    assert sl.add_outcomes(STORE, given).unmatched == []


def test_the_look_up_uses_an_index_that_leaves_out_untagged_records(lite):
    asked = []
    lite.database.read(lambda c: sa.event.listen(c, "before_cursor_execute", lambda *a: asked.append(a[2:4])))
    assert len(list(by_request(lite, "e", ["r1", "r2", "r3"]))) == 2
    query, values = asked[-1]
    [plan] = lite.database.read(lambda c: c.exec_driver_sql(f"EXPLAIN QUERY PLAN {query}", values).all())
    assert "shadowlane_records_by_request (experiment=? AND request_id=?)" in plan[-1]
    indexes = lite.database.read(lambda c: c.exec_driver_sql("PRAGMA index_list(shadowlane_records)").all())
    assert "shadowlane_records_by_request" in [each.name for each in indexes if each.partial]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "r1,reversed,yes\nr2,reversed,\n17,reversed,no\nr1,reversed,\nr1,reversed,1\n",
        "Export\n\nValue;Outcome;Request ID\r\nTRUE;Reversed;r1\r\nNULL;reversed;r2\r\nf;reversed;17.0\r\n",
        '{"request_id": "r1", "outcome": "reversed", "value": true}\n{"request_id": "r2", "outcome": "reversed"}\n'
        '{"request_id": 17, "outcome": "reversed", "value": 0.0}',
    ],
)
def test_files_as_people_save_them(lite, text):
    assert "reversed: 1 yes, 1 no, 1 blank" in attach(lite, text)
    assert stored(lite) == {"a": {"reversed": True}, "c": {"reversed": False}}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("r1,reversed,no", "line 2 gives 'r1' the opposite value"),
        ("r2,reversed,maybe", "value must be"),
        ("r2,refund.reversed,yes", "An outcome's name"),
        (f"r2,{'x' * 65},yes", "An outcome's name"),
        (",reversed,yes", "it has no request_id"),
        ("1.23457E+17,reversed,yes", "the request_id .* has been rounded"),
    ],
)
def test_a_bad_row_is_named_and_nothing_changes(lite, row, message):
    with pytest.raises(sl.ShadowlaneError, match=f"line 3: {message}"):
        attach(lite, f"{HEADER}r1,reversed,yes\n{row}\n")
    assert stored(lite) == {}


@pytest.mark.parametrize(
    "given",
    [
        [("r1", "reversed")],
        {"r1": True},
        {None: {"reversed": True}},
        {"r1": {"reversed": "no"}},
        {"r1": {"a < b": True}},
        {"r1": {"a b": True, "A  b": False}},
        {17: {"reversed": True}, "17.0": {"reversed": False}},
        {"r1": {f"n{n}": True for n in range(MAX_NAMES + 1)}},
    ],
)
def test_bad_arguments_change_nothing(lite, given):
    with pytest.raises(sl.ShadowlaneError):
        sl.add_outcomes(STORE, given)
    assert stored(lite) == {}


def test_the_limit_on_names_holds_across_calls(lite):
    sl.add_outcomes(STORE, {"r1": {f"n{n}": True for n in range(MAX_NAMES)}})
    assert sl.add_outcomes(STORE, {"r2": {"n0": True}}).changed == 1
    with pytest.raises(sl.ShadowlaneError, match="up to 50 names"):
        sl.add_outcomes(STORE, {"r2": {"one_more": True}})


def test_complete_keeps_earlier_values_and_blanks_and_warns_of_young_records(lite):
    attach(lite, HEADER + "r1,reversed,yes\n")
    said = attach(lite, HEADER + "r2,reversed,\n", period(True, None, None))
    assert stored(lite) == {"a": {"reversed": True}, "c": {"reversed": False}}
    assert "requests up to 2026-01-03 00:00 UTC" in said


def test_outside_the_period_a_yes_is_left_out_like_a_no(lite):
    said = attach(lite, "request_id,outcome\n17,reversed\n", period(True, "2026-01-02", "2026-01-03"))
    assert stored(lite) == {"b": {"reversed": False}}
    assert "outside the period: 2" in said


def test_complete_refuses_a_file_that_matches_nothing(lite):
    with pytest.raises(sl.ShadowlaneError, match="No id in"):
        attach(lite, "request_id,outcome\nT-1,reversed\n", period(True, None, None))
    assert stored(lite) == {}


@pytest.mark.parametrize("given", [(False, None, "2026-01-01"), (True, "1/2/26", None), (True, "20260102", "20260101")])
def test_a_bad_period_is_refused(given):
    with pytest.raises(sl.ShadowlaneError, match="--since"):
        period(*given)


def test_any_sequence_of_files_leaves_the_last_known_value(lite):
    rng, expected = random.Random(8), {}
    lite.save(record(n, f"q{n}") for n in range(700))
    for _ in range(4):
        rows = {(n, rng.choice("xy")): rng.choice(["yes", "no", ""]) for n in rng.sample(range(900), 800)}
        attach(lite, HEADER + "".join(f"q{n},{name},{value}\n" for (n, name), value in rows.items()))
        for (n, name), value in rows.items():
            if value and n < 700:
                expected.setdefault(str(n), {})[name] = value == "yes"
    assert stored(lite) == expected


def test_the_command(lite, cli):
    Path("events.csv").write_text("request_id,outcome\nr1,reversed\nr9,reversed\n")
    assert "1 have a record, and 1 have none" in cli("outcomes", "events.csv", "e", "--complete").stderr
    assert stored(lite) == {"a": {"reversed": True}, "b": {"reversed": False}, "c": {"reversed": False}}


def test_no_store_is_created():
    with pytest.raises(sl.ShadowlaneError, match="No store at"):
        sl.add_outcomes(STORE, {"r1": {"reversed": True}})
    assert not Path(STORE).exists()
