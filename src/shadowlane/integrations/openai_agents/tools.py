"""A `Toolbox`, as the SDK's tools."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

from agents import FunctionTool, ModelBehaviorError
from agents.tool import maybe_invoke_function_tool_failure_error_function
from agents.tool_context import ToolContext

from shadowlane.actions.descriptor import Call
from shadowlane.actions.live import Live, LiveTurn
from shadowlane.actions.toolbox import Answer, Stopped, Toolbox, answers_of, offered_by
from shadowlane.integrations.openai_agents._private_api import Invoke, body, check_arguments, execute, replace_body
from shadowlane.integrations.openai_agents.unpacking import current_call
from shadowlane.recording.snapshot import fresh


class Proposed(NamedTuple):
    call_id: str
    name: str  # As registered.
    arguments: str


class RunTools:
    """One run's tools. The SDK calls them one by one, so each turn is announced first."""

    def __init__(self, toolbox: Toolbox, live: Live | None) -> None:
        self.toolbox, self.live = toolbox, live
        self._names: list[tuple[Invoke, str]] = []
        self._pending: dict[Proposed, list[Answer | tuple[LiveTurn, object]]] = {}
        self.sdk_tools = [self._tool(*each) for each in offered_by(toolbox)]

    def name_of(self, tool: object) -> str | None:
        """The registered name, if the tool is one of ours or a copy of one."""
        function = body(tool) if isinstance(tool, FunctionTool) else None
        return next((name for invoke, name in self._names if invoke is function), None)

    async def announce(self, turn: Sequence[Proposed]) -> None:
        """A candidate's whole turn is answered here, or stopped before the SDK runs any of it."""
        calls = [Call(each.name, each.arguments) for each in turn]
        held: list[Answer | tuple[LiveTurn, object]] = []
        if self.live:
            # A call that the SDK holds back, as for an approval, stays on record as a proposal without an answer.
            begun = LiveTurn(self.live)
            held.extend((begun, begun.note(self.live.decided(call)[0])) for call in calls)
        else:
            held.extend(await answers_of(self.toolbox, calls))
        for proposed, each in zip(turn, held, strict=True):
            self._pending.setdefault(proposed, []).append(each)

    async def _answer(self, proposed: Proposed) -> Answer:
        call, waiting = Call(proposed.name, proposed.arguments), self._pending.get(proposed)
        if not waiting:
            return (await answers_of(self.toolbox, [call]))[0]
        held = waiting.pop(0)
        return held if isinstance(held, Answer) else await held[0].answer(call, noted=held[1])

    async def _on_invalid(self, original: FunctionTool, context: ToolContext[Any], text: str, refusal: str) -> Any:
        """Handle arguments that the toolbox calls invalid. The SDK decides, unless that would skip a policy."""
        check_arguments(original, text, context.tool_name)
        if self.live is None or self.live.policy is not None:
            return refusal
        self.live.exclude(f"{original.name} was run with arguments that cannot be recorded, such as malformed JSON")
        return await execute(original, context, text)

    def _tool(self, name: str, description: str, schema: dict[str, Any], native: dict[str, Any]) -> FunctionTool:
        real = self.live.real[name].function if self.live else None
        original: FunctionTool | None = getattr(real, "sdk_tool", None)

        async def invoke(context: ToolContext[Any], arguments: str) -> Any:
            token = current_call.set((original, context, arguments))
            try:
                answer = await self._answer(Proposed(context.tool_call_id, name, arguments))
            finally:
                current_call.reset(token)
            error = answer.error
            if answer.refusal:
                is_invalid = answer.refusal == "invalid"
                if is_invalid and original:
                    return await self._on_invalid(original, context, arguments, str(error))
                if not (is_invalid and native.get("handled")):
                    return str(error)
                error = ModelBehaviorError(f"Invalid JSON input for tool {name}")
            if error is None:
                return answer.result
            if original or native.get("raises") or isinstance(error, Stopped):
                raise error
            return await maybe_invoke_function_tool_failure_error_function(
                function_tool=tool, context=context, error=error
            )

        self._names.append((invoke, name))
        vars(invoke)["_shadowlane_live"] = self.live
        if original is None:
            fields = {"strict_json_schema": False, **fresh(native.get("fields", {}))}
            tool = FunctionTool(name, description, fresh(schema), invoke, **fields)  # `invoke` reads it.
            return tool
        # A copy keeps the approvals, guardrails, timeout and error handling. Its invoker is a new one, bound to it.
        tool = copy.copy(original)
        tool.name, tool.description = name, description
        if schema != original.params_json_schema:  # Registered with schema=.
            tool.params_json_schema = fresh(schema)
            tool.__post_init__()  # type: ignore[no-untyped-call]
        if native.get("handled"):
            invoke.__dict__.update(body(original).__dict__)
            replace_body(tool, invoke)
        else:
            tool.on_invoke_tool = invoke
        return tool


def bypasses_toolbox(tool: object, live: Live) -> bool:
    """Whether it is a registered tool itself, or one that was made for another request."""
    if not isinstance(tool, FunctionTool):
        return False
    if getattr(body(tool), "_shadowlane_live", live) is not live:
        return True
    originals = (getattr(each.function, "sdk_tool", None) for each in live.real.values())
    return any(each is not None and body(each) is body(tool) for each in originals)
