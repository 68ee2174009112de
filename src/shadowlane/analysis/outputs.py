"""The pass over the records that have structured outputs. Each candidate run leaves two bits for each field."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from copy import copy
from typing import Any

import msgspec
import numpy as np

from shadowlane.analysis.cause_rows import CauseRows
from shadowlane.diffing.changes import field_changes, short_json
from shadowlane.diffing.fields import ABSENT, Field, Seen, compare_fields, field_at, find_fields
from shadowlane.diffing.outputs import as_data, remove
from shadowlane.diffing.paths import Every, Path, parse_path, written
from shadowlane.errors import ShadowlaneError
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints

Compared = list[tuple[Any, Any]]  # For each candidate's run of a record: the primary's side, and its own.
ReadOutputs = Callable[[list[int]], Iterable[tuple[int, Compared]]]  # By the records' keys.

MISSING, OTHER = "(missing)", "(other)"  # No JSON looks like these.
FEW_VALUES = 12

_MOST_CELLS = 300  # Of one confusion table.
_MOST_SAMPLED_BYTES = 2**21


class OutputColumns:
    """How the outputs of the runs added so far compare with their primaries', as a whole and in each field."""

    def __init__(self, ignore: Iterable[str] = (), required: Iterable[str] = ()) -> None:
        """The `required` paths are measured whether or not the sample has them."""
        self._required = {text: _required_path(text) for text in required}
        try:
            self._ignored = {text: parse_path(text) for text in ignore}
        except ShadowlaneError as error:
            raise ShadowlaneError(f"The config file's [output] ignore: {error}") from None
        self.unmatched = dict.fromkeys(self._ignored)  # The ignored paths that no output has had.
        self.learn(())

    def learn(self, sample: Iterable[Seen]) -> None:
        """Choose the fields, before any run is added. A sample of large outputs is cut short."""
        seen, size = [], 0
        for each in sample:
            seen.append(each._replace(value=self.data(each.value)))
            if (size := size + len(msgspec.json.encode(each.value))) > _MOST_SAMPLED_BYTES and len(seen) >= 20:
                break
        found = find_fields(seen)
        self.sampled_paths = [written(each.path) for each in found[1:]]
        required = {text: field_at(found, path) for text, path in self._required.items()}
        self._whole, *fields = found
        # Numbered by their paths alone, so that the bits of runs stay valid when another sample has the same paths.
        self.paths = sorted((each.path for each in found), key=repr)
        for field in found:
            field.number = self.paths.index(field.path)
            field.bit = 1 << field.number
        self._width = len(fields) // 4 + 1
        self._shift = len(fields) + 1
        # `items[]` would only repeat `items`.
        listed = [each for each in fields if each.path[-1] is not Every.ITEM or len(each.path) == 1]
        self.fields = {written(each.path): each for each in listed} | required
        self._single = [each for each in listed if not any(isinstance(step, Every) for step in each.path)]
        self._empty()

    def emptied(self) -> "OutputColumns":
        """With the same fields and no runs."""
        other = copy(self)
        other.unmatched = dict.fromkeys(self._ignored)
        other._empty()
        return other

    def extend(self, other: "OutputColumns", first_row: int) -> None:
        """Add the runs of a later chunk, whose rows count from this one. It has the same `paths`."""
        self.rows.frombytes((np.asarray(other.rows) + first_row).tobytes())
        self._bits += other._bits
        self.causes.extend(other.causes, first_row)
        self.unmatched = {text: None for text in self.unmatched if text in other.unmatched}
        for comparison, theirs in other.confusions.items():
            confusions, by_path = self.confusions[comparison], {field.path: each for field, each in theirs.items()}
            for field, own in list(confusions.items()):
                more = by_path.get(field.path)
                if more is None or not all(own.add(*cell, runs) for cell, runs in more.runs.items()):
                    del confusions[field]

    def _empty(self) -> None:
        self.rows, self._bits, single = array("q"), bytearray(), self._single
        self.causes = CauseRows()
        # By comparison. A field is taken out when the primary turns out to have more than a few values there.
        self.confusions: defaultdict[Hashable, dict[Field, _Confusion]] = defaultdict(
            lambda: {each: _Confusion() for each in single}
        )

    def data(self, output: Any) -> Any:
        data = as_data(output)
        for text, path in self._ignored.items():
            if remove(data, path):
                self.unmatched.pop(text, None)
        return data

    def add(self, row: int, comparison: Hashable, primary: Any, candidate: Any) -> None:
        """Rows come in ascending order, and the outputs from `data`."""
        held, differing = compare_fields(self._whole, primary, candidate)
        self.rows.append(row)
        self._bits += (held << self._shift | differing).to_bytes(self._width, "little")
        if differing:
            self.causes.add(row, field_changes(self._whole, primary, candidate, differing))
        confusions = self.confusions[comparison]
        for field, confusion in list(confusions.items()):
            if held & field.bit:
                before = _label(primary, field)
                if not confusion.add(before, _label(candidate, field) if differing & field.bit else before):
                    del confusions[field]

    @property
    def changed(self) -> Ints:
        """1 or 0 for each of `rows`."""
        return self._column(self._whole.number)

    def agreement(self, path: str, rows: Ints) -> Floats:
        """For these runs, whether the two sides have the same value at the path, or NaN if neither has the path."""
        if not self.rows:
            return np.full(len(rows), np.nan)
        known, number = np.asarray(self.rows), self.fields[path].number
        at = known.searchsorted(rows).clip(max=len(known) - 1)
        held = (known[at] == rows) & (self._column(self._shift + number)[at] == 1)
        return np.where(held, 1.0 - self._column(number)[at], np.nan)

    def _column(self, bit: int) -> Ints:
        return (np.frombuffer(self._bits, np.uint8)[bit // 8 :: self._width] >> bit % 8 & 1).astype(np.int64)


class _Confusion:
    """The runs of one comparison, by the primary's value and the candidate's in one field."""

    def __init__(self) -> None:
        self.runs: Counter[tuple[str, str]] = Counter()
        self.values: set[str] = set()  # The primary's.

    def add(self, primary: str, candidate: str, runs: int = 1) -> bool:
        """Says whether the field still has few values."""
        self.values.add(primary)
        fits = len(self.runs) < _MOST_CELLS or (primary, candidate) in self.runs or candidate in self.values
        self.runs[primary, candidate if fits else OTHER] += runs
        return primary != OTHER and len(self.values) <= FEW_VALUES


def _required_path(text: str) -> Path:
    if any(isinstance(step, int) for step in parse_path(text)):
        raise ShadowlaneError(f"The field {text!r} names one item of a list. Write [] for every item.")
    return parse_path(text)


def _label(data: Any, field: Field) -> str:
    """The field's value, as the table of values shows it."""
    for key in field.path:
        data = data.get(key, ABSENT) if isinstance(data, dict) else ABSENT
    if data is ABSENT:
        return MISSING
    return OTHER if isinstance(data, (dict, list)) else short_json(data) or OTHER


def sampled(count: int, most: int = 500) -> Ints:
    """Up to `most` places that are spread evenly, and as many of the last. Any start of the list is spread too."""
    chosen = np.union1d(np.linspace(0, count - 1, min(count, most), dtype=int), np.arange(max(0, count - most), count))
    return np.random.default_rng(0).permutation(chosen)
