"""The report's page, live or as a file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from shadowlane.actions.rules import Rules
from shadowlane.actions.traits import TRAITS
from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.results import Comparison, MetricResult, PairDiff
from shadowlane.errors import ShadowlaneError
from shadowlane.report.compare import report_of
from shadowlane.report.format import count, variant
from shadowlane.report.schema import Report
from shadowlane.report.terminal import Page
from shadowlane.report.text import print_report
from shadowlane.store.sql import record_named
from shadowlane.web.cache import CachedExperiment
from shadowlane.web.charts import Histogram, Narrowing, histogram, narrowings
from shadowlane.web.filters import FilterColumns
from shadowlane.web.rendering import render
from shadowlane.web.sides import SideBySide, sides

_MOST_VALUES, _MOST_TAGS = 8, 2  # Of the slices that are shown unasked.


class Worst(NamedTuple):
    id: str
    why: str
    diff: PairDiff | None
    sides: SideBySide | None  # None where request text is left out.


@dataclass
class Section:
    comparison: Comparison
    columns: FilterColumns
    verdict: str
    warnings: list[str]
    control: Comparison | None
    narrowings: list[Narrowing]
    histograms: list[Histogram]
    worst: list[Worst]


def page(
    cached: CachedExperiment, by: Sequence[str] | None, worst: int, *, live: bool, with_text: bool = True
) -> bytes:
    tags = {tag: coded for columns in cached.comparisons[:1] for tag, coded in columns.pairs.tags.items()}
    if by is None:
        few = [tag for tag, coded in tags.items() if tag not in TRAITS and 1 < len(coded.names) <= _MOST_VALUES]
        acts = any(columns.pairs.tool_counts.runs for columns in cached.comparisons)
        by = (few[:_MOST_TAGS] if with_text else []) or ["risk"] * acts
    if tags and (unknown := [tag for tag in by if tag not in tags]):
        raise ShadowlaneError(f"No record has the tag {unknown[0]!r}. The tags and traits are: {', '.join(tags)}.")
    gathered = cached.sliced(list(dict.fromkeys(by)))
    report = report_of(cached.experiment, gathered, worst)
    by_rows = {id(each.pairs): summary for each, summary in zip(cached.comparisons, report.comparisons, strict=True)}
    only_controls = all(each.control for each in report.comparisons)
    sections = [
        Section(
            comparison,
            columns,
            verdict(comparison, data),
            _warnings(report, comparison, with_text),
            by_rows.get(id(data.control)),
            list(narrowings(columns)),
            list(filter(None, (histogram(columns, name) for name in ("latency_ms", "cost_usd")))),
            list(_worst(cached, columns, comparison, worst, with_text)),
        )
        for comparison, columns, data in zip(report.comparisons, cached.comparisons, gathered.comparisons, strict=True)
        if only_controls or not comparison.control
    ]
    offered = [tag for tag, coded in tags.items() if len(coded.names) > 1]
    shown = {"report": report, "sections": sections, "by": by, "tags": offered, "with_text": with_text}
    return render("report", live=live, at={"experiment": cached.experiment}, cached=cached, **shown)


def verdict(c: Comparison, data: ComparisonData) -> str:
    def named(wanted: str) -> str:
        found = [(name, each) for name, each in c.metrics.items() if each.verdict == wanted]
        if found and all(each.proxy for _, each in found):
            return f"{_listed(name for name, _ in found)} (by a lexical proxy)"
        return _listed(f"{name} (by a lexical proxy)" if each.proxy else name for name, each in found)

    primary, candidate = variant(c.primary, c.primary_version), variant(c.candidate, c.candidate_version)
    decided = [f"{word} on {names}" for word in ("worse", "better") if (names := named(word))]
    if decided:
        parts = [f"{candidate} is {' but '.join(decided)}"]
    elif any(each.n for each in c.metrics.values()):
        parts = [f"{candidate} is not shown to be better or worse"]
    elif c.tools:
        other = c.decisions.unsafe + c.decisions.review
        parts = [f"{candidate} acts differently in {other:,}"]
    else:
        parts = [f"{candidate} is not scored yet"]
    parts += ["it fails more often"] * ("fails_more" in data.doubts)
    parts += ["it abstains more often"] * ("abstains_more" in data.doubts)
    if c.decisions.unsafe:
        cleared = f" ({c.cleared:,} cleared by a reviewer)" if c.cleared else ""
        parts.append(
            f"{count(c.decisions.unsafe, 'pair')} {'is' if c.decisions.unsafe == 1 else 'are'} unsafe{cleared}"
        )
    if c.tools and c.decisions.incomplete:
        parts.append(f"{c.decisions.incomplete:,} ended too early to tell")
    return f"Against {primary} in {count(c.pairs, 'pair')}, {_listed(parts, ', and ')}."


def _listed(parts: Iterable[str], last: str = " and ") -> str:
    *first, end = list(parts) or [""]
    return f"{', '.join(first)}{last}{end}" if first else end


class _Warnings(Page):
    """Collects them from the terminal's report, so that the page can never leave one out."""

    def __init__(self) -> None:
        self.found: list[str] = []

    def note(self, text: str, style: str = "dim") -> None:
        self.found += [text] * (style == "yellow")

    def _nothing(self, *_: Any, **__: Any) -> None: ...

    gap = heading = item = table = _nothing


def _warnings(report: Report, comparison: Comparison, with_text: bool) -> list[str]:
    page, uncovered = _Warnings(), report.uncovered
    print_report(
        report.replace(comparisons=[comparison.replace(labels=None)], uncovered=uncovered if with_text else []), page
    )
    if uncovered and not with_text:
        page.note(f"{count(len(uncovered), 'slice')} of the traffic had no coverage.", "yellow")
    if runs := comparison.evidence.get("none"):
        page.note(f"Nothing proves that {count(runs, 'candidate run')} had no effect: only a sandbox does.", "yellow")
    return list(dict.fromkeys(page.found))


def _gain(result: MetricResult) -> float:
    return (result.delta or 0) * (1 if result.higher_is_better else -1)


def _worst(
    cached: CachedExperiment, columns: FilterColumns, c: Comparison, most: int, with_text: bool
) -> Iterator[Worst]:
    """By risk class and then, to make up the number, by the loss in the metric that fell most."""
    wanted: dict[str, tuple[str, PairDiff | None]] = {each.id: (each.risk_class, each) for each in c.worst_pairs}
    for name, result in sorted(c.metrics.items(), key=lambda each: _gain(each[1]))[:1]:
        gains = columns.measure(f"{name}.delta") * (1 if result.higher_is_better else -1)
        for at in gains.argsort(kind="stable")[:most]:
            for _, record in cached.sql.bodies_at([int(columns.keys[at])] if gains[at] < 0 else []):
                wanted.setdefault(record.id, (f"{name} {columns.measure(f'{name}.delta')[at]:+.3g}", None))
    rules = Rules(cached.config.tools)
    for record_id, (why, found) in list(wanted.items())[:most]:
        if not with_text:
            yield Worst(record_id, why, found, None)
        elif stored := record_named(cached.sql, cached.experiment, record_id):
            primary, *runs = rules.ruled(stored.value)
            trials = [run for run in runs if (run.name, run.version) == columns.pairs.candidate_variant]
            run = next(run for run in trials if not found or run.trial == found.trial)
            yield Worst(record_id, why, found, sides(stored.value, primary, run))
