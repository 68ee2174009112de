"""A candidate that lacked something in its sandbox is not the one that would be deployed."""

import json
from pathlib import Path

import shadowlane as sl
from shadowlane.record import Effects
from tests.analysis.seeding import STORE, primary, record, seed
from tests.gate.test_gate import FAIL, NOT_WORSE, PASS, WAIT, gate, pairs, proven

ACCEPT = ["--accept", "sandbox_differs"]
LACKING = Effects("enforced", lacked=["file", "state:app:NOTES", "variable:TOP_K"])


def test_a_pass_waits_until_the_lack_is_accepted_and_the_gate_says_what_to_do(cli):
    seed(pairs(199) + pairs(1, effects=LACKING))
    said = " ".join(cli("gate", "--require", NOT_WORSE, status=WAIT).stdout.split())
    assert all(each in said for each in ("In 1 run", 'env=["TOP_K"]', "app:NOTES", "`read`", " ".join(ACCEPT))), said
    assert gate(NOT_WORSE, more=["--accept", "unverified"]) == WAIT
    assert gate("faithfulness.delta >= 0.2") == FAIL
    Path("shadowlane.toml").write_text('[gate]\naccept = ["sandbox_differs"]')
    cli("gate", "--require", f"{NOT_WORSE} # why", "--decision", "decision.json")
    decided = json.loads(Path("decision.json").read_text())
    assert (decided["result"], decided["accept"]) == ("pass", ["sandbox_differs"])
    assert "TOP_K" in decided["comparisons"][0]["notes"][0]


def test_it_counts_only_against_the_candidate_and_version_that_lacked():
    first = primary(score=0.8, judge="model")
    for version, effects in [("1", LACKING), ("2", Effects("enforced"))]:
        runs = proven(score=0.8, version=version, effects=effects), proven("other", score=0.8)
        seed([record(first, *runs) for _ in range(200)])
    statuses = [gate(NOT_WORSE, more=["--candidate", name]) for name in ("shadow@1", "shadow@2", "other")]
    assert (statuses, gate(NOT_WORSE)) == ([WAIT, PASS, PASS], PASS)
    assert "sandbox_differs" not in [each.code for each in sl.compare(STORE).warnings]


def test_a_control_that_lacked_holds_back_only_what_is_measured_against_it():
    runs = proven(score=0.8), proven("control", score=0.8, control=True, effects=LACKING)
    seed([record(primary(score=0.8, judge="model"), *runs) for _ in range(200)])
    excess = "changed_output_rate.excess <= 0.5"
    assert (gate(NOT_WORSE), gate(excess), gate(excess, more=ACCEPT)) == (PASS, WAIT, PASS)
