"""The guides to logged traffic, running unattended and personal data."""

import json
from pathlib import Path

import pytest

from tests.analysis.seeding import seed
from tests.docs import shop
from tests.docs.pages import runs
from tests.promises import on_disk
from tests.watch.watching import hook, kinds, pairs  # noqa: F401


@pytest.mark.usefixtures("enforceable")
@runs("docs/guides/logged-traffic.md")
def test_logged_traffic(page):
    line = page.take("json")
    lines = [line.replace('"1"', f'"{number}"') for number in range(60)]
    Path("log.jsonl").write_text("".join(lines[:30] + [each.replace("refunds", "parcels") for each in lines[30:]]))
    page.sh("import")
    page.save("python"), page.save("python")
    page.sh("rerun")
    assert "Worse: answered from 1.000 to 0.500" in page.sh("score")[1]
    assert "Gate failed" in page.sh("gate", [1])[0]


@runs("docs/guides/unattended.md")
def test_unattended(page, hook):  # noqa: F811
    page.swaps["https://hooks.slack.com"] = hook.url
    page.toml()
    seed(pairs(60, failing=True))
    page.sh("watch")
    assert kinds(hook.accepted) == [("gate", "fail"), ("failing", None), ("paused", None)]
    page.sh("set")
    assert json.loads(page.run("shadowlane status --format json"))["override"]["sample_rate"] == 0.2
    page.sh("gate", [1])
    decision = json.loads(Path("decision.json").read_text())
    assert (decision["result"], decision["requirements"][0]["reason"]) == ("fail", "Users see each failure.")


@pytest.mark.usefixtures("enforceable")
@runs("docs/guides/personal-data.md")
def test_personal_data(page):
    page.sh("pip install")
    page.toml()
    names = page.python(new_answer=shop.new_answer, old_answer=shop.old_answer)
    names["answer"]("user-1742", "Where is my parcel? Write to anna@example.com.")
    assert shop.finished(names["shadow"]).candidates[0].output == shop.WRONG
    assert b"parcel" not in on_disk(str(Path("shadowlane.db").absolute()))
    [exported] = page.sh("export")
    assert "Where is my parcel?" in exported
    assert "anna@" not in exported
    assert "user-1742" not in exported
    page.sh("forget")
    assert page.run("shadowlane export") == ""
