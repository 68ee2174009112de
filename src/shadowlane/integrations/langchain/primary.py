"""The user's own tools: how they are registered, and how the primary runs them."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.messages import ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.tools import BaseTool, Tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_core.utils.pydantic import get_fields
from langgraph.types import Command
from pydantic import BaseModel, create_model

from shadowlane.actions.descriptor import Call, propose
from shadowlane.actions.live import LiveToolbox, _note
from shadowlane.actions.policy import rule
from shadowlane.actions.toolbox import refuse_in_candidate
from shadowlane.integrations.langchain.turns import COMMAND, HandledToolError, Key, Side, Turn, as_output, unreachable
from shadowlane.integrations.langchain.usage import contained
from shadowlane.record import Error
from shadowlane.recording.recorder import Recorder
from shadowlane.recording.snapshot import snapshot

# The framework's own call, with what it injected, on its way past the toolbox.
_pending: ContextVar[tuple[BaseTool, Callable[[], Any]] | None] = ContextVar("shadowlane_langchain_call", default=None)

_SETTINGS = ("handle_tool_error", "handle_validation_error", "callbacks", "tags", "metadata", "verbose")


class _Original:
    def __init__(self, tool: BaseTool) -> None:
        self.tool, self.__doc__ = tool, ""

    def __call__(self, /, **keywords: Any) -> Any:
        if (pending := _pending.get()) and pending[0] is self.tool:
            _pending.set(None)
            return pending[1]()
        only_async = getattr(self.tool, "func", True) is None
        return self.tool.ainvoke(keywords) if only_async else self.tool.invoke(keywords)


def _unpacked(tool: object) -> tuple[Callable[..., Any], dict[str, Any]]:
    if not isinstance(tool, BaseTool):
        raise TypeError(f"A {type(tool).__name__} is not a tool. Register what its `as_tool()` returns.")
    definition = convert_to_openai_tool(tool).get("function")
    if definition is None:
        raise TypeError(f"Cannot register the tool {tool.name!r}: it takes free text. Make it a function tool.")
    single_input = isinstance(tool, Tool) and not tool.args_schema
    models: list[Any] = []
    injected = set(tool._injected_args_keys)
    if not single_input and not isinstance(tool.args_schema, dict):
        models = [tool.get_input_schema(), tool.tool_call_schema]
        injected |= get_fields(models[0]).keys() - get_fields(models[1]).keys()
        if (absent := injected & get_fields(models[0]).keys()) and issubclass(models[0], BaseModel):
            optional: dict[str, Any] = dict.fromkeys(absent, (Any, None))
            models[0] = create_model(models[0].__name__, __base__=models[0], **optional)
    native = {
        "return_direct": tool.return_direct,
        "extras": snapshot(tool.extras)[0],
        "has_artifact": tool.response_format == "content_and_artifact",
        "single_input": single_input,
        "injected": sorted(injected),
        "first": next(iter(definition["parameters"].get("properties", ())), "input"),
    }

    def check(args: dict[str, Any]) -> dict[str, Any]:
        """As lenient as LangChain, so that the policy sees the values that the tool will."""
        for model in models:
            try:
                valid = getattr(model, "model_validate", None) or model.parse_obj
                converted = dict(valid(dict(args)))
            except Exception:
                if model is models[-1]:  # The first has the validators, which may need injected arguments.
                    raise
            else:
                return {name: converted.get(name, value) for name, value in args.items()}
        return args

    parameters = definition["parameters"]
    more = {"parameters": parameters | {"type": "object"}, "check": check, "native": {"langchain": native}}
    return _Original(tool), definition | more


class PrimarySide(Side):
    toolbox: LiveToolbox
    ignore_agent = True

    @contained
    def on_chat_model_start(self, *given: Any, run_id: UUID, invocation_params: Any = None, **_: Any) -> None:
        self._asking(run_id, invocation_params, given[1])

    @contained
    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        self._replied(run_id, response)

    def _original(self, name: str) -> BaseTool | None:
        function = self.toolbox._tools._real[name].function
        return function.tool if isinstance(function, _Original) else None

    def _template(self, name: str, description: str, schema: dict[str, Any]) -> BaseTool:
        if (tool := self._original(name)) is None:
            return super()._template(name, description, schema)
        copy = tool.model_copy(update=None if name == tool.name else {"name": name})
        if getattr(copy, "coroutine", True) is None:
            vars(copy)["coroutine"] = unreachable
        return copy

    def _numbers(self, turn: Turn) -> dict[Recorder, int]:
        with self._lock:
            first = turn.begun is None
            if first:
                turn.begun = {recorder: next(each.turns) for recorder, each in self.toolbox._journals.items()}
        if first:
            self._note_unrun(turn.strays, turn.begun)
        return dict(turn.begun)

    @contained
    def _note_unrun(self, calls: list[Call], numbers: dict[Recorder, int]) -> None:
        tools = self.toolbox._tools
        for call in calls if numbers else ():
            step, keywords = propose(call, tools._descriptors.get(call.name))
            if not step.invalid:
                step = step.replace(policy=rule(tools._policy, step, self.toolbox._request.facts))
            if call.name not in tools._descriptors:
                step = step.replace(error=Error("Denied", f"There is no tool named {step.action}."))
            _note(numbers, object(), step, keywords)

    async def _propose(self, turn: Turn, can_wait: bool) -> None:
        self._note_unrun(list(turn.calls.values()), self._numbers(turn))

    async def _answer(
        self, handed: BaseTool, call: Call, turn: Turn, key: Key, given: Any, options: dict[str, Any], can_wait: bool
    ) -> Any:
        refuse_in_candidate(call.name)
        original, outputs, ran = self._original(call.name), [], False
        tool = _as_set_up(original, handed) if original else None

        def execute() -> Any:
            nonlocal ran
            ran = True
            assert tool is not None
            output = tool.arun(given, **options) if can_wait else tool.run(given, **options)
            return awaited(output) if can_wait else kept(output)

        async def awaited(output: Any) -> Any:
            return kept(await output)

        def kept(output: Any) -> Any:
            outputs.append(output)
            return _as_result(output, has_artifact=self.native[call.name]["has_artifact"])

        token = _pending.set((original, execute) if original else None)
        try:
            answer = await self.toolbox._answer(call, self._numbers(turn), can_wait)
        finally:
            _pending.reset(token)
        if outputs:
            return outputs[0]
        if answer.error is None:
            return as_output(answer.result, call.name, options)
        if tool and not ran and self._invalid(call) and _rejects(tool, given, options):
            # It fails before its function is called, and so with the message and the callbacks that it always had.
            return await tool.arun(given, **options) if can_wait else tool.run(given, **options)
        raise answer.error

    def _invalid(self, call: Call) -> bool:
        return propose(call, self.toolbox._tools._descriptors[call.name])[0].invalid


def _as_set_up(tool: BaseTool, handed: BaseTool) -> BaseTool:
    """The tool, with what `build` has set on its stand-in."""
    changed = {name: value for name in _SETTINGS if (value := getattr(handed, name)) is not getattr(tool, name)}
    return tool.model_copy(update=changed) if changed else tool


def _rejects(tool: BaseTool, given: Any, options: dict[str, Any]) -> bool:
    try:
        tool._to_args_and_kwargs(dict(given) if isinstance(given, dict) else given, options.get("tool_call_id"))
    except Exception:  # A validator of the user's may raise anything.
        return True
    return False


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
