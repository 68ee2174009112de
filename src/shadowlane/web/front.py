"""The front page: one row for each experiment, with the latest traffic first."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import numpy as np

from shadowlane.analysis.results import Comparison
from shadowlane.errors import ShadowlaneError
from shadowlane.report.compare import WORST_PAIRS
from shadowlane.report.format import count, number, percent
from shadowlane.store.sql import SqlStore
from shadowlane.store.traffic import last_stored
from shadowlane.web.cache import CachedExperiment, ExperimentCache
from shadowlane.web.overview import answered, usual_slices
from shadowlane.web.rendering import streamed
from shadowlane.web.results import Result, results

ROWS = 20  # Of one page. Each takes as long as its report, unless it has not changed.


class Cost(NamedTuple):
    """What the candidate costs more than the primary, for one request."""

    usd: str
    detail: str


class Row(NamedTuple):
    name: str
    results: Sequence[tuple[Result, Cost | None]] = ()
    last_traffic: datetime | None = None
    problem: str | None = None


def page(sql: SqlStore, cache: ExperimentCache, names: Sequence[str], page_number: int) -> Iterator[bytes]:
    """Each row is sent as soon as it is ready."""
    times = last_stored(sql)
    ordered = sorted(names, key=lambda name: -times.get(name, -math.inf))
    pages = max(1, math.ceil(len(names) / ROWS))
    at = min(max(page_number, 1), pages)
    rows = map(partial(_row, cache), ordered[(at - 1) * ROWS : at * ROWS])
    shown = {"total": len(names), "page": at, "pages": pages, "now": datetime.now(UTC)}
    return streamed("experiments", live=True, at=None, rows=rows, **shown)


def _row(cache: ExperimentCache, name: str) -> Row:
    try:
        cached = cache.of(name)
        return cached.kept("row", partial(_summary, cached))
    except ShadowlaneError as error:
        return Row(name, problem=str(error))
    except Exception as error:  # Whatever one experiment holds, the others are shown.
        return Row(name, problem=f"Reading it raised {type(error).__name__}. `shadowlane report` shows the details.")


def _summary(cached: CachedExperiment) -> Row:
    _, _, answer = answered(cached, usual_slices(cached), WORST_PAIRS)
    last = max((np.fmax.reduce(each.times, initial=-np.inf) for each in cached.comparisons), default=-np.inf)
    found = [(each, _cost(each.standing.comparison)) for each in results(answer)]
    return Row(cached.experiment, found, datetime.fromtimestamp(last, UTC) if np.isfinite(last) else None)


def _cost(c: Comparison) -> Cost | None:
    before, after = c.per_request.cost_usd.both
    if before.mean is None or after.mean is None:
        return None
    details = [percent(after.mean / before.mean - 1, "+")] if before.mean else []
    if after.measured_runs < c.runs.candidate:
        details.append(f"from {after.measured_runs:,} of {count(c.runs.candidate, 'run')}")
    return Cost(f"{number(after.mean - before.mean, 4, '+')} USD", ", ".join(details))
