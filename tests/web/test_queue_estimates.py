"""Which pairs the queue has, and what the estimates make of those that it drew."""

import pytest

from shadowlane.analysis.experiment import read_experiment
from shadowlane.analysis.labels import labels as estimated
from shadowlane.config import Config
from shadowlane.record import Effects
from shadowlane.store.annotations import put
from shadowlane.store.sql import SqlStore
from shadowlane.web.pages import Pages
from shadowlane.web.reviewers import Browser
from tests.analysis.reviewing import check, invoke, label
from tests.analysis.seeding import BOOM, STORE, primary, record, run, write
from tests.web.reading import listed, offered, pages_of, text
from tests.web.team import ANN, BOB, by, differing, let_time_pass

BLOCKED = Effects("enforced", blocked=["connect to a host"])


@pytest.fixture
def file():
    with SqlStore(STORE, create=True) as sql:
        yield sql


def found(sql):
    return estimated(read_experiment(sql, "support", Config()).comparisons[0])


def prefer(pages, side):
    choice = "left_better" if f"Left {side}" in text(pages.review({})) else "right_better"
    pages.save_label(offered(pages) | {"choice": choice})


def test_a_blocked_attempt_is_for_clearing_and_only_what_else_differs_is_for_labels(sql):
    trials = [
        [run(output="old", effects=BLOCKED)],
        [run(error=BOOM, effects=BLOCKED)],
        [run(output="new", effects=BLOCKED)],
        [run(output="old", effects=BLOCKED, steps=[write()])],
        [run(output="old", effects=BLOCKED), run(output="new", trial=1)],
    ]
    pages = pages_of(sql, [record(primary(output="old"), *each) for each in trials])
    older = [((key, 1), label("both_fine", "unsafe")) for key in (1, 3, 5)]
    sql.database.write(lambda connection: put(connection, "support", older))
    assert (found(sql).regrouped, found(sql).groups["unsafe"].labelled) == (2, 1)
    assert "1 of 3 disagreements labelled 5 unsafe pairs to clear" in text(pages.review({}))
    assert len(set(listed(pages.pairs({"only": "uncleared"})))) == 5
    places = set()
    while form := offered(pages):
        places.add((form["key"], form["position"]))
        pages.save_label(form | {"choice": "both_wrong"})
    assert places == {("4", "1"), ("5", "2")}
    assert (found(sql).groups["unsafe"].both_fine, found(sql).groups["unsafe"].both_wrong) == (1, 2)


@pytest.mark.parametrize("side", ["old", "new"])
def test_the_interval_holds_whichever_label_a_pair_that_was_left_comes_to_have(file, side):
    pages = pages_of(file, differing(30))
    with by(ANN):
        offered(pages)
    with by(BOB):
        for each in ["new"] * 9 + ["old"]:
            prefer(pages, each)
        before = found(file).preference_rate
        assert "1 pair that a reviewer opened and left" in " ".join(check("preference_rate.delta >= 0")["notes"])
        let_time_pass(file)
        prefer(pages, side)
        offered(pages)  # The newest draw was not passed over.
    after, end = found(file).preference_rate, side == "new"
    assert (before.n, after.n) == (10, 11)
    assert before.anytime_interval[end] == pytest.approx(after.anytime_interval[end])
    assert before.anytime_interval[0] <= after.anytime_interval[0] < after.anytime_interval[1]
    assert after.anytime_interval[1] <= before.anytime_interval[1]


def test_the_queue_calls_a_requirement_decided_when_the_gate_does(file):
    file.save([*differing(60), *(record(primary(output="old"), run(error=BOOM)) for _ in range(10))])
    config, required = Config(), "preference_rate >= 0.4"
    pages = Pages(file, config.replace(gate=config.gate.replace(require=[required])), None, None)
    while f"have decided {required}" not in text(pages.review({})):
        assert check(required)["result"] == "undecided"
        prefer(pages, "new")
    assert check(required)["result"] == "pass"


def test_an_import_redacts_a_reviewers_name(file, monkeypatch, tmp_path):
    with by(Browser("secret", "ann@example.org")):
        prefer(pages_of(file, differing(1)), "new")
    (tmp_path / "all.jsonl").write_text(invoke("export", "--all").stdout)
    (tmp_path / "redact.toml").write_text("[redact]\n")
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "k" * 32)
    invoke("import", tmp_path / "all.jsonl", "--store", "copy.db", "--config", tmp_path / "redact.toml")
    copied = invoke("export", "--all", "--store", "copy.db").stdout
    assert ('"reviewer":{' in copied, "ann@example.org" in copied) == (True, False)
