"""A chunk of an experiment's records as columns. It keeps no Python object for a record, only packed numbers."""

import mmap
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import chain
from math import nan
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from shadowlane.actions.traits import traits
from shadowlane.analysis.coding import coded
from shadowlane.analysis.decoding import Distinct, RawSummary, RawTraits, distinct, numbers
from shadowlane.analysis.outputs import Compared, OutputColumns, ReadOutputs
from shadowlane.analysis.pairs import SEVERAL, Fetch, Scores
from shadowlane.analysis.score_columns import score_columns, too_large
from shadowlane.analysis.tag_columns import TagColumns
from shadowlane.analysis.tool_calls import ToolCallColumns
from shadowlane.analysis.words import CODE, MOST_WORDS, NO_WORDS
from shadowlane.record import ToolStep
from shadowlane.scoring.order import record_hash, subject_hash
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints
from shadowlane.store.chunks import Cards
from shadowlane.store.summary import AMOUNTS, UNKNOWN, RunFlags

NO_SUBJECT = hash(None)

_NO_TRAITS = RawTraits(msgspec.Raw(b"{}"), NO_WORDS)
_OUTLINE = attrgetter("action", "side_effect", "risk", "turn", "error")  # All that `traits` reads of a step.


class Chunk:
    """At least one record. Its rows count from 0, and its columns never change, so each reading can share them."""

    def __init__(
        self,
        keys: Sequence[int],
        summaries: Sequence[RawSummary],
        cards: Cards,
        fetch: Fetch,
        by: Collection[str] = (),
        read_ids: Callable[[], dict[int, str]] = dict,
    ) -> None:
        def each(field: str) -> list[Any]:
            return list(map(attrgetter(field), summaries))

        # These have a row for each record.
        runs, subjects, of_inputs = (
            distinct(each("runs"), list[list[RunFlags]]),
            each("subject"),
            [one or _NO_TRAITS for one in each("traits")],
        )
        self.keys: Ints = _own_pages(np.fromiter(keys, np.int64, len(keys)))
        self.sizes = (sizes := np.fromiter(map(len, runs.values), np.int32))[runs.codes]
        self.subjects = _own_pages(np.fromiter(map(hash, subjects), np.int64, len(keys)))
        self.inputs = np.fromiter(each("input"), np.uint32, len(keys))
        self.times = _own_pages(np.array(each("time"), float))
        self.words = _own_pages(np.frombuffer(b"".join(map(attrgetter("words"), of_inputs)), CODE)).reshape(
            -1, MOST_WORDS
        )
        self.uses_tools = np.frombuffer(bytes(each("uses_tools")), np.bool_)
        # Whether the outputs are read. Changed one-word answers are too, so that a cause can name the words.
        words_differ = np.array([any(run.text_change == "word" for run in own) for own in runs.values])
        self.structured = np.fromiter(each("structured"), np.bool_, len(keys)) | words_differ[runs.codes]

        # And these for each run.
        self.runs = int(self.sizes.sum())
        shifts = np.repeat((sizes.cumsum() - sizes)[runs.codes] - self.primary_rows, self.sizes)
        self.flags = coded(list(chain.from_iterable(runs.values))).take(np.arange(self.runs) + shifts)
        amounts = numbers(each("amounts"))
        amounts[(amounts == UNKNOWN) | too_large(amounts)] = nan
        self.amounts = dict(zip(AMOUNTS, map(_compact, amounts.reshape(-1, len(AMOUNTS)).T), strict=True))
        self.scores = dict(self._scores(cards))

        self.tool_calls = ToolCallColumns()
        facts = distinct(list(map(attrgetter("values"), of_inputs)), list[dict[str, str]])
        self.tags = TagColumns(distinct(each("tags"), list[dict[str, str]]), facts, self._read_calls(fetch), by)
        self._subjects, self._read_ids = msgspec.json.encode(subjects), read_ids
        self._outputs: OutputColumns | None = None

    @property
    def primary_rows(self) -> Ints:
        return np.asarray(self.sizes.cumsum() - self.sizes)

    @cached_property
    def hashes(self) -> tuple[Floats, Floats]:
        """Each record's own and its subject's, which give its place in a limited `score`."""
        ids = self._read_ids()  # A record that was erased since its summary was read has none.
        own = [record_hash(ids.get(key, str(key))) for key in self.keys.tolist()]
        subjects = msgspec.json.decode(self._subjects)
        known = {subject: subject_hash(subject) for subject in set(subjects) - {None}}
        return np.array(own), np.array(list(map(known.get, subjects, own)))

    def outputs(self, learnt: OutputColumns, read: ReadOutputs) -> OutputColumns:
        """How the structured outputs compare in the fields of `learnt`. They are read again only for other fields."""
        if self._outputs is None or self._outputs.paths != learnt.paths:
            columns, flags = learnt.emptied(), self._flags()
            for first, outputs in self._read_outputs(read):
                given = primary = None
                for row, (before, after) in enumerate(outputs, first + 1):
                    if before is not given:
                        given, primary = before, columns.data(before)
                    if (own := flags[row]).changed_output is not None:
                        comparison = flags[first].name, flags[first].version, own.name, own.version
                        columns.add(row, comparison, primary, columns.data(after))
            self._outputs = columns
        return self._outputs

    def _flags(self) -> list[RunFlags]:
        flags: list[Any] = self.flags.names
        return list(map(flags.__getitem__, self.flags.codes.tolist()))

    def _scores(self, cards: Cards) -> Iterator[tuple[tuple[str, str], Scores]]:
        flags: list[Any] = self.flags.names
        stopped = np.array([each.stopped for each in flags])[self.flags.codes]
        for judge, (scored, found) in cards.items():
            keys = np.fromiter(scored, np.int64, len(scored))
            at = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
            sizes = np.where(self.keys[at] == keys, self.sizes[at], 0)
            for metric, scores in score_columns(found, self.primary_rows[at], sizes, stopped):
                yield (metric, judge), scores._replace(values=_compact(scores.values))

    def _places(self, records: NDArray[np.bool_]) -> dict[int, tuple[int, int, int]]:
        """By key: the record's own row, its primary's, and its number of runs. `rerun` may have added more since."""
        columns = (np.flatnonzero(records), self.primary_rows[records], self.sizes[records])
        places = zip(*(each.tolist() for each in columns), strict=True)
        return dict(zip(self.keys[records].tolist(), places, strict=True))

    def _read_calls(self, fetch: Fetch) -> Distinct[dict[str, str]]:
        """Adds the tool calls, and returns each record's traits. One that was erased meanwhile has none."""
        codes, found, places = self.uses_tools.astype(np.int32), [_traits([]), {}], self._places(self.uses_tools)
        known: dict[tuple[object, ...], int] = {}
        for key, _, runs in fetch(list(places)):
            at, row, size = places[key]
            self.tool_calls.add(row, runs[0], runs[1:size])
            steps = runs[0].steps or runs[0]._proposals
            if (code := known.setdefault(tuple(map(_OUTLINE, steps)), len(found))) == len(found):
                found.append(_traits(steps))
            codes[at] = code
        self.tool_calls.trim()
        used = np.flatnonzero(np.bincount(codes))
        return Distinct(used.searchsorted(codes).astype(np.int32), [found[code] for code in used])

    def _read_outputs(self, read: ReadOutputs) -> Iterator[tuple[int, Compared]]:
        places = self._places(self.structured)
        for key, outputs in read(list(places)):
            _, row, size = places[key]
            yield row, outputs[: size - 1]


def _traits(steps: Sequence[ToolStep]) -> dict[str, str]:
    return {name: SEVERAL.join(values) for name, values in traits(steps).items() if values}


def _compact(values: Floats) -> NDArray[Any]:
    """In as little memory as holds every value exactly."""
    if np.isnan(values).all():
        return np.broadcast_to(nan, len(values))
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    return _own_pages(narrow if ((narrow == values) | np.isnan(values)).all() else values)


def _own_pages(column: NDArray[Any]) -> NDArray[Any]:
    """A copy that goes back to the system when it is freed. On the heap it would leave a gap too small to use again."""
    if column.nbytes < 2 * mmap.PAGESIZE:
        return column.copy()
    copy = np.frombuffer(mmap.mmap(-1, column.nbytes, access=mmap.ACCESS_COPY), column.dtype)
    copy[:] = column
    return copy
