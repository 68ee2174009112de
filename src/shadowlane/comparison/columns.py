"""Stored outlines as NumPy columns, so that every figure is a function of arrays and every slice is a mask."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from math import nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Groups, Ints
from shadowlane.store.cards import Card
from shadowlane.store.outline import Outline
from shadowlane.store.sql import Stored

Mask = NDArray[np.bool_]

NO_REASON = -1


class Variant(NamedTuple):
    name: str
    version: str | None


class Scores(NamedTuple):
    """What one judge made of one metric, for each run."""

    values: Floats  # NaN where there is no score.
    reason_codes: NDArray[np.int32]  # An index into `reasons`, where the judge said why there is none.
    reasons: list[str]

    def take(self, rows: Ints | Mask) -> "Scores":
        return Scores(self.values[rows], self.reason_codes[rows], self.reasons)


class Runs(NamedTuple):
    """One row for each run. An unknown amount is NaN."""

    failed: Mask
    stopped: Mask
    latency_ms: Floats
    cost_usd: Floats
    input_tokens: Floats
    output_tokens: Floats
    scores: dict[tuple[str, str], Scores]  # By metric and judge.

    def take(self, rows: Ints | Mask) -> "Runs":
        facts: list[Any] = [column[rows] for column in self[:-1]]
        return Runs._make([*facts, {key: scores.take(rows) for key, scores in self.scores.items()}])


@dataclass(frozen=True)
class Pairs:
    """One row for each run of a candidate, beside the primary's run of that record. In order of record, then trial."""

    primary_variant: Variant
    candidate_variant: Variant
    keys: Ints
    clusters: Ints
    primary: Runs
    candidate: Runs

    @cached_property
    def first_trials(self) -> Ints:
        """One row for each record. The primary ran once, so its runs are counted in these rows alone."""
        return Groups(self.keys).first_rows


def read_pairs(outlines: Iterable[Stored[Outline]]) -> Iterator[Pairs]:
    """The pairs of each comparison, in the order in which the comparisons first appear."""
    variants: defaultdict[tuple[str, str | None], int] = defaultdict(count().__next__)
    records, facts, scores = _read(outlines, variants)
    keys, clusters, primary_rows = records.T
    variant, trial, failed, stopped, *amounts = facts.T
    runs = Runs._make([failed > 0, stopped > 0, *amounts, scores])

    record = np.repeat(np.arange(len(keys)), np.diff(primary_rows, append=len(facts)))
    rows = np.flatnonzero(primary_rows[record] != np.arange(len(facts)))
    comparison = (variant[primary_rows[record[rows]]] * len(variants) + variant[rows]).astype(np.int64)
    names = [Variant(*each) for each in variants]
    for code in comparison[np.sort(Groups(comparison).first_rows)]:
        ours = rows[comparison == code]
        ours = ours[np.lexsort((trial[ours], record[ours]))]
        at = record[ours]
        primary, candidate = divmod(code, len(names))
        yield Pairs(
            names[primary], names[candidate], keys[at], clusters[at], runs.take(primary_rows[at]), runs.take(ours)
        )


def _read(
    outlines: Iterable[Stored[Outline]], variants: defaultdict[tuple[str, str | None], int]
) -> tuple[Ints, Floats, dict[tuple[str, str], Scores]]:
    """The one pass. It keeps no Python object for a record, only packed numbers."""
    records, facts = array("q"), array("d")
    subjects: dict[str, int] = {}
    judges: defaultdict[str, _JudgeScores] = defaultdict(_JudgeScores)
    row = 0
    for key, outline, cards in outlines:
        # A cluster's code is the key of its first record.
        records.fromlist([key, key if outline.subject is None else subjects.setdefault(outline.subject, key), row])
        for run in outline.runs:
            facts.fromlist(
                [
                    variants[run.name, run.version],
                    run.trial,
                    run.failed,
                    run.stopped is not None,
                    nan if run.latency_ms is None else run.latency_ms,
                    nan if run.cost_usd is None else run.cost_usd,
                    nan if run.input_tokens is None else run.input_tokens,
                    nan if run.output_tokens is None else run.output_tokens,
                ]
            )
        for judge, card in cards.items():
            judges[judge].add(row, card)
        row += len(outline.runs)
    scores = {(metric, judge): column for judge, found in judges.items() for metric, column in found.columns(row)}
    return np.asarray(records).reshape(-1, 3), np.asarray(facts).reshape(-1, 8), scores


class _JudgeScores:
    """Gathers one judge's cards. Entries with the same metrics share a table, so that a run is one append."""

    def __init__(self) -> None:
        self._tables: defaultdict[tuple[str, ...], array[float]] = defaultdict(lambda: array("d"))
        self._unscored: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
        self._reasons: defaultdict[str, int] = defaultdict(count().__next__)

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
            codes = np.full(runs, NO_REASON, dtype=np.int32)
            rows, reasons = np.asarray(self._unscored[metric]).reshape(-1, 2).T
            codes[rows] = reasons
            yield metric, Scores(column, codes, list(self._reasons))
