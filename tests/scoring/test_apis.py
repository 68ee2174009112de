"""A model judge at each of the three APIs, and at servers that take less than OpenAI does."""

import json

import pytest

from shadowlane.errors import ShadowlaneError
from shadowlane.scoring.address import address_of
from tests.scoring.judged import entries, record
from tests.scoring.scripted import Call, Reply, fails, literal_judge, says

KNOWN = {"faithfulness": 3 / 4, "answer_relevance": 8 / 15, "context_precision": 5 / 6, "context_recall": 2 / 3}
REFERENCE = "Refunds take 30 days. The office is in Paris. Cats purr."
TASKS = {"claims": "list every fact", "questions": "write 3", "support": "each claim", "relevance": "each context"}


def text_of(content):
    return content if isinstance(content, str) else "".join(text_of(it.get("text") or it["content"]) for it in content)


def any_api(call):
    """`literal_judge` in the API that the path names, with reasoning before each answer."""
    path, body = call.path.partition("?")[0], call.body
    if path.endswith("/embeddings"):
        return literal_judge(Call(path, None, body))
    *earlier, last = body.get("messages") or body["input"]
    system = text_of(body.get("system") or body.get("instructions") or earlier)
    task = next(name for name, words in TASKS.items() if words in system)
    chat = {"messages": [{}, {"content": text_of(last["content"])}], "response_format": {"json_schema": {"name": task}}}
    reply = literal_judge(Call(path, None, chat)).body
    message, usage = reply["choices"][0]["message"], {"input_tokens": 100, "output_tokens": 10}
    parts = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": message["content"]}]
    if path.endswith("/messages"):
        usage |= {"input_tokens": 40, "cache_read_input_tokens": 60}
        return Reply({"type": "message", "content": parts, "stop_reason": "end_turn", "usage": usage})
    if path.endswith("/responses"):
        answer = {"type": "message", "content": [{"type": "output_text", "text": message["content"]}]}
        return Reply({"status": "completed", "output": [{"type": "reasoning", "summary": []}, answer], "usage": usage})
    message["content"] = parts
    return Reply(reply)


@pytest.fixture
def location():
    return "shadowlane.db"


@pytest.mark.parametrize(
    ("options", "given", "path"),
    [
        ((), "", "/v1/chat/completions"),
        (("--judge-api", "responses"), "/v1", "/v1/responses"),
        (("--judge-api", "anthropic"), "", "/v1/messages"),
        ((), "/v1/responses", "/v1/responses"),
        ((), "/v1/messages", "/v1/messages"),
        (("--judge-api", "chat"), "/v1/responses", "/v1/chat/completions"),
    ],
)
def test_each_api_gives_the_same_scores_and_spend_under_the_same_name(sql, server, cli, options, given, path):
    sql.save([record(reference=REFERENCE)])
    server.script = any_api
    printed = cli("score", "--judge", "m", "--judge-url", server.url + given, *options).stderr
    assert entries(sql) == [pytest.approx(KNOWN | {"answer_relevance": 1 / 3})]
    assert list(next(sql.bodies("faq")).scores_by_judge) == ["model/1:m@127.0.0.1+words"]
    assert "m: 6 calls, 600 input and 60 output tokens" in printed
    assert [call.path for call in server.calls] == [path] * 6
    for call in server.calls:
        if path == "/v1/responses":
            assert (call.body["store"], call.body["text"]["format"]["strict"]) == (False, True)
        elif path == "/v1/messages":
            assert "Items" not in json.dumps(call.body["output_config"]["format"])
            assert call.body["max_tokens"]
            assert call.headers["anthropic-version"]


@pytest.mark.parametrize("api", ["responses", "anthropic"])
def test_a_server_of_any_api_may_also_give_embeddings(sql, server, cli, api):
    sql.save([record(reference=REFERENCE)])
    server.script = any_api
    cli("score", "--judge", "m", "--judge-api", api, "--embedding-model", "e")
    assert entries(sql) == [pytest.approx(KNOWN)]


def test_embeddings_where_there_are_none_stop_the_run_and_name_the_way_out(sql, server, cli):
    sql.save([record()])
    options = ("score", "--judge", "m", "--embedding-model", "e")
    assert "Leave out --embedding-model" in cli(*options, "--judge-url", f"{server.url}/anthropic", status=2).stderr
    assert server.calls == []
    server.script = lambda call: fails(404) if call.path.endswith("/embeddings") else any_api(call)
    assert "leave out --embedding-model" in cli(*options, "--judge-api", "anthropic", status=2).stderr
    assert entries(sql) == []
    assert "--judge MODEL" in cli("score", "--judge-api", "chat", status=2).stderr


def test_each_providers_key_goes_only_to_its_own_address(sql, server, cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "openai")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "anthropic")
    sql.save([record()])
    server.script = any_api
    cli("score", "--judge", "a", "--judge-api", "anthropic")
    cli("score", "--judge", "o", "--judge-api", "responses")
    assert {call.headers.get("x-api-key") or call.authorization for call in server.calls[:3]} == {"anthropic"}
    assert {call.headers.get("x-api-key") or call.authorization for call in server.calls[3:]} == {"Bearer openai"}
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    assert address_of(server.url, "anthropic").key == ""
    for address in (address_of(None, "anthropic"), address_of("https://api.anthropic.com")):  # Neither makes a call.
        assert (address.url("m"), address.key) == ("https://api.anthropic.com/v1/messages", "anthropic")
    assert address_of("http://api.anthropic.com").key == ""
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(ShadowlaneError, match="a key for Anthropic in ANTHROPIC_API_KEY"):
        address_of(None, "anthropic")


def test_an_azure_deployment_is_asked_with_its_version_and_its_key_header(sql, server, cli, monkeypatch):
    monkeypatch.setenv("SHADOWLANE_JUDGE_API_KEY", "own")
    sql.save([record()])
    url = f"{server.url}/openai/deployments/d?api-version=1"
    cli("score", "--judge", "m", "--judge-url", url, "--embedding-model", "e")
    assert {(call.path, call.headers["api-key"]) for call in server.calls} == {
        ("/openai/deployments/d/chat/completions?api-version=1", "own"),
        ("/openai/deployments/e/embeddings?api-version=1", "own"),
    }


def test_a_server_that_cannot_count_items_is_refused_once_and_we_count_them(sql, server, score):
    sql.save([record(0), record(1, "One. Two.")])

    def script(call):
        if "maxItems" in json.dumps(call.body["response_format"]):
            return fails(400, "For 'array' type, property 'maxItems' is not supported")
        return len(call.data.get("claims", ())) == 2 and says({"verdicts": [1]})

    server.script = script
    assert score(concurrency=1).unscored == {"wrong_count": 1}
    assert entries(sql)[0]["faithfulness"] == 0.75
    assert sum("maxItems" in json.dumps(call.body["response_format"]) for call in server.calls) == 1


def test_a_text_about_temperature_that_is_refused_leaves_the_temperature_of_the_others(sql, server, score):
    answer = "The temperature is not supported by the data."
    sql.save([record(0, answer), record(1)])
    server.script = lambda call: call.data.get("answer") == answer and fails(400, f"Too long: {answer}")
    assert score(concurrency=1).unscored == {"rejected": 2}
    assert all(call.body["temperature"] == 0 for call in server.calls)


def test_a_server_that_ignores_the_schema_in_one_api_leaves_the_runs_for_another(sql, server, cli):
    sql.save([record(0, "I don't know."), record(1)])
    prose = Reply({"content": [{"type": "text", "text": "Certainly!"}]})
    server.script = lambda call: prose if call.path.endswith("/messages") else None
    assert "Try --judge-api chat" in cli("score", "--judge", "m", "--judge-api", "anthropic", status=2).stderr
    assert entries(sql) == []
    cli("score", "--judge", "m")
    assert entries(sql)[1]["faithfulness"] == 0.75


def test_a_cost_that_the_server_states_is_the_spend(sql, server, cli):
    sql.save([record()])
    server.script = lambda call: literal_judge(call, {"prompt_tokens": 100, "completion_tokens": 10, "cost": 0.25})
    assert "$0.750000 as the server states" in cli("score", "--judge", "m").stderr
