"""The page on findings."""

from tests.analysis.finding import broken_for_long_german
from tests.analysis.seeding import seed
from tests.docs.pages import runs


@runs("docs/reference/findings.md")
def test_findings(page):
    seed(broken_for_long_german()[0])
    [report] = page.sh()
    assert " ".join(page.take("text").split()) in " ".join(report.split())
