"""The blocks on what became of every request, for the report and for `status`."""

from collections.abc import Iterator, Mapping

from shadowlane.analysis.window import WindowUsed
from shadowlane.ledger import Ledger
from shadowlane.report.blocks import Block, Heading, Note, Plot, Table
from shadowlane.report.format import count
from shadowlane.report.warnings import about_ledger, as_notes


def window_blocks(window: WindowUsed | None) -> Iterator[Block]:
    if window and window.records:  # An empty one is named in its warning.
        text = (
            f"Window: {window}, with {count(window.records, 'record')} inside and {window.records_outside:,} outside."
        )
        yield Note(text, "plain")


def ledger_blocks(experiment: str, ledger: Ledger) -> Iterator[Block]:
    heading = Heading(f"Ledger of {experiment}")
    yield Plot("funnel", ledger, [heading, _table(ledger), *_meanings(ledger)] if ledger.seen else [heading])
    if not ledger.seen:
        yield Note("No process has counted a request, so the traffic behind any imported records is unknown.", "plain")
    if ledger.erased:
        reasons = ", ".join(f"{records:,} {reason}" for reason, records in ledger.erased.items())
        yield Note(f"Records erased since they were stored: {reasons}.", "plain")
    yield from as_notes(about_ledger(ledger))


def _table(ledger: Ledger) -> Table:
    """A row is the sum of those indented under it. Only `processed` is shown when it is 0."""

    def rows(depth: int, label: str, times: int, reasons: Mapping[str, int] | None = None) -> list[tuple[str, str]]:
        below = [row for reason, each in (reasons or {}).items() for row in rows(depth + 1, reason, each)]
        return [("  " * depth + label, f"{times:,}"), *below] if times or label == "processed" else []

    queued = rows(1, "queued for the candidate", ledger.enqueued) if ledger.enqueued != ledger.processed else []
    depth = 1 + len(queued)
    found = [
        *rows(0, "requests seen", ledger.seen),
        *rows(1, "not sampled", ledger.not_sampled),
        *rows(1, "excluded", sum(ledger.excluded.values()), ledger.excluded),
        *queued,
        *rows(depth, "processed", ledger.processed),
        *rows(depth, "pending", ledger.pending),
        *rows(depth, "lost", _lost(ledger), ledger.losses),
        *rows(0, "runs lost from processed records", sum(ledger.lost_runs.values()), ledger.lost_runs),
    ]
    return Table(("", ""), found)


def _meanings(ledger: Ledger) -> list[Note]:
    meanings = {
        "Pending: queued, and still waiting or running.": ledger.pending,
        "Excluded: sampled, but not given to the candidate.": sum(ledger.excluded.values()),
        "Lost: queued, but never stored.": _lost(ledger),
    }
    return [Note(text) for text, times in meanings.items() if times]


def _lost(ledger: Ledger) -> int:
    return ledger.dropped + ledger.failed + ledger.abandoned
