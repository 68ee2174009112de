import json
import math
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

import shadowlane as sl
from shadowlane.cli import app
from shadowlane.config import Config
from shadowlane.record import Usage
from shadowlane.report.compare import build_report
from shadowlane.store.sql import SqlStore
from tests.analysis.seeding import BOOM, STORE, primary, process, record, run, seed


def pairs(count, before=0.5, after=0.9, judge="model", **fields):
    return [record(primary(score=before, judge=judge), run(score=after, judge=judge), **fields) for _ in range(count)]


def faithfulness(*args, **options):
    return sl.compare(seed(*args, **options)).comparisons[0].metrics["faithfulness"]


@pytest.mark.parametrize(("after", "verdict"), [(0.9, "better"), (0.1, "worse"), (0.5, "undecided")])
def test_the_verdict_follows_the_anytime_interval(after, verdict):
    result = faithfulness(pairs(100, after=after))
    assert result.anytime_interval[0] < result.delta < result.anytime_interval[1]
    assert (result.verdict, result.withheld, result.pairs_needed) == (verdict, [], None)


def test_where_lower_is_better_a_rise_is_worse():
    Path("shadowlane.toml").write_text("[metrics.faithfulness]\nrange = [0, 10]\nhigher_is_better = false")
    assert faithfulness(pairs(100, 2, 8)).verdict == "worse"


def test_a_score_outside_its_range_gets_no_verdict():
    result = faithfulness(pairs(100) + pairs(1, after=1.5))
    assert (result.verdict, result.anytime_interval, result.withheld) == ("undecided", None, ["out_of_range"])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("huge", "unscored"), [(1e50, {}), (1.7e308, {"too_large": 2})])
def test_a_huge_number_costs_its_own_verdict_and_nothing_else(huge, unscored):
    def side(name, wild, sane, **fields):
        return run(name, scores={"wild": wild, "sane": sane}, **fields)

    amounts = {"latency_ms": huge, "cost_usd": huge, "usage": Usage(int(huge), 1)}
    odd = [record(side("primary", -huge, 0.1), side("shadow", huge, 0.9, **amounts)) for _ in range(2)]
    seed(odd + [record(side("primary", 0.1, 0.1), side("shadow", 0.9, 0.9)) for _ in range(40)])
    wild, sane = map(sl.compare(STORE).comparisons[0].metrics.get, ("wild", "sane"))
    assert (wild.verdict, wild.withheld, wild.unscored.candidate) == ("undecided", ["out_of_range"], unscored)
    assert all(map(math.isfinite, (wild.delta, *wild.interval)))
    assert (sane.verdict, sane.n) == ("better", 42)
    for form in ("text", "markdown", "html"):
        printed = CliRunner().invoke(app, ["report", "--format", form], catch_exceptions=False).stdout
        assert "wild" in printed
        assert not re.search(r"\b(?:nan|inf)\b", printed)


@pytest.mark.parametrize(("elsewhere", "doubt"), [(7, "out_of_range"), (None, "missing")])
def test_a_slice_gets_no_verdict_that_the_whole_is_denied(elsewhere, doubt):
    """A score out of range, or requests that are lost and could belong to any slice."""
    lost = process(seen=1200, enqueued=1200, processed=200, dropped=1000, losses={"queue_full": 1000})
    records = pairs(100, tags={"lang": "en"}) + pairs(100, after=elsewhere or 0.9)
    with SqlStore(seed(records, [] if elsewhere else [lost])) as sql:
        english, _ = build_report(sql, "support", Config(), by=["lang"]).comparisons[0].slices
    assert (english.metrics["faithfulness"].verdict, english.metrics["faithfulness"].withheld) == ("undecided", [doubt])


def test_an_undecided_metric_says_how_many_more_pairs_it_needs():
    needed = faithfulness(pairs(30, after=0.55)).pairs_needed
    assert faithfulness(pairs(needed - 5, after=0.55)).verdict == "undecided"
    assert faithfulness(pairs(5, after=0.55)).verdict == "better"


def test_20_users_with_100_requests_each_are_20_pieces_of_evidence():
    users = [each for user in range(20) for each in pairs(100, after=0.9 if user < 13 else 0.1, subject=str(user))]
    result = faithfulness(users)
    assert (result.n, result.clusters, result.interval, result.verdict) == (2000, 20, None, "undecided")


def test_trials_of_one_record_are_one_piece_of_evidence():
    result = faithfulness(
        [record(primary(score=0.5, judge="model"), *(run(score=0.9, trial=n, judge="model") for n in range(200)))]
    )
    assert (result.clusters, result.verdict) == (1, "undecided")


@pytest.mark.parametrize(
    ("candidate", "reason", "gap"),
    [({"error": BOOM}, "failed", "failed"), ({}, "abstained", "abstained"), ({}, "no_claims", "unscored")],
)
def test_a_candidate_that_answers_one_question_in_ten_cannot_win(candidate, reason, gap):
    missing = [record(primary(), run(**candidate)) for _ in range(900)]
    scores_by_judge = [[{"faithfulness": 0.5}, {"faithfulness": reason}]] * 900
    result = faithfulness(missing + pairs(100), scores_by_judge={"model": scores_by_judge})
    assert result.anytime_interval[0] > 0
    assert (result.verdict, result.withheld, result.missing) == ("undecided", ["missing"], {gap: 900})
    rates = sl.compare(STORE).comparisons[0].rates
    assert rates["failure_rate"].candidate == (0.9 if reason == "failed" else 0)
    assert rates["abstention_rate"].candidate == (0.9 if reason == "abstained" else 0)


def test_one_stray_failure_does_not_block_a_win():
    assert faithfulness([*pairs(100), record(primary(), run(error=BOOM))]).verdict == "better"


def test_disagreement_is_shown_beside_the_controls_with_an_interval_on_the_excess(cli):
    def runs(n):
        control = run("again", output="other" if n % 4 == 0 else "same", control=True)
        return [run(output="other" if n % 2 == 0 else "same"), *([control] if n < 400 else [])]

    candidate, control = sl.compare(seed(record(primary(output="same"), *runs(n)) for n in range(600))).comparisons
    changed = candidate.disagreements["changed_output_rate"]
    assert (changed.n, changed.candidate) == (600, 0.5)
    assert (changed.control_pairs, changed.control, changed.excess) == (400, 0.25, 0.25)
    assert 0 < changed.excess_interval[0] < 0.25 < changed.excess_interval[1]
    assert (control.control, control.disagreements["changed_output_rate"].excess) == (True, None)
    assert candidate.disagreements["changed_contexts_rate"].candidate is None
    assert "changed_output_rate 600 50.0% 25.0% [+" in " ".join(cli("report").stdout.split())


def test_slices_have_their_sizes_and_are_corrected_for_their_number(cli):
    alone = faithfulness(pairs(100, tags={"lang": "en"}))
    seed(pairs(60, after=0.1, tags={"lang": "de"}) + pairs(3))
    slices = json.loads(cli("report", "--by", "lang", "--format", "json").stdout)["comparisons"][0]["slices"]
    found = [(each["value"], each["pairs"], each["metrics"]["faithfulness"]["verdict"]) for each in slices]
    assert found == [("de", 60, "worse"), ("en", 100, "better"), (None, 3, "undecided")]
    low, high = slices[1]["metrics"]["faithfulness"]["anytime_interval"]
    assert low < alone.anytime_interval[0] < alone.anytime_interval[1] < high
    assert "Slice lang = de: 60 pairs" in cli("report", "--by", "lang").stdout
    assert "The tags are: lang" in cli("report", "--by", "lnag", status=2).stderr


def test_a_tag_with_too_many_values_is_refused(cli):
    seed(record(primary(), run(), tags={"user": str(n)}) for n in range(101))
    assert "101 values" in cli("report", "--by", "user", status=2).stderr


def test_another_judge_can_be_preferred(cli):
    seed(pairs(1, judge="lexical/1"), scores_by_judge={"model": [[{"faithfulness": 1}, {"faithfulness": 0}]]})
    assert "Scores from model" in cli("report").stdout
    assert "Scores from lexical/1" in cli("report", "--judge", "lexical/1").stdout
    assert "lexical/1, model" in cli("report", "--judge", "other", status=2).stderr


def test_stored_text_stays_text_in_markdown(cli):
    name = "a|b *c* _d_ [e](f) <img src=g> `h` &amp; @team https://example.com"
    seed([record(primary(scores={name: 0}), run(name, scores={name: 1}))])
    html = MarkdownIt("commonmark").enable("table").render(cli("report", "--format", "markdown").stdout)
    assert "<td>a|b *c* _d_ [e](f) &lt;img src=g&gt; `h` &amp;amp; @\u2060team https:\u2060//example.com</td>" in html
    assert not any(tag in html for tag in ("<img", "<em>", "<a "))
