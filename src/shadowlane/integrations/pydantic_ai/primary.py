"""The primary's side. The framework schedules, validates and retries as ever, and each call passes the toolbox."""

import asyncio
import copy
import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from pydantic_ai import (
    Agent,
    AgentRunResult,
    ApprovalRequired,
    CallDeferred,
    CallToolsNode,
    RunContext,
    Tool,
    ToolCallPart,
    ToolDefinition,
)

from shadowlane import checks
from shadowlane.actions.descriptor import INVALID, NOT_RUN, Call
from shadowlane.actions.live import Live, LiveTurn
from shadowlane.actions.schemas import from_hints
from shadowlane.actions.toolbox import Answer, Toolbox, at_once, offered_by, refuse_in_candidate
from shadowlane.integrations._sides import contained, log
from shadowlane.integrations.pydantic_ai._private_api import call_arguments
from shadowlane.integrations.pydantic_ai.side import Side, calls_of, side_of, told_to_model
from shadowlane.integrations.pydantic_ai.unpacking import Validated, current_call
from shadowlane.record import Error


class PrimarySide(Side):
    """The primary's run of one agent, with what has become of each call of its current turn."""

    is_primary = True

    def __init__(self, live: Live, toolbox: Toolbox) -> None:
        super().__init__(toolbox)
        self._live = live
        self._begun: LiveTurn | None = None
        self._waiting: dict[str, ToolCallPart] = {}  # The calls of this turn that have not reached the toolbox.
        self._invalid: dict[str, str] = {}
        self._executed: dict[str, Answer] = {}
        self._validated: dict[str | None, dict[str, Any]] = {}

    def tools(self) -> list[Tool[Any]]:
        return [self._routed(*each[:3]) for each in offered_by(self.toolbox)]

    def another(self) -> "PrimarySide":
        return PrimarySide(self._live, self.toolbox)

    def _routed(self, name: str, description: str, parameters: dict[str, Any]) -> Tool[Any]:
        original = getattr(self._live.real[name].function, "pydantic_ai_tool", None)
        if original is None and _is_bare(self._live, name):
            log.once(
                f"The tool {name} has shadowlane's schema and validation. To keep Pydantic AI's, register Tool({name})."
            )
        tool = copy.copy(original) if original else Tool.from_schema(_unused, name, description or None, parameters)
        tool.name, tool.function_schema = name, copy.copy(tool.function_schema)
        tool.function_schema.call = partial(self._call, name, original)  # type: ignore[method-assign]
        return tool

    async def _call(self, name: str, original: Tool[Any] | None, keywords: dict[str, Any], ctx: RunContext[Any]) -> Any:
        side = side_of(ctx)
        if not isinstance(side, PrimarySide):  # An agent that a tool of the application's runs by itself.
            side = self.another()
        side.taken(ctx)
        if original is None:
            answer = await self._plain(Call(name, keywords), side._turn())
        else:
            call = Call(name, call_arguments(ctx))
            perform = partial(original.function_schema.call, keywords, ctx)
            token = current_call.set(Validated(original, keywords, perform, side._validated.get(ctx.tool_call_id)))
            try:
                answer = await side._turn().answer(call)
            finally:
                current_call.reset(token)
        if answer.refusal:
            raise told_to_model(answer)
        if answer.error is not None:
            raise answer.error
        return answer.result

    async def _plain(self, call: Call, turn: LiveTurn) -> Answer:
        """A sync function gets a thread, as the framework's own would."""
        functions = (self._live.real[call.name].function, self._live.approve)
        if any(each and checks.is_kind(each, inspect.iscoroutinefunction) for each in functions):
            return await turn.answer(call)
        return await asyncio.to_thread(lambda: at_once(turn.answer(call, can_wait=False)))

    def taken(self, ctx: RunContext[Any]) -> None:
        self._waiting.pop(ctx.tool_call_id or "", None)

    def _turn(self) -> LiveTurn:
        self._begun = self._begun or LiveTurn(self._live)
        return self._begun

    async def run(self, agent: Agent[Any, Any], prompt: Any, options: dict[str, Any]) -> AgentRunResult[Any]:
        refuse_in_candidate("the primary's agent")
        try:
            return await super().run(agent, prompt, options)
        finally:
            with contained():
                self._end_turn()

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        with contained():
            self._end_turn()
            if isinstance(node, CallToolsNode) and self._live.journals:
                calls = [each for each in calls_of(node) if each.tool_name not in self.output_tools]
                self._waiting = {each.tool_call_id: each for each in calls}
        return node

    async def on_tool_validate_error(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, error: Exception
    ) -> dict[str, Any]:
        self._invalid[call.tool_call_id] = Error.of(error).message
        raise error

    async def after_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        self._validated[call.tool_call_id] = dict(args)
        return args

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        """Keep the outcome, in case the tool is not one that `build` was given."""
        key = call.tool_call_id
        try:
            result = await handler(args)
        except (ApprovalRequired, CallDeferred):
            self._executed.pop(key, None)
            raise
        except Exception as error:
            if key in self._executed:
                self._executed[key] = Answer(error=error)
            raise
        if key in self._executed:
            self._executed[key] = Answer(result)
        return result

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        self._executed[call.tool_call_id] = Answer()
        return args

    def _end_turn(self) -> None:
        """Record what the model asked for and the toolbox never saw, or an equal candidate would seem to differ."""
        turn = self._turn() if self._waiting else None
        waiting, invalid, executed = self._waiting, self._invalid, self._executed
        self._waiting, self._invalid, self._executed, self._validated, self._begun = {}, {}, {}, {}, None
        if turn is None:
            return
        for key, part in waiting.items():
            step, keywords = self._live.decided(Call(part.tool_name, part.args))
            if not step.invalid:
                why = f"{INVALID} {invalid[key]}" if key in invalid else f"{NOT_RUN}."
                step = step.replace(error=Error("Denied", f"{step.action} {why}"))
            if outcome := executed.get(key):
                step = step.replace(source="executed", error=Error.of(outcome.error) if outcome.error else None)
                if part.tool_name in self._live.descriptors:
                    step = step.replace(result=outcome.result)
                    log.once(f"{step.action} ran without a policy check. Use the tool that build() is given.")
            turn.note(step, keywords)


def _is_bare(live: Live, name: str) -> bool:
    """Whether the tool was registered by its type hints alone, as the framework would have taken it too."""
    made_by = getattr(live.descriptors[name].parameters.check, "__qualname__", "").partition(".")[0]
    return made_by == from_hints.__name__ and not live.real[name].context


async def _unused(**_: Any) -> None:
    """`call` is replaced, so this is never run."""
