"""A list of pairs as a file for a spreadsheet."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any
from urllib.parse import quote

from shadowlane.actions.traits import TRAITS
from shadowlane.analysis.input_traits import INPUT_TRAITS
from shadowlane.record import Run
from shadowlane.web.answers import brief
from shadowlane.web.listing import Entry, entries
from shadowlane.web.ordering import OrderedList
from shadowlane.web.sides import as_question
from shadowlane.web.texts import MOST_CHARS, as_shown

_BATCH = 200
_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_LONGEST_NAME = 60  # Characters of up to four bytes, in a file name of up to 255.


def as_csv(found: OrderedList) -> Iterator[bytes]:
    """In pieces, starting with the mark by which a spreadsheet knows UTF-8."""
    deltas = [f"{m}.delta" for m in found.columns.metrics]
    tags = [name for name in found.columns.pairs.tags if name not in (*TRAITS, *INPUT_TRAITS)]
    first = ["id", "time", "request_id", "risk_class", "change", "label", *deltas, "input"]
    yield codecs.BOM_UTF8
    yield _csv([[*first, "primary_answer", "candidate_answer", "trial", "tags", *(f"tags.{name}" for name in tags)]])
    rows = (_row(each, tags) for each in entries(found, found.records, deltas))
    while piece := _csv(islice(rows, _BATCH)):
        yield piece


def disposition(experiment: str) -> str:
    """The header that names the file after the experiment, in ASCII too for the clients that read nothing else."""
    name = re.sub(r"[^\w.-]+", "-", experiment)[:_LONGEST_NAME]
    plain, whole = (f"{each.strip('.-')}-pairs.csv".lstrip("-") for each in (re.sub(r"[^ -~]+", "-", name), name))
    return f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(whole)}"


def _row(entry: Entry, tags: list[str]) -> list[Any]:
    record, known = entry.record, entry.record.facts | entry.record.tags
    return [
        record.id,
        record.time and record.time.isoformat(),
        record.request_id,
        entry.risk_class,
        entry.change,
        entry.label and entry.label.name,
        *entry.amounts,
        as_question(record),
        _answer(record.primary),
        _answer(entry.run),
        entry.run.trial,
        json.dumps(record.tags, ensure_ascii=False, sort_keys=True),
        *(as_shown(known[name]) if name in known else None for name in tags),
    ]


def _answer(run: Run) -> str:
    """A text keeps its lines."""
    plain = isinstance(run.output, str) and not (run.error or run.stopped)
    return as_shown(run.output) if plain else brief(run, MOST_CHARS)


def _csv(rows: Iterable[list[Any]]) -> bytes:
    """Every text is quoted, since a spreadsheet may also split at a semicolon, and start a formula after it."""
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_NONNUMERIC).writerows(list(map(_inert, row)) for row in rows)
    return out.getvalue().encode(errors="replace")


def _inert(cell: Any) -> Any:
    if not (isinstance(cell, str) and cell):
        return cell
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) or not cell[0].isprintable() or cell[0] == " " else cell
