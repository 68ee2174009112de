"""What a candidate's agent may not hold or ask for, each with its fix."""

import dis
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any, Protocol

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseLanguageModel
from langchain_core.rate_limiters import BaseRateLimiter
from langchain_core.runnables import Runnable
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.cache.base import BaseCache
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel
from langgraph.pregel.protocol import PregelProtocol
from langgraph.store.base import BaseStore

from shadowlane.errors import ShadowlaneError
from shadowlane.integrations._isolation import AT_THE_PROVIDER
from shadowlane.integrations.langchain._private_api import serialized_form
from shadowlane.running.versions import enclosed

_FRAMEWORK = {"langchain", "langchain_core", "langgraph"}
_HISTORY = "Build the candidate without it, and pass the conversation so far in the input"
_SHARED: list[tuple[Any, str, str]] = [
    (BaseCheckpointSaver, "checkpointer", f"production would resume from the candidate's state. {_HISTORY}"),
    (BaseChatMessageHistory | RunnableWithMessageHistory, "message history", f"it would be written to. {_HISTORY}"),
    (BaseStore, "store", "it could be written to. Build the candidate without it, and reach it from registered tools"),
    (BaseCache, "cache", "production could be served the candidate's results. Build the candidate without it"),
    (BaseRateLimiter, "rate limiter", "production could be made to wait for it. Build the candidate without it"),
]
_AT_THE_PROVIDER = sorted(AT_THE_PROVIDER | {"use_previous_response_id", "reuse_last_container"})


class Checked(Protocol):
    """What the checks read and note of a candidate's run."""

    allowed: set[str]
    uncached: list[object]


def foreign_tool(name: str) -> str:
    return (
        f"A candidate may not use the tool {name!r}, which did not come from its toolbox. Register it with tools.read "
        f"or tools.write and use the one that `build` is given, or, if it has no effect, pass allow=[{name!r}]."
    )


def steering(name: str) -> str:
    return (
        f"The tool {name!r} returned a Command or interrupted the graph, which cannot be played back. Move that to a "
        f"node or to the policy, or, if the tool has no effect, leave it unregistered and pass allow=[{name!r}]."
    )


def in_graph(graph: Any, checkpointer: object) -> str | None:
    """The problem with a graph that is about to start, which `check` may not have seen."""
    return next(filter(None, (_problem(each, set()) for each in (checkpointer, graph.store, graph.cache))), None)


def in_model(serialized: object, side: Checked) -> str | None:
    """A callback is not told whether a model uses the global cache, so one that `check` did not see is taken to."""
    if get_llm_cache() is None or any(each is serialized for each in side.uncached):
        return None
    return (
        "A candidate's model may not use the global cache, which production shares. "
        "Give it cache=False, and create it in `build` or beside it, where that can be seen."
    )


def in_request(parameters: Mapping[str, Any]) -> str | None:
    """The problem with a model call that is about to be made."""
    parameters = {**parameters, **(parameters.get("model_kwargs") or {}), **(parameters.get("extra_body") or {})}
    for tool in parameters.get("tools") or ():
        if isinstance(tool, Mapping):
            kind = tool.get("type") or ("function" if tool.keys() & {"name", "function_declarations"} else min(tool))
            if kind not in ("function", "custom"):
                return (
                    f"A candidate may not use the hosted tool {kind!r}, which runs at the provider. "
                    "Build the candidate without it, or replace it with a registered tool."
                )
    return next(
        (_provider_state(key) for key in _AT_THE_PROVIDER if parameters.get(key) not in (None, False, [])), None
    )


def _provider_state(key: str) -> str:
    return f"A candidate's model may not have {key}=, which acts at the provider. Build the candidate without it."


def check(agent: object, side: Checked) -> None:
    """Raises for the first thing in reach that is shared with production, or that could act."""
    seen: dict[int, object] = {}
    frontier = [agent]
    while frontier:
        value = frontier.pop()
        if isinstance(value, str | bytes | int | float | type | None) or id(value) in seen or value is side:
            continue
        seen[id(value)] = value
        if isinstance(value, BaseTool) and getattr(vars(value).get("run"), "side", None) is side:
            continue
        if problem := _problem(value, side.allowed):
            raise ShadowlaneError(problem)
        if isinstance(value, BaseLanguageModel) and value.cache is False:
            side.uncached.append(serialized_form(value))
        frontier += _parts(value)


def _problem(value: object, allowed: set[str]) -> str | None:
    name = type(value).__name__
    for kind, what, why in _SHARED:
        if isinstance(value, kind):
            return f"A candidate may not have a {what} ({name}): {why}."
    if type(value) is StructuredTool and value.func is None and value.coroutine is None:
        return None  # An output schema.
    if isinstance(value, BaseTool) and value.name not in allowed:
        return foreign_tool(value.name)
    if isinstance(value, PregelProtocol) and not isinstance(value, Pregel):
        return f"A candidate may not use a remote graph ({name}), whose tools are real. Register it as a write tool."
    if (
        isinstance(value, BaseCallbackHandler)
        and name not in allowed
        and not type(value).__module__.startswith("shadowlane.")
    ):
        return (
            f"A candidate may not have the callback handler {name}, which could add to production's traces or totals. "
            f"Build the candidate without it, or pass allow=[{name!r}]."
        )
    if isinstance(value, BaseLanguageModel):
        if value.cache is not False and (value.cache is not None or get_llm_cache() is not None):
            return f"A candidate's {name} may not use a cache, which production may share. Give it cache=False."
        return next((_provider_state(key) for key in _AT_THE_PROVIDER if vars(value).get(key)), None)
    return None


def _parts(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__, getattr(value.__self__, "__dict__", None)]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, FunctionType):
        return list(_used_by(value))
    if isinstance(value, BaseCallbackManager):
        return list(value.handlers)
    kinds = type(value).__mro__
    if isinstance(value, BaseCallbackHandler) or not any(map(_is_the_frameworks, kinds)):
        return []
    slots = [getattr(value, name, None) for kind in kinds for name in vars(kind).get("__slots__", ())]
    # The hooks of a user's middleware are methods.
    own = [kind for kind in kinds if not _is_the_frameworks(kind)] if not isinstance(value, Runnable) else []
    methods = [each for kind in own for each in vars(kind).values() if isinstance(each, FunctionType)]
    return [getattr(value, "__dict__", None), *slots, *methods]


def _is_the_frameworks(thing: Any) -> bool:
    return str(thing.__module__).partition(".")[0] in _FRAMEWORK


def _used_by(function: FunctionType) -> Iterator[Any]:
    module = str(function.__globals__.get("__name__"))
    if module.startswith("shadowlane."):
        return
    yield from (function.__defaults__, function.__kwdefaults__, *enclosed(function))
    if module.partition(".")[0] not in _FRAMEWORK:
        for name in _global_names(function.__code__):
            found = function.__globals__.get(name)
            # A helper is followed within its own module, or this would read every library.
            if not isinstance(found, FunctionType) or found.__globals__ is function.__globals__:
                yield found


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _global_names(inner)
