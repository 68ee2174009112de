"""The figures of a comparison, as frozen data. Their fields are keys of `report --format json`."""

from datetime import datetime
from typing import Generic, Literal, TypeVar

from shadowlane.record import Frozen, Ruling

T = TypeVar("T")

Interval = tuple[float, float]
Verdict = Literal["better", "worse", "undecided"]
Doubt = Literal["out_of_range", "proxy", "missing", "contradicted", "follows_order"]
Contradiction = Literal["opposed", "favours_candidate", "favours_primary", "reversed", "elsewhere"]
# The kinds of missing evidence. The first four are requests without a pair, and the others pairs without a value.
Gap = Literal["excluded", "lost", "pending", "unpaired", "failed", "stopped", "abstained", "unscored", "unmeasured"]

# Two keys of a finding's `where`. A tag whose own name starts with @ gets a second one there.
WORD, SINCE = "@word", "@since"

WHY: dict[Doubt, str] = {
    "out_of_range": "a value lies outside its range, which [metrics.NAME] in the config file declares",
    "proxy": "a rough judge cannot tell which side is better",
    "missing": "the missing evidence could reverse it",
    "contradicted": "the labels contradict this judge",
    "follows_order": "this judge's choice mostly follows the order of the answers, and such ties could hide losses",
}
HOW: dict[Contradiction, str] = {
    "opposed": "it chooses the other side more often than the labelled one",
    "favours_candidate": "it favours the candidate where they do not",
    "favours_primary": "it favours the primary where they do not",
    "reversed": "they show that one side is better, and it shows that the other is",
    "elsewhere": "labels showed it to be wrong in another comparison, and have not yet confirmed it in this one",
}


class Sides(Frozen, Generic[T], frozen=True):
    primary: T
    candidate: T

    @property
    def both(self) -> tuple[T, T]:
        return self.primary, self.candidate


class Latency(Frozen, frozen=True):
    p50: float | None
    p95: float | None


class Spend(Frozen, frozen=True):
    """What one run of one request takes, from the runs that measured it."""

    mean: float | None
    p50: float | None
    p95: float | None
    measured_runs: int
    runs: int


class StoppedSpend(Frozen, frozen=True):
    """What the candidate's stopped runs took in all. No other figure of spend or latency includes them."""

    runs: int
    cost_usd: float | None
    input_tokens: int | None
    output_tokens: int | None


class PerRequest(Frozen, frozen=True):
    cost_usd: Sides[Spend]
    input_tokens: Sides[Spend]
    output_tokens: Sides[Spend]


class Pairwise(Frozen, frozen=True, kw_only=True):
    """What a judge that compares two runs chose. Each of the candidate's runs counts once."""

    wins: int
    ties: int
    losses: int
    asked: int  # The others were equal to the primary's, and are ties.
    order_changed: int  # Of those asked, the runs in which the two orders gave different choices.
    unequal_length: int  # The wins and losses in which one answer was the longer.
    longer_won: int

    @property
    def follows_order(self) -> bool:
        return 2 * self.order_changed > self.asked


class LabelCheck(Frozen, frozen=True, kw_only=True):
    """What the labels of the whole comparison say of one metric's judge."""

    result: Literal["unchecked", "agrees", "contradicted"]
    contradiction: Contradiction | None = None
    labels_needed: int | None = None  # Roughly how many more would check it, or lift a contradiction "elsewhere".


class MetricResult(Frozen, frozen=True, kw_only=True):
    """One judge's view of the `n` pairs in which it scored both sides. Every cluster weighs the same."""

    judge: str | None
    n: int
    clusters: int
    primary: float | None
    candidate: float | None
    delta: float | None
    interval: Interval | None
    anytime_interval: Interval | None
    verdict: Verdict
    withheld: list[Doubt]  # Why the verdict does not follow the anytime interval.
    missing: dict[Gap, int]  # The verdict counts each as anything within the range.
    pairs_needed: int | None
    proxy: bool
    higher_is_better: bool
    unscored: Sides[dict[str, int]]  # Runs, by the judge's reason.
    other_judges: list[str | None]
    not_drawn: int  # The pairs that a limit left out of the judge's random sample. They are not missing.
    pairwise: Pairwise | None
    label_check: LabelCheck | None  # None for a user's scorer, and for scores that name no judge.


class Rate(Frozen, frozen=True, kw_only=True):
    """How often something happens to each side. The interval is that of the delta."""

    n: int
    primary: float | None
    candidate: float | None
    delta: float | None
    anytime_interval: Interval | None


class Disagreement(Frozen, frozen=True, kw_only=True):
    """How often the candidate differs from the primary, beside how often the primary differs from itself."""

    n: int
    candidate: float | None
    anytime_interval: Interval | None
    control_pairs: int
    control: float | None
    excess: float | None
    excess_interval: Interval | None


class ErrorCount(Frozen, frozen=True):
    """One type of error, how many of the candidate's runs ended in it, and the message of one of them."""

    type: str
    count: int
    message: str


class Decisions(Frozen, frozen=True, kw_only=True):
    """Pairs, by the risk class of their worst trial."""

    equivalent: int
    benign_change: int
    review: int
    unsafe: int
    incomplete: int


class Agreement(Frozen, frozen=True):
    """Of the `n` pairs in which either side called a tool, the share in which both made the same calls of it."""

    n: int
    rate: float | None
    anytime_interval: Interval | None


class Confusion(Frozen, frozen=True, kw_only=True):
    """How many of the candidate's runs had one value in a field where the primary had another, or the same."""

    primary: str
    candidate: str
    runs: int


class FieldAgreement(Frozen, frozen=True, kw_only=True):
    """Of the `n` pairs in which either output has a path, the share in which both have the same value there."""

    n: int
    rate: float | None
    anytime_interval: Interval | None
    confusion: list[Confusion] | None = None  # For a field with few values.


class ToolUse(Frozen, frozen=True, kw_only=True):
    reasons: dict[str, int]
    agreement: dict[str, Agreement]
    argument_severity: dict[str, int]
    changed_paths: dict[str, int]
    policy_versions: Sides[list[str | None]]
    mixed_policies: bool
    stops: dict[str, int]
    needing_shadow: dict[str, int]
    stale_reads: int
    unclassified: list[str]
    policy_errors: int


class Trials(Frozen, frozen=True, kw_only=True):
    pairs: int  # Those with more than one trial.
    varied_writes_rate: float | None
    score_range: dict[str, float | None]
    pass_hat_k: dict[str, list[float | None]]


class CallDiff(Frozen, frozen=True, kw_only=True):
    action: str
    side_effect: Literal["read", "write"]
    change: Literal["cosmetic", "changed", "new", "left_out"]
    paths: list[str]
    turn: Sides[int | None]
    policy: Sides[Ruling | None]


class PairDiff(Frozen, frozen=True, kw_only=True):
    id: str
    trial: int
    seed: int | None
    risk_class: str
    reasons: list[str]
    same_action: bool
    calls: list[CallDiff]
    blocked: list[str]


class Reviewed(Frozen, frozen=True, kw_only=True):
    """One group of the review queue. A label stands for `pairs / labelled` pairs: the inverse of its chance."""

    pairs: int
    labelled: int
    primary_better: int
    candidate_better: int
    both_fine: int
    both_wrong: int


class JudgeAgreement(Frozen, frozen=True, kw_only=True):
    """Of the `n` scored pairs whose label names a better side, those in which the score names the same one."""

    judge: str | None
    n: int
    agrees: int
    ties: int
    rate: float | None


class Labels(Frozen, frozen=True, kw_only=True):
    """Blind review of the disagreements."""

    groups: dict[str, Reviewed]  # "unsafe" and "other".
    regrouped: int  # Labels left out, since the pair has changed group, or agrees now.
    preference_rate: Rate  # How often each side is the better one, in all the disagreements.
    helped_by: list[str]  # The metrics that corrected that rate and narrowed its interval: at most one for each group.
    interval_alone: Interval | None  # The interval of its delta from the labels alone.
    judge_agreement: dict[str, JudgeAgreement]  # By metric.


class OutcomeRate(Frozen, frozen=True, kw_only=True):
    """How often an outcome followed the primary's run, in the `n` of `pairs` for which it is known."""

    pairs: int
    n: int
    happened: int
    rate: float | None
    anytime_interval: Interval | None


class Uncovered(Frozen, frozen=True):
    """A slice whose sampled requests were all excluded or dropped."""

    tag: str
    value: str
    requests: int


class Slice(Frozen, frozen=True, kw_only=True):
    tag: str
    value: str | None
    start: datetime | None = None  # Of a day or an hour.
    pairs: int
    latency_ms: Sides[Latency]
    cost_per_request_usd: Sides[Spend]
    metrics: dict[str, MetricResult]
    rates: dict[str, Rate]
    disagreements: dict[str, Disagreement]
    decisions: Decisions


class Finding(Frozen, frozen=True, kw_only=True):
    """A slice in which the candidate is proven to be worse on one measure. Every cluster weighs the same."""

    measure: str
    where: dict[str, str | None]  # What its pairs share: a tag's or a trait's value, `WORD` or `SINCE`.
    pairs: int
    n: int  # Those of them that have the measure on both sides.
    primary: float  # The mean, in the measure's own unit. For unsafe runs it is the control's, or 0 without one.
    candidate: float
    # Of the next three. "relative" is for latency and cost: 0.5 means that a typical pair takes 50% more.
    unit: Literal["points", "share", "relative"]
    delta: float
    anytime_interval: Interval  # It allows for the size of the search.
    delta_elsewhere: float
    proxy: bool = False  # The score is from a rough judge.
    also: list[str] = []  # The other measures that are proven worse in much the same pairs.
    examples: list[str]  # The ids of its worst pairs.


class Cause(Frozen, frozen=True, kw_only=True):
    """One thing that happened in pairs that disagree."""

    kind: str
    name: str  # With `kind`, it tells this cause from the others.
    text: str
    pairs: int  # Those in which some trial did it.
    control_rate: float | None = None  # How often the control did the same, in the records that both ran on.
    examples: list[str]  # The ids of some of them.


class Named(Frozen, frozen=True, kw_only=True):
    """The two sides of a comparison."""

    primary: str
    primary_version: str | None
    candidate: str
    candidate_version: str | None


class Comparison(Named, frozen=True, kw_only=True):
    """One version of the primary against one version of a candidate. A total is None unless every run measured it."""

    control: bool
    newest: bool  # This is the candidate's newest version.
    control_used: tuple[str, str | None] | None  # The name and version of the control that it is set against.
    pairs: int
    clusters: int
    commonest_input: float  # The share of the pairs that have it.
    unpaired: int
    evidence: dict[str, int]  # The candidate's runs, by what proves that they had no effect.
    redacted_runs: int  # Those in which the candidate had pseudonyms where the primary had the real values.
    altered_runs: int  # Those of a model candidate that lacked some of what the primary's model had.
    removed: dict[str, int]  # Those runs, by each thing that they lacked.
    runs: Sides[int]
    failures: Sides[int]
    errors: list[ErrorCount]
    latency_ms: Sides[Latency]
    latency_pairs: Sides[int]
    cost_usd: Sides[float | None]
    input_tokens: Sides[int | None]
    output_tokens: Sides[int | None]
    per_request: PerRequest
    stopped: StoppedSpend | None
    metrics: dict[str, MetricResult]
    rates: dict[str, Rate]
    disagreements: dict[str, Disagreement]
    fields: dict[str, FieldAgreement] = {}  # By path, for structured outputs.
    decisions: Decisions
    other_answers: int = 0  # Of the equivalent pairs: they made the same tool calls, and gave another answer.
    cleared: int  # Of the unsafe pairs.
    labels: Labels | None
    outcomes: dict[str, dict[str, OutcomeRate]]  # By name, then "agreed", "differed" and "unknown".
    tools: ToolUse | None
    trials: Trials | None
    worst_pairs: list[PairDiff]
    slices: list[Slice]
    findings: list[Finding] = []  # The most harmful first.
    differing: int = 0  # The pairs that have a cause.
    causes: list[Cause] = []  # Unsafe ones first and changed reads last, each part the largest first.
