"""LangGraph runs a reply's tool calls one by one. This puts them back together as one turn."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.tools import BaseTool, StructuredTool, Tool

from shadowlane.actions.descriptor import Call
from shadowlane.actions.toolbox import Toolbox, at_once, offered_by
from shadowlane.integrations.langchain.usage import first_reply

COMMAND = "langgraph.Command"  # The key of the result that is recorded for a tool which steers the graph.

Key = tuple[str | None, int]  # A call's id and its place in the reply, for some servers repeat an id.


class HandledToolError(Exception):
    """What the model was told of an error that the tool handled itself."""


@dataclass(eq=False)
class Turn:
    """The tool calls of one reply, and which of them have reached a tool."""

    calls: dict[Key, Call] = field(default_factory=dict)
    taken: set[Key] = field(default_factory=set)
    unrunnable: list[Call] = field(default_factory=list)  # Calls with an unknown name, or with broken JSON.
    begun: Any = None  # The side's own note, from the first call that is taken.

    def untaken(self, call_id: str | None, call: Call) -> list[Key]:
        """The calls that this one could be, likeliest first. A hand-written node may pass the arguments alone."""
        left = [(key, each) for key, each in self.calls.items() if key not in self.taken and each.name == call.name]
        left.sort(key=lambda item: item[1] != call)
        return [key for key, each in left if (key[0] == call_id if call_id else each == call)]


class Side(BaseCallbackHandler, ABC):
    """The primary's or a candidate's run of an agent, with its sub-agents. It makes the tools."""

    run_inline = True
    ignore_chain = ignore_retriever = ignore_retry = ignore_custom_event = True

    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox
        self.native = {each.name: each.native.get("langchain", {}) for each in offered_by(toolbox)}
        self.allowed: set[str] = set()
        self._lock = threading.Lock()
        self._offered: dict[UUID, set[str]] = {}
        self._turns: list[Turn] = []
        self._last: Turn | None = None

    @abstractmethod
    async def _answer(
        self, handed: BaseTool, call: Call, turn: Turn, key: Key, given: Any, options: dict[str, Any], can_wait: bool
    ) -> Any:
        """What `BaseTool.run` would return."""

    @abstractmethod
    async def _propose(self, turn: Turn, can_wait: bool) -> None:
        """Record a turn of which nothing was run."""

    def allow(self, names: Collection[str]) -> None:
        self.allowed.update(names)

    def _template(self, name: str, description: str, schema: dict[str, Any]) -> BaseTool:
        """A tool with the right schema and no function."""
        native = self.native[name]
        options = {key: native[key] for key in ("return_direct", "extras") if key in native}
        if native.get("single_input"):
            return Tool(name, None, description, coroutine=unreachable, **options)
        return StructuredTool(name=name, description=description, args_schema=schema, coroutine=unreachable, **options)

    def tools(self) -> list[BaseTool]:
        return [self._routed(self._template(*each[:3])) for each in offered_by(self.toolbox)]

    def _routed(self, tool: BaseTool) -> BaseTool:
        name = tool.name

        def run(tool_input: Any, *_: Any, **options: Any) -> Any:
            return at_once(self._called(tool, name, tool_input, options, can_wait=False))

        async def arun(tool_input: Any, *_: Any, **options: Any) -> Any:
            return await self._called(tool, name, tool_input, options, can_wait=True)

        # Every way of calling a tool ends in one of these. Its class stays, for LangGraph reads what to inject from it.
        run.side = self  # type: ignore[attr-defined]
        vars(tool).update(run=run, arun=arun)
        return tool

    async def _called(self, tool: BaseTool, name: str, given: Any, options: dict[str, Any], *, can_wait: bool) -> Any:
        native, call_id = self.native[name], options.get("tool_call_id")
        args = given if isinstance(given, Mapping) else {native.get("first", "input"): given}
        call = Call(name, {key: value for key, value in args.items() if key not in native.get("injected", ())})
        with self._lock:
            # A retry, or a call from before an interrupt, is a turn of its own.
            found = ((each, key) for each in reversed(self._turns) for key in each.untaken(call_id, call))
            turn, key = next(found, (Turn(), (call_id, 0)))
            turn.taken.add(key)
            if turn is self._last:
                self._last = None
        return await self._answer(tool, call, turn, key, given, options, can_wait)

    def _asking(self, run_id: UUID, parameters: Mapping[str, Any] | None, prompts: list[Any]) -> None:
        if tools := (parameters or {}).get("tools"):
            self._offered[run_id] = {
                each.get("function", each).get("name") for each in tools if isinstance(each, Mapping)
            }
        if last := self._last:
            # The proposals are dropped if the agent is asked again or they were answered, and not for any model's call.
            answered = {
                getattr(each, "tool_call_id", "") for chat in prompts if isinstance(chat, list) for each in chat
            }
            if self.native.keys() & self._offered.get(run_id, ()) or answered & {key[0] for key in last.calls}:
                self._last = None

    def _replied(self, run_id: UUID, response: LLMResult) -> None:
        offered, turn = self._offered.pop(run_id, None), Turn()
        message = getattr(first_reply(response), "message", None)
        for each in getattr(message, "tool_calls", ()):
            if each["name"] in self.native:
                turn.calls[each["id"], len(turn.calls)] = Call(each["name"], each["args"])
            elif offered and None not in offered and each["name"] not in offered:  # Else it may be an output schema.
                turn.unrunnable.append(Call(each["name"], each["args"]))
        broken = getattr(message, "invalid_tool_calls", ())
        turn.unrunnable += [Call(each["name"], each["args"]) for each in broken if each["name"] in self.native]
        if turn.calls:
            with self._lock:
                self._turns.append(turn)
                self._last = turn
        elif turn.unrunnable:
            at_once(self._propose(turn, can_wait=False))

    async def finish(self, *, can_wait: bool) -> None:
        """Record the last turn if it was never run. A graph that pauses for a person has still made its proposals."""
        turn, self._last = self._last, None
        if turn is not None:
            await self._propose(turn, can_wait)


async def unreachable(*args: Any, **kwargs: Any) -> Any:
    """Without a coroutine, `ainvoke` would take the sync path, where an approver cannot be awaited."""
    raise TypeError("Call this tool with `invoke` or `ainvoke`.")


def told_to_model(error: Exception, name: str, options: dict[str, Any]) -> ToolMessage:
    """The error as a tool's message. A caller that passed the arguments alone expects none, and gets the error."""
    if (call_id := options.get("tool_call_id")) is None:
        raise error
    return ToolMessage(str(error), tool_call_id=call_id, name=name, status="error")
