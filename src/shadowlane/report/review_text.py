"""A comparison's clearances, labels and outcomes, for people."""

from typing import get_args

from shadowlane.analysis.results import Comparison, Labels
from shadowlane.report.format import bracket, count, percent
from shadowlane.report.terminal import Page
from shadowlane.store.annotations import Preference
from shadowlane.store.scores import is_lexical


def print_cleared(page: Page, comparison: Comparison) -> None:
    if unsafe := comparison.decisions.unsafe:
        page.gap()
        page.note(
            f"{count(unsafe, 'unsafe pair')}: {comparison.cleared:,} cleared in review, "
            f"{unsafe - comparison.cleared:,} not cleared.",
            "bold",
        )
        if comparison.cleared:
            page.note("The risk classes and unsafe_rate include the cleared ones.")


def print_labels(page: Page, comparison: Comparison) -> None:
    if (labels := comparison.labels) is None:
        return
    groups, rate = labels.groups, labels.preference_rate
    page.gap()
    page.note(f"Labels on {rate.n:,} of {count(sum(each.pairs for each in groups.values()), 'disagreement')}", "bold")
    page.table(
        (
            (key.replace("_", " "), *(f"{getattr(each, key):,}" for each in groups.values()))
            for key in ("pairs", "labelled", *get_args(Preference))
        ),
        header=("", *groups),
    )
    page.gap()
    row = "preference_rate", percent(rate.primary), percent(rate.candidate)
    page.table(
        [(*row, bracket(rate.anytime_interval, percents=True))], header=("", "primary", "candidate", "delta, anytime")
    )
    page.note(
        "That is how often each side is the better one where they disagree, and not in all traffic. Each group "
        "weighs as its share of the disagreements, however many of its pairs are labelled."
    )
    for name, each in groups.items():
        if each.pairs and not each.labelled:
            page.note(f"The group '{name}' has no label yet, so the rate is unknown.", "yellow")
    if labels.regrouped:
        page.note(f"Left out: {count(labels.regrouped, 'label')} whose pair has since changed group.", "yellow")
    _judges(page, labels)


def print_outcomes(page: Page, comparison: Comparison) -> None:
    if not comparison.outcomes:
        return
    rows = [
        (
            f"{name}, {'agreement unknown' if part == 'unknown' else f'candidate {part}'}",
            f"{each.n:,} of {each.pairs:,}",
            percent(each.rate),
            bracket(each.anytime_interval, "-", percents=True),
        )
        for name, parts in comparison.outcomes.items()
        for part, each in parts.items()
        if each.pairs
    ]
    page.gap()
    page.note("Outcomes of the primary's runs", "bold")
    page.table(rows, header=("outcome", "known in", "rate", "anytime interval"))
    page.note(
        "Only the primary acted: where the candidate differed, nothing says what would have followed its run. "
        "A missing outcome is unknown, and the rate leaves it out."
    )


def _judges(page: Page, labels: Labels) -> None:
    rows = [
        (
            f"{metric} ({each.judge or 'unnamed'}{', a proxy' if each.judge and is_lexical(each.judge) else ''})",
            *(f"{amount:,}" for amount in (each.n, each.agrees, each.ties)),
            percent(each.rate),
        )
        for metric, each in labels.judge_agreement.items()
        if each.n
    ]
    if rows:
        page.gap()
        page.table(rows, header=("judge against labels", "pairs", "agrees", "ties", "rate"))
        page.note("This covers the scored pairs whose label names a better side, unweighted. A tie is not agreement.")
