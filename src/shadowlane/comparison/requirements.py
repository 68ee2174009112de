"""A gate's requirement, such as `faithfulness.delta >= -0.02`."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from shadowlane.errors import ShadowlaneError
from shadowlane.stats.anytime import Bounds

_MAX_CHARS = 300
_FORM = re.compile(r"([^<>=]+)([<>]=?)([^<>=]+)")
_REASONED = re.compile(r"([^<>≤≥]*[<>≤≥][^#]*)#(.*)", re.DOTALL)  # A name may hold a # of its own.
_TYPESET = str.maketrans({"≤": "<=", "≥": ">=", "−": "-"})


class Requirement(NamedTuple):
    text: str
    name: str
    at_least: bool
    strict: bool
    threshold: float
    reason: str = ""

    def holds_for(self, value: float) -> bool:
        return not self.strict if value == self.threshold else (value > self.threshold) == self.at_least

    def settled_by(self, interval: Bounds) -> bool | None:
        """True or False if the whole interval is on one side."""
        low, high = map(self.holds_for, interval)
        return low if low == high else None


def parse_all(texts: Iterable[str]) -> list[Requirement]:
    """One that is given twice counts once, with the last reason that it was given."""
    found: dict[str, Requirement] = {}
    for each in map(parse, texts):
        if each.reason or each.text not in found:
            found[each.text] = each
    return list(found.values())


def parse(text: str) -> Requirement:
    text = text.encode(errors="backslashreplace").decode()  # An argument can hold bytes that JSON cannot.
    text, reason = split.groups() if (split := _REASONED.fullmatch(text)) else (text, "")
    text = " ".join(text.translate(_TYPESET).split())
    if len(text) <= _MAX_CHARS and (match := _FORM.fullmatch(text)):
        name, sign, number = (part.strip() for part in match.groups())
        try:
            threshold = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            threshold = math.nan
        if math.isfinite(threshold):
            return Requirement(text, name, sign[0] == ">", len(sign) == 1, threshold, reason.strip())
    raise ShadowlaneError(
        f"Cannot read the requirement {text[:_MAX_CHARS]!r}. Write a name, one of >= <= > <, and a number with a "
        "decimal point, all in quotes: --require 'faithfulness.delta >= -0.02'."
    )
