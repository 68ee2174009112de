"""An import, checked and encoded in a temporary database before the store is touched.

Memory stays flat that way, and the store's write lock is held for the copying alone.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import Any, get_args

import msgspec

from shadowlane import checks
from shadowlane.analysis.input_traits import row_with_traits, store_traits
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError
from shadowlane.importing.jsonl import LineError
from shadowlane.importing.lines import (
    AnnotationLine,
    ExplanationsLine,
    LabelLine,
    LedgerLine,
    Line,
    OutcomesLine,
    ScoresLine,
)
from shadowlane.importing.native import MAX_COUNT
from shadowlane.importing.redacting import redacted_lines
from shadowlane.record import Record
from shadowlane.store.annotations import Annotation, Explanations, Outcomes
from shadowlane.store.bulk import Annotated, Loaded, StoredConflictError, load, supersedes
from shadowlane.store.merge import ConflictError, completed, identity, merged, with_entry
from shadowlane.store.outcome_names import by_stored_name
from shadowlane.store.process import Process
from shadowlane.store.rows import Row
from shadowlane.store.scores import JudgeScores
from shadowlane.store.sql import SqlStore
from shadowlane.store.sqlite import IMPORT_CACHE

BULK_RECORDS = 10_000

_COLUMNS = "experiment, id, time, subject, request_id, summary, body, scores"
_ANNOTATIONS: dict[str, type[Annotation]] = {kind.__name__: kind for kind in get_args(Annotation)}

_decode_scores = msgspec.json.Decoder(dict[str, JudgeScores]).decode
_decode_run = msgspec.json.Decoder(tuple[str, str | None, int] | None).decode


def import_lines(
    sql: SqlStore, lines: Iterable[tuple[int, Line]], experiment: str | None = None, config: Config | None = None
) -> Loaded:
    """Store all of the numbered lines, or none. A format has only to yield its records. `experiment` renames them."""
    with temporary_database() as connection:
        stage = _Stage(connection)
        for number, line in redacted_lines(lines, config or Config()):
            stage.add(number, line if experiment is None else line.replace(experiment=experiment))
        return stage.copy_to(sql, redacted=config is not None and config.redact is not None)


@contextmanager
def temporary_database() -> Iterator[sqlite3.Connection]:
    try:
        # With no name, SQLite makes a file that nobody else can open and that is gone when the process is.
        with closing(sqlite3.connect("")) as connection:
            connection.execute(f"PRAGMA {IMPORT_CACHE}")
            yield connection
    except sqlite3.Error as error:
        raise ShadowlaneError(f"Cannot write a temporary file: {error}. Set TMPDIR to a folder with room.") from None


class _Stage:
    """The checked lines of one import, in a temporary database."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute
        self._execute(f"CREATE TABLE records (line, {_COLUMNS}, UNIQUE (experiment, id))")
        self._execute("CREATE TABLE scores (line, body)")
        self._execute(
            "CREATE TABLE annotations (line, experiment, id, kind, run, body, UNIQUE (experiment, id, kind, run))"
        )
        self._processes: dict[tuple[str, str], Process] = {}
        self._records = 0

    def add(self, number: int, line: Line) -> None:
        try:
            checks.label("experiment", line.experiment)
            if not line.id.strip():
                raise ValueError("id must not be blank")
            if isinstance(line, ScoresLine):
                self._execute("INSERT INTO scores VALUES (?, ?)", (number, msgspec.json.encode(line)))
            elif isinstance(line, LedgerLine):
                self._add_process(line.process())
            elif isinstance(line, Record):
                self._add_record(number, line)
            else:
                self._add_annotation(number, line)
        except (ValueError, ShadowlaneError) as error:
            raise LineError(number, error) from None

    def copy_to(self, sql: SqlStore, *, redacted: bool) -> Loaded:
        # Only now, so that the order of the lines does not matter.
        for number, body in self._execute("SELECT line, body FROM scores"):
            try:
                self._add_scores(msgspec.json.decode(body, type=ScoresLine))
            except ConflictError as conflict:
                raise LineError(number, f"another line gives that run a different {conflict}") from None
            except ValueError as error:
                raise LineError(number, error) from None
        self._check_annotations()
        if not self._records and not self._processes:
            raise ShadowlaneError("The input holds no record.")
        try:
            with sql.database.in_bulk() if self._records > BULK_RECORDS and sql.database.path else nullcontext():
                loaded = load(sql, self._rows, self._processes.values(), self._annotations, redacted=redacted)
        except StoredConflictError as conflict:
            number, row = self._find(conflict.row.experiment, conflict.row.id)
            raise LineError(
                number,
                f"the store already holds the record {row.id!r}, with a different {conflict.difference}. "
                "Give it another id, or import under another name with --experiment",
            ) from None
        loaded.present = self._records - loaded.added - loaded.extended
        for experiment in loaded.experiments if loaded.extended else ():  # A merge makes a record's summary anew.
            store_traits(sql, experiment)
        return loaded

    def _add_record(self, number: int, record: Record) -> None:
        _check_runs(record)
        row = row_with_traits(completed(record))
        self._records += 1
        insert = "INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
        if self._execute(insert, (number, *row[:-1], msgspec.json.encode(row.scores_by_judge))).rowcount:
            return
        first, earlier = self._find(row.experiment, row.id)
        try:
            both = merged(earlier.decoded(), row.decoded())
        except ConflictError as conflict:
            raise ValueError(
                f"line {first} has the id {row.id!r} too, with a different {conflict}. Give each record its own id"
            ) from None
        self._update(row_with_traits(both.record)._replace(scores_by_judge=both.scores_by_judge))

    def _add_scores(self, line: ScoresLine) -> None:
        _, row = self._find(line.experiment, line.id)
        record, scores_by_judge = row.decoded()
        positions = {identity(run): position for position, run in enumerate(record.runs)}
        for run in line.runs:
            if (position := positions.get((run.name, run.version, run.trial))) is None:
                raise ValueError(f"it scores the run {run.name!r}, which the record {line.id!r} does not have")
            scores_by_judge[run.judge] = with_entry(scores_by_judge.get(run.judge, []), position, run.results)
        self._update(row._replace(scores_by_judge=scores_by_judge))

    def _add_annotation(self, number: int, line: AnnotationLine) -> None:
        """As in the store, the later label or clearance stands. So does the later line's value of an outcome."""
        new: Annotation
        if isinstance(line, OutcomesLine):
            new, run = Outcomes(by_stored_name(line.outcomes)), None
        elif isinstance(line, ExplanationsLine):
            new, run = line.explanations, None if line.is_primary else (line.name, line.version, line.trial)
        else:
            new = line.label if isinstance(line, LabelLine) else line.clearance
            run = line.name, line.version, line.trial
        place = line.experiment, line.id, type(new).__name__, msgspec.json.encode(run)
        query = "SELECT body FROM annotations WHERE (experiment, id, kind, run) = (?, ?, ?, ?)"
        if found := self._execute(query, place).fetchone():
            old: Any = msgspec.json.decode(found[0], type=type(new))
            if isinstance(new, Outcomes):
                new = Outcomes(old.happened | new.happened)
            elif isinstance(new, Explanations):
                new = Explanations(old.by_judge | new.by_judge)
            elif new.time <= old.time:
                return
        self._execute("REPLACE INTO annotations VALUES (?, ?, ?, ?, ?, ?)", (number, *place, msgspec.json.encode(new)))

    def _check_annotations(self) -> None:
        for number, experiment, record_id, run in self._execute("SELECT line, experiment, id, run FROM annotations"):
            try:
                row = self._find(experiment, record_id)[1]
                if (named := _decode_run(run)) and named not in map(identity, row.decoded().record.candidates):
                    raise ValueError(f"it is about the run {named[0]!r}, which is no candidate's in {record_id!r}")
            except ValueError as error:
                raise LineError(number, error) from None

    def _annotations(self) -> Iterator[Annotated]:
        query = "SELECT experiment, id, kind, run, body FROM annotations ORDER BY rowid"
        for experiment, record_id, kind, run, body in self._execute(query):
            yield Annotated(experiment, record_id, _decode_run(run), msgspec.json.decode(body, type=_ANNOTATIONS[kind]))

    def _add_process(self, process: Process) -> None:
        if supersedes(process, self._processes.setdefault((process.experiment, process.id), process)):
            self._processes[process.experiment, process.id] = process

    def _find(self, experiment: str, record_id: str) -> tuple[int, Row]:
        query = f"SELECT line, {_COLUMNS} FROM records WHERE experiment = ? AND id = ?"
        if (found := self._execute(query, (experiment, record_id)).fetchone()) is None:
            raise ValueError(f"it is about the record {record_id!r}, which is not in the file")
        return found[0], Row._make([*found[1:-1], _decode_scores(found[-1])])

    def _update(self, row: Row) -> None:
        update = "UPDATE records SET summary = ?, body = ?, scores = ? WHERE experiment = ? AND id = ?"
        self._execute(update, (row.summary, row.body, msgspec.json.encode(row.scores_by_judge), row.experiment, row.id))

    def _rows(self) -> Iterator[Row]:
        for *columns, scores_by_judge in self._execute(f"SELECT {_COLUMNS} FROM records ORDER BY rowid"):
            yield Row._make([*columns, _decode_scores(scores_by_judge)])


def _check_runs(record: Record) -> None:
    seen = set()
    for run in record.runs:
        checks.label("a run's name", run.name)
        if identity(run) in seen:
            raise ValueError(f"two runs are named {run.name!r}. Give each its own name, version or trial")
        seen.add(identity(run))
        if run.trial > MAX_COUNT:
            raise ValueError(f"the run {run.name!r} has a trial over {MAX_COUNT:,}. Number the trials from 0")
