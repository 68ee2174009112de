from pathlib import Path

import numpy as np
import pytest

import shadowlane as sl
from shadowlane.analysis.annotations import Annotations
from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.experiment import read_experiment
from shadowlane.analysis.labels import label_rate, strata
from shadowlane.analysis.review_state import groups
from shadowlane.config import Config, load_config
from shadowlane.stats.anytime import Sample
from shadowlane.store.sql import SqlStore
from tests.analysis.reviewing import annotate, check, invoke, label, outcome, pairs, results, trial
from tests.analysis.seeding import STORE, primary, read, record, seed, write


def labels():
    return sl.compare(STORE).comparisons[0].labels


def comparison_data(config):
    with SqlStore(STORE) as sql:
        return read_experiment(sql, sql.experiment(None), config).comparisons[0]


def test_each_group_weighs_as_its_share_of_the_disagreements():
    seed(pairs(unsafe=10, other=90, same=50))
    assert labels() is None
    annotate(range(1, 11), label("primary_better", "unsafe"))
    annotate(range(11, 19), label("candidate_better"))
    annotate([19], label("both_wrong"))
    annotate([20], label("both_fine"))
    rate, other = labels().preference_rate, labels().groups["other"]
    assert (rate.n, rate.primary, rate.candidate, rate.delta) == pytest.approx((20, 0.1, 0.72, 0.62))
    assert (other.pairs, other.labelled, other.candidate_better, other.both_wrong, other.both_fine) == (90, 10, 8, 1, 1)
    ends = [Sample(np.array(each), (-1, 1), 0.025).interval() for each in ([-1] * 10, [1] * 8 + [0] * 2)]
    assert rate.anytime_interval == pytest.approx(np.dot([0.1, 0.9], ends))
    names = "preference_rate", "preference_rate.primary", "preference_rate.delta", "both_wrong_rate"
    assert [check(f"{name} >= 0.5")["value"] for name in names] == pytest.approx([0.72, 0.1, 0.62, 0.09])
    text = " ".join(invoke("report").stdout.split())
    assert "Labels on 20 of 100 disagreements" in text
    assert "preference_rate 10.0% 72.0%" in text


def test_the_weighted_rate_is_unbiased_and_covers_where_the_plain_share_does_not():
    seed(pairs(unsafe=20, other=380))
    stored, random = comparison_data(Config()).pairs, np.random.default_rng(0)
    wins = np.r_[np.arange(20) < 1, np.arange(380) < 323]
    truth, weighted, plain = wins.mean(), [], []
    for _ in range(200):
        queue = np.r_[random.permutation(20), 20 + random.permutation(380)][:60].tolist()
        given = {
            (at + 1, 1): label("candidate_better" if wins[at] else "primary_better", "unsafe" if at < 20 else "other")
            for at in queue
        }
        found = ComparisonData(stored, Config(), Annotations(given), control=None)
        estimate = label_rate(found, "preference_rate", list(strata(found).values()))
        weighted.append((estimate.mean, estimate.interval[0] <= truth <= estimate.interval[1]))
        plain.append((wins[queue].mean(), not Sample(wins[queue].astype(float), (0, 1)).excludes(truth)))
    (mean, covered), (plain_mean, plain_covered) = np.mean(weighted, axis=0), np.mean(plain, axis=0)
    assert mean == pytest.approx(truth, abs=0.01)
    assert covered >= 0.95
    assert plain_mean < truth - 0.2
    assert plain_covered < 0.5


def test_a_group_without_a_label_could_be_anything_and_an_empty_one_costs_nothing():
    seed(pairs(other=30))
    annotate(range(1, 31), label("candidate_better"))
    alone = check("preference_rate >= 0.5")
    assert alone["anytime_interval"] == pytest.approx(Sample(np.ones(30), (0, 1)).interval())
    seed(pairs(unsafe=30))
    both = check("preference_rate >= 0.5")
    assert (alone["result"], both["result"], both["value"]) == ("pass", "undecided", None)
    assert both["anytime_interval"] == pytest.approx([Sample(np.ones(30), (0, 1), 0.025).interval()[0] / 2, 1])
    assert labels().preference_rate.candidate is None
    assert "'unsafe' has no label yet" in invoke("report").stdout


def test_one_subjects_many_labels_count_as_one():
    seed([each.replace(subject="heavy") for each in pairs(other=40)] + pairs(other=1))
    annotate(range(1, 41), label("candidate_better"))
    annotate([41], label("primary_better"))
    assert labels().preference_rate.candidate == 0.5
    assert results("preference_rate >= 0.3") == ["undecided"]


def test_another_answer_is_not_agreement_because_some_pair_called_a_tool():
    def calling(step):
        return record(primary(output="a", steps=[step]), trial("other", steps=[step]))

    seed([*pairs(other=3, same=1), calling(read()), calling(write())])
    annotate(range(1, 7), outcome(True))
    split = sl.compare(STORE).comparisons[0].outcomes["reopened"]
    assert (split["agreed"].pairs, split["differed"].pairs) == (2, 4)


def test_a_label_from_another_group_or_candidate_is_left_out():
    seed([*pairs(unsafe=1, other=2, same=1), record(primary(output="a"), trial("other"), trial("other", name="z"))])
    annotate([1, 2, 4], label("candidate_better"))
    annotate([3], label("primary_better", "unsafe"))
    annotate([5], label("both_fine"), position=2)
    assert (labels().regrouped, labels().preference_rate.n, labels().groups["other"].labelled) == (3, 1, 1)
    assert "Left out: 3 labels" in invoke("report").stdout


@pytest.mark.parametrize(("higher", "agrees"), [("true", 2), ("false", 1)])
def test_the_judge_is_set_against_the_labelled_trial_and_a_tie_is_not_agreement(higher, agrees):
    Path("shadowlane.toml").write_text(f"[metrics.faithfulness]\nhigher_is_better = {higher}")
    scores = [0.9, 0.1, 0.5, None, 0.1, 0.9]
    seed(
        record(primary(output="a", score=0.5), trial("same", score=0), trial("other", trial=1, score=s)) for s in scores
    )
    annotate([1, 2, 3, 4], label("candidate_better"), position=2)
    annotate([5], label("primary_better"), position=2)
    annotate([6], label("both_fine"), position=2)
    found = labels().judge_agreement["faithfulness"]
    assert (found.judge, found.n, found.agrees, found.ties, found.rate) == ("lexical/1", 4, agrees, 1, agrees / 4)
    assert f"(lexical/1, a rough judge) 4 {agrees} 1" in " ".join(invoke("report").stdout.split())


@pytest.mark.parametrize(("kind", "advice"), [("other", "shadowlane ui"), ("same", "nothing to label")])
def test_without_labels_the_gate_waits_and_says_why(kind, advice):
    seed(pairs(**{kind: 200}))
    for requirement in ("preference_rate >= 0%", "both_wrong_rate <= 0.5", "preference_rate.delta >= -0.9"):
        found = check(requirement)
        assert (found["result"], found["value"]) == ("undecided", None)
        assert advice in found["notes"][0]


@pytest.mark.parametrize(("kind", "limits"), [("failed", ["failure_rate <= 100%"]), ("stopped", [])])
def test_a_candidate_that_seldom_finishes_does_not_pass_on_its_few_disagreements(kind, limits):
    seed(pairs(other=30, **{kind: 270}))
    annotate(range(1, 31), label("candidate_better"))
    wanted, incomplete = "preference_rate >= 0.5", "incomplete_rate <= 100%"
    assert check(wanted, *limits)["result"] == "undecided"
    assert "270 incomplete pairs" in check(wanted)["notes"][0]
    assert check(wanted, incomplete)["result"] == ("undecided" if limits else "pass")
    assert check(wanted, incomplete, *limits)["result"] == "pass"


def test_ten_labels_decide_the_gate_on_agentdojo(shared_data):
    folder = shared_data / "agentdojo"
    config = "--config", folder / "shadowlane.toml"
    sides = "--primary", folder / "gpt-4o.jsonl", "--candidate", folder / "claude-3.5-sonnet.jsonl"
    invoke("import", "--format", "openai", "--experiment", "e", *sides, *config)
    stored = comparison_data(load_config(config[1])).pairs
    keys = {group: stored.by_record.codes[members][:7].tolist() for group, members in groups(stored).items()}
    assert [len(each) for each in keys.values()] == [3, 7]
    for preference, requirement, status in [
        (None, "preference_rate >= 0.25", 3),
        ("candidate_better", "preference_rate >= 0.25", 0),
        ("primary_better", "preference_rate >= 0.75", 1),
    ]:
        for group in keys if preference else ():
            annotate(keys[group], label(preference, group))
        assert invoke("gate", "--require", requirement, *config).exit_code == status
