import csv
import io
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from shadowlane import Record, Run
from shadowlane.errors import ShadowlaneError
from shadowlane.feedback.references import add_references
from shadowlane.importing.table import read_table
from shadowlane.store.sql import SqlStore


def record(id, question):
    return Record(experiment="e", id=str(id), input={"question": question}, primary=Run(name="primary"), candidates=[])


@pytest.fixture
def sql():
    with SqlStore(None, create=True) as sql:
        sql.save([record(1, "Where is the café?"), record(2, " where is  the CAFE\u0301?"), record(3, "When?")])
        yield sql


def add(sql, text, encoding="utf-8"):
    Path("references").write_bytes(text.encode(encoding))
    return add_references(sql, "e", "references")


def references(sql):
    return [each.reference for each in sql.records("e")]


@pytest.mark.parametrize(
    "text",
    [
        'question,reference\nWhere is the café?,"Left,\nthen right"\n',
        '\ufeffsep=;\r\n Reference ;Note;QUESTION\r\n;;\r\n"Left,\r\nthen right";x;Where is the café?\r\n\r\n',
        '"Answers, by question\n\nquestion\treference\t\nWhere is the café?\t"Left,\nthen right"\t\t\n',
        'id,question,reference\nfrom elsewhere, Where is the café?, "Left,\nthen right"',
        '\ufeff{"Question": "Where is the caf\\u00e9?", "reference": "Left,\\nthen right", "more": []}\r\n\r\n',
    ],
)
def test_a_file_as_people_save_it_reaches_every_record_that_asked(sql, text):
    result = add(sql, text)
    assert references(sql) == ["Left,\nthen right", "Left,\nthen right", None]
    assert (result.added, result.unmatched, result.incomplete) == (2, [], [])


def test_an_id_outranks_a_question_and_skipped_rows_are_named(sql):
    rows = ["id,question,reference", ",Where is the café?,Left", "2.0,,Right", ",When?,Now", ",when?,Never", "9,,x"]
    result = add(sql, "\n".join([*rows, ",Who\x1b[2J?,Me", ",Why?,"]))
    assert references(sql) == ["Left", "Right", None]
    assert result.conflicting == [(4, "When?"), (5, "when?")]
    assert result.unmatched == [(6, "9"), (7, "Who\x1b[2J?")]
    assert result.incomplete == [(8, "Why?")]
    assert "  line 7: 'Who\\x1b[2J?'" in result.messages()


def test_only_a_changed_reference_removes_the_scores_that_rest_on_it(sql):
    card = [{"faithfulness": 1.0, "context_precision": 0.5, "context_recall": "unreadable"}]
    add(sql, "id,reference\n1,Left\n2,Left")
    sql.save_scores("judge", {1: card, 2: card})
    result = add(sql, '{"id": 1, "reference": "Left"}\n{"id": 2, "reference": 42}')
    assert (result.added, result.unchanged) == (1, 1)
    assert [scores_by_judge for _, _, scores_by_judge in sql.bodies("e")] == [
        {"judge": card},
        {"judge": [{"faithfulness": 1.0}]},
        {},
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("When?,Now", "no header names the columns 'question' or 'id', and 'reference'"),
        ("", "no header"),
        ("question,reference\ncafé,Left", "not UTF-8"),
        ("question,reference,Reference\nWhen?,Now,Never", "two columns are named 'reference'"),
        ("question,reference\nWhen?,Now\nWho?,Me, I think", "line 3: it has 3 cells"),
        ('question,reference\nWhen?,"Now\nWho?,Me', "line 2: its quotes do not pair up"),
        ('{"question": "When?", "answer": "Now"}', "line 1: it needs the keys"),
        ('{"question": "When?", "reference": ["Now"]}', "not a list"),
        ('[{"question": "When?", "reference": "Now"}', "JSON array is never closed"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_cause(sql, text, cause):
    with pytest.raises(ShadowlaneError, match=cause):
        add(sql, text, "cp1252")
    assert references(sql) == [None] * 3


CELL = st.text('a é,;\t|"\n\u2028').map(lambda text: f"<{text}>")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(CELL, CELL)), st.sampled_from(",;\t|"))
def test_any_cell_comes_back_as_it_was_written(rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("a", "b"), *rows])
    Path("table.csv").write_bytes(text.getvalue().encode())
    assert [tuple(row.cells.values()) for row in read_table(Path("table.csv"), [("a",), ("b",)])] == rows


def test_xquad_is_usable_although_it_repeats_questions(sql, shared_data):
    command = [sys.executable, Path(__file__).parents[2] / "examples/squad.py", shared_data / "xquad/xquad.en.json"]
    Path("xquad.jsonl").write_bytes(subprocess.check_output(command))
    rows = read_table(Path("xquad.jsonl"), [("question",)])
    sql.save(record(f"x{row.line}", row.cells["question"]) for row in rows)
    result = add_references(sql, "e", "xquad.jsonl")
    assert 0 < len(result.conflicting) < 20
    assert (result.added, result.unmatched) == (len(rows) - len(result.conflicting), [])
