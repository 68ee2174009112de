"""The changes that the passes over tool calls and outputs find. Each leaves two numbers, and no object."""

from array import array
from collections import Counter
from collections.abc import Iterable

import numpy as np

from shadowlane.diffing.changes import Change

# Of one tool or field, and of all. Any further changes are counted without their detail.
MOST_DETAILS, MOST_CHANGES = 150, 30_000
RARER = Change("rarer")  # Stands for the changes that there is no room for.

_MOST_FURTHER = 5000  # The names of tools can be data too.


class CauseRows:
    """The run `rows[n]` had the change whose code is `codes[n]`. A run can have any number of them."""

    def __init__(self) -> None:
        self.rows, self.codes = array("i"), array("i")
        self.changes: dict[Change, int] = {}  # With their codes, which count from 0.
        self._details: Counter[tuple[str, str]] = Counter()

    def add(self, row: int, changes: Iterable[Change]) -> None:
        for change in changes:
            self.rows.append(row)
            self.codes.append(self.code(change))

    def extend(self, other: "CauseRows", first_row: int) -> None:
        """Add those of a later chunk of records, whose rows count from this one."""
        self.rows.frombytes((np.asarray(other.rows) + first_row).tobytes())
        self.codes.frombytes(np.array(list(map(self.code, other.changes)), np.intc)[np.asarray(other.codes)].tobytes())

    def code(self, change: Change) -> int:
        if (code := self.changes.get(change)) is not None:
            return code
        kind, subject, detail = change
        if detail:
            if len(self.changes) >= MOST_CHANGES or self._details[kind, subject] >= MOST_DETAILS:
                return self.code(Change(kind, subject))
            self._details[kind, subject] += 1
        elif len(self.changes) >= MOST_CHANGES + _MOST_FURTHER:
            change = RARER
        return self.changes.setdefault(change, len(self.changes))
