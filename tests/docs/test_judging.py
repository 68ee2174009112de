import json
from pathlib import Path

from tests.docs import shop
from tests.docs.pages import ROOT, runs
from tests.scoring.judged import server  # noqa: F401


@runs("docs/reference/judging.md")
def test_judging(page, server, monkeypatch):  # noqa: F811
    shop.serve(2)
    page.sh("--pairwise")
    assert shop.comparison().metrics["preference"].pairwise.losses == 2
    page.toml("[judges.polite]")
    page.sh("shadowlane score")
    assert {"polite", "concise", "grounded"} < shop.comparison().metrics.keys()
    shop.serve(2)
    page.sh("--budget-usd")
    assert shop.comparison().metrics["preference"].n == 4
    page.swaps["http://127.0.0.1:8080"] = server.url
    page.toml("[score]")
    Path("checks.py").write_text("def style(case):\n    return 1\n")
    assert page.run("shadowlane score") == ""
    assert server.calls[-1].body["model"] == "my-model"
    (folder := Path("LLMBar/Dataset/LLMBar/Natural")).mkdir(parents=True)
    pair = {"input": "How long?", "output_1": "30 days.", "output_2": "Never.", "label": 1}
    (folder / "dataset.json").write_text(json.dumps([pair]))
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=":")
    [printed] = page.sh("benchmarks")
    assert "natural 1 1 100%" in " ".join(printed.split())
