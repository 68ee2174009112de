"""What an agent can reach, and what of that a candidate may not have."""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from agents import Agent, FunctionTool, ModelSettings, RunConfig, RunContextWrapper

from shadowlane.errors import ShadowlaneError
from shadowlane.integrations._isolation import AT_THE_PROVIDER
from shadowlane.integrations.openai_agents._private_api import as_tool_options, handoff_options
from shadowlane.integrations.openai_agents.tools import RunTools

_LEAVE_OUT = "Use it only in the primary."
_HISTORY = "Use it only in the primary, and pass the history as the input."
_HARMLESS_OPTIONS = {"context", "max_turns", "run_config", "error_handlers"}
_STATE = ("session", "conversation_id", "previous_response_id", "auto_previous_response_id")
_CALLBACKS = ("hooks", "on_stream", "custom_output_extractor")
_ACTING_FIELDS = AT_THE_PROVIDER | {"tools", "input", "extra_body"}


def _refuse(what: str, why: str, fix: str) -> NoReturn:
    raise ShadowlaneError(f"A candidate cannot have {what}: {why}. {fix}")


def reachable(start: Agent[Any]) -> Iterator[tuple[Agent[Any], bool, RunConfig | None]]:
    """Each agent, whether it runs inside a tool, and the `run_config` of that tool if it has its own."""
    frontier: list[tuple[Any, bool, RunConfig | None]] = [(start, False, None)]
    seen = set()
    while frontier:
        agent, nested, config = frontier.pop()
        if isinstance(agent, Agent) and (key := (id(agent), nested, id(config))) not in seen:
            seen.add(key)
            yield agent, nested, config
            frontier += [(handoff_options(each).get("agent"), nested, config) for each in agent.handoffs]
            for options in filter(None, map(as_tool_options, agent.tools)):
                frontier.append((options["self"], True, options["resolve_run_config"](config)))


def check_options(input: object, options: Mapping[str, Any], config: RunConfig) -> None:
    if not isinstance(input, str | list):
        _refuse(
            f"a {type(input).__name__} as its input", "a saved run holds real tools", "Pass text or a list of items."
        )
    for item in input if isinstance(input, list) else ():
        kind = item.get("type") if isinstance(item, Mapping) else getattr(item, "type", None)
        if kind not in (None, "message", "function_call", "function_call_output", "reasoning"):
            _refuse(f"an input item of type {kind!r}", "it may bring tools or an approval with it", "Filter it out.")
    for name, value in options.items():
        if name in _STATE and value is not None and value is not False:
            _refuse(f"{name}=", "its turn would be added to the real conversation", _HISTORY)
        if name not in (*_HARMLESS_OPTIONS, *_STATE) and value is not None:
            _refuse(f"{name}=", "it may have effects", _LEAVE_OUT)
    if isinstance(options.get("context"), RunContextWrapper):
        _refuse("a RunContextWrapper as context=", "it holds a run's usage and approvals", "Pass your own object.")
    _check_config(config)


def check_agents(start: Agent[Any], tools: RunTools) -> None:
    for agent, _, config in reachable(start):
        _check_agent(agent, tools)
        if config is not None:
            _check_config(config)


def _check_config(config: RunConfig) -> None:
    if config.sandbox is not None:
        _refuse("run_config.sandbox", "it runs commands", _LEAVE_OUT)
    _check_settings(config.model_settings, "in run_config")


def _check_settings(settings: ModelSettings | None, where: str) -> None:
    for field in ("extra_body", "extra_args"):
        if acting := _ACTING_FIELDS & set(getattr(settings, field, None) or ()):
            _refuse(f"{field}[{min(acting)!r}] {where}", "it acts at the provider", _LEAVE_OUT)


def _check_agent(agent: Agent[Any], tools: RunTools) -> None:
    where = f"in the agent {agent.name!r}"
    if type(agent) is not Agent:
        _refuse(f"the class {type(agent).__name__} {where}", "a subclass can add tools", "Use Agent itself.")
    if agent.mcp_servers:
        _refuse(f"mcp_servers {where}", "their tools are real", "Register the server's tools with Tools.")
    if agent.prompt is not None:
        _refuse(f"prompt= {where}", "a stored prompt can hold hosted tools", "Use instructions=.")
    if getattr(agent.hooks, "_shadowlane_user_hooks", agent.hooks) is not None:
        _refuse(f"hooks= {where}", "they may have effects", "Pass hooks= to the primary's run instead.")
    if callable(agent.tool_use_behavior):
        _refuse(f"a function as tool_use_behavior {where}", "it may have effects", "Use StopAtTools.")
    _check_settings(agent.model_settings, where)
    for tool in agent.tools:
        if tools.name_of(tool) is None:
            _check_foreign(tool, f"the tool {getattr(tool, 'name', type(tool).__name__)!r} {where}")
    for handoff in agent.handoffs:
        options, what = handoff_options(handoff), f"the handoff {getattr(handoff, 'tool_name', '')!r} {where}"
        if not isinstance(options.get("agent"), Agent):
            _refuse(what, "its target cannot be checked", "Make it with handoff(agent).")
        if options.get("on_handoff", True) is not None:
            _refuse(f"on_handoff on {what}", "it may have effects", "Move them into a registered tool.")


def _check_foreign(tool: Any, what: str) -> None:
    if not isinstance(tool, FunctionTool):
        _refuse(what, f"a {type(tool).__name__} acts outside the toolbox", _LEAVE_OUT)
    if not (options := as_tool_options(tool)):
        _refuse(what, "it is not from the toolbox", "Register it, and use only the tools that `build` is given.")
    for name in ("session", "conversation_id", "previous_response_id", *_CALLBACKS):
        if options.get(name, True) is not None:  # One that the SDK no longer keeps here cannot be checked.
            _refuse(f"{name}= on {what}", "it may have effects", _LEAVE_OUT)
