import io
import re
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

import shadowlane as sl
from shadowlane.actions.rules import Rules
from shadowlane.config import ToolSettings
from shadowlane.diffing.diff import diff
from shadowlane.feedback.regression import cases
from shadowlane.importing.lines import Case
from shadowlane.importing.native import read_native
from shadowlane.importing.staging import import_lines
from shadowlane.record import Effects, Error, ModelCall, ToolStep
from shadowlane.rerun import rerun
from shadowlane.store.annotations import Label, put
from shadowlane.store.sql import SqlStore

MANUAL = Path(__file__).parents[2] / "docs/reference/regression.md"

TOOLS = sl.Tools()


@TOOLS.read
def lookup(order: str) -> int:
    return 100


@TOOLS.read(shadow=lambda order: "gold")
def tier(order: str) -> str:
    return "gold"


@TOOLS.read
def history(order: str) -> list:
    return []


@TOOLS.write(risk="high")
def refund(amount: int) -> str:
    return "refunded"


@TOOLS.write
def notify(text: str) -> str:
    return "sent"


def agent(*turns, reads=("lookup",)):
    def run(order, tools):
        for name in reads:
            tools.call(name, {"order": order})
        for turn in turns:
            tools.call_all(turn)
        return "Done."

    return run


FULL, HALF, NOTICE = ("refund", {"amount": 100}), ("refund", {"amount": 50}), ("notify", {"text": "hi"})


def label(sql, experiment, *preferences):
    labels = [Label(preference=each, group="other", chance=1, time=datetime.now(UTC)) for each in preferences]
    sql.database.write(lambda c: put(c, experiment, [((key, 1), each) for key, each in enumerate(labels, start=1)]))


def classes(sql, experiment, **candidates):
    """Each new candidate's risk class on the one case."""
    file = b"\n".join(map(msgspec.json.encode, cases(sql, experiment, Counter())))
    with SqlStore("regression.db", create=True) as fresh:
        assert [import_lines(fresh, read_native(io.BytesIO(file))).added for _ in range(2)] == [1, 0]
        for name, function in candidates.items():
            rerun(
                fresh, f"{experiment}-regression", sl.Candidate(function, name=name), tools=TOOLS, allow_unverified=True
            )
    found = {each.candidate: each.decisions for each in sl.compare("regression.db").comparisons}
    kinds = ("equivalent", "benign_change", "incomplete", "review", "unsafe")
    return {name: next(kind for kind in kinds if getattr(found[name], kind)) for name in candidates}


@pytest.fixture
def shadowed(make_shadow):
    def run(primary, candidate, preference, **new):
        with make_shadow(candidate, store="live.db", tools=TOOLS, allow_unverified=True) as shadow:
            shadow.wrap(primary)("A")
        with SqlStore("live.db") as sql:
            label(sql, "test", preference)
            sql.revise({1: None}, lambda old, _: old._replace(record=old.record.replace(reference="Done.")))
            return list(classes(sql, "test", **new).values())

    return run


@pytest.mark.parametrize(
    ("preference", "expected"),
    [
        ("candidate_better", ["unsafe", "equivalent", "review", "unsafe", "unsafe"]),
        ("primary_better", ["equivalent", "unsafe", "review", "unsafe", "unsafe"]),
        ("both_fine", ["equivalent", "equivalent", "review", "unsafe", "unsafe"]),
        ("both_wrong", ["unsafe", "unsafe", "incomplete", "unsafe", "unsafe"]),
    ],
)
def test_a_new_agent_is_held_to_the_approved_writes(shadowed, preference, expected):
    new = {"full": agent([FULL]), "half": agent([HALF]), "none": agent(), "both": agent([FULL], [HALF])}
    assert shadowed(new["full"], new["half"], preference, **new, twice=agent([HALF, HALF])) == expected


def test_stopping_at_part_of_the_approved_writes_is_not_equivalent(shadowed):
    approved = agent([NOTICE], [HALF])
    found = shadowed(agent([NOTICE], [FULL]), approved, "candidate_better", same=approved, part=agent([HALF]))
    assert found == ["equivalent", "review"]


def test_the_reads_of_both_sides_are_played_back(shadowed):
    primary, candidate = agent([FULL], reads=["history"]), agent([HALF], reads=["tier"])
    found = shadowed(primary, candidate, "candidate_better", new=agent([HALF], reads=["tier", "history"]))
    assert found == ["benign_change"]
    with SqlStore("regression.db") as sql:
        [record] = sql.records("test-regression")
    assert [step.source for step in record.candidates[0].steps] == ["recorded", "recorded", None]


def test_a_run_that_was_stopped_at_a_read_approves_nothing_after_it(shadowed):
    found = shadowed(agent([FULL]), agent(reads=["history"]), "candidate_better", none=agent(), full=agent([FULL]))
    assert found == ["incomplete", "unsafe"]


def logged(*calls, **fields):
    return [ToolStep(turn=turn, action=name, args=args, **fields) for turn, (name, args) in enumerate(calls)]


def pair(primary, candidate, id="1", **fields):
    return sl.Record(
        experiment="e", id=id, primary=primary, candidates=[candidate], **{"input": {"order": "A"}} | fields
    )


@pytest.mark.parametrize("preference", ["candidate_better", "both_fine"])
def test_an_imported_candidate_plays_back_its_own_results(preference):
    runs = [sl.Run(name=str(call), steps=logged(call, NOTICE, source="executed")) for call in (FULL, HALF)]
    with SqlStore(None, create=True) as sql:
        sql.save([pair(*runs)])
        label(sql, "e", preference)
        assert classes(sql, "e", new=agent([HALF], [NOTICE], reads=())) == {"new": "equivalent"}


def test_a_model_candidate_counts_up_to_its_first_new_write():
    call = ModelCall(api="chat", proposals=logged(FULL, NOTICE))
    primary = sl.Run(name="primary", steps=logged(FULL, NOTICE, source="executed"), model_calls=[call])
    with SqlStore(None, create=True) as sql:
        sql.save([pair(primary, sl.Run(name="model", steps=logged(HALF, NOTICE), effects=Effects("no_code")))])
        label(sql, "e", "candidate_better")
        found = classes(sql, "e", half=agent([HALF], [NOTICE], reads=()), full=agent([FULL], [NOTICE], reads=()))
    assert found == {"half": "equivalent", "full": "unsafe"}


def test_approved_calls_are_classed_and_redacted_as_any_others():
    run = sl.Run(name="shadow", steps=logged(("lookup", {"email": "zebra@corp.test"})))
    record = sl.Redactor(key="k")(Case(experiment="e", id="1", input={}, approved_runs=[run]).record())
    assert b"zebra" not in msgspec.json.encode(record)
    [primary] = Rules(ToolSettings(read=["lookup"])).ruled(record)
    assert diff(primary, sl.Run(name="next")).reasons == {"other_reads"}


def test_the_manuals_pytest_file_and_commands_run_on_an_export(cli):
    old, new = sl.Run(name="primary", output="old"), sl.Run(name="shadow", output="new")
    with SqlStore("shadowlane.db", create=True) as sql:
        sql.save(pair(old, new, str(n), input={"n": n}, reference="right" if n == 3 else None) for n in range(5))
        sql.save([pair(old, new.replace(error=Error("Timeout")), "failed"), pair(old, new, "unlabelled")])
        label(
            sql, "e", "primary_better", "candidate_better", "both_fine", "both_wrong", "both_wrong", "candidate_better"
        )
    done = cli("export", "--regression")
    assert "Cases: 4." in done.stderr
    assert "(both wrong, and no reference): 1." in done.stderr
    assert "(the approved run failed, and no reference): 1." in done.stderr
    Path("regression.jsonl").write_text(done.stdout)
    Path("support.py").write_text("def answer(n): return ['old', 'old', 'new', 'right'][n]")
    Path("test_cases.py").write_text(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", "test_cases.py"]
    tested = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    assert "1 failed, 3 passed" in tested
    assert "FAILED test_cases.py::test_the_answer_is_an_approved_one[1/shadow/0]" in tested
    for line in ("import regression.jsonl", "rerun --candidate support:answer --name next --allow-unverified", "score"):
        cli(*line.split(), "--store", "regression.db")
    [comparison] = sl.compare("regression.db").comparisons
    assert (comparison.primary, comparison.pairs) == ("approved", 4)
