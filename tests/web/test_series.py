from tests.analysis.seeding import seed
from tests.analysis.test_time import pair
from tests.web.browsing import click


def test_a_click_on_a_day_in_the_browser_lists_its_pairs(start_ui, tab):
    seed([pair(0), pair(2), pair(2.5)])
    tab.goto(start_ui().link)
    click(tab, "#slices .chips >> text=day")
    click(tab, ".series svg a >> nth=1")
    assert "value=2025-03-03" in tab.url
    assert tab.locator(".list tbody tr").count() == 2
