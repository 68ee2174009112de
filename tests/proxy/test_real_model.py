import csv
import json
from pathlib import Path

from tests.llm.clients import APIS, ask, client_for

SLOW = "--concurrency", 1, "--drain-timeout", 55


def limit(api, tokens):
    return {"max_output_tokens" if api == "responses" else "max_tokens": tokens}


def test_the_official_sdks_work_through_the_proxy_against_llama_server(start_proxy, llama_url):
    proxy = start_proxy(f"{llama_url}/v1", *SLOW)
    said = [
        ask(client_for(api, proxy.url), api, f"Count to {n}.", stream=stream, **limit(api, 6))
        for n, (api, stream) in enumerate(((api, stream) for api in APIS for stream in (False, True)), start=3)
    ]
    ledger, records = proxy.stop()
    assert (ledger.processed, all(said)) == (6, True)
    assert [record["primary"]["output"] for record in records] == said
    for record in records:
        [run] = record["candidates"]
        assert (run["error"], bool(run["output"]), run["cost_usd"]) == (None, True, None)
        assert 0 < run["usage"]["output_tokens"] <= 6
        assert run["usage"]["input_tokens"] > 0
    # The streamed Chat Completion has no `usage`, since the caller did not ask for it. Its counts are in `timings`.
    [tokens] = {record["primary"]["usage"]["input_tokens"] for record in records}
    assert tokens > 0


def test_the_report_compares_two_system_prompts_on_xquad(start_proxy, llama_url, shared_data, cli):
    [article, *_] = json.loads((shared_data / "xquad/xquad.en.json").read_text(encoding="utf-8"))["data"]
    paragraph = min(article["paragraphs"], key=lambda each: len(each["context"]))
    references = {each["question"]: each["answers"][0]["text"] for each in paragraph["qas"][:5]}
    with Path("references.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("question", "reference"), *references.items()])
    Path("brief.txt").write_text("Answer in three words at most, and never explain anything at all to anybody.\n")
    Path("exact.py").write_text("def found(sample):\n    return float(sample.reference in sample.answer)\n")
    proxy = start_proxy(llama_url, "--candidate-instructions", "brief.txt", *SLOW, model=None)
    for question in references:
        history = [("system", "Answer."), ("system", paragraph["context"]), ("user", question)]
        messages = [{"role": role, "content": text} for role, text in history]
        assert ask(client_for("chat", proxy.url), "chat", "", messages=messages, max_tokens=8)
    proxy.stop()
    cli("score", "--references", "references.csv", "--scorer", "exact:found")
    [found] = json.loads(cli("report", "--format", "json").stdout)["comparisons"]
    assert (found["pairs"], found["failures"], found["evidence"]) == (5, {"primary": 0, "candidate": 0}, {"no_code": 5})
    assert found["input_tokens"]["candidate"] > found["input_tokens"]["primary"]
    assert found["disagreements"]["changed_output_rate"]["candidate"] > 0
    assert (found["metrics"]["found"]["n"], found["metrics"]["found"]["verdict"]) == (5, "undecided")
