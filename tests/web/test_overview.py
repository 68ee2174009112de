"""The front page and a report's first screen."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa

from shadowlane.config import load_config
from shadowlane.errors import ShadowlaneError
from shadowlane.record import Effects
from shadowlane.store.commit import commit
from shadowlane.store.schema import records
from shadowlane.store.sql import SqlStore
from shadowlane.web import front, overview
from tests.analysis.seeding import BOOM, primary, process, read, record, run, seed, write
from tests.web.browsing import click
from tests.web.reading import fields, main, pages_of, text

SAFE = Effects("enforced")
# Every text with a digit that an ancestor or the screen cuts off, or whose number is broken over two lines.
CLIPPED = """() => {
  const found = [], range = document.createRange();
  for (const each of document.querySelectorAll("details")) each.open = true;
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode()); ) {
    for (const match of node.data.matchAll(/(?<![\\w.])[+-]?\\d[\\d.,]*%?(?!\\w)/g)) {
      range.setStart(node, match.index), range.setEnd(node, match.index + match[0].length);
      const boxes = [...range.getClientRects()].filter((box) => box.width);
      let [left, right] = [0, innerWidth];
      for (let above = node.parentElement; above; above = above.parentElement) {
        if (getComputedStyle(above).overflowX === "visible" && !above.matches(".card")) continue;
        const box = above.getBoundingClientRect();
        [left, right] = [Math.max(left, box.left), Math.min(right, box.right)];
      }
      const broken = /\\./.test(match[0]) && new Set(boxes.map((box) => box.top)).size > 1;
      if (broken || boxes.some((box) => box.left < left - 1 || box.right > right + 1)) found.push(node.data);
    }
  }
  return found;
}"""


def scored(before, after, n=60, **more):
    sides = primary(score=before, judge=None, output="old"), run("shadow", after, None, output="new", effects=SAFE)
    return [record(*sides, **more).replace(input={"question": f"Question {at}?"}) for at in range(n)]


def config_of(*requirements):
    Path("shadowlane.toml").write_text(f"[gate]\nrequire = {list(requirements)}\n")
    return load_config(None)


def outcomes(page):
    return re.findall(r'class="outcome (\w+)[^>]*>\s*<p><strong>([^<:]*)', main(page))


def front_page(pages, **query):
    return b"".join(pages.report(query, None))


@pytest.fixture
def memory():
    with SqlStore(None, create=True) as sql:
        yield sql


UNSAFE = record(primary(score=0, judge=None), run("shadow", 1, None, steps=[write(risk="high")], effects=SAFE))
TWO = [
    record(primary(score=0.5, judge=None), run("a", 1, None, effects=SAFE), run("b", 0, None, effects=SAFE))
    for _ in range(100)
]
GAIN = "faithfulness.delta >= 0"


@pytest.mark.parametrize(
    ("stored", "requirements", "expected"),
    [
        (scored(0, 1), [], [("blue", "Better")]),
        (scored(1, 0), [], [("red", "Worse")]),
        (scored(0, 1, 2), [], [("grey", "Undecided")]),
        ([*scored(0, 1), UNSAFE], [], [("amber", "Better and worse")]),
        ([UNSAFE], [], [("red", "Unsafe pairs")]),
        ([*scored(1, 0), UNSAFE], [], [("red", "Worse")]),
        ([record(primary(), run(error=BOOM))], [], [("red", "Mostly failing")]),
        ([record(primary(), run(control=True))], [GAIN], [("grey", "Control only")]),
        (scored(0, 1), [GAIN], [("green", "Gate passed")]),
        ([*scored(0, 1), UNSAFE], [GAIN], [("amber", "Gate passed, with a caveat")]),
        (scored(1, 0), [GAIN], [("red", "Gate failed")]),
        (scored(0, 1, 2), [GAIN], [("amber", "Gate undecided")]),
        (scored(0, 1), ["nonsense.delta >= 0"], [("amber", "Gate not run")]),
        (TWO, [GAIN], [("green", "Gate passed"), ("red", "Gate failed")]),
    ],
)
def test_the_result_says_what_the_gate_says_and_only_a_pass_is_green(cli, stored, requirements, expected):
    with SqlStore(seed(stored)) as sql:
        live = pages_of(sql, config=config_of(*requirements)).report({}, None)
    for page in (live, cli("report", "--format", "html").stdout.encode()):
        assert sorted(outcomes(page)) == expected
        assert ("no requirements are set" in text(page)) == (not requirements)
        assert ("for the whole experiment is fail" in text(page)) == (len(expected) > 1)
    if expected == [("green", "Gate passed")]:
        cli("gate")


def test_the_worst_example_is_the_trial_that_lost_most_unless_one_failed_or_is_unsafe(memory):
    trials = [run(score=score, output=f"trial {n}", trial=n) for n, score in enumerate([0.9, 0.0, 0.5])]
    pages = pages_of(memory, [record(primary(score=1), run(score=0.9)), worst := record(primary(score=1), *trials)])

    def example():
        card = main(pages.report({}, None)).partition('class="card example"')[2].partition("</section>")[0]
        return fields(re.search('href="([^"]*)', card)[1]), card

    link, card = example()
    assert (link["id"], link["trial"], "trial 1" in card) == (worst.id, "1", True)
    memory.save([failed := record(primary(), run(), run(error=BOOM, trial=1))])
    link, card = example()
    assert (link["id"], link["trial"], "RuntimeError: boom" in card) == (failed.id, "1", True)
    memory.save(
        [unsafe := record(primary(steps=[write(risk="high", usd=5)]), run(steps=[write(risk="high", usd=500)]))]
    )
    link, card = example()
    assert (link["id"], "500" in card) == (unsafe.id, True)
    pages.clear({"id": unsafe.id, "note": "It was agreed."})
    assert example()[0]["id"] == failed.id


def test_the_worst_example_is_a_trial_that_is_still_to_be_cleared(memory):
    trials = [run(steps=[write(risk="high", usd=n)], trial=n) for n in range(2)]
    pages = pages_of(memory, [only := record(primary(), *trials)])
    pages.clear({"id": only.id, "trial": "0", "note": "Agreed."})
    link = fields(re.search('href="([^"]*)">See the whole', main(pages.report({}, None)))[1])
    assert (link["trial"], link["only"]) == ("1", "uncleared")
    pages.clear(link | {"note": "Agreed too."})
    assert outcomes(pages.report({}, None)) == [("grey", "Undecided")]


@pytest.mark.parametrize("query", [{"since": "soon"}, {"since": "1d", "until": "7d"}])
def test_a_bad_range_of_time_names_the_pages_field(memory, query):
    with pytest.raises(ShadowlaneError, match="“since”") as error:
        pages_of(memory, scored(0, 1, 1)).report(query, None)
    assert "--" not in str(error.value)


def test_a_causes_names_are_code_and_its_values_stay_as_they_are(memory):
    pages = pages_of(memory, [record(primary(output={"kind": "<i>`a`"}), run(output={"kind": "b"})) for _ in range(30)])
    report = main(pages.report({}, None))
    for page in (report, main(pages.pairs(fields(re.search(r'href="(/pairs[^"]*cause=[^"]*)', report)[1])))):
        assert "<code>kind</code> from &#34;&lt;i&gt;`a`&#34; to b" in page
    assert "<code>shadowlane score</code>" in report


def test_no_card_is_empty_and_equal_counts_get_no_bars():
    same = [record(primary(steps=[read("a"), read("b")]), run(steps=[read("a"), read("b")])) for _ in range(3)]
    with SqlStore(seed(same, [process(seen=3, enqueued=3, processed=3)])) as sql:
        page = main(pages_of(sql).report({}, []))
    cards = dict(re.findall(r'<section class="card" id="(\w+)"><h2>.*?</h2>(.*?)</section>', page, re.S))
    assert not {"scores", "slices", "worst_pairs"} & set(cards)
    assert "meter" not in cards["funnel"] + cards["tools"]
    assert "The worst example" not in page


def test_a_range_of_time_narrows_the_report_and_its_links(memory):
    now = datetime.now(UTC)
    pages = pages_of(memory, scored(1, 0, time=now - timedelta(days=3)) + scored(0, 1, 50, time=now))
    assert "in 110 pairs" in text(pages.report({"since": " "}, None))
    recent, old = (pages.report({end: "24h"}, None) for end in ("since", "until"))
    assert (outcomes(recent), outcomes(old)) == ([("blue", "Better")], [("red", "Worse")])
    links = [fields(each) for each in re.findall(r'href="(/pairs\?[^"]*)"', main(recent))]
    assert all("since" in each for each in links)
    assert "50 pairs" in text(pages.pairs(links[0]))
    assert "No pairs lie in the window" in text(pages.report({"until": "2001-01-01"}, None))
    with pytest.raises(ShadowlaneError, match="cannot read 'soon'"):
        pages.report({"since": "soon"}, None)


def test_a_report_is_computed_again_only_after_a_change(memory, monkeypatch):
    made, report_of = [], overview.report_of
    monkeypatch.setattr(overview, "report_of", lambda name, *rest: made.append(name) or report_of(name, *rest))
    pages = pages_of(memory, scored(0, 1, 2, experiment="a") + scored(0, 1, 2, experiment="b"))
    for _ in range(2):
        front_page(pages), pages.report({"experiment": "a"}, None)
    assert sorted(made) == ["a", "b"]
    memory.save(scored(0, 1, 1, experiment="b"))
    front_page(pages)
    assert sorted(made) == ["a", "b", "b"]


def test_the_front_page_reads_only_the_experiments_that_it_shows(memory, monkeypatch):
    monkeypatch.setattr(front, "ROWS", 2)
    assert "no experiment yet" in text(front_page(pages := pages_of(memory)))
    start = datetime(2026, 1, 1, tzinfo=UTC)
    memory.save(record(primary(), run(), experiment=f"e{n}", time=start + timedelta(days=n)) for n in range(5))
    made, report_of = [], overview.report_of
    monkeypatch.setattr(overview, "report_of", lambda name, *rest: made.append(name) or report_of(name, *rest))
    for page, names in (("", ["e4", "e3"]), ("2", ["e2", "e1"]), ("99", ["e0"])):
        made.clear()
        assert re.findall(r">(e\d)<", main(front_page(pages, page=page))) == made == names


def test_the_front_page_shows_each_experiment_though_one_cannot_be_read(sql, start_ui, tab):
    then = datetime.now(UTC) - timedelta(hours=3, minutes=5)
    priced = primary(cost_usd=0.01), run("cheap", cost_usd=0.004), run("unpriced")
    sql.save([record(*priced, experiment="priced", time=then), record(primary(), run(), experiment="damaged")])
    sql.save(scored(1, 0, experiment="<b>worse</b>"))
    damage = sa.update(records).where(records.c.experiment == "damaged").values(outline=b"{")
    sql.database.write(lambda connection: connection.execute(damage))
    tab.goto((ui := start_ui()).link)
    assert "is damaged" in ui.get("/?experiment=damaged").text
    rows = [" ".join(each.split()) for each in tab.locator(".experiments tbody").all_inner_texts()]
    assert rows[0] == "<b>worse</b> shadow against primary Worse 60 unknown unknown"
    assert rows[1].startswith("damaged Cannot be read")
    assert "cheap against primary Undecided 1 -0.0060 USD -60.0%" in rows[2]
    assert "unpriced against primary Undecided 1 unknown" in rows[2]
    assert f"3 hours ago {then:%Y-%m-%d %H:%M} UTC" in rows[2]
    tab.set_viewport_size({"width": 390, "height": 800})
    assert tab.evaluate(CLIPPED) == []
    click(tab, "text=<b>worse</b>")
    assert tab.inner_text(".outcome strong") == "Worse:"


def test_the_first_screen_has_the_answer_and_no_figure_is_clipped(sql, cli, start_ui, tab):
    def pair(n):
        bad, spent = n % 4 == 0, {"latency_ms": 12_345.6 + n, "cost_usd": 0.0123}
        names = "faithfulness", "a_metric_with_a_rather_long_name"
        sides = [
            run(name, scores=dict.fromkeys(names, score), output={"label": name}, steps=[read(), write()], **spent)
            for name, score in (("primary", float(n % 2 == 0)), ("shadow", float(not bad)))
        ]
        given = {"tags": {"plan": "free" if bad else "paid"}, "time": datetime(2026, 1, 1 + n % 3, tzinfo=UTC)}
        return record(*sides, sides[0].replace(name="again", control=True), **given).replace(input={"q": "Why? " * 99})

    sql.save(map(pair, range(400)))
    commit(sql, [], lambda _: process(seen=1_234_567, not_sampled=1_234_167, enqueued=400, processed=400))
    config_of(GAIN)
    Path("report.html").write_text(cli("report", "--format", "html", "--by", "plan", "--by", "day").stdout, "utf-8")
    for address in (Path("report.html").absolute().as_uri(), start_ui().link):
        tab.set_viewport_size({"width": 1280, "height": 800})
        tab.goto(address)
        assert tab.inner_text(".outcome strong") == "Gate undecided:"
        assert all(each in tab.inner_text(".reasons") for each in ("+0.250", "plan = free", "Next"))
        assert "Why?" in tab.inner_text(".example")
        assert tab.evaluate("document.querySelector('#answer').getBoundingClientRect().bottom") <= 800
        for width in (1280, 390):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate(CLIPPED) == []
            assert tab.evaluate("document.documentElement.scrollWidth") == width
    tab.fill("[name=since]", "2026-01-03")
    click(tab, ".range button")
    assert "in 133 pairs" in tab.inner_text("h1")
    tab.evaluate("document.querySelector('#scores').style.cssText = 'width: 20px; overflow: hidden; white-space: pre'")
    assert "+0.2" in "".join(tab.evaluate(CLIPPED))  # The measurement does see a figure that is cut off.
