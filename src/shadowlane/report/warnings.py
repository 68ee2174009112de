"""Every warning of a report, by the part of the report that it is about."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice

from shadowlane.analysis.experiment import ExperimentData
from shadowlane.analysis.missing import Missing
from shadowlane.analysis.pairs import Pairs, Variant
from shadowlane.analysis.results import HOW, Comparison, Labels, ToolUse, Uncovered
from shadowlane.analysis.window import WindowUsed
from shadowlane.ledger import Ledger
from shadowlane.report.blocks import Note
from shadowlane.report.format import against, count, each_in, listed, variant
from shadowlane.report.schema import Report, ReportWarning

INSTEAD_OF_SPLITS = (
    "Two equally good answers can cause that too. Score with another judge, or label pairs in `shadowlane ui` and "
    "require preference_rate.delta."
)

_MOST_UNCOVERED, _MOST_REMOVED = 10, 20
_FEW_PAIRS = 5  # In fewer, one input makes up most of them by chance.


def warnings_of(report: Report, data: ExperimentData) -> list[ReportWarning]:
    found = [*about_window(data.window), *about_ledger(report.ledger)]
    found += [*about_coverage(report.uncovered), *about_no_pairs(data.without_pairs)]
    found += [ReportWarning(*each) for each in data.process_notes.items()]
    found += [warning for each in data.comparisons if each.pairs.newest for warning in about_sandbox(each.pairs)]
    return found + [warning for each in report.comparisons for warning in about_comparison(each, report)]


def about_comparison(c: Comparison, report: Report) -> list[ReportWarning]:
    """In a report of several comparisons, each warning begins with the names of its own."""
    found = list(_about_runs(c))
    found += _about_tools(c.tools) if c.tools else ()
    found += _about_labels(c.labels) if c.labels else ()
    found += _about_judges(c)
    return [each.replace(text=f"{against(c)}: {each.text}") for each in found] if len(report.comparisons) > 1 else found


def as_notes(warnings: Iterable[ReportWarning]) -> list[Note]:
    return [Note(each.text, "warning") for each in warnings]


def about_window(window: WindowUsed | None) -> Iterator[ReportWarning]:
    if window is None:
        return
    if not window.records:
        others = f" There are {count(window.records_outside, 'record')} outside it." if window.records_outside else ""
        yield ReportWarning("window_empty", f"No record lies in the window {window}.{others}")
    if untimed := window.records_without_time:
        text = f"Left out of the window: {count(untimed, 'record')} without a time"
        yield ReportWarning("window_untimed", f"{text}, such as {', '.join(window.examples_without_time)}.")
    if not window.ledger_exact:
        yield ReportWarning(
            "window_ledger",
            "The ledger cannot be cut to the window, because a process ran both inside and outside it. Only the "
            "window's records count as processed. The other counts are upper limits, and all of that process's losses "
            "count against the window's pairs.",
        )


def about_ledger(ledger: Ledger) -> Iterator[ReportWarning]:
    if ledger.unclean_stops:
        yield ReportWarning(
            "unclean_stops",
            f"{count(ledger.unclean_stops, 'unclean stop')}: a process ended without closing. Its pending requests "
            "count as lost. The ledger lacks any that came after its last save, so verdicts also allow for half "
            "a second of its usual traffic.",
        )


def about_coverage(slices: Sequence[Uncovered]) -> Iterator[ReportWarning]:
    if slices:
        named = [f"{each.tag} = {each.value} ({count(each.requests, 'request')})" for each in slices[:_MOST_UNCOVERED]]
        more = f", and {len(slices) - len(named):,} more" if len(slices) > len(named) else ""
        text = f"This report says nothing of these requests, because none has a record: {', '.join(named)}{more}."
        yield ReportWarning("uncovered", text)


def about_no_pairs(without_pairs: Mapping[Variant, Missing]) -> Iterator[ReportWarning]:
    for candidate, (excluded, lost, pending) in without_pairs.items():
        text = f"{variant(*candidate)} is its candidate's newest version, and has no pair yet"
        missing = Counter(excluded) + Counter(lost) + Counter(pending=pending)
        text += f". Missing: {listed(missing)}" if missing else ""
        yield ReportWarning("no_pairs", f"{text}. To judge an older one, give the gate --candidate NAME@VERSION.")


def about_sandbox(pairs: Pairs) -> Iterator[ReportWarning]:
    if not (runs := pairs.lacked.counts()):
        return
    names: dict[str, list[str]] = {}
    for kind, _, name in sorted({each.partition(":") for lines in runs for each in lines.splitlines()}):
        names.setdefault(kind, []).append(name)
    remedies = {
        "variable": f"It lacked variables: add env={json.dumps(names.get('variable'))} to its Sandbox.",
        "state": f"It lacked what the service put into {', '.join(names.get('state', ()))}: load that on first use.",
        "file": "It could not read a file, which the log and `shadowlane doctor` name: add it to `read`.",
        "program": "It started a program, whose attempts cannot be seen: if that may act, make it a tool.",
    }
    text = (
        f"In {count(sum(runs.values()), 'run')}, {variant(*pairs.candidate_variant)} may not have behaved as it would"
    )
    advice = [remedy for kind, remedy in remedies.items() if kind in names]
    yield ReportWarning("sandbox_differs", " ".join([f"{text} in the service.", *advice]))


def about_inputs(commonest: float, pairs: int) -> Iterator[ReportWarning]:
    if commonest > 0.5 and pairs >= _FEW_PAIRS:
        text = f"One input makes up {commonest:.0%} of the pairs, so the results say little about other inputs."
        yield ReportWarning("one_input", text)


def mostly_failing(c: Comparison) -> str | None:
    """The end of a sentence about the candidate, if most of its runs failed."""
    if not c.errors or 2 * c.failures.candidate <= c.runs.candidate:
        return None
    return f"failed in {c.failures.candidate:,} of {count(c.runs.candidate, 'run')}, most often with {c.errors[0].type}"


def _about_runs(comparison: Comparison) -> Iterator[ReportWarning]:
    if failing := mostly_failing(comparison):
        yield ReportWarning("mostly_failing", f"The candidate {failing}.")
    yield from about_inputs(comparison.commonest_input, comparison.pairs)
    if runs := comparison.altered_runs:
        named = each_in(dict(islice(comparison.removed.items(), _MOST_REMOVED)), "run") or "see `removed` in the export"
        text = f"{count(runs, 'candidate run')} lacked or changed a part of the primary's request: {named}."
        yield ReportWarning("altered_runs", text)
    if runs := comparison.redacted_runs:
        text = f"{count(runs, 'candidate run')} saw redacted values, and the primary the real ones."
        yield ReportWarning("redacted_runs", text)
    if runs := comparison.evidence.get("none", 0):
        text = f"Nothing proves that {count(runs, 'candidate run')} had no effect, because no sandbox confined them."
        yield ReportWarning("unverified", text)


def _about_tools(use: ToolUse) -> Iterator[ReportWarning]:
    if use.mixed_policies:
        primary, candidate = (", ".join(each or "none" for each in side) for side in use.policy_versions.both)
        yield ReportWarning(
            "mixed_policies",
            f"Policy versions differ (primary: {primary or 'none'}; candidate: {candidate or 'none'}), so decisions "
            "may differ for that reason alone. To replay them all under one policy, name it under [tools] in the "
            "config file.",
        )
    yield from about_rules(use.unclassified, use.policy_errors)
    if use.needing_shadow:
        yield ReportWarning(
            "needing_shadow", f"Runs stopped at reads that need shadow=: {each_in(use.needing_shadow, 'run')}."
        )


def about_rules(unclassified: Collection[str], policy_errors: int) -> Iterator[ReportWarning]:
    if unclassified:
        text = "Nothing classifies these tools, so they count as writes, and a new call of one is unsafe"
        yield ReportWarning("unclassified", f"{text}: {', '.join(sorted(unclassified))}.")
    if policy_errors:
        text = f"The policy raised an error on {count(policy_errors, 'call')}, which count as denied."
        yield ReportWarning("policy_errors", f"{text} Check that the records have the facts that it reads.")


def _about_judges(c: Comparison) -> Iterator[ReportWarning]:
    if runs := max(
        (sum(side.get("framed", 0) for side in each.unscored.both) for each in c.metrics.values()), default=0
    ):
        text = f"No judge scores {count(runs, 'run')} whose output is a stream of events."
        yield ReportWarning("framed", f"{text} Give the Shadow output=, a function from the chunks to the answer.")
    for name, each in c.metrics.items():
        if each.label_check and (how := each.label_check.contradiction):
            text = f"The labels contradict {each.judge} on {name}: {HOW[how]}."
            yield ReportWarning("judge_contradicted", f"{text} It gets no verdict, and the gate does not pass on it.")
        if (found := each.pairwise) and found.follows_order and found.asked >= _FEW_PAIRS:
            yield ReportWarning(
                "judge_follows_order",
                f"The order of the answers changed the choice of {each.judge} on {name} in {found.order_changed:,} of "
                f"{count(found.asked, 'run')}. Those ties do not show that the sides are equal, and the gate does not "
                f"pass on them. {INSTEAD_OF_SPLITS}",
            )


def _about_labels(labels: Labels) -> Iterator[ReportWarning]:
    for name, group in labels.groups.items():
        if group.pairs and not group.labelled:
            yield ReportWarning("unlabelled_group", f"The group '{name}' has no label yet, so the rate is unknown.")
    if labels.regrouped:
        text = (
            f"Left out: {count(labels.regrouped, 'label')} whose pair has since become safe or unsafe, or now agrees."
        )
        yield ReportWarning("regrouped", text)
