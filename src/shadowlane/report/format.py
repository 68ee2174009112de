"""Figures as text."""

import sys
from collections.abc import Mapping
from math import floor, log10
from typing import Any, TypeVar

from shadowlane.analysis.measures import USD, Unit
from shadowlane.analysis.pairs import Variant
from shadowlane.analysis.results import Agreement, Comparison, FieldAgreement, Named
from shadowlane.report.blocks import Cell, Link

UNKNOWN = "unknown"
A = TypeVar("A", Agreement, FieldAgreement)


def variant(name: str, version: str | None) -> str:
    return name if version is None else f"{name} ({version})"


def against(c: Named, role: str = "") -> str:
    """Such as "short (v2) against primary". `role` follows the candidate's name."""
    return f"{variant(c.candidate, c.candidate_version)}{role} against {variant(c.primary, c.primary_version)}"


def comparison_link(c: Comparison) -> dict[str, str]:
    primary, candidate = Variant(c.primary, c.primary_version), Variant(c.candidate, c.candidate_version)
    return {"primary": str(primary), "candidate": str(candidate)}


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listed(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{times:,} {name}" for name, times in counts.items())


def each_in(counts: Mapping[str, int], noun: str) -> str:
    """Such as "seed in 100 runs"."""
    return ", ".join(f"{name} in {count(times, noun)}" for name, times in counts.items())


def share(part: int, whole: int, link: Link) -> Cell:
    return Cell(f"{part:,}", link, detail=f"({number(100 * part / whole, 1)}%)" if part else "")


def number(value: float | None, decimals: int, sign: str = "-") -> str:
    """With more decimals where a small amount would otherwise read as 0."""
    if value is None:
        return UNKNOWN
    if abs(value) >= 1e16:  # A float holds no more digits.
        return f"{value:{sign}.3g}"
    value = round(value, 12) or 0  # Anything smaller is the noise of floating point.
    if value and not round(value, decimals):
        decimals = 1 - floor(log10(abs(value)))
    return f"{value:{sign},.{decimals}f}"


def amount(value: float | None, unit: Unit, sign: str = "-") -> str:
    """A cost has at least two significant digits, since one request costs a small part of a cent."""
    small = unit == USD and value and round(value, 12)
    return number(value, max(unit.decimals, 1 - floor(log10(abs(small)))) if small else unit.decimals, sign)


def side_by_side(before: float, after: float, decimals: int) -> tuple[str, str]:
    """Both with the same decimals: the given number, or as many as show two digits of the smaller."""
    decimals = max([decimals, *(1 - floor(log10(abs(each))) for each in (before, after) if round(each, 12))])
    return number(before, decimals), number(after, decimals)


def percent(value: float | None, sign: str = "-") -> str:
    return UNKNOWN if value is None else f"{number(100 * value, 1, sign)}%"


def bracket(interval: tuple[float, float] | None, sign: str = "+", *, percents: bool = False) -> str:
    if interval is None:
        return UNKNOWN
    return f"[{', '.join(percent(end, sign) if percents else number(end, 3, sign) for end in interval)}]"


def printable(text: str) -> str:
    """Control characters, and those that standard output cannot encode, are spelt out."""
    visible = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    encoding = sys.stdout.encoding or "utf-8"
    return visible.encode(encoding, "backslashreplace").decode(encoding)


def worst_first(found: Mapping[str, A]) -> list[tuple[str, A]]:
    """Tools or fields, by the number of pairs that disagree on them."""
    return sorted(found.items(), key=lambda each: -round(each[1].n * (1 - (each[1].rate or 0)), 6))


def agreement_row(name: str, found: Agreement | FieldAgreement, link: Link, differing: str) -> list[str | Cell]:
    """Of a tool or a field. `differing` is the ui's filter that narrows `link` to the pairs that disagree."""
    return [
        name,
        Cell(f"{found.n:,}", link),
        Cell(percent(found.rate), {**link, differing: "true"}, bar=found.rate),
        bracket(found.anytime_interval, "-", percents=True),
    ]
