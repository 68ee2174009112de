"""The gate's figures as text, each in the unit of what is required."""

from shadowlane.analysis.labels import LABEL_RATES
from shadowlane.analysis.measures import MEASURES, PERCENT
from shadowlane.report.format import UNKNOWN, amount, number, percent
from shadowlane.stats.anytime import Bounds

_PARTS = ("delta", "candidate", "primary")
_UNITS = {each.name: each.unit for each in MEASURES}


def name_of(requirement: str) -> str:
    return requirement.rsplit(" ", 2)[0]


def figure(name: str, value: float | None, sign: str = "-") -> str:
    """A share as a percentage, a spend with its unit, and a score as it is."""
    measure, _, part = name.rpartition(".")
    unit = _UNITS.get(measure)
    if value is None:
        return UNKNOWN
    if unit and unit != PERCENT:
        # A percentile is tested as a share, which `tested_as` writes as a fraction.
        return f"{amount(value, unit, sign)} {unit.symbol}" if part in _PARTS else number(value, 3, sign)
    is_score = (part in _PARTS or part.startswith("pass^")) and not unit and name not in LABEL_RATES
    return number(value, 3, sign) if is_score else percent(value, sign)


def value_of(requirement: str, value: float | None) -> str:
    """A requirement that is written as a percentage has its figures so too."""
    return percent(value) if requirement.endswith("%") else figure(name_of(requirement), value)


def interval_of(requirement: str, interval: Bounds | None) -> str:
    if interval is None:
        return UNKNOWN
    return f"[{', '.join(value_of(requirement, end).partition(' ')[0] for end in interval)}]"


def figures_of(requirement: str, value: float | None, interval: Bounds | None) -> str:
    return f"{value_of(requirement, value)} {interval_of(requirement, interval)}"
