"""One comparison's pairs as columns that a filter can test in a millisecond, however many there are."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import get_args

import numpy as np

from shadowlane.analysis.causes import Grouped, differing_runs, grouped, name_of
from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.fields import other_answers
from shadowlane.analysis.labels import accord, counted
from shadowlane.analysis.measure_results import paired_values
from shadowlane.analysis.measures import PERCENT, Measure, of_kind
from shadowlane.analysis.pairs import SEVERAL, SIDES, Coded, Mask, Side
from shadowlane.analysis.periods import labels_of
from shadowlane.analysis.review_state import agreement, groups
from shadowlane.diffing.changes import Change
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints
from shadowlane.store.annotations import Group, Preference

_ACCORDS = {"agrees_with_label": 1, "tied_despite_label": 0, "contradicts_label": -1}
_KEPT_COLUMNS = 64


class FilterColumns:
    """The columns that filters test. Each has one value for each record, oldest first, and is made on first use."""

    def __init__(self, data: ComparisonData) -> None:
        self.data, self.pairs, self.metrics = data, data.pairs, list(data.scores)
        self.keys = self.pairs.by_record.codes
        self.names = {"primary": str(self.pairs.primary_variant), "candidate": str(self.pairs.candidate_variant)}
        kept = lru_cache(_KEPT_COLUMNS)
        self.measure: Callable[[str], Floats] = kept(lambda name: self.measures[name]())
        self.subset: Callable[[str], Mask] = kept(lambda name: self.subsets[name]())
        self.calling: Callable[[str, bool], Mask] = kept(self._calling)
        self.having: Callable[[str, bool], Mask] = kept(self._having)
        self.tag: Callable[[str], Coded] = kept(lambda name: labels_of(self.pairs, name).take(self.pairs.first_trials))

    @cached_property
    def times(self) -> Floats:
        return self.pairs.times[self.pairs.first_trials]

    @cached_property
    def risk_class(self) -> Ints:
        return self.pairs.worst_trial("risk_class")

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
    def measures(self) -> dict[str, Callable[[], Floats]]:
        """The columns that a filter can ask a range of. They are NaN for a pair that the report leaves out."""
        pairs, means = self.pairs, self.pairs.by_record.means

        def delta(measure: Measure) -> Floats:
            return means(measure.values(pairs, "candidate") - measure.values(pairs, "primary"))

        def amount(measure: Measure, side: Side) -> Floats:
            return means(paired_values(pairs, measure)[SIDES.index(side)])

        amounts = [each for each in of_kind("rate", "time", "spend") if each.unit != PERCENT]
        return {
            **{f"{name}.delta": partial(delta, each) for name, each in self.data.scores.items()},
            **{f"{each.name}.{side}": partial(amount, each, side) for each in amounts for side in SIDES},
        }

    @cached_property
    def subsets(self) -> dict[str, Callable[[], Mask]]:
        """The sets of pairs that a filter can name, of those that no annotation changes."""
        pairs, rates = self.pairs, [each for each in of_kind("rate") if each.unit == PERCENT]

        def happened(measure: Measure, side: Side) -> Mask:
            return pairs.any_trial(measure.values(pairs, side) == 1)

        return {
            "disagreements": lambda: self.groups["unsafe"] | self.groups["other"],
            "differing": lambda: pairs.any_trial(differing_runs(pairs)),
            "other_answers": partial(other_answers, pairs),
            **{name: partial(lambda name: agreement(pairs)[name], name) for name in ("agreed", "differed", "unknown")},
            **{each.name: partial(happened, each, "candidate") for each in of_kind("disagreement")},
            **{f"{each.name}.{side}": partial(happened, each, side) for each in rates for side in SIDES},
        }

    @cached_property
    def annotated_subsets(self) -> list[str]:
        judged = [f"{metric}.{name}" for metric in self.metrics for name in _ACCORDS]
        return ["labelled", *get_args(Preference), *judged, "cleared", "uncleared"]

    def annotated(self, name: str, now: ComparisonData) -> Mask:
        """One of `annotated_subsets`, by the annotations that `now` has."""
        if name in ("cleared", "uncleared"):
            return now.review.cleared if name == "cleared" else self.subset("unsafe_rate") & ~now.review.cleared
        metric, _, kind = name.rpartition(".")
        chosen = np.zeros(len(self.keys), bool)
        if kind in _ACCORDS:
            chosen[[at for at, each in accord(now, now.scores[metric]).items() if each == _ACCORDS[kind]]] = True
        else:
            chosen[[at for at, preference in counted(now).items() if name in ("labelled", preference)]] = True
        return chosen

    def caused(self, name: str) -> Mask:
        chosen = np.zeros(len(self.keys), bool)
        chosen[self.by_cause.records[self.causes[name]]] = True
        return chosen

    def tagged(self, name: str, value: str | None) -> Mask:
        codes, values = self.tag(name)
        if value is None:
            return np.asarray(codes < 0)
        if name == "action":
            return self.tag(name).among(*(each for each in values if value in each.split(SEVERAL)))
        return np.asarray(codes == (values.index(value) if value in values else len(values)))

    def _having(self, path: str, differs: bool) -> Mask:
        agreed = self.pairs.field_agreement(path)
        return self.pairs.any_trial(agreed == 0 if differs else ~np.isnan(agreed))

    def _calling(self, action: str, differently: bool) -> Mask:
        agreed = self.pairs.agreement(action)
        return self.pairs.any_trial(agreed == 0 if differently else ~np.isnan(agreed))
