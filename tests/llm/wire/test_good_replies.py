"""Replies that an application accepts are not called invalid."""

import json

import pytest

from shadowlane.llm.wire.replies import read_reply
from shadowlane.llm.wire.validity import invalidity


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"nullable": True, "anyOf": [{"type": "string"}]}, [None, "a"], 1),
        ({"nullable": True, "oneOf": [{"type": "string"}]}, [None, "a"], 1),
        ({"nullable": True, "allOf": [{"type": "object"}]}, [None, {}], 1),
        ({"nullable": True, "const": 2}, [None, 2], 1),
        ({"nullable": True, "$defs": {"a": {"type": "object"}}, "$ref": "#/$defs/a"}, [None, {}], 1),
        ({"anyOf": [{"type": "string"}]}, ["a"], None),
        ({"pattern": r"^\w+$"}, ["Zoë", "Zoe"], "Zo ë"),
        ({"pattern": r"^[\w -]+\d$"}, ["Zoë-Ann ٢"], "Zoë!2"),
        ({"pattern": r"^\W$"}, ["ë", "!"], "e"),
        ({"pattern": r"^\\w$"}, ["\\w"], "ë"),
        ({"patternProperties": {r"^\w+$": {}}, "additionalProperties": False}, [{"Zoë": 1}], {"!": 1}),
    ],
)
def test_nullable_and_patterns(schema, good, bad):
    found = [invalidity(json.dumps(each), json.dumps(schema)) is None for each in (*good, bad)]
    assert found == [True] * len(good) + [False]


@pytest.mark.parametrize(
    ("texts", "answer"),
    [(['{"a":1}', '{"a":2}'], '{"a":2}'), (['{"a"', ":1}"], '{"a":1}'), (['{"b":1}', '{"a":2}'], None)],
)
def test_a_response_with_several_messages(texts, answer):
    output = [{"type": "message", "content": [{"type": "output_text", "text": text}]} for text in texts]
    reply = read_reply("responses", 200, json.dumps({"status": "completed", "output": output}).encode(), streamed=False)
    held = reply.held_to('{"required": ["a"]}')
    assert (None if held.failure else held.text) == answer
    assert reply.held_to(None).text == "".join(texts)
