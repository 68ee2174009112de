"""Withdraws the scores that release 0.1 gave to a stream's events as they stood, which say nothing of its answer.

A provider's stream is now scored by its reply, under the same judges' names. So a record that holds one loses those
scores once, and is then marked. An export carries the mark.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Self

from shadowlane.llm.wire.framing import is_framed, unframed
from shadowlane.record import Record, Run
from shadowlane.scoring.judge import REFERENCE_METRICS
from shadowlane.store.scores import FIRST_JUDGES, LONGER, NOT_DRAWN, PAIRWISE, SPLIT, STREAMS_READ
from shadowlane.store.sql import SqlStore, Stored

_LATER_JUDGES = ("rubric/", PAIRWISE)  # These never read a provider's events as the answer.
_OUR_JUDGES = (*FIRST_JUDGES, *_LATER_JUDGES)
_NOT_JUDGED = {"framed", "failed", "stopped", NOT_DRAWN}


class Streams(NamedTuple):
    """The positions of the runs whose scores may be of events."""

    framed: set[int]
    unread: set[int]  # A provider's events, in a record without the mark.

    @classmethod
    def among(cls, runs: Mapping[int, Run], *, is_marked: bool) -> Self:
        framed = {at for at, run in runs.items() if is_framed(run)}
        unread = {at for at, run in runs.items() if not (is_marked or unframed(run.output) is run.output)}
        return cls(framed, unread - framed)

    def kept(self, judge: str, at: int, entry: Mapping[str, float | str]) -> dict[str, float | str]:
        """What stays of a judge's results for the run at a position."""
        stale = self.framed if judge.startswith(_LATER_JUDGES) else self.framed | self.unread
        is_stale = judge.startswith(_OUR_JUDGES) and (at in stale or (judge.startswith(PAIRWISE) and 0 in stale))
        return _not_of_the_answer(entry) if is_stale else dict(entry)


class CurrentStore(SqlStore):
    """A store whose records lose their stale scores as they are read: every judge's, and not only the one at work."""

    def __init__(self, sql: SqlStore) -> None:
        self.database = sql.database
        self._withdrawn = Counter[str]()  # By judge.

    def bodies(self, experiment: str, *, until: int | None = None) -> Iterator[Stored[Record]]:
        return map(self._current, super().bodies(experiment, until=until))

    def stored_at(self, keys: Iterable[int]) -> Iterator[Stored[Record]]:
        return map(self._current, super().stored_at(keys))

    def messages(self) -> Iterator[str]:
        for judge, count in sorted(self._withdrawn.items()):
            yield (
                f"Withdrew the scores of {judge} for streamed outputs ({count:,}), because they may be scores of the "
                "events and not of the answer. That judge scores those runs afresh, where it can find the answer."
            )

    def _current(self, stored: Stored[Record]) -> Stored[Record]:
        streams = Streams.among(dict(enumerate(stored.value.runs)), is_marked=STREAMS_READ in stored.scores_by_judge)
        if not any(streams):
            return stored
        changes = {}
        for judge, entries in stored.scores_by_judge.items():
            if (kept := [streams.kept(judge, at, entry) for at, entry in enumerate(entries)]) != entries:
                changes[judge] = kept
        if streams.unread:
            changes[STREAMS_READ] = [{}]  # Last, so that an interrupted command leaves no mark beside a stale score.
        for judge, entries in changes.items():
            self.save_scores(judge, {stored.key: entries})
            self._withdrawn += Counter({judge: _scores_in(stored.scores_by_judge.get(judge, [])) - _scores_in(entries)})
        return stored._replace(scores_by_judge=stored.scores_by_judge | changes)


def _not_of_the_answer(entry: Mapping[str, float | str]) -> dict[str, float | str]:
    """The results that hold whatever the answer is. The contexts are judged against the reference alone."""
    return {
        metric: result
        for metric, result in entry.items()
        if (result in _NOT_JUDGED if isinstance(result, str) else metric in REFERENCE_METRICS)
    }


def _scores_in(entries: Iterable[Mapping[str, float | str]]) -> int:
    results = (each for entry in entries for each in entry.items())
    return sum(not (isinstance(result, str) or metric.endswith((SPLIT, LONGER))) for metric, result in results)
