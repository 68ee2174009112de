"""The blind review queue: which pair each reviewer is given, and on which side the candidate is."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
import sqlalchemy as sa

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.labels import strata
from shadowlane.errors import ShadowlaneError
from shadowlane.gate.label_questions import questions
from shadowlane.record import Record
from shadowlane.stats.clusters import Ints
from shadowlane.store import schema
from shadowlane.store.annotations import Group, Label, Offer, Place, Preference, find, put, scan
from shadowlane.store.dialects import hold
from shadowlane.web.cache import CachedExperiment
from shadowlane.web.filters import FilterColumns

Choice = Literal["left_better", "right_better", "both_fine", "both_wrong"]

HELD_FOR = timedelta(minutes=15)  # After that, a pair that was opened and left goes to whoever asks next.
_RENEWED_AFTER = timedelta(minutes=1)


class Progress(NamedTuple):
    labelled: dict[Group, int]  # The labels that count.
    done: set[Place]  # The pairs that need no label.
    open: dict[Place, Offer]  # Those that were shown and need one.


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
        # These go through every pair, so each is worked out again only once the comparison or its review has changed.
        self.questions = lru_cache(1)(questions)
        self.to_clear = lru_cache(1)(_to_clear)
        self._strata = lru_cache(1)(strata)

    def progress(self, now: ComparisonData) -> Progress:
        """By the annotations that `now` has."""
        parts, done = self._strata(now), set(now.annotations.labels)
        for group, part in parts.items():  # A label may be on another trial than the one that is offered now.
            at = part.members.searchsorted(list(part.preferences))
            done.update(zip(self._keys[group][at].tolist(), self._positions[group][at].tolist(), strict=True))
        offers = scan(self._sql, self._experiment, Offer)
        waiting = {place: offer for place, offer in offers if place not in done and self.group(place)}
        return Progress({group: len(part.preferences) for group, part in parts.items()}, done, waiting)

    def draw(self, progress: Progress, reviewer: str, *, take_over: bool = False) -> tuple[Place, Offer] | None:
        """The pair that this reviewer holds, or else one that was left, or else the next that nobody has had.

        With `take_over`, and only if there is no such pair, it is one that somebody else holds.
        """
        now = datetime.now(UTC)
        opened = sorted(progress.open, key=lambda place: progress.open[place].held)
        own = [place for place in reversed(opened) if progress.open[place].holder == reviewer]
        if own and now - progress.open[own[0]].held < _RENEWED_AFTER:
            return own[0], progress.open[own[0]]

        def choose(connection: sa.Connection) -> tuple[Place, Offer] | None:
            """`progress` may be behind another server's, so the store has the last word on each pair."""
            fresh = (place for place in self._in_order() if place not in progress.done)
            free = ((place, False) for place in chain(own, opened, fresh))
            for place, forced in chain(free, ((place, True) for place in opened if take_over)):
                if place in find(connection, Label, place[:1]):
                    continue
                offer = find(connection, Offer, place[:1]).get(place)
                if offer and offer.holder == reviewer:
                    return place, offer.replace(held=now)
                if offer is None or forced or now - offer.held > HELD_FOR:
                    return place, Offer(drawn=offer.drawn if offer else now, holder=reviewer, held=now)
            return None

        def write(connection: sa.Connection) -> tuple[Place, Offer] | None:
            hold(connection, "review")
            if chosen := choose(connection):
                put(connection, self._experiment, [chosen])
            return chosen

        database = self._sql.database
        seen, header = database.read(lambda connection: (choose(connection), schema.header(connection, database.name)))
        # A write would upgrade an older store, and so lock out a service that still runs the older release.
        if seen is None or header.version < schema.current_version():
            return seen
        try:
            return database.write(write)
        except ShadowlaneError:  # The store may be read-only. Saving a label will say so.
            return seen

    def swapped(self, place: Place) -> bool:
        """Whether the candidate is on the left. The store's secret decides, so no page can give it away."""
        return int(self._sql.database.encryption.digest(f"sides {place}"), 16) % 2 == 1

    def seal(self, record: Record, place: Place) -> str:
        """Stands for what a form showed. In a store that has replaced this one, its place may hold something else."""
        runs = [(run.name, run.version, run.trial) for run in record.runs[place[1] : place[1] + 1]]
        return self._sql.database.encryption.digest(f"form {record.id} {runs} {self.swapped(place)}")

    def preference(self, place: Place, choice: Choice) -> Preference:
        if choice == "left_better" or choice == "right_better":
            return "candidate_better" if (choice == "left_better") == self.swapped(place) else "primary_better"
        return choice

    def chance(self, progress: Progress, place: Place, group: Group) -> float:
        """Every unsafe pair is offered. Of the others, the queue has come this far into a random order."""
        drawn = progress.labelled[group] + sum(self.group(each) == group for each in {place, *progress.open})
        return 1.0 if group == "unsafe" else min(1.0, drawn / self.sizes[group])

    def group(self, place: Place) -> Group | None:
        for group, keys in self._keys.items():
            at = keys.searchsorted(place[0])
            if at < len(keys) and (keys[at], self._positions[group][at]) == place:
                return group
        return None

    def _in_order(self) -> Iterator[Place]:
        for group, order in self._orders.items():
            for at in order:
                yield int(self._keys[group][at]), int(self._positions[group][at])


def _to_clear(now: ComparisonData) -> int:
    return int(now.pairs.any_trial(now.pairs.in_class("unsafe") & ~now.review.cleared_runs).sum())


def _scrambled(keys: Ints, seed: int) -> Ints:
    """SplitMix64: a key's place in the order depends on that key alone."""
    mixed = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed.astype(np.int64)
