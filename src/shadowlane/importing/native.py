"""Reads shadowlane's own format: what `export` writes, or as little of it as a record needs."""

import sys
from collections.abc import Iterator
from datetime import UTC
from typing import Any, BinaryIO, TypeVar

import msgspec

from shadowlane.importing.jsonl import at_line, json_lines, read_lines, read_objects
from shadowlane.importing.lines import (
    Case,
    ClearanceLine,
    ExplanationsLine,
    LabelLine,
    LedgerLine,
    Line,
    OutcomesLine,
    RunScores,
    ScoresLine,
)
from shadowlane.ledger import Ledger
from shadowlane.llm.wire.endings import field
from shadowlane.record import FORMAT, Record, fingerprint
from shadowlane.store.annotations import Clearance, Label
from shadowlane.store.scores import STREAMS_READ

Timed = TypeVar("Timed", Record, Label, Clearance, LedgerLine)

MAX_COUNT = 2**53  # A report holds counts as floats.
_MAX_ID_CHARS = 500  # PostgreSQL indexes up to 2,704 bytes.

_KINDS: dict[str, type[Line | Case]] = {
    "record": Record,
    "scores": ScoresLine,
    "ledger": LedgerLine,
    "label": LabelLine,
    "clearance": ClearanceLine,
    "explanations": ExplanationsLine,
    "outcomes": OutcomesLine,
    "regression": Case,
}
_EMPTY_IF_NULL = ("tags", "facts", "scores", "judges", "models", "steps")


def read_native(stream: BinaryIO) -> Iterator[tuple[int, Line]]:
    for number, data in read_objects(json_lines(read_lines(stream))):
        is_marked = field(field(data.get("primary"), "judges"), STREAMS_READ) == STREAMS_READ
        with at_line(number):
            line = read_line(data)
        yield number, line
        if is_marked and isinstance(line, Record):
            run = line.primary
            mark = RunScores(name=run.name, version=run.version, trial=run.trial, judge=STREAMS_READ, results={})
            yield number, ScoresLine(experiment=line.experiment, id=line.id, runs=[mark])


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
    if isinstance(data.get("id"), str):
        data["id"] = stored_id(data["id"])
    if kind in ("record", "regression"):
        _loosen_record(data)
    for named in _named_runs(data):
        named.update({key: named[key].strip() for key in ("name", "version") if isinstance(named.get(key), str)})
    line: Line | Case = msgspec.convert(data, _KINDS[kind])
    if isinstance(line, Case):
        line = line.record()
    if isinstance(line, LabelLine):
        return line.replace(label=_in_utc(line.label))
    if isinstance(line, ClearanceLine):
        return line.replace(clearance=_in_utc(line.clearance))
    if isinstance(line, LedgerLine):
        _check_ledger(line.ledger)
        return _in_utc(line)
    return _in_utc(line) if isinstance(line, Record) else line


def stored_id(text: str) -> str:
    return text if len(text) <= _MAX_ID_CHARS else f"{text[:100]}~{fingerprint(text)}"


def if_known(number: Any, limit: float = sys.float_info.max) -> Any:
    """The number, or None for NaN and what is past the limit. Any other value is left for the conversion to name."""
    try:
        return number if abs(float(number)) <= limit else None
    except OverflowError:
        return None
    except (TypeError, ValueError):
        return number


def _named_runs(data: dict[str, Any]) -> list[dict[str, Any]]:
    """Whatever names a run, in any kind of line."""
    lists = (data.get(key) for key in ("candidates", "approved_runs", "runs"))
    found = [data, data.get("primary"), *(run for runs in lists if isinstance(runs, list) for run in runs)]
    return [each for each in found if isinstance(each, dict)]


def _in_utc(timed: Timed) -> Timed:
    if (time := timed.time) is None or time.tzinfo is UTC:
        return timed
    try:
        return timed.replace(time=time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC))
    except OverflowError:
        raise ValueError(f"the time {time.isoformat()} is outside the years 1 to 9999 in UTC") from None


def _loosen_record(data: dict[str, Any]) -> None:
    """Accept what other tools write. Values of the wrong shape are left for the conversion, which names them."""
    if isinstance(tags := data.get("tags"), dict):
        # As `tag` does it, so that imported and captured records fall into the same slices.
        data["tags"] = {k: str(v) if isinstance(v, int | float) else v for k, v in tags.items() if v is not None}
    others = data.get("candidates") or data.get("approved_runs")
    for run in [data.get("primary"), *(others if isinstance(others, list) else ())]:
        if isinstance(run, dict):
            _loosen_run(run)


def _loosen_run(run: dict[str, Any]) -> None:
    if "name" in run and "output" not in run and run.get("error") is None:
        raise ValueError(f'the run {run["name"]!r} needs an "output", which may be null, or an "error"')
    _loosen(run, "version")
    _whole(run, "trial", "seed")
    for key in ("latency_ms", "cost_usd", "seed"):
        if run.get(key) is not None:
            run[key] = if_known(run[key])
    if isinstance(usage := run.get("usage"), dict):
        _whole(usage, *usage)
        run["usage"] = {key: count and if_known(count, MAX_COUNT) for key, count in usage.items()}
    if isinstance(scores := run.get("scores"), dict):
        run["scores"] = {
            metric: float(score) if isinstance(score, bool) else score
            for metric, score in scores.items()
            if if_known(score) is not None
        }
        for metric, score in run["scores"].items():
            if not isinstance(score, int | float):
                raise ValueError(
                    f"the score {metric[:80]!r} must be a number, true or false, without quotes, got {score!r:.80}"
                )
    if isinstance(judges := run.get("judges"), dict):
        scored = run["scores"] if isinstance(scores, dict) else {}
        run["judges"] = {metric: judge for metric, judge in judges.items() if metric in scored and judge is not None}


def _loosen(data: dict[str, Any], *texts: str) -> None:
    for key in texts:
        if type(data.get(key)) in (int, float):
            data[key] = str(data[key])
    for key in _EMPTY_IF_NULL:
        if key in data and data[key] is None:
            del data[key]


def _whole(data: dict[str, Any], *keys: str) -> None:
    """A data frame writes 17 as 17.0 once its column has a gap."""
    for key in keys:
        if isinstance(value := data.get(key), float) and value.is_integer():
            data[key] = int(value)


def _check_ledger(ledger: Ledger) -> None:
    sampled = sum(ledger.excluded.values()) + ledger.enqueued
    ends = ledger.processed + ledger.pending + ledger.dropped + ledger.failed + ledger.abandoned
    if ledger.seen != ledger.not_sampled + sampled or ledger.enqueued != ends:
        raise ValueError("the ledger does not add up. Export it again, or remove the line")
