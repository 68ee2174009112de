"""The versions of candidates that `watch` has paused."""

from collections.abc import Collection, Iterable

import msgspec

from shadowlane.ledger import Ledger
from shadowlane.store.process import Process
from shadowlane.store.sql import SqlStore
from shadowlane.store.watch_state import change_state, read_state

Version = tuple[str, str | None]  # A candidate's name and version.
Ledgers = dict[str, Ledger]  # By process.


class _Pauses(msgspec.Struct):
    paused: list[Version] = []
    resumed: list[Version] = []  # A person has overruled the gate on these, so they are not paused again.


class _AtPause(msgspec.Struct):
    """It is apart from `_Pauses`, which every process reads twice a second."""

    ledgers: list[tuple[Version, Ledgers]] = []


def paused_candidates(sql: SqlStore, experiment: str) -> list[Version]:
    return read_state(sql, experiment, "pauses", _Pauses).paused


def ledgers_at_pause(sql: SqlStore, experiment: str) -> dict[Version, Ledgers]:
    """For each version that is paused now, the ledgers on which it failed the gate."""
    if not (paused := paused_candidates(sql, experiment)):
        return {}
    stored = read_state(sql, experiment, "ledgers at pause", _AtPause).ledgers
    return {version: ledgers for version, ledgers in stored if ledgers and version in paused}


def pause_candidates(
    sql: SqlStore, experiment: str, versions: Collection[Version], processes: Iterable[Process] = ()
) -> None:
    """`processes` are as the gate saw them."""

    def new(pauses: _Pauses) -> list[Version]:
        return [each for each in versions if each not in pauses.paused + pauses.resumed]

    def keep(stored: _AtPause) -> None:
        stored.ledgers = [each for each in stored.ledgers if each[0] in before.paused]
        stored.ledgers += [(version, ledgers) for version in new(before)]

    if versions and new(before := read_state(sql, experiment, "pauses", _Pauses)):
        ledgers = {each.id: each.ledger for each in processes}
        change_state(sql, experiment, "ledgers at pause", _AtPause, keep)
        change_state(sql, experiment, "pauses", _Pauses, lambda pauses: pauses.paused.extend(new(pauses)))


def resume_candidates(sql: SqlStore, experiment: str, name: str | None) -> list[Version]:
    """The paused versions of this candidate, or of all. Returns them."""

    def change(pauses: _Pauses) -> list[Version]:
        resumed = [each for each in pauses.paused if name in (None, each[0])]
        pauses.paused = [each for each in pauses.paused if each not in resumed]
        pauses.resumed += resumed
        return resumed

    return change_state(sql, experiment, "pauses", _Pauses, change) if paused_candidates(sql, experiment) else []
