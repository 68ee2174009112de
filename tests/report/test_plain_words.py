"""The report, the gate and the ledger say what a figure is, and give advice that can be followed."""

import re
import shlex
from pathlib import Path

import pytest

from shadowlane.errors import ShadowlaneError
from shadowlane.gate.units import figures_of
from shadowlane.record import Usage
from shadowlane.report.finding_blocks import described
from shadowlane.report.format import each_in
from tests.analysis.reviewing import invoke, requiring
from tests.analysis.seeding import BOOM, primary, process, record, run, seed
from tests.gate.test_missing import NOT_WORSE, pairs, ran, seed_with
from tests.report.test_answer import SAFE, answer, refunding, require, said, scored


def gated(*requirements):
    try:
        return " ".join(invoke("gate", *requiring(*requirements)).output.split())
    except ShadowlaneError as error:
        return str(error)


@pytest.mark.parametrize(
    ("requirement", "shown"),
    [
        ("unsafe_rate <= 0.01", "25.0% [12.0%, 50.0%]"),
        ("failure_rate.delta <= 0", "25.0% [12.0%, 50.0%]"),
        ("preference_rate.delta >= 0", "25.0% [12.0%, 50.0%]"),
        ("good.coverage >= 0.9", "25.0% [12.0%, 50.0%]"),
        ("good.candidate >= 90%", "25.0% [12.0%, 50.0%]"),
        ("good.delta >= 0", "0.250 [0.120, 0.500]"),
        ("latency_ms.p95 <= 2000", "0.250 [0.120, 0.500]"),
        ("cost_usd.delta < 0", "0.2500 USD [0.1200, 0.5000]"),
    ],
)
def test_the_gates_figures_have_the_unit_of_the_requirement(requirement, shown):
    assert figures_of(requirement, 0.25, (0.12, 0.5)) == shown


def test_a_failed_gate_ends_with_a_step_and_the_report_names_the_cause():
    seed(refunding(n % 3) for n in range(60))
    assert re.search(r"60 66\.7% \[.*%\] fail .*Next: `shadowlane report` says", gated("unsafe_rate <= 1%"))
    assert "40 unsafe pairs, such as where the candidate changes the argument `amount`" in answer()
    assert "0 benign_change, 20 with equivalent tool calls." in said()


@pytest.mark.parametrize("gap", ["lost", "excluded", "unpaired", "failed", "unscored"])
def test_the_requirement_that_the_gate_offers_for_a_gap_can_be_pasted(gap):
    seed_with(gap, 40)
    before = gated(NOT_WORSE)
    assert "can be wider than the report's" in before
    [offered] = re.findall(r"accept the gap with --require ('.*?')", before)
    assert gated(NOT_WORSE, *shlex.split(offered)).startswith("Gate passed")


def test_the_pairs_needed_say_what_they_assume():
    seed(pairs(60, 0.9, 0.6), [ran(60, losses={"queue_full": 12})])
    assert "goes on missing as often. With nothing missing," in gated("faithfulness.delta > 0")


def test_what_holds_for_every_metric_is_said_once():
    sides = primary(scores={"a": 0.5, "b": 0.5}), run(scores={"a": 0.5, "b": 0.9})
    seed([record(*sides) for _ in range(60)], [ran(60, losses={"queue_full": 8})])
    assert said().count("allows for any score in 8 lost requests") == 1


def test_an_output_rate_names_the_pairs_that_it_covers():
    seed(record(primary(), run(error=BOOM) if n < 20 else run()) for n in range(60))
    assert "of the 40 pairs with both outputs" in answer()


def test_a_small_cost_has_two_digits_a_cap_that_fits_and_a_proven_saving_is_better():
    seed(record(primary(cost_usd=0.002), run(cost_usd=0.00012, **SAFE)) for _ in range(60))
    assert "cost in USD per request 0.0020 0.00012" in said()
    assert "range = [0, 0.004]" in gated("cost_usd.delta < 0")
    assert "cost_usd.delta -0.0019 USD" in gated("failure_rate <= 50%")
    assert "Better: nothing is proven" in answer()
    require("cost_usd.delta < 0")
    with Path("shadowlane.toml").open("a") as file:
        file.write("\n[metrics.cost_usd]\nrange = [0, 0.004]")
    assert "Better: cost per request from 0.00200 to 0.00012 USD" in answer()


def test_a_cost_that_rose_is_not_better_because_it_fell_for_most_subjects():
    def costing(usd, subject):
        return record(primary(cost_usd=0.002), run(cost_usd=usd, **SAFE)).replace(subject=subject)

    seed([*(costing(0.0001, f"user-{n}") for n in range(60)), *(costing(0.004, "busy") for _ in range(90))])
    Path("shadowlane.toml").write_text(
        "[gate]\nrequire = ['cost_usd.delta < 0']\n[metrics.cost_usd]\nrange = [0, 0.004]"
    )
    assert "Gate undecided" in (text := answer())
    assert "Better: nothing is proven" in text
    assert "cost per request from 0.0020 to 0.0024 USD" in text.partition("Observed:")[2]


def test_a_side_without_usage_is_explained():
    seed(record(primary(), run(usage=Usage(input_tokens=5, output_tokens=5))) for _ in range(3))
    assert "No run of the primary recorded its usage. A streamed" in said()


def test_a_near_miss_gets_one_suggestion_and_any_other_name_the_list():
    seed(scored(0.2, 0.9) for _ in range(3))
    assert gated("good > 0").endswith("Did you mean good.delta?")
    assert "A requirement can name:" in gated("zzzz > 0")


def test_a_judge_that_has_seen_few_pairs_is_asked_to_see_more():
    seed(pairs(1) + [record(primary(), run(**SAFE)) for _ in range(59)])
    assert "Next: Score more pairs: shadowlane score --judge MODEL" in answer()


def test_a_slice_is_named_by_what_it_has_before_what_it_lacks():
    asked = [("Timeout?", scored(1, 0))] * 30 + [("How do I get a refund for this?", scored(1, 1))] * 90
    seed(each.replace(id=f"r{n}", input={"question": question}) for n, (question, each) in enumerate(asked))
    assert 'good is worse where the input has "timeout":' in answer()
    assert described({"language": None}) == "where the language is unknown"


def test_a_count_does_not_read_as_a_value():
    assert each_in({"seed": 100}, "run") == "seed in 100 runs"


def test_the_ledger_has_plain_rows_and_no_zeros(cli):
    seed(pairs(5), [process(seen=8, enqueued=8, processed=5, abandoned=3, losses={"drain_timeout": 3})])
    shown = " ".join(cli("status").stdout.split())
    assert "requests seen 8 queued for the candidate 8 processed 5 lost 3 drain_timeout 3 Lost: queued, but" in shown
