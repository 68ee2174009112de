"""A candidate's side. A whole turn goes to the toolbox first, and the framework's tools only hand out its answers."""

import copy
import re
from typing import Any

from pydantic_ai import (
    Agent,
    AgentRunResult,
    ApprovalRequired,
    CallDeferred,
    CallToolsNode,
    ModelRetry,
    RunContext,
    Tool,
    ToolFailed,
    ToolReturn,
)
from pydantic_ai.models import ModelRequestContext

from shadowlane.actions.descriptor import Call
from shadowlane.actions.toolbox import Answer, Toolbox, answers_of, offered_by
from shadowlane.integrations._isolation import check_loop, untraced
from shadowlane.integrations.pydantic_ai import safety_checks
from shadowlane.integrations.pydantic_ai._private_api import default_tool_timeout
from shadowlane.integrations.pydantic_ai.side import Delegate, Side, calls_of, clients_in, side_of, told_to_model
from shadowlane.recording.snapshot import fresh


class CandidateSide(Side):
    """A candidate's run of one agent, with the answers to its current turn."""

    def __init__(self, toolbox: Toolbox) -> None:
        super().__init__(toolbox)
        self._answers: dict[str | None, Answer] = {}  # This turn's, by a call's id.
        self._held: safety_checks.Held = {}

    def tools(self) -> list[Tool[Any]]:
        return [self._stand_in(*each) for each in offered_by(self.toolbox)]

    def another(self) -> "CandidateSide":
        return CandidateSide(self.toolbox)

    def _stand_in(self, name: str, description: str, parameters: dict[str, Any], native: dict[str, Any]) -> Tool[Any]:
        tool = safety_checks.StandIn.from_schema(_answer, name, description or None, fresh(parameters), takes_ctx=True)
        own = fresh(native.get("pydantic_ai", {}))
        vars(tool).update(own.get("settings", {}), metadata=own.get("metadata"))
        tool.function_schema.return_schema = own.get("return_schema", {})
        tool.registered, tool.unsupported, tool.made_with = name, own.get("unsupported", []), _answer
        return tool

    async def run(self, agent: Agent[Any, Any], prompt: Any, options: dict[str, Any]) -> AgentRunResult[Any]:
        agent, options, self._held = safety_checks.made_safe(agent, options)
        for client in clients_in(options.get("model") or agent.model):  # A run begins by replacing its connections.
            check_loop(client, is_primary=False)
        with untraced():
            return await super().run(agent, copy.deepcopy(prompt), options)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        await self.toolbox.acall_all([])  # Raises if another agent of this run has stopped it.
        safety_checks.check_request(request_context)
        return await super().prepare_model_request(ctx, request_context)

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        if isinstance(node, CallToolsNode):
            calls = [(each, name) for each in calls_of(node) if (name := self._action(each.tool_name)) is not None]
            answers = await answers_of(self.toolbox, [Call(name, each.args) for each, name in calls])
            self._answers = {each.tool_call_id: answer for (each, _), answer in zip(calls, answers, strict=True)}
        return node

    def _action(self, called: str) -> str | None:
        """The registered name, whatever the model knows the tool as. None for a delegate or an output tool."""
        if called in self.output_tools:
            return None
        tool = self._held.get(called)
        return None if isinstance(tool, Delegate) else getattr(tool, "registered", called)


async def _answer(ctx: RunContext[Any], /, **_: Any) -> Any:
    side = side_of(ctx)
    if not isinstance(side, CandidateSide) or ctx.tool_call_id not in side._answers:
        raise safety_checks.refused(f"{ctx.tool_name} outside run()", "Run every agent with run() or delegate().")
    answer = side._answers[ctx.tool_call_id]
    if answer.error is not None:
        raise told_to_model(answer) if answer.refusal else _as_raised(answer.error, ctx)
    result = answer.result
    is_tool_return = isinstance(result, dict) and result.get("kind") == "tool-return" and "return_value" in result
    return ToolReturn(**result) if is_tool_return else result


def _as_raised(error: Exception, ctx: RunContext[Any]) -> Exception:
    """Rebuild an exception of the framework's, which reads attributes that a replayed one lacks."""
    name = type(error).__name__
    seconds = ctx.tools[ctx.tool_name or ""].timeout or default_tool_timeout(ctx)
    if name == "CancelledError" and seconds:
        return ModelRetry(f"Timed out after {seconds} seconds.")
    if name == "ValidationError" and re.match(r"\d+ validation error", str(error)):
        return ModelRetry(str(error))
    for kind in (ModelRetry, ToolFailed):
        if isinstance(error, kind) or name == kind.__name__:
            return kind(str(error))
    return next((kind() for kind in (ApprovalRequired, CallDeferred) if name == kind.__name__), error)
