"""Hooks around each model call: they record it, announce its tool calls as one turn, and stop a candidate."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from agents import (
    Agent,
    Handoff,
    ModelResponse,
    MultiProvider,
    OpenAIChatCompletionsModel,
    OpenAIProvider,
    OpenAIResponsesModel,
    RunConfig,
)
from agents.lifecycle import AgentHooksBase, RunHooksBase

from shadowlane.integrations._isolation import check_loop
from shadowlane.integrations._sides import contained
from shadowlane.integrations.openai_agents import safety_checks
from shadowlane.integrations.openai_agents._private_api import as_tool_options, client_of
from shadowlane.integrations.openai_agents.tools import Proposed, RunTools, bypasses_toolbox
from shadowlane.llm.instrument import instrument
from shadowlane.llm.prices import load_list_prices
from shadowlane.llm.reported import ReportedCall
from shadowlane.llm.wire.endings import failure_of
from shadowlane.llm.wire.reasoning import answer_in
from shadowlane.llm.wire.usage import spent_in
from shadowlane.record import Error
from shadowlane.recording.recorder import record_contexts

_OPENAI_MODELS = OpenAIResponsesModel, OpenAIChatCompletionsModel
# The calls of tools that are not functions, and that can act beyond the provider's own searches and containers.
_ACTING = ("custom_tool_call", "shell_call", "local_shell_call", "apply_patch_call", "computer_call", "mcp_call")

_observer: "ContextVar[Observer | None]" = ContextVar("shadowlane_agents", default=None)

load_list_prices()  # Or `instrument` would, inside the first sampled request.


class Observer:
    """Follows the model calls of one sampled run, with its handoffs and sub-agents."""

    def __init__(self, tools: RunTools, config: RunConfig) -> None:
        self._tools, self._config = tools, config
        self.is_primary = tools.live is not None
        self._configs: dict[int, RunConfig] = {}
        self._asking: dict[tuple[int, int], ReportedCall] = {}

    def follow(self, start: Agent[Any]) -> None:
        """Give our hooks to each agent that is called as a tool, to which the SDK does not pass a run's."""
        for agent, nested, config in safety_checks.reachable(start):
            if nested and not isinstance(agent.hooks, _AgentHooks):
                agent.hooks = _AgentHooks(agent.hooks)
            if config is not None:
                self._configs[id(agent)] = config

    async def before(self, context: object, agent: Agent[Any]) -> None:
        if not self.is_primary:
            await self._tools.toolbox.acall_all([])  # Raises after a stop, even one that was swallowed.
            safety_checks.check_agents(agent, self._tools)  # Its own callbacks may have changed it.
            self.follow(agent)
        name, model = _model_of(agent, self._configs.get(id(agent), self._config))
        if type(model) in _OPENAI_MODELS:
            instrument(client_of(model))
        if isinstance(model, _OPENAI_MODELS):
            check_loop(client_of(model), is_primary=self.is_primary)
        self._asking[id(context), id(agent)] = ReportedCall(name)

    async def after(self, context: object, agent: Agent[Any], response: ModelResponse) -> None:
        if (asked := self._asking.pop((id(context), id(agent)), None)) is None:  # It can have both kinds of our hooks.
            return
        usage = response.raw_usage or response.usage
        spent = spent_in({"usage": usage, "output": response.output}, asked.model or "unknown")
        asked.finish(spent, failure=_failure(response))
        for item in response.output:
            if item.type == "file_search_call" and item.results:
                record_contexts([each.text for each in item.results if each.text])
        called = {item.name for item in response.output if item.type == "function_call"}
        for tool in agent.tools:
            if (live := self._tools.live) and tool.name in called and bypasses_toolbox(tool, live):
                live.exclude(f"the agent {agent.name!r} calls its own {tool.name}, not the one that `build` was given")
        if turn := self._turn(agent, response):
            await self._tools.announce(turn)

    def _turn(self, agent: Agent[Any], response: ModelResponse) -> list[Proposed]:
        """All calls, with those of unregistered tools. Handoffs and sub-agents are the SDK's own business."""
        names = {
            tool.name: self._tools.name_of(tool) or (None if as_tool_options(tool) else tool.name)
            for tool in agent.tools
        }
        for each in agent.handoffs:
            names[each.tool_name if isinstance(each, Handoff) else Handoff.default_tool_name(each)] = None
        turn = []
        for item in response.output:
            if item.type == "function_call" and (name := names.get(item.name, item.name)) is not None:
                turn.append(Proposed(item.call_id, name, item.arguments))
            elif item.type in _ACTING:
                turn.append(Proposed("", getattr(item, "name", item.type), getattr(item, "arguments", "")))
        return turn


def _failure(response: ModelResponse) -> Error | None:
    """The SDK keeps no finish reason, so only the wire shows that a reply was cut off or filtered."""
    parts = [part for item in response.output if item.type == "message" for part in item.content]
    acted = any(item.type not in ("message", "reasoning") for item in response.output)
    said = any(part.type == "output_text" and answer_in(part.text).strip() for part in parts)
    return failure_of(None, empty=not (acted or said), refused=any(part.type == "refusal" for part in parts))


def _model_of(agent: Agent[Any], config: RunConfig) -> tuple[str | None, Any]:
    """The model's name, and the model if it can be had. A provider of the user's is not asked a second time."""
    model: Any = config.model or agent.model
    provider, prefix = config.model_provider, model.rpartition("/")[0] if isinstance(model, str) else ""
    is_usual = type(provider) is MultiProvider and provider.provider_map is None and prefix in ("", "openai")
    if isinstance(model, str | None) and (is_usual or type(provider) is OpenAIProvider):
        try:
            model = provider.get_model(model)
        except Exception:  # The SDK is about to say the same.
            return None, None
    name = model if isinstance(model, str) else getattr(model, "model", None)
    return str(name) if name else None, model


class _Chained:
    """The user's hooks, then ours. It holds nothing of a run, so an agent that outlives one may keep it."""

    def __init__(self, user_hooks: Any) -> None:
        self._shadowlane_user_hooks = user_hooks
        for name in dir(self) if user_hooks is not None else ():
            if name.startswith("on_") and not name.startswith("on_llm_"):
                setattr(self, name, getattr(user_hooks, name))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__.get("_shadowlane_user_hooks"), name)

    async def on_llm_start(self, context: Any, agent: Any, system_prompt: Any, input_items: Any) -> None:
        if self._shadowlane_user_hooks is not None:
            await self._shadowlane_user_hooks.on_llm_start(context, agent, system_prompt, input_items)
        if observer := _observer.get():
            with contained(is_primary=observer.is_primary):
                await observer.before(context, agent)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        if self._shadowlane_user_hooks is not None:
            await self._shadowlane_user_hooks.on_llm_end(context, agent, response)
        if observer := _observer.get():
            with contained(is_primary=observer.is_primary):
                await observer.after(context, agent, response)


class _RunHooks(_Chained, RunHooksBase[Any, Any]):
    """The hooks of a whole run."""


class _AgentHooks(_Chained, AgentHooksBase[Any, Any]):
    """The hooks of an agent that is called as a tool."""


@contextmanager
def observing(observer: Observer | None, agent: Agent[Any], options: dict[str, Any]) -> Iterator[None]:
    user_hooks = options.get("hooks")
    if observer and isinstance(user_hooks, RunHooksBase | None):  # Anything else is for the SDK to refuse.
        with contained(is_primary=observer.is_primary):
            observer.follow(agent)
            options["hooks"] = _RunHooks(user_hooks)
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)
