"""One comparison as NumPy columns, so that every figure is a function of arrays and every slice is a mask."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Groups, Ints

Mask = NDArray[np.bool_]
Codes = NDArray[np.int32]

NO_LABEL = -1


class Variant(NamedTuple):
    name: str
    version: str | None

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name}@{self.version}"


class Labels(NamedTuple):
    """A column of text with few distinct values."""

    codes: Codes  # An index into `names`, or NO_LABEL.
    names: list[str]

    def take(self, rows: Ints | Mask) -> "Labels":
        return Labels(self.codes[rows], self.names)

    def among(self, *names: str) -> Mask:
        return np.isin(self.codes, [code for code, name in enumerate(self.names) if name in names])

    def counts(self) -> dict[str, int]:
        found = np.bincount(self.codes[self.codes != NO_LABEL], minlength=len(self.names))
        return {name: int(count) for name, count in sorted(zip(self.names, found, strict=True)) if count}


class Scores(NamedTuple):
    """What one judge made of one metric, for each run."""

    values: Floats  # NaN where there is no score.
    reasons: Labels  # Where the judge said why there is none.

    def take(self, rows: Ints | Mask) -> "Scores":
        return Scores(self.values[rows], self.reasons.take(rows))

    @property
    def judged(self) -> Mask:
        judged: Mask = ~np.isnan(self.values) | (self.reasons.codes != NO_LABEL)
        return judged


class Runs(NamedTuple):
    """One row for each run. An unknown amount is NaN."""

    failed: Mask
    stopped: Mask
    latency_ms: Floats
    cost_usd: Floats
    input_tokens: Floats
    output_tokens: Floats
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
    keys: Ints
    clusters: Ints
    primary: Runs
    candidate: Runs
    evidence: Labels
    disagreements: dict[str, Floats]  # By the name of the rate: 1, 0, or NaN for unknown.
    tags: dict[str, Labels]  # Those that were asked for.

    def take(self, rows: Mask) -> "Pairs":
        return replace(
            self,
            keys=self.keys[rows],
            clusters=self.clusters[rows],
            primary=self.primary.take(rows),
            candidate=self.candidate.take(rows),
            evidence=self.evidence.take(rows),
            disagreements={name: column[rows] for name, column in self.disagreements.items()},
            tags={name: labels.take(rows) for name, labels in self.tags.items()},
        )

    @cached_property
    def by_record(self) -> Groups:
        return Groups(self.keys)

    @property
    def first_trials(self) -> Ints:
        """One row for each record. The primary ran once, so its runs are counted in these rows alone."""
        return self.by_record.first_rows

    def clustered(self, values: Floats) -> Clustered:
        """Trials are averaged first, or a record with extra trials would outweigh its subject's other records."""
        return self.records_clustered(self.by_record.means(values))

    def records_clustered(self, values: Floats) -> Clustered:
        means = self._by_cluster.means(values)
        return Clustered(means[~np.isnan(means)], int(np.count_nonzero(~np.isnan(values))))

    @cached_property
    def _by_cluster(self) -> Groups:
        return Groups(self.clusters[self.first_trials])
