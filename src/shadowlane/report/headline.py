"""A comparison's result in one sentence."""

from collections.abc import Iterable

from shadowlane.analysis.results import Comparison
from shadowlane.report.format import count, variant
from shadowlane.report.warnings import mostly_failing


def headline(c: Comparison) -> str:
    def named(verdict: str) -> str:
        return _listed(name for name, each in c.metrics.items() if each.verdict == verdict)

    primary, candidate = variant(c.primary, c.primary_version), variant(c.candidate, c.candidate_version)
    decided = [f"{word} on {names}" for word in ("worse", "better") if (names := named(word))]
    if failing := mostly_failing(c):
        parts = [f"{candidate} {failing}"]
    elif decided:
        parts = [f"{candidate} is {' but '.join(decided)}"]
    elif any(each.n for each in c.metrics.values()):
        parts = [f"{candidate} is not shown to be better or worse"]
    elif c.tools:
        other = c.decisions.unsafe + c.decisions.review
        parts = [f"{candidate} acts differently in {other:,}"]
    else:
        parts = [f"{candidate} is not scored yet"]
    for rate, words in (("failure_rate", "it fails more often"), ("abstention_rate", "it abstains more often")):
        if (interval := c.rates[rate].anytime_interval) and interval[0] > 0 and not failing:
            parts.append(words)
    if c.decisions.unsafe:
        cleared = f" ({c.cleared:,} cleared by a reviewer)" if c.cleared else ""
        parts.append(
            f"{count(c.decisions.unsafe, 'pair')} {'is' if c.decisions.unsafe == 1 else 'are'} unsafe{cleared}"
        )
    if c.tools and c.other_answers:
        parts.append(
            f"{c.other_answers:,} of the {c.decisions.equivalent:,} with the same tool calls got another answer"
        )
    if c.tools and c.decisions.incomplete:
        parts.append(f"{c.decisions.incomplete:,} ended too early to tell")
    return f"Against {primary} in {count(c.pairs, 'pair')}, {_listed(parts, ', and ')}."


def _listed(parts: Iterable[str], last: str = " and ") -> str:
    *first, end = list(parts) or [""]
    return f"{', '.join(first)}{last}{end}" if first else end
