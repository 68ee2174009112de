"""The guide to another provider: one model fails behind the proxy, and a second passes on the same requests."""

import pytest
from openai import OpenAI

from tests.docs.guides import POOR, assistants, play, quotes
from tests.docs.pages import runs
from tests.docs.shop import stored, wait_for_a_record
from tests.promises import eventually

POOR_AT = {
    "gpt-4o": lambda order: order % 10 == 3,
    "claude-haiku-4-5": lambda order: order % 2 == 0,
    "claude-sonnet-4-6": lambda order: order % 40 == 7,
}


@pytest.mark.processes
@runs("docs/guides/change-provider.md")
def test_one_model_fails_and_another_passes(page, provider, make_provider, monkeypatch):
    claude = make_provider()
    play(provider, assistants(POOR_AT)), play(claude, assistants(POOR_AT))
    page.swaps["https://api.anthropic.com"] = f"{claude.url}/anthropic"
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-key-either")
    install, proxy = page.lines("proxy")
    page.run(install)
    with page.serving(proxy, "--port", "0") as url:
        page.swaps["http://127.0.0.1:8787"] = url
        page.sh("export")
        with OpenAI() as client:
            for order in range(120):
                messages = [{"role": "user", "content": f"When does order {order} come?"}]
                reply = client.chat.completions.create(model="gpt-4o", messages=messages, seed=1)
                assert reply.choices[0].message.content in (POOR, f"Order {order} comes within two days.")
        wait_for_a_record("shadowlane.db", "proxy")
        eventually(lambda: len(stored()) == 120, 120)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")  # The other terminal.
    assert "120 records stored" in page.sh("status")[0]
    page.toml()
    _, report = page.sh("report")
    quotes(page, report)
    assert "seed" in report
    quotes(page, page.sh("gate", [1])[0])
    quotes(page, page.sh("rerun")[-1])
    assert [len(claude.asked(model)) for model in POOR_AT] == [0, 120, 120]
    sent = {(each.path, each.headers["x-api-key"]) for each in claude.seen}
    assert sent == {("/anthropic/v1/messages", "not-a-key-either")}
