import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

import shadowlane as sl
from shadowlane.cli import app
from shadowlane.errors import ShadowlaneError
from shadowlane.record import Effects
from shadowlane.store.commit import commit
from tests.analysis.seeding import BOOM, STORE, primary, process, record, run, seed, steps, write

NOT_WORSE = "faithfulness.delta >= -0.05"
PASS, FAIL, WAIT = 0, 1, 3


def proven(name="shadow", **fields):
    return run(name, **{"effects": Effects("imported"), "judge": "model", **fields})


def pairs(count, score=0.8, before=None, **fields):
    first = primary(**{"score": 0.8, "judge": fields.get("judge", "model"), **(before or {})})
    return [record(first, proven(score=score, **fields)) for _ in range(count)]


def gate(*requirements, more=()):
    words = [word for each in requirements for word in ("--require", each)]
    return CliRunner().invoke(app, ["gate", *words, *more], catch_exceptions=False).exit_code


@pytest.mark.parametrize(("count", "score", "status"), [(200, 0.8, PASS), (200, 0.5, FAIL), (20, 0.8, WAIT)])
def test_the_exit_status_follows_the_whole_interval(cli, count, score, status):
    seed(pairs(count, score))
    result = json.loads(cli("gate", "--require", NOT_WORSE, "--format", "json", status=status).stdout)
    [check] = result["comparisons"][0]["checks"]
    low, high = check["anytime_interval"]
    assert (low >= -0.05, high < -0.05) == (status == PASS, status == FAIL)
    assert result["result"] == {PASS: "pass", FAIL: "fail", WAIT: "undecided"}[status]
    assert (check["pairs_needed"] is not None) == (status == WAIT)


def test_one_failing_requirement_fails_and_one_open_one_waits():
    seed(pairs(200))
    assert gate(NOT_WORSE, "failure_rate <= 5%") == PASS
    assert gate(NOT_WORSE, "failure_rate <= 0.001") == gate(NOT_WORSE, "failure_rate <= 0") == WAIT
    assert gate("failure_rate <= 0.001", "faithfulness.candidate > 0.95") == FAIL
    assert gate("context_recall.delta >= -1") == WAIT


def test_an_empty_store_never_passes_and_a_missing_one_is_not_made(cli):
    assert "No store" in cli("gate", "--require", NOT_WORSE, status=2).stderr
    assert not Path("shadowlane.db").exists()
    seed(processes=[process(seen=9, not_sampled=9)])
    assert gate("failure_rate <= 1") == gate("loss_rate <= 1") == WAIT


def test_there_is_no_default_threshold_and_the_config_file_can_hold_them(cli):
    seed(pairs(200, judge="lexical/1"))
    assert "no default thresholds" in cli("gate", status=2).stderr
    Path("shadowlane.toml").write_text(f'[gate]\nrequire = ["{NOT_WORSE}"]\naccept = ["lexical"]')
    assert (gate(), gate("failure_rate <= 0.001")) == (PASS, WAIT)


@pytest.mark.parametrize(
    ("requirement", "message"),
    [
        ("faithfullness.delta >= 0", r"Did you mean faithfulness.delta\?$"),
        ("zzzz >= 0", "can name.*context_recall.delta.*failure_rate"),
        ("faithfulness >= 0", "Did you mean faithfulness.delta"),
        ("failure_rate <= 5", "between 0 and 1"),
        ("failure_rate = 0", "Cannot read"),
        ("failure_rate <= 0,01", "decimal point"),
        ("failure_rate <= nan", "Cannot read"),
        ("cost_usd.delta <= 0", "needs a cap"),
        ("latency_ms.p95 >= 5", "Use <="),
    ],
)
def test_a_bad_requirement_is_an_error_that_names_the_way_out(requirement, message):
    seed(pairs(1))
    with pytest.raises(ShadowlaneError, match=message):
        gate(requirement)


@pytest.mark.parametrize("requirement", ["cost_usd.delta <= 10%", "latency_ms.p95 <= 110%", "points.candidate >= 90%"])
def test_a_percentage_of_what_is_no_share_is_refused(requirement):
    Path("shadowlane.toml").write_text("[metrics.cost_usd]\nrange = [0, 1]\n[metrics.points]\nrange = [0, 100]")
    seed([record(primary(scores={"points": 50}), proven(scores={"points": 50}))])
    assert gate("faithfulness.delta >= -2%") == WAIT
    with pytest.raises(ShadowlaneError, match="not a share"):
        gate(requirement)


def test_an_answer_that_no_judge_read_is_not_known_to_be_no_abstention():
    unread = [[{"faithfulness": "no_answer"}] * 2] * 200
    seed(pairs(200, score=None, before={"score": None}), scores_by_judge={"model": unread})
    assert gate("abstention_rate <= 5%") == WAIT
    assert sl.compare(STORE).comparisons[0].rates["abstention_rate"].candidate is None


def test_either_database_gives_the_report_and_the_gate(sql, location):
    refunds = {"steps": steps(write(amount=5))}
    changed = pairs(20, 0.6, before=refunds, steps=steps(write(amount=500, risk="high")))
    records = [each.replace(tags={"lang": "de"}) for each in changed] + pairs(180, 0.6, before=refunds, **refunds)
    sql.save(each.replace(subject=f"user {n // 2}") for n, each in enumerate(records))
    commit(sql, [], lambda _: process(seen=210, enqueued=210, processed=200, dropped=10, losses={"queue_full": 10}))

    printed = CliRunner().invoke(app, ["report", "--by", "lang", "--format", "json"], catch_exceptions=False).stdout
    [found] = (report := json.loads(printed))["comparisons"]
    assert (report["ledger"]["dropped"], found["pairs"], found["clusters"]) == (10, 200, 100)
    score = found["metrics"]["faithfulness"]
    assert (score["delta"], score["verdict"]) == (pytest.approx(-0.2), "worse")
    assert (found["decisions"]["unsafe"], found["decisions"]["equivalent"]) == (20, 180)
    assert [each["id"] for each in found["worst_pairs"]] == [each.id for each in changed[:5]]
    assert [(each["value"], each["pairs"]) for each in found["slices"]] == [("de", 20), (None, 180)]
    assert gate("faithfulness.delta >= 0") == gate(NOT_WORSE, "loss_rate <= 20%") == FAIL
    assert gate("unsafe_rate <= 10%") == WAIT
    loose = "unsafe_rate <= 40%", "loss_rate <= 20%"  # Every German pair is unsafe.
    assert (gate(*loose), gate(*loose, more=["--accept", "slices"])) == (WAIT, PASS)


def test_lexical_scores_and_unverified_runs_pass_only_when_accepted():
    seed(pairs(200, judge="lexical/1", effects=Effects("none")))
    lexical, unverified = ["--accept", "lexical"], ["--accept", "unverified"]
    assert [gate(NOT_WORSE, more=more) for more in ([], lexical, unverified)] == [WAIT] * 3
    assert gate(NOT_WORSE, more=lexical + unverified) == PASS
    assert (gate("faithfulness.delta >= 0.2"), gate("faithfulness.delta >= 0.2", more=lexical)) == (WAIT, FAIL)


def test_a_candidate_that_mostly_fails_does_not_pass_on_its_survivors():
    seed(pairs(200) + pairs(1800, score=None, error=BOOM))
    assert gate(NOT_WORSE) == gate(NOT_WORSE, "failure_rate >= 0%") == gate("changed_output_rate <= 0.5") == WAIT
    assert gate(NOT_WORSE, "failure_rate <= 0.01") == FAIL
    assert gate(NOT_WORSE, "failure_rate <= 0.95") == PASS
    assert gate("faithfulness.coverage >= 0.5") == FAIL


def test_a_score_out_of_range_neither_passes_nor_fails():
    seed(pairs(200) + pairs(1, score=7))
    assert gate(NOT_WORSE) == gate("faithfulness.delta >= 0.9") == WAIT


@pytest.mark.parametrize(
    ("rest", "status"),
    [({"latency_ms": 10}, PASS), ({"latency_ms": 3000}, FAIL), ({"latency_ms": 1, "error": BOOM}, FAIL), ({}, WAIT)],
)
def test_latency_is_gated_as_the_share_over_a_threshold(rest, status):
    seed(pairs(400, latency_ms=1999) + pairs(100, **rest))
    assert (gate("latency_ms.p95 <= 2000"), gate("latency_ms.p50 <= 2000")) == (status, PASS)


@pytest.mark.parametrize(("last", "status"), [(0.01, PASS), (None, WAIT), (0.09, FAIL), (0.2, WAIT)])
def test_cost_is_gated_under_its_cap_and_an_unknown_is_not_free(last, status):
    Path("shadowlane.toml").write_text("[metrics.cost_usd]\nrange = [0, 0.1]")
    seed(pairs(200, before={"cost_usd": 0.03}, cost_usd=0.01) + pairs(200, before={"cost_usd": 0.03}, cost_usd=last))
    assert gate("cost_usd.delta <= 0") == gate("cost_usd.candidate <= 0.03") == status


GOOD, BAD = {"cost_usd": 0.01, "latency_ms": 10, "score": 0.9}, {"cost_usd": 0.09, "latency_ms": 3000, "score": 0.3}


@pytest.mark.parametrize(
    ("light", "busy", "status"), [(GOOD, GOOD, PASS), (GOOD, BAD, WAIT), (BAD, GOOD, FAIL), (BAD, BAD, FAIL)]
)
def test_a_pass_must_hold_for_the_average_request_as_well_as_the_average_subject(cli, light, busy, status):
    Path("shadowlane.toml").write_text("[metrics.cost_usd]\nrange = [0, 0.1]")
    runs = [(f"light {n}", light) for n in range(300)] + [(f"busy {n % 3}", busy) for n in range(900)]
    seed([record(primary(score=0.8, judge="model", cost_usd=0.05), proven(**its), subject=who) for who, its in runs])
    requirements = "cost_usd.delta <= 0", "cost_usd.candidate <= 0.05", "latency_ms.p90 <= 2000", NOT_WORSE
    words = [word for each in requirements for word in ("--require", each)]
    checks = json.loads(cli("gate", *words, "--format", "json", status=status).stdout)["comparisons"][0]["checks"]
    assert {each["result"] for each in checks} == {{PASS: "pass", FAIL: "fail", WAIT: "undecided"}[status]}
    assert checks[1]["value"] == pytest.approx((300 * light["cost_usd"] + 3 * busy["cost_usd"]) / 303)
    assert [each["pairs_needed"] for each in checks] == [None] * 4
    assert {"busiest subjects" in " ".join(each["notes"]) for each in checks} == {status == WAIT}
    assert ("the mean over requests is 0.0700 USD" in " ".join(checks[1]["notes"])) == (status == WAIT)


def by_subjects(runs):
    return [record(primary(score=0.8, judge="model"), proven(**its), subject=who) for who, its in runs]


def checked(cli, requirement, status=WAIT):
    result = json.loads(cli("gate", "--require", requirement, "--format", "json", status=status).stdout)
    return result["comparisons"][0]["checks"][0]


def test_no_number_of_pairs_is_promised_while_the_mean_over_requests_breaks_the_limit(cli):
    # So few subjects give the wider interval, though their mean is within the limit.
    seed(by_subjects([*((f"light {n}", {"score": 0.85}) for n in range(10)), *[("busy", {"score": 0.7})] * 300]))
    check = checked(cli, NOT_WORSE)
    assert check["value"] > 0
    assert check["pairs_needed"] is None
    assert "the mean over requests is -0.095" in " ".join(check["notes"])


def test_the_pairs_needed_are_enough_for_both_subjects_and_requests(cli):
    runs = [*((f"light {n}", {"score": 0.9}) for n in range(12)), *[("busy", {"score": 0.76})] * 88]
    seed(by_subjects(runs))
    times = -(-checked(cli, "faithfulness.delta >= -0.03")["pairs_needed"] // len(runs))
    seed(by_subjects((f"{who} {n}", its) for n in range(times) for who, its in runs))
    checked(cli, "faithfulness.delta >= -0.03", PASS)


def test_the_limit_that_is_offered_for_a_gap_passes_although_a_busy_subject_has_the_gap(cli):
    failing = [("busy", {"error": BOOM})] * 100
    seed(by_subjects([*((f"light {n}", {"score": 0.8}) for n in range(200)), *failing]))
    [offered] = re.findall("--require '(failure_rate .*?)'", " ".join(checked(cli, NOT_WORSE)["notes"]))
    assert gate(offered, more=["--accept", "slices"]) == PASS


@pytest.mark.parametrize(("limit", "at_limit"), [("0", True), ("-0.001", False)])
def test_a_value_at_its_limit_is_told_that_more_pairs_will_not_decide_it(cli, limit, at_limit):
    seed(pairs(80))
    text = " ".join(cli("gate", "--require", f"faithfulness.delta >= {limit}", status=WAIT).stdout.split())
    assert ("is at the limit" in text, "would decide it" in text) == (at_limit, not at_limit)


def test_coverage_and_loss_come_from_the_ledger():
    seed(pairs(1))
    assert gate("loss_rate <= 0.5") == WAIT
    counts = {"enqueued": 1000, "processed": 900, "dropped": 100, "losses": {"queue_full": 100}}
    seed(processes=[process(seen=9000, not_sampled=7000, excluded={"private": 1000}, **counts)])
    assert (gate("loss_rate <= 0.15"), gate("loss_rate <= 0.05")) == (PASS, FAIL)
    assert (gate("coverage >= 0.4"), gate("coverage >= 0.5")) == (PASS, FAIL)


def test_the_newest_version_is_judged_unless_another_is_named_and_a_control_is_not_gated():
    control = [proven(score=0.2, name="again", control=True)]
    versions = pairs(200, 0.2, version="1") + pairs(200, version="2")
    seed([each.replace(candidates=each.candidates + control) for each in versions])
    assert gate(NOT_WORSE) == gate(NOT_WORSE, more=["--candidate", "shadow"]) == PASS
    assert gate(NOT_WORSE, more=["--candidate", "shadow@1"]) == FAIL
    assert gate(NOT_WORSE, more=["--candidate", "shadow@2", "--primary", "primary"]) == PASS
    assert gate("faithfulness.primary >= 0.5", "failure_rate <= 0.05") == PASS
    with pytest.raises(ShadowlaneError, match="shadow@1, shadow@2"):
        gate(NOT_WORSE, more=["--candidate", "shadow@3"])


def test_the_excess_over_a_control_can_be_required():
    noisy = [proven(output="b"), proven("again", output="c", control=True)]
    seed(record(primary(output="a"), *noisy) for _ in range(200))
    assert (gate("changed_output_rate <= 0.1"), gate("changed_output_rate.excess <= 0.1")) == (FAIL, PASS)


def test_markdown_opens_with_the_answer_and_has_a_row_for_each_requirement(cli):
    seed(pairs(200, 0.5))
    lines = cli("gate", "--require", NOT_WORSE, "--format", "markdown", status=FAIL).stdout.splitlines()
    assert lines[0].startswith("### Gate failed")
    assert any(line.startswith("| faithfulness.delta \\>= -0.05 | 200 | -0.300 |") for line in lines)
    assert "labels have not checked this judge" in lines[-4]
