import base64
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError
from shadowlane.importing import jsonl
from shadowlane.importing.logs import named_logs
from shadowlane.importing.traces import importing
from shadowlane.record import Error, Usage
from shadowlane.store.sql import SqlStore

EPOCH_NS = 1_790_000_000 * 10**9


def imported(primary, *candidates, experiment="e", store="shadowlane.db"):
    logs = named_logs(Path(primary), list(map(Path, candidates)), None, primary_name=None, name=None)
    work = importing.TraceImport(logs, experiment, Config())
    with SqlStore(store, create=True) as sql:
        work.into(sql)
        return list(sql.records(experiment)), "\n".join(work.messages())


def value(plain):
    if isinstance(plain, dict):
        return {"kvlistValue": {"values": pairs(plain)}}
    if isinstance(plain, list):
        return {"arrayValue": {"values": list(map(value, plain))}}
    return {"intValue": str(plain)} if isinstance(plain, int) else {"stringValue": plain}


def pairs(attributes):
    return [{"key": key, "value": value(each)} for key, each in attributes.items() if each is not None]


def span(id, attributes=None, *, parent=None, trace=1, start=None, end=None, **more):
    """Times are in milliseconds, and follow the id unless given."""
    start = 10 * id if start is None else start
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{id:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "startTimeUnixNano": str(EPOCH_NS + start * 10**6),
        "endTimeUnixNano": str(EPOCH_NS + (end or start + 5) * 10**6),
        "attributes": pairs(attributes or {}),
        **more,
    }


def chat(*asked, says="Done.", calls=(), tokens=10, user=None):
    parts = [{"type": "tool_call", "id": id, "name": name, "arguments": args} for id, name, args in calls]
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": each}]} for each in asked],
        "gen_ai.output.messages": [{"role": "assistant", "parts": parts or [{"type": "text", "content": says}]}],
        "gen_ai.usage.input_tokens": tokens,
        "user.id": user,
    }


def tool(name, args, result, id=None):
    named = {"name": name, "call.arguments": args, "call.result": result, "call.id": id}
    return {"gen_ai.operation.name": "execute_tool"} | {f"gen_ai.tool.{key}": each for key, each in named.items()}


def retrieval(*documents, query=None):
    listed = json.dumps(documents)
    return {
        "gen_ai.operation.name": "retrieval",
        "gen_ai.retrieval.documents": listed,
        "gen_ai.retrieval.query.text": query,
    }


def request(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def file(*spans, name="t.json"):
    Path(name).write_text(json.dumps(request(*spans)))
    return name


def run_of(*children):
    """The attributes of spans that follow each other under one root."""
    spans = [span(at, each, parent=1) for at, each in enumerate(children, start=2)]
    [record], said = imported(file(span(1, end=500), *spans))
    return record.primary, record, said


FAILED = {"status": {"code": 2, "message": "It broke."}}
AGENT = [
    span(1, {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 30}, end=510),
    span(2, chat("Grüße?", calls=[("a", "ask", {"n": 1}), ("b", "pay", {"n": 2})]), parent=1),
    span(3, tool("ask", {"n": 1}, "yes", "a"), parent=1, end=49),
    span(4, chat("A sub-agent's task", says="yes"), parent=3),
    span(5, tool("pay", {"n": 2}, None, "b"), parent=1, **FAILED),
    span(6, chat("Grüße?", says="<think>Hm.</think>No."), parent=1),
]


@settings(max_examples=20)
@given(st.permutations(AGENT), st.integers(1, 6), st.sampled_from([None, 2]), st.booleans(), st.booleans())
def test_order_batches_layout_repeats_and_the_spelling_of_ids_make_no_difference(spans, size, indent, in_base64, twice):
    def spelt(key, text):
        return base64.b64encode(bytes.fromhex(text)).decode() if in_base64 and key.endswith("Id") else text

    spans = [{key: spelt(key, each) for key, each in span.items()} for span in spans + spans[:twice]]
    batches = [request(*spans[at : at + size]) for at in range(0, len(spans), size)] + [{"resourceLogs": []}, {}]
    with TemporaryDirectory() as folder:
        (path := Path(folder, "t.json")).write_text("\r\n".join(json.dumps(each, indent=indent) for each in batches))
        [record], _ = imported(path, store=f"{folder}/s.db")
    run = record.primary
    assert (record.id, record.input, record.time.timestamp()) == (f"{1:032x}", {"question": "Grüße?"}, 1790000000.01)
    assert (run.output, run.error, run.latency_ms, run.usage, run.cost_usd) == ("No.", None, 500, Usage(30), None)
    assert [(step.turn, step.action, step.args, step.result, step.error) for step in run.steps] == [
        (0, "ask", {"n": 1}, "yes", None),
        (0, "pay", {"n": 2}, None, Error("Error", "It broke.")),
    ]


def test_a_total_with_an_unknown_part_is_unknown():
    assert run_of(chat("q"), chat("q", tokens=None))[0].usage is None


def test_a_failed_call_that_was_retried_is_no_failure():
    failed = span(2, chat("q", says="", tokens=None), parent=1, **FAILED)
    [record], _ = imported(file(span(1, end=99), failed, span(3, chat("q"), parent=1)))
    assert (record.primary.error, record.primary.output, record.primary.usage) == (None, "Done.", Usage(10))


def test_a_model_span_around_several_is_not_counted_again():
    inner = [span(at, chat("q"), parent=1) for at in (2, 3)]
    [record], _ = imported(file(span(1, chat("q", tokens=20), end=99), *inner))
    assert record.primary.usage == Usage(20)


def test_a_key_that_an_error_quotes_is_not_stored():
    status = {"code": "STATUS_CODE_ERROR", "message": "Bad key sk-abcDEF0123456789abcdef."}
    [record], _ = imported(file(span(1, chat("q"), status=status)))
    assert (record.primary.error.message, record.primary.output) == ("Bad key <SECRET>.", None)


def test_the_question_is_the_query_and_not_the_prompt_around_it():
    run, record, said = run_of(retrieval({"content": "A."}, query="Why?"), chat("Given A. Answer: Why?"))
    assert (record.input, run.contexts) == ({"question": "Why?"}, ["A."])
    assert "faithfulness" not in said


def test_one_document_without_text_leaves_the_contexts_unknown():
    run, _, said = run_of(retrieval({"content": "A."}, {"id": "b"}), chat("q"))
    assert run.contexts is None
    assert "lack document text in a retrieval or a prompt, so faithfulness cannot be scored (1)" in said


def test_a_retrieval_that_found_nothing_is_not_unknown():
    assert run_of(retrieval(), chat("q"))[0].contexts == []


def test_a_reranker_decides_the_contexts_and_their_order():
    ranked = {f"reranker.output_documents.{n}.document.content": str(n) for n in reversed(range(12))}
    run, *_ = run_of(
        retrieval({"content": "A."}), {"openinference.span.kind": "RERANKER"} | ranked, chat(*ranked.values())
    )
    assert run.contexts == list(map(str, range(12)))


def test_a_tool_that_no_model_proposed_is_a_step_and_a_repeat_is_another():
    pay = tool("pay", '{"n": 1}', "ok")
    run, *_ = run_of(chat("q", calls=[("a", "pay", {"n": 1})]), pay, pay, chat("q"))
    assert [(step.turn, step.args, step.result) for step in run.steps] == [(0, {"n": 1}, "ok"), (1, {"n": 1}, "ok")]


def test_parallel_calls_without_ids_get_their_own_results():
    proposed = chat("q", calls=[("a", "get", {"k": "x"}), ("b", "get", {"k": "y"})])
    run, *_ = run_of(proposed, tool("get", "y", "Y"), tool("get", '{"k": "x"}', "X"))
    assert [step.result for step in run.steps] == ["X", "Y"]


def test_arguments_that_the_trace_lacks_are_not_taken_for_none():
    run, record, said = run_of(chat("q"), tool("pay", None, None))
    assert (run.steps[0].args, run.steps[0].source, record.tags) == (None, None, {"trace_content": "missing"})
    assert "lack message content" in said


def test_a_trace_without_its_root_has_no_latency_and_one_without_models_is_named():
    spans = span(2, chat("q"), parent=1), span(3, chat("q"), parent=1), span(1, trace=2)
    [record], said = imported(file(*spans))
    assert record.primary.latency_ms is None
    assert "lack their root span, and perhaps others (1)" in said
    assert f"no GenAI or OpenInference span, not imported (1): '{2:032x}'" in said


def test_traces_pair_by_trace_id_then_by_question_and_user_then_in_order():
    def traces(name, *each):
        spans = [span(1, chat(*q, says=str(n), user=user), trace=n, start=n) for n, user, *q in each]
        return file(*reversed(spans), name=name)

    ours = [
        (1, None, "a"),
        (2, "u", "b"),
        (3, "v", "b"),
        (4, None, "c"),
        (5, None, "c"),
        (6, "u", "d"),
        (7, None, "e", "yes"),
    ]
    theirs = [(1, None, "A!"), (12, "v", "b"), (13, "u", "b"), (14, None, " c"), (15, "w", "c"), (16, "v", "d")]
    files = traces("old.json", *ours), traces("new.json", *theirs, (17, None, "f", "yes"))
    records, said = imported(*files)
    assert [[run.output for run in record.candidates] for record in records] == [
        ["1"],
        ["13"],
        ["12"],
        ["14"],
        ["15"],
        [],
        [],
    ]
    assert "Unpaired traces of new.json, not imported (2)" in said
    assert "that new.json lacks, stored without its run (2)" in said
    assert imported(*files)[0] == records


def test_files_with_nothing_in_common_are_refused():
    with pytest.raises(ShadowlaneError, match="no trace id and no question in common"):
        imported(file(span(1, chat("a"))), file(span(1, chat("b"), trace=2), name="new.json"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no span"),
        ('{"name": "chat", "context": {}}', "line 1: it is not OTLP JSON"),
        ('{\n"resourceSpans": [\n', "line 3: it is cut short"),
        ("[\n{}]", "holds no span"),
        (request(span(1, traceId="xyz")), "traceId must be 16 bytes"),
        (request(span(1, startTimeUnixNano="noon")), "startTimeUnixNano"),
        (request(span(1, chat("q", tokens=-1))), "token count"),
        (request(span(1, chat("q") | {"gen_ai.output.messages": '[{"ro'})), "VALUE_LENGTH_LIMIT"),
        (request(span(1, chat("q") | {"gen_ai.output.messages": [{"parts": [{"type": "mcp_call"}]}]})), "mcp_call"),
        (request(span(1, chat("q")), span(1, chat("r"))), "too, with other content"),
        (request(span(1, chat("q"), parent=2), span(2, parent=1)), "its own ancestor"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause_and_no_store_is_made(content, message):
    Path("t.json").write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(ShadowlaneError, match=message):
        imported("t.json")
    assert not Path("shadowlane.db").exists()


def test_what_would_not_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr(importing, "MAX_SPANS", 5)
    with pytest.raises(ShadowlaneError, match="over the limit of 5 spans"):
        imported(file(*AGENT))
    monkeypatch.setattr(jsonl, "MAX_LINE_BYTES", 100)
    Path("t.json").write_text(json.dumps(request(*AGENT), indent=1))
    with pytest.raises(ShadowlaneError, match="Split it with: jq"):
        imported("t.json")


def test_redaction_covers_a_trace_and_keeps_the_mark_of_one_without_content(cli, monkeypatch):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "a key that is long enough for this")
    Path("shadowlane.toml").write_text("[redact]\n")
    mail = "someone@example.com"
    spans = span(1, chat(mail, calls=[("a", "send", {"to": mail})], user=mail)), span(1, chat(), trace=2)
    cli("import", "--format", "otlp", "--experiment", "e", "--primary", file(*spans))
    with SqlStore("shadowlane.db") as sql:
        records = list(sql.records("e"))
    assert [record.tags for record in records] == [{}, {"trace_content": "missing"}]
    assert mail not in repr(records)


@pytest.mark.parametrize(
    ("more", "written"),
    [
        ({"total_tokens": 110, "reasoning.output_tokens": 4}, 10),
        ({"total_tokens": 114, "reasoning.output_tokens": 4}, 14),
        ({"total_tokens": 200}, 100),
        ({"reasoning.output_tokens": 90}, 100),
        ({"total_tokens": 160, "cache_read.input_tokens": 50}, 10),
        ({"total_tokens": "many"}, 10),
    ],
)
def test_reasoning_counts_once_and_a_stated_cost_is_kept(more, written):
    usage = {f"gen_ai.usage.{key}": each for key, each in (more | {"output_tokens": 10, "cost": "0.5"}).items()}
    run, _, _ = run_of(chat("Why?", tokens=100) | usage)
    assert (run.usage.output_tokens, run.cost_usd) == (written, 0.5)


def test_the_message_after_commentary_is_the_answer_and_no_alternative():
    replies = [
        {"role": "assistant", "phase": phase, "parts": [{"type": "text", "content": text}]}
        for text, phase in [("Wait.", "commentary"), ("Yes", "final_answer"), ("No", None)]
    ]
    assert run_of(chat("Why?") | {"gen_ai.output.messages": replies})[0].output == "Yes"
