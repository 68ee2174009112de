"""Known good answers, added to stored records from a file."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from shadowlane.importing.native import stored_id
from shadowlane.importing.table import TableRow, read_table
from shadowlane.privacy.applying import Redact, redacted_alone
from shadowlane.privacy.masking import masked_data
from shadowlane.record import Record
from shadowlane.scoring.sample import question_text
from shadowlane.store.annotations import Label, scan
from shadowlane.store.redaction import refuse_if_redacted
from shadowlane.store.rows import Scored
from shadowlane.store.sql import SqlStore

_JUDGED_AGAINST_IT = ("context_precision", "context_recall")
_RAGAS_COLUMNS = {"user_input": "question", "ground_truth": "reference"}
_BATCH = 200
_ROWS_NAMED = 20


class Skipped(NamedTuple):
    line: int
    text: str  # The row's question, or else its id.


@dataclass
class References:
    """What came of the rows of a file of references."""

    added: int = 0  # Records that got a reference, or another one.
    unchanged: int = 0
    replaced: list[str] = field(default_factory=list)  # The ids of the records whose reference was a reviewer's.
    unmatched: list[Skipped] = field(default_factory=list)
    conflicting: list[Skipped] = field(default_factory=list)
    incomplete: list[Skipped] = field(default_factory=list)

    def messages(self) -> Iterator[str]:
        """What to tell the user, safe to print in a terminal."""
        yield f"References: {self.added:,} records got one, and {self.unchanged:,} had it already."
        if self.replaced:
            yield f"Records in which it replaced a reviewer's reference (the label keeps that): {len(self.replaced):,}."
            yield from (f"  {each!r}" for each in self.replaced[:_ROWS_NAMED])
        for cause, rows in (
            ("match no record", self.unmatched),
            ("give different references for one question or id (keep one of each)", self.conflicting),
            ("lack a reference, or both question and id", self.incomplete),
        ):
            if rows:
                yield f"Skipped, because they {cause}: {len(rows):,} of the rows."
                yield from (f"  line {line}: {text[:200]!r}" for line, text in rows[:_ROWS_NAMED])
            if len(rows) > _ROWS_NAMED:
                yield f"  and {len(rows) - _ROWS_NAMED:,} more"


def add_references(
    sql: SqlStore, experiment: str, path: str | os.PathLike[str], redact: Redact | None = None
) -> References:
    """A row whose id is a record's is for that record alone. Any other is for every record that asked its question."""
    result = References()
    rows = read_table(Path(path), [("question", "id"), ("reference",)], aliases=_RAGAS_COLUMNS)
    if not redact:
        refuse_if_redacted(sql, experiment, "the references")
    # The question too, or it would not match the stored one.
    rows = [row._replace(cells=row.cells | _redacted(row.cells, redact)) for row in rows]
    known_ids = sql.known_ids(experiment, list({each for row in rows for each in _ids(row)}))
    groups: defaultdict[tuple[str, str], list[TableRow]] = defaultdict(list)
    for row in rows:
        record_id = next((each for each in _ids(row) if each in known_ids), row.cells["id"])
        question = row.cells["question"]
        if not row.cells["reference"] or not (record_id or question):
            result.incomplete.append(_skipped(row))
        elif record_id in known_ids or not question:
            groups["id", record_id].append(row)
        else:
            groups["question", _folded(question)].append(row)
    conflicts = {name for name, group in groups.items() if len({_folded(row.cells["reference"]) for row in group}) > 1}

    unmatched = groups.keys() - conflicts
    changes: dict[int, str] = {}
    typed = typed_references(sql, experiment)
    for key, record, _ in sql.bodies(experiment, until=sql.status(experiment).last_key):
        names = ("id", record.id), ("question", _folded(masked_data(question_text(record.input) or "")))
        unmatched.difference_update(names)
        name = next((name for name in names if name in groups), None)
        if name is None or name in conflicts:
            continue
        if _has(record, reference := groups[name][0].cells["reference"]):
            result.unchanged += 1
        else:
            changes[key] = reference
            if any(_has(record, each) for each in typed.get(key, ())):
                result.replaced.append(record.id)
        if len(changes) >= _BATCH:
            result.added += sql.revise(changes, with_reference)
            changes = {}
    result.added += sql.revise(changes, with_reference)
    result.unmatched = sorted(_skipped(row) for name in unmatched for row in groups[name])
    result.conflicting = sorted(_skipped(row) for name in conflicts for row in groups[name])
    return result


def typed_references(sql: SqlStore, experiment: str) -> dict[int, set[str]]:
    """Those that were saved with labels, by the record's key."""
    found: dict[int, set[str]] = {}
    for (key, _), label in scan(sql, experiment, Label):
        if label.reference:
            found.setdefault(key, set()).add(label.reference.strip())
    return found


def _redacted(cells: dict[str, str], redact: Redact | None) -> dict[str, str]:
    record = redacted_alone(redact, input={"question": cells["question"]}, reference=cells["reference"])
    texts = {"question": record.input.get("question"), "reference": record.reference}
    return {name: str(text or "") for name, text in texts.items() if cells[name]}


def _ids(row: TableRow) -> list[str]:
    return [stored_id(each) for each in spellings(row.cells["id"])]


def spellings(record_id: str) -> list[str]:
    """A data frame writes 17 as 17.0 once its column has a gap."""
    whole = record_id.removesuffix(".0")
    return [record_id, whole] if whole.isdigit() else [record_id]


def with_reference(stored: Scored, reference: str | None) -> Scored:
    if _has(stored.record, reference or ""):
        return stored
    scores_by_judge = {
        judge: [{metric: entry[metric] for metric in entry if metric not in _JUDGED_AGAINST_IT} for entry in entries]
        for judge, entries in stored.scores_by_judge.items()
    }
    return Scored(stored.record.replace(reference=reference), scores_by_judge)


def _has(record: Record, reference: str) -> bool:
    return (record.reference or "").strip() == reference


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold()).split())


def _skipped(row: TableRow) -> Skipped:
    return Skipped(row.line, row.cells["question"] or row.cells["id"])
