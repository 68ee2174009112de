import json
from pathlib import Path
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st

import shadowlane as sl
from shadowlane.diffing.alignment import changed_paths
from shadowlane.diffing.diff import diff
from shadowlane.record import Effects, Run
from tests.actions.conftest import scripted
from tests.analysis.seeding import primary, run, steps, write
from tests.importing.test_logs import ASKED, DONE, calls, line, log, result

ANN, BO = {"name": "Ann", "legs": [1, 2]}, {"name": "Bo", "legs": [1, 2]}


def book(*passengers, **more):
    return "book", {"passengers": list(passengers), **more}


def booked(*passengers):
    return write("book", risk="high", passengers=list(passengers)).replace(unordered=["passengers"])


@pytest.fixture
def airline():
    def decide(proposal, facts):
        return sl.Decision("deny" if proposal.args["passengers"][0] == "a child" else "allow")

    tools = sl.Tools(policy=sl.Policy("v1", decide))

    @tools.write(risk="high", cosmetic=["note"], unordered=["passengers"])
    def book(passengers: list[Any], stops: list[str] | None = None, note: str = "") -> list[Any]:
        return passengers

    return tools


@pytest.mark.parametrize(
    ("first", "second", "risk_class"),
    [
        (book(ANN, BO), book(BO, ANN), "equivalent"),
        (book(1, "\xe9", "f", 10), book(10.0, "f", "e\u0301", 1.0), "equivalent"),
        (book(ANN, BO), book(BO, ANN, note="Enjoy"), "benign_change"),
        (book(ANN, BO), book(BO, ANN, ANN), "unsafe"),
        (book(ANN, BO, BO), book(BO, ANN, ANN), "unsafe"),
        (book(ANN, BO), book(BO, ANN | {"legs": [2, 1]}), "unsafe"),
        (book(ANN, stops=["a", "b"]), book(ANN, stops=["b", "a"]), "unsafe"),
        (book(ANN, "a child"), book("a child", ANN), "unsafe"),
    ],
)
def test_playback_and_the_class_ignore_that_lists_order_and_nothing_else(play, airline, first, second, risk_class):
    record = play(scripted(first), scripted(second), tools=airline)
    assert diff(*record.runs).risk_class == risk_class
    assert record.candidates[0].stopped == ("new_write" if risk_class == "unsafe" else None)
    assert record.primary.output == [first[1]["passengers"]]
    assert record.candidates[0].steps[0].args["passengers"] == second[1]["passengers"]


def test_the_same_write_again_in_another_order_is_a_repeat(play, airline):
    record = play(scripted(book(ANN, BO)), scripted(book(ANN, BO), book(BO, ANN)), tools=airline)
    assert "repeated" in diff(*record.runs).reasons


def test_a_repeat_is_seen_where_the_primary_was_stored_before_the_declaration():
    old = booked(BO, ANN).replace(unordered=[])
    candidate = run(steps=steps(booked(BO, ANN), booked(BO, ANN)), effects=Effects("no_code"))
    assert "repeated" in diff(primary(steps=[old]), candidate).reasons


def test_a_logged_call_is_matched_with_the_toolboxs_defaults_filled_in():
    played = booked(BO, ANN).replace(schema_version="1", source="recorded")
    played = played.replace(args=played.args | {"notify": True})
    assert diff(primary(steps=[booked(ANN, BO).replace(unordered=[])]), run(steps=[played])).risk_class == "equivalent"


@pytest.mark.parametrize(
    ("name", "message"), [("pasengers", "not one of its parameters"), ("seat", "not a list"), ("note", "not a list")]
)
def test_a_mistaken_name_is_refused(name, message):
    def book(passengers: list[str] | None, seat: int, note: str | None): ...

    sl.Tools().write(book, unordered="passengers")
    with pytest.raises(TypeError, match=f"unordered names '{name}', which is {message}"):
        sl.Tools().write(unordered=[name])(book)


def test_paths_name_what_changed_and_not_what_moved():
    def paths(*after):
        return changed_paths({"p": [ANN, BO], "n": 1}, {"p": list(after), "n": 2}, ["p"])

    assert paths(BO, ANN) == ["n"]
    assert paths(BO, ANN, ANN) == paths(BO) == ["p[]", "n"]
    assert paths(BO | {"legs": [1, 3]}, ANN | {"age": 3}) == ["p[].age", "p[].legs[1]", "n"]


LISTS = st.lists(st.sampled_from([ANN, BO, ANN | {"legs": [2, 1]}, 1, True, "1", None, [1, 2], [2, 1]]), max_size=4)


@given(LISTS, LISTS, st.randoms())
def test_lists_are_the_same_exactly_if_they_are_as_multisets(one, other, random):
    for second in (other, random.sample(one, len(one))):
        same = sorted(map(repr, one)) == sorted(map(repr, second))
        found = diff(*(Run(name="", steps=[booked(*each)]) for each in (one, second)))
        assert found.risk_class == ("equivalent" if same else "unsafe")
        paths = changed_paths({"p": one}, {"p": second}, ["p"])
        assert (not paths) == same
        assert paths == changed_paths({"p": second}, {"p": one}, ["p"])


def test_the_config_file_reaches_stored_calls_their_trials_and_their_paths(cli):
    def logged(name, *lists):
        made = [calls(("a", "book", json.dumps({"passengers": each}))) for each in lists]
        return log(name, *(line(str(at), [ASKED, each, result("a", "ok"), DONE]) for at, each in enumerate(made)))

    def compared(config):
        Path("shadowlane.toml").write_text(f'[tools.write.book]\nrisk = "high"\n{config}')
        return sl.compare("shadowlane.db").comparisons[0]

    renamed = ANN | {"name": "Anna"}
    files = ["--primary", logged("old.jsonl", [ANN, BO], [ANN, BO])]
    files += ["--candidate", logged("new-0.jsonl", [BO, ANN], [BO, renamed])]
    files += ["--candidate", logged("new-1.jsonl", [ANN, BO], [renamed, BO])]
    cli("import", "--format", "openai", "--experiment", "e", *files)
    before, after = compared(""), compared('unordered = ["passengers"]')
    assert (before.decisions.unsafe, before.trials.varied_writes_rate) == (2, 1)
    assert (after.decisions.unsafe, after.decisions.equivalent, after.trials.varied_writes_rate) == (1, 1, 0)
    assert after.tools.changed_paths == {"book.passengers[].name": 2}
    assert after.worst_pairs[0].calls[0].paths == ["passengers[].name"]
    assert "2 already there" in cli("import", "--format", "openai", "--experiment", "e", *files).stderr
