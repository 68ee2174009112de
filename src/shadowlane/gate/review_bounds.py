"""The bounds on what people have added to the pairs: labels and outcomes."""

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.labels import BOTH_WRONG, LabelRates, strata
from shadowlane.analysis.results import Gap
from shadowlane.analysis.review_state import agreement, disagreeing_runs
from shadowlane.analysis.unknowns import LIMIT_INCOMPLETE, Limited, ended_early, filled, unfinished, unseen_requests
from shadowlane.gate.bounded import Bounded, Query, with_unfinished
from shadowlane.report.format import count


def unknown_to_labels(data: ComparisonData, limited: Limited) -> tuple[int, dict[Gap, int]]:
    """A run that ended early never reaches the queue, and might have gone on to disagree, for better or worse.

    Returns the number of such pairs, and the other gaps.
    """
    pairs = data.pairs
    agreed = ~pairs.any_trial(disagreeing_runs(pairs))
    early = pairs.any_trial(ended_early(pairs, limited)) & agreed
    failed = pairs.any_trial(unfinished(pairs, limited)["failed"]) & agreed & ~early
    gaps = unseen_requests(data, limited)  # So could a request without a pair.
    if failed.any():
        gaps["failed"] = int(failed.sum())
    return int(early.sum()), gaps


def label_bounds(rate: str, query: Query) -> Bounded:
    data, found = query.data, strata(query.data)
    unknown, gaps = unknown_to_labels(data, query.limited)
    rates = LabelRates(data, list(found.values()))
    estimate = rates.estimate(rate, unknown + sum(gaps.values()))
    bounded = Bounded(estimate, estimate, gaps=gaps, counts_unseen=True)
    if not any(each.pairs for each in found.values()):
        return bounded._replace(advice="No pair disagrees, so there is nothing to label.")
    if not estimate.n:
        return bounded._replace(advice="No disagreement has a label. Label some in `shadowlane ui`.")
    done = [f"{len(each.preferences):,} of {each.pairs:,} {group}" for group, each in found.items() if each.pairs]
    notes = [f"Disagreements labelled: {', '.join(done)}."]
    if rate != BOTH_WRONG and rates.helped_by:
        notes.append(f"The scores of {' and '.join(rates.helped_by)} on the others helped.")
    if passed := sum(len(each.passed) for each in found.values()):
        notes.append(f"The interval allows for any label on {count(passed, 'pair')} that a reviewer opened and left.")
    if estimate.mean is None:
        notes.append("A group without a label counts as anything within its range.")
    if unknown:
        incomplete = count(unknown, "incomplete pair")
        notes.append(f"The interval allows for {incomplete} that could have disagreed. {LIMIT_INCOMPLETE}")
    return bounded._replace(note=" ".join(notes))


def outcome_bounds(part: str, query: Query) -> Bounded:
    data, name = query.data, query.requirement.name.removeprefix("outcome.").removesuffix(f".{part}")
    happened, members = data.review.outcome(name), agreement(data.pairs)[part]
    missing = int(np.isnan(happened[members]).sum())
    if missing == members.sum():
        advice = (
            f"No pair in which the candidate {part} has the outcome {name!r} yet. "
            f"The outcomes attached so far are: {', '.join(data.annotations.outcomes) or 'none'}."
        )
        nothing = data.share_of_records(happened, members)
        return Bounded(nothing, nothing, advice=advice)
    low, high = (data.share_of_records(end, members) for end in filled(happened, (0, 1)))
    caveat = f"The outcome is unknown for {count(missing, 'pair')}, which could have gone either way."
    return with_unfinished(
        Bounded(low, high, caveat=caveat if missing else ""), query, agreement(data.pairs)["unknown"]
    )
