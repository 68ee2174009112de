"""What a candidate's agent may hold. Anything that is not listed here is refused."""

import copy
import inspect
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic_ai import Agent, FunctionToolset, NativeOutput, PromptedOutput, TextOutput, Tool, ToolOutput
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.models.instrumented import InstrumentedModel
from pydantic_ai.models.wrapper import WrapperModel

from shadowlane.errors import ShadowlaneError
from shadowlane.integrations.pydantic_ai._private_api import ACTING_OUTPUT_CLASS, parts_of, remove_limiters
from shadowlane.integrations.pydantic_ai.settings import ALLOWED
from shadowlane.integrations.pydantic_ai.side import Delegate, models_in

_PASSED = {"output_type", "model", "instructions", "deps", "model_settings", "usage_limits", "timeout", "metadata"}
_PASSED |= {"retries", "infer_name", "toolsets", "capabilities", "user_id"}
_COPIED = {"message_history", "deferred_tool_results", "usage"}
_WITHHELD = {"event_stream_handler", "cancellation_token", "conversation_id", "run_id"}
# These only shape a request, or retry it.
_CAPABILITIES = {"ToolSearch", "PendingMessageDrainCapability", "Thinking", "Caching", "PrepareTools"}
_CAPABILITIES |= {"PrepareOutputTools", "ProcessHistory", "ReinjectSystemPrompt", "IncludeToolReturnSchemas"}
_CAPABILITIES |= {"SetToolMetadata", "RaiseContentFilterError", "RetryOnModelErrors"}
_REGISTER = "Register each tool with tools.read or tools.write, and use only those that build() is given."

Held = dict[str, Tool[Any]]


class StandIn(Tool[Any]):
    """A candidate's tool, which has a registered tool's definition and none of its functions."""

    registered: str
    unsupported: list[str]
    made_with: object


def refused(what: str, fix: str) -> ShadowlaneError:
    return ShadowlaneError(f"A candidate cannot use {what}. {fix}")


def made_safe(agent: Agent[Any, Any], options: dict[str, Any]) -> tuple[Agent[Any, Any], dict[str, Any], Held]:
    """The agent and the options to run, and its tools. The given ones may be production's."""
    for name, value in options.items():
        if name not in _PASSED | _COPIED | _WITHHELD and value is not None and value is not False:
            raise refused(f"{name}=", "Leave it out of the candidate, and pass any history as message_history=.")
    if any(getattr(each, "state", None) == "suspended" for each in list(options.get("message_history") or ())[-1:]):
        raise refused("a suspended response", "It would resume the primary's job at the provider. Leave it out.")
    held = _check(agent, options, set())
    safe = {name: value for name, value in options.items() if name in _PASSED}
    safe |= {name: copy.deepcopy(value) for name, value in options.items() if name in _COPIED}
    agent = copy.copy(agent)
    agent.instrument = False
    remove_limiters(agent)  # A shared limiter would hold up the primary.
    if isinstance(model := safe.get("model") or agent.model, InstrumentedModel):
        safe["model"] = model.wrapped
    return agent, safe, held


def _check(agent: Agent[Any, Any], options: dict[str, Any], seen: set[int]) -> Held:
    if type(agent) is not Agent:
        raise refused(f"an agent of the class {type(agent).__name__}", "Return a plain Agent from build().")
    seen.add(id(agent))
    parts = parts_of(agent)
    if parts.is_overridden:
        raise refused("Agent.override", "Give those values to Agent() in build().")
    _check_capabilities([parts.capability, *(options.get("capabilities") or ())])
    if parts.has_listener:
        raise refused("an on_event listener", "Leave it out of the candidate.")
    for validator in parts.output_validators:
        raise refused(f"the output validator {_name(validator)}", "Validate in the output type's own model.")
    _check_output(options.get("output_type") or agent.output_type)
    held: Held = {}
    for toolset in [*agent.toolsets, *(options.get("toolsets") or ())]:
        if toolset is not parts.own_toolset and type(toolset) is not FunctionToolset:
            raise refused(f"the toolset {type(toolset).__name__}", _REGISTER)
        held |= {tool.name: tool for tool in toolset.tools.values()}
        for name, tool in toolset.tools.items():
            if tool.args_validator or tool.prepare or "call" in vars(tool.function_schema):
                raise refused(f"the tool {name} with a function of its own", _REGISTER)
            if type(tool) is Delegate:
                if id(tool.agent) not in seen:
                    _check(tool.agent, {}, seen)
            elif type(tool) is not StandIn or tool.function_schema.function is not tool.made_with:
                raise refused(f"the tool {name}", f"{_REGISTER} For a sub-agent, use delegate().")
            elif tool.unsupported:
                fix = "Its definition would differ from the primary's. To choose tools, use PrepareTools in build()."
                raise refused(f"the tool {name}, which has {tool.unsupported[0]}=", fix)
    return held


def _check_capabilities(capabilities: Iterable[Any]) -> None:
    leaves: list[Any] = []
    for each in capabilities:
        each.apply(leaves.append) if hasattr(each, "apply") else leaves.append(each)
    for leaf in leaves:
        kind = type(leaf)
        if kind.__name__ not in _CAPABILITIES or not kind.__module__.startswith("pydantic_ai.") or leaf.defer_loading:
            fix = "Leave it out of the candidate. If it provides tools, register them with tools.read or tools.write."
            raise refused(f"the capability {kind.__name__}", fix)


def _check_output(spec: Any) -> None:
    if isinstance(spec, Sequence) and not isinstance(spec, str):
        for each in spec:
            _check_output(each)
    elif isinstance(spec, ToolOutput | NativeOutput | PromptedOutput):
        _check_output(spec.output if isinstance(spec, ToolOutput) else spec.outputs)
    elif members := getattr(spec, "__args__", None):
        _check_output([each for each in members if callable(each)])
    elif isinstance(spec, TextOutput) or _is_code(spec):
        name = _name(getattr(spec, "output_function", spec))
        raise refused(f"the output function {name}", "Use an output type, and register any effect with tools.write.")


def _is_code(spec: Any) -> bool:
    if inspect.isclass(spec):
        return any(base.__name__ == ACTING_OUTPUT_CLASS for base in spec.__mro__)
    return callable(spec) and type(spec).__module__ not in ("typing", "types", "typing_extensions")


def check_request(request: ModelRequestContext) -> None:
    """Check a request just before it is sent. Settings may come from a function, so they are known only now."""
    for tool in request.model_request_parameters.native_tools:
        if not getattr(tool, "optional", False):
            raise refused(f"the native tool {type(tool).__name__}", f"It runs at the provider. {_REGISTER}")
    models = list(models_in(request.model))
    if any(isinstance(each, InstrumentedModel) for each in models):
        raise refused("an InstrumentedModel inside another model", "Trace with Agent.instrument_all() instead.")
    for model in models:
        if isinstance(model, WrapperModel) or type(model).__name__ == "MCPSamplingModel":
            fix = "It may share a limiter, a session or a store with the primary. Use a provider's model directly."
            raise refused(f"a {type(model).__name__}", fix)
    for settings in [request.model_settings, *(each.settings for each in models)]:
        for name, value in (settings or {}).items():
            if name not in ALLOWED and value is not None and value is not False:
                raise refused(f"the model setting {name}", "It may reach the provider's state or tools. Leave it out.")


def _name(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))
