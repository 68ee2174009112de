"""The blocks on what became of every request, for the report and for `status`."""

from collections.abc import Iterator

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
    """Each request is in one of the indented rows. Only `processed` is shown when it is 0."""
    rows = [("requests seen", ledger.seen)]
    for label, times, reasons in (
        ("  not sampled", ledger.not_sampled, {}),
        ("  processed", ledger.processed, {}),
        ("  pending", ledger.pending, {}),
        ("  excluded", sum(ledger.excluded.values()), ledger.excluded),
        ("  lost", _lost(ledger), ledger.losses),
        ("runs lost from processed records", sum(ledger.lost_runs.values()), ledger.lost_runs),
    ):
        if times or label == "  processed":
            rows += [(label, times), *((f"    {reason}", each) for reason, each in reasons.items() if each)]
    return Table(("", ""), [(label, f"{times:,}") for label, times in rows])


def _meanings(ledger: Ledger) -> list[Note]:
    meanings = {
        "Pending: sampled, and still waiting or running.": ledger.pending,
        "Excluded: sampled, but not given to the candidate.": sum(ledger.excluded.values()),
        "Lost: queued for the candidate, but never stored.": _lost(ledger),
    }
    return [Note(text) for text, times in meanings.items() if times]


def _lost(ledger: Ledger) -> int:
    return ledger.dropped + ledger.failed + ledger.abandoned
