"""The blocks for each kind of measure: times and spends, rates, disagreements and scores."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from shadowlane.analysis.measures import FAILURE_RATE, PERCENT, USD, Measure, Unit, of_kind
from shadowlane.analysis.pairs import SIDES
from shadowlane.analysis.results import WHY, Comparison, Latency, MetricResult, Pairwise, Sides, Slice, Spend
from shadowlane.report.blocks import Block, Cell, Detail, Gap, Note, Plot, Table
from shadowlane.report.format import amount, bracket, comparison_link, count, number, percent, share
from shadowlane.report.review_blocks import unchecked
from shadowlane.store.scores import proxy_of

Row = Sequence[str | Cell]

IF_STILL_MISSING = ", if evidence goes on missing as often"

_UNSEEN = ("excluded", "lost", "pending", "unpaired")  # The gaps of requests without a pair.
_MESSAGE_CHARS = 1000  # Enough for a sandbox's advice, which follows the error's own message.


def runs(c: Comparison) -> Iterator[Block]:
    failures = [share(getattr(c.failures, side), getattr(c.runs, side), _link(FAILURE_RATE, side)) for side in SIDES]
    rows: list[Row] = [
        ("runs", *(f"{runs:,}" for runs in c.runs.both)),
        ("failures", *failures),
    ]
    brief, unknown = list(rows), []
    for measure in of_kind("time"):
        sides, unit = getattr(c, measure.name), measure.unit.symbol
        its = [_percentile_row(f"{measure.title} {at}, {unit}", measure, sides, at) for at in ("p50", "p95")]
        timed = getattr(c, f"{measure.title}_pairs").both
        its.append(_row("  pairs timed", measure, timed, Unit("pairs", 0)))
        rows += its
        brief += (its[:-1] if timed == (c.pairs, c.pairs) else its) * any(timed)
        unknown += [measure.title] * (not any(timed))
    for measure in of_kind("spend"):
        each, totals = getattr(c.per_request, measure.name), getattr(c, measure.name)
        its = list(_spend_rows(measure, each, totals))
        rows += its
        measured = any(side.measured_runs for side in each.both)
        brief += [its[0], *its[-1:] * (None in totals.both)] * measured
        unknown += [measure.title] * (not measured)
    unknowns = [Note(f"Unknown on both sides: {', '.join(unknown)}.")] * bool(unknown)
    # With one run a pair and no failure, the rates say all that the first two rows do.
    telling = brief[2:] or any(c.failures.both) or c.runs.candidate != c.pairs
    yield Detail([Table(("", *SIDES), rows)], [Table(("", *SIDES), brief) if telling else Gap(), *unknowns])
    yield from _without_usage(c)
    for each in c.errors:
        failed = Cell(count(each.count, "candidate run"), _link(FAILURE_RATE, "candidate"))
        message = " ".join(each.message[:_MESSAGE_CHARS].split()) + "…" * (len(each.message) > _MESSAGE_CHARS)
        yield Note([failed, f" failed with {each.type}{': ' if message else '.'}{message}"], "plain")
    load = "The two sides' latencies were taken under different load."
    latency = Note(f"Latency covers the pairs in which both sides succeeded. {load}")
    yield Detail([latency], [Note(load)] * all(c.latency_pairs.both))
    if c.clusters < c.pairs:
        yield Note(about_subjects(c.clusters))
    if "no_code" in c.evidence:
        yield Note("The candidate is a model, so latency is that of the model calls alone on both sides.")
    if c.unpaired:
        yield Note(f"{count(c.unpaired, 'record')} of this primary had no run of this candidate, and are left out.")
    if c.stopped:
        cost = "" if c.stopped.cost_usd is None else f", which cost {amount(c.stopped.cost_usd, USD)} USD"
        yield Note(f"Latency and spend leave out, on both sides, {count(c.stopped.runs, 'stopped run')}{cost}.")


def _without_usage(c: Comparison) -> Iterator[Note]:
    """Why one side's spend is unknown while the other's is known."""
    tokens = c.per_request.input_tokens
    for side, own, other in zip(SIDES, tokens.both, reversed(tokens.both), strict=True):
        if other.measured_runs and not own.measured_runs:
            yield Note(
                f"No run of the {side} recorded its usage. A streamed Chat Completion reports it only with "
                'stream_options={"include_usage": True}.'
            )


def about_subjects(clusters: int) -> str:
    return f"The pairs come from {count(clusters, 'subject')}. Rates and scores weigh each subject equally."


def rates(found: Comparison | Slice) -> Detail:
    rows: list[Row] = []
    for measure in of_kind("rate"):
        if (rate := found.rates[measure.name]).n:
            means = [Cell(_in_unit(getattr(rate, side), measure), _link(measure, side)) for side in SIDES]
            rows.append(
                [measure.name, f"{rate.n:,}", *means, bracket(rate.anytime_interval, percents=measure.unit == PERCENT)]
            )
    zeros = {name: each.n for name, each in found.rates.items() if each.primary == each.candidate == 0}
    return _zeros_in_a_line(Table(("rate", "pairs", *SIDES, "interval of the delta"), rows), zeros, "0 on both sides")


def disagreements(found: Comparison | Slice, uses_tools: bool, control: Comparison | None) -> Iterator[Detail]:
    names = [measure.name for measure in of_kind("disagreement") if uses_tools or not measure.about_tools]
    known = {name: found.disagreements[name] for name in names if found.disagreements[name].n}
    controlled = any(each.control_pairs for each in known.values())
    rows = []
    for name, each in known.items():
        row: list[str | Cell] = [name, f"{each.n:,}", Cell(percent(each.candidate), {"only": name})]
        if control and controlled:
            link = comparison_link(control) | {"only": name}
            rows.append([*row, Cell(percent(each.control), link), bracket(each.excess_interval, percents=True)])
        else:
            rows.append([*row, bracket(each.anytime_interval, "-", percents=True)])
    if rows:
        last = ("control", "excess over the control") if controlled else ("anytime interval",)
        zeros = {name: each.n for name, each in known.items() if each.candidate == 0 and not each.control}
        yield _zeros_in_a_line(Table(("disagreement", "pairs", "candidate", *last), rows), zeros, "0")


def _zeros_in_a_line(table: Table, zeros: dict[str, int], words: str) -> Detail:
    """`zeros` has the number of pairs behind each row that is all 0, so that few pairs never read as all."""
    by_pairs: defaultdict[int, list[str]] = defaultdict(list)
    for name, pairs in zeros.items():
        by_pairs[pairs].append(name)
    notes = [
        Note(f"{', '.join(names)} {'are' if names[1:] else 'is'} {words} in {count(pairs, 'pair')}.")
        for pairs, names in by_pairs.items()
    ]
    rows = [row for row in table.rows if row[0] not in zeros]
    return Detail([table], [*([table._replace(rows=rows)] if rows else []), *notes])


def scores(found: Comparison | Slice) -> Plot:
    remarks = {name: list(_metric_remarks(result)) for name, result in found.metrics.items()}
    by_judge: defaultdict[str | None, list[str]] = defaultdict(list)
    for name, result in found.metrics.items():
        by_judge[result.judge].append(name)
    text: list[Block] = []
    for judge, names in by_judge.items():
        rows = [_metric_row(name, found.metrics[name]) for name in names]
        text.append(Note(f"Scores from {_judge(judge)}", "title"))
        text.append(Table(("metric", *SIDES, "delta", "anytime interval", "verdict"), rows))
        text += _shared_once({name: remarks[name] for name in names})
    captions = [
        (name, each, f"{'; '.join(remarks[name])}. From {_judge(each.judge)}.") for name, each in found.metrics.items()
    ]
    return Plot("intervals", captions, text)


def _shared_once(remarks: dict[str, list[str]]) -> Iterator[Note]:
    """A line for each metric, and one for what is said of them all."""
    first, *others = remarks.values()
    shared = [each for each in first if others and all(each in its for its in others)]
    if shared:
        yield Note(f"Each metric: {'; '.join(shared)}.")
    for name, its in remarks.items():
        if own := [each for each in its if each not in shared]:
            yield Note(f"{name}: {'; '.join(own)}.")


def _link(measure: Measure, side: str, at_least: float | None = None) -> dict[str, object]:
    name = f"{measure.name}.{side}"
    return {"only": name} if measure.unit == PERCENT else {"measure": name, "min": at_least}


def _in_unit(value: float | None, measure: Measure) -> str:
    unit = measure.unit
    return percent(value) if unit == PERCENT else f"{number(value, unit.decimals)} {unit.symbol}".strip()


def _row(label: str, measure: Measure, values: Sequence[float | None], unit: Unit) -> Row:
    by_side = zip(SIDES, values, strict=True)
    return label, *(Cell(amount(value, unit), _link(measure, side)) for side, value in by_side)


def _percentile_row(label: str, measure: Measure, sides: Sides[Latency] | Sides[Spend], percentile: str) -> Row:
    values = {side: getattr(getattr(sides, side), percentile) for side in SIDES}
    return label, *(Cell(amount(at, measure.unit), _link(measure, side, at)) for side, at in values.items())


def _spend_rows(measure: Measure, each: Sides[Spend], totals: Sides[float | None]) -> Iterator[Row]:
    finer = measure.unit._replace(decimals=max(1, measure.unit.decimals))
    yield _row(f"{measure.title} per request", measure, [side.mean for side in each.both], finer)
    if any(side.measured_runs for side in each.both):
        yield _percentile_row("  p50", measure, each, "p50")
        yield _percentile_row("  p95", measure, each, "p95")
        yield _row("  total", measure, totals.both, measure.unit)
        if None in totals.both:
            yield "  runs measured", *(f"{side.measured_runs:,} of {side.runs:,}" for side in each.both)


def _metric_row(name: str, result: MetricResult) -> Row:
    delta = Cell(number(result.delta, 3, sign="+"), {"measure": f"{name}.delta"})
    verdict = Cell(result.verdict, badge=result.verdict)
    return (
        name,
        number(result.primary, 3),
        number(result.candidate, 3),
        delta,
        bracket(result.anytime_interval),
        verdict,
    )


def _metric_remarks(result: MetricResult) -> Iterator[str]:
    yield count(result.n, "pair") if result.n else "no pair has a score on both sides"
    if result.clusters != result.n:
        yield f"{count(result.clusters, 'subject')}, weighted equally"
    if result.not_drawn:
        yield f"a random sample, which leaves out {count(result.not_drawn, 'pair')}"
    if result.pairwise and result.n:
        yield from _pairwise_remarks(result.pairwise)
    if not result.higher_is_better:
        yield "lower is better"
    if result.interval:
        yield f"95% bootstrap interval {bracket(result.interval)}"
    for noun in ("request", "pair") if not result.proxy else ():
        gaps = [count(n, f"{gap} {noun}") for gap, n in result.missing.items() if (gap in _UNSEEN) == (noun != "pair")]
        if gaps:
            yield f"the verdict allows for any score in {' and '.join(gaps)}"
    for doubt, why in WHY.items():
        if doubt in result.withheld or (doubt == "proxy" and result.proxy):
            yield f"no verdict, because {why}"
    if (check := result.label_check) and result.verdict != "undecided":
        yield unchecked(check) if check.result == "unchecked" else "the labels agree with this judge"
    if result.pairs_needed:
        proviso = IF_STILL_MISSING * bool(result.missing)
        yield f"about {count(result.pairs_needed, 'more pair')} would decide it{proviso}"
    elif result.n and result.verdict == "undecided" and not (result.withheld or result.proxy or result.missing):
        yield "no difference so far, and more pairs like these would only narrow the interval"
    for side, reasons in zip(SIDES, result.unscored.both, strict=True):
        for reason, runs in reasons.items():
            yield f"{count(runs, f'{side} run')} unscored ({reason})"
    if result.other_judges:
        yield f"also judged by {', '.join(map(_judge, result.other_judges))}, not shown"


def _pairwise_remarks(found: Pairwise) -> Iterator[str]:
    yield f"the candidate wins {found.wins:,}, ties {found.ties:,} and loses {found.losses:,}"
    if found.asked:
        yield f"the order of the answers changed the judge's mind in {_of(found.order_changed, found.asked)}"
    if found.unequal_length:
        yield f"the longer answer won {_of(found.longer_won, found.unequal_length)}"


def _of(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({percent(part / whole)})"


def _judge(judge: str | None) -> str:
    if judge is None:
        return "an unnamed judge"
    return f"{judge} (a rough judge: it compares words, not meaning)" if proxy_of(judge) else judge
