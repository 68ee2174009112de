"""The blocks on a comparison's tool calls and trials."""

import math
from collections import defaultdict
from collections.abc import Iterator

from shadowlane.analysis.pairs import SIDES
from shadowlane.analysis.results import CallDiff, Comparison, PairDiff, Slice, ToolUse, Trials
from shadowlane.diffing.diff import REASONS, RISK_CLASSES
from shadowlane.report.blocks import Block, Cell, Detail, Gap, Link, Note, Table
from shadowlane.report.format import agreement_row, comparison_link, count, listed, number, percent, share, worst_first

_MOST_CALLS = 6
_OPEN_TOOLS = 5
_CHANGES = {"cosmetic": "cosmetic", "changed": "changed", "new": "candidate only", "left_out": "primary only"}


def risk_classes(found: Comparison | Slice, control: Comparison | None) -> Iterator[Block]:
    """A pair counts by its worst trial. A share is the rate, which averages trials and weighs subjects equally."""

    def cell(of: Comparison | Slice, name: str, where: Link, with_count: bool) -> Cell:
        link, rate = {**where, "risk_class": name}, _class_rates(of)[name]
        shown = share(getattr(of.decisions, name), of.pairs, link) if with_count else Cell(percent(rate), link)
        return shown._replace(bar=rate)

    rates = _class_rates(found)
    plain = all(math.isclose(getattr(found.decisions, name) / found.pairs, rates[name], abs_tol=1e-9) for name in rates)
    header = ["risk class", "pairs"] if plain else ["risk class", "pairs, by worst trial", "rate"]
    rows: list[list[Cell]] = []
    for name in reversed(RISK_CLASSES):
        counted = [] if plain else [Cell(f"{getattr(found.decisions, name):,}", {"risk_class": name})]
        label = Cell(name, badge=name, detail="tool calls" if name == "equivalent" else "")
        rows.append([label, *counted, cell(found, name, {}, plain)])
        if control and isinstance(found, Comparison):
            rows[-1].append(cell(control, name, comparison_link(control), with_count=False))
    controlled = len(rows[0]) > len(header)
    table = Table([*header, *["control"] * controlled], rows, printed_columns=len(header))
    names = [(label.text, f"with {label}" if label.detail else label.text) for label, *_ in rows]
    counts = ", ".join(f"{getattr(found.decisions, name):,} {words}" for name, words in names)
    yield Detail([table], [Gap(), Note(f"Pairs by risk class: {counts}.", "plain")] if plain else [table])
    if isinstance(found, Comparison) and found.decisions.equivalent:
        other = Cell(f"{found.other_answers:,}", {"only": "other_answers"})
        pairs = count(found.decisions.equivalent, "pair")
        yield Note(["The answer differs in ", other, f" of the {pairs} with equivalent tool calls."], "plain")
    if found.decisions.incomplete:
        yield Note(
            "An incomplete pair may be unsafe. unsafe_rate below leaves it out, and the gate counts it as unsafe."
        )
    if controlled:
        yield Note("The control is the primary against itself.", printed=False)
    elif isinstance(found, Comparison) and not found.control:
        yield Note("There is no control, so how often the primary differs from itself is unknown.", printed=False)


def _class_rates(found: Comparison | Slice) -> dict[str, float]:
    rates: dict[str, float] = {name: found.disagreements[f"{name}_rate"].candidate or 0 for name in RISK_CLASSES[1:]}
    return {RISK_CLASSES[0]: max(0, 1 - sum(rates.values()))} | rates


def tool_use(use: ToolUse) -> Iterator[Block]:
    rows = [agreement_row(name, each, {"action": name}, "differently") for name, each in worst_first(use.agreement)]
    if rows:
        yield Table(("agreement by tool", "pairs", "same calls", "anytime interval"), rows, open_rows=_OPEN_TOOLS)
        yield Note("In the ui, a share links to the pairs in which the calls differ.", printed=False)
    differences, caveats = list(map(Note, _differences(use))), list(map(Note, _caveats(use)))
    if differences or caveats:
        yield Detail([Gap(), *differences, *caveats], caveats)


def worst_pairs(worst: list[PairDiff]) -> Iterator[Block]:
    if not worst:
        return
    yield Note(f"The worst {count(len(worst), 'pair')}", "title")
    full: list[Block] = []
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for pair in worst:
        name, reason = f"{pair.id}{f', trial {pair.trial}' if pair.trial else ''}", f"{pair.risk_class}: {why(pair)}."
        blocked = [f"blocked: {attempt}" for attempt in pair.blocked]
        lines = [*blocked, *map(_call, sorted(pair.calls, key=lambda call: call.side_effect == "read"))]
        lines = lines[:_MOST_CALLS] + [f"and {len(lines) - _MOST_CALLS:,} more"] * (len(lines) > _MOST_CALLS)
        full += [Note(f"{name} is {reason}", "plain"), *(Note(line, "item") for line in lines)]
        alike[" ".join([reason, *(f"It was {each}." for each in blocked[:1])])].append(name)
    brief = [Note(f"{'; '.join(its)} {'are' if its[1:] else 'is'} {reason}", "plain") for reason, its in alike.items()]
    yield Detail(full, brief)


def why(pair: PairDiff) -> str:
    """The reasons that put the pair in its risk class."""
    return "; ".join(REASONS[reason][1] for reason in pair.reasons if REASONS[reason][0] == pair.risk_class)


def trials(found: Trials, uses_tools: bool) -> Iterator[Block]:
    yield Note(f"Variation over trials, in {count(found.pairs, 'pair')} with several", "title")
    if uses_tools:
        yield Note(f"The trials proposed different writes in {percent(found.varied_writes_rate)}.")
    for metric, span in found.score_range.items():
        yield Note(f"{metric}: the highest and lowest trial are {number(span, 3)} apart on average.")
    for metric, chances in found.pass_hat_k.items():
        yield Note(f"{metric}: {', '.join(f'pass^{k} {number(each, 3)}' for k, each in enumerate(chances, 1))}.")


def _differences(use: ToolUse) -> Iterator[str]:
    if use.reasons:
        yield f"Runs by what differs: {listed(use.reasons)}."
    if changed := {level: pairs for level, pairs in use.argument_severity.items() if pairs and level != "none"}:
        yield f"Pairs by their worst changed argument: {listed(changed)}."
    if use.changed_paths:
        paths = (f"{path} ({count(times, 'time')})" for path, times in list(use.changed_paths.items())[:5])
        yield f"Changed most often: {', '.join(paths)}."


def _caveats(use: ToolUse) -> Iterator[str]:
    if use.stops:
        yield f"Stopped runs: {listed(use.stops)}. Each is compared with the primary only up to that turn."
    if use.stale_reads:
        yield (
            f"In {count(use.stale_reads, 'stale read')}, the candidate may have seen the primary's writes, or missed "
            "its own."
        )


def _call(call: CallDiff) -> str:
    paths = f" in {', '.join(call.paths[:5])}{', …' * (len(call.paths) > 5)}" if call.paths else ""
    sides = zip(SIDES, call.policy.both, strict=True)
    rulings = ", ".join(f"{side} {ruling.result}" for side, ruling in sides if ruling and ruling.version)
    return f"{call.action}: {_CHANGES[call.change]}{paths}{f' (policy: {rulings})' if rulings else ''}"
