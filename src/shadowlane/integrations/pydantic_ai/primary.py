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
    ToolApproved,
    ToolCallPart,
    ToolDefinition,
)

from shadowlane import checks
from shadowlane.actions.descriptor import Call, propose
from shadowlane.actions.live import LiveToolbox, _note
from shadowlane.actions.policy import rule
from shadowlane.actions.schemas import from_hints
from shadowlane.actions.toolbox import Answer, Denied, at_once, refuse_in_candidate
from shadowlane.actions.tools import Tools
from shadowlane.integrations.pydantic_ai.side import INVALID, Side, harmless, messages, side_of, told_to_model
from shadowlane.integrations.pydantic_ai.unpacking import Validated, in_hand
from shadowlane.record import Error
from shadowlane.recording.recorder import Recorder


class PrimarySide(Side):
    toolbox: LiveToolbox

    def __init__(self, toolbox: LiveToolbox) -> None:
        super().__init__(toolbox)
        self._turns: dict[Recorder, int] | None = None
        self._waiting: dict[str, ToolCallPart] = {}  # The calls of this turn that have not reached the toolbox.
        self._invalid: dict[str, str] = {}
        self._executed: dict[str, Answer] = {}
        self._validated: dict[str | None, dict[str, Any]] = {}

    def tools(self) -> list[Tool[Any]]:
        return [self._routed(*each[:3]) for each in self.toolbox._listing]

    def _routed(self, name: str, description: str, parameters: dict[str, Any]) -> Tool[Any]:
        original = getattr(self.toolbox._tools._real[name].function, "pydantic_ai_tool", None)
        if original is None and _is_bare(self.toolbox._tools, name):
            messages.once(
                f"The tool {name} has shadowlane's schema and validation. To keep Pydantic AI's, register Tool({name})."
            )
        tool = copy.copy(original) if original else Tool.from_schema(_unused, name, description or None, parameters)
        tool.name, tool.function_schema = name, copy.copy(tool.function_schema)
        tool.function_schema.call = partial(self._call, name, original)  # type: ignore[method-assign]
        return tool

    async def _call(self, name: str, original: Tool[Any] | None, keywords: dict[str, Any], ctx: RunContext[Any]) -> Any:
        refuse_in_candidate(name)
        side = side_of(ctx)
        if not isinstance(side, PrimarySide):  # An agent that a tool of the application's runs by itself.
            side = PrimarySide(self.toolbox)
        side.taken(ctx)
        if original is None:
            answer = await self._plain(Call(name, keywords), side._turn())
        else:
            call = Call(name, _given(ctx))
            perform = partial(original.function_schema.call, keywords, ctx)
            token = in_hand.set(Validated(original, keywords, perform, side._validated.get(ctx.tool_call_id)))
            try:
                answer = await self.toolbox._answer(call, side._turn(), True)
            finally:
                in_hand.reset(token)
        if isinstance(answer.error, Denied):
            raise told_to_model(answer.error)
        if answer.error is not None:
            raise answer.error
        return answer.result

    async def _plain(self, call: Call, turns: dict[Recorder, int]) -> Answer:
        """A sync function gets a thread, as the framework's own would."""
        tools = self.toolbox._tools
        functions = (tools._real[call.name].function, tools._approve)
        if any(each and checks.is_kind(each, inspect.iscoroutinefunction) for each in functions):
            return await self.toolbox._answer(call, turns, True)
        return await asyncio.to_thread(lambda: at_once(self.toolbox._answer(call, turns, False)))

    def taken(self, ctx: RunContext[Any]) -> None:
        self._waiting.pop(ctx.tool_call_id or "", None)

    def _turn(self) -> dict[Recorder, int]:
        if self._turns is None:
            self._turns = {recorder: next(journal.turns) for recorder, journal in self.toolbox._journals.items()}
        return self._turns

    async def run(self, agent: Agent[Any, Any], prompt: Any, options: dict[str, Any]) -> AgentRunResult[Any]:
        refuse_in_candidate("the primary's agent")
        try:
            return await super().run(agent, prompt, options)
        finally:
            with harmless():
                self._end_turn()

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        with harmless():
            self._end_turn()
            if isinstance(node, CallToolsNode) and self.toolbox._journals:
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
        """The outcome, in case the tool is not one that `build` was given."""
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
        waiting, invalid, executed, turns = (
            self._waiting,
            self._invalid,
            self._executed,
            self._turn() if self._waiting else {},
        )
        self._waiting, self._invalid, self._executed, self._turns = {}, {}, {}, None
        self._validated = {}
        tools = self.toolbox._tools
        for key, part in waiting.items():
            descriptor = tools._descriptors.get(part.tool_name)
            step, keywords = propose(Call(part.tool_name, part.args), descriptor)
            if not step.invalid:
                step = step.replace(policy=rule(tools._policy, step, self.toolbox._request.facts))
                why = f"{INVALID} {invalid[key]}" if key in invalid else "was not run."
                step = step.replace(error=Error("Denied", f"{step.action} {why}"))
            if key in executed:
                result, error = executed[key]
                step = step.replace(source="executed", error=Error.of(error) if error else None)
                if descriptor:
                    step = step.replace(result=result)
                    messages.once(f"{step.action} ran without a policy check. Use the tool that build() is given.")
            _note(turns, object(), step, keywords)


def _is_bare(tools: Tools, name: str) -> bool:
    """Registered by its type hints alone, as the framework would have taken it too."""
    made_by = getattr(tools._descriptors[name].parameters.check, "__qualname__", "").partition(".")[0]
    return made_by == from_hints.__name__ and not tools._real[name].context


def calls_of(node: CallToolsNode[Any, Any]) -> list[ToolCallPart]:
    """When a run resumes, only the calls that were approved are still to be made."""
    if (results := node.tool_call_results) is None:
        return node.model_response.tool_calls
    approved = {key: each for key, each in results.items() if isinstance(each, ToolApproved)}
    return [
        each
        if (args := approved[each.tool_call_id].override_args) is None
        else ToolCallPart(each.tool_name, args, each.tool_call_id)
        for each in node.model_response.tool_calls
        if each.tool_call_id in approved
    ]


def _given(ctx: RunContext[Any]) -> dict[str, Any]:
    """A hook may have repaired arguments that are not JSON. `check` then fills in the required ones."""
    try:
        return ctx._tool_call.args_as_dict(raise_if_invalid=True) if ctx._tool_call else {}
    except (ValueError, AssertionError):
        return {}


async def _unused(**_: Any) -> None:
    """`call` is replaced, so this is never run."""
