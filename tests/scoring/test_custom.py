import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from shadowlane.record import ApprovedRun, Error, ModelCall, Run
from tests.analysis.seeding import BOOM, write
from tests.promises import eventually
from tests.scoring.judged import record

MANUAL = Path(__file__).parents[2] / "docs/reference/scorers.md"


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
    assert (
        "Gave 0 scores, one for each run and metric. Skipped 4 judged before.\n"
        in cli("score", "--scorer", "mine:f", "--rescore").stderr
    )
    assert results(sql, "mine:f") == [{"a": 1}, {"a": 1}]


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("faithfulness", "def faithfulness(case): return 1", "built-in 'faithfulness'"),
        ("f", "def f(case): return {'context_recall': 1}", "built-in 'context_recall'"),
        ("f", "def f(case): return {3: 1}", "names a metric 3"),
        ("f", "def f(question, answer): return 1", "one argument"),
        ("f", "f = 5", "must be a function"),
        ("g", "def f(case): return 1", "Cannot import 'mine:g'"),
    ],
)
def test_a_scorer_that_cannot_work_is_refused_with_the_cause(sql, cli, name, source, message):
    sql.save([record()])
    Path("mine.py").write_text(source)
    assert message in cli("score", "--scorer", f"mine:{name}", status=2).stderr
    assert next(sql.bodies("faq")).scores_by_judge == {}


def test_a_scorer_sees_the_calls_the_tags_and_the_primary_and_can_alter_none_of_them(sql, cli):
    Path("mine.py").write_text(
        "def f(case):\n"
        "    return {\n"
        "        'more': case.steps.pop().args.pop('amount') - case.primary.steps.pop().args.pop('amount'),\n"
        "        'same': case.output.pop('answer') == case.primary.output.pop('answer') == case.primary_answer,\n"
        "        'contexts': case.contexts.pop() == case.primary.contexts.pop(),\n"
        "        'plan': int(case.tags.pop('plan')),\n"
        "        'own': case.is_primary,\n"
        "    }\n"
    )
    made = record(0, *({"answer": each} for each in "aba"))
    first, *others = (run.replace(steps=[write(amount=5 + at)]) for at, run in enumerate(made.runs))
    sql.save([made.replace(primary=first, candidates=others, tags={"plan": "3"})])
    before = next(sql.bodies("faq")).value
    cli("score", "--scorer", "mine:f")
    assert [list(each.values()) for each in results(sql, "mine:f")] == [
        [0, 1, 1, 3, 1],
        [1, 0, 1, 3, 0],
        [2, 1, 1, 3, 0],
    ]
    assert next(sql.bodies("faq")).value == before


@pytest.mark.parametrize(
    ("fields", "amount"),
    [
        ({"model_calls": [ModelCall(api="chat", proposals=[write(amount=5)])]}, 5),
        ({"steps": [write(amount=500)], "approved_runs": []}, 0),
        (
            {
                "steps": [write(amount=500)],
                "approved_runs": [ApprovedRun([write(amount=9)], "new_write"), ApprovedRun([write(amount=7)])],
            },
            7,
        ),
    ],
)
def test_the_primarys_steps_are_its_models_proposals_or_the_approved_ones(sql, cli, fields, amount):
    Path("mine.py").write_text(
        "def f(case): return sum(step.args['amount'] for step in case.primary.steps + case.steps)"
    )
    sql.save([record(0, "a", "b").replace(primary=Run(name="primary", **fields))])
    cli("score", "--scorer", "mine:f")
    assert results(sql, "mine:f") == [{"f": 2 * amount}, {"f": amount}]


def test_a_failed_primary_has_no_answer_to_compare_with(sql, cli):
    Path("mine.py").write_text("def f(case): return case.primary_answer is None and case.primary.error is not None")
    sql.save([record(0, "a", "b").replace(primary=Run(name="primary", output="cut o", error=BOOM))])
    cli("score", "--scorer", "mine:f")
    assert results(sql, "mine:f") == [{"f": "failed"}, {"f": 1}]


def test_async_scorers_share_one_loop_and_one_connection_beside_a_scorer_with_its_own_loop(sql, cli):
    Path("mine.py").write_text(
        "import asyncio, socket\n"
        "at_import, ends = asyncio.get_event_loop(), []\n"
        "async def first(case):\n"
        "    assert asyncio.get_running_loop() is at_import\n"
        "    if not ends:\n"
        "        ends.extend([await asyncio.open_connection(sock=each) for each in socket.socketpair()])\n"
        "    ends[0][1].write(case.answer.encode() + b'\\n')\n"
        "    return len((await ends[1][0].readline()).strip())\n"
        "def own_loop(case): return asyncio.run(asyncio.sleep(0, len(case.answer)))\n"
        "def wrapped(case): return first(case)\n"
    )
    sql.save([record(0, "a", "bb"), record(1, "ccc")])
    names = "first", "own_loop", "wrapped"
    done = cli("score", *(word for name in names for word in ("--scorer", f"mine:{name}")), process=True)
    for name in names:
        assert results(sql, f"mine:{name}") == [{name: 1}, {name: 2}, {name: 3}]
    assert "Traceback" not in done.stderr


def test_an_async_scorer_that_fails_costs_only_that_run(sql, cli):
    Path("mine.py").write_text(
        "import asyncio, sys\n"
        "def cancelled(): raise asyncio.CancelledError\n"
        "async def f(case):\n"
        "    found = eval(case.answer)\n"
        "    await asyncio.sleep(0)\n"
        "    return found\n"
    )
    failures = "1 / 0", "sys.exit()", "cancelled()", "asyncio.current_task().cancel()"
    sql.save([record(0, *(code for failure in failures for code in (failure, "1")))])
    assert "ZeroDivisionError at" in cli("score", "--scorer", "mine:f").stderr
    assert results(sql, "mine:f") == [{"f": "scorer_error"}, {"f": 1}] * len(failures)


@pytest.mark.processes
@pytest.mark.parametrize(("busy", "then"), [(0, "raise"), (0, "return 0"), (0, "raise ValueError"), (0.5, "raise")])
def test_ctrl_c_cancels_an_async_scorer_and_keeps_the_scores_so_far(sql, busy, then):
    Path("mine.py").write_text(
        "import asyncio, pathlib, time\n"
        "async def f(case):\n"
        "    if case.answer == 'quick':\n"
        "        return 1\n"
        "    f.background = asyncio.create_task(asyncio.sleep(600))\n"
        "    try:\n"
        "        pathlib.Path('waiting').touch()\n"
        f"        time.sleep({busy})\n"  # Ctrl-C then comes while the scorer's own code runs.
        "        await asyncio.sleep(600)\n"
        "    except asyncio.CancelledError:\n"
        "        await asyncio.sleep(0)\n"
        "        pathlib.Path('cleaned').touch()\n"
        f"        {then}\n"
    )
    sql.save([record(0, "quick"), record(1, "slow"), record(2, "quick")])
    # A shell starts a job in the background with Ctrl-C ignored.
    start = "import signal; signal.signal(2, signal.default_int_handler); from shadowlane.cli import main; main()"
    command = [sys.executable, "-c", start, "score", "--scorer", "mine:f"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            eventually(lambda: Path("waiting").exists() or process.poll() is not None, 60)
            process.send_signal(signal.SIGINT)
            said = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert (process.returncode, Path("cleaned").exists()) == (130, True), said
    assert said.rstrip().endswith("run the same command to go on.")
    assert results(sql, "mine:f") == [{"f": 1}]
