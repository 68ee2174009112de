"""Loading many records, annotations and ledgers into a store, in one transaction."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import sqlalchemy as sa

from shadowlane.store.annotations import Annotation, Clearance, Explanations, Label, Outcomes, Place, find, put
from shadowlane.store.dialects import hold
from shadowlane.store.ledgers import find_process, upsert_process
from shadowlane.store.merge import ConflictError, identity, merged
from shadowlane.store.outcomes import set_outcomes
from shadowlane.store.process import MARK, Process
from shadowlane.store.redaction import UnredactedError, from_a_redactor, is_redacted, mark
from shadowlane.store.rows import Row, Scored
from shadowlane.store.schema import records
from shadowlane.store.sql import SqlStore, find_rows, insert_rows, pages, replace_rows


@dataclass
class Loaded:
    """What an import changed in the store."""

    added: int = 0
    extended: int = 0  # Stored before, and now with more runs, scores or a reference.
    present: int = 0  # Stored before, with nothing to add.
    ledgers: int = 0
    annotations: int = 0  # Those that were new or newer.
    experiments: set[str] = field(default_factory=set)


class Annotated(NamedTuple):
    """An annotation that names its run, because the run's position may be another in each store."""

    experiment: str
    id: str
    run: tuple[str, str | None, int] | None  # None is the primary.
    annotation: Annotation


class StoredConflictError(Exception):
    """An incoming row contradicts the stored record with the same id."""

    def __init__(self, row: Row, difference: str) -> None:
        self.row, self.difference = row, difference


def load(
    sql: SqlStore,
    rows: Callable[[], Iterable[Row]],
    ledgers: Iterable[Process],
    annotations: Callable[[], Iterable[Annotated]] = tuple,
    *,
    redacted: bool = False,
) -> Loaded:
    """`rows` and `annotations` give each one once, and start afresh when the transaction is tried again.

    Unless they were just `redacted`, a redacted experiment takes no text but whole records that a Redactor made.
    """
    ledgers = list(ledgers)

    def write(connection: sa.Connection) -> Loaded:
        hold(connection, "import")
        loaded, from_redactor = Loaded(), set[str]()
        # It is first asked before anything is written, so an export from before and after redaction can be restored.
        guarded = cache(lambda experiment: not redacted and is_redacted(connection, experiment))
        for page in pages(rows()):
            from_redactor.update(row.experiment for row in page if redacted or from_a_redactor(row.body))
            _load_page(connection, page, loaded, guarded)
        for batch in pages(annotations()):
            for experiment in sorted({each.experiment for each in batch}):
                in_experiment = [each for each in batch if each.experiment == experiment]
                loaded.annotations += _load_annotations(connection, experiment, in_experiment, guarded(experiment))
        for process in ledgers:
            loaded.experiments.add(process.experiment)
            tags_refused = guarded(process.experiment) and process.experiment not in from_redactor
            loaded.ledgers += _load_process(connection, process, tags_refused) and process.id != MARK
        mark(connection, from_redactor)
        return loaded

    return sql.database.write(write)


def supersedes(new: Process, old: Process) -> bool:
    """Whether `new` is a process's later state. A clock can step back but a count cannot, and a death shows late."""

    def age(process: Process) -> tuple[int, float, bool, int]:
        return process.ledger.seen, process.updated, process.state == "unclean", -process.ledger.pending

    return old.state != "running" and age(new) > age(old)


def _load_page(connection: sa.Connection, page: list[Row], loaded: Loaded, guarded: Callable[[str], bool]) -> None:
    by_experiment: defaultdict[str, dict[str, Row]] = defaultdict(dict)
    for row in page:
        by_experiment[row.experiment][row.id] = row
    revised: dict[int, Scored] = {}
    for experiment, new in by_experiment.items():
        refuses_text = guarded(experiment)
        condition = (records.c.experiment == experiment) & records.c.id.in_(list(new))
        for key, stored in find_rows(connection, condition).items():
            row = new.pop(stored.id)
            try:
                same = (row.body, row.scores_by_judge) == (stored.body, stored.scores_by_judge)
                if same or (both := merged(before := stored.decoded(), row.decoded())) == before:
                    loaded.present += 1
                elif refuses_text and both.record != before.record:
                    raise UnredactedError(experiment, f"what this adds to the record {row.id!r}")
                else:
                    revised[key] = both
            except ConflictError as conflict:
                raise StoredConflictError(row, str(conflict)) from None
        for row in new.values() if refuses_text else ():
            if not from_a_redactor(row.body):
                raise UnredactedError(experiment, f"the record {row.id!r}")
        loaded.added += insert_rows(connection, list(new.values()))
    replace_rows(connection, revised)
    loaded.extended += len(revised)
    loaded.experiments.update(by_experiment)


def _load_annotations(connection: sa.Connection, experiment: str, page: list[Annotated], refuses_text: bool) -> int:
    """Of two labels or clearances of one run, the later stands. A judge's stored explanation stands too."""
    condition = (records.c.experiment == experiment) & records.c.id.in_(list({each.id for each in page}))
    places = {
        (row.id, identity(run) if position else None): (key, position)
        for key, row in find_rows(connection, condition).items()
        for position, run in enumerate(row.decoded().record.runs)
    }
    keys = list({key for key, _ in places.values()})
    labels, clearances = find(connection, Label, keys), find(connection, Clearance, keys)
    explanations = find(connection, Explanations, keys)
    newer: list[tuple[Place, Annotation]] = []
    outcomes = {}
    for _, record_id, run, new in page:
        place = places[record_id, run]
        if isinstance(new, Outcomes):
            outcomes[place[0]] = new.happened
        elif isinstance(new, Explanations):
            known = explanations.get(place, Explanations({})).by_judge
            if new.by_judge.keys() - known.keys():
                if refuses_text:
                    raise UnredactedError(experiment, f"a judge's explanation on the record {record_id!r}")
                newer.append((place, Explanations(new.by_judge | known)))
        elif (old := (labels if isinstance(new, Label) else clearances).get(place)) is None or new.time > old.time:
            references = isinstance(new, Label) and (new.reference or new.replaced_reference)
            if refuses_text and (new.note or references or (new.reviewer and new.reviewer.name)):
                raise UnredactedError(experiment, f"the note, reference or reviewer's name on the record {record_id!r}")
            newer.append((place, new))
    put(connection, experiment, newer)
    return len(newer) + (set_outcomes(connection, experiment, outcomes) if outcomes else 0)


def _load_process(connection: sa.Connection, process: Process, tags_refused: bool) -> bool:
    stored = find_process(connection, process.experiment, process.id)
    if stored and (stored.remote or not supersedes(process, stored.as_of_now())):  # Workers may still add to it.
        return False
    if tags_refused and process.missed:
        raise UnredactedError(process.experiment, "the tags in this ledger")
    upsert_process(connection, process)
    return True
