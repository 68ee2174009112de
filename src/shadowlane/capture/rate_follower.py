"""Keeps a process at the sample rate that its store gives, or else at the code's."""

from collections.abc import Callable
from contextlib import suppress

from shadowlane.capture.sampler import Sampler
from shadowlane.capture.settings import Settings
from shadowlane.errors import ShadowlaneError
from shadowlane.recording.log import OnceLog
from shadowlane.store.process import DAMAGED_RATE


class RateFollower:
    """The store writer calls `refresh`. A request only reads the sampler's attribute, and so needs no lock."""

    def __init__(self, settings: Settings, sampler: Sampler, log: OnceLog, start_workers: Callable[[], None]) -> None:
        self._settings, self._sampler, self._log, self._start_workers = settings, sampler, log, start_workers

    @property
    def rate(self) -> float:
        return self._sampler.rate

    def refresh(self, *, store_answers: bool) -> None:
        """If the store fails, the last known rate holds. A store that has just failed is not waited for again."""
        with suppress(ShadowlaneError):
            if store_answers:
                self._read()
        self._sampler.decide()

    def _read(self) -> None:
        setting = self._settings.sink.read_rate(self._settings.spec.experiment)
        if setting == "damaged":
            self._log.once(DAMAGED_RATE)
        else:
            self._change(setting.sample_rate if setting else self._settings.sample_rate)
        self._sampler.rate_is_checked = True

    def _change(self, rate: float) -> None:
        try:
            if rate and self._sampler.queue.accepting:
                self._start_workers()
        except (RuntimeError, OSError) as error:  # The system has no thread or process to give at present.
            self._log.once(f"The sample rate stays at 0 until the workers can start: {error!r}")
        else:
            self._sampler.set_rate(rate)
