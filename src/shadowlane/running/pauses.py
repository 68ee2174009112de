"""Candidates that pause themselves. That costs each its own runs, and requests are excluded only once all have."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

# Messages about candidates that have paused, by the reason for which requests are excluded, or under None if none are.
HaltReasons = dict[str | None, list[str]]


class Pause(NamedTuple):
    """Why one candidate does not run at present."""

    reason: str  # The ledger's.
    message: str  # For the log and for `status`.
    until: float | None = None  # On the monotonic clock, if it is known.


class BacksOff(Protocol):
    """A model client."""

    not_before: float

    @property
    def paused(self) -> bool: ...


def after_429(candidate: str, client: BacksOff) -> Pause | None:
    note = f"The candidate {candidate!r} got a 429. It backs off, since it may share the primary's quota."
    return Pause("rate_limited", note, client.not_before) if client.paused else None


def halt_reasons(pauses: Sequence[Pause | None]) -> HaltReasons:
    """`pauses` has an entry for each candidate."""
    found: HaltReasons = {}
    for pause in filter(None, pauses):
        found.setdefault(pause.reason if all(pauses) else None, []).append(pause.message)
    return found
