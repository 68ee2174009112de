"""Which requests each candidate should have been seen on and was not, by the ledgers of the processes that ran it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from shadowlane.analysis.pairs import Pairs, Variant
from shadowlane.ledger import REASONS, Ledger, total
from shadowlane.store.process import Process, Ran


class Missing(NamedTuple):
    """The requests that are missing evidence, by the ledger's reason."""

    excluded: dict[str, int] = {}
    lost: dict[str, int] = {}
    pending: int = 0  # The slowest runs end last, so those that have ended are no fair sample.

    @classmethod
    def of(cls, ledger: Ledger) -> "Missing":
        excluded = {why: n for why, n in ledger.excluded.items() if why in REASONS and REASONS[why].missing}
        lost = {why: n for why, n in ledger.losses.items() if why not in REASONS or REASONS[why].missing}
        return cls(excluded, lost, max(0, ledger.pending))


def own_ledger(pairs: Pairs, processes: Iterable[Process], began: Callable[[], float]) -> Ledger | None:
    """The sum over the processes that ran this comparison, or None if none did, as for an import or a rerun.

    A process that does not say what it ran counts unless it had ended when the comparison's first request `began`.
    """

    def ran_it(process: Process) -> bool:
        if not process.candidates:
            return process.ledger.seen > 0 and process.updated >= int(began())  # An export has whole seconds.
        primary = process.primary is None or _matches(process.primary, pairs.primary_variant)
        return primary and any(_matches(each, pairs.candidate_variant) for each in process.candidates)

    own = [process.ledger for process in processes if ran_it(process)]
    return total(own) if own else None


def with_lost_runs(pairs: Pairs, ledger: Ledger | None) -> Pairs:
    """A scan takes the records before a candidate's first for older ones. The ledger knows if they lost its run."""
    lacking = min(sum(ledger.lost_runs.values()), ledger.processed - len(pairs.first_trials)) if ledger else 0
    return replace(pairs, unpaired=lacking) if lacking > pairs.unpaired else pairs


def without_pairs(processes: Sequence[Process], found: Sequence[Pairs]) -> dict[Variant, Missing]:
    """The newest version of each candidate, where it has missing requests and not one pair."""
    versions: dict[str, list[Ran]] = {}
    for process in sorted(processes, key=lambda process: process.id):  # An id begins with the time of the start.
        for ran in process.candidates if process.ledger.seen > process.ledger.not_sampled else ():
            if ran not in versions.setdefault(ran.name, []):
                versions[ran.name].append(ran)
    unseen = {}
    for *_, newest in versions.values():
        if not any(_matches(newest, each.candidate_variant) for each in found):
            ledger = total(process.ledger for process in processes if newest in process.candidates)
            missing = Missing.of(ledger)
            # Those that were processed hold the runs of other candidates alone.
            lost = missing.lost | ({"unpaired": ledger.processed} if ledger.processed else {})
            if missing.excluded or lost or missing.pending:
                unseen[Variant(newest.name, newest.version)] = missing._replace(lost=lost)
    return unseen


def _matches(ran: Ran, variant: Variant) -> bool:
    return ran.name == variant.name and (ran.any_version or ran.version == variant.version)
