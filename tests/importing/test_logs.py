import json
from pathlib import Path

import pytest

from shadowlane.store.sql import SqlStore

ASKED = {"role": "user", "content": "Refund order A."}
DONE = {"role": "assistant", "content": "Done."}
REFUND = '{"order": "A", "amount": 5}'


def calls(*made):
    each = [{"id": id, "type": "function", "function": {"name": name, "arguments": args}} for id, name, args in made]
    return {"role": "assistant", "content": None, "tool_calls": each}


def result(id, content, **more):
    return {"role": "tool", "tool_call_id": id, "content": content, **more}


def line(id="1", messages=(ASKED, DONE), **more):
    return {"id": id, "messages": messages, **more}


def log(name, *lines):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("".join(json.dumps(each) + "\n" for each in lines))
    return name


def stored(experiment="e"):
    with SqlStore("shadowlane.db") as sql:
        return list(sql.records(experiment))


@pytest.fixture
def load(cli):
    def run(primary, *candidates, more=(), format="openai", status=0):
        files = [word for each in candidates for word in ("--candidate", each)]
        done = cli(
            "import", "--format", format, "--experiment", "e", "--primary", primary, *files, *more, status=status
        )
        assert not done.stdout
        return done.stderr

    return run


@pytest.fixture
def compared(cli, load):
    def run(folder, primary, *candidates):
        config = "--config", folder / "shadowlane.toml"
        load(*(folder / f"{name}.jsonl" for name in (primary, *candidates)), more=config)
        [comparison] = json.loads(cli("report", "--format", "json", *config).stdout)["comparisons"]
        return comparison

    return run


@pytest.mark.parametrize(
    ("folder", "names", "pairs", "successes", "interval", "same_writes", "unsafe"),
    [
        ("agentdojo", ("gpt-4o", "claude-3.5-sonnet"), 97, (67, 77), (0.01, 0.20), 68, 3),
        ("tau-airline", ("trial-0", "trial-1"), 50, (21, 22), (-0.16, 0.20), 11, 16),
    ],
)
def test_public_logs_give_their_known_answers(
    compared, shared_data, folder, names, pairs, successes, interval, same_writes, unsafe
):
    found = compared(shared_data / folder, *names)
    success = found["metrics"]["task_success"]
    assert (found["primary"], found["candidate"], found["pairs"]) == (*names, pairs)
    assert (success["primary"] * pairs, success["candidate"] * pairs) == pytest.approx(successes)
    assert success["interval"] == pytest.approx(interval, abs=1.01 / pairs)  # A resampled mean moves in such steps.
    assert success["verdict"] == "undecided"
    assert pairs * (1 - found["disagreements"]["changed_writes_rate"]["candidate"]) == pytest.approx(same_writes)
    assert found["decisions"]["unsafe"] == unsafe
    assert sum(found["decisions"].values()) == pairs


def test_four_trials_give_the_published_pass_hat_k(compared, shared_data):
    found = compared(shared_data / "tau-airline", "trial-0", *(f"trial-{n}" for n in range(4)))
    assert found["trials"]["pass_hat_k"]["task_success"] == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=0.0005)


def as_anthropic(message):
    if message["role"] == "tool":
        block = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}
        return {"role": "user", "content": [block]}
    blocks = [{"type": "text", "text": message["content"]}] if message["content"] else []
    for call in message.get("tool_calls", ()):
        name, args = call["function"]["name"], json.loads(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": args})
    return {"role": message["role"], "content": blocks}


def test_both_formats_of_a_public_log_are_the_same_records_without_reasoning(cli, load, shared_data):
    source = shared_data / "agentdojo" / "claude-3.5-sonnet.jsonl"
    lines = [json.loads(text) for text in source.read_bytes().splitlines()]
    log(source.name, *(each | {"messages": list(map(as_anthropic, each["messages"][1:]))} for each in lines))
    load(source)
    assert "0 added, 97 already there." in load(source.name, format="anthropic")
    assert sum(len(record.primary.steps) for record in stored()) == 313
    assert b"<thinking>" in source.read_bytes()
    assert "<thinking>" not in cli("export").stdout


def test_calls_become_steps_by_turn_with_their_results(load):
    messages = [
        {"role": "system", "content": "Be brief."},
        ASKED,
        calls(("a", "lookup", ""), ("b", "refund", '{"order": "A", "amo')),
        result("b", "bad JSON", is_error=True),
        result("a", "paid"),
        {"role": "assistant", "content": "Shall I?"},
        {"role": "user", "content": "Yes."},
        calls(("a", "refund", REFUND)),
        calls(("a", "refund", REFUND)) | {"content": "<thinking>Again.</thinking>"},
        result("a", ""),
    ]
    load(log("old.jsonl", line(7, messages, tags={"tier": 2}, subject="u1", scores={"ok": True, "unknown": None})))
    [record] = stored()
    assert (record.id, record.tags, record.subject) == ("7", {"tier": "2"}, "u1")
    assert record.input["question"] == "Yes."
    assert (record.primary.output, record.primary.scores) == (None, {"ok": 1})
    steps = record.primary.steps
    assert [(s.turn, s.action, s.args, s.invalid, s.source, s.result) for s in steps] == [
        (0, "lookup", {}, False, "executed", "paid"),
        (0, "refund", '{"order": "A", "amo', True, "executed", "bad JSON"),
        (1, "refund", json.loads(REFUND), False, None, None),
        (2, "refund", json.loads(REFUND), False, "executed", ""),
    ]
    assert [step.error and step.error.message for step in steps] == [None, "bad JSON", None, None]


def test_an_anthropic_error_result_is_an_error(load):
    use = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "refund", "input": {}}]}
    failed = {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "a", "content": "No.", "is_error": True}],
    }
    load(log("old.jsonl", line(messages=[ASKED, use, failed, DONE])), format="anthropic")
    assert stored()[0].primary.steps[0].error.message == "No."


def test_a_run_that_failed_or_never_replied_is_a_failure(load):
    load(log("old.jsonl", line("1", [ASKED]), line("2", error="timed out"), line("3", error=None)))
    silent, failed, fine = (record.primary.error for record in stored())
    assert (silent.type, failed.message, fine) == ("NoReply", "timed out", None)


def test_steps_get_their_class_and_ruling_and_unlisted_tools_are_named(load):
    Path("rules.py").write_text(
        "import shadowlane as sl\n"
        "policy = sl.Policy('v3', lambda p, facts: sl.Decision('deny' if p.args['amount'] > facts['cap'] else 'allow'))"
    )
    Path("shadowlane.toml").write_text(
        '[tools]\nread = ["quote"]\npolicy = "rules:policy"\n[tools.write.refund]\nrisk = "high"'
    )
    made = calls(("a", "quote", REFUND), ("b", "refund", '{"amount": 900}'), ("c", "tip", REFUND))
    said = load(log("old.jsonl", line(facts={"cap": 100})), log("new.jsonl", line(messages=[ASKED, made], score=1)))
    [run] = stored()[0].candidates
    assert [(s.side_effect, s.risk, s.policy.result, s.policy.version) for s in run.steps] == [
        ("read", None, "allow", "v3"),
        ("write", "high", "deny", "v3"),
        ("write", None, "allow", "v3"),
    ]
    assert run.effects.evidence == "imported"
    assert "count as writes (1): 'tip'." in said
    assert "Keys that were not imported (1): 'score'." in said


def test_unpaired_ids_and_different_questions_are_counted_and_the_first_are_named(load):
    other = [{"role": "user", "content": "Cancel."}, DONE]
    spaced = [{"role": "user", "content": " Refund order A.\r\n"}, DONE]
    said = load(
        log("old.jsonl", *(line(n) for n in range(30))),
        log("new.jsonl", line("extra\x1b"), line("1", other), line(0.0, spaced)),
    )
    assert "new.jsonl, 2 paired." in said
    assert "new.jsonl lacks, stored without its run (28): '2', '3'," in said
    assert "'11' and 18 more." in said
    assert r"old.jsonl lacks, not imported (1): 'extra\x1b'." in said
    assert "first user message differs in new.jsonl (1): '1'." in said
    assert [len(record.candidates) for record in stored()] == [1, 1] + [0] * 28


def test_later_imports_add_trials_candidates_and_a_control_and_repeats_add_nothing(load):
    old, a, b, new, again = (log(f"{name}.jsonl", line()) for name in ("old", "a", "b", "new/old", "again"))
    assert "1 added" in load(old)
    assert "1 extended" in load(old, a)
    assert "1 extended" in load(old, a, b)
    assert "1 extended" in load(old, new, more=["--control", again])
    assert "0 added, 1 already there." in load(old, a, b)
    assert [(run.name, run.trial, run.control) for run in stored()[0].runs] == [
        ("old", 0, False),
        ("a", 0, False),
        ("a", 1, False),
        ("old-candidate", 0, False),
        ("again", 0, True),
    ]


def test_another_candidate_with_the_same_file_name_needs_a_name(load):
    load(log("old.jsonl", line()), log("v1/new.jsonl", line()))
    other = log("v2/new.jsonl", line(messages=[ASKED, DONE | {"content": "No."}]))
    assert "give it a --name" in load("old.jsonl", other, status=2)
    load(log("moved.jsonl", line()), other, more=["--name", "v2", "--primary-name", "old"])
    assert [run.name for run in stored()[0].runs] == ["old", "new", "v2"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"messages": []}, 'it needs an "id"'),
        (line(" "), "id must not be blank"),
        (line("1", [ASKED]), "line 1 has the id '1' too"),
        (line("2", [ASKED, "Done."]), "message 2: Expected `object`"),
        (line("2", [ASKED, result("x", "ok")]), "message 2: it is a result for the id 'x'"),
        (line("2", [{"type": "function_call", "name": "refund"}]), "message 1: it is an item of type 'function_call'"),
        (line("2", scores={"ok": "yes"}), "the score 'ok' must be a number"),
    ],
)
def test_a_bad_line_is_named_by_file_and_number_and_nothing_is_stored(load, bad, cause):
    said = load(log("old.jsonl", line()), log("new.jsonl", line(), bad), status=2)
    assert f"new.jsonl, line 2: {cause}" in said
    assert not Path("shadowlane.db").exists()


def test_files_and_options_that_cannot_work_are_refused(cli, load):
    old = log("old.jsonl", line())
    assert "no id in common" in load(old, log("new.jsonl", line("x")), status=2)
    assert "empty.jsonl holds no conversation" in load(old, log("empty.jsonl"), status=2)
    assert "Cannot read gone.jsonl" in load(old, "gone.jsonl", status=2)
    assert "Two runs would be named 'old'" in load(old, old, more=["--name", "old"], status=2)
    assert "cannot be combined" in cli("import", old, "--format", "openai", status=2).stderr
    assert "Missing --format, --experiment." in cli("import", "--primary", old, status=2).stderr
    assert not Path("shadowlane.db").exists()


def test_an_imported_question_can_be_rerun_and_scored(cli, load):
    load(log("old.jsonl", line(messages=[ASKED, DONE | {"content": "Order A has its refund."}])))
    Path("idea.py").write_text("def answer(question): return question.upper()")
    cli("rerun", "--candidate", "idea:answer", "--name", "idea", "--allow-unverified")
    cli("score")
    [record] = stored()
    assert record.candidates[0].output == "REFUND ORDER A."
    assert record.primary.scores["answer_relevance"] > 0


def test_the_logged_model_shows_whether_a_bare_closing_tag_ends_reasoning(load):
    messages = ASKED, {"role": "assistant", "content": "Hm.</think>Yes"}
    load(log("a.jsonl", line("1", messages, model="glm-4.7"), line("2", messages, model="gpt-4o")))
    assert {each.id: each.primary.output for each in stored()} == {"1": "Yes", "2": "Hm.</think>Yes"}


def test_the_conversation_shows_what_an_unknown_model_means_by_a_bare_closing_tag(load):
    said, mention = {"role": "assistant", "content": "Hm.</think>Yes"}, {"role": "user", "content": "Write </think>."}
    load(log("a.jsonl", line("1", (ASKED, said)), line("2", (mention, said))))
    assert {each.id: each.primary.output for each in stored()} == {"1": "Yes", "2": "Hm.</think>Yes"}
