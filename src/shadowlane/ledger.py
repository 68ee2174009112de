"""The ledger: what became of every request."""

from collections import Counter
from collections.abc import Iterable

from shadowlane.record import Count, Frozen

TOTALS = ("seen", "not_sampled", "enqueued", "processed", "pending", "dropped", "failed", "abandoned")


class Ledger(Frozen, frozen=True, kw_only=True):
    """`seen = not_sampled + excluded + enqueued` and `enqueued = processed + pending + dropped + failed + abandoned`.

    `excluded` is by reason, and `losses` gives the reasons for dropped, failed and abandoned.
    """

    seen: Count = 0
    not_sampled: Count = 0
    excluded: dict[str, Count] = {}
    enqueued: Count = 0
    processed: Count = 0
    pending: Count = 0
    dropped: Count = 0
    failed: Count = 0
    abandoned: Count = 0
    losses: dict[str, Count] = {}
    unclean_stops: Count = 0


def total(ledgers: Iterable[Ledger]) -> Ledger:
    sums: Counter[str] = Counter()
    excluded: Counter[str] = Counter()
    losses: Counter[str] = Counter()
    for ledger in ledgers:
        sums.update({key: getattr(ledger, key) for key in (*TOTALS, "unclean_stops")})
        excluded.update(ledger.excluded)
        losses.update(ledger.losses)
    return Ledger(excluded=dict(sorted((+excluded).items())), losses=dict(sorted((+losses).items())), **sums)


def after_unclean_stop(ledger: Ledger) -> Ledger:
    """The last ledger that a dead process wrote, with its pending work given up."""
    lost = ledger.pending
    return total([ledger, Ledger(pending=-lost, abandoned=lost, losses={"unclean_stop": lost}, unclean_stops=1)])
