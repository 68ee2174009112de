"""Which requests each candidate should have been seen on and was not, by the ledgers of the processes that ran it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shadowlane.analysis.pairs import Pairs
from shadowlane.analysis.window import Selection, reaches_outside, span
from shadowlane.ledger import CANDIDATE_PAUSED, REASONS, Ledger, our_reason, total, unintended
from shadowlane.store.process import REFRESH_SECONDS, Process, Ran


class Missing(NamedTuple):
    """The requests that are missing evidence, by the ledger's reason."""

    excluded: dict[str, int] = {}
    lost: dict[str, int] = {}
    pending: int = 0  # The slowest runs end last, so those that have ended are no fair sample.

    @classmethod
    def of(cls, ledger: Ledger) -> "Missing":
        excluded = {why: n for why, n in ledger.excluded.items() if (ours := our_reason(why)) and REASONS[ours].missing}
        lost = {why: n for why, n in ledger.losses.items() if why not in REASONS or REASONS[why].missing}
        return cls(excluded, lost, max(0, ledger.pending))


def until_pause(processes: Sequence[Process], at_pause: Mapping[str, Ledger] | None) -> Sequence[Process]:
    """The processes with the ledgers that they had when `watch` paused a version, which is due on no later request.

    What was pending then stays so only as far as it may still be pending, or may have been lost.
    """
    if at_pause is None:
        return processes

    def unknown(ledger: Ledger) -> int:
        excluded, lost, pending = Missing.of(ledger)
        return pending + sum([*excluded.values(), *lost.values(), *unintended(ledger.lost_runs).values()])

    def cut(process: Process) -> Process:
        then = at_pause.get(process.id, Ledger())
        ended = max(0, min(then.pending, unknown(then) - unknown(process.ledger)))
        then = then.replace(seen=then.seen - ended, enqueued=then.enqueued - ended, pending=then.pending - ended)
        return process.replace(ledger=then)

    return list(map(cut, processes))


def own_ledger(
    pairs: Pairs,
    found: Sequence[Pairs],
    processes: Iterable[Process],
    began: Callable[[], float],
    selection: Selection | None = None,
) -> Ledger | None:
    """The sum over the processes that ran this comparison, or None if none did, as for an import or a rerun.

    A process that does not say which version it ran counts unless it had ended when the first request `began`.
    """
    candidate, primary = Ran(*pairs.candidate_variant), Ran(*pairs.primary_variant)
    primaries = [Ran(*each.primary_variant) for each in found if each.candidate_variant == pairs.candidate_variant]

    def ran_it(process: Process) -> bool:
        ran = [each for each in process.candidates if each.matches(candidate)]
        if not process.ledger.seen or (process.candidates and not ran):
            return False
        # A primary that has no pair with this candidate has no comparison of its own to bear its losses.
        if process.primary and not process.primary.matches(primary) and any(map(process.primary.matches, primaries)):
            return False
        if selection and selection.outside:  # The first request may be one of those.
            return True
        return any(not each.any_version for each in ran) or process.updated >= int(began())  # Exports hold seconds.

    own = list(filter(ran_it, map(_with_unsaved, processes)))
    return ledger_of(own, [pairs], selection) if own else None


def _with_unsaved(process: Process) -> Process:
    """A process that was killed also lost the requests since its last save, of which nothing is stored.

    Their number is estimated from its mean rate, and is at least one, since a request may be what killed it.
    """
    if not process.ledger.unclean_stops:
        return process
    seconds = max(1, int(process.updated) - process.started)  # Exports hold seconds.
    unsaved = max(1, math.ceil(process.ledger.enqueued / seconds * REFRESH_SECONDS))
    taken = Ledger(seen=unsaved, enqueued=unsaved, abandoned=unsaved, losses={"unclean_stop": unsaved})
    return process.replace(ledger=total([process.ledger, taken]))


def ledger_of(processes: Sequence[Process], found: Sequence[Pairs], selection: Selection | None) -> Ledger:
    """The sum over these processes, which made these pairs.

    A ledger has no times. So of the processes that also ran outside the window, every loss is kept, since it may lie
    inside, and only those requests count as processed that the window has a record of.
    """
    whole = total(each.ledger for each in processes)
    across = [each for each in processes if selection and reaches_outside(selection.window, each)]
    if not (across and selection):
        return whole
    firsts, lasts = zip(*map(span, across), strict=True)
    live = [(each, ~each.evidence.among("imported")) for each in found]
    keys = np.concatenate([np.empty(0, np.int64), *(each.keys[rows] for each, rows in live)])
    times = np.concatenate([np.empty(0), *(each.times[rows] for each, rows in live)])[np.unique(keys, True)[1]]
    uncut = total(each.ledger for each in across)
    theirs = min(
        len(times) - (whole.processed - uncut.processed), int(((min(firsts) <= times) & (times <= max(lasts))).sum())
    )
    without_pair = min(sum(uncut.lost_runs.values()), selection.inside - len(times))
    outside = max(0, uncut.processed - max(0, theirs + without_pair))
    return whole.replace(
        seen=whole.seen - outside, enqueued=whole.enqueued - outside, processed=whole.processed - outside
    )


def with_lost_runs(pairs: Pairs, ledger: Ledger | None, processes: Iterable[Process]) -> Pairs:
    """A scan takes the records before a candidate's first for older ones. The ledger knows if they lost its run.

    It also knows which records lack the run only because `watch` had paused some version of the candidate.
    """
    if ledger is None:
        return pairs
    paused = CANDIDATE_PAUSED + pairs.candidate_variant.name
    due = ledger.processed - ledger.lost_runs.get(paused, 0)
    lacking = min(sum(unintended(ledger.lost_runs).values()), due - len(pairs.first_trials))
    unpaired = max(0, lacking, pairs.unpaired - sum(each.ledger.lost_runs.get(paused, 0) for each in processes))
    return pairs if unpaired == pairs.unpaired else replace(pairs, unpaired=unpaired)


def set_up_fault(processes: Sequence[Process], reason: str = "wrong_set_up") -> str | None:
    """Why a candidate was last paused for this reason, unless a process has been started since."""
    if not any(reason in each.ledger.excluded | each.ledger.losses | each.ledger.lost_runs for each in processes):
        return None
    last = max((each for each in processes if each.last_halt), key=lambda each: each.updated, default=None)
    return last.last_halt if last and all(each.started <= last.updated for each in processes) else None
