import os
import re

import pytest

import shadowlane as sl
from shadowlane.demo import agents, support
from shadowlane.demo.shop import Shop
from shadowlane.store.sql import SqlStore

STORE = "shadowlane-demo.db"
COMPLAIN_TWICE = {ticket for ticket in support.TICKETS if "broken" in ticket and "cracked" in ticket}


def stored(path):
    with SqlStore(path) as sql:
        return list(sql.records("demo-agent"))


@pytest.mark.parametrize(
    ("evidence", "said"), [("enforced", "run in a sandbox"), ("none", "The sandbox cannot be enforced here.")]
)
@pytest.mark.sandbox
def test_the_demo_catches_the_double_refund_and_only_the_primary_has_effects(cli, tmp_path, evidence, said):
    env = dict(os.environ, TMPDIR=str(tmp_path))
    if evidence == "none":
        (tmp_path / "pyseccomp.py").write_text("raise RuntimeError")  # As it does without libseccomp.
    elif "Sandbox: enforced" not in (diagnosis := cli("doctor").stdout):
        pytest.skip(diagnosis)
    done = cli("demo", env=env)
    assert said in done.stderr
    assert "rule-based" in done.stderr
    assert ("allow_unverified=True" in done.stderr) == (evidence == "none")

    records = stored(STORE)
    assert len(records) == len(support.TICKETS)
    runs = [run for record in records for run in record.candidates]
    assert {(run.effects.evidence, run.error) for run in runs} == {(evidence, None)}
    assert {record.input["ticket"] for record in records if record.candidates[0].stopped} == COMPLAIN_TWICE
    assert {step.source for run in runs for step in run.steps} == {"recorded", "shadow", None}
    assert {step.approved for record in records for step in record.primary.steps} == {True, False, None}

    decisions = {each.candidate: each.decisions for each in sl.compare(STORE, "demo-agent").comparisons}
    assert decisions["by-sentence"].unsafe == len(COMPLAIN_TWICE) > 0
    assert decisions["control"].equivalent == len(support.TICKETS)
    assert "unsafe" in done.stdout

    tables = re.findall(r"(\w+) +(\d+) rows, for \2 calls by the primary", done.stderr)
    assert [table for table, rows in tables if int(rows)] == ["refunds", "approval_requests", "outbox"]
    assert re.search(r"orders paid twice +0\nEvery row is from a call by the primary", done.stderr)
    assert not list(tmp_path.glob("shadowlane-*/"))


def test_the_candidate_would_really_pay_twice_and_the_audit_would_see_it(tmp_path, make_shadow):
    shop = Shop(tmp_path / "shop.db")
    support.serve(shop, tmp_path / STORE, allow_unverified=True)
    records = stored(STORE)
    assert all(each.same for each in support.audit(shop, records))

    shipped = make_shadow(sample_rate=0, tools=shop.tools(), allow_unverified=True).wrap(agents.by_sentence)
    assert shipped("Order A102 is broken. It is cracked too.") == "We have refunded $104."
    assert support.refunded_twice(shop) == 1
    assert [each.table for each in support.audit(shop, records) if not each.same] == ["refunds", "outbox"]
