"""What Chat Completions and Responses have in common."""

from collections.abc import Callable
from typing import Any

import msgspec

from shadowlane.llm.wire.streams import Json
from shadowlane.llm.wire.translation.question import (
    Call,
    Format,
    Part,
    Question,
    Tool,
    UntranslatableError,
    mapping,
    one_of,
    optional,
    present,
    sampling,
    typed,
)
from shadowlane.llm.wire.translation.schemas import openai_enforces, spelt_out

Wrap = Callable[[str, Json], Json]  # Makes an object from its type and its fields, which each API does in its own way.

_OWN_SETTINGS = ("moderation", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention")
SETTINGS = frozenset(("model", "temperature", "top_p", *_OWN_SETTINGS))
FIELDS = SETTINGS | {"top_k", "tools", "tool_choice", "parallel_tool_calls"}
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
VERBOSITIES = ("low", "medium", "high")
DETAILS = ("auto", "low", "high", "original")

_TOOL = frozenset(("type", "name", "description", "parameters", "strict"))
_FORMAT = frozenset(("type", "name", "description", "schema", "strict"))


def read_settings(question: Question, request: Json) -> None:
    question.settings = sampling(request) | present(**{name: request.get(name) for name in _OWN_SETTINGS})
    question.parallel = optional(request.get("parallel_tool_calls"), bool)


def read_tool(question: Question, given: Json) -> Tool:
    question.lose_others(given, _TOOL, "tools.")
    schema = mapping(given.get("parameters")) or {"type": "object", "properties": {}}
    strict = optional(given.get("strict"), bool)
    if strict and not given.get("parameters"):
        schema["additionalProperties"] = False
    if strict is None and question.source == "responses":  # It is strict then if it can make the schema fit.
        strict = openai_enforces(schema)
        if not strict:
            question.removed.add("tools.strict")
    return Tool(typed(given["name"], str), optional(given.get("description"), str), schema, bool(strict))


def read_choice(question: Question, given: Any, inside: Callable[[Json, str], Json]) -> None:
    """`inside` finds an object's fields, which Chat Completions puts under the name of its type."""
    if not isinstance(given, dict):
        question.choice = one_of("required" if given == "any" else given, "auto", "none", "required")
    elif given.get("type") == "allowed_tools":
        allowed = inside(given, "allowed_tools")
        question.choice = one_of(allowed.get("mode"), "auto", "required") or "auto"
        question.allowed = [typed(inside(tool, "function")["name"], str) for tool in typed(allowed["tools"], list)]
    else:
        question.choice, question.forced = "required", typed(inside(given, "function")["name"], str)


def read_format(question: Question, kind: Any, given: Json) -> None:
    question.lose_others(given, _FORMAT, "response_format.")
    if one_of(kind, "text", "json_object", "json_schema") in ("json_object", "json_schema"):
        schema, strict = optional(given.get("schema"), dict), bool(optional(given.get("strict"), bool))
        name, description = optional(given.get("name"), str), optional(given.get("description"), str)
        question.format = Format(schema, strict, name, description)


def tool_fields(question: Question, tool: Tool) -> Json:
    schema, strict = _fitted(question, tool.schema, tool.strict, "tools.strict")
    return present(name=tool.name, description=tool.description, parameters=schema, strict=strict or None)


def response_format(question: Question, wrapped: Wrap) -> Json | None:
    if (wanted := question.format) is None:
        return None
    if wanted.schema is None:
        return {"type": "json_object"}
    if question.source == "anthropic" and wanted.schema.get("type") != "object":
        raise UntranslatableError("a response schema that is not of an object")
    schema, strict = _fitted(question, wanted.schema, wanted.strict, "response_format.strict")
    fields = present(name=wanted.name or "response", description=wanted.description, schema=schema, strict=strict)
    return wrapped("json_schema", fields)


def choice(question: Question, wrapped: Wrap) -> str | Json | None:
    if question.forced is not None:
        return wrapped("function", {"name": question.forced})
    return question.choice


def arguments(call: Call) -> str:
    return call.arguments if isinstance(call.arguments, str) else msgspec.json.encode(call.arguments).decode()


def result(question: Question, call: Call) -> list[Part]:
    """A result has no flag for a failure here, so its text says so."""
    if not call.failed:
        return call.result
    question.removed.add("tool_result.is_error")
    first, *others = call.result or [""]
    if not isinstance(first, str):
        return ["Error", *call.result]
    if not first.lstrip().lower().startswith("error"):
        first = f"Error: {first}" if first else "Error"
    return [first, *others]


def _fitted(question: Question, schema: Json, strict: bool, loss: str) -> tuple[Json, bool]:
    """To make an optional property required would change the answers, so such a schema is sent unenforced."""
    if question.source != "anthropic":
        return schema, strict
    schema = spelt_out(schema)
    if strict and not openai_enforces(schema):
        question.removed.add(loss)
        return schema, False
    return schema, strict
