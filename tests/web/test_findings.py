import re
from pathlib import Path

import pytest

from shadowlane.errors import ShadowlaneError
from shadowlane.store.sql import SqlStore
from tests.analysis.finding import numbered, scored
from tests.analysis.seeding import seed
from tests.web.reading import fields, listed, main, pages_of

HOSTILE = '<b>"Zebra" & co'


def harmed_by(kind):
    """Forty of 400 records."""
    for n in range(400):
        harmed = n >= 360 if kind == "time" else n % 10 == 0
        word = "zebra" if harmed and kind == "word" else "horse"
        value = {"plan": HOSTILE if harmed else "free"}
        yield scored(0.9, 0 if harmed else 0.9)(n).replace(
            input={"question": f"Where is my {word}?"},
            tags=value if kind == "tag" else {"plan": "free"} if kind == "untagged" and not harmed else {},
            facts=value if kind == "fact" else {},
        )


@pytest.mark.parametrize("kind", ["word", "tag", "untagged", "fact", "time"])
def test_a_finding_links_to_exactly_its_pairs(kind):
    records = numbered(harmed_by(kind))
    with SqlStore(None, create=True) as sql:
        pages = pages_of(sql, records)
        page = main(pages.report({}, None))
        [link] = set(re.findall(r'href="(/pairs[^"]*where=[^"]*)"', page))
        assert "<b>" + '"Zebra' not in page + main(found := pages.pairs(fields(link)))
        assert set(listed(found)) == {each.id for each in records if not each.candidates[0].scores["faithfulness"]}


@pytest.mark.parametrize("where", ["[", '{"plan": 1}', '{"@since": "soon"}', '{"@since": null}'])
def test_a_slice_that_cannot_be_read_is_refused(where):
    with SqlStore(None, create=True) as sql, pytest.raises(ShadowlaneError, match="Cannot read the slice"):
        pages_of(sql, numbered(harmed_by("tag"))).pairs({"where": where})


@pytest.mark.parametrize("kind", ["word", "tag", "fact"])
def test_without_text_a_finding_is_shown_but_not_described(cli, kind):
    seed(numbered(harmed_by(kind)))
    Path("shadowlane.toml").write_text('[gate]\nrequire = ["faithfulness.delta >= -0.3"]')
    assert "zebra" in cli("report", "--format", "html").stdout.lower()
    page = cli("report", "--format", "html", "--no-text").stdout
    assert "zebra" not in page.lower()
    assert "faithfulness is worse in a slice that is not named here" in page
