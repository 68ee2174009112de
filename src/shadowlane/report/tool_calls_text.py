"""A comparison's tool calls and trials, for people."""

from collections.abc import Collection, Iterator

from shadowlane.analysis.results import CallDiff, Comparison, PairDiff, Slice, ToolUse, Trials
from shadowlane.diffing.diff import REASONS, RISK_CLASSES
from shadowlane.report.format import bracket, count, number, percent, share
from shadowlane.report.terminal import Page

_MOST_CALLS = 6
_CHANGES = {"cosmetic": "cosmetic", "changed": "changed", "new": "candidate only", "left_out": "primary only"}


def print_decisions(page: Page, found: Comparison | Slice) -> None:
    page.gap()
    rows = [(name, share(getattr(found.decisions, name), found.pairs)) for name in reversed(RISK_CLASSES)]
    page.table(rows, header=("risk class", "pairs"))
    if found.decisions.incomplete:
        page.note(
            "An incomplete pair is unknown, not safe. unsafe_rate below leaves it out, and the gate counts it in."
        )


def print_tool_use(page: Page, use: ToolUse, worst: list[PairDiff]) -> None:
    if use.agreement:
        page.gap()
        page.table(
            (
                (action, f"{each.n:,}", percent(each.rate), bracket(each.anytime_interval, "-", percents=True))
                for action, each in use.agreement.items()
            ),
            header=("agreement by tool", "pairs", "same calls", "anytime interval"),
        )
    if remarks := list(_remarks(use)):
        page.gap()
    for remark in remarks:
        page.note(remark)
    if use.mixed_policies:
        primary, candidate = (", ".join(each or "none" for each in side) for side in use.policy_versions.both)
        page.note(
            f"Policy versions differ (primary: {primary or 'none'}; candidate: {candidate or 'none'}), so decisions "
            "may not compare. To replay them all under one policy, name it under [tools] in the config file.",
            "yellow",
        )
    for warning in rule_warnings(use.unclassified, use.policy_errors):
        page.note(warning, "yellow")
    if use.needing_shadow:
        page.note(f"Runs stopped at reads that need shadow=: {_listed(use.needing_shadow)}.", "yellow")
    if worst:
        page.gap()
        page.note(f"The worst {count(len(worst), 'pair')}", "bold")
    for pair in worst:
        why = "; ".join(REASONS[reason][1] for reason in pair.reasons if REASONS[reason][0] == pair.risk_class)
        page.note(f"{pair.id}{f', trial {pair.trial}' if pair.trial else ''} is {pair.risk_class}: {why}.", "")
        calls = sorted(pair.calls, key=lambda call: call.side_effect == "read")
        lines = [*(f"blocked: {attempt}" for attempt in pair.blocked), *map(_call, calls)]
        for line in lines[:_MOST_CALLS] + [f"and {len(lines) - _MOST_CALLS:,} more"] * (len(lines) > _MOST_CALLS):
            page.item(line)


def rule_warnings(unclassified: Collection[str], policy_errors: int) -> Iterator[str]:
    if unclassified:
        yield f"Nothing classifies these tools, so they count as low-risk writes: {', '.join(sorted(unclassified))}."
    if policy_errors:
        yield f"The policy raised on {count(policy_errors, 'call')}, which count as denied. Does it lack its facts?"


def print_trials(page: Page, trials: Trials, acts: bool) -> None:
    page.gap()
    page.note(f"Variation over trials, in {count(trials.pairs, 'pair')} with several", "bold")
    if acts:
        page.note(f"The trials proposed different writes in {percent(trials.varied_writes_rate)}.")
    for metric, span in trials.score_range.items():
        page.note(f"{metric}: the highest and lowest trial are {number(span, 3)} apart on average.")
    for metric, chances in trials.pass_hat_k.items():
        page.note(f"{metric}: {', '.join(f'pass^{k} {number(each, 3)}' for k, each in enumerate(chances, 1))}.")


def _remarks(use: ToolUse) -> Iterator[str]:
    if use.reasons:
        yield f"Runs by what differs: {_listed(use.reasons)}."
    if changed := {level: pairs for level, pairs in use.argument_severity.items() if pairs and level != "none"}:
        yield f"Pairs by their worst changed argument: {_listed(changed)}."
    if use.changed_paths:
        yield f"Changed most often: {_listed(dict(list(use.changed_paths.items())[:5]))}."
    if use.stops:
        yield f"Stopped runs: {_listed(use.stops)}. Each is compared with the primary only up to that turn."
    if use.stale_reads:
        yield f"{count(use.stale_reads, 'read')} of the candidate's may not fit its own writes, and are marked stale."


def _call(call: CallDiff) -> str:
    paths = f" in {', '.join(call.paths[:5])}{', …' * (len(call.paths) > 5)}" if call.paths else ""
    sides = zip(("primary", "candidate"), call.policy.both, strict=True)
    rulings = ", ".join(f"{side} {ruling.result}" for side, ruling in sides if ruling and ruling.version)
    return f"{call.action}: {_CHANGES[call.change]}{paths}{f' (policy: {rulings})' if rulings else ''}"


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {times:,}" for name, times in counts.items())
