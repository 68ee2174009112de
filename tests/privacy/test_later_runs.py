"""A run of `rerun` or of a worker, whose candidate knows what the stored record hides."""

import html
import json
from urllib.parse import quote, quote_plus

import pytest

from shadowlane.privacy.applying import keys_of, redacted
from shadowlane.privacy.hidden import hidden_as_in
from shadowlane.privacy.masks import MASK
from shadowlane.record import Run
from tests.privacy.records import record, redactor


def live_and_later(raw, redact=None):
    """The primary's stored output, and that of a later run which gives the same."""
    stored = redacted(raw, redact)
    ran = stored.replace(candidates=[Run(name="later", output=raw.primary.output)])
    again = redacted(hidden_as_in(stored, ran, keys_of(redact)), redact)
    assert again.replace(candidates=[]) == stored
    return stored.primary.output, again.candidates[0].output


@pytest.mark.parametrize("redact", [None, redactor()])
@pytest.mark.parametrize("spell", [str, repr, json.dumps, html.escape, quote, quote_plus])
@pytest.mark.parametrize(
    "secret", ["sunflower", "hunter2!", "correct horse battery", "a'b\"c\\d&e 1", "pässwört/9", "Zx9" * 60 + "=="]
)
def test_a_copy_is_masked_in_any_spelling(secret, spell, redact):
    live, later = live_and_later(record({"password": secret}, output=f"Refused ({spell(secret)})."), redact)
    assert MASK.search(later)
    assert later == live


@pytest.mark.parametrize("secret", ["9f8e7d6c5b4a39281706f5e4", "Tr0ub4dor&3!xyz", "sk-proj-" + "Ab12Cd34" * 19])
@pytest.mark.parametrize("place", ["id{}", "cache_{}_v2", "/v1/bot{}/send", "密码{}错误"])
def test_a_copy_is_masked_within_a_word(secret, place):
    live, later = live_and_later(record({"api_key": secret}, output=place.format(secret)))
    assert secret not in later
    assert later == live


def test_a_word_that_the_record_has_in_clear_stays_so():
    live, later = live_and_later(record({"db": "db://app:postgres@db"}, output="It runs postgres"))
    assert later == live == "It runs postgres"


@pytest.mark.parametrize(
    ("subject", "output"),
    [
        ("Anna Berg", "Dear ANNA BERG,"),
        ("user-1742", "/home/USER-1742/a"),
        ("1742001", {"id": 1742001}),
        ("42", "user 42"),
    ],
)
def test_a_copy_of_the_subject_is_replaced_as_in_a_live_run(subject, output):
    live, later = live_and_later(record(output=output).replace(subject=subject), redactor())
    assert "[subject:" in str(later)
    assert later == live


def test_a_worker_with_another_key_masks_the_credentials_of_its_environment(monkeypatch):
    stored = redacted(record({"password": "hunter2!"}), None)
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "another")
    monkeypatch.setenv("DB_PASSWORD", "hunter2!")
    ran = stored.replace(candidates=[Run(name="later", output="hunter2!")])
    assert MASK.fullmatch(hidden_as_in(stored, ran, None).candidates[0].output)
