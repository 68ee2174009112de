import json

import pytest

from shadowlane.llm.wire.translation import UntranslatableError
from tests.llm.wire.validity import checked

HI = {"messages": [{"role": "user", "content": "Hi"}]}
TEXT = {"type": "string"}


def closed(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def to_anthropic(schema, strict=True, **more):
    wanted = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema, "strict": strict, **more}}
    return checked(HI | {"response_format": wanted}, "chat", "anthropic")


def as_tools(*schemas):
    functions = [{"name": f"f{at}", "parameters": schema, "strict": True} for at, schema in enumerate(schemas)]
    return checked(HI | {"tools": [{"function": each} for each in functions]}, "chat", "anthropic")


def from_anthropic(schema):
    return checked(HI | {"output_config": {"format": {"type": "json_schema", "schema": schema}}}, "anthropic", "chat")


def test_properties_keep_their_order_and_may_be_named_like_keywords():
    point = {"$ref": "#/$defs/Point"}
    schema = closed(z=TEXT, maxItems=point, a=point, properties=TEXT) | {"$defs": {"Point": closed(y=TEXT, x=TEXT)}}
    for found in (to_anthropic(schema), as_tools(schema), from_anthropic(schema)):
        assert (json.dumps(schema) in json.dumps(found.request), found.removed) == (True, [])


@pytest.mark.parametrize(
    ("given", "expected", "removed"),
    [
        (
            {"type": "array", "items": TEXT, "minItems": 1, "maxItems": 3, "description": "Tags."},
            {"type": "array", "items": TEXT, "minItems": 1, "description": 'Tags.\n\n{"maxItems":3}'},
            ["schema.keywords"],
        ),
        (TEXT | {"pattern": "^(?!a)"}, TEXT | {"description": '{"pattern":"^(?!a)"}'}, ["schema.keywords"]),
        (TEXT | {"pattern": "^a+$", "format": "date"}, TEXT | {"pattern": "^a+$", "format": "date"}, []),
        ({"oneOf": [TEXT]}, {"anyOf": [TEXT]}, ["schema.keywords"]),
        ({"type": ["string", "null"], "enum": ["C", "F"]}, {"enum": ["C", "F", None]}, []),
        (
            {"type": "object", "properties": {"a": TEXT}, "required": ["a"]},
            closed(a=TEXT),
            ["schema.additionalProperties"],
        ),
    ],
)
def test_what_anthropic_refuses_in_a_schema_is_said_another_way(given, expected, removed):
    found = to_anthropic(closed(it=given))
    assert (found.request["output_config"]["format"]["schema"], found.removed) == (closed(it=expected), removed)
    found = as_tools(closed(it=given))
    assert (found.request["tools"][0]["input_schema"], found.removed) == (closed(it=expected), removed)


@pytest.mark.parametrize(
    "schema",
    [
        closed(next={"anyOf": [{"$ref": "#"}, {"type": "null"}]}),
        closed(a={"$ref": "#/$defs/A"}) | {"$defs": {"A": closed(b={"$ref": "#/$defs/B"}), "B": {"$ref": "#/$defs/A"}}},
        closed(counts={"type": "object", "additionalProperties": {"type": "integer"}}),
        closed(anything={"type": "object"}),
        closed(anything={}),
        closed(pair={"enum": [[1, 2]]}),
        closed(**{f"p{at}": {"type": ["string", "null"]} for at in range(17)}),
    ],
)
def test_a_schema_that_anthropic_cannot_enforce_is_never_narrowed_or_lost(schema):
    with pytest.raises(UntranslatableError, match="cannot enforce"):
        to_anthropic(schema)
    found = to_anthropic(schema, strict=False)
    assert ("output_config" in found.request, found.removed) == (False, ["response_format"])
    assert found.request["system"].endswith(json.dumps(schema, separators=(",", ":")))
    found = as_tools(schema)
    assert (found.request["tools"], found.removed) == ([{"name": "f0", "input_schema": schema}], ["tools.strict"])


def test_anthropic_enforces_only_so_many_tools():
    assert [as_tools(*[closed(a=TEXT)] * count).removed for count in (20, 21)] == [[], ["tools.strict"]]


def test_a_formats_description_reaches_the_model():
    found = to_anthropic(closed(a=TEXT), description="A verdict.")
    assert found.request["output_config"]["format"]["schema"]["description"] == "A verdict."


def test_json_mode_becomes_an_instruction():
    found = checked(HI | {"response_format": {"type": "json_object"}}, "chat", "anthropic")
    assert ("one JSON object" in found.request["system"], found.removed) == (True, ["response_format"])


@pytest.mark.parametrize(
    "schema", [closed(a=TEXT) | {"required": []}, closed(a={"allOf": [TEXT]}), closed(a=TEXT | {"format": "uri"})]
)
def test_a_schema_that_openai_cannot_enforce_is_sent_whole_and_unenforced(schema):
    found = from_anthropic(schema)
    assert found.request["response_format"]["json_schema"] == {"name": "response", "schema": schema, "strict": False}
    assert found.removed == ["response_format.strict"]


def test_openai_answers_only_with_an_object():
    with pytest.raises(UntranslatableError, match="not of an object"):
        from_anthropic({"type": "array", "items": TEXT})


def test_openai_gets_the_properties_and_items_that_anthropic_lets_a_tool_omit():
    schemas = {"type": "object"}, {"type": "object", "properties": {"all": {"type": "array"}}}
    tools = [{"name": f"f{at}", "input_schema": schema} for at, schema in enumerate(schemas)]
    found = checked(HI | {"tools": tools}, "anthropic", "responses")
    properties = [tool["parameters"]["properties"] for tool in found.request["tools"]]
    assert (properties, found.removed) == ([{}, {"all": {"type": "array", "items": {}}}], [])
