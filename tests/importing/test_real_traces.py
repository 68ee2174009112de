"""Traces that the real instrumentation libraries wrote, through the real OTLP encoder."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import ANY

import pytest

from tests.importing import frameworks, traced
from tests.importing.frameworks import EARLIER, KEY, PASSAGES, QUESTION, TOOLS
from tests.importing.test_logs import stored
from tests.importing.test_traces import imported
from tests.llm.provider import APIS, SECRET_THOUGHT, anthropic, chat, providing, responses, sse

REFUND = ("refund", {"order": "A", "amount": 5})
# By the model's name, the calls of each of its replies before the answer.
TURNS = {
    "agent": [[("lookup", {"order": "A"}), ("stock", {"item": "pen"})], [REFUND]],
    "repeat": [[REFUND], [REFUND]],
    "breaks": [[REFUND]],
    "mistaken": [[("lookup", {"order": "B"})]],
    "typed": [[("final_result", {"days": 30})]],
    "rag": [],
}
HANDOFFS = {
    frameworks.pydantic_agent: "ask_billing",
    frameworks.langchain_agent: "transfer_to_billing",
    frameworks.openai_agents: "transfer_to_billing",
    frameworks.openai_agents_on_responses: "transfer_to_billing",
    frameworks.llama_agent: "handoff",
}
HANDOFF = {"to_agent": "billing", "reason": "A refund."}


def answer(handler, seen):
    """The scripted reply, with the fields that the SDKs insist on."""
    model, sent = seen.json["model"], json.dumps(seen.json.get("messages") or seen.json["input"])
    turn = len(set(re.findall(rf"call-{model}-(\d)", sent)))
    if model == "desk":
        name = seen.json["tools"][0].get("function", seen.json["tools"][0])["name"]
        calls = [] if turn else [(name, HANDOFF if name == "handoff" else {})]
    else:
        calls = [*TURNS[model], []][turn]
    if model == "breaks" and not calls:
        return handler.whole(404, b'{"error": {"message": "No such model."}}')
    text = "" if calls else "Refunds take 30 days." if model == "rag" else "Done."
    write = APIS[seen.path.partition("?")[0]]
    ending = {chat: "tool_calls" if calls else "stop", anthropic: "tool_use" if calls else "end_turn"}.get(write)
    body, events = write(model, text, calls, ending)
    head = {"id": f"r-{model}-{turn}", "created": 1}
    if write is chat:
        body |= head | {"object": "chat.completion"}
        body["usage"]["total_tokens"] = 107
        body["choices"][0]["index"] = 0
        chunks = [
            json.loads(each[6:]) | head | {"model": model, "object": "chat.completion.chunk"} for each in events[:-1]
        ]
        # As with OpenAI, each call has a chunk of its own.
        made = chunks[0]["choices"][0]["delta"].pop("tool_calls")
        chunks[1:1] = [chunks[0] | {"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]} for call in made]
        # A stream has usage only if the request asks for it.
        chunks[-1]["usage"] = body["usage"] if seen.json.get("stream_options") else None
        events = sse(*chunks, "[DONE]")
    elif write is responses:
        body |= head | {"object": "response", "status": "completed", "tools": [], "created_at": 1}
        body |= {"tool_choice": "auto", "parallel_tool_calls": True}
        body["usage"] |= {"total_tokens": 107, "output_tokens_details": {"reasoning_tokens": 0}}
        body["usage"]["input_tokens_details"]["cache_write_tokens"] = 0
        body["output"][1] |= {"id": "m", "status": "completed"}
        events = sse({"type": "response.completed", "response": body, "sequence_number": 0})

    def with_own_ids(data):
        return re.sub(rb'"c(\d)"', rf'"call-{model}-{turn}-\1"'.encode(), data)

    if seen.json.get("stream"):
        return handler.stream(map(with_own_ids, events))
    return handler.whole(200, with_own_ids(json.dumps(body).encode()))


def produce(folder):
    with providing() as provider:
        provider.intercept = answer
        command = [sys.executable, "-m", traced.__name__, f"{provider.url}/v1"]
        env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=420)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.mark.timeout(540)
def test_real_traces_are_imported_and_rerun(tmp_path, cli, subtests):
    """One test, since each test process would otherwise load all the libraries again."""
    real = produce(tmp_path)
    assert SECRET_THOUGHT in (real / "pydantic-ai.plain.json").read_text()
    for setup in traced.SETUPS:
        for case in traced.cases_of(setup):
            with subtests.test(f"{setup}.{case}"):
                check_a_run_against_what_happened(real, setup, case)
    check_retrievals_and_hidden_content(real)
    check_that_a_primary_alone_is_enough_for_rerun(real, cli)


def check_a_run_against_what_happened(real, setup, case):
    name, options = f"{setup}.{case}", traced.CASES[case]
    [record], said = imported(real / f"{name}.json", experiment=name)
    run, model, raised = record.primary, options.get("model", "agent"), real / f"{name}.raised"
    assert record.input == {"question": QUESTION} | ({"history": EARLIER} if case == "history" else {})
    assert (record.subject, record.tags, run.contexts) == ("u1", {}, None)

    turns = TURNS.get(model) or [[(HANDOFFS[traced.SETUPS[setup][0]], ANY)], *TURNS["agent"]]
    made = [(turn, *call) for turn, calls in enumerate(turns) for call in calls]
    assert [(step.turn, step.action, step.args) for step in run.steps] == made
    assert not any(step.invalid for step in run.steps)
    if case == "tool-failure":
        # An application's own loop has no span for a tool, and its failure is the request's.
        error = run.error if traced.SETUPS[setup][0] is frameworks.openai_loop else run.steps[0].error
        assert re.search("No such order|Error details are redacted", error.message)
    else:
        for step in run.steps[case == "handoff" :]:
            result = TOOLS[step.action](**step.args)
            assert (step.source, step.error) == ("executed", None)
            assert step.result == result or json.loads(step.result) == result
    if case == "handoff":
        assert re.match('Done|Transferred|Agent billing is|{"assistant": "billing"}', run.steps[0].result)

    assert raised.exists() == (case == "failure") or case == "tool-failure", raised.read_text()
    assert (run.output, bool(run.error)) == ((None, True) if raised.exists() else ("Done.", False))
    if case == "failure":
        assert "No such model" in run.error.message or run.error.type in ("404", "NotFoundError")
    replies = len(turns) + (not raised.exists()) + (case == "handoff" and "pydantic" in setup)
    if run.usage or not options.get("stream"):  # A stream may report none.
        assert (run.usage.input_tokens, run.usage.output_tokens) == (100 * replies, 7 * replies)
    if case == "plain":
        assert run.usage.cached_input_tokens == (None if setup in ("genai-openai", "agents") else 270)
    assert run.models == (["desk", "agent"] if case == "handoff" else [model])
    assert run.latency_ms > 0
    assert "faithfulness cannot be scored" in said
    assert SECRET_THOUGHT not in repr(record)
    assert KEY not in repr(record)


def check_retrievals_and_hidden_content(real):
    [record], said = imported(real / "rag.json", experiment="rag")
    assert record.input == {"question": "How long do refunds take?"}
    assert (record.primary.output, record.primary.contexts) == ("Refunds take 30 days.", PASSAGES)
    assert "faithfulness" not in said

    for name in (
        "langchain.filtered",
        "langchain.filtered-stream",
        "llama-index.filtered",
        "llama-index.filtered-stream",
    ):
        [record], _ = imported(real / f"{name}.json", experiment=name)
        assert (record.input, record.tags) == ({"question": "How long do refunds take?"}, {}), name
        assert (record.primary.output, record.primary.contexts) == ("Refunds take 30 days.", PASSAGES[:1]), name

    [record], said = imported(real / "truncated.json", experiment="truncated")
    assert (record.input, record.primary.output) == ({"question": None}, None)
    assert record.tags == {"trace_content": "missing"}
    assert "max_content_bytes" in said

    for name in ("no-content", "hidden"):
        [record], said = imported(real / f"{name}.json", experiment=name)
        assert (record.input, record.primary.output) == ({"question": None}, None)
        assert record.primary.error is None
        assert record.primary.usage.input_tokens == 300
        assert all(step.args is None and step.source is None for step in record.primary.steps)
        assert "lack message content" in said

    [record], _ = imported(real / "structured.json", experiment="structured")
    assert (json.loads(record.primary.output), record.primary.steps) == ({"days": 30}, [])

    [record], _ = imported(real / "langchain.plain.json", real / "pydantic-ai.plain.json", experiment="paired")
    assert [run.name for run in record.runs] == ["langchain.plain", "pydantic-ai.plain"]


IDEA = """
import shadowlane as sl

tools = sl.Tools()

@tools.read
def lookup(order: str) -> dict: raise SystemExit

@tools.read
def stock(item: str) -> str: raise SystemExit

@tools.write
def refund(order: str, amount: int) -> str: raise SystemExit

def answer(question, tools):
    total, count = tools.call("lookup", {"order": "A"})["total"], tools.call("stock", {"item": "pen"})
    return [question, count, tools.call("refund", {"order": "A", "amount": total})]
"""


def check_that_a_primary_alone_is_enough_for_rerun(real, cli):
    names = *(f"{setup}.plain" for setup in traced.SETUPS), "no-content"
    Path("all.jsonl").write_text(
        "".join(json.dumps(json.loads((real / f"{n}.json").read_text())) + "\n" for n in names)
    )
    Path("idea.py").write_text(IDEA)
    Path("shadowlane.toml").write_text('[tools]\nread = ["lookup", "stock"]')
    assert (
        f"{len(names)} added"
        in cli("import", "--format", "otlp", "--experiment", "all", "--primary", "all.jsonl").stderr
    )
    done = cli(
        "rerun", "all", "--candidate", "idea:answer", "--name", "idea", "--tools", "idea:tools", "--allow-unverified"
    )
    assert "1 came from traces that lack message content" in done.stderr
    assert "had these runs already" not in done.stderr
    outputs = [run.output for record in stored("all") for run in record.candidates]
    assert outputs == [[QUESTION, "7", "refunded"]] * len(traced.SETUPS)
    [comparison] = json.loads(cli("report", "all", "--format", "json").stdout)["comparisons"]
    assert comparison["decisions"]["equivalent"] == len(traced.SETUPS)
