import json
import os
from pathlib import Path

import msgspec
import pytest

import shadowlane as sl
from shadowlane.record import Usage
from shadowlane.report.layout import report_blocks
from shadowlane.report.terminal import print_text
from shadowlane.store.sql import SqlStore
from tests.analysis.seeding import BOOM, STORE, primary, process, record, run, seed


@pytest.fixture
def traffic():
    records = [
        record(
            primary(score=0.5, latency_ms=800, usage=Usage(900, 7)),
            run(version="v2", score=0.5 + i % 2 / 4, latency_ms=1200, cost_usd=0.00002, usage=Usage(500, 9)),
        )
        for i in range(40)
    ]
    records.append(record(primary(), run(version="v2", error=BOOM)))
    counts = {"seen": 1046, "not_sampled": 1000, "enqueued": 44, "processed": 41, "dropped": 3}
    closed = process(excluded={"privacy_excluded": 2}, losses={"queue_full": 3}, **counts)
    seed(records, [closed, process("running", age=600, halted="Long gone.")])


def words(text):
    return " ".join(text.split())


def test_json_has_the_published_keys_and_equals_compare(cli, traffic):
    printed = cli("report", "--format", "json").stdout
    report = json.loads(printed)
    assert msgspec.json.decode(printed, type=type(sl.compare(STORE))) == sl.compare(STORE)
    assert list(report) == [
        "format",
        "experiment",
        "window",
        "ledger",
        "uncovered",
        "ignored",
        "warnings",
        "comparisons",
    ]
    assert (report["format"], report["ledger"]["excluded"]) == (1, {"privacy_excluded": 2})
    (comparison,) = report["comparisons"]
    expected = {
        "primary": "primary",
        "primary_version": None,
        "candidate": "shadow",
        "candidate_version": "v2",
        "pairs": 41,
        "failures": {"primary": 0, "candidate": 1},
        "latency_ms": {"primary": {"p50": 800, "p95": 800}, "candidate": {"p50": 1200, "p95": 1200}},
        "cost_usd": {"primary": None, "candidate": None},
    }
    assert {key: comparison[key] for key in expected} == expected
    metric = comparison["metrics"]["faithfulness"]
    expected = {"judge": "lexical/1", "n": 40, "clusters": 40, "primary": 0.5, "candidate": 0.625, "delta": 0.125}
    assert {key: metric[key] for key in expected} == expected
    assert 0 < metric["interval"][0] < 0.125 < metric["interval"][1]


def test_the_whole_text_has_the_ledger_before_the_figures_and_fits_80_columns(cli, traffic):
    printed = cli("report", "--all").stdout
    opening = words(printed).partition("against primary: 41 pairs")[0]
    assert "Ledger of support requests seen 1,046 not sampled 1,000 excluded 2 privacy_exc" in opening
    for fact in (
        "queue_full 3",
        "1 unclean stop",
        "shadow (v2) against primary: 41 pairs",
        "failures 0 1 (2.4%)",
        "cost in USD per request unknown 0.000020 p50 unknown 0.000020 p95 unknown 0.000020 total",
        "total unknown unknown runs measured 0 of 41 40 of 41",
        "under different load",
        "lexical/1 (a rough judge",
        "faithfulness 0.500 0.625 +0.125 [-0.",
        "undecided faithfulness: 40 pairs; 95% bootstrap interval [+0.",
        "no verdict, because a rough judge cannot tell",
    ):
        assert fact in words(printed)
    assert max(map(len, printed.splitlines())) <= 80
    assert "\x1b" not in printed
    assert not {"better", "worse", "winner"} & set(printed.split())


def test_without_scores_the_text_names_the_next_command(capsys):
    print_text(report_blocks(sl.compare(seed([record(primary(), run())]))))
    assert "`shadowlane score`" in capsys.readouterr().out


def test_the_text_explains_what_a_metric_leaves_out(cli):
    Path("shadowlane.toml").write_text("[metrics.words]\nrange = [0, 2000]\nhigher_is_better = false")
    scored, declined = [{"words": 10}, {"words": 1500}], [{"words": 10}, {"words": "abstained"}]
    records = [record(primary(), run(), subject="a") for _ in range(3)]
    seed(records, scores_by_judge={"model": [scored, scored, declined], "lexical/1": [scored]})
    printed = words(cli("report", "--all").stdout)
    assert "words 10.000 1,500.000 +1,490.000 [-1," in printed
    assert "undecided words: 2 pairs" in printed
    assert "1 subject, weighted equally; lower is better" in printed
    assert "1 candidate run unscored (abstained)" in printed
    assert "also judged by lexical/1 (a rough judge" in printed
    assert "A bootstrap interval needs pairs from 30 subjects" in printed


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_names_stay_whole_and_stay_text_in_a_narrow_terminal(cli, encoding):
    name = "[red]:smile:\x1b[2J模型" + "x" * 150
    seed(
        [record(primary(scores={name: 123456789}), run(name, scores={name: 0}))], [process(seen=1, excluded={name: 1})]
    )
    printed = cli("report", env=os.environ | {"COLUMNS": "30", "PYTHONIOENCODING": encoding}).stdout
    shown = name.replace("\x1b", "\\x1b").encode(encoding, "backslashreplace").decode()
    assert printed.count(shown) == printed.count("[red]") == 6
    assert "-123,456,789.000" in printed


def test_status_shows_every_experiment_and_why_running_processes_halted(cli, traffic):
    seed(processes=[process("running", "billing", halted="Over budget.") for _ in range(2)])
    with SqlStore(STORE) as sql:
        sql.set_paused("billing", True)
    billing, support = words(cli("status").stdout).split("Ledger of ")[1:]
    assert billing.startswith("billing No process has counted a request")
    assert "Paused" in billing
    assert billing.count("Problem in a running process: Over budget.") == 1
    assert "Not paused by hand. 41 records stored. Processes: 0 running, 1 closed, 1 stopped uncleanly." in support
    assert "Long gone" not in support
    assert "billing" not in cli("status", "support").stdout


@pytest.mark.parametrize("command", ["report", "status"])
def test_a_missing_store_or_experiment_is_a_usage_error(cli, command):
    assert "No store at" in cli(command, status=2).stderr
    assert not Path(STORE).exists()
    seed([record(primary(), run())])
    assert "Name one of: support" in cli(command, "suport", status=2).stderr
