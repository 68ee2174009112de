"""What all the processes of one experiment agree on through the store: the pause flag and the day's spend."""

from collections.abc import Callable
from functools import partial

from shadowlane.capture.budget import Budget
from shadowlane.capture.settings import Settings
from shadowlane.capture.share import Find, Share
from shadowlane.capture.sinks import SqlSink
from shadowlane.record import new_id
from shadowlane.recording.log import OnceLog


class Controls:
    """This process's copy of the pause flag, its budget, and its share of the store's ledger."""

    def __init__(self, settings: Settings, on_resume: Callable[[], None]) -> None:
        self._experiment, self._sink, self._on_resume = settings.spec.experiment, settings.sink, on_resume
        self.process_id = new_id()
        self.share, self._new_store = Share(self.process_id), False
        if isinstance(self._sink, SqlSink):
            self._sink.on_open(self._look)
        self.budget = Budget(settings.daily_budget_usd)
        self.paused: bool | None = None  # None until the store has answered.
        self.paused_versions: list[tuple[str, str | None]] = []  # Of candidates, by `watch`.
        self.answered = False  # Whether the last refresh could read the store.
        self.unredacted: str | None = None  # Why the store refuses this process's records, if it does.

    def refresh(self) -> None:
        """Raises ShadowlaneError if the store fails. The last known state then holds."""
        self.answered = False
        try:
            self.sync_spend()
        finally:  # A store that refuses a write may still be readable.
            paused, self.unredacted = self._sink.paused(self._experiment), self._sink.unredacted()
            self.paused_versions = self._sink.paused_versions()
            if self._new_store:
                paused = self._move_in(paused)
            if self.paused and not paused:
                self.budget.reset()
                self._on_resume()
            self.paused, self.answered = paused, True

    def sync_spend(self) -> None:
        self.budget.sync(partial(self._sink.sync_spend, self._experiment, self.process_id))

    def _look(self, find: Find) -> None:
        self._new_store |= self.share.went_back(find)

    def _move_in(self, paused: bool) -> bool:
        """Tell a new store what the old one was told only once. Only `resume` ends a pause."""
        assert isinstance(self._sink, SqlSink)
        if self.paused and not paused:
            self._sink.sql.set_paused(self._experiment, True)
        self._sink.set_up()
        self.budget.store_again()
        self._new_store = False
        message = "The store was deleted or replaced. The new ledger leaves out the requests that went with it."
        OnceLog(f"{self._experiment}: ").once(message)
        return bool(self.paused or paused)
