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
    yield Plot("funnel", ledger, [heading, _table(ledger)] if ledger.seen else [heading])
    if not ledger.seen:
        yield Note("No process has counted a request, so the traffic behind any imported records is unknown.", "plain")
    if ledger.erased:
        reasons = ", ".join(f"{records:,} {reason}" for reason, records in ledger.erased.items())
        yield Note(f"Records erased since they were stored: {reasons}.", "plain")
    yield from as_notes(about_ledger(ledger))


def _table(ledger: Ledger) -> Table:
    rows = [
        ("requests seen", ledger.seen),
        ("  not sampled", ledger.not_sampled),
        ("  excluded", sum(ledger.excluded.values())),
        *((f"    {reason}", times) for reason, times in ledger.excluded.items()),
        ("  enqueued", ledger.enqueued),
        *((f"    {key}", getattr(ledger, key)) for key in ("processed", "pending", "dropped", "failed", "abandoned")),
    ]
    if ledger.losses:
        rows.append(("lost, by reason", sum(ledger.losses.values())))
        rows.extend((f"  {reason}", times) for reason, times in ledger.losses.items())
    if ledger.lost_runs:
        rows.append(("runs lost from processed records", sum(ledger.lost_runs.values())))
        rows.extend((f"  {reason}", times) for reason, times in ledger.lost_runs.items())
    return Table(("", ""), [(label, f"{times:,}") for label, times in rows])
