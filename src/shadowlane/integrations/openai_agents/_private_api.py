"""The private names of the Agents SDK that the integration uses. Check them against each new release."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from agents import FunctionTool, Handoff
from agents.tool import _FailureHandlingFunctionToolInvoker, _get_function_tool_invoke_context
from agents.tool_context import ToolContext

Invoke = Callable[[ToolContext[Any], str], Awaitable[Any]]

# Besides the name, description and parameters, these decide what the model is sent.
ON_THE_WIRE = (
    "strict_json_schema",
    "defer_loading",
    "allowed_callers",
    "output_json_schema",
    "_tool_namespace",
    "_tool_namespace_description",
)


def body(tool: FunctionTool) -> Invoke:
    """The tool's function, inside the SDK's handling of errors if it has that."""
    invoker = tool.on_invoke_tool
    # By class, since `functools.wraps` copies the attribute to a decorator of the user's.
    return invoker._invoke_tool_impl if isinstance(invoker, _FailureHandlingFunctionToolInvoker) else invoker


async def execute(tool: FunctionTool, context: ToolContext[Any], text: str) -> Any:
    as_annotated: Any = _get_function_tool_invoke_context(tool, context)
    return await body(tool)(as_annotated, text)


def replace_body(tool: FunctionTool, invoke: Invoke) -> None:
    vars(tool.on_invoke_tool)["_invoke_tool_impl"] = invoke


def is_handled(tool: FunctionTool) -> bool:
    """Whether the SDK validates the tool's arguments and handles its errors, as it does for `@function_tool`."""
    return body(tool) is not tool.on_invoke_tool


def tells_errors_to_model(tool: FunctionTool) -> bool:
    return is_handled(tool) and bool(tool._use_default_failure_error_function or tool._failure_error_function)


def arguments_model(tool: FunctionTool) -> Any:
    return getattr(_captured(body(tool)).get("schema"), "params_pydantic_model", None) if is_handled(tool) else None


def check_arguments(tool: FunctionTool, text: str, name: str) -> None:
    """Raises the SDK's own error for arguments that it would refuse."""
    if is_handled(tool) and (prepare := _captured(body(tool)).get("_prepare_arguments")):
        prepare(text, name)


def client_of(model: object) -> Any:
    return getattr(model, "_client", None)


def _options_of(function: object, module: str, name: str) -> Mapping[str, Any]:
    """The variables of one of the SDK's closures. Empty for any other function."""
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    is_it = (getattr(function, "__module__", None), getattr(function, "__name__", None)) == (module, name)
    return _captured(function) if is_it else {}


def as_tool_options(tool: object) -> Mapping[str, Any]:
    """The arguments of `Agent.as_tool`, with the agent as "self". Empty for any other tool."""
    return _options_of(body(tool), "agents.agent", "_run_agent_impl") if isinstance(tool, FunctionTool) else {}


def handoff_options(handoff: object) -> Mapping[str, Any]:
    if not isinstance(handoff, Handoff):
        return {"agent": handoff, "on_handoff": None}
    invoke = handoff.on_invoke_handoff
    inner = invoke.args[0] if isinstance(invoke, partial) and invoke.args else None
    return _options_of(inner, "agents.handoffs", "_invoke_handoff_impl")


def _captured(function: object) -> Mapping[str, Any]:
    """A closure's variables. The SDK keeps the options of a tool or a handoff nowhere else."""
    if not inspect.isfunction(function):
        return {}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells}
