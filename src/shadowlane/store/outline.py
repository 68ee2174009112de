"""A record without its texts: all that a report needs of most records, and a fraction of their size."""

import msgspec

from shadowlane.record import Evidence, Record, Run, Stop, Usage


class RunOutline(msgspec.Struct, frozen=True, array_like=True, gc=False):
    name: str
    version: str | None
    trial: int
    control: bool
    failed: bool
    stopped: Stop | None
    latency_ms: float | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    evidence: Evidence | None
    steps: int


class Outline(msgspec.Struct, frozen=True, array_like=True, gc=False):
    time: float | None
    subject: str | None
    tags: dict[str, str]
    has_reference: bool
    runs: list[RunOutline]  # In the order of `Record.runs`.


def outline(record: Record) -> Outline:
    time = record.time.timestamp() if record.time else None
    return Outline(time, record.subject, record.tags, record.reference is not None, [_run(run) for run in record.runs])


def _run(run: Run) -> RunOutline:
    usage = run.usage or Usage()
    return RunOutline(
        run.name,
        run.version,
        run.trial,
        run.control,
        run.error is not None,
        run.stopped,
        run.latency_ms,
        usage.input_tokens,
        usage.output_tokens,
        run.cost_usd,
        run.effects.evidence if run.effects else None,
        len(run.steps),
    )
