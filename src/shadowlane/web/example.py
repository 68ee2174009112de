"""The one pair that a report opens with: an unsafe one, a finding's worst, a failure, or the largest loss."""

import json
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shadowlane.actions.rules import Rules
from shadowlane.analysis.results import Comparison, MetricResult
from shadowlane.record import Run, ToolStep
from shadowlane.report.format import comparison_link, number
from shadowlane.report.tool_blocks import why
from shadowlane.stats.clusters import Ints
from shadowlane.store.sql import record_named
from shadowlane.web.answers import brief
from shadowlane.web.cache import CachedExperiment
from shadowlane.web.filters import FilterColumns
from shadowlane.web.list_query import ListQuery
from shadowlane.web.ordering import listed_position
from shadowlane.web.sides import sides

_MOST_CHARS, _MOST_CALLS = 160, 8


class Side(NamedTuple):
    answer: str
    calls: str


class Example(NamedTuple):
    id: str
    reason: str
    listed: ListQuery  # The list whose row chooses the trial, and that its page goes on through.
    trial: int | None = None
    question: str | None = None  # None where request text is left out.
    sides: tuple[Side, ...] = ()


def worst_example(cached: CachedExperiment, c: Comparison, *, with_text: bool) -> Example | None:
    columns = cached.comparison(**comparison_link(c))
    for found in _choices(cached, columns, c):
        stored = record_named(cached.sql, cached.experiment, found.id)
        if stored and (position := listed_position(cached, columns, found.listed, stored.key)):
            runs = Rules(cached.config.tools).ruled(stored.value)
            primary, run = runs[0], runs[position]
            reasons = [why(each) for each in c.worst_pairs if (each.id, each.trial) == (found.id, run.trial)]
            if found.listed.sort == "difference":
                found = found._replace(reason=": ".join([found.reason, *reasons]))
            if not with_text:
                return found._replace(trial=run.trial)
            both = _side(primary, run), _side(run, primary)
            return found._replace(trial=run.trial, question=sides(stored.value, primary, run).title, sides=both)
    return None


def _choices(cached: CachedExperiment, columns: FilterColumns, c: Comparison) -> Iterator[Example]:
    now, pairs = cached.present(columns), columns.pairs

    def first(keys: Ints, reason: str, listed: ListQuery) -> Iterator[Example]:
        return (Example(each, reason, listed) for each in cached.data.read_ids(keys[:1].tolist()).values())

    uncleared = columns.keys[columns.annotated("uncleared", now)]
    yield from first(uncleared, "unsafe", ListQuery(only="uncleared", sort="difference"))
    for each in c.findings[:1]:
        listed = ListQuery(where=json.dumps(each.where), sort=f"{each.measure}.delta")
        yield from (Example(it, f"from the first finding, on {each.measure}", listed) for it in each.examples)
    failed = pairs.keys[pairs.candidate.failed & ~pairs.primary.failed]
    yield from first(failed, "the candidate failed, and the primary did not", ListQuery(only="failure_rate.candidate"))
    for name, result in sorted(c.metrics.items(), key=lambda it: (it[1].proxy, _sign(it[1]) * (it[1].delta or 0))):
        deltas = columns.measure(f"{name}.delta")
        if (gains := np.nan_to_num(_sign(result) * deltas))[at := int(gains.argmin())] < 0:
            reason = f"the largest loss on {name}{', by a rough judge' * result.proxy}: {number(deltas[at], 3, '+')}"
            yield from first(columns.keys[at:], reason, ListQuery(sort=f"{name}.delta"))
    yield from (Example(it.id, it.risk_class.replace("_", " "), ListQuery(sort="difference")) for it in c.worst_pairs)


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
