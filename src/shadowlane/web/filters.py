"""One comparison's pairs as columns that a filter can test in a millisecond, however many there are."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from shadowlane.analysis.causes import Grouped, differing_runs, grouped, name_of
from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.fields import other_answers
from shadowlane.analysis.labels import accord, counted
from shadowlane.analysis.measure_results import paired_values
from shadowlane.analysis.measures import PERCENT, UNSAFE_RATE, Measure, of_kind
from shadowlane.analysis.pairs import NO_CODE, SEVERAL, SIDES, Coded, Mask, Side
from shadowlane.analysis.periods import labels_of
from shadowlane.analysis.review_state import agreement, disagreeing_runs, groups
from shadowlane.analysis.window import Window
from shadowlane.diffing.changes import Change
from shadowlane.diffing.diff import RISK_CLASSES, RiskClass
from shadowlane.record import Record
from shadowlane.report.format import variant
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints
from shadowlane.store.annotations import Group, Preference
from shadowlane.store.sql import Stored

_ACCORDS = {"agrees_with_label": 1, "tied_despite_label": 0, "contradicts_label": -1}
_KEPT_COLUMNS, _KEPT_RANKINGS = 64, 4


class Chosen(NamedTuple):
    """What a filter selects."""

    records: Mask
    runs: NDArray[Any] | None = None  # Highest in the trials for which it selects them. None if any trial will do.


class Amount(NamedTuple):
    """A number that a list can be filtered and sorted by. A record has the mean of its trials."""

    measure: Measure
    part: str  # A side, or "delta".
    by_run: Callable[[], Floats]


class Ranking(NamedTuple):
    """All the records, sorted by a column. Unknown values come last, and of equal ones the later stored comes first."""

    values: Floats  # For each record. The lowest comes first.
    records: Ints

    @classmethod
    def of(cls, column: NDArray[Any], order: str) -> "Ranking":
        values = np.where(np.isnan(column), np.inf, column * (1.0 if order == "asc" else -1.0))
        return cls(values, len(values) - 1 - np.argsort(values[::-1], kind="stable"))


class FilterColumns:
    """The columns that filters test. Each has one value for each record, oldest first, and is made on first use."""

    def __init__(self, data: ComparisonData) -> None:
        self.data, self.pairs, self.metrics = data, data.pairs, list(data.scores)
        self.keys = self.pairs.by_record.codes
        self.names = {"primary": str(self.pairs.primary_variant), "candidate": str(self.pairs.candidate_variant)}
        self.title = f"{variant(*self.pairs.candidate_variant)} against {variant(*self.pairs.primary_variant)}"
        kept = lru_cache(_KEPT_COLUMNS)
        self.measure: Callable[[str], Floats] = kept(
            lambda name: self.pairs.by_record.means(self.measures[name].by_run())
        )
        self.subset: Callable[[str], Chosen] = kept(lambda name: self.subsets[name]())
        self.calling: Callable[[str, bool], Chosen] = kept(self._calling)
        self.having: Callable[[str, bool], Chosen] = kept(self._having)
        self.values_of: Callable[[str], list[str | None]] = kept(self._values_of)
        self.ranking: Callable[[str | None, str], Ranking] = lru_cache(_KEPT_RANKINGS)(self._ranking)
        self.tag: Callable[[str], Coded] = kept(lambda name: labels_of(self.pairs, name).take(self.pairs.first_trials))

    @cached_property
    def times(self) -> Floats:
        return self.pairs.times[self.pairs.first_trials]

    @cached_property
    def risk_class(self) -> Ints:
        return self.pairs.worst_trial("risk_class")

    @cached_property
    def risk_classes(self) -> list[RiskClass]:
        """Those that some pair has, from the worst."""
        return [RISK_CLASSES[at] for at in np.flatnonzero(np.bincount(self.risk_class))[::-1].tolist()]

    @cached_property
    def trial_counts(self) -> Ints:
        return self.pairs.trial_counts

    @cached_property
    def changed_output(self) -> Floats:
        """1 if some trial gave another answer, 0 if every one gave the same, and otherwise NaN."""
        changed = self.pairs.candidate.changed_output
        return np.where(self.pairs.any_trial(changed == 1), 1.0, np.maximum.reduceat(changed, self.pairs.first_trials))

    @cached_property
    def fields(self) -> dict[str, None]:
        """The paths that some pair has."""
        paths = sorted(self.pairs.outputs.fields)
        return dict.fromkeys(path for path in paths if not np.isnan(self.pairs.field_agreement(path)).all())

    @cached_property
    def by_cause(self) -> Grouped:
        return grouped(self.pairs)

    @cached_property
    def causes(self) -> dict[str, Change]:
        """By the name that a filter gives each, with the largest first."""
        return {f"{each.kind}:{name_of(each)}": each for each in self.by_cause.records}

    @cached_property
    def groups(self) -> dict[Group, Mask]:
        return groups(self.pairs)

    @cached_property
    def measures(self) -> dict[str, Amount]:
        """They are NaN for a pair that the report leaves out."""
        pairs = self.pairs

        def values(measure: Measure, part: str) -> Floats:
            if measure.kind == "disagreement":
                return measure.values(pairs, "candidate")
            own = (measure.values(pairs, side) for side in SIDES)
            primary, candidate = own if measure.kind == "score" else paired_values(pairs, measure)
            return candidate - primary if part == "delta" else primary if part == "primary" else candidate

        found = [(each, "delta") for each in (*self.data.scores.values(), *of_kind("rate"), UNSAFE_RATE)]
        amounts = [each for each in of_kind("rate", "time", "spend") if each.unit != PERCENT]
        found += [(each, part) for each in amounts for part in (*SIDES, "delta")]
        # A metric comes before a measure of the same name.
        named = {f"{each.name}.{part}": (each, part) for each, part in found}
        named |= {f"{name}.delta": (each, "delta") for name, each in self.data.scores.items()}
        return {name: Amount(*each, partial(values, *each)) for name, each in named.items()}

    @cached_property
    def subsets(self) -> dict[str, Callable[[], Chosen]]:
        """The sets of pairs that a filter can name, of those that no annotation changes."""
        pairs, rates = self.pairs, [each for each in of_kind("rate") if each.unit == PERCENT]

        def happened(measure: Measure, side: Side) -> Chosen:
            return self._in_any_trial(measure.values(pairs, side) == 1)

        return {
            "disagreements": lambda: Chosen(self.groups["unsafe"] | self.groups["other"], disagreeing_runs(pairs)),
            "differing": lambda: self._in_any_trial(differing_runs(pairs)),
            "other_answers": lambda: Chosen(other_answers(pairs)),
            **{
                name: partial(lambda name: Chosen(agreement(pairs)[name]), name)
                for name in ("agreed", "differed", "unknown")
            },
            **{each.name: partial(happened, each, "candidate") for each in of_kind("disagreement")},
            **{f"{each.name}.{side}": partial(happened, each, side) for each in rates for side in SIDES},
        }

    @cached_property
    def annotated_subsets(self) -> list[str]:
        judged = [f"{metric}.{name}" for metric in self.metrics for name in _ACCORDS]
        return ["labelled", *get_args(Preference), *judged, "cleared", "uncleared"]

    def annotated(self, name: str, now: ComparisonData) -> Mask:
        return self.annotated_subset(name, now).records

    def annotated_subset(self, name: str, now: ComparisonData) -> Chosen:
        """One of `annotated_subsets`, by the annotations that `now` has."""
        if name == "cleared":
            return Chosen(now.review.cleared, now.review.cleared_runs)
        if name == "uncleared":
            return self._in_any_trial(self.pairs.in_class("unsafe") & ~now.review.cleared_runs)
        metric, _, kind = name.rpartition(".")
        if kind in _ACCORDS:
            records = [at for at, each in accord(now, now.scores[metric]).items() if each == _ACCORDS[kind]]
        else:
            records = [at for at, preference in counted(now).items() if name in ("labelled", preference)]
        runs = np.zeros(len(self.pairs.keys), bool)
        runs[[now.review.labelled_rows[at] for at in records]] = True
        return self._in_any_trial(runs)

    def as_reported(self, stored: Stored[Record]) -> Stored[Record]:
        """With each metric's scores from the one judge whom the report and the lists go by."""
        chosen = {(metric, each.judges[0]) for metric, each in self.pairs.metrics.items()}
        scores = {
            judge: [{metric: entry[metric] for metric in entry if (metric, judge) in chosen} for entry in entries]
            for judge, entries in stored.scores_by_judge.items()
        }
        return stored._replace(scores_by_judge=scores)

    def caused(self, name: str) -> Chosen:
        cause, records = self.causes[name], np.zeros(len(self.keys), bool)
        records[self.by_cause.records[cause]] = True
        if len(self.keys) == len(self.pairs.keys):
            return Chosen(records)
        # Among runs, a rare cause may keep a detail that it loses among records, or the reverse.
        likeness = self._runs_by_cause.differing.astype(np.int8)
        for other, rows in self._runs_by_cause.records.items():
            if other[:2] == cause[:2]:
                likeness[rows] = np.maximum(likeness[rows], 4 if other == cause else 2 if other.detail else 3)
        return Chosen(records, likeness)

    def cause_text(self, name: str) -> str:
        return self.by_cause.text(self.causes[name])

    def during(self, window: Window | None) -> Mask:
        if window is None:
            return np.ones(len(self.keys), bool)
        since, until = window.ends
        return (since <= self.times) & (self.times < until)

    def _ranking(self, name: str | None, order: str) -> Ranking:
        if name == "difference":
            return Ranking.of(2 * self.risk_class + (self.changed_output == 1), order)
        return Ranking.of(self.keys if name is None else self.times if name == "time" else self.measure(name), order)

    def _values_of(self, tag: str) -> list[str | None]:
        """The commonest first. None stands for the records without the tag."""
        codes, names = self.tag(tag)
        counts = np.bincount(codes - NO_CODE, minlength=1)
        found: dict[str | None, None] = {}
        for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
            name = names[code - 1] if code else None
            found |= dict.fromkeys(name.split(SEVERAL) if name and tag == "action" else [name])
        return list(found)

    def tagged(self, name: str, value: str | None) -> Mask:
        codes, values = self.tag(name)
        if value is None:
            return np.asarray(codes < 0)
        if name == "action":
            return self.tag(name).among(*(each for each in values if value in each.split(SEVERAL)))
        return np.asarray(codes == (values.index(value) if value in values else len(values)))

    @cached_property
    def _runs_by_cause(self) -> Grouped:
        return grouped(replace(self.pairs, keys=np.arange(len(self.pairs.keys))))

    def _in_any_trial(self, runs: Mask) -> Chosen:
        return Chosen(self.pairs.any_trial(runs), runs)

    def _having(self, path: str, differs: bool) -> Chosen:
        return self._by_agreement(self.pairs.field_agreement(path), differs)

    def _calling(self, action: str, differently: bool) -> Chosen:
        return self._by_agreement(self.pairs.agreement(action), differently)

    def _by_agreement(self, agreed: Floats, differs: bool) -> Chosen:
        present = ~np.isnan(agreed)
        return Chosen(self.pairs.any_trial(agreed == 0 if differs else present), present * np.int8(1) + (agreed == 0))
