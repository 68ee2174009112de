import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from itertools import permutations
from pathlib import Path

import httpx2
import pytest
import sqlalchemy as sa

from shadowlane.config import Config, Redaction
from shadowlane.feedback.references import add_references
from shadowlane.feedback.regression import cases
from shadowlane.privacy.redactor import Redactor
from shadowlane.record import Effects
from shadowlane.store.annotations import Clearance, Label, put, scan
from shadowlane.store.erasure import forget
from shadowlane.store.schema import format_version
from shadowlane.store.sql import SqlStore
from shadowlane.web.pages import Pages
from shadowlane.web.review_work import ClashError
from shadowlane.web.reviewers import Browser
from tests.analysis.reviewing import NOW, clearance, invoke, label
from tests.analysis.seeding import STORE, primary, record, run, seed, write
from tests.web.reading import fields, main, offered, pages_of, text
from tests.web.team import ANN, BOB, CAT, by, differing, labels, let_time_pass

FINE = {"choice": "both_fine"}


def unsafe(**more):
    return record(primary(output="old"), run(output="new", steps=[write(risk="high")], **more))


def action(page, path):
    return unescape(re.search(rf'action="(?:/[0-9a-f]{{32}})?({path}\?[^"]*)"', page)[1])


def boxes(page):
    return {name: unescape(text) for name, text in re.findall(r'(?s)<textarea name="(\w+)"[^>]*>\n(.*?)</text', page)}


def test_reviewers_on_two_servers_label_every_pair_once_and_never_clash(sql, location):
    sql.save(differing(24))

    def review(browser):
        with SqlStore(location) as own, by(browser):
            pages, keys = pages_of(own), []
            while form := offered(pages):
                pages.save_label(form | FINE)
                keys.append(int(form["key"]))
            return keys

    with ThreadPoolExecutor(3) as pool:
        done = dict(zip(("Ann", "Bob", "Cat"), pool.map(review, (ANN, BOB, CAT)), strict=True))
    assert sorted(key for keys in done.values() for key in keys) == list(range(1, 25))
    assert all(key in done[each.reviewer.name] for (key, _), each in labels(sql).items())


def test_a_pair_stays_with_its_reviewer_and_one_that_was_left_comes_back_first(sql):
    pages = pages_of(sql, differing(3))
    with by(ANN):
        hard = offered(pages)
        sql.save([unsafe()])  # It is ahead in the order.
        let_time_pass(sql)
        assert offered(pages) == hard
    with by(BOB):
        form = offered(pages)
        assert form != hard
        assert "1 open with other reviewers" in text(pages.review({}))
        pages.save_label(form | FINE)
        let_time_pass(sql)
        assert offered(pages) == hard
    with by(ANN):
        for _ in range(2):
            pages.take_over({})  # It takes nothing while there is another pair.
            form = offered(pages)
            assert form != hard
            pages.save_label(form | FINE)
        assert "Other reviewers have the last pairs open" in text(pages.review({}))
        pages.take_over({})
        for _ in range(2):  # A form that is sent twice is no clash.
            pages.save_label(hard | FINE | {"note": "Hers."})
    with by(BOB), pytest.raises(ClashError, match="already, by Ann") as clash:
        pages.save_label(hard | FINE | {"note": "His."})
    assert clash.value.theirs == {"Note": "Hers."}


def test_undo_removes_only_ones_own_and_asks_before_work_that_names_nobody(sql):
    pages = pages_of(sql, [only := unsafe()])
    here = {"id": only.id}
    with by(ANN):
        saved = pages.save_label(offered(pages) | FINE | {"note": "Hers."})
        pages.clear(here | {"note": "Asked for."})
    for undo, kind, old in (
        (pages.undo_label, Label, label("both_fine")),
        (pages.undo_clearance, Clearance, clearance()),
    ):
        with by(BOB):
            assert not re.search("Undo|Remove", text(pages.pair(here)) + text(pages.review(fields(saved))))
            with pytest.raises(ClashError, match="by Ann, and only they") as clash:
                undo(here)
        assert clash.value.way_on is None
        with by(Browser("her other laptop", "Ann")), pytest.raises(ClashError, match="in another browser"):
            undo(here)
        with by(ANN):
            undo(here)
        assert not list(scan(sql, "support", kind))
        sql.database.write(lambda connection, old=old: put(connection, "support", [((1, 1), old)]))
        with pytest.raises(ClashError, match="unknown reviewer") as clash:
            undo(here | {"seen": "something else"})
        undo(here | {"seen": clash.value.way_on[1]})
        assert not list(scan(sql, "support", kind))


def test_a_clearance_replaces_only_a_lapsed_one_that_was_shown(sql):
    pages = pages_of(sql, [only := unsafe(effects=Effects("enforced", blocked=["connect"]))])
    stale = fields(action(main(pages.pair({"id": only.id})), "/clearance"))
    sql.database.write(lambda connection: put(connection, "support", [((1, 1), clearance("By phone."))]))
    with pytest.raises(ClashError, match="lapsed") as clash:
        pages.clear(stale | {"note": "Both are fine."})
    assert clash.value.theirs == {"Reason": "By phone."}
    page = pages.pair({"id": only.id})
    assert "By phone." in text(page)
    with by(ANN):
        pages.clear(fields(action(main(page), "/clearance")) | {"note": "Both are fine."})
    with by(BOB), pytest.raises(ClashError, match="cleared already, by Ann"):
        pages.clear(stale | {"note": "Mine."})
    assert [each.note for _, each in scan(sql, "support", Clearance)] == ["Both are fine."]


@pytest.mark.parametrize(("curated", "typed"), [("Curated.\n", "ABC"), (None, "ABA"), ("A", "AAB")])
def test_each_label_keeps_its_reference_and_undoing_in_any_order_restores_the_original(curated, typed):
    only = record(primary(output="old"), *(run(name, output="new") for name in "abc"), reference=curated)
    with SqlStore(STORE, create=True) as sql:
        pages = pages_of(sql, [only])
        for order in permutations("abc"):
            left = dict(zip("abc", typed, strict=True))
            for name, reference in left.items():
                form = fields(action(main(pages.review({"candidate": name})), "/label"))
                pages.save_label(form | {"choice": "both_wrong", "reference": reference})
            for name in order:
                assert {each.id.split("/")[1]: each.reference for each in cases(sql, "support", Counter())} == left
                assert next(sql.records("support")).reference == list(left.values())[-1]
                pages.undo_label({"id": only.id, "candidate": name})
                del left[name]
            assert next(sql.records("support")).reference == curated


def test_a_reference_that_came_after_the_page_is_shown_before_it_is_replaced_and_a_file_says_what_it_replaces(sql):
    pages = pages_of(sql, [only := differing(1)[0]])
    form = offered(pages) | {"choice": "both_wrong", "reference": "Typed."}
    Path("answers.csv").write_text(f"id,reference\n{only.id},Curated.\n")
    assert not add_references(sql, "support", "answers.csv").replaced
    with pytest.raises(ClashError, match="did not show") as clash:
        pages.save_label(form)
    assert (clash.value.theirs, labels(sql)) == ({"Reference answer": "Curated."}, {})
    pages.save_label(form | {"seen": clash.value.way_on[1]})
    assert "Typed. It replaced Curated." in text(pages.pair({"id": only.id}))
    Path("answers.csv").write_text(f"id,reference\n{only.id},Corrected.\n")
    assert only.id in "".join(add_references(sql, "support", "answers.csv").messages())
    assert [each.reference for each in cases(sql, "support", Counter())] == ["Corrected."]
    pages.undo_label({"id": only.id})
    assert next(sql.records("support")).reference == "Corrected."


def test_two_references_that_a_release_stored_export_and_undo():
    only = record(primary(output="old"), run("a", output="new"), run("b", output="new"), reference="B")
    first = label("both_wrong").replace(reference="A", replaced_reference="Curated.")
    second = first.replace(reference="B", replaced_reference="A", time=NOW.replace(year=NOW.year + 1))
    with SqlStore(STORE, create=True) as sql:
        pages = pages_of(sql, [only])
        sql.database.write(lambda connection: put(connection, "support", [((1, 1), first), ((1, 2), second)]))
        assert [each.reference for each in cases(sql, "support", Counter())] == ["A", "B"]
        for name in "ab":
            with pytest.raises(ClashError) as clash:
                pages.undo_label(here := {"id": only.id, "candidate": name})
            pages.undo_label(here | {"seen": clash.value.way_on[1]})
        assert next(sql.records("support")).reference == "Curated."


def test_opening_the_queue_does_not_upgrade_a_store_under_an_older_service(sql, location):
    sql.save(differing(1))
    sql.database.write(lambda connection: connection.execute(sa.update(format_version).values(version=2)))
    with SqlStore(location) as own:
        assert offered(Pages(own, Config(), None, None))
        assert own.database.scalar(sa.select(format_version.c.version)) == 2


def test_every_refusal_gives_the_text_back(start_ui):
    seed([*differing(1, subject="ann"), *differing(1, subject="bob")])
    client, note = start_ui(), "\n</textarea> \x1b one\r\ntwo"
    form = action(client.get("/review").text, "/label")

    def refused(status, message, to=form, sender=client, **more):
        reply = sender.post(to, data=(sent := FINE | {"note": note, "reference": "Thirty days."} | more))
        assert (reply.status_code, boxes(reply.text)) == (status, {name: sent[name] for name in ("note", "reference")})
        assert message in text(reply.content)
        return reply.text

    again = action(refused(413, "has 20,001 characters", reference="😀" * 20_001), "/label")
    refused(413, "has 2,000,000 characters", note="x" * 2_000_000)
    refused(413, "up to 60", reviewer="n" * 61)
    reply = client.post(form, data=FINE | {"note": "x" * 9_000_000})
    assert (reply.status_code, "up to 20,000 characters" in reply.text) == (413, True)
    with httpx2.Client(base_url=client.base_url, headers=client.headers, trust_env=False) as signed_out:
        refused(401, "not signed in", sender=signed_out)
    longest = "😀\r\n" * 9_999 + "ab"
    reply = client.post(again, data=FINE | {"note": longest})
    assert "Saved both fine" in text(reply.content)
    refused(409, "has a label already, by you")
    with SqlStore(STORE) as sql:
        [((key, _), stored)] = labels(sql).items()
        assert stored.note == longest.replace("\r", "")
        forget(sql, ["bob" if key == 1 else "ann"], None)
        refused(409, "erased", action(reply.text, "/label"))
        sql.save([Redactor(key="k")(differing(1)[0])])
    refused(400, "is redacted")
    for each in Path().glob(f"{STORE}*"):
        each.unlink()
    refused(400, "No store")
    seed(differing(2))
    refused(409, "replaced")


def test_a_name_is_in_the_export_and_the_decision_and_in_no_file_without_text():
    with SqlStore(STORE, create=True) as sql, by(Browser("secret", "Ann Example")):
        pages = pages_of(sql, [only := unsafe()])
        pages.save_label(offered(pages) | FINE)
        pages.clear({"id": only.id, "note": "Asked for."})
    exported = invoke("export", "--all").stdout
    assert (exported.count("Ann Example"), exported.count('"secret')) == (2, 0)
    invoke("gate", "--require", "unsafe_rate.uncleared <= 1% # why", "--decision", "decision.json")
    assert json.loads(Path("decision.json").read_text())["comparisons"][0]["clearances"][0]["reviewer"] == "Ann Example"
    for command in ("export --regression", "report --format json", "report --format html --no-text"):
        printed = invoke(*command.split()).stdout
        assert printed
        assert "Ann Example" not in printed


def test_a_name_is_redacted_or_else_left_out_of_a_redacted_experiment(monkeypatch):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "k" * 32)
    with SqlStore(STORE, create=True) as sql, by(Browser("secret", "ann@example.org")):
        sql.save(map(Redactor(), differing(2)))
        for config in (Config(), Config(redact=Redaction())):
            pages = Pages(sql, config, None, None)
            pages.save_label(offered(pages) | FINE)
        without, redacted = (each.reviewer.name for each in sorted(labels(sql).values(), key=lambda each: each.time))
    assert without is None
    assert redacted not in (None, "ann@example.org")


def test_the_queue_says_how_many_labels_would_decide_and_is_about_right():
    with SqlStore(STORE, create=True) as sql:
        pages, said = pages_of(sql, differing(200)), []
        while "have decided" not in (page := text(pages.review({}))):
            said.append(re.search(r"(?:About|at least) (\d+) (?:more )?label", page))
            for_candidate = len(said) % 6 != 3
            choice = "left_better" if ("Left new" in page) == for_candidate else "right_better"
            pages.save_label(offered(pages) | {"choice": choice})
    assert "at least" in said[0][0]
    assert int(said[0][1]) <= len(said)
    assert 12 + int(said[12][1]) == pytest.approx(len(said), rel=0.3)
    assert f"{len(said)} of 200 disagreements labelled · {len(said)} by you" in page
