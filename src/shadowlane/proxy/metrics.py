"""The ledger, the sample rate and the candidates' errors, for Prometheus."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from shadowlane.ledger import TOTALS, Ledger
from shadowlane.proxy.run_counts import RunCounts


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


class ProxyMetrics(LedgerMetrics):
    """With what only a running proxy knows."""

    def __init__(self, experiment: str, ledger: Ledger, rate: float, counts: RunCounts) -> None:
        super().__init__(experiment, ledger)
        self._rate, self._counts = rate, counts

    def collect(self) -> Iterator[Metric]:
        yield from super().collect()
        rate = GaugeMetricFamily("shadowlane_sample_rate", "The sample rate in effect.", labels=["experiment"])
        rate.add_metric([self._experiment], self._rate)
        labels = ["experiment", "candidate"]
        runs = CounterMetricFamily("shadowlane_candidate_runs", "Runs, failed or not.", labels=labels)
        errors = CounterMetricFamily("shadowlane_candidate_errors", "Failed runs, by type.", labels=[*labels, "type"])
        for candidate, by_type in self._counts.errors.items():
            for error_type, failed in dict(by_type).items():
                errors.add_metric([self._experiment, candidate, error_type], failed)
            runs.add_metric([self._experiment, candidate], self._counts.runs[candidate])
        yield from (rate, runs, errors)
