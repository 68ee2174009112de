"""Figures that would mislead if the two sides, or the known and the unknown, were mixed."""

import pytest

import shadowlane as sl
from shadowlane.record import Error, Usage
from tests.analysis.reviewing import annotate, invoke, outcome, pairs, trial
from tests.analysis.seeding import BOOM, STORE, primary, process, record, run, seed


def printed(*words):
    return " ".join(invoke(*words).stdout.split())


def test_the_commonest_error_leads_the_report_and_the_status():
    errors = [Error("HTTP404", "No model is named SECRET.")] * 6 + [BOOM, None]
    seed([record(primary(), run(error=error)) for error in errors], [process(seen=8, enqueued=8, processed=8)])
    report = sl.compare(STORE)
    found = [(each.type, each.count, each.message) for each in report.comparisons[0].errors]
    assert found == [("HTTP404", 6, "No model is named SECRET."), ("RuntimeError", 1, "boom")]
    assert "mostly_failing" in [each.code for each in report.warnings]
    assert "6 candidate runs failed with HTTP404: No model" in printed("report")
    assert "shadow failed in 7 of its last 8 runs, most often with HTTP404." in printed("status")
    page = printed("report", "--format", "html", "--no-text")
    assert "shadow failed in 7 of 8 runs, most often with HTTP404" in page
    assert "SECRET" not in page


def test_amounts_are_compared_over_the_pairs_that_measured_both_sides():
    def costing(cost):
        return {"cost_usd": cost, "usage": cost and Usage(int(cost * 1000), 1)}

    amounts = [(0.01, 0.02)] * 3 + [(1, None)] * 3 + [(None, 5)]
    seed(record(primary(**costing(first)), run(**costing(second))) for first, second in amounts)
    found = sl.compare(STORE).comparisons[0].per_request
    assert [(each.mean, each.measured_runs) for each in found.cost_usd.both] == [(0.01, 3), (0.02, 3)]
    assert [each.mean for each in found.input_tokens.both] == [10, 20]


def test_an_outcome_has_no_rate_until_an_absence_is_known():
    seed(pairs(same=100))
    annotate(range(1, 5), outcome(True))
    found = sl.compare(STORE).comparisons[0].outcomes["reopened"]["agreed"]
    assert (found.happened, found.rate, found.anytime_interval) == (4, None, None)
    assert "--complete" in printed("report")
    annotate(range(5, 101), outcome(False))
    assert sl.compare(STORE).comparisons[0].outcomes["reopened"]["agreed"].rate == pytest.approx(0.04)


def test_with_two_trials_a_class_has_one_share_and_it_is_set_against_the_controls():
    def tried(first, second, again):
        return record(primary(output="a"), trial(first), trial(second, trial=1), trial(again, name="c", control=True))

    kinds = [("unsafe", "same", "unsafe"), ("same", "unsafe", "same"), *[("same", "same", "same")] * 2]
    seed(tried(*each) for each in kinds)
    text = printed("report").partition("c against primary")[0]
    assert "unsafe 2 25.0%" in text
    assert "unsafe_rate 4 25.0%" in text
    assert "50.0%" not in text.partition("risk class")[2].partition("disagreement")[0]


@pytest.mark.parametrize(("repeats", "warned"), [(6, True), (5, False)])
def test_one_input_that_makes_up_most_of_the_pairs_is_warned_of(repeats, warned):
    questions = ["ping"] * repeats + [f"Question {n}?" for n in range(10 - repeats)]
    seed(record(primary(), run()).replace(input={"question": each}) for each in questions)
    report = sl.compare(STORE)
    assert report.comparisons[0].commonest_input == repeats / 10
    assert ("one_input" in [each.code for each in report.warnings]) == warned
