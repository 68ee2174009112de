"""What `shadowlane status` says of an experiment, as data and as blocks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from shadowlane.analysis.missing import set_up_fault
from shadowlane.ledger import Ledger, total
from shadowlane.record import Frozen, Record
from shadowlane.report.blocks import Block, Gap, Note, Table
from shadowlane.report.format import count, variant
from shadowlane.report.ledger_blocks import ledger_blocks
from shadowlane.report.schema import ReportWarning
from shadowlane.report.warnings import about_ledger, as_notes
from shadowlane.store.paused_candidates import paused_candidates
from shadowlane.store.process import DAMAGED_RATE
from shadowlane.store.rates import RateSetting, read_rate
from shadowlane.store.sql import SqlStore

_LATEST_RECORDS = 200


class Running(Frozen, frozen=True):
    """A process that is running. One of an earlier release does not say its rates."""

    machine: str
    pid: int
    sample_rate: float | None
    code_sample_rate: float | None
    halted: str | None


class PausedCandidate(Frozen, frozen=True):
    """A candidate that `watch` has paused."""

    candidate: str
    version: str | None


class Failing(Frozen, frozen=True):
    """A candidate that has failed in the latest records."""

    candidate: str
    version: str | None
    runs: int
    failed: int
    commonest_error: str


class ExperimentStatus(Frozen, frozen=True, kw_only=True):
    """The JSON of `status`."""

    experiment: str
    ledger: Ledger
    paused: bool
    paused_candidates: list[PausedCandidate]
    override: RateSetting | None
    records: int
    redacted: bool
    processes: dict[str, int]  # By state.
    running: list[Running]
    last_pause: str | None
    failing: list[Failing]
    warnings: list[ReportWarning]


def status_of(sql: SqlStore, experiment: str) -> ExperimentStatus:
    status, setting = sql.status(experiment), read_rate(sql, experiment)
    ledger = total(process.ledger for process in status.processes)
    states = Counter(process.state for process in status.processes if not process.ledger.erased)
    running = [
        Running(each.machine, each.pid, each.sample_rate, each.code_sample_rate, each.halted)
        for each in status.processes
        if each.state == "running"
    ]
    fault = set_up_fault(status.processes) or set_up_fault(status.processes, "sandbox_unavailable")
    return ExperimentStatus(
        experiment=experiment,
        ledger=ledger,
        paused=status.paused,
        paused_candidates=[PausedCandidate(*each) for each in paused_candidates(sql, experiment)],
        override=None if setting == "damaged" else setting,
        records=status.records,
        redacted=status.redacted,
        processes={state: states[state] for state in ("running", "closed", "unclean")},
        running=running,
        last_pause=None if any(each.halted == fault for each in running) else fault,
        failing=list(_failing(sql.latest(experiment, _LATEST_RECORDS))),
        warnings=[*about_ledger(ledger), *[ReportWarning("damaged_rate", DAMAGED_RATE)] * (setting == "damaged")],
    )


def status_blocks(status: ExperimentStatus) -> Iterator[Block]:
    yield from ledger_blocks(status.experiment, status.ledger)
    yield Gap()
    yield Note("Paused: `shadowlane resume` undoes it." if status.paused else "Not paused by hand.", "plain")
    for paused in status.paused_candidates:
        name = variant(paused.candidate, paused.version)
        yield Note(f"{name} failed the gate, and is paused: `shadowlane resume` undoes it.", "plain")
    yield Note(f"{count(status.records, 'record')} stored.", "plain")
    if status.redacted:
        yield Note("Redacted: it takes no text from a process or a command that does not redact.", "plain")
    states = "Processes: {running:,} running, {closed:,} closed, {unclean:,} stopped uncleanly."
    yield Note(states.format_map(status.processes), "plain")
    if damaged := [each for each in status.warnings if each.code == "damaged_rate"]:
        yield from as_notes(damaged)
    elif setting := status.override:
        by = f"set by {setting.set_by} at {setting.set_at:%Y-%m-%d %H:%M:%S %Z}"
        yield Note(f"Sample rate: {_rate(setting.sample_rate)}, {by}. `shadowlane set --reset` undoes it.", "plain")
    else:
        yield Note("Sample rate: as in the code.", "plain")
    if status.running:
        rows = [
            (each.machine.partition(" ")[0], str(each.pid), _rate(each.sample_rate), _rate(each.code_sample_rate))
            for each in status.running
        ]
        yield Table(("host", "pid", "rate in effect", "rate in the code"), rows)
    for message in sorted({each.halted for each in status.running if each.halted}):
        yield Note(f"Problem in a running process: {message}", "warning")
    if status.last_pause:
        yield Note(f"Last problem, which no running process reports now: {status.last_pause}", "warning")
    for each in status.failing:
        failed = f"failed in {each.failed:,} of its last {count(each.runs, 'run')}"
        name = variant(each.candidate, each.version)
        yield Note(f"{name} {failed}, most often with {each.commonest_error}.", "warning")


def _rate(rate: float | None) -> str:
    return "unknown" if rate is None else f"{rate:g}"


def _failing(records: Iterable[Record]) -> Iterator[Failing]:
    error_types: defaultdict[tuple[str, str | None], list[str | None]] = defaultdict(list)
    for run in (run for record in records for run in record.candidates):
        error_types[run.name, run.version].append(run.error.type if run.error else None)
    for (name, version), types in error_types.items():
        if errors := Counter(each for each in types if each is not None):
            yield Failing(name, version, len(types), errors.total(), errors.most_common(1)[0][0])
