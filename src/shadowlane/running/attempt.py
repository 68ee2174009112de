"""What a backend is given: once for its process, and once for each run."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextvars import Context
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from shadowlane.config import Price
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.proposals import Proposer
from shadowlane.record import ModelCall
from shadowlane.recording.log import OnceLog
from shadowlane.running.calling import CandidateRecorder
from shadowlane.threads import CallThreads

# It is told a candidate's name and what its run spent, or None if that cannot be known.
Charge = Callable[[str, float | None], None]
# It returns a message if no more may be spent.
OverBudget = Callable[[], str | None]


class Resources(NamedTuple):
    """What the backends of one experiment share in one process."""

    threads: CallThreads
    proposer: Proposer
    store: Path | None  # A sandbox must not be able to open this file.
    all_cores: bool  # This process has no primary, so a candidate may use every core and block the event loop.
    log: OnceLog
    prices: Mapping[str, Price]
    charge: Charge
    over_budget: OverBudget | None  # None if there is no budget.


class PrimaryCalls(NamedTuple):
    """What a model candidate needs of the primary's run."""

    http_calls: Sequence[HttpCall]
    output: Any
    retrievals: Sequence[list[str] | None]
    facts: Mapping[str, Any]

    @property
    def can_be_asked(self) -> bool:
        """Whether a model candidate can be given them."""
        return bool(self.http_calls) and not any(isinstance(each.request, str) for each in self.http_calls)


class Attempt(msgspec.Struct, frozen=True):
    """One trial of one candidate: what it is given, and where it records what it does."""

    given: dict[str, Any]
    seed: int | None
    recorder: CandidateRecorder
    context: Context
    loop: Callable[[], asyncio.AbstractEventLoop]
    primary: PrimaryCalls | None
    model_calls: list[ModelCall]


class UnavailableError(Exception):
    """The candidate cannot be run at all. That says nothing about the input, so it is a loss and not a failed run."""

    def __init__(self, cause: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
