import re
from pathlib import Path

import pytest

from shadowlane.record import Error, Run
from tests.scoring.judged import record

MANUAL = Path(__file__).parents[2] / "docs/scoring.md"


def results(sql, target):
    return [entry for stored in sql.bodies("faq") for entry in stored.scores_by_judge.get(f"scorer/{target}", [])]


@pytest.fixture(autouse=True)
def no_stale_bytecode(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def test_the_scorers_in_the_manual_work(sql, cli):
    Path("checks.py").write_text(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    sql.save([record(0, "30 days [1]", "Soon", reference="30 Days"), record(1, "Soon")])
    cli("score", "--scorer", "checks:holds_reference", "--scorer", "checks:style")
    assert [entry["holds_reference"] for entry in results(sql, "checks:holds_reference")] == [1, 0, "unknown"]
    assert results(sql, "checks:style")[0] == {"cites": 1, "word_count": 3}


def test_any_output_is_scored_and_a_bad_result_costs_only_that_run(sql, cli):
    Path("mine.py").write_text(
        "import sys, numpy\n"
        "def size(case):\n"
        "    assert case.answer is None and case.input.pop('question') == case.question\n"
        "    return eval(case.output['code'])\n"
    )
    expected = {
        "numpy.float32(0.5)": 0.5,
        "numpy.True_": 1,
        "{}['private']": "scorer_error",
        "sys.exit()": "scorer_error",
        "float('nan')": "not_finite",
        "-float('inf')": "not_finite",
        "10**400": "not_finite",
        "1e308": 1e308,
        "type('Tensor', (), {'__float__': lambda _: [][0]})()": "not_a_number",
        "'0.5'": "not_a_number",
        "numpy.ones(2)": "not_a_number",
        "None": "unknown",
    }
    failed = record(1).replace(primary=Run(name="primary", error=Error("TimeoutError")))
    sql.save([record(0, *({"code": code, "language": "Python"} for code in expected)), failed])
    printed = cli("score", "--scorer", "mine:size").stderr
    assert results(sql, "mine:size") == [{"size": result} for result in [*expected.values(), "failed"]]
    assert "KeyError at" in printed
    assert "private" not in printed


def test_a_mended_scorer_gets_the_runs_that_it_failed_and_rescore_gets_all(sql, cli):
    sql.save([record(0, "", "ab")])
    Path("mine.py").write_text("def f(case): return {'a': 1 / len(case.answer)}")
    cli("score", "--scorer", "mine:f")
    assert results(sql, "mine:f") == [{"a": "scorer_error"}, {"a": 0.5}]
    Path("mine.py").write_text("def f(case): return {'a': 1}")
    cli("score", "--scorer", "mine:f")
    assert results(sql, "mine:f") == [{"a": 1}, {"a": 0.5}]
    assert "0 scored, 0 unscored, 4 judged before" in cli("score", "--scorer", "mine:f", "--rescore").stderr
    assert results(sql, "mine:f") == [{"a": 1}, {"a": 1}]


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("faithfulness", "def faithfulness(case): return 1", "built-in 'faithfulness'"),
        ("f", "def f(case): return {'context_recall': 1}", "built-in 'context_recall'"),
        ("f", "def f(case): return {3: 1}", "names a metric 3"),
        ("f", "def f(question, answer): return 1", "one argument"),
        ("f", "async def f(case): return 1", "not async"),
        ("g", "def f(case): return 1", "Cannot import 'mine:g'"),
    ],
)
def test_a_scorer_that_cannot_work_is_refused_with_the_cause(sql, cli, name, source, message):
    sql.save([record()])
    Path("mine.py").write_text(source)
    assert message in cli("score", "--scorer", f"mine:{name}", status=2).stderr
    assert next(sql.bodies("faq")).scores_by_judge == {}
