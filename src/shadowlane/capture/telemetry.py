"""The ledger as OpenTelemetry counters. They are read when a reader collects, and cost a request nothing."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from shadowlane.capture.queue import CaptureQueue
from shadowlane.ledger import TOTALS, total

_backlogs: defaultdict[str, list[CaptureQueue]] = defaultdict(list)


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
    meter.create_observable_up_down_counter("shadowlane.pending", [partial(_observe, "pending")], "{request}")


def watch(experiment: str, backlog: CaptureQueue) -> None:
    _backlogs[experiment].append(backlog)


def forget() -> None:
    _backlogs.clear()


def _observe(key: str, _: object) -> Iterator[Any]:
    from opentelemetry.metrics import Observation

    for experiment, backlogs in list(_backlogs.items()):
        ledger = total(backlog.ledger() for backlog in backlogs)
        if key == "excluded":
            for reason, count in ledger.excluded.items():
                yield Observation(count, {"experiment": experiment, "reason": reason})
        else:
            yield Observation(getattr(ledger, key), {"experiment": experiment})
