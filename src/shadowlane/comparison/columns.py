"""The one pass over stored outlines. It keeps no Python object for a record, only packed numbers."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from math import nan
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from shadowlane.comparison.pairs import NO_LABEL, Labels, Pairs, Runs, Scores, Variant
from shadowlane.record import Evidence
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Groups
from shadowlane.store.cards import Card
from shadowlane.store.outline import AMOUNTS, UNKNOWN, Kind, Outline
from shadowlane.store.sql import Stored

_EVIDENCE = list(get_args(Evidence))


def read_pairs(outlines: Iterable[Stored[Outline]], by: Sequence[str] = ()) -> list[Pairs]:
    """The pairs of each comparison, in the order in which the comparisons first appear."""
    table = _Table(outlines, by)
    variants: defaultdict[Variant, int] = _coder()
    variant = table.column([variants[Variant(kind.name, kind.version)] for kind in table.kinds], np.int64)
    trial = table.column([kind.trial for kind in table.kinds], np.float32)
    control = table.column([kind.control for kind in table.kinds], np.bool_)
    evidence = table.column([_EVIDENCE.index(kind.evidence or "none") for kind in table.kinds], np.int32)
    disagreements = {
        "changed_output_rate": table.column([kind.changed_output for kind in table.kinds], np.float32),
        "changed_contexts_rate": table.column([kind.changed_contexts for kind in table.kinds], np.float32),
    }
    record = np.repeat(np.arange(len(table.keys)), np.diff(table.primary_rows, append=len(variant)))
    rows = np.flatnonzero(table.primary_rows[record] != np.arange(len(variant)))
    comparison = variant[table.primary_rows[record[rows]]] * len(variants) + variant[rows]
    names, found = list(variants), []
    for code in comparison[np.sort(Groups(comparison).first_rows)]:
        ours = rows[comparison == code]
        ours = ours[np.lexsort((trial[ours], record[ours]))]
        at = record[ours]
        primary, candidate = divmod(code, len(names))
        found.append(
            Pairs(
                primary_variant=names[primary],
                candidate_variant=names[candidate],
                control=bool(control[ours].all()),
                keys=table.keys[at],
                clusters=table.clusters[at],
                primary=table.runs.take(table.primary_rows[at]),
                candidate=table.runs.take(ours),
                evidence=Labels(evidence[ours], _EVIDENCE),
                disagreements={name: column[ours].astype(float) for name, column in disagreements.items()},
                tags={name: labels.take(at) for name, labels in table.tags.items()},
            )
        )
    return found


class _Table:
    """Every run of an experiment. `keys`, `clusters`, `primary_rows` and `tags` have one row for each record."""

    def __init__(self, outlines: Iterable[Stored[Outline]], by: Sequence[str]) -> None:
        records, codes, amounts = array("q"), array("i"), array("d")
        subjects: dict[str, int] = {}
        kinds: defaultdict[Kind, int] = _coder()
        tags: dict[str, tuple[array[int], defaultdict[str, int]]] = {tag: (array("i"), _coder()) for tag in by}
        judges: defaultdict[str, _JudgeScores] = defaultdict(_JudgeScores)
        for key, outline, cards in outlines:
            row, subject = len(codes), outline.subject
            # A cluster's code is the key of its first record.
            records.fromlist([key, key if subject is None else subjects.setdefault(subject, key), row])
            amounts.fromlist(outline.amounts)
            for kind in outline.kinds:
                codes.append(kinds[kind])
            for judge, card in cards.items():
                judges[judge].add(row, card)
            for tag in by:
                column, coder = tags[tag]
                column.append(coder[outline.tags[tag]] if tag in outline.tags else NO_LABEL)
        subjects.clear()
        self.keys, self.clusters, self.primary_rows = np.asarray(records).reshape(-1, 3).T
        self.kinds, self._codes = list(kinds), np.asarray(codes)
        self.tags = {tag: Labels(np.asarray(column), list(coder)) for tag, (column, coder) in tags.items()}
        measured = np.asarray(amounts)
        measured[measured == UNKNOWN] = nan
        self.runs = Runs(
            failed=self.column([kind.failed for kind in kinds], np.bool_),
            stopped=self.column([kind.stopped for kind in kinds], np.bool_),
            scores={(metric, judge): each for judge in judges for metric, each in judges[judge].columns(len(codes))},
            **dict(zip(AMOUNTS, measured.reshape(-1, len(AMOUNTS)).T, strict=True)),
        )

    def column(self, by_kind: list[Any], dtype: type[np.generic]) -> NDArray[Any]:
        """A value for each run, from one for each kind. None becomes NaN."""
        return np.take(np.array(by_kind, dtype), self._codes)


def _coder() -> defaultdict[Any, int]:
    return defaultdict(count().__next__)


class _JudgeScores:
    """Gathers one judge's cards. Entries with the same metrics share a table, so that a run is one append."""

    def __init__(self) -> None:
        self._tables: defaultdict[tuple[str, ...], array[float]] = defaultdict(lambda: array("d"))
        self._unscored: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
        self._reasons: defaultdict[str, int] = _coder()

    def add(self, first_row: int, card: Card) -> None:
        for row, entry in enumerate(card, first_row):
            table = self._tables[tuple(entry)]
            cells: list[Any] = [row, *entry.values()]
            try:
                table.fromlist(cells)
            except TypeError:  # One of them is a reason. `fromlist` has added nothing.
                table.fromlist([nan if isinstance(cell, str) else cell for cell in cells])
                for metric, reason in entry.items():
                    if isinstance(reason, str):
                        self._unscored[metric].fromlist([row, self._reasons[reason]])

    def columns(self, runs: int) -> Iterator[tuple[str, Scores]]:
        values: defaultdict[str, Floats] = defaultdict(lambda: np.full(runs, nan))
        for metrics, table in self._tables.items():
            rows, *columns = np.asarray(table).reshape(-1, 1 + len(metrics)).T
            for metric, column in zip(metrics, columns, strict=True):
                values[metric][rows.astype(np.int64)] = column
        for metric, column in values.items():
            codes = np.full(runs, NO_LABEL, dtype=np.int32)
            rows, reasons = np.asarray(self._unscored[metric]).reshape(-1, 2).T
            codes[rows] = reasons
            yield metric, Scores(column, Labels(codes, list(self._reasons)))
