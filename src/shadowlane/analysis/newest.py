"""Which version of each candidate is the newest. The order of the records cannot tell after a rollback or a revert."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from shadowlane.analysis.missing import Missing
from shadowlane.analysis.pairs import Pairs, Variant
from shadowlane.ledger import total, unintended
from shadowlane.store.process import Process, Ran


def newest_first(found: Sequence[Pairs], processes: Sequence[Process]) -> tuple[list[Pairs], dict[Variant, Missing]]:
    """The comparisons with the newest versions marked and first, and the newest versions that have no pair."""
    current = _current(processes)
    ever_run = {ran for process in processes for ran in process.candidates}
    for each in found:
        variant = Ran(*each.candidate_variant)
        if each.newest and not any(ran.matches(variant) for ran in ever_run) and "imported" in each.evidence.counts():
            current.pop(variant.name, None)  # No process says when an imported version came.
    marked = [
        replace(each, newest=each.candidate_variant.version == ran.version)
        if (ran := current.get(each.candidate_variant.name))
        else each
        for each in found
    ]
    without_pairs = {}
    for name, ran in current.items():
        versions = [each.newest for each in marked if each.candidate_variant.name == name]
        if ran.control or any(versions):
            continue
        ledger = total(process.ledger for process in processes if ran in process.candidates)
        missing = Missing.of(ledger.replace(losses=Counter(ledger.losses) + Counter(unintended(ledger.lost_runs))))
        if versions or any(missing):
            without_pairs[Variant(name, ran.version)] = missing
    return sorted(marked, key=lambda each: not each.newest), without_pairs


def _current(processes: Sequence[Process]) -> dict[str, Ran]:
    """Of a candidate's last process and those that ran as long as it did, the version that was first started last."""
    starts: defaultdict[str, list[tuple[Process, Ran]]] = defaultdict(list)
    for process in sorted(processes, key=lambda process: process.started):
        for ran in process.candidates if process.ledger.seen or process.primary is None else ():
            starts[ran.name].append((process, ran))
    current = {}
    for name, its in starts.items():
        last, _ = its[-1]
        running = {ran for each, ran in its if _end(each) >= _end(last)}
        *_, newest = (ran for ran in dict.fromkeys(ran for _, ran in its) if ran in running)
        if not newest.any_version:
            current[name] = newest
    return current


def _end(process: Process) -> float:
    return math.inf if process.state == "running" else process.updated
