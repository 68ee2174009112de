import pytest

import shadowlane as sl
from shadowlane.store.sql import SqlStore
from shadowlane.store.summary import summarise
from tests.privacy.records import record

ANNA, BOB = "anna@example.com", "bob@example.com"
FORGET = ("forget", "--subject", ANNA, "--untagged", "--store", "shadowlane.db")


def save(*questions, key, names_key=True):
    with SqlStore("shadowlane.db", create=True) as sql:
        for question in questions:
            stored = sl.Redactor(key=key)(record({"question": question}).replace(id=key + question[:3]))
            sql.save([stored if names_key else stored.replace(fingerprint=stored.fingerprint.partition(":")[0])])


@pytest.mark.parametrize("names_key", [True, False])
def test_forget_with_a_wrong_key_fails_on_records_without_a_subject(names_key, cli, monkeypatch):
    save(ANNA, BOB, "Hello", key="right", names_key=names_key)
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "wrong")
    assert "Not searched: 2 " in cli(*FORGET, status=2).stderr
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "right")
    assert "Records erased: 1." in cli(*FORGET).stderr


@pytest.mark.parametrize("names_key", [True, False])
def test_a_newer_key_does_not_vouch_for_the_records_of_an_older_one(names_key, cli, monkeypatch):
    save(ANNA, key="old", names_key=names_key)
    save(BOB, "Hello", key="new")
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "new")
    assert "Not searched: 1 " in cli(*FORGET, status=2).stderr


def test_equal_inputs_count_as_equal_with_and_without_a_subject():
    redact, raw = sl.Redactor(key="k"), record({"question": ANNA})
    assert summarise(redact(raw)).input == summarise(redact(raw.replace(subject="user-7"))).input


@pytest.mark.parametrize(
    ("subject", "text", "options"),
    [
        ("EMP-123456", "I am EMP-{}56.", {"patterns": {"staff": r"EMP-\d{6}"}}),
        ("emp-123456", "I am EMP-{}56.", {"patterns": {"staff": r"EMP-\d{6}"}}),
        ("EMP-123456", "I am EMP-{}56.", {"patterns": {"staff": r"(?<=EMP-)\d+"}}),
        ("Anna B1234", "Anna B{}", {"detector": lambda text: [(0, 4, "PER"), (5, 10, "PER")] * (text[0] == "A")}),
        ("020 7946 1234", "phone: 020 7946 {}", {}),
        ("02079461234", "phone: 020-7946-{}", {}),
        ("4155551234", "Call (415) 555-{}", {}),
        ("536901234", "SSN: 536-90-{}", {}),
        ("1234567890123", "card: {} 567890 123", {}),
        ("user-1234", "user-{}", {"drop": ["input.question"]}),
        ("user-1234", "token=user-{}", {}),
    ],
)
def test_forget_finds_an_id_under_any_kind_of_pseudonym(subject, text, options, cli, monkeypatch):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "right")
    raws = [record({"question": text.format(digits)}).replace(id=digits) for digits in ("1234", "9876")]
    stored = list(map(sl.Redactor(**options), raws))
    assert stored[0].input != raws[0].input
    with SqlStore("shadowlane.db", create=True) as sql:
        sql.save(stored)
    forget = ("forget", "--subject", subject, "--store", "shadowlane.db")
    assert "Not erased: 1 " in cli(*forget, status=2).stderr
    assert "Records erased: 1." in cli(*forget, "--untagged").stderr
    assert stored[1].input["question"] in cli("export", "--store", "shadowlane.db").stdout
