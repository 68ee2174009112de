"""The bounds on the shares of requests that did, or did not, become pairs."""

from shadowlane.analysis.estimates import Estimate
from shadowlane.gate.bounded import Bounded, Query
from shadowlane.ledger import Ledger


def unpaired_bounds(query: Query) -> Bounded:
    pairs = query.data.pairs
    estimate = Estimate.of_counts(pairs.unpaired, pairs.unpaired + len(pairs.by_record), query.data.alpha)
    return Bounded(estimate, estimate, counts_unseen=True)


def coverage_bounds(experiment: Ledger, query: Query) -> Bounded:
    ledger = query.data.ledger or experiment
    return _ledger_share(ledger.processed, ledger.seen - ledger.not_sampled - ledger.pending, query, best=1)


def loss_rate_bounds(experiment: Ledger, query: Query) -> Bounded:
    ledger = query.data.ledger or experiment
    return _ledger_share(
        ledger.enqueued - ledger.pending - ledger.processed, ledger.enqueued - ledger.pending, query, best=0
    )


def _ledger_share(part: int, whole: int, query: Query, best: int) -> Bounded:
    """Losses that may lie outside the window keep a limit from passing, but do not prove that it fails."""
    ends = sorted([part, part if query.data.ledger_exact else best * whole])
    lowest, highest = (Estimate.of_counts(each, whole, query.data.alpha) for each in ends)
    advice, caveat = "The store has no ledger of sampled requests.", "The losses may lie inside the window or outside."
    return Bounded(lowest, highest, advice=advice, caveat=caveat, counts_unseen=True)
