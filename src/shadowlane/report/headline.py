"""A comparison's result in one sentence."""

from collections.abc import Iterable

from shadowlane.analysis.results import Comparison
from shadowlane.report.format import count, variant
from shadowlane.report.warnings import mostly_failing


def headline(c: Comparison) -> str:
    primary, candidate = variant(c.primary, c.primary_version), variant(c.candidate, c.candidate_version)
    decided = [f"{word} {grounds}" for word in ("worse", "better") if (grounds := _grounds(c, word))]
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
        parts = [f"{candidate} is {'not shown to be better or worse by the labels' if c.labels else 'not scored yet'}"]
    if c.findings:
        parts.append(f"it is worse in {count(len(c.findings), 'slice')}")
    checks = {name: each.label_check for name, each in c.metrics.items()}
    if names := _listed(name for name, each in checks.items() if each and each.contradiction):
        parts.append(f"labels contradict the judge of {names}")
    if names := _listed(name for name, each in c.metrics.items() if each.pairwise and each.pairwise.follows_order):
        parts.append(f"the judge of {names} mostly follows the order of the answers")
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


def _grounds(c: Comparison, verdict: str) -> str:
    """What shows the candidate to be better, or worse: the labels, and the metrics. Empty if nothing does."""
    low, high = (c.labels.preference_rate.anytime_interval if c.labels else None) or (0, 0)
    found = ["by the labels where the two disagree"] if (low > 0 if verdict == "better" else high < 0) else []
    checks = {name: each.label_check for name, each in c.metrics.items() if each.verdict == verdict}
    unchecked = [name for name, each in checks.items() if each and each.result == "unchecked"]
    if names := _listed(name for name in checks if name not in unchecked):
        found.append(f"on {names}")
    if unchecked:
        found.append(f"on {_listed(unchecked)} (not checked by labels)")
    return _listed(found)


def _listed(parts: Iterable[str], last: str = " and ") -> str:
    *first, end = list(parts) or [""]
    return f"{', '.join(first)}{last}{end}" if first else end
