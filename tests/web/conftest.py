import re
import shutil
import subprocess
import sys

import httpx2
import pytest


@pytest.fixture
def start_ui():
    """Runs the real command, and gives a client that has opened the link which it printed."""
    started = []

    def start(*args):
        command = [sys.executable, "-m", "shadowlane", "ui", "--port", "0", *args]
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        address = re.search(r"(http://\S+)/\S*", line := process.stderr.readline())
        started.append((process, client := httpx2.Client(trust_env=False, follow_redirects=True, timeout=60)))
        assert address, line + process.stderr.read()
        client.base_url, client.headers["Origin"] = address[1], address[1]
        client.link, client.origin = address[0], address[1]
        if "?" in client.link:
            client.base_url = address[1] + client.get(client.link, follow_redirects=False).headers["Location"]
        return client

    yield start
    for process, client in started:
        client.close()
        process.terminate()
        assert process.communicate(timeout=30)[1] == ""
        assert process.returncode == 0


@pytest.fixture
def tab():
    """A page in Chromium. The test fails on any complaint of the browser's, and on a request to another host.

    `tab.another()` is a page with cookies of its own.
    """
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    from playwright.sync_api import sync_playwright

    def another(refused=(), **options):
        """`refused` are the statuses to expect. An address without the secret path gets a 401, whose page leads on."""
        page, expected = browser.new_page(**options), [f"status of {each}" for each in (401, *refused)]
        page.set_default_timeout(120_000)
        page.on("console", lambda said: any(each in said.text for each in expected) or problems.append(said.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda each: re.match("http://127.0.0.1:|file:|data:", each.url) or problems.append(each))
        page.another = another
        return page

    with sync_playwright() as playwright:
        browser, problems = playwright.chromium.launch(executable_path=chromium), []
        yield another()
        browser.close()
    assert problems == []
