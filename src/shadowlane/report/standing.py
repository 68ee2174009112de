"""Where a candidate stands against the primary: what is proven better, what is worse, and what is still open."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from shadowlane.analysis.measures import PERCENT, of_kind
from shadowlane.analysis.results import WHY, Comparison, Interval, MetricResult
from shadowlane.report.blocks import Block, Note
from shadowlane.report.finding_blocks import findings
from shadowlane.report.format import bracket, count, number, percent, side_by_side

Kind = Literal["better", "worse", "undecided", "observed"]


class Standing(NamedTuple):
    """Each list holds phrases, with their figures. The findings are the comparison's."""

    comparison: Comparison
    better: list[str]
    worse: list[str]
    undecided: list[str]
    observed: list[str]  # Differences on which no verdict is given.


def standing(c: Comparison, *, complete: bool, cost: Interval | None = None) -> Standing:
    """`complete` says that the ledger counts no request that should have a pair and lacks one.

    `cost` is the gate's interval for the cost's delta, if a requirement names that.
    """
    phrases = [*_scores(c), *_labels(c), *_rates(c, complete), *_pairs(c), *_amounts(c, cost)]
    return Standing(c, *([text for kind, text in phrases if kind == wanted] for wanted in Standing._fields[1:]))


def standing_blocks(found: Standing) -> Iterator[Block]:
    slices = list(findings(found.comparison))
    yield Note(f"Better: {'; '.join(found.better) or 'nothing is proven'}.", "plain")
    nothing = "nothing is proven on average" if slices else "nothing is proven"
    yield Note(f"Worse: {'; '.join(found.worse) or nothing}.", "plain")
    for each in slices:
        yield each._replace(text=["Finding: ", *each.text], style="plain") if isinstance(each, Note) else each
    for title, phrases in (("Unproven", found.undecided), ("Observed", found.observed)):
        if phrases:
            yield Note(f"{title}: {'; '.join(phrases)}.", "plain")


def _scores(c: Comparison) -> Iterator[tuple[Kind, str]]:
    proxies = [f"{name} {number(m.delta, 3, '+')}" for name, m in c.metrics.items() if m.n and m.proxy]
    for name, each in c.metrics.items():
        if each.n and not each.proxy:
            yield each.verdict, f"{name} {_change(each, c.pairs)}"
    if proxies:
        yield "undecided", f"{', '.join(proxies)}, from a rough judge, which gives no verdict"


def _change(m: MetricResult, pairs: int) -> str:
    text = f"from {number(m.primary, 3)} to {number(m.candidate, 3)}, {number(m.delta, 3, '+')}"
    text += f" {bracket(m.anytime_interval)}" if m.anytime_interval else ""
    text += f" in the {count(m.n, 'pair')} with both scores" if m.n < pairs else ""
    if m.withheld:
        return f"{text}, because {WHY[m.withheld[0]]}"
    unchecked = m.verdict != "undecided" and m.label_check and m.label_check.result == "unchecked"
    return f"{text} (not checked by labels)" if unchecked else text


def _labels(c: Comparison) -> Iterator[tuple[Kind, str]]:
    if c.labels and (rate := c.labels.preference_rate).delta is not None and rate.anytime_interval:
        low, high = rate.anytime_interval
        text = f"preference_rate by the labels, {percent(rate.delta, '+')} {bracket((low, high), percents=True)}"
        yield "better" if low > 0 else "worse" if high < 0 else "undecided", text


def _rates(c: Comparison, complete: bool) -> Iterator[tuple[Kind, str]]:
    for measure in of_kind("rate"):
        rate, in_percent = c.rates[measure.name], measure.unit == PERCENT
        if not (rate.delta and rate.anytime_interval):
            continue
        sides = [percent(each) if in_percent else number(each, 3) for each in (rate.primary, rate.candidate)]
        text = f"{measure.name} from {sides[0]} to {sides[1]} {bracket(rate.anytime_interval, percents=in_percent)}"
        low, high = sorted(end if measure.higher_is_better else -end for end in rate.anytime_interval)
        # The interval covers the known runs alone, so it proves a gain only if there are no others.
        unfinished = c.stopped or (measure.name != "failure_rate" and c.failures.candidate)
        whole = complete and rate.n == c.pairs and not (unfinished or c.unpaired or measure.judged_by)
        yield "worse" if high < 0 else "undecided" if low <= 0 else "better" if whole else "observed", text


def _pairs(c: Comparison) -> Iterator[tuple[Kind, str]]:
    if c.decisions.unsafe:
        cleared = f" ({c.cleared:,} cleared in review)" if c.cleared else ""
        # The causes of unsafe pairs come first. One that is in more pairs than are unsafe does not explain them.
        first = [each for each in c.causes[:1] if each.pairs <= c.decisions.unsafe]
        cause = "".join(f", such as where the candidate {each.text}" for each in first)
        yield "worse", f"{count(c.decisions.unsafe, 'unsafe pair')}{cleared}{cause}"
    if c.tools and c.decisions.review:
        yield "undecided", f"{count(c.decisions.review, 'pair')} with other actions to review"
    if c.tools and c.decisions.incomplete:
        yield "undecided", f"{count(c.decisions.incomplete, 'pair')} that ended too early to tell"
    if (changed := c.disagreements["changed_output_rate"]).n:
        control = f" ({percent(changed.control)} for the control)" if changed.control_pairs else ""
        among = f" of the {count(changed.n, 'pair')} with both outputs" if changed.n < c.pairs else ""
        yield "observed", f"the output differs in {percent(changed.candidate)}{among}{control}"


def _amounts(c: Comparison, cost: Interval | None) -> Iterator[tuple[Kind, str]]:
    (low, high), means = cost or (0, 0), [each.mean for each in c.per_request.cost_usd.both]
    # The interval weighs each subject equally, so a few busy subjects can move the mean per request the other way.
    rise = (means[1] or 0) - (means[0] or 0)
    of_cost: Kind = "better" if max(high, rise) < 0 else "worse" if min(low, rise) > 0 else "observed"
    amounts: list[tuple[Kind, str, list[float | None], int, str]] = [
        ("observed", "median latency", [each.p50 for each in c.latency_ms.both], 1, "ms"),
        (of_cost, "cost per request", means, 4, "USD"),
    ]
    for kind, title, (before, after), decimals, unit in amounts:
        if before is not None and after is not None and before != after:
            proof = "" if kind == "observed" else ", by the gate's interval"
            yield kind, f"{title} from {' to '.join(side_by_side(before, after, decimals))} {unit}{proof}"
