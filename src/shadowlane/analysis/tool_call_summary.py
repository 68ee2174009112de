"""One comparison's figures on tool calls: its risk classes, its use of each tool and its worst pairs."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.pairs import Fetch, Pairs
from shadowlane.analysis.results import Agreement, CallDiff, Decisions, PairDiff, Sides, ToolUse
from shadowlane.analysis.tool_calls import SEVERITIES
from shadowlane.diffing.alignment import Aligned, changed_paths
from shadowlane.diffing.diff import REASONS, RISK_CLASSES, diff
from shadowlane.record import ToolStep

MOST_TOOLS = 100
MOST_PATHS = 20


def decisions(pairs: Pairs) -> Decisions:
    return Decisions(**_worst_counts(pairs, "risk_class", RISK_CLASSES))


def tool_use(data: ComparisonData) -> ToolUse | None:
    pairs, counts = data.pairs, data.pairs.tool_counts
    if not counts.runs:
        return None
    used = _most(Counter({action: len(rows) for action, rows in counts.agreements.items()}), MOST_TOOLS)
    estimates = {action: data.share(pairs.agreement(action)) for action in used}
    return ToolUse(
        reasons={reason: counts.reasons[reason] for reason in REASONS if counts.reasons[reason]},
        agreement={action: Agreement(each.n, each.mean, each.interval) for action, each in estimates.items()},
        argument_severity=_worst_counts(pairs, "severity", SEVERITIES),
        changed_paths=_most(counts.paths, MOST_PATHS),
        policy_versions=policy_versions(pairs),
        mixed_policies=len(counts.versions[0] | counts.versions[1]) > 1,
        stops=dict(sorted(counts.stops.items())),
        needing_shadow=_most(counts.needing_shadow, MOST_TOOLS),
        stale_reads=counts.stale_reads,
        unclassified=sorted(counts.unclassified),
        policy_errors=counts.policy_errors,
    )


def policy_versions(pairs: Pairs) -> Sides[list[str | None]]:
    return Sides(*(sorted(side, key=str) for side in pairs.tool_counts.versions))


def worst_pairs(pairs: Pairs, most: int, fetch: Fetch) -> list[PairDiff]:
    """Each by its worst trial, and the oldest first within a class."""
    worst = pairs.worst_trial("risk_class")
    order = np.argsort(-worst, kind="stable")[: min(most, np.count_nonzero(worst))]
    keys: list[int] = pairs.by_record.codes[order].tolist() if pairs.tool_counts.runs else []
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
                paths=changed_paths(before.args, after.args, after.unordered) if before and after else [],
                turn=Sides(*(each.turn if each else None for each in (before, after))),
                policy=Sides(*(each.policy if each else None for each in (before, after))),
            )


def _worst_counts(pairs: Pairs, column: str, names: Iterable[str]) -> dict[str, int]:
    worst = pairs.worst_trial(column)
    return {name: int(np.count_nonzero(worst == code)) for code, name in enumerate(names)}


def _most(counts: Counter[str], most: int) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda each: (-each[1], each[0]))[:most])
