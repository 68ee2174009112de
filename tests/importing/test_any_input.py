"""Files as people bring them, and damaged ones, in every format that is read."""

import io
from itertools import count
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shadowlane as sl
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError
from shadowlane.feedback.outcome_file import attach_file
from shadowlane.feedback.references import add_references
from shadowlane.importing import jsonl
from shadowlane.importing.lines import export_lines
from shadowlane.importing.logs import READERS, Log, LogImport
from shadowlane.importing.native import read_native
from shadowlane.importing.staging import import_lines
from shadowlane.importing.traces.importing import TraceImport
from shadowlane.record import Usage
from shadowlane.store.sql import SqlStore
from tests.importing.test_traces import chat, request, retrieval, span, tool
from tests.llm.wire.damage import CHANGES, HUGE, ODD_NUMBERS, ODD_TEXT, SPLICES, changed, dumps, spliced

SPELT = "a\0b\\ud800c\\udfff"
THEN = "2026-12-25T10:00:00Z"
ABOUT = {"experiment": "e", "id": "1"}
NAMES = map("e{}".format, count())


def native(id="1", text="Où?", number=5, args=None):
    step = {"kind": "tool", "turn": 0, "action": text, "args": args or {text: number}, "result": [text, number]}
    run = {"version": text, "output": text, "contexts": [text], "steps": [step], "seed": number}
    run |= {"latency_ms": number, "cost_usd": number, "usage": {"input_tokens": number, "output_tokens": 7}}
    run |= {"scores": {text: 1, "odd": number}, "judges": {text: text}, "models": [text]}
    record = {"experiment": "e", "id": id, "time": THEN, "subject": text, "request_id": text, "reference": text}
    record |= {"tags": {text: text, "odd": number}, "facts": {text: number}, "input": {"question": text, "n": number}}
    failed = {"name": "shadow", "error": {"type": text, "message": text}, "steps": [step | {"action": "other"}]}
    return record | {"primary": {"name": "primary", **run}, "candidates": [failed]}


def openai(id="1", text="Où?", number=5, args=None):
    call = {"id": text, "function": {"name": text, "arguments": args or dumps({"n": number})}}
    turn = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": text, "content": number}]
    return conversation(id, text, number, turn)


def anthropic(id="1", text="Où?", number=5, args=None):
    call = {"type": "tool_use", "id": text, "name": text, "input": args or {"n": number}}
    result = {"type": "tool_result", "tool_use_id": text, "content": [{"type": "text", "text": text}]}
    turn = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    return conversation(id, text, number, turn)


def conversation(id, text, number, turn):
    messages = [{"role": "user", "content": text}, *turn, {"role": "assistant", "content": text}]
    return {"id": id, "messages": messages, "subject": text, "tags": {text: number}, "scores": {text: 1, "odd": number}}


def otlp(id="1", text="Où?", number=5, args=None):
    arguments, trace = args or dumps({"n": number}), int(id)
    calling = span(2, chat(text, calls=[(text, text, arguments)], user=text), parent=1, trace=trace)
    calling["attributes"] += [
        {"key": "gen_ai.usage.output_tokens", "value": {"intValue": number}},
        {"key": "llm.cost.total", "value": {"doubleValue": dumps(number)}},
    ]
    flat = {"openinference.span.kind": "LLM", "llm.output_messages.0.message.content": text}
    later = [retrieval({"content": text}), tool(text, arguments, text, text), flat]
    root = span(1, {"openinference.span.kind": "AGENT", "input.value": text}, trace=trace, end=99)
    return request(root, calling, *(span(n, each, parent=1, trace=trace) for n, each in enumerate(later, start=3)))


FORMATS = {each.__name__: each for each in (native, openai, anthropic, otlp)}
RUN = {"name": "shadow", "trial": 0}
OTHER_KINDS = [
    ABOUT | {"kind": "scores", "runs": [RUN | {"judge": "j", "results": {"a": 0.5, "b": "failed"}}]},
    ABOUT | RUN | {"kind": "label", "label": {"preference": "both_fine", "group": "other", "chance": 1, "time": THEN}},
    ABOUT | RUN | {"kind": "clearance", "clearance": {"reasons": ["high_risk"], "note": "Fine.", "time": THEN}},
    ABOUT | {"kind": "outcomes", "outcomes": {"reversed": True}},
    ABOUT | {"kind": "ledger", "time": THEN, "state": "closed", "ledger": {"seen": 1, "not_sampled": 1}},
    ABOUT | {"kind": "regression", "id": "2", "input": {}, "approved_runs": [native()["primary"]]},
]


def jsonl_of(documents):
    return "".join(dumps(each) + "\n" for each in documents).encode()


def imported(sql, kind, data):
    """The name of the new experiment that holds it."""
    name, logs = next(NAMES), [Log(Path("log"), "primary")]
    logs[0].path.write_bytes(data)
    if kind == "native":
        import_lines(sql, read_native(io.BytesIO(data)), name)
    elif kind == "otlp":
        TraceImport(logs, name, Config()).into(sql)
    else:
        LogImport(logs, READERS[kind], name, Config()).into(sql)
    return name


def exported(sql, name):
    return [each.replace(experiment="e") for each in export_lines(sql, name, everything=True)]


def attached(sql, name, kind, data):
    Path("table").write_bytes(data)
    return add_references(sql, name, "table") if kind == "references" else list(attach_file(sql, name, Path("table")))


@pytest.fixture(scope="module")
def shared():
    with SqlStore(None, create=True) as sql:
        yield sql


RESAVED = [
    lambda data: data.replace(b"\n", b"\r\n"),
    lambda data: data.replace(b"\n", b"\r"),
    lambda data: b"\xef\xbb\xbf" + data.rstrip(),
    lambda data: b"\n \n" + data.replace(b"\n", b"\n\t\n"),
]
TABLES = [
    ("references", b"id,question,reference\n1,,Here\n,Why?,Because\n"),
    ("references", jsonl_of([{"id": 1, "reference": "Here"}, {"question": "Why?", "reference": "Because"}])),
    ("outcomes", b"request_id,outcome,value\nWhy?,reversed,yes\nWhy?,reopened,no\n"),
    ("outcomes", jsonl_of([{"request_id": "Why?", "outcome": name, "value": True} for name in ("a", "b")])),
]


@pytest.mark.parametrize("kind", [*FORMATS, "pretty"])
def test_line_ends_marks_and_blank_lines_make_no_difference_to_an_import(shared, kind):
    if kind == "pretty":
        kind, data = "otlp", "\n".join(dumps(otlp(id), indent=1) for id in "12").encode()
    else:
        data = jsonl_of(map(FORMATS[kind], "12"))
    expected = exported(shared, imported(shared, kind, data))
    assert len(expected) == 2
    assert [exported(shared, imported(shared, kind, resave(data))) for resave in RESAVED] == [expected] * len(RESAVED)


@pytest.mark.parametrize(("kind", "data"), TABLES)
def test_line_ends_marks_and_blank_lines_make_no_difference_to_a_table(shared, kind, data):
    results = []
    for each in (b"", data, *(resave(data) for resave in RESAVED)):
        name = imported(shared, "native", jsonl_of([native("1"), native("2", "Why?")]))
        if each:
            attached(shared, name, kind, each)
        results.append(exported(shared, name))
    assert results[0] != results[1]
    assert results[2:] == [results[1]] * len(RESAVED)


def test_a_time_is_stored_in_utc(shared):
    name = imported(shared, "native", jsonl_of([native() | {"time": "2026-12-25 15:30:00+05:30"}]))
    assert msgspec.to_builtins(exported(shared, name)[0].time) == THEN


def test_the_judge_of_an_unknown_score_is_left_out_with_it(shared):
    run = {"name": "primary", "output": "", "scores": {"a": float("nan")}, "judges": {"a": "j"}}
    lines = [native() | {"primary": run}, OTHER_KINDS[-1] | {"approved_runs": [run]}]
    records = shared.records(imported(shared, "native", jsonl_of(lines)))
    assert [(each.primary.scores, each.primary.judges) for each in records] == [({}, {})] * 2


@pytest.mark.parametrize("kind", FORMATS)
def test_odd_text_and_numbers_cost_no_record(sql, location, kind):
    lines = [FORMATS[kind](str(n), ODD_TEXT, number) for n, number in enumerate(ODD_NUMBERS, start=1)]
    name = imported(sql, kind, jsonl_of(lines))
    records = list(sql.records(name))
    assert len(records) == len(ODD_NUMBERS)
    for record in records:
        run = record.primary
        assert {record.subject, record.input["question"], run.output, run.steps[0].action} == {SPELT}
        assert (run.cost_usd, run.scores) == (None, {} if kind == "otlp" else {SPELT: 1})
        assert run.usage in (None, Usage(None, 7))
    if kind == "native":
        assert [each.input["n"] for each in records] == [None] * 4 + [10**400, HUGE.strip("@")]
        assert sl.compare(location, name).comparisons[0].pairs == len(records)


def test_an_odd_id_is_stored_and_takes_its_reference_and_outcome(sql):
    ids = [ODD_TEXT, 10**400, HUGE, "".join(chr(0x20000 + n * 7919 % 40_000) for n in range(2000))]
    name = imported(sql, "native", jsonl_of(native(id) | {"request_id": id} for id in ids))
    attached(sql, name, "references", jsonl_of({"id": id, "reference": ODD_TEXT} for id in ids))
    attached(sql, name, "outcomes", jsonl_of({"request_id": id, "outcome": "reversed"} for id in ids))
    lines = exported(sql, name)
    assert [each.reference for each in lines[:4]] == [SPELT] * 4
    assert [each.outcomes for each in lines[4:]] == [{"reversed": True}] * 4


def test_a_data_frames_missing_reference_is_not_the_word_nan(shared):
    name = imported(shared, "native", jsonl_of([native()]))
    result = attached(shared, name, "references", jsonl_of([{"id": 1, "reference": float("nan")}]))
    assert (result.added, len(result.incomplete)) == (0, 1)


@pytest.mark.parametrize("kind", [*FORMATS, "references", "outcomes"])
@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"x" * 10**6, "over the limit"), (b'{"a":' * 10**5, "more than 100 levels"), ("{}".encode("utf-16"), "UTF-8")],
    ids=["long", "deep", "utf-16"],
)
def test_a_file_past_a_limit_is_refused_with_the_cause(shared, monkeypatch, kind, data, cause):
    monkeypatch.setattr(jsonl, "MAX_LINE_BYTES", 10**6 - 1)
    with pytest.raises(ShadowlaneError, match=f"line 1: .*{cause}"):
        imported(shared, kind, data) if kind in FORMATS else attached(shared, "e", kind, data)


@pytest.mark.parametrize("kind", ["openai", "anthropic", "otlp"])
@pytest.mark.parametrize("depth", [91, 10**5])
def test_arguments_in_a_text_that_is_nested_too_deeply_are_an_invalid_call(shared, kind, depth):
    args = '{"a":' * depth + "1" + "}" * depth
    [record] = shared.records(imported(shared, kind, jsonl_of([FORMATS[kind](args=args)])))
    assert [(step.invalid, step.args) for step in record.primary.steps] == [(True, args)]


class Trickle(io.RawIOBase):
    """A pipe that gives a few bytes at a time."""

    def __init__(self, data, size):
        self._read, self._size = io.BytesIO(data).readinto, size

    def readable(self):
        return True

    def readinto(self, buffer):
        return self._read(memoryview(buffer)[: self._size])


@given(
    st.lists(st.tuples(st.text("a é😀\0\x85\u2028", min_size=1), st.sampled_from(["\n", "\r\n", "\r"]))),
    st.integers(1, 5),
)
def test_lines_are_the_same_however_their_bytes_arrive(lines, size):
    stream = io.BufferedReader(Trickle("".join(map("".join, lines)).encode("utf-8-sig"), size))
    assert [line for _, line in jsonl.read_lines(stream) if line] == [text + "\n" for text, _ in lines]


@pytest.mark.parametrize("kind", FORMATS)
@given(changes=CHANGES, splices=st.just([]) | SPLICES)
def test_a_damaged_file_is_refused_or_survives_an_export_and_an_import(shared, kind, changes, splices):
    documents = [FORMATS[kind](), *(OTHER_KINDS if kind == "native" else ())]
    try:
        name = imported(shared, kind, spliced(jsonl_of(changed(documents, changes)), splices))
    except ShadowlaneError:
        assert changes or splices
        return
    lines = exported(shared, name)
    assert exported(shared, imported(shared, "native", b"\n".join(map(msgspec.json.encode, lines)))) == lines


@given(table=st.sampled_from(TABLES), splices=SPLICES)
def test_a_damaged_table_is_refused_whole_or_attached_for_good(shared, table, splices):
    kind, data = table[0], spliced(table[1], splices)
    before = exported(shared, name := imported(shared, "native", jsonl_of([native("1", "Why?")])))
    try:
        attached(shared, name, kind, data)
    except ShadowlaneError:
        assert exported(shared, name) == before
        return
    after = exported(shared, name)
    attached(shared, name, kind, data)
    assert exported(shared, name) == after
