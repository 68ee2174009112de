"""The README, and the pages that a newcomer starts with."""

import re
from pathlib import Path

import pytest

from tests.docs import shop
from tests.docs.pages import runs
from tests.docs.shop import ANSWER, WRONG, ask, wait_for_a_record
from tests.promises import on_disk


@pytest.mark.usefixtures("enforceable")
@runs("README.md")
def test_the_readme(page, script):
    demo, test = page.sh("make")
    assert "shadowlane demo" in demo
    assert "pytest" in test

    install, proxy, export = page.lines("proxy")
    page.run(install)
    with page.serving(proxy, "--port", "0", "--store", "proxy.db") as url:
        assert ask(page.run(export.replace("http://127.0.0.1:8787", url))) == "Grüße from gpt-4o"
        wait_for_a_record("proxy.db", "proxy")
    assert shop.stored("proxy.db")[0].candidates[0].output == "Grüße from gpt-4o-mini"

    page.swaps.clear()  # This example runs exactly as it is printed.
    done = script(page.take("python"))
    assert (done.stdout, done.stderr) == (f"{ANSWER}\n" * 40, "")
    assert shop.comparison().evidence == {"enforced": 40}
    assert {record.candidates[0].output for record in shop.stored()} == {WRONG}
    status, report, ui, gate = page.lines("shadowlane status")
    assert re.search(r"processed +40", page.run(status))
    assert "the output differs in 100" in page.run(report)
    with shop.browser(page, ui) as client:
        assert "40 pairs" in client.get("/").text
    assert "Gate failed" in page.run(gate, 1)


@pytest.mark.usefixtures("enforceable")
@runs("docs/start/install.md")
def test_installing(page):
    page.swaps["git.example.com"] = "127.0.0.1"
    page.sh("pip install")
    assert "Sandbox: enforced" in page.sh("doctor")[0]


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
