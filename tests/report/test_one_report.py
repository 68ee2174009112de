"""A measure is declared once, and every format has every figure."""

import html
import json
import re
from collections import Counter

import pytest
from markdown_it import MarkdownIt

import shadowlane as sl
from shadowlane.analysis import measures
from shadowlane.analysis.measures import Measure, Unit, Unknown
from shadowlane.record import Effects, Usage
from shadowlane.store.sql import SqlStore
from tests.analysis.reviewing import annotate, check, clearance, invoke, label, outcome
from tests.analysis.seeding import BOOM, STORE, primary, process, read, record, run, seed, steps, write
from tests.web.reading import fields, listed, main, pages_of

FORMATS = ("text", "markdown", "html")


def report(form, *more):
    return invoke("report", "--format", form, "--by", "plan", "--all", *more).stdout


def words(form):
    """What a reader sees, without markup, in lower case."""
    printed = report(form)
    if form == "markdown":
        printed = MarkdownIt("commonmark").enable("table").render(printed)
    if form != "text":
        printed = html.unescape(re.sub(r"<[^>]*>", "", main(printed.encode()) or printed)).replace("\u2060", "")
    return " ".join(printed.lower().split())


def long_reply(pairs, side):
    return (pairs.runs(side).output_tokens > 50).astype(float)


def more_talkative(pairs, _):
    return (pairs.candidate.output_tokens > pairs.primary.output_tokens).astype(float)


def seconds(pairs, side):
    return pairs.runs(side).latency_ms / 1000


@pytest.fixture
def replies():
    """The candidate's reply is long and slow in one pair of four. Those are all on the paid plan."""

    def pair(n):
        tokens, latency = (90, 6000) if n % 4 == 0 else (10, 2000)
        runs = primary(usage=Usage(1, 10), latency_ms=2000), run(usage=Usage(1, tokens), latency_ms=latency)
        return record(*runs, tags={"plan": "free" if n % 2 else "paid"}).replace(id=f"r{n}")

    seed(map(pair, range(80)))


@pytest.mark.parametrize(
    ("measure", "key", "means", "row", "paid_row", "link"),
    [
        (
            Measure("long_reply_rate", "rate", long_reply),
            "rates",
            (0.25, 0.5),
            "80 0.0% 25.0% [",
            "40 0.0% 50.0% [",
            {"only": "long_reply_rate.candidate"},
        ),
        (
            Measure("talkative_rate", "disagreement", more_talkative),
            "disagreements",
            (0.25, 0.5),
            "80 25.0% [",
            "40 50.0% [",
            {"only": "talkative_rate"},
        ),
        (
            Measure("wait", "rate", seconds, Unit("s", 1), (0, 10)),
            "rates",
            (3, 4),
            "80 2.0 s 3.0 s [",
            "40 2.0 s 4.0 s [",
            {"measure": "wait.candidate"},
        ),
    ],
)
def test_a_measure_that_is_added_in_one_place_is_found_everywhere(
    replies, monkeypatch, measure, key, means, row, paid_row, link
):
    monkeypatch.setattr(measures, "MEASURES", [*measures.MEASURES, measure])
    name = measure.name

    for form in FORMATS:
        assert f"{name} {row}" in words(form)
        assert f"{name} {paid_row}" in words(form).partition("slice plan = paid")[2]
    [found] = json.loads(report("json"))["comparisons"]
    assert (found[key][name]["candidate"], found["slices"][1][key][name]["candidate"]) == means

    assert check(f"{name} <= {means[0] * 2}")["value"] == means[0]
    assert [check(f"{name} <= {means[0] * times}")["result"] for times in (2.5, 0.2)] == ["pass", "fail"]

    with SqlStore(STORE) as sql:
        pages = pages_of(sql)
        [value] = link.values()
        assert f'<option value="{value}"' in main(pages.pairs({}))
        links = [fields(each) for each in re.findall(r'href="(/pairs\?[^"]*)"', main(pages.report({}, [])))]
        assert any(link.items() <= each.items() for each in links)
        query = link | ({"min": "5"} if "measure" in link else {})
        assert listed(pages.pairs(query)) == [f"r{n}" for n in range(76, -1, -4)]


@pytest.mark.parametrize(
    ("unknown", "result"), [(Unknown.HIGHEST_IF_INCOMPLETE, "pass"), (Unknown.ANYTHING, "undecided")]
)
def test_what_an_unknown_counts_as_changes_the_gate_and_not_the_report(monkeypatch, unknown, result):
    measure = Measure("wait", "rate", seconds, Unit("s", 1), (0, 10), unknown)
    monkeypatch.setattr(measures, "MEASURES", [*measures.MEASURES, measure])
    seed(record(primary(latency_ms=1000), run(latency_ms=1000 if n % 2 else None)) for n in range(200))
    rate = sl.compare(STORE).comparisons[0].rates["wait"]
    assert (rate.n, rate.candidate) == (100, 1)
    assert check("wait <= 4")["result"] == result


@pytest.fixture
def everything():
    """A store whose report has every kind of block."""

    def side(name, n, calls, **more):
        scores = {"faithfulness": n % 7 / 7, "success": float(n % 3 > 0)}
        amounts = {"latency_ms": 100 + 7 * n, "cost_usd": n / 997, "usage": Usage(900 + 3 * n, 20 + n)}
        return run(name, output="ab"[n % 2], steps=steps(*calls), scores=scores, **amounts, **more)

    def trial(n, number):
        if n % 11 == 0:
            return run(trial=number, error=BOOM)
        if n % 13 == 0:
            return run(trial=number, stopped="unrecorded_read", steps=[read("stock")], cost_usd=0.25)
        calls = [write(risk="high", amount=n)] if n % 5 == number else [write(amount=1)]
        return side("shadow", n + 2 * number + n // 9, calls, trial=number, saw_redacted=n == 7)

    def pair(n):
        control = side("again", n + n // 20, [write(amount=1)], control=True, effects=Effects("enforced"))
        runs = side("primary", n, [write(amount=1)]), trial(n, 0), trial(n, 1), control
        return record(*runs, tags={"plan": "free" if n % 2 else "paid"}, subject=f"u{n // 2}").replace(id="r" * (n + 1))

    counts = {"seen": 1046, "not_sampled": 950, "enqueued": 93, "processed": 90, "dropped": 3}
    ledger = process(excluded={"privacy": 3}, losses={"queue_full": 3}, **counts)
    seed(map(pair, range(90)), [ledger.replace(missed={"plan": {"trial": 3}}), process("running", age=600)])
    annotate(range(1, 40), label("candidate_better"))
    annotate(range(40, 60), label("primary_better", "unsafe"))
    annotate([6, 11], clearance())
    annotate(range(1, 70, 2), outcome(True))
    annotate(range(2, 40, 2), outcome(False))


def figures(text):
    return Counter(re.findall(r"[-+]?\d+(?:[,.]\d+)*%?", text))


def test_no_format_lacks_a_figure_that_another_has(everything):
    text, markdown, page = map(words, FORMATS)
    assert figures(text).total() > 500
    assert figures(markdown) == figures(text)
    assert not figures(text) - figures(page)
    for expected in ("input tokens per request", "variation over trials", "pass^2"):
        assert all(expected in each for each in (text, markdown, page))

    # A plot's axes and bins, and the requests' own text, are no figures of the report.
    source = main(report("html", "--no-text").encode())
    # Without their values, several causes are one. So theirs come from the page that has the text.
    causes = re.compile(r'<section class="card" id="causes">.*?</section>', re.DOTALL)
    source = causes.sub("", source) + "".join(causes.findall(report("html")))
    source = re.sub(r'<(svg|figure)\b.*?</\1>|<p class="kicker">.*?</p>', "", source, flags=re.DOTALL)
    only_in_html = figures(html.unescape(re.sub(r"<[^>]*>", " ", source))).keys() - figures(text).keys()
    assert only_in_html <= {
        str(1046 - 950)
    }  # The funnel plot has a bar for the sampled requests: seen, less not sampled.


def test_a_time_without_its_json_keys_is_refused_and_not_left_out(replies, monkeypatch):
    monkeypatch.setattr(measures, "MEASURES", [*measures.MEASURES, Measure("wait_s", "time", seconds, title="wait")])
    with pytest.raises(TypeError, match="wait_s"):
        sl.compare(STORE)


def test_every_disagreement_is_a_share():
    assert {(each.unit, each.range) for each in measures.of_kind("disagreement")} == {(measures.PERCENT, (0, 1))}


def test_warnings_are_data_and_every_format_shows_them(everything):
    warnings = json.loads(report("json"))["warnings"]
    assert [each["code"] for each in warnings] == [
        *("unclean_stops", "uncovered", "redacted_runs", "unverified", "needing_shadow", "regrouped")
    ]
    assert all(each["text"].startswith("shadow against primary: ") for each in warnings[2:])
    assert [(each.code, each.text) for each in sl.compare(STORE).warnings] == [(*each.values(),) for each in warnings]
    for shown in map(words, FORMATS):
        assert all(each["text"].lower() in shown for each in warnings)
