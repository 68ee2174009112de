"""A pairwise judge's scores, and a judge's random sample, in the report and the gate."""

import random

import pytest

import shadowlane as sl
from shadowlane.scoring.order import record_hash
from shadowlane.store.scores import NOT_DRAWN
from tests.analysis.reviewing import invoke
from tests.analysis.seeding import BOOM, primary, record, run, seed
from tests.gate.test_missing import NOT_WORSE, gate, pairs, ran

JUDGE = "pairwise/model"


def duel(score, split=0, longer=None):
    beside = {"preference.split": split, "preference.longer": longer}
    return {"preference": score} | {name: value for name, value in beside.items() if value is not None}


def test_the_report_counts_a_pairwise_judges_choices_for_each_candidate():
    shadows = [duel(1, longer=1)] * 5 + [duel(0, longer=0), duel(0, longer=1), duel(1), duel(0.5, 1, 1)]
    shadows += [duel(0.5, None), {"preference": "failed"}]
    records = [record(primary(), run(), run("other")) for _ in shadows]
    store = seed(records, scores_by_judge={JUDGE: [[{}, each, duel(0)] for each in shadows]})
    shadow, other = (each.metrics for each in sl.compare(store).comparisons)
    assert list(shadow) == ["preference"]
    found = shadow["preference"]
    assert (found.n, found.primary, found.candidate) == (10, pytest.approx(0.3), pytest.approx(0.7))
    assert (other["preference"].primary, found.unscored.both) == (1, ({}, {"failed": 1}))
    text = " ".join(invoke("report").stdout.split())
    assert "wins 6, ties 2 and loses 2" in text
    assert "changed the judge's mind in 1 of 9 (11.1%)" in text
    assert "the longer answer won 6 of 7 (85.7%)" in text


def in_drawing_order(records):
    return sorted(records, key=lambda each: record_hash(each.id))


def sampled(drawn, left_out, entry, processes=()):
    records = in_drawing_order(pairs(drawn + left_out, None, None))
    scores = [[{"faithfulness": 0.8}] * 2] * drawn + [[entry] * 2] * left_out
    return seed(records, processes, {"model": scores})


@pytest.mark.parametrize(("entry", "result"), [({"faithfulness": NOT_DRAWN}, "pass"), ({}, "undecided")])
def test_the_gate_uses_a_random_sample_as_it_is_and_a_backlog_is_missing(entry, result):
    store = sampled(400, 600, entry)
    assert gate(NOT_WORSE, "abstention_rate.delta <= 10%")["result"] == result
    assert gate("faithfulness.coverage >= 90%")["result"] == ("pass" if entry else "fail")
    found = sl.compare(store).comparisons[0].metrics["faithfulness"]
    assert (found.not_drawn, found.missing) == ((600, {}) if entry else (0, {"unscored": 600}))


@pytest.mark.parametrize(("lost", "result"), [(20, "pass"), (400, "undecided")])
def test_lost_requests_weigh_against_a_sample_as_they_would_against_all_the_pairs(lost, result):
    sampled(500, 3500, {"faithfulness": NOT_DRAWN}, [ran(4000, losses={"queue_full": lost})])
    found = gate(NOT_WORSE)
    assert (found["result"], found["comparisons"][0]["checks"][0]["missing"]) == (result, {"lost": lost})


def test_a_failure_is_missing_from_a_sample_only_if_it_was_drawn():
    chance, records, scores = random.Random(20), [], []
    for place, name in enumerate(sorted(map(str, range(300)), key=record_hash)):
        failed, drawn = chance.random() < 0.2, place < 90
        records.append(pairs(1, None, None, error=BOOM if failed else None)[0].replace(id=name))
        scores.append([{"faithfulness": each if drawn else NOT_DRAWN} for each in (0.8, "failed" if failed else 0.8)])
    found = sl.compare(seed(records, scores_by_judge={"model": scores})).comparisons[0].metrics["faithfulness"]
    assert found.missing == {"failed": sum(each[1]["faithfulness"] == "failed" for each in scores)}
