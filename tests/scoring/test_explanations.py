"""A judge's reason is text like any other: masked, redacted, encrypted and erased, in the cached reply too."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.store.explanations import explained
from shadowlane.store.sql import SqlStore
from tests.promises import on_disk
from tests.scoring.judged import configure, entries, in_sqlite, record
from tests.scoring.scripted import says
from tests.web.conftest import start_ui  # noqa: F401

KEY = "a-key-of-some-length"
SECRET = "sk-proj-" + "a1B2c3D4e5F6g7H8" * 3


def saying(server, reason):
    server.script = lambda call: says({"reason": reason, "verdict": "AB"[call.data["B"]["answer"] == "new"]})


def reasons(sql, experiment="faq"):
    return [text for stored in sql.bodies(experiment) for each in explained(sql, stored, 1) for text in each.sentences]


@in_sqlite
def test_the_pairs_page_shows_the_reason_as_text_and_the_blind_review_does_not(sql, server, pairwise, start_ui):  # noqa: F811
    sql.save([record(0, "old", "new", "third")])
    saying(server, "B says <b>zebra</b>.")
    pairwise()
    ui = start_ui()
    page = ui.get("/pair", params={"id": "0", "candidate": "side 1"}).text
    for part in ("B says &lt;b&gt;zebra&lt;/b&gt;.", "chose the candidate", "A is the primary", ">0.000<", ">1.000<"):
        assert part in page
    assert "preference.split" not in page
    page = ui.get("/pair", params={"id": "0", "candidate": "side 2"}).text
    assert ("changed with the order" in page, page.count("zebra"), page.count(">0.500<")) == (True, 2, 2)
    review = ui.get("/review").text
    assert "Which side did better?" in review
    assert "zebra" not in review
    assert "the judge" not in review


def test_a_reason_is_masked_and_bounded(sql, server, pairwise, location):
    sql.save([record(0, "old", "new")])
    saying(server, f"B has\n{SECRET} in it. " + "And more. " * 500)
    pairwise()
    [reason] = reasons(sql)
    assert (reason[:7], reason[-1], len(reason)) == ("B has [", "…", 801)
    assert SECRET[8:].encode() not in on_disk(location)


@in_sqlite
def test_a_reason_is_redacted_and_no_unredacted_reply_is_reused(sql, server, pairwise, location, monkeypatch):
    sql.save([record(0, "old", "new").replace(experiment=name, subject=name) for name in ("clear", "faq")])
    saying(server, "B helps ann@example.com.")
    pairwise("clear")
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", KEY)
    configure("[redact]")
    pairwise("faq")
    assert reasons(sql, "clear") == ["B helps ann@example.com."]
    assert reasons(sql)[0].endswith("@redacted.example.")


def test_a_redacted_experiment_gets_scores_and_no_reason_from_a_command_that_does_not_redact(
    make_shadow, server, pairwise, sql, location, monkeypatch
):
    with make_shadow(lambda q: "new", name="faq", store=location, redact=sl.Redactor(key=KEY)) as shadow:
        shadow.wrap(lambda q: "old")("Why?")
    saying(server, "B helps zebra at ann@example.com.")
    assert "reasons are not stored" in pairwise()
    assert (entries(sql)[1]["preference"], reasons(sql)) == (1, [])
    assert b"zebra" not in on_disk(location)
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", KEY)
    configure("[redact]")
    pairwise(model="other")
    assert b"zebra" in on_disk(location)
    assert b"ann@" not in on_disk(location)


@in_sqlite
def test_a_reason_that_cannot_be_redacted_is_not_stored(sql, server, pairwise, location):
    sql.save([record(0, "old", "new")])
    Path("broken_redaction.py").write_text("def redact(record):\n    raise KeyError\n")
    configure('[redact]\nfunction = "broken_redaction:redact"')
    saying(server, "zebra")
    pairwise()
    assert entries(sql)[1]["preference"] == 1
    assert b"zebra" not in on_disk(location)


@pytest.mark.parametrize("command", ["forget --subject ann", "purge --retention-days 1"])
def test_a_reason_is_erased_with_its_record(sql, server, pairwise, cli, location, command):
    sql.save([record(0, "old", "new").replace(subject="ann", time=datetime(2020, 1, 1, tzinfo=UTC))])
    saying(server, "zebra")
    pairwise()
    assert b"zebra" in on_disk(location)
    cli(*command.split())
    assert b"zebra" not in on_disk(location)


def test_a_reason_is_encrypted_and_outlasts_a_change_of_key(server, pairwise, cli, location, monkeypatch):
    with SqlStore(location, create=True) as sql:
        sql.save([record(0, "old", "new")])
    saying(server, "zebra")
    pairwise()
    for keys in (KEY, f"new-{KEY},{KEY}"):
        monkeypatch.setenv("SHADOWLANE_KEY", keys)
        cli("rekey")
    monkeypatch.setenv("SHADOWLANE_KEY", f"new-{KEY}")
    with SqlStore(location) as sql:
        sql.save([record(1, "old", "new")])
        assert "It will make no calls" in pairwise()
        assert reasons(sql) == ["zebra"] * 2
    assert b"zebra" not in on_disk(location)


@in_sqlite
def test_the_html_report_shows_the_reason_unless_text_is_left_out(sql, server, pairwise, cli):
    sql.save([record(0, "new", "old")])
    saying(server, "A says <b>zebra</b>.")
    pairwise()
    assert "A says &lt;b&gt;zebra" in cli("report", "--format", "html").stdout
    assert "zebra" not in cli("report", "--format", "html", "--no-text").stdout


def test_reasons_are_exported_with_everything_and_redacted_on_import(sql, server, pairwise, cli, monkeypatch):
    sql.save([record(0, "old", "new")])
    configure("[judges.grounded]")
    server.script = lambda call: says(
        {"reason": "ann@example.com", "verdict": "no" if call.task == "rubric" else "tie"}
    )
    pairwise()
    assert "ann@" not in cli("export").stdout
    exported = cli("export", "--all").stdout
    cli("import", "-", "--experiment", "copy", input=exported)
    assert reasons(sql, "copy") == reasons(sql) == ["ann@example.com"] * 3
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", KEY)
    configure("[redact]")
    cli("import", "-", "--experiment", "redacted", input=exported)
    assert [text.partition("@")[2] for text in reasons(sql, "redacted")] == ["redacted.example"] * 3
    redacted = cli("export", "redacted", "--all").stdout
    configure("")
    cli("import", "-", "--experiment", "restored", input=redacted)
    assert reasons(sql, "restored") == reasons(sql, "redacted")
    more = redacted.replace('"by_judge":{', '"by_judge":{"other":["bob@example.com"],')
    assert "a judge's explanation" in cli("import", "-", input=more, status=2).stderr
