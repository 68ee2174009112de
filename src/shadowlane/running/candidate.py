"""The description of a candidate."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from shadowlane import checks


@dataclass(frozen=True)
class Candidate:
    """What to try on sampled requests.

    Args:
        target: A callable, or an import string `"pkg.mod:func"`. It is called as `target(**input)`, and with a
            `seed` if it has that parameter.
        name: Its name in records and reports.
        version: Runs of different versions are never pooled.
        trials: Runs per record, to see how much the candidate varies.
        trial_rate: The share of records that get the trials after the first.
        timeout: Seconds after which a run is stored as failed.
        control: The target is the primary again, and shows how much the primary disagrees with itself.
    """

    target: Callable[..., Any] | str
    _: KW_ONLY
    name: str = "shadow"
    version: str | None = None
    trials: int = 1
    trial_rate: float = 1.0
    timeout: float = 60.0
    control: bool = False

    def __post_init__(self) -> None:
        if not (callable(self.target) or isinstance(self.target, str)):
            raise TypeError(f'A candidate must be a callable or an import string "pkg.mod:func", got {self.target!r}.')
        checks.label("A candidate's name", self.name)
        if self.version is not None:
            checks.label("A candidate's version", self.version)
        checks.count("trials", self.trials)
        checks.share("trial_rate", self.trial_rate)
        checks.seconds("timeout", self.timeout, zero=False)
