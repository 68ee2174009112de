"""The primary's side. LangChain runs the user's own tools as ever, and each call passes the toolbox."""

from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.messages import ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.tools import BaseTool
from langgraph.types import Command

from shadowlane.actions.descriptor import Call
from shadowlane.actions.live import Live, LiveTurn, unknown
from shadowlane.actions.toolbox import Toolbox
from shadowlane.integrations._sides import contained, log
from shadowlane.integrations.langchain._private_api import as_output, rejects
from shadowlane.integrations.langchain.turns import (
    COMMAND,
    HandledToolError,
    Key,
    Side,
    Turn,
    told_to_model,
    unreachable,
)
from shadowlane.integrations.langchain.unpacking import RegisteredTool, current_call

_SETTINGS = ("handle_tool_error", "handle_validation_error", "callbacks", "tags", "metadata", "verbose")

# Whatever starts inside the call of a registered tool is a part of that call.
_in_registered: ContextVar[bool] = ContextVar("shadowlane_langchain_in_registered", default=False)


class PrimarySide(Side):
    """The primary's run, whose tools are real."""

    def __init__(self, live: Live, toolbox: Toolbox) -> None:
        super().__init__(toolbox)
        self._live = live

    @property
    def ignore_agent(self) -> bool:
        return not self._live.journals

    @contained()
    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, inputs: Any = None, **_: Any) -> None:
        """Record a tool that `build` was not given, or a candidate that leaves out its effect would seem equal."""
        if not _in_registered.get() and (name := serialized["name"]) not in self.allowed:
            call = Call(name, {"input": input_str} if inputs is None else inputs)
            LiveTurn(self._live).note(*self._live.decided(call))
            log.once(
                f"The primary ran {name}, which `build` was not given. Register it and use the tool that `build` is "
                "given. If it only calls a sub-agent or hands off, name it in allow= on both sides."
            )

    @contained()
    def on_chat_model_start(self, *given: Any, run_id: UUID, invocation_params: Any = None, **_: Any) -> None:
        self._asking(run_id, invocation_params, given[1])

    @contained()
    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        self._replied(run_id, response)

    def _original(self, name: str) -> BaseTool | None:
        function = self._live.real[name].function
        return function.tool if isinstance(function, RegisteredTool) else None

    def _template(self, name: str, description: str, schema: dict[str, Any]) -> BaseTool:
        if (tool := self._original(name)) is None:
            return super()._template(name, description, schema)
        copy = tool.model_copy(update=None if name == tool.name else {"name": name})
        if getattr(copy, "coroutine", True) is None:
            vars(copy)["coroutine"] = unreachable
        return copy

    def _begun(self, turn: Turn) -> LiveTurn:
        with self._lock:
            first = turn.begun is None
            begun: LiveTurn = turn.begun or LiveTurn(self._live)
            turn.begun = begun
        if first:
            self._note_unrun(turn.unrunnable, begun)
        return begun

    @contained()
    def _note_unrun(self, calls: list[Call], turn: LiveTurn) -> None:
        for call in calls if self._live.journals else ():
            step, keywords = self._live.decided(call)
            turn.note(step if call.name in self._live.descriptors else unknown(step), keywords)

    async def _propose(self, turn: Turn, can_wait: bool) -> None:
        self._note_unrun(list(turn.calls.values()), self._begun(turn))

    async def _called(self, *given: Any, can_wait: bool) -> Any:
        token = _in_registered.set(True)
        try:
            return await super()._called(*given, can_wait=can_wait)
        finally:
            _in_registered.reset(token)

    async def _answer(
        self, handed: BaseTool, call: Call, turn: Turn, key: Key, given: Any, options: dict[str, Any], can_wait: bool
    ) -> Any:
        original, outputs = self._original(call.name), []
        tool = _as_set_up(original, handed) if original else None

        def execute() -> Any:
            assert tool is not None
            return awaited(tool.arun(given, **options)) if can_wait else kept(tool.run(given, **options))

        async def awaited(output: Any) -> Any:
            return kept(await output)

        def kept(output: Any) -> Any:
            outputs.append(output)
            return _as_result(output, has_artifact=self.native[call.name]["has_artifact"])

        token = current_call.set((original, execute) if original else None)
        try:
            answer = await self._begun(turn).answer(call, can_wait=can_wait)
        finally:
            current_call.reset(token)
        if outputs:
            return outputs[0]
        if answer.error is None:
            return as_output(answer.result, call.name, options)
        if tool and answer.refusal == "invalid" and rejects(tool, given, options):
            # It fails before its function is called, and so with the message and the callbacks that it always had.
            return await tool.arun(given, **options) if can_wait else tool.run(given, **options)
        if answer.refusal:
            return told_to_model(answer.error, call.name, options)
        raise answer.error


def _as_set_up(tool: BaseTool, handed: BaseTool) -> BaseTool:
    """The tool, with what `build` has set on its stand-in."""
    changed = {name: value for name in _SETTINGS if (value := getattr(handed, name)) is not getattr(tool, name)}
    return tool.model_copy(update=changed) if changed else tool


def _as_result(output: Any, *, has_artifact: bool) -> Any:
    """What a candidate needs of an output. A command's update holds the primary's own state, and is left out."""
    parts = output if isinstance(output, list) else [output]
    if commands := [each for each in parts if isinstance(each, Command)]:
        return {COMMAND: [each.goto for each in commands if isinstance(each.goto, str)]}
    if not isinstance(output, ToolMessage):
        return output
    if output.status == "error":
        raise HandledToolError(output.content)
    return [output.content, output.artifact] if has_artifact else output.content
