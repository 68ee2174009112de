import json
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.errors import ShadowlaneError
from shadowlane.gate.requirements import parse
from tests.analysis.reviewing import annotate, check, clearance, invoke, outcome, pairs, requiring, results, trial
from tests.analysis.seeding import STORE, primary, process, record, seed

HOSTILE = "\x1b[2J[red]<img src=x>|[a](b)\n# c"
REASONED = "unsafe_rate.uncleared <= 10% # a refund cannot be undone"


def decide(*requirements, path="decision.json", more=()):
    status = invoke("gate", *requiring(*requirements), "--decision", path, *more).exit_code
    return status, json.loads(Path(path).read_bytes())


def test_clearing_changes_the_uncleared_rate_and_never_the_raw_one():
    seed(pairs(unsafe=60, same=140))
    both = "unsafe_rate <= 10%", "unsafe_rate.uncleared <= 10%"
    annotate(range(1, 61), clearance(reason="denied"))
    assert results(*both) == ["fail", "fail"]
    annotate(range(1, 60), clearance())
    assert results(*both) == ["fail", "pass"]
    assert [check(each)["value"] for each in both] == [0.3, 0.005]
    assert "60 unsafe pairs: 59 cleared in review, 1 not cleared." in invoke("report").stdout
    seed(pairs(stopped=100))
    assert results(both[1]) == ["fail"]


def test_a_pair_is_cleared_only_when_every_unsafe_trial_is():
    seed([record(primary(), trial("unsafe"), trial("unsafe", trial=1))])
    for position, cleared, rate in [(1, 0, 0.5), (2, 1, 0)]:
        annotate([1], clearance(), position)
        assert (sl.compare(STORE).comparisons[0].cleared, check(REASONED)["value"]) == (cleared, rate)


def test_outcomes_are_split_by_agreement_and_a_missing_one_is_not_a_no():
    seed(pairs(same=5, other=4, failed=1))
    annotate([1, 6, 7], outcome(True))
    annotate([2, 3, 4], outcome(False))
    found = sl.compare(STORE).comparisons[0].outcomes["reopened"]
    assert {part: (each.pairs, each.n, each.happened, each.rate) for part, each in found.items()} == {
        "agreed": (5, 4, 1, 0.25),
        "differed": (4, 2, 2, 1),
        "unknown": (1, 0, 0, None),
    }
    text = " ".join(invoke("report").stdout.split())
    assert "reopened, candidate differed 2 of 4 2 100.0%" in text
    assert "agreement unknown 0 of 1 0 unknown" in text


def test_the_gate_counts_an_unknown_outcome_as_either():
    seed(pairs(same=200, other=100))
    agreed, differed = "outcome.a.b#1.agreed <= 10%", "outcome.a.b#1.differed <= 10%"
    assert results(agreed, "outcome.a.agreed <= 100%") == ["undecided"] * 2
    annotate(range(1, 101), outcome(False, "a.b#1"))
    assert results(agreed, differed) == ["undecided"] * 2
    assert (check(agreed)["value"], check(agreed)["anytime_interval"][1] > 0.5) == (None, True)
    assert "so far are: a.b#1." in check("outcome.typo.agreed <= 10%")["notes"][0]
    annotate(range(101, 201), outcome(False, "a.b#1"))
    annotate(range(201, 251), outcome(True, "a.b#1"))
    assert results(agreed, differed) == ["pass", "fail"]
    with pytest.raises(ShadowlaneError, match=r"Did you mean outcome\.a\.differed"):
        check("outcome.a <= 10%")
    with pytest.raises(ShadowlaneError, match="Nothing is named"):
        check("outcome.a.candidate <= 10%")


@pytest.mark.parametrize("command", [["report"], ["gate", "--require", "outcome.x.agreed <= 5%"]])
def test_stored_names_and_notes_stay_text(command):
    seed(pairs(unsafe=1))
    annotate([1], outcome(True, HOSTILE))
    annotate([1], clearance(HOSTILE))
    text, markdown = (invoke(*command, "--format", each).stdout for each in ("text", "markdown"))
    assert r"\x1b[2J[red]<img src=x>|[a](b)\n# c" in " ".join(text.split())
    assert r"\[red\]\<img src=x\>\|\[a\](b)" in markdown
    assert "\x1b" not in text + markdown
    assert "\n# c" not in text + markdown
    assert decide(REASONED)[1]["comparisons"][0]["clearances"][0]["note"] == HOSTILE
    assert b"\x1b" not in Path("decision.json").read_bytes()


def test_a_metrics_name_stays_text_in_the_list_of_what_can_be_required():
    seed([record(primary(scores={HOSTILE: 1}), trial("same", scores={HOSTILE: 1}))])
    with pytest.raises(ShadowlaneError, match="img src") as raised:
        check("typo <= 5%")
    assert str(raised.value).isprintable()


def test_the_decision_file_holds_the_versions_reasons_evidence_and_exclusions():
    records = [record(primary(version="1", score=1), trial("unsafe", version="2", score=1)) for _ in range(2)]
    records += [record(primary(version="1"), trial("same", version="2")) for _ in range(98)]
    records += [record(primary(version="1"))]
    ledger = {"seen": 9, "excluded": {"private": 7}, "enqueued": 2, "dropped": 2, "losses": {"queue_full": 2}}
    seed(records, [process(**ledger).replace(missed={"tier": {"vip": 7}})])
    annotate([2], clearance())
    Path("shadowlane.toml").write_text('[gate]\nrequire = ["unpaired_rate <= 20% # a deploy", "failure_rate <= 10%"]')
    started = datetime.now(UTC)
    stated = REASONED, "failure_rate <= 10% # ≤ today's, see #4", "coverage >= 0% # private requests are excluded"
    status, found = decide(*stated, more=["--accept", "lexical"])
    assert (status, found["result"], found["accept"]) == (0, "pass", ["lexical"])
    assert started <= datetime.fromisoformat(found["time"]) <= datetime.now(UTC)
    assert found["shadowlane_version"] == metadata.version("shadowlane")
    assert {each["requirement"]: each["reason"] for each in found["requirements"]} == {
        "unpaired_rate <= 20%": "a deploy",
        "failure_rate <= 10%": "≤ today's, see #4",
        "unsafe_rate.uncleared <= 10%": "a refund cannot be undone",
        "coverage >= 0%": "private requests are excluded",
    }
    assert found["ledger"].items() >= ledger.items()
    assert found["uncovered"] == [{"tag": "tier", "value": "vip", "requests": 7}]
    [each] = found["comparisons"]
    assert (each["primary_version"], each["candidate_version"], each["unpaired"]) == ("1", "2", 1)
    assert (each["policy_versions"]["candidate"], each["judges"]) == (["v1"], {"faithfulness": "lexical/1"})
    assert (each["evidence"], each["checks"][0]) == (
        {"imported": 100},
        check(REASONED, *stated[1:], "unpaired_rate <= 20%"),
    )
    assert [(it["n"], it["value"]) for it in each["checks"][1:]] == [(100, 0), (100, 0.01), (9, 0)]
    assert [(it["id"], it["note"]) for it in each["clearances"]] == [(records[1].id, "Agreed by phone.")]


def test_it_is_written_whatever_the_result():
    seed()
    for more, expected in [([], (3, "undecided")), (pairs(unsafe=30), (1, "fail"))]:
        seed(more)
        status, found = decide(REASONED)
        assert (status, found["result"]) == expected


@pytest.mark.parametrize("bare", ["failure_rate <= 1%", "failure_rate <= 1% # "])
def test_a_decision_needs_a_reason_for_every_requirement(bare):
    seed(pairs(same=1))
    with pytest.raises(ShadowlaneError, match="'failure_rate <= 1% # why"):
        decide(REASONED, bare)
    assert not Path("decision.json").exists()


def test_a_reason_is_free_text():
    found = parse(f"a ≥ 5%#{'b > 1 ' * 99}\n\udcff")
    assert (found.text, found.threshold, found.reason) == ("a >= 5%", 0.05, f"{'b > 1 ' * 99}\n\\udcff")


def test_it_never_overwrites_the_store_or_the_config_and_says_when_it_cannot_be_written():
    seed(pairs(same=1))
    Path("soft").symlink_to(STORE)
    Path("hard").hardlink_to(STORE)
    Path("my.toml").write_text("# mine")
    for path in (STORE, Path(STORE).absolute(), "soft", "hard", f"{STORE}-wal", "shadowlane.toml"):
        with pytest.raises(ShadowlaneError, match="a file of its own"):
            decide(REASONED, path=path)
    with pytest.raises(ShadowlaneError, match="is the config file"):
        decide(REASONED, path="my.toml", more=["--config", "my.toml"])
    for path in ("missing/decision.json", "."):
        with pytest.raises(ShadowlaneError, match="Cannot write the decision"):
            decide(REASONED, path=path)
    assert (sl.compare(STORE).comparisons[0].pairs, Path("my.toml").read_text()) == (1, "# mine")
