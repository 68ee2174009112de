"""What all the processes of one experiment agree on through the store: the pause flag and the day's spend."""

from collections.abc import Callable
from functools import partial

from shadowlane.capture.budget import Budget
from shadowlane.capture.settings import Settings
from shadowlane.record import new_id

REFRESH_SECONDS = 0.5


class Controls:
    """This process's copy of the pause flag, and its budget."""

    def __init__(self, settings: Settings, on_resume: Callable[[], None]) -> None:
        self._experiment, self._sink, self._on_resume = settings.spec.experiment, settings.sink, on_resume
        self.process_id = new_id()
        self.budget = Budget(settings.daily_budget_usd)
        self.paused: bool | None = None  # None until the store has answered.
        self.unredacted: str | None = None  # Why the store refuses this process's records, if it does.

    def refresh(self) -> None:
        """Raises ShadowlaneError if the store fails. The last known state then holds."""
        try:
            self.sync_spend()
        finally:  # A store that refuses a write may still be readable.
            paused, self.unredacted = self._sink.paused(self._experiment), self._sink.unredacted()
            if self.paused and not paused:
                self.budget.reset()
                self._on_resume()
            self.paused = paused

    def sync_spend(self) -> None:
        self.budget.sync(partial(self._sink.sync_spend, self._experiment, self.process_id))
