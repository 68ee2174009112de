"""A `FunctionTool`, as the function and the definition that `Tools` registers."""

import copy
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from agents import FunctionTool
from agents.tool_context import ToolContext
from pydantic_core import to_json

from shadowlane.integrations.openai_agents import _private_api
from shadowlane.recording.rebuild import return_hint

# The SDK's own call, on its way past the toolbox.
current_call: ContextVar[tuple[object, ToolContext[Any], str] | None] = ContextVar("shadowlane_call", default=None)


def unpacked(tool: object) -> tuple[Callable[..., Any], dict[str, Any]]:
    if not isinstance(tool, FunctionTool):
        raise TypeError(
            f"Only a FunctionTool can be registered, got a {type(tool).__name__}. Give a hosted tool to the primary's "
            "agent alone, and a sub-agent its tools inside the function that builds the agent."
        )

    async def real(**arguments: Any) -> Any:
        owner, context, text = current_call.get() or (None, None, "")
        if owner is not tool or context is None:  # The application called the toolbox itself.
            text = to_json(arguments).decode()
            context = ToolContext(None, tool_name=tool.name, tool_call_id="", tool_arguments=text)
        current_call.set(None)
        return await _private_api.execute(tool, context, text)

    wrapped = getattr(tool, "__wrapped__", None)
    real.__annotations__["return"] = return_hint(wrapped) if wrapped else Any
    real.__dict__["sdk_tool"] = tool
    model = _private_api.arguments_model(tool)
    fields = {name: getattr(tool, name) for name in _private_api.ON_THE_WIRE}
    definition: dict[str, Any] = {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.params_json_schema,
        "native": {
            "fields": fields | {"is_enabled": bool(tool.is_enabled)},
            "handled": _private_api.is_handled(tool),
            "raises": not _private_api.tells_errors_to_model(tool),
        },
        # The SDK takes more than a schema says: "5" for 5, an omitted default, and for a hand-made tool anything.
        "check": dict if model is None else partial(_checked, model),
    }
    return real, definition


def _checked(model: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """The validated arguments. Defaults are left out, since a factory's would differ from call to call."""
    parsed = model(**copy.deepcopy(arguments))
    checked = {}
    for name, value in parsed:
        if name in parsed.model_fields_set:
            alias = getattr(model.model_fields.get(name), "validation_alias", None)
            keys = [key for key in (*getattr(alias, "choices", [alias]), name) if isinstance(key, str)]
            if (key := next((key for key in keys if key in arguments), None)) is None:  # The alias is a path.
                return arguments
            checked[key] = value
    return checked
