"""Windows of time, the ledger within one, and slices by day and hour."""

import json
import random
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import pytest

from shadowlane.analysis.window import Window, window_of
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError
from shadowlane.record import Effects, Error, new_id
from shadowlane.report.compare import build_report
from shadowlane.store.annotations import put
from shadowlane.store.process import Ran
from shadowlane.store.sql import SqlStore
from tests.analysis.reviewing import clearance, label, outcome
from tests.analysis.seeding import BOOM, STORE, primary, process, read, record, run, seed, steps, write
from tests.promises import eventually
from tests.web.reading import fields, listed, pages_of

MARCH = datetime(2025, 3, 1, tzinfo=UTC)
SECOND_DAY = "--since", "2025-03-02", "--until", "2025-03-02"


def at(days):
    return None if days is None else MARCH + timedelta(days)


def pair(days, score=0.5, tags=None, **fields):
    own = run(score=score, judge=None, effects=Effects("no_code"), **{"latency_ms": 200, "cost_usd": 0.5, **fields})
    return record(primary(score=0.5, judge=None, latency_ms=100, cost_usd=0.25), own, time=at(days), tags=tags or {})


def ran(first, last, processed, lost=0, lost_runs=None, **fields):
    """A process that ran between these days."""
    ledger = {"seen": processed + lost, "enqueued": processed + lost, "processed": processed, "dropped": lost}
    made = process(**ledger, losses={"queue_full": lost} if lost else {}, lost_runs=lost_runs or {})
    name = f"{int(at(first).timestamp() * 1000):012x}{new_id()[12:]}"
    return made.replace(**{"id": name, "updated": at(last).timestamp(), "candidates": [Ran("shadow")], **fields})


def report(cli, *words):
    return json.loads(cli("report", "--format", "json", *words).stdout)


def codes(found):
    return [each["code"] for each in found["warnings"] if each["code"].startswith("window")]


@pytest.mark.parametrize(
    ("text", "since", "until"),
    [
        ("2025-03-02", 1, 2),
        ("2025-03-02T12:00", 1.5, 1.5),
        ("2025-03-02 12:00:00 UTC", 1.5, 1.5),
        ("2025-03-02t12:00z", 1.5, 1.5),
        ("2025-03-02T06:00-06:00", 1.5, 1.5),
        ("36h", 8.5, 8.5),
        ("1.5d", 8.5, 8.5),
        ("720m", 9.5, 9.5),
        ("1w", 3, 3),
    ],
)
def test_dates_times_and_durations_are_read(text, since, until):
    assert window_of(text, None, at(10)) == Window(at(since), None)
    assert window_of(None, text, at(10)) == Window(None, at(until))


@pytest.mark.parametrize(
    "text",
    ["", "7", "1M", "-1d", "yesterday", "20250301", "2025-02-30", "2025-03-01+02:00", "9999999999d", "9999-12-31"],
)
def test_a_bad_time_is_refused(cli, text):
    seed([pair(0)])
    for command in (["report"], ["gate", "--require", "failure_rate <= 0.5"]):
        assert f"--until cannot read {text!r}" in cli(*command, f"--until={text}", status=2).stderr


def test_a_reversed_window_is_refused(cli):
    seed([pair(0)])
    assert "--since 1d is not before --until 7d" in cli("report", "--since", "1d", "--until", "7d", status=2).stderr


def test_a_date_is_all_of_that_day_and_no_more(cli):
    seed([pair(1 - 1e-9), pair(1), pair(2 - 1e-9), pair(2)])
    assert report(cli, *SECOND_DAY)["comparisons"][0]["pairs"] == 2


def test_an_empty_window_says_so_and_does_not_pass(cli):
    seed([pair(0) for _ in range(50)])
    gate = "gate", "--require", "failure_rate <= 0.5"
    cli(*gate)
    assert "No record lies in the window" in cli(*gate, *SECOND_DAY, status=3).stdout
    assert "stored yet" not in cli("report", *SECOND_DAY).stdout
    found = report(cli, *SECOND_DAY, "--by", "day", "--judge", "any")
    assert (codes(found), found["comparisons"]) == (["window_empty"], [])


def test_records_without_a_time_are_counted_and_named(cli):
    seed(records := [pair(None), pair(1), pair(None)])
    found = report(cli, *SECOND_DAY)
    [text] = (each["text"] for each in found["warnings"] if each["code"] == "window_untimed")
    assert f"2 records without a time, such as {records[0].id}, {records[2].id}" in text
    assert found["comparisons"][0]["pairs"] == 1
    days = report(cli, "--by", "day")["comparisons"][0]["slices"]
    assert [(each["value"], each["pairs"]) for each in days] == [("2025-03-02", 1), (None, 2)]


def varied(dice):
    """A record of any kind, and its annotations by position."""

    def side(name, **more):
        calls = [read(q=dice.randrange(2)), write(risk=dice.choice(["low", "high"])), write(f"t{dice.randrange(9)}")]
        return run(
            name,
            score=dice.choice([None, dice.random(), dice.random()]),
            output=dice.choice(["a", "b", {"label": dice.choice("xyz")}, {f"k{dice.randrange(4)}": 1}]),
            steps=steps(*dice.sample(calls, dice.randrange(3))),
            error=dice.choice([None] * 8 + [BOOM, Error("KeyError", str(dice.random()))]),
            latency_ms=dice.uniform(1, 99),
            cost_usd=dice.random(),
            **more,
        )

    candidates = [side("shadow", version=dice.choice("12"), trial=trial) for trial in range(dice.choice([0, 1, 1, 2]))]
    made = record(
        side("primary"),
        *candidates,
        side("control", control=True),
        time=at(dice.choice([None, *(dice.uniform(0, 3) for _ in range(9))])),
        subject=dice.choice([None, "ann", "bob", str(dice.random())]),
        tags={"plan": dice.choice("ab")},
    ).replace(input={"question": dice.choice(["where is my order", "refund the broken lamp"])})
    notes = [(1, label(dice.choice(["primary_better", "candidate_better"]))), (1, clearance())]
    return made, dice.sample([*notes, (0, outcome(dice.random() < 0.5))], dice.randrange(3))


@pytest.mark.parametrize("chance", range(4))
def test_the_report_of_a_window_equals_that_of_a_store_of_its_records_alone(chance):
    dice = random.Random(chance)
    stored = [varied(dice) for _ in range(90)]
    since, until = dice.choice([None, at(0.7), at(1)]), at(dice.uniform(1.5, 2.5))
    own = ran(1.1, 1.4, 60, lost=3, lost_runs={"starved": 2}, candidates=[Ran("shadow", "2")])

    def built(name, kept, processes, window):
        Path(seed([each for each, _ in kept], processes)).rename(name)
        with SqlStore(name) as sql:
            for key, (_, notes) in enumerate(kept, start=1):
                for position, note in notes:
                    sql.database.write(lambda to, place=(key, position), note=note: put(to, "support", [(place, note)]))
            found = msgspec.to_builtins(build_report(sql, "support", Config(), by=["plan", "day"], window=window))
        found["warnings"] = [each for each in found["warnings"] if not each["code"].startswith("window")]
        return found | {"window": None}

    inside = [each for each in stored if each[0].time and (since or MARCH) <= each[0].time < until]
    cut = built("whole.db", stored, [own, ran(2.6, 3, 40, lost=9)], Window(since, until))
    assert cut == built("part.db", inside, [own], None)
    assert 0 < len(inside) < len(stored)
    assert any(each["labels"] and each["outcomes"] and each["tools"] and each["fields"] for each in cut["comparisons"])


def test_the_ledger_is_cut_exactly_between_processes(cli):
    before = ran(0, 0.9, 5, lost=500, missed={"plan": {"old": 500}})
    seed([pair(0.5)] + [pair(1.5) for _ in range(100)], [before, ran(1.1, 1.9, 100, lost=1), ran(2, 3, 0, lost=70)])
    found = report(cli, *SECOND_DAY)
    assert (found["ledger"]["seen"], found["ledger"]["losses"]) == (101, {"queue_full": 1})
    assert (codes(found), found["uncovered"]) == ([], [])
    cli("gate", "--require", "loss_rate <= 0.2", status=1)
    cli("gate", "--require", "loss_rate <= 0.2", *SECOND_DAY)


@pytest.mark.parametrize("candidates", [[Ran("shadow")], [], [Ran("other")]], ids=["own", "unnamed", "rerun"])
@pytest.mark.parametrize("requirement", ["loss_rate <= 0.2", "coverage >= 0.8"])
def test_traffic_outside_the_window_does_not_dilute_its_losses(cli, requirement, candidates):
    seed([pair(1.5) for _ in range(100)], [ran(0, 3, 100_000, lost=100, candidates=candidates)])
    gate = "gate", "--candidate", "shadow", "--require", requirement, "--format", "json"
    cli(*gate)
    found = report(cli, *SECOND_DAY)
    assert codes(found) == ["window_ledger"]
    assert [found["ledger"][key] for key in ("seen", "enqueued", "processed", "dropped")] == [200, 200, 100, 100]
    [check] = json.loads(cli(*gate, *SECOND_DAY, status=3).stdout)["comparisons"][0]["checks"]
    assert check["anytime_interval"][0] < 0.5 < check["anytime_interval"][1]


def test_every_format_names_the_window(cli):
    seed([pair(0), pair(None), *(pair(1) for _ in range(50))])
    gate = "gate", "--require", "failure_rate <= 0.5 # why", "--decision", "decision.json", *SECOND_DAY
    named = "from 2025-03-02 00:00:00 until 2025-03-03 00:00:00 UTC, with 50 records inside and 1 outside"
    for words in (gate, ("report", *SECOND_DAY), ("report", *SECOND_DAY, "--format", "html")):
        said = " ".join(cli(*words).stdout.split())
        assert named in said
        assert said.count("1 record without a time") == 1
    window = report(cli, *SECOND_DAY)["window"]
    assert (window["since"], window["until"], window["records"]) == ("2025-03-02T00:00:00Z", "2025-03-03T00:00:00Z", 50)
    for text in (cli(*gate, "--format", "json").stdout, Path("decision.json").read_text()):
        assert json.loads(text)["window"] == window


def test_every_loss_that_may_lie_in_the_window_counts_against_its_pairs(cli):
    lacking = [record(primary(), run("other"), time=at(1.2)) for _ in range(4)]
    ended_early = ran(0, 1.1, 0, lost=7, candidates=[])
    across = ran(0, 3, 9000, lost=30, lost_runs={"starved": 50})
    seed([pair(0.5), *lacking, *(pair(1.5, score=0.9) for _ in range(40))], [across, ended_early])
    [found] = (each for each in report(cli, *SECOND_DAY)["comparisons"] if each["candidate"] == "shadow")
    result = found["metrics"]["faithfulness"]
    assert (result["missing"], result["verdict"]) == ({"lost": 37, "unpaired": 4}, "undecided")


def test_a_process_whose_start_is_unknown_is_never_taken_to_lie_inside(cli):
    seed([pair(1.5)], [ran(1.1, 1.9, 900, id="imported")])
    found = report(cli, *SECOND_DAY)
    assert (codes(found), found["ledger"]["processed"]) == (["window_ledger"], 1)


def test_periods_come_in_the_order_of_time_with_latency_and_cost(cli):
    seed([pair(1.5, latency_ms=900), pair(0), pair(1.51, latency_ms=900), pair(-1 / 48)])
    days, hours = (report(cli, "--by", by)["comparisons"][0]["slices"] for by in ("day", "hour"))
    assert [(each["value"], each["pairs"]) for each in days] == [
        ("2025-02-28", 1),
        ("2025-03-01", 1),
        ("2025-03-02", 2),
    ]
    assert [each["start"] for each in hours] == ["2025-02-28T23:00:00Z", "2025-03-01T00:00:00Z", "2025-03-02T12:00:00Z"]
    assert days[2]["latency_ms"]["candidate"] == {"p50": 900, "p95": 900}
    assert days[2]["cost_per_request_usd"]["primary"]["mean"] == 0.25
    assert re.search(r"2025-03-02 +2 .* 100 / 900 +0.2500 / 0.5000", cli("report", "--by", "day").stdout)


def test_a_tag_named_day_comes_first_and_has_latency_and_cost(cli):
    seed([pair(0, tags={"day": "monday"}), pair(1)])
    found = report(cli, "--by", "day")["comparisons"][0]["slices"]
    assert [(each["value"], each["start"]) for each in found] == [("monday", None), (None, None)]
    assert re.search(r"day = monday.*latency p95, ms +100 +200", cli("report", "--by", "day", "--all").stdout, re.S)


def test_a_tag_that_only_other_times_have_is_no_mistake(cli):
    seed([pair(0, tags={"plan": "pro"}), pair(1)])
    assert [each["value"] for each in report(cli, "--by", "plan", *SECOND_DAY)["comparisons"][0]["slices"]] == [None]


def test_a_long_series_shows_its_worst_periods_in_order(cli):
    seed([pair(day, score=0.1 if day in (3, 20) else 0.5) for day in range(40)])
    short, whole = (
        re.findall(r"^ +(2025-\d\d-\d\d) ", cli("report", "--by", "day", *more).stdout, re.M)
        for more in ([], ["--all"])
    )
    assert (len(short), short[:2]) == (12, ["2025-03-04", "2025-03-21"])
    assert whole == [f"{at(day):%Y-%m-%d}" for day in range(40)]


def test_too_many_periods_are_refused_with_a_way_out(cli):
    seed([pair(hour / 24 + 0.01) for hour in range(1001)])
    assert "1,001 hours" in cli("report", "--by", "hour", status=2).stderr


def test_the_series_has_gaps_and_links_to_each_periods_pairs(sql):
    records = [pair(0), pair(1), pair(1.5), pair(3), pair(None)]
    pages = pages_of(sql, records)
    assert re.findall(r">(day|hour)</a>", pages.report({}, None).decode()) == ["day", "hour"]
    plots = re.findall(r'<figure class="narrowing series">.*?</figure>', pages.report({}, ["day"]).decode(), re.S)
    assert len(plots) == 4
    assert re.findall(r'<circle cx="([\d.]+)%', plots[0]) == ["12.5", "37.5", "87.5"]
    assert re.findall(r'<line x1="([\d.]+)%.*?x2="([\d.]+)%', plots[0]) == [("12.5", "37.5")]
    links = [fields(link.replace("&amp;", "&")) for link in re.findall(r'href="(.*?)"', plots[0])]
    ids = [each.id for each in records]
    assert [listed(pages.pairs(each)) for each in links] == [ids[:1], [ids[2], ids[1]], ids[3:4]]
    assert listed(pages.pairs({"tag": "day"})) == ids[4:]
    assert listed(pages.pairs({"since": "2025-03-02T06:00", "until": "2025-03-04"})) == [ids[3], ids[2]]
    with pytest.raises(ShadowlaneError, match="cannot read 'soon'"):
        pages.pairs({"since": "soon"})


def test_a_real_process_lies_inside_a_window_that_began_before_it(cli, make_shadow):
    def serve(requests):
        shadow = make_shadow(store=STORE)
        answer = shadow.wrap(lambda question: question)
        for _ in range(requests):
            answer("why")
        shadow.close()

    serve(3)
    between = datetime.now(UTC)
    # A process's id holds whole milliseconds.
    eventually(lambda: datetime.now(UTC) > between + timedelta(milliseconds=1))
    serve(5)
    for option, requests in (("--until", 3), ("--since", 5)):
        found = report(cli, option, between.isoformat())
        assert (found["ledger"]["seen"], found["comparisons"][0]["pairs"], codes(found)) == (requests, requests, [])
