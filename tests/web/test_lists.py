import csv
import io
import random
import re

import pytest

from shadowlane.errors import ShadowlaneError
from shadowlane.store.annotations import Outcomes, put
from shadowlane.store.sql import SqlStore
from tests.analysis.seeding import BOOM, primary, read, record, run, steps, write
from tests.web.reading import fields, listed, main, offered, pages_of


@pytest.fixture
def memory():
    with SqlStore(None, create=True) as sql:
        yield sql


def mixed(count):
    draw = random.Random(1)
    for n in range(count):
        candidate = draw.choice([[write(amount=1)], [write(amount=2)], [write("wire", risk="high")], [read()]])
        amounts = [{"latency_ms": draw.uniform(1, 900), "cost_usd": draw.random()} for _ in range(3)]
        by_primary = steps(write(amount=1))
        yield record(
            primary(output="a", score=0.5, steps=by_primary, **amounts[0]),
            run(output=draw.choice("ab"), score=draw.random(), steps=steps(*candidate), **amounts[1])
            if n % 9
            else run(error=BOOM),
            run("again", control=True, output="a", steps=by_primary if n % 5 else [], **amounts[2]),
            tags={"plan": draw.choice(["free", "paid", ""])} if n > 3 else {},
        ).replace(id=f"r{n}", input={"question": f"Question {n} about {'Größe' if n % 10 == 0 else 'nothing'}"})


def every_page(pages, query):
    found = []
    while True:
        found += listed(page := pages.pairs(query))
        if not (link := re.search(r'rel="next" href="([^"]*)"', main(page))):
            return found
        query = fields(link[1])


def test_every_count_in_the_report_links_to_that_many_pairs(memory):
    pages = pages_of(memory, mixed(120))
    outcomes = [((key, 0), Outcomes({"reopened": key % 2 == 0})) for key in range(1, 90)]
    memory.database.write(lambda connection: put(connection, "support", outcomes))
    for choice in ("left_better", "right_better", "both_fine") * 14:
        pages.save_label(offered(pages) | {"choice": choice})
    report = main(pages.report({}, ["plan", "action"]))
    links = re.findall(r'<a href="(/pairs\?[^"]*)">\s*(?:<rect[^>]*><title>)?([^<]*)', report)
    counted = 0
    for link, shown in links:
        total = int(re.search(r"<h1>(\d+) pair", main(pages.pairs(fields(link))))[1])
        if whole := re.fullmatch(r"(\d+)(?: (?:unsafe )?pairs?(?: from .*)?)?", shown):
            assert total == int(whole[1]), link
            counted += 1
    assert counted > 100


def test_each_filter_selects_what_it_says_across_pages(sql):
    records = list(mixed(130))
    pages = pages_of(sql, records)

    newest_first = records[::-1]

    def expect(query, holds, order=lambda _: 0):
        wanted = [each.id for each in sorted(newest_first, key=order) if holds(each, each.candidates[0])]
        assert every_page(pages, query) == wanted != []

    expect({}, lambda *_: True)
    expect({"risk_class": "unsafe"}, lambda _, candidate: any(step.risk == "high" for step in candidate.steps))
    expect({"action": "lookup"}, lambda _, candidate: any(step.action == "lookup" for step in candidate.steps))
    expect({"tag": "plan", "value": "paid"}, lambda each, _: each.tags.get("plan") == "paid")
    expect({"tag": "plan"}, lambda each, _: not each.tags)
    expect(
        {"measure": "faithfulness.delta", "max": "-0.2"},
        lambda _, candidate: candidate.scores.get("faithfulness", 1) <= 0.3,
        lambda each: each.candidates[0].scores.get("faithfulness", 1),
    )
    expect({"only": "failure_rate.candidate"}, lambda _, candidate: candidate.error)
    expect(
        {"text": "GRÖSSE", "risk_class": "incomplete"},
        lambda each, candidate: "Größe" in each.input["question"] and candidate.error,
    )
    assert every_page(pages, {"tag": "plan", "value": "nobody's"}) == []


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"risk_class": "bad"}, "risk_class"),
        ({"min": "0,5", "measure": "faithfulness.delta"}, "min"),
        ({"min": "1"}, "Choose the measure"),
        ({"tag": "plna"}, "There are: .*plan"),
        ({"sort": "x"}, "No column is named 'x'. There are: request"),
        ({"order": "up"}, "order"),
        ({"sort": "time", "before": "3", "beyond": "x"}, "names no place"),
        ({"since": "yesterday"}, "“since” cannot read 'yesterday'"),
        ({"where": "["}, "Cannot read the slice"),
        ({"where": '{"@since": "x"}'}, "Cannot read the slice"),
        ({"only": "x"}, "No subset"),
        ({"before": "9" * 30}, "whole number"),
        ({"candidate": "nobody"}, "No pairs of that"),
    ],
)
def test_a_bad_filter_is_named(memory, query, message):
    with pytest.raises(ShadowlaneError, match=message):
        pages_of(memory, mixed(6)).pairs(query)


def test_no_stored_text_becomes_a_formula_in_csv(memory):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1", 'a;=1,"b"\nc']
    records = [record(primary(score=1.0), run(score=0.5), request_id=each) for each in texts]
    pages = pages_of(memory, (each.replace(id=each.request_id, input={"q": each.request_id}) for each in records))
    rows = list(csv.DictReader(io.StringIO(b"".join(pages.csv({})).decode("utf-8-sig"), newline="")))[::-1]
    for column in ("id", "request_id", "input"):
        assert [row[column] for row in rows] == [*(f"'{each}" for each in texts[:-1]), texts[-1]]
    assert {row["faithfulness.delta"] for row in rows} == {"-0.5"}
