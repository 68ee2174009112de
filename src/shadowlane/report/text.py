"""The report and an experiment's status, for a terminal."""

from collections import Counter
from collections.abc import Iterator

from shadowlane.analysis.results import Comparison, Sides, Spend, Uncovered
from shadowlane.ledger import Ledger, total
from shadowlane.report.findings_text import print_findings, print_legend, print_slices
from shadowlane.report.format import count, number, share, variant
from shadowlane.report.review_text import print_cleared, print_labels, print_outcomes
from shadowlane.report.schema import Report
from shadowlane.report.terminal import Page
from shadowlane.report.tool_calls_text import print_tool_use, print_trials
from shadowlane.store.sql import Status

_MOST_UNCOVERED = 10


def print_report(report: Report, page: Page | None = None) -> None:
    page = page or Page()
    _ledger(page, report.experiment, report.ledger)
    _uncovered(page, report.uncovered)
    if not report.comparisons:
        page.gap()
        page.note("No pairs are stored yet.", "")
    for comparison in report.comparisons:
        page.gap()
        _runs(page, comparison)
        acts = comparison.tools is not None
        print_findings(page, comparison, acts)
        if comparison.tools:
            print_tool_use(page, comparison.tools, comparison.worst_pairs)
        if comparison.trials:
            print_trials(page, comparison.trials, acts)
        print_cleared(page, comparison)
        print_labels(page, comparison)
        print_outcomes(page, comparison)
        print_slices(page, comparison.slices, acts)
    if report.comparisons:
        print_legend(page, report.comparisons)


def print_status(statuses: dict[str, Status]) -> None:
    page = Page()
    for position, (experiment, status) in enumerate(statuses.items()):
        if position:
            page.gap()
        _ledger(page, experiment, total(process.ledger for process in status.processes))
        page.gap()
        states = Counter(process.state for process in status.processes if not process.ledger.erased)
        page.note("Paused: `shadowlane resume` undoes it." if status.paused else "Not paused.", "")
        page.note(f"{count(status.records, 'record')} stored.", "")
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
        *((f"    {reason}", times) for reason, times in ledger.excluded.items()),
        ("  enqueued", ledger.enqueued),
        ("    processed", ledger.processed),
        ("    pending", ledger.pending),
        ("    dropped", ledger.dropped),
        ("    failed", ledger.failed),
        ("    abandoned", ledger.abandoned),
    ]
    if ledger.losses:
        rows.append(("lost, by reason", sum(ledger.losses.values())))
        rows.extend((f"  {reason}", times) for reason, times in ledger.losses.items())
    page.heading(f"Ledger of {experiment}")
    if ledger.seen:
        page.table((label, f"{times:,}") for label, times in rows)
    else:
        page.note("No process has counted a request, so the traffic behind any imported records is unknown.", "")
    if ledger.erased:
        reasons = ", ".join(f"{records:,} {reason}" for reason, records in ledger.erased.items())
        page.note(f"Records erased since they were stored: {reasons}.", "")
    if ledger.unclean_stops:
        page.note(
            f"{count(ledger.unclean_stops, 'unclean stop')}: work last known to be pending is counted as abandoned, "
            "and requests after a process last wrote its ledger are not counted.",
            "yellow",
        )


def _uncovered(page: Page, slices: list[Uncovered]) -> None:
    if slices:
        named = [f"{each.tag} = {each.value} ({count(each.requests, 'request')})" for each in slices[:_MOST_UNCOVERED]]
        more = f", and {len(slices) - len(named):,} more" if len(slices) > len(named) else ""
        page.note(f"Traffic with no coverage, of which this report says nothing: {', '.join(named)}{more}.", "yellow")


def _runs(page: Page, comparison: Comparison) -> None:
    c, each = comparison, comparison.per_request
    latencies = c.latency_ms.both
    rows = [
        ("runs", *(f"{runs:,}" for runs in c.runs.both)),
        ("failures", *map(share, c.failures.both, c.runs.both)),
        ("latency p50, ms", *(number(side.p50, 1) for side in latencies)),
        ("latency p95, ms", *(number(side.p95, 1) for side in latencies)),
        ("  pairs timed", *(f"{pairs:,}" for pairs in c.latency_pairs.both)),
        *_spend("cost in USD", each.cost_usd, c.cost_usd.both, decimals=4),
        *_spend("input tokens", each.input_tokens, c.input_tokens.both, decimals=0),
        *_spend("output tokens", each.output_tokens, c.output_tokens.both, decimals=0),
    ]
    candidate, primary = variant(c.candidate, c.candidate_version), variant(c.primary, c.primary_version)
    page.heading(f"{candidate}{', the control,' if c.control else ''} against {primary}: {count(c.pairs, 'pair')}")
    page.table(rows, header=("", "primary", "candidate"))
    page.note(
        "Latency covers the pairs in which both sides succeeded. The two sides' latencies were taken "
        "under different load."
    )
    if c.clusters < c.pairs:
        page.note(f"The pairs form {count(c.clusters, 'cluster')} by subject. Rates and scores weigh clusters equally.")
    if "no_code" in c.evidence:
        page.note("The candidate is a model, so latency is that of the model calls alone on both sides.")
    if c.altered_runs:
        lacked = "lacked reasoning or a field that the primary's request had: see `removed` in the export"
        page.note(f"{count(c.altered_runs, 'candidate run')} {lacked}.", "yellow")
    if c.redacted_runs:
        page.note(
            f"{count(c.redacted_runs, 'candidate run')} saw redacted values, and the primary the real ones.", "yellow"
        )
    if c.unpaired:
        page.note(f"{count(c.unpaired, 'record')} of this primary had no run of this candidate, and are left out.")
    if c.stopped:
        cost = "" if c.stopped.cost_usd is None else f", which cost {number(c.stopped.cost_usd, 4)} USD"
        page.note(f"Latency and spend leave out, on both sides, {count(c.stopped.runs, 'stopped run')}{cost}.")


def _spend(
    label: str, each: Sides[Spend], totals: tuple[float | None, ...], decimals: int
) -> Iterator[tuple[str, ...]]:
    yield f"{label} per request", *(number(side.mean, max(1, decimals)) for side in each.both)
    if any(side.measured_runs for side in each.both):
        yield "  p50", *(number(side.p50, decimals) for side in each.both)
        yield "  p95", *(number(side.p95, decimals) for side in each.both)
        yield "  total", *(number(amount, decimals) for amount in totals)
        if None in totals:
            yield "  runs measured", *(f"{side.measured_runs:,} of {side.runs:,}" for side in each.both)
