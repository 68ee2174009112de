"""The versions of candidates that `watch` has paused."""

from collections.abc import Collection

import msgspec

from shadowlane.store.sql import SqlStore
from shadowlane.store.watch_state import change_state, read_state

Version = tuple[str, str | None]  # A candidate's name and version.


class _Pauses(msgspec.Struct):
    paused: list[Version] = []
    resumed: list[Version] = []  # A person has overruled the gate on these, so they are not paused again.


def paused_candidates(sql: SqlStore, experiment: str) -> list[Version]:
    return read_state(sql, experiment, "pauses", _Pauses).paused


def pause_candidates(sql: SqlStore, experiment: str, versions: Collection[Version]) -> None:
    def change(pauses: _Pauses) -> None:
        pauses.paused += [each for each in versions if each not in pauses.paused + pauses.resumed]

    if versions:
        change_state(sql, experiment, "pauses", _Pauses, change)


def resume_candidates(sql: SqlStore, experiment: str, name: str | None) -> list[Version]:
    """The paused versions of this candidate, or of all. Returns them."""

    def change(pauses: _Pauses) -> list[Version]:
        resumed = [each for each in pauses.paused if name in (None, each[0])]
        pauses.paused = [each for each in pauses.paused if each not in resumed]
        pauses.resumed += resumed
        return resumed

    return change_state(sql, experiment, "pauses", _Pauses, change) if paused_candidates(sql, experiment) else []
