"""Redaction and retention that a user has set up hold for every writer."""

import sys
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.store.erasure import retention
from shadowlane.store.sql import SqlStore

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
        for record in (*sql.records("file"), *store.records):
            assert record.input["question"].endswith("@redacted.example")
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
