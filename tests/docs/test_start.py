"""The README, and the pages that a newcomer starts with."""

import re
from pathlib import Path

import pytest

from tests.docs import shop
from tests.docs.pages import runs
from tests.docs.shop import ANSWER, WRONG
from tests.promises import on_disk


@pytest.mark.usefixtures("enforceable")
@runs("README.md")
def test_the_readme(page, script):
    page.swaps.clear()  # The first example runs exactly as it is printed.
    done = script(page.take("python"))
    assert (done.stdout, done.stderr) == (f"{ANSWER}\n" * 40, "")
    assert shop.comparison().evidence == {"enforced": 40}
    assert {record.candidates[0].output for record in shop.stored()} == {WRONG}
    status, score, report, ui, gate = page.lines("shadowlane status")
    assert re.search(r"processed +40", page.run(status))
    page.run(score)
    assert re.search(r"faithfulness +1.000 +0.000 .* undecided", page.run(report))
    with shop.browser(page, ui) as client:
        assert "faithfulness" in client.get("/").text
    assert "Gate undecided" in page.run(gate, 3)  # The default judge is a proxy.
    assert "Gate failed" in page.run(gate.replace("gate", "gate --accept lexical", 1), 1)
    demo, *tests = page.sh("make")
    assert "shadowlane demo" in demo
    assert tests
    assert all("pytest" in test for test in tests)


@pytest.mark.usefixtures("enforceable")
@runs("docs/start/tutorial.md")
def test_the_tutorial_with_its_sandbox(page):
    assert "Sandbox: enforced" in page.sh("doctor")[-1]
    page.save("python"), page.save("python")
    page.shows(page.sh("service.py")[-1])
    assert b"@example.com" not in on_disk(str(Path("shadowlane.db").absolute()))
    assert shop.comparison().evidence == {"enforced": 60}
    page.shows(page.sh("doctor")[0])
    page.shows(page.sh("score")[-1])
    with shop.browser(page, *page.lines("ui")) as client:
        assert "1 of 30 disagreements labelled" in shop.label_next(client, "left_better")
    assert "Gate failed" in page.sh("gate", [1])[0]
