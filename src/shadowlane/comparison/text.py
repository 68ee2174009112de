"""The report and an experiment's status, for a terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from math import floor, log10

from shadowlane.comparison.page import Page
from shadowlane.comparison.report import Comparison, MetricResult, Report, Sides, Spend
from shadowlane.ledger import Ledger, total
from shadowlane.stats.bootstrap import MIN_CLUSTERS
from shadowlane.store.cards import is_lexical
from shadowlane.store.sql import Status

UNKNOWN = "unknown"


def print_report(report: Report) -> None:
    page = Page()
    _ledger(page, report.experiment, report.ledger)
    if not report.comparisons:
        page.gap()
        page.note("No pairs are stored yet.", "")
    for comparison in report.comparisons:
        page.gap()
        _runs(page, comparison)
        _metrics(page, comparison.metrics)


def print_status(statuses: dict[str, Status]) -> None:
    page = Page()
    for position, (experiment, status) in enumerate(statuses.items()):
        if position:
            page.gap()
        _ledger(page, experiment, total(process.ledger for process in status.processes))
        page.gap()
        states = Counter(process.state for process in status.processes)
        page.note("Paused: `shadowlane resume` undoes it." if status.paused else "Not paused.", "")
        page.note(f"{_count(status.records, 'record')} stored.", "")
        page.note(
            f"Processes: {states['running']:,} running, {states['closed']:,} closed, "
            f"{states['unclean']:,} stopped uncleanly.",
            "",
        )
        for message in sorted({each.halted for each in status.processes if each.halted and each.state == "running"}):
            page.note(f"Halted: {message}", "yellow")


def _ledger(page: Page, experiment: str, ledger: Ledger) -> None:
    rows = [
        ("requests seen", ledger.seen),
        ("  not sampled", ledger.not_sampled),
        ("  excluded", sum(ledger.excluded.values())),
        *((f"    {reason}", count) for reason, count in ledger.excluded.items()),
        ("  enqueued", ledger.enqueued),
        ("    processed", ledger.processed),
        ("    pending", ledger.pending),
        ("    dropped", ledger.dropped),
        ("    failed", ledger.failed),
        ("    abandoned", ledger.abandoned),
    ]
    if ledger.losses:
        rows.append(("lost, by reason", sum(ledger.losses.values())))
        rows.extend((f"  {reason}", count) for reason, count in ledger.losses.items())
    page.heading(f"Ledger of {experiment}")
    page.table((label, f"{count:,}") for label, count in rows)
    if ledger.unclean_stops:
        page.note(
            f"{_count(ledger.unclean_stops, 'unclean stop')}: work last known to be pending is counted as abandoned, "
            "and requests after a process last wrote its ledger are not counted.",
            "yellow",
        )


def _runs(page: Page, comparison: Comparison) -> None:
    c, each = comparison, comparison.per_request
    latencies = c.latency_ms.both
    rows = [
        ("runs", *(f"{runs:,}" for runs in c.runs.both)),
        ("failures", *map(_share, c.failures.both, c.runs.both)),
        ("latency p50, ms", *(_number(side.p50, 1) for side in latencies)),
        ("latency p95, ms", *(_number(side.p95, 1) for side in latencies)),
        ("  pairs timed", *(f"{pairs:,}" for pairs in c.latency_pairs.both)),
        *_spend("cost in USD", each.cost_usd, c.cost_usd.both, c.runs, decimals=4),
        *_spend("input tokens", each.input_tokens, c.input_tokens.both, c.runs, decimals=0),
        *_spend("output tokens", each.output_tokens, c.output_tokens.both, c.runs, decimals=0),
    ]
    candidate, primary = _variant(c.candidate, c.candidate_version), _variant(c.primary, c.primary_version)
    page.heading(f"{candidate} against {primary}: {_count(c.pairs, 'pair')}")
    page.table(rows, header=("", "primary", "candidate"))
    page.note(
        "Latency covers the pairs in which both sides succeeded. The two sides' latencies were taken "
        "under different load."
    )


def _spend(
    label: str, each: Sides[Spend], totals: tuple[float | None, ...], runs: Sides[int], decimals: int
) -> Iterator[tuple[str, ...]]:
    yield f"{label} per request", *(_number(side.mean, max(1, decimals)) for side in each.both)
    measured = [side.measured_runs for side in each.both]
    if any(measured):
        yield "  total", *(_number(amount, decimals) for amount in totals)
        if None in totals:
            yield "  runs measured", *(f"{some:,} of {of:,}" for some, of in zip(measured, runs.both, strict=True))


def _metrics(page: Page, metrics: dict[str, MetricResult]) -> None:
    by_judge: defaultdict[str | None, dict[str, MetricResult]] = defaultdict(dict)
    for name, result in metrics.items():
        by_judge[result.judge][name] = result
    for judge, results in by_judge.items():
        page.gap()
        page.note(f"Scores from {_judge(judge)}", "bold")
        page.table(
            (_metric_row(name, result) for name, result in results.items()),
            header=("metric", "pairs", "primary", "candidate", "delta", "95% interval"),
        )
        for name, result in results.items():
            if remarks := "; ".join(_remarks(result)):
                page.note(f"{name}: {remarks}.")
    page.gap()
    if not metrics:
        page.note("No scores yet. Run `shadowlane score` to add them.", "")
        return
    page.note(
        "Delta is candidate minus primary. The interval is a paired bootstrap for one look at a fixed sample, "
        "so it is not a verdict."
    )
    if any(result.interval is None for result in metrics.values()):
        page.note(f"An interval needs {MIN_CLUSTERS} clusters: subjects, or records without one.")


def _metric_row(name: str, result: MetricResult) -> tuple[str, ...]:
    bounds = [_number(bound, 3, sign="+") for bound in result.interval or ()]
    means = _number(result.primary, 3), _number(result.candidate, 3), _number(result.delta, 3, sign="+")
    return name, f"{result.n:,}", *means, f"[{', '.join(bounds)}]" if bounds else UNKNOWN


def _remarks(result: MetricResult) -> Iterator[str]:
    if not result.higher_is_better:
        yield "lower is better"
    if not result.n:
        yield "no pair has a score on both sides"
    if result.clusters != result.n:
        yield f"{_count(result.clusters, 'cluster')}, weighted equally"
    for side, reasons in zip(("primary", "candidate"), result.unscored.both, strict=True):
        for reason, runs in reasons.items():
            yield f"{_count(runs, f'{side} run')} unscored ({reason})"
    if result.other_judges:
        yield f"also judged by {', '.join(map(_judge, result.other_judges))}, not shown"


def _judge(judge: str | None) -> str:
    if judge is None:
        return "an unnamed judge"
    return f"{judge} (a proxy: word overlap, not meaning)" if is_lexical(judge) else judge


def _variant(name: str, version: str | None) -> str:
    return name if version is None else f"{name} ({version})"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _share(part: int, whole: int) -> str:
    return f"{part:,} ({_number(100 * part / whole, 1)}%)" if part else "0"


def _number(value: float | None, decimals: int, sign: str = "-") -> str:
    """With more decimals where a small amount would otherwise read as 0."""
    if value is None:
        return UNKNOWN
    value = round(value, 12) or 0  # Anything smaller is the noise of floating point.
    if value and not round(value, decimals):
        decimals = 1 - floor(log10(abs(value)))
    return f"{value:{sign},.{decimals}f}"
