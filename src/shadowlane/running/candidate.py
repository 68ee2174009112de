"""The description of a candidate."""

import inspect
import re
import traceback
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

from shadowlane import checks
from shadowlane.running.model_candidate import Model
from shadowlane.running.sandbox_options import Sandbox


class StandIn(NamedTuple):
    """How a sandbox's child builds its own `owner`, which a candidate refers to. It is that object's `_stand_in`."""

    owner: object
    build: Callable[..., Any]
    arguments: tuple[Any, ...]


def _calling_file() -> str | None:
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    outside = (frame for frame in frames if not str(frame.f_globals.get("__name__")).startswith("shadowlane."))
    return next((frame.f_code.co_filename for frame in outside), None)


@dataclass(frozen=True)
class Candidate:
    """What to try on sampled requests.

    Args:
        target: A `Model`, a callable, or an import string `"pkg.mod:func"`. A function is called as
            `target(**input)`, and with a `seed` if it has that parameter.
        name: Its name in records and reports.
        version: Runs of different versions are never pooled. A `Model` gets one from its name and instructions.
            Without one, the runs of code get a hash of the source of the module that defines it.
        trials: Runs per record, to see how much the candidate varies.
        trial_rate: The share of records that get the trials after the first.
        timeout: Seconds after which a run is stored as failed.
        control: The target is the primary again, and shows how much the primary disagrees with itself.
        sandbox: What its code may reach. By default that is a `Sandbox()`, with only the relay to its model.
    """

    target: Callable[..., Any] | str | Model
    _: KW_ONLY
    name: str = "shadow"
    version: str | None = None
    trials: int = 1
    trial_rate: float = 1.0
    timeout: float = 60.0
    control: bool = False
    sandbox: Sandbox | None = None
    _given_in: str | None = field(default_factory=_calling_file, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not (callable(self.target) or isinstance(self.target, str | Model)):
            kinds = 'a callable, a Model or an import string "pkg.mod:func"'
            raise TypeError(f"A candidate must be {kinds}, got {self.target!r}.")
        if isinstance(self.target, Model):
            if self.sandbox is not None:
                raise ValueError("A Model runs no code, so it takes no sandbox.")
            if self.version is None:
                object.__setattr__(self, "version", self.target._version)
        checks.label("A candidate's name", self.name)
        if self.version is not None:
            checks.label("A candidate's version", self.version)
        checks.count("trials", self.trials)
        checks.share("trial_rate", self.trial_rate)
        checks.seconds("timeout", self.timeout, zero=False)
        if not isinstance(self.control, bool):
            raise TypeError(f"control must be True or False, got {self.control!r}.")
        if self.sandbox is not None and not isinstance(self.sandbox, Sandbox):
            raise TypeError(f"sandbox must be a Sandbox(...), got {self.sandbox!r}.")
        if isinstance(self.target, str) and not re.fullmatch(r"[\w.]+(:[\w.]+)?", self.target):
            raise ValueError(f'An import string must be written as "package.module:name", got {self.target!r}.')
