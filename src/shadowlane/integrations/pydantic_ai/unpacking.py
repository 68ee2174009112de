"""A `Tool`, as the function and the definition that `Tools` registers."""

import inspect
import json
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_ai import Tool

from shadowlane.actions.arguments import is_finite
from shadowlane.recording.rebuild import return_hint
from shadowlane.recording.snapshot import snapshot

# What shapes a tool's definition or its retries. All of it is data, and so reaches a sandbox.
_SETTINGS = ("strict", "sequential", "max_retries", "timeout", "requires_approval", "include_return_schema")


class Validated(NamedTuple):
    """A call of the primary's that the framework has validated. Its validators are not to run twice."""

    tool: Tool[Any]
    keywords: dict[str, Any]
    perform: Callable[[], Awaitable[Any]]
    before_hooks: dict[str, Any] | None


current_call: ContextVar[Validated | None] = ContextVar("shadowlane_pydantic_ai", default=None)


def unpacked(tool: object) -> tuple[Callable[..., Any], dict[str, Any]]:
    if inspect.isroutine(tool):
        tool = Tool(tool)
    if not isinstance(tool, Tool) or type(tool).__module__.startswith("shadowlane."):
        raise TypeError(
            f"Cannot register a {type(tool).__name__}. Register each pydantic_ai.Tool by itself, and make toolsets and "
            "delegates inside build()."
        )
    schema = tool.function_schema
    described = schema.json_schema.get("properties", {})
    settled = {name for name, each in described.items() if isinstance(each, dict) and "default" in each}
    settled.update(schema.json_schema.get("required", ()))

    def validated(args: dict[str, Any]) -> dict[str, Any]:
        try:
            return dict(schema.validator.validate_json(json.dumps(args, ensure_ascii=False).encode()))
        except UnicodeEncodeError:  # Pydantic takes a lone surrogate only from a provider that sends parsed arguments.
            return dict(schema.validator.validate_python(args))

    def check(args: dict[str, Any]) -> dict[str, Any]:
        call = current_call.get()
        keywords = call.keywords if call and call.tool is tool else validated(args)
        # The values that will be used, but for those from a default factory, which a candidate could never match.
        used = _by_wire_name(tool, keywords)
        made = _by_wire_name(tool, call.before_hooks) if call and call.tool is tool and call.before_hooks else used
        changed = {name for name, value in used.items() if name not in made or _differ(value, made[name])}
        kept = args.keys() | changed | {name for name in settled & used.keys() if is_finite(used[name])}
        return args | {name: _as_asked(value) for name, value in used.items() if name in kept}

    async def function(**args: Any) -> Any:
        if (call := current_call.get()) and call.tool is tool:
            current_call.set(None)
            return await call.perform()
        if tool.takes_ctx:
            raise TypeError(f"{tool.name} takes a RunContext, so only an agent can call it.")
        return await schema.call(schema.validator.validate_python(args), None)  # type: ignore[arg-type]

    function.__annotations__, function.__doc__ = {"return": return_hint(tool.function)}, None
    function.__dict__["pydantic_ai_tool"] = tool
    native = {
        "settings": {name: getattr(tool, name) for name in (*_SETTINGS, "description")},
        "return_schema": schema.return_schema,
        "metadata": _data(tool.metadata),
        "unsupported": [name for name in ("prepare", "defer_loading", "tool_kind") if getattr(tool, name)],
    }
    definition = {"name": tool.name, "description": tool.description, "parameters": schema.json_schema}
    return function, definition | {"check": check, "native": {"pydantic_ai": native}}


def _differ(one: Any, other: Any) -> bool:
    try:
        return one is not other and bool(one != other)
    except Exception:
        return True


def _as_asked(value: Any) -> Any:
    """The value without the infinite defaults of a model's fields, for which the call would be refused."""
    if is_finite(value):
        return value
    if isinstance(value, BaseModel):
        return {name: _as_asked(each) for name, each in value if name in value.model_fields_set or is_finite(each)}
    if isinstance(value, dict):
        return {key: _as_asked(each) for key, each in value.items()}
    return [_as_asked(each) for each in value] if isinstance(value, list | tuple) else value


def _by_wire_name(tool: Tool[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    """The framework flattens a lone model parameter into its fields, and may know a parameter by an alias."""
    schema = tool.function_schema
    if schema.single_arg_name:
        only = keywords.get(schema.single_arg_name)
        values = only if isinstance(only, dict) else getattr(only, "__dict__", {})
        aliases = {name: field.alias for name, field in getattr(type(only), "model_fields", {}).items()}
        return {aliases.get(name) or name: value for name, value in values.items()}
    return keywords | {alias: keywords[name] for alias, name in schema.parameter_names.items() if name in keywords}


def _data(metadata: dict[str, Any] | None) -> Any:
    try:
        return snapshot(metadata)[0]
    except Exception:
        return None
