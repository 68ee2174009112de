"""The blocks on the fields of structured outputs, and the warning about paths that are ignored in vain."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from shadowlane.analysis.experiment import ExperimentData
from shadowlane.analysis.results import Comparison, Confusion
from shadowlane.report.blocks import Block, Cell, Detail, Note, Table
from shadowlane.report.format import agreement_row, count, percent, worst_first
from shadowlane.report.schema import ReportWarning

_OPEN_FIELDS, _MOST_OTHERS = 8, 4


def fields(c: Comparison, ignored: Sequence[str]) -> Iterator[Block]:
    rows = [agreement_row(path, each, {"field": path}, "differs") for path, each in worst_first(c.fields)]
    if rows:
        header = "agreement by field", "pairs", "same value", "anytime interval"
        yield Table(header, rows, open_rows=_OPEN_FIELDS)
        yield Note("In the ui, a share links to the pairs in which the values differ.", printed=False)
    if any("*" in path for path in c.fields):
        yield Note("In a path, * stands for the keys that are rare or look like data.")
    if ignored:
        yield Note(f"Outputs are compared without {', '.join(ignored)}.")
    confused = [(path, each.confusion) for path, each in worst_first(c.fields) if each.confusion and each.rate != 1]
    tables: list[Block] = []
    for path, confusion in confused:
        tables.append(Note(["Values of ", Cell(path, {"field": path, "differs": "true"})], "title"))
        header = "the primary's value", "runs", "same", "the candidate's instead"
        tables.append(Table(header, list(_confusion_rows(confusion))))
    more = [Note(f"--all shows the values of {count(len(confused) - 1, 'more field')}.")] * (len(confused) > 1)
    yield Detail(tables, [*tables[:2], *more])


def about_ignored(data: ExperimentData) -> Iterator[ReportWarning]:
    if data.unmatched_ignores and data.comparisons:
        yield ReportWarning(
            "unmatched_ignore",
            f"No output has these paths of [output] ignore: {', '.join(data.unmatched_ignores)}. A path starts at the "
            "top of the output, as those in the table of fields do, and only JSON has paths.",
        )


def _confusion_rows(confusion: Sequence[Confusion]) -> Iterator[Sequence[str]]:
    by_value: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for each in confusion:
        by_value[each.primary][each.candidate] = each.runs
    for value, others in sorted(by_value.items(), key=lambda each: (-each[1].total(), each[0])):
        runs, same = others.total(), others.pop(value, 0)
        commonest = dict(others.most_common(_MOST_OTHERS))
        rest = {"others": more} if (more := others.total() - sum(commonest.values())) else {}
        instead = ", ".join(f"{name} in {times:,}" for name, times in (commonest | rest).items())
        yield value, f"{runs:,}", percent(same / runs), instead
