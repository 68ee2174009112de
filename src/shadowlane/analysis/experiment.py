"""Reading one experiment from a store, into the data of each of its comparisons."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from operator import attrgetter, is_
from typing import NamedTuple, TypedDict, Unpack

import numpy as np

from shadowlane.actions.rules import Rules
from shadowlane.actions.traits import TRAITS
from shadowlane.analysis.annotations import NO_ANNOTATIONS, Annotations, joined_annotations
from shadowlane.analysis.causes import ReadIds
from shadowlane.analysis.chunk import Chunk
from shadowlane.analysis.chunk_reader import ChunkReader
from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.input_traits import INPUT_TRAITS
from shadowlane.analysis.missing import Missing, ledger_of, own_ledger, set_up_fault, until_pause, with_lost_runs
from shadowlane.analysis.newest import newest_first
from shadowlane.analysis.outputs import OutputColumns
from shadowlane.analysis.pairs import Fetch, Pairs, Variant
from shadowlane.analysis.periods import PERIODS
from shadowlane.analysis.results import Uncovered
from shadowlane.analysis.scan import Scan
from shadowlane.analysis.tag_columns import uncovered
from shadowlane.analysis.window import Selection, Window, WindowUsed, processes_in
from shadowlane.config import DEFAULT_PATH, Config
from shadowlane.errors import ShadowlaneError
from shadowlane.ledger import Ledger
from shadowlane.record import Run
from shadowlane.scoring.criteria import Criterion, rubrics_of
from shadowlane.store.ids import ids_at
from shadowlane.store.outputs import outputs_at
from shadowlane.store.paused_candidates import Ledgers, Version, ledgers_at_pause
from shadowlane.store.process import Process
from shadowlane.store.sql import SqlStore


class ExperimentData(NamedTuple):
    """An experiment at one moment. `fetch` reads the runs of chosen records, while the store is open."""

    ledger: Ledger
    comparisons: list[ComparisonData]
    uncovered: list[Uncovered]
    fetch: Fetch
    read_ids: ReadIds
    without_pairs: dict[Variant, Missing]  # The newest versions of candidates that have no pair.
    process_notes: dict[str, str]  # What the newest processes said of their candidates, by the warning's code.
    ignored: Sequence[str] = ()  # The paths of `[output] ignore` that some output has.
    unmatched_ignores: Sequence[str] = ()  # The others.
    window: WindowUsed | None = None
    other_tags: Sequence[str] = ()  # Tags and facts that the pairs lack, for their number or that of their values.


class ReadOptions(TypedDict, total=False):
    by: Sequence[str]  # The tags and traits to slice by.
    judge: str | None  # It is shown in place of the others wherever it scored a pair.
    fields: Sequence[str]  # Paths of the output that are measured however rare they are.
    window: Window | None


def read_experiment(sql: SqlStore, experiment: str, config: Config, **options: Unpack[ReadOptions]) -> ExperimentData:
    return ExperimentReader(sql, experiment, config, **options).read()


class _Columns(NamedTuple):
    """All that follows from the records alone."""

    chunks: list[Chunk]
    found: list[Pairs]
    outputs: OutputColumns
    other_tags: list[str]


class ExperimentReader:
    """Holds an experiment's columns, so that each `read` takes from the store only what changed since the last.

    It is for one thread at a time. What it has returned never changes, so any thread can go on using that.
    """

    def __init__(self, sql: SqlStore, experiment: str, config: Config, **options: Unpack[ReadOptions]) -> None:
        self._sql, self._experiment, self._config = sql, experiment, config
        self._by, self._fields = list(dict.fromkeys(options.get("by", ()))), options.get("fields", ())
        self._judge, self._window = options.get("judge"), options.get("window")
        self._fetch, self._read_ids = partial(_ruled_runs, sql, Rules(config.tools)), partial(ids_at, sql)
        self._chunks = ChunkReader(sql, experiment, self._fetch, self._by, self._window)
        self._columns = _Columns([], [], OutputColumns(config.output.ignore, self._fields), [])
        self._annotations: tuple[list[Annotations], Annotations] = [], NO_ANNOTATIONS  # By chunk, and joined.
        self._latest: tuple[list[Process], ExperimentData] | None = None
        self._at_pause: dict[Version, Ledgers] = {}

    @property
    def processes(self) -> list[Process]:
        """As the last `read` saw them."""
        return self._latest[0] if self._latest else []

    def read(self) -> ExperimentData:
        """The experiment as it is now. If nothing has changed, this is the very object that the last call returned.

        If only annotations or ledgers have changed, each comparison keeps its `Pairs`, unless they say otherwise of it.
        """
        status = self._sql.quick_status(self._experiment)
        # Records that arrive during the scan are left out, because this ledger does not count them yet.
        chunks, annotations, selection = self._chunks.read(until=status.last_key)
        processes = processes_in(self._window, status.processes) if self._window else status.processes
        window = selection.used(processes, self._read_ids(selection.untimed_keys).values()) if selection else None
        latest, self._latest = self._latest, None
        unchanged = latest is not None and (latest[0], latest[1].window) == (processes, window)
        if (at_pause := ledgers_at_pause(self._sql, self._experiment)) != self._at_pause:
            self._at_pause, unchanged = at_pause, False
        if not _same(chunks, self._columns.chunks):
            self._columns, latest = self._scan(chunks), None
        if not _same(annotations, self._annotations[0]):
            self._annotations, unchanged = (annotations, joined_annotations(annotations)), False
        data = latest[1] if latest and unchanged else self._with_ledgers(processes, selection, window)
        self._latest = processes, _reusing(latest[1], data) if latest else data
        return self._latest[1]

    def _scan(self, chunks: list[Chunk]) -> _Columns:
        config, ignore = self._config, self._config.output.ignore
        outputs = OutputColumns(ignore, self._fields)
        if not chunks:
            return _Columns([], [], outputs, [])
        scan = Scan(chunks, self._by, outputs, partial(outputs_at, self._sql))
        # Scores by other rules answer another question. Without a config file, nothing says what the rules are.
        criteria = [Criterion(ignore), *rubrics_of(config)] if config != Config() or DEFAULT_PATH.exists() else []
        found = scan.pairs(self._judge, lambda judge: not any(each.replaces(judge) for each in criteria))
        return _Columns(chunks, found, outputs, scan.other_tags)

    def _with_ledgers(
        self, processes: list[Process], selection: Selection | None, window: WindowUsed | None
    ) -> ExperimentData:
        sql, config, (chunks, found, outputs, other_tags) = self._sql, self._config, self._columns
        missed: Counter[tuple[str, str]] = Counter()
        for process in processes:
            missed.update({(tag, value): n for tag, values in process.missed.items() for value, n in values.items()})
        self._check_options(found, {name for name, _ in missed})
        found, without_pairs = newest_first(found, processes)

        def compared(pairs: Pairs) -> ComparisonData:
            counted = until_pause(processes, self._at_pause.get(pairs.candidate_variant))
            ledger = own_ledger(pairs, found, counted, cache(partial(_first_request, sql, pairs)), selection)
            control = _control_of(pairs, found)
            pairs = with_lost_runs(pairs, ledger, processes)
            return ComparisonData(
                pairs,
                config,
                self._annotations[1],
                control,
                ledger,
                compared=found,
                by=self._by,
                bodies=sql.bodies_at,
                ledger_exact=not window or window.ledger_exact,
            )

        unseen = uncovered((chunk.tags for chunk in chunks), missed)
        return ExperimentData(
            ledger_of(processes, found, selection),
            list(map(compared, found)),
            [Uncovered(*key, missed[key]) for key in sorted(unseen, key=lambda key: (-missed[key], key))],
            self._fetch,
            self._read_ids,
            without_pairs,
            _process_notes(processes),
            [path for path in dict.fromkeys(config.output.ignore) if path not in outputs.unmatched],
            list(outputs.unmatched),
            window,
            other_tags,
        )

    def _check_options(self, found: Sequence[Pairs], in_ledgers: set[str]) -> None:
        for tag in self._by:
            if found and not found[0].tags[tag].names and tag not in {*TRAITS, *INPUT_TRAITS, *PERIODS, *in_ledgers}:
                known = {name for _, summary, _ in self._sql.summaries(self._experiment) for name in summary.tags}
                if tag in known:  # Only records outside the window have it.
                    continue
                raise ShadowlaneError(
                    f"No record has the tag {tag!r}. The tags are: {', '.join(sorted(known)) or 'none'}. "
                    f"--by also takes {', '.join([*TRAITS, *INPUT_TRAITS, *PERIODS])}."
                )
        judges = {name for pairs in found for _, name in pairs.primary.scores}
        if self._judge is not None and (found or not self._window) and self._judge not in judges:
            names = ", ".join(sorted(judges)) or "none"
            raise ShadowlaneError(f"No scores are from {self._judge!r}. The judges are: {names}.")


def _same(these: Sequence[object], those: Sequence[object]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


def _reusing(old: ExperimentData, new: ExperimentData) -> ExperimentData:
    """`new`, with the objects of `old` wherever they say the same. Both have the same records."""
    state = attrgetter("pairs.primary_variant", "pairs.candidate_variant", "pairs.newest", "pairs.unpaired")
    if list(map(state, old.comparisons)) != list(map(state, new.comparisons)):
        return new
    new = new._replace(
        comparisons=[
            before
            if (before.ledger, before.ledger_exact) == (now.ledger, now.ledger_exact)
            and before.annotations is now.annotations
            else replace(now, pairs=before.pairs)
            for before, now in zip(old.comparisons, new.comparisons, strict=True)
        ]
    )
    return old if new == old else new


def _ruled_runs(sql: SqlStore, rules: Rules, keys: list[int]) -> Iterator[tuple[int, str, list[Run]]]:
    return ((key, record.id, rules.ruled(record)) for key, record in sql.bodies_at(keys))


def _process_notes(processes: Sequence[Process]) -> dict[str, str]:
    newest = max((each for each in processes if each.ledger.enqueued), key=lambda each: each.started, default=None)
    fault = set_up_fault(processes)
    notes = {"wrong_set_up": fault and f"Last pause: {fault}"}
    if newest:
        lost = "sandbox_unavailable" in {*newest.ledger.losses, *newest.ledger.lost_runs}
        notes["sandbox_unavailable"] = newest.last_halt if lost else None
        notes["sandbox_differs"] = " ".join(newest.caveats)
    return {code: text for code, text in notes.items() if text}


def _control_of(pairs: Pairs, found: Sequence[Pairs]) -> Pairs | None:
    """Of several controls or versions of one, that which ran on the most of these records."""
    controls = [each for each in found if each.control and each.primary_variant == pairs.primary_variant]
    return None if pairs.control else max(controls, key=lambda it: np.isin(it.keys, pairs.keys).sum(), default=None)


def _first_request(sql: SqlStore, pairs: Pairs) -> float:
    times = [record.time for _, record in sql.bodies_at([int(pairs.keys[0])])]
    return times[0].timestamp() if times and times[0] else 0.0
