"""Whether a reply is the JSON that its request asked for."""

import json
import re
from collections.abc import Mapping
from functools import cache, lru_cache, partial
from types import ModuleType
from typing import Any, NoReturn

import msgspec

from shadowlane import forks
from shadowlane.plain import MAX_DEPTH, as_json_data, json_in, too_deep
from shadowlane.record import Error

INVALID = "InvalidReply"
# The fields in which a request can ask for JSON. The last three are those of vLLM and llama.cpp.
FORMAT_KEYS = (
    "response_format",
    "text",
    "output_config",
    "output_format",
    "guided_json",
    "structured_outputs",
    "json_schema",
)

_ANY_JSON = "{}"
_GAVE_UP = ("BacktrackLimitExceeded", "Referencing")  # These say nothing about the reply.
_REFUSE_NULL = ("$ref", "allOf", "anyOf", "oneOf", "not", "const", "if", "then", "else")  # Beside `type` and `enum`.
_WORD = r"\p{L}\p{M}\p{N}\p{Pc}"
_IN_CLASS = {r"\w": _WORD, r"\d": r"\p{Nd}", r"\D": r"\P{Nd}"}
_OUTSIDE = _IN_CLASS | {r"\w": f"[{_WORD}]", r"\W": f"[^{_WORD}]"}


def schema_of(request: Mapping[str, Any]) -> str | None:
    """The schema that a request of any of the three APIs wants its reply to meet, as JSON. JSON mode allows any."""
    if request.keys().isdisjoint(FORMAT_KEYS):
        return None
    match request:
        case {"messages": [*_, {"role": "assistant"}]}:  # It may have begun the answer, so that the reply is the rest.
            return None
        case (
            {"response_format": {"type": "json_schema" | "json_object"} as wanted}
            | {"text": {"format": {"type": "json_schema" | "json_object"} as wanted}}
            | {"output_config": {"format": {"type": "json_schema"} as wanted}}
            | {"output_format": {"type": "json_schema"} as wanted}
        ):
            inner = wanted.get("json_schema")
            schema = (inner if isinstance(inner, dict) else wanted).get("schema")
            return _ANY_JSON if schema is None else msgspec.json.encode(schema).decode()
        case (
            {"guided_json": dict() | str() as schema}
            | {"structured_outputs": {"json": dict() | str() as schema}}
            | {"json_schema": dict() as schema}
        ):
            return schema if isinstance(schema, str) else msgspec.json.encode(schema).decode()
        case {"structured_outputs": {"json_object": True}}:
            return _ANY_JSON
    return None


def invalidity(text: str, schema: str | None) -> Error | None:
    """Why the text is not valid for the schema. None if it is, or if that cannot be told. No message quotes it."""
    if schema is None or (validator := _validator(schema)) is None:
        return None
    try:
        data = json.loads(text, parse_constant=_refuse)
        if text.count("[") + text.count("{") > MAX_DEPTH and too_deep(data):
            return None
        data = as_json_data(data)
        # JSON Schema reads \w and \d as ASCII, and Pydantic as Unicode. Either may be what the application means.
        if (error := _error(validator, data)) and (other := _validator(schema, unicode=True)):
            error = _error(other, data) and error
    except json.JSONDecodeError:
        fenced = text.lstrip().startswith(("```", "~~~")) and json_in(text, MAX_DEPTH) is not None
        problem = "has it in a code fence" if fenced else "is not JSON"
        return Error(INVALID, f"The request asks for JSON, and the reply {problem}.")
    except (ValueError, RecursionError):
        return None
    if error is None:
        return None
    rule = "/".join(map(str, error.schema_path)) or "its root"
    lacking = f": it lacks {name!r}" if (name := getattr(error.kind, "property", None)) else ""
    return Error(INVALID, f"The reply breaks the request's schema at {rule}{lacking}.").shortened()


def _error(validator: Any, data: Any) -> Any:
    return next((each for each in validator.iter_errors(data) if type(each.kind).__name__ not in _GAVE_UP), None)


@lru_cache(maxsize=64)
def _validator(schema: str, *, unicode: bool = False) -> Any:
    """None for a schema that cannot be compiled. Providers differ on what each `format` allows, so none is checked."""
    try:
        if too_deep(given := json.loads(schema, object_hook=_in_unicode if unicode else _with_null)):
            return None
        return _library().validator_for(given, retriever=_no_fetching, validate_formats=False)
    except Exception:
        return None


@cache
def _library() -> ModuleType:
    with forks.hold_off():
        import jsonschema_rs
    return jsonschema_rs


def _with_null(node: dict[str, Any]) -> dict[str, Any]:
    """Providers allow null where a schema has OpenAPI's `nullable`, or has null among its types but not its `enum`."""
    types = [kind] if isinstance(kind := node.get("type"), str) else kind
    if node.get("nullable") is True or (isinstance(types, list) and "null" in types):
        if isinstance(types, list) and "null" not in types:
            node["type"] = [*types, "null"]
        if isinstance(node.get("enum"), list) and None not in node["enum"]:
            node["enum"] = [*node["enum"], None]
    if node.get("nullable") is True and (rules := {key: node.pop(key) for key in _REFUSE_NULL if key in node}):
        node["anyOf"] = [{"type": "null"}, rules]
    return node


def _in_unicode(node: dict[str, Any]) -> dict[str, Any]:
    def part(found: re.Match[str]) -> str:
        return _OUTSIDE.get(found[0]) or re.sub(r"\\.", lambda each: _IN_CLASS.get(each[0], each[0]), found[0])

    widened = partial(re.compile(r"\\.|\[(?:\\.|[^\]\\])*+\]").sub, part)
    if isinstance(node.get("pattern"), str):
        node["pattern"] = widened(node["pattern"])
    if isinstance(node.get("patternProperties"), dict):
        node["patternProperties"] = {widened(key): each for key, each in node["patternProperties"].items()}
    return _with_null(node)


def _no_fetching(uri: str) -> NoReturn:
    raise ValueError("a schema must be self-contained")


def _refuse(constant: str) -> NoReturn:
    raise json.JSONDecodeError("NaN and Infinity are not JSON", constant, 0)
