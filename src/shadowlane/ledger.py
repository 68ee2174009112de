"""The ledger: what became of every request."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal

from shadowlane.record import Count, Frozen

TOTALS = ("seen", "not_sampled", "enqueued", "processed", "pending", "dropped", "failed", "abandoned")

LOSSES: dict[str, Literal["dropped", "failed", "abandoned"]] = {
    "queue_full": "dropped",
    "backlog_full": "dropped",
    "forgotten": "dropped",
    "closed": "dropped",
    "paused": "dropped",
    "over_budget": "dropped",
    "rate_limited": "dropped",
    "bad_call": "dropped",
    "not_a_model": "dropped",
    "redact_error": "failed",
    "store_error": "failed",
    "worker_died": "failed",
    "internal_error": "failed",
    "drain_timeout": "abandoned",
    "cut_short": "abandoned",
    "expired": "abandoned",
    "unclean_stop": "abandoned",
}


class Ledger(Frozen, frozen=True, kw_only=True):
    """`seen = not_sampled + excluded + enqueued` and `enqueued = processed + pending + dropped + failed + abandoned`.

    `excluded` is by reason, and `losses` gives the reasons for dropped, failed and abandoned. `erased` counts the
    stored records that were later `forgotten` or `expired`. They stay processed.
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
    erased: dict[str, Count] = {}


def total(ledgers: Iterable[Ledger]) -> Ledger:
    sums: Counter[str] = Counter()
    reasons: dict[str, Counter[str]] = {key: Counter() for key in ("excluded", "losses", "erased")}
    for ledger in ledgers:
        sums.update({key: getattr(ledger, key) for key in (*TOTALS, "unclean_stops")})
        for key, counts in reasons.items():
            counts.update(getattr(ledger, key))
    return Ledger().replace(**sums, **{key: dict(sorted((+counts).items())) for key, counts in reasons.items()})


def lost(losses: Mapping[str, int]) -> Ledger:
    """The entry that moves pending work to where these reasons belong."""
    kinds: Counter[str] = Counter()
    for reason, count in losses.items():
        kinds[LOSSES.get(reason, "failed")] += count
    return Ledger(pending=-kinds.total(), losses=dict(losses)).replace(**kinds)


def after_unclean_stop(ledger: Ledger) -> Ledger:
    """The last ledger that a dead process wrote, with its pending work given up."""
    return total([ledger, lost({"unclean_stop": ledger.pending}), Ledger(unclean_stops=1)])


def after_workers(ledger: Ledger, ends: Mapping[str, int]) -> Ledger:
    """What a process handed to workers is pending, but for the jobs that are "processed" or lost for some reason."""
    losses = dict(ends)
    unfinished = ledger.processed - losses.pop("processed", 0)
    return total([ledger, Ledger(processed=-unfinished, pending=unfinished), lost(losses)])
