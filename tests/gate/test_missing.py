"""Whatever is missing counts as anything within the range, until a requirement limits that kind of gap."""

import json
import time
from datetime import UTC, datetime
from itertools import count as counting
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.ledger import REASONS
from shadowlane.record import Effects, Error
from shadowlane.store.process import Ran
from tests.analysis.reviewing import invoke, requiring
from tests.analysis.seeding import BOOM, STORE, primary, process, record, run, seed, steps, write

NOT_WORSE, FEW_FAIL = "faithfulness.delta >= -0.05", "failure_rate <= 5%"
LIMITS = {
    "lost": ["loss_rate <= 50%", "coverage >= 50%"],
    "excluded": ["coverage >= 50%"],
    "pending": [],
    "unpaired": ["unpaired_rate <= 50%"],
    "failed": ["failure_rate <= 50%", "failure_rate.delta <= 50%", "faithfulness.coverage >= 50%"],
    "stopped": ["incomplete_rate <= 50%", "faithfulness.coverage >= 50%"],
    "unscored": ["faithfulness.coverage >= 50%"],
}

STARTS = counting(int(time.time()) - 100_000)


def pairs(count, score=0.8, first=0.8, judge="model", **fields):
    candidate = run(score=score, judge=judge, effects=Effects("imported"), **fields)
    return [record(primary(score=first, judge=judge), candidate) for _ in range(count)]


def ran(processed, version=None, excluded=None, losses=None, pending=0):
    enqueued = processed + sum((losses or {}).values()) + pending
    counts = {
        "enqueued": enqueued,
        "processed": processed,
        "pending": pending,
        "dropped": enqueued - processed - pending,
    }
    found = process("running", seen=enqueued + sum((excluded or {}).values()), **counts)
    ledger = found.ledger.replace(excluded=excluded or {}, losses=losses or {})
    found = found.replace(id=f"{next(STARTS) * 1000:012x}{0:020x}")
    return found.replace(ledger=ledger, primary=Ran("primary"), candidates=[Ran("shadow", version)])


def ended(process):
    return process.replace(state="closed", updated=process.started + 0.5)


def gate(*requirements, more=()):
    return json.loads(invoke("gate", *requiring(*requirements), "--format", "json", *more).stdout)


def seed_with(gap, count, good=300, score=0.8):
    rows = {
        "unpaired": [record(primary()) for _ in range(count)],
        "failed": pairs(count, None, error=BOOM),
        "stopped": pairs(count, None, stopped="unrecorded_read"),
        "unscored": pairs(count, None, None),
    }.get(gap, [])
    counts = {
        "lost": {"losses": {"drain_timeout": count}},
        "excluded": {"excluded": {"too_large": count}},
        "pending": {"pending": count},
    }.get(gap, {})
    seed(pairs(good, score) + rows, [ran(good + len(rows), **counts)])


@pytest.mark.parametrize("gap", LIMITS)
def test_a_gap_blocks_the_pass_until_a_limit_on_that_gap_accepts_it(gap):
    seed_with(gap, 30)
    [found] = gate(NOT_WORSE)["comparisons"]
    [check] = found["checks"]
    assert (found["result"], check["missing"], check["value"], check["n"]) == ("undecided", {gap: 30}, 0, 300)
    [advice] = found["notes"] + check["notes"]
    assert advice.startswith("30 ")
    assert not LIMITS[gap] or LIMITS[gap][0].split()[0] in advice
    for limit in dict.fromkeys(each for limits in LIMITS.values() for each in limits):
        assert gate(NOT_WORSE, limit)["result"] == ("pass" if limit in LIMITS[gap] else "undecided"), limit


@pytest.mark.parametrize("gap", LIMITS)
def test_a_gap_withholds_the_reports_verdict(gap):
    seed_with(gap, 30, score=0.85)
    found = sl.compare(STORE).comparisons[0].metrics["faithfulness"]
    assert found.anytime_interval[0] > 0
    assert (found.verdict, found.withheld, found.missing) == ("undecided", ["missing"], {gap: 30})


def test_three_unscored_pairs_in_three_thousand_change_no_verdict():
    seed_with("unscored", 3, good=2997, score=0.85)
    assert gate("faithfulness.delta >= 0")["result"] == "pass"
    assert sl.compare(STORE).comparisons[0].metrics["faithfulness"].verdict == "better"


def test_a_gap_never_fails_a_candidate_and_does_not_hide_a_clear_failure():
    seed_with("lost", 100, score=0)
    assert (gate(FEW_FAIL)["result"], gate(NOT_WORSE)["result"]) == ("undecided", "fail")


def test_each_lost_request_could_have_been_a_subject_of_its_own():
    seed([each.replace(subject=str(n % 200)) for n, each in enumerate(pairs(2000))], [ran(2000, losses={"closed": 20})])
    assert (gate(FEW_FAIL)["result"], gate(FEW_FAIL, "loss_rate <= 5%")["result"]) == ("undecided", "pass")


def test_a_limit_in_the_wrong_direction_accepts_nothing():
    seed_with("lost", 30)
    assert gate(NOT_WORSE, "loss_rate >= 1%", "coverage <= 99%")["result"] == "undecided"


@pytest.mark.parametrize("missing", [True, False])
def test_a_request_outside_the_question_is_not_missing(missing):
    reasons = {name: reason for name, reason in REASONS.items() if reason.missing == missing}
    excluded = {name: 50 for name, reason in reasons.items() if not reason.loss}
    losses = {name: 50 for name, reason in reasons.items() if reason.loss}
    seed(pairs(300), [ran(300, excluded=excluded | {"the user's own reason": 50}, losses=losses)])
    [check] = gate(FEW_FAIL)["comparisons"][0]["checks"]
    expected = {"excluded": 50 * len(excluded), "lost": 50 * len(losses)} if missing else {}
    assert (check["result"], check["missing"]) == ("undecided" if missing else "pass", expected)


def test_a_metric_that_needs_a_reference_is_missing_only_where_there_is_one():
    def recall(name, score):
        return run(name, scores={"context_recall": score} if score else {}, effects=Effects("imported"))

    def referenced(count, score, reference):
        return [record(recall("primary", score), recall("new", score), reference=reference) for _ in range(count)]

    seed(referenced(300, 0.8, "Known.") + referenced(300, None, None))
    assert gate("context_recall.delta >= -0.05")["result"] == "pass"
    seed(referenced(30, None, "Known."))
    assert gate("context_recall.delta >= -0.05")["comparisons"][0]["checks"][0]["missing"] == {"unscored": 30}


def test_losses_count_against_the_versions_that_the_losing_process_ran():
    processes = [ran(300, "1", losses={"queue_full": 300}), ran(300, "2")]
    seed(pairs(300, version="1") + pairs(300, version="2"), processes)
    assert gate(FEW_FAIL, "loss_rate <= 5%")["result"] == "pass"
    assert gate(FEW_FAIL, more=["--candidate", "shadow@1"])["result"] == "undecided"


def test_runs_that_were_lost_before_a_candidates_first_count_against_it_alone():
    live = {"effects": Effects("no_code")}
    records = [record(primary(), run("other", **live), *[run(**live)] * (n >= 300)) for n in range(600)]
    both = ran(600).replace(candidates=[Ran("shadow"), Ran("other")])
    seed(records, [both.replace(ledger=both.ledger.replace(lost_runs={"rate_limited": 300}))])
    found = {each["candidate"]: each["checks"][0]["missing"] for each in gate(FEW_FAIL)["comparisons"]}
    assert found == {"shadow": {"unpaired": 300}, "other": {}}


def test_a_process_that_does_not_say_what_it_ran_counts_against_every_candidate_of_its_time():
    seed(pairs(300), [ran(300, losses={"queue_full": 300}).replace(primary=None, candidates=[])])
    assert gate(FEW_FAIL)["result"] == "undecided"


def test_the_gate_judges_the_newest_version_unless_another_is_named():
    seed(pairs(300) + pairs(300, version="b") + pairs(15, None, version="a", error=BOOM))
    assert [each.candidate_version for each in sl.compare(STORE).comparisons] == ["a", None, "b"]
    for named, result in [(None, "fail"), ("shadow", "fail"), ("shadow@b", "pass"), ("shadow@", "pass")]:
        assert gate(FEW_FAIL, more=["--candidate", named] if named else [])["result"] == result


def test_a_newest_version_without_one_pair_is_not_passed_on_the_older_ones():
    seed(pairs(300, version="1"), [ran(300, "1"), ran(0, "2", losses={"drain_timeout": 15})])
    found = gate(FEW_FAIL)
    assert (found["result"], found["comparisons"]) == ("undecided", [])
    assert "15 drain_timeout" in found["notes"][0]
    assert "no_pairs" in [each.code for each in sl.compare(STORE).warnings]
    assert gate(FEW_FAIL, more=["--candidate", "shadow@1"])["result"] == "pass"


@pytest.mark.parametrize(
    ("replaced", "newest"),
    [(ended, "a"), (lambda it: it.replace(state="closed"), "a"), (lambda still_running: still_running, "b")],
)
def test_a_rollback_makes_the_old_version_the_newest_and_a_restart_during_a_deploy_does_not(replaced, newest):
    processes = [ended(ran(9, "a")), replaced(ran(9, "b")), ran(9, "a")]
    seed([each for version in "aba" for each in pairs(9, version=version)], processes)
    assert [each["candidate_version"] for each in gate(FEW_FAIL)["comparisons"]] == [newest]


def test_an_edit_that_is_undone_is_judged_again_though_rerun_has_nothing_to_do(cli):
    seed(record(primary()) for _ in range(9))
    Path("idea.py").write_text("def answer(): return 'a'")
    for version in "aba":
        cli("rerun", "--candidate", "idea:answer", "--name", "idea", "--version", version, "--allow-unverified")
        assert [each["candidate_version"] for each in gate(FEW_FAIL)["comparisons"]] == [version]


def test_a_primary_that_only_older_versions_met_needs_the_version_named(cli):
    seed([record(primary(version="p1"), run(version="1")), record(primary(version="p2"), run(version="2"))])
    assert "shadow@1" in cli("gate", "--require", FEW_FAIL, "--primary", "primary@p1", status=2).stderr


def test_losses_under_a_primary_without_one_pair_still_count():
    seed(pairs(300), [ran(300), ran(0, losses={"drain_timeout": 900}).replace(primary=Ran("primary", "new"))])
    assert gate(FEW_FAIL)["result"] == "undecided"


def test_a_process_that_could_not_know_the_version_does_not_count_against_later_ones():
    old = ended(ran(0, losses={"backlog_full": 900})).replace(candidates=[Ran("shadow", any_version=True)])
    seed([each.replace(time=datetime.now(UTC)) for each in pairs(300, version="2")], [old])
    assert gate(FEW_FAIL)["result"] == "pass"


def test_a_control_or_a_retired_candidate_without_pairs_holds_nothing_back():
    control = ran(0, losses={"queue_full": 9}).replace(candidates=[Ran("again", control=True)])
    seed(pairs(300), [ended(ran(3)).replace(candidates=[Ran("retired")]), control, ran(300)])
    assert gate(FEW_FAIL)["result"] == "pass"


def seed_judged(judge, *groups):
    """Each group is a count, then the candidate's fields, then what the judge found on each side."""
    records = [record(primary(), run(effects=Effects("imported"), **more)) for n, more, *_ in groups for _ in range(n)]
    seed(records, scores_by_judge={judge: [list(found) for n, _, *found in groups for _ in range(n)]})


@pytest.mark.parametrize(
    ("fields", "reason", "missing"),
    [({"error": BOOM}, "failed", {"failed": 700}), ({}, "judge_error", {"unscored": 700}), ({}, "no_claims", {})],
)
def test_a_metric_does_not_apply_only_if_it_applies_to_neither_side(fields, reason, missing):
    scored = {"faithfulness": 0.8}
    seed_judged(
        "model", (300, {}, scored, scored), (700, fields, {"faithfulness": "abstained"}, {"faithfulness": reason})
    )
    assert gate(NOT_WORSE)["comparisons"][0]["checks"][0]["missing"] == missing


@pytest.mark.parametrize(("found", "missing"), [({"check": "judge_error"}, {"unscored": 700}), ({"other": 1.0}, {})])
def test_a_scorer_that_raised_has_not_passed_a_metric_over(found, missing):
    seed_judged("scorer/checks:check", (700, {}, found, found), (300, {}, {"right": 1.0}, {"right": 1.0}))
    assert gate("right.delta >= -0.05")["comparisons"][0]["checks"][0]["missing"] == missing


def test_what_the_candidate_invents_where_the_primary_abstains_is_not_hidden_by_a_limit_on_its_own_abstentions():
    scored = {"faithfulness": 0.9}
    seed_judged("model", (300, {}, scored, scored), (300, {}, {"faithfulness": "abstained"}, {"faithfulness": 0.0}))
    [note] = gate(NOT_WORSE)["comparisons"][0]["checks"][0]["notes"]
    assert note.startswith("In 300 pairs the primary abstained")
    assert "Require faithfulness.candidate instead" in note
    assert gate(NOT_WORSE, "abstention_rate <= 5%")["result"] == "undecided"
    assert gate("faithfulness.candidate >= 0.8", "faithfulness.coverage >= 10%")["result"] == "fail"


@pytest.mark.parametrize(("error", "result"), [("HTTP503", "undecided"), ("HTTP400", "pass")])
def test_a_model_candidate_gets_no_credit_for_an_error_that_only_it_would_have_tried_again(error, result):
    seed(record(primary(error=None if n % 5 else Error(error)), run(effects=Effects("no_code"))) for n in range(300))
    assert gate("failure_rate.delta <= 0")["result"] == result


def test_a_run_that_stopped_could_have_gone_on_to_fail():
    seed_with("stopped", 100)
    assert (gate(FEW_FAIL)["result"], gate(FEW_FAIL, "incomplete_rate <= 50%")["result"]) == ("undecided", "pass")


def test_the_control_of_the_same_records_serves_and_its_failures_hide_no_excess():
    def beside(count, version, output, **control):
        runs = run(version=version, output=output), run("again", version=version, control=True, **control)
        return [record(primary(), *(each.replace(effects=Effects("imported")) for each in runs)) for _ in range(count)]

    seed(beside(400, "1", None) + beside(300, "2", None))
    assert gate("changed_output_rate.excess <= 5%")["result"] == "pass"
    assert sl.compare(STORE).comparisons[0].control_used == ("again", "2")
    seed(beside(100, "2", "Other.", error=BOOM))
    assert gate("changed_output_rate.excess <= 5%")["result"] == "undecided"


def test_every_lost_request_could_have_been_in_the_one_slice_or_had_the_rare_metric():
    rare = [each.replace(tags={"language": "de"}) for each in pairs(200, 0.9)]
    unjudged = [record(primary(), run(effects=Effects("imported"))) for _ in range(2000)]
    seed(rare + unjudged, [ran(2200, losses={"queue_full": 40})])
    assert gate(NOT_WORSE, "faithfulness.coverage >= 5%")["result"] == "undecided"
    german = json.loads(invoke("report", "--format", "json", "--by", "language").stdout)["comparisons"][0]["slices"][0]
    assert german["metrics"]["faithfulness"]["withheld"] == ["missing"]


def test_trials_that_were_lost_are_missing_from_a_measure_over_trials():
    trials = [run(trial=n, scores={"success": 1}, effects=Effects("imported")) for n in range(2)]
    lossy = ran(600)
    records = [record(primary(scores={"success": 1}), *trials[: 1 + n % 2]) for n in range(600)]
    seed(records, [lossy.replace(ledger=lossy.ledger.replace(lost_runs={"rate_limited": 300}))])
    assert (gate("success.pass^1 >= 0.9")["result"], gate("success.pass^2 >= 0.9")["result"]) == ("pass", "undecided")


@pytest.mark.parametrize(("proxy", "other"), [("lexical", "local"), ("local", "lexical")])
@pytest.mark.parametrize(("score", "result"), [(1, "pass"), (0.2, "fail")])
def test_a_proxy_decides_nothing_in_either_direction_unless_it_is_accepted(proxy, other, score, result):
    seed(pairs(200, score, judge=f"{proxy}/1"))
    found = sl.compare(STORE).comparisons[0].metrics["faithfulness"]
    assert (found.verdict, found.withheld, found.delta) == ("undecided", ["proxy"], pytest.approx(score - 0.8))
    answers = [gate(NOT_WORSE, more=more)["result"] for more in ([], ["--accept", other], ["--accept", proxy])]
    assert answers == ["undecided", "undecided", result]


def test_a_new_call_of_a_tool_that_nobody_classified_is_unsafe():
    seed(pairs(100, steps=steps(write("delete_account", risk=None))))
    assert gate("unsafe_rate <= 1%")["result"] == "fail"


def test_a_pass_lists_what_differs_and_was_not_required():
    seed(pairs(200, 0.7, output="Other.", steps=steps(write())))
    [found] = gate(FEW_FAIL)["comparisons"]
    differing = {"changed_output_rate": 1, "review_rate": 1, "changed_writes_rate": 1, "faithfulness.delta": -0.1}
    assert found["not_required"] == pytest.approx(differing)
    assert "changed_writes_rate 100.0%" in " ".join(invoke("gate", *requiring(FEW_FAIL)).stdout.split())
    assert "faithfulness.delta" not in gate("faithfulness.delta >= -0.5")["comparisons"][0]["not_required"]
