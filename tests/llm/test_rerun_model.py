"""Another model, tried on stored requests with no code."""

from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.store.sql import SqlStore
from tests.llm.clients import ask, client_for

PRICES = '[prices."new"]\ninput = 10000\noutput = 0\n'  # A call costs 1 USD.


@pytest.fixture
def captured(make_shadow, provider):
    def captured(count, **fields):
        client = sl.instrument(client_for("chat", provider.url))
        with make_shadow(None, store="shadowlane.db", concurrency=1) as shadow:
            list(map(shadow.wrap(lambda n: ask(client, "chat", f"Question {n}", extra_body=fields)), range(count)))

    return captured


@pytest.fixture
def rerun(cli, provider):
    return lambda *more, status=0: cli(
        "rerun", "--candidate-model", "new", "--candidate-url", provider.url, *more, status=status
    )


def runs():
    with SqlStore("shadowlane.db") as sql:
        return [run for record in sql.records(sql.experiment(None)) for run in record.candidates]


def test_it_takes_an_api_and_parameters_and_keeps_a_data_policy(captured, rerun, provider):
    captured(2, temperature=0, provider={"zdr": True})
    params = {"temperature": None, "top_k": 5, "speed": "fast"}
    flags = ["--candidate-param=temperature=null", "--candidate-param=top_k=5", "--candidate-param=speed=fast"]
    rerun("--candidate-api", "anthropic", *flags)
    asked = provider.asked("new")[0]
    assert (asked.path, asked.json["provider"]) == ("/v1/messages", {"zdr": True})
    assert {name: asked.json.get(name) for name in params} == params
    version = sl.Candidate(sl.Model("new", params=params)).version
    assert [(run.name, run.version, run.output) for run in runs()] == [("shadow", version, "Grüße from new")] * 2


@pytest.mark.parametrize(("option", "after_both"), [("--budget-usd", 6), ("--daily-budget-usd", 3)])
def test_it_stops_at_its_budget(captured, rerun, option, after_both):
    captured(10)
    assert "no price is known" in rerun(option, "3", status=2).stderr
    Path("shadowlane.toml").write_text(PRICES)
    done = rerun(option, "3", "--concurrency", "1", status=3)
    assert (len(runs()), "Spent: 3.0000 USD" in done.stderr) == (3, True)
    assert "budget" in rerun(option, "3", "--concurrency", "1", status=3).stderr
    assert len(runs()) == after_both


def test_a_wrong_set_up_stores_nothing_and_ends_soon_with_the_servers_message(captured, rerun, provider):
    captured(30)
    provider.intercept = lambda to, _: to.whole(404, b'{"error": {"message": "No such model."}}')
    done = rerun("--concurrency", "1", status=3)
    assert (runs(), len(provider.asked("new"))) == ([], 8)
    assert "Not run, and not stored: 30." in done.stderr
    assert "No such model." in done.stderr


def test_refusals_before_the_first_answer_are_the_models_on_the_next_run(captured, rerun, provider):
    captured(6)
    provider.intercept = lambda to, seen: seen.json["messages"][0]["content"] < "Question 4" and to.whole(400, b"{}")
    rerun("--concurrency", "1", status=3)
    rerun()
    assert [run.error and run.error.type for run in runs()] == ["HTTP400"] * 4 + [None] * 2


def test_a_field_that_was_not_stored_has_to_be_removed_in_so_many_words(captured, rerun):
    captured(2, novel=1)
    assert "2 cannot be put to this model, as unknown_field: novel" in rerun().stderr
    rerun("--candidate-param", "novel=null")
    assert len(runs()) == 2


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ("temperature", "KEY=JSON"),
        ("temperature=None", "Write null"),
        ("temperature=", "Write null"),
        ("reasoning={effort:low}", "single quotes"),
        ("temperature=NaN", "not JSON"),
        ("store=true", "store"),
    ],
)
def test_a_mistyped_parameter_gets_advice(rerun, given, advice):
    assert advice in " ".join(rerun("--candidate-param", given, status=2).stderr.split())
