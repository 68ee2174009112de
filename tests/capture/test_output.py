"""`output=`, and what becomes of a framed stream without it."""

import base64
import json
from itertools import pairwise
from pathlib import Path
from random import Random

import pytest

import shadowlane as sl
from shadowlane.capture import handover
from shadowlane.record import ModelCall
from shadowlane.running import output as outputs
from shadowlane.scoring.sample import answer_of
from shadowlane.scoring.views import pair_view, run_view
from shadowlane.store.sql import SqlStore
from tests.llm import provider as wire
from tests.llm.clients import APIS, client_for, create

TEXT = "Grüße: refunds take five days."
WORDS = ["Grüße:", " refunds", " take", " five", " days."]
FRAMED = {
    "sse": [f"data: {each}\n\n" for each in WORDS],
    "one event": [f"data: {TEXT}\n\n"],
    "named events": [": ping\r\n\r\n", *(f"event: token\r\ndata: {json.dumps(each)}\r\n\r\n" for each in WORDS)],
    "unescaped": ["data: a\nb\nc\n\n", "data: d\n\n"],
    "bytes": [f"data: {each}\n\n".encode() for each in WORDS],
    "json lines": [json.dumps({"text": each}) + "\n" for each in WORDS],
    "glued json": [json.dumps({"text": each}) for each in WORDS],
    "vercel": [f"0:{json.dumps(each)}\n" for each in WORDS],
    "typed dicts": [{"type": "token", "content": each} for each in WORDS],
    "sse dicts": [{"event": "message", "data": each} for each in WORDS],
    "bare dicts": [{"content": each} for each in WORDS],
}


def streaming(chunks):
    def stream(question):
        sl.record_contexts([TEXT])
        yield from chunks

    return stream


def as_released(chunks):
    """The output that the first release stored for these chunks."""
    if all(isinstance(each, str) for each in chunks):
        return "".join(chunks)
    return [base64.b64encode(each).decode() if isinstance(each, bytes) else each for each in chunks]


def captured(make_shadow, chunks, **options):
    with make_shadow(streaming(chunks), store=(store := sl.MemoryStore()), **options) as shadow:
        assert list(shadow.wrap(streaming(chunks))("q")) == chunks
    return store.records[0]


def split(whole, random):
    cuts = [0, *sorted(random.sample(range(len(whole)), 40)), len(whole)]
    return [whole[start:end] for start, end in pairwise(cuts)]


def stored(location="shadowlane.db"):
    with SqlStore(location) as sql:
        return [each.value for each in sql.bodies("test")]


@pytest.mark.parametrize("api", APIS)
def test_a_providers_chunks_are_read_in_every_form(make_shadow, provider, api):
    provider.script = lambda request: (TEXT, [])
    objects = list(create(client_for(api, provider.url), api, "q", stream=True))
    dicts, whole = [each.model_dump() for each in objects], b"".join(getattr(wire, api)("m", TEXT, [])[1])
    random = Random(0)
    forms = [dicts, [json.dumps(each) + "\n" for each in dicts], [{"data": json.dumps(each)} for each in dicts]]
    forms += [split(each, random) for each in (whole, whole.decode()) for _ in range(3)]
    for chunks in (objects, *forms):
        assert [run.output for run in captured(make_shadow, chunks).runs] == [TEXT] * 2
    for chunks in (*forms, [bytes([each]) for each in whole]):
        assert answer_of(sl.Run(name="old", output=as_released(chunks))) == TEXT
    for chunks in (dicts * 2, [{"type": "sources"}, *dicts], [*dicts[:2], {"type": "error", "error": {}}]):
        record = captured(make_shadow, chunks)
        assert run_view(record, record.primary, ()) == "framed"


@pytest.mark.parametrize("api", APIS)
def test_a_providers_tool_calls_are_kept(make_shadow, api):
    record = captured(make_shadow, getattr(wire, api)("m", TEXT, [("refund", {"order": 7})])[1])
    calls = [{"name": "refund", "arguments": {"order": 7}}]
    assert record.primary.output == {"role": "assistant", "content": TEXT, "tool_calls": calls}


@pytest.mark.parametrize("chunks", FRAMED.values(), ids=FRAMED)
def test_any_other_framing_has_no_answer_also_in_an_old_record(make_shadow, caplog, chunks):
    record = captured(make_shadow, chunks)
    assert sum("output=" in each for each in caplog.messages) == 1
    for run in (record.primary, sl.Run(name="old", output=as_released(chunks))):
        assert answer_of(run) is None
        assert run_view(record, run, ()) == pair_view(record, run, ()) == "framed"


FRAMINGS = {
    "sse": lambda token: f"data: {token}\n\n",
    "named events": lambda token: f"event: token\r\nid: 7\r\ndata: {json.dumps(token)}\r\n\r\n",
    "json in sse": lambda token: f"data: {json.dumps({'delta': {'text': token}})}\n\n".encode(),
    "json lines": lambda token: json.dumps({"text": token}) + "\n",
    "vercel": lambda token: f"0:{json.dumps(token)}\n",
    "dicts": lambda token: {"type": "token", "content": token},
    "sse dicts": lambda token: {"event": "message", "data": json.dumps({"text": token})},
}


@pytest.mark.parametrize("frame", FRAMINGS.values(), ids=FRAMINGS)
def test_a_value_that_is_split_between_events_is_not_stored(make_shadow, frame):
    def stored(tokens, **options):
        record = captured(make_shadow, list(map(frame, tokens)), **options)
        assert record.primary.output == record.candidates[0].output
        return str(record.primary.output)

    redact = sl.Redactor(key="k" * 32)
    assert stored(["Write to ", "zelda", "@exam", "ple.org", " today."], redact=redact).startswith("[dropped:")
    assert stored(["Use ", "sk-", "proj-Ab3dEf6h", "Ij9kLm2nOp5q", "Rs8tUv1wXy4z"]).startswith("[dropped:")
    whole = stored(["Write to ", "zelda@example.org", " today."], redact=redact)
    assert ("today" in whole, "zelda" in whole) == (True, False)


def test_a_split_copy_of_the_inputs_password_is_not_stored(make_shadow):
    def echo(password):
        for token in ("You typed ", password[:6], password[6:], "."):
            yield {"type": "token", "content": token}

    with make_shadow(echo, store=(store := sl.MemoryStore())) as shadow:
        list(shadow.wrap(echo)("Tr0ub4dor-horse-staple"))
    assert [str(run.output)[:9] for run in store.records[0].runs] == ["[dropped:"] * 2


def test_streamed_objects_are_framed_whatever_their_keys(make_shadow):
    assert answer_of(captured(make_shadow, [{"text": "五"}, {"text": "天"}]).primary) is None


@pytest.mark.parametrize(
    "text",
    [
        *(TEXT, "data: 5 GB a month", "data: 5 GB\n", "Send this:\n\ndata: a\n\ndata: b\n\n", "id: 7\ndata: none"),
        *("data: facts.\n\nThey are kept.\n\n", '{"a": 1}\n', '{"a": 1}\n{"b": 2} is wrong', ":) yes", "{a}{b}"),
    ],
)
def test_text_is_text(make_shadow, text):
    for chunks in (list(text), [bytes([each]) for each in text.encode()]):
        assert list(map(answer_of, captured(make_shadow, chunks).runs)) == [text] * 2


def test_a_returned_list_and_a_models_own_json_lines_are_not_framed(make_shadow):
    record, lines = captured(make_shadow, WORDS), "".join(FRAMED["json lines"])
    for output in ([{"token": "Paris", "tag": "LOC"}] * 2, [{"event": "Launch", "day": 1}] * 2, ["test", "data"]):
        assert run_view(record, sl.Run(name="x", output=output), ()) != "framed"
    assert answer_of(sl.Run(name="x", output=lines, model_calls=[ModelCall(api="chat", text=lines)])) == lines


def test_score_and_the_report_name_output_and_replace_a_score_of_the_framing(make_shadow, cli):
    with make_shadow(streaming(FRAMED["sse"]), store="shadowlane.db") as shadow:
        list(shadow.wrap(streaming(FRAMED["sse"]))("q"))
    assert "framed: the output is a stream of events. Give the Shadow output=" in cli("score").stderr
    with SqlStore("shadowlane.db") as sql:
        [record] = sql.bodies("test")
        [judge] = record.scores_by_judge
        sql.save_scores(judge, {record.key: [{"faithfulness": 0.0, "answer_relevance": 0.0}] * 2})
    cli("score")
    report = sl.compare("shadowlane.db")
    assert report.comparisons[0].metrics["faithfulness"].n == 0
    assert [each for each in report.warnings if "2 runs whose" in each.text and "output=" in each.text]


def mixed(question):
    yield from ("a", "é".encode()[:1], {"pair": (1, 2), "raw": b"x"})


async def mixed_later(question):
    for chunk in mixed(question):
        yield chunk


@pytest.mark.usefixtures("enforceable")
def test_the_function_gets_the_same_chunks_from_every_side(make_shadow, store):
    candidates = [sl.Candidate(mixed, name="a"), sl.Candidate(mixed_later, name="b")]
    with make_shadow([*candidates, sl.Candidate(mixed, name="c", sandbox=sl.Sandbox())], output=repr) as shadow:
        list(shadow.wrap(mixed)("q"))
        assert shadow.flush(120)
    chunks = ["a", b"\xc3", {"pair": [1, 2], "raw": "eA=="}]
    assert [(run.output, run.output_form) for run in store.records[0].runs] == [(repr(chunks), "mapped")] * 4


def test_it_runs_before_redaction(make_shadow):
    chunks, join = ["data: ann@exa\n\n", "data: mple.com\n\n"], lambda chunks: "".join(each[6:-2] for each in chunks)
    primary, candidate = captured(make_shadow, chunks, output=join, redact=sl.Redactor()).runs
    assert primary.output == candidate.output
    assert primary.output.endswith("@redacted.example")
    assert "ann@" not in primary.output


@pytest.mark.parametrize("fault", ["raises", "exits", "hangs", "None", "object"])
def test_a_faulty_function_is_a_counted_loss(make_shadow, store, stalled, monkeypatch, caplog, fault):
    def output(result):
        if result != "secret":
            return result
        if fault in ("raises", "exits"):
            raise (ValueError if fault == "raises" else SystemExit)(result)
        return stalled() if fault == "hangs" else None if fault == "None" else object()

    def call(self, function, timeout, look=None):
        """Only the call that hangs gets a short time."""
        hangs = fault == "hangs" and timeout == outputs.OUTPUT_SECONDS and "secret" in function.args
        return usual(self, function, 0.01 if hangs else timeout, look)

    usual = outputs.CallThreads.call
    monkeypatch.setattr(outputs.CallThreads, "call", call)
    candidates = [sl.Candidate(lambda question: "secret", name="odd"), sl.Candidate(lambda question: "b", name="fine")]
    with make_shadow(candidates, output=output) as shadow:
        answer = shadow.wrap(lambda question: question)
        assert (answer("secret"), answer("a")) == ("secret", "a")
    assert (shadow.counts().losses, shadow.counts().lost_runs) == ({"output_error": 1}, {"output_error": 1})
    assert [(run.output, run.error) for run in store.records[0].runs] == [("a", None), ("b", None)]
    assert "output=" in caplog.text
    assert "secret" not in caplog.text


def test_a_failure_stays_the_candidates(make_shadow, store):
    with make_shadow(lambda question: 1 / 0, output=str.upper) as shadow:
        shadow.wrap(lambda question: question)("a")
    primary, candidate = store.records[0].runs
    assert (primary.output, candidate.output, candidate.error.type) == ("A", None, "ZeroDivisionError")


def test_what_cannot_be_mapped_alike_is_refused(make_shadow):
    with pytest.raises(ValueError, match="Leave out output="):
        make_shadow(sl.Model("gpt-4o-mini"), output=str)
    with pytest.raises(TypeError, match="output must be a function"):
        make_shadow(output="answer")
    assert not handover.is_possible(make_shadow(store="shadowlane.db", output=str)._settings)


def test_rerun_maps_just_the_records_that_were_mapped(make_shadow, cli, monkeypatch, tmp_path):
    def capture(question, **options):
        with make_shadow(None, store="shadowlane.db", **options) as shadow:
            shadow.wrap(lambda question: question)(question)

    monkeypatch.syspath_prepend(tmp_path)
    Path("shouting.py").write_text("def new(question): return question + '!'\nloud = str.upper")
    rerun = "rerun", "--candidate", "shouting:new", "--name", "new", "--allow-unverified"
    capture("a")
    assert "Leave out --output" in cli(*rerun, "--output", "shouting:loud", status=2).stderr
    capture("b", output=str.upper)
    assert "--output pkg.mod:func" in cli(*rerun, status=2).stderr
    model = "--candidate-model", "m", "--candidate-url", "http://127.0.0.1:0/v1"
    assert "cannot be mapped alike" in cli("rerun", *model, "--output", "shouting:loud", status=2).stderr
    cli(*rerun, "--output", "shouting:loud")
    assert [[run.output for run in each.runs] for each in stored()] == [["a", "a!"], ["B", "B!"]]
