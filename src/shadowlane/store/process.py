"""One process's share of an experiment's ledger, and whether that process is still there."""

import os
import re
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from shadowlane.ledger import Ledger, after_unclean_stop
from shadowlane.record import Count, Frozen

REFRESH_SECONDS = 0.5  # How often a process reads its controls, and saves a ledger that has changed.
HEARTBEAT_SECONDS = 5.0
SILENCE_SECONDS = 30.0
MARK = "redacted"  # The id of the state that marks an experiment as redacted. In that form, an export carries it too.
DAMAGED_RATE = "The stored sample rate is damaged, so it changes nothing. `shadowlane set` replaces it."

Rate = Annotated[float, msgspec.Meta(ge=0, le=1)]
Missed = dict[str, dict[str, Count]]  # Sampled requests that never reached the queue, by slice name and value.
MissedAt = dict[str, dict[str, float]]  # When each of those counts last rose, so that it can expire.


class Ran(Frozen, frozen=True):
    """A primary or a candidate that a process ran. With `any_version`, the process could not know which one."""

    name: str
    version: str | None = None
    any_version: bool = False
    control: bool = False

    def matches(self, other: "Ran") -> bool:
        return self.name == other.name and (self.any_version or self.version == other.version)


class Process(Frozen, frozen=True, kw_only=True):
    """The state that a capturing process last stored."""

    experiment: str
    id: str
    machine: str
    pid: int
    updated: float
    state: Literal["running", "closed", "unclean"]
    halted: str | None = None  # Why the process stopped shadowing by itself.
    last_halt: str | None = None  # The latest such message, which stays when the halt or the process ends.
    caveats: list[str] = []  # Only early stores of format 2 have any. A run's `effects.lacked` holds this now.
    remote: bool = False  # What it counts as processed, it has handed to workers.
    ledger: Ledger
    missed: Missed = {}
    missed_at: MissedAt = {}  # Where it has no time, `updated` holds.
    # What it ran, so that its losses count against those alone. Format 1 has neither, and a rerun runs no primary.
    primary: Ran | None = None
    candidates: list[Ran] = []
    sample_rate: Rate | None = None  # The one in effect, which `shadowlane set` may have given it.
    code_sample_rate: Rate | None = None

    @property
    def started(self) -> float:
        """An id from `new_id` begins with its time. An imported one can be any text."""
        return int(self.id[:12], 16) / 1000 if re.fullmatch("[0-9a-f]{32}", self.id) else self.updated

    def as_of_now(self) -> "Process":
        """A process that died without closing has stopped uncleanly."""
        if self.state == "running" and (time.time() - self.updated > SILENCE_SECONDS or self._is_gone()):
            return self.replace(state="unclean", ledger=after_unclean_stop(self.ledger))
        return self

    def _is_gone(self) -> bool:
        if os.name != "posix" or self.machine != this_machine():
            return False
        try:
            os.kill(self.pid, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False


def mark_of(experiment: str) -> Process:
    return Process(experiment=experiment, id=MARK, machine="", pid=0, updated=0, state="closed", ledger=Ledger())


def missed_at(now: Missed, before: Missed, times: MissedAt) -> MissedAt:
    """The times of the counts `now`, given the `times` of the counts `before`."""
    return {
        name: {
            value: times[name][value] if before.get(name, {}).get(value) == count else time.time()
            for value, count in values.items()
        }
        for name, values in now.items()
    }


def this_machine() -> str:
    """Equal for two processes only if they mean the same by a process id, which containers on one host do not."""
    namespace = ""
    with suppress(OSError):
        namespace = str(Path("/proc/self/ns/pid").readlink())
    return f"{socket.gethostname()} {namespace}".strip()
