"""The blocks on what became of every request, for the report and for `status`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from shadowlane.analysis.missing import set_up_fault
from shadowlane.analysis.window import WindowUsed
from shadowlane.ledger import Ledger, total
from shadowlane.record import Record
from shadowlane.report.blocks import Block, Gap, Heading, Note, Plot, Table
from shadowlane.report.format import count, variant
from shadowlane.report.warnings import about_ledger, as_notes
from shadowlane.store.paused_candidates import paused_candidates
from shadowlane.store.sql import SqlStore

_LATEST_RECORDS = 200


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


def status_blocks(sql: SqlStore, experiments: Iterable[str]) -> Iterator[Block]:
    for experiment in experiments:
        status = sql.status(experiment)
        yield from ledger_blocks(experiment, total(process.ledger for process in status.processes))
        yield Gap()
        states = Counter(process.state for process in status.processes if not process.ledger.erased)
        yield Note("Paused: `shadowlane resume` undoes it." if status.paused else "Not paused.", "plain")
        for each in paused_candidates(sql, experiment):
            yield Note(f"{variant(*each)} failed the gate, and is paused: `shadowlane resume` undoes it.", "plain")
        yield Note(f"{count(status.records, 'record')} stored.", "plain")
        if status.redacted:
            yield Note("Redacted: it takes no text from a process or a command that does not redact.", "plain")
        running, closed, unclean = states["running"], states["closed"], states["unclean"]
        yield Note(f"Processes: {running:,} running, {closed:,} closed, {unclean:,} stopped uncleanly.", "plain")
        halts = {each.halted for each in status.processes if each.halted and each.state == "running"}
        yield from (Note(f"Halted: {message}", "warning") for message in sorted(halts))
        if (fault := set_up_fault(status.processes)) and fault not in halts:
            yield Note(f"Last pause: {fault}", "warning")
        yield from _failures(sql.latest(experiment, _LATEST_RECORDS))


def _failures(records: Iterable[Record]) -> Iterator[Note]:
    """Each candidate that has failed in these records, with the type of its commonest error."""
    error_types: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
    for run in (run for record in records for run in record.candidates):
        error_types[variant(run.name, run.version)][run.error.type if run.error else None] += 1
    for name, counts in error_types.items():
        runs = counts.total()
        if failed := runs - counts.pop(None, 0):
            [(commonest, _)] = counts.most_common(1)
            yield Note(
                f"{name} failed in {failed:,} of its last {count(runs, 'run')}, most often with {commonest}.", "warning"
            )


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
