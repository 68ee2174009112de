import time
from email.utils import formatdate
from pathlib import Path

import pytest

from shadowlane.errors import ShadowlaneError
from shadowlane.llm.client import retry_after
from shadowlane.scoring.address import address_of
from shadowlane.scoring.endpoint import Unavailable
from shadowlane.scoring.score import BATCH
from tests.scoring.judged import entries, record
from tests.scoring.scripted import Reply, fails


@pytest.mark.parametrize(
    ("given", "called"),
    [
        ("", "/v1/chat/completions"),
        ("/v1/", "/v1/chat/completions"),
        ("/openai", "/openai/v1/chat/completions"),
        ("/v1beta/openai/", "/v1beta/openai/chat/completions"),
        ("/chat/completions", "/chat/completions"),
        ("/deployments/x/chat/completions?api-version=1", "/deployments/x/chat/completions?api-version=1"),
    ],
)
def test_a_url_works_with_or_without_its_version(server, given, called):
    assert address_of(server.url + given).url("x") == server.url + called


@pytest.mark.parametrize("url", ["", "127.0.0.1:1", "http://127.0.0.1:port", "http://me:secret@127.0.0.1:1"])
def test_a_bad_url_is_refused_without_repeating_it(server, url):
    with pytest.raises(ShadowlaneError, match="The judge's URL") as refusal:
        address_of(url)
    assert "secret" not in str(refusal.value)


def test_the_openai_key_goes_only_where_it_was_meant_to(sql, server, score, monkeypatch):
    sql.save([record()])
    monkeypatch.setenv("OPENAI_API_KEY", "theirs\n")
    score("paired")
    monkeypatch.delenv("OPENAI_BASE_URL")
    score("other")
    monkeypatch.setenv("SHADOWLANE_JUDGE_API_KEY", "own")
    score("keyed")
    sent = {(call.body["model"], call.authorization) for call in server.calls}
    assert sent == {("paired", "Bearer theirs"), ("other", None), ("keyed", "Bearer own")}
    assert not any(b"theirs" in file.read_bytes() for file in Path().iterdir())


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (fails(401, "Incorrect key: sk-secret \x1b[2J"), "Check the key in SHADOWLANE_JUDGE_API_KEY"),
        (fails(403), "Check the key"),
        (fails(404, "No such model"), "No such model"),
        (fails(400, "Invalid model name"), "Check the model's name"),
        (Reply(b"<html>Welcome</html>"), "--judge-url"),
        (Reply(b"", 307, {"Location": "/elsewhere"}), "HTTP 307"),
    ],
)
def test_a_wrong_key_model_or_url_stops_the_run_and_stores_nothing(sql, server, score, monkeypatch, reply, advice):
    monkeypatch.setenv("SHADOWLANE_JUDGE_API_KEY", "sk-secret")
    need_no_call = [record(f"a{number}", "I don't know.") for number in range(BATCH + 20)]
    sql.save([*need_no_call, *(record(number, f"Claim {number}.") for number in range(50))])
    server.script = lambda call: reply
    with pytest.raises(ShadowlaneError, match=advice) as refusal:
        score(concurrency=1)
    assert not isinstance(refusal.value, Unavailable)
    assert "sk-secret" not in str(refusal.value)
    assert str(refusal.value).isprintable()
    assert len(server.calls) <= 4
    assert entries(sql) == []


def test_a_wrong_embedding_model_stores_no_score(sql, server, score):
    sql.save([record(0, "I don't know."), record(1)])
    server.script = lambda call: call.task == "embeddings" and fails(404)
    with pytest.raises(ShadowlaneError, match="'typo'"):
        score(embedding_model="typo")
    assert entries(sql) == []


def test_the_command_refuses_a_slip_and_a_closed_port(sql, server, cli):
    sql.save([record()])
    assert "--judge lexical" in cli("score", "--judge", "Lexcal", status=2).stderr
    assert "--judge MODEL" in cli("score", "--judge-url", server.url, status=2).stderr
    assert server.calls == []
    server.stop()
    assert "Cannot reach" in cli("score", "--judge", "m", "--judge-url", server.url, status=2).stderr
    assert entries(sql) == []


@pytest.mark.parametrize("reply", [fails(429, retry_after=0), fails(503, retry_after=0), fails(429, retry_after=9999)])
def test_an_outage_stores_no_reason_and_the_next_run_goes_on(sql, server, cli, reply):
    sql.save(record(number, f"Claim {number}.") for number in range(30))
    server.script = lambda call: len(server.calls) > 4 and reply
    command = ("score", "--judge", "m", "--judge-url", server.url, "--concurrency", 1)
    printed = cli(*command, status=3).stderr
    assert "run the same command" in printed
    assert "4 calls" in printed
    assert len(server.calls) <= 4 + 7
    server.calls, server.script = [], lambda call: None
    cli(*command)
    assert [entry["faithfulness"] for entry in entries(sql)] == [0] * 30
    assert len(server.calls) == 90 - 4


def test_a_server_that_goes_away_is_an_outage(sql, server, score):
    sql.save([record()])
    server.script = lambda call: server.stop()
    with pytest.raises(Unavailable):
        score()


def test_one_record_that_the_server_cannot_take_does_not_end_the_run(sql, server, score):
    sql.save([record(0, "Long."), record(1, "Cursed."), record(2)])
    replies = {"Long.": fails(400, "Context length exceeded"), "Cursed.": fails(500)}
    server.script = lambda call: replies.get(call.data.get("answer"))
    counts = score()
    assert (counts.scored, counts.unscored, counts.postponed) == (2, {"rejected": 2}, 2)
    replies.clear()
    counts = score()
    assert (counts.scored, counts.already_judged, counts.postponed) == (4, 2, 0)


def test_no_call_is_made_before_the_time_that_the_server_names(sql, server, score):
    sql.save([record()])
    times = []
    server.script = lambda call: times.append(time.monotonic()) or (len(times) == 1 and fails(429, retry_after=0.3))
    assert score().scored == 2
    assert times[1] >= times[0] + 0.3


def test_retry_after_is_seconds_or_a_date():
    assert [retry_after(header) for header in ("7", "-1", "nan", "", "soon")] == [7, 0, 0, None, None]
    assert retry_after(formatdate(time.time() + 1000, usegmt=True)) == pytest.approx(1000, abs=60)
    assert retry_after(formatdate(0, usegmt=True)) == 0


def test_a_model_that_refuses_a_temperature_is_asked_without(sql, server, score):
    sql.save([record()])
    server.script = lambda call: "temperature" in call.body and fails(400, "Unsupported value: 'temperature'")
    assert score().scored == 2
    assert len(server.calls) == 1 + 3
