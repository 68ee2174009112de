"""One model behind all three APIs, at temperature 0. If it is asked the same question, it gives the same answer."""

from itertools import permutations

import pytest

import shadowlane as sl
from tests.llm.clients import APIS, ask, client_for, create

CITIES = ["Paris", "Rome"]  # The model calls a tool only after two examples.
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
SYSTEM = "You report the weather."


def said(role, content):
    return {"role": role, "content": content}


def weather_request(api, name):
    """Written out for each API, so that the primary's side owes nothing to the translation."""
    history = []
    for city in CITIES:
        call = {"name": name, "arguments": f'{{"city":"{city}"}}'}
        exchange = {
            "chat": [
                said("assistant", None) | {"tool_calls": [{"id": city, "type": "function", "function": call}]},
                said("tool", "Sunny") | {"tool_call_id": city},
            ],
            "responses": [
                {"type": "function_call", "call_id": city, **call},
                {"type": "function_call_output", "call_id": city, "output": "Sunny"},
            ],
            "anthropic": [
                said("assistant", [{"type": "tool_use", "id": city, "name": name, "input": {"city": city}}]),
                said("user", [{"type": "tool_result", "tool_use_id": city, "content": "Sunny"}]),
            ],
        }
        history += [said("user", f"Weather in {city}?"), *exchange[api], said("assistant", "Sunny.") | typed(api)]
    history.append(said("user", "Weather in London?"))
    tool = {"name": name, "description": "Gives the weather in a city."}
    if api == "anthropic":
        return {"system": SYSTEM, "messages": history, "tools": [tool | {"input_schema": SCHEMA}], "max_tokens": 40}
    tool["parameters"] = SCHEMA
    if api == "responses":
        tools = [{"type": "function", "strict": False, **tool}]
        return {"instructions": SYSTEM, "input": history, "tools": tools, "max_output_tokens": 40}
    tools = [{"type": "function", "function": tool}]
    return {"messages": [said("system", SYSTEM), *history], "tools": tools, "max_tokens": 40}


def typed(api):
    return {"type": "message"} if api == "responses" else {}


@pytest.fixture
def shadowed(make_shadow, store, llama_url):
    def shadowed(source, target, primary):
        client = sl.instrument(client_for(source, llama_url))
        with make_shadow(sl.Candidate(sl.Model("new", api=target), timeout=50), drain_timeout=55) as shadow:
            shadow.wrap(lambda: primary(client))()
        [record] = store.records
        assert (record.primary.error, record.candidates[0].error) == (None, None)
        return record.runs

    return shadowed


@pytest.mark.parametrize(("source", "target"), list(permutations(APIS, 2)))
def test_the_model_gives_the_same_answer_in_another_api(shadowed, source, target):
    system, question = "Answer in one sentence.", "What is the capital of France?"
    fields = {
        "chat": {"messages": [said("system", system), said("user", question)], "max_tokens": 16},
        "responses": {"instructions": system, "max_output_tokens": 16},
        "anthropic": {"system": system, "max_tokens": 16},
    }
    primary, candidate = shadowed(source, target, lambda client: ask(client, source, question, **fields[source]))
    assert "Paris" in primary.output
    assert (candidate.output, candidate.usage.input_tokens) == (primary.output, primary.usage.input_tokens)
    assert [(call.api, call.removed) for call in candidate.model_calls] == [(target, [])]


@pytest.mark.parametrize(("source", "target"), list(permutations(APIS, 2)))
def test_a_tool_call_in_another_api_comes_back_under_the_primarys_name(shadowed, source, target):
    request = weather_request(source, "get.weather")
    runs = shadowed(source, target, lambda client: create(client, source, "", **request).id)
    assert [[(step.action, step.args) for step in run.steps] for run in runs] == [
        [("get.weather", {"city": "London"})]
    ] * 2
    assert [(call.api, call.removed) for call in runs[1].model_calls] == [(target, ["tools.name"])]
