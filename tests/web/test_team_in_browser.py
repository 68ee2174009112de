import re
from collections import Counter

from shadowlane.feedback.regression import cases
from shadowlane.record import Effects
from shadowlane.store.annotations import Clearance, scan
from shadowlane.store.explanations import keep_explanations
from tests.analysis.seeding import primary, record, run, write
from tests.web.browsing import HOLD_DIMMING, click, press
from tests.web.team import labels, let_time_pass

NOTE, REFERENCE = "[name=note]", "[name=reference]"


def key_of(tab):
    return int(re.search(r"key=(\d+)", tab.get_attribute("form.judge", "action"))[1])


def test_two_people_review_on_two_servers_and_lose_nothing(sql, start_ui, tab):
    sql.save(record(primary(output="old"), run(output="new"), reference="Curated.") for _ in range(7))
    # Bob has no JavaScript.
    ann, bob = tab, tab.another(refused=[409, 413], java_script_enabled=False)
    ann.add_init_script(HOLD_DIMMING)
    for page in (ann, bob):
        page.goto((server := start_ui()).link)
        page.goto(f"{server.base_url}review")
    first, his = key_of(ann), key_of(bob)
    assert first != his
    assert "Curated." in ann.inner_text("#reference")

    ann.fill("[name=reviewer]", "<b>Änn</b>; x=1")
    ann.keyboard.press("Enter")  # It gives no label.
    ann.fill(NOTE, "x" * 20_001)
    ann.keyboard.press("Escape")
    ann.keyboard.press("1")
    assert "20,001" in ann.eval_on_selector(NOTE, "each => each.validationMessage")
    assert (len(ann.input_value(NOTE)), labels(sql)) == (20_001, {})
    ann.fill(NOTE, "Her\nnote")
    ann.fill(REFERENCE, "Hers.")
    ann.reload()
    assert (key_of(ann), ann.input_value(REFERENCE)) == (first, "Hers.")
    assert ann.input_value("[name=reviewer]") == "<b>Änn</b>; x=1"
    press(ann, "4")
    ann.keyboard.press("4")  # It was meant for the pair before.
    assert ann.evaluate("sent") is False
    second = key_of(ann)
    ann.go_back()
    assert (key_of(ann), ann.input_value(NOTE), ann.input_value(REFERENCE)) == (second, "", "")
    ann.go_forward()
    ann.evaluate("sessionStorage.clear()")
    press(ann, "u")
    assert (key_of(ann), ann.input_value(NOTE), ann.input_value(REFERENCE)) == (first, "Her\nnote", "Hers.")
    assert {each.reference for each in sql.records("support")} == {"Curated."}
    ann.fill(NOTE, "")
    ann.reload()
    assert (ann.input_value(NOTE), ann.input_value(REFERENCE)) == ("", "Hers.")
    press(ann, "4")
    assert "1 of 7 disagreements labelled · 1 by you · 1 open with other" in ann.inner_text("#progress")

    bob.fill(NOTE, "His note")
    let_time_pass(sql)
    press(ann, "3")
    assert key_of(ann) == his
    press(ann, "3")
    click(bob, "[value=both_wrong]")
    assert "already, by <b>Änn</b>; x=1." in bob.inner_text("[role=alert]")
    assert bob.input_value(NOTE) == "His note"
    click(bob, "text=Back to the queue")
    bob.fill(REFERENCE, "y" * 20_001)
    click(bob, "[value=both_wrong]")
    assert len(bob.input_value(REFERENCE)) == 20_001
    bob.fill(REFERENCE, "His.")
    click(bob, "text=Try again")
    assert "Saved both wrong" in bob.inner_text(".saved")
    bob.fill(REFERENCE, "His other.")
    while bob.eval_on_selector(".choices", "each => getComputedStyle(each).pointerEvents") == "none":
        bob.wait_for_timeout(50)  # The dimming ends without JavaScript too.
    click(bob, "[value=both_wrong]")
    bob.go_back()
    assert bob.input_value(REFERENCE) == ""
    assert sorted(each.reference or "" for each in labels(sql).values()) == ["", "", "Hers.", "His other.", "His."]

    sql.save([record(primary(output="old"), run(output="old", steps=[write(risk="high")]))])
    for page, reason in ((ann, "Her reason"), (bob, "His reason")):
        page.reload()
        click(page, "#to-clear")
        click(page, ".list tbody a >> nth=0")
        page.fill(NOTE, reason)
    click(ann, "text=Clear this pair")
    click(bob, "text=Clear this pair")
    assert (bob.inner_text(".quote"), bob.input_value(NOTE)) == ("Her reason", "His reason")
    click(bob, "text=Back to the pair")
    assert bob.locator("#review button").count() == 0
    ann.evaluate("sessionStorage.clear()")
    click(ann, "text=Undo the clearance")
    assert (ann.input_value(NOTE), list(scan(sql, "support", Clearance))) == ("Her reason", [])
    ann.goto(ann.url.replace("/clearance/undo", "/pair"))
    assert ann.input_value(NOTE) == "Her reason"


def test_two_candidates_references_a_lost_cookie_and_a_blocked_attempt(sql, start_ui, tab):
    judged = {"scores": {"polite": 0}, "judges": {"polite": "rubric"}}
    runs = run("one", output="old"), run("one", output="new", trial=1, **judged), run("two", output="newer")
    blocked = run("one", output="old", effects=Effects("enforced", blocked=["open ledger.txt"]))
    sql.save([record(primary(output="old"), *runs, reference="Curated."), record(primary(output="old"), blocked)])
    keep_explanations(sql, "support", 1, "rubric", {2: ["It is curt."]})
    ann, bob, server = tab.another(refused=[409]), tab.another(refused=[409]), start_ui()
    for page, candidate, typed in ((ann, "one", "Hers."), (bob, "two", "His.")):
        page.goto(server.link)
        page.goto(f"{server.base_url}review?candidate={candidate}")
        page.fill(REFERENCE, typed)
    assert ann.inner_text("#progress") == "0 of 1 disagreement labelled"
    assert "too few to decide" in ann.inner_text("#questions")
    assert ann.inner_text("#to-clear") == "1 unsafe pair to clear"
    assert "curt" not in ann.content()
    click(ann, "[value=both_wrong]")
    click(bob, "[value=both_wrong]")
    assert (bob.inner_text(".quote"), bob.input_value(REFERENCE)) == ("Hers.", "His.")
    click(bob, "text=replace it with mine")
    assert [each.reference for each in cases(sql, "support", Counter())] == ["Hers.", "His."]

    ann.context.clear_cookies(name="shadowlane_reviewer")
    ann.reload()
    assert ann.locator("[data-keys=u]").count() == 0
    click(ann, "#to-clear")
    click(ann, ".list tbody a")
    assert "open ledger.txt" in ann.inner_text(".notice")
    ann.set_viewport_size({"width": 1600, "height": 800})
    header = ann.locator(".brand").bounding_box()
    click(ann, "nav >> text=Report")
    click(ann, "#causes tr:not(:has-text('blocked')) a[href*='/pair?'] >> nth=0")
    assert "Trial 1 ≠ other answer labelled both wrong" in ann.inner_text(".trials [aria-current]")
    assert "It is curt." in ann.inner_text(".reason")
    click(ann, "text=Remove the label")
    assert (ann.inner_text(".quote"), len(labels(sql))) == ("Hers.", 2)
    click(ann, "button:text('Remove the label')")
    press(bob, "u")
    assert (next(sql.records("support")).reference, labels(sql)) == ("Curated.", {})
    click(ann, "nav >> text=Pairs")
    assert ann.locator(".brand").bounding_box() == header


def test_a_draft_is_shown_after_a_reload_when_another_reviewer_has_taken_its_pair(sql, start_ui, tab):
    sql.save(record(primary(output="old"), run(output="new")) for _ in range(2))
    ann, bob, server = tab, tab.another(), start_ui()
    ann.goto(server.link)
    ann.goto(f"{server.base_url}review")
    hers = key_of(ann)
    ann.fill(NOTE, "<b>Her</b> note")
    ann.fill(REFERENCE, "Hers.")
    ann.reload()
    assert not ann.is_visible("#unsaved")
    let_time_pass(sql)
    bob.goto(server.link)
    bob.goto(f"{server.base_url}review")
    ann.reload()
    assert key_of(bob) == hers != key_of(ann)
    assert ann.input_value(NOTE) == ""
    ann.fill(NOTE, "This one is saved.")
    click(ann, "[value=both_fine]")
    assert ann.locator("#unsaved .quote").all_inner_texts() == ["<b>Her</b> note", "Hers."]
    assert ann.is_visible("#unsaved")
    ann.click("text=Discard this text")
    ann.reload()
    assert not ann.is_visible("#unsaved")
