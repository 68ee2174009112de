"""Every page shows the store as it is now."""

import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.analysis.seeding import primary, record, run, seed
from tests.postgres import query
from tests.web.browsing import click

SERVICE = """
import sys
import shadowlane as sl

shadow = sl.Shadow("support", candidate=lambda question: "new", sample_rate=1, allow_unverified=True, store=sys.argv[1])

@shadow.wrap
def answer(question):
    sl.tag(subject=question)
    return "old"

for line in sys.stdin:
    for question in line.split():
        answer(question)
    shadow.flush(60)
    print(flush=True)
shadow.close()
"""


@contextmanager
def service(location):
    """A process that shadows each word that it is given, which is the request's subject too."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SERVICE, location], **pipes) as process:

        def serve(*words):
            print(*words, file=process.stdin, flush=True)
            assert process.stdout.readline() == "\n"

        yield serve
    assert process.returncode == 0


def recreate(location):
    if "://" in location:
        server, _, name = location.rpartition("/")
        query(f"{server}/postgres", f"DROP DATABASE {name} WITH (FORCE)")
        query(f"{server}/postgres", f"CREATE DATABASE {name}")
    else:
        for each in Path().glob("shadowlane.db*"):
            if each.is_file():
                each.unlink()


@pytest.mark.processes
def test_a_reload_and_back_show_the_present(location, cli, start_ui, tab):
    def listed():
        return {word for word in ("ant", "bee", "cat", "dog", "eel", "fox") if f"{word}-" in tab.inner_text("main")}

    def report_has(pairs):
        """Goes back from the list to the report, and forward again."""
        tab.go_back(wait_until="commit")
        tab.wait_for_selector(f"h1:has-text('in {pairs} pairs')")
        tab.go_forward(wait_until="commit")
        tab.wait_for_selector("nav [aria-current]:has-text('Pairs')")
        return True

    with service(location) as serve:
        serve("ant-1", "bee-1")
        tab.goto((ui := start_ui()).link)
        assert "in 2 pairs" in tab.inner_text("h1")
        serve("cat-1")
        assert tab.reload().headers["cache-control"] == "no-store"
        assert "in 3 pairs" in tab.inner_text("h1")
        click(tab, "nav >> text=Pairs")
        assert "dog-1" not in ui.get("/pairs?text=dog").text
        serve("dog-1")
        assert "dog-1" in ui.get("/pairs?text=dog").text
        tab.reload()
        assert listed() == {"ant", "bee", "cat", "dog"}
        assert report_has(4)

        cli("forget", "--subject", "bee-1")
        assert report_has(3)
        tab.reload()
        assert listed() == {"ant", "cat", "dog"}
        assert "of 3" in ui.get("/review").text
        assert "bee-1" not in ui.get("/").text + ui.get("/pairs.csv").text

    recreate(location)
    with service(location) as serve:
        serve("eel-1", "eel-2", "eel-3", "fox-1")  # The same keys as before, and no page was asked for meanwhile.
        assert report_has(4)
        tab.reload()
        assert listed() == {"eel", "fox"}
    recreate(location)
    for path in ("/", "/pairs", "/review"):
        assert "No store at" in ui.get(path).text


def test_a_page_that_the_browser_kept_for_back_is_asked_for_again(start_ui, tab):
    """Chromium keeps a page in spite of no-store, unless Playwright's usual flags tell it not to."""
    seed([record(primary(), run())])
    options = {"ignore_default_args": ["--disable-back-forward-cache"]}
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    with closing(tab.context.browser.browser_type.launch(executable_path=program, **options)) as browser:
        (page := browser.new_page()).goto((ui := start_ui()).link)
        page.reload()  # A page that came with a new cookie is not kept.
        click(page, "nav >> text=Pairs")
        seed([record(primary(), run())])
        with page.expect_response(str(ui.base_url)):
            page.evaluate("setTimeout(() => history.back())")
        page.wait_for_selector("h1:has-text('in 2 pairs')")
