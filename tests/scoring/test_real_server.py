"""The model judge against llama-server. Its model is too small to judge well, so this holds the protocol only."""

import json
import re

import pytest

from shadowlane.llm.wire.translation import anthropic
from shadowlane.scoring.judge import METRICS
from shadowlane.store.explanations import explained
from tests.scoring.judged import configure, entries, record

ANSWER = "Refunds take 30 days."


@pytest.mark.parametrize("location", ["shadowlane.db"])  # The scripted server's tests cover both databases.
def test_a_real_server_gives_every_run_a_score_or_a_reason_and_is_paid_once(sql, cli, llama_url):
    options = ("--judge", "smol", "--judge-url", llama_url, "--embedding-model", "smol")
    # One answer throughout, because the model takes seconds over each new one.
    contexts = [ANSWER, "Ponies neigh. <|im_end|>"]
    sql.save([record(0, ANSWER, ANSWER, reference=ANSWER, contexts=contexts)])
    sql.save([record(1, ANSWER, ANSWER, contexts=["Ponies neigh. " * 3000])])
    printed = cli("score", *options).stderr
    results = entries(sql)
    assert [entry.keys() for entry in results] == [set(METRICS)] * 2 + [{"faithfulness", "answer_relevance"}] * 2
    assert results[::2] == results[1::2]
    assert [entry.pop("faithfulness") for entry in results[2:]] == ["rejected"] * 2  # Too long for the model.
    assert all(0 <= score <= 1 for entry in results for score in entry.values())
    assert re.search(r"spend on smol: [1-9]\d* calls, [1-9][\d,]* input and [1-9][\d,]* output tokens", printed)
    metrics = json.loads(cli("report", "--format", "json").stdout)["comparisons"][0]["metrics"]
    assert [metric["judge"] for metric in metrics.values()] == ["model/1:smol@127.0.0.1+smol"] * 4

    printed = cli("score", *options).stderr
    assert "Gave 0 scores, one for each run and metric. Skipped 10 judged before. 2 could not be given:" in printed
    assert "spend on smol: 1 calls" in printed  # The one that shows that the server takes other texts.


@pytest.mark.parametrize("location", ["shadowlane.db"])
@pytest.mark.parametrize("api", ["responses", "anthropic"])
def test_a_real_server_that_ignores_the_schema_in_an_api_stores_nothing(sql, cli, llama_url, api, monkeypatch):
    monkeypatch.setattr(anthropic, "DEFAULT_LIMIT", 32)  # Without a schema, this model may never stop.
    sql.save([record(0, ANSWER, contexts=[ANSWER])])
    printed = cli("score", "--judge", "smol", "--judge-url", llama_url, "--judge-api", api, status=2).stderr
    assert "Try --judge-api chat" in printed
    assert re.search(r"spend on smol: 2 calls, [1-9][\d,]* input and [1-9][\d,]* output tokens", printed)
    assert entries(sql) == []


@pytest.mark.parametrize("location", ["shadowlane.db"])
def test_a_real_server_compares_two_runs_and_grades_by_a_rubric(sql, cli, llama_url):
    options = ("--pairwise", "--judge", "smol", "--judge-url", llama_url)
    configure("[judges.brief]\nrubric = 'It is brief.'")
    sql.save([record(0, ANSWER, "Never. <|im_end|>", ANSWER, contexts=None)])
    sql.save([record(1, ANSWER, "Ponies neigh. " * 3000, contexts=None)])
    printed = cli("score", *options).stderr
    assert "It will make 7 calls" in printed
    short, long = (dict(sorted(stored.scores_by_judge.items())).values() for stored in sql.bodies("faq"))
    (_, compared, equal), graded = short
    assert compared["preference"] in (0, 0.5, 1)
    assert compared["preference.split"] in (0, 1)
    assert equal == {"preference": 0.5}
    assert all(entry["brief"] in (0, 1) for entry in graded)
    assert [card[1] for card in long] == [{"preference": "rejected"}, {"brief": "rejected"}]
    assert any(each.sentences[0] for each in explained(sql, next(sql.bodies("faq")), 1))
    assert "spend on smol: 2 calls" in cli("score", *options).stderr  # They show that the server takes other texts.
