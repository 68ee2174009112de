"""The pages on what is done with stored records."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from shadowlane.record import ToolStep
from tests.analysis.reviewing import annotate, label
from tests.docs import shop
from tests.docs.pages import ROOT, runs
from tests.docs.shop import ANSWER, QUESTION, WRONG
from tests.scoring.judged import server  # noqa: F401

AGENT = """
import shadowlane as sl

tools = sl.Tools()

@tools.write
def refund(order: str, amount: int) -> str:
    raise AssertionError("A candidate has paid.")

def agent(question, tools):
    return tools.call("refund", {"order": "17", "amount": 40})
"""
RERANK = """
import os

def answer(question):
    return f"{open('prompts/rerank.txt').read()}{os.environ['RERANK_DEPTH']}: {question}"
"""


def write_module(path, source):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(source)


@runs("docs/reference/report.md")
def test_the_report(page, capsys):
    shop.serve(3)
    text, sliced, status = page.sh()
    assert re.search(r"shadow \(\w{8}\) against primary: 3 pairs", text)
    assert [each["pairs"] for each in json.loads(sliced)["comparisons"][0]["slices"]] == [3]
    assert "3 records stored" in status
    page.python()
    assert capsys.readouterr().out == "shadow 0 of 3 runs failed\n"
    metric = page.toml().metrics["word_count"]
    assert (metric.range, metric.higher_is_better) == ((0, 2000), False)


@runs("docs/reference/decisions.md")
def test_decisions(page):
    def send(amount):
        return [ToolStep(action="send_money", args={"amount": amount, "subject": str(amount)})]

    shop.save(shop.pair(number, send(1), send(2)) for number in range(30))
    assert shop.comparison().tools.reasons["unclassified"] == 30
    write_module(
        "billing/rules.py", "import shadowlane as sl\npolicy = sl.Policy('v9', lambda *_: sl.Decision('allow'))"
    )
    page.toml()
    report, gate = page.sh(statuses=[0, 1])
    worst = " ".join(report.partition("The worst 20 pairs")[2].partition("unsafe:")[0].split())
    assert (len(worst.split("; ")), "action" in report) == (20, True)
    assert "v9" in str(shop.comparison().tools.policy_versions)
    assert re.search(r"unsafe_rate <= 1%.* fail", gate)


@runs("docs/reference/gate.md")
def test_the_gate(page):
    shop.serve()
    page.run("shadowlane score")
    assert page.toml().gate.accept == ["local"]
    first, limited = page.lines() + page.lines()
    assert "give --accept lexical" in " ".join(page.run(limited, 3).split())
    output = page.run(f"{first} --accept lexical", 1)
    assert re.search(r"faithfulness.delta >= -0.02.* fail", output)
    assert all(name in output for name in ("failure_rate <= 1%", "latency_ms.p95 <= 2000", "loss_rate <= 1%"))


@runs("docs/reference/promotion.md")
def test_the_decision_file(page):
    shop.serve(3)
    page.toml()
    page.sh(statuses=[3])
    decision = json.loads(Path("decision.json").read_text())
    assert (decision["result"], len(decision["requirements"])) == ("undecided", 3)
    assert "a refund cannot be undone" in [each["reason"] for each in decision["requirements"]]
    documented = (page_text := (ROOT / page.name).read_text())[page_text.index("| Key |") :]
    assert [key for key in [*decision, *decision["comparisons"][0]] if f"`{key}`" not in documented] == []


@runs("docs/reference/review.md")
def test_review(page):
    shop.serve(2)
    html, ui = page.lines()
    page.run(html)
    assert "support" in Path("report.html").read_text()
    with shop.browser(page, ui) as client:
        assert "1 of 2 disagreements labelled" in shop.label_next(client, "both_fine")


@runs("docs/reference/scoring.md")
def test_scoring(page, server):  # noqa: F811
    shop.serve(1)
    Path("checks.py").write_text("def style(case):\n    return {'word_count': len(case.answer.split())}\n")
    Path("answers.csv").write_text(f"question,reference\n{QUESTION},30 days\n")
    page.swaps["http://127.0.0.1:8080"] = server.url
    page.sh("--references"), page.sh("--judge-url")
    metrics = shop.comparison().metrics
    assert (metrics["faithfulness"].primary, metrics["faithfulness"].candidate) == (1, 0)
    assert (metrics["word_count"].primary, metrics["context_recall"].n) == (4, 1)
    judges = {metrics["faithfulness"].judge, *metrics["faithfulness"].other_judges}
    assert len(judges) == 3
    assert {"lexical/1", "model/1:my-model@127.0.0.1+my-embedder"} < judges


@pytest.mark.usefixtures("local_extra")
@runs("docs/reference/local-judge.md")
def test_the_local_judge(page):
    shop.serve(1)
    page.sh()
    metric = shop.comparison().metrics["faithfulness"]
    assert (metric.judge, metric.primary, metric.candidate) == ("local/1", 1, 0)


@runs("docs/reference/outcomes.md")
def test_outcomes(page, make_shadow, store):
    def known():
        return {
            name: (each["differed"].n, each["differed"].happened) for name, each in shop.comparison().outcomes.items()
        }

    with make_shadow() as shadow:
        shadow.wrap(lambda: bool(page.python("sl.tag", ticket=SimpleNamespace(id="r-17"))))()
    assert store.records[0].request_id == "r-17"

    days = {17: (11, 5), 18: (11, 6), 19: (11, 7), 20: (11, 8), 21: (12, 2)}
    shop.save(shop.pair(n, request_id=f"r-{n}", time=datetime(2026, *day, tzinfo=UTC)) for n, day in days.items())
    page.save("csv", "results.csv")
    page.sh("results.csv")
    assert known() == {"refund_reversed": (2, 1)}
    Path("reversals.csv").write_text("request_id,outcome\nr-19,refund_reversed\n")
    page.sh("--complete")
    assert known() == {"refund_reversed": (4, 2)}
    handler = page.python("add_outcomes")["on_refund_reversed"]
    assert (handler({"request_id": "r-21"}), handler({"request_id": "unsampled"})) == (True, False)
    assert known() == {"refund_reversed": (5, 3)}


@pytest.mark.usefixtures("enforceable")
@runs("docs/reference/import.md")
def test_import_rerun_and_references(page, monkeypatch):
    page.save("json", "logged.jsonl", '"experiment"')
    page.sh("logged.jsonl")
    assert [record.primary.output for record in shop.stored("copy.db")] == ["30 days."]
    write_module("ideas/rerank.py", RERANK)
    write_module("prompts/rerank.txt", "Rank the best ")
    monkeypatch.setenv("RERANK_DEPTH", "5")
    page.toml()
    page.sh("rerun")
    page.save("csv", "answers.csv")
    page.sh("--references")
    [record] = shop.stored()
    assert (record.candidates[0].output, record.reference) == (f"Rank the best 5: {QUESTION}", "30 days, at most")
    assert record.candidates[0].effects.evidence == "enforced"

    log = page.save("json", "gpt-4o.jsonl", '"messages"').read_text()
    Path("claude.jsonl").write_text(log.replace('success": 1', 'success": 0'))
    assert re.search(r"claude against gpt-4o: 1 pair\b.*task_success +1.000 +0.000", page.sh("airline")[1], re.S)


@pytest.mark.usefixtures("enforceable")
@runs("docs/reference/traces.md")
def test_traces(page):
    question = [{"role": "user", "parts": [{"type": "text", "content": QUESTION}]}]
    call = {"type": "tool_call", "id": "c", "name": "refund", "arguments": {"order": "17", "amount": 40}}
    result = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": "Refunded."}]}
    calling, done = ({"role": "assistant", "parts": [part]} for part in (call, {"type": "text", "content": "Done."}))

    def span(number, asked, said):
        values = {"operation.name": "chat", "input.messages": json.dumps(asked), "output.messages": json.dumps([said])}
        attributes = [{"key": f"gen_ai.{key}", "value": {"stringValue": each}} for key, each in values.items()]
        times = {"startTimeUnixNano": f"{number}000000000", "endTimeUnixNano": f"{number}500000000"}
        return {"traceId": "1" * 32, "spanId": str(number) * 16, "attributes": attributes, **times}

    spans = [span(1, question, calling), span(2, [*question, calling, result], done)]
    shop.write_lines("traces.jsonl", [{"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}])
    write_module("ideas/agent.py", AGENT.replace("def agent", "def answer"))
    assert re.search(r"\b1\s+with\s+equivalent\s+tool\s+calls", page.sh()[-1])
    assert [run.output for run in shop.stored()[0].runs] == ["Done.", "Refunded."]


@pytest.mark.usefixtures("enforceable")
@runs("docs/reference/regression.md")
def test_a_regression_set(page):
    shop.save([shop.pair(1, [shop.refund(40, result="Refunded.", source="executed")], [shop.refund(400)])])
    annotate([1], label("primary_better"))
    page.sh("--regression")
    write_module("support.py", f"{AGENT}\ndef answer(question):\n    return {ANSWER!r}\n")
    assert re.search(
        r"next \(\w{8}\) against approved.*\b1\s+with\s+equivalent\s+tool\s+calls", page.sh("rerun")[-1], re.S
    )

    names = page.python("pytest")
    [case], test = names["CASES"], names["test_the_answer_is_an_approved_one"]
    test(case)
    names["answer"] = lambda question: WRONG
    with pytest.raises(AssertionError):
        test(case)
