"""What a report opens with, and what it keeps for --all."""

import json
import re
import shlex
from datetime import UTC, datetime
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from shadowlane.cli.report import _arguments
from shadowlane.record import Effects
from tests.analysis.reviewing import annotate, clearance, invoke
from tests.analysis.seeding import BOOM, STORE, primary, process, read, record, run, seed, steps, write
from tests.web.reading import text

SAFE = {"effects": Effects("enforced")}


def require(*requirements, path="shadowlane.toml"):
    Path(path).write_text(f"[gate]\nrequire = {json.dumps(requirements)}")


def scored(before, after, name="shadow", **more):
    return record(primary(scores={"good": before}), run(name, scores={"good": after}, **SAFE, **more))


def said(*more):
    done = invoke("report", *more)
    assert done.exit_code == 0, done.output
    return " ".join(done.stdout.split())


def answer(*more):
    return said(*more).partition("Ledger of")[0]


def refunding(n):
    calls = [write(risk="high", amount=2 if n < 2 else 1)]
    return record(primary(steps=steps([write(risk="high", amount=1)])), run(steps=steps(calls), **SAFE))


def judged(judge):
    return record(primary(score=0.2, judge=judge, output="a"), run(score=0.9, judge=judge, output="b", **SAFE))


STATES = {
    "nothing": lambda n: record(primary(), run(**SAFE)),
    "better": lambda n: scored(0.2, 0.9),
    "worse": lambda n: scored(0.9, 0.2),
    "close": lambda n: scored(0.5, 0.2 + n % 2 * 0.66),
    "failing": lambda n: record(primary(), run(error=BOOM, **SAFE)),
    "unsafe": refunding,
    "proxy": lambda n: judged("lexical/1"),
    "model": lambda n: judged("some-model"),
}


@pytest.mark.parametrize(
    ("state", "requirement", "step"),
    [
        ("nothing", None, "Score both sides: shadowlane score"),
        ("nothing", "faithfulness.delta >= 0", "Score for faithfulness.delta."),
        ("proxy", None, "A rough judge gives no verdict"),
        ("proxy", "faithfulness.delta >= 0", "See why the gate is undecided"),
        ("model", None, "Label the disagreements in blind review. shadowlane ui"),
        ("model", "preference_rate.delta >= 0", "Label the disagreements"),
        ("close", None, r"Wait for about [\d,]+ more pairs."),
        ("close", "good.delta >= 0", r"Wait for about [\d,]+ more pairs."),
        ("better", None, r"List what must hold under \[gate\]"),
        ("better", "good.delta >= 0", "Start a small rollout."),
        ("worse", None, "Reject this version or fix it, unless its loss on good"),
        ("worse", "good.delta >= 0", "Reject this version."),
        ("failing", None, "Fix the candidate's failures"),
        ("unsafe", None, "Read the 2 unsafe pairs."),
        ("unsafe", "failure_rate <= 50%", "Read the 2 unsafe pairs."),
    ],
)
def test_the_gates_own_result_comes_first_and_the_next_step_fits(state, requirement, step):
    seed(map(STATES[state], range(60)))
    if requirement:
        require(requirement)
    opening = answer()
    assert re.search(f"Next: {step}", opening), opening
    assert opening.count("Next") == 1
    assert opening.startswith(invoke("gate").stdout.splitlines()[0] if requirement else "In 60 pairs")


def test_every_format_has_the_answer_before_the_ledger():
    seed(scored(0.9, 0.2) for _ in range(60))
    require("good.delta >= 0")
    markdown = MarkdownIt().render(invoke("report", "--format", "markdown").stdout)
    pages = [invoke("report", "--format", "html", *more).stdout for more in ([], ["--no-text"])]
    for shown in (said(), text(f"<main>{markdown}</main>".encode()), *(text(each.encode()) for each in pages)):
        parts = "Gate failed", "Better: nothing is proven.", "Worse: good from 0.900 to 0.200, -0.700 [", "Next: Reject"
        places = [shown.index(each) for each in (*parts, "No process has counted")]
        assert places == sorted(places)


@pytest.mark.parametrize("requirement", ["godo.delta >= 0", "good.delta is fine", "failure_rate <= 5"])
def test_a_requirement_that_the_gate_refuses_does_not_cost_the_report(cli, requirement):
    seed(scored(0.2, 0.9) for _ in range(60))
    require(requirement)
    reason = " ".join(cli("gate", status=2).stderr.split())[-60:]
    assert reason in answer()
    assert "Better: good" in answer()
    assert "Next: Correct the requirement" in answer()
    assert "Gate not run" in cli("report", "--format", "html", "--no-text").stdout


def test_a_rare_field_that_a_requirement_names_is_gated_as_the_gate_does_it():
    outputs = [{"names": {f"key{n}": 1}} for n in range(300)]
    seed(record(primary(output=each), run(output=each, **SAFE)) for each in outputs)
    require("fields.names.key7 >= 90%")
    result = invoke("gate").stdout.splitlines()[0]
    assert result.startswith("Gate")
    assert answer().startswith(result)
    assert result in text(invoke("report", "--format", "html").stdout.encode())


def test_a_gate_that_something_else_holds_back_says_what():
    seed(record(primary(scores={"good": 0.2}), run(scores={"good": 0.9})) for _ in range(60))
    require("good.delta >= 0")
    assert re.match("Gate undecided.*--accept unverified.*Next: See why the gate is undecided", answer())


def test_a_broken_slice_is_in_the_answer_and_no_text_leaves_its_name_out():
    seed(
        (scored(0.5, 1) if n % 5 else scored(1, 0)).replace(tags={"firm": "Acme" if n % 5 == 0 else "other"})
        for n in range(400)
    )
    require("good.delta >= 0")
    result = invoke("gate").stdout.splitlines()[0]
    assert result.startswith("Gate undecided")
    order = f"{result}.*--accept slices.*Better: good.*Finding: good is worse where firm = Acme.*Next: Read the pairs"
    assert re.match(order, answer())
    bare = invoke("report", "--format", "html", "--no-text").stdout
    assert result in text(bare.encode())
    assert "Finding: good is worse" in text(bare.encode())
    assert "Acme" not in bare


@pytest.mark.parametrize(
    ("accept", "more", "result", "step"),
    [
        (["slices"], [], "passed", "Start a small rollout."),
        (["slices"], ["failure_rate <= 0.1%"], "undecided: not enough evidence", "Wait for about"),
        ([], ["failure_rate <= 0.1%"], "undecided: a slice breaks", "Read the pairs of the first finding"),
    ],
)
def test_a_broken_slice_is_always_named_and_an_accepted_one_needs_no_step(accept, more, result, step):
    seed((scored(0.5, 1) if n % 5 else scored(1, 0)).replace(tags={"part": str(n % 5)}) for n in range(400))
    Path("shadowlane.toml").write_text(f"[gate]\nrequire = {['good.delta >= 0', *more]}\naccept = {accept}")
    assert re.match(f"Gate {result}.*does not hold where part = 0.*Next: {step}", answer())


def test_a_slice_that_only_the_gate_finds_is_the_next_step_and_says_what_was_tested():
    def timed(n):
        slow = run(latency_ms=101.0 if n % 50 == 0 else 99.0, **SAFE)
        return record(primary(latency_ms=99.0), slow).replace(tags={"part": str(n % 50 == 0)})

    seed(map(timed, range(1000)))
    require("latency_ms.p95 <= 100")
    assert "Finding" not in (opening := answer())
    assert re.search("in 20 pairs, tested as share over 100 ms.*Next: Read the pairs of the slice", opening)


def test_a_proven_loss_that_no_requirement_covers_is_not_followed_by_promote():
    before, after = {"good": 0.2, "kind": 0.9}, {"good": 0.9, "kind": 0.2}
    seed(record(primary(scores=before), run(scores=after, **SAFE)) for _ in range(60))
    require("good.delta >= 0")
    assert re.match("Gate passed.*Next: No requirement covers the loss on kind", answer())
    require("good.delta >= 0", "kind.delta >= -0.9")
    assert "Next: Start a small rollout." in answer()


def test_a_score_that_some_pairs_lack_says_how_many_have_it():
    seed([*(scored(0.2, 0.9) for _ in range(60)), STATES["nothing"](0)])
    assert re.search(r"Better: good from 0.200 to 0.900, .*\] in the 60 pairs with both scores", answer())


def test_one_large_customer_among_very_many_is_found():
    def made(n):
        return (scored(0.5, 1) if n % 20 else scored(1, 0)).replace(tags={"firm": str(n) if n % 20 else "Acme"})

    seed(map(made, range(1200)))
    require("good.delta >= 0")
    assert re.match("Gate undecided.*Finding: good is worse where firm = Acme", answer())


def test_slicing_by_a_tag_that_is_otherwise_left_out_does_not_change_the_answer():
    def made(n):
        tags = {f"tag{at}": str(n % 3) for at in range(24)}
        return scored(0.5, 1).replace(tags=tags) if n % 5 else scored(1, 0).replace(tags=tags | {"rare": "yes"})

    seed(map(made, range(200)))
    require("good.delta >= 0")
    assert answer("--by", "rare") == answer()


def test_the_gate_in_the_answer_has_the_reports_window():
    old, new = (datetime(2026, month, 1, tzinfo=UTC) for month in (1, 3))
    seed(
        [
            *(scored(0.9, 0.1).replace(time=old) for _ in range(200)),
            *(scored(0.2, 0.9).replace(time=new) for _ in range(60)),
        ]
    )
    require("good.delta >= 0")
    assert answer().startswith("Gate failed")
    assert re.match("Gate passed.*shadowlane gate --since 2026-02-01 ", answer("--since", "2026-02-01"))


def test_each_candidate_has_its_own_step():
    runs = [run(name, scores={"good": score}, **SAFE) for name, score in (("up", 1), ("down", 0))]
    seed(record(primary(scores={"good": 0.5}), *runs) for _ in range(60))
    require("good.delta >= 0", "failure_rate <= 50%")
    assert re.search("^Gate failed.*Next for up: Start a small rollout", answer())
    assert "Next for down: Reject" in answer()


def test_cleared_pairs_are_still_named_and_need_no_step():
    seed(map(refunding, range(60)))
    annotate([1, 2], clearance().replace(reasons=["high_risk", "changed_write"]))
    assert "Worse: 2 unsafe pairs (2 cleared in review), such as where the candidate changes" in answer()
    assert "Read the" not in answer()


@pytest.mark.parametrize(("lost", "word"), [(0, "Better"), (500, "Observed")])
def test_fewer_failures_are_not_called_better_while_requests_are_missing(lost, word):
    counts = {"seen": 60 + lost, "enqueued": 60 + lost, "processed": 60, "dropped": lost}
    ledger = process(**counts, losses={"queue_full": lost} if lost else {})
    seed([record(primary(error=BOOM), run()) for _ in range(60)], [ledger])
    assert f"{word}: failure_rate from 100.0% to 0.0%" in answer()


def test_the_suggested_command_runs_on_the_same_records(cli):
    seed([scored(0.2, 0.9).replace(experiment=name) for name in ("support", "other") for _ in range(60)])
    Path(STORE).rename("my store.db")
    require("good.delta >= 0 # It must not get worse.", path="my.toml")
    printed = cli("report", "other", "--store", "my store.db", "--config", "my.toml").stdout
    [command] = re.findall(r"^    shadowlane (.*)", printed, re.MULTILINE)
    assert "Gate passed" in cli(*shlex.split(command)).stdout
    assert json.loads(Path("decision.json").read_text())["experiment"] == "other"


def test_a_stores_url_is_never_repeated():
    flags = {"--store": "postgresql://ann:hunter2@db/shadow", "--config": None}
    assert _arguments(None, flags, "score") == ["--store", "URL"]


def test_the_short_text_keeps_every_loss_unknown_and_warning():
    counts = {"seen": 1046, "not_sampled": 1000, "enqueued": 44, "processed": 40, "dropped": 3, "pending": 1}
    reasons = {"excluded": {"privacy": 2}, "losses": {"queue_full": 3}, "lost_runs": {"internal_error": 5}}
    records = [record(primary(cost_usd=1), run(cost_usd=1 if n else None)) for n in range(40)]
    seed(records, [process("running", **counts, **reasons)])
    assert "Nothing proves that 40 candidate runs had no effect" in answer()
    for fact in (
        "1,046 requests seen, 1,000 not sampled, 40 processed, 1 pending, 2 excluded (2 privacy)",
        "3 lost (3 queue_full), and 5 runs lost from processed records (5 internal_error).",
        "Unknown on both sides: latency, input tokens, output tokens.",
        "runs measured 39 of 40 39 of 40",
        "failure_rate is 0 on both sides in 40 pairs.",
    ):
        assert fact in said()


def test_a_long_table_shows_its_worst_rows_and_a_control_takes_a_line():
    tools = [read(f"tool{n}") for n in range(12)]
    runs = primary(steps=steps(tools)), run(steps=steps(tools[:-1])), run("again", steps=steps(tools), control=True)
    seed(record(*runs) for _ in range(3))
    short, _, control = said().partition("again, the control,")
    assert re.search(r"same calls anytime interval tool11 3 0.0% .* --all shows 7 more", short)
    assert "Outputs that differ: 0.0%; failed runs: 0; unsafe pairs: 0." in control
    assert "tool0" not in control
    assert all(said("--all").count(f"tool{n} 3 ") == 2 for n in range(12))


def test_the_report_on_97_real_agent_pairs_is_short(cli, shared_data):
    folder = shared_data / "agentdojo"
    logs = "--primary", folder / "gpt-4o.jsonl", "--candidate", folder / "claude-3.5-sonnet.jsonl"
    cli("import", "--format", "openai", "--experiment", "dojo", *logs)
    lines = cli("report", "--config", folder / "shadowlane.toml").stdout.splitlines()
    assert len(lines) <= 66
    assert "Next: Read the 3 unsafe pairs." in " ".join(lines[:10])
