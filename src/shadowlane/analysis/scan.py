"""Joining the chunks of an experiment's records into the pairs of each comparison."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from math import nan
from operator import attrgetter
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from shadowlane.analysis.chunk import NO_SUBJECT, Chunk
from shadowlane.analysis.coding import coded, joined
from shadowlane.analysis.outputs import OutputColumns, ReadOutputs, sampled
from shadowlane.analysis.pairs import Coded, Mask, Pairs, Runs, Variant, taken
from shadowlane.analysis.score_columns import joined_scores
from shadowlane.analysis.tag_columns import joined_tags
from shadowlane.analysis.tool_calls import ToolCallColumns
from shadowlane.analysis.words import Words
from shadowlane.diffing.fields import Seen
from shadowlane.record import Evidence
from shadowlane.scoring.order import ranks
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints
from shadowlane.store.sql import pages
from shadowlane.store.summary import AMOUNTS

_EVIDENCE = list(get_args(Evidence))


class _Comparison(NamedTuple):
    """Where the pairs of one comparison are."""

    primary: Variant
    candidate: Variant
    newest: bool
    unpaired: int
    rows: Ints  # Of the candidate's runs.
    at: Ints  # The record of each.


class Scan:
    """Every run of one or more chunks. A column is joined only while it is shared out, which keeps the peak low."""

    def __init__(
        self,
        chunks: Sequence[Chunk],
        by: Sequence[str] = (),
        outputs: OutputColumns | None = None,
        read_outputs: ReadOutputs = lambda _: (),
    ) -> None:
        """The tags in `by` are kept however many there are. `outputs` are empty, and get the structured outputs."""
        self._chunks, self.outputs = chunks, outputs or OutputColumns()
        self._first_rows = np.cumsum([0, *(chunk.runs for chunk in chunks)]).tolist()[:-1]
        self._keys, self._sizes, self._inputs = map(self._joined, ("keys", "sizes", "inputs"))
        self._primary_rows: Ints = self._sizes.cumsum() - self._sizes
        self._codes, flags = joined(chunk.flags for chunk in chunks)
        self._flags: list[Any] = flags
        self._clusters = _clusters(self._keys, self._joined("subjects"))
        self._unfinished = self._flag(lambda each: each.failed or each.stopped, np.bool_, self._codes)
        self._changed = self._flag(attrgetter("changed_output"), np.float32, self._codes)
        self._compare_outputs(self._joined("structured"), read_outputs)
        self.tags, self.other_tags, self._asked_only = joined_tags([chunk.tags for chunk in chunks], by)

    def pairs(self, preferred_judge: str | None, is_shown: Callable[[str], bool] = lambda judge: True) -> list[Pairs]:
        """The pairs of each comparison, in the order of their first appearance."""
        comparisons, calls = list(self._comparisons()), ToolCallColumns()
        for chunk, first_row in zip(self._chunks, self._first_rows, strict=True):
            calls.extend(chunk.tool_calls, first_row)
        # A record with calls that was erased since its summary was read stays incomplete.
        incomplete = self._unfinished[self._primary_rows] | self._joined("uses_tools")
        times, words, found = self._joined("times"), self._joined("words"), []
        runs = self._runs([rows for each in comparisons for rows in (self._primary_rows[each.at], each.rows)], is_shown)
        for (primary, candidate, newest, unpaired, rows, at), before, after in zip(
            comparisons, runs[::2], runs[1::2], strict=True
        ):
            once = np.diff(at, prepend=-1) > 0
            # Where each record has one pair, as is usual, the records' columns need no copy.
            own: Any = slice(None) if len(at) == len(self._keys) and once.all() else at
            codes, primary_rows = self._codes[rows], self._primary_rows[own]
            found.append(
                Pairs(
                    primary_variant=primary,
                    candidate_variant=candidate,
                    control=bool(self._flag(attrgetter("control"), np.bool_, codes).all()),
                    newest=newest,
                    unpaired=unpaired,
                    commonest_input=_commonest_share(self._inputs[own][once]),
                    rows=rows,
                    keys=self._keys[own],
                    positions=(rows - primary_rows).astype(np.int32),
                    clusters=self._clusters[own],
                    primary=before,
                    candidate=after,
                    evidence=Coded(self._flag(_evidence, np.int32, codes), _EVIDENCE),
                    lacked=self._texts("lacked", codes),
                    removed=self._texts("removed", codes),
                    error_types=self._texts("error_type", codes),
                    primary_error_types=self._texts("error_type", self._codes[primary_rows]),
                    text_changes=self._texts("text_change", codes),
                    context_changes=self._texts("context_change", codes),
                    has_reference=self._flag(attrgetter("has_reference"), np.float32, codes),
                    tool_calls=calls.columns(rows, self._unfinished[rows] | incomplete[own]),
                    tool_counts=calls.counts[*primary, *candidate],
                    outputs=self.outputs,
                    preferred_judge=preferred_judge,
                    tags={name: labels.take(own) for name, labels in self.tags.items()},
                    times=times[own],
                    asked_only=self._asked_only,
                    words=Words(words, at),
                ).sampled(self._ranks)
            )
        return found

    def _comparisons(self) -> Iterator[_Comparison]:
        of_flags = coded([Variant(each.name, each.version) for each in self._flags])
        names: list[Any] = of_flags.names
        is_candidate = np.ones(len(self._codes), bool)
        is_candidate[self._primary_rows] = False
        rows, record = np.flatnonzero(is_candidate), np.repeat(np.arange(len(self._keys)), self._sizes - 1)
        variant, of_primary = (of_flags.codes[self._codes[each]] for each in (rows, self._primary_rows))
        comparison = of_primary[record].astype(np.int64) * len(names) + variant
        newest = _newest(names, variant, record)
        for code in comparison[_first_appearances(comparison)].tolist():
            own, at = rows[chosen := comparison == code], record[chosen]
            if (at[1:] == at[:-1]).any():
                own = own[np.lexsort((self._flag(attrgetter("trial"), np.int64, self._codes[own]), at))]
            primary, candidate = (names[each] for each in divmod(code, len(names)))
            # A live candidate was not there for older records, and another version of it may have had a record in
            # its place. A version that shares a record with another is a rerun, which should have had them all.
            others = record[np.array([each.name == candidate.name and each != candidate for each in names])[variant]]
            lacking = of_primary == names.index(primary)
            lacking[at] = False
            if not np.isin(others, at, kind="table").any():
                lacking[others] = False
            imported = self._flag(lambda each: each.evidence == "imported", np.bool_, self._codes[own]).any()
            unpaired = int(np.count_nonzero(lacking[0 if imported else at[0] :]))
            yield _Comparison(primary, candidate, candidate in newest, unpaired, own, at)

    def _runs(self, selections: Sequence[Ints], is_shown: Callable[[str], bool]) -> list[Runs]:
        """The runs in each selection of rows."""
        found: list[dict[str, Any]] = []
        for rows in selections:
            codes = self._codes[rows]
            found.append({"scores": {}, "changed_output": self._changed[rows]})
            found[-1]["changed_contexts"] = self._flag(attrgetter("changed_contexts"), np.float32, codes)
            for name in ("failed", "stopped", "altered", "saw_redacted"):
                found[-1][name] = self._flag(attrgetter(name), np.bool_, codes)
        for name in AMOUNTS:
            parts = [chunk.amounts[name] for chunk in self._chunks]
            unknown = all(part.strides == (0,) and np.isnan(part[0]) for part in parts)
            amounts = np.broadcast_to(nan, len(self._codes)) if unknown else np.concatenate(parts, dtype=float)
            for columns, rows in zip(found, selections, strict=True):
                columns[name] = taken(amounts, rows)
        sizes = [chunk.runs for chunk in self._chunks]
        for key in sorted({key for chunk in self._chunks for key in chunk.scores}):
            if is_shown(key[1]):
                scores = joined_scores([chunk.scores.get(key) for chunk in self._chunks], sizes)
                for columns, rows in zip(found, selections, strict=True):
                    columns["scores"][key] = scores.take(rows)
        return [Runs(**columns) for columns in found]

    def _joined(self, column: str) -> NDArray[Any]:
        return np.concatenate([getattr(chunk, column) for chunk in self._chunks])

    def _flag(self, of: Callable[[Any], Any], dtype: type[np.generic], codes: NDArray[Any]) -> NDArray[Any]:
        """A value for each of these runs, from one for each distinct `RunFlags`. None becomes NaN."""
        return _spread(np.array(list(map(of, self._flags)), dtype), codes)

    def _texts(self, flag: str, codes: NDArray[Any]) -> Coded:
        of_flags, names = coded([getattr(each, flag) or None for each in self._flags])
        return Coded(_spread(of_flags.astype(np.int32), codes), names)

    def _ranks(self, keys: Ints) -> Floats:
        at = self._keys.searchsorted(keys)
        return ranks(*(hashes[at] for hashes in self._hashes))

    @cached_property
    def _hashes(self) -> list[Floats]:
        return list(map(np.concatenate, zip(*(chunk.hashes for chunk in self._chunks), strict=True)))

    def _compare_outputs(self, structured: Mask, read: ReadOutputs) -> None:
        """These records' summaries compared their outputs letter for letter, and without the paths to ignore."""
        if not len(records := np.flatnonzero(structured)):
            return
        self.outputs.learn(self._seen(records[sampled(len(records))].tolist(), read))
        for chunk, first_row in zip(self._chunks, self._first_rows, strict=True):
            self.outputs.extend(chunk.outputs(self.outputs, read), first_row)
        # A record that was erased since its summary was read stays unknown.
        self._changed = np.where(np.repeat(structured, self._sizes), np.float32(nan), self._changed)
        self._changed[np.asarray(self.outputs.rows)] = self.outputs.changed

    def _seen(self, records: Iterable[int], read: ReadOutputs) -> Iterator[Seen]:
        anonymous = self._joined("subjects") == NO_SUBJECT
        for page in pages(records, 10):
            places = dict(zip(self._keys[page].tolist(), page, strict=True))
            for key, outputs in read(list(places)):
                at = places[key]
                first, whose = self._primary_rows[at], (int(self._clusters[at]), int(self._inputs[at]) or -key)
                for own, pair in enumerate(outputs[: self._sizes[at] - 1], first + 1):
                    for row, output in zip((first, own), pair, strict=True):
                        if not self._unfinished[row]:
                            yield Seen(output, *whose, bool(anonymous[at]))


def _evidence(flags: Any) -> int:
    return _EVIDENCE.index(flags.evidence or "none")


def _spread(table: NDArray[Any], codes: NDArray[Any]) -> NDArray[Any]:
    """`table[codes]`, which takes no memory if the table has one value."""
    # Masks are small, and faster to combine if they are real.
    if table.dtype != np.bool_ and len(np.unique(table)) == 1:
        return np.broadcast_to(table[0], len(codes))
    return table.take(codes) if table.any() else np.zeros(len(codes), table.dtype)


def _clusters(keys: Ints, subjects: Ints) -> Ints:
    """A cluster's code is the key of its first record. A record without a subject is a cluster of its own."""
    clusters, named = keys.copy(), np.flatnonzero(subjects != NO_SUBJECT)
    if len(named):
        named = named[np.argsort(subjects[named])]
        in_order = subjects[named]
        starts = np.flatnonzero(np.append(True, in_order[1:] != in_order[:-1]))
        clusters[named] = np.repeat(keys[np.minimum.reduceat(named, starts)], np.diff(starts, append=len(named)))
    return clusters


def _first_appearances(codes: NDArray[Any]) -> Ints:
    """The first row of each code, in ascending order."""
    changes = np.flatnonzero(np.diff(codes, prepend=-1))
    return np.sort(changes[np.unique(codes[changes], return_index=True)[1]])


def _newest(names: Sequence[Variant], variants: NDArray[Any], records: Ints) -> set[Variant]:
    """Each candidate's version that came last, from the variant and the record of every candidate's run in turn.

    A version that first appears later is newer, unless a rerun has added another version after it in that record.
    """
    newest: dict[str, int] = {}
    for first in _first_appearances(variants):
        name, code = names[variants[first]].name, int(variants[first])
        added_after = variants[first : records.searchsorted(records[first], "right")]
        if name not in newest or newest[name] not in added_after:
            newest[name] = code
    return {names[code] for code in newest.values()}


def _commonest_share(inputs: NDArray[Any]) -> float:
    return int(np.unique(inputs[inputs > 0], return_counts=True)[1].max(initial=0)) / len(inputs)
