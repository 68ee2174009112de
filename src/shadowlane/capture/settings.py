"""The settings of one experiment, whether a `Shadow`, the proxy or a worker runs it."""

from typing import NamedTuple

from shadowlane.capture.sinks import Sink
from shadowlane.running.spec import RecordSpec

DRAIN_TIMEOUT = 5.0


class Settings(NamedTuple):
    spec: RecordSpec
    sample_rate: float
    capacity: int
    concurrency: int
    drain_timeout: float
    daily_budget_usd: float | None
    sink: Sink
