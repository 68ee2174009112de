"""The pairs that a URL's filter selects, a page at a time or as CSV."""

import csv
import io
import math
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from shadowlane.analysis.findings.attributes import matching
from shadowlane.analysis.pairs import Mask
from shadowlane.analysis.periods import PERIODS
from shadowlane.analysis.window import window_of
from shadowlane.diffing.diff import RISK_CLASSES
from shadowlane.errors import ShadowlaneError
from shadowlane.record import Record
from shadowlane.stats.clusters import Ints
from shadowlane.store.annotations import Label, find
from shadowlane.web.badges import badge, change
from shadowlane.web.cache import CachedExperiment
from shadowlane.web.filters import FilterColumns
from shadowlane.web.list_query import ListQuery
from shadowlane.web.sides import as_question

PAGE = 50
MOST_SEARCHED = 5000  # Texts may be encrypted, so no query can search them. One page reads up to this many.

_BATCH = 200
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


class Entry(NamedTuple):
    record: Record
    question: str
    risk_class: str
    deltas: list[float | None]  # By `FilterColumns.metrics`.
    label: str | None
    badge: str
    change: str  # For a spreadsheet, in words.


class Listing(NamedTuple):
    entries: list[Entry]
    total: int  # Before any search of their texts.
    other_answers: int  # Of the total, those with equivalent tool calls and another answer.
    searched: int
    before: int | None  # Where the next page starts.


def selected(cached: CachedExperiment, columns: FilterColumns, wanted: ListQuery) -> Ints:
    """All but the text is tested here."""
    mask = np.ones(len(columns.keys), bool)
    if wanted.risk_class:
        mask &= columns.risk_class == RISK_CLASSES.index(wanted.risk_class)
    if wanted.group:
        mask &= columns.groups[wanted.group]
    if wanted.cause:
        mask &= columns.caused(_known("cause", wanted.cause, columns.causes))
    if window := window_of(wanted.since, wanted.until):
        since, until = window.ends
        mask &= (since <= columns.times) & (columns.times < until)
    if wanted.where:
        mask &= _in_slice(columns, wanted.where)
    if wanted.action:
        mask &= columns.calling(wanted.action, wanted.differently)
    if wanted.field:
        mask &= columns.having(_known("field", wanted.field, columns.fields), wanted.differs)
    if wanted.tag:
        mask &= columns.tagged(
            _known("tag", wanted.tag, {**columns.pairs.tags, **PERIODS}), "" if wanted.blank else wanted.value
        )
    elif wanted.value:
        raise ShadowlaneError("Choose the tag that should have this value.")
    if wanted.measure:
        values = columns.measure(_known("measure", wanted.measure, columns.measures))
        mask &= values >= (-math.inf if wanted.min is None else wanted.min)
        mask &= values <= (math.inf if wanted.max is None else wanted.max)
    elif (wanted.min, wanted.max) != (None, None):
        raise ShadowlaneError("Choose the measure that should lie in this range.")
    if wanted.outcome or wanted.only in columns.annotated_subsets:
        now = replace(columns.data, annotations=cached.annotations())
        if wanted.outcome:
            happened = now.review.outcome(wanted.outcome)
            mask &= ~np.isnan(happened) if wanted.known else happened == 1
        if wanted.only in columns.annotated_subsets:
            mask &= columns.annotated(wanted.only, now)
    if wanted.only and wanted.only not in columns.annotated_subsets:
        mask &= columns.subset(_known("subset", wanted.only, columns.subsets))
    return np.flatnonzero(mask)


def listing(cached: CachedExperiment, columns: FilterColumns, wanted: ListQuery, before: int | None) -> Listing:
    """Newest first, from below the key `before`."""
    chosen = selected(cached, columns, wanted)
    rest = (chosen if before is None else chosen[: chosen.searchsorted(columns.keys.searchsorted(before))])[::-1]
    entries: list[Entry] = []
    searched = 0
    for entry in _entries(cached, columns, rest[: MOST_SEARCHED if wanted.text else PAGE], wanted.text):
        searched += 1
        entries += [entry] if entry else []
        if len(entries) == PAGE:
            break
    next_page = int(columns.keys[rest[searched - 1]]) if searched < len(rest) else None
    return Listing(entries, len(chosen), int(columns.subset("other_answers")[chosen].sum()), searched, next_page)


class Neighbours(NamedTuple):
    """Where a record stands in a list. Each mapping is what a URL needs beside the comparison and the list's query."""

    previous: dict[str, Any] | None  # For /pair: the `id` and the `trial`.
    next: dict[str, Any] | None
    place: int | None  # From 1. None if the record is not in the list.
    total: int
    complete: bool  # Otherwise texts are still to be read, and the list has at least `total` pairs.
    back: dict[str, Any]  # For /pairs: the page that has the record.


def neighbours(cached: CachedExperiment, columns: FilterColumns, wanted: ListQuery, key: int) -> Neighbours:
    keys = columns.keys[selected(cached, columns, wanted)][::-1]
    ahead, behind = keys[keys > key], keys[keys < key]

    def link(near: Ints) -> dict[str, Any] | None:
        return next(({"id": record.id} for _, record in cached.sql.bodies_at(near.tolist())), None)

    start = len(ahead) // PAGE * PAGE
    back = {"before": int(keys[start - 1])} if start else {}
    return Neighbours(
        link(ahead[-1:]), link(behind[:1]), len(ahead) + 1 if key in keys else None, len(keys), True, back
    )


def as_csv(cached: CachedExperiment, columns: FilterColumns, chosen: Ints, text: str | None) -> Iterator[bytes]:
    """In pieces, starting with the mark by which a spreadsheet knows UTF-8."""
    yield "\ufeff".encode()
    names = columns.metrics
    yield _csv([["id", "time", "request_id", "risk_class", "change", "label", *(f"{m}.delta" for m in names), "input"]])
    for end in range(len(chosen), 0, -_BATCH):
        entries = filter(None, _entries(cached, columns, chosen[max(0, end - _BATCH) : end][::-1], text))
        yield _csv(
            [
                [it.id, it.time and it.time.isoformat(), it.request_id, risk, changed, label, *deltas, question]
                for it, question, risk, deltas, label, _, changed in entries
            ]
        )


def _in_slice(columns: FilterColumns, where: str) -> Mask:
    try:
        rows = matching(columns.pairs, msgspec.json.decode(where, type=dict[str, str | None]))
    except (msgspec.DecodeError, ValueError) as error:
        raise ShadowlaneError(f"Cannot read the slice: {error}. Follow a finding's link in the report.") from None
    return rows[columns.pairs.first_trials]


def _entries(
    cached: CachedExperiment, columns: FilterColumns, chosen: Ints, text: str | None
) -> Iterator[Entry | None]:
    """One for each of `chosen`: None if it lacks the text, or has been erased."""
    sql, wanted = cached.sql, text and _folded(text)
    deltas = [columns.measure(f"{metric}.delta") for metric in columns.metrics]
    for start in range(0, len(chosen), _BATCH):
        batch = chosen[start : start + _BATCH]
        keys = columns.keys[batch].tolist()
        records = dict(sql.bodies_at(keys))
        labels = sql.database.read(lambda connection: find(connection, Label, keys))  # noqa: B023
        for at, key in zip(batch, keys, strict=True):
            if (record := records.get(key)) is None:
                yield None
                continue
            trials = [
                n for n, run in enumerate(record.runs) if (run.name, run.version) == columns.pairs.candidate_variant
            ]
            if wanted and wanted not in _folded("\n".join(_texts(record, trials))):
                yield None
                continue
            risk_class, changed = RISK_CLASSES[columns.risk_class[at]], float(columns.changed_output[at])
            runs = [record.runs[n] for n in (0, *trials)]
            yield Entry(
                record,
                as_question(record),
                risk_class,
                [None if math.isnan(column[at]) else float(column[at]) for column in deltas],
                next((labels[key, n].preference for n in trials if (key, n) in labels), None),
                badge(risk_class, runs, other_answer=changed == 1),
                change(risk_class, runs, other_answer=None if math.isnan(changed) else changed == 1),
            )


def _texts(record: Record, positions: list[int]) -> Iterator[str]:
    waiting: list[Any] = [record.id, record.request_id, record.input, record.reference]
    for run in (record.runs[at] for at in (0, *positions)):
        waiting += [run.output, run.contexts, run.error and run.error.message]
        waiting += [[step.action, step.args, step.result] for step in run.steps or run._proposals]
    while waiting:
        if isinstance(value := waiting.pop(), dict | list):
            waiting += value.values() if isinstance(value, dict) else value
        elif value is not None:
            yield str(value)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _known(kind: str, name: str, known: Mapping[str, object]) -> str:
    if name not in known:
        raise ShadowlaneError(f"No {kind} is named {name!r}. There are: {', '.join(known)}.")
    return name


def _csv(rows: list[list[Any]]) -> bytes:
    """Every text is quoted, since a spreadsheet may also split at a semicolon, and start a formula after it."""
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_NONNUMERIC).writerows([list(map(_inert, row)) for row in rows])
    return out.getvalue().encode()


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) or not cell[:1].isprintable() or cell[:1] == " " else cell
