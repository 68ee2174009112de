"""The pairs that differ, grouped by what happened. A pair has every cause that one of its trials has."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shadowlane.analysis.cause_rows import RARER, CauseRows
from shadowlane.analysis.causes_text import sentence
from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.measures import of_kind
from shadowlane.analysis.outputs import FEW_VALUES
from shadowlane.analysis.pairs import NO_CODE, SIDES, Coded, Codes, Mask, Pairs
from shadowlane.analysis.results import Cause
from shadowlane.analysis.review_state import disagreeing_runs
from shadowlane.diffing.changes import Change, Rank, shortened

MOST_CAUSES = 100
EXAMPLES = 3

ReadIds = Callable[[list[int]], Mapping[int, str]]  # By the records' keys.
_Found = Iterator[tuple[Change, Codes]]  # With the rows of the pairs that have it.

_RECURRING, _LEAST_SHARE = 3, 0.05  # What it takes to name one of many values.


class Grouped(NamedTuple):
    """Records are given by their places among the comparison's, in ascending order."""

    records: dict[Change, Codes]  # By rank, and then the largest first. `RARER` is last.
    differing: Mask

    def text(self, change: Change) -> str:
        return sentence(change, is_rest=any(each.detail and each[:2] == change[:2] for each in self.records))


def name_of(change: Change) -> str:
    return f"{change.subject}: {' -> '.join(change.detail)}" if change.detail else change.subject


def causes(data: ComparisonData, read_ids: ReadIds, shown_fields: Collection[str] | None = None) -> list[Cause]:
    """With `shown_fields`, they hold no value, no argument's name, and the name of no other field."""
    pairs, found = data.pairs, grouped(data.pairs, shown_fields)
    keys, control = pairs.by_record.codes, _control_rates(data, found, shown_fields)
    examples = {change: keys[records].tolist() for change, records in _examples(found)}
    ids = read_ids(sorted({key for each in examples.values() for key in each}))
    return [
        Cause(
            kind=change.kind,
            name=name_of(change),
            text=found.text(change),
            pairs=len(records),
            control_rate=control.get(change),
            examples=[ids[key] for key in examples[change] if key in ids],
        )
        for change, records in found.records.items()
    ]


def differing_runs(pairs: Pairs) -> Mask:
    """The disagreements of the review queue, and runs that are unsafe, retrieved other passages or ended otherwise."""
    primary, candidate = pairs.primary, pairs.candidate
    other_end = _other_failure(pairs) | (candidate.stopped & ~primary.stopped)
    other_contexts = candidate.changed_contexts == 1
    return np.asarray(disagreeing_runs(pairs) | pairs.in_class("unsafe") | other_contexts | other_end)


def grouped(pairs: Pairs, shown_fields: Collection[str] | None = None) -> Grouped:
    found, ranks, differing = _records(pairs, shown_fields)
    merged = _merged(found, _named(found) if shown_fields is None else ())

    def place(change: Change) -> tuple[bool, Rank, int, Change]:
        return change == RARER, ranks.get((change.kind, change.subject), Rank.USUAL), -len(merged[change]), change

    ordered = [(change, merged[change]) for change in sorted(merged, key=place)]
    if len(ordered) > MOST_CAUSES:
        ordered[MOST_CAUSES - 1 :] = [(RARER, _union([records for _, records in ordered[MOST_CAUSES - 1 :]]))]
    return Grouped(dict(ordered), differing)


class _Records(NamedTuple):
    by_change: dict[Change, Codes]  # All of these changes have the usual rank.
    ranks: dict[tuple[str, str], Rank]  # By kind and subject: the first in order that any run gave it.
    differing: Mask  # Each of these records has a change.


def _records(pairs: Pairs, shown_fields: Collection[str] | None) -> _Records:
    runs, parts, ranks = differing_runs(pairs), defaultdict(list), dict[tuple[str, str], Rank]()
    record = np.repeat(np.arange(len(pairs.first_trials), dtype=np.int32), pairs.trial_counts)
    differing, explained, reworded = np.zeros((3, len(pairs.first_trials)), bool)
    differing[record[runs]] = reworded[record[pairs.candidate.changed_output == 1]] = True
    for change, rows in (*_endings(pairs), *_calls(pairs), *_contexts(pairs), *_answers(pairs, shown_fields)):
        if len(records := record[rows[runs[rows]]]):
            parts[change._replace(rank=Rank.USUAL)].append(records)
            ranks[change.kind, change.subject] = min(change.rank, ranks.get((change.kind, change.subject), Rank.READ))
            explained[records] = True
    for kind, rest in (("rewords", reworded), ("other", differing & ~reworded)):
        if len(records := _places(rest & ~explained)):
            parts[Change(kind)].append(records)
    return _Records({change: _union(each) for change, each in parts.items()}, ranks, differing)


def _endings(pairs: Pairs) -> _Found:
    primary, candidate, other = pairs.primary, pairs.candidate, _other_failure(pairs)
    for kind, types, rows in (
        ("fails", pairs.error_types, other & candidate.failed),
        ("succeeds", pairs.primary_error_types, other & ~candidate.failed),
    ):
        yield from ((Change(kind, shortened(name)), found) for name, found in _by_name(types, rows))
        yield Change(kind), _places(rows & (types.codes == NO_CODE))
    # A stop at a new write only follows from that write.
    yield Change("stops"), _places(candidate.stopped & ~primary.stopped & (pairs.tool_calls["changed_writes"] != 1))


def _other_failure(pairs: Pairs) -> Mask:
    """Two sides that fail with one type of error agree. A candidate that stopped might yet have failed."""
    primary, candidate = pairs.primary, pairs.candidate
    other = (primary.failed != candidate.failed) | (pairs.error_types.codes != pairs.primary_error_types.codes)
    return np.asarray(other & (candidate.failed | ~candidate.stopped))


def _calls(pairs: Pairs) -> _Found:
    return _noted(pairs, pairs.tool_counts.causes)


def _contexts(pairs: Pairs) -> _Found:
    for name, rows in _by_name(pairs.context_changes, pairs.candidate.changed_contexts == 1):
        yield Change(f"retrieves_{name}"), rows


def _answers(pairs: Pairs, shown_fields: Collection[str] | None) -> _Found:
    """The length of an answer is a cause only where neither its fields nor an abstention say more."""
    rest = pairs.candidate.changed_output == 1
    if "faithfulness" in pairs.metrics:
        abstention = next(each for each in of_kind("rate") if each.name == "abstention_rate")
        before, after = (abstention.values(pairs, side) for side in SIDES)
        spoken = rest & ~pairs.text_changes.among("empty", "filled")
        for kind, mask in (("abstains", spoken & (after > before)), ("answers", spoken & (after < before))):
            yield Change(kind), _places(mask)
            rest &= ~mask
    shown = None if shown_fields is None else {"", *map(shortened, shown_fields)}
    for change, rows in _noted(pairs, pairs.outputs.causes):
        hidden = shown is not None and change.subject.rstrip("[]") not in shown and change.subject not in shown
        yield Change("hidden_field") if hidden else change, rows
        rest[rows] = False
    yield from ((Change(name), rows) for name, rows in _by_name(pairs.text_changes, rest))


def _noted(pairs: Pairs, noted: CauseRows) -> _Found:
    """`noted` numbers the runs of the whole experiment."""
    if not len(noted.rows):
        return
    rows, changes = np.array(noted.rows), noted.changes
    own = np.full(max(rows.max(), pairs.rows.max()) + 1, NO_CODE, np.int32)
    own[pairs.rows] = np.arange(len(pairs.rows))
    rows = own[rows]
    for code, found in _by_code(rows[rows != NO_CODE], np.array(noted.codes)[rows != NO_CODE]):
        yield changes[code], found


def _by_name(column: Coded, among: Mask) -> Iterator[tuple[str, Codes]]:
    rows = _places(among & (column.codes != NO_CODE))
    return ((column.names[code], found) for code, found in _by_code(rows, column.codes[rows]))


def _by_code(rows: Codes, codes: Codes) -> Iterator[tuple[int, Codes]]:
    sizes = np.bincount(codes)
    # NumPy sorts numbers of up to 16 bits in linear time.
    ordered, ends = rows[codes.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")], sizes.cumsum()
    return ((code, ordered[ends[code] - sizes[code] : ends[code]]) for code in np.flatnonzero(sizes).tolist())


def _named(found: Mapping[Change, Codes]) -> set[Change]:
    """The changes that keep their detail: those among a few values that recur, and any that is common."""
    alike: defaultdict[tuple[str, str], list[Change]] = defaultdict(list)
    for change in found:
        alike[change.kind, change.subject].append(change)
    named = set()
    for (kind, _), changes in alike.items():
        total = sum(len(found[each]) for each in changes)
        detailed = [each for each in changes if each.detail]
        values = len({value for each in detailed for value in each.detail})
        recur = kind == "changes_argument" or len(changes) == 1 or sum(len(found[each]) for each in detailed) >= values
        least = 1 if values <= FEW_VALUES and recur else max(_RECURRING, _LEAST_SHARE * total)
        named |= {each for each in detailed if len(found[each]) >= least}
    return named


def _merged(found: Mapping[Change, Codes], named: Collection[Change]) -> dict[Change, Codes]:
    parts = defaultdict(list)
    for change, records in found.items():
        parts[change if change in named else change._replace(detail=())].append(records)
    return {change: _union(each) for change, each in parts.items()}


def _control_rates(data: ComparisonData, found: Grouped, shown_fields: Collection[str] | None) -> dict[Change, float]:
    """Of the records that both ran on, the share in which the control did the same."""
    if not (data.control and found.records):
        return {}
    shared = np.isin(data.control.by_record.codes, data.pairs.by_record.codes, assume_unique=True)
    if not (total := int(shared.sum())):
        return {}
    own = _merged(_records(data.control, shown_fields).by_change, found.records)
    changes = [each for each in found.records if each != RARER]
    return {each: int(shared[own[each]].sum()) / total if each in own else 0.0 for each in changes}


def _examples(found: Grouped) -> Iterable[tuple[Change, Codes]]:
    """The newest of the pairs with the fewest other causes, since those show this one most clearly."""
    causes = np.zeros(len(found.differing), np.uint8)
    for records in found.records.values():
        causes[records] += 1
    for change, records in found.records.items():
        newest = records[::-1]
        yield change, newest[causes[newest].argsort(kind="stable")[:EXAMPLES]]


def _places(mask: Mask) -> Codes:
    return np.flatnonzero(mask).astype(np.int32)


def _union(parts: Sequence[Codes]) -> Codes:
    ordered = np.sort(np.concatenate(parts), kind="stable")  # Each part is in order already, or nearly so.
    return np.asarray(ordered[np.append(True, ordered[1:] != ordered[:-1])])
