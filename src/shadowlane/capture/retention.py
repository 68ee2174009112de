"""Retention, as a running process enforces it: a little at a time, between its other writes."""

from time import monotonic

from shadowlane.store.erasure import DAY, purge, set_retention
from shadowlane.store.sql import SqlStore

_EVERY_SECONDS = 60.0
_TURN_SECONDS = 0.1


class Retention:
    """Erases an experiment's expired records, and remembers when it is due to look again."""

    def __init__(self, sql: SqlStore, experiment: str, days: float | None) -> None:
        self._sql, self._experiment, self._days = sql, experiment, days
        self._unset = days is not None  # For `purge`. A script that names no retention does not lift it.
        self._due, self._erased = 0.0, False

    def step(self) -> None:
        if self._unset:
            set_retention(self._sql, self._experiment, self._days)
            self._unset = False
        if (started := monotonic()) >= self._due:
            for _ in purge(self._sql, self._experiment, self._days):
                self._erased = True
                if monotonic() > started + _TURN_SECONDS:
                    return
            self._due = started + min(_EVERY_SECONDS, (self._days or 1) * DAY / 10)
        self._erased = self._erased and not self._sql.database.empty_log()
