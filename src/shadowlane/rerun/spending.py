"""What a `rerun` spends, and its caps."""

import threading
from functools import partial

from shadowlane.capture.budget import Budget
from shadowlane.record import new_id
from shadowlane.running.attempt import OverBudget
from shadowlane.store.spend import sync_spend
from shadowlane.store.sql import SqlStore


class Spending:
    """One cap is for this command. The other is for the day, and is shared with the experiment's other processes."""

    def __init__(self, sql: SqlStore, experiment: str, cap_usd: float | None, daily_usd: float | None) -> None:
        self.usd, self.some_unpriced = 0.0, False
        self._cap, self._daily, self._lock = cap_usd, Budget(daily_usd), threading.Lock()
        self.sync = partial(self._daily.sync, partial(sync_spend, sql, experiment, new_id()))
        self.check: OverBudget | None = None if cap_usd is None and daily_usd is None else self.spent
        self.sync()

    def charge(self, candidate: str, usd: float | None) -> None:
        self._daily.charge(candidate, usd)
        with self._lock:
            self.usd += usd or 0
            self.some_unpriced |= usd is None

    def spent(self) -> str | None:
        """A message, if no more may be spent."""
        if self.check and self.some_unpriced:
            return "A model call has no price or no usage, so the budget cannot be kept. Give its model a price."
        if self._cap is not None and self.usd >= self._cap:
            return f"The budget of {self._cap:g} USD is spent."
        return self._daily.spent() and "The daily budget is spent, until midnight UTC."
