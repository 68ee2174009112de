"""A record without its texts: all that a report needs of most records, and a fraction of their size."""

import zlib
from itertools import chain
from typing import Any

import msgspec

from shadowlane.llm.compared import compared_outputs
from shadowlane.plain import may_be_json
from shadowlane.privacy.pseudonyms import split_fingerprint
from shadowlane.record import Evidence, Record, Run, Usage, fingerprint
from shadowlane.store.differences import context_change, text_change

AMOUNTS = ("latency_ms", "cost_usd", "input_tokens", "output_tokens", "model_ms")
UNKNOWN = -1.0  # No amount is negative, and a list of floats alone is packed into an array in one call.


class RunFlags(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What a run shares with many others, so that a reader can code all of it with one look-up."""

    name: str
    version: str | None
    trial: int
    control: bool
    failed: bool
    stopped: bool
    evidence: Evidence | None
    changed_output: bool | None  # Against the primary's, letter for letter. None where a side has none to compare.
    changed_contexts: bool | None
    altered: bool  # A model candidate was not given all that the primary's model had.
    saw_redacted: bool
    # A summary of format 1 has None in these.
    error_type: str | None = None
    has_reference: bool | None = None
    lacked: str | None = None  # `Effects.lacked`, with one on each line.
    removed: str | None = None  # The same for what the `removed` of a candidate's model calls name.
    # How the answer and the contexts differ, as `differences.py` says. An older summary has None.
    text_change: str | None = None
    context_change: str | None = None


class InputTraits(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What a report can slice a record by, from its input and its facts."""

    values: dict[str, str]  # By name: `language`, `length`, `turns`, and each fact.
    words: bytes  # As `analysis/words.py` packs them.


class RecordSummary(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What a report reads of a record in place of its body."""

    time: float | None
    subject: str | None
    tags: dict[str, str]
    uses_tools: bool  # Some run has a step, or was seen to attempt an effect.
    runs: list[RunFlags]  # In the order of `Record.runs`.
    amounts: list[float]  # `AMOUNTS` for each run in turn.
    input: int = 0  # Equal for equal inputs. It is 0 for an empty one, and in format 1.
    # Some output `is_structured`, so `changed_output` may be wrong. An older summary has None.
    structured: bool | None = None
    traits: InputTraits | None = None  # A service leaves them to the first command that needs them.


decode_summary = msgspec.json.Decoder(RecordSummary).decode


def summarise(record: Record) -> RecordSummary:
    runs = record.runs
    compared = [compared_outputs(runs[0], run) for run in runs]
    return RecordSummary(
        record.time.timestamp() if record.time else None,
        record.subject if record.subject and not record.subject.isspace() else None,  # Anonymous is not one user.
        record.tags,
        any(run.steps or run._proposals or (run.effects and run.effects.seen) for run in runs),
        [_flags(run, record, *pair) for run, pair in zip(runs, compared, strict=True)],
        [UNKNOWN if amount is None else amount for run in runs for amount in _amounts(run)],
        _input_code(record) if record.input else 0,
        any(map(is_structured, chain([run.output for run in runs], *compared))),
    )


def is_structured(output: Any) -> bool:
    """Whether the output may be anything but plain text, which is all that compares without a look at the body."""
    return may_be_json(output) if isinstance(output, str) else output is not None


def _input_code(record: Record) -> int:
    of_input, _ = split_fingerprint(record.fingerprint or fingerprint(record.input))
    return zlib.crc32(of_input.encode())


def _flags(run: Run, record: Record, before: Any, after: Any) -> RunFlags:
    primary = record.primary
    finished = run is not primary and not (run.error or run.stopped or primary.error or primary.stopped)
    changed, had, has = finished and before != after, primary.contexts, run.contexts
    retrieved = finished and has is not None and had is not None
    removed = sorted({name for call in run.model_calls for name in call.removed}) if run.model_calls else ()
    return RunFlags(
        run.name,
        run.version,
        run.trial,
        run.control,
        run.error is not None,
        run.stopped is not None,
        run.effects.evidence if run.effects else None,
        changed if finished else None,
        has != had if retrieved else None,
        bool(removed),
        run.saw_redacted,
        run.error.type if run.error else None,
        bool(record.reference and record.reference.strip()),
        "\n".join(run.effects.lacked) if run.effects and run.effects.lacked else None,
        "\n".join(removed) if removed and run is not primary else None,
        text_change(before, after) if changed else None,
        context_change(had or [], has or []) if retrieved and has != had else None,
    )


def _amounts(run: Run) -> tuple[float | None, ...]:
    usage = run.usage or Usage()
    times = [call.latency_ms for call in run.model_calls]
    model_ms = sum(filter(None, times)) if times and None not in times else None
    return run.latency_ms, run.cost_usd, usage.input_tokens, usage.output_tokens, model_ms
