"""One comparison as NumPy columns, so that every figure is a function of arrays and every slice is a mask."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shadowlane.analysis.outputs import OutputColumns
from shadowlane.analysis.tool_calls import ToolCallCounts
from shadowlane.analysis.words import Words
from shadowlane.diffing.diff import RISK_CLASSES, RiskClass
from shadowlane.record import Run
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Groups, Ints, looked_up
from shadowlane.store.scores import LONGER, NO_JUDGE, NOT_DRAWN, PAIRWISE, SPLIT, judge_rank, proxy_of

Mask = NDArray[np.bool_]
Codes = NDArray[np.int32]
Fetch = Callable[[list[int]], Iterable[tuple[int, str, list[Run]]]]  # For record keys: each key, id and runs.

Side = Literal["primary", "candidate"]

SIDES: tuple[Side, Side] = ("primary", "candidate")
NO_CODE = -1
SEVERAL = "\0"  # Joins the values of a record that has several: the tools that it called.


def taken(column: NDArray[Any], rows: Ints | Mask) -> NDArray[Any]:
    """`column[rows]`. A column that has one value throughout may take no memory, and then this takes none."""
    if column.strides == (0,) and len(column) and not isinstance(rows, slice):
        return np.broadcast_to(column[0], int(np.count_nonzero(rows)) if rows.dtype == np.bool_ else len(rows))
    found: NDArray[Any] = column[rows]
    return found


class Variant(NamedTuple):
    """One version of the primary or of a candidate."""

    name: str
    version: str | None

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name}@{self.version}"


class Coded(NamedTuple):
    """A column of text with few distinct values."""

    codes: Codes  # An index into `names`, or NO_CODE.
    names: list[str]

    def take(self, rows: Ints | Mask) -> "Coded":
        return Coded(taken(self.codes, rows), self.names)

    def among(self, *names: str) -> Mask:
        wanted = set(names)
        table = np.array([*(name in wanted for name in self.names), False])  # The last is for NO_CODE.
        return table[self.codes] if table.any() else np.zeros(len(self.codes), bool)

    def counts(self) -> dict[str, int]:
        found = np.bincount(self.codes[self.codes != NO_CODE], minlength=len(self.names))
        return {name: int(count) for name, count in sorted(zip(self.names, found, strict=True)) if count}


class Scores(NamedTuple):
    """What one judge made of one metric, for each run."""

    values: Floats  # NaN where there is no score.
    reasons: Coded  # Where the judge said why there is none.
    uncut: Floats | None = None  # If `values` were cut down to a sample, what they were before.

    def take(self, rows: Ints | Mask) -> "Scores":
        return Scores(self.values[rows], self.reasons.take(rows), None if self.uncut is None else self.uncut[rows])

    @property
    def stored(self) -> Floats:
        """With the scores outside the sample too. Each can be set against a label, but they give no mean."""
        return self.values if self.uncut is None else self.uncut

    def within(self, sample: Mask) -> "Scores":
        """With every other row not drawn, whatever is stored for it."""
        codes = np.where(sample, self.reasons.codes, self.reasons.names.index(NOT_DRAWN))
        return Scores(np.where(sample, self.values, np.nan), self.reasons._replace(codes=codes), self.values)

    @property
    def judged(self) -> Mask:
        judged: Mask = ~np.isnan(self.values) | (self.reasons.codes != NO_CODE)
        return judged


class Judged(NamedTuple):
    """One metric's scores on both sides, from the first of the `judges` that scored it."""

    judges: list[str]
    primary: Scores
    candidate: Scores

    @property
    def judge(self) -> str | None:
        return None if self.judges[0] == NO_JUDGE else self.judges[0]

    @property
    def proxy(self) -> str | None:
        return proxy_of(self.judges[0])

    @property
    def pairwise(self) -> bool:
        return self.judges[0].startswith(PAIRWISE)

    @property
    def drawn(self) -> Mask:
        """The rows in the judge's random sample. No other row has a value."""
        return ~(self.primary.reasons.among(NOT_DRAWN) | self.candidate.reasons.among(NOT_DRAWN))


class Runs(NamedTuple):
    """One side's runs, with one row for each. An unknown value is NaN."""

    failed: Mask
    stopped: Mask
    altered: Mask
    saw_redacted: Mask
    changed_output: NDArray[np.float32]  # 1 where it differs from the primary's.
    changed_contexts: NDArray[np.float32]
    latency_ms: Floats
    cost_usd: Floats
    input_tokens: Floats
    output_tokens: Floats
    model_ms: Floats
    scores: dict[tuple[str, str], Scores]  # By metric and judge.

    def take(self, rows: Ints | Mask) -> "Runs":
        facts: list[Any] = [taken(column, rows) for column in self[:-1]]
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
    newest: bool  # This is the candidate's newest version.
    unpaired: int  # Records of this primary that should have a run of this candidate, and have none.
    commonest_input: float  # The share of the whole comparison's records that have it.
    rows: Ints  # The number of each run in the whole experiment.
    keys: Ints
    positions: Codes  # In `Record.runs`.
    clusters: Ints
    primary: Runs
    candidate: Runs
    evidence: Coded
    lacked: Coded  # What the candidate's sandbox did not give it, as `RunFlags.lacked`.
    removed: Coded  # What a model candidate was not given, as `RunFlags.removed`.
    error_types: Coded  # The candidate's.
    primary_error_types: Coded
    text_changes: Coded  # As `RunFlags.text_change`.
    context_changes: Coded
    has_reference: NDArray[np.float32]
    tool_calls: dict[str, NDArray[Any]]  # `tool_calls.COLUMNS`. NaN is unknown.
    tool_counts: ToolCallCounts
    outputs: OutputColumns  # Of the whole experiment.
    preferred_judge: str | None  # It is shown in place of the others wherever it scored a pair.
    tags: dict[str, Coded]  # With the facts and the traits. A tag comes before either, if they share a name.
    times: Floats  # Of each request, in seconds since 1970. NaN for a record that has none.
    words: Words
    asked_only: Collection[str] = ()  # Of `tags`. No search uses them, so that `--by` changes no result.

    def take(self, rows: Ints | Mask) -> "Pairs":
        return replace(
            self,
            rows=self.rows[rows],
            keys=self.keys[rows],
            positions=self.positions[rows],
            clusters=self.clusters[rows],
            primary=self.primary.take(rows),
            candidate=self.candidate.take(rows),
            evidence=self.evidence.take(rows),
            lacked=self.lacked.take(rows),
            removed=self.removed.take(rows),
            error_types=self.error_types.take(rows),
            primary_error_types=self.primary_error_types.take(rows),
            text_changes=self.text_changes.take(rows),
            context_changes=self.context_changes.take(rows),
            has_reference=taken(self.has_reference, rows),
            tool_calls={name: taken(column, rows) for name, column in self.tool_calls.items()},
            tags={name: labels.take(rows) for name, labels in self.tags.items()},
            times=self.times[rows],
            words=self.words.take(rows),
        )

    def sampled(self, rank: Callable[[Ints], Floats]) -> "Pairs":
        """With each judge's scores cut down to one random sample. `rank` gives the order of records, by their keys.

        Commands draw with different chances, so their draws together are no sample. The records that come before the
        first one left out are.
        """
        primary, candidate, ranks = dict(self.primary.scores), dict(self.candidate.scores), None
        for key in primary:
            if not (drawn := Judged([key[1]], *self._scores(*key)).drawn).all():
                ranks = np.repeat(rank(self.by_record.codes), self.trial_counts) if ranks is None else ranks
                sample = ranks < ranks[~drawn].min()
                primary[key], candidate[key] = primary[key].within(sample), candidate[key].within(sample)
        return replace(
            self, primary=self.primary._replace(scores=primary), candidate=self.candidate._replace(scores=candidate)
        )

    def runs(self, side: Side) -> Runs:
        return self.primary if side == "primary" else self.candidate

    @cached_property
    def metrics(self) -> dict[str, Judged]:
        """The scores by metric, each from one judge."""
        judges = defaultdict(list)
        for metric, judge in sorted(self.primary.scores):
            is_metric = not (judge.startswith(PAIRWISE) and metric.endswith((SPLIT, LONGER)))
            if is_metric and any(side.judged.any() for side in self._scores(metric, judge)):
                judges[metric].append(judge)
        return {metric: self._judged(metric, names) for metric, names in judges.items()}

    @property
    def finished(self) -> Mask:
        """The rows in which neither side failed or stopped."""
        return ~(self.primary.failed | self.primary.stopped | self.candidate.failed | self.candidate.stopped)

    def share_drawn(self, metric: str | None) -> float:
        """The chance that a request of a new subject had of being in the random sample that this metric covers."""
        if metric not in self.metrics or (drawn := self.metrics[metric].drawn).all():
            return 1.0
        return len(np.unique(self.clusters[drawn])) / self.cluster_count

    def in_class(self, risk_class: RiskClass) -> Mask:
        return np.asarray(self.tool_calls["risk_class"] == RISK_CLASSES.index(risk_class))

    def agreement(self, action: str) -> Floats:
        """Whether the two sides made the same calls of this tool, or NaN if neither called it."""
        rows, agreed = np.divmod(np.asarray(self.tool_counts.agreements.get(action, ()), np.int64), 2)
        return looked_up(self.rows, rows, agreed)

    def field_agreement(self, path: str) -> Floats:
        """Whether the two outputs have the same value at this path, or NaN if neither has it or a side has none."""
        return self.outputs.agreement(path, self.rows)

    @cached_property
    def by_record(self) -> Groups:
        return Groups(self.keys)

    @property
    def first_trials(self) -> Ints:
        """One row for each record. The primary ran once, so its runs are counted in these rows alone."""
        return self.by_record.first_rows

    @property
    def trial_counts(self) -> Ints:
        """How many rows each record has."""
        return np.diff(self.first_trials, append=len(self.keys))

    @property
    def cluster_count(self) -> int:
        return len(self._by_cluster)

    def any_trial(self, by_run: Mask) -> Mask:
        return np.logical_or.reduceat(by_run, self.first_trials)

    def worst_trial(self, column: str) -> Ints:
        """Each record's highest `risk_class` or `severity`."""
        return np.maximum.reduceat(self.tool_calls[column], self.first_trials).astype(np.int8)

    def clustered(self, values: Floats) -> Clustered:
        """Trials are averaged first, or a record with extra trials would outweigh its subject's other records."""
        return self.records_clustered(self.by_record.means(values))

    def records_clustered(self, values: Floats) -> Clustered:
        means = self._by_cluster.means(values)
        return Clustered(means[~np.isnan(means)], int(np.count_nonzero(~np.isnan(values))))

    @cached_property
    def _by_cluster(self) -> Groups:
        return Groups(self.clusters[self.first_trials])

    def _judged(self, metric: str, judges: list[str]) -> Judged:
        def rank(judge: str) -> tuple[bool, bool, int, int]:
            """A judge that completed no pair must not hide one that did."""
            primary, candidate = self._scores(metric, judge)
            scored = self.clustered(candidate.values - primary.values).records
            return scored > 0, judge == self.preferred_judge, judge_rank(judge), scored

        if len(judges) > 1:
            judges = sorted(judges, key=rank, reverse=True)
        return Judged(judges, *self._scores(metric, judges[0]))

    def _scores(self, metric: str, judge: str) -> tuple[Scores, Scores]:
        """One primary meets several candidates, so a pairwise judge stores the candidate's score alone."""
        candidate = self.candidate.scores[metric, judge]
        if judge.startswith(PAIRWISE):
            uncut = None if candidate.uncut is None else 1 - candidate.uncut
            return Scores(1 - candidate.values, candidate.reasons, uncut), candidate
        return self.primary.scores[metric, judge], candidate
