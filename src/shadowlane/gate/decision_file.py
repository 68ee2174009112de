"""The decision file: the gate's answer, with what it rested on and what it left out."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import msgspec

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.experiment import ExperimentData
from shadowlane.analysis.labels import labels
from shadowlane.analysis.pairs import Fetch
from shadowlane.analysis.results import Labels, Sides, Uncovered
from shadowlane.analysis.tool_call_summary import policy_versions
from shadowlane.analysis.window import WindowUsed
from shadowlane.config import Acceptance
from shadowlane.errors import ShadowlaneError
from shadowlane.gate.gate import Checked, Gate, Result
from shadowlane.gate.requirements import Requirement
from shadowlane.ledger import Ledger
from shadowlane.record import Frozen
from shadowlane.report.schema import FORMAT
from shadowlane.store import SQLITE_SIDE_FILES
from shadowlane.store.annotations import Clearance, Place


class Reasoned(Frozen, frozen=True):
    requirement: str
    reason: str


class Cleared(Frozen, frozen=True, kw_only=True):
    id: str
    trial: int
    reasons: list[str]
    note: str
    time: datetime
    reviewer: str | None  # The name that they gave.


class Decided(Checked, frozen=True, kw_only=True):
    policy_versions: Sides[list[str | None]]
    judges: dict[str, str | None]  # By metric.
    evidence: dict[str, int]
    labels: Labels | None
    unpaired: int
    clearances: list[Cleared]


class DecisionFile(Frozen, frozen=True, kw_only=True):
    format: int = FORMAT
    time: datetime
    shadowlane_version: str
    experiment: str | None
    result: Result
    notes: list[str]
    requirements: list[Reasoned]
    accept: list[Acceptance]
    window: WindowUsed | None = None
    ledger: Ledger
    uncovered: list[Uncovered]
    comparisons: list[Decided]


def reasoned(requirements: Iterable[Requirement]) -> list[Reasoned]:
    found = [Reasoned(each.text, each.reason) for each in requirements]
    if bare := [each.requirement for each in found if not each.reason]:
        raise ShadowlaneError(
            f"--decision needs a reason for {', '.join(map(repr, bare))}. Write it after a #, inside the quotes, on "
            f"the command line or in the config file: {f'{bare[0]} # why this threshold'!r}."
        )
    return found


def decision(
    gate: Gate,
    experiment: ExperimentData,
    requirements: Sequence[Reasoned],
    accept: Collection[Acceptance],
    clearances: Mapping[Place, Clearance],
) -> DecisionFile:
    """`experiment` holds the comparisons that the gate checked, in its order."""
    return DecisionFile(
        time=datetime.now(UTC),
        shadowlane_version=metadata.version("shadowlane"),
        experiment=gate.experiment,
        result=gate.result,
        notes=gate.notes,
        requirements=list(requirements),
        accept=sorted(accept),
        window=gate.window,
        ledger=gate.ledger,
        uncovered=experiment.uncovered,
        comparisons=[
            _decided(checked, data, _cleared(data, clearances, experiment.fetch))
            for checked, data in zip(gate.comparisons, experiment.comparisons, strict=True)
        ],
    )


def write(decided: DecisionFile, path: Path, *, store: str, config: Path) -> None:
    protected = {Path(store).expanduser(): "the store", config: "the config file"}
    database = os.path.realpath(Path(store).expanduser())
    protected |= {Path(database + ending): "a part of the store" for ending in SQLITE_SIDE_FILES}
    try:
        for other, what in protected.items():
            if _same_file(path, other):
                raise ShadowlaneError(f"{path} is {what}. Give --decision a file of its own, such as decision.json.")
        path.write_bytes(msgspec.json.format(msgspec.json.encode(decided)) + b"\n")
    except OSError as error:
        raise ShadowlaneError(f"Cannot write the decision to {path}: {error.strerror}.") from error


def _same_file(one: Path, other: Path) -> bool:
    """Through any link, and whether or not it exists yet."""
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def _decided(checked: Checked, data: ComparisonData, clearances: list[Cleared]) -> Decided:
    pairs = data.pairs
    return Decided(
        **msgspec.structs.asdict(checked),
        policy_versions=policy_versions(pairs),
        judges={name: each.judge for name, each in pairs.metrics.items()},
        evidence=pairs.evidence.counts(),
        labels=labels(data),
        unpaired=pairs.unpaired,
        clearances=clearances,
    )


def _cleared(data: ComparisonData, clearances: Mapping[Place, Clearance], fetch: Fetch) -> list[Cleared]:
    pairs, rows = data.pairs, data.review.cleared_runs
    places = set(zip(pairs.keys[rows].tolist(), pairs.positions[rows].tolist(), strict=True))
    return [
        Cleared(
            id=record_id,
            trial=run.trial,
            reasons=each.reasons,
            note=each.note,
            time=each.time,
            reviewer=each.reviewer.name if each.reviewer else None,
        )
        for key, record_id, runs in fetch(sorted({key for key, _ in places}))
        for position, run in enumerate(runs)
        if (key, position) in places and (each := clearances.get((key, position)))
    ]
