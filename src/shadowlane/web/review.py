"""The blind review queue, and what a reviewer stores."""

from datetime import UTC, datetime
from typing import Literal, NamedTuple

import numpy as np
import sqlalchemy as sa

from shadowlane.errors import ShadowlaneError
from shadowlane.feedback.references import with_reference
from shadowlane.record import Record
from shadowlane.stats.clusters import Ints
from shadowlane.store import schema
from shadowlane.store.annotations import Group, Label, Place, Preference, find, put, remove, scan
from shadowlane.store.dialects import hold
from shadowlane.store.sql import SqlStore, find_rows, replace_rows
from shadowlane.web.cache import CachedExperiment
from shadowlane.web.filters import FilterColumns

Choice = Literal["left_better", "right_better", "both_fine", "both_wrong"]


class Progress(NamedTuple):
    next: Place | None
    labelled: dict[Group, int]


class Queue:
    """The pairs to label: the unsafe ones, then the others, each in a random order that new records slot into."""

    def __init__(self, cached: CachedExperiment, columns: FilterColumns) -> None:
        self._sql, self._experiment, pairs = cached.sql, cached.experiment, columns.pairs
        seed = self._sql.database.encryption.digest(f"queue {self._experiment}")
        self._keys: dict[Group, Ints] = {}
        self._positions: dict[Group, Ints] = {}
        for group, mask in columns.groups.items():
            self._keys[group] = columns.keys[mask]
            self._positions[group] = pairs.positions[columns.data.review.offered_rows[mask]].astype(np.int64)
        self._orders = {group: np.argsort(_scrambled(keys, int(seed[:16], 16))) for group, keys in self._keys.items()}
        self.sizes = {group: len(keys) for group, keys in self._keys.items()}

    def progress(self) -> Progress:
        done = {place for place, _ in scan(self._sql, self._experiment, Label)}
        found = [self._group(place) for place in done]
        labelled = {group: found.count(group) for group in self._keys}
        waiting = (
            (int(self._keys[group][at]), int(self._positions[group][at]))
            for group, order in self._orders.items()
            for at in order
        )
        # One that was erased since the experiment was read is passed over.
        there = (place for place in waiting if place not in done and any(self._sql.bodies_at(place[:1])))
        return Progress(next(there, None), labelled)

    def swapped(self, place: Place) -> bool:
        """Whether the candidate is on the left. The store's secret decides, so no page can give it away."""
        return int(self._sql.database.encryption.digest(f"sides {place}"), 16) % 2 == 1

    def seal(self, record: Record, position: int, swapped: bool) -> str:
        """Stands for what a form showed. In a store that has replaced this one, its place may hold something else."""
        runs = [(run.name, run.version, run.trial) for run in record.runs[position : position + 1]]
        return self._sql.database.encryption.digest(f"form {record.id} {runs} {swapped}")

    def label(self, place: Place, seal: str | None, choice: Choice, note: str | None, reference: str | None) -> None:
        if (group := self._group(place)) is None:
            raise ShadowlaneError("That pair is no longer in the queue, so nothing was saved.")
        preference: Preference
        swapped = self.swapped(place)
        if choice == "left_better" or choice == "right_better":
            preference = "candidate_better" if (choice == "left_better") == swapped else "primary_better"
        else:
            preference = choice
        # Every unsafe pair is offered. Of the others, the queue has come this far into a random order.
        chance = 1.0 if group == "unsafe" else min(1.0, (self.progress().labelled[group] + 1) / self.sizes[group])
        label = Label(
            preference=preference, group=group, chance=chance, time=datetime.now(UTC), note=note, reference=reference
        )

        def write(connection: sa.Connection) -> None:
            hold(connection, "review")
            if place in find(connection, Label, place[:1]):
                raise ShadowlaneError("That pair has a label already, which was kept. Undo it to give another.")
            if (row := find_rows(connection, schema.records.c.key == place[0]).get(place[0])) is None:
                raise ShadowlaneError("That record has been erased, so nothing was saved.")
            stored = row.decoded()
            if seal not in (None, self.seal(stored.record, place[1], swapped)):
                raise ShadowlaneError("The store was replaced after that pair was shown, so nothing was saved.")
            if reference:
                replace_rows(connection, {place[0]: with_reference(stored, reference)})
            replaced = stored.record.reference if reference else None
            put(connection, self._experiment, [(place, label.replace(replaced_reference=replaced))])

        self._sql.database.write(write)

    def _group(self, place: Place) -> Group | None:
        for group, keys in self._keys.items():
            at = keys.searchsorted(place[0])
            if at < len(keys) and (keys[at], self._positions[group][at]) == place:
                return group
        return None


def undo_label(sql: SqlStore, place: Place) -> None:
    """With the reference that it saved, unless another has replaced that since."""

    def write(connection: sa.Connection) -> None:
        hold(connection, "review")
        if (label := find(connection, Label, place[:1]).get(place)) is None:
            return
        for key, row in find_rows(connection, schema.records.c.key == place[0]).items():
            if label.reference and (stored := row.decoded()).record.reference == label.reference:
                replace_rows(connection, {key: with_reference(stored, label.replaced_reference)})
        remove(connection, Label, place)

    sql.database.write(write)


def _scrambled(keys: Ints, seed: int) -> Ints:
    """SplitMix64: a key's place in the order depends on that key alone."""
    mixed = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed.astype(np.int64)
