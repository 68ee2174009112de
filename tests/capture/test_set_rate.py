"""`shadowlane set`, and what `status` says of it. A flush makes a process read the store."""

import getpass
import json
import os
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.capture import dispatcher
from shadowlane.store.sql import SqlStore
from tests.capture.test_conversations import is_in
from tests.promises import echo, eventually, on_disk


@pytest.fixture
def service(make_shadow):
    """Gives a function that makes requests once the store has been read, and says how many more were stored."""

    def start(rate, store="shadowlane.db", **options):
        shadow = make_shadow(sample_rate=rate, store=store, **options)
        answer = shadow.wrap(echo)

        def stored(requests=10):
            shadow.flush()
            before = shadow.counts().processed
            assert list(map(answer, range(requests))) == list(range(requests))
            shadow.flush()
            return shadow.counts().processed - before

        stored(1)
        stored.shadow, stored.answer = shadow, answer
        return stored

    return start


def status(cli, *more):
    return json.loads(cli("status", *more, "--format", "json").stdout)


def test_a_rate_reaches_every_process_from_zero_and_reset_returns_to_each_ones_own(service, cli, location):
    off, on, other = service(0, location), service(1, location), service(0, location, name="other")
    before = datetime.now(UTC).replace(microsecond=0)
    said = cli("set", "test", "--sample-rate", 1).stderr
    assert "Running processes follow" in said
    assert "weighs more in the estimates" in said
    eventually(lambda: off.answer("q") and off.shadow.counts().processed)  # Without a flush.
    assert (off(), on(), other()) == (10, 10, 0)

    shown = status(cli, "test")
    assert shown["override"]["set_by"].startswith(f"{getpass.getuser()}@")
    assert before <= datetime.fromisoformat(shown["override"]["set_at"]) <= datetime.now(UTC)
    rates = sorted((each["pid"], each["sample_rate"], each["code_sample_rate"]) for each in shown["running"])
    assert rates == [(os.getpid(), 1, 0), (os.getpid(), 1, 1)]
    text = cli("status", "test").stdout
    assert f"Sample rate: 1, set by {shown['override']['set_by']} at " in " ".join(text.split())
    assert [str(os.getpid()), "1", "0"] in [line.split()[-3:] for line in text.splitlines()]

    cli("set", "test", "--sample-rate", 0)
    assert (off(), on()) == (0, 0)
    cli("set", "test", "--reset")
    assert (off(), on(), status(cli, "test")["override"]) == (0, 10, None)


def test_rate_zero_starts_one_thread_and_logs_nothing(service, caplog):
    before = set(threading.enumerate())
    assert service(0)() == 0
    assert [each.name for each in set(threading.enumerate()) - before] == ["shadowlane-store-writer"]
    assert not caplog.messages


def test_a_pause_and_the_variable_win(service, cli, monkeypatch):
    stored = service(0)
    cli("pause")
    assert "It is paused" in cli("set", "--sample-rate", 1).stderr
    assert (stored(), stored.shadow.counts().excluded) == (0, {"paused": 10})
    cli("resume")
    assert stored() == 10
    monkeypatch.setenv("SHADOWLANE_DISABLED", "1")
    assert service(0)() == 0


def test_a_rate_can_be_set_before_the_first_request_but_not_for_a_misspelt_name(service, cli):
    assert "No store at" in cli("set", "test", "--sample-rate", 1, status=2).stderr
    assert not list(Path().iterdir())
    assert "No process is known" in cli("set", "test", "--sample-rate", 1, "--new").stderr
    assert service(0)() == 10
    refusal = cli("set", "tset", "--sample-rate", 0, status=2).stderr
    assert "No experiment is named 'tset'. Name one of: test." in refusal
    assert "--new" in refusal
    assert status(cli)["override"]["sample_rate"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Pass either --sample-rate"),
        (("--reset", "--sample-rate", 0), "Pass either --sample-rate"),
        (("--sample-rate", 5), "use 0.05"),
        (("--sample-rate", "nan"), "between 0 and 1"),
        (("--sample-rate", 1, "--new"), "needs the experiment's name"),
        (("test", "--reset", "--new"), "needs the experiment's name"),
        ((" ", "--sample-rate", 1, "--new"), "not blank"),
    ],
)
def test_bad_arguments_are_refused_before_a_store_is_made(cli, arguments, message):
    assert message in cli("set", *arguments, status=2).stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize(("rate", "key"), [(0, None), (0.5, None), (0.5, echo)])
def test_requests_before_the_first_read_are_held_to_a_lower_rate(make_shadow, cli, store, monkeypatch, rate, key):
    cli("set", "test", "--sample-rate", rate, "--new")
    may_read, paused, ran = threading.Event(), SqlStore.paused, []
    monkeypatch.setattr(SqlStore, "paused", lambda *arguments: may_read.wait() and paused(*arguments))
    with make_shadow(lambda question: ran.append(question), store="shadowlane.db", conversation=key) as shadow:
        list(map(shadow.wrap(echo), range(200)))
        may_read.set()
    ledger = sl.compare("shadowlane.db").ledger
    assert (ledger.seen, ledger.processed, ledger.not_sampled) == (200, len(ran), 200 - len(ran))
    assert abs(len(ran) - 200 * rate) <= 100 * rate  # Seven standard deviations.
    assert not key or set(ran) == {n for n in range(200) if is_in("test", n, rate)}


@pytest.mark.parametrize("store_is_first", [False, True])
@pytest.mark.parametrize(
    ("rate", "options", "counts"),
    [
        (1, {}, (0, {}, 1)),
        (1, {"conversation": echo}, (0, {}, 1)),
        (1, {"eligible": lambda question: "staff"}, (0, {"staff": 1}, 0)),
        (0, {}, (1, {}, 0)),
        (0, {"eligible": lambda question: "staff"}, (1, {}, 0)),
    ],
)
def test_a_higher_rate_reaches_a_process_that_serves_one_request(
    make_shadow, cli, monkeypatch, rate, options, counts, store_is_first
):
    cli("set", "test", "--sample-rate", rate, "--new")
    may_read, paused = threading.Event(), SqlStore.paused
    monkeypatch.setattr(SqlStore, "paused", lambda *arguments: may_read.wait() and paused(*arguments))

    def primary(question):
        if store_is_first:
            may_read.set()
            shadow.flush()
        return question

    with make_shadow(sample_rate=0, store="shadowlane.db", **options) as shadow:
        assert shadow.wrap(primary)("q") == "q"
        assert shadow.counts().seen == 1
        may_read.set()
    ledger = sl.compare("shadowlane.db").ledger
    assert (ledger.seen, (ledger.not_sampled, ledger.excluded, ledger.processed)) == (1, counts)
    assert ledger == shadow.counts()


def test_a_lower_rate_holds_for_a_request_whose_hook_was_running_when_the_store_answered(make_shadow, cli, monkeypatch):
    cli("set", "test", "--sample-rate", 0, "--new")
    may_read, paused = threading.Event(), SqlStore.paused
    monkeypatch.setattr(SqlStore, "paused", lambda *arguments: may_read.wait() and paused(*arguments))

    def eligible(question):
        may_read.set()
        shadow.flush()

    with make_shadow(sample_rate=1, store="shadowlane.db", eligible=eligible) as shadow:
        shadow.wrap(echo)("q")
    assert (shadow.counts().not_sampled, shadow.counts().processed) == (1, 0)


def test_a_damaged_value_changes_nothing(service, cli, caplog):
    stored = service(0)
    cli("set", "--sample-rate", 1)
    assert stored() == 10
    good = {"sample_rate": 0, "set_by": "ann", "set_at": "2026-01-01T00:00:00Z"}
    changes = [{"sample_rate": each} for each in (-1, 2, "0", False, None, float("nan"))] + [{"candidate": "os:abort"}]
    for value in (
        *(json.dumps(good | each).encode() for each in changes),
        b"",
        b"\xff\x00",
        b"\x01sealed",
        "text",
        0,
        0.5,
    ):
        with closing(sqlite3.connect("shadowlane.db", timeout=30)) as db, db:
            db.execute("UPDATE shadowlane_rates SET setting = ?", [value])
        assert stored(2) == 2, value
        assert [each["code"] for each in status(cli)["warnings"]] == ["damaged_rate"], value
    assert [line for line in caplog.messages if "damaged" in line] == caplog.messages[:1] == caplog.messages
    assert "rate is damaged" in cli("status").stdout
    assert (service(0)(), service(1)()) == (0, 10)
    cli("set", "--reset")
    assert stored() == 0


def test_the_rate_waits_for_workers_that_cannot_start_yet(service, cli, monkeypatch, caplog):
    def refuse(*arguments):
        raise RuntimeError("can't start new thread")

    stored = service(0)
    with monkeypatch.context() as patch:
        patch.setattr(dispatcher, "start_daemon", refuse)
        cli("set", "--sample-rate", 1)
        assert (stored(), status(cli)["running"][0]["sample_rate"]) == (0, 0)
    assert "stays at 0" in caplog.text
    assert stored() == 10


def test_the_setting_is_encrypted_with_the_store(service, cli, monkeypatch):
    monkeypatch.setenv("SHADOWLANE_KEY", "0123456789abcdef" * 4)
    stored = service(0)
    cli("set", "--sample-rate", 1)
    assert stored() == 10
    assert b"set_by" not in on_disk("shadowlane.db")


def test_a_forked_child_begins_at_its_parents_rate_and_follows_the_store(script, cli):
    cli("set", "test", "--sample-rate", 1, "--new")
    done = script("""
        import os
        import shadowlane as sl
        from shadowlane.store.rates import set_rate
        from shadowlane.store.sql import SqlStore

        shadow = sl.Shadow("test", candidate=lambda: 2, allow_unverified=True)
        answer = shadow.wrap(lambda: 1)
        answer(), shadow.flush()
        if os.fork() == 0:
            answer(), shadow.flush()
            with SqlStore("shadowlane.db") as sql:
                set_rate(sql, "test", None)
            shadow.flush(), answer()
            print(shadow.counts().processed, shadow.counts().not_sampled, flush=True)
            os._exit(0)
        os.wait()
    """)
    assert done.stdout == "1 1\n"


def test_the_json_has_the_reports_ledger_and_what_the_text_shows(service, cli):
    stored = service(1, candidate=lambda question: 1 / (question % 2))
    stored(4)
    stored.shadow.close()
    service(0, name="other").shadow.close()
    cli("pause", "test")
    other, shown = map(json.loads, cli("status", "--format", "json").stdout.splitlines())
    assert (other["experiment"], other["paused"], other["ledger"]["not_sampled"]) == ("other", False, 1)
    [failing] = shown.pop("failing")
    assert [failing[key] for key in ("runs", "failed", "commonest_error")] == [5, 3, "ZeroDivisionError"]
    assert shown == {
        "experiment": "test",
        "ledger": json.loads(cli("report", "test", "--format", "json").stdout)["ledger"],
        "paused": True,
        "paused_candidates": [],
        "override": None,
        "records": 5,
        "redacted": False,
        "processes": {"running": 0, "closed": 1, "unclean": 0},
        "running": [],
        "last_pause": None,
        "warnings": [],
    }
