"""A store, a scripted server and a model judge between them."""

import json
from pathlib import Path

import pytest

from shadowlane.config import Config
from shadowlane.config.judges import Score
from shadowlane.llm import client
from shadowlane.record import Record, Run
from shadowlane.scoring.command import Scoring
from tests.scoring.scripted import Server

CONTEXTS = ["Refunds take 30 days. Shipping is free.", "Ponies neigh.", "The office is in Paris."]
ANSWER = "Refunds take 30 days. Shipping is free. The office is in Paris. Buyers get cake."


def record(number=0, *answers, reference=None, contexts=CONTEXTS):
    runs = [Run(name=f"side {at}", output=text, contexts=contexts) for at, text in enumerate(answers or [ANSWER])]
    question = {"question": "How long do refunds take?"}
    return Record(
        experiment="faq", id=str(number), input=question, reference=reference, primary=runs[0], candidates=runs[1:]
    )


def entries(sql):
    """What the one judge in the store made of each run."""
    return [entry for stored in sql.bodies("faq") for scores in stored.scores_by_judge.values() for entry in scores]


@pytest.fixture
def server(monkeypatch):
    server = Server()
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)  # No test may reach a provider.
    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 0.001)
    yield server
    server.stop()


@pytest.fixture
def score(sql, server):
    def run(model="m", embedding_model=None, concurrency=4):
        settings = Score(model, server.url, embedding_model=embedding_model, concurrency=concurrency)
        run.judge = Scoring(Config(score=settings))
        [counts] = run.judge.run(sql, "faq").values()
        return counts

    return run


@pytest.fixture
def pairwise(cli, server):
    """Runs `score --pairwise` against the scripted server, and gives what it said."""

    def run(*more, model="m", **options):
        return cli("score", "--pairwise", "--judge", model, "--judge-url", server.url, *more, **options).stderr

    return run


def configure(text):
    Path("shadowlane.toml").write_text(text, encoding="utf-8")


def metrics(cli, *more):
    return json.loads(cli("report", "--format", "json", *more).stdout)["comparisons"][0]["metrics"]


in_sqlite = pytest.mark.parametrize("location", ["shadowlane.db"])  # For a test in which the database plays no part.
