"""Promote, reject or keep waiting."""

import difflib
import math
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.experiment import ExperimentData
from shadowlane.analysis.judge_checks import JudgeChecks
from shadowlane.analysis.pairs import Variant
from shadowlane.analysis.results import HOW, WHY, Gap, LabelCheck, Named
from shadowlane.analysis.window import WindowUsed
from shadowlane.config import Acceptance, Config
from shadowlane.errors import ShadowlaneError
from shadowlane.gate.advice import about_pairs, about_requests, not_required
from shadowlane.gate.bounded import Bounded, FindBounds, Query
from shadowlane.gate.bounds import listed_name, requirable
from shadowlane.gate.by_request import Deciding, deciding_bounds, without_subjects
from shadowlane.gate.requirements import Requirement, limited_by
from shadowlane.gate.slices import BrokenSlice, about_slice, broken_slices
from shadowlane.ledger import Ledger
from shadowlane.record import Frozen
from shadowlane.report.format import count
from shadowlane.report.measure_blocks import about_subjects
from shadowlane.report.review_blocks import unchecked
from shadowlane.report.schema import FORMAT
from shadowlane.report.warnings import (
    INSTEAD_OF_SPLITS,
    about_inputs,
    about_ledger,
    about_no_pairs,
    about_rules,
    about_sandbox,
    about_window,
)

Result = Literal["pass", "fail", "undecided"]

MEND_SLICES = "Fix the candidate for those requests. To pass it anyway, give --accept slices."
AT_THE_LIMIT = "The value is at the limit, so more pairs like these will not decide it. Allow a margin, if you can."


class Check(Frozen, frozen=True, kw_only=True):
    """The result of one requirement in one comparison."""

    requirement: str
    tested_as: str | None
    result: Result
    n: int
    value: float | None
    anytime_interval: tuple[float, float] | None
    proxy: bool
    label_check: LabelCheck | None  # Of the judge whose scores it rests on.
    missing: dict[Gap, int]  # The interval counts each as anything within the range.
    not_drawn: int  # The pairs that a limit left out of the judge's random sample. They are not missing.
    pairs_needed: int | None
    notes: list[str]
    broken_in: list[BrokenSlice] = []  # Only a requirement that holds overall is checked in slices.


class Checked(Named, frozen=True, kw_only=True):
    """The gate's result for one comparison."""

    pairs: int
    result: Result
    notes: list[str]
    checks: list[Check]
    not_required: dict[str, float] = {}  # After a pass: what differs between the sides and no requirement names.

    @property
    def held_by_slices(self) -> bool:
        """A slice that the user has not accepted stands in the way of a pass."""
        return MEND_SLICES in self.notes


class Gate(Frozen, frozen=True, kw_only=True):
    """The JSON of `shadowlane gate`."""

    format: int = FORMAT
    experiment: str | None
    result: Result
    notes: list[str]
    window: WindowUsed | None = None
    ledger: Ledger
    comparisons: list[Checked]


def gate(
    experiment: str | None,
    data: ExperimentData,
    config: Config,
    requirements: Sequence[Requirement],
    accept: Collection[Acceptance],
) -> Gate:
    """Every requirement must hold in every comparison, so passing needs no correction for their number."""
    ledger, comparisons = data.ledger, data.comparisons
    known = requirable(ledger, config, comparisons)
    for requirement in requirements:
        # With no pair, a user's own metric cannot be told from a misspelt one, and the gate does not pass anyway.
        if comparisons and listed_name(requirement.name) not in known:
            raise _unknown(requirement.name, list(known))
    checked = [_checked(each, known, requirements, accept) for each in comparisons]
    notes = [each.text for each in about_no_pairs(data.without_pairs)]
    result = _overall(checked)
    result = "undecided" if notes and result == "pass" else result
    notes += [each.text for each in (*about_window(data.window), *about_ledger(ledger))]
    return Gate(
        experiment=experiment, result=result, notes=notes, window=data.window, ledger=ledger, comparisons=checked
    )


def chosen(data: ExperimentData, *, primary: str | None, candidate: str | None) -> ExperimentData:
    """The comparisons whose variants have these names, each as `name` or `name@version`. By default, no control.

    Of a candidate, only the newest version is chosen unless another is named.
    """
    found = [each for each in data.comparisons if candidate is not None or not each.pairs.control]
    without_pairs = {each: why for each, why in data.without_pairs.items() if candidate in (None, *_names(each))}
    for wanted, side in ((primary, "primary_variant"), (candidate, "candidate_variant")):
        if wanted is not None and found:
            variants: list[Variant] = [getattr(each.pairs, side) for each in found]
            found = [each for each, it in zip(found, variants, strict=True) if wanted in _names(it)]
            if not found and not (without_pairs and wanted is candidate):
                names = ", ".join(sorted(set(map(str, variants))))
                raise ShadowlaneError(f"No {side.removesuffix('_variant')} is {wanted!r}. There are: {names}.")
    wanted_ones = [each for each in found if each.pairs.newest or candidate == _names(each.pairs.candidate_variant)[1]]
    if found and not (wanted_ones or without_pairs):
        names = ", ".join(sorted({_names(each.pairs.candidate_variant)[1] for each in found}))
        raise ShadowlaneError(f"Only older versions have such pairs. Name one with --candidate: {names}.")
    return data._replace(comparisons=wanted_ones, without_pairs=without_pairs)


def _names(variant: Variant) -> tuple[str, str]:
    """`name@` names the runs that have no version."""
    return variant.name, f"{variant.name}@{variant.version or ''}"


def _checked(
    data: ComparisonData,
    known: dict[str, FindBounds],
    requirements: Sequence[Requirement],
    accept: Collection[Acceptance],
) -> Checked:
    pairs, limited = data.pairs, limited_by(requirements)
    queries = [Query(data, each, limited) for each in requirements]
    requests = without_subjects(data)
    bounds = [deciding_bounds(known[listed_name(each.requirement.name)], each, requests) for each in queries]
    judges = JudgeChecks(data)
    checks = [_check(query, each, known, judges, accept) for query, each in zip(queries, bounds, strict=True)]
    held = [query for query, each in zip(queries, checks, strict=True) if each.result == "pass"]
    broken = broken_slices(data, held, known)
    checks = [each.replace(broken_in=broken.get(each.requirement, [])) for each in checks]
    result, notes = _overall(checks), _lacks(data, requirements)
    if notes and result != "fail" and "sandbox_differs" not in accept:
        result = "undecided"
        notes.append("Fix that and run a new version. If it does not need these, give --accept sandbox_differs.")
    if result != "fail" and "unverified" not in accept and (runs := pairs.evidence.counts().get("none")):
        result = "undecided"
        notes.append(
            f"Nothing proves that {count(runs, 'run')} had no effect. To pass anyway, give --accept unverified."
        )
    notes += about_slices(checks)
    if result != "fail" and "slices" not in accept and broken:
        result = "undecided"
        notes.append(MEND_SLICES)
    if result == "undecided":
        gaps = {gap for each in checks if each.result == "undecided" for gap in each.missing}
        notes += about_requests(queries[0], gaps, known) if gaps else ()
    if requests:
        notes.append(about_subjects(pairs.cluster_count))
    notes += [each.text for each in about_inputs(pairs.commonest_input, len(pairs.first_trials))]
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
        not_required=not_required(data, requirements) if result == "pass" else {},
    )


def about_slices(checks: Iterable[Check]) -> list[str]:
    return [about_slice(each, check.requirement, check.tested_as) for check in checks for each in check.broken_in]


def _lacks(data: ComparisonData, requirements: Sequence[Requirement]) -> list[str]:
    """A control that lacked something disagrees more often, which would hide the candidate's excess."""
    control = data.control if any(each.name.endswith(".excess") for each in requirements) else None
    return [each.text for pairs in (data.pairs, control) if pairs for each in about_sandbox(pairs)]


def _check(
    query: Query, bounds: Deciding, known: dict[str, FindBounds], judges: JudgeChecks, accept: Collection[Acceptance]
) -> Check:
    data, requirement, bounded = query.data, query.requirement, bounds.by_subject
    lowest, highest, scored, tested = bounded.lowest, bounded.highest, bounded.scored, bounds.tested
    _refuse_mistakes(requirement, bounded)
    interval = bounds.interval
    settled = tested.settled_by(interval) if interval else None
    exact = lowest.mean == highest.mean
    seen = bounded.seen or lowest
    notes = [] if seen.n else [bounded.advice]
    notes += filter(None, [bounds.note, bounded.note, None if exact else bounded.caveat])
    if settled is None and seen.n:
        notes += about_pairs(query, bounded, known)
    if bounded.out_of_range:
        notes.append(f"No verdict: {WHY['out_of_range']}.")
    withheld = bounded.proxy is not None and bounded.proxy not in accept
    by_labels = judges.of(scored, data.pairs.metrics[scored].judge, bounded.delta_threshold) if scored else None
    contradiction, doubt = by_labels.contradiction if by_labels else None, bounded.doubtful_ties
    if by_labels and contradiction:
        withheld, needed = True, by_labels.labels_needed
        notes.append(
            f"No verdict: {WHY['contradicted']}, as {HOW[contradiction]}. Score with another judge, or require "
            "preference_rate, which rests on the labels."
        )
        notes += [f"About {count(needed, 'more label')} in `shadowlane ui` would check it here."] if needed else []
    elif settled and interval and not tested.settled_by((interval[0] - doubt, interval[1] + doubt)):
        withheld = True
        notes.append(f"No verdict: {WHY['follows_order']}. {INSTEAD_OF_SPLITS}")
    elif withheld:
        notes.append(f"No verdict: {WHY['proxy']}. To decide on it anyway, give --accept {bounded.proxy}.")
    elif by_labels and by_labels.result == "unchecked" and settled is not None and seen.n:
        notes.append(f"So far, {unchecked(by_labels)}.")
    if not_drawn := data.not_drawn(scored or bounded.metric):
        notes.append(f"It rests on a random sample, which leaves out {count(not_drawn, 'pair')}.")
    pairs, is_open = len(data.pairs.first_trials), settled is None and not contradiction
    pairs_needed = bounds.pairs_needed(pairs) if is_open else None
    if is_open and interval and seen.mean is not None and math.isclose(seen.mean, tested.threshold, abs_tol=1e-12):
        notes.append(AT_THE_LIMIT)
    if pairs_needed and bounded.gaps and bounded.seen and not withheld:
        whole = bounds.with_nothing_missing()
        if whole.interval and tested.settled_by(whole.interval) is not None:
            notes.insert(0, "With nothing missing, as many pairs as there are would do.")
        elif fewer := whole.pairs_needed(pairs):
            notes.insert(0, f"With nothing missing, about {fewer:,} more would.")
    return Check(
        requirement=requirement.text,
        tested_as=bounded.restated.text if bounded.restated else None,
        result="undecided" if settled is None or withheld or not seen.n else "pass" if settled else "fail",
        n=seen.n,
        value=seen.mean if exact or bounded.seen else None,
        anytime_interval=interval if seen.n else None,
        proxy=bounded.proxy is not None,
        label_check=by_labels,
        missing=bounded.gaps,
        not_drawn=not_drawn,
        pairs_needed=pairs_needed,
        notes=notes,
    )


def _refuse_mistakes(requirement: Requirement, bounded: Bounded) -> None:
    tested, bounds = bounded.restated or requirement, bounded.lowest.bounds
    if requirement.percent and not _is_share(bounded):
        raise ShadowlaneError(
            f"{requirement.name} is not a share, so {requirement.text!r} would mean {requirement.threshold:g} in its "
            "own unit, and not a change by that percentage. Write the amount itself, without %."
        )
    # "<= 1" is a slip for 1%. "<= 100%" is meant, and lifts what a limit on that rate lifts.
    always = tested.settled_by(bounds) and math.isfinite(bounds[0]) and not tested.percent
    if always or not bounds[0] <= tested.threshold <= bounds[1]:
        low, high = bounds
        raise ShadowlaneError(
            f"{requirement.name} lies between {low:g} and {high:g}, so {requirement.text!r} tests nothing. "
            "Write 5% or 0.05 for a share, or declare a score's range in the config file."
        )


def _is_share(bounded: Bounded) -> bool:
    """A metric that nothing has measured yet may turn out to be one."""
    low, high = bounded.lowest.bounds
    return not bounded.has_unit and (math.isinf(high) or -1 <= low < high <= 1)


def _overall(parts: Iterable[Check | Checked]) -> Result:
    results = {part.result for part in parts}
    return "fail" if "fail" in results else "pass" if results == {"pass"} else "undecided"


def _unknown(name: str, known: list[str]) -> ShadowlaneError:
    known = [each if each.isprintable() else repr(each) for each in known]  # Tools and metrics name themselves.
    longer = [f"{name}.{part}" for part in ("delta", "differed")]
    close = [each for each in longer if listed_name(each) in known] or difflib.get_close_matches(name, known, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"A requirement can name: {', '.join(known)}."
    return ShadowlaneError(f"Nothing is named {name!r}. {hint}")
