"""The ledger as OpenTelemetry counters. They are read when a reader collects, and cost a request nothing."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from shadowlane.capture.queue import CaptureQueue
from shadowlane.ledger import TOTALS, total

_queues: defaultdict[str, list[CaptureQueue]] = defaultdict(list)


@cache
def register() -> None:
    try:
        from opentelemetry import metrics
    except ImportError:  # Then nothing in this process could read the counters.
        return
    meter = metrics.get_meter("shadowlane")
    for key in (*TOTALS, "excluded"):
        if key != "pending":
            meter.create_observable_counter(f"shadowlane.{key}", [partial(_observe, key)], "{request}")
    meter.create_observable_counter("shadowlane.lost_runs", [partial(_observe, "lost_runs")], "{run}")
    meter.create_observable_up_down_counter("shadowlane.pending", [partial(_observe, "pending")], "{request}")


def watch(experiment: str, queue: CaptureQueue) -> None:
    _queues[experiment].append(queue)


def forget() -> None:
    _queues.clear()


def _observe(key: str, _: object) -> Iterator[Any]:
    from opentelemetry.metrics import Observation

    for experiment, queues in list(_queues.items()):
        ledger = total(queue.counters() for queue in queues)
        if key in ("excluded", "lost_runs"):
            for reason, count in getattr(ledger, key).items():
                yield Observation(count, {"experiment": experiment, "reason": reason})
        else:
            yield Observation(getattr(ledger, key), {"experiment": experiment})
