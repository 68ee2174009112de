"""The gate's answer, for people."""

from shadowlane.gate.gate import Check, Gate
from shadowlane.report.format import bracket, count, number, variant
from shadowlane.report.terminal import Page

_ANSWERS = {
    "pass": "Gate passed: every requirement holds",
    "fail": "Gate failed: a requirement does not hold",
    "undecided": "Gate undecided: not enough evidence",
}


def print_gate(gate: Gate, page: Page) -> None:
    ledger = gate.ledger
    page.heading(_ANSWERS[gate.result])
    if ledger.seen:
        page.note(
            f"{gate.experiment}: {count(ledger.seen, 'request')} seen, {ledger.not_sampled:,} not sampled, "
            f"{sum(ledger.excluded.values()):,} excluded, {sum(ledger.losses.values()):,} lost, "
            f"{ledger.pending:,} pending, {ledger.processed:,} processed."
        )
    if not gate.comparisons:
        page.note("No pairs are stored yet.", "")
    for each in gate.comparisons:
        page.gap()
        candidate, primary = (
            variant(each.candidate, each.candidate_version),
            variant(each.primary, each.primary_version),
        )
        page.heading(f"{candidate} against {primary}, {count(each.pairs, 'pair')}: {each.result}")
        page.table(map(_row, each.checks), header=("requirement", "n", "value", "anytime interval", "result"))
        for check in each.checks:
            if remarks := _remarks(check):
                page.note(f"{check.requirement}: {' '.join(remarks)}")
        for note in each.notes:
            page.note(note, "yellow")


def _row(check: Check) -> tuple[str, ...]:
    name = f"{check.requirement} (proxy)" if check.proxy else check.requirement
    return name, f"{check.n:,}", number(check.value, 3), bracket(check.anytime_interval, sign="-"), check.result


def _remarks(check: Check) -> list[str]:
    tested = [f"Tested as {check.tested_as}."] if check.tested_as else []
    needed = [f"About {count(check.pairs_needed, 'more pair')} would decide it."] if check.pairs_needed else []
    return tested + needed + check.notes
