"""The judge's daily budget, which all the watchers of an experiment share through the store."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from shadowlane.errors import ShadowlaneError
from shadowlane.scoring.spend import Budget, OverBudgetError
from shadowlane.store.sql import SqlStore
from shadowlane.store.watch_state import change_state, read_state

DEFAULT_USD = 1.0
DAY = 86_400
_AT_MIDNIGHT = 0.25  # The share of a paced budget that is there at once.


class _Spend(msgspec.Struct):
    day: int = 0  # Since 1970, in UTC.
    usd: float = 0.0  # With the most that the calls in flight may cost.


def spent_today(sql: SqlStore, experiment: str) -> float:
    stored = read_state(sql, experiment, "spend", _Spend)
    return stored.usd if stored.day >= time.time() // DAY else 0.0


class DailyBudget(Budget):
    """What one round may spend. Each call is charged in the store before it is made, so a crash forgets none.

    A `paced` budget comes free in the course of the day. The sample ends at the first record in its order that is left
    out, so it would shrink to nothing on an afternoon in which no new record could be scored.
    """

    def __init__(self, sql: SqlStore, experiment: str, usd: float, *, paced: bool) -> None:
        super().__init__(usd)
        self._sql, self._experiment, self._call = sql, experiment, threading.local()
        withheld = usd * (1 - _AT_MIDNIGHT) * (1 - time.time() % DAY / DAY) if paced else 0.0
        self.spent = spent_today(sql, experiment) + withheld

    @contextmanager
    def holding(self, usd: float) -> Iterator[None]:
        def reserve(stored: _Spend) -> int:
            if (today := int(time.time() // DAY)) > stored.day:
                stored.day, stored.usd = today, 0.0
            if stored.usd + usd > self.usd:
                raise OverBudgetError(usd)
            stored.usd += usd
            return stored.day

        def settle(stored: _Spend) -> None:
            if stored.day == day:  # A cost that is unknown is infinite, and takes the whole day's budget.
                stored.usd = max(0.0, stored.usd - usd + min(self._call.usd, self.usd))

        with super().holding(usd):
            day, self._call.usd = change_state(self._sql, self._experiment, "spend", _Spend, reserve), 0.0
            try:
                yield
            finally:
                with suppress(ShadowlaneError):  # The call then stays charged with the most that it may have cost.
                    change_state(self._sql, self._experiment, "spend", _Spend, settle)

    def charge(self, usd: float) -> None:
        super().charge(usd)
        self._call.usd += usd
