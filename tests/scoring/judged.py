"""A store, a scripted server and a model judge between them."""

import pytest

from shadowlane.llm import client
from shadowlane.record import Record, Run
from shadowlane.scoring.address import address_of
from shadowlane.scoring.llm_judge import ModelJudge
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
        run.judge = ModelJudge(model, address_of(server.url), embedding_model=embedding_model, concurrency=concurrency)
        return run.judge.score(sql, "faq", lambda done, total: None)

    return run
