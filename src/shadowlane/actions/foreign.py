"""A framework's own tool object, as a function and a definition. No framework is imported unless its tool is given."""

import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any

from shadowlane.recording.rebuild import parameter_hints

# By the package that defines the tool's class. Each integration has an `unpacked` like the one below.
_INTEGRATIONS = {"agents": "openai_agents", "pydantic_ai": "pydantic_ai", "langchain_core": "langchain"}


def unpacked(tool: object) -> tuple[Callable[..., Any], dict[str, Any]] | None:
    """A function of the model's arguments, and `{"name", "description", "parameters"}`. None for anything else.

    The definition may also have "check", the framework's own validation, and "native". See `Parameters`, `Descriptor`.
    """
    for kind in (*type(tool).__mro__, *_run_contexts(tool)):
        if name := _INTEGRATIONS.get(kind.__module__.partition(".")[0]):
            function, definition = import_module(f"shadowlane.integrations.{name}.unpacking").unpacked(tool)
            return function, definition
    return None


def _run_contexts(tool: object) -> list[Any]:
    """A bare function that takes Pydantic AI's `RunContext` can only be that framework's."""
    try:
        hints = parameter_hints(tool).values() if inspect.isroutine(tool) else ()
    except (TypeError, ValueError):
        return []
    named = (each for each in hints if getattr(each, "__name__", "") == "RunContext")
    return [each for each in named if each.__module__.startswith("pydantic_ai.")]
