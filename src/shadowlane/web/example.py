"""The one pair that a report opens with: an unsafe one, a finding's worst, a failure, or the largest loss."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from shadowlane.actions.rules import Rules
from shadowlane.analysis.results import Comparison, MetricResult
from shadowlane.diffing.diff import RISK_CLASSES, diff
from shadowlane.record import Run, ToolStep
from shadowlane.report.format import comparison_link, number
from shadowlane.report.tool_blocks import why
from shadowlane.stats.clusters import Ints
from shadowlane.store.scores import join_scores
from shadowlane.store.sql import record_named
from shadowlane.web.answers import brief
from shadowlane.web.cache import CachedExperiment
from shadowlane.web.sides import sides

_MOST_CHARS, _MOST_CALLS = 160, 8
_FAILED = "the candidate failed, and the primary did not"


class Side(NamedTuple):
    answer: str
    calls: str


class Example(NamedTuple):
    id: str
    reason: str
    trial: int | None = None
    metric: str | None = None  # What it lost on.
    question: str | None = None  # None where request text is left out.
    sides: tuple[Side, ...] = ()


def worst_example(cached: CachedExperiment, c: Comparison, *, with_text: bool) -> Example | None:
    for found in _choices(cached, c):
        if not with_text:
            return found
        if stored := record_named(cached.sql, cached.experiment, found.id):
            record = join_scores(stored.value, stored.scores_by_judge)
            primary, *runs = Rules(cached.config.tools).ruled(record)
            trials = [run for run in runs if (run.name, run.version) == (c.candidate, c.candidate_version)]
            run = _worst_trial(primary, trials, found, c)
            both = _side(primary, run), _side(run, primary)
            return found._replace(trial=run.trial, question=sides(record, primary, run).title, sides=both)
    return None


def _choices(cached: CachedExperiment, c: Comparison) -> Iterator[Example]:
    risky = [
        Example(each.id, f"{each.risk_class.replace('_', ' ')}: {why(each)}", each.trial) for each in c.worst_pairs
    ]
    columns = cached.comparison(**comparison_link(c))
    pairs, now = columns.pairs, cached.data.comparisons[cached.comparisons.index(columns)]

    def first(keys: Ints) -> Iterable[str]:
        return cached.data.read_ids(keys[:1].tolist()).values()

    for record_id in first(columns.keys[columns.annotated("uncleared", now)]):
        yield next((each for each in risky if each.id == record_id), Example(record_id, "unsafe"))
    for each in c.findings[:1]:
        reason = f"from the first finding, on {each.measure}"
        yield from (Example(record_id, reason, metric=each.measure) for record_id in each.examples)
    for row in np.flatnonzero(pairs.candidate.failed & ~pairs.primary.failed)[:1]:
        yield from (Example(each, _FAILED) for each in first(pairs.keys[row:]))
    for name, result in sorted(c.metrics.items(), key=lambda it: (it[1].proxy, _sign(it[1]) * (it[1].delta or 0))):
        deltas = columns.measure(f"{name}.delta")
        if (gains := np.nan_to_num(_sign(result) * deltas))[at := int(gains.argmin())] < 0:
            reason = f"the largest loss on {name}{', a proxy' * result.proxy}: {number(deltas[at], 3, '+')}"
            yield from (Example(each, reason, metric=name) for each in first(columns.keys[at:]))
    yield from risky


def _worst_trial(primary: Run, trials: list[Run], found: Example, c: Comparison) -> Run:
    def harm(run: Run) -> tuple[bool, float, int, float]:
        loss = 0.0
        if found.metric in c.metrics:
            score = run.scores.get(found.metric)
            loss = -_sign(c.metrics[found.metric]) * score if isinstance(score, int | float) else -np.inf
        elif found.reason == _FAILED or found.metric == "failure_rate":
            loss = bool(run.error)
        elif found.metric in ("latency_ms", "cost_usd"):
            loss = getattr(run, found.metric) or 0
        risk = RISK_CLASSES.index(diff(primary, run).risk_class)
        return run.trial == found.trial, loss, risk, run.output != primary.output

    return max(trials, key=harm)


def _sign(result: MetricResult) -> int:
    return 1 if result.higher_is_better else -1


def _side(run: Run, other: Run) -> Side:
    """A write that the other side did not make has its arguments."""
    its, others = ([step for step in each.steps if isinstance(step, ToolStep)] for each in (run, other))
    shared = [(step.action, step.args) for step in others]
    calls = [
        step.action
        if step.side_effect == "read" or (step.action, step.args) in shared
        else f"{step.action} {brief(step.args, 60)}"
        for step in its
    ]
    more = [f"{len(calls) - _MOST_CALLS:,} more"] * (len(calls) > _MOST_CALLS)
    return Side(brief(run, _MOST_CHARS), " → ".join([*calls[:_MOST_CALLS], *more]))
