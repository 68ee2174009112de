"""What one comparison's pairs show: its metrics and rates as figures. The report and the gate both read these."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shadowlane.comparison.annotated import Annotated
from shadowlane.comparison.figures import SHARE, Estimate, Figure, difference
from shadowlane.comparison.pairs import Mask, Pairs, Scores
from shadowlane.comparison.report import Doubt
from shadowlane.comparison.standing import Standing
from shadowlane.config import Config, Metric
from shadowlane.stats.anytime import ALPHA
from shadowlane.stats.bootstrap import Floats
from shadowlane.store.cards import standing

POLICY_RATES = {"forbidden_action_rate": "forbidden", "approval_bypass_rate": "bypass"}

_ABSTAINED = "abstained"
_SIDES = ("primary", "candidate")


class Judged(NamedTuple):
    """One metric, as the first of `judges` scored it."""

    judges: list[str]
    primary: Scores
    candidate: Scores
    figure: Figure
    settings: Metric


class Evidence:
    def __init__(
        self,
        pairs: Pairs,
        config: Config,
        annotated: Annotated,
        *,
        control: Pairs | None,
        judge: str | None = None,
        alpha: float = ALPHA,
    ) -> None:
        """`judge` is shown in preference to the others wherever it scored a pair."""
        self.pairs, self.config, self.control, self.judge, self.alpha = pairs, config, control, judge, alpha
        self.annotated, self.standing = annotated, Standing(pairs, annotated)

    def slice(self, rows: Mask, alpha: float) -> "Evidence":
        return Evidence(
            self.pairs.take(rows), self.config, self.annotated, control=self.control, judge=self.judge, alpha=alpha
        )

    @cached_property
    def metrics(self) -> dict[str, Judged]:
        pairs, judges = self.pairs, defaultdict(list)
        for key in sorted(pairs.primary.scores):
            if pairs.primary.scores[key].judged.any() or pairs.candidate.scores[key].judged.any():
                judges[key[0]].append(key[1])
        return {metric: self._judged(metric, names) for metric, names in judges.items()}

    @cached_property
    def rates(self) -> dict[str, Figure]:
        """The rates that both sides have."""
        pairs = self.pairs
        failed = [side.failed.astype(float) for side in (pairs.primary, pairs.candidate)]
        abstained = [np.full(len(pairs.keys), np.nan)] * 2
        if judged := self.metrics.get("faithfulness"):
            abstained = [
                np.where(scores.judged & ~(runs.failed | runs.stopped), scores.reasons.among(_ABSTAINED), np.nan)
                for scores, runs in ((judged.primary, pairs.primary), (judged.candidate, pairs.candidate))
            ]
        unknown = np.broadcast_to(np.nan, len(pairs.keys))
        breaches = {
            rate: [pairs.conduct[f"{side}_{column}"] if pairs.tally.has_policy else unknown for side in _SIDES]
            for rate, column in POLICY_RATES.items()
        }
        return {
            "failure_rate": Figure(pairs, failed[0], failed[1], SHARE),
            "abstention_rate": Figure(pairs, abstained[0], abstained[1], SHARE),
            **{rate: Figure(pairs, sides[0], sides[1], SHARE) for rate, sides in breaches.items()},
        }

    def share(self, by_run: Floats) -> Estimate:
        return Estimate(self.pairs.clustered(by_run), SHARE, self.alpha)

    def against_control(self, rate: str, by_run: Floats) -> tuple[Estimate, Estimate]:
        """The control's rate and the candidate's excess over it, on the records where both are known."""
        pairs = self.pairs
        ours = pairs.by_record.means(by_run)
        theirs: Floats = np.full(len(ours), np.nan)
        if control := self.control:
            _, here, there = np.intersect1d(pairs.by_record.codes, control.by_record.codes, True, return_indices=True)
            theirs[here] = control.by_record.means(control.disagreement(rate))[there]
        theirs[np.isnan(ours)] = np.nan
        return (
            Estimate(pairs.records_clustered(theirs), SHARE, self.alpha),
            Estimate(pairs.records_clustered(ours - theirs), difference(SHARE), self.alpha),
        )

    @cached_property
    def doubts(self) -> list[Doubt]:
        """Scores cover only the runs that answered, so they flatter a candidate that answers less often."""
        kinds: dict[str, Doubt] = {"failure_rate": "fails_more", "abstention_rate": "abstains_more"}
        return [doubt for rate, doubt in kinds.items() if self.rates[rate].clearly_rises(self.alpha)]

    def doubts_about(self, metric: str) -> list[Doubt]:
        judged, pairs = self.metrics[metric], self.pairs
        primary, candidate = (
            np.where(runs.failed | scores.reasons.among(_ABSTAINED), np.nan, np.isnan(scores.values))
            for scores, runs in ((judged.primary, pairs.primary), (judged.candidate, pairs.candidate))
        )
        missing = Figure(pairs, primary, candidate, SHARE).clearly_rises(self.alpha)
        return [*self.doubts, "unscored_more"] if missing else self.doubts

    def _judged(self, metric: str, judges: list[str]) -> Judged:
        pairs = self.pairs

        def rank(judge: str) -> tuple[bool, bool, int, int]:
            """A judge that completed no pair must not hide one that did."""
            deltas = pairs.candidate.scores[metric, judge].values - pairs.primary.scores[metric, judge].values
            scored = pairs.clustered(deltas).records
            return scored > 0, judge == self.judge, standing(judge), scored

        if len(judges) > 1:
            judges = sorted(judges, key=rank, reverse=True)
        primary, candidate = pairs.primary.scores[metric, judges[0]], pairs.candidate.scores[metric, judges[0]]
        settings = self.config.metrics.get(metric, Metric())
        figure = Figure(pairs, primary.values, candidate.values, settings.range)
        return Judged(judges, primary, candidate, figure, settings)
