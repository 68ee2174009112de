"""The part of a process's ledger that belongs in the store, which may have been replaced since the process began."""

from collections import Counter
from collections.abc import Callable, Mapping

from msgspec.structs import asdict

from shadowlane.ledger import Ledger, lost, total
from shadowlane.record import new_id
from shadowlane.store.process import Missed, Process

Find = Callable[[str], Process | None]  # Gives the state that the store has under a process's id.


class Share:
    """Leaves out the counts that went with an earlier store, so that a ledger claims no record that its store lacks."""

    def __init__(self, process_id: str) -> None:
        self.last: Process | None = None  # The latest state that the store is known to have taken.
        self._id = process_id
        self._gone: list[tuple[Ledger, Missed]] = []

    def of(self, whole: Process) -> Process:
        ledger, missed = whole.ledger, whole.missed
        for gone, gone_missed in self._gone:
            ledger, missed = _without(ledger, gone), _without_missed(missed, gone_missed)
        times = {
            name: {value: at for value, at in values.items() if value in missed[name]}
            for name, values in whole.missed_at.items()
            if name in missed
        }
        return whole.replace(id=self._id, ledger=ledger, missed=missed, missed_at=times)

    def went_back(self, find: Find) -> bool:
        """Whether a store that was just opened lacks the last state. The share then goes on from what it does have."""
        if (last := self.last) is None:
            return False
        stored = find(self._id)
        had, has = _settled(last.ledger), _settled(stored.ledger if stored else Ledger())
        if stored and has.seen >= had.seen:
            return False
        self._gone.append((_without(had, has), _without_missed(last.missed, stored.missed if stored else {})))
        self.last = stored
        if stored is None:  # The old store may still exist, and the two ledgers must add up if both are imported.
            self._id = new_id()
        return True


def _settled(ledger: Ledger) -> Ledger:
    """Without the requests that may yet be stored: those that are pending, and those that `close` gave up on."""
    ledger = total([ledger, lost({"drain_timeout": -ledger.losses.get("drain_timeout", 0)})])
    return ledger.replace(seen=ledger.seen - ledger.pending, enqueued=ledger.enqueued - ledger.pending, pending=0)


def _without(ledger: Ledger, part: Ledger) -> Ledger:
    left = asdict(ledger)
    for key, gone in asdict(part).items():
        left[key] = _less(left[key], gone) if isinstance(gone, dict) else left[key] - gone
    return Ledger(**left)


def _without_missed(missed: Missed, part: Missed) -> Missed:
    return {name: left for name, counts in missed.items() if (left := _less(counts, part.get(name, {})))}


def _less(counts: Mapping[str, int], part: Mapping[str, int]) -> dict[str, int]:
    return dict(Counter(counts) - Counter(part))
