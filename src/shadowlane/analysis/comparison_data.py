"""One comparison's pairs, with all else that its figures depend on. The report, the gate and the ui start from this."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shadowlane.analysis.annotations import Annotations
from shadowlane.analysis.estimates import SHARE, Estimate, Figure, difference
from shadowlane.analysis.measures import Measure, score
from shadowlane.analysis.missing import Missing
from shadowlane.analysis.pairs import Mask, Pairs
from shadowlane.analysis.review_state import ReviewState
from shadowlane.config import Config, Metric
from shadowlane.ledger import Ledger
from shadowlane.record import Record
from shadowlane.stats.anytime import ALPHA
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints, looked_up


@dataclass(frozen=True, eq=False)
class ComparisonData:
    """A comparison, or a slice of one. It turns a measure's values into estimates."""

    pairs: Pairs
    config: Config
    annotations: Annotations
    control: Pairs | None  # The same primary against itself.
    ledger: Ledger | None = None  # Of the processes that ran this comparison.
    alpha: float = ALPHA
    whole: "ComparisonData | None" = None  # The comparison that this is a slice of.
    compared: Sequence[Pairs] = ()  # Of every comparison in the experiment, since their labels check the same judges.
    by: Sequence[str] = ()  # The tags and traits that the user asked to slice by.
    ledger_exact: bool = True  # Otherwise some of its losses may be from outside the window of time.
    bodies: Callable[[list[int]], Iterable[tuple[int, Record]]] = lambda _: ()  # Reads the records with these keys.

    def slice(self, rows: Ints | Mask, alpha: float) -> "ComparisonData":
        return replace(self, pairs=self.pairs.take(rows), alpha=alpha, whole=self)

    @cached_property
    def missing(self) -> Missing:
        return Missing.of(self.ledger) if self.ledger else Missing()

    @cached_property
    def review(self) -> ReviewState:
        return ReviewState(self.pairs, self.annotations)

    @cached_property
    def scores(self) -> dict[str, Measure]:
        """The measure of each metric that these pairs have."""
        return {name: score(name, self.config.metrics.get(name, Metric())) for name in self.pairs.metrics}

    def not_drawn(self, metric: str | None) -> int:
        """The pairs that a limit left out of this metric's random sample."""
        judged = self.pairs.metrics.get(metric) if metric else None
        return int((~self.pairs.any_trial(judged.drawn)).sum()) if judged else 0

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

    def against_control(
        self, measure: Measure, by_run: Floats, unfinished: float = np.nan
    ) -> tuple[Estimate, Estimate]:
        """The control's rate and the candidate's excess over it, on the records where both are known.

        A run of the control that has no value, because it failed or stopped, counts as `unfinished`.
        """
        pairs = self.pairs
        candidate = pairs.by_record.means(by_run)
        control: Floats = np.full(len(candidate), np.nan)
        if self.control:
            records, values = self.control.by_record, measure.values(self.control, "candidate")
            values = np.where(np.isnan(values) & ~self.control.finished, unfinished, values)
            control = looked_up(pairs.by_record.codes, records.codes, records.means(values))
        excess = Estimate(pairs.records_clustered(candidate - control), difference(SHARE), self.alpha)
        return self.share_of_records(control, ~np.isnan(candidate)), excess

    @cached_property
    def _out_of_range(self) -> set[str]:
        return {name for name, measure in self.scores.items() if not self.figure(measure).in_bounds}
