"""What a slice can be described by: the value of a tag, a fact or a trait, or a word of the question.

Records are numbered in one fixed random order, so that the first so many are a random sample.
"""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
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
_MOST_VALUES = 10_000  # Of one tag.
_MOST_FREQUENT_WORDS = 500
_RAREST_WORD = 0.002  # As a part of the records.
_READ_FOR_WORDS = 60_000  # Records.


class Attribute(ABC):
    """A list of conditions that a record can meet, such as the languages. A condition's code is its place in `values`.

    A stratum is a group of records that meet the same conditions. The screen samples each by itself, so that it sees
    enough records of a rare one.
    """

    key: str  # In a finding's `where`.
    values: Sequence[Any]
    shares: Floats  # Each condition's part of the attribute's chance of a false finding.
    strata: NDArray[Any]  # The stratum of each record that can be screened.
    per_record: float = 1.0  # How many conditions a record meets, on average.

    @abstractmethod
    def met_by(self, records: Ints) -> tuple[Ints, Ints]:
        """For each condition that one of these records meets: the record's place among them, and the code."""

    @abstractmethod
    def having(self, value: Any) -> Mask:
        """Which of all the records meet this condition."""

    @cached_property
    def stratum_count(self) -> int:
        return int(self.strata.max()) + 1


class Tag(Attribute):
    """A tag, a fact or a trait. Each common value is a stratum, and so is the lack of a value."""

    def __init__(self, name: str, column: Coded, order: Ints) -> None:
        self.key = f"@{name}" if name.startswith("@") else name
        codes = column.codes + 1  # 0 is for the records without a value.
        counts = np.bincount(codes, minlength=1)
        least = 1 if name == "action" else FEWEST  # A rare set of tools may hold a common tool.
        kept = np.flatnonzero(counts >= least)
        kept = kept[np.argsort(-counts[kept], kind="stable")[:_MOST_VALUES]]

        conditions = _strata_by_condition(name, [column.names[code - 1] if code else None for code in kept.tolist()])
        sizes = {value: int(counts[kept[strata]].sum()) for value, strata in conditions.items()}
        self._strata_of = {value: conditions[value] for value, size in sizes.items() if FEWEST <= size < len(codes)}
        self.values = list(self._strata_of)
        if not self.values:
            return

        own_sizes = np.array([sizes[value] for value in self.values])
        self.shares = own_sizes / own_sizes.sum()
        self.per_record = max(1.0, own_sizes.sum() / len(codes))

        stratum = np.full(len(counts), len(kept), np.min_scalar_type(len(kept)))  # The rare values share the last.
        stratum[kept] = np.arange(len(kept))
        self.strata = stratum[codes][order]

        # The codes of the conditions that each stratum meets, one stratum after another, and how many each has.
        met = np.array(sorted((at, code) for code, strata in enumerate(self._strata_of.values()) for at in strata))
        self._codes, self._lengths = met[:, 1], np.bincount(met[:, 0], minlength=len(kept) + 1)

    def met_by(self, records: Ints) -> tuple[Ints, Ints]:
        strata = self.strata[records].astype(np.int64)
        lengths, starts = self._lengths[strata], self._lengths.cumsum() - self._lengths
        places, nth = repeated(lengths) if self._lengths.max() > 1 else (np.flatnonzero(lengths), 0)
        return places, self._codes[starts[strata[places]] + nth]

    def having(self, value: str | None) -> Mask:
        strata = self._strata_of[value]
        if len(strata) > 8:  # For fewer, `isin` is slower than a comparison with each.
            return np.isin(self.strata, strata)
        return np.asarray(np.logical_or.reduce([self.strata == each for each in strata]))


class Word(Attribute):
    """The frequent words, by their codes. All records are in one stratum."""

    key = WORD

    def __init__(self, words: Words, order: Ints) -> None:
        self._words = words = words._replace(at=words.at[order])
        table = words.table[words.at[:_READ_FOR_WORDS]]
        codes, inverse, counts = np.unique(table, return_inverse=True, return_counts=True)
        kept = np.flatnonzero((codes > 0) & (counts >= max(FEWEST, _RAREST_WORD * len(table))) & (counts < len(table)))
        kept = kept[np.argsort(-counts[kept], kind="stable")[:_MOST_FREQUENT_WORDS]]

        self.values = codes[kept].tolist()
        self.shares = counts[kept] / max(1, counts[kept].sum())
        self.per_record = max(1.0, counts[kept].sum() / len(table))
        self.strata = np.zeros(len(table), np.uint8)

        places = np.full(len(codes), -1, np.int16)
        places[kept] = np.arange(len(kept))
        self._table = places[inverse].reshape(table.shape)  # Each word's place in `values`, or -1.

    def met_by(self, records: Ints) -> tuple[Ints, Ints]:
        table = self._table[records].ravel()
        cells = np.flatnonzero(table >= 0)
        return cells // MOST_WORDS, table[cells].astype(np.int64)

    def having(self, value: int) -> Mask:
        return self._words.having(value)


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
            meeting = (each for each in column.names if value in _conditions_met(name, each))
            rows &= column.codes == NO_CODE if value is None else column.among(*meeting)
    return rows


def repeated(lengths: Ints) -> tuple[Ints, Ints]:
    """Each place as often as its length says, and beside it a count: [2, 0, 1] gives [0, 0, 2] and [0, 1, 0]."""
    places = np.repeat(np.arange(len(lengths)), lengths)
    return places, np.arange(len(places)) - (lengths.cumsum() - lengths)[places]


def _strata_by_condition(name: str, values: Sequence[str | None]) -> dict[str | None, list[int]]:
    """From each stratum's value of a tag. Of several conditions that the same strata meet, only the first is kept."""
    found: defaultdict[str | None, list[int]] = defaultdict(list)
    for stratum, value in enumerate(values):
        for condition in [None] if value is None else _conditions_met(name, value):
            found[condition].append(stratum)
    first = {tuple(strata): condition for condition, strata in reversed(found.items())}
    return {condition: list(strata) for strata, condition in reversed(first.items())}


def _conditions_met(name: str, value: str) -> list[str]:
    """By a record with this value of a tag: 3-5 turns are also 3+ and 2+, and each tool of several counts alone."""
    if value in (ranges := _RANGES.get(name, [])):
        at_least = (re.sub(r"^(\d+)\S*", r"\1+", each) for each in ranges[ranges.index(value) : 0 : -1])
        return list(dict.fromkeys([value, *at_least]))
    return value.split(SEVERAL) if name == "action" else [value]
