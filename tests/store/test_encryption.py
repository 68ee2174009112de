import json

import pytest
import sqlalchemy as sa

import shadowlane as sl
from shadowlane.store import rekey as rekeying
from shadowlane.store import schema
from shadowlane.store.judgements import find_judgement, keep_judgement
from shadowlane.store.sql import SqlStore
from tests.promises import on_disk

OLD, NEW = "old-key-0123456789", "new-key-0123456789"


@pytest.fixture
def keys(monkeypatch):
    return lambda *keys: monkeypatch.setenv("SHADOWLANE_KEY", ",".join(keys))


@pytest.fixture
def fill(make_shadow, location):
    """The word zebra in every place that takes a user's text."""

    def answer(question):
        sl.tag(subject="zebra-1", cohort="zebra-2")
        return "zebra-3"

    def fill(requests=1):
        with make_shadow(store=location, eligible=lambda question: None if question else "empty") as shadow:
            list(map(shadow.wrap(answer), ["zebra-4"] * requests + [""]))
        with SqlStore(location) as sql:
            sql.save_scores("judge", {1: [{"own": "zebra-5"}]})
            keep_judgement(sql, 1, "zebra-6", b'"zebra-7"')

    return fill


def test_nothing_of_a_record_is_in_clear_and_all_of_it_reads_back(keys, fill, location, cli):
    keys(OLD)
    fill()
    assert b"zebra" not in on_disk(location)
    exported = cli("export", "--all").stdout
    assert all(f"zebra-{n}" in exported for n in range(1, 6))
    with SqlStore(location) as sql:
        assert find_judgement(sql, "zebra-6") == b'"zebra-7"'


@pytest.mark.parametrize(("given", "message"), [((), "Set SHADOWLANE_KEY"), ((NEW,), "key that is not in")])
def test_a_missing_or_wrong_key_is_an_error_that_changes_nothing(
    keys, fill, location, cli, make_shadow, given, message
):
    keys(OLD)
    fill()
    before, line = on_disk(location), cli("export").stdout
    keys(*given)
    for command in ("report", "pause", "rekey", "purge --retention-days 1e-9", "forget --subject zebra-1", "import -"):
        assert message in cli(*command.split(), status=2, input=line).stderr
    with make_shadow(store=location) as shadow:
        assert shadow.wrap(lambda question: question)("served") == "served"
    assert shadow.counts().losses == {"store_error": 1}
    assert on_disk(location) == before
    keys(OLD)
    assert sl.compare(location, experiment="test").ledger.losses == {"store_error": 1}


def test_a_short_key_is_refused_at_start_up_without_being_shown(keys, make_shadow):
    keys("hunter2")
    with pytest.raises(ValueError, match="at least 16 characters") as refusal:
        make_shadow(store="s.db")
    assert "hunter2" not in str(refusal.value)


def test_after_a_rotation_the_new_key_alone_opens_everything(keys, fill, location, cli, make_shadow):
    keys(OLD)
    fill(450)
    before = cli("export", "--all").stdout
    keys(NEW, OLD)
    answer = (shadow := make_shadow(name="live", store=location)).wrap(lambda question: question)
    answer("before")
    shadow.flush()
    cli("rekey")
    answer("after")
    shadow.close()
    keys(OLD)
    assert "key that is not in" in cli("export", "test", status=2).stderr
    keys(NEW)
    assert cli("export", "test", "--all").stdout == before
    assert sl.compare(location, "live").comparisons[0].pairs == 2
    with SqlStore(location) as sql:
        assert find_judgement(sql, "zebra-6") == b'"zebra-7"'
    assert "Records erased: 450." in cli("forget", "--subject", "zebra-1").stderr


def test_an_interrupted_rotation_needs_both_keys_and_can_be_run_again(keys, fill, location, cli, monkeypatch):
    def interrupted(column, after, connection):
        if column.name == "body":
            raise KeyboardInterrupt
        return rewrite(column, after, connection)

    keys(OLD)
    fill()
    before, rewrite = cli("export").stdout, rekeying._rewrite_page
    keys(NEW, OLD)
    with SqlStore(location) as sql, monkeypatch.context() as patch:
        patch.setattr(rekeying, "_rewrite_page", interrupted)
        with pytest.raises(KeyboardInterrupt):
            rekeying.rekey(sql)
    assert cli("export").stdout == before
    keys(NEW)
    assert "give both keys" in cli("export", status=2).stderr
    keys(NEW, OLD)
    cli("rekey")
    keys(NEW)
    assert cli("export").stdout == before


def test_a_store_in_clear_is_encrypted_from_the_first_capture_with_a_key(keys, fill, location, cli, caplog):
    fill()
    assert "Set SHADOWLANE_KEY to the new key" in cli("rekey", status=2).stderr
    keys(NEW)
    cli("resume")
    assert "is not encrypted" in cli("import", "-", input=cli("export").stdout, status=2).stderr
    keys()
    cli("status")  # A command with a key has not locked anyone out.
    keys(NEW)
    caplog.clear()
    fill()
    assert "shadowlane rekey" in caplog.text
    assert b"zebra-3" in on_disk(location)
    cli("rekey")
    assert b"zebra" not in on_disk(location)
    assert [json.loads(line)["subject"] for line in cli("export").stdout.splitlines()] == ["zebra-1"] * 2


@pytest.mark.parametrize("forge", [lambda blob: blob[:-1] + bytes([blob[-1] ^ 1]), lambda blob: b"{}"])
def test_an_altered_record_is_noticed(keys, fill, location, cli, forge):
    keys(OLD)
    fill()
    raw = sa.table(schema.bodies.name, sa.column("body", sa.LargeBinary))
    with SqlStore(location) as sql:
        sql.database.write(lambda c: c.execute(sa.update(raw).values(body=forge(c.scalar(sa.select(raw))))))
    assert "fails authentication" in cli("export", status=2).stderr
