"""Tags, facts and traits as columns with a row for each record, and the choice of those that are worth keeping."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, repeat

import msgspec
import numpy as np

from shadowlane.actions.traits import TRAITS
from shadowlane.analysis.coding import coded, joined, without_codes
from shadowlane.analysis.decoding import Distinct
from shadowlane.analysis.input_traits import INPUT_TRAITS
from shadowlane.analysis.pairs import NO_CODE, SEVERAL, Coded, Codes

MOST_TAGS = 24  # And as many facts, beside the traits and those that are asked for.
MOST_VALUES = 1000  # One with more, such as a trace id, is kept only if it is asked for or has a common value.

_COMMON = 0.01  # Of a chunk's records.
_MOST_IN_A_CHUNK = 100  # Names can be data too.

Values = Distinct[dict[str, str]]


class TagColumns:
    """Those of one chunk of records. Their values are kept encoded, so that rare ones take little memory."""

    def __init__(self, tags: Values, facts: Values, of_calls: Values, asked: Collection[str]) -> None:
        """Where a record has one name in several of the three, the first stands."""
        self.records, always = len(tags.codes), {*TRAITS, *INPUT_TRAITS, *asked}
        layers = [(layer, dict.fromkeys(chain.from_iterable(layer.values))) for layer in (tags, facts)]
        layers.append((of_calls, dict.fromkeys(TRAITS)))
        wanted, seen = dict[str, None](), list[int]()
        for layer, names in layers:
            if len(names) > _MOST_IN_A_CHUNK:
                usual = always.union(
                    dict(Counter(chain.from_iterable(_for_each_record(layer))).most_common(_MOST_IN_A_CHUNK))
                )
                wanted |= {name: None for name in names if name in usual}
                seen += map(hash, chain.from_iterable(map(dict.items, layer.values)))
            else:
                wanted |= names
        self._columns: dict[str, tuple[Codes, bytes]] = {}
        self._usable: set[str] = set()  # Those that would be kept if none were asked for.
        for name in wanted:
            codes, distinct = _column(name, [layer for layer, names in layers if name in names])
            single = SEVERAL.join(distinct).split(SEVERAL) if name == "action" and distinct else distinct
            seen += map(hash, zip(repeat(name), single))
            if len(distinct) <= MOST_VALUES or _has_common_value(codes):
                self._usable.add(name)
            if name in always or name in self._usable:
                self._columns[name] = codes, msgspec.json.encode(distinct)
        self._names = msgspec.json.encode([list(names) for _, names in layers[:2]])
        self._seen = np.array(seen, np.int64)

    def names(self) -> tuple[list[str], list[str]]:
        """Of the tags and of the facts, also those that were not kept."""
        return msgspec.json.decode(self._names, type=tuple[list[str], list[str]])

    def column(self, name: str) -> Coded | None:
        if name not in self._columns:
            return None
        codes, distinct = self._columns[name]
        return Coded(codes, msgspec.json.decode(distinct))


def joined_tags(parts: Sequence[TagColumns], asked: Iterable[str]) -> tuple[dict[str, Coded], list[str], set[str]]:
    """The columns that are kept, the names of some that were left out, and of those kept only for being asked for."""
    found = {name: _joined(parts, name) for name in (*TRAITS, *INPUT_TRAITS)}
    tags, facts, incomplete = dict[str, None](), dict[str, None](), set[str]()
    for part in parts:
        for known, own in zip((tags, facts), part.names(), strict=True):
            known |= dict.fromkeys(name for name in own if name in part._usable)
            incomplete.update(name for name in own if name not in part._usable)
    left_out = sorted(incomplete)[:_MOST_IN_A_CHUNK]
    for group in (list(tags), [name for name in facts if name not in tags]):
        names = [name for name in group if name not in found and name not in incomplete]
        ranks = {name: rank for name in names[: 10 * _MOST_IN_A_CHUNK] if (rank := _rank(parts, name))}
        best = set(sorted(ranks, key=ranks.__getitem__)[:MOST_TAGS] if len(ranks) > MOST_TAGS else ranks)
        found |= {name: _joined(parts, name) for name in names if name in best}
        left_out += [name for name in names if name not in best][:_MOST_IN_A_CHUNK]
    found |= (extra := {name: _joined(parts, name) for name in asked if name not in found})
    return found, [name for name in left_out if name not in found], set(extra)


def uncovered(parts: Iterable[TagColumns], slices: Collection[tuple[str, str]]) -> set[tuple[str, str]]:
    """Those of these tags and values that no record has."""
    left = np.fromiter(map(hash, slices), np.int64)
    for part in parts:
        if len(left):
            left = left[~np.isin(left, part._seen)]
    unseen = set(left.tolist())
    return {each for each in slices if hash(each) in unseen}


def _for_each_record(layer: Values) -> list[dict[str, str]]:
    return list(map(layer.values.__getitem__, layer.codes.tolist()))


def _column(name: str, layers: Sequence[Values]) -> Coded:
    if len(layers) == 1:
        return coded(list(map(dict.get, layers[0].values, repeat(name)))).take(layers[0].codes.astype(np.int64))
    records = zip(*map(_for_each_record, layers), strict=True)
    return coded([next((each[name] for each in record if name in each), None) for record in records])


def _has_common_value(codes: Codes) -> bool:
    return bool(np.bincount(codes[codes != NO_CODE], minlength=1).max() >= _COMMON * len(codes))


def _joined(parts: Sequence[TagColumns], name: str) -> Coded:
    return joined(part.column(name) or without_codes(part.records) for part in parts)


def _rank(parts: Sequence[TagColumns], name: str) -> tuple[bool, int] | None:
    """First those whose values recur and tell records apart, and then by how many records have one."""
    values, known, common = set[str](), 0, False
    for part in parts:
        if column := part.column(name):
            values.update(column.names)
            known += int(np.count_nonzero(column.codes != NO_CODE))
            common = common or (len(column.codes) >= MOST_VALUES and _has_common_value(column.codes))
            if len(values) > MOST_VALUES and not common:
                return None
    constant = len(values) == 1 and known == sum(part.records for part in parts)
    return constant or 2 * len(values) > known, -known
