"""However many commands scored an experiment, a report reads one random sample of it."""

import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from shadowlane.analysis.experiment import read_experiment
from shadowlane.config import Config
from shadowlane.config.judges import Score
from shadowlane.record import Error, Run
from shadowlane.scoring.command import Scoring
from shadowlane.store.schema import records as records_table
from shadowlane.store.sql import SqlStore
from tests.scoring.judged import configure, in_sqlite, metrics, record

WIN, LOSS = ("Never.", "30 days"), ("30 days", "Never.")


@pytest.fixture
def own():
    """Scores with a scorer of the user's, which gives 1 for "30 days"."""
    Path("own_limits.py").write_text("def success(case):\n    return case.output == '30 days'\n")
    return lambda sql, limit=None: Scoring(Config(score=Score(scorers=["own_limits:success"], limit=limit))).run(
        sql, "faq"
    )


def comparisons(sql):
    return [each.pairs for each in read_experiment(sql, "faq", Config()).comparisons]


def sample(sql, pairs):
    """The records in the sample. Each must have its score."""
    judged = pairs.metrics["success"]
    assert np.array_equal(judged.drawn, ~np.isnan(judged.candidate.values))
    return [stored.value for stored in sql.stored_at(np.unique(pairs.keys[judged.drawn]).tolist())]


@in_sqlite
@pytest.mark.parametrize("first", [[], ["--limit", 100]])
def test_quiet_good_days_do_not_outweigh_a_busy_bad_one(sql, pairwise, cli, first):
    for day in range(3):
        sql.save(record(f"{day} {n}", *WIN) for n in range(100))
        pairwise(*first)
    sql.save(record(n, *LOSS) for n in range(3000))
    pairwise("--limit", 100)
    found = metrics(cli)["preference"]
    assert found["delta"] == pytest.approx(-2700 / 3300, abs=0.12)
    assert (100 <= found["n"] <= 125, found["n"] + found["not_drawn"], found["missing"]) == (True, 3300, {})
    assert found["pairwise"]["losses"] == 100
    cli("gate", "--require", "preference.delta > 0", "--accept", "unverified", status=1)
    judged = comparisons(sql)[0].metrics["preference"]
    assert (np.nansum(judged.candidate.stored), np.nansum(judged.primary.stored)) == (300, 100)


@pytest.mark.parametrize("seed", range(8))
def test_any_history_gives_the_sample_that_one_command_would_draw(own, seed):
    chance = random.Random(seed)

    def new(name):
        return record(name, *WIN).replace(subject=chance.choice([None, " ", "heavy", f"user {chance.randrange(40)}"]))

    with SqlStore(None, create=True) as sql, SqlStore(None, create=True) as fresh:
        for day in range(5):
            sql.save(new(f"{seed} {day} {n}") for n in range(chance.choice([3, 20, 100])))
            erased = records_table.delete().where(records_table.c.key.in_(chance.sample(range(2, 200), 10)))
            sql.database.write(lambda connection, erased=erased: connection.execute(erased))
            own(sql, limit := chance.choice([5, 15, None if day < 4 else 10]))
        [pairs] = comparisons(sql)
        drawn, left = sample(sql, pairs), [each.value for each in sql.bodies("faq")]
        assert len(drawn) >= limit
        fresh.save(chance.sample(left, len(left)))
        own(fresh, len(drawn))
        assert {each.id for each in fresh.records("faq") if each.primary.scores} == {each.id for each in drawn}


def test_a_limit_on_a_schedule_wastes_little_and_gives_every_day_its_share(own):
    with SqlStore(None, create=True) as sql:
        for day in range(10):
            sql.save(record(f"{day} {n}", *WIN) for n in range(150))
            own(sql, 30)
        days = Counter(each.id[0] for each in sample(sql, comparisons(sql)[0]))
    assert days.total() >= 240
    assert all(12 <= days[day] <= 45 for day in "0123456789")


def test_a_subjects_records_with_an_earlier_version_do_not_lower_its_chance(own):
    def ran(name, subject, version):
        return record(name, *WIN).replace(
            subject=subject, candidates=[Run(name="c", version=version, output="30 days")]
        )

    with SqlStore(None, create=True) as sql:
        sql.save(ran(n, f"regular {n % 10}", "1") for n in range(200))
        own(sql)
        sql.save(ran(f"{kind} {n}", f"{kind} {n}", "2") for kind in ("regular", "new") for n in range(10))
        sql.save(ran(f"again {n}", f"new {n % 10}", "2") for n in range(100))
        own(sql, 20)
        found = {pairs.candidate_variant.version: sample(sql, pairs) for pairs in comparisons(sql)}
    assert (len(found["1"]), len(found["2"]), len({each.subject for each in found["2"]})) == (200, 20, 20)


def test_an_export_keeps_the_sample_under_another_name(sql, own, cli):
    sql.save(record(n, *WIN) for n in range(30))
    own(sql)
    sql.save(record(n, *LOSS).replace(subject=f"user {n % 70}") for n in range(30, 230))
    own(sql, 20)
    cli("import", "-", "--store", "copy.db", "--experiment", "copy", input=cli("export", "--all").stdout)
    assert metrics(cli, "--store", "copy.db") == metrics(cli)
    assert 20 < metrics(cli)["success"]["n"] < 40


@in_sqlite
def test_pass_k_leaves_out_the_failures_that_were_not_drawn(sql, own, cli):
    def trials(failed):
        first = Run(name="c", error=Error("Timeout")) if failed else Run(name="c", output="30 days")
        return [first, Run(name="c", trial=1, output="30 days")]

    sql.save(record(n, *WIN).replace(candidates=trials(n % 5 == 0)) for n in range(300))
    own(sql, 50)
    drawn = [each for each in sql.records("faq") if each.primary.scores]
    failed = sum(bool(each.candidates[0].error) for each in drawn) / 50
    found = json.loads(cli("report", "--format", "json").stdout)["comparisons"][0]["trials"]
    assert found["pass_hat_k"]["success"] == pytest.approx([1 - failed / 2, 1 - failed])


@in_sqlite
def test_exports_from_before_and_after_a_sample_was_filled_merge_to_the_later(sql, pairwise, cli):
    sql.save(record(n, *WIN, reference=None if n else "30 days") for n in range(10))
    sql.save([record("failed", "a").replace(candidates=[Run(name="side 1", error=Error("Timeout"))])])
    exports = []
    for limit in (["--limit", 1], []):
        pairwise(*limit)
        cli("score", *limit)
        exports.append(cli("export", "--all").stdout)
    assert "0 added, 11 already there." in (again := cli("import", "-", input=exports[0])).stdout + again.stderr
    assert cli("export", "--all").stdout == exports[1]
    for each in exports:
        cli("import", "-", "--store", "copy.db", input=each)
    assert "not_drawn" not in cli("export", "--all", "--store", "copy.db").stdout
    assert metrics(cli, "--store", "copy.db") == metrics(cli)


@in_sqlite
def test_preferences_are_passed_over_once_other_paths_are_ignored(sql, pairwise, cli):
    sql.save(record(n, '{"a": "Never."}', '{"a": "30 days"}') for n in range(3))
    pairwise()
    configure("[output]\nignore = ['a']")
    assert "preference" not in metrics(cli)
    pairwise()
    assert metrics(cli)["preference"]["delta"] == 0
    configure("")
    assert "preference" not in metrics(cli)
    Path("shadowlane.toml").unlink()
    assert metrics(cli)["preference"]["n"] == 3
