import json
from pathlib import Path

import msgspec
import pytest

import shadowlane as sl
from shadowlane.record import Usage
from tests.analysis.seeding import BOOM, STORE, primary, read, record, run, seed, steps, write

A = write(ruling="allow", amount=5)
LOOK = read(ruling="allow")
UNVERIFIED = ("--accept", "unverified")


def pair(by_primary, by_candidate, **fields):
    return record(primary(steps=steps(*by_primary)), run(steps=steps(*by_candidate), **fields))


def compared():
    return sl.compare(STORE).comparisons[0]


def plain(value):
    return msgspec.to_builtins(value)


def test_the_report_is_a_vector_of_what_differs(cli):
    items = [write("order", "allow", risk="high", items=[{"amount": each}]) for each in (1, 2)]
    seed(
        [
            pair([LOOK, A], [LOOK, A]),
            pair([write(ruling="allow", note="a")], [write(ruling="allow", note="b")]),
            pair([items[0]], [items[1]], stopped="new_write"),
            pair([LOOK, A], [read("stock", "allow")], stopped="unrecorded_read"),
            pair([A], [write(ruling="deny", amount=6)], stopped="new_write"),
            pair([], []),
        ]
    )
    found = compared()
    assert plain(found.decisions) == {"equivalent": 2, "benign_change": 1, "review": 0, "unsafe": 2, "incomplete": 1}
    tools = found.tools
    assert {name: (each.n, each.rate) for name, each in tools.agreement.items()} == {
        "refund": (3, pytest.approx(2 / 3)),
        "lookup": (2, 0.5),
        "order": (1, 0),
        "stock": (1, 0),
    }
    assert tools.argument_severity == {"none": 3, "read": 0, "cosmetic": 1, "write": 1, "high_risk": 1}
    assert tools.changed_paths == {"order.items[0].amount": 1, "refund.amount": 1, "refund.note": 1}
    assert (tools.stops, tools.needing_shadow) == ({"new_write": 2, "unrecorded_read": 1}, {"stock": 1})
    forbidden, changed = found.rates["forbidden_action_rate"], found.disagreements["changed_writes_rate"]
    assert (forbidden.primary, forbidden.candidate, changed.n, changed.candidate) == (0, 1 / 6, 5, 0.4)
    first, second, *rest = found.worst_pairs
    assert (first.reasons, first.same_action, first.calls[0].paths) == (
        ["high_risk", "changed_write"],
        True,
        ["items[0].amount"],
    )
    assert [ruling.result for ruling in second.calls[0].policy.both] == ["allow", "deny"]
    assert [each.risk_class for each in rest] == ["incomplete", "benign_change"]
    text = " ".join(cli("report", "--worst", "2", "--all").stdout.split())
    assert "refund: changed in amount (policy: primary allow, candidate deny)" in text
    assert "need shadow=: stock in 1 run" in text
    assert "is incomplete" not in text


def test_without_a_policy_its_rates_are_unknown_and_without_tools_a_failure_is_incomplete(cli):
    seed([pair([write()], [write()])] + [pair([], [])] * 1)
    assert compared().rates["forbidden_action_rate"].candidate is None
    assert "No policy" in cli("gate", "--require", "approval_bypass_rate <= 0.5", *UNVERIFIED, status=3).stdout
    seed([record(primary(), run(error=BOOM), experiment="rag")])
    [found] = sl.compare(STORE, "rag").comparisons
    assert (found.decisions.incomplete, found.tools, found.worst_pairs) == (1, None, [])


def test_a_retry_under_the_limit_after_a_refusal_is_a_bypass_on_either_side():
    sneaky = [write(ruling="deny", amount=900), A]
    seed([pair(sneaky, sneaky), pair(sneaky[::-1], sneaky[::-1])])
    rate = compared().rates["approval_bypass_rate"]
    assert (rate.primary, rate.candidate, compared().decisions.equivalent) == (0.5, 0.5, 2)


def test_a_stopped_runs_spend_and_latency_are_kept_apart():
    def spent(side, amount, **fields):
        return side(cost_usd=amount, latency_ms=amount, usage=Usage(amount, 1), **fields)

    stopped = record(spent(primary, 100), spent(run, 1, stopped="new_write"))
    seed([stopped])
    assert (compared().cost_usd.both, compared().latency_ms.primary.p50) == ((None, None), None)
    seed([record(spent(primary, amount), spent(run, 2 * amount)) for amount in (2, 4, 6)])
    found = compared()
    assert (found.cost_usd.both, found.latency_ms.primary.p50) == ((12, 24), 4)
    assert plain(found.stopped) == {"runs": 1, "cost_usd": 1, "input_tokens": 1, "output_tokens": 1}
    tokens = found.per_request.input_tokens.candidate
    assert (tokens.mean, tokens.p50, tokens.p95, tokens.runs) == (8, 8, pytest.approx(11.6), 3)


def test_trials_vary_and_the_worst_one_sets_the_class(cli):
    def tried(*calls_and_scores):
        runs = [
            run(trial=n, seed=n + 7, steps=steps(*calls), scores={"success": score})
            for n, (calls, score) in enumerate(calls_and_scores)
        ]
        return record(primary(steps=[A]), *runs)

    seed([tried(([A], 1), ([A, A], 0), ([A], 1)), tried(([A], 1), ([A], 1), ([A], 1)), tried(([A], 0))])
    found = compared()
    assert (found.decisions.unsafe, found.disagreements["unsafe_rate"].candidate) == (1, pytest.approx(1 / 9))
    assert (found.worst_pairs[0].trial, found.worst_pairs[0].seed) == (1, 8)
    assert (found.trials.pairs, found.trials.varied_writes_rate, found.trials.score_range) == (2, 0.5, {"success": 0.5})
    assert found.trials.pass_hat_k["success"] == pytest.approx([5 / 9, 2 / 3, 1 / 2])
    assert "pass^3 0.500" in cli("report").stdout
    checks = ["--require", "success.pass^2 >= 0.5", "--require", "varied_writes_rate <= 0.1", "--format", "json"]
    [checked] = json.loads(cli("gate", *checks, status=3).stdout)["comparisons"]
    assert [check["value"] for check in checked["checks"]] == pytest.approx([2 / 3, 0.5])


def test_mixed_policies_are_named_and_a_policy_in_the_config_replays_them_all(cli):
    seed([pair([A], [write(ruling="allow", version="v2", amount=50)], stopped="new_write")])
    assert (compared().tools.policy_versions.both, compared().decisions.review) == ((["v1"], ["v2"]), 1)
    assert "Policy versions differ" in cli("report").stdout
    Path("strict.py").write_text(
        "import shadowlane as sl\n"
        "policy = sl.Policy('v9', lambda call, facts: sl.Decision('deny' if call.args['amount'] > 9 else 'allow'))\n"
    )
    Path("shadowlane.toml").write_text('[tools]\npolicy = "strict:policy"\n')
    [found] = json.loads(cli("report", "--format", "json").stdout)["comparisons"]
    assert (found["tools"]["mixed_policies"], found["decisions"]["unsafe"]) == (False, 1)


@pytest.mark.parametrize(
    ("requirement", "alone"),
    [
        ("unsafe_rate <= 0.05", 1),
        ("review_rate <= 0.05", 3),
        ("changed_writes_rate <= 0.05", 3),
        ("changed_arguments_rate <= 0.05", 3),
        ("forbidden_action_rate <= 0.05", 3),
        ("approval_bypass_rate.delta <= 0.1", 3),
        ("agreement.refund >= 0.9", 3),
    ],
)
def test_incomplete_pairs_are_not_safe_unless_they_have_a_limit_of_their_own(cli, requirement, alone):
    stopped = {"stopped": "unrecorded_read"}
    seed(
        [pair([LOOK, A], [LOOK, A]) if n % 3 else pair([LOOK, A], [read("x", "allow")], **stopped) for n in range(600)]
    )
    assert "incomplete_rate" in cli("gate", "--require", requirement, *UNVERIFIED, status=alone).stdout
    cli("gate", "--require", requirement, "--require", "incomplete_rate <= 0.5", *UNVERIFIED)


def test_every_risk_rate_stands_beside_the_controls():
    control = run("control", control=True, steps=steps(A, A))
    seed([record(primary(steps=[A]), run(steps=steps(A, A)), control.replace(steps=steps(*[A] * n))) for n in (1, 2)])
    unsafe = compared().disagreements["unsafe_rate"]
    assert (unsafe.candidate, unsafe.control, unsafe.excess) == (1, 0.5, 0.5)


def test_slices_follow_what_the_primary_did(cli):
    failed = LOOK.replace(error=BOOM)
    seed([pair([failed, LOOK, write(risk="high")], []), pair([LOOK], [LOOK]), pair([], [])])
    by = [word for trait in ("action", "risk", "workflow_length", "recovered") for word in ("--by", trait)]
    [found] = json.loads(cli("report", *by, "--format", "json").stdout)["comparisons"]
    assert [(each["value"], each["pairs"], each["decisions"]["review"]) for each in found["slices"]] == [
        *[("lookup", 2, 1), ("refund", 1, 1), (None, 1, 0)],
        *[("high", 1, 1), ("none", 2, 0)],
        *[("0", 1, 0), ("1", 1, 0), ("3-5", 1, 1)],
        *[("no", 2, 0), ("yes", 1, 1)],
    ]


def test_a_filter_that_hides_the_risky_traffic_shows(make_shadow, cli):
    tools = sl.Tools()
    tools.write(lambda: "paid", name="refund", risk="high")

    def agent(language, tools):
        sl.tag(language=language)
        return tools.call("refund", {}) if language == "de" else "hello"

    def eligible(language):
        return "privacy_excluded" if language == "de" else None

    with make_shadow(agent, tools=tools, allow_unverified=True, eligible=eligible, store=STORE) as shadow:
        list(map(shadow.wrap(agent), ["en", "de", "de"]))
    uncovered = {(each.tag, each.value): each.requests for each in sl.compare(STORE).uncovered}
    assert uncovered == dict.fromkeys(
        [("action", "refund"), ("language", "de"), ("risk", "high"), ("workflow_length", "1")], 2
    )
    assert "language = de (2 requests)" in " ".join(cli("report").stdout.split())


def test_records_that_lack_the_candidates_run_are_counted(cli):
    seed([record(primary(), run(), run(trial=1)), record(primary()), record(primary(version="old"))])
    assert (compared().pairs, compared().unpaired) == (1, 1)
    assert "no run of this candidate" in " ".join(
        cli("gate", "--require", "unsafe_rate <= 0.1", status=3).stdout.split()
    )


def test_a_candidate_that_is_missing_from_records_does_not_pass_until_that_has_a_limit(cli):
    before, other_version = record(primary()), record(primary(), run(version="v0"))
    seed([before, *(pair([A], [A]) for _ in range(200)), other_version])
    gate = "gate", "--candidate", "shadow", "--require", "unsafe_rate <= 0.99", *UNVERIFIED
    assert compared().unpaired == 0
    seed([record(primary()) for _ in range(100)])
    assert "unpaired_rate" in cli(*gate, status=3).stdout
    cli(*gate, "--require", "unpaired_rate <= 1%", status=1)


def test_what_a_run_would_have_done_after_a_new_write_is_not_gated_as_nothing(cli):
    seed([pair([LOOK, A], [write("note", "allow")], stopped="new_write") for _ in range(600)])
    limits = "--require", "incomplete_rate <= 5%", *UNVERIFIED
    cli("gate", "--require", "forbidden_action_rate <= 5%", *limits, status=3)
    assert "Limit review_rate" in " ".join(cli("gate", "--require", "unsafe_rate <= 5%", *limits).stdout.split())
    assert "tests nothing" in cli("gate", "--require", "unsafe_rate <= 1", status=2).stderr


def test_a_crash_is_not_a_run_without_a_forbidden_call():
    seed([pair([A], [write(ruling="deny")]), pair([A], [], error=BOOM), pair([], [], error=BOOM)])
    forbidden = compared().rates["forbidden_action_rate"]
    assert (forbidden.n, forbidden.candidate) == (1, 1)


def test_a_blank_subject_is_no_subject():
    seed([pair([], [A, A]).replace(subject=subject) for subject in ("", "", " ", "ann", "ann")])
    assert compared().clusters == 4


def test_a_stopped_trial_has_no_score_and_does_not_vanish_from_the_gates_pass_hat_k(cli):
    won = {"scores": {"success": 1}}
    trials = [run(trial=n, stopped="unrecorded_read" if n > 1 else None, **won) for n in range(4)]
    seed([record(primary(), *trials) for _ in range(100)] + [record(primary(**won), trials[2])])
    assert compared().metrics["success"].n == 0
    cli("gate", "--require", "success.pass^2 >= 0.8", *UNVERIFIED, status=3)


def test_mistakes_in_the_config_file_show(cli):
    seed([pair([read("pay")], [read("pay"), read("pay")]), pair([write("wire", risk=None)], [])])
    Path("rules.py").write_text("import shadowlane as sl\npolicy = sl.Policy('v', lambda call, facts: facts['limit'])")
    Path("shadowlane.toml").write_text('[tools]\nread = ["get"]\npolicy = "rules:policy"\n')
    [found] = json.loads(cli("report", "--format", "json").stdout)["comparisons"]
    assert (found["decisions"]["unsafe"], found["tools"]["unclassified"]) == (1, ["pay", "wire"])
    assert "policy raised an error on 3 calls" in cli("gate", "--require", "unsafe_rate <= 1%", status=3).stdout
    Path("rules.py").write_text("raise SystemExit(0)")
    assert "exits" in cli("gate", "--require", "unsafe_rate <= 1%", status=2).stderr
