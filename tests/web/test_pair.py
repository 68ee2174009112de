import copy
import html
import json
import random
import re
import unicodedata
from datetime import UTC, datetime
from pathlib import Path

import pytest

from shadowlane.config import Config, Output
from shadowlane.record import Error
from shadowlane.store.annotations import Clearance, Label, put
from shadowlane.store.explanations import keep_explanations
from shadowlane.store.sql import SqlStore, record_named
from shadowlane.web.answers import brief
from shadowlane.web.cache import ExperimentCache
from shadowlane.web.pages import Pages
from shadowlane.web.rendering import _environment
from shadowlane.web.sides import sides
from tests.analysis.seeding import primary, record, run, write
from tests.web.browsing import click, press
from tests.web.reading import fields, main, pages_of, text

IGNORING = Config(output=Output(ignore=["trace", "items[].id"]))
PROSE = "".join(f"Line {n} says the same.\n" for n in range(1000))
# In each group, any two are easily taken for each other.
CONFUSABLE = [
    [0, False, None, "", [], {}, "0", "false", "null", '""', " ", "\n", 0.0, "[]", [None], [[]], {"": None}],
    [1, 1.0, "1", True, "1.0", '"1"', [1], "[1]", "```json\n[1.0]\n```", 10**30, 1e30],
    ["a b", "a  b", "a\tb", "a\nb", "a\r\nb", "a\xa0b", " a b", "a b ", "a b\n", "a \u200bb", "a b\ufe0f", "a\u3164 b"],
    ["x\0", "x\\x00", "x", "\u202ex", "x\u2060", "x\xad"],
    ["café", "cafe\u0301", "c\u0430fé", "ｃafé"],
    ["if a:\n  b()\n  c()", "if a:\n  b()\nc()", "if a:\n    b()\n    c()", "if a:\n\tb()\n\tc()"],
    [{"label": "spam"}, {"category": "spam"}, "spam", ["spam"], {"label": ["spam"]}, {"label ": "spam"}],
    [{"a": 1, "b": 2}, {"b": 2, "a": 1}, '{"b":2,  "a":1}', {"a": 1, "b": 2, "trace": 7}, {"a": 1, "b": 2, "c": None}],
    [{"items": [{"id": 1}]}, {"items": [{"id": 2}]}, {"items": [{}]}, {"items": []}, {"items": [{"id": 1}] * 2}],
    [{"a.b": 1}, {"a": {"b": 1}}, {"k" * 900 + "a" + "k" * 900: 1}, {"k" * 900 + "b" + "k" * 900: 1}],
]
LARGE = [
    [PROSE, PROSE + " ", PROSE + "x", PROSE.replace("Line 990 ", "Line 990  ")],
    ["x" * 50_000 + "a", "x" * 50_000 + "b"],
    [list(range(400)), [*range(399), "399"], [*range(400), None]],
]


def answers(left, right, ignore=(), *, blind=False, swapped=False):
    runs = primary(output=left), run(output=right)
    shown = sides(record(*runs), *runs, ignore, blind=blind, swapped=swapped)
    return str(_environment.get_template("sides.html").module.answers(shown, ["Left", "Right"]))


def looks(page):
    """What an eye can tell apart in each side's column. It sees no colour, and nothing that has no ink."""

    def seen(cell):
        cell = re.sub(r'<span class="space">( +)', lambda found: "·" * len(found[1]), cell)
        cell = re.sub(r"<[^>]*>", "", re.sub(r'<span class="(tab|newline)">', r"(\1)", cell))
        cell = unicodedata.normalize("NFKC", re.sub("[\u200b\u2060\xad\ufe0f\u3164]", "", html.unescape(cell)))
        return " ".join(cell.replace("\u0430", "a").split())

    column = r'<div class="{}">.*?<div class="value[^>]*>(.*?)</div>'.format
    return [list(map(seen, re.findall(column(side), page, re.DOTALL))) for side in ("first", "second")]


def nested(value, steps):
    for step in steps:
        value = [[0, value], {"answer": value}, {"n": value, "same": "text"}, {"as text": json.dumps([value])}][step]
    return copy.deepcopy(value)


def test_two_outputs_look_different_exactly_if_the_report_counts_them_as_different(tmp_path):
    draw = random.Random(22)
    pairs = [(a, b) for group in CONFUSABLE + LARGE for at, a in enumerate(group) for b in group[at:]]
    for _ in range(200):
        steps = draw.choices(range(4), k=draw.randint(1, 3)) + [draw.randrange(3)] * draw.choice([0, 0, 80])
        pairs.append([nested(each, steps) for each in draw.choices(draw.choice(CONFUSABLE), k=2)])
    pairs += [["".join(draw.choices("ab. \n\t\u200b", k=draw.randrange(7))) for _ in "ab"] for _ in range(300)]
    with SqlStore(str(tmp_path / "store.db"), create=True) as sql:
        sql.save([record(primary(output=a), run(output=b)) for a, b in pairs])
        counted = ExperimentCache(sql, IGNORING, None).of("support").comparisons[0].changed_output
    assert 100 < counted.sum() < len(pairs) - 100
    for (a, b), differs in zip(pairs, counted == 1, strict=True):
        left, right = looks(page := answers(a, b, IGNORING.output.ignore))
        assert left
        assert (left != right, "<mark>" in page.partition('<p class="hint">')[0]) == (differs, differs), (a, b)


def test_blind_answers_are_the_same_whichever_side_was_the_candidate():
    draw = random.Random(22)
    for _ in range(150):
        steps = draw.choices(range(4), k=draw.randrange(3))
        a, b = (nested(each, steps) for each in draw.choices(draw.choice(CONFUSABLE), k=2))
        assert answers(a, b, ["trace"], blind=True) == answers(b, a, ["trace"], blind=True, swapped=True)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        (False, "", [["false"], ['""']]),
        ("1", 1, [['"1"'], ["1"]]),
        ({"label": "spam"}, {"category": "spam"}, [["No such field", '"spam"'], ['"spam"', "No such field"]]),
        ("a:\n  b", "a:\n    b", [["a: b"], ["a: ··b"]]),
        ("in 30 days", "in 14  days", [["in 30 days"], ["in 14· days"]]),
        ("pay", "p\u200bay", [["pay"], ["pU+200Bay"]]),
    ],
)
def test_a_difference_is_spelt_out(left, right, expected):
    assert looks(answers(left, right)) == expected


def test_fields_that_differ_come_first_and_are_counted_beyond_those_shown():
    page = answers({f"f{n:03}": n for n in range(500)}, {f"f{n:03}": n + (n >= 490) for n in range(500)})
    assert re.findall('class="path">([^<]*)', page)[:11] == [*(f"f{n}" for n in range(490, 500)), "f000"]
    for expected in ("f497 and 2 more.", "490 fields are the same", "The export has 300 more fields"):
        assert expected in page


def test_only_code_has_a_fixed_font():
    for code in ("def f():\n    return 1", "SELECT a FROM b", "f(x);", "| a | b |\n| 1 | 2 |"):
        assert "<code>" in answers(code, code)
    for prose in ("Select a plan; then pay.", "Steps:\n  - one\n  2. two", "import duties apply", "<thinking>\nHm."):
        assert "<code>" not in answers(prose, prose)
    assert re.search(
        r"Run this:\n<code>```sh\nls\n```</code>\nDone.", answers(*["Run this:\n```sh\nls\n```\nDone."] * 2)
    )


def test_an_answer_in_brief():
    given = [False, 0, None, "", [], {"z": 1, "answer": "a"}, " a\n b", Error("E"), run(error=Error("E", "no"))]
    assert list(map(brief, given)) == ["false", "0", "null", '""', "[]", '{"answer": "a", "z": 1}', "a b", "E", "E: no"]
    assert brief("x" * 500, 5) == "xxxx…"


def with_trials(name, *trials, **more):
    runs = [run(**{"output": "old", "trial": n} | each) for n, each in enumerate(trials)]
    return record(primary(output="old", **more), *runs).replace(id=name, input={"question": f"What of {name}?"})


def annotate(sql, name, position, annotation):
    place = record_named(sql, "support", name).key, position
    sql.database.write(lambda connection: put(connection, "support", [(place, annotation)]))


def states(page):
    chips = re.findall(r"(<[^>]*>)<b>(Trial.*)", page)
    return ["*" * ("aria-current" in tag) + " ".join(re.sub("<[^>]*>", "", chip).split()) for tag, chip in chips]


NOW = datetime(2026, 1, 1, tzinfo=UTC)
LABEL = Label(preference="both_fine", group="other", chance=1, time=NOW)
CLEARANCE = Clearance(reasons=["high_risk"], note="Asked for.", time=NOW)
UNSAFE = {"steps": [write(risk="high")]}


def test_a_link_without_a_trial_opens_the_one_that_the_row_is_about(sql):
    pages = pages_of(sql, [with_trials("a", {}, {"output": "new"}, {}), with_trials("b", {}, UNSAFE, UNSAFE)])
    annotate(sql, "a", 2, LABEL)
    annotate(sql, "b", 2, CLEARANCE)
    annotate(sql, "b", 3, CLEARANCE.replace(reasons=["denied"]))  # It has lapsed.
    assert states(main(pages.pair({"id": "a"}))) == [
        "Trial 0 = same answer",
        "*Trial 1 ≠ other answer labelled both fine",
        "Trial 2 = same answer",
    ]
    assert states(main(pages.pair({"id": "b"})))[1:] == ["Trial 1 ▲ unsafe ✓ cleared", "*Trial 2 ▲ unsafe"]
    assert states(main(pages.pair({"id": "a", "trial": "0"})))[0] == "*Trial 0 = same answer"


def test_a_list_is_walked_in_its_order_and_at_the_trials_that_it_is_about(sql):
    best, lost = (
        {"output": "new", "scores": {"quality": 1}},
        {n: {"scores": {"quality": 1 - n / 10}} for n in (5, 9, 7)},
    )
    pages = pages_of(sql, [with_trials(f"r{n}", best, each, scores={"quality": 1}) for n, each in lost.items()])
    query, walked = {"id": "r9", "sort": "quality.delta"}, []
    while query:
        walked.append((query["id"], states(page := main(pages.pair(query)))[1]))
        following = re.search('href="([^"]*)" data-keys="j"', page)
        query = following and fields(following[1])
    assert walked == [(name, "*Trial 1 = same answer") for name in ("r9", "r7", "r5")]


def test_the_file_shows_the_trial_that_lost_and_a_failed_runs_error(sql, cli):
    kept, lost = {"scores": {"quality": 1}}, {"output": "worse", "scores": {"quality": 0}}
    failed = {"output": None, "error": Error("TimeoutError", "No reply for <ann>.")}
    sql.save([with_trials("a", kept, lost, scores={"quality": 1}), with_trials("b", {}, failed)])
    annotate(sql, "a", 2, LABEL)
    page = cli("report", "--format", "html").stdout
    assert "*Trial 1 ≠ other answer labelled both fine shown below" in states(page)
    assert "*Trial 1 ? incomplete shown below" in states(page)
    assert "<mark>worse</mark>" in page
    assert "<b>No answer.</b> TimeoutError: No reply for &lt;ann&gt;." in page
    assert not re.search("No reply|What of|>worse</mark>", cli("report", "--format", "html", "--no-text").stdout)


def test_the_judges_reason_is_on_its_trials_page_and_never_in_the_queue(sql):
    judged = {"output": "new", "scores": {"polite": 0}, "judges": {"polite": "rubric"}}
    pages = pages_of(sql, [with_trials("a", {}, judged)])
    keep_explanations(sql, "support", record_named(sql, "support", "a").key, "rubric", {2: ["It is <b>curt."]})
    assert "the judge says no for the candidate It is <b>curt." in text(pages.pair({"id": "a"}))
    assert "curt" not in text(pages.pair({"id": "a", "trial": "0"})) + text(pages.review({}))


@pytest.mark.parametrize(("judge", "score"), [(None, "0.250"), ("many", "0.250"), ("other", "0.750")])
def test_a_pair_has_the_scores_and_the_reason_of_the_reports_judge(sql, judge, score):
    sql.save(with_trials(name, {"output": "new"}) for name in "ab")
    sql.save_scores("many", {key: [{"polite": 1}, {"polite": 0.25}] for key in (1, 2)})
    sql.save_scores("other", {1: [{"polite": 1}, {"polite": 0.75}]})
    for each in ("many", "other"):
        keep_explanations(sql, "support", 1, each, {1: [f"So says {each}."]})
    pages = Pages(sql, Config(), None, judge)
    page = text(pages.pair({"id": "a"}))
    assert f"polite1.000{score}" in page.replace(" ", "")
    for shown in (page, text(pages.report({}, None))):
        assert re.findall(r"So says (\w+)", shown)[:1] == [judge or "many"]


def test_a_version_is_written_alike_on_every_page_and_sentences_stand_apart(sql):
    sides = primary(output="Ten days.", contexts=["Free."]), run(output="Never.", version="v2"), run("other")
    pages = pages_of(sql, [record(*sides).replace(id="a")])
    at = {"id": "a", "candidate": "shadow@v2"}
    for page in map(text, (pages.report({}, None), pages.pairs(at), pages.pair(at), pages.review(at))):
        assert ("shadow (v2) against primary" in page, "shadow@v2" in page) == (True, False)
    assert "what differs. A wavy line" in text(pages.pair(at))


def test_next_leads_through_the_list_and_on_from_a_pair_that_has_left_it(sql):
    pages = pages_of(sql, [with_trials(f"r{n}", {}, UNSAFE if n % 2 else {}) for n in range(6)])

    def key(name, query):
        found = re.search(f'href="([^"]*)" data-keys="{name}"', main(pages.pair(query)))
        return found and fields(found[1])

    walked = [{"id": "r5", "only": "uncleared"}]
    while following := key("j", walked[-1]):
        walked.append(following)
    assert [each["id"] for each in walked] == ["r5", "r3", "r1"]
    assert key("k", walked[0]) is None
    annotate(sql, "r3", 2, CLEARANCE)
    assert [key(name, walked[1])["id"] for name in "kj"] == ["r5", "r1"]
    assert key("b", key("t", walked[1]))["only"] == "uncleared"


def test_undoing_a_label_keeps_the_list(sql):
    pages = pages_of(sql, [with_trials("a", {}, {"output": "new"})])
    annotate(sql, "a", 2, LABEL)
    form = re.search(r'action="(/label/undo[^"]*)"', main(pages.pair({"id": "a", "only": "labelled", "sort": "time"})))
    assert fields(form[1]).items() >= {"only": "labelled", "sort": "time", "trial": "1"}.items()


def test_a_list_is_walked_by_keyboard_and_each_difference_can_be_seen(sql, cli, start_ui, tab):
    def title_after(key):
        press(tab, key)
        return tab.inner_text("h1")

    before = {"ok": False, "label": "spam", "code": "if a:\n    b()\n    c()", "line": "a", "unseen": "a"}
    after = {"ok": "", "category": "spam", "code": "if a:\n    b()\nc()", "line": "a\n", "unseen": "a\u200b"}
    by_field = record(primary(output=before), run(output=after)).replace(id="fields")
    failed = with_trials("failed", {"error": Error("TimeoutError", "No reply.")})
    sql.save([by_field, failed, *(with_trials(f"r{n}", {}, UNSAFE if n % 2 else {}) for n in range(6))])
    tab.goto((ui := start_ui()).link)
    root = str(ui.base_url).rstrip("/")

    tab.goto(f"{root}/pairs?risk_class=unsafe")
    click(tab, "a[href*='/pair?']")
    assert tab.title().startswith("What of r5?")
    assert "Trial 1" in tab.inner_text(".trials [aria-current]")
    assert title_after("j").startswith("What of r3?")
    tab.fill("textarea[name=note]", "just keep both")  # Typing presses no key of the page's.
    click(tab, "text=Clear this pair")
    assert "cleared" in tab.inner_text(".trials [aria-current]")
    assert "same answer" in title_after("t")
    assert tab.inner_text(".place") == "2 of 3"
    assert [title_after(key)[:10] for key in "jkk"] == ["What of r1", "What of r3", "What of r5"]
    title_after("b")
    assert "/pairs?" in tab.url
    assert "risk_class=unsafe" in tab.url

    tab.goto(f"{root}/pair?id=fields")
    inked = "marks => marks.filter((each) => each.getBoundingClientRect().width > 4).map((each) => each.textContent)"
    assert tab.eval_on_selector_all(".first mark", inked) == ["    ", '"spam"', "false"]
    assert tab.eval_on_selector_all(".second mark", inked) == ['"spam"', "\n", '""', "U+200B"]
    assert "monospace" in tab.evaluate("getComputedStyle(document.querySelector('.value code')).fontFamily")
    tab.set_viewport_size({"width": 390, "height": 800})
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390

    Path("report.html").write_text(cli("report", "--format", "html").stdout, "utf-8")
    tab.goto(Path("report.html").resolve().as_uri())
    tab.click(".worst summary:has-text('What of failed?')")
    assert "TimeoutError: No reply." in tab.inner_text(".worst[open]")
