"""The guide to a cheaper model, from an undecided gate to a pass."""

from importlib import import_module

import pytest

from tests.docs import shop
from tests.docs.guides import POOR, assistants, play, quotes
from tests.docs.pages import runs


@pytest.mark.processes
@runs("docs/guides/cheaper-model.md")
def test_the_cheaper_model_passes_once_there_are_enough_pairs(page, provider):
    play(provider, assistants({"gpt-4o": lambda n: n % 10 == 3, "gpt-4o-mini": lambda n: n % 10 == 7}))
    page.sh("pip install")
    page.save("python")
    page.toml()
    assistant = import_module("assistant")

    def serve(orders):
        for order in orders:
            said = assistant.answer(f"user-{order}", f"When does order {order} come?")
            assert said in (POOR, f"Order {order} comes within two days.")
        assert assistant.shadow.flush(120)

    with assistant.shadow:
        serve(range(100))
        assert "100 records stored" in page.sh("status")[0]
        quotes(page, page.sh("score", [0, 3])[1])
        with shop.browser(page, *page.lines("ui")) as client:
            assert "1 of 100 disagreements labelled" in shop.label_next(client, "both_fine")
        serve(range(100, 250))
    _, report, gate = page.sh("score")
    quotes(page, report)
    quotes(page, gate)
    assert shop.comparison().evidence == {"no_code": 250}
    assert len(provider.asked("gpt-4.1")) == 500  # Each pair in both orders, and none paid for twice.
