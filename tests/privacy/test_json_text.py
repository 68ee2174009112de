"""Redaction reads JSON text as it reads data."""

import json

import pytest

import shadowlane as sl
from shadowlane.diffing.outputs import as_data
from shadowlane.privacy.pseudonyms import Pseudonyms
from shadowlane.record import Record, Run
from shadowlane.store.merge import ConflictError, merged
from shadowlane.store.rows import Scored

KEY = "k" * 40
FORMS = [json.dumps, lambda data: json.dumps(data, indent=1), lambda data: f"```json\n{json.dumps(data)}\n```"]


def stored(*outputs, **options):
    primary, *others = (Run(name=str(at), output=each) for at, each in enumerate(outputs))
    record = Record(experiment="e", id="1", input={}, primary=primary, candidates=others)
    redact = sl.Redactor(key=KEY, **options)
    once = redact(record)
    assert redact(once) == once
    return [run.output for run in once.runs]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("data", "hidden", "options"),
    [
        ({"total": 1, "ssn": "SECRET"}, "SECRET", {"drop": ["output.ssn"]}),
        ({"total": 1, "ssn": "SECRET"}, "SECRET", {"keep": ["output.total"]}),
        ({"b": 1.0, "a": "SECRET"}, "SECRET", {"drop": ["output"]}),
        ({"a": {"b": '{"c": "SECRET"}'}}, "SECRET", {"drop": ["output.a"]}),
        ({"phone": ["020 7946 0958", "020 7946 0959"]}, "7946", {}),
        ({"phone": ["(415) 555-2671", "4155552672", "4155552673", "4155552674"]}, "555", {}),
        ({"name": "password", "value": "abc123xyz"}, "abc123", {}),
        ({"staff": ["E12"]}, "E12", {"patterns": {"staff": "^E[0-9]+$"}}),
        ({"n": 4111111111111111}, "41111111", {}),
    ],
)
def test_json_text_is_redacted_as_its_data_is(form, data, hidden, options):
    as_object, as_text = stored(data, form(data), **options)
    assert as_data(as_text) == as_data(as_object)
    assert hidden not in as_text


def test_a_text_keeps_its_form_and_different_data_get_different_markers():
    assert stored(text := '```json\n{ "a": 1.50 }\n```') == [text]
    assert stored('```json\n{"a": 1}\n```', drop=["output.a"])[0].startswith('```json\n{"a":"[dropped:')
    assert len(set(stored('{"a": 1}', '{"a": true}', '{"a": "1"}', drop=["output"]))) == 3


def test_a_later_run_matches_a_stored_marker_of_the_text_as_written():
    marker = Pseudonyms(KEY).dropped(text := '{"a": 1}')
    assert stored(marker, text, drop=["output"]) == [marker, marker]


def copy(*outputs):
    primary, *others = (Run(name=str(at), output=each) for at, each in enumerate(outputs))
    return Scored(Record(experiment="e", id="1", input={}, primary=primary, candidates=others), {})


def test_a_log_can_be_imported_again_where_its_json_was_redacted_as_text():
    marker = Pseudonyms(KEY).dropped(text := '{"a": 1}')
    again = merged(copy(marker), copy(*stored(text, text, drop=["output"])))
    assert [run.output for run in again.record.runs] == [marker, marker]
    forms = text, '{"a":1}', {"a": 1}
    before = copy(*map(Pseudonyms(KEY).dropped, forms))
    assert merged(before, copy(*stored(*forms, drop=["output"]))) == before
    fenced = '```json\n{"a": 1, "ssn": "x"}\n```'
    assert merged(copy(fenced), copy(*stored(fenced, drop=["output.ssn"]))) == copy(fenced)
    with pytest.raises(ConflictError):
        merged(copy(fenced), copy(*stored(fenced.replace("1", "2"), drop=["output.ssn"])))
