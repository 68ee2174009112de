"""One comparison's figures, as a pure function of its columns."""

from collections import Counter
from typing import Any

from shadowlane.analysis.causes import ReadIds, causes, differing_runs
from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.failures import errors
from shadowlane.analysis.fields import fields, other_answers
from shadowlane.analysis.findings.listed import findings
from shadowlane.analysis.labels import labels
from shadowlane.analysis.measure_results import disagreements, metrics, rates, spend, times
from shadowlane.analysis.measures import of_kind
from shadowlane.analysis.outcomes import outcomes
from shadowlane.analysis.pairs import Fetch
from shadowlane.analysis.results import Comparison, PerRequest, Sides, StoppedSpend
from shadowlane.analysis.slices import slices
from shadowlane.analysis.tool_call_summary import decisions, tool_use, worst_pairs
from shadowlane.analysis.trials import trials


def summarize(data: ComparisonData, worst: int, fetch: Fetch, read_ids: ReadIds) -> Comparison:
    pairs = data.pairs
    first, stopped_runs = pairs.first_trials, int(pairs.candidate.stopped.sum())
    # Each spend is a field of three results, under the measure's name.
    totals, per_request, stopped = dict[str, Any](), dict[str, Any](), dict[str, Any]()
    for each in of_kind("spend"):
        totals[each.name], per_request[each.name], stopped[each.name] = spend(pairs, each)
    for each in of_kind("time"):
        totals[each.name], totals[f"{each.title}_pairs"] = times(pairs, each)
    return Comparison(
        primary=pairs.primary_variant.name,
        primary_version=pairs.primary_variant.version,
        candidate=pairs.candidate_variant.name,
        candidate_version=pairs.candidate_variant.version,
        control=pairs.control,
        newest=pairs.newest,
        control_used=(*data.control.candidate_variant,) if data.control else None,
        pairs=len(first),
        clusters=pairs.cluster_count,
        commonest_input=pairs.commonest_input,
        unpaired=pairs.unpaired,
        evidence=pairs.evidence.counts(),
        redacted_runs=int(pairs.candidate.saw_redacted.sum()),
        altered_runs=int(pairs.candidate.altered.sum()),
        removed=_by_line(pairs.removed.counts()),
        runs=Sides(len(first), len(pairs.keys)),
        failures=Sides(int(pairs.primary.failed[first].sum()), int(pairs.candidate.failed.sum())),
        errors=errors(pairs, fetch),
        **totals,
        per_request=PerRequest(**per_request),
        stopped=StoppedSpend(stopped_runs, **stopped) if stopped_runs else None,
        metrics=metrics(data),
        rates=rates(data),
        disagreements=disagreements(data),
        fields=fields(data),
        decisions=decisions(pairs),
        other_answers=int(other_answers(pairs).sum()),
        cleared=int(data.review.cleared.sum()),
        labels=labels(data),
        outcomes=outcomes(data),
        tools=tool_use(data),
        trials=trials(data),
        worst_pairs=worst_pairs(pairs, worst, fetch),
        slices=slices(data),
        findings=findings(data),
        differing=int(pairs.any_trial(differing_runs(pairs)).sum()),
        causes=causes(data, read_ids),
    )


def _by_line(counts: dict[str, int]) -> dict[str, int]:
    found: Counter[str] = Counter()
    for lines, count in counts.items():
        found.update(dict.fromkeys(lines.split("\n"), count))
    return dict(found.most_common())
