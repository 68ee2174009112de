"""Reads shadowlane's own format: what `export` writes, or as little of it as a record needs."""

import math
from collections.abc import Iterator
from datetime import UTC
from typing import Any, BinaryIO, TypeVar

import msgspec

from shadowlane.exchange.jsonl import LineError, read_objects
from shadowlane.exchange.lines import ClearanceLine, LabelLine, LedgerLine, Line, OutcomesLine, ScoresLine
from shadowlane.exchange.regression import Case
from shadowlane.ledger import Ledger
from shadowlane.plain import as_json_data
from shadowlane.record import FORMAT, Record
from shadowlane.store.annotations import Clearance, Label

Timed = TypeVar("Timed", Record, Label, Clearance)

_KINDS: dict[str, type[Line | Case]] = {
    "record": Record,
    "scores": ScoresLine,
    "ledger": LedgerLine,
    "label": LabelLine,
    "clearance": ClearanceLine,
    "outcomes": OutcomesLine,
    "regression": Case,
}
_EMPTY_IF_NULL = ("tags", "facts", "scores", "judges", "models", "steps")


def read_native(stream: BinaryIO) -> Iterator[tuple[int, Line]]:
    for number, data in read_objects(stream):
        try:
            yield number, read_line(data)
        except (ValueError, msgspec.ValidationError) as error:
            raise LineError(number, printable(str(error))) from None


def read_line(data: dict[str, Any]) -> Line:
    version, kind = data.get("format", FORMAT), data.get("kind", "record")
    if isinstance(version, int) and version > FORMAT:
        raise ValueError(f"it has format {version}, and this shadowlane reads up to {FORMAT}. Upgrade shadowlane")
    if version != FORMAT:
        raise ValueError(f"format must be {FORMAT}, got {version!r}")
    if not isinstance(kind, str) or kind not in _KINDS:
        raise ValueError(f"kind must be one of {', '.join(_KINDS)}, got {kind!r}")
    _whole(data, "id", "subject", "request_id")
    _loosen(data, "id", "subject", "request_id", "reference")
    if kind == "record":
        _loosen_record(data)
    line: Line | Case = msgspec.convert(as_json_data(data), _KINDS[kind])
    if isinstance(line, Case):
        line = line.record()
    if isinstance(line, LabelLine):
        return line.replace(label=_in_utc(line.label))
    if isinstance(line, ClearanceLine):
        return line.replace(clearance=_in_utc(line.clearance))
    if isinstance(line, LedgerLine):
        _check_ledger(line.ledger)
    return _in_utc(line) if isinstance(line, Record) else line


def _in_utc(timed: Timed) -> Timed:
    return timed.replace(time=timed.time.replace(tzinfo=UTC)) if timed.time and not timed.time.tzinfo else timed


def _loosen_record(data: dict[str, Any]) -> None:
    """Values of the wrong shape are left for the conversion, which names them."""
    if isinstance(tags := data.get("tags"), dict):
        # As `tag` does it, so that imported and captured records fall into the same slices.
        data["tags"] = {k: str(v) if isinstance(v, int | float) else v for k, v in tags.items() if v is not None}
    candidates = data.get("candidates")
    for run in [data.get("primary"), *(candidates if isinstance(candidates, list) else ())]:
        if isinstance(run, dict):
            _loosen(run, "version")
            _whole(run, "trial", "seed")
            if isinstance(usage := run.get("usage"), dict):
                _whole(usage, *usage)
            if "name" in run and "output" not in run and run.get("error") is None:
                raise ValueError(f'the run {run["name"]!r} needs an "output", which may be null, or an "error"')
            if isinstance(scores := run.get("scores"), dict):
                run["scores"] = {metric: _score(metric, score) for metric, score in scores.items() if score is not None}


def _loosen(data: dict[str, Any], *texts: str) -> None:
    for key in texts:
        if type(data.get(key)) in (int, float):
            # NaN is how a data frame writes a missing value.
            data[key] = None if data[key] != data[key] else str(data[key])
    for key in _EMPTY_IF_NULL:
        if key in data and data[key] is None:
            del data[key]


def _whole(data: dict[str, Any], *keys: str) -> None:
    """A data frame writes 17 as 17.0 once its column has a gap."""
    for key in keys:
        if isinstance(value := data.get(key), float) and value.is_integer():
            data[key] = int(value)


def _score(metric: str, score: Any) -> Any:
    if isinstance(score, float) and not math.isfinite(score):
        raise ValueError(f"the score {metric!r} is {score}, but must be a finite number. Write null if it is unknown")
    return float(score) if isinstance(score, bool) else score


def _check_ledger(ledger: Ledger) -> None:
    sampled = sum(ledger.excluded.values()) + ledger.enqueued
    ends = ledger.processed + ledger.pending + ledger.dropped + ledger.failed + ledger.abandoned
    if ledger.seen != ledger.not_sampled + sampled or ledger.enqueued != ends:
        raise ValueError("the ledger does not add up. Export it again, or remove the line")


def printable(message: str) -> str:
    """The conversion's messages quote the file's keys as they are."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in message[:500])
