"""The slices in which the candidate is worse, in words."""

import json
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime

from shadowlane.analysis.findings.harms import COVERAGE, MOST_TIMES
from shadowlane.analysis.measures import MEASURES
from shadowlane.analysis.results import SINCE, WORD, Comparison, Finding
from shadowlane.report.blocks import Block, Cell, Note
from shadowlane.report.format import bracket, count, number, percent, side_by_side

_LONGEST_VALUE = 60


def findings(comparison: Comparison) -> Iterator[Block]:
    for each in comparison.findings:
        before, pairs, after = _parts(each)
        link = {"where": json.dumps(each.where, ensure_ascii=False)}
        if not _is_coverage(each):
            link["sort"] = f"{each.measure}.delta"
        examples = f" Examples: {', '.join(each.examples)}." if each.examples else ""
        yield Note([before, Cell(pairs, link if each.where else None), after + examples], "item")


def sentence(finding: Finding) -> str:
    return "".join(_parts(finding))


def described(where: Mapping[str, str | None]) -> str:
    """Such as "where language = de and length = long"."""
    conditions = [_condition(name, value) for name, value in where.items() if name != SINCE]
    parts = [f"where {' and '.join(conditions)}"] if conditions else []
    if since := where.get(SINCE):
        parts.append(f"since {datetime.fromisoformat(since):%Y-%m-%d %H:%M:%S} UTC")
    return " ".join(parts) or "in a slice that is not named here"


def without_text(finding: Finding, shown: Collection[str]) -> Finding:
    """A slice stays named only if it rests on nothing but the time and the tags in `shown`."""
    return finding if all(name == SINCE or name in shown for name in finding.where) else finding.replace(where={})


def _is_coverage(found: Finding) -> bool:
    return found.unit == "share" and found.measure.endswith(COVERAGE)


def _condition(name: str, value: str | None) -> str:
    if name == WORD:
        return "the input has " + " and ".join(f'"{word}"' for word in (value or "").split(" "))
    name = name.removeprefix("@")
    if value is None:
        return "the language is unknown" if name == "language" else f"there is no {name}"
    return f"{name} = {value[:_LONGEST_VALUE] or repr('')}{'...' * (len(value) > _LONGEST_VALUE)}"


def _parts(found: Finding) -> tuple[str, str, str]:
    """The sentence before its count of pairs, that count, and the remainder."""
    if found.unit == "points":
        sides = [number(each, 3) for each in (found.primary, found.candidate)]
        delta, elsewhere = (number(each, 3, "+") for each in (found.delta, found.delta_elsewhere))
    else:
        sides = [percent(each) for each in (found.primary, found.candidate)]
        delta, elsewhere = (percent(each, "+") for each in (found.delta, found.delta_elsewhere))
    if found.unit == "relative":
        unit = next(each.unit for each in MEASURES if each.name == found.measure)
        sides = [f"{each} {unit.symbol}" for each in side_by_side(found.primary, found.candidate, unit.decimals)]
        delta = f"typically {delta}"
    interval = bracket(found.anytime_interval, percents=found.unit != "points")
    if found.unit == "relative" and found.candidate > MOST_TIMES * found.primary:
        interval += f" with each pair counted as at most {MOST_TIMES} times the primary's"
    name = f"{found.measure} (from a rough judge)" if found.proxy else found.measure
    name += " (the share of runs with that score)" * _is_coverage(found)
    measured = f"{found.n:,} of " if found.n < found.pairs else ""
    also = f" Also worse there: {', '.join(found.also)}." if found.also else ""
    return (
        f"{name} is worse {described(found.where)}: from {sides[0]} to {sides[1]} in {measured}",
        count(found.pairs, "pair"),
        f", {delta} {interval}, against {elsewhere} elsewhere.{also}",
    )
