"""The report as HTML, live or as a file. Its templates draw the report's blocks."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shadowlane.actions.rules import Rules
from shadowlane.actions.traits import TRAITS
from shadowlane.analysis.causes import causes
from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.experiment import ExperimentData
from shadowlane.analysis.input_traits import INPUT_TRAITS
from shadowlane.analysis.pairs import Coded
from shadowlane.analysis.periods import PERIODS, offered
from shadowlane.analysis.results import Comparison, MetricResult, PairDiff
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError
from shadowlane.gate import answer as answering
from shadowlane.gate.units import figures_of
from shadowlane.report.blocks import Block, Group, Topic
from shadowlane.report.compare import report_of
from shadowlane.report.finding_blocks import findings, without_text
from shadowlane.report.format import comparison_link, count
from shadowlane.report.headline import headline
from shadowlane.report.layout import leading, report_blocks
from shadowlane.report.schema import Report, ReportWarning
from shadowlane.report.tool_blocks import why
from shadowlane.store.explanations import explained
from shadowlane.store.sql import record_named
from shadowlane.web.cache import CachedExperiment
from shadowlane.web.charts import series
from shadowlane.web.example import worst_example
from shadowlane.web.list_query import ListQuery
from shadowlane.web.ordering import listed_position
from shadowlane.web.rendering import ROOT, fragment, render
from shadowlane.web.results import results
from shadowlane.web.sides import SideBySide, sides
from shadowlane.web.trials import Trial, trials_of

_MOST_VALUES, _MOST_TAGS = 8, 2  # Of the slices that are shown unasked.


class WorstPair(NamedTuple):
    id: str
    loss: str  # "failed" or the metric that fell, for a pair that is not here for its tool calls.
    diff: PairDiff | None
    sides: SideBySide | None  # None where request text is left out.
    trials: Sequence[Trial] = ()
    trial: Trial | None = None  # The one that `sides` shows.


def page(
    cached: CachedExperiment,
    by: Sequence[str] | None,
    worst: int,
    *,
    live: bool,
    with_text: bool = True,
    chosen_range: Mapping[str, str] = {},
) -> bytes:
    """`chosen_range` has `since` and `until` as they were typed."""
    by = tuple(dict.fromkeys(usual_slices(cached, with_text=with_text) if by is None else by))
    shared = {"live": live, "at": {"experiment": cached.experiment}, "cached": cached, "with_text": with_text}
    shared["chosen_range"] = chosen_range
    key = "page", by, worst, live, with_text, ROOT.get(), *chosen_range.items()
    body = cached.kept(key, lambda: fragment("report_body", **shared, **_contents(cached, by, worst, with_text)))
    return render("report", body=body, **shared)


def usual_slices(cached: CachedExperiment, *, with_text: bool = True) -> list[str]:
    few = [
        tag
        for tag, coded in _tags(cached).items()
        if tag not in (*TRAITS, *INPUT_TRAITS) and 1 < len(coded.names) <= _MOST_VALUES
    ]
    uses_tools = any(columns.pairs.tool_counts.runs for columns in cached.comparisons)
    return (few[:_MOST_TAGS] if with_text else []) or ["risk"] * uses_tools


def answered(
    cached: CachedExperiment, by: Sequence[str], worst: int
) -> tuple[ExperimentData, Report, answering.Answer]:
    def make() -> tuple[ExperimentData, Report, answering.Answer]:
        report = report_of(cached.experiment, data := cached.sliced(list(by)), worst)
        return data, report, answering.answer_of(report, data, cached.config)

    return cached.kept(("report", tuple(by), worst), make)


def _tags(cached: CachedExperiment) -> dict[str, Coded]:
    return {tag: coded for columns in cached.comparisons[:1] for tag, coded in columns.pairs.tags.items()}


def _contents(cached: CachedExperiment, by: Sequence[str], worst: int, with_text: bool) -> dict[str, Any]:
    if (tags := _tags(cached)) and (unknown := [tag for tag in by if tag not in {*tags, *PERIODS}]):
        raise ShadowlaneError(
            f"No record has the tag {unknown[0]!r}. The tags and traits are: {', '.join({**tags, **PERIODS})}."
        )
    data, report, answer = answered(cached, by, worst)
    if not with_text:
        report = _without_request_text(report, data, cached.config)
        answer = answering.without_text(answering.answer_of(report, data, cached.config))
    choices = [tag for tag, coded in tags.items() if len(coded.names) > 1]
    choices += [tag for columns in cached.comparisons[:1] for tag in offered(columns.pairs)]
    ends = {name: at.isoformat() for name in ("since", "until") if (at := getattr(report.window, name, None))}

    def command(words: Sequence[str]) -> str:
        window = [word for name, at in ends.items() for word in (f"--{name}", at)] if words[0] == "gate" else []
        return shlex.join(["shadowlane", words[0], cached.experiment, *window, *words[1:]])

    return {
        "scope": {"experiment": cached.experiment} | ends,
        "answer": answer,
        "results": results(answer),
        "headline": headline,
        "figures_of": figures_of,
        "command": command,
        "finding_notes": lambda c: findings(c.replace(findings=[each.replace(examples=[]) for each in c.findings])),
        "find_example": partial(worst_example, cached, with_text=with_text),
        "warnings": report.warnings,
        "blocks": report_blocks(report),
        "by_topic": _by_topic,
        "compared": [(c, comparison_link(c)) for c in leading(report.comparisons)],
        "tags": {tag: tag in by for tag in choices},
        "find_series": series,
        "find_worst": partial(_worst, cached, worst, with_text),
        "why": why,
    }


def _by_topic(blocks: Sequence[Block]) -> list[Block]:
    """A comparison's or a slice's blocks in the order of the page, with one group for each topic."""
    groups = [each for each in blocks if isinstance(each, Group)]
    merged = [
        Group([block for each in groups if each.topic is topic for block in each.blocks], topic) for topic in Topic
    ]
    return [*(each for each in blocks if not isinstance(each, Group)), *merged]


def _without_request_text(report: Report, data: ExperimentData, config: Config) -> Report:
    """Tag values, error messages, blocked attempts and the keys and values of arguments and outputs can be a user's."""
    fields = data.comparisons[0].pairs.outputs.fields if data.comparisons else {}
    shown = {path for path, each in fields.items() if each.impersonal}
    shown.update(answering.required_fields(config))

    def stripped(c: Comparison, compared: ComparisonData) -> Comparison:
        worst = [
            each.replace(blocked=[], calls=[call.replace(paths=[]) for call in each.calls]) for each in c.worst_pairs
        ]
        errors = [each.replace(message="") for each in c.errors]
        named = {path: each.replace(confusion=None) for path, each in c.fields.items() if path in shown}
        tools = c.tools and c.tools.replace(changed_paths={})
        c = c.replace(causes=causes(compared, data.read_ids, shown))
        c = c.replace(findings=[without_text(each, compared.by) for each in c.findings])
        return c.replace(errors=errors, tools=tools, worst_pairs=worst, fields=named)

    uncovered = f"{count(len(report.uncovered), 'slice')} of the traffic had no coverage."
    warnings = [each.replace(text=uncovered) if each.code == "uncovered" else each for each in report.warnings]
    if hidden := {path for c in report.comparisons for path in c.fields if path not in shown}:
        text = f"Left out: {count(len(hidden), 'field')} of the output whose name may be a user's text."
        warnings.append(ReportWarning("hidden_fields", text))
    comparisons = list(map(stripped, report.comparisons, data.comparisons))
    return report.replace(uncovered=[], warnings=warnings, comparisons=comparisons)


def _gain(result: MetricResult) -> float:
    return (result.delta or 0) * (1 if result.higher_is_better else -1)


def _worst(cached: CachedExperiment, most: int, with_text: bool, c: Comparison) -> Iterator[WorstPair]:
    """By risk class and then, to make up the number, by failure and by the loss in the metric that fell most."""
    columns = cached.comparison(**comparison_link(c))
    wanted = {each.id: WorstPair(each.id, "", each, None) for each in c.worst_pairs}
    numbers = {each.id: each.trial for each in c.worst_pairs}
    pairs = columns.pairs
    # Without tool calls, the report names no failed pair. They get up to a third of the room.
    failed = np.flatnonzero(pairs.candidate.failed & ~pairs.primary.failed & (not c.worst_pairs))
    for row in failed[np.unique(pairs.keys[failed], return_index=True)[1]][: (most + 2) // 3]:
        for _, record in cached.sql.bodies_at([int(pairs.keys[row])]):
            wanted[record.id] = WorstPair(record.id, "failed", None, None)
            numbers[record.id] = record.runs[pairs.positions[row]].trial
    for name, result in sorted(c.metrics.items(), key=lambda each: _gain(each[1]))[:1]:
        deltas = columns.measure(f"{name}.delta")
        gains = deltas if result.higher_is_better else -deltas
        for at in gains.argsort(kind="stable")[:most]:
            for _, record in cached.sql.bodies_at([int(columns.keys[at])] if gains[at] < 0 else []):
                wanted.setdefault(record.id, WorstPair(record.id, f"{name} {deltas[at]:+.3g}", None, None))
                if position := listed_position(cached, columns, ListQuery(sort=f"{name}.delta"), int(columns.keys[at])):
                    numbers.setdefault(record.id, record.runs[position].trial)
    rules = Rules(cached.config.tools)
    for pair in list(wanted.values())[:most]:
        if not with_text:
            yield pair
        elif stored := record_named(cached.sql, cached.experiment, pair.id):
            runs, ignore = rules.ruled(stored.value), cached.config.output.ignore
            positions = [at for at, run in enumerate(runs) if at and (run.name, run.version) == pairs.candidate_variant]
            trials = trials_of(cached.sql, stored.key, runs, positions, ignore)
            trial = next(each for each in trials if each.number == numbers[pair.id])
            shown = sides(stored.value, runs[0], runs[trial.position], ignore)
            said = explained(cached.sql, columns.as_reported(stored), trial.position)
            yield pair._replace(sides=shown._replace(explained=said), trials=trials, trial=trial)
