"""Candidates that pause themselves. That costs each its own runs, and requests are excluded only once all have."""

from collections.abc import Sequence
from typing import NamedTuple

# Messages about candidates that have paused, by the reason for which requests are excluded, or under None if none are.
HaltReasons = dict[str | None, list[str]]


class Pause(NamedTuple):
    """Why one candidate does not run at present."""

    reason: str  # The ledger's.
    message: str  # For the log and for `status`.
    until: float | None = None  # On the monotonic clock, if it is known.


def halt_reasons(pauses: Sequence[Pause | None]) -> HaltReasons:
    """`pauses` has an entry for each candidate."""
    found: HaltReasons = {}
    for pause in filter(None, pauses):
        found.setdefault(pause.reason if all(pauses) else None, []).append(pause.message)
    return found
