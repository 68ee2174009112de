import asyncio
import enum
from dataclasses import dataclass
from typing import Annotated, Literal

import jsonschema_rs
import msgspec
import pydantic
import pytest

import shadowlane as sl
from tests.promises import echo


class Speed(enum.Enum):
    FAST = "fast"


class Street(pydantic.BaseModel):
    name: str


class Address(pydantic.BaseModel):
    street: Street


@dataclass
class Item:
    sku: str
    count: int = 1


@pytest.fixture
def use(make_shadow):
    """Gives a function the primary's toolbox."""

    def use(tools, agent, **options):
        with make_shadow(tools=tools, allow_unverified=True, **options) as shadow:
            return shadow.wrap(lambda tools: agent(tools))()

    return use


def test_schemas_come_from_hints_in_each_providers_format(use):
    tools = sl.Tools()

    @tools.write(context="db")
    def ship(
        items: list[Item],
        to: Address,
        db: "Connection",  # noqa: F821
        weight: Annotated[int, msgspec.Meta(gt=0, description="In grams")],
        speed: Speed = Speed.FAST,
        wrap: Literal["gift", "plain"] = "plain",
    ):
        """Send a parcel."""
        return [repr(items), repr(to), db, weight, speed.name, wrap]

    args = {"items": [{"sku": "a"}], "to": {"street": {"name": "High"}}, "weight": 5.0}
    formats = ("openai", "responses", "anthropic")
    result, ([chat], [responses], [anthropic]) = use(
        tools, lambda box: (box.call("ship", args), [box.schemas(each) for each in formats]), context=lambda: "db"
    )
    assert result == ["[Item(sku='a', count=1)]", "Address(street=Street(name='High'))", "db", 5, "FAST", "plain"]
    schema = anthropic["input_schema"]
    assert anthropic == {"name": "ship", "description": "Send a parcel.", "input_schema": schema}
    named = {"name": "ship", "description": "Send a parcel.", "parameters": schema}
    assert (chat, responses) == (
        {"type": "function", "function": named},
        {"type": "function", "strict": False, **named},
    )
    assert (schema["required"], "db" in schema["properties"]) == (["items", "to", "weight"], False)
    assert schema["properties"]["weight"]["description"] == "In grams"
    assert jsonschema_rs.is_valid(schema, args)
    assert not jsonschema_rs.is_valid(schema, args | {"to": {"street": {}}})


SCHEMA = {
    "type": "object",
    "properties": {"to": {"type": "string"}, "copies": {"type": "integer", "default": 1}},
    "required": ["to"],
}


@pytest.mark.parametrize(
    "options",
    [
        {"name": "mail", "schema": SCHEMA},
        {"schema": {"type": "function", "function": {"name": "mail", "parameters": SCHEMA}}},
        {"schema": {"name": "mail", "input_schema": SCHEMA}},
    ],
)
def test_a_tool_can_come_from_an_existing_schema(use, store, options):
    tools = sl.Tools()
    tools.write(lambda **args: args, **options)

    def agent(box):
        assert box.schemas("anthropic")[0]["input_schema"] == SCHEMA
        with pytest.raises(sl.Denied, match=r"\$\.to"):
            box.call("mail", {"to": 5})
        return box.call("mail", {"to": "a"})

    assert use(tools, agent) == {"to": "a"}
    assert store.records[0].primary.steps[1].args == {"to": "a", "copies": 1}


def takes_socket(connection: asyncio.Queue): ...


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (takes_socket, {}, "context="),
        (lambda self, order: 0, {}, "bound"),
        (lambda *orders: 0, {}, "by name"),
        (echo, {"cosmetic": ["qestion"]}, "qestion"),
        (echo, {"context": "ctx"}, "no parameter 'ctx'"),
        (echo, {"risk": "hihg"}, "risk"),
        (echo, {"schema": {"type": "string"}}, "object"),
        (echo, {"schema": {"type": "object", "properties": {"a": {"$ref": "urn:elsewhere"}}}}, "self-contained"),
        (echo, {"name": "taken"}, "Two tools"),
        (echo, {"shadow": echo}, "shadow"),
    ],
)
def test_a_tool_that_cannot_work_is_refused_when_it_is_registered(function, options, message):
    tools = sl.Tools()
    tools.read(echo, name="taken")
    with pytest.raises((TypeError, ValueError), match=message):
        tools.write(function, **options)


def test_write_tools_without_enforcement_need_allow_unverified_whenever_they_are_registered(shop):
    sl.Shadow("test", candidate=echo, tools=shop.tools)
    unenforced = sl.Candidate(echo, sandbox=sl.Sandbox(enforce=False))
    with pytest.raises(ValueError, match="allow_unverified=True"):
        sl.Shadow("test", candidate=unenforced, tools=shop.tools)
    tools = sl.Tools()
    tools.read(echo)
    sl.Shadow("test", candidate=unenforced, tools=tools)
    with pytest.raises(ValueError, match="allow_unverified=True"):
        tools.write(echo, name="later")


def test_a_policy_and_a_decision_are_checked():
    with pytest.raises(ValueError, match="require_approval"):
        sl.Decision("ok")
    with pytest.raises(ValueError, match="version"):
        sl.Policy("", echo)
    with pytest.raises(TypeError, match="Policy"):
        sl.Tools(policy=echo)
