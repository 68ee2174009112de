import json
from pathlib import Path

import pytest

from shadowlane.record import NO_CONTENT, Record, Run
from shadowlane.scoring.sample import sample_of
from shadowlane.scoring.views import pair_view
from tests.importing import test_logs
from tests.importing.test_logs import ASKED, DONE, REFUND, as_anthropic, calls, line, log, result, stored
from tests.importing.test_traces import chat, request, span

load = test_logs.load


def user(text):
    return {"role": "user", "content": text}


def reply(text):
    return {"role": "assistant", "content": text}


def two_refunds(id="x", between="Done.", second='{"order": "B", "amount": 7}'):
    first = [ASKED, calls((id, "refund", REFUND)), result(id, "paid A"), reply(between)]
    return [*first, user("And order B."), calls((id, "refund", second)), result(id, "paid B"), reply("B is refunded.")]


def test_the_input_is_the_conversation_that_the_answer_answers(load):
    messages = [{"role": "system", "content": "Be brief."}, *two_refunds(), user("Thanks.")]
    load(log("old.jsonl", line(messages=messages)))
    [record] = stored()
    earlier = calls(("call_1", "refund", '{"amount":5,"order":"A"}'))
    assert record.input == {"question": "And order B.", "history": [ASKED, earlier, result("call_1", "paid A"), DONE]}
    assert record.primary.output == "B is refunded."
    assert [step.args["order"] for step in record.primary.steps] == ["A", "B"]
    other = log("other.jsonl", line(messages=list(map(as_anthropic, two_refunds("y")))))
    assert "1 already there" in load(other, format="anthropic", more=["--primary-name", "old"])


@pytest.mark.parametrize(
    ("messages", "question", "history", "output"),
    [
        ([ASKED, DONE, user("Thanks.")], ASKED["content"], None, "Done."),
        ([ASKED, DONE, user("Again."), calls(("a", "refund", REFUND))], "Again.", [ASKED, DONE], None),
        ([user("Hello."), ASKED, DONE], ASKED["content"], [user("Hello.")], "Done."),
        ([reply("Hello."), ASKED, DONE], ASKED["content"], [reply("Hello.")], "Done."),
        ([ASKED, reply("<thinking>Hm.</thinking>Done."), user("Why?"), DONE], "Why?", [ASKED, DONE], "Done."),
        ([reply("Hello."), ASKED], ASKED["content"], [reply("Hello.")], None),
        ([DONE], None, None, "Done."),
    ],
)
def test_an_answer_is_never_given_another_turns_question(load, messages, question, history, output):
    load(log("old.jsonl", line(messages=messages)))
    [record] = stored()
    assert (record.input["question"], record.input.get("history"), record.primary.output) == (question, history, output)


@pytest.mark.parametrize(
    ("format", "kind"), [("openai", "image_url"), ("openai", "input_audio"), ("anthropic", "image")]
)
def test_a_question_that_is_not_all_text_is_marked_and_not_rerun(cli, load, format, kind):
    media = {"type": kind}
    asked = [[user([media])], [user([media, {"type": "text", "text": "Why?"}])], [user([media]), DONE, ASKED], [ASKED]]
    lines = [line(str(n), [*each, DONE, user([media])], tags={"a": "b"}) for n, each in enumerate(asked)]
    assert "so rerun skips them (3)" in load(log("old.jsonl", *lines), format=format)
    assert [each.input["question"] for each in stored()] == [None, "Why?", ASKED["content"], ASKED["content"]]
    assert [each.tags for each in stored()] == [dict([("a", "b"), NO_CONTENT])] * 3 + [{"a": "b"}]
    Path("echo.py").write_text("def answer(question): return question")
    cli("rerun", "--candidate", "echo:answer", "--allow-unverified", "--name", "new")
    assert [len(each.candidates) for each in stored()] == [0, 0, 0, 1]


def test_a_question_may_share_its_message_with_a_tools_result(load):
    messages = [ASKED, calls(("a", "refund", REFUND)), result("a", "paid A"), user("When do you open?"), reply("At 9.")]
    load(log("old.jsonl", line(messages=messages)))
    assert stored()[0].input["question"] == "When do you open?"
    first, call, given, _, last = map(as_anthropic, messages)
    both = user([*given["content"], {"type": "text", "text": "When do you open?"}])
    assert "1 already there" in load(log("old.jsonl", line(messages=[first, call, both, last])), format="anthropic")


def test_conversations_that_go_differently_are_named_and_keep_all_their_calls(load):
    old = log("old.jsonl", line("same", two_refunds()), line("apart", two_refunds()))
    new = log("new.jsonl", line("same", two_refunds("y")), line("apart", two_refunds(between="Anything else?")))
    load(old)
    said = load(old, new)
    assert "2 extended" in said
    assert "go differently in new.jsonl (1): 'apart'." in said
    assert [len(run.steps) for record in stored() for run in record.runs] == [2] * 4
    same, apart = stored()
    assert sample_of(same, same.candidates[0]).question == "And order B."
    assert sample_of(apart, apart.candidates[0]) == pair_view(apart, apart.candidates[0], ()) == "other_conversation"


AGENT = """
import shadowlane as sl

tools = sl.Tools()

@tools.write
def refund(order: str, amount: int) -> str: ...

def same(question, tools, history=()):
    assert history[0]["content"] == "Refund order A."
    return tools.call("refund", {"order": "B", "amount": 7})

def again(question, tools, history=()):
    tools.call("refund", {"order": "A", "amount": 5})
    return same(question, tools, history)
"""


def test_a_rerun_is_compared_on_the_last_turn_and_may_not_repeat_an_earlier_write(cli, load):
    load(log("old.jsonl", line(messages=two_refunds())))
    Path("agent.py").write_text(AGENT)
    for name in ("same", "again"):
        cli("rerun", "--candidate", f"agent:{name}", "--name", name, "--tools", "agent:tools", "--allow-unverified")
    assert stored()[0].candidates[0].output == "paid B"
    found = {
        each["candidate"]: each["decisions"]
        for each in json.loads(cli("report", "--format", "json").stdout)["comparisons"]
    }
    assert (found["same"]["equivalent"], found["again"]["unsafe"]) == (1, 1)


def test_a_function_that_does_not_fit_every_turn_is_told_what_to_write(cli, load):
    load(log("old.jsonl", line("1"), line("2", [ASKED, DONE, ASKED, DONE])))
    Path("unfit_for_turns.py").write_text("def lacks(question): ...\ndef requires(question, history): ...")
    for name in ("lacks", "requires"):
        said = cli(
            "rerun", "--candidate", f"unfit_for_turns:{name}", "--name", name, "--allow-unverified", status=2
        ).stderr
        assert "`def answer(question, history=())`" in said


def test_a_conversation_that_an_earlier_release_stored_is_not_mixed_with_new_ones(cli, load):
    run = {"name": "old", "output": "Done."}
    before = {"experiment": "e", "input": {"question": ASKED["content"]}, "primary": run, "candidates": []}
    cli("import", log("before.jsonl", before | {"id": "1"}, before | {"id": "2"}))
    exported = cli("export").stdout
    assert "1 already there" in load(log("old.jsonl", line("1")))
    said = load(log("old.jsonl", line("3"), line("2", [ASKED, reply("Sure?"), user("Yes."), DONE])), status=2)
    assert "import the file under a new --experiment" in said
    assert cli("export").stdout == exported


@pytest.mark.parametrize(
    ("setting", "hidden"),
    [
        ('drop = ["input.question"]', {"Refund order"}),
        ('drop = ["output"]', {"Done."}),
        ('drop = ["steps.result"]', {"paid A"}),
        ('drop = ["steps.args.amount"]', {"amount\\"}),
        ('keep = ["input", "output"]', {"paid A", "amount\\"}),
        ("", set()),
    ],
)
def test_what_redaction_drops_is_not_stored_in_the_history_instead(cli, load, monkeypatch, setting, hidden):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "the key")
    Path("shadowlane.toml").write_text(f"[redact]\n{setting}")
    load(log("old.jsonl", line(messages=two_refunds())))
    history = json.dumps(stored()[0].input["history"])
    assert {text for text in ("Refund order", "Done.", "paid A", "amount\\") if text not in history} == hidden
    assert "1 already there" in load("old.jsonl")


def test_the_history_of_a_trace_is_dropped_too(load, monkeypatch):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "the key")
    Path("shadowlane.toml").write_text('[redact]\ndrop = ["output"]')
    said = [
        {"role": each["role"], "parts": [{"type": "text", "content": each["content"]}]} for each in (ASKED, DONE, ASKED)
    ]
    load(log("old.jsonl", request(span(1, chat("q") | {"gen_ai.input.messages": said}))), format="otlp")
    asked, answered = stored()[0].input["history"]
    assert (asked, "Done." in answered["content"]) == (ASKED, False)


def test_lines_without_an_id_are_each_stored_once_however_often_they_are_imported(load):
    one, other = {"messages": [ASKED, DONE]}, {"id": None, "messages": [ASKED, reply("No.")]}
    assert "3 added" in load(log("old.jsonl", one, other, one))
    assert "0 added, 3 already there" in load(log("old.jsonl", other, one, one))
    assert "1 added, 2 already there, 1 extended" in load(
        log("old.jsonl", one, one, one, other | {"scores": {"ok": 0}})
    )
    assert 'needs an "id", by which the files are paired' in load("old.jsonl", log("new.jsonl", one), status=2)


def test_a_made_id_cannot_confirm_a_guess_without_the_redaction_key(load, monkeypatch):
    load(log("old.jsonl", {"messages": [ASKED, DONE]}))
    Path("shadowlane.toml").write_text("[redact]")
    for key in ("one key", "another key"):
        monkeypatch.setenv("SHADOWLANE_REDACT_KEY", key)
        assert "1 added" in load("old.jsonl")
        assert "0 added" in load("old.jsonl")


def test_an_answer_that_a_trace_lost_is_not_scored_as_an_empty_one():
    lost, whole = Run(name="primary"), Run(name="new", output="Soon.")
    record = Record(experiment="e", id="1", input={"question": "When?"}, primary=lost, candidates=[whole])
    assert sample_of(record, lost).answer == ""
    record = record.replace(tags=dict([NO_CONTENT]))
    assert sample_of(record, lost) == pair_view(record, whole, ()) == "no_content"
    assert sample_of(record, whole).answer == "Soon."
