import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.examples.test_service import EXAMPLES, references, serving

pytestmark = [pytest.mark.processes, pytest.mark.usefixtures("enforceable")]

METRICS = ["answer_relevance", "context_precision", "context_recall", "faithfulness"]
NOT_WORSE = [word for metric in METRICS for word in ("--require", f"{metric}.delta >= -0.02")]


@pytest.fixture
def scored(shared_data, cli):
    """Serves every XQuAD question, scores both sides against XQuAD's answers, and gives the report's metrics."""

    def scored(candidate):
        path = shared_data / "xquad/xquad.en.json"
        with serving(2, SQUAD_FILE=str(path), CANDIDATE=candidate) as ask, ThreadPoolExecutor(8) as pool:
            list(pool.map(ask, [question for question, _ in references(path)]))
        Path("answers.jsonl").write_bytes(subprocess.check_output([sys.executable, EXAMPLES / "squad.py", path]))
        cli("score", "--references", "answers.jsonl")
        metrics = json.loads(cli("report", "--format", "json").stdout)["comparisons"][0]["metrics"]
        assert list(metrics) == METRICS
        assert all(metric["n"] > 900 for metric in metrics.values())
        return metrics

    return scored


def test_the_gate_rejects_a_crippled_retriever(scored, cli):
    metrics = scored("crippled")
    for metric in (metrics["context_recall"], metrics["context_precision"]):
        assert (metric["anytime_interval"][1] < 0, metric["withheld"]) == (True, ["proxy"])
    cli("gate", *NOT_WORSE, "--accept", "lexical", status=1)


def test_no_winner_is_named_between_identical_pipelines(scored, cli):
    assert {(metric["delta"], metric["verdict"]) for metric in scored("identical").values()} == {(0, "undecided")}
    accept = ["--accept", "lexical"]
    cli("gate", *NOT_WORSE, *accept)
    cli("gate", "--require", "context_recall.delta > 0", *accept, status=3)

    report = cli("report", "--format", "json").stdout
    cli("import", "-", "--store", "copy.db", input=cli("export", "--all").stdout)
    assert cli("report", "--format", "json", "--store", "copy.db").stdout == report
