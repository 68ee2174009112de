"""A comparison's result in one sentence."""

from collections.abc import Collection, Iterable

from shadowlane.analysis.results import Comparison, Doubt
from shadowlane.report.format import count, variant


def headline(c: Comparison, doubts: Collection[Doubt]) -> str:
    def named(wanted: str) -> str:
        found = [(name, each) for name, each in c.metrics.items() if each.verdict == wanted]
        if found and all(each.proxy for _, each in found):
            return f"{_listed(name for name, _ in found)} (by a lexical proxy)"
        return _listed(f"{name} (by a lexical proxy)" if each.proxy else name for name, each in found)

    primary, candidate = variant(c.primary, c.primary_version), variant(c.candidate, c.candidate_version)
    decided = [f"{word} on {names}" for word in ("worse", "better") if (names := named(word))]
    if decided:
        parts = [f"{candidate} is {' but '.join(decided)}"]
    elif any(each.n for each in c.metrics.values()):
        parts = [f"{candidate} is not shown to be better or worse"]
    elif c.tools:
        other = c.decisions.unsafe + c.decisions.review
        parts = [f"{candidate} acts differently in {other:,}"]
    else:
        parts = [f"{candidate} is not scored yet"]
    parts += ["it fails more often"] * ("fails_more" in doubts)
    parts += ["it abstains more often"] * ("abstains_more" in doubts)
    if c.decisions.unsafe:
        cleared = f" ({c.cleared:,} cleared by a reviewer)" if c.cleared else ""
        parts.append(
            f"{count(c.decisions.unsafe, 'pair')} {'is' if c.decisions.unsafe == 1 else 'are'} unsafe{cleared}"
        )
    if c.tools and c.decisions.incomplete:
        parts.append(f"{c.decisions.incomplete:,} ended too early to tell")
    return f"Against {primary} in {count(c.pairs, 'pair')}, {_listed(parts, ', and ')}."


def _listed(parts: Iterable[str], last: str = " and ") -> str:
    *first, end = list(parts) or [""]
    return f"{', '.join(first)}{last}{end}" if first else end
