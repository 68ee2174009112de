"""A reply that is not the JSON that its request asked for fails its run."""

import json
import threading

import pytest

import shadowlane as sl
from shadowlane.llm.wire import replies
from shadowlane.llm.wire.validity import invalidity, schema_of
from tests.llm import test_endings
from tests.llm.clients import APIS
from tests.llm.test_endings import PAY, asking, kind

runs = test_endings.runs
SCHEMA = {"type": "object", "properties": {"days": {"type": "integer", "maximum": 30}}, "required": ["days"]}
ASKS = {
    "chat": {"response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": SCHEMA}}},
    "responses": {"text": {"format": {"type": "json_schema", "name": "reply", "schema": SCHEMA}}},
    "anthropic": {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
}
JSON_MODE = {
    "chat": {"response_format": {"type": "json_object"}},
    "responses": {"text": {"format": {"type": "json_object"}}},
}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("broken", ["old", "new"])
def test_either_side_fails_by_the_schema_and_keeps_its_text(provider, runs, api, stream, broken):
    provider.script = lambda request: ('{"days": "soon"}' if request["model"] == broken else '{"days": 3.0}', [])
    old, new = (asking(provider, api, model, stream=stream, **ASKS[api]) for model in ("old", "new"))
    found = runs(old, [sl.Model("new"), sl.Candidate(new, name="code")])
    failed = [broken == "old", broken == "new", broken == "new"]
    assert [kind(run.error) for run in found] == ["InvalidReply" if each else None for each in failed]
    run = found[failed.index(True)]
    assert (run.output, run.usage.output_tokens) == ('{"days": "soon"}', 7)
    assert run.error.message == "The reply breaks the request's schema at properties/days/type."


@pytest.mark.parametrize("api", JSON_MODE)
@pytest.mark.parametrize(
    ("said", "expected"),
    [
        (('{"any": 1}', []), None),
        ((" []\n", []), None),
        (("Three days.", []), "InvalidReply"),
        (("Let me look.", [PAY]), None),
        (('{"da', [], "content_filter"), "FilteredReply"),
    ],
)
def test_json_mode_takes_any_json_and_a_tool_call_is_no_answer_yet(provider, runs, api, said, expected):
    provider.script = lambda request: said
    assert [kind(run.error) for run in runs(asking(provider, api, **JSON_MODE[api]), sl.Model("new"))] == [expected] * 2


def test_a_reply_that_is_to_be_continued_is_not_judged(provider, runs):
    provider.script = lambda request: ('{"da', [], "pause_turn")
    found = runs(asking(provider, "anthropic", **ASKS["anthropic"]), sl.Model("new"))
    assert [run.error for run in found] == [None, None]


def test_the_callers_thread_checks_nothing(provider, runs, monkeypatch):
    threads = []
    monkeypatch.setattr(replies, "invalidity", lambda *_: threads.append(threading.current_thread()))
    runs(asking(provider, **ASKS["chat"]), sl.Model("new"))
    assert threads
    assert threading.current_thread() not in threads


@pytest.mark.parametrize(
    ("text", "schema", "said"),
    [
        ("{}", SCHEMA, "at required: it lacks 'days'"),
        ('{"days": 31}', SCHEMA, "at properties/days/maximum"),
        ('{"days": true}', SCHEMA, "at properties/days/type"),
        ('{"days": NaN}', {}, "is not JSON"),
        ('```json\n{"days": 3}\n```', SCHEMA, "in a code fence"),
        ('{"days@example.com": 1}', {"additionalProperties": False, "properties": {}}, "at additionalProperties"),
        ("[[1]]", {"type": "array", "items": {"$ref": "#"}}, "breaks"),
    ],
)
def test_the_error_names_the_rule_and_never_quotes_the_reply(text, schema, said):
    message = invalidity(text, json.dumps(schema)).message
    assert said in message
    assert "example.com" not in message


@pytest.mark.parametrize(
    ("text", "schema"),
    [
        ("Prose.", {"type": "STRING"}),
        ("Prose.", {"$ref": "#/$defs/gone"}),
        ("null", {"type": ["string", "null"], "enum": ["a"]}),
        ("null", {"type": "string", "nullable": True}),
        ('"Monday"', {"$schema": "http://json-schema.org/draft-07/schema#", "format": "date"}),
        ('["\\ud800"]', {"items": {"type": "string"}}),
        ("[" * 3000 + "]" * 3000, {"type": "array", "items": {"$ref": "#"}}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_told_or_providers_allow_fails_nobody(text, schema):
    assert invalidity(text, json.dumps(schema)) is None


def test_a_remote_schema_is_never_fetched(provider, tmp_path):
    (path := tmp_path / "schema.json").write_text("false")
    for keyword in ("$ref", "$schema"):
        for address in (f"{provider.url}/schema.json", path.as_uri()):
            assert invalidity("1", json.dumps({keyword: address})) is None
    assert not provider.seen


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ({"output_format": {"type": "json_schema", "schema": SCHEMA}}, SCHEMA),
        ({"response_format": {"type": "json_object", "schema": SCHEMA}}, SCHEMA),
        ({"guided_json": json.dumps(SCHEMA)}, SCHEMA),
        ({"structured_outputs": {"json": SCHEMA}}, SCHEMA),
        ({"response_format": {"type": "text"}, "text": "Hi", "output_config": {"effort": "low"}}, None),
        (ASKS["chat"] | {"messages": [{"role": "assistant", "content": "{"}]}, None),
    ],
)
def test_where_a_request_holds_its_schema(request_, expected):
    assert json.loads(schema_of(request_) or "null") == expected


@pytest.mark.parametrize(
    ("text", "expected"), [('{"days": 31}', "InvalidReply"), ('{"days": 3, "more": 1}', None), ("No.", "InvalidReply")]
)
@pytest.mark.parametrize("changes", [{"api": "anthropic"}, {"params": {"response_format": None}}])
def test_a_model_is_held_to_the_primarys_schema_whatever_it_was_sent(
    provider, runs, monkeypatch, changes, text, expected
):
    monkeypatch.setenv("CANDIDATE_KEY", "sk-candidate-0123")
    provider.script = lambda request: (text if request["model"] == "new" else '{"days": 3}', [])
    model = sl.Model("new", base_url=f"{provider.url}/v1", api_key_env="CANDIDATE_KEY", **changes)
    primary, candidate = runs(asking(provider, **ASKS["chat"]), model)
    assert (primary.error, kind(candidate.error), kind(candidate.model_calls[0].error)) == (None, expected, expected)
