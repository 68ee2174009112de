"""The blocks on a comparison's clearances, labels and outcomes."""

from collections.abc import Iterator
from typing import get_args

from shadowlane.analysis.results import Comparison, LabelCheck, Labels
from shadowlane.report.blocks import Block, Cell, Detail, Note, Table
from shadowlane.report.format import bracket, count, percent
from shadowlane.store.annotations import Preference
from shadowlane.store.scores import proxy_of


def cleared(c: Comparison) -> Iterator[Block]:
    if unsafe := c.decisions.unsafe:
        pairs = Cell(count(unsafe, "unsafe pair"), {"risk_class": "unsafe"})
        done, left = Cell(f"{c.cleared:,}", {"only": "cleared"}), Cell(f"{unsafe - c.cleared:,}", {"only": "uncleared"})
        note = Note([pairs, ": ", done, " cleared in review, ", left, " not cleared."], "title")
        if c.cleared:
            yield from (note, Note("The risk classes and unsafe_rate include the cleared ones."))
        else:
            yield Detail([note])


def labels(found: Labels) -> Iterator[Block]:
    groups, rate = found.groups, found.preference_rate
    primary = Cell(percent(rate.primary), {"only": "primary_better"})
    candidate = Cell(percent(rate.candidate), {"only": "candidate_better"})
    if rate.delta is not None:
        lead = "Where the two disagree, the candidate is better in "
        yield Note([lead, candidate, " and the primary in ", primary, "."], "plain", printed=False)
    yield Note(f"Labels on {rate.n:,} of {count(sum(each.pairs for each in groups.values()), 'disagreement')}", "title")
    rows = []
    for key in ("pairs", "labelled", *get_args(Preference)):
        only = None if key == "pairs" else key
        cells = [Cell(f"{getattr(each, key):,}", {"group": name, "only": only}) for name, each in groups.items()]
        rows.append((key.replace("_", " "), *cells))
    yield Table(("", *groups), rows)
    row = "preference_rate", primary, candidate, bracket(rate.anytime_interval, percents=True)
    yield Table(("", "primary", "candidate", "interval of the delta"), [row])
    yield Note(
        "That is how often each side is better where the two disagree, and not in all traffic. Review offers unsafe "
        "pairs first, so each group is weighted by its size, and not by its number of labels. The labels of one "
        "subject count as one."
    )
    if found.helped_by:
        yield Note(
            f"The scores of {' and '.join(found.helped_by)} on the unlabelled pairs helped: they correct the rates and "
            f"narrow the interval, which from the labels alone is {bracket(found.interval_alone, percents=True)}."
        )
    yield from _judges(found)


def unchecked(check: LabelCheck) -> str:
    """A clause on a verdict whose judge the labels have neither borne out nor contradicted."""
    needed = check.labels_needed
    advice = f": about {count(needed, 'more label')} in `shadowlane ui` would check it" if needed else ""
    return f"labels have not checked this judge{advice}"


def outcomes(c: Comparison) -> Iterator[Block]:
    rows = [
        (
            Cell(f"{name}, {'agreement unknown' if part == 'unknown' else f'candidate {part}'}", {"only": part}),
            Cell(f"{each.n:,}", {"only": part, "outcome": name, "known": "true"}, f"of {each.pairs:,}"),
            Cell(f"{each.happened:,}", {"only": part, "outcome": name}),
            Cell(percent(each.rate), {"only": part, "outcome": name}),
            bracket(each.anytime_interval, "-", percents=True),
        )
        for name, parts in c.outcomes.items()
        for part, each in parts.items()
        if each.pairs
    ]
    if rows:
        yield Note("Outcomes of the primary's runs", "title")
        yield Table(("outcome", "known in", "happened", "rate", "anytime interval"), rows)
        yield Note(
            "Only the primary acted: where the candidate differed, nothing says what would have followed its run. "
            "A missing outcome is unknown, and the rate leaves it out."
        )
    for name, parts in c.outcomes.items():
        if any(each.n and each.rate is None for each in parts.values()):
            yield Note(
                f"{name} has no rate, because only its events are known. If the file lists every event, "
                "attach it with `shadowlane outcomes --complete`."
            )


def _judges(found: Labels) -> Iterator[Block]:
    rows = [
        (
            f"{metric} ({each.judge or 'unnamed'}{', a rough judge' if proxy_of(each.judge) else ''})",
            f"{each.n:,}",
            Cell(f"{each.agrees:,}", {"only": f"{metric}.agrees_with_label"}),
            Cell(f"{each.ties:,}", {"only": f"{metric}.tied_despite_label"}),
            percent(each.rate),
            Cell(f"{each.n - each.agrees - each.ties:,}", {"only": f"{metric}.contradicts_label"}),
        )
        for metric, each in found.judge_agreement.items()
        if each.n
    ]
    if rows:
        yield Table(("judge against labels", "pairs", "agrees", "ties", "rate", "disagrees"), rows)
        yield Note("This covers the scored pairs whose label names a better side, unweighted. A tie is not agreement.")
