"""The settings of one experiment, whether a `Shadow`, the proxy or a worker runs it."""

from collections.abc import Callable
from typing import NamedTuple

from shadowlane.capture.sinks import Sink
from shadowlane.running.spec import RecordSpec


class DefaultSeconds(float):
    """A default, which can be told from the same number given by the user."""


DRAIN_TIMEOUT = DefaultSeconds(5.0)  # A server's worker process takes less: see `exiting.patience`.


class Settings(NamedTuple):
    spec: RecordSpec
    sample_rate: float
    capacity: int
    concurrency: int
    drain_timeout: float
    daily_budget_usd: float | None
    sink: Sink
    conversation: Callable[..., object] | None = None  # Gives a request's key, if whole conversations are sampled.
