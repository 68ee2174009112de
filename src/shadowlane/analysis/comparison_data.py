"""What one comparison's pairs show: its metrics and rates as figures. The report and the gate both read these."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shadowlane.analysis.annotated import Annotated
from shadowlane.analysis.estimates import SHARE, Estimate, Figure, difference
from shadowlane.analysis.pairs import TOO_LARGE, Mask, Pairs, Runs, Scores
from shadowlane.analysis.review_state import ReviewState
from shadowlane.config import Config, Metric
from shadowlane.report.schema import Doubt
from shadowlane.stats.anytime import ALPHA
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import looked_up
from shadowlane.store.scores import NO_JUDGE, is_lexical, judge_rank

POLICY_RATES = {"forbidden_action_rate": "forbidden", "approval_bypass_rate": "bypass"}

_ABSTAINED = "abstained"
_READ = (_ABSTAINED, "no_contexts", "no_claims")  # With any other reason, no judge has read the answer.
_SIDES = ("primary", "candidate")


class Judged(NamedTuple):
    """One metric, as the first of `judges` scored it."""

    judges: list[str]
    primary: Scores
    candidate: Scores
    figure: Figure
    settings: Metric

    @property
    def judge(self) -> str | None:
        return None if self.judges[0] == NO_JUDGE else self.judges[0]

    @property
    def proxy(self) -> bool:
        return is_lexical(self.judges[0])


class ComparisonData:
    def __init__(
        self,
        pairs: Pairs,
        config: Config,
        annotated: Annotated,
        *,
        control: Pairs | None,
        judge: str | None = None,
        alpha: float = ALPHA,
        whole: "ComparisonData | None" = None,
    ) -> None:
        """`judge` is shown in preference to the others wherever it scored a pair. A slice has a `whole`."""
        self.pairs, self.config, self.control, self.judge, self.alpha = pairs, config, control, judge, alpha
        self.annotated, self.standing = annotated, ReviewState(pairs, annotated)
        self._whole = whole
        self._doubts_about: dict[str, list[Doubt]] = {}

    def slice(self, rows: Mask, alpha: float) -> "ComparisonData":
        part = self.pairs.take(rows)
        return ComparisonData(
            part, self.config, self.annotated, control=self.control, judge=self.judge, alpha=alpha, whole=self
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
            abstained = [_abstained(judged.primary, pairs.primary), _abstained(judged.candidate, pairs.candidate)]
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
            records = control.by_record
            theirs = looked_up(pairs.by_record.codes, records.codes, records.means(control.disagreement(rate)))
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
        """A slice has those of the whole too, since it may be too small to show them."""
        if metric not in self._doubts_about:
            inherited = self._whole.doubts_about(metric) if self._whole else []
            own: list[Doubt] = ["unscored_more"] if self._unscored_more(metric) else []
            self._doubts_about[metric] = list(dict.fromkeys([*self.doubts, *own, *inherited]))
        return self._doubts_about[metric]

    def _unscored_more(self, metric: str) -> bool:
        judged, pairs = self.metrics[metric], self.pairs
        primary, candidate = (
            np.where(runs.failed | scores.reasons.among(_ABSTAINED), np.nan, np.isnan(scores.values))
            for scores, runs in ((judged.primary, pairs.primary), (judged.candidate, pairs.candidate))
        )
        return Figure(pairs, primary, candidate, SHARE).clearly_rises(self.alpha)

    def _judged(self, metric: str, judges: list[str]) -> Judged:
        pairs = self.pairs

        def rank(judge: str) -> tuple[bool, bool, int, int]:
            """A judge that completed no pair must not hide one that did."""
            deltas = pairs.candidate.scores[metric, judge].values - pairs.primary.scores[metric, judge].values
            scored = pairs.clustered(deltas).records
            return scored > 0, judge == self.judge, judge_rank(judge), scored

        if len(judges) > 1:
            judges = sorted(judges, key=rank, reverse=True)
        primary, candidate = pairs.primary.scores[metric, judges[0]], pairs.candidate.scores[metric, judges[0]]
        settings = self.config.metrics.get(metric, Metric())
        # A range that fails anywhere was no bound fixed in advance, even where a slice happens to keep to it.
        broken = self._whole is not None and not self._whole.metrics[metric].figure.in_bounds
        broken = broken or any(side.reasons.among(TOO_LARGE).any() for side in (primary, candidate))
        figure = Figure(pairs, primary.values, candidate.values, settings.range, broken)
        return Judged(judges, primary, candidate, figure, settings)


def _abstained(faithfulness: Scores, runs: Runs) -> Floats:
    read = ~np.isnan(faithfulness.values) | faithfulness.reasons.among(*_READ)
    return np.where(read & ~(runs.failed | runs.stopped), faithfulness.reasons.among(_ABSTAINED), np.nan)
