"""One comparison's pairs, with all else that its figures depend on. The report, the gate and the ui start from this."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shadowlane.analysis.annotations import Annotations
from shadowlane.analysis.estimates import SHARE, Estimate, Figure, difference
from shadowlane.analysis.measures import ABSTENTION_RATE, FAILURE_RATE, Measure, score
from shadowlane.analysis.pairs import Mask, Pairs
from shadowlane.analysis.results import Doubt
from shadowlane.analysis.review_state import ReviewState
from shadowlane.config import Config, Metric
from shadowlane.stats.anytime import ALPHA
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import looked_up


@dataclass(frozen=True, eq=False)
class ComparisonData:
    """A comparison, or a slice of one. It turns a measure's values into estimates."""

    pairs: Pairs
    config: Config
    annotations: Annotations
    control: Pairs | None  # The same primary against itself.
    alpha: float = ALPHA
    whole: "ComparisonData | None" = None  # The comparison that this is a slice of.

    def slice(self, rows: Mask, alpha: float) -> "ComparisonData":
        return replace(self, pairs=self.pairs.take(rows), alpha=alpha, whole=self)

    @cached_property
    def review(self) -> ReviewState:
        return ReviewState(self.pairs, self.annotations)

    @cached_property
    def scores(self) -> dict[str, Measure]:
        """The measure of each metric that these pairs have."""
        return {name: score(name, self.config.metrics.get(name, Metric())) for name in self.pairs.metrics}

    def figure(self, measure: Measure) -> Figure:
        pairs, broken = self.pairs, False
        if measure.kind == "score":
            _, *sides = pairs.metrics[measure.name]
            # A range that fails anywhere was no bound fixed in advance, even where a slice happens to keep to it.
            broken = self.whole is not None and measure.name in self.whole._out_of_range
            broken = broken or any(side.reasons.among("too_large").any() for side in sides)
        return Figure(
            pairs, measure.values(pairs, "primary"), measure.values(pairs, "candidate"), measure.range, broken
        )

    def share(self, by_run: Floats) -> Estimate:
        return Estimate(self.pairs.clustered(by_run), SHARE, self.alpha)

    def share_of_records(self, by_record: Floats, among: Mask | bool = True) -> Estimate:
        return Estimate(self.pairs.records_clustered(np.where(among, by_record, np.nan)), SHARE, self.alpha)

    def against_control(self, measure: Measure, by_run: Floats) -> tuple[Estimate, Estimate]:
        """The control's rate and the candidate's excess over it, on the records where both are known."""
        pairs = self.pairs
        candidate = pairs.by_record.means(by_run)
        control: Floats = np.full(len(candidate), np.nan)
        if self.control:
            records, values = self.control.by_record, measure.values(self.control, "candidate")
            control = looked_up(pairs.by_record.codes, records.codes, records.means(values))
        excess = Estimate(pairs.records_clustered(candidate - control), difference(SHARE), self.alpha)
        return self.share_of_records(control, ~np.isnan(candidate)), excess

    @cached_property
    def doubts(self) -> list[Doubt]:
        """Scores cover only the runs that answered, so they flatter a candidate that answers less often."""
        rates: dict[Doubt, Measure] = {"fails_more": FAILURE_RATE, "abstains_more": ABSTENTION_RATE}
        return [doubt for doubt, rate in rates.items() if self.figure(rate).clearly_rises(self.alpha)]

    def doubts_about(self, metric: str) -> list[Doubt]:
        """A slice has those of the whole too, since it may be too small to show them."""
        inherited = self.whole.doubts_about(metric) if self.whole else []
        own: list[Doubt] = ["unscored_more"] if metric in self._unscored_more else []
        return list(dict.fromkeys([*self.doubts, *own, *inherited]))

    @cached_property
    def _out_of_range(self) -> set[str]:
        return {name for name, measure in self.scores.items() if not self.figure(measure).in_bounds}

    @cached_property
    def _unscored_more(self) -> set[str]:
        pairs, found = self.pairs, set()
        for name, judged in pairs.metrics.items():
            primary, candidate = (
                np.where(runs.failed | scores.reasons.among("abstained"), np.nan, np.isnan(scores.values))
                for scores, runs in ((judged.primary, pairs.primary), (judged.candidate, pairs.candidate))
            )
            if Figure(pairs, primary, candidate, SHARE).clearly_rises(self.alpha):
                found.add(name)
        return found
