import io
import json
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

import shadowlane as sl
from shadowlane.config import Config, Redaction
from shadowlane.importing.lines import export_lines
from shadowlane.importing.native import read_native
from shadowlane.importing.staging import import_lines
from shadowlane.record import ToolStep
from shadowlane.store import erasure
from shadowlane.store.annotations import Clearance, Label, Outcomes, put, scan
from shadowlane.store.rekey import rekey
from shadowlane.store.sql import SqlStore
from tests.promises import on_disk

THEN, TEXT = datetime(2020, 1, 1, tzinfo=UTC), "Ask zebra@corp.test"
TEXTS = {"note": TEXT, "reference": TEXT, "replaced_reference": TEXT}
LABEL = Label(preference="candidate_better", group="unsafe", chance=0.5, time=THEN, **TEXTS)
CLEARANCE = Clearance(reasons=["high_risk"], note=TEXT, time=THEN)


def fill(sql, location):
    risky = sl.Run(name="shadow", version="2", trial=1, output="b", steps=[ToolStep(action="refund", risk="high")])
    runs = {"primary": sl.Run(name="primary", output="a"), "candidates": [risky.replace(trial=0, steps=[]), risky]}
    sql.save([sl.Record(experiment="e", id="1", time=THEN, subject="u", request_id="okapi-1", input={}, **runs)])
    sql.database.write(lambda connection: put(connection, "e", [((1, 2), LABEL), ((1, 2), CLEARANCE)]))
    sl.add_outcomes(location, {"okapi-1": {"okapi_seen": True}})


def exported(sql):
    return [msgspec.to_builtins(line) for line in export_lines(sql, "e", everything=True)]


def load(sql, lines, config=None):
    return import_lines(sql, read_native(io.BytesIO("\n".join(map(json.dumps, lines)).encode())), None, config)


def annotations(sql):
    return [each for kind in (Label, Clearance, Outcomes) for each in scan(sql, "e", kind)]


@pytest.fixture
def lines():
    with SqlStore("from.db", create=True) as source:
        fill(source, "from.db")
        return exported(source)


@pytest.fixture
def lite():
    with SqlStore("to.db", create=True) as sql:
        yield sql


def test_an_export_rebuilds_the_same_report_and_twice_adds_nothing(lines, sql, location):
    assert [line["kind"] for line in lines] == ["record", "outcomes", "label", "clearance"]
    assert (load(sql, lines[::-1]).annotations, load(sql, lines + lines).annotations) == (3, 0)
    assert [line for line in exported(sql) if line["kind"] != "record"] == lines[1:]
    ours, theirs = (sl.compare(each).comparisons[0] for each in (location, "from.db"))
    assert ours.replace(evidence=theirs.evidence) == theirs
    assert sl.add_outcomes(location, {"okapi-1": {}}).matched == ["okapi-1"]


def test_a_label_follows_its_run_to_another_position(lines, lite):
    load(lite, [lines[0] | {"candidates": lines[0]["candidates"][::-1]}])
    load(lite, lines)
    assert annotations(lite)[:2] == [((1, 1), LABEL), ((1, 1), CLEARANCE)]


def test_the_later_label_stands_in_whatever_order_they_come(lines, lite):
    later = LABEL.replace(preference="both_fine", time=THEN + timedelta(days=1))
    relabelled = lines[2] | {"label": msgspec.to_builtins(later) | {"time": "2020-01-02T00:00:00"}}
    for file in (lines, [relabelled, *lines], lines):
        load(lite, file)
    assert annotations(lite)[0] == ((1, 2), later)


@pytest.mark.parametrize(
    ("at", "change", "message"),
    [
        (2, {"trial": 5}, "no candidate's"),
        (3, {"name": "primary", "version": None, "trial": 0}, "no candidate's"),
        (1, {"id": "2"}, "not in the file"),
        (1, {"outcomes": {"a.b": True}}, "An outcome's name"),
        (2, {"label": msgspec.to_builtins(LABEL) | {"chance": 0}}, "chance"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_imported(lines, lite, at, change, message):
    lines[at] |= change
    with pytest.raises(sl.ShadowlaneError, match=f"line {at + 1}: .*{message}"):
        load(lite, lines)
    assert lite.experiments() == []


def test_too_many_names_undo_the_whole_import(lines, lite):
    lines[1]["outcomes"] = {f"n{n}": True for n in range(51)}
    with pytest.raises(sl.ShadowlaneError, match="up to 50 names"):
        load(lite, lines)
    assert lite.experiments() == []


def test_notes_and_references_are_redacted_on_import(lines, lite, monkeypatch):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "the key")
    load(lite, lines, Config(redact=Redaction()))
    assert b"zebra" not in on_disk("to.db")
    (_, label), (_, clearance), _ = annotations(lite)
    assert label.note == label.reference == label.replaced_reference == clearance.note
    assert label.note.endswith("@redacted.example")


@pytest.mark.parametrize(
    "erase", [lambda sql: erasure.forget(sql, ["u"], None), lambda sql: list(erasure.purge(sql, "e", 1))]
)
def test_erasing_a_record_erases_its_annotations(sql, location, erase):
    fill(sql, location)
    assert b"zebra" in on_disk(location)
    erase(sql)
    sql.database.wipe()
    assert annotations(sql) == []
    assert b"zebra" not in on_disk(location)


def test_annotations_are_encrypted_and_outlive_a_change_of_key(location, monkeypatch):
    old, new = "old-key-0123456789", "new-key-0123456789"
    monkeypatch.setenv("SHADOWLANE_KEY", old)
    with SqlStore(location, create=True) as sql:
        fill(sql, location)
        before = annotations(sql)
    assert b"zebra" not in on_disk(location)
    assert b"okapi" not in on_disk(location)
    monkeypatch.setenv("SHADOWLANE_KEY", f"{new},{old}")
    with SqlStore(location) as sql:
        rekey(sql)
    monkeypatch.setenv("SHADOWLANE_KEY", new)
    with SqlStore(location) as sql:
        assert annotations(sql) == before
    assert sl.add_outcomes(location, {"okapi-1": {"okapi_seen": False}}).changed == 1
