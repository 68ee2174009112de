import re
from collections import Counter

import hypothesis
import pytest
from hypothesis import strategies as st

from shadowlane.config import Config, Redaction
from shadowlane.errors import ShadowlaneError
from shadowlane.record import Effects, Error, Ruling
from shadowlane.store.annotations import Clearance, Label, scan
from shadowlane.store.erasure import forget
from shadowlane.store.sql import SqlStore
from shadowlane.web import review
from shadowlane.web.rendering import render
from shadowlane.web.review_forms import LIMITS
from shadowlane.web.reviewers import Browser
from shadowlane.web.sides import sides
from shadowlane.web.texts import marked
from tests.analysis.seeding import BOOM, primary, read, record, run, steps, write
from tests.web.reading import fields, main, offered, pages_of, text


def differing(count, **more):
    return [record(primary(output="old"), run(output="new"), **more) for _ in range(count)]


def unsafe():
    return record(primary(output="old"), run(output="new", steps=[write(risk="high")]))


def labels(sql):
    return {key: label for (key, _), label in scan(sql, "support", Label)}


def test_the_queue_offers_unsafe_pairs_then_the_others_in_a_random_order_with_shuffled_sides(sql):
    agreeing = [record(primary(output="same"), run(output="same")), record(primary(), run(error=BOOM))]
    pages = pages_of(sql, [*differing(40), unsafe(), unsafe(), *agreeing])
    order, lefts = [], Counter()
    while form := offered(pages):
        left = re.search(r"Left (old|new) Right", text(pages.review({})))[1]
        saved = pages.save_label(form | {"choice": "left_better"})
        assert f"candidate was on the {'left' if left == 'new' else 'right'}" in text(pages.review(fields(saved)))
        assert labels(sql)[int(form["key"])].preference == ("primary_better" if left == "old" else "candidate_better")
        order.append(int(form["key"]))
        lefts[left] += 1
    assert sorted(order[:2]) == [41, 42]
    assert order[2:] != sorted(order[2:]) == list(range(1, 41))
    assert len(lefts) == 2
    assert [labels(sql)[key].chance for key in order] == [1, 1, *(n / 40 for n in range(1, 41))]


@pytest.mark.parametrize("same_records", [False, True])
def test_a_form_from_before_the_store_was_replaced_labels_nothing(same_records):
    """Another store has another secret, and so may have the sides of the same record the other way round."""
    records = differing(1)
    with SqlStore("old.db", create=True) as old, SqlStore("new.db", create=True) as new:
        form = offered(pages_of(old, records)) | {"choice": "left_better"}
        pages = pages_of(new, records if same_records else differing(1))
        with pytest.raises(ShadowlaneError, match="replaced"):
            pages.save_label(form)
        assert labels(new) == {}


def test_a_second_reviewer_does_not_overwrite_a_label_and_an_erased_record_takes_none(sql):
    pages = pages_of(sql, differing(3, subject="ann"))
    pages.save_label((form := offered(pages)) | {"choice": "both_fine"})
    with pytest.raises(ShadowlaneError, match="has a label already"):
        pages.save_label(form | {"choice": "both_wrong"})
    assert [label.preference for label in labels(sql).values()] == ["both_fine"]
    form = offered(pages)
    forget(sql, ["ann"], None)
    with pytest.raises(ShadowlaneError, match=r"nothing was saved|No pairs"):
        pages.save_label(form | {"choice": "both_fine"})
    assert labels(sql) == {}


@pytest.mark.parametrize("earlier", [None, "An older one."])
def test_undo_puts_back_the_reference_and_typed_text_is_redacted(sql, monkeypatch, earlier):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "k" * 32)
    pages = pages_of(sql, [only := differing(1, reference=earlier)[0]], Config(redact=Redaction()))
    pages.save_label(offered(pages) | {"choice": "both_wrong", "note": "Ask a@b.org", "reference": "Mail a@b.org"})
    [stored] = sql.records("support")
    assert (stored.reference[:5], labels(sql)[1].note[:4]) == ("Mail ", "Ask ")
    assert "a@b.org" not in repr([stored, labels(sql)])
    pages.undo_label({"id": only.id})
    assert (next(sql.records("support")).reference, labels(sql)) == (earlier, {})


def test_only_an_unsafe_pair_is_cleared_and_only_with_a_reason(sql):
    pages = pages_of(sql, records := [unsafe(), *differing(1)])
    for each, note, message in ((records[0], " ", "Say why"), (records[1], "fine", "not unsafe")):
        with pytest.raises(ShadowlaneError, match=message):
            pages.clear({"id": each.id, "note": note})
    pages.clear({"id": records[0].id, "note": "Asked for."})
    assert [each.reasons for _, each in scan(sql, "support", Clearance)] == [["high_risk"]]
    pages.undo_clearance({"id": records[0].id})
    assert not list(scan(sql, "support", Clearance))


def blind(first, second, swapped):
    shown = sides(record(first, second), first, second, blind=True, swapped=swapped)
    form = {"query": {"seal": ""}, "offer": {"note": None, "reference": None}, "reference": None}
    progress = {"labelled": {}, "sizes": {}, "yours": 0, "with_others": 0, "to_clear": 0, "questions": []}
    reviewer = {"browser": Browser(""), "limits": LIMITS, "follows_a_label": False}
    values = {"live": True, "at": {"experiment": "e"}, "cached": {"comparisons": []}, "columns": None, "saved": None}
    return main(render("review", sides=shown, form=form, **progress, **reviewer, **values))


def test_a_blind_page_is_the_same_whichever_side_was_the_candidate():
    def as_primary(amount):
        calls = steps(read(), write(amount=amount, ruling="allow"), write("email"))
        done = [each.replace(source="executed", result="ok", approved=True) for each in calls]
        return primary(output="Done.", steps=done, contexts=["policy"], latency_ms=5)

    def as_candidate(amount):
        looked, wrote = steps(read().replace(source="recorded", result="ok"), write(amount=amount, ruling="allow"))
        return run(stopped="new_write", steps=[looked, wrote], effects=Effects("enforced"))

    page = blind(as_primary(1), as_candidate(2), swapped=False)
    assert page == blind(as_primary(2), as_candidate(1), swapped=True)
    assert not re.search("primary|candidate|shadow|Done", page, re.IGNORECASE)


def test_a_ruling_that_only_one_side_has_is_not_shown_blind():
    ruled, bare = [write(amount=1, ruling="allow")], [write(amount=2)]
    assert "Policy" in blind(primary(steps=ruled), run(steps=ruled), swapped=False)
    assert "Policy" not in blind(primary(steps=ruled), run(steps=bare), swapped=False)


def test_a_pair_shows_words_contexts_claims_and_calls_that_differ(sql):
    candidate = run(
        output="Refunds take 30 days. Shipping costs 99 dollars.",
        contexts=["Returns are free.", "Refunds take 30 days."],
        steps=steps(write(amount=900, order="A1").replace(policy=Ruling("deny", "v1", ["over_limit"]))),
    )
    by_primary = primary(
        output="Refunds take 30 days.",
        contexts=["Refunds take 30 days."],
        steps=steps(write(amount=90, order="A1", ruling="allow")),
    )
    page = pages_of(sql, [only := record(by_primary, candidate)]).pair({"id": only.id})
    assert re.findall("<mark>([^<]*)</mark>", main(page))[:3] == ["90", "900", "Shipping costs 99 dollars."]
    assert re.findall("<u title[^>]*><mark>([^<]*)", main(page)) == ["Shipping costs 99 dollars."]
    for expected in ("Changed: amount", "deny over_limit", "Shared · rank 1 and 2", "Candidate only · rank 1 Returns"):
        assert expected in text(page)


@hypothesis.given(*[st.text("ab 中,\n", max_size=30)] * 2)
def test_a_diff_loses_no_text_and_what_it_leaves_unmarked_is_shared(left, right):
    both = [side.pieces for side in marked((left, right))]
    assert ["".join(piece.text for piece in side) for side in both] == [left, right]
    unmarked = ["".join("".join(piece.text for piece in side if not piece.changed).split()) for side in both]
    assert unmarked[0] == unmarked[1]


def test_a_pairs_page_shows_the_reply_that_was_cut_off(sql):
    cut_off = run(output="Refunds <b>take", error=Error("CutOffReply", "It reached the limit."))
    pages = pages_of(sql, [record(primary(output="a"), cut_off).replace(id="r")])
    assert "It reached the limit. What it returned" in (shown := text(pages.pair({"id": "r"})))
    assert "Refunds <b>take" in shown


def test_the_labels_needed_are_worked_out_again_only_after_a_change(sql, monkeypatch):
    asked, real = [], review.questions
    monkeypatch.setattr(review, "questions", lambda data: asked.append(data) or real(data))
    pages = pages_of(sql, differing(30))
    form = offered(pages)
    pages.review({})  # The first page's draw was a change.
    before = len(asked)
    assert "0 of 30" in text(pages.review({}))
    assert len(asked) == before
    pages.save_label(form | {"choice": "both_fine"})
    assert "1 of 30" in text(pages.review({}))
    assert len(asked) == before + 1


@pytest.mark.parametrize(("answer", "badge"), [("old", "≈ benign change"), ("new", "≠ benign change, other answer")])
def test_a_benign_change_says_whether_the_answer_differs_too(sql, answer, badge):
    pages = pages_of(sql, [found := record(primary(output="old"), run(output=answer, steps=steps(read())))])
    for page in (pages.pairs({}), pages.pair({"id": found.id}), pages.report({}, None)):
        assert badge in text(page)
        assert ("change, other answer" in text(page)) == (answer == "new")
