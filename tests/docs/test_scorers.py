from tests.docs import shop
from tests.docs.pages import runs


@runs("docs/reference/scorers.md")
def test_scorers(page, provider):
    shop.save(
        shop.pair(id, [shop.refund(40)], [shop.refund(amount)], reference="30 days").replace(
            input={"question": f"{shop.QUESTION} {id}"}
        )
        for id, amount in enumerate([10, 10, 40, 90])
    )
    provider.script = lambda request: ("Yes." if request["messages"][1]["content"] == shop.ANSWER else "No", [])
    for name in ("checks", "comparisons", "graded"):
        page.save("python", f"{name}.py")
        page.sh(f"{name}:")
    expected = {
        "holds_reference": (1, 0),
        "word_count": (4, 4),
        "refunds_less": (0.5, 0.625),
        "same_answer": (1, 0),
        "polite": (1, 0),
    }
    metrics = shop.comparison().metrics
    assert {name: (metrics[name].primary, metrics[name].candidate) for name in expected} == expected
