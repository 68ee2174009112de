"""The gate's answer as blocks."""

from collections.abc import Iterable, Iterator

from shadowlane.gate.gate import Check, Checked, Gate
from shadowlane.gate.slices import BrokenSlice
from shadowlane.gate.units import figure, interval_of, value_of
from shadowlane.report.blocks import Block, Gap, Heading, Note, Table
from shadowlane.report.format import against, count
from shadowlane.report.ledger_blocks import window_blocks
from shadowlane.report.measure_blocks import IF_STILL_MISSING

_ANSWERS = {
    "pass": "Gate passed: every requirement holds",
    "fail": "Gate failed: a requirement does not hold",
    "undecided": "Gate undecided: not enough evidence",
}


def _result(gate: Gate) -> str:
    def slices(comparisons: Iterable[Checked]) -> list[BrokenSlice]:
        return [found for each in comparisons for check in each.checks for found in check.broken_in]

    if gate.result == "pass" and slices(gate.comparisons):
        return "Gate passed: every requirement holds overall, and the slices that break one are accepted"
    if gate.result == "undecided" and (held := slices(each for each in gate.comparisons if each.held_by_slices)):
        fault = "lacks a required score" if all(each.unscored for each in held) else "breaks a requirement"
        return f"Gate undecided: a slice {fault}"
    return _ANSWERS[gate.result]


def gate_blocks(gate: Gate) -> Iterator[Block]:
    ledger = gate.ledger
    yield Heading(_result(gate))
    yield from window_blocks(gate.window)
    if ledger.seen:
        yield Note(
            f"{gate.experiment}: {count(ledger.seen, 'request')} seen, {ledger.not_sampled:,} not sampled, "
            f"{sum(ledger.excluded.values()):,} excluded, {sum(ledger.losses.values()):,} lost, "
            f"{ledger.pending:,} pending, {ledger.processed:,} processed."
        )
    yield from (Note(note, "warning") for note in gate.notes)
    if not gate.comparisons and not gate.notes:
        yield Note("No pairs are stored yet.", "plain")
    for each in gate.comparisons:
        yield Heading(f"{against(each)}, {count(each.pairs, 'pair')}: {each.result}")
        yield Table(("requirement", "n", "value", "anytime interval", "result"), list(map(_row, each.checks)))
        if any(check.missing for check in each.checks):
            yield Note("An interval here allows for the missing evidence, so it can be wider than the report's.")
        for check in each.checks:
            if remarks := _remarks(check):
                yield Note(f"{check.requirement}: {' '.join(remarks)}")
        for note in each.notes:
            yield Note(note, "warning")
        if each.not_required:
            listed = ", ".join(
                f"{name} {figure(name, value, '+' if name.endswith('.delta') else '-')}"
                for name, value in each.not_required.items()
            )
            yield Note(f"These differ between the sides, and no requirement names them: {listed}.", "plain")
    if gate.result == "fail":
        yield from (Gap(), Note("Next: `shadowlane report` says where and why.", "plain"))
    elif gate.result == "pass":
        yield from (Gap(), Note("Next: start a small rollout.", "plain"))


def _row(check: Check) -> tuple[str, ...]:
    name = f"{check.requirement} (rough judge)" if check.proxy else check.requirement
    result = f"{check.result}, but not in every slice" if check.broken_in else check.result
    value, interval = value_of(check.requirement, check.value), interval_of(check.requirement, check.anytime_interval)
    return name, f"{check.n:,}", value, interval, result


def _remarks(check: Check) -> list[str]:
    tested = [f"Tested as {check.tested_as}."] if check.tested_as else []
    proviso = IF_STILL_MISSING * bool(check.missing)
    needed = [f"About {count(check.pairs_needed, 'more pair')} would decide it{proviso}."] if check.pairs_needed else []
    return tested + needed + check.notes
