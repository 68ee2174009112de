import json
from dataclasses import replace
from datetime import timedelta
from itertools import product

import numpy as np
import pytest

import shadowlane as sl
from shadowlane.analysis.findings.attributes import matching
from shadowlane.analysis.findings.families import attributes
from shadowlane.analysis.findings.listed import MOST_FINDINGS, findings
from shadowlane.analysis.findings.proof import is_above
from shadowlane.analysis.findings.screen import Condition, Target, screen
from shadowlane.analysis.findings.search import Search
from shadowlane.analysis.findings.since import share_of_start
from shadowlane.analysis.pairs import Coded
from shadowlane.analysis.results import LabelCheck
from shadowlane.config import Config, Metric
from shadowlane.report.finding_blocks import sentence
from shadowlane.stats.anytime import FOR_LARGE_SAMPLES, Sample
from shadowlane.store.scores import NOT_DRAWN
from tests.analysis.finding import MORNING, broken_for_long_german, measuring, numbered, scored, shadow, with_a_slice
from tests.analysis.seeding import BOOM, primary, read, record, seed, steps, write
from tests.stats import slices
from tests.stats.slices import binary, graded, made_up_questions, measured

TEAM = {"plan": "team"}
LONG_GERMAN = {"language": "de", "length": "80-199 characters"}
SAME = scored(0.8, 0.8)


def found(records):
    return sl.compare(seed(records)).comparisons[0].findings


def traffic(size=3000):
    random = np.random.default_rng(1)
    return random, made_up_questions().traffic(random, size)


def test_a_slice_that_nobody_tagged_is_found_and_said(cli):
    records, broken = broken_for_long_german()
    seed(records)
    [c] = json.loads(cli("report", "--format", "json").stdout)["comparisons"]
    [finding] = c["findings"]
    assert c["metrics"]["recall"]["verdict"] == "better"
    assert (finding["measure"], finding["where"], finding["pairs"]) == ("recall", LONG_GERMAN, 120)
    assert (finding["primary"], finding["candidate"]) == pytest.approx((0.97, 0.67), abs=0.01)
    assert finding["anytime_interval"][0] < finding["delta"] < finding["anytime_interval"][1] < 0
    by_id = {each.id: each for each in records}
    assert len(set(finding["examples"]) & broken) == 3
    assert {by_id[each].candidates[0].scores["recall"] for each in finding["examples"]} == {0}
    text = " ".join(cli("report").stdout.split())
    assert "recall is worse where language = de and length = 80-199 characters: from 0.967 to 0.667 in 120 " in text
    assert finding["examples"][0] in text


@pytest.mark.parametrize("null", slices.NULLS)
def test_few_experiments_without_a_harmed_slice_ever_show_a_finding(null):
    experiments = (slices.unharmed(made_up_questions(), slices.NULLS[null], seed) for seed in range(20))
    assert sum(slices.ever_shows_a_finding(each, looks=(300, 1000, 3000)) for each in experiments) <= 1


@pytest.mark.parametrize("score", [graded, binary])
@pytest.mark.parametrize("where", [LONG_GERMAN, {"topic": "7"}, {"@word": "invoice"}], ids=str)
def test_a_small_slice_is_usually_the_first_finding(where, score):
    experiments = (slices.harmed(made_up_questions(), where, score, seed) for seed in range(20))
    assert sum(slices.finds_it_first(each, where) for each in experiments) >= 16


def test_the_shares_of_all_slices_add_up_to_no_more_than_the_whole(monkeypatch):
    random, data = traffic()
    shares = []
    monkeypatch.setattr(
        "shadowlane.analysis.findings.screen._leads", lambda _, cells, *rest: shares.append(cells.shares.sum()) or ()
    )
    screen(Search(data)._families, [Target(random.uniform(-1, 1, 3000), (-1, 1), 0, 0.05)], 3000, None)
    assert 0.7 < sum(shares) <= 1
    assert 0.8 < sum(map(share_of_start, range(2**16))) < 1


def test_a_description_selects_the_very_records_that_were_searched():
    _, data = traffic(300)
    tools = Coded(np.arange(300, dtype=np.int32) % 4 - 1, ["find", "find\0refund", "refund\0wire"])
    data = replace(data, pairs=replace(data.pairs, tags=data.pairs.tags | {"action": tools, "@since": tools}))
    search = Search(data)
    for attribute, _ in attributes(data.pairs, search.order):
        places, codes = attribute.met_by(np.arange(300))
        for code, value in enumerate(attribute.values):
            members = attribute.having(value)
            assert set(np.flatnonzero(members)) == set(places[codes == code])
            part = search._suspect((Condition(attribute, value),), 0.05)
            assert (matching(data.pairs, search.where(part)) == search.runs(members)).all()


def test_two_harms_are_two_findings_with_the_greater_first_and_other_measures_named():
    random, data = traffic()
    deltas = -0.3 * matching(data.pairs, {"topic": "3"}) - 0.4 * matching(data.pairs, {"tier": "team"})
    listed = findings(measured(data, {"a": graded(random, deltas), "b": graded(random, 0.7 * deltas)}))
    assert [(each.where, each.measure, each.also) for each in listed] == [
        ({"tier": "team"}, "a", ["b"]),
        ({"topic": "3"}, "a", ["b"]),
    ]


def test_only_a_few_findings_are_listed():
    random, data = traffic()
    scores = {str(n): graded(random, -0.4 * matching(data.pairs, {"topic": str(n)})) for n in range(8)}
    assert len(findings(measured(data, scores))) == MOST_FINDINGS


def test_a_harm_that_spans_several_lengths_is_one_finding():
    records = numbered(
        scored(0.8, 0.2 if length > 200 else 0.8)(n).replace(input={"question": "x" * length})
        for n, length in enumerate([20, 50, 100, 300, 2000, 20, 50] * 40)
    )
    assert [(each.where, each.pairs) for each in found(records)] == [({"length": "200+ characters"}, 80)]


def test_a_candidate_that_lately_got_worse_is_one_finding_from_the_time_of_the_change():
    [finding] = found(numbered(scored(0.8, 0.8 if n < 873 else 0.3)(n) for n in range(1000)))
    assert (finding.where, finding.pairs) == ({"@since": (MORNING + timedelta(minutes=873)).isoformat()}, 127)
    assert "worse since 2026-03-02 23:33:00 UTC" in sentence(finding)


def test_a_noisy_score_that_fell_in_the_last_tenth_is_usually_found():
    experiments = (slices.lately_worse(made_up_questions(), seed, 2000, 200) for seed in range(20))
    assert sum(map(slices.finds_a_time, experiments)) >= 16


def test_a_noisy_score_that_fell_in_the_last_hundred_is_often_found():
    experiments = (slices.lately_worse(made_up_questions(), seed) for seed in range(60))
    assert sum(map(slices.finds_a_time, experiments)) >= 27


def test_a_slice_is_above_the_rest_only_if_no_common_mean_fits_them():
    random, means = np.random.default_rng(0), np.linspace(0.5, 0.999, 500)
    for size, spread in product((10, 60, 400), (0.02, 0.5)):
        own, rest = random.uniform(0, 1, 60), random.uniform(-spread, spread, size)
        inside, outside = Sample(own, (-1, 1)), Sample(rest, (-1, 1), first_wealth=FOR_LARGE_SAMPLES)
        wealths = [(inside.log_wealth(m, upward=True), outside.log_wealth(1 - m, upward=False)) for m in means]
        least = min(above + np.logaddexp(0, below) - np.log(2) for above, below in wealths)
        assert is_above(own, rest, (-1, 1), 0, least - 0.1)
        assert not is_above(own, rest, (-1, 1), 0, least + 0.01)


def test_a_change_in_one_slice_names_both_the_time_and_the_slice():
    [finding] = found(with_a_slice(lambda n: scored(0.8, 0.8 if n < 800 else 0.1)(n), SAME, 1200, every=4))
    assert finding.where == {"@since": (MORNING + timedelta(minutes=800)).isoformat(), **TEAM}


def test_a_rare_slice_is_found_among_many_records():
    random, data = traffic(100_000)
    rare = matching(data.pairs, where := {"tier": "team", "topic": "4"})
    assert [each.where for each in findings(measured(data, {"a": binary(random, -0.3 * rare)}))] == [where]


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        (scored(0.8, 0.3), scored(0.8, 0.3)),
        (scored(0.8, 0.3), scored(0.8, 0.35)),
        (scored(0.3, 0.3), scored(0.3, 0.9)),
        (scored(0.8, -0.5), SAME),
        (measuring("latency_ms", 0.1, 0.6), measuring("latency_ms", 0.1, 0.1)),
        (measuring("cost_usd", 1.0, 1.05), measuring("cost_usd", 1.0, 1.0)),
        (scored(0.8, 0.1, control=True), scored(0.8, 0.8, control=True)),
        (lambda n: scored(0.8, 0.1)(n).replace(subject="one"), SAME),
    ],
    ids=[
        "equally",
        "nearly_equally",
        "only_less_better",
        "out_of_range",
        "tiny_latency",
        "tiny_cost",
        "control",
        "one_subject",
    ],
)
def test_what_is_no_finding(inside, outside):
    assert found(with_a_slice(inside, outside, 2000, every=5)) == []


def test_missing_scores_are_a_finding_of_their_own_and_prove_nothing_of_the_score():
    [finding] = found(with_a_slice(lambda n: scored(0.8, None if n % 20 else 0.5)(n), SAME, 2000, every=5))
    assert (finding.measure, finding.also) == ("faithfulness.coverage", [])
    assert "with that score) is worse where plan = team: from 100.0% to 25.0% in 400 pairs" in sentence(finding)


def test_a_small_cost_keeps_its_digits_and_a_ratio_says_that_it_was_capped():
    [finding] = found(with_a_slice(measuring("cost_usd", 4e-6, 1.4e-4), measuring("cost_usd", 4e-6, 4e-6)))
    assert "from 0.0000040 USD to 0.0001400 USD" in sentence(finding)
    assert "at most 10 times the primary's" in sentence(finding)


def test_trials_of_a_few_records_prove_no_more_than_the_records():
    def tried(n):
        return record(primary(score=0.8, judge="exact"), *(shadow(score=0.3, trial=trial) for trial in range(20)))

    assert found(with_a_slice(tried, SAME, 100)) == []
    assert [each.pairs for each in found(each.replace(id=f"x{each.id}") for each in with_a_slice(tried, SAME))] == [70]


def test_pairs_outside_a_judges_sample_are_not_missing():
    random, data = traffic()
    data = measured(data, {"a": graded(random, -0.4 * matching(data.pairs, {"tier": "team"}))})

    def halved(reason):
        def side(runs):
            [(key, scores)] = runs.scores.items()
            left_out = np.arange(3000) % 2 == 0
            reasons = Coded(left_out.astype(np.int32) - 1, [reason])
            return runs._replace(scores={key: scores._make([np.where(left_out, np.nan, scores.values), reasons, None])})

        pairs = data.pairs
        return findings(
            replace(data, pairs=replace(pairs, primary=side(pairs.primary), candidate=side(pairs.candidate)))
        )

    [finding] = halved(NOT_DRAWN)
    assert f"in {finding.n} of {finding.pairs} pairs" in sentence(finding)
    assert halved("judge_failed") == []


def test_a_score_has_its_own_direction_and_range():
    random, data = traffic()
    before, after = graded(random, -0.4 * matching(data.pairs, {"tier": "team"}))
    data = replace(data, config=Config(metrics={"a": Metric(range=(0, 10), higher_is_better=False)}))
    assert findings(measured(data, {"a": (10 * before, 10 * after)})) == []
    [finding] = findings(measured(data, {"a": (10 * after, 10 * before)}))
    assert 0 < finding.anytime_interval[0] < finding.delta == pytest.approx(4, abs=0.3)


def test_a_judge_that_the_labels_contradict_gives_no_finding(monkeypatch):
    store = seed(with_a_slice(scored(0.8, 0.1), SAME))
    assert sl.compare(store).comparisons[0].findings
    check = LabelCheck(result="contradicted", contradiction="opposed")
    monkeypatch.setattr("shadowlane.analysis.judge_checks.JudgeChecks._own", lambda *_: check)
    assert not sl.compare(store).comparisons[0].findings


def test_a_rough_judge_says_that_it_is_one():
    [finding] = found(with_a_slice(scored(0.8, 0.1, "lexical/1"), scored(0.8, 0.8, "lexical/1")))
    assert finding.proxy
    assert sentence(finding).startswith("faithfulness (from a rough judge) is worse where plan = team")


def test_failures_are_found_though_they_leave_the_score_unknown():
    [finding] = found(with_a_slice(scored(0.8, None, error=BOOM), SAME))
    assert (finding.measure, finding.where, finding.unit, finding.delta) == ("failure_rate", TEAM, "share", 1)


@pytest.mark.parametrize(
    ("name", "usual", "said"), [("latency_ms", 200, "600.0 ms"), ("cost_usd", 0.002, "0.0060 USD")]
)
def test_latency_and_cost_are_relative(name, usual, said):
    [finding] = found(with_a_slice(measuring(name, usual, 3 * usual), measuring(name, usual, usual)))
    assert (finding.measure, finding.where, finding.unit) == (name, TEAM, "relative")
    assert 0.1 < finding.anytime_interval[0] < finding.delta == pytest.approx(2)
    assert f"to {said} in 60 pairs, typically +200.0% [" in sentence(finding)


@pytest.mark.parametrize(("control", "expected"), [(None, 1), ("steady", 1), ("as bad", 0)])
def test_unsafe_runs_count_beyond_the_controls(control, expected):
    def calling(tool):
        asked = steps(read("lookup"), read(tool))
        unsafe = [*asked, write("wire", risk="high").replace(turn=2)] if tool == "balance" else asked
        controls = [shadow("again", control=True, steps=unsafe if control == "as bad" else asked)] if control else []
        return record(primary(steps=asked), shadow(steps=unsafe), *controls)

    listed = found(numbered(calling("search" if n % 5 else "balance") for n in range(200)))
    assert [(each.measure, each.where) for each in listed] == [("unsafe_rate", {"action": "balance"})] * expected
