"""The judge's daily budget, and what each round reads."""

import json
import threading
from types import SimpleNamespace

import pytest

from shadowlane.config import load_config
from shadowlane.record import Run
from shadowlane.scoring import draw
from shadowlane.scoring.spend import OverBudgetError
from shadowlane.store import chunks
from shadowlane.store.changes import CHUNK
from shadowlane.store.schema import records
from shadowlane.store.sql import SqlStore
from shadowlane.watch import budget
from shadowlane.watch import watcher as rounds
from shadowlane.watch.budget import DAY, DailyBudget, spent_today
from shadowlane.watch.watcher import Watcher
from tests.scoring.judged import configure, in_sqlite, metrics
from tests.scoring.scripted import fails
from tests.scoring.test_limits import PRICES, pairs, states, tally


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=20_000 * DAY, time=lambda: clock.now)
    monkeypatch.setattr(budget, "time", clock)
    return clock


def judged_by(server, usd=None):
    watch = "" if usd is None else f"[watch]\ndaily_budget_usd = {usd}\n"
    configure(f'[score]\njudge = "m"\njudge_url = "{server.url}"\npairwise = true\n{PRICES}{watch}')


@in_sqlite
def test_the_budget_holds_across_restarts_and_buys_the_sample_that_a_limit_draws(cli, sql, server, clock):
    judged_by(server, 0.3)
    sql.save(pairs(80))
    with SqlStore("limited.db", create=True) as other:
        other.save(pairs(80))
        for _ in range(3):
            cli("watch", "--once")
        cost, scored = len(server.calls) * 0.005, tally(sql)["judged"]
        assert 0.15 < cost <= 0.3
        assert spent_today(sql, "faq") == pytest.approx(cost)
        assert tally(sql) == {"judged": scored, "left": 80 - scored}
        cli("score", "--limit", scored, "--store", "limited.db")
        assert states(sql) == states(other)
    sql.save(pairs(20, start=80))
    cli("watch", "--once")
    assert tally(sql) == {"judged": scored, "left": 100 - scored}
    clock.now += DAY
    cli("watch", "--once")
    assert metrics(cli)["preference"]["n"] > 1.5 * scored


def test_two_watchers_cannot_both_reserve_the_same_money(sql, clock):
    first, second = (DailyBudget(sql, "faq", 1, paced=False) for _ in range(2))
    with first.holding(0.6):
        with pytest.raises(OverBudgetError), second.holding(0.6):
            pass
        first.charge(0.1)
    with second.holding(0.6):
        second.charge(float("inf"))
    assert spent_today(sql, "faq") >= 1


@in_sqlite
def test_without_a_setting_the_cap_is_a_dollar_that_comes_free_through_the_day(sql, location, server, clock):
    judged_by(server)
    sql.save(pairs(100))
    watcher = Watcher(location, None, load_config(None), "output", print)
    for hours, most in [(0, 0.25), (8, 0.5)]:
        clock.now += hours * 3600
        watcher.round(once=False)
        assert most - 0.15 < len(server.calls) * 0.005 <= most
        assert tally(sql).keys() == {"judged", "left"}


@in_sqlite
def test_the_gate_is_evaluated_while_the_judge_is_down(cli, sql, server, clock):
    judged_by(server)
    with open("shadowlane.toml", "a") as file:  # noqa: PTH123
        file.write('[gate]\nrequire = ["changed_output_rate <= 10%"]')
    sql.save(pairs(30))
    server.script = lambda call: fails(503)
    done = cli("watch", "--once", status=3)
    assert ("unavailable" in done.stderr, json.loads(done.stdout)["result"]) == (True, "fail")
    server.script = lambda call: None
    cli("watch", "--once")
    assert tally(sql) == {"judged": 30}


@in_sqlite
def test_events_do_not_wait_for_a_judge_that_hangs(sql, location, server, clock, monkeypatch):
    judged_by(server)
    with open("shadowlane.toml", "a") as file:  # noqa: PTH123
        file.write('[gate]\nrequire = ["changed_output_rate <= 10%"]')
    sql.save(pairs(30))
    monkeypatch.setattr(rounds, "LOOK_SECONDS", 0.05)
    watcher, told, release = Watcher(location, None, load_config(None), "output", print), [], threading.Event()
    server.script = lambda call: release.wait(60) and None

    def deliver():
        if not release.is_set():
            told.extend(watcher.outbox(sql).waiting())
            release.set()

    watcher.round(once=False, deliver=deliver)
    assert [each["result"] for each in told] == ["fail"]
    assert watcher.outbox(sql).waiting() == told


@in_sqlite
def test_a_round_reads_only_the_chunks_that_changed_and_misses_no_change(sql, location, monkeypatch):
    sql.save(pairs(3))
    sql.database.write(
        lambda each: each.exec_driver_sql(f"UPDATE sqlite_sequence SET seq = {CHUNK} WHERE name = '{records.name}'")
    )
    sql.save(pairs(2, start=3))
    read = []
    monkeypatch.setattr(draw, "ids_in", lambda sql, span: read.append(span.first) or chunks.ids_in(sql, span))
    watcher = Watcher(location, None, load_config(None), "output", print)

    def round():
        read.clear()
        watcher.round(once=False)
        cards = [(len(each.value.runs), *each.scores_by_judge.values()) for each in sql.bodies("faq")]
        assert all(runs == len(card) and all(card) for runs, card in cards)
        return list(read)

    assert [round() for _ in range(3)] == [[0, CHUNK], [0, CHUNK], []]
    sql.save(pairs(1, start=5))
    assert [round(), round()] == [[CHUNK], [CHUNK]]
    rerun = Run(name="later", output="Soon.")
    sql.revise(
        {1: None}, lambda old, _: old._replace(record=old.record.replace(candidates=[*old.record.candidates, rerun]))
    )
    assert round() == [0]
