"""Pydantic AI: one function builds the agent from its tools, and serves both sides."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from shadowlane.actions.toolbox import Toolbox
from shadowlane.errors import missing_extra

try:
    from pydantic_ai import Agent, AgentRunResult, RunContext, Tool, UserContent

    from shadowlane.integrations.pydantic_ai._private_api import run_blocking
except ImportError as error:
    raise missing_extra("The Pydantic AI integration", "pydantic-ai") from error

from shadowlane.integrations._sides import live_side
from shadowlane.integrations.pydantic_ai.candidate import CandidateSide
from shadowlane.integrations.pydantic_ai.primary import PrimarySide
from shadowlane.integrations.pydantic_ai.side import Delegate, side_of

__all__ = ["delegate", "run", "run_sync"]

Output = TypeVar("Output")
Prompt = str | Sequence[UserContent] | None
Build = Callable[[list[Tool[Any]]], Agent[Any, Output]]


async def run(
    build: Build[Output], tools: Toolbox, user_prompt: Prompt = None, **options: Any
) -> AgentRunResult[Output]:
    """Run the agent that `build` makes from the toolbox's tools. The options are those of `Agent.run`."""
    live = live_side(build, tools, Agent)
    side = PrimarySide(live, tools) if live else CandidateSide(tools)
    agent = build(side.tools())
    if not hasattr(agent, "run_sync"):
        raise TypeError(f"build must return an Agent, got a {type(agent).__name__}.")
    return await side.run(agent, user_prompt, options)


def run_sync(
    build: Build[Output], tools: Toolbox, user_prompt: Prompt = None, **options: Any
) -> AgentRunResult[Output]:
    """`run`, on the event loop that `Agent.run_sync` would use."""
    return run_blocking(lambda: run(build, tools, user_prompt, **options))


def delegate(agent: Agent[Any, Any], *, name: str, description: str) -> Tool[Any]:
    """A tool that asks another agent, which `build` has made from the same tools. It shares `deps` and `usage`."""

    async def ask(ctx: RunContext[Any], prompt: str) -> Any:
        options = {"deps": ctx.deps, "usage": ctx.usage}
        if (side := side_of(ctx)) is None:
            return (await agent.run(prompt, **options)).output
        side.taken(ctx)
        return (await side.another().run(agent, prompt, options)).output

    tool = Delegate(ask, name=name, description=description)
    tool.agent = agent
    return tool
