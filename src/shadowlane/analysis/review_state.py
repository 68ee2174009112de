"""Where each pair stands for review, as one value for each record. The report counts these, and the pages list them."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from shadowlane.analysis.annotated import Annotated
from shadowlane.analysis.pairs import Mask, Pairs
from shadowlane.diffing.diff import RISK_CLASSES
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints, looked_up
from shadowlane.store.annotations import Group, Label, Place

_REVIEW, _UNSAFE = RISK_CLASSES.index("review"), RISK_CLASSES.index("unsafe")


def any_trial(pairs: Pairs, by_run: Mask) -> Mask:
    return np.logical_or.reduceat(by_run, pairs.first_trials)


def worst_class(pairs: Pairs) -> Ints:
    """An index into RISK_CLASSES."""
    return np.maximum.reduceat(pairs.conduct["risk_class"], pairs.first_trials).astype(np.int8)


def unsafe_runs(pairs: Pairs) -> Mask:
    return np.asarray(pairs.conduct["risk_class"] == _UNSAFE)


def disagreeing_runs(pairs: Pairs) -> Mask:
    return np.asarray((pairs.conduct["risk_class"] >= _REVIEW) | (pairs.conduct["changed_output"] == 1))


def groups(pairs: Pairs) -> dict[Group, Mask]:
    """The disagreements, in the order in which the queue offers them."""
    unsafe = any_trial(pairs, unsafe_runs(pairs))
    return {"unsafe": unsafe, "other": any_trial(pairs, disagreeing_runs(pairs)) & ~unsafe}


def agreement(pairs: Pairs) -> dict[str, Mask]:
    """The two agree if, in every trial, they make the same writes or, where neither writes, give the same output."""
    worst = worst_class(pairs)
    differed = (worst >= _REVIEW) | any_trial(pairs, disagreeing_runs(pairs) & (pairs.conduct["wrote"] == 0))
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
    def __init__(self, pairs: Pairs, annotated: Annotated) -> None:
        self._pairs, self._annotated = pairs, annotated

    @cached_property
    def labelled_rows(self) -> dict[int, int]:
        """By the record's index. Of two trials that have a label, the earlier stands."""
        pairs = self._pairs
        rows = sorted(rows_at(pairs, self._annotated.labels).values(), reverse=True)
        return {int(pairs.by_record.codes.searchsorted(pairs.keys[row])): row for row in rows}

    @cached_property
    def labels(self) -> dict[int, Label]:
        """By the record's index."""
        labels, keys, positions = self._annotated.labels, self._pairs.keys, self._pairs.positions
        return {at: labels[int(keys[row]), int(positions[row])] for at, row in self.labelled_rows.items()}

    @cached_property
    def cleared_runs(self) -> Mask:
        cleared = np.zeros(len(self._pairs.keys), bool)
        cleared[list(rows_at(self._pairs, self._annotated.cleared).values())] = True
        return cleared & unsafe_runs(self._pairs)

    @cached_property
    def cleared(self) -> Mask:
        """Unsafe pairs in which every unsafe trial is cleared."""
        pairs = self._pairs
        return any_trial(pairs, self.cleared_runs) & ~any_trial(pairs, unsafe_runs(pairs) & ~self.cleared_runs)

    def after_clearing(self) -> Pairs:
        """The pairs, with each cleared run in the class review."""
        conduct = self._pairs.conduct
        classes = np.where(self.cleared_runs, _REVIEW, conduct["risk_class"])
        return replace(self._pairs, conduct=conduct | {"risk_class": classes})

    @property
    def outcome_names(self) -> list[str]:
        return list(self._annotated.outcomes)

    def outcome(self, name: str) -> Floats:
        """1, 0, or NaN for unknown."""
        codes, known = self._pairs.by_record.codes, self._annotated.outcomes.get(name)
        return looked_up(codes, *known) if known else np.full(len(codes), np.nan)
