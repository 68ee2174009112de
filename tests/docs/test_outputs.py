"""The page on structured outputs."""

import json

from shadowlane.record import Effects
from tests.analysis.seeding import primary, record, run, seed
from tests.docs.pages import runs


@runs("docs/reference/outputs.md")
def test_structured_outputs(page):
    def output(number, side):
        category = "shipping" if number % 2 or (side and number % 10 == 0) else "billing"
        return {"trace_id": f"{number}-{side}", "category": category, "total": number, "items": [{"sku": "A"}]}

    imported = Effects("imported")
    seed(
        record(primary(output=output(n, 0)), run(output=json.dumps(output(n, 1)), effects=imported)) for n in range(200)
    )
    assert page.toml().output.ignore == ["trace_id"]
    report, _ = page.sh()
    page.shows(report)
