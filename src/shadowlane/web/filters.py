"""One comparison's pairs as columns that a filter can test in a millisecond, however many there are."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import get_args

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.labels import accord, counted
from shadowlane.analysis.pairs import DISAGREEMENTS, SEVERAL, Coded, Mask
from shadowlane.analysis.review_state import agreement, any_trial, groups, worst_class
from shadowlane.analysis.summary import latencies
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints
from shadowlane.store.annotations import Group, Preference

SIDES = ("primary", "candidate")

_ACCORDS = {"agrees_with_label": 1, "tied_despite_label": 0, "contradicts_label": -1}
_KEPT_COLUMNS = 64


class Index:
    """Every column has one value for each record, oldest first. It is made on first use."""

    def __init__(self, evidence: ComparisonData) -> None:
        self.evidence, self.pairs = evidence, evidence.pairs
        self.keys = self.pairs.by_record.codes
        self.names = {"primary": str(self.pairs.primary_variant), "candidate": str(self.pairs.candidate_variant)}
        kept = lru_cache(_KEPT_COLUMNS)
        self.measure: Callable[[str], Floats] = kept(lambda name: self.measures[name]())
        self.subset: Callable[[str], Mask] = kept(lambda name: self.subsets[name]())
        self.calling: Callable[[str, bool], Mask] = kept(self._calling)
        self.tag: Callable[[str], Coded] = kept(lambda name: self.pairs.tags[name].take(self.pairs.first_trials))

    @cached_property
    def risk_class(self) -> Ints:
        return worst_class(self.pairs)

    @cached_property
    def groups(self) -> dict[Group, Mask]:
        return groups(self.pairs)

    @cached_property
    def measures(self) -> dict[str, Callable[[], Floats]]:
        """NaN where a pair lacks it. A stopped run did part of the work, so its spend is left out, as in the report."""
        pairs, means = self.pairs, self.pairs.by_record.means

        def delta(metric: str) -> Floats:
            figure = self.evidence.metrics[metric].figure
            return means(figure.candidate - figure.primary)

        def latency(side: str) -> Floats:
            return latencies(pairs)[SIDES.index(side)]

        def spend(amount: str, side: str) -> Floats:
            return means(np.where(pairs.candidate.stopped, np.nan, getattr(getattr(pairs, side), amount)))

        found: dict[str, Callable[[], Floats]] = {f"{each}.delta": partial(delta, each) for each in self.metrics}
        found |= {f"latency_ms.{side}": partial(latency, side) for side in SIDES}
        for amount in ("cost_usd", "input_tokens", "output_tokens"):
            found |= {f"{amount}.{side}": partial(spend, amount, side) for side in SIDES}
        return found

    @property
    def metrics(self) -> list[str]:
        return list(self.evidence.metrics)

    @cached_property
    def subsets(self) -> dict[str, Callable[[], Mask]]:
        """Those that no annotation changes."""
        pairs = self.pairs

        def rate(name: str, side: str) -> Mask:
            return any_trial(pairs, getattr(self.evidence.rates[name], side) == 1)

        found: dict[str, Callable[[], Mask]] = {"disagreements": lambda: self.groups["unsafe"] | self.groups["other"]}
        found |= {
            name: partial(lambda name: agreement(pairs)[name], name) for name in ("agreed", "differed", "unknown")
        }
        for name in DISAGREEMENTS:
            found[name] = partial(lambda name: any_trial(pairs, pairs.disagreement(name) == 1), name)
        return found | {f"{name}.{side}": partial(rate, name, side) for name in self.evidence.rates for side in SIDES}

    @cached_property
    def annotated_subsets(self) -> list[str]:
        judged = [f"{metric}.{name}" for metric in self.metrics for name in _ACCORDS]
        return ["labelled", *get_args(Preference), *judged, "cleared", "uncleared"]

    def annotated(self, name: str, now: ComparisonData) -> Mask:
        """One of `annotated_subsets`, by the annotations that `now` has."""
        if name in ("cleared", "uncleared"):
            return now.standing.cleared if name == "cleared" else self.subset("unsafe_rate") & ~now.standing.cleared
        metric, _, kind = name.rpartition(".")
        chosen = np.zeros(len(self.keys), bool)
        if kind in _ACCORDS:
            chosen[[at for at, each in accord(now, now.metrics[metric]).items() if each == _ACCORDS[kind]]] = True
        else:
            chosen[[at for at, preference in counted(now).items() if name in ("labelled", preference)]] = True
        return chosen

    def tagged(self, name: str, value: str | None) -> Mask:
        codes, values = self.tag(name)
        if value is None:
            return np.asarray(codes < 0)
        if name == "action":
            return self.tag(name).among(*(each for each in values if value in each.split(SEVERAL)))
        return np.asarray(codes == (values.index(value) if value in values else len(values)))

    def _calling(self, action: str, differently: bool) -> Mask:
        agreed = self.pairs.agreement(action)
        return any_trial(self.pairs, agreed == 0 if differently else ~np.isnan(agreed))
