"""Searching, sorting and narrowing a list of pairs, and taking it away as CSV."""

import csv
import io
import random
import re
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest

from shadowlane.config import Config, Metric
from shadowlane.diffing.diff import dangers, diff
from shadowlane.record import Error, new_id
from shadowlane.store.annotations import Clearance, Label, put
from shadowlane.store.erasure import forget
from shadowlane.store.sql import SqlStore
from shadowlane.web import body_scan
from shadowlane.web.cache import ExperimentCache
from shadowlane.web.list_csv import disposition
from shadowlane.web.list_query import ListQuery
from shadowlane.web.listing import neighbours
from tests.analysis.seeding import BOOM, primary, read, record, run, steps, write
from tests.web.browsing import click, press
from tests.web.reading import fields, listed, main, offered, pages_of, text
from tests.web.test_lists import every_page

NOW = datetime.now(UTC)


@pytest.fixture
def memory():
    with SqlStore(None, create=True) as sql:
        yield sql


@pytest.fixture
def slow_reading(monkeypatch):
    """Each request reads 40 bodies."""
    monkeypatch.setattr(body_scan, "BATCH", 40)
    monkeypatch.setattr(body_scan, "SECONDS", 0)


def asked(name, question, *runs, **more):
    return record(*runs or (primary(), run()), **more).replace(id=name, input={"question": question})


def varied(draw, numbers):
    """With many ties, and some unknown scores."""
    for n in numbers:
        words = [draw.choice(["apple", "Berry", "cherry", "Éclair", "10"]) + " " + draw.choice("xy") for _ in range(3)]
        score = draw.choice([None, 0, 0.25, 0.5, 1])
        sides = primary(output=words[1], score=0.5), run(output=words[2], score=score)
        yield asked(f"r{n}", words[0], *sides, time=NOW - timedelta(minutes=draw.randrange(40)))


def link(page, pattern):
    found = re.search(rf'<a [^>]*?href="([^"]*)"[^>]*>\s*{pattern}', main(page))
    return fields(found[1])


def following(page):
    found = re.search(r'rel="next" href="([^"]*)"', main(page))
    return found and fields(found[1])


def table(pages, query):
    return list(csv.DictReader(io.StringIO(b"".join(pages.csv(query)).decode("utf-8-sig"), newline="")))


def annotate(sql, *placed):
    sql.database.write(lambda connection: put(connection, "support", placed))


def label(preference):
    return Label(preference=preference, group="other", chance=1, time=NOW)


VALUES = {
    "request": lambda each: each.input["question"].casefold(),
    "primary": lambda each: each.primary.output.casefold(),
    "candidate": lambda each: each.candidates[0].output.casefold(),
    "difference": lambda each: each.primary.output != each.candidates[0].output,
    "faithfulness.delta": lambda each: each.candidates[0].scores.get("faithfulness"),
    "time": lambda each: each.time,
}


@pytest.mark.parametrize("order", ["asc", "desc"])
@pytest.mark.parametrize("column", VALUES)
def test_paging_by_any_column_repeats_and_skips_nothing_while_records_come_and_go(memory, column, order):
    draw, value = random.Random(column), VALUES[column]
    records = [each.replace(subject=each.id) for each in varied(draw, range(130))]
    pages, query = pages_of(memory, records), {"sort": column, "order": order}
    known = sorted((each for each in records[::-1] if value(each) is not None), key=value, reverse=order == "desc")
    wanted = [each.id for each in (*known, *(each for each in records[::-1] if value(each) is None))]
    assert [row["id"] for row in table(pages, query)] == wanted
    seen = []
    while query:
        seen += listed(page := pages.pairs(query))
        memory.save(varied(draw, range(1000 + len(seen), 1010 + len(seen))))
        if query := following(page):
            assert forget(memory, [seen[-1]], None)["records"] == (seen[-1] in wanted)
    assert len(seen) == len(set(seen))
    assert [each for each in seen if each in wanted] == wanted


def test_labels_sort_worst_first_and_the_unlabelled_last(memory):
    pages = pages_of(memory, (asked(name, "?", primary(output="a"), run(output="b")) for name in "abcd"))
    annotate(memory, ((1, 1), label("both_fine")), ((2, 1), label("primary_better")), ((3, 1), label("both_wrong")))
    assert listed(page := pages.pairs({"sort": "label"})) == list("bcad")
    assert listed(pages.pairs(link(page, "Label<"))) == list("acbd")


@pytest.mark.parametrize(("higher", "first"), [(True, "fell"), (False, "rose")])
def test_a_deltas_link_opens_worst_first_and_its_colour_follows_the_metrics_direction(memory, higher, first):
    scores = {"rose": 0.9, "fell": 0.1, "same": 0.5}
    records = [
        asked(name, "?", primary(score=0.5), run(score=score), tags={"t": "x"}) for name, score in scores.items()
    ]
    pages = pages_of(memory, records, Config(metrics={"faithfulness": Metric(higher_is_better=higher)}))
    links = set(re.findall(r'href="(/pairs\?[^"]*faithfulness.delta[^"]*)"', main(pages.report({}, ["t"]))))
    assert len(links) > 1
    for each in links:
        page = pages.pairs(fields(each))
        assert listed(page)[:2] == [first, "same"]
        assert re.findall(r'<td class="amount (\w+)', main(page)) == ["loss", "hint", "gain"]
        assert "sorted by Δ faithfulness, worst first" in text(page)


def test_a_search_counts_every_match_and_reads_tags_subjects_and_errors(sql):
    failed = run(error=Error("RateLimitError", "slow down"))
    special = [
        asked("tag", "?", tags={"plan": "Gold"}),
        asked("subject", "?", subject="customer-7"),
        asked("error", "?", primary(), failed),
        asked("lines", "?", primary(), run(output="one\n  two")),
        asked("rival", "?", primary(), run(), run("zrival", output="elsewhere")),
    ]
    pages = pages_of(sql, [*(asked(f"r{n}", "A refund" if n < 120 else "?") for n in range(150)), *special])
    assert "<h1>120 pairs" in main(pages.pairs({"text": "  REFUND ", "candidate": "shadow"}))
    assert "<h1>155 pairs" in main(pages.pairs({"text": "  ", "candidate": "shadow"}))
    searches = {"gold": ["tag"], "plan=gold": ["tag"], "customer-7": ["subject"], "one two": ["lines"], "elsewh": []}
    for words, wanted in (searches | {"RateLimitError: slow": ["error"]}).items():
        assert listed(pages.pairs({"text": words, "candidate": "shadow"})) == wanted


def test_a_long_search_says_at_least_until_it_has_read_everything(memory, slow_reading):
    pages = pages_of(memory, (asked(f"r{n}", "A refund" if n % 4 else "?") for n in range(160)))
    first, second = (pages.pairs({"text": "refund"}) for _ in range(2))
    assert re.search("At least 30 pairs.*Searched 40 of 160 pairs. Read on", text(first))
    assert re.search("At least 60 pairs.*Searched 80 of 160 pairs. Count them all", text(second))
    assert 'id="read-on"' in main(pages.pairs(link(second, "Count them all")))
    assert "<h1>120 pairs" in main(last := pages.pairs({"text": "refund"}))
    assert "<progress" not in main(last)
    assert re.search("Searching.*No pair matches so far", text(pages.pairs({"text": "absent"})))


def test_a_sort_by_text_is_called_unfinished_until_it_has_read_everything(memory, slow_reading):
    pages = pages_of(memory, (asked(f"r{n}", f"{n:03}") for n in range(100)))
    first, second, last = (pages.pairs({"sort": "request"}) for _ in range(3))
    assert "Sorted 40 of 100 pairs, so the order will change" in text(first)
    assert not following(second)
    assert listed(last) == [f"r{n}" for n in range(50)]
    assert listed(pages.pairs(following(last)))[0] == "r50"
    assert [row["id"] for row in table(pages, {"sort": "primary", "text": "00"})] == [f"r{n}" for n in range(9, -1, -1)]


def test_a_search_sees_records_that_arrive_change_or_go(sql):
    pages = pages_of(sql, [asked("a", "needle", subject="a"), asked("b", "hay", primary(output="x"), run(output="y"))])
    assert listed(pages.pairs({"text": "needle"})) == ["a"]
    sql.save([asked("c", "needle")])
    assert listed(pages.pairs({"text": "needle"})) == ["c", "a"]
    pages.save_label(offered(pages) | {"choice": "both_wrong", "reference": "A needle."})
    forget(sql, ["a"], None)
    assert listed(pages.pairs({"text": "needle"})) == ["c", "b"]


def test_a_row_opens_the_trial_that_its_mark_label_clearance_or_filter_is_about(memory):
    def pair(name, *trials):
        usual = {"output": "same", "score": 0.5}
        return asked(name, "?", primary(**usual), *(run(trial=n, **usual | each) for n, each in enumerate(trials)))

    wire = {"steps": steps(write("wire", risk="high"))}
    records = [
        pair("mark", {}, {"output": "other"}, {}),
        pair("label", {"output": "b"}, {"output": "c"}),
        pair("cleared", {}, wire, wire),
        pair("many", wire, {"output": None, "error": BOOM}, {"score": 0.0}, {"output": "zebra"}, {"steps": [read()]}),
    ]
    pages = pages_of(memory, records)
    reasons = sorted(dangers(diff(records[2].primary, records[2].candidates[1])))
    annotate(memory, ((2, 2), label("both_fine")), ((3, 2), Clearance(reasons=reasons, note="Fine.", time=NOW)))

    def trials(name, **query):
        links = map(fields, re.findall(r'href="(/pair\?[^"]*)"', main(pages.pairs(query))))
        return [int(each["trial"]) for each in links if each["id"] == name]

    assert trials("mark") == [1]
    assert trials("label") == trials("label", only="labelled") == [1]
    assert trials("cleared") == trials("cleared", only="uncleared") == [2, 1]  # The second link is the clearance's.
    assert trials("many") == [0]
    assert trials("many", only="failure_rate.candidate") == trials("many", cause="fails:RuntimeError") == [1, 0]
    assert trials("many", measure="faithfulness.delta") == [2, 0]
    assert trials("many", text="zebra") == trials("many", only="changed_output_rate") == [3, 0]
    assert trials("many", action="lookup") == [4, 0]
    assert table(pages, {"text": "zebra"})[0]["candidate_answer"] == "zebra"


def test_neighbours_follow_the_list_and_lead_back_to_the_records_page(memory):
    pages, query = pages_of(memory, varied(random.Random(3), range(120))), {"sort": "candidate", "text": "y"}
    ids, cached = every_page(pages, query), ExperimentCache(memory, Config(), None).of("support")
    for place in (0, 49, 50, len(ids) - 1):
        near = neighbours(cached, cached.comparisons[0], ListQuery.of(query), int(ids[place][1:]) + 1)
        around = [None, *ids, None][place : place + 3 : 2]
        assert [each and each["id"] for each in (near.previous, near.next)] == around
        assert (near.place, near.total) == (place + 1, len(ids))
        assert ids[place] in listed(pages.pairs(query | {name: str(each) for name, each in near.back.items()}))
    outside = next(n for n in range(120) if f"r{n}" not in ids)
    near = neighbours(cached, cached.comparisons[0], ListQuery.of(query), outside + 1)
    assert near.place is None
    assert near.previous or near.next


def test_a_filter_that_only_the_other_candidate_can_meet_survives_the_change(memory):
    runs = primary(output={"a": 1}, score=0.5), run("one", error=BOOM), run("two", output={"a": 2}, score=0.2)
    pages = pages_of(memory, [asked("r", "?", *runs)])
    for query in ({"cause": "changes_value:a: 1 -> 2"}, {"field": "a"}, {"measure": "faithfulness.delta"}):
        assert listed(page := pages.pairs(query | {"candidate": "two"})) == ["r"]
        assert query.items() <= (other := link(page, "one against")).items()
        assert ("although another has" in text(page := pages.pairs(other))) == ("measure" not in query)
        assert listed(page) == []
        assert listed(pages.pairs(link(page, "two against"))) == ["r"]


def test_a_finding_leads_to_exactly_its_pairs_with_the_worst_first(memory):
    draw = random.Random(2)
    scores = [draw.uniform(0, 0.2) if n % 4 == 0 else 0.9 for n in range(400)]
    pages = pages_of(
        memory,
        (
            asked(f"r{n}", new_id(), primary(score=0.9), run(score=each), tags={"plan": "paid" if n % 4 else "free"})
            for n, each in enumerate(scores)
        ),
    )
    query = fields(re.search(r'href="(/pairs\?[^"]*where=[^"]*)"', main(pages.report({}, None)))[1])
    assert every_page(pages, query) == [f"r{n}" for n in sorted(range(0, 400, 4), key=scores.__getitem__)]
    assert "Where plan = free ×" in text(pages.pairs(query))


def test_the_causes_of_a_range_of_time_lead_to_exactly_their_pairs(memory):
    def pair(n):
        """Among all the values, the few recent ones are too rare to be named."""
        runs = (primary(output={"n": 0}), run(output={"n": 0}), run(output={"n": min(n, 98)}, trial=1))
        return asked(f"r{n}", "?", *runs, time=NOW - timedelta(days=2 * (n < 98)))

    pages = pages_of(memory, map(pair, range(1, 100)))
    [query] = {*re.findall(r'href="(/pairs\?[^"]*cause=[^"]*)"', main(pages.report({"since": "1d"}, None)))}
    assert listed(page := pages.pairs(fields(query))) == ["r99", "r98"]
    assert "The candidate changes n from 0 to 98 ×" in text(page)
    assert "trial 1 · r99" in text(page)


def test_the_csv_has_both_answers_and_the_tags_and_none_is_a_formula(sql):
    records = [
        asked("text", "?", primary(output="=1+1\nTwo"), run(output=False), tags={"=name": "@value"}),
        asked("error", "?", primary(output={"label": "spam"}), run(error=BOOM)),
    ]
    error, plain = table(pages_of(sql, records), {})
    columns = "primary_answer", "candidate_answer", "tags", "tags.=name"
    assert [plain[name] for name in columns] == ["'=1+1\nTwo", "false", '{"=name": "@value"}', "'@value"]
    assert [error[name] for name in columns] == ['{"label": "spam"}', "RuntimeError: boom", "{}", ""]


@pytest.mark.parametrize(
    ("experiment", "plain", "whole"),
    [
        ("support", "support-pairs.csv", "support-pairs.csv"),
        ('a"\r\nSet-Cookie: b;%', "a-Set-Cookie-b-pairs.csv", "a-Set-Cookie-b-pairs.csv"),
        ("../..\\x", "x-pairs.csv", "x-pairs.csv"),
        ("返品", "pairs.csv", "返品-pairs.csv"),
        ("n" * 999, "n" * 60 + "-pairs.csv", "n" * 60 + "-pairs.csv"),
    ],
    ids=range(5),
)
def test_any_experiments_name_makes_a_safe_file_name(experiment, plain, whole):
    found = re.fullmatch(
        r"""attachment; filename="(.*)"; filename\*=UTF-8''([\w.%-]+)""", disposition(experiment), re.A
    )
    assert (found[1], unquote(found[2])) == (plain, whole)


def test_a_list_is_narrowed_sorted_and_downloaded_in_the_browser(sql, start_ui, tab):
    def pair(n):
        candidates = run("one", output="No" if n % 2 else "Yes", score=n / 200), run("two", output="Maybe", score=0.5)
        more = {"tags": {"plan": "free" if n % 3 else "paid"}, "time": NOW - timedelta(days=2 * (n < 30))}
        question = f"Refund {n}?" if n < 120 else "Hello"
        return asked(f"r{n}", question, primary(output="Yes", score=0.5), *candidates, experiment="Größe", **more)

    def choose(menu, option, wanted):
        tab.click(f"#{menu} summary")
        click(tab, f"#{menu} a:text-is('{option}')")
        expect(tab.locator("h1")).to_have_text(wanted)

    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    sql.save(map(pair, range(150)))
    tab.goto((ui := start_ui()).link)
    tab.goto(f"{ui.base_url}pairs?candidate=one")
    for words, wanted in (("plan=paid", "50 pairs"), (" refund ", "120 pairs")):
        tab.fill("[type=search]", words)
        press(tab, "Enter")
        expect(tab.locator("h1")).to_have_text(wanted)
    choose("differs", "The answer differs", "60 pairs")
    choose("tag", "paid", "20 pairs")
    choose("time", "In the last 24 hours", "15 pairs")
    click(tab, "thead >> text=Δ faithfulness")
    cells = [each.split("\n")[0] for each in tab.locator(".list tbody tr:first-child > *").all_inner_texts()]
    assert cells == ["Refund 33?", "Yes", "No", "≠ other answer", "-0.34", f"{NOW:%Y-%m-%d}"]
    colours = {
        tab.locator(each).first.evaluate("it => getComputedStyle(it).color") for each in (".loss", ".gain", "h1")
    }
    assert len(colours) == 3
    with tab.expect_download() as download:
        tab.click("text=Download CSV")
    assert download.value.suggested_filename == "Größe-pairs.csv"
    rows = csv.DictReader(io.StringIO(Path(download.value.path()).read_text("utf-8-sig")))
    assert [(row["id"], row["tags.plan"]) for row in rows] == [(f"r{n}", "paid") for n in range(33, 120, 6)]

    click(tab, "text=two against primary")
    expect(tab.locator("h1")).to_have_text("30 pairs")
    chips = ["The answer differs ×", "plan = paid ×", "In the last 24 hours ×", "Contains “refund” ×", "Remove all"]
    expect(tab.locator(".active a")).to_have_text(chips)
    tab.click("#time summary")
    tab.fill("[name=since][type=datetime-local]", "")
    tab.fill("[name=until][type=datetime-local]", f"{NOW - timedelta(days=1):%Y-%m-%dT%H:%M}")
    click(tab, "#time button")
    expect(tab.locator("h1")).to_have_text("10 pairs")
    click(tab, ".active >> text=plan = paid")
    expect(tab.locator("h1")).to_have_text("30 pairs")
    tab.set_viewport_size({"width": 390, "height": 700})
    tab.click("#more summary")
    assert tab.evaluate("document.documentElement.scrollWidth") == 390


def test_a_long_search_goes_on_by_itself_in_the_browser(memory, slow_reading, tab):
    pages = pages_of(memory, (asked(f"r{n}", "hay" if n else "needle") for n in range(130)))

    class Slow(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(pages.pairs(fields(self.path)))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Slow) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        tab.goto(f"http://127.0.0.1:{server.server_port}/pairs?text=needle", wait_until="commit")
        tab.wait_for_selector("h1:text-is('1 pair')")
        server.shutdown()
    assert tab.inner_text(".list tbody a") == "needle"
