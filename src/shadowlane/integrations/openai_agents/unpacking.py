"""A `FunctionTool`, as the function and the definition that `Tools` registers."""

import copy
import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any

from agents import FunctionTool
from agents.tool import _FailureHandlingFunctionToolInvoker, _get_function_tool_invoke_context
from agents.tool_context import ToolContext
from pydantic_core import to_json

from shadowlane.recording.rebuild import return_hint

Invoke = Callable[[ToolContext[Any], str], Awaitable[Any]]

# Besides the name, description and parameters, these decide what the model is sent.
_ON_THE_WIRE = (
    "strict_json_schema",
    "defer_loading",
    "allowed_callers",
    "output_json_schema",
    "_tool_namespace",
    "_tool_namespace_description",
)

# The SDK's own call, on its way past the toolbox.
in_hand: ContextVar[tuple[object, ToolContext[Any], str] | None] = ContextVar("shadowlane_agents_call", default=None)


def body(tool: FunctionTool) -> Invoke:
    """The tool's function, inside the SDK's handling of errors if it has that."""
    invoker = tool.on_invoke_tool
    # By class, since `functools.wraps` copies the attribute to a decorator of the user's.
    return invoker._invoke_tool_impl if isinstance(invoker, _FailureHandlingFunctionToolInvoker) else invoker


async def execute(tool: FunctionTool, context: ToolContext[Any], text: str) -> Any:
    as_annotated: Any = _get_function_tool_invoke_context(tool, context)
    return await body(tool)(as_annotated, text)


def unpacked(tool: object) -> tuple[Callable[..., Any], dict[str, Any]]:
    if not isinstance(tool, FunctionTool):
        raise TypeError(
            f"Only a FunctionTool can be registered, got a {type(tool).__name__}. Give a hosted tool to the primary's "
            "agent alone, and a sub-agent its tools inside the function that builds the agent."
        )

    async def real(**arguments: Any) -> Any:
        owner, context, text = in_hand.get() or (None, None, "")
        if owner is not tool or context is None:  # The application called the toolbox itself.
            text = to_json(arguments).decode()
            context = ToolContext(None, tool_name=tool.name, tool_call_id="", tool_arguments=text)
        in_hand.set(None)
        return await execute(tool, context, text)

    wrapped = getattr(tool, "__wrapped__", None)
    real.__annotations__["return"] = return_hint(wrapped) if wrapped else Any
    real.__dict__["sdk_tool"] = tool
    handled = body(tool) is not tool.on_invoke_tool
    model = getattr(captured(body(tool)).get("schema"), "params_pydantic_model", None) if handled else None
    definition: dict[str, Any] = {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.params_json_schema,
        "native": {
            "fields": {name: getattr(tool, name) for name in _ON_THE_WIRE} | {"is_enabled": bool(tool.is_enabled)},
            "handled": handled,
            "raises": not (handled and (tool._use_default_failure_error_function or tool._failure_error_function)),
        },
        # The SDK takes more than a schema says: "5" for 5, an omitted default, and for a hand-made tool anything.
        "check": dict if model is None else partial(_checked, model),
    }
    return real, definition


def _checked(model: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """Without the defaults, since a factory's would differ from call to call."""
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


def captured(function: object) -> Mapping[str, Any]:
    """The SDK keeps the options of a tool or a handoff nowhere but in a closure."""
    if not inspect.isfunction(function):
        return {}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells}
