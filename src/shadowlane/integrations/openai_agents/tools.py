"""From the SDK's tools to `Tools`, and from a `Toolbox` back to the SDK's tools."""

import copy
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

from agents import FunctionTool, ModelBehaviorError
from agents.tool import (
    _FailureHandlingFunctionToolInvoker,
    _get_function_tool_invoke_context,
    maybe_invoke_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from pydantic_core import to_json

from shadowlane.actions.descriptor import Call, propose
from shadowlane.actions.live import LiveToolbox
from shadowlane.actions.policy import rule
from shadowlane.actions.toolbox import Answer, Denied, Stopped, Toolbox, refuse_in_candidate
from shadowlane.recording.messages import Messages
from shadowlane.recording.rebuild import return_hint
from shadowlane.recording.recorder import Recorder
from shadowlane.recording.snapshot import fresh

Invoke = Callable[[ToolContext[Any], str], Awaitable[Any]]

# Besides the name, description and parameters, these decide what the model is sent.
_ON_THE_WIRE = (
    "strict_json_schema",
    "defer_loading",
    "allowed_callers",
    "output_json_schema",
    "_tool_namespace",
    "_tool_namespace_description",
)

_messages = Messages()
_invocation: ContextVar[tuple[object, ToolContext[Any], str] | None] = ContextVar("shadowlane_tool", default=None)


def body(tool: FunctionTool) -> Invoke:
    """The tool's function, inside the SDK's handling of errors if it has that."""
    invoker = tool.on_invoke_tool
    # By class, since `functools.wraps` copies the attribute to a decorator of the user's.
    return invoker._invoke_tool_impl if isinstance(invoker, _FailureHandlingFunctionToolInvoker) else invoker


async def _execute(tool: FunctionTool, context: ToolContext[Any], text: str) -> Any:
    as_annotated: Any = _get_function_tool_invoke_context(tool, context)
    return await body(tool)(as_annotated, text)


def unpacked(tool: object) -> tuple[Callable[..., Any], dict[str, Any]]:
    if not isinstance(tool, FunctionTool):
        raise TypeError(
            f"Only a FunctionTool can be registered, got a {type(tool).__name__}. Give a hosted tool to the primary's "
            "agent alone, and a sub-agent its tools inside the function that builds the agent."
        )

    async def real(**arguments: Any) -> Any:
        owner, context, text = _invocation.get() or (None, None, "")
        if owner is not tool or context is None:  # The application called the toolbox itself.
            text = to_json(arguments).decode()
            context = ToolContext(None, tool_name=tool.name, tool_call_id="", tool_arguments=text)
        _invocation.set(None)
        return await _execute(tool, context, text)

    wrapped = getattr(tool, "__wrapped__", None)
    real.__annotations__["return"] = return_hint(wrapped) if wrapped else Any
    real.__dict__["sdk_tool"] = tool
    handled = body(tool) is not tool.on_invoke_tool
    model = getattr(captured(body(tool)).get("schema"), "params_pydantic_model", None) if handled else None
    definition: dict[str, Any] = {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.params_json_schema,
        "native": {
            "fields": {name: getattr(tool, name) for name in _ON_THE_WIRE} | {"is_enabled": bool(tool.is_enabled)},
            "handled": handled,
            "raises": not (handled and (tool._use_default_failure_error_function or tool._failure_error_function)),
        },
        # The SDK takes more than a schema says: "5" for 5, an omitted default, and for a hand-made tool anything.
        "check": dict if model is None else partial(_checked, model),
    }
    return real, definition


def _checked(model: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """Without the defaults, since a factory's would differ from call to call."""
    parsed = model(**copy.deepcopy(arguments))
    checked = {}
    for name, value in parsed:
        if name in parsed.model_fields_set:
            alias = getattr(model.model_fields.get(name), "validation_alias", None)
            keys = [key for key in (*getattr(alias, "choices", [alias]), name) if isinstance(key, str)]
            if (key := next((key for key in keys if key in arguments), None)) is None:  # The alias is a path.
                return arguments
            checked[key] = value
    return checked


def captured(function: object) -> Mapping[str, Any]:
    """The SDK keeps the options of a tool or a handoff nowhere but in a closure."""
    if not inspect.isfunction(function):
        return {}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells}


class Proposed(NamedTuple):
    call_id: str
    name: str  # As registered.
    arguments: str


class Bridge:
    """One run's tools. The SDK calls them one by one, so each turn is announced first."""

    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox
        self.live = toolbox if isinstance(toolbox, LiveToolbox) else None
        self.is_watched = self.live is None or bool(self.live._journals)
        self._names: list[tuple[Invoke, str]] = []
        self._pending: dict[Proposed, list[Any]] = {}
        self.tools = [self._tool(*entry) for entry in toolbox._listing]

    def name_of(self, tool: object) -> str | None:
        """The registered name, if the tool is one of ours or a copy of one."""
        function = body(tool) if isinstance(tool, FunctionTool) else None
        return next((name for ours, name in self._names if ours is function), None)

    def goes_round(self, tool: object) -> bool:
        """Whether it is a registered tool itself, or one that was made for another request."""
        if self.live is None or not isinstance(tool, FunctionTool):
            return False
        if getattr(body(tool), "_shadowlane_toolbox", self.live) is not self.live:
            return True
        originals = (getattr(each.function, "sdk_tool", None) for each in self.live._tools._real.values())
        return any(each is not None and body(each) is body(tool) for each in originals)

    def exclude(self, why: str) -> None:
        """The primary makes a call that its record would not show."""
        for recorder in self.live._journals if self.live else ():
            if recorder.open:
                recorder.journal_now().unsupported = True
                _messages.once(f"Requests are excluded because {why}.")

    async def announce(self, turn: Sequence[Proposed]) -> None:
        """A candidate's whole turn is answered here, or stopped before the SDK runs any of it."""
        calls = [Call(each.name, each.arguments) for each in turn]
        held = self._noted(self.live, calls) if self.live else await self.toolbox._turn(calls, can_wait=True)
        for proposed, each in zip(turn, held, strict=True):
            self._pending.setdefault(proposed, []).append(each)

    @staticmethod
    def _noted(live: LiveToolbox, calls: list[Call]) -> list[tuple[object, dict[Recorder, int]]]:
        """A call that the SDK holds back, as for an approval, stays on record as a proposal without an answer."""
        turns = {recorder: next(journal.turns) for recorder, journal in live._journals.items()}
        entries = [object() for _ in calls]
        for entry, call in zip(entries, calls, strict=True):
            step, _ = propose(call, live._tools._descriptors.get(call.name))
            if not step.invalid:
                step = step.replace(policy=rule(live._tools._policy, step, live._request.facts))
            for recorder, number in turns.items():
                recorder.note(entry, step.replace(turn=number))
        return [(entry, turns) for entry in entries]

    async def _answer(self, proposed: Proposed) -> Answer:
        call, waiting = Call(proposed.name, proposed.arguments), self._pending.get(proposed)
        if not waiting:
            return (await self.toolbox._turn([call], can_wait=True))[0]
        if self.live is None:
            answer: Answer = waiting.pop(0)
            return answer
        refuse_in_candidate(call.name)
        entry, turns = waiting.pop(0)
        for recorder in turns:
            if recorder.open:
                recorder.journal_now().entries.pop(entry, None)
        return await self.live._answer(call, turns, True)

    async def _unread(self, original: FunctionTool, context: ToolContext[Any], text: str, refusal: Denied) -> Any:
        """Arguments that the toolbox calls invalid. The SDK has the last word, unless that would skip a policy."""
        if body(original) is not original.on_invoke_tool and (
            prepare := captured(body(original)).get("_prepare_arguments")
        ):
            prepare(text, context.tool_name)  # Raises the SDK's own error.
        if self.live is None or self.live._tools._policy is not None:
            return str(refusal)
        self.exclude(f"{original.name} was run with arguments that cannot be recorded, such as NaN or malformed JSON")
        return await _execute(original, context, text)

    def _tool(self, name: str, description: str, schema: dict[str, Any], native: dict[str, Any]) -> FunctionTool:
        real = self.live._tools._real[name].function if self.live else None
        original: FunctionTool | None = getattr(real, "sdk_tool", None)

        async def invoke(context: ToolContext[Any], arguments: str) -> Any:
            token = _invocation.set((original, context, arguments))
            try:
                result, error = await self._answer(Proposed(context.tool_call_id, name, arguments))
                has_run = _invocation.get() is None
            finally:
                _invocation.reset(token)
            if isinstance(error, Denied) and not has_run:
                is_invalid = str(error).startswith(f"{name} was not run. Its arguments are invalid")
                if is_invalid and original:
                    return await self._unread(original, context, arguments, error)
                if not (is_invalid and native.get("handled")):
                    return str(error)
                error = ModelBehaviorError(f"Invalid JSON input for tool {name}")
            if error is None:
                return result
            if original or native.get("raises") or isinstance(error, Stopped):
                raise error
            return await maybe_invoke_function_tool_failure_error_function(
                function_tool=tool, context=context, error=error
            )

        self._names.append((invoke, name))
        vars(invoke)["_shadowlane_toolbox"] = self.toolbox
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
            vars(tool.on_invoke_tool)["_invoke_tool_impl"] = invoke
        else:
            tool.on_invoke_tool = invoke
        return tool
