"""The changes that the passes over tool calls and outputs find. Each leaves two numbers, and no object."""

from array import array
from collections import Counter
from collections.abc import Iterable

from shadowlane.diffing.changes import Change

MOST_DETAILS = 300  # Of one tool or field. Any further ones are counted without their detail.
MOST_CHANGES = 10_000  # Names can be data too. Any further changes are counted by their kind alone.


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

    def code(self, change: Change) -> int:
        if (code := self.changes.get(change)) is not None:
            return code
        full = len(self.changes) >= MOST_CHANGES
        if change.detail and (full or self._details[change[:2]] >= MOST_DETAILS):
            return self.code(Change(*change[:2]))
        if full and change.subject:
            return self.code(Change(change.kind, "*")) if change.subject != "*" else self._new(change)
        return self._new(change)

    def _new(self, change: Change) -> int:
        self._details[change[:2]] += bool(change.detail)
        return self.changes.setdefault(change, len(self.changes))
