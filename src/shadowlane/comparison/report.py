"""The report as data. Its JSON form is the output of `report --format json`."""

from typing import Generic, TypeVar

from shadowlane.ledger import Ledger
from shadowlane.record import Frozen

FORMAT = 1

T = TypeVar("T")


class Sides(Frozen, Generic[T], frozen=True):
    primary: T
    candidate: T

    @property
    def both(self) -> tuple[T, T]:
        return self.primary, self.candidate


class Latency(Frozen, frozen=True):
    p50: float | None
    p95: float | None


class Spend(Frozen, frozen=True):
    """What one run of one request takes, from the runs that measured it."""

    mean: float | None
    measured_runs: int


class PerRequest(Frozen, frozen=True):
    cost_usd: Sides[Spend]
    input_tokens: Sides[Spend]
    output_tokens: Sides[Spend]


class MetricResult(Frozen, frozen=True, kw_only=True):
    """One judge's view of the `n` pairs in which it scored both sides. Every cluster weighs the same."""

    judge: str | None
    n: int
    clusters: int
    primary: float | None
    candidate: float | None
    delta: float | None
    interval: tuple[float, float] | None
    proxy: bool
    higher_is_better: bool
    unscored: Sides[dict[str, int]]  # Runs, by the judge's reason.
    other_judges: list[str | None]


class Comparison(Frozen, frozen=True, kw_only=True):
    """One version of the primary against one version of a candidate. A total is None unless every run measured it."""

    primary: str
    primary_version: str | None
    candidate: str
    candidate_version: str | None
    pairs: int
    runs: Sides[int]
    failures: Sides[int]
    latency_ms: Sides[Latency]
    latency_pairs: Sides[int]
    cost_usd: Sides[float | None]
    input_tokens: Sides[int | None]
    output_tokens: Sides[int | None]
    per_request: PerRequest
    metrics: dict[str, MetricResult]


class Report(Frozen, frozen=True, kw_only=True):
    format: int = FORMAT
    experiment: str
    ledger: Ledger
    comparisons: list[Comparison]
