"""The guide to another provider."""

import pytest

from tests.docs import shop
from tests.docs.pages import runs
from tests.docs.shop import ask, wait_for_a_record


@pytest.mark.processes
@runs("docs/guides/change-provider.md")
def test_moving_to_another_provider(page, make_provider, monkeypatch):
    claude = make_provider()
    page.swaps["https://api.anthropic.com"] = f"{claude.url}/anthropic"
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-key-either")
    proxy, export = page.lines("proxy")
    with page.serving(proxy, "--port", "0") as url:
        assert ask(page.run(export.replace("http://127.0.0.1:8787", url))) == "Grüße from gpt-4o"
        wait_for_a_record("shadowlane.db", "proxy")
    assert "1 record stored" in page.sh("status")[0]
    assert "claude-sonnet-4-6" in page.sh("report")[0]
    page.sh("rerun")
    page.sh("gate", [3])
    models = ["claude-sonnet-4-6", "gpt-4o", "claude-haiku-4-5"]
    assert [run.output for run in shop.stored()[0].candidates] == [f"Grüße from {each}" for each in models]
    sent = {(each.path, each.headers["x-api-key"]) for each in claude.seen}
    assert sent == {("/anthropic/v1/messages", "not-a-key-either")}
