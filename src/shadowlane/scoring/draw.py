"""Which records a run of `score` takes: the first that wait, in the order of `order.py`."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from typing import NamedTuple

import numpy as np

from shadowlane.record import Record
from shadowlane.scoring.judge import ASKED_AGAIN, REFERENCE_METRICS, TRIED_AGAIN, has_reference
from shadowlane.scoring.order import ranks, record_hash, subject_hash
from shadowlane.scoring.score import metrics_due, scores_of
from shadowlane.stats.clusters import Ints
from shadowlane.store.changes import CHUNK, read_stamps
from shadowlane.store.chunks import Span, ids_in
from shadowlane.store.draws import revise_scores, unfinished
from shadowlane.store.scores import LONGER, NOT_DRAWN, PAIRWISE, SCORER, SPLIT, JudgeScores, drawn, is_left_out
from shadowlane.store.sql import SqlStore, Status, Stored

Metrics = Sequence[str] | None  # A judge's. A user's scorer names its own as it goes.


class Need(IntEnum):
    """Why a judge has work to do on a record. Records are taken in this order."""

    UNFINISHED = 0  # It was drawn before, and the server failed on it. It is a gap in the sample until it is judged.
    NEW = 1
    AGAIN = 2  # It has a reason that may not last. If these came first, a limit might never get past them.


class Waiting(NamedTuple):
    """A record that some judge has work to do on."""

    key: int
    runs: int
    has_reference: bool
    needs: dict[str, Need]  # By judge.
    marked: bool  # An earlier limit left it out.
    wholly_marked: bool  # For every judge that it waits for, and in every run.


@dataclass
class _Part:
    """What a draw needs of one chunk of records. A row is a record's place in the chunk."""

    version: object  # It is read again when this differs.
    records: int = 0
    with_reference: int = 0
    hashes: "array[float]" = field(default_factory=lambda: array("d"))  # A record's own, and its subject's.
    comparisons: "dict[object, array[int]]" = field(default_factory=dict)  # The rows of each.
    waiting: dict[int, Waiting] = field(default_factory=dict)  # By row.
    judged_before: Counter[str] = field(default_factory=Counter)
    returned: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))


Kept = dict[int, _Part]  # By chunk.


class Draw:
    """The records that wait for these judges, in `order`.

    With the `kept` of an earlier draw, it reads only the chunks that have changed since.
    """

    def __init__(self, sql: SqlStore, experiment: str, judges: dict[str, Metrics], kept: Kept | None = None) -> None:
        self._sql, self._judges, self._repeated = sql, judges, kept is not None
        self.records = self.with_reference = 0
        self.judged_before = Counter[str]()  # By judge, the scores and reasons in the records that do not wait.
        self._returned: dict[str, set[str]] = {judge: set() for judge in judges if judges[judge] is None}
        self._taken: set[int] = set()
        self.unfinished = {judge: unfinished(sql, experiment, judge) for judge in judges}
        waiting: dict[int, Waiting] = {}
        hashes = array("d")
        comparisons: defaultdict[object, list[Ints]] = defaultdict(list)
        for part in self._parts(experiment, {} if kept is None else kept):
            waiting |= {self.records + row: each for row, each in part.waiting.items()}
            for comparison, own in part.comparisons.items():
                comparisons[comparison].append(self.records + np.asarray(own))
            for judge, metrics in self._returned.items():
                metrics |= part.returned[judge]
            hashes += part.hashes
            self.records += part.records
            self.with_reference += part.with_reference
            self.judged_before += part.judged_before
        # Each comparison has a sample of its own, and a record comes as early as any of them needs it.
        rank = np.full(self.records, np.inf)
        for rows in map(np.concatenate, comparisons.values() if waiting else ()):
            rank[rows] = np.minimum(rank[rows], ranks(*np.asarray(hashes).reshape(-1, 2)[rows].T))
        self.order = [waiting[at] for at in sorted(waiting, key=lambda at: (min(waiting[at].needs.values()), rank[at]))]

    def take(self, records: Iterable[Waiting]) -> None:
        """From now on these are in the sample, so whatever is not judged in them is missing evidence."""
        keys = [each.key for each in records if each.marked]
        self._taken.update(keys)
        for judge in self._judges:
            unmark(self._sql, judge, keys)

    def leave_out(self, taken: int) -> int:
        """Mark the records after the first `taken`, but for those that were drawn before. Says how many."""
        for stored in self._sql.stored_at(each.key for each in self.order[:taken] if self._returned):
            self._note_metrics(stored, self._returned)
        left = {each.key: each for each in self.order[taken:] if Need.NEW in each.needs.values()}
        if self._repeated:  # Or each draw would read the scores of the whole backlog.
            left = {key: each for key, each in left.items() if not each.wholly_marked or key in self._taken}
        for judge, declared in self._judges.items():
            metrics = sorted(self._returned[judge]) if declared is None else declared
            # In an experiment without references, a reason would put these metrics into the report.
            metrics = [each for each in metrics if self.with_reference or each not in REFERENCE_METRICS]
            keys = sorted(key for key, each in left.items() if each.needs.get(judge) is Need.NEW)
            revise_scores(self._sql, judge, keys, partial(_marked, judge, left.__getitem__, metrics))
        return len(left)

    def _parts(self, experiment: str, kept: Kept) -> Iterator[_Part]:
        # Live traffic may arrive faster than it is scored, so the end is fixed at the start.
        sql, until = self._sql, self._sql.quick_status(experiment).last_key
        stamps = sql.database.read(partial(read_stamps, name=sql.database.name, experiment=experiment))
        begun = defaultdict(set)
        for judge, keys in self.unfinished.items():
            for key in keys:
                begun[key // CHUNK].add((judge, key))
        for chunk in range(until // CHUNK + 1):
            span = Span.of_chunk(experiment, chunk, until)
            version = stamps.origin, stamps.by_chunk.get(("records", chunk)), span, begun[chunk], self._judges
            if chunk not in kept or kept[chunk].version != version:
                part = _Part(version)
                for stored in sql.stored_at(sorted(ids_in(sql, span))):
                    self._read(stored, part)
                kept[chunk] = part
            yield kept[chunk]

    def _read(self, stored: Stored[Record], part: _Part) -> None:
        record, row = stored.value, part.records
        own, referenced = record_hash(record.id), has_reference(record.reference)
        part.hashes.extend([own, subject_hash(record.subject) if record.subject and record.subject.strip() else own])
        for candidate in {(run.name, run.version) for run in record.candidates or record.runs}:
            comparison = record.primary.name, record.primary.version, candidate
            part.comparisons.setdefault(comparison, array("q")).append(row)
        part.records += 1
        part.with_reference += referenced
        self._note_metrics(stored, part.returned)
        if needs := {judge: need for judge in self._judges if (need := self._need(stored, judge)) is not None}:
            cards, runs = [stored.scores_by_judge.get(judge, []) for judge in self._judges], len(record.runs)
            marks = dict(zip(self._judges, (is_left_out(card) and len(card) == runs for card in cards), strict=True))
            marked, wholly = any(map(is_left_out, cards)), all(marks[judge] for judge in needs)
            part.waiting[row] = Waiting(stored.key, runs, referenced, needs, marked, wholly)
            return
        for judge in self._judges:
            metrics = (metric for entry in scores_of(stored, judge) for metric in entry)
            part.judged_before[judge] += sum(not metric.endswith((SPLIT, LONGER)) for metric in metrics)

    def _need(self, stored: Stored[Record], judge: str) -> Need | None:
        entries, declared = scores_of(stored, judge)[judge.startswith(PAIRWISE) :], self._judges[judge]
        due = set(metrics_due(stored.value, declared or ()))
        if not all(entry and due <= entry.keys() for entry in entries):
            return Need.UNFINISHED if stored.key in self.unfinished[judge] else Need.NEW
        again = any(result in (*ASKED_AGAIN, *TRIED_AGAIN) for entry in entries for result in entry.values())
        return Need.AGAIN if again else None

    def _note_metrics(self, stored: Stored[Record], returned: dict[str, set[str]]) -> None:
        for judge in self._returned:
            returned[judge].update(*stored.scores_by_judge.get(judge, []))


class DrawnStore(SqlStore):
    """A store as the judges of a limited `score` see it: with the drawn records alone."""

    def __init__(self, sql: SqlStore, records: Sequence[Waiting]) -> None:
        self.database, self._keys = sql.database, [each.key for each in records]

    def status(self, experiment: str) -> Status:
        return self.quick_status(experiment)._replace(records=len(self._keys))

    def bodies(self, experiment: str, *, until: int | None = None) -> Iterator[Stored[Record]]:
        return self.stored_at(self._keys)


def unmark(sql: SqlStore, judge: str, keys: Iterable[int]) -> None:
    revise_scores(sql, judge, keys, lambda _, judge_scores: drawn(judge_scores))


def _marked(
    judge: str, waiting: Callable[[int], Waiting], metrics: Sequence[str], key: int, old: JudgeScores
) -> JudgeScores:
    """A run that has results keeps them. It can only lack the metrics that need a reference, which came later."""
    record = waiting(key)
    later = metrics if record.has_reference and not judge.startswith(SCORER) else ()
    entries = old + [{} for _ in range(len(old), record.runs)]
    marked: JudgeScores = [
        {**dict.fromkeys(later if results else metrics, NOT_DRAWN), **entry}
        for entry, results in zip(entries, drawn(entries), strict=True)
    ]
    return [entries[0], *marked[1:]] if judge.startswith(PAIRWISE) else marked
