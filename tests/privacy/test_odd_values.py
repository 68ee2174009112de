import pytest

from shadowlane.store.sql import SqlStore
from tests.privacy.records import redactor
from tests.running import odd

EVERYTHING = {
    "patterns": {"word": "cut .+|999+"},
    "drop": ["output.*.inner", "steps.result"],
    "detector": lambda text: [(0, 1, "first")] if text[0] == "a" else [],
}


@pytest.mark.parametrize("options", [{}, EVERYTHING])
def test_no_odd_value_costs_a_redacted_record(make_shadow, location, options):
    shadow = make_shadow(odd.agent, tools=odd.tools, store=location, redact=redactor(**options))
    odd.ask_all(shadow)
    with SqlStore(location) as sql:
        odd.assert_both_sides_agree(list(sql.records("test")))
