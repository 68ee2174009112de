"""Where each pair stands for review, as one value for each record. The report counts these, and the pages list them."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import cached_property

import numpy as np

from shadowlane.analysis.annotations import Annotations
from shadowlane.analysis.pairs import Mask, Pairs
from shadowlane.diffing.diff import RISK_CLASSES
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints, looked_up
from shadowlane.store.annotations import Group, Label, Place

_REVIEW = RISK_CLASSES.index("review")


def disagreeing_runs(pairs: Pairs) -> Mask:
    """Those that differ in what blind review shows. It shows no attempt at an effect, which only a candidate has."""
    other_calls = (pairs.tool_calls["risk_class"] >= _REVIEW) & (pairs.tool_calls["only_effect"] == 0)
    return np.asarray(other_calls | (pairs.candidate.changed_output == 1))


def groups(pairs: Pairs) -> dict[Group, Mask]:
    """The disagreements, in the order in which the queue offers them."""
    unsafe, disagree = pairs.any_trial(pairs.in_class("unsafe")), pairs.any_trial(disagreeing_runs(pairs))
    return {"unsafe": disagree & unsafe, "other": disagree & ~unsafe}


def offered_rows(pairs: Pairs) -> Ints:
    """For each record, the first trial that disagrees and is unsafe, the first that disagrees, or else -1."""
    found, disagree = np.full(len(pairs.first_trials), -1), disagreeing_runs(pairs)
    for runs in (disagree, disagree & pairs.in_class("unsafe")):
        rows = np.flatnonzero(runs)
        keys, first = np.unique(pairs.keys[rows], return_index=True)
        found[pairs.by_record.codes.searchsorted(keys)] = rows[first]
    return found


def agreement(pairs: Pairs) -> dict[str, Mask]:
    """The two agree if, in every trial, they make the same writes or, where neither writes, give the same output."""
    worst = pairs.worst_trial("risk_class")
    differed = (worst >= _REVIEW) | pairs.any_trial(disagreeing_runs(pairs) & (pairs.tool_calls["wrote"] == 0))
    unknown = ~differed & (worst == RISK_CLASSES.index("incomplete"))
    return {"agreed": ~(differed | unknown), "differed": differed, "unknown": unknown}


def rows_at(pairs: Pairs, places: Iterable[Place]) -> dict[Place, int]:
    """The row of each of these runs that belongs to this comparison."""
    found = {}
    for key, position in places:
        for row in range(*pairs.keys.searchsorted([key, key + 1])):
            if pairs.positions[row] == position:
                found[key, position] = row
    return found


class ReviewState:
    """The labels, clearances and outcomes that belong to one comparison's pairs."""

    def __init__(self, pairs: Pairs, annotations: Annotations) -> None:
        self._pairs, self._annotations = pairs, annotations

    @cached_property
    def offered_rows(self) -> Ints:
        return offered_rows(self._pairs)

    @cached_property
    def disagreeing(self) -> Mask:
        return disagreeing_runs(self._pairs)

    @cached_property
    def drawn(self) -> dict[int, datetime]:
        """By the record's index: when the queue first showed it."""
        pairs, offers = self._pairs, self._annotations.offers
        rows = rows_at(pairs, offers).items()
        return {int(pairs.by_record.codes.searchsorted(pairs.keys[row])): offers[place].drawn for place, row in rows}

    @cached_property
    def labelled_rows(self) -> dict[int, int]:
        """By the record's index. Of two trials that have a label, one that disagrees stands, and then the earlier."""
        pairs = self._pairs
        rows = sorted(rows_at(pairs, self._annotations.labels).values(), key=lambda row: (self.disagreeing[row], -row))
        return {int(pairs.by_record.codes.searchsorted(pairs.keys[row])): row for row in rows}

    @cached_property
    def labels(self) -> dict[int, Label]:
        """By the record's index."""
        labels, keys, positions = self._annotations.labels, self._pairs.keys, self._pairs.positions
        return {at: labels[int(keys[row]), int(positions[row])] for at, row in self.labelled_rows.items()}

    @cached_property
    def cleared_runs(self) -> Mask:
        cleared = np.zeros(len(self._pairs.keys), bool)
        cleared[list(rows_at(self._pairs, self._annotations.cleared).values())] = True
        return cleared & self._pairs.in_class("unsafe")

    @cached_property
    def cleared(self) -> Mask:
        """Unsafe pairs in which every unsafe trial is cleared."""
        pairs = self._pairs
        return pairs.any_trial(self.cleared_runs) & ~pairs.any_trial(pairs.in_class("unsafe") & ~self.cleared_runs)

    def after_clearing(self) -> Pairs:
        """The pairs, with each cleared run in the class review."""
        classes = np.where(self.cleared_runs, _REVIEW, self._pairs.tool_calls["risk_class"])
        return replace(self._pairs, tool_calls=self._pairs.tool_calls | {"risk_class": classes})

    def outcome(self, name: str) -> Floats:
        """1, 0, or NaN for unknown."""
        codes, known = self._pairs.by_record.codes, self._annotations.outcomes.get(name)
        return looked_up(codes, *known) if known else np.full(len(codes), np.nan)
