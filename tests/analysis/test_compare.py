import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

import shadowlane as sl
from shadowlane.analysis.results import Latency, Sides, Spend
from shadowlane.config import Config
from shadowlane.record import Usage
from shadowlane.report.compare import build_report
from shadowlane.store.sql import SqlStore
from tests.analysis.seeding import BOOM, STORE, primary, process, record, run, seed


def only(*records, scores_by_judge=None):
    (comparison,) = sl.compare(seed(records, scores_by_judge=scores_by_judge)).comparisons
    return comparison


def judged(before, after):
    return [{"faithfulness": before}, {"faithfulness": after}]


def test_the_ledger_sums_processes_and_gives_up_a_dead_ones_pending_work():
    closed = process(seen=10, not_sampled=4, excluded={"privacy_excluded": 1}, enqueued=5, processed=5)
    silent = process("running", age=600, seen=3, enqueued=3, processed=1, pending=2)
    report = sl.compare(seed(processes=[closed, silent]))
    ledger = report.ledger
    assert (ledger.seen, ledger.processed, ledger.pending, ledger.abandoned, ledger.unclean_stops) == (13, 6, 0, 2, 1)
    assert report.comparisons == []


def test_records_that_arrive_after_the_ledger_was_read_are_left_out():
    class Busy(SqlStore):
        def quick_status(self, experiment):
            found = super().quick_status(experiment)
            seed([record(primary(), run())])
            return found

    with Busy(seed([record(primary(), run())])) as sql:
        assert build_report(sql, "support", Config()).comparisons[0].pairs == 1


def test_names_and_versions_are_never_pooled():
    records = [
        record(primary(), run(score=1), run("other")),
        record(primary()),
        record(primary(), run(version="2")),
        record(primary(version="b"), run()),
        record(primary(), run()),
        record(primary(), run(), experiment="billing"),
    ]
    found = sl.compare(seed(records), "support").comparisons
    assert [(c.primary_version, c.candidate, c.candidate_version, c.pairs, list(c.metrics)) for c in found] == [
        (None, "other", None, 1, []),
        (None, "shadow", "2", 1, []),  # The newest versions come first.
        (None, "shadow", None, 2, ["faithfulness"]),
        ("b", "shadow", None, 1, []),
    ]


def test_a_record_is_one_pair_and_every_trial_is_a_run_that_can_fail():
    trials = [run(trial=0), run(trial=1, error=BOOM), run(trial=2, error=BOOM)]
    found = only(record(primary(error=BOOM), *trials), record(primary(), run()))
    assert (found.pairs, found.runs, found.failures) == (2, Sides(2, 4), Sides(1, 2))


def test_latency_covers_the_first_trial_of_pairs_in_which_both_sides_succeeded():
    found = only(
        *(
            record(primary(latency_ms=ms), run(trial=1, latency_ms=9e3), run(latency_ms=2 * ms))
            for ms in range(0, 101, 10)
        ),
        record(primary(latency_ms=9e3), run(latency_ms=9e3, error=BOOM)),
        record(primary(latency_ms=9e3, error=BOOM), run(latency_ms=9e3)),
        record(primary(latency_ms=9e3), run(latency_ms=9e3, stopped="new_write")),
        record(primary(), run()),
    )
    assert found.latency_ms == Sides(Latency(50, 95), Latency(100, 190))
    assert found.latency_pairs == Sides(11, 11)


def test_latency_is_unknown_when_no_pair_succeeded():
    found = only(record(primary(latency_ms=5), run(latency_ms=1, error=BOOM)))
    assert found.latency_ms == Sides(Latency(None, None), Latency(None, None))


def test_a_total_has_every_trial_and_the_mean_is_for_one():
    trials = [run(trial=trial, cost_usd=2, usage=Usage(10, 1), error=BOOM) for trial in range(3)]
    found = only(
        record(primary(cost_usd=1, usage=Usage(7)), *trials),
        record(primary(cost_usd=0, usage=Usage(9)), run(cost_usd=4, usage=Usage(20, 1))),
    )
    assert (found.cost_usd, found.input_tokens, found.output_tokens) == (Sides(1, 10), Sides(16, 50), Sides(None, 4))
    assert found.per_request.cost_usd == Sides(Spend(0.5, 0.5, 0.95, 2, 2), Spend(3, 2, pytest.approx(3.7), 4, 4))
    assert found.per_request.input_tokens == Sides(Spend(8, 8, 8.9, 2, 2), Spend(15, 10, pytest.approx(18.5), 4, 4))


def test_one_unmeasured_run_makes_the_total_unknown_and_is_not_a_zero_in_the_mean():
    found = only(record(primary(), run(cost_usd=2)), record(primary(), run()))
    assert found.cost_usd == Sides(None, None)
    assert found.per_request.cost_usd == Sides(Spend(None, None, None, 0, 2), Spend(2, 2, 2, 1, 2))


def test_many_requests_from_few_subjects_earn_no_interval():
    records = [record(primary(score=0), run(score=1), subject="busy") for _ in range(99)]
    result = only(*records, record(primary(score=1), run(score=0))).metrics["faithfulness"]
    assert (result.n, result.clusters, result.delta, result.interval) == (100, 2, 0, None)


scores = st.none() | st.floats(0, 1)
requests = st.tuples(st.sampled_from([None, "", "a", "b"]), scores, st.lists(scores, min_size=1, max_size=3))


@given(st.lists(requests, max_size=12))
def test_means_average_trials_then_records_then_clusters(drawn):
    store, clusters = sl.MemoryStore(), defaultdict(list)
    for position, (subject, before, trials) in enumerate([(None, 0.5, [0.25]), *drawn]):
        runs = [run(trial=trial, score=score) for trial, score in enumerate(trials)]
        store.save([record(primary(score=before), *runs, subject=subject)])
        scored = [score for score in trials if score is not None]
        if before is not None and scored:
            clusters[subject or position].append((before, fmean(scored)))
    before, after = (fmean(fmean(pair[side] for pair in pairs) for pairs in clusters.values()) for side in (0, 1))
    result = sl.compare(store).comparisons[0].metrics["faithfulness"]
    assert (result.n, result.clusters) == (sum(map(len, clusters.values())), len(clusters))
    assert (result.primary, result.candidate, result.delta) == pytest.approx((before, after, after - before))


def test_the_interval_is_paired_and_the_same_in_any_order():
    records = [record(primary(score=i / 50), run(score=i / 50 + 0.1 + i % 2 / 100)) for i in range(40)]
    backwards = sl.MemoryStore()
    backwards.save(reversed(records))
    found = only(*records)
    low, high = found.metrics["faithfulness"].interval
    assert 0.1 < low < found.metrics["faithfulness"].delta < high < 0.11
    assert sl.compare(backwards).comparisons == [found]


def test_sides_scored_by_different_judges_are_no_pair():
    result = only(record(primary(score=0), run(score=1, judge="gpt"))).metrics["faithfulness"]
    assert (result.n, result.primary, result.candidate, result.delta) == (0, None, None, None)


def test_the_highest_judge_with_most_pairs_is_shown_alone():
    scores_by_judge = {
        "lexical/1": [judged(0, 0)] * 3,
        "a-model": [judged(0, 1)],
        "b-model": [judged(0.5, 0.75)] * 2,
    }
    result = only(*(record(primary(), run()) for _ in range(3)), scores_by_judge=scores_by_judge).metrics[
        "faithfulness"
    ]
    assert (result.judge, result.proxy, result.n, result.delta) == ("b-model", False, 2, 0.25)
    assert result.other_judges == ["a-model", "lexical/1"]


def test_a_judge_that_completed_no_pair_does_not_hide_one_that_did():
    scores_by_judge = {"lexical/1": [judged(0, 1)], "model": [judged(1, "unreadable")]}
    result = only(record(primary(), run()), scores_by_judge=scores_by_judge).metrics["faithfulness"]
    assert (result.judge, result.proxy, result.other_judges) == ("lexical/1", True, ["model"])


def test_a_run_without_a_score_is_counted_by_reason_and_keeps_its_other_scores():
    first = [{"a": "abstained", "b": 0.5}, {"b": 1, "a": 1}, {"a": "abstained", "b": 0.5}]
    shorter_than_its_runs = [{"a": 1, "b": 1}]
    found = only(
        record(primary(), run(), run(trial=1)),
        record(primary(), run()),
        scores_by_judge={"j": [first, shorter_than_its_runs]},
    )
    assert (found.metrics["a"].n, found.metrics["a"].unscored) == (0, Sides({"abstained": 1}, {"abstained": 1}))
    assert (found.metrics["b"].n, found.metrics["b"].delta) == (1, 0.25)


def test_scores_that_named_no_judge_show_none():
    result = only(record(primary(score=0, judge=None), run(score=1, judge=None))).metrics["faithfulness"]
    assert (result.judge, result.delta) == (None, 1)


def test_a_report_needs_no_texts():
    before = sl.compare(seed([record(primary(score=0), run(score=1))]))
    with closing(sqlite3.connect(STORE)) as connection, connection:
        connection.execute("DROP TABLE shadowlane_bodies")
    assert sl.compare(Path(STORE)) == before


def test_compare_never_creates_a_store():
    with pytest.raises(sl.ShadowlaneError, match="No store at"):
        sl.compare("missing.db")
    assert not list(Path().iterdir())


def test_a_store_that_cannot_be_read_is_named():
    with pytest.raises(sl.ShadowlaneError, match="cannot read a list"):
        sl.compare([])
