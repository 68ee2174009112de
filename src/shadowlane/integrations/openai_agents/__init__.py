"""The OpenAI Agents SDK's `Runner`, on a `Toolbox`. One function builds the agent from its tools, for both sides."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from shadowlane.errors import missing_extra

try:
    from agents import Agent, RunConfig, Runner, RunResult, RunResultStreaming
except ImportError as error:
    raise missing_extra("The OpenAI Agents SDK integration", "openai-agents") from error

from shadowlane.actions.toolbox import Toolbox
from shadowlane.integrations._isolation import untraced
from shadowlane.integrations._sides import live_side
from shadowlane.integrations.openai_agents import safety_checks
from shadowlane.integrations.openai_agents.hooks import Observer, observing
from shadowlane.integrations.openai_agents.tools import RunTools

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
    """Build and check the agent, and add our hooks and settings to `options`."""
    tools = RunTools(toolbox, live_side(build, toolbox, Agent))
    agent = build(list(tools.sdk_tools))
    if not isinstance(agent, Agent):
        raise TypeError(f"build must return an Agent, got a {type(agent).__name__}.")
    given = options.get("run_config")
    config = RunConfig(**given) if isinstance(given, dict) else given or RunConfig()
    if tools.live is None:
        safety_checks.check_options(input, options, config)
        safety_checks.check_agents(agent, tools)
        options["run_config"] = config = replace(config, tracing_disabled=True)
    observer = Observer(tools, config) if tools.live is None or tools.live.journals else None
    with observing(observer, agent, options), nullcontext() if tools.live else untraced():
        yield agent
