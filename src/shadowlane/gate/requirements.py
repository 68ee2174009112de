"""A gate's requirement, such as `faithfulness.delta >= -0.02`."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from shadowlane.errors import ShadowlaneError
from shadowlane.stats.anytime import Bounds
from shadowlane.store.outcome_names import folded_name

_MAX_CHARS = 300
_SIGNS = "<>≤≥≦≧⩽⩾＜＞"
# A name may hold a # of its own.
_FORM = re.compile(rf"(?P<name>[^={_SIGNS}]*+)(?P<limit>[{_SIGNS}][^#]*+)(?:#(?P<reason>.*))?", re.DOTALL)
_LIMIT = re.compile(r"(?P<sign>[<>] ?=?) ?(?P<number>[-+]? ?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,4})?) ?(?P<percent>%?)")
_TYPESET = str.maketrans(dict.fromkeys("≤≦⩽", "<=") | dict.fromkeys("≥≧⩾", ">=") | dict.fromkeys("−–‐‑", "-"))
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}


class Requirement(NamedTuple):
    text: str
    name: str
    at_least: bool
    strict: bool
    threshold: float
    reason: str = ""

    @property
    def percent(self) -> bool:
        return self.text.endswith("%")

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


def field_paths(requirements: Iterable[Requirement]) -> list[str]:
    """The PATH of each `fields.PATH`."""
    return [each.name.removeprefix("fields.") for each in requirements if each.name.startswith("fields.")]


def limited_by(requirements: Iterable[Requirement]) -> set[str]:
    """The names that have a limit on their bad side: an upper one on a rate, or a lower one on coverage."""
    return {each.name for each in requirements if each.at_least == each.name.endswith("coverage")}


def parse(text: str) -> Requirement:
    text = text.encode(errors="backslashreplace").decode()  # An argument can hold bytes that JSON cannot.
    form = _FORM.fullmatch(text)
    if not form or not (name := " ".join(form["name"].split())):
        raise _unreadable(text, "Write a name, one of >= <= > <, and a number")
    if name.startswith("outcome."):
        name = ".".join(map(folded_name, name.split(".")))
    written = " ".join(form["limit"].translate(_TYPESET | _FULL_WIDTH).split())
    if len(f"{name}{written}".replace(" ", "")) > _MAX_CHARS:
        raise _unreadable(
            text, f"Write a name and a limit of at most {_MAX_CHARS} characters, and any reason after a #"
        )
    if not (limit := _LIMIT.fullmatch(written)):
        raise _unreadable(
            text, "After one of >= <= > <, write one finite number, with a decimal point, no comma and no unit but %"
        )
    sign, number, percent = (part.replace(" ", "") for part in limit.groups())
    # In floating point, 1.1 / 100 is not 0.011.
    exact = Decimal(number).scaleb(-2 if percent else 0)
    if not math.isfinite(threshold := float(exact)) or (exact and not threshold):
        raise _unreadable(text, "Write 0, or a number of a size between 1e-300 and 1e300")
    reason = (form["reason"] or "").strip()
    return Requirement(f"{name} {sign} {number}{percent}", name, sign[0] == ">", len(sign) == 1, threshold, reason)


def _unreadable(text: str, advice: str) -> ShadowlaneError:
    return ShadowlaneError(
        f"Cannot read the requirement {text[:_MAX_CHARS]!r}. {advice}, all in quotes: "
        "--require 'faithfulness.delta >= -0.02'."
    )
