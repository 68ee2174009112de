"""Spans that say one thing twice, say more than reached the model, or are in a library's own form."""

import html
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadowlane.importing.traces.conventions import activity
from shadowlane.importing.traces.otlp import spans_of
from shadowlane.importing.traces.runs import read_trace
from shadowlane.importing.transcript import read_transcript
from shadowlane.llm.wire.chat import read_message
from tests.importing.test_traces import chat, file, imported, retrieval, run_of, span, tool


def read(**by_library):
    scopes = [{"scope": {"name": name}, "spans": spans} for name, spans in by_library.items()]
    return read_trace([activity(each) for each in spans_of({"resourceSpans": [{"scopeSpans": scopes}]})], "run")


def in_turn(*attributes):
    return read(app=[span(1, end=999), *(span(at, each, parent=1) for at, each in enumerate(attributes, start=2))])


def pay(id, args=None, asked="q"):
    return chat(asked, calls=[(id, "pay", args or {"n": 1})], tokens=None)


def with_prompt(attributes, *messages):
    listed = [{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in messages]
    return attributes | {"gen_ai.input.messages": listed}


@settings(max_examples=150, derandomize=True)
@given(
    repeats=st.integers(1, 3),
    times=st.sampled_from([(1, 20), (1, 40), (31, 40)]),  # Of the SDK's span. The framework's is from 0 to 30.
    nested=st.booleans(),
    ids=st.sampled_from([(None, None), (None, "c"), ("c", None), ("c", "c")]),
    tool_libraries=st.integers(0, 2),
)
def test_twin_spans_are_one_call_and_a_repeat_is_another(repeats, times, nested, ids, tool_libraries):
    framework, sdk = [span(1, start=0, end=999)], []
    for at in range(100, 100 * repeats + 1, 100):
        framework.append(span(at, pay(ids[0]), parent=1, start=at, end=at + 30))
        twin = pay(ids[1], '{ "n" : 1 }')
        sdk.append(span(at + 1, twin, parent=at if nested else 1, start=at + times[0], end=at + times[1]))
        for n, library in enumerate([framework, sdk][:tool_libraries]):
            library.append(span(at + 2 + n, tool("pay", {"n": 1}, "ok"), parent=1, start=at + 50 + n, end=at + 60))
    steps = read(framework=framework, sdk=sdk).run.steps
    assert [(step.turn, step.args) for step in steps] == [(turn, {"n": 1}) for turn in range(repeats)]
    assert {step.result for step in steps} == {"ok" if tool_libraries else None}


@pytest.mark.parametrize(
    ("second", "between"),
    [
        (pay("b"), None),
        (pay("a", asked="r"), None),
        (pay(None, {"n": 2}), None),
        (pay("a"), tool("pay", {"n": 1}, "ok")),
    ],
    ids=["another id", "another prompt", "other arguments", "a tool ran"],
)
def test_a_later_call_through_another_library_is_no_twin(second, between):
    assert len(read(one=[span(1, pay("a")), span(2, between)], other=[span(3, second)]).run.steps) == 2


def test_equal_calls_at_the_same_time_each_have_one_twin():
    sides = [[span(at, pay(None), end=99) for at in ids] for ids in ((1, 2), (3, 4), (5, 6))]
    assert len(read(one=sides[0], other=sides[1], third=sides[2]).run.steps) == 2


def test_a_twin_that_lost_part_of_the_stream_gets_it_from_the_other():
    both = chat("q", calls=[("a", "pay", {"n": 1}), ("b", "mail", {})], tokens=None)
    for lossy in (pay("a"), pay("a") | {"gen_ai.output.messages": None}):
        traced = read(one=[span(1, end=99), span(2, lossy, parent=1, end=90)], other=[span(3, both, parent=1)])
        assert ([step.action for step in traced.run.steps], traced.has_content) == (["pay", "mail"], True)


KEPT, LEFT = 'Le café\'s fee is 50.\nIt is <due> "today".', "Le café's fee is 5"
FOUND = retrieval({"content": LEFT}, {"content": KEPT})


@pytest.mark.parametrize("written", [str, repr, ascii, json.dumps, html.escape, lambda text: " ".join(text.split())])
@pytest.mark.parametrize("place", ["user", "system", "instructions", "result"])
def test_only_a_passage_that_reached_the_prompt_is_a_context(written, place):
    text = f"Passages: {written(KEPT)}"
    result = {"role": "tool", "parts": [{"type": "tool_call_response", "response": [{"passage": text}]}]}
    prompt = {
        "user": chat(text),
        "system": with_prompt(chat(), ("system", text), ("user", "q")),
        "instructions": chat("q") | {"gen_ai.system_instructions": [{"type": "text", "content": text}]},
        "result": chat() | {"gen_ai.input.messages": [result]},
    }
    assert in_turn(FOUND, prompt[place]).run.contexts == [KEPT]


@pytest.mark.parametrize(
    ("calls", "contexts"),
    [
        ([chat(LEFT, says="no"), chat(KEPT, says="yes"), chat(f"Use no more than {KEPT}")], [KEPT]),
        ([chat(LEFT, says="Not relevant."), chat(f"Skip what is not relevant in {KEPT}")], [KEPT]),
        ([chat(LEFT, says="is 5"), chat(f"Refine 'is 5' with {KEPT}")], [LEFT, KEPT]),
        ([chat(LEFT, says="Its fee is 5."), chat(f"Refine 'Its fee is 5.' with {KEPT}")], [LEFT, KEPT]),
        ([chat(LEFT, says="It is five."), chat(f"Refine 'It is five.' with {KEPT}")], None),
        ([chat('Passage: It is <due> "today".')], ['It is <due> "today".']),
        ([chat("A translation of them.")], None),
        ([chat()], None),
        ([], [LEFT, KEPT]),
    ],
    ids=[
        "graded",
        "graded in two words",
        "extract",
        "refined",
        "paraphrase",
        "shortened",
        "reworded",
        "hidden",
        "no model",
    ],
)
def test_contexts_are_what_the_answer_could_rest_on(calls, contexts):
    assert in_turn(FOUND, *calls).run.contexts == contexts


@pytest.mark.parametrize(
    ("instructions", "verdict"),
    [
        ("", "This document is not relevant."),
        ("", "NO RELEVANT INFORMATION FOUND"),
        ("", '{"binary_score": "no"}'),
        ("Is it about refunds?", "The passage does not mention refunds."),
        ("Si no sirve, responde: fuera del tema tratado.", "Fuera del tema tratado."),
    ],
)
def test_a_graders_stock_reply_does_not_carry_its_passage_into_the_answer(instructions, verdict):
    calls = chat(f"{instructions} {LEFT}", says=verdict), chat(f"Notes: {verdict} {KEPT}")
    assert in_turn(FOUND, *calls).run.contexts == [KEPT]


VERDICTS = ["Dieser Abschnitt hilft überhaupt nicht weiter.", "该文档与问题无关", "Off the mark, sadly."]


@pytest.mark.parametrize("verdict", VERDICTS)
def test_a_reply_that_two_passages_got_is_a_verdict_in_any_language(verdict):
    other = "Ponies neigh all day"
    found = retrieval(*({"content": each} for each in (LEFT, other, KEPT)))
    calls = chat(LEFT, says=verdict), chat(other, says=verdict), chat(f"Notes: {verdict} {KEPT}")
    assert in_turn(found, *calls).run.contexts == [KEPT]


@pytest.mark.parametrize("verdict", VERDICTS)
def test_contexts_are_unknown_only_if_they_depend_on_whether_a_reply_is_a_verdict(verdict):
    answer = chat(f"Notes: {verdict} {KEPT}")
    assert in_turn(FOUND, chat(LEFT, says=verdict), answer).run.contexts is None
    assert in_turn(FOUND, chat(KEPT, says=verdict), answer).run.contexts == [KEPT]
    assert in_turn(FOUND, chat(f"If useless, say: {verdict} Text: {LEFT}", says=verdict), answer).run.contexts == [KEPT]


def test_a_passage_is_followed_through_several_replies():
    calls = chat(LEFT, says="Its fee is 5."), chat("Sum up: Its fee is 5.", says="So the fee is 5.")
    assert in_turn(FOUND, *calls, chat(f"So the fee is 5. {KEPT}")).run.contexts == [LEFT, KEPT]


def test_an_extract_in_the_questions_own_words_carries_its_passage():
    calls = chat(f"Is the café's fee 5? {LEFT}", says="The fee is 5."), chat(f"Notes: The fee is 5. {KEPT}")
    assert in_turn(FOUND, *calls).run.contexts == [LEFT, KEPT]


@pytest.mark.parametrize("marked", [True, False])
def test_example_turns_are_history_unless_they_are_marked(marked):
    turns = [("user", "Hi?"), ("assistant", "Hello."), ("user", "q")]
    genai, flat = with_prompt(chat(), *turns), {"openinference.span.kind": "LLM"}
    for at, (role, text) in enumerate(turns):
        name = f"example_{role}" if marked and at < 2 else "anna"
        genai["gen_ai.input.messages"][at]["name"] = name
        parts = {"role": role, "content": text, "name": name}
        flat |= {f"llm.input_messages.{at}.message.{key}": value for key, value in parts.items()}
    for attributes in genai, flat:
        assert [each.text for each in in_turn(attributes).asked] == (["q"] if marked else ["Hi?", "Hello.", "q"])


def test_an_earlier_message_is_not_taken_for_a_question_that_is_only_an_image():
    attributes = with_prompt(chat(), ("user", "Hello?"), ("assistant", "Show me."), ("user", ""))
    attributes["gen_ai.input.messages"][-1]["parts"] = [{"type": "blob", "modality": "image"}]
    traced = in_turn(attributes)
    assert (traced.asked, traced.has_content) == ([], False)


def test_an_image_in_an_earlier_turn_is_missing_content_too():
    attributes = with_prompt(chat(), ("user", "Look."), ("assistant", "I see."), ("user", "q"))
    assert in_turn(attributes).has_content
    attributes["gen_ai.input.messages"][0]["parts"].append({"type": "blob", "modality": "image"})
    assert not in_turn(attributes).has_content


def test_what_a_filtered_passage_shares_with_another_does_not_keep_it():
    found = retrieval({"content": "From the handbook. 退款需要三十天。"}, {"content": "From the handbook. 运费全免。"})
    assert in_turn(found, chat("From the handbook. 退款需要三十天。请回答")).run.contexts == [
        "From the handbook. 退款需要三十天。"
    ]


def chain(asked=None, answer=None):
    return {"openinference.span.kind": "CHAIN", "input.value": asked, "output.value": answer}


def under(agent, *calls):
    return read(app=[span(1, agent, end=999), *(span(at, each, parent=1) for at, each in enumerate(calls, start=2))])


@pytest.mark.parametrize(
    "printed", ["StopEvent(result=Out(…", "<generator object run at 0x7f>", "{'a': 1}", "[Doc(id=1)]"]
)
def test_a_printed_object_is_neither_the_question_nor_the_answer(printed):
    traced = under(chain(printed, printed), chat("q", says="Thought: I know it.\nAnswer: Yes."))
    assert (traced.asked[-1].text, traced.run.output) == ("q", "Yes.")


@pytest.mark.parametrize(
    ("name", "attributes", "is_step"),
    [
        ("handoff to billing", {}, False),
        ("execute_tool (merged tools)", {"tool.name": "(merged tools)"}, False),
        ("handoff", {"tool.name": "handoff"}, True),
        ("send the mail", {}, True),
    ],
)
def test_a_frameworks_own_note_is_no_step(name, attributes, is_step):
    noted = span(2, {"openinference.span.kind": "TOOL", "input.value": "{}"} | attributes, name=name)
    assert len(read(app=[span(1, chat("q")), noted]).run.steps) == is_step


def test_a_model_span_without_content_is_still_a_call():
    bare = {"openinference.span.kind": "LLM"}
    assert read(app=[span(1, bare, name="OpenAI._prepare"), span(2, chat("q"))]).has_content
    assert not read(app=[span(1, bare, name="OpenAI.chat"), span(2, chat("q"))]).has_content


@pytest.mark.parametrize("key", ["anthropic.content.truncated", "gen_ai.output.messages_truncated"])
def test_nothing_of_a_truncated_span_is_taken_as_whole(key):
    cut = {key: "true"}
    traced = in_turn(chat("q", says="Wait."), chat("q", says="The ans") | cut)
    assert (traced.has_content, traced.run.output) == (False, None)
    assert in_turn(chat("The end of a question") | cut).asked == []
    assert in_turn(chat("q"), tool("get", {}, "a par") | cut).run.steps[0].source is None
    assert in_turn(retrieval({"content": "A par"}) | cut).run.contexts is None
    assert in_turn(chat("q") | {key: "false"}).has_content


def test_anthropics_ending_is_read():
    assert in_turn(chat("q") | {"anthropic.message.stop_reason": "max_tokens"}).run.error.type == "CutOffReply"


def flat(prompts, completions, **more):
    sides = {"prompt": prompts, "completion": completions}
    numbered = ((side, at, each) for side, messages in sides.items() for at, each in enumerate(messages))
    return {f"gen_ai.{side}.{at}.{key}": value for side, at, each in numbered for key, value in each.items()} | more


def test_openllmetry_has_anthropics_blocks_as_completions_and_openais_alternatives():
    asked = [{"role": "user", "content": json.dumps([{"type": "text", "text": "q"}])}]
    call = {"tool_calls.0.id": "a", "tool_calls.0.name": "pay", "tool_calls.0.arguments": '{"n": 1}'}
    blocks = [{"role": "thinking", "content": "Hm."}, {"role": "assistant", "content": "Paying."}, call]
    result = {"role": "user", "content": json.dumps([{"type": "tool_result", "tool_use_id": "a", "content": "ok"}])}
    embedding = flat([{"content": "q"}], [], **{"llm.request.type": "embedding"})
    traced = in_turn(
        embedding,
        flat(asked, blocks, **{"gen_ai.system": "Anthropic"}),
        flat([*asked, {"role": "assistant"} | call, result], [{"content": "Paid."}, {"content": "Or this."}]),
    )
    assert (traced.asked[-1].text, traced.run.output, traced.has_content) == ("q", "Paid.", True)
    assert [(step.action, step.args, step.result) for step in traced.run.steps] == [("pay", {"n": 1}, "ok")]
    assert "Hm." not in repr(traced)


def test_openllmetrys_other_forms():
    image = [{"role": "user", "content": json.dumps([{"type": "text", "text": "q"}, {"type": "image_url"}])}]
    assert not in_turn(flat(image, [{"content": "A cat."}])).has_content
    assert not in_turn({"llm.request.type": "chat"}).has_content
    traced = in_turn(flat([{"role": "user", "content": '[{"type": "car"}]'}], [{"refusal": "No."}]))
    assert (traced.asked[-1].text, traced.run.error.type) == ('[{"type": "car"}]', "RefusedReply")
    decorated = {"span.kind": "tool", "entity.name": "pay", "entity.input": '{"args": [], "kwargs": {"n": 1}}'}
    [step] = in_turn({f"traceloop.{key}": each for key, each in decorated.items()}).run.steps
    assert (step.action, step.args) == ("pay", {"n": 1})


def test_the_input_of_a_trace_is_that_of_a_log_of_the_same_conversation():
    call = {"id": "x", "type": "function", "function": {"name": "get", "arguments": '{"b": 1, "a": 2}'}}
    log = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Where is it?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "x", "content": "Lost."},
        {"role": "assistant", "content": "Lost. Refund it?"},
        {"role": "user", "content": "Yes."},
    ]
    prompts = [{key: value for key, value in each.items() if key != "tool_calls"} for each in log]
    prompts[2] |= {f"tool_calls.0.{key}": value for key, value in (call["function"] | {"id": "x"}).items()}
    run, record, _ = run_of(flat(prompts, [{"content": "Done."}]))
    assert (
        record.input
        == read_transcript([*log, {"role": "assistant", "content": "Done."}], read_message, None, None).input
    )
    assert (len(record.input["history"]), run.steps, record.tags) == (4, [], {})


def test_an_agents_memory_is_history_and_its_own_draft_is_not():
    earlier = ("user", "Where is it?"), ("assistant", "Lost. Refund it?")
    remembered = with_prompt(chat(), *earlier, ("user", "Given the passages, answer: Yes."))
    assert [each[:2] for each in under(chain("Yes."), remembered).asked] == [*earlier, ("user", "Yes.")]
    redrafted = with_prompt(chat(), ("user", "q"), ("assistant", "A draft."), ("user", "Improve your answer to q"))
    assert [each.text for each in under(chain("q"), chat("q", says="A draft."), redrafted).asked] == ["q"]


def test_rerun_gives_a_candidate_the_history(cli):
    file(span(1, with_prompt(chat(), ("user", "Hi."), ("assistant", "Refund it?"), ("user", "Yes."))))
    Path("idea.py").write_text("def answer(question, history=()): return f'{history[-1][\"content\"]} {question}'")
    imported("t.json")
    cli("rerun", "--candidate", "idea:answer", "--name", "idea", "--allow-unverified")
    assert json.loads(cli("export").stdout.splitlines()[0])["candidates"][0]["output"] == "Refund it? Yes."
