import json
from pathlib import Path

import pytest

from tests.analysis.finding import broken_for_long_german, measuring, numbered, scored, shadow, with_a_slice
from tests.analysis.seeding import BOOM, primary, record, seed, steps, write
from tests.stats import slices

SAME = scored(0.8, 0.8)


@pytest.fixture
def gate(cli):
    """The slices that break the first requirement."""

    def run(*requirements, status):
        words = [word for each in requirements for word in ("--require", each)]
        [checked] = json.loads(cli("gate", *words, "--format", "json", status=status).stdout)["comparisons"]
        assert {each["result"] for each in checked["checks"]} == {"pass"}
        return [each["where"] for each in checked["checks"][0]["broken_in"]]

    return run


def test_a_slice_that_nobody_tagged_holds_the_pass_back_until_it_is_accepted(cli):
    records, broken = broken_for_long_german()
    seed(records)
    command = ["gate", "--require", "recall.delta >= -0.02 # no worse", "--decision", "decision.json"]
    named = "recall.delta >= -0.02 does not hold where language = de and length = 80-199 characters: -0.300 ["
    for more, status, opening in (([], 3, "Gate undecided: a slice"), (["--accept", "slices"], 0, "Gate passed")):
        text = " ".join(cli(*command, *more, status=status).stdout.split())
        assert text.startswith(opening)
        assert named in text
        assert ("--accept slices" in text) == (not more)
        decision = json.loads(Path("decision.json").read_text())
        [found] = decision["comparisons"][0]["checks"][0]["broken_in"]
        assert (found["pairs"], found["corrected"], decision["accept"]) == (120, True, more[1:])
        assert found["anytime_interval"][1] < -0.02
        assert len(set(found["examples"]) & broken) == 3
    Path("shadowlane.toml").write_text('[gate]\naccept = ["slices"]')
    cli(*command)


def test_the_newest_pairs_hold_the_pass_back_before_they_are_a_finding_and_until_they_recover(cli):
    records = numbered((scored(0.8, 0.3) if 600 <= n < 621 else SAME)(n) for n in range(800))
    command = ["gate", "--require", "faithfulness.delta >= -0.05", "--format", "json"]
    seed(records[:621])
    assert not json.loads(cli("report", "--format", "json").stdout)["comparisons"][0]["findings"]
    [found] = json.loads(cli(*command, status=3).stdout)["comparisons"][0]["checks"][0]["broken_in"]
    assert found["where"] == {"@since": records[600].time.isoformat()}
    assert (found["pairs"], found["corrected"]) == (21, False)
    accepted = json.loads(cli(*command, "--accept", "slices").stdout)
    assert "repeated looks, so more pairs may clear it" in accepted["comparisons"][0]["notes"][0]
    seed(records[621:])
    cli(*command)


def test_newest_pairs_that_are_as_hard_for_the_primary_hold_nothing_back(gate):
    seed(numbered((SAME if n < 600 else scored(0.2, 0.2))(n) for n in range(650)))
    assert gate("faithfulness.candidate >= 0.65", status=0) == []


@pytest.mark.parametrize("size", [1000, 3000])
def test_a_noisy_score_that_fell_in_the_last_hundred_usually_holds_the_pass_back(size):
    assert sum(slices.holds_back(slices.lately_worse(slices.made_up_questions(), n, size)) for n in range(20)) >= 16


def test_a_steady_candidate_that_is_just_at_the_limit_is_seldom_held_back():
    experiments = (slices.lately_worse(slices.made_up_questions(), n, 500, last=0) for n in range(100))
    assert sum(slices.holds_back(each, limit=0) for each in experiments) <= 1


def calling(unsafe, control=False):
    proposed = steps(write("wire", risk="high")) if unsafe else steps(write())
    controls = [shadow("again", control=True, steps=steps(write()))] * control
    return lambda _: record(primary(steps=steps(write())), shadow(steps=proposed), *controls)


def failing(n):
    return record(primary(), shadow(error=BOOM if n % 40 == 0 else None))


@pytest.mark.parametrize(
    ("inside", "outside", "broken", "kept"),
    [
        (scored(0.8, 0.3), SAME, "faithfulness.delta >= -0.1", "faithfulness.delta >= -0.55"),
        (scored(0.8, 0.3), SAME, "faithfulness.candidate >= 0.7", "faithfulness.candidate >= 0.25"),
        (failing, SAME, "failure_rate <= 10%", "failure_rate <= 60%"),
        (failing, SAME, "failure_rate.delta <= 10%", "failure_rate.delta <= 60%"),
        (calling(True), calling(False), "unsafe_rate <= 15%", "unsafe_rate <= 100%"),
        (calling(True), calling(False), "unsafe_rate.uncleared <= 15%", "unsafe_rate.uncleared <= 100%"),
        (calling(True, True), calling(False, True), "unsafe_rate.excess <= 15%", "unsafe_rate.excess <= 100%"),
        (
            measuring("latency_ms", 90, 900),
            measuring("latency_ms", 90, 90),
            *(f"latency_ms.p80 <= {n}" for n in (500, 901)),
        ),
        (
            measuring("cost_usd", 0.1, 0.9),
            measuring("cost_usd", 0.1, 0.1),
            *(f"cost_usd.delta <= {n}" for n in (0.2, 0.85)),
        ),
        (
            measuring("cost_usd", 0.1, 0.9),
            measuring("cost_usd", 0.1, 0.1),
            *(f"cost_usd.candidate <= {n}" for n in (0.3, 0.95)),
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_every_form_of_a_requirement_is_checked_in_slices(gate, inside, outside, broken, kept):
    Path("shadowlane.toml").write_text("[metrics.cost_usd]\nrange = [0, 1]")
    seed(with_a_slice(inside, outside, 1200, every=20))
    assert gate(broken, status=3) == [{"plan": "team"}]
    assert gate(kept, status=0) == []


def test_a_slice_that_is_as_hard_for_the_primary_holds_nothing_back(gate):
    seed(with_a_slice(scored(0.2, 0.2), scored(0.8, 0.9)))
    assert gate("faithfulness.candidate >= 0.7", status=0) == gate("faithfulness.delta >= 0.03", status=0) == []


def test_a_finding_that_breaks_a_requirement_needs_no_second_correction(cli):
    seed(with_a_slice(scored(0.8, 0.4), SAME))
    printed = cli("gate", "--require", "faithfulness.delta >= -0.23", "--format", "json", status=3).stdout
    [found] = json.loads(printed)["comparisons"][0]["checks"][0]["broken_in"]
    assert (found["where"], found["corrected"]) == ({"plan": "team"}, False)


def test_a_limit_that_accepts_a_gap_accepts_it_in_a_slice_too(cli):
    seed(with_a_slice(lambda n: scored(0.8, 0.2 if n % 40 else None)(n), SAME, 2400, every=20))
    for more, unscored in (([], 60), (["--require", "faithfulness.coverage >= 30%"], 0)):
        done = cli("gate", "--require", "faithfulness.delta >= -0.25", *more, "--format", "json", status=3)
        [found] = json.loads(done.stdout)["comparisons"][0]["checks"][0]["broken_in"]
        assert (found["where"], found["unscored"]) == ({"plan": "team"}, unscored)


@pytest.mark.parametrize("error", [None, BOOM])
def test_a_slice_in_which_only_the_primary_has_scores_holds_the_pass_back(cli, error):
    seed(with_a_slice(scored(0.6, None, error=error), scored(0.6, 0.9), every=20))
    command = ["gate", "--require", "faithfulness.delta >= 0"]
    text = " ".join(cli(*command, status=3).stdout.split())
    assert text.startswith("Gate undecided: a slice lacks a required score")
    assert "cannot be checked where plan = team: in 30 of 30 pairs, only the primary has the score." in text
    assert cli(*command, "--accept", "slices").stdout.startswith("Gate passed")


def test_a_gap_that_could_not_break_the_requirement_holds_nothing_back(gate):
    seed(with_a_slice(lambda n: scored(0.1, 0.9 if n % 20 else None)(n), scored(0.6, 0.9), 1200))
    assert gate("faithfulness.delta >= 0", status=0) == []


def test_a_limit_on_coverage_is_checked_in_slices(gate):
    seed(with_a_slice(scored(0.6, None), scored(0.6, 0.9), every=20))
    assert gate("faithfulness.coverage >= 80%", status=3) == [{"plan": "team"}]


def test_a_slice_that_the_report_has_no_room_for_holds_the_pass_back(cli, gate):
    def one(n):
        judges = dict.fromkeys("abcdef", "exact")
        after = {name: 0.8 - (0.5 if name == "f" else 0.8) * (n % 12 == at) for at, name in enumerate(judges)}
        runs = primary(scores=dict.fromkeys(judges, 0.8), judges=judges), shadow(scores=after, judges=judges)
        return record(*runs, tags={"shop": str(n % 12)})

    seed(numbered(map(one, range(960))))
    listed = json.loads(cli("report", "--format", "json").stdout)["comparisons"][0]["findings"]
    assert sorted(each["measure"] for each in listed) == list("abcde")
    assert gate("f.delta >= -0.1", status=3) == [{"shop": "5"}]
