"""Candidates that pause themselves. That costs each its own runs, and requests are excluded only once all have."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from shadowlane.ledger import CANDIDATE_PAUSED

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
    note = f"The candidate {candidate!r} got a 429. It waits, because it may share the primary's quota."
    return Pause("rate_limited", note, client.not_before) if client.paused else None


def by_watch(candidate: str) -> Pause:
    note = f"The candidate {candidate!r} failed the gate, and is paused. Run `shadowlane resume` to run it again."
    return Pause(f"candidate_paused: {candidate}", note)


def is_intended(reason: str) -> bool:
    """A request counts under its first reason. Such a one goes last, so that it hides no other candidate's loss."""
    return reason.startswith(CANDIDATE_PAUSED)


def halt_reasons(pauses: Sequence[Pause | None]) -> HaltReasons:
    """`pauses` has an entry for each candidate."""
    found: HaltReasons = {}
    for pause in sorted(filter(None, pauses), key=lambda each: is_intended(each.reason)):
        found.setdefault(pause.reason if all(pauses) else None, []).append(pause.message)
    return found
