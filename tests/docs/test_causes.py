"""The page on causes."""

from shadowlane.record import Error
from tests.analysis.seeding import primary, record, run, seed, steps, write
from tests.docs.pages import runs


@runs("docs/reference/causes.md")
def test_causes(page):
    def each(n):
        first = primary(output={"label": "bug"}, contexts=["a"], steps=steps(write()))
        control = first.replace(name="again", control=True, output={"label": "bug" if n % 20 else "billing"})
        candidate = run(
            output={"label": "bug" if n % 5 else "billing"},
            contexts=[] if n % 10 == 1 else ["a"],
            steps=steps(write(), write()) if n % 20 == 2 else first.steps,
            error=Error("KeyError") if n % 50 == 3 else None,
        )
        return record(first, candidate, control).replace(id=f"r{n}")

    seed(map(each, range(200)))
    [report] = page.sh()
    page.shows(report)
