"""Reading one experiment from a store, into the data of each of its comparisons."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from shadowlane.actions.rules import Rules
from shadowlane.actions.traits import TRAITS
from shadowlane.analysis.annotations import read_annotations
from shadowlane.analysis.causes import ReadIds
from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.input_traits import INPUT_TRAITS, completed
from shadowlane.analysis.missing import Missing, ledger_of, own_ledger, set_up_fault, with_lost_runs
from shadowlane.analysis.newest import newest_first
from shadowlane.analysis.pairs import Fetch, Pairs, Variant
from shadowlane.analysis.periods import PERIODS
from shadowlane.analysis.results import Uncovered
from shadowlane.analysis.scan import Scan
from shadowlane.analysis.window import Selection, Window, WindowUsed, processes_in
from shadowlane.config import DEFAULT_PATH, Config
from shadowlane.errors import ShadowlaneError
from shadowlane.ledger import Ledger
from shadowlane.record import Run
from shadowlane.scoring.criteria import Criterion, rubrics_of
from shadowlane.store.draws import record_ids
from shadowlane.store.ids import ids_at
from shadowlane.store.outputs import outputs_at
from shadowlane.store.process import Process
from shadowlane.store.sql import SqlStore, Stored, pages
from shadowlane.store.summary import RecordSummary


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


def read_experiment(
    sql: SqlStore,
    experiment: str,
    config: Config,
    *,
    by: Sequence[str] = (),
    judge: str | None = None,
    fields: Sequence[str] = (),
    window: Window | None = None,
) -> ExperimentData:
    """The comparisons are sliced by the tags in `by`. The paths in `fields` are measured however rare they are."""
    status, rules = sql.status(experiment), Rules(config.tools)
    selection = window and Selection(window)
    status = status._replace(processes=processes_in(window, status.processes)) if window else status
    missed: Counter[tuple[str, str]] = Counter()
    for process in status.processes:
        missed.update({(tag, value): n for tag, values in process.missed.items() for value, n in values.items()})

    def fetch(keys: list[int]) -> Iterator[tuple[int, str, list[Run]]]:
        return ((key, record.id, rules.ruled(record)) for key, record in sql.bodies_at(keys))

    # Records that arrive during the scan are left out, because this ledger does not count them yet.
    stored = sql.summaries(experiment, until=status.last_key)
    summaries, ignore = _with_traits(sql, selection.records(stored) if selection else stored), config.output.ignore
    outputs, ids = partial(outputs_at, sql), partial(record_ids, sql, experiment)
    scan = Scan(summaries, fetch, by, missed, outputs, ignore, ids, fields)
    # Scores by other rules answer another question. Without a config file, nothing says what the rules are.
    for criterion in [Criterion(ignore), *rubrics_of(config)] if config != Config() or DEFAULT_PATH.exists() else ():
        for key in [key for key in scan.runs.scores if criterion.replaces(key[1])]:
            del scan.runs.scores[key]
    found, without_pairs = newest_first(scan.pairs(judge), status.processes)
    for tag in by:
        if (
            found
            and not scan.tags[tag].names
            and tag not in {*TRAITS, *INPUT_TRAITS, *PERIODS, *(name for name, _ in missed)}
        ):
            known = {name for _, summary, _ in sql.summaries(experiment) for name in summary.tags}
            if tag in known:  # Only records outside the window have it.
                continue
            raise ShadowlaneError(
                f"No record has the tag {tag!r}. The tags are: {', '.join(sorted(known)) or 'none'}. "
                f"--by also takes {', '.join([*TRAITS, *INPUT_TRAITS, *PERIODS])}."
            )
    judges = {name for pairs in found for _, name in pairs.primary.scores}
    if judge is not None and (found or not window) and judge not in judges:
        raise ShadowlaneError(f"No scores are from {judge!r}. The judges are: {', '.join(sorted(judges)) or 'none'}.")
    annotations = read_annotations(sql, experiment, fetch)
    used = selection and selection.used(status.processes, (name for _, name, _ in fetch(selection.untimed_keys)))
    exact = not used or used.ledger_exact

    def compared(pairs: Pairs) -> ComparisonData:
        ledger = own_ledger(pairs, found, status.processes, cache(partial(_first_request, sql, pairs)), selection)
        control = _control_of(pairs, found)
        pairs, tags = with_lost_runs(pairs, ledger), list(dict.fromkeys(by))
        return ComparisonData(pairs, config, annotations, control, ledger, compared=found, by=tags, ledger_exact=exact)

    return ExperimentData(
        ledger_of(status.processes, found, selection),
        list(map(compared, found)),
        [Uncovered(*key, missed[key]) for key in sorted(scan.uncovered, key=lambda key: (-missed[key], key))],
        fetch,
        partial(ids_at, sql),
        without_pairs,
        _process_notes(status.processes),
        [path for path in dict.fromkeys(ignore) if path not in scan.outputs.unmatched],
        list(scan.outputs.unmatched),
        used,
    )


def _with_traits(sql: SqlStore, summaries: Iterator[Stored[RecordSummary]]) -> Iterator[Stored[RecordSummary]]:
    for page in pages(summaries):
        made = completed(sql, {key: summary for key, summary, _ in page if summary.traits is None})
        yield from (each._replace(value=made.get(each.key, each.value)) for each in page)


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
