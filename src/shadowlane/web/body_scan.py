"""What a list needs from the records' texts: whether they match a search, and how they sort.

Texts may be encrypted, so no query can tell. Each request reads a bounded number of bodies, and what it finds is kept
for the next request, until the record changes.
"""

import threading
import time
import unicodedata
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from shadowlane.analysis.pairs import Mask
from shadowlane.record import Record, Run
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints
from shadowlane.store.changes import CHUNK, read_stamps
from shadowlane.store.sql import SqlStore
from shadowlane.web.answers import brief
from shadowlane.web.cache import CachedExperiment
from shadowlane.web.filters import FilterColumns
from shadowlane.web.sides import as_question

BATCH = 500  # Records. A request reads at least one batch.
SECONDS = 0.3  # After this long it starts no other.
SORTED_BYTES = 64
LAST_BIT = 62  # Of a search's result. The runs from this position on share it.

_KEPT_SCANS = 6


class _Scan(NamedTuple):
    """With one row for each record of a comparison."""

    keys: Ints
    times: Floats  # With the stamps, they tell a record from an earlier state of it, or from another with its key.
    stamps: Ints
    positions: Ints
    read: Mask
    values: NDArray[Any]


_lock = threading.Lock()
_scans: WeakKeyDictionary[SqlStore, dict[Hashable, _Scan]] = WeakKeyDictionary()


class BodyScan:
    """Each method gives a value for every record, and says which of them have been read."""

    def __init__(self, cached: CachedExperiment, columns: FilterColumns, seconds: float | None = None) -> None:
        self._cached, self._columns, self._seconds = cached, columns, SECONDS if seconds is None else seconds

    def matches(self, text: str, records: Ints) -> tuple[Ints, Mask]:
        """A bit for each position in `Record.runs` that has the text, and all of them if a shared part has it."""
        wanted, variant = _folded(text), self._columns.pairs.candidate_variant

        def has(values: Iterable[Any]) -> bool:
            return wanted in _folded(_joined(values), spaces=" " in wanted)

        def found(record: Record, _: int) -> int:
            tags = [f"{name}={value}" for name, value in record.tags.items()]
            shared = [record.id, record.request_id, record.subject, tags, record.input, record.reference]
            if has([*shared, *_texts(record.primary)]):
                return -1
            own = (at for at, run in enumerate(record.runs) if at and (run.name, run.version) == variant)
            return sum({1 << min(at, LAST_BIT) for at in own if has(_texts(record.runs[at]))})

        return self._values(("search", wanted), found, np.dtype(np.int64), records, np.zeros_like(records))

    def openings(self, column: str, records: Ints, positions: Ints) -> tuple[NDArray[np.bytes_], Mask]:
        """How the request begins, or the answer of the run at each of these positions."""

        def found(record: Record, position: int) -> bytes:
            shown = as_question(record) if column == "request" else brief(record.runs[position])
            return _folded(shown[: 20 * SORTED_BYTES]).encode(errors="replace")

        return self._values(("sort", column), found, np.dtype(f"S{SORTED_BYTES}"), records, positions)

    def _values(
        self, name: Hashable, find: Callable[[Record, int], Any], kind: np.dtype[Any], records: Ints, positions: Ints
    ) -> tuple[NDArray[Any], Mask]:
        sql, keys = self._cached.sql, self._columns.keys
        name = (name, self._cached.experiment, *self._columns.names.values())
        with _lock:
            earlier = _scans.setdefault(sql, {}).get(name)
        scan = self._carried_over(earlier, kind)
        scan.read[records] &= scan.positions[records] == positions
        scan.positions[records] = positions
        unread, deadline = records[~scan.read[records]], time.monotonic() + self._seconds
        for start in range(0, len(unread), BATCH):
            batch = unread[start : start + BATCH]
            bodies = dict(sql.bodies_at(keys[batch].tolist()))
            places = zip(keys[batch].tolist(), scan.positions[batch].tolist(), strict=True)
            scan.values[batch] = [find(bodies[key], at) if key in bodies else kind.type() for key, at in places]
            scan.read[batch] = True
            if time.monotonic() >= deadline:
                break
        with _lock:
            others = [each for each in _scans[sql].items() if each[0] != name]
            _scans[sql] = dict([*others, (name, scan)][-_KEPT_SCANS:])
        return scan.values, scan.read

    def _carried_over(self, earlier: _Scan | None, kind: np.dtype[Any]) -> _Scan:
        """A new scan, which has those of the `earlier` values that still hold."""
        database, keys, times = self._cached.sql.database, self._columns.keys, np.nan_to_num(self._columns.times)
        by_chunk = database.read(partial(read_stamps, name=database.name, experiment=self._cached.experiment)).by_chunk
        chunks = range(keys[0] // CHUNK, keys[-1] // CHUNK + 1)
        stamps = np.array([hash((by_chunk.get(("records", n)), database.closings)) for n in chunks])
        stamps = stamps[keys // CHUNK - chunks.start]
        if earlier is None:
            return _Scan(keys, times, stamps, np.zeros_like(keys), np.zeros(len(keys), bool), np.zeros(len(keys), kind))
        at = earlier.keys.searchsorted(keys).clip(max=len(earlier.keys) - 1)
        same = (earlier.keys[at] == keys) & (earlier.times[at] == times) & (earlier.stamps[at] == stamps)
        return _Scan(keys, times, stamps, earlier.positions[at], earlier.read[at] & same, earlier.values[at])


def _texts(run: Run) -> list[Any]:
    steps = run.steps or run._proposals
    said = [f"{error.type}: {error.message}" for error in (run.error, *(step.error for step in steps)) if error]
    return [run.output, run.contexts, said, *([step.action, step.args, step.result] for step in steps)]


def _joined(values: Iterable[Any]) -> str:
    waiting, found = list(values), []
    while waiting:
        if isinstance(value := waiting.pop(), dict | list):
            waiting += value.values() if isinstance(value, dict) else value
        elif value is not None:
            found.append(str(value))
    return "\0".join(found)


def _folded(text: str, *, spaces: bool = True) -> str:
    """A row shows any run of white space as one space, and what is copied from it must match."""
    return unicodedata.normalize("NFC", " ".join(text.split()) if spaces else text).casefold()
