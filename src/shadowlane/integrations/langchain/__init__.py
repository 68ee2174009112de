"""LangChain agents, LangGraph graphs and retrieval chains."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import aclosing, closing, contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from shadowlane.actions.toolbox import Toolbox, at_once
from shadowlane.errors import missing_extra

try:
    from langchain_core.runnables import Runnable
    from langchain_core.tools import BaseTool
    from langchain_core.tracers.context import register_configure_hook
    from langgraph.pregel import Pregel
    from langsmith import tracing_context
except ImportError as error:
    raise missing_extra("The LangChain integration", "langchain") from error

from shadowlane.integrations._isolation import untraced
from shadowlane.integrations._sides import live_side
from shadowlane.integrations.langchain._private_api import guard_graphs
from shadowlane.integrations.langchain.candidate import CandidateSide, Ended
from shadowlane.integrations.langchain.primary import PrimarySide
from shadowlane.integrations.langchain.safety_checks import check, in_graph
from shadowlane.integrations.langchain.turns import Side
from shadowlane.integrations.langchain.usage import instrument, usage_handler

__all__ = ["instrument", "run", "run_sync", "stream", "stream_sync"]

Build = Callable[[list[BaseTool]], Runnable[Any, Any]]

# LangChain adds these handlers to every call, so the caller's config is passed on as it came.
_side: ContextVar[Side | None] = ContextVar("shadowlane_langchain_side", default=None)
_usage: ContextVar[Any] = ContextVar("shadowlane_langchain_run_usage", default=None)
register_configure_hook(_usage, inheritable=True)  # First, so that the reply on which a candidate stops is counted.
register_configure_hook(_side, inheritable=True)

_END = object()


async def run(build: Build, tools: Toolbox, input: Any, *, allow: Collection[str] = (), **options: Any) -> Any:
    """`await build(the toolbox as LangChain tools).ainvoke(input, **options)`.

    Args:
        allow: Names of unregistered tools, and of callback handlers' classes, that a candidate may run for real.
            Neither side records the calls of those tools.
    """
    side = _side_for(build, tools, allow)
    with _watched(side):
        result = await (await _agent_async(build, side, options)).ainvoke(input, **options)
        await side.finish(can_wait=True)
    return result


def run_sync(build: Build, tools: Toolbox, input: Any, *, allow: Collection[str] = (), **options: Any) -> Any:
    """`run`, with `invoke`."""
    side = _side_for(build, tools, allow)
    with _watched(side):
        result = _agent(build, side, options).invoke(input, **options)
        at_once(side.finish(can_wait=False))
    return result


async def stream(
    build: Build, tools: Toolbox, input: Any, *, allow: Collection[str] = (), **options: Any
) -> AsyncIterator[Any]:
    """`run`, with `astream`."""
    side = _side_for(build, tools, allow)
    with _watched(side):
        chunks: Any = (await _agent_async(build, side, options)).astream(input, **options)
    async with aclosing(chunks):
        while True:
            with _watched(side):  # Never across a yield, where it would leak into the reader's own calls.
                if (chunk := await anext(chunks, _END)) is _END:
                    await side.finish(can_wait=True)
                    return
            yield chunk


def stream_sync(
    build: Build, tools: Toolbox, input: Any, *, allow: Collection[str] = (), **options: Any
) -> Iterator[Any]:
    """`run`, with `stream`."""
    side = _side_for(build, tools, allow)
    with _watched(side):
        chunks: Any = _agent(build, side, options).stream(input, **options)
    with closing(chunks):
        while True:
            with _watched(side):
                if (chunk := next(chunks, _END)) is _END:
                    at_once(side.finish(can_wait=False))
                    return
            yield chunk


def _side_for(build: Build, tools: Toolbox, allow: Collection[str]) -> Side:
    live, side = live_side(build, tools, Runnable), _side.get()
    if side is None or side.toolbox is not tools:
        side = PrimarySide(live, tools) if live else CandidateSide(tools)
    if isinstance(side, CandidateSide):
        guard_graphs(_check_graph)
    side.allow([allow] if isinstance(allow, str) else allow or ())
    return side


def _check_graph(graph: Pregel[Any], checkpointer: object) -> None:
    if isinstance(side := _side.get(), CandidateSide):
        side.refuse(in_graph(graph, checkpointer))


@contextmanager
def _watched(side: Side) -> Iterator[None]:
    nested = _side.get() is side
    tokens = _side.set(side), _usage.set(usage_handler)
    try:
        if isinstance(side, CandidateSide):
            with untraced(), tracing_context(enabled=False):
                yield
            side.raise_if_ended()
        else:
            yield
    except Ended as ended:
        if nested:
            raise
        raise ended.why from None
    finally:
        with suppress(ValueError):  # An abandoned coroutine is closed in another context.
            _side.reset(tokens[0])
            _usage.reset(tokens[1])


def _agent(build: Build, side: Side, options: dict[str, Any]) -> Runnable[Any, Any]:
    agent = build(side.tools())
    if not isinstance(agent, Runnable):
        raise TypeError(f"build must return an agent or a compiled graph, got a {type(agent).__name__}.")
    if isinstance(side, CandidateSide):
        check([agent, options], side)
    return agent


async def _agent_async(build: Build, side: Side, options: dict[str, Any]) -> Runnable[Any, Any]:
    if isinstance(side, CandidateSide):  # It may share the primary's loop, which compiling a graph would hold up.
        return await asyncio.to_thread(_agent, build, side, options)
    return _agent(build, side, options)
