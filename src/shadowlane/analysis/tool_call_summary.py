"""The report's sections on tool calls."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.pairs import Fetch, Pairs
from shadowlane.analysis.review_state import worst_class
from shadowlane.analysis.tool_calls import SEVERITIES
from shadowlane.analysis.trials import pass_hat_k, spread, success_scores, varied_writes
from shadowlane.diffing.alignment import Aligned, changed_paths
from shadowlane.diffing.diff import REASONS, RISK_CLASSES, diff
from shadowlane.record import ToolStep
from shadowlane.report.schema import Agreement, CallDiff, Decisions, PairDiff, Sides, ToolUse, Trials
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import mean

MOST_TOOLS = 100
MOST_PATHS = 20


def decisions(pairs: Pairs) -> Decisions:
    return Decisions(**_worst_counts(pairs, "risk_class", RISK_CLASSES))


def tool_use(evidence: ComparisonData) -> ToolUse | None:
    pairs, tally = evidence.pairs, evidence.pairs.tally
    if not tally.runs:
        return None
    used = _most(Counter({action: len(rows) for action, rows in tally.agreements.items()}), MOST_TOOLS)
    estimates = {action: evidence.share(pairs.agreement(action)) for action in used}
    return ToolUse(
        reasons={reason: tally.reasons[reason] for reason in REASONS if tally.reasons[reason]},
        agreement={action: Agreement(each.n, each.mean, each.interval) for action, each in estimates.items()},
        argument_severity=_worst_counts(pairs, "severity", SEVERITIES),
        changed_paths=_most(tally.paths, MOST_PATHS),
        policy_versions=policy_versions(pairs),
        mixed_policies=len(tally.versions[0] | tally.versions[1]) > 1,
        stops=dict(sorted(tally.stops.items())),
        needing_shadow=_most(tally.needing_shadow, MOST_TOOLS),
        stale_reads=tally.stale_reads,
        unclassified=sorted(tally.unclassified),
        policy_errors=tally.policy_errors,
    )


def policy_versions(pairs: Pairs) -> Sides[list[str | None]]:
    return Sides(*(sorted(side, key=str) for side in pairs.tally.versions))


def trials(evidence: ComparisonData) -> Trials | None:
    pairs = evidence.pairs
    repeated = int(np.count_nonzero(np.diff(pairs.first_trials, append=len(pairs.keys)) > 1))
    if not repeated:
        return None

    def average(by_record: Floats) -> float | None:
        return mean(pairs.records_clustered(by_record).means)

    return Trials(
        pairs=repeated,
        varied_writes_rate=average(varied_writes(pairs)),
        score_range={name: average(spread(pairs, each.candidate.values)) for name, each in evidence.metrics.items()},
        pass_hat_k={name: list(map(average, pass_hat_k(evidence, name))) for name in success_scores(evidence)},
    )


def worst_pairs(pairs: Pairs, most: int, fetch: Fetch) -> list[PairDiff]:
    """Each by its worst trial, and the oldest first within a class."""
    worst = worst_class(pairs)
    order = np.argsort(-worst, kind="stable")[: min(most, np.count_nonzero(worst))]
    keys: list[int] = pairs.by_record.codes[order].tolist() if pairs.tally.runs else []
    found = {}
    for key, record_id, (primary, *runs) in fetch(keys):
        diffs = [(diff(primary, run), run) for run in runs if (run.name, run.version) == pairs.candidate_variant]
        (risk_class, reasons, calls), run = max(diffs, key=lambda each: RISK_CLASSES.index(each[0].risk_class))
        found[key] = PairDiff(
            id=record_id,
            trial=run.trial,
            seed=run.seed,
            risk_class=risk_class,
            reasons=[reason for reason in REASONS if reason in reasons],
            same_action=_writing(call[1] for call in calls) == _writing(call[2] for call in calls),
            calls=list(_differing(calls)),
            blocked=run.effects.blocked if run.effects else [],
        )
    return [found[key] for key in keys if key in found]


def _writing(steps: Iterable[ToolStep | None]) -> set[str]:
    return {step.action for step in steps if step and step.side_effect == "write"}


def _differing(calls: list[Aligned]) -> Iterator[CallDiff]:
    for match, before, after in calls:
        if match != "same" and (step := after or before):
            yield CallDiff(
                action=step.action,
                side_effect=step.side_effect,
                change=match,
                paths=changed_paths(before.args, after.args) if before and after else [],
                turn=Sides(*(each.turn if each else None for each in (before, after))),
                policy=Sides(*(each.policy if each else None for each in (before, after))),
            )


def _worst_counts(pairs: Pairs, column: str, names: Iterable[str]) -> dict[str, int]:
    worst = np.maximum.reduceat(pairs.conduct[column], pairs.first_trials)
    return {name: int(np.count_nonzero(worst == code)) for code, name in enumerate(names)}


def _most(counts: Counter[str], most: int) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda each: (-each[1], each[0]))[:most])
