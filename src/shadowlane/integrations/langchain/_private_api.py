"""The private names of LangChain and LangGraph that the integration uses. Check them against each new release."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.tools.base import _format_output
from langgraph.pregel import Pregel


def as_output(result: Any, name: str, options: dict[str, Any], *, has_artifact: bool = False) -> Any:
    """A result as LangChain would present it."""
    pair = has_artifact and isinstance(result, list | tuple) and len(result) == 2
    content, artifact = result if pair else (result, None)
    return _format_output(content, artifact, options.get("tool_call_id"), name, "success")


def rejects(tool: BaseTool, given: Any, options: dict[str, Any]) -> bool:
    """Whether the tool's own validation refuses this input."""
    try:
        tool._to_args_and_kwargs(dict(given) if isinstance(given, dict) else given, options.get("tool_call_id"))
    except Exception:  # A validator of the user's may raise anything.
        return True
    return False


def injected_arguments(tool: BaseTool) -> set[str]:
    return set(tool._injected_args_keys)


def serialized_form(model: object) -> object:
    """The object by which a callback is told of this model."""
    return getattr(model, "_serialized", None)


@cache
def guard_graphs(check: Callable[[Any, object], None]) -> None:
    """Call `check(graph, checkpointer)` before any graph uses a checkpointer. No callback is told before it saves."""
    resolve = Pregel._resolve_checkpointer

    @wraps(resolve)
    def guarded(self: Any, config: Any) -> Any:
        checkpointer = resolve(self, config)
        check(self, checkpointer)
        return checkpointer

    Pregel._resolve_checkpointer = guarded  # type: ignore[method-assign]
