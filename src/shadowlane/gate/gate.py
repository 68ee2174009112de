"""Promote, reject or keep waiting."""

import difflib
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.pairs import Variant
from shadowlane.analysis.results import WHY, Doubt
from shadowlane.config import Acceptance, Config
from shadowlane.errors import ShadowlaneError
from shadowlane.gate.bounds import Bounded, FindBounds, Query, listed_name, requirable
from shadowlane.gate.requirements import Requirement
from shadowlane.ledger import Ledger
from shadowlane.record import Frozen
from shadowlane.report.schema import FORMAT
from shadowlane.report.warnings import about_rules

Result = Literal["pass", "fail", "undecided"]


class Check(Frozen, frozen=True, kw_only=True):
    requirement: str
    tested_as: str | None
    result: Result
    n: int
    value: float | None
    anytime_interval: tuple[float, float] | None
    proxy: bool
    pairs_needed: int | None
    notes: list[str]


class Checked(Frozen, frozen=True, kw_only=True):
    primary: str
    primary_version: str | None
    candidate: str
    candidate_version: str | None
    pairs: int
    result: Result
    notes: list[str]
    checks: list[Check]


class Gate(Frozen, frozen=True, kw_only=True):
    format: int = FORMAT
    experiment: str | None
    result: Result
    ledger: Ledger
    comparisons: list[Checked]


def gate(
    experiment: str | None,
    ledger: Ledger,
    comparisons: Sequence[ComparisonData],
    config: Config,
    requirements: Sequence[Requirement],
    accept: Collection[Acceptance],
) -> Gate:
    """Every requirement must hold in every comparison, so passing needs no correction for their number."""
    known = requirable(ledger, config, comparisons)
    for requirement in requirements:
        # With no pair, a user's own metric cannot be told from a misspelt one, and the gate does not pass anyway.
        if comparisons and listed_name(requirement.name) not in known:
            raise _unknown(requirement.name, list(known))
    checked = [_checked(each, known, requirements, accept) for each in comparisons]
    return Gate(experiment=experiment, result=_overall(checked), ledger=ledger, comparisons=checked)


def chosen(
    comparisons: Sequence[ComparisonData], *, primary: str | None, candidate: str | None
) -> list[ComparisonData]:
    """The comparisons whose variants have these names, each as `name` or `name@version`. By default, no control."""
    found = [each for each in comparisons if candidate is not None or not each.pairs.control]
    for wanted, side in ((primary, "primary_variant"), (candidate, "candidate_variant")):
        if wanted is not None and found:
            variants: list[Variant] = [getattr(each.pairs, side) for each in found]
            found = [each for each, it in zip(found, variants, strict=True) if wanted in (it.name, str(it))]
            if not found:
                names = ", ".join(sorted(set(map(str, variants))))
                raise ShadowlaneError(f"No {side.removesuffix('_variant')} is {wanted!r}. There are: {names}.")
    return found


def _checked(
    data: ComparisonData,
    known: dict[str, FindBounds],
    requirements: Sequence[Requirement],
    accept: Collection[Acceptance],
) -> Checked:
    pairs, limited = data.pairs, {each.name for each in requirements if not each.at_least}
    checks = [
        _check(each, known[listed_name(each.name)](Query(data, each, limited)), requirements, accept)
        for each in requirements
    ]
    result, notes = _overall(checks), []
    if result != "fail" and "unverified" not in accept and (runs := pairs.evidence.counts().get("none")):
        result = "undecided"
        notes.append(f"Nothing proves that {runs:,} runs had no effect. To pass on them, give --accept unverified.")
    if pairs.unpaired and "unpaired_rate" not in limited:
        result = "fail" if result == "fail" else "undecided"
        notes.append(
            f"{pairs.unpaired:,} records have no run of this candidate, and it may have crashed on them. "
            "To pass without them, give unpaired_rate a requirement of its own."
        )
    if pairs.cluster_count < len(pairs.first_trials):
        notes.append(f"The pairs form {pairs.cluster_count:,} clusters by subject, which weigh equally.")
    notes += [each.text for each in about_rules(pairs.tool_counts.unclassified, pairs.tool_counts.policy_errors)]
    return Checked(
        primary=pairs.primary_variant.name,
        primary_version=pairs.primary_variant.version,
        candidate=pairs.candidate_variant.name,
        candidate_version=pairs.candidate_variant.version,
        pairs=len(pairs.first_trials),
        result=result,
        notes=notes,
        checks=checks,
    )


def _check(
    requirement: Requirement, bounded: Bounded, everything: Sequence[Requirement], accept: Collection[Acceptance]
) -> Check:
    lowest, highest, tested = bounded.lowest, bounded.highest, bounded.restated or requirement
    if requirement.percent and not _is_share(bounded):
        raise ShadowlaneError(
            f"{requirement.name} is not a share, so {requirement.text!r} would mean {requirement.threshold:g} in its "
            "own unit, and not a change by that percentage. Write the amount itself, without %."
        )
    # "<= 1" is a slip for 1%. "<= 100%" is meant, and lifts what a limit on that rate lifts.
    always = tested.settled_by(lowest.bounds) and math.isfinite(lowest.bounds[0]) and not tested.percent
    if always or not lowest.bounds[0] <= tested.threshold <= lowest.bounds[1]:
        low, high = lowest.bounds
        raise ShadowlaneError(
            f"{requirement.name} lies between {low:g} and {high:g}, so {requirement.text!r} tests nothing. "
            "Write 5% or 0.05 for a share, or declare a score's range in the config file."
        )
    interval = lowest.interval and highest.interval and (lowest.interval[0], highest.interval[1])
    settled = tested.settled_by(interval) if interval else None
    exact = lowest.mean == highest.mean
    notes = [] if lowest.n else [bounded.advice]
    notes += filter(None, [bounded.note, None if exact else bounded.caveat])
    held_back = [] if settled is False else list(_objections(requirement, bounded, everything, accept))
    return Check(
        requirement=requirement.text,
        tested_as=bounded.restated.text if bounded.restated else None,
        result="fail" if settled is False else "pass" if settled and not held_back else "undecided",
        n=lowest.n,
        value=lowest.mean if exact else None,
        anytime_interval=interval,
        proxy=bounded.proxy,
        pairs_needed=lowest.pairs_needed(tested.threshold) if settled is None and exact else None,
        notes=notes + held_back,
    )


def _is_share(bounded: Bounded) -> bool:
    """A metric that nothing has measured yet may turn out to be one."""
    low, high = bounded.lowest.bounds
    return not bounded.has_unit and (math.isinf(high) or -1 <= low < high <= 1)


def _objections(
    requirement: Requirement, bounded: Bounded, everything: Sequence[Requirement], accept: Collection[Acceptance]
) -> Iterator[str]:
    """Why even a good interval would not pass."""
    metric = requirement.name.rpartition(".")[0]
    lifted_by: dict[Doubt, tuple[str, bool]] = {
        "fails_more": ("failure_rate", False),
        "abstains_more": ("abstention_rate", False),
        "unscored_more": (f"{metric}.coverage", True),
    }
    limits = {(each.name.removesuffix(".delta"), each.at_least) for each in everything}
    for doubt in bounded.doubts:
        if doubt not in lifted_by:
            yield f"No verdict: {WHY[doubt]}."
        elif lifted_by[doubt] not in limits:
            yield f"It cannot pass: {WHY[doubt]}. To allow that, give {lifted_by[doubt][0]} a requirement of its own."
    if bounded.proxy and "lexical" not in accept:
        yield "Lexical scores are a proxy. To pass on them, give --accept lexical."


def _overall(parts: Iterable[Check | Checked]) -> Result:
    results = {part.result for part in parts}
    return "fail" if "fail" in results else "pass" if results == {"pass"} else "undecided"


def _unknown(name: str, known: list[str]) -> ShadowlaneError:
    known = [each if each.isprintable() else repr(each) for each in known]  # Tools and metrics name themselves.
    longer = [f"{name}.{part}" for part in ("delta", "differed")]
    close = [each for each in longer if listed_name(each) in known] or difflib.get_close_matches(name, known, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    return ShadowlaneError(f"Nothing is named {name!r}.{hint} A requirement can name: {', '.join(known)}.")
