"""The changes that the passes over tool calls and outputs find. Each leaves two numbers, and no object."""

from array import array
from collections import defaultdict
from collections.abc import Container, Iterable

import numpy as np

from shadowlane.diffing.changes import Change

MOST_DETAILS = 150  # Of one tool or field. It then keeps the common ones, and takes no more.
MOST_CHANGES = 40_000  # The names of tools can be data too.
RARER = Change("rarer")  # Stands for the changes that there is no room for.

_COMMON = 0.02


class CauseRows:
    """The run `rows[n]` had the change `changes[codes[n]]`. A change has its detail in all of its runs or in none."""

    def __init__(self) -> None:
        self.rows, self.codes = array("i"), array("i")
        self.changes: list[Change] = []  # One that lost its detail can be here several times.
        self._codes: dict[Change, int] = {}  # Of those without a detail.
        self._details: defaultdict[Change, dict[Change, int]] = defaultdict(dict)  # Of the others, by those.
        self._closed: set[Change] = set()  # Some of their runs lost a detail.

    def add(self, row: int, changes: Iterable[Change]) -> None:
        for change in changes:
            self.rows.append(row)
            self.codes.append(self._code(change))

    def extend(self, other: "CauseRows", first_row: int) -> None:
        """Add those of a later chunk of records, whose rows count from this one."""
        codes = np.array(list(map(self._code, other.changes)), np.intc)
        self.rows.frombytes((np.asarray(other.rows) + first_row).tobytes())
        self.codes.frombytes(codes[np.asarray(other.codes)].tobytes())
        for plain in other._closed:
            self._close(plain, keeping=other._details[plain])

    def _code(self, change: Change) -> int:
        if not change.detail:
            change = change if len(self.changes) < MOST_CHANGES or change in self._codes else RARER
            return self._entered(change, self._codes)
        plain = Change(change.kind, change.subject, (), change.rank)
        if len(self.changes) >= MOST_CHANGES and plain not in self._details:
            return self._code(RARER)
        details = self._details[plain]
        if change not in details and plain not in self._closed and len(details) >= MOST_DETAILS:
            runs = np.bincount(self.codes, minlength=len(self.changes))[list(details.values())]
            common = runs > _COMMON * runs.sum()
            self._close(plain, keeping={each for each, kept in zip(details, common, strict=True) if kept})
            details = self._details[plain]
        return self._code(plain) if plain in self._closed and change not in details else self._entered(change, details)

    def _entered(self, change: Change, codes: dict[Change, int]) -> int:
        if (code := codes.setdefault(change, len(self.changes))) == len(self.changes):
            self.changes.append(change)
        return code

    def _close(self, plain: Change, keeping: Container[Change]) -> None:
        for change, code in self._details[plain].items():
            if change not in keeping:
                self.changes[code] = plain
        self._details[plain] = {each: code for each, code in self._details[plain].items() if each in keeping}
        self._closed.add(plain)
