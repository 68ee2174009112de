"""The report's page, live or as a file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from shadowlane.actions.rules import Rules
from shadowlane.actions.traits import TRAITS
from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.errors import ShadowlaneError
from shadowlane.report.compare import report_of
from shadowlane.report.format import count, variant
from shadowlane.report.schema import Comparison, MetricResult, PairDiff, Report
from shadowlane.report.terminal import Page
from shadowlane.report.text import print_report
from shadowlane.store.sql import record_named
from shadowlane.web.cache import Snapshot
from shadowlane.web.charts import Histogram, Narrowing, histogram, narrowings
from shadowlane.web.filters import Index
from shadowlane.web.rendering import render
from shadowlane.web.sides import Sides, sides

_MOST_VALUES, _MOST_TAGS = 8, 2  # Of the slices that are shown unasked.


class Worst(NamedTuple):
    id: str
    why: str
    diff: PairDiff | None
    sides: Sides | None  # None where request text is left out.


@dataclass
class Section:
    comparison: Comparison
    index: Index
    verdict: str
    warnings: list[str]
    control: Comparison | None
    narrowings: list[Narrowing]
    histograms: list[Histogram]
    worst: list[Worst]


def page(snapshot: Snapshot, by: Sequence[str] | None, worst: int, *, live: bool, with_text: bool = True) -> bytes:
    tags = {tag: coded for index in snapshot.indexes[:1] for tag, coded in index.pairs.tags.items()}
    if by is None:
        few = [tag for tag, coded in tags.items() if tag not in TRAITS and 1 < len(coded.names) <= _MOST_VALUES]
        acts = any(index.pairs.tally.runs for index in snapshot.indexes)
        by = (few[:_MOST_TAGS] if with_text else []) or ["risk"] * acts
    if tags and (unknown := [tag for tag in by if tag not in tags]):
        raise ShadowlaneError(f"No record has the tag {unknown[0]!r}. The tags and traits are: {', '.join(tags)}.")
    gathered = snapshot.sliced(list(dict.fromkeys(by)))
    report = report_of(snapshot.experiment, gathered, worst)
    by_rows = {id(each.pairs): summary for each, summary in zip(snapshot.indexes, report.comparisons, strict=True)}
    only_controls = all(each.control for each in report.comparisons)
    sections = [
        Section(
            comparison,
            index,
            verdict(comparison, evidence),
            _warnings(report, comparison, with_text),
            by_rows.get(id(evidence.control)),
            list(narrowings(index)),
            list(filter(None, (histogram(index, name) for name in ("latency_ms", "cost_usd")))),
            list(_worst(snapshot, index, comparison, worst, with_text)),
        )
        for comparison, index, evidence in zip(report.comparisons, snapshot.indexes, gathered.comparisons, strict=True)
        if only_controls or not comparison.control
    ]
    offered = [tag for tag, coded in tags.items() if len(coded.names) > 1]
    shown = {"report": report, "sections": sections, "by": by, "tags": offered, "with_text": with_text}
    return render("report", live=live, at={"experiment": snapshot.experiment}, snapshot=snapshot, **shown)


def verdict(c: Comparison, evidence: ComparisonData) -> str:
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
    parts += ["it fails more often"] * ("fails_more" in evidence.doubts)
    parts += ["it abstains more often"] * ("abstains_more" in evidence.doubts)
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


def _worst(snapshot: Snapshot, index: Index, c: Comparison, most: int, with_text: bool) -> Iterator[Worst]:
    """By risk class and then, to make up the number, by the loss in the metric that fell most."""
    wanted: dict[str, tuple[str, PairDiff | None]] = {each.id: (each.risk_class, each) for each in c.worst_pairs}
    for name, result in sorted(c.metrics.items(), key=lambda each: _gain(each[1]))[:1]:
        gains = index.measure(f"{name}.delta") * (1 if result.higher_is_better else -1)
        for at in gains.argsort(kind="stable")[:most]:
            for _, record in snapshot.sql.bodies_at([int(index.keys[at])] if gains[at] < 0 else []):
                wanted.setdefault(record.id, (f"{name} {index.measure(f'{name}.delta')[at]:+.3g}", None))
    rules = Rules(snapshot.config.tools)
    for record_id, (why, found) in list(wanted.items())[:most]:
        if not with_text:
            yield Worst(record_id, why, found, None)
        elif stored := record_named(snapshot.sql, snapshot.experiment, record_id):
            primary, *runs = rules.ruled(stored.value)
            ours = [run for run in runs if (run.name, run.version) == index.pairs.candidate_variant]
            run = next(run for run in ours if not found or run.trial == found.trial)
            yield Worst(record_id, why, found, sides(stored.value, primary, run))
