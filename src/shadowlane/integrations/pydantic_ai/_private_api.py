"""The private names of Pydantic AI that the integration uses. Check them against each new release."""

from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple, TypeVar

from pydantic_ai import Agent, RunContext
from pydantic_ai._utils import check_no_nested_sync_run, run_until_complete

T = TypeVar("T")

ACTING_OUTPUT_CLASS = "_ChoicesActions"  # An output type with this base runs functions.


class AgentParts(NamedTuple):
    """What an agent holds and does not show."""

    is_overridden: bool
    capability: Any
    has_listener: bool
    output_validators: list[Any]
    own_toolset: Any


def parts_of(agent: Agent[Any, Any]) -> AgentParts:
    validators = [each.function for each in agent._output_validators]
    is_overridden, has_listener = agent._override_active.get(), agent._event_hooks.has_on_event
    return AgentParts(is_overridden, agent._root_capability, has_listener, validators, agent._function_toolset)


def remove_limiters(agent: Agent[Any, Any]) -> None:
    agent._concurrency_limiter = agent._max_tool_concurrency = None


def default_tool_timeout(ctx: RunContext[Any]) -> float | None:
    return ctx.agent._tool_timeout if ctx.agent else None


def call_arguments(ctx: RunContext[Any]) -> dict[str, Any]:
    """What the model gave. If it is not JSON, a hook has repaired it, and `check` fills in the required ones."""
    try:
        return ctx._tool_call.args_as_dict(raise_if_invalid=True) if ctx._tool_call else {}
    except (ValueError, AssertionError):
        return {}


def run_blocking(start: Callable[[], Coroutine[Any, Any, T]]) -> T:
    check_no_nested_sync_run()
    return run_until_complete(start())
