"""The one pass over an experiment's record summaries. It keeps no Python object for a record, only packed numbers."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import count
from math import nan
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from shadowlane.actions.traits import TRAITS, traits
from shadowlane.analysis.input_traits import INPUT_TRAITS
from shadowlane.analysis.outputs import Compared, OutputColumns, ReadOutputs, sampled
from shadowlane.analysis.pairs import NO_CODE, SEVERAL, Coded, Fetch, Mask, Pairs, Runs, Scores, Variant
from shadowlane.analysis.tool_calls import ToolCallColumns
from shadowlane.analysis.words import CODE, MOST_WORDS, NO_WORDS, Words
from shadowlane.diffing.fields import Seen
from shadowlane.record import Evidence
from shadowlane.scoring.order import ranks, record_hash, subject_hash
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Groups, Ints, looked_up
from shadowlane.store.scores import NOT_DRAWN, JudgeScores
from shadowlane.store.sql import PAGE, Stored
from shadowlane.store.summary import AMOUNTS, UNKNOWN, RecordSummary, RunFlags, is_structured

MOST_TAGS = 24

_EVIDENCE = list(get_args(Evidence))
_NO_CALLS = {name: values[0] for name, values in traits([]).items() if values}


class Scan:
    """Every run of an experiment, as columns. `keys`, `clusters`, `primary_rows` and `tags` have a row per record."""

    def __init__(
        self,
        summaries: Iterable[Stored[RecordSummary]],
        fetch: Fetch,
        by: Sequence[str],
        unqueued: Iterable[tuple[str, str]],
        read_outputs: ReadOutputs = lambda _: (),
        ignore: Iterable[str] = (),
        read_ids: Callable[[], Iterable[tuple[int, str]]] = tuple,
        fields: Iterable[str] = (),
    ) -> None:
        """Every tag and trait is kept, up to `MOST_TAGS`, and those in `by` whatever their number.

        `uncovered` is left with those of the `unqueued` slices that no record falls into.
        """
        records, codes, amounts, using_tools = array("q"), array("i"), array("d"), array("q")
        structured, unknown = array("q"), array("q")
        self.outputs = OutputColumns(ignore, fields)
        subjects: dict[str, int] = {}
        flags: defaultdict[RunFlags, int] = _coder()
        self._tags: dict[str, tuple[array[int], defaultdict[str, int]]] = {
            tag: (array("i"), _coder()) for tag in (*TRAITS, *INPUT_TRAITS, *by)
        }
        self.uncovered = uncovered = set(unqueued)
        judges: defaultdict[str, _ScoreColumns] = defaultdict(_ScoreColumns)
        times, words = array("d"), bytearray()
        for key, summary, scores_by_judge in summaries:
            times.append(nan if summary.time is None else summary.time)
            words += summary.traits.words if summary.traits else NO_WORDS
            tags = summary.traits.values | summary.tags if summary.traits else summary.tags
            row, subject = len(codes), summary.subject
            if summary.uses_tools:
                using_tools.append(len(records) // 4)
            if summary.structured is not False:
                (structured if summary.structured else unknown).append(len(records) // 4)
            # A cluster's code is the key of its first record.
            records.fromlist([key, key if subject is None else subjects.setdefault(subject, key), row, summary.input])
            amounts.fromlist(summary.amounts)
            for each in summary.runs:
                codes.append(flags[each])
            for judge, judge_scores in scores_by_judge.items():
                judges[judge].add(row, judge_scores)
            if len(self._tags) < MOST_TAGS and not tags.keys() <= self._tags.keys():
                for tag in [tag for tag in tags if tag not in self._tags][: MOST_TAGS - len(self._tags)]:
                    self._tags[tag] = array("i", [NO_CODE]) * (len(records) // 4 - 1), _coder()
            if self._tags or uncovered:
                self._add_tags(tags if summary.uses_tools else _NO_CALLS | tags)
        self._read_ids = read_ids
        self._times, self._words = np.asarray(times), np.frombuffer(words, CODE).reshape(-1, MOST_WORDS)
        sampling = any(NOT_DRAWN in each.reasons for each in judges.values())
        self._subjects = np.fromiter(subjects.values(), np.int64)
        self._subject_hashes = np.fromiter(map(subject_hash, subjects if sampling else ()), float)
        subjects.clear()
        self.keys, self.clusters, self.primary_rows, self._inputs = np.asarray(records).reshape(-1, 4).T
        self.flags, self._codes = list(flags), np.asarray(codes)
        measured = np.asarray(amounts)
        measured[(measured == UNKNOWN) | _too_large(measured)] = nan
        self.runs = Runs(
            failed=self.column([each.failed for each in flags], np.bool_),
            stopped=self.column([each.stopped for each in flags], np.bool_),
            saw_redacted=self.column([each.saw_redacted for each in flags], np.bool_),
            altered=self.column([each.altered for each in flags], np.bool_),
            changed_output=self.column([each.changed_output for each in flags], np.float32),
            changed_contexts=self.column([each.changed_contexts for each in flags], np.float32),
            scores={(metric, judge): each for judge in judges for metric, each in judges[judge].columns(len(codes))},
            **dict(zip(AMOUNTS, measured.reshape(-1, len(AMOUNTS)).T, strict=True)),
        )
        for scores in self.runs.scores.values():
            scores.values[self.runs.stopped] = nan  # An import may bring a score for half a run.
        self._sizes = np.diff(self.primary_rows, append=len(codes))
        self._using_tools = np.asarray(using_tools)
        self._tool_calls = self._read_calls(fetch)
        for at, outputs in self._outputs_of(np.asarray(unknown), read_outputs):
            if any(is_structured(each) for pair in outputs for each in pair):
                structured.append(at)
        self._compare_outputs(np.sort(structured), read_outputs)
        self.tags = {tag: Coded(np.asarray(column), list(coder)) for tag, (column, coder) in self._tags.items()}

    def pairs(self, preferred_judge: str | None) -> list[Pairs]:
        """The pairs of each comparison, in the order of their first appearance."""
        variants: defaultdict[Variant, int] = _coder()
        variant = self.column([variants[Variant(each.name, each.version)] for each in self.flags], np.int64)
        trial = self.column([each.trial for each in self.flags], np.float32)
        control = self.column([each.control for each in self.flags], np.bool_)
        evidence = self.column([_EVIDENCE.index(each.evidence or "none") for each in self.flags], np.int32)
        errors, lacked, removed = map(self._texts, ("error_type", "lacked", "removed"))
        text_changes, context_changes = map(self._texts, ("text_change", "context_change"))
        has_reference = self.column([each.has_reference for each in self.flags], np.float32)
        record = np.repeat(np.arange(len(self.keys)), self._sizes)
        unfinished = self.runs.failed | self.runs.stopped
        # A record with calls that was erased since its summary was read stays incomplete.
        unfinished = unfinished | unfinished[self.primary_rows[record]] | np.isin(record, self._using_tools)
        tool_calls = self._tool_calls.columns(unfinished)
        rows = np.flatnonzero(self.primary_rows[record] != np.arange(len(variant)))
        comparison = variant[self.primary_rows[record[rows]]] * len(variants) + variant[rows]
        names, found = list(variants), []
        newest = _newest(names, variant[rows], record[rows])
        for code in comparison[np.sort(Groups(comparison).first_rows)]:
            own = rows[comparison == code]
            own = own[np.lexsort((trial[own], record[own]))]
            at = record[own]
            primary, candidate = (names[each] for each in divmod(code, len(names)))
            # A live candidate was not there for older records, and another version of it may have had a record in
            # its place. A version that shares a record with another is a rerun, which should have had them all.
            others = rows[
                np.array([each.name == candidate.name and each != candidate for each in names])[variant[rows]]
            ]
            lacking = variant[self.primary_rows] == variants[primary]
            lacking[at] = False
            if not np.isin(record[others], at).any():
                lacking[record[others]] = False
            imported = (evidence[own] == _EVIDENCE.index("imported")).any()
            found.append(
                Pairs(
                    primary_variant=primary,
                    candidate_variant=candidate,
                    control=bool(control[own].all()),
                    newest=candidate in newest,
                    unpaired=int(np.count_nonzero(lacking[0 if imported else at[0] :])),
                    commonest_input=_commonest_share(self._inputs[at[np.diff(at, prepend=-1) > 0]]),
                    rows=own,
                    keys=self.keys[at],
                    positions=(own - self.primary_rows[at]).astype(np.int32),
                    clusters=self.clusters[at],
                    primary=self.runs.take(self.primary_rows[at]),
                    candidate=self.runs.take(own),
                    evidence=Coded(evidence[own], _EVIDENCE),
                    lacked=lacked.take(own),
                    removed=removed.take(own),
                    error_types=errors.take(own),
                    primary_error_types=errors.take(self.primary_rows[at]),
                    text_changes=text_changes.take(own),
                    context_changes=context_changes.take(own),
                    has_reference=has_reference[own],
                    tool_calls={name: column[own] for name, column in tool_calls.items()},
                    tool_counts=self._tool_calls.counts[*primary, *candidate],
                    outputs=self.outputs,
                    preferred_judge=preferred_judge,
                    tags={name: labels.take(at) for name, labels in self.tags.items()},
                    times=self._times[at],
                    words=Words(self._words, at),
                ).sampled(self._ranks)
            )
        return found

    def _ranks(self, keys: Ints) -> Floats:
        at = self.keys.searchsorted(keys)
        clusters, of_record = np.unique(self.clusters[at], return_inverse=True)
        own, subjects = self._record_hashes[at], looked_up(clusters, self._subjects, self._subject_hashes)[of_record]
        return ranks(own, np.where(np.isnan(subjects), own, subjects))

    @cached_property
    def _record_hashes(self) -> Floats:
        read = np.fromiter(((key, record_hash(each)) for key, each in self._read_ids()), "i8,f8")
        hashes = looked_up(self.keys, read["f0"], read["f1"])
        for at in np.flatnonzero(np.isnan(hashes)):  # It was erased since its summary was read.
            hashes[at] = record_hash(str(self.keys[at]))
        return hashes

    def _texts(self, flag: str) -> Coded:
        names: defaultdict[str, int] = _coder()
        codes = [names[text] if (text := getattr(each, flag)) else NO_CODE for each in self.flags]
        return Coded(self.column(codes, np.int32), list(names))

    def _add_tags(self, tags: dict[str, str]) -> None:
        self.uncovered.difference_update(tags.items())
        for tag, (column, coder) in self._tags.items():
            column.append(coder[tags[tag]] if tag in tags else NO_CODE)

    def _read_calls(self, fetch: Fetch) -> ToolCallColumns:
        tool_calls = ToolCallColumns()
        sliced = any(tag in TRAITS for tag in [*self._tags, *(name for name, _ in self.uncovered)])
        for start in range(0, len(self._using_tools), PAGE):
            page = self._using_tools[start : start + PAGE]
            columns = (column.tolist() for column in (page, self.primary_rows[page], self._sizes[page]))
            places = dict(zip(self.keys[page].tolist(), zip(*columns, strict=True), strict=True))
            for key, _, runs in fetch(list(places)):
                at, row, size = places[key]
                tool_calls.add(row, runs[0], runs[1:size])  # `rerun` may have added more since.
                if sliced:
                    self._add_traits(at, traits(runs[0].steps or runs[0]._proposals))
        return tool_calls

    def _outputs_of(self, records: Ints, read: ReadOutputs, page_size: int = PAGE) -> Iterator[tuple[int, Compared]]:
        for start in range(0, len(records), page_size):
            page = records[start : start + page_size]
            places = dict(zip(self.keys[page].tolist(), page.tolist(), strict=True))
            for key, outputs in read(list(places)):
                yield places[key], outputs

    def _compare_outputs(self, records: Ints, read: ReadOutputs) -> None:
        """These records' summaries compared their outputs letter for letter, and without the paths to ignore."""
        if not len(records):
            return
        columns, changed = self.outputs, self.runs.changed_output
        unfinished = self.runs.failed | self.runs.stopped
        anonymous = ~np.isin(self.clusters, self._subjects)
        columns.learn(
            Seen(output, int(self.clusters[at]), int(self._inputs[at] or -self.keys[at]), bool(anonymous[at]))
            for at, outputs in self._outputs_of(records[sampled(len(records))], read, page_size=10)
            for own, pair in enumerate(outputs[: self._sizes[at] - 1], self.primary_rows[at] + 1)
            for row, output in zip((self.primary_rows[at], own), pair, strict=True)
            if not unfinished[row]
        )
        for at, outputs in self._outputs_of(records, read):
            first, size = int(self.primary_rows[at]), self._sizes[at]  # `rerun` may have added more since.
            flags, given, primary = self.flags[self._codes[first]], None, None
            for row, (before, after) in enumerate(outputs[: size - 1], first + 1):
                if before is not given:
                    given, primary = before, columns.data(before)
                if (own := self.flags[self._codes[row]]).changed_output is not None:
                    columns.add(row, (flags.name, flags.version, own.name, own.version), primary, columns.data(after))
        # A record that was erased since its summary was read stays unknown.
        changed[np.repeat(np.isin(np.arange(len(self.keys)), records), self._sizes)] = nan
        changed[np.asarray(columns.rows)] = columns.changed

    def _add_traits(self, at: int, found: dict[str, list[str]]) -> None:
        """A tag of the same name comes first."""
        for name, values in found.items():
            self.uncovered.difference_update((name, value) for value in values)
            if values and name in self._tags:
                column, coder = self._tags[name]
                if column[at] == NO_CODE:
                    column[at] = coder[SEVERAL.join(values)]

    def column(self, by_flags: list[Any], dtype: type[np.generic]) -> NDArray[Any]:
        """A value for each run, from one for each distinct `RunFlags`. None becomes NaN."""
        return np.take(np.array(by_flags, dtype), self._codes)


def _newest(names: Sequence[Variant], variants: Ints, records: Ints) -> set[Variant]:
    """Each candidate's version that came last, from the variant and the record of every candidate's run in turn.

    A version that first appears later is newer, unless a rerun has added another version after it in that record.
    """
    newest: dict[str, int] = {}
    for first in np.sort(Groups(variants).first_rows):
        name, code = names[variants[first]].name, int(variants[first])
        added_after = variants[first : records.searchsorted(records[first], "right")]
        if name not in newest or newest[name] not in added_after:
            newest[name] = code
    return {names[code] for code in newest.values()}


def _commonest_share(inputs: Ints) -> float:
    return int(np.unique(inputs[inputs > 0], return_counts=True)[1].max(initial=0)) / len(inputs)


def _coder() -> defaultdict[Any, int]:
    return defaultdict(count().__next__)


def _too_large(values: Floats) -> Mask:
    """The scores and amounts that count as unknown, because the bootstrap's sum of their cubes would overflow."""
    return (values > 1e50) | (values < -1e50)


class _ScoreColumns:
    """One judge's scores so far. Entries with the same metrics share a table, so that a run is one append."""

    def __init__(self) -> None:
        self._tables: defaultdict[tuple[str, ...], array[float]] = defaultdict(lambda: array("d"))
        self._unscored: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
        self.reasons: defaultdict[str, int] = _coder()

    def add(self, first_row: int, judge_scores: JudgeScores) -> None:
        for row, entry in enumerate(judge_scores, first_row):
            table = self._tables[tuple(entry)]
            cells: list[Any] = [row, *entry.values()]
            try:
                table.fromlist(cells)
            except TypeError:  # One of them is a reason. `fromlist` has added nothing.
                table.fromlist([nan if isinstance(cell, str) else cell for cell in cells])
                for metric, reason in entry.items():
                    if isinstance(reason, str):
                        self._unscored[metric].fromlist([row, self.reasons[reason]])

    def columns(self, runs: int) -> Iterator[tuple[str, Scores]]:
        values: defaultdict[str, Floats] = defaultdict(lambda: np.full(runs, nan))
        for metrics, table in self._tables.items():
            rows, *columns = np.asarray(table).reshape(-1, 1 + len(metrics)).T
            for metric, column in zip(metrics, columns, strict=True):
                values[metric][rows.astype(np.int64)] = column
        for metric, column in values.items():
            codes = np.full(runs, NO_CODE, dtype=np.int32)
            rows, reasons = np.asarray(self._unscored[metric]).reshape(-1, 2).T
            codes[rows] = reasons
            if (huge := _too_large(column)).any():
                column[huge], codes[huge] = nan, self.reasons["too_large"]
            yield metric, Scores(column, Coded(codes, list(self.reasons)))
