"""The ledger, for Prometheus."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from shadowlane.ledger import TOTALS, Ledger


class LedgerMetrics(Collector):
    """One reading of the ledger, as Prometheus metrics."""

    def __init__(self, experiment: str, ledger: Ledger) -> None:
        self._experiment, self._ledger = experiment, ledger

    def collect(self) -> Iterator[Metric]:
        for name in TOTALS:
            kind = GaugeMetricFamily if name == "pending" else CounterMetricFamily
            total = kind(f"shadowlane_{name}", f"Requests: {name.replace('_', ' ')}.", labels=["experiment"])
            total.add_metric([self._experiment], getattr(self._ledger, name))
            yield total
        for name, unit in (("excluded", "Requests"), ("losses", "Requests"), ("lost_runs", "Runs")):
            by_reason = CounterMetricFamily(
                f"shadowlane_{name}", f"{unit}, by reason.", labels=["experiment", "reason"]
            )
            for reason, requests in getattr(self._ledger, name).items():
                by_reason.add_metric([self._experiment, reason], requests)
            yield by_reason
