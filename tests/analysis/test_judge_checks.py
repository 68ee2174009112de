"""What the report and the gate make of a judge, given the labels. The pairs are stored, and the commands are real."""

import json
import random
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.report.headline import headline
from shadowlane.scoring.order import record_hash
from shadowlane.store.scores import NOT_DRAWN
from tests.analysis.reviewing import annotate, check, invoke, label, pairs, results, trial
from tests.analysis.seeding import STORE, primary, record, seed
from tests.gate.test_judged_samples import in_drawing_order
from tests.gate.test_missing import ran

PAIRWISE = "pairwise/model"
PREFERENCES = {1: "candidate_better", -1: "primary_better", 0: "both_fine"}
MIXED = [1, 1, 1, -1, -1]


def store(choices, metric="preference", judge=PAIRWISE, scale=1):
    """A choice is 1 for the candidate, -1 for the primary, or the reason for no score."""
    records = [record(primary(output="a"), trial("other"), tags={"half": str(at % 2)}) for at in range(len(choices))]
    scores = [
        [{metric: each if isinstance(each, str) else scale * (1 + side * each) / 2} for side in (-1, 1)]
        for each in choices
    ]
    seed(records, scores_by_judge={judge: scores})


def give(labels, among=None, **fields):
    """Labels for the first pairs, or for those at these places."""
    for value, preference in PREFERENCES.items():
        keys = [at + 1 for at in (range(len(labels)) if among is None else among) if labels[at] == value]
        annotate(keys, label(preference).replace(**fields))


def result(metric="preference"):
    return sl.compare(STORE).comparisons[0].metrics[metric]


def text(*words):
    return " ".join(invoke(*words).stdout.split())


def test_an_unchecked_verdict_stands_and_says_how_many_labels_would_check_it():
    store([1, 1, 1, -1] * 50)
    needed = result().label_check.labels_needed
    assert (result().verdict, result().label_check.result) == ("better", "unchecked")
    assert 10 <= needed <= 40
    said = f"labels have not checked this judge: about {needed} more labels"
    assert said in text("report")
    passed = check("preference.delta >= 0")
    assert (passed["result"], said in passed["notes"][0]) == ("pass", True)
    give([1, 1, 1, -1] * 8)
    assert (result().verdict, result().label_check.result) == ("better", "agrees")
    assert "the labels agree with this judge" in text("report")
    assert check("preference.delta >= 0")["notes"] == []


@pytest.mark.parametrize(
    ("choices", "labels", "how"),
    [
        ([1, 1, 1, -1], [-1, -1, -1, 1] * 4, "opposed"),
        ([1] * 5, MIXED * 12, "favours_candidate"),
        ([1] * 5, [0] * 30, "favours_candidate"),
        ([-1] * 5, [-each for each in MIXED] * 12, "favours_primary"),
    ],
)
def test_a_contradicted_judge_has_no_verdict_anywhere(choices, labels, how):
    store(choices * 50)
    assert result().verdict != "undecided"
    give(labels)
    report = json.loads(invoke("report", "--by", "half", "--format", "json").stdout)
    (whole,) = report["comparisons"]
    for each in (whole, *whole["slices"]):
        found = each["metrics"]["preference"]
        assert (found["verdict"], found["withheld"], found["pairs_needed"]) == ("undecided", ["contradicted"], None)
        assert found["label_check"]["contradiction"] == how
    assert [each["code"] for each in report["warnings"]] == ["judge_contradicted"]
    for form in ("text", "html"):
        assert f"The labels contradict {PAIRWISE} on preference" in text("report", "--format", form)
    accepted = [word for each in ("lexical", "local", "unverified", "sandbox_differs") for word in ("--accept", each)]
    for requirement in ("preference.delta >= 0", "preference.candidate >= 0.5", "preference.primary <= 0.5"):
        found = check(requirement, more=accepted)
        assert (found["result"], "the labels contradict this judge" in found["notes"][0]) == ("undecided", True)
    assert check("preference.coverage >= 50%")["result"] == "pass"


def test_the_decision_file_says_what_the_labels_made_of_the_judge():
    store([1] * 100)
    give([-1] * 20)
    assert invoke("gate", "--require", "preference.delta >= 0 # No worse.", "--decision", "d.json").exit_code == 3
    (found,) = json.loads(Path("d.json").read_text())["comparisons"][0]["checks"]
    assert found["label_check"] == {"result": "contradicted", "contradiction": "opposed", "labels_needed": None}


@pytest.mark.parametrize(("side", "verdict"), [(1, "undecided"), (-1, "worse")])
def test_labels_overrule_a_gain_in_one_quality_but_do_not_excuse_a_loss(side, verdict):
    store([side, 0, 0, 0] * 50, "faithfulness", "model")
    give([-side] * 80)
    found = result("faithfulness")
    assert (found.verdict, found.label_check.contradiction) == (verdict, "reversed" if side > 0 else None)
    assert check("faithfulness.delta >= -0.5")["result"] == ("undecided" if side > 0 else "pass")


def test_a_quality_that_people_do_not_choose_by_is_not_contradicted():
    store([1, 0, 0] * 60, "faithfulness", "model")
    give([1, -1] * 90)
    assert (result("faithfulness").verdict, result("faithfulness").label_check.result) == ("better", "unchecked")


@pytest.mark.parametrize(("higher", "found"), [("true", "contradicted"), ("false", "agrees")])
def test_a_metric_in_which_lower_is_better_is_read_that_way(higher, found):
    Path("shadowlane.toml").write_text(f"[metrics.rudeness]\nhigher_is_better = {higher}")
    store([1, -1] * 30, "rudeness", "model")
    give([-1, 1] * 20)
    assert result("rudeness").label_check.result == found


@pytest.mark.parametrize(("judge", "passes"), [("scorer/checks:exact", True), ("", True), ("lexical/1", False)])
def test_a_scorer_or_an_imported_truth_is_not_overruled_but_an_accepted_proxy_is(judge, passes):
    store([1] * 100, "task_success", judge)
    give([-1] * 40)
    found = check("task_success.delta >= 0", more=["--accept", "lexical"])
    assert (found["result"] == "pass", found["label_check"] is None) == (passes, passes)


def test_a_slice_that_shows_another_judge_has_that_judges_check():
    store([1] * 100, judge="pairwise/bad")
    seed(scores_by_judge={"pairwise/good": [[{}, {} if at % 2 else {"preference": 0}] for at in range(100)]})
    give([-1] * 60)
    (whole,) = json.loads(invoke("report", "--by", "half", "--judge", "pairwise/good", "--format", "json").stdout)[
        "comparisons"
    ]
    shown = [each["metrics"]["preference"] for each in whole["slices"]]
    assert [(each["judge"], each["label_check"]["result"]) for each in shown] == [
        ("pairwise/good", "agrees"),
        ("pairwise/bad", "contradicted"),
    ]


def truth_and_sample():
    chance = random.Random(0)
    return [1 if chance.random() < 0.66 else -1 for _ in range(1000)], chance.sample(range(1000), 80)


@pytest.mark.parametrize(
    ("metric", "judge", "scale"),
    [("preference", PAIRWISE, 1), ("faithfulness", "lexical/1", 1), ("points", "model", 70)],
)
def test_any_metric_that_predicts_the_labels_helps_even_a_proxy_or_one_out_of_range(metric, judge, scale):
    truth, sample = truth_and_sample()
    store([NOT_DRAWN if at % 50 == 0 else each for at, each in enumerate(truth)], metric, judge, scale)
    give(truth, sample)
    found = sl.compare(STORE).comparisons[0].labels
    assert found.helped_by == [metric]
    assert found.interval_alone[0] < 0 < found.preference_rate.anytime_interval[0]
    assert f"The scores of {metric} on the unlabelled pairs helped" in text("report")
    passed = check("preference_rate.delta > 0")
    assert (passed["result"], passed["anytime_interval"]) == ("pass", list(found.preference_rate.anytime_interval))
    assert f"The scores of {metric} on the others helped." in passed["notes"][0]


def test_a_score_that_could_have_read_a_reviewers_reference_does_not_help():
    truth, sample = truth_and_sample()
    store(truth, "context_recall", "model")
    give(truth, sample, reference="Blue.")
    found = sl.compare(STORE).comparisons[0].labels
    assert (found.helped_by, found.interval_alone) == ([], found.preference_rate.anytime_interval)


def test_the_trial_that_the_queue_shows_is_the_one_that_predicts():
    truth, sample = truth_and_sample()
    records = [record(primary(output="a"), trial("same"), trial("other", trial=1)) for _ in truth]
    scores = [[{}, {"preference": (1 - each) / 2}, {"preference": (1 + each) / 2}] for each in truth]
    seed(records, scores_by_judge={PAIRWISE: scores})
    for value in (1, -1):
        annotate([at + 1 for at in sample if truth[at] == value], label(PREFERENCES[value]), position=2)
    (found,) = sl.compare(STORE).comparisons
    assert (found.labels.helped_by, found.metrics["preference"].label_check.result) == (["preference"], "agrees")


def duels(choices, records=None):
    """A choice is 1, -1 or 0, "split", or the reason for no score. None is a tie that cost no call."""
    entries = {each: {"preference": (1 + each) / 2, "preference.split": 0} for each in (1, -1, 0)}
    entries |= {"split": {"preference": 0.5, "preference.split": 1}, None: {"preference": 0.5}}
    scores = [[{}, entries.get(each, {"preference": each})] for each in choices]
    records = records or pairs(other=len(choices))
    if NOT_DRAWN in choices:  # A limit leaves out the last in its order.
        ids = sorted((each.id for each in records), key=record_hash)
        records = [it.replace(id=ids.pop(-(each == NOT_DRAWN))) for it, each in zip(records, choices, strict=True)]
    seed(records, scores_by_judge={PAIRWISE: scores})


def first_headline():
    return headline(sl.compare(STORE).comparisons[0])


NO_WORSE = ("preference.delta >= -0.05", "preference.candidate >= 0.475", "preference.primary <= 0.525")


def test_a_judge_that_ties_on_a_fault_does_not_pass_what_the_labels_fail():
    choices, labels = zip(*([(1, 1)] * 4 + [(-1, -1)] * 3 + [(0, -1)] * 9 + [(0, 0)] * 34) * 20, strict=True)
    duels(choices)
    assert results(*NO_WORSE) == ["pass"] * 3
    give(labels[:400])
    assert results(*NO_WORSE, "preference_rate.delta >= -0.05") == ["undecided"] * 3 + ["fail"]
    assert result().label_check.contradiction == "favours_candidate"
    assert "worse by the labels where the two disagree, and labels contradict the judge of" in first_headline()


@pytest.mark.parametrize("side", [1, -1])
def test_a_judge_whose_ties_shrink_its_delta_keeps_only_the_verdicts_that_the_labels_share(side):
    duels([side, side, side, side, side, "split"] * 150)
    give([side] * 400)
    assert (result().verdict, result().label_check.result) == ("better" if side > 0 else "worse", "agrees")
    limits = [f"preference.delta >= {side * 0.5}", f"preference.delta >= {side * 0.92}"]
    limits += [f"preference.candidate >= {0.5 + side * 0.46:.2f}", f"preference.primary <= {0.5 - side * 0.46:.2f}"]
    assert results(*limits) == ["pass" if side > 0 else "fail"] + ["undecided"] * 3


def test_labels_on_the_disagreements_are_scaled_to_all_pairs():
    duels([-1] * 30 + [None] * 970, pairs(other=30, same=970))
    give([-1] * 30)
    assert results("preference.delta >= -0.1", "preference_rate.delta >= -0.1") == ["pass", "fail"]


def test_labels_on_the_unsafe_pairs_say_nothing_of_the_judge_on_the_others():
    duels([-1] * 30 + [1] * 570, pairs(unsafe=30, other=570))
    assert result().label_check.labels_needed > 40
    give([-1] * 30, group="unsafe")
    assert (result().label_check.result, 10 <= result().label_check.labels_needed <= 40) == ("unchecked", True)
    assert "labels have not checked this judge" in check("preference.delta > 0")["notes"][0]
    assert "better on preference (not checked by labels)" in first_headline()
    give([-1] * 600, [30])
    assert result().label_check.result == "unchecked"
    give([-1] * 600, range(31, 45))
    assert result().label_check.contradiction == "opposed"


def test_a_small_group_needs_a_label_but_need_not_show_agreement_by_itself():
    duels([-1] * 2 + [1, -1] * 100, pairs(unsafe=2, other=200))
    give([-1] * 2 + [1, -1] * 100, range(2, 32))
    assert result().label_check.result == "unchecked"
    give([-1] * 2, group="unsafe")
    assert result().label_check.result == "agrees"


def test_labels_check_a_small_sample_of_scores_without_falling_on_it():
    duels([NOT_DRAWN] * 540 + [1] * 20)
    needed = result().label_check.labels_needed
    assert needed <= 40
    give([1] * needed)
    assert result().label_check.result == "agrees"
    assert "better by the labels where the two disagree and on preference." in first_headline()


@pytest.mark.parametrize("choices", [["split"] * 10, ["split"] * 6 + [0] * 4, ["split"] * 3 + [None] * 7])
def test_the_ties_of_a_judge_that_follows_the_order_pass_nothing(choices):
    duels(choices * 40)
    assert (result().delta, result().pairwise.ties) == (0, 400)
    for found in map(check, NO_WORSE):
        assert (found["result"], "mostly follows the order" in found["notes"][0]) == ("undecided", True)
    assert [each.code for each in sl.compare(STORE).warnings] == ["judge_follows_order"]
    assert "the judge of preference mostly follows the order" in first_headline()
    give([0] * 400)
    assert results("preference_rate.delta >= -0.05") == ["pass"]


@pytest.mark.parametrize(
    ("choices", "verdict", "withheld", "gated"),
    [
        (["split"] * 3 + [0] * 7, "undecided", [], "pass"),
        (["split"] + [None] * 99, "undecided", [], "pass"),
        (["split"] * 6 + [1] * 4, "undecided", ["follows_order"], "undecided"),
        (["split"] * 6 + [-1] * 4, "worse", [], "fail"),
    ],
)
def test_splits_hold_back_only_a_pass_that_rests_on_them(choices, verdict, withheld, gated):
    duels(choices * (400 // len(choices)))
    assert (result().verdict, result().withheld, *results(NO_WORSE[0])) == (verdict, withheld, gated)


def test_the_gate_and_the_decision_file_say_that_a_figure_rests_on_a_sample():
    duels([1] * 60 + [NOT_DRAWN] * 140)
    stated = ["preference.delta > 0", "preference.coverage >= 50%", "failure_rate <= 10%"]
    words = [word for each in stated for word in ("--require", f"{each} # Why.")]
    assert "It rests on a random sample, which leaves out 140 pairs." in text("gate", *words, "--decision", "d.json")
    found = json.loads(Path("d.json").read_text())["comparisons"][0]["checks"]
    assert [each["not_drawn"] for each in found] == [140, 140, 0]


@pytest.mark.parametrize(
    ("metric", "command"), [("preference", "score --pairwise --judge MODEL`"), ("grounded", "score --judge MODEL`")]
)
def test_the_gate_names_the_command_that_gives_a_missing_metric(metric, command):
    Path("shadowlane.toml").write_text("[judges.grounded]")
    seed(pairs(other=5))
    assert command in check(f"{metric}.delta >= 0")["notes"][0]


@pytest.mark.parametrize(
    ("labels", "said"),
    [
        ([], "not scored yet"),
        ([-1] * 30, "worse by the labels where the two disagree"),
        ([1] * 30, "better by the labels where the two disagree"),
        ([1, -1] * 15, "not shown to be better or worse by the labels"),
    ],
)
def test_the_headline_gives_the_labels_verdict(labels, said):
    seed(pairs(other=100))
    give(labels)
    assert first_headline() == f"Against primary in 100 pairs, shadow is {said}."


def test_labels_go_on_contradicting_a_judge_when_its_sample_shrinks():
    store([1] * 20 + [NOT_DRAWN] * 500)
    give([-1] * 20)
    assert result().label_check.result == "contradicted"


def two_versions(second_judge=PAIRWISE):
    """The judge chooses the candidate in all 100 pairs of each, and the first version's labels say the opposite."""
    records = [record(primary(output="a"), trial("other", version=each)) for each in "12" for _ in range(100)]
    won, unscored = [[{}, {"preference": 1}]] * 100, [[{}, {}]] * 100
    seed(records, scores_by_judge={second_judge: unscored + won})
    seed(scores_by_judge={PAIRWISE: won})
    give([-1] * 25)


def test_a_contradiction_stands_in_a_new_version_until_its_own_labels_agree():
    two_versions()
    found = check("preference.delta > 0")
    assert (found["result"], found["label_check"]["contradiction"]) == ("undecided", "elsewhere")
    needed = found["label_check"]["labels_needed"]
    assert f"About {needed} more labels" in found["notes"][1]
    assert [each.metrics["preference"].verdict for each in sl.compare(STORE).comparisons] == ["undecided"] * 2
    give([1] * 200, range(100, 100 + needed))
    found = check("preference.delta > 0")
    assert (found["result"], found["label_check"]["result"]) == ("pass", "agrees")
    assert check("preference.delta > 0", more=["--candidate", "shadow@1"])["result"] == "undecided"


def test_another_judge_does_not_inherit_a_contradiction():
    two_versions("pairwise/another")
    found = check("preference.delta > 0")
    assert (found["result"], found["label_check"]["result"]) == ("pass", "unchecked")


def test_lost_requests_weigh_against_pass_hat_k_as_against_the_sample_of_its_scores():
    records = [record(primary(output="a"), trial("other"), trial("other", trial=1)) for _ in range(1000)]
    scores = [[{"task_success": 1 if at < 100 else NOT_DRAWN}] * 3 for at in range(1000)]
    seed(in_drawing_order(records), [ran(1000, losses={"queue_full": 50})], {"model": scores})
    found, score = check("task_success.pass^2 >= 0.8"), check("task_success.candidate >= 0.8")
    assert (found["result"], found["anytime_interval"]) == ("pass", pytest.approx(score["anytime_interval"]))
