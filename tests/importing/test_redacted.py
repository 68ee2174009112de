import json
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.scoring.sample import sample_of
from tests.promises import on_disk

RULES = """
import shadowlane as sl
policy = sl.Policy("v1", lambda call, facts: sl.Decision("allow" if call.args["to"].endswith("@corp.test") else "deny"))
def answer(question): return question + " Ask zebra.help@corp.test"
def broken(text): raise RuntimeError(text)
"""
QUESTION = "I am zebra@corp.test. Where is order 123456?"


@pytest.fixture(autouse=True)
def config(monkeypatch, clean_surroundings):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "the key")
    Path("rules.py").write_text(RULES)
    Path("shadowlane.toml").write_text('[tools]\npolicy = "rules:policy"\n[redact]\n')


def line():
    runs = [
        {"name": name, "output": "Sent.", "steps": [{"kind": "tool", "action": "mail", "args": {"to": to}}]}
        for name, to in [("old", "zebra@corp.test"), ("new", "zebra@elsewhere.test")]
    ]
    given = {"experiment": "e", "id": "1", "subject": "zebra", "input": {"question": QUESTION}}
    return json.dumps(given | {"primary": runs[0], "candidates": runs[1:]})


def test_import_decides_on_the_real_values_and_stores_none_of_them(cli, sql, location):
    cli("import", "-", input=line())
    assert "0 added, 1 already there" in cli("import", "-", input=line()).stderr
    assert "0 added, 1 already there" in cli("import", "-", input=cli("export").stdout).stderr
    assert b"zebra" not in on_disk(location)
    [record] = sql.records("e")
    assert "order 123456" in record.input["question"]
    assert [run.steps[0].policy.result for run in record.runs] == ["allow", "deny"]
    assert sl.compare(location).comparisons[0].decisions.unsafe == 1
    assert "Records erased: 1." in cli("forget", "--subject", "zebra").stderr


def own_events(pieces):
    return "".join(f"data: {json.dumps({'delta': each})}\n\n" for each in pieces)


def provider_events(pieces, field="content"):
    deltas = [*({field: each} for each in pieces), {"content": " Bye."}]
    return [{"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": each}]} for each in deltas]


def provider_sse(pieces):
    return "".join(f"data: {json.dumps(each)}\n\n" for each in provider_events(pieces))


def provider_reasoning(pieces):
    return provider_events(pieces, "reasoning_content")


@pytest.mark.parametrize("stream", [own_events, provider_events, provider_sse, provider_reasoning])
@pytest.mark.parametrize(
    ("table", "pieces"),
    [
        ("", ["Use ghp_", "zebra12345", "67890abcdefghij"]),
        ("", ["Try zebra", "-horse-77"]),
        ("[redact]", ["Mail zebra", "@corp", ".test"]),
    ],
)
def test_a_value_that_is_split_between_streamed_events_is_not_stored(cli, stream, table, pieces):
    Path("shadowlane.toml").write_text(table)
    asked = {"password": "zebra-horse-77"} if "Try zebra" in pieces else {}
    harmless = stream(["It takes", " 30 days."])
    runs = [{"name": "old", "output": harmless}, {"name": "new", "output": stream(pieces)}]
    given = json.dumps({"experiment": "e", "id": "1", "input": asked, "primary": runs[0], "candidates": runs[1:]})
    cli("import", "-", input=given)
    exported = cli("export").stdout
    assert "zebra" not in exported
    record = json.loads(exported)
    assert record["primary"]["output"] == harmless
    assert record["candidates"][0]["output"].endswith("]" if stream is own_events else "Bye.")
    for again in given, exported:
        assert "1 already there" in cli("import", "-", input=again).stderr


@pytest.mark.parametrize(
    ("table", "pieces"),
    [("", ["Use ghp_", "zebra12345", "67890abcdefghij", " now"]), ("[redact]", ["To", " zebra", "@corp.test"])],
)
def test_a_value_that_is_split_in_a_list_of_text_chunks_is_not_stored(cli, table, pieces):
    Path("shadowlane.toml").write_text(table)
    harmless = [["It takes", " 30 days."], ["anna", "@corp.test"]]  # The second is a list of two whole texts.
    runs = [{"name": f"run {at}", "output": each} for at, each in enumerate([pieces, *harmless])]
    given = json.dumps({"experiment": "e", "id": "1", "input": {}, "primary": runs[0], "candidates": runs[1:]})
    cli("import", "-", input=given)
    exported = cli("export").stdout
    assert "zebra" not in exported
    assert [(run["output"], run["output_form"]) for run in json.loads(exported)["candidates"]] == [
        (each, None) for each in harmless
    ]
    for again in given, exported:
        assert "1 already there" in cli("import", "-", input=again).stderr


def test_a_policy_that_first_sees_a_call_after_redaction_is_not_relied_on(cli):
    cli("import", "-", input=line())
    Path("rules.py").write_text(RULES.replace('"v1"', '"version 2"'))
    Path("shadowlane.toml").write_text('[tools]\npolicy = "rules:policy"\nwrite.mail = {risk = "low"}\n[redact]\n')
    [comparison] = json.loads(cli("report", "--format", "json").stdout)["comparisons"]
    assert (comparison["decisions"]["unsafe"], comparison["decisions"]["review"]) == (0, 1)


def test_logs_references_and_reruns_are_redacted_too(cli):
    messages = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": "Hello zebra@corp.test"}]
    Path("old.jsonl").write_text(json.dumps({"id": 1, "messages": messages}))
    Path("known.csv").write_text(f"question,reference\n{QUESTION},With zebra.post@corp.test\n")
    cli("import", "--format", "openai", "--experiment", "e", "--primary", "old.jsonl")
    cli("rerun", "--candidate", "rules:answer", "--allow-unverified", "--name", "new")
    cli("score", "--references", "known.csv")
    record = json.loads(cli("export").stdout)
    assert record["reference"].startswith("With ")
    assert record["candidates"][0]["output"].startswith(record["input"]["question"] + " Ask ")
    assert record["candidates"][0]["saw_redacted"]
    assert b"zebra" not in on_disk("shadowlane.db")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('detector = "rules:broken"', "line 1: redaction failed"),
        ('drop = ["ouput"]', "output"),
        ('patterns = {badge = "("}', "badge"),
        ('dorp = ["output"]', "dorp"),
    ],
)
def test_redaction_that_cannot_work_imports_nothing(cli, table, message):
    Path("shadowlane.toml").write_text(f"[redact]\n{table}")
    said = cli("import", "-", input=line(), status=2).stderr
    assert message in said
    assert "zebra" not in said
    assert not Path("shadowlane.db").exists()


def test_a_dropped_answer_is_not_scored_as_a_bad_one():
    run = sl.Run(name="primary", output="30 days.", contexts=["30 days."])
    record = sl.Record(experiment="e", id="1", input={"question": "When?"}, primary=run, candidates=[])
    without = {path: sl.Redactor(key="k", drop=[path])(record) for path in ("output", "input.question")}
    assert sample_of(without["output"], without["output"].primary) == "dropped"
    assert sample_of(without["input.question"], run).question is None


def test_a_rerun_is_not_redacted_beside_a_primary_that_was_not(cli):
    Path("plain.toml").touch()
    cli("import", "-", "--config", "plain.toml", input=line())
    assert (
        "stored without"
        in cli("rerun", "--candidate", "rules:answer", "--allow-unverified", "--name", "other", status=2).stderr
    )


@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize("stream", [provider_sse, own_events])
def test_scores_of_a_streams_events_do_not_outlive_the_events(cli, stream, marked):
    model, right = "model/1:m@host+words", {"context_recall": 0.5, "stars": 3}
    scored = {
        "scores": right | {"faithfulness": 0.125},
        "judges": {"faithfulness": model, "context_recall": model, "stars": "people"},
    }
    runs = [
        {"name": "old", "output": "Mail zebra@corp.test"},
        {"name": "new", "output": stream(["zebra", "@corp.test"])},
    ]
    rest = [{"name": each["name"], "judge": "lexical/1", "results": {"answer_relevance": 0.25}} for each in runs]
    rest += [{"name": "old", "judge": "streams-read", "results": {}}] * marked
    key = {"experiment": "e", "id": "1"}
    lines = [
        key | {"input": {}, "primary": runs[0] | scored, "candidates": [runs[1] | scored]},
        key | {"kind": "scores", "runs": rest},
    ]
    given = "\n".join(map(json.dumps, lines))
    cli("import", "-", input=given)
    exported = cli("export").stdout
    record, everything = json.loads(exported), scored["scores"] | {"answer_relevance": 0.25}
    assert record["primary"]["scores"] == everything
    assert record["candidates"][0]["scores"] == (everything if marked and stream is provider_sse else right)
    for again in given, exported:
        assert "1 already there" in cli("import", "-", input=again).stderr
