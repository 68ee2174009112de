"""What a slice can be described by: a tag's or a trait's value, a word, or a time since which.

All of it comes from the requests and none from the candidate's runs, so it may decide how the chance of a false finding
is shared out. Records are numbered in one fixed random order, in which the first so many are a random sample.
"""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shadowlane.analysis.input_traits import LENGTHS, TURNS
from shadowlane.analysis.pairs import NO_CODE, SEVERAL, Coded, Mask, Pairs
from shadowlane.analysis.results import SINCE, WORD
from shadowlane.analysis.words import MOST_WORDS, Words, code_of
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints

FEWEST = 8  # Records in a slice.

_RANGES = {"length": LENGTHS, "turns": TURNS}
_MOST_VALUES = 10_000
_MOST_WORDS, _RAREST_WORD, _READ_FOR_WORDS = 500, 0.002, 60_000
_SHORTER = 1.5  # How many times longer each window of time is than the next.


class Attribute(ABC):
    """A list of conditions that a record can meet. A condition's code is its place in `values`."""

    key: str  # In a finding's `where`.
    values: Sequence[Any]
    shares: Floats  # Each condition's part of the attribute's chance of a false finding.
    strata: NDArray[Any]  # For each record that is screened, a small number that is rare if its conditions are.
    per_record: float = 1.0  # How many conditions a record meets, on average.

    @abstractmethod
    def met_by(self, records: Ints) -> tuple[Ints, Ints]:
        """For each condition that one of these records meets: the record's place among them, and the code."""

    @abstractmethod
    def having(self, value: Any) -> Mask:
        """For every record."""

    @cached_property
    def stratum_count(self) -> int:
        return int(self.strata.max()) + 1


class Label(Attribute):
    """A tag, a fact or a trait. To lack it is a condition too."""

    def __init__(self, name: str, column: Coded, order: Ints) -> None:
        self.key = f"@{name}" if name.startswith("@") else name
        codes = column.codes + 1
        counts = np.bincount(codes, minlength=1)
        least = 1 if name == "action" else FEWEST  # A rare set of tools may hold a common tool.
        kept = np.flatnonzero(counts >= least)
        kept = kept[np.argsort(-counts[kept], kind="stable")[:_MOST_VALUES]]
        stratum = np.full(len(counts), len(kept), np.min_scalar_type(len(kept)))
        stratum[kept] = np.arange(len(kept))
        strata_of: defaultdict[str | None, list[int]] = defaultdict(list)
        for at, code in enumerate(kept.tolist()):
            for value in _met(name, column.names[code - 1]) if code else [None]:
                strata_of[value].append(at)
        # Of several conditions that the same records meet, the first will do.
        distinct = {tuple(strata): value for value, strata in reversed(strata_of.items())}
        found = {value: list(strata) for strata, value in reversed(distinct.items())}
        sizes = {value: int(counts[kept[strata]].sum()) for value, strata in found.items()}
        self._strata_of = {value: found[value] for value, size in sizes.items() if FEWEST <= size < len(codes)}
        self.values = list(self._strata_of)
        if self.values:
            met = np.array(sorted((at, n) for n, strata in enumerate(self._strata_of.values()) for at in strata))
            self._lengths, self._codes = np.bincount(met[:, 0], minlength=len(kept) + 1), met[:, 1]
            own = np.array([sizes[value] for value in self.values])
            self.shares, self.per_record = own / own.sum(), max(1.0, own.sum() / len(codes))
            self.strata = stratum[codes][order]

    def met_by(self, records: Ints) -> tuple[Ints, Ints]:
        strata = self.strata[records].astype(np.int64)
        lengths, starts = self._lengths[strata], self._lengths.cumsum() - self._lengths
        places, nth = _repeated(lengths) if self._lengths.max() > 1 else (np.flatnonzero(lengths), 0)
        return places, self._codes[starts[strata[places]] + nth]

    def having(self, value: str | None) -> Mask:
        strata = self._strata_of[value]
        if len(strata) > 8:
            return np.isin(self.strata, strata)
        return np.asarray(np.logical_or.reduce([self.strata == each for each in strata]))


class Word(Attribute):
    """The frequent words, by their codes."""

    key = WORD

    def __init__(self, words: Words, order: Ints) -> None:
        self._words = words = words._replace(at=words.at[order])
        table = words.table[words.at[:_READ_FOR_WORDS]]
        codes, inverse, counts = np.unique(table, return_inverse=True, return_counts=True)
        kept = np.flatnonzero((codes > 0) & (counts >= max(FEWEST, _RAREST_WORD * len(table))) & (counts < len(table)))
        kept = kept[np.argsort(-counts[kept], kind="stable")[:_MOST_WORDS]]
        numbers = np.full(len(codes), -1, np.int16)
        numbers[kept] = np.arange(len(kept))
        self._table = numbers[inverse].reshape(table.shape)
        self.values, self.shares = codes[kept].tolist(), counts[kept] / max(1, counts[kept].sum())
        self.strata, self.per_record = np.zeros(len(table), np.uint8), max(1.0, counts[kept].sum() / len(table))

    def met_by(self, records: Ints) -> tuple[Ints, Ints]:
        table = self._table[records].ravel()
        cells = np.flatnonzero(table >= 0)
        return cells // MOST_WORDS, table[cells].astype(np.int64)

    def having(self, value: int) -> Mask:
        found = np.zeros(len(self._words.table), bool)
        found[np.flatnonzero(self._words.table == value) // MOST_WORDS] = True
        return found[self._words.at]


class Since(Attribute):
    """Windows that reach from some time up to now."""

    key = SINCE

    def __init__(self, times: Floats, order: Ints) -> None:
        self._times, self._sorted = times[order], np.sort(times[~np.isnan(times)])
        starts = {float(self._sorted[at]): _share_of_start(at) for at in sorted(_starts(len(self._sorted)))}
        self.values = [start for start in starts if start > self._sorted[0]]
        self.shares = np.array([starts[start] for start in self.values])
        self.strata = np.where(np.isnan(times), 0, np.searchsorted(self.values, times, "right")).astype(np.uint8)[order]
        self.per_record = max(1.0, float(self.strata.mean()))

    def met_by(self, records: Ints) -> tuple[Ints, Ints]:
        return _repeated(self.strata[records].astype(np.int64))

    def having(self, value: float) -> Mask:
        return self._times >= value

    def share_of(self, start: float) -> float:
        """Also for a start that is not among `values`."""
        if start in self.values:
            return float(self.shares[self.values.index(start)])
        return _share_of_start(int(self._sorted.searchsorted(start)))

    def change(self, values: Floats, among: Mask) -> float | None:
        """The time since which the values of these records stand out most from their earlier ones."""
        records = self._oldest_first[(among & ~np.isnan(values))[self._oldest_first]]
        if len(records) < 2 * FEWEST:
            return None
        times, own = self._times[records], values[records]
        before = np.arange(1, len(own))
        excess = -np.cumsum(own - own.mean())[:-1] / np.sqrt(before * (len(own) - before))
        return float(times[1 + np.argmax(np.where(times[1:] > times[:-1], excess, -np.inf))])

    @cached_property
    def _oldest_first(self) -> Ints:
        return np.argsort(self._times)[: len(self._sorted)]


def attributes(pairs: Pairs, order: Ints) -> list[tuple[Attribute, float]]:
    """Those that tell some records from others, each with its weight. Tags and traits, being few, weigh the most."""
    first = pairs.first_trials if len(pairs.first_trials) < len(pairs.keys) else slice(None)
    tags = sorted(each for each in pairs.tags.items() if each[0] not in pairs.asked_only)
    every = (Label(name, Coded(each.codes[first], each.names), order) for name, each in tags)
    labels = [each for each in every if each.values]
    since, word = Since(pairs.times[first], order), Word(pairs.words._replace(at=pairs.words.at[first]), order)
    weighed = [(since, 0.1), *((each, 0.7 / len(labels)) for each in labels), (word, 0.2)]
    return [(each, weight) for each, weight in weighed if each.values]


def matching(pairs: Pairs, where: Mapping[str, str | None]) -> Mask:
    """The rows that a finding's `where` describes."""
    rows = np.ones(len(pairs.keys), bool)
    for key, value in where.items():
        if key == SINCE:
            rows &= pairs.times >= datetime.fromisoformat(value or "").timestamp()
        elif key == WORD:
            for word in (value or "").split(" "):
                rows &= pairs.words.having(code_of(word))
        else:
            name = key.removeprefix("@")
            column = pairs.tags.get(name) or Coded(np.full(len(rows), NO_CODE, np.int32), [])
            labels = (each for each in column.names if value in _met(name, each))
            rows &= column.codes == NO_CODE if value is None else column.among(*labels)
    return rows


def _met(name: str, label: str) -> list[str]:
    """The conditions that a record with this label meets: 3-5 turns are also 3+ and 2+, and each tool counts alone."""
    if label in (ranges := _RANGES.get(name, [])):
        at_least = (re.sub(r"^(\d+)\S*", r"\1+", each) for each in ranges[ranges.index(label) : 0 : -1])
        return list(dict.fromkeys([label, *at_least]))
    return label.split(SEVERAL) if name == "action" else [label]


def _repeated(lengths: Ints) -> tuple[Ints, Ints]:
    """Each place as often as its length says, and beside it 0, 1, 2 and so on."""
    places = np.repeat(np.arange(len(lengths)), lengths)
    return places, np.arange(len(places)) - (lengths.cumsum() - lengths)[places]


def _starts(records: int) -> Iterator[int]:
    """Where the windows start, counted in records. Each start is as round a number as its window's length allows."""
    length = records * 0.9
    while length >= FEWEST:
        step = 2 ** int(np.log2(max(1, min(length, records - length) / 3)))
        if (start := round((records - length) / step) * step) >= FEWEST:
            yield start
        length /= _SHORTER


def _share_of_start(start: int) -> float:
    """New windows open for as long as requests come, so the shares of all starts from 8 to infinity add up to 1.

    The starts from 2**k up to 2**(k+1) have 3 / (k * (k+1)) between them, and a rounder one has more of that.
    """
    k = start.bit_length() - 1
    return float((start & -start) / 2**k / (1 + k / 2) * 3 / (k * (k + 1))) if k >= 3 else 0.0
