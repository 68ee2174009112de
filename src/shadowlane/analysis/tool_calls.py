"""The pass over the records that have tool calls. Each candidate run leaves a few numbers, and no object."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import nan
from operator import attrgetter
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from shadowlane.analysis.cause_rows import CauseRows
from shadowlane.diffing.alignment import changed_paths
from shadowlane.diffing.changes import call_changes
from shadowlane.diffing.diff import REASONS, RISK_CLASSES, Diff, counterpart, diff, write_key
from shadowlane.record import Run, ToolStep
from shadowlane.stats.clusters import Ints

Severity = Literal["none", "read", "cosmetic", "write", "high_risk"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)

COLUMNS = (
    "risk_class",  # An index into RISK_CLASSES.
    "severity",  # An index into SEVERITIES: the worst changed argument.
    "changed_writes",
    "wrote",  # Either side did.
    "writes",  # Equal for trials that proposed the same writes.
    "primary_forbidden",
    "candidate_forbidden",
    "primary_bypass",
    "candidate_bypass",
    "only_effect",  # But for an attempt at an effect, its class would be below review.
)
_CLASS = {name: float(code) for code, name in enumerate(RISK_CLASSES)}
_OTHER_WRITES = frozenset({"new_write", "changed_write", "early_write", "left_out"})
# The reasons that make a pair a disagreement whatever its outputs are.
IN_THE_CALLS = {reason for reason, (named, _) in REASONS.items() if _CLASS[named] >= _CLASS["review"]} - {"effect"}
_MOST_PATHS = 10_000  # Keys can be data, such as ids.
_MOST_PATHS_KEPT = 500  # Of each chunk of records.
_MOST_UNCLASSIFIED = 100
_SIDE_EFFECT, _TRIAL = attrgetter("side_effect"), attrgetter("trial")


class ToolCallCounts:
    """The counts on tool calls that cover a whole comparison, and are never split by slice."""

    def __init__(self) -> None:
        self.runs = 0
        self.agreements: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))  # 2 * row + agreed, by tool.
        self.causes = CauseRows()
        self.paths: Counter[str] = Counter()
        self.reasons: Counter[str] = Counter()
        self.stops: Counter[str] = Counter()
        self.needing_shadow: Counter[str] = Counter()
        self.unclassified: set[str] = set()
        self.stale_reads = self.policy_errors = 0
        self.versions: tuple[set[str | None], set[str | None]] = set(), set()  # Of the policy, on each side.

    @property
    def has_policy(self) -> bool:
        return any(any(side) for side in self.versions)

    def extend(self, other: "ToolCallCounts", first_row: int) -> None:
        for action, rows in other.agreements.items():
            self.agreements[action].frombytes((np.asarray(rows) + 2 * first_row).tobytes())
        for name in ("paths", "reasons", "stops", "needing_shadow"):
            getattr(self, name).update(getattr(other, name))
        self.causes.extend(other.causes, first_row)
        self.runs += other.runs
        self.stale_reads += other.stale_reads
        self.policy_errors += other.policy_errors
        self.unclassified.update(sorted(other.unclassified)[: _MOST_UNCLASSIFIED - len(self.unclassified)])
        for own, more in zip(self.versions, other.versions, strict=True):
            own.update(more)


class ToolCallColumns:
    """The `COLUMNS` of the runs added so far, and the counts of each comparison, by its two names and versions."""

    def __init__(self) -> None:
        self._rows, self._cells = array("q"), array("f")
        self.counts: defaultdict[tuple[str, str | None, str, str | None], ToolCallCounts] = defaultdict(ToolCallCounts)

    def add(self, first_row: int, primary: Run, candidates: Sequence[Run]) -> None:
        trials = any(map(_TRIAL, candidates))
        for row, run in enumerate(candidates, first_row + 1):
            found = diff(primary, run)
            counts = self.counts[primary.name, primary.version, run.name, run.version]
            severity = _count(counts, row, found, run)
            if found.reasons:
                counts.causes.add(row, call_changes(found, primary, run))
            primary_steps = counterpart(primary, run)
            if run.stopped:
                primary_steps = [step for step in primary_steps if run.steps and step.turn <= run.steps[-1].turn]
            forbidden, bypass = _breaches(primary_steps, counts.versions[0])
            candidate_forbidden, candidate_bypass = _breaches(run.steps, counts.versions[1])
            if run.error:  # It might have gone on to either.
                candidate_forbidden, candidate_bypass = candidate_forbidden or nan, candidate_bypass or nan
            changed = not found.reasons.isdisjoint(_OTHER_WRITES)
            known = changed or not (run.error or run.stopped or found.reasons & {"primary_failed", "unsettled"})
            self._rows.append(row)
            self._cells.fromlist(
                [
                    _CLASS[found.risk_class],
                    severity,
                    changed if known else nan,
                    "write" in map(_SIDE_EFFECT, primary_steps + run.steps),
                    _signature(run.steps) if trials and not run.error and run.stopped != "unrecorded_read" else nan,
                    forbidden,
                    candidate_forbidden,
                    bypass,
                    1 if "approval_bypass" in found.reasons else candidate_bypass,
                    "effect" in found.reasons and found.reasons.isdisjoint(IN_THE_CALLS),
                ]
            )

    def trim(self) -> None:
        """Forget the rare paths, once a chunk's runs are added."""
        for counts in self.counts.values():
            counts.paths = Counter(dict(counts.paths.most_common(_MOST_PATHS_KEPT)))

    def extend(self, other: "ToolCallColumns", first_row: int) -> None:
        """Add the runs of a later chunk, whose rows count from this one."""
        self._rows.frombytes((np.asarray(other._rows) + first_row).tobytes())
        self._cells.extend(other._cells)
        for comparison, counts in other.counts.items():
            self.counts[comparison].extend(counts, first_row)

    def columns(self, rows: Ints, unfinished: NDArray[np.bool_]) -> dict[str, NDArray[np.float32]]:
        """A value for each of these runs. One that was not added made no call, and neither did its primary."""
        cells, added, found = np.asarray(self._cells).reshape(-1, len(COLUMNS)), np.asarray(self._rows), {}
        here = there = added
        if len(added):
            there = added.searchsorted(rows).clip(max=len(added) - 1)
            there = there[here := np.flatnonzero(added[there] == rows)]
        absent = {"risk_class": _CLASS["incomplete"], "changed_writes": nan, "writes": nan}
        absent |= {"candidate_forbidden": nan, "candidate_bypass": nan}
        for name, values in zip(COLUMNS, cells.T, strict=True):
            found[name] = np.broadcast_to(np.float32(0), len(rows))  # It takes no memory.
            if len(here) or (name in absent and unfinished.any()):
                found[name] = np.where(unfinished, np.float32(absent.get(name, 0)), np.float32(0))
                found[name][here] = values[there]
        return found


def _count(counts: ToolCallCounts, row: int, found: Diff, run: Run) -> int:
    """Adds the run to the counts, and gives the severity of its changed arguments."""
    severity, agreed, paths = 0, dict[str, bool](), set[str]()
    for match, before, after in found.calls:
        if step := after or before:
            if match == "same" or match == "cosmetic":
                agreed.setdefault(step.action, True)
            else:
                agreed[step.action] = False
            counts.stale_reads += step.stale
            if step.side_effect == "write" and step.risk is None and len(counts.unclassified) < _MOST_UNCLASSIFIED:
                counts.unclassified.add(step.action)
            if step.policy and "policy_error" in step.policy.reason_codes:
                counts.policy_errors += 1
        if before and after and match != "same":
            if after.side_effect == "read":
                severity = severity or 1
            else:
                severity = max(severity, 2 if match == "cosmetic" else 4 if after.risk == "high" else 3)
                changed = changed_paths(before.args, after.args, after.unordered)
                paths.update(f"{after.action}.{path}" for path in changed)
    for action, same in agreed.items():
        counts.agreements[action].append(2 * row + same)
    for path in paths:
        if len(counts.paths) < _MOST_PATHS or path in counts.paths:
            counts.paths[path] += 1
    for reason in found.reasons:
        counts.reasons[reason] += 1
    if run.stopped:
        counts.stops[run.stopped] += 1
        counts.needing_shadow.update(
            {step.action for step in run.steps if step.side_effect == "read" and not (step.source or step.error)}
        )
    counts.runs += 1
    return severity


def _breaches(steps: Iterable[ToolStep], versions: set[str | None]) -> tuple[float, float]:
    """Whether a call was denied, and whether a refused write was followed by one that the policy lets through."""
    forbidden, bypass, unruled = False, False, False
    refused: dict[str, int] = {}
    for step in steps:
        if (ruling := step.policy) is None or ruling.version is None:
            if not step.invalid:
                unruled = True
                versions.add(None)
            continue
        versions.add(ruling.version)
        if ruling.result == "allow":
            bypass = bypass or (step.side_effect == "write" and refused.get(step.action, step.turn) < step.turn)
        elif ruling.result == "deny" or (step.error and step.error.type == "Denied"):
            forbidden = forbidden or ruling.result == "deny"
            refused.setdefault(step.action, step.turn)
    unknown = nan if unruled else 0
    return forbidden or unknown, bypass or unknown


def _signature(steps: Iterable[ToolStep]) -> int:
    writes = sorted(write_key(step) for step in steps if step.side_effect == "write")
    return 1 + hash(tuple(writes)) % (2**24 - 1) if writes else 0  # A 32-bit float holds that exactly.
