"""The OpenAI Agents SDK's `Runner`, on a `Toolbox`. One function builds the agent from its tools, for both sides."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from shadowlane.errors import missing_extra

try:
    from agents import Agent, RunConfig, Runner, RunResult, RunResultStreaming
except ImportError as error:
    raise missing_extra("The OpenAI Agents SDK integration", "openai-agents") from error

from shadowlane.actions.toolbox import Toolbox
from shadowlane.integrations.openai_agents import reach
from shadowlane.integrations.openai_agents.hooks import Observer, observing
from shadowlane.integrations.openai_agents.tools import Bridge
from shadowlane.integrations.openai_agents.tools import unpacked as _unpacked  # noqa: F401

__all__ = ["run", "run_streamed", "run_sync"]

_Build = Callable[[list[Any]], Agent[Any]]


async def run(build: _Build, tools: Toolbox, input: Any, **options: Any) -> RunResult:
    """`Runner.run(build(the SDK's tools), input, **options)`."""
    with _prepared(build, tools, input, options) as agent:
        return await Runner.run(agent, input, **options)


def run_sync(build: _Build, tools: Toolbox, input: Any, **options: Any) -> RunResult:
    """`run`, through `Runner.run_sync`."""
    with _prepared(build, tools, input, options) as agent:
        return Runner.run_sync(agent, input, **options)


def run_streamed(build: _Build, tools: Toolbox, input: Any, **options: Any) -> RunResultStreaming:
    """`run`, through `Runner.run_streamed`. Read its events inside the wrapped function."""
    with _prepared(build, tools, input, options) as agent:
        return Runner.run_streamed(agent, input, **options)


@contextmanager
def _prepared(build: _Build, toolbox: Toolbox, input: Any, options: dict[str, Any]) -> Iterator[Agent[Any]]:
    """Adds to `options`."""
    if not isinstance(toolbox, Toolbox):
        raise TypeError(f"tools must be the Toolbox that `wrap` supplies, got a {type(toolbox).__name__}.")
    if not callable(build):
        raise TypeError(f"build must be a function from a list of tools to an Agent, got a {type(build).__name__}.")
    bridge = Bridge(toolbox)
    agent = build(list(bridge.tools))
    if not isinstance(agent, Agent):
        raise TypeError(f"build must return an Agent, got a {type(agent).__name__}.")
    given = options.get("run_config")
    config = RunConfig(**given) if isinstance(given, dict) else given or RunConfig()
    if bridge.live is None:
        reach.check_options(input, options, config)
        reach.check_agents(agent, bridge)
        options["run_config"] = config = replace(config, tracing_disabled=True)
    with observing(Observer(bridge, config) if bridge.is_watched else None, agent, options):
        yield agent
