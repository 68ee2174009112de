"""Redaction and retention that a user has set up hold for every writer."""

import json
import sys
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.store.erasure import retention
from shadowlane.store.sql import SqlStore
from tests.analysis.seeding import primary, record, run
from tests.promises import assert_adds_up, on_disk
from tests.web.reading import offered, pages_of

STORE, EMAIL = "shadowlane.db", "anna@example.com"
CONFIG = Path("shadowlane.toml")


def ask(shadow):
    with shadow:
        assert shadow.wrap(lambda question: sl.tag(subject="u1") or "primary")(f"Mail {EMAIL}") == "primary"


def test_a_shadow_takes_redaction_and_retention_from_the_file_unless_it_is_given_them(make_shadow, monkeypatch, store):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "k" * 32)
    CONFIG.write_text('retention_days = 30\n[redact]\n[tools]\npolicy = "app:policy"')
    path = list(sys.path)
    ask(make_shadow(name="file", store=STORE))
    ask(make_shadow(name="given", store=STORE, redact=lambda record: record.replace(input={}), retention_days=2))
    ask(make_shadow())
    with SqlStore(STORE) as sql:
        assert [retention(sql, name) for name in ("file", "given")] == [30, 2]
        assert next(sql.records("given")).input == {}
        for each in (*sql.records("file"), *store.records):
            assert each.input["question"].endswith("@redacted.example")
    assert sys.path == path


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[redact", "Cannot read the config file"),
        ("[redact]", "needs a key"),
        ('[redact]\nfunction = "nowhere:redact"', "Cannot import"),
        ('[redact]\nfunction = "app:redact"\ndrop = ["facts"]', "leave out drop"),
    ],
)
def test_a_file_that_cannot_be_followed_is_refused_unless_the_shadow_is_off(make_shadow, monkeypatch, text, cause):
    CONFIG.write_text(text)
    with pytest.raises(ValueError, match=cause):
        make_shadow()
    monkeypatch.setenv("SHADOWLANE_DISABLED", "1")
    ask(make_shadow())


def test_a_person_can_be_forgotten_although_the_redactor_had_no_key(make_shadow, cli):
    for _ in range(2):
        ask(make_shadow(store=STORE, redact=sl.Redactor()))
    assert '"u1"' not in cli("export").stdout
    assert "Records erased: 2." in cli("forget", "--subject", "u1").stderr


def test_a_deploy_that_turns_redaction_on_stops_the_processes_without_it(make_shadow, location, cli, stalled, caplog):
    calls = []

    def answer(user):
        sl.tag(user=user)
        return "primary"

    old = make_shadow(lambda user: calls.append(user) or stalled(), store=location)
    served = old.wrap(answer)
    served("zebra")
    assert stalled.started.wait(30)
    ask(make_shadow(store=location, redact=lambda record: record.replace(input={})))
    stalled.release.set()
    old.flush()
    assert served("zebra") == "primary"
    old.flush()
    assert calls == ["zebra"]
    assert (old.counts().losses, old.counts().excluded) == ({"unredacted": 1}, {"unredacted": 1})
    shown = " ".join(cli("status").stdout.split())
    assert "1 running, 1 closed" in shown
    assert "this process does not redact" in shown
    assert "this process does not redact" in caplog.text
    assert b"zebra" not in on_disk(location)
    assert_adds_up(sl.compare(location).ledger)


@pytest.mark.parametrize("setting", ["", 'function = "app:redact"'])
def test_commands_write_to_a_redacted_experiment_and_its_copy_only_with_redaction(
    make_shadow, cli, monkeypatch, setting
):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "k" * 32)
    Path("app.py").write_text(
        "import msgspec\n"
        f"def answer(question): return {EMAIL!r}\n"
        "def redact(record):\n"
        "    return msgspec.json.decode(msgspec.json.encode(record).replace(b'anna', b'x'), type=type(record))\n"
    )
    Path("redact.toml").write_text(f"[redact]\n{setting}")
    CONFIG.write_text(f"[redact]\n{setting}")
    ask(make_shadow(store=STORE))
    CONFIG.unlink()
    exported = cli("export", "--all").stdout
    for store in (STORE, "copy.db", "copy.db"):
        cli("import", "-", "--store", store, input=exported)
    first = json.loads(exported.splitlines()[0])
    Path("references.csv").write_text(f"id,reference\n{first['id']},{EMAIL}")
    Path("new.jsonl").write_text(json.dumps(first | {"id": "2", "fingerprint": None, "input": {"question": EMAIL}}))
    Path("more.jsonl").write_text(json.dumps(first | {"candidates": [{"name": "more", "output": EMAIL}]}))
    for command in (
        "import new.jsonl",
        "import more.jsonl",
        "score --references references.csv",
        "rerun --candidate app:answer --name idea --allow-unverified",
    ):
        assert "Add [redact]" in cli(*command.split(), "--store", "copy.db", status=2).stderr
        cli(*command.split(), "--store", "copy.db", "--config", "redact.toml")
    assert EMAIL not in cli("export", "--all", "--store", "copy.db").stdout


def test_an_experiment_with_no_mark_is_known_by_its_records_and_takes_no_note_as_it_is(cli):
    with SqlStore(STORE, create=True) as sql:
        pages = pages_of(sql, [sl.Redactor(key="k")(record(primary(output="a"), run(output="b")))])
        label = offered(pages) | {"choice": "both_fine"}
        for field in ("note", "reference"):
            with pytest.raises(sl.ShadowlaneError, match="is redacted"):
                pages.save_label(label | {field: EMAIL})
        pages.save_label(label)
        exported = cli("export", "--all").stdout
        pages.undo_label(label | {"id": next(sql.records("support")).id})
    noted = exported.replace('"note":null', f'"note":"{EMAIL}"')
    assert "the note" in cli("import", "-", input=noted, status=2).stderr
    cli("import", "-", input=exported)
