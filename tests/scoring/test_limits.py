"""`--limit` and `--budget-usd`: what they score is a random sample, and what they leave out is marked."""

import json
import random
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import pytest

from shadowlane.config import Config, Price
from shadowlane.config.judges import Score
from shadowlane.record import Error, Run
from shadowlane.scoring.command import Scoring
from shadowlane.scoring.draw import Draw
from shadowlane.store.scores import NOT_DRAWN
from shadowlane.store.sql import SqlStore
from tests.scoring.judged import configure, in_sqlite, metrics, record
from tests.scoring.scripted import fails, literal_judge

JUDGE = "pairwise/1:m@127.0.0.1"
PRICES = "[prices.m]\ninput = 50\noutput = 0\n"  # A pair's two calls of 100 tokens cost a cent. Each reserves 12 or 13.


def by_length(call, reply_tokens=20):
    return literal_judge(call, {"prompt_tokens": len(json.dumps(call.body)) // 4, "completion_tokens": reply_tokens})


def bill(calls, reply_tokens=20):
    """At $10 for a million tokens."""
    return sum(len(json.dumps(call.body)) // 4 + reply_tokens for call in calls) / 1e5


def pairs(count, start=0):
    return [record(number, "Never.", f"30 days {number}") for number in range(start, start + count)]


def states(sql, judge=JUDGE):
    """Whether each record is "judged", "left" out in all its runs, or "missing"."""
    found = {}
    for _, stored, by_judge in sql.bodies("faq"):
        card = by_judge.get(judge, [])[judge.startswith("pairwise/") :] or [{}]
        left = all(entry and set(entry.values()) == {NOT_DRAWN} for entry in card)
        assert left or not any(NOT_DRAWN in entry.values() for entry in card)
        found[stored.id] = "left" if left else "judged" if card[-1] else "missing"
    return found


def tally(sql, judge=JUDGE):
    return Counter(states(sql, judge).values())


def order(records):
    with SqlStore(None, create=True) as sql:
        sql.save(records)
        keys = [each.key for each in Draw(sql, "faq", {JUDGE: ["preference"]}).order]
        return [stored.value for stored in sql.stored_at(keys)]


def test_a_limit_scores_so_many_and_marks_all_others_even_the_free_ones(sql, server, pairwise, cli):
    failed = record(0, "a").replace(candidates=[Run(name="side 1", error=Error("Timeout"))])
    sql.save([*pairs(10), *(record(f"same {n}", "a", "a") for n in range(10))])
    sql.save(failed.replace(id=f"failed {n}") for n in range(10))
    printed = pairwise("--limit", 12)
    assert f"It will make {len(server.calls)} calls for 12 records" in printed
    assert "Drew 12 of 30 unscored records at random, and left out 18" in printed
    assert tally(sql) == {"judged": 12, "left": 18}
    assert metrics(cli)["preference"]["not_drawn"] == 18
    pairwise("--limit", 12)
    assert tally(sql) == {"judged": 24, "left": 6}
    pairwise()
    assert (tally(sql), len(server.calls)) == ({"judged": 30}, 20)


def test_the_order_is_even_and_depends_on_neither_content_nor_arrival():
    records = pairs(600)
    ids = [each.id for each in order(records)]
    others = [record(each.id, "other", "texts " * int(each.id)) for each in random.Random(0).sample(records, 600)]
    assert [each.id for each in order(others)] == ids
    assert all(30 <= count <= 70 for count in Counter(int(each) // 150 for each in ids[:200]).values())


@in_sqlite
def test_each_subject_gets_one_record_before_any_gets_another(sql, pairwise):
    subjects = ["heavy"] * 40 + ["a", "a", "b", "b", " ", " ", None]
    records = [each.replace(subject=subject) for each, subject in zip(pairs(47), subjects, strict=True)]
    sql.save(records)

    def drawn_subjects(limit):
        pairwise("--limit", limit)
        return Counter(subjects[int(id)] for id, state in states(sql).items() if state == "judged")

    drawn_subjects(3)
    assert drawn_subjects(3) == {"heavy": 1, "a": 1, "b": 1, " ": 2, None: 1}
    assert drawn_subjects(3) == {"heavy": 2, "a": 2, "b": 2, " ": 2, None: 1}


@in_sqlite
@pytest.mark.parametrize("limit", ["--limit 5", "--limit 5 --budget-usd 1"])
def test_every_judge_and_scorer_gets_the_same_sample(sql, pairwise, cli, limit):
    sql.save(pairs(20))
    Path("own_sample.py").write_text("def style(case):\n    return {'short': 1, 'kind': 0}\n")
    configure(PRICES + "[judges.brief]\nrubric = 'It is brief.'\npairwise = true")
    for judged in (5, 10):
        pairwise("--scorer", "own_sample:style", *limit.split())
        judges = next(sql.bodies("faq")).scores_by_judge
        assert [states(sql, judge) for judge in judges] == [states(sql)] * 3
        assert tally(sql) == {"judged": judged, "left": 20 - judged}
    assert {name: (each["n"], each["not_drawn"]) for name, each in metrics(cli).items()} == dict.fromkeys(
        ("preference", "brief", "short", "kind"), (10, 10)
    )
    pairwise("--scorer", "own_sample:style")
    assert tally(sql, "scorer/own_sample:style") == {"judged": 20}


@in_sqlite
def test_a_built_in_judge_takes_a_limit_and_the_context_metrics_wait_for_a_reference(sql, cli):
    sql.save(pairs(10))
    cli("score", "--limit", 4)
    assert tally(sql, "lexical/1") == {"judged": 4, "left": 6}
    assert metrics(cli).keys() == {"faithfulness", "answer_relevance"}
    cli("score")
    Path("known.csv").write_text("id,reference\n" + "".join(f"{n},Shipping is free.\n" for n in range(10)))
    cli("score", "--references", "known.csv", "--limit", 3)
    found = {name: (each["n"], each["not_drawn"]) for name, each in metrics(cli).items()}
    assert (found["context_recall"], found["faithfulness"]) == ((3, 7), (10, 0))


@in_sqlite
def test_a_run_that_is_added_later_is_sampled_and_the_others_keep_their_scores(sql, pairwise, cli):
    sql.save(pairs(8))
    pairwise()
    lines = [json.loads(line) for line in cli("export").stdout.splitlines()]
    for line in lines:
        line["candidates"].append({"name": "later", "output": f"Soon {line['id']}"})
    cli("import", "-", input="\n".join(map(json.dumps, lines)))
    pairwise("--limit", 3)
    found = [
        each["metrics"]["preference"] for each in json.loads(cli("report", "--format", "json").stdout)["comparisons"]
    ]
    assert [(each["n"], each["not_drawn"]) for each in found] == [(8, 0), (3, 5)]


@in_sqlite
@pytest.mark.parametrize("limit", ["--limit 6", "--budget-usd 0.5"])
def test_a_drawn_record_is_missing_and_not_left_out_when_the_server_is_down(sql, server, pairwise, limit):
    sql.save(pairs(20))
    configure(PRICES)
    pairwise("--limit", 2)
    server.script = lambda call: len(server.calls) > 6 and fails(503)
    pairwise(*limit.split(), "--concurrency", 1, status=3)
    found = tally(sql)
    assert found["judged"] == 3
    assert found["missing"] == 5 if limit == "--limit 6" else found["missing"] >= 1


def test_a_record_that_the_server_fails_on_stays_missing_under_any_later_limit(sql, server, pairwise):
    sql.save(pairs(8))
    server.script = lambda call: (
        call.task == "pairwise" and any(f"days {n}'" in str(call.data) for n in "012") and fails(500)
    )
    pairwise(status=3)
    sql.save(pairs(20, 100))
    pairwise("--limit", 1, status=3)
    assert tally(sql) == {"judged": 5, "missing": 3, "left": 20}
    server.script = lambda call: None
    pairwise("--limit", 4)
    assert tally(sql) == {"judged": 9, "left": 19}


@in_sqlite
def test_texts_that_are_too_long_keep_their_reason_and_do_not_use_up_the_limit(sql, server, pairwise):
    sql.save(pairs(9))
    server.script = lambda call: call.task == "pairwise" and fails(400, "too long")
    pairwise("--limit", 3)
    server.script = lambda call: None
    pairwise("--limit", 3)
    results = [stored.scores_by_judge[JUDGE][1]["preference"] for stored in sql.bodies("faq")]
    assert Counter(results) == {"rejected": 3, 1: 3, NOT_DRAWN: 3}


@in_sqlite
@pytest.mark.parametrize(("judge", "name"), [({"judge": "m", "pairwise": True}, JUDGE), ({}, "lexical/1")])
@pytest.mark.parametrize(("limit", "left"), [(20, 8), (None, 0)])
def test_ctrl_c_leaves_the_drawn_records_missing(sql, server, judge, name, limit, left):
    def interrupt(done, total):
        raise KeyboardInterrupt

    sql.save(pairs(30))
    Scoring(Config(score=Score(**judge, limit=2))).run(sql, "faq")
    scoring = Scoring(Config(score=Score(**judge, limit=limit)), working=lambda: nullcontext(interrupt))
    with pytest.raises(KeyboardInterrupt):
        scoring.run(sql, "faq")
    found = tally(sql, name)
    assert (found["left"], found["judged"] <= 3) == (left, True)
    Scoring(Config(score=Score(**judge))).run(sql, "faq")
    assert tally(sql, name) == {"judged": 30}
    assert len(server.calls) == (60 if judge else 0)  # The calls in flight were finished and kept.


@in_sqlite
@pytest.mark.parametrize("concurrency", [1, 32])
def test_a_budget_stops_within_its_amount_at_the_sample_that_a_limit_would_draw(sql, server, pairwise, concurrency):
    sql.save(pairs(40))
    configure(PRICES)
    printed = pairwise("--budget-usd", 0.25, "--concurrency", concurrency)
    assert "at most 80 calls" in printed
    assert "25 calls, 2,500 input and 250 output tokens, $0.125000 at your own prices" in printed
    assert {id for id, state in states(sql).items() if state == "judged"} == {each.id for each in order(pairs(40))[:12]}
    assert tally(sql)["left"] == 28
    assert f"The sample ends before the record '{order(pairs(40))[12].id}'" in printed
    pairwise("--limit", 1)
    assert len(server.calls) == 26  # The half that was paid for is kept.


@in_sqlite
@pytest.mark.parametrize("seed", range(4))
def test_a_budget_is_never_passed_and_is_mostly_used_whatever_the_records_cost(sql, server, seed):
    chance = random.Random(seed)
    words = [3000 if chance.random() < 0.1 else 5 for _ in range(150)]
    sql.save(record(n, "Never.", f"30 days {n}. " + "word " * count) for n, count in enumerate(words))
    reply = chance.choice([20, 1500])
    server.script = lambda call: by_length(call, reply)
    settings = Score("m", server.url, pairwise=seed % 2 == 0, budget_usd=1.0, concurrency=chance.choice([1, 4, 32]))
    for _ in range(2):
        before = len(server.calls)
        Scoring(Config(score=settings, prices={"m": Price(10, 10)})).run(sql, "faq")
        assert 0.75 < bill(server.calls[before:], reply) <= 1


@in_sqlite
def test_a_record_that_is_dearer_than_the_budget_is_named_and_never_paid_for(sql, server, pairwise, cli):
    records = order(pairs(10))
    records[3] = record(records[3].id, "Never.", "word " * 40_000)
    sql.save(records)
    configure("[prices.m]\ninput = 10\noutput = 10")
    server.script = by_length
    for status in (0, 2):
        printed = pairwise("--budget-usd", 0.5, status=status)
        assert f"the record '{records[3].id}', whose next call may cost up to $2.0" in printed
        assert "No run with a budget of $0.5 gets past it" in printed
        assert (metrics(cli)["preference"]["n"], bill(server.calls) < 0.5) == (3, True)
    pairwise("--limit", 1)
    pairwise("--budget-usd", 0.5)
    assert tally(sql) == {"judged": 10}


@in_sqlite
def test_a_call_without_usage_is_charged_the_most_that_it_can_have_cost(sql, server, pairwise):
    sql.save(pairs(20))
    configure(PRICES)
    server.script = lambda call: literal_judge(call, None)
    pairwise("--budget-usd", 1)
    assert 0 < sum(len(json.dumps(call.body, separators=(",", ":"))) * 50e-6 for call in server.calls) <= 1
    assert tally(sql)["left"] > 10


@in_sqlite
def test_a_budget_needs_a_price_and_a_model(sql, server, pairwise, cli):
    sql.save(pairs(3))
    assert '[prices."m"]' in pairwise("--budget-usd", 1, status=2)
    assert "costs nothing" in cli("score", "--budget-usd", 1, status=2).stderr
    for amount in ("0", "-1", "nan", "inf"):
        assert "above 0" in pairwise("--budget-usd", amount, status=2)
    assert server.calls == []
    pairwise("--budget-usd", 1, model="gpt-4o-mini")
    assert len(server.calls) == 6


@in_sqlite
def test_the_calls_for_the_four_metrics_are_bounded_beforehand_and_stored_replies_count_as_none(sql, server, cli):
    sql.save([record(0, "One.", "One."), record(1, "Two.", "I don't know.", reference="Shipping is free.")])
    assert "at most 12 calls for 2 records" in cli("score", "--judge", "m").stderr
    assert len(server.calls) == 9
    sql.save([record(2, "One.")])
    assert "It will make no calls to score 1 record, because" in cli("score", "--judge", "m").stderr
    assert len(server.calls) == 9


@in_sqlite
def test_the_gate_uses_a_sample_and_waits_for_a_backlog(sql, pairwise, cli):
    gate = ("gate", "--require", "preference.delta >= 0", "--accept", "unverified")
    sql.save(pairs(400))
    pairwise("--limit", 60)
    cli(*gate)
    sql.save(pairs(400, 400))
    cli(*gate, status=3)
