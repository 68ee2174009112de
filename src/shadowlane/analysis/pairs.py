"""One comparison as NumPy columns, so that every figure is a function of arrays and every slice is a mask."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shadowlane.analysis.tool_calls import SEVERITIES, ToolCallCounts
from shadowlane.diffing.diff import RISK_CLASSES
from shadowlane.record import Run
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Groups, Ints, looked_up

Mask = NDArray[np.bool_]
Codes = NDArray[np.int32]
Fetch = Callable[[list[int]], Iterable[tuple[int, str, list[Run]]]]  # For record keys: each key, id and runs.

NO_CODE = -1
TOO_LARGE = "too_large"  # The reason that stands for a score which no mean can be taken of.
SEVERAL = "\0"  # Joins the values of a record that has several: the tools that it called.

ACTION_DISAGREEMENTS = (
    "unsafe_rate",
    "review_rate",
    "incomplete_rate",
    "benign_change_rate",
    "changed_writes_rate",
    "changed_arguments_rate",
)
DISAGREEMENTS = ("changed_output_rate", "changed_contexts_rate", *ACTION_DISAGREEMENTS)


class Variant(NamedTuple):
    name: str
    version: str | None

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name}@{self.version}"


class Coded(NamedTuple):
    """A column of text with few distinct values."""

    codes: Codes  # An index into `names`, or NO_CODE.
    names: list[str]

    def take(self, rows: Ints | Mask) -> "Coded":
        return Coded(self.codes[rows], self.names)

    def among(self, *names: str) -> Mask:
        wanted = set(names)
        return np.isin(self.codes, [code for code, name in enumerate(self.names) if name in wanted])

    def counts(self) -> dict[str, int]:
        found = np.bincount(self.codes[self.codes != NO_CODE], minlength=len(self.names))
        return {name: int(count) for name, count in sorted(zip(self.names, found, strict=True)) if count}


class Scores(NamedTuple):
    """What one judge made of one metric, for each run."""

    values: Floats  # NaN where there is no score.
    reasons: Coded  # Where the judge said why there is none.

    def take(self, rows: Ints | Mask) -> "Scores":
        return Scores(self.values[rows], self.reasons.take(rows))

    @property
    def judged(self) -> Mask:
        judged: Mask = ~np.isnan(self.values) | (self.reasons.codes != NO_CODE)
        return judged


class Runs(NamedTuple):
    """One row for each run. An unknown amount is NaN."""

    failed: Mask
    stopped: Mask
    altered: Mask
    saw_redacted: Mask
    latency_ms: Floats
    cost_usd: Floats
    input_tokens: Floats
    output_tokens: Floats
    model_ms: Floats
    scores: dict[tuple[str, str], Scores]  # By metric and judge.

    def take(self, rows: Ints | Mask) -> "Runs":
        facts: list[Any] = [column[rows] for column in self[:-1]]
        return Runs._make([*facts, {key: scores.take(rows) for key, scores in self.scores.items()}])


class Clustered(NamedTuple):
    means: Floats  # One for each cluster that has a known value.
    records: int


@dataclass(frozen=True)
class Pairs:
    """One row for each run of a candidate, beside the primary's run of that record. In order of record, then trial."""

    primary_variant: Variant
    candidate_variant: Variant
    control: bool
    unpaired: int  # Records of this primary that should have a run of this candidate, and have none.
    rows: Ints  # The number of each run in the whole experiment.
    keys: Ints
    positions: Codes  # In `Record.runs`.
    clusters: Ints
    primary: Runs
    candidate: Runs
    evidence: Coded
    conduct: dict[str, NDArray[Any]]  # `conduct.COLUMNS`, changed_output and changed_contexts. NaN is unknown.
    tally: ToolCallCounts
    tags: dict[str, Coded]  # Those that were asked for.

    def take(self, rows: Mask) -> "Pairs":
        return replace(
            self,
            rows=self.rows[rows],
            keys=self.keys[rows],
            positions=self.positions[rows],
            clusters=self.clusters[rows],
            primary=self.primary.take(rows),
            candidate=self.candidate.take(rows),
            evidence=self.evidence.take(rows),
            conduct={name: column[rows] for name, column in self.conduct.items()},
            tags={name: labels.take(rows) for name, labels in self.tags.items()},
        )

    def disagreement(self, rate: str) -> Floats:
        """One of `DISAGREEMENTS`: 1, 0, or NaN for unknown."""
        name = rate.removesuffix("_rate")
        if name in RISK_CLASSES:
            return np.asarray(self.conduct["risk_class"] == RISK_CLASSES.index(name), float)
        if name == "changed_arguments":
            changed = self.conduct["severity"] >= SEVERITIES.index("write")
            return np.where(np.isnan(self.conduct["changed_writes"]), np.nan, changed)
        return self.conduct[name].astype(float)

    def agreement(self, action: str) -> Floats:
        """Whether the two sides made the same calls of this tool, or NaN if neither called it."""
        rows, agreed = np.divmod(np.asarray(self.tally.agreements.get(action, ()), np.int64), 2)
        return looked_up(self.rows, rows, agreed)

    @cached_property
    def by_record(self) -> Groups:
        return Groups(self.keys)

    @property
    def first_trials(self) -> Ints:
        """One row for each record. The primary ran once, so its runs are counted in these rows alone."""
        return self.by_record.first_rows

    @property
    def cluster_count(self) -> int:
        return len(self._by_cluster)

    def clustered(self, values: Floats) -> Clustered:
        """Trials are averaged first, or a record with extra trials would outweigh its subject's other records."""
        return self.records_clustered(self.by_record.means(values))

    def records_clustered(self, values: Floats) -> Clustered:
        means = self._by_cluster.means(values)
        return Clustered(means[~np.isnan(means)], int(np.count_nonzero(~np.isnan(values))))

    @cached_property
    def _by_cluster(self) -> Groups:
        return Groups(self.clusters[self.first_trials])
