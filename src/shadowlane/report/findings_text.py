"""A comparison's rates, scores and slices, for people."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from shadowlane.analysis.measures import MEASURES
from shadowlane.analysis.results import WHY, Comparison, MetricResult, Slice
from shadowlane.report.format import bracket, count, number, percent
from shadowlane.report.terminal import Page
from shadowlane.report.tool_calls_text import print_decisions
from shadowlane.stats.bootstrap import MIN_CLUSTERS
from shadowlane.store.scores import is_lexical


def print_findings(page: Page, found: Comparison | Slice, acts: bool) -> None:
    """Where no run called a tool, the risk classes would only repeat the failures."""
    if acts:
        print_decisions(page, found)
    _rates(page, found)
    _disagreements(page, found, acts)
    by_judge: defaultdict[str | None, dict[str, MetricResult]] = defaultdict(dict)
    for name, result in found.metrics.items():
        by_judge[result.judge][name] = result
    for judge, results in by_judge.items():
        page.gap()
        page.note(f"Scores from {_judge(judge)}", "bold")
        page.table(
            (_metric_row(name, result) for name, result in results.items()),
            header=("metric", "primary", "candidate", "delta", "anytime interval", "verdict"),
        )
        for name, result in results.items():
            page.note(f"{name}: {'; '.join(metric_remarks(result))}.")


def print_slices(page: Page, slices: Sequence[Slice], acts: bool) -> None:
    for each in slices:
        page.gap()
        name = f"without {each.tag}" if each.value is None else f"{each.tag} = {each.value}"
        page.heading(f"Slice {name}: {count(each.pairs, 'pair')}")
        page.note(f"Intervals are corrected for {count(len(slices), 'slice')}.")
        print_findings(page, each, acts)


def print_legend(page: Page, comparisons: Sequence[Comparison]) -> None:
    results = [result for each in comparisons for result in each.metrics.values()]
    page.gap()
    page.note(
        "Delta is candidate minus primary. An anytime interval is a 95% interval that stays valid however often you "
        "look, and verdicts follow it."
    )
    if not results and not any(each.tools for each in comparisons):
        page.note("No scores yet. Run `shadowlane score` to add them.", "")
    elif any(result.interval is None for result in results):
        page.note(f"A bootstrap interval needs {MIN_CLUSTERS} clusters: subjects, or records without one.")


def _rates(page: Page, found: Comparison | Slice) -> None:
    rows = [
        (
            name,
            f"{each.n:,}",
            percent(each.primary),
            percent(each.candidate),
            bracket(each.anytime_interval, percents=True),
        )
        for name, each in found.rates.items()
        if each.n
    ]
    page.gap()
    page.table(rows, header=("rate", "pairs", "primary", "candidate", "delta, anytime"))


def _disagreements(page: Page, found: Comparison | Slice, acts: bool) -> None:
    hidden = () if acts else [each.name for each in MEASURES if each.about_tools]
    known = {name: each for name, each in found.disagreements.items() if each.n and name not in hidden}
    if not known:
        return
    rows = {name: [name, f"{each.n:,}", percent(each.candidate)] for name, each in known.items()}
    controlled = any(each.control_pairs for each in known.values())
    for name, each in known.items():
        if controlled:
            rows[name] += [percent(each.control), bracket(each.excess_interval, percents=True)]
        else:
            rows[name] += [bracket(each.anytime_interval, "-", percents=True)]
    last = ("control", "excess, anytime") if controlled else ("anytime interval",)
    page.gap()
    page.table(rows.values(), header=("disagreement", "pairs", "candidate", *last))


def _metric_row(name: str, result: MetricResult) -> tuple[str, ...]:
    means = number(result.primary, 3), number(result.candidate, 3), number(result.delta, 3, sign="+")
    return name, *means, bracket(result.anytime_interval), result.verdict


def metric_remarks(result: MetricResult) -> Iterator[str]:
    yield count(result.n, "pair") if result.n else "no pair has a score on both sides"
    if result.clusters != result.n:
        yield f"{count(result.clusters, 'cluster')}, weighted equally"
    if not result.higher_is_better:
        yield "lower is better"
    if result.interval:
        yield f"95% bootstrap interval {bracket(result.interval)}"
    for doubt in result.withheld:
        yield f"no verdict, because {WHY[doubt]}"
    if result.pairs_needed:
        yield f"about {count(result.pairs_needed, 'more pair')} would decide it"
    elif result.n and result.verdict == "undecided" and not result.withheld:
        yield "no difference so far, and more pairs like these would only narrow the interval"
    for side, reasons in zip(("primary", "candidate"), result.unscored.both, strict=True):
        for reason, runs in reasons.items():
            yield f"{count(runs, f'{side} run')} unscored ({reason})"
    if result.other_judges:
        yield f"also judged by {', '.join(map(_judge, result.other_judges))}, not shown"


def _judge(judge: str | None) -> str:
    if judge is None:
        return "an unnamed judge"
    return f"{judge} (a proxy: word overlap, not meaning)" if is_lexical(judge) else judge
