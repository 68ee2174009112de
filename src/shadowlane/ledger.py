"""The ledger: what became of every request."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from shadowlane.record import Count, Frozen

TOTALS = ("seen", "not_sampled", "enqueued", "processed", "pending", "dropped", "failed", "abandoned")


class Reason(NamedTuple):
    """Why a sampled request has no record, or a record lacks a run."""

    missing: bool  # The candidate should have been seen on it. Otherwise the request is outside the question.
    loss: Literal["dropped", "failed", "abandoned"] | None = None  # Its count, if it was enqueued and not excluded.


MISSING, OUTSIDE = True, False

# Any other reason for an exclusion is what the user's `eligible` returned, and is outside the question.
REASONS = {
    "paused": Reason(OUTSIDE, "dropped"),
    "candidate_paused": Reason(OUTSIDE),
    "budget_excluded": Reason(OUTSIDE),
    "over_budget": Reason(OUTSIDE, "dropped"),
    "retry": Reason(OUTSIDE),
    "own_call": Reason(OUTSIDE),
    "unsupported_route": Reason(OUTSIDE),
    "not_a_model": Reason(OUTSIDE, "dropped"),
    "no_model_call": Reason(OUTSIDE),
    "cancelled": Reason(OUTSIDE),
    "stream_dropped": Reason(OUTSIDE),
    "interactive_stream": Reason(MISSING),
    "unsnapshottable": Reason(MISSING),
    "too_large": Reason(MISSING),
    "unsupported_tool": Reason(MISSING),
    "unsupported_item": Reason(MISSING),
    "provider_state": Reason(MISSING),
    "remote_content": Reason(MISSING),
    "unreadable_request": Reason(MISSING),
    "unreadable_reply": Reason(MISSING),
    "no_price": Reason(MISSING),
    "no_address": Reason(MISSING),
    "unknown_field": Reason(MISSING),
    "untranslatable": Reason(MISSING),
    "needs_reasoning": Reason(MISSING),
    "cannot_repeat": Reason(MISSING),
    "wrong_set_up": Reason(MISSING),
    "open_files": Reason(MISSING),
    "hook_error": Reason(MISSING),
    "slow_hook": Reason(MISSING),
    "no_conversation": Reason(MISSING),
    "blocking_candidate": Reason(MISSING, "dropped"),
    "green_threads": Reason(MISSING, "dropped"),
    "stuck_threads": Reason(MISSING, "dropped"),
    "sandbox_unavailable": Reason(MISSING, "dropped"),
    "rate_limited": Reason(MISSING, "dropped"),
    "queue_full": Reason(MISSING, "dropped"),
    "backlog_full": Reason(MISSING, "dropped"),
    "forgotten": Reason(MISSING, "dropped"),
    "unredacted": Reason(MISSING, "dropped"),
    "closed": Reason(MISSING, "dropped"),
    "bad_call": Reason(MISSING, "dropped"),
    "output_error": Reason(MISSING, "failed"),
    "redact_error": Reason(MISSING, "failed"),
    "store_error": Reason(MISSING, "failed"),
    "worker_died": Reason(MISSING, "failed"),
    "internal_error": Reason(MISSING, "failed"),
    "drain_timeout": Reason(MISSING, "abandoned"),
    "cut_short": Reason(MISSING, "abandoned"),
    "starved": Reason(MISSING, "abandoned"),
    "shutdown": Reason(MISSING, "abandoned"),
    "expired": Reason(MISSING, "abandoned"),
    "unclean_stop": Reason(MISSING, "abandoned"),
}
LOSSES = {name: reason.loss for name, reason in REASONS.items() if reason.loss}
CANDIDATE_PAUSED = "candidate_paused: "
_DETAILED = ("unknown_field: ", "untranslatable: ", CANDIDATE_PAUSED)  # These go on to name a field or a candidate.


def our_reason(counted: str) -> str | None:
    """The key of `REASONS` that a ledger's reason stands for, or None for one of the user's."""
    return counted if counted in REASONS else counted.partition(":")[0] if counted.startswith(_DETAILED) else None


def is_exclusion(reason: str) -> bool:
    """Whether a job that ends for this reason is excluded after all, and so no longer counts as enqueued."""
    return our_reason(reason) is not None and reason not in LOSSES


class Ledger(Frozen, frozen=True, kw_only=True):
    """`seen = not_sampled + excluded + enqueued` and `enqueued = processed + pending + dropped + failed + abandoned`.

    `excluded` is by reason, and `losses` gives the reasons for dropped, failed and abandoned. `erased` counts the
    stored records that were later `forgotten` or `expired`. They stay processed. `lost_runs` counts, by reason, the
    runs that a processed record lacks.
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
    lost_runs: dict[str, Count] = {}


def unintended(lost_runs: Mapping[str, int]) -> dict[str, int]:
    """Without the runs of candidates that `watch` had paused, which are missing from no comparison."""
    return {reason: runs for reason, runs in lost_runs.items() if not reason.startswith(CANDIDATE_PAUSED)}


def total(ledgers: Iterable[Ledger]) -> Ledger:
    sums: Counter[str] = Counter()
    reasons: dict[str, Counter[str]] = {key: Counter() for key in ("excluded", "losses", "erased", "lost_runs")}
    for ledger in ledgers:
        sums.update({key: getattr(ledger, key) for key in (*TOTALS, "unclean_stops")})
        for key, counts in reasons.items():
            counts.update(getattr(ledger, key))
    return Ledger().replace(**sums, **{key: dict(sorted((+counts).items())) for key, counts in reasons.items()})


def lost(losses: Mapping[str, int]) -> Ledger:
    """The entry that moves pending work to where these reasons belong."""
    excluded = {reason: count for reason, count in losses.items() if is_exclusion(reason)}
    others = {reason: count for reason, count in losses.items() if reason not in excluded}
    kinds = Counter(enqueued=-sum(excluded.values()), pending=-sum(losses.values()))
    for reason, count in others.items():
        kinds[LOSSES.get(reason, "failed")] += count
    return Ledger(excluded=excluded, losses=others).replace(**kinds)


def after_unclean_stop(ledger: Ledger) -> Ledger:
    """The last ledger that a dead process wrote, with its pending work given up."""
    return total([ledger, lost({"unclean_stop": ledger.pending}), Ledger(unclean_stops=1)])


def after_workers(ledger: Ledger, ends: Mapping[str, int], lost_runs: Mapping[str, int]) -> Ledger:
    """What a process handed to workers is pending, but for the jobs that are "processed" or lost for some reason."""
    losses = dict(ends)
    unfinished = ledger.processed - losses.pop("processed", 0)
    return total([ledger, Ledger(processed=-unfinished, pending=unfinished, lost_runs=dict(lost_runs)), lost(losses)])
