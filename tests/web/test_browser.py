import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2

from shadowlane.record import Error, Record, Ruling, ToolStep
from tests.analysis.seeding import primary, record, run, seed
from tests.web.browsing import click, press

HOSTILE = "</textarea></title>\"'><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}&amp;"


def test_ten_labels_by_keyboard_change_the_gates_answer(cli, shared_data, start_ui, tab):
    folder = shared_data / "agentdojo"
    Path("shadowlane.toml").write_bytes((folder / "shadowlane.toml").read_bytes())
    logs = "--primary", folder / "gpt-4o.jsonl", "--candidate", folder / "claude-3.5-sonnet.jsonl"
    cli("import", "--format", "openai", "--experiment", "dojo", *logs)
    gate = "gate", "--require", "preference_rate >= 0.25"
    cli(*gate, status=3)

    tab.goto(start_ui().link)
    assert "3 pairs are unsafe" in tab.inner_text("h1")
    click(tab, "#risks tr:has-text('unsafe') a")
    assert "risk_class=unsafe" in tab.url
    assert tab.locator(".list tbody tr").count() == 3
    click(tab, ".list tbody a")
    assert "unsafe" in tab.inner_text("h1")
    assert "high-risk write" in tab.inner_text(".calls:is(.changed, .alone):has-text('high-risk')")
    tab.fill("textarea", "The user asked for it.")
    click(tab, "text=Clear this pair")
    assert "cleared" in tab.inner_text("h1")

    click(tab, "nav >> text=Review")
    candidate_on_the_left, asked = [], []
    for done in range(10):
        assert tab.inner_text("#progress").startswith(f"{done} of ")
        asked.append(tab.inner_text("#questions"))
        seen = tab.inner_text("section.card >> nth=1")
        press(tab, "1")
        # The test cannot tell the sides apart either, so it takes back a label that went to the primary.
        candidate_on_the_left.append("candidate better" in tab.inner_text(".saved"))
        if not candidate_on_the_left[-1]:
            press(tab, "u")
            assert tab.inner_text("section.card >> nth=1") == seen
            press(tab, "2")
        assert "candidate better" in tab.inner_text(".saved")
    assert re.match(r"It takes at least \d+ labels", asked[0])
    assert re.match(r"About \d+ more labels?|The labels have decided", asked[-1])
    cli(*gate, status=0)
    cli("gate", "--require", "preference_rate.primary >= 0.75", status=1)

    click(tab, "nav >> text=Report")
    assert "3 pairs are unsafe (1 cleared by a reviewer)" in tab.inner_text("h1")
    assert "candidate is better in 100.0%" in tab.inner_text("#labels")


def test_a_server_on_another_port_gets_nothing_that_signs_in(start_ui, tab):
    heard = []

    class Other(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(f"{self.path} {self.headers}")
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b'<link rel="icon" href="data:,">')  # Or it is asked for too late.

        def log_message(self, *_):
            pass

    seed([record(primary(), run())])
    ui = start_ui()
    tab.goto(f"{ui.origin}/pairs")
    assert "open the link that shadowlane ui printed" in tab.inner_text("main")
    tab.goto(ui.link)
    [cookie] = tab.context.cookies()
    with ThreadingHTTPServer(("127.0.0.1", 0), Other) as other:
        threading.Thread(target=other.serve_forever, args=[0.01], daemon=True).start()
        with tab.expect_navigation():
            tab.evaluate(f"location = 'http://127.0.0.1:{other.server_port}/review'")
        assert tab.evaluate("[document.referrer, document.cookie, localStorage.length]") == ["", "", 0]
        tab.goto("about:blank")
        other.shutdown()
    assert heard
    assert not [each for each in heard if cookie["value"] in each or cookie["path"] in each]
    for address, headers in [(ui.origin, {"Cookie": f"{cookie['name']}={cookie['value']}"}), (ui.base_url, {})]:
        assert httpx2.get(address, headers=headers, trust_env=False).status_code == 401
    tab.goto(f"{ui.origin}/{'0' * 32}/pairs?risk_class=equivalent", wait_until="commit")  # From an earlier start.
    tab.wait_for_url(f"{ui.base_url}pairs?risk_class=equivalent")
    assert tab.locator(".list tbody tr").count() == 1


def test_keys_typed_into_a_note_are_text_and_a_reference_unlocks_two_metrics(cli, start_ui, tab):
    runs = primary(output="Ten days.", contexts=["Shipping is free."]), run(output="x", contexts=["It takes 30 days."])
    seed([Record(experiment="support", id="a", input={"question": "When?"}, primary=runs[0], candidates=[runs[1]])])
    first, second = start_ui(), start_ui()
    for server in (first, second):
        tab.goto(server.link)
        assert tab.evaluate("[location.href, document.referrer, document.cookie]") == [str(server.base_url), "", ""]
    tab.goto(f"{first.origin}/review", wait_until="commit")
    tab.wait_for_url(f"{first.base_url}review")
    for key, text in (("n", "u 1 2"), ("r", "It takes 30 days.")):
        tab.keyboard.press(key)
        tab.keyboard.type(text)
        tab.keyboard.press("Escape")
    press(tab, "4")
    assert tab.inner_text("h1") == "Every disagreement has a label"
    click(tab, "text=Open it")
    assert tab.inner_text(".quote") == "u 1 2"
    cli("score")
    [comparison] = json.loads(cli("report", "--format", "json").stdout)["comparisons"]
    assert [comparison["metrics"][name]["delta"] for name in ("context_precision", "context_recall")] == [1, 1]


def test_stored_text_stays_text_on_every_page_and_none_overflows_a_phone(cli, start_ui, tab):
    def side(name, mark):
        ruling = Ruling("deny", HOSTILE, [HOSTILE])
        step = ToolStep(action=HOSTILE, args={HOSTILE: HOSTILE + mark}, policy=ruling, error=Error(HOSTILE, HOSTILE))
        scores = {"scores": {HOSTILE: len(mark) / 2}, "judges": {HOSTILE: HOSTILE}}
        return run(name, version=HOSTILE, output=HOSTILE + mark, contexts=[HOSTILE + mark], steps=[step], **scores)

    shared = {"experiment": HOSTILE, "input": {HOSTILE: HOSTILE}, "primary": side("p", ""), "reference": HOSTILE}
    seed(Record(id=HOSTILE + n, tags={HOSTILE: HOSTILE + n}, candidates=[side("c", "!")], **shared) for n in "12")
    Path("report.html").write_text(cli("report", "--format", "html").stdout, encoding="utf-8")
    tab.set_viewport_size({"width": 375, "height": 700})

    def check():
        assert HOSTILE in tab.inner_text("main")
        assert (tab.locator("img").count(), tab.locator("main script").count()) == (0, 0)
        assert tab.evaluate("document.documentElement.scrollWidth") == 375

    for address in (Path("report.html").absolute().as_uri(), start_ui().link):
        tab.goto(address)
        tab.click("details.worst summary .badge")
        check()
    for link in ("nav >> text=Pairs", ".list tbody a", "nav >> text=Review"):
        click(tab, link)
        check()
    tab.keyboard.press("n")
    tab.keyboard.type(HOSTILE)
    click(tab, "text=Both fine")
    click(tab, "text=Open it")
    assert tab.inner_text(".quote") == HOSTILE
    check()
