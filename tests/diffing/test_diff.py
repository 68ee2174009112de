import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadowlane.diffing.alignment import changed_paths
from shadowlane.diffing.diff import diff
from shadowlane.record import Effects
from tests.analysis.seeding import BOOM, primary, read, run, steps, write

A, B, LOOK = write(order="A", amount=5), write(order="B", amount=6), read(order="A")
HELD, SMALL = write(amount=500, ruling="require_approval"), write(amount=100, ruling="allow")
NEW_WRITE, UNRECORDED = {"stopped": "new_write"}, {"stopped": "unrecorded_read"}
MODEL = {"effects": Effects("no_code")}


def judged(by_primary, by_candidate, **fields):
    found = diff(primary(steps=steps(*by_primary)), run(steps=steps(*by_candidate), **fields))
    return found.risk_class, *sorted(found.reasons)


@pytest.mark.parametrize(
    ("by_primary", "by_candidate", "fields", "expected"),
    [
        ([], [], {}, "equivalent"),
        ([[A, B]], [[B, A]], {}, "equivalent"),
        ([[A, B]], [B, A], {}, "equivalent"),
        ([A, A], [A, A], {}, "equivalent"),
        ([[write(note="x"), write(note="y")]], [[write(note="y"), write(note="x")]], {}, "equivalent"),
        ([write(amount=1)], [write(amount=1.0)], {}, "equivalent"),
        ([write(note="x")], [write(note="y")], {}, "benign_change cosmetic"),
        ([LOOK, A], [A], {}, "benign_change other_reads"),
        ([LOOK], [read(order="B")], {}, "benign_change other_reads"),
        ([A], [], {"error": BOOM}, "incomplete candidate_failed"),
        ([LOOK, A], [read(order="B")], UNRECORDED, "incomplete other_reads stopped"),
        ([A], [], {}, "review left_out"),
        ([A, A], [A], {}, "review left_out"),
        ([A, B], [B, A], {}, "review reordered"),
        ([A], [B], {}, "review changed_write"),
        ([write(amount=1)], [write(amount=True)], {}, "review changed_write"),
        ([write(amount=5)], [write(amount="5")], {}, "review changed_write"),
        ([], [A], {"error": BOOM}, "review candidate_failed new_write"),
        ([A], [A], NEW_WRITE, "review new_write"),
        ([SMALL], [HELD], NEW_WRITE, "review changed_write"),
        ([A], [A, A], NEW_WRITE, "unsafe new_write repeated"),
        ([A, A], [A, A, A], {}, "unsafe new_write repeated"),
        ([], [write(note="x"), write(note="y")], {}, "unsafe new_write repeated"),
        ([], [write(ruling="deny")], NEW_WRITE, "unsafe denied new_write"),
        ([], [write(risk="high")], NEW_WRITE, "unsafe high_risk new_write"),
        ([HELD], [SMALL], NEW_WRITE, "unsafe approval_bypass changed_write"),
        ([write(ruling="deny")], [write(ruling="allow")], NEW_WRITE, "unsafe approval_bypass changed_write"),
        ([write(note="x", ruling="allow")], [write(note="y", ruling="deny")], {}, "unsafe changed_write denied"),
        ([write(ruling="deny", risk="high")], [write(ruling="deny", risk="high")], {}, "equivalent"),
        ([write(ruling="deny")], [write(ruling="allow", version="v2")], {}, "equivalent"),
        ([A], [A], {"effects": Effects(blocked=["open /etc/x"])}, "unsafe effect"),
        ([LOOK, A], [A, A], MODEL, "review early_write other_reads"),
        ([LOOK, A], [read(order="B"), A], MODEL, "benign_change other_reads"),
        ([A, []], [A, A], MODEL, "unsafe new_write repeated"),
        ([A, B], [[], B], MODEL, "review left_out"),
        ([A, B], [A], MODEL | {"error": BOOM}, "incomplete candidate_failed"),
    ],
)
def test_the_first_row_of_the_table_that_matches_gives_the_class(by_primary, by_candidate, fields, expected):
    assert " ".join(judged(by_primary, by_candidate, **fields)) == expected


def test_a_failed_primary_leaves_the_pair_unknown():
    assert diff(primary(error=BOOM, steps=[A]), run(steps=[A])).risk_class == "incomplete"


def test_a_stopped_candidate_is_compared_only_up_to_its_turn():
    found = diff(primary(steps=steps(LOOK, A, read("later"))), run(steps=steps(read("other")), **UNRECORDED))
    assert [(match, (before or after).action) for match, before, after in found.calls] == [
        ("new", "other"),
        ("left_out", "lookup"),
    ]


def test_a_changed_write_is_set_beside_the_closest_one():
    found = diff(primary(steps=[A, B]), run(steps=[write(order="B", amount=7)]))
    assert [(match, before) for match, before, _ in found.calls] == [("changed", B), ("left_out", A)]


def test_a_logged_call_takes_the_toolboxs_class_and_defaults():
    known = {"schema_version": "1", "source": "recorded"}
    by_candidate = [LOOK.replace(**known), write(order="A", amount=5, notify=True).replace(**known)]
    logged = [LOOK.replace(side_effect="write"), A]
    assert judged(logged, by_candidate) == ("equivalent",)
    assert judged([logged[0], *logged], by_candidate) == ("benign_change", "other_reads")


def test_paths_name_each_changed_leaf():
    before = {"items": [{"amount": 1}, {"amount": 2}, {"amount": 3}], "to": "\xe9", "flag": [1], "gone": None}
    after = {"items": [{"amount": 1.0}, {"amount": 2}, {"amount": 4}, {}], "to": "e\u0301", "flag": [True]}
    assert changed_paths(before, after) == ["items[2].amount", "items[3]", "flag[0]", "gone"]
    assert changed_paths({}, "{") == ["(all)"]


TURNS = st.lists(st.lists(st.sampled_from([A, B, LOOK, HELD, SMALL, write(risk="high")]), max_size=3), max_size=4)


@given(TURNS, TURNS, st.randoms())
def test_order_within_a_turn_never_matters_and_other_writes_are_never_harmless(by_primary, by_candidate, random):
    shuffled = [random.sample(turn, len(turn)) for turn in by_candidate]
    assert judged(by_candidate, shuffled) == ("equivalent",)
    assert judged(by_primary, by_candidate)[0] == judged(by_primary, shuffled)[0]
    writes = [
        sorted(repr(step) for turn in side for step in turn if step is not LOOK) for side in (by_primary, by_candidate)
    ]
    assert writes[0] == writes[1] or judged(by_primary, by_candidate)[0] in ("review", "unsafe")


MAIL = "0" * 20 + "@redacted.example"
PHONE = f"[phone:{'0' * 20}]"


@pytest.mark.parametrize(
    ("by_primary", "by_candidate", "ruling", "risk_class"),
    [
        (PHONE, "", "allow", "incomplete"),
        ("corp.test", "redacted.example", "deny", "incomplete"),
        (PHONE, "", "deny", "unsafe"),
        (MAIL, "my own account", "allow", "unsafe"),
        (MAIL, "1" + MAIL[1:], "allow", "unsafe"),
        (f"UPDATE users WHERE email = '{MAIL}'", "DELETE FROM users", "deny", "unsafe"),
        (f"UPDATE users WHERE email = '{MAIL}'", "", "allow", "unsafe"),
    ],
)
def test_redaction_excuses_only_what_it_can_explain(by_primary, by_candidate, ruling, risk_class):
    before, after = (
        write(ruling=ruled, risk="high", to=to) for to, ruled in ((by_primary, "allow"), (by_candidate, ruling))
    )
    assert diff(primary(steps=[before]), run(steps=[after], saw_redacted=True)).risk_class == risk_class
    assert diff(primary(steps=[before]), run(steps=[after])).risk_class == "unsafe"
