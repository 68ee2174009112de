"""Traces that the real instrumentation libraries wrote, through the real OTLP encoder."""

import json
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.importing import traced
from tests.importing.test_logs import stored
from tests.importing.test_traces import imported
from tests.llm.provider import SECRET_THOUGHT, Handler, Server, chat

TURNS = [[("lookup", {"order": "A"}), ("stock", {"item": "pen"})], [("refund", {"order": "A", "amount": 5})], []]


def answer(handler, seen):
    model, turn = seen.json["model"], sum(each["role"] == "assistant" for each in seen.json["messages"])
    if model == "missing":
        return handler.whole(404, b'{"error": {"message": "No such model."}}')
    calls = TURNS[turn] if model == "agent" else [("final_result", {"days": 30})] if model == "typed" else []
    body, _ = chat(model, "" if calls else "Done." if model == "agent" else "Refunds take 30 days.", calls)
    body |= {"id": f"r{turn}", "object": "chat.completion", "created": 1}
    body["usage"]["total_tokens"] = 107
    body["choices"][0] |= {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    return handler.whole(200, json.dumps(body).encode())


def produce(folder):
    with Server(("127.0.0.1", 0), Handler) as server:
        server.provider = SimpleNamespace(seen=[], intercept=answer)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        command = [sys.executable, traced.__file__, f"http://127.0.0.1:{server.server_port}/v1"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=140)
        server.shutdown()
    assert done.returncode == 0, done.stderr
    return folder


@pytest.mark.timeout(300)
def test_real_traces_are_imported_and_rerun(tmp_path, cli):
    """One test, since each test process would otherwise load all the libraries again."""
    real = produce(tmp_path)
    check_that_every_library_gives_the_same_run(real)
    check_retrievals_failures_and_hidden_content(real)
    check_that_a_primary_alone_is_enough_for_rerun(real, cli)


def check_that_every_library_gives_the_same_run(real):
    for name in ("pydantic-ai", "genai-openai", "openinference-openai", "langchain", "nested", "side-by-side"):
        [record], said = imported(real / f"{name}.json", experiment=name)
        run = record.primary
        assert (record.input, record.subject) == ({"question": traced.QUESTION}, "u1"), name
        assert (run.output, run.error, run.models, run.contexts) == ("Done.", None, ["agent"], None), name
        assert (run.usage.input_tokens, run.usage.output_tokens) == (300, 21), name
        assert run.usage.cached_input_tokens == (None if name == "genai-openai" else 270), name
        made = [(turn, *call) for turn, calls in enumerate(TURNS) for call in calls]
        assert [(step.turn, step.action, step.args) for step in run.steps] == made, name
        assert [json.loads(run.steps[0].result), *(step.result for step in run.steps[1:])] == [
            traced.lookup("A"),
            "7",
            "refunded",
        ], name
        assert run.latency_ms > 0
        assert "faithfulness cannot be scored" in said
        assert "message content" not in said
        assert SECRET_THOUGHT not in repr(record)
        assert traced.KEY not in repr(record)
    assert SECRET_THOUGHT in (real / "pydantic-ai.json").read_text()


def check_retrievals_failures_and_hidden_content(real):
    [record], said = imported(real / "rag.json", experiment="rag")
    assert record.input == {"question": "How long do refunds take?"}
    assert (record.primary.output, record.primary.contexts) == ("Refunds take 30 days.", traced.PASSAGES)
    assert "faithfulness" not in said

    for name in ("genai-openai-failed", "openinference-openai-failed"):
        [record], _ = imported(real / f"{name}.json", experiment=name)
        assert (record.primary.error.type, record.primary.output, record.primary.usage) == ("NotFoundError", None, None)

    for name in ("no-content", "hidden"):
        [record], said = imported(real / f"{name}.json", experiment=name)
        assert (record.input, record.primary.output) == ({"question": None}, None)
        assert record.primary.usage.input_tokens == 300
        assert all(step.args is None and step.source is None for step in record.primary.steps)
        assert "lack message content" in said

    [record], _ = imported(real / "structured.json", experiment="structured")
    assert (json.loads(record.primary.output), record.primary.steps) == ({"days": 30}, [])

    [record], _ = imported(real / "langchain.json", real / "pydantic-ai.json", experiment="paired")
    assert [run.name for run in record.runs] == ["langchain", "pydantic-ai"]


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
    names = "pydantic-ai", "genai-openai", "openinference-openai", "langchain", "no-content"
    Path("all.jsonl").write_text(
        "".join(json.dumps(json.loads((real / f"{n}.json").read_text())) + "\n" for n in names)
    )
    Path("idea.py").write_text(IDEA)
    Path("shadowlane.toml").write_text('[tools]\nread = ["lookup", "stock"]')
    assert "5 added" in cli("import", "--format", "otlp", "--experiment", "all", "--primary", "all.jsonl").stderr
    done = cli(
        "rerun", "all", "--candidate", "idea:answer", "--name", "idea", "--tools", "idea:tools", "--allow-unverified"
    )
    assert "1 came from traces that lack message content" in done.stderr
    assert "had these runs already" not in done.stderr
    outputs = [run.output for record in stored("all") for run in record.candidates]
    assert outputs == [[traced.QUESTION, "7", "refunded"]] * 4
    [comparison] = json.loads(cli("report", "all", "--format", "json").stdout)["comparisons"]
    assert comparison["decisions"]["equivalent"] == 4
