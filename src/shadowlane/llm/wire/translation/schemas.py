"""The JSON schemas that each provider can enforce. Properties keep their order, since a model writes in it."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from shadowlane.llm.wire.streams import Json

_DEFINITIONS = ("$defs", "definitions")
_MAPS = ("properties", *_DEFINITIONS)
_LISTS = ("anyOf", "oneOf", "allOf")
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_TYPING = frozenset(("type", "$ref", "anyOf", "enum", "const"))
_NOTES = frozenset(("title", "description", "default"))
_COMMON = _TYPING | _NOTES | {*_MAPS, "required", "additionalProperties", "items", "format", "pattern", "minItems"}
_OPENAI = _COMMON | {"$schema", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "maxItems"}
_MOST_OPENAI_LEVELS = 10
_HARD_PATTERN = re.compile(r"\(\?<?[=!]|\\[1-9bB]|\{\d*,?\d{3}")  # Lookaround, references, boundaries, long repeats.


class UnenforceableError(Exception):
    """Anthropic could enforce the schema only by forbidding answers that it is meant to allow."""


def nodes(schema: Any, level: int = 0) -> Iterator[tuple[Json, int]]:
    """A schema and those inside it, each with the number of objects that it is a property of."""
    if isinstance(schema, dict):
        yield schema, level
        for key, value in schema.items():
            if key in _MAPS:
                for child in value.values():
                    yield from nodes(child, level + (key == "properties"))
            elif key in _LISTS:
                for child in value:
                    yield from nodes(child, level)
            elif key == "items":
                yield from nodes(value, level)


def spelt_out(schema: Any) -> Any:
    """The same schema with the `properties` and `items` that OpenAI insists on."""
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in _MAPS and value:
            copy[key] = {name: spelt_out(child) for name, child in value.items()}
        elif key in _LISTS:
            copy[key] = [spelt_out(child) for child in value]
        elif key in ("items", "additionalProperties"):
            copy[key] = spelt_out(value)
        elif value is None and key in ("properties", "required"):
            del copy[key]
    if _is(schema, "object"):
        copy.setdefault("properties", {})
    if _is(schema, "array"):
        copy.setdefault("items", {})
    return copy


def openai_enforces(schema: Json) -> bool:
    """Whether OpenAI's strict mode takes the schema as it is."""
    return schema.get("type") == "object" and all(
        node.keys() <= _OPENAI
        and node.keys() & _TYPING
        and level <= _MOST_OPENAI_LEVELS
        and node.get("default") is None
        and node.get("format", "date") in _FORMATS
        and not _HARD_PATTERN.search(node.get("pattern", ""))
        and ("$ref" not in node or len(node) == 1)
        and (not _is(node, "array") or isinstance(node.get("items"), dict))
        and (not _is(node, "object") or (node.get("additionalProperties") is False and not _optional(node)))
        for node, level in nodes(schema)
    )


def for_anthropic(schema: Json, removed: set[str]) -> Json:
    """The schema as Anthropic enforces it. A keyword that it refuses moves to the description, as its SDK does."""
    _refuse_recursion(schema, schema, (), set())
    lost: set[str] = set()
    narrowed = _narrowed(schema, lost)
    removed |= lost
    return narrowed


def complexity(schema: Json) -> tuple[int, int]:
    """The optional properties and the unions, of which Anthropic allows a request only so many."""
    found = [node for node, _ in nodes(schema)]
    unions = sum("anyOf" in node or isinstance(node.get("type"), list) for node in found)
    return sum(len(_optional(node)) for node in found), unions


def _narrowed(schema: Any, lost: set[str]) -> Json:
    if not isinstance(schema, dict) or not schema.keys() & {*_TYPING, *_LISTS}:
        raise UnenforceableError
    kept: Json = {}
    moved: Json = {}
    for key, value in schema.items():
        if key in _MAPS:
            kept[key] = {name: _narrowed(child, lost) for name, child in value.items()}
        elif key in _LISTS:
            if (key == "allOf" and len(value) > 1) or schema.keys() & {*_TYPING, *_LISTS, "properties"} != {key}:
                raise UnenforceableError
            if key == "oneOf":
                lost.add("schema.keywords")
            kept["anyOf" if key == "oneOf" else key] = [_narrowed(child, lost) for child in value]
        elif key == "items":
            kept[key] = _narrowed(value, lost)
        elif _anthropic_takes(key, value):
            kept[key] = value
        elif key in ("enum", "const", "patternProperties", "prefixItems"):
            raise UnenforceableError
        elif key not in ("$schema", "$id", "$comment"):
            moved[key] = value
    if _is(schema, "object") and schema.get("additionalProperties") is not False:
        listed = schema.get("properties", {}).keys()
        if "additionalProperties" in schema or not listed or not listed >= set(schema.get("required", ())):
            raise UnenforceableError  # It has keys of the model's choosing.
        kept["additionalProperties"] = False
        lost.add("schema.additionalProperties")
    if "enum" in kept and isinstance(kept.get("type"), list):
        # It refuses the two together. OpenAI's way to make a choice optional is to add null to the types alone.
        types = kept.pop("type")
        if "null" in types and None not in kept["enum"]:
            kept["enum"] = [*kept["enum"], None]
    if moved:
        kept["description"] = f"{kept.get('description', '')}\n\n{msgspec.json.encode(moved).decode()}".lstrip()
        lost.add("schema.keywords")
    return kept


def _anthropic_takes(key: str, value: Any) -> bool:
    match key:
        case "format":
            return value == "uri" or value in _FORMATS
        case "minItems":
            return value in (0, 1)
        case "pattern":
            return not _HARD_PATTERN.search(value)
        case "enum" | "const":
            return not any(isinstance(each, dict | list) for each in (value if key == "enum" else [value]))
    return key in _COMMON


def _refuse_recursion(schema: Json, root: Json, path: tuple[str, ...], checked: set[str]) -> None:
    for node, _ in nodes(schema):
        if (reference := node.get("$ref")) is not None and reference not in checked:
            holder, _slash, name = reference.removeprefix("#/").partition("/")
            if reference in path or holder not in _DEFINITIONS or name not in root.get(holder, ()):
                raise UnenforceableError
            _refuse_recursion(root[holder][name], root, (*path, reference), checked)
            checked.add(reference)


def _is(node: Json, kind: str) -> bool:
    given = node.get("type")
    return given == kind or (isinstance(given, list) and kind in given)


def _optional(node: Json) -> set[str]:
    return set(node.get("properties", ())).difference(node.get("required", ()))
