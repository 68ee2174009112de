"""The page on time."""

from datetime import UTC, datetime, timedelta

from tests.analysis.seeding import seed
from tests.analysis.test_time import pair
from tests.docs.pages import runs


@runs("docs/reference/time.md")
def test_time(page):
    yesterday = datetime.now(UTC) - timedelta(1)
    seed(pair(0).replace(time=time) for time in [yesterday, *[datetime(2026, 3, 7, 23, tzinfo=UTC)] * 200])
    report, gate = page.sh()
    assert f"\n  {yesterday:%Y-%m-%d} " in report
    assert "200 pairs: pass" in gate
